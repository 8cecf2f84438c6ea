"""One file's review, as plain data that can cross between processes."""

from __future__ import annotations

import io
import logging
import re
import tokenize
from dataclasses import dataclass, field
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.engine.entries import follow
from holdwater.servers.code.analyser.engine.project import Project, Source
from holdwater.servers.code.analyser.engine.state import Leak
from holdwater.servers.code.analyser.review.repairs import Edit, candidate_edits
from holdwater.shared.source.text import UnreadableError

SEVERITIES = ("high", "medium", "possible", "info")
MAX_CHAIN = 8
NEIGHBOURING_LINES = 4
MAX_REPAIRS_TRIED = 12
IGNORE = re.compile(r"#\s*holdwater:\s*ignore(?:\[([\w, ]+)\])?[\s:,-]*(.*)")

logger = logging.getLogger("holdwater")


class Place(NamedTuple):
    file: str
    cell: int | None
    line: int
    end_line: int


class Repair(NamedTuple):
    place: Place
    original: str
    replacement: str
    rationale: str


@dataclass
class Report:
    rule: str
    severity: str
    place: Place
    message: str
    chain: list[tuple[Place, str]]
    root: Place | None = None
    repair: Repair | None = None
    ignored: str | None = None


@dataclass
class FileReview:
    path: str
    failure: str | None = None
    reports: list[Report] = field(default_factory=list)
    unfollowed: list[tuple[Place, str]] = field(default_factory=list)
    sweeps: list[tuple[Place, int]] = field(default_factory=list)
    used: set[Place] = field(default_factory=set)
    calls_llm: Place | None = None
    is_empty: bool = False


def review_file(project: Project, path: str) -> FileReview:
    """Never raises for the file's sake: a failure is part of the review."""
    try:
        return _review(project, path)
    except UnreadableError as error:
        return FileReview(path, f"cannot be parsed: {error}")
    except Exception as error:
        logger.exception("The analyser crashed on %s", path)
        return FileReview(path, f"the analyser crashed on it ({type(error).__name__})")


def _review(project: Project, path: str) -> FileReview:
    source, followed = project.source(path), follow(project, path)
    leaks = one_for_each(followed.leaks)
    review = FileReview(path, is_empty=not source.tree.body)
    if source.broken:
        review.failure = f"cannot be parsed in full: {'; '.join(source.broken[:3])}"
    for position, leak in enumerate(leaks):
        report = _report(project, leak)
        if position < MAX_REPAIRS_TRIED and leak.severity in ("high", "medium"):
            report.repair = _verified_repair(project, path, leak, followed.leaks)
        review.reports.append(report)
    review.unfollowed = [(place_of(project, site), why) for site, why in followed.unfollowed.items()]
    review.sweeps = [(place_of(project, site), count) for site, count in followed.sweeps.items()]
    review.used = {place_of(project, site) for site in followed.used if site.file != path}
    review.calls_llm = place_of(project, followed.calls_llm) if followed.calls_llm else None
    return review


def one_for_each(leaks: list[Leak]) -> list[Leak]:
    """The worst finding of each line. A fit on the traded rows also overlaps them, which is the same leak."""
    kept: dict[tuple[str, int, str], Leak] = {}
    origins: set[Site | None] = set()
    for leak in sorted(
        leaks, key=lambda each: (SEVERITIES.index(each.severity), bool(each.read and each.read.tag == "gap"))
    ):
        origin = leak.read.cause.site if leak.read and leak.read.cause else leak.site
        if origin not in origins:
            kept.setdefault((leak.site.file, leak.site.line, leak.rule if leak.rule[:2] in ("DQ", "CO") else ""), leak)
        origins.add(origin if leak.rule[:2] not in ("DQ", "CO") else None)
    return _neighbours_merged(list(kept.values()))


def _neighbours_merged(leaks: list[Leak]) -> list[Leak]:
    """A mean and a deviation on adjacent lines, on their way to one sink, are one leak."""
    last: dict[tuple[object, ...], int] = {}
    dropped = set()
    for leak in sorted(leaks, key=lambda each: each.site.line):
        key = leak.rule, leak.severity, leak.site.file, leak.sink
        if leak.sink is not None and leak.site.line - last.get(key, -NEIGHBOURING_LINES - 1) <= NEIGHBOURING_LINES:
            dropped.add(id(leak))
        last[key] = leak.site.line
    return [leak for leak in leaks if id(leak) not in dropped]


