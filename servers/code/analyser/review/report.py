"""Reviewing one file: follow it, put it to the rules, and place what they say."""

from __future__ import annotations

import io
import logging
import re
import tokenize

from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.project import Project, Source, tally_of_calls
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.engine.entries import follow
from holdwater.servers.code.analyser.outline.functions.callers import sought
from holdwater.servers.code.analyser.review.language_models import language_model_use
from holdwater.servers.code.analyser.review.records import Asked, FileReview, Place, Report, Unfollowed
from holdwater.servers.code.analyser.review.repairs import Repairs
from holdwater.servers.code.analyser.rules.every import RULES
from holdwater.servers.code.analyser.sinks import guesses
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say, sentences
from holdwater.shared.source.text import UnreadableError

MAX_CHAIN = 8
NEIGHBOURING_LINES = 5

IGNORE = re.compile(r"#\s*holdwater:\s*ignore(?:\[([\w, ]+)\])?[\s:,-]*(.*)")

logger = logging.getLogger("holdwater")


def review_file(project: Project, path: str) -> FileReview:
    """Never raises for the file's sake: a failure is part of the review."""
    try:
        return _review(project, path)
    except UnreadableError as error:
        return FileReview(path, say("cannot be parsed: {error}", error=error.args[0]))
    except Exception as error:
        logger.exception("The analyser crashed on %s", path)
        return FileReview(path, say("the analyser crashed on it ({error})", error=type(error).__name__))


def _case(project: Project, path: str) -> Case:
    return Case(project, project.source(path), follow(project, path))


def _leaks(case: Case) -> list[Leak]:
    return [leak for rule in RULES.values() for leak in rule.check(case)]


def _review(project: Project, path: str) -> FileReview:
    case = _case(project, path)
    source, facts, leaks = case.source, case.facts, _leaks(case)
    review = FileReview(path, is_empty=not source.tree.body, round=project.round, rests_on=sorted(case.files - {path}))
    if source.broken:
        review.failure = say("cannot be parsed in full: {error}", error="; ".join(source.broken[:3]))
    repairs = Repairs(case, leaks, lambda edited: _case(project.with_source(edited), path))
    for leak in one_for_each([leak for leak in leaks if leak.guess is None]):
        report = _report(project, leak)
        if leak.severity.blocks:
            report.repair = repairs.verified(leak)
        review.reports.append(report)
    review.questions = [
        Asked(each.hazard, int(each.weight), place_of(project, each.site), each.establish, each.look_at)
        for rule in RULES.values()
        for each in rule.questions(case)
    ]
    review.crossings = [
        Asked(kind.hazard, points, place_of(project, site), kind.establish, kind.look_at, is_routine=True)
        for kind, points, site, _ in case.crossings()
    ]
    gaps = guesses.lost_in_a_join(leaks) | case.unfollowed
    review.unfollowed = [_unfollowed(case, site, why) for site, why in gaps.items()]
    review.calls = " ".join(tally_of_calls(project.texts[path]))
    review.sought = sorted(sought(project, case.files | {path}))
    review.sweeps = [(place_of(project, site), count) for site, count in facts.sweeps.items()]
    review.used = {place_of(project, site) for site in facts.traded_through if site.file != path}
    if llm := language_model_use(source):
        review.calls_llm = place_of(project, llm)
    return review


def _unfollowed(case: Case, site: Site, why: str) -> Unfollowed:
    project, facts = case.project, case.facts
    around = (each for each in facts.entries if each.file == site.file and each.holds(site))
    root = next((place_of(project, each) for each in around if each not in facts.traded_through), None)
    if site in facts.put_off and site.file != case.source.path:
        why = say("{reason} (the file to check is {file})", reason=why, file=case.source.path.rpartition("/")[2])
    return Unfollowed(place_of(project, site), why, root, site in facts.put_off, site in facts.put_off_by_script)


def one_for_each(leaks: list[Leak]) -> list[Leak]:
    """The worst finding of each line. A fit on the traded rows also overlaps them, which is the same leak."""
    kept: dict[tuple[str, int, str], Leak] = {}
    origins: set[Site | None] = set()
    for leak in sorted(leaks, key=lambda each: (each.severity.rank, bool(each.read and each.read.tag == Tag.NO_GAP))):
        origin = _origin(leak)
        if origin not in origins:
            kept.setdefault((leak.site.file, leak.site.line, leak.hazard if leak.hazard.is_note else ""), leak)
        origins.add(origin if not leak.hazard.is_note else None)
    return _neighbours_merged(list(kept.values()))


def _origin(leak: Leak) -> Site:
    """What is read too early. All the fills that one test decides are one leak."""
    read = leak.read
    if read is None or read.cause is not None:
        return read.cause.site if read and read.cause else leak.site
    step = read.trail if leak.is_a_fill else None
    while step is not None and step.before is not None:
        step = step.before
    return step.site if step is not None else leak.site


def _neighbours_merged(leaks: list[Leak]) -> list[Leak]:
    """A mean and a deviation on adjacent lines, on their way to one sink, are one leak."""
    last: dict[tuple[object, ...], int] = {}
    dropped = set()
    for leak in sorted(leaks, key=lambda each: each.site.line):
        key = (
            leak.hazard,
            leak.severity,
            leak.site.file,
            None if leak.hazard in (Hazard.SAME_BAR, Hazard.UNPUBLISHED) else leak.sink,
        )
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
        return say("{cause}.", cause=leak.message)
    cause = leak.read.cause.text
    if leak.root is not None and (name := getattr(leak.root.node, "name", "")):
        return say("{cause}, and it reaches what `{name}` hands on.", cause=cause, name=name)
    if leak.root is not None:
        return say("{cause}, and it reaches what the script hands on.", cause=cause)
    if leak.sink is None or (leak.sink.file, leak.sink.line) == (leak.site.file, leak.site.line):
        return say("{cause}.", cause=cause)
    sink = place_of(project, leak.sink)
    where = say("line {line}", line=sink.line)
    if sink.cell is not None:
        where = say("line {line} of cell {cell}", line=sink.line, cell=sink.cell)
    if sink.file != leak.site.file:
        where = say("{place} of {file}", place=where, file=sink.file.rpartition("/")[2])
    return say("{cause}. That reaches the decision at {place}.", cause=cause, place=where)


def _report(project: Project, leak: Leak) -> Report:
    chain = [
        (place_of(project, site), _code_at(project.source(site.file), site.line)) for site in _chain(project, leak)
    ]
    root = place_of(project, leak.root) if leak.root is not None else None
    report = Report(leak.hazard, leak.severity, place_of(project, leak.site), _message(leak, project), chain, root)
    reason = _ignore_comment(project.source(leak.site.file), leak)
    if reason == "":
        unreasoned = say("The ignore comment here gives no reason, so it does not count.")
        report.message = sentences(report.message, unreasoned)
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
        if found and placed and (not found[1] or leak.hazard in re.split(r"[, ]+", found[1].upper())):
            return found[2].strip()[:300]
    return None
