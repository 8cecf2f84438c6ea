"""Checks the analyser's edit for a proven leak, by probing the script again with it. No file is written.

It adds to a failed probe's result, and changes nothing that is judged.
"""

import hashlib
import logging
import math
import operator
import time
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.review.records import Report
from holdwater.servers.code.analyser.review.repairs import MAX_LINES
from holdwater.servers.code.analyser.review.report import review_file
from holdwater.servers.code.analyser.rules.editing.edit import Edit, Swap
from holdwater.servers.code.probe.probing import Probed, examine
from holdwater.shared.i18n import sentences
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.schemas.repairs import Fix, Repair
from holdwater.shared.series import Series
from holdwater.shared.session.leak_evidence import is_at
from holdwater.shared.session.observed import REPORTED
from holdwater.shared.source.text import python_text
from holdwater.shared.stats.sharpe import annual_sharpe
from holdwater.shared.tables import cadence
from holdwater.shared.tables.times import Times

MOST_EDITS = 3
# For ending the runs and writing the result.
SPARE_SECONDS = 2.0
# The edit broke the script, or left it nothing to decide.
BROKEN = ("crash", "no_position", "no_trades", "no_response", "breaks_on_altered_data")
# The original has these too: its proof came first. The cuts were still made and judged.
BESIDE_THE_POINT = ("price_faults", "unknown_timing", "unaltered_input", "needs_stage", "refused", "network")

logger = logging.getLogger("holdwater")


def try_repair(probed: Probed) -> None:
    """Within what is left of the probe's time. If anything goes wrong here, the proof stands as it is."""
    started = time.monotonic()
    try:
        _Trial(probed).conduct()
    except Exception:
        logger.exception("The repair could not be tried")
    probed.result.seconds = round(probed.result.seconds + time.monotonic() - started, 2)
    if repair := probed.facts.repair:
        probed.result.repair = repair
        probed.result.next_steps = [repair.step()]


@dataclass(frozen=True)
class _Draft:
    """The project with some edits made, all in one file or cell."""

    project: Project
    fix: Fix | None = None
    # Its finding is on the proof's path. Any other edit may mend another leak, and is not at fault if this one stays.
    is_aimed: bool = True

    def place_as_written(self, finding: Finding) -> str:
        fix, line = self.fix, finding.line
        if fix and (fix.file, fix.cell) == (finding.file, finding.cell) and line > fix.line:
            line = max(line - fix.replacement.count("\n") + fix.original.count("\n"), fix.line)
        return finding.model_copy(update={"file": Path(finding.file).name, "line": line}).place


class _Trial:
    def __init__(self, probed: Probed) -> None:
        self.probed = probed
        self._deadline = time.monotonic() + probed.policy.seconds - probed.result.seconds - SPARE_SECONDS

    def conduct(self) -> None:
        probed, facts = self.probed, self.probed.facts
        if not self._has_time():
            return
        self._written = _as_it_ran(probed)
        draft, leaky = _Draft(self._written), probed
        for _ in range(MOST_EDITS):
            proof = leaky.facts.findings[0]
            if (edited := self._edited(draft, proof)) is None or edited.fix is None or not self._has_time():
                return
            after = self._run(edited, leaky)
            left = next(iter(after.facts.findings), None)
            is_the_same = left and edited.place_as_written(left) == draft.place_as_written(proof)
            if is_the_same or after.result.cause in BROKEN:
                facts.failed_fixes += [edited.fix] if draft.fix is None and (edited.is_aimed or not left) else []
                return
            if after.result.cause not in (None, *BESIDE_THE_POINT) or not after.result.cuts:
                return
            further = edited.place_as_written(left) if left else None
            facts.repair = Repair(**dict(edited.fix), leak_is_gone=left is None, further_leak=further)
            _measure(facts.repair, probed, after)
            if left is None:
                return
            draft, leaky = edited, after

    def _has_time(self) -> bool:
        return self._deadline - time.monotonic() > self.probed.result.seconds

    def _run(self, draft: _Draft, leaky: Probed) -> Probed:
        fix, probed = draft.fix, self.probed
        assert fix is not None
        code = "\n".join(_lines(draft.project.source(fix.file), fix.cell))
        subject = replace(probed.subject, edited={fix.file if fix.cell is None else f"{fix.file}#{fix.cell}": code})
        policy = replace(probed.policy, seconds=self._deadline - time.monotonic())
        return examine(subject, policy, first=list(dict.fromkeys(probed.proving + leaky.proving)))

    def _edited(self, draft: _Draft, proof: Finding) -> _Draft | None:
        paths = [
            each for each in dict.fromkeys((self.probed.subject.script, proof.file)) if each in draft.project.texts
        ]
        reports = [report for path in paths for report in review_file(draft.project, path).reports]
        near = [each for each in reports if is_at(proof, *each.place)] or [
            each for each in reports if any(is_at(proof, *place) for place, _ in each.chain)
        ]
        report = min(
            (each for each in near or reports if each.repair), key=lambda each: _distance(each, proof), default=None
        )
        if report is None or (repair := report.repair) is None:
            return None
        file, cell, line, end_line = repair.place
        if draft.fix and (draft.fix.file, draft.fix.cell) != (file, cell):
            return None
        source = draft.project.source(file)
        top = _first_line(source, cell) - 1
        end = top + end_line, len(source.lines()[top + end_line - 1].encode())
        source = Edit([Swap((top + line, 0), end, repair.replacement)], repair.rationale).applied_to(source)
        fix = Fix(
            **repair.place._asdict(),
            original=repair.original,
            replacement=repair.replacement,
            rationale=repair.rationale,
            is_safe=repair.is_safe,
        )
        if draft.fix:
            fix = _joined(draft.fix, fix, _lines(self._written.source(file), cell), _lines(source, cell))
        is_short = fix.end_line - fix.line < MAX_LINES
        return _Draft(draft.project.with_source(source), fix, bool(near)) if is_short else None