def place_of(project: Project, site: Site) -> Place:
    cell, line = project.source(site.file).place(site.line)
    return Place(site.file, cell, line, line + max(site.end_line - site.line, 0))


def _code_at(source: Source, line: int) -> str:
    lines = source.lines()
    return lines[line - 1].strip()[:160] if line <= len(lines) else ""


def _chain(project: Project, leak: Leak) -> list[Site]:
    steps, step = [], leak.read.trail if leak.read else None
    while step is not None:
        steps.append(step.site)
        step = step.before
    source = leak.read.cause.site if leak.read and leak.read.cause else leak.site
    sites = [*([source] if source != leak.sink else []), *reversed(steps)]
    sites += [leak.sink] if leak.sink is not None and leak.root is None else []
    distinct = list({(site.file, site.line): site for site in sites}.values()) or [leak.site]
    return distinct if len(distinct) <= MAX_CHAIN else [*distinct[: MAX_CHAIN - 3], *distinct[-3:]]


def _message(leak: Leak, project: Project) -> str:
    if leak.message or leak.read is None or leak.read.cause is None:
        return leak.message + "."
    text = leak.read.cause.text
    if leak.root is not None:
        name = getattr(leak.root.node, "name", "")
        return f"{text}, and it reaches what {f'`{name}`' if name else 'the script'} hands on."
    if leak.sink is None or (leak.sink.file, leak.sink.line) == (leak.site.file, leak.site.line):
        return text + "."
    sink = place_of(project, leak.sink)
    where = f"line {sink.line}" + ("" if sink.cell is None else f" of cell {sink.cell}")
    where += "" if sink.file == leak.site.file else f" of {sink.file.rpartition('/')[2]}"
    return f"{text}. That reaches the decision at {where}."


def _report(project: Project, leak: Leak) -> Report:
    chain = [
        (place_of(project, site), _code_at(project.source(site.file), site.line)) for site in _chain(project, leak)
    ]
    root = place_of(project, leak.root) if leak.root is not None else None
    report = Report(leak.rule, leak.severity, place_of(project, leak.site), _message(leak, project), chain, root)
    reason = _ignore_comment(project.source(leak.site.file), leak)
    if reason == "":
        report.message += " The ignore comment here gives no reason, so it does not count."
    report.ignored = reason or None
    return report


def _ignore_comment(source: Source, leak: Leak) -> str | None:
    """The reason in an ignore comment on the finding's lines, or alone on the line above."""
    if "holdwater:" not in source.text:
        return None
    first = leak.site.line
    try:
        tokens = [t for t in tokenize.generate_tokens(io.StringIO(source.text).readline) if t.type == tokenize.COMMENT]
    except (tokenize.TokenError, SyntaxError):
        return None
    for token in tokens:
        line, found = token.start[0], IGNORE.search(token.string)
        placed = first <= line <= leak.site.end_line or (line == first - 1 and token.line.lstrip().startswith("#"))
        if found and placed and (not found[1] or leak.rule in re.split(r"[, ]+", found[1].upper())):
            return found[2].strip()[:300]
    return None


def _verified_repair(project: Project, path: str, leak: Leak, before: list[Leak]) -> Repair | None:
    """An edit that parses, clears this finding and adds none. If several would, none is unambiguous."""
    source = project.source(leak.site.file)
    known = {(each.site.file, each.site.line, each.rule) for each in before}
    passed: list[Edit] = []
    for edit in candidate_edits(source, leak):
        try:
            after = follow(project.with_source(edit.applied_to(source)), path).leaks
        except UnreadableError:
            continue
        left = {(each.site.file, each.site.line, each.rule) for each in one_for_each(after) if each.rule != "CO01"}
        if left <= known - {(leak.site.file, leak.site.line, leak.rule)}:
            passed.append(edit)
    if len(passed) != 1:
        return None
    edit = passed[0]
    cell, line = source.place(edit.first)
    original, replacement = edit.lines(source)
    return Repair(Place(source.path, cell, line, line + edit.last - edit.first), original, replacement, edit.rationale)
