"""Tests aimed at the analyser's findings. One is refuted if its sources were altered and its line held still."""

from collections.abc import Sequence

from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.lab import Lab, Trial
from holdwater.servers.code.probe.plan import Planner
from holdwater.shared.observing.snapshots import compare
from holdwater.shared.running.child.record import Line, Snapshot
from holdwater.shared.running.run import Run
from holdwater.shared.schemas.findings import Finding

# These would move their own line at any cut. The others (gaps, fills, splits, bars of another length, picks) show
# only at some cuts or on another line, so a line that holds still says nothing of them.
TESTABLE = ("LA01", "LA02", "LA09", "LA13")
FRACTIONS = (0.0, 0.3, 0.55, 0.8)


def refuted(lab: Lab, planner: Planner, suspects: Sequence[Finding]) -> list[Finding]:
    lines = {id(each): _lines(each) for each in suspects if each.rule in TESTABLE}
    if not lines:
        return []
    aimed = frozenset(line for each in lines.values() for line in each)
    experiments = [None, planner.from_the_start(), *planner.more(FRACTIONS, exactly=True)]
    runs = [run for _, run in lab.run_all(Trial(each, aimed=aimed) for each in experiments)]
    if len(runs) < 2 + len(FRACTIONS) or not all(each.finished for each in runs):
        return []
    base, remade, *others = runs
    later = [(each, run) for each, run in zip(experiments[2:], others, strict=True) if each]
    return [each for each in suspects if id(each) in lines and _holds_still(lines[id(each)], base, remade, later)]


def _lines(finding: Finding) -> set[Line]:
    label = finding.file if finding.cell is None else f"{finding.file}#{finding.cell}"
    return {(label, line) for line in range(finding.line, finding.end_line + 1)}


def _holds_still(lines: set[Line], base: Run, remade: Run, later: list[tuple[Experiment, Run]]) -> bool:
    """`remade` had all of its data altered, which shows whether the line reads any."""
    parts = {key: shots for key, shots in base.aimed.items() if key[0] in lines}
    if not parts or None in parts.values() or not _is_seen((parts[max(parts, key=lambda key: key[1])] or [])[0]):
        return False
    for key, shots in parts.items():
        for experiment, run in later:
            after = run.aimed.get(key)
            if not shots or not after or len(after) != len(shots):
                return False
            if not all(_is_steady(old, new, experiment.time) for old, new in zip(shots, after, strict=True)):
                return False
    return any(remade.aimed.get(key) != shots for key, shots in parts.items())


def _is_seen(value: Snapshot) -> bool:
    return bool(value.columns) or value.digest is not None


def _is_steady(before: Snapshot, after: Snapshot, cut: int) -> bool:
    if not (before.columns and after.columns):
        return before == after
    difference = compare(before, after, cut)
    return difference is None or (difference.time is not None and difference.time >= cut)