def _as_it_ran(probed: Probed) -> Project:
    texts = {}
    for each in probed.read:
        if each.path in probed.facts.ran:
            content = Path(each.path).read_bytes()
            if hashlib.sha256(content).hexdigest() == each.sha256:
                texts[each.path] = python_text(content)
    return Project(texts, None, probed.subject.script)


def _distance(report: Report, proof: Finding) -> int:
    return abs(report.place.line - proof.line)


def _first_line(source: Source, cell: int | None) -> int:
    return next((first for first, number in source.cells if number == cell), 1)


def _lines(source: Source, cell: int | None) -> list[str]:
    first = _first_line(source, cell)
    end = next((each - 1 for each, _ in source.cells if each > first), None)
    return source.lines()[first - 1 : end]


def _shared(left: list[str], right: list[str]) -> int:
    """How many lines both begin with."""
    return sum(1 for _ in takewhile(bool, map(operator.eq, left, right)))


def _joined(first: Fix, second: Fix, written: list[str], edited: list[str]) -> Fix:
    """Two edits as one, from the first line that differs to the last."""
    head = min(_shared(written, edited), first.line - 1)
    tail = min(_shared(written[head:][::-1], edited[head:][::-1]), len(written) - first.end_line)
    return Fix(
        file=first.file,
        cell=first.cell,
        line=head + 1,
        end_line=len(written) - tail,
        original="\n".join(written[head : len(written) - tail]),
        replacement="\n".join(edited[head : len(edited) - tail]),
        rationale=sentences(*dict.fromkeys((first.rationale, second.rationale))),
        is_safe=first.is_safe and second.is_safe,
    )


def _measure(repair: Repair, before: Probed, after: Probed) -> None:
    """Of the series that the script reports, if it is the same one in both runs. Else of position times return."""
    seen = after.facts.observed
    # A series that hardly ever loses is not taken for a profit, so the leaky run's is found by its name.
    named = (each for key, each in before.series.items() if seen and key.partition(": ")[2] == seen.name)
    is_reported = seen and before.facts.observed and before.facts.observed.name == seen.name
    written = before.series.get(REPORTED) if is_reported else next(named, None)
    figures = [_sharpe(written), _sharpe(after.series.get(REPORTED))]
    if seen and not seen.is_by_trade and None not in figures:
        repair.is_after_costs = seen.pays_costs
    else:
        figures, repair.is_after_costs = [each.result.sharpe_as_written for each in (before, after)], False
    repair.sharpe_as_written, repair.sharpe_repaired = figures[0], figures[1] if repair.leak_is_gone else None


def _sharpe(series: Series | None) -> float | None:
    if series is None or series.dates is None or len(series.dates) < 3:
        return None
    stamps = series.dates.astype("M8[us]")
    sharpe = annual_sharpe(series.values, cadence.infer(Times(stamps, stamps)).periods_per_year)
    return round(sharpe, 2) if math.isfinite(sharpe) else None
