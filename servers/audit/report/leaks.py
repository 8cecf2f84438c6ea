"""Each finding with the lines that it is about."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from holdwater.shared.errors import InputError
from holdwater.shared.files import read_bytes
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.schemas.repairs import Fix
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry
from holdwater.shared.session.fixes import fix_for
from holdwater.shared.session.leak_evidence import is_cleared, is_confirmed
from holdwater.shared.source.notebooks import code_cells
from holdwater.shared.source.text import UnreadableError, python_text

CONTEXT_LINES, MOST_LINES, LONGEST_LINE, MOST_LEAKS = 2, 12, 300, 100


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    is_marked: bool


@dataclass(frozen=True)
class Leak:
    recorded: Mapping[str, Any]
    file: str
    lines: list[Line]
    probe: Literal["proved", "cleared"] | None
    fix: Mapping[str, Any] | Fix | None = None

    @property
    def shows_chain(self) -> bool:
        """The lines shown already hold every step from the leak to the decision."""
        shown = {(self.recorded.get("file"), self.recorded.get("cell"), line.number) for line in self.lines}
        steps = self.recorded.get("chain") or ()
        return all((step.get("file"), step.get("cell"), step.get("line")) in shown for step in steps)


def leaks_in(audit: Audit, entry: Entry, result: Mapping[str, Any]) -> list[Leak]:
    facts = entry.evidence.code or entry.evidence.probe
    # The evidence keeps the findings that decide the check, even if the result does not.
    findings = result.get("findings") or [each.model_dump() for each in (facts.findings if facts else ())]
    runs = [(each, run) for each in audit.judgements("probe") if each.verdict and (run := each.entry.evidence.probe)]
    passed = [run for each, run in runs if each.status == "passed"]
    proofs = [proof for _, run in runs for proof in run.findings]
    evidence = [each.evidence for check in ("code", "probe") for each in audit.standing(check)]
    failed = {(fix.line, fix.replacement) for _, run in runs for fix in run.failed_fixes}
    sources: dict[tuple[str, int | None], list[str]] = {}
    leaks = []
    for recorded in findings[:MOST_LEAKS]:
        finding = _located(recorded, entry)
        if finding is None:
            leaks.append(Leak(recorded, str(recorded.get("file", "")), [], None))
            continue
        if (key := (finding.file, finding.cell)) not in sources:
            sources[key] = _source(entry, *key)
        probe: Literal["proved", "cleared"] | None = None
        if entry.evidence.check == "code":
            probe = "proved" if is_confirmed(finding, proofs) else "cleared" if is_cleared(finding, passed) else None
        offered = recorded.get("fix") if entry.arguments is not None else None  # Some edits of 0.1.0 reverse the rule.
        has_failed = offered and (offered.get("line"), offered.get("replacement")) in failed
        fix = fix_for(finding, evidence) if entry.evidence.probe else None if has_failed else offered
        leaks.append(Leak(recorded, _short(finding.file, audit), _excerpt(sources[key], finding), probe, fix))
    return leaks


def _located(recorded: Mapping[str, Any], entry: Entry) -> Finding | None:
    """The finding with the absolute path of its file, where only one file of the entry can be meant."""
    try:
        finding = Finding.model_validate({name: recorded[name] for name in Finding.model_fields if name in recorded})
    except ValidationError:
        return None
    parts = Path(finding.file).parts
    paths = sorted((ref.path for ref in entry.files if Path(ref.path).parts[-len(parts) :] == parts), key=len)
    # Of `a.py` and `old/a.py`, a relative name means the one nearest the folder that was checked.
    is_plain = len(paths) == 1 or (
        paths and all(Path(each).is_relative_to(paths[0][: -len(finding.file)]) for each in paths)
    )
    return finding.model_copy(update={"file": paths[0]}) if is_plain else finding


def _source(entry: Entry, path: str, cell: int | None) -> list[str]:
    """The file's lines, only if it is byte for byte what was judged."""
    ref = next((each for each in entry.files if each.path == path), None)
    if ref is None:
        return []
    try:
        content = read_bytes(path, "file", limit=ref.size)
    except InputError:
        return []  # The page says that the code cannot be shown.
    if hashlib.sha256(content).hexdigest() != ref.sha256:
        return []
    try:
        cells = {} if cell is None else {each.number: each.source for each in code_cells(content)}
        text = python_text(content) if cell is None else cells.get(cell)
    except UnreadableError:
        return []
    return text.rstrip().split("\n") if text else []


def _excerpt(source: list[str], finding: Finding) -> list[Line]:
    first = max(finding.line - CONTEXT_LINES, 1)
    last = min(finding.end_line + CONTEXT_LINES, first + MOST_LINES - 1, len(source))
    return [
        Line(number, _cut(source[number - 1].expandtabs(4)), finding.line <= number <= finding.end_line)
        for number in range(first, last + 1)
    ]


def _cut(line: str) -> str:
    return line if len(line) <= LONGEST_LINE else line[: LONGEST_LINE - 1] + "…"


def _short(path: str, audit: Audit) -> str:
    folder = audit.log.opened.project_dir
    return str(Path(path).relative_to(folder)) if Path(path).is_relative_to(folder) else path
