"""Says what a probe that passed did and did not test."""

from pathlib import Path

from holdwater.servers.code.probe.case import Case
from holdwater.servers.code.probe.causes import failure
from holdwater.servers.code.probe.fair_market import Obstacle
from holdwater.servers.code.probe.findings import place
from holdwater.shared.observing.sinks.orders import Output
from holdwater.shared.running.data.dataset import Dataset
from holdwater.shared.text import counted, one_line

DOES_NOT_APPLY = {
    Obstacle.NO_PROFITS: "no series of profits was found",
    Obstacle.UNCHANGED_RETURNS: "its returns come from a column that is not made from the prices",
    Obstacle.SPLIT_ASSET: "one asset's prices come from several tables, which cannot be drawn as one path",
    Obstacle.IDLE: "the script hardly trades there",
}


class Coverage:
    def __init__(self, case: Case, dataset: Dataset) -> None:
        self.covered: list[str] = []
        self.not_covered: list[str] = []
        done = case.completed
        tested = f"Reading ahead, at {counted(len(done), 'cut')}"
        self._note(bool(done), tested, "")
        starts = min(
            (int(each.moments[len(each.moments) // 8]) for each in case.judged if len(each.moments)), default=0
        )
        is_early = any(each.cut <= starts for each in done)
        self._note(is_early, "Filling the warm-up from later rows", "no early cut finished")
        why = "a value upstream of the position changed, but moved no position" if case.faint else "too few cuts"
        self._note(is_early and not case.faint, "Statistics and models fitted on later rows", why)
        is_timed = bool(case.judged) and all(case.watches[each].same_bar_judged >= 2 for each in case.judged)
        why = (
            "the return that each decision earns was not seen"
            if any(isinstance(each, Output) for each in case.judged)
            else "too few cuts fell on a trade"
        )
        if case.stopped:
            is_timed, why = (
                False,
                "a position answers to its bar's high or low, which is right only for a resting order",
            )
        self._note(is_timed, "Trading on the bar that the decision reads", why)
        self._note_data(case, dataset)
        if (fair := case.fairness) and fair.smallest_gain is not None:
            seen = f"a gain of {fair.smallest_gain:.1f} in Sharpe ratio would have shown"
            self.covered.append(f"Profit on {counted(fair.markets, 'fair market')}: {seen}.")
        else:
            why = DOES_NOT_APPLY[fair.obstacle] if fair and fair.obstacle else "a function reports no profit"
            self.not_covered.append(f"Profit on fair markets: {why}.")
        self._note(case.start_tested, "Dependence on the start of the history", "no position could be compared")
        self.not_covered += ["Leaks too rare to show at these cuts, choices made outside this run, and restated data."]
        if case.is_cut_short:
            self.not_covered.insert(0, f"The script is slow, so it got {len(done)} of {case.planned} planned cuts.")
        if case.base and (missing := case.base.stood_in):
            self.not_covered.append(f"Charts: {_listed(missing)} is not installed, so calls to it did nothing.")
        if places := sorted({place(each.site) for each in case.incidental}):
            self.not_covered.append(f"Taken for features or unused values, not for profits: {_listed(places)}.")
        if case.failed:
            self.not_covered.append(
                f"{counted(len(case.failed), 'run')} on altered data failed: {failure(case.failed[0])}"
            )
        if case.base and case.base.finished:
            for site, fault in list(case.base.caps.items())[:3]:
                where = case.base.sites[site]
                self.not_covered.append(
                    f"{Path(where.file).name}:{where.line} could not be recorded ({one_line(fault, 120)})."
                )

    def _note(self, was_tested: bool, what: str, why_not: str) -> None:
        if was_tested:
            self.covered.append(f"{what}.")
        elif why_not:
            self.not_covered.append(f"{what}: {why_not}.")

    def _note_data(self, case: Case, dataset: Dataset) -> None:
        figures = [table for table in dataset.tables if table.others and not table.tracks]
        undated = [table.label for table in figures if table.period is None]
        if figures:
            why = f"{', '.join(undated[:5])} has no publication date, so each row counts as known on its own date"
            self._note(not undated, "Figures used before their publication", why)
        if len({track.asset for table in dataset.tables for track in table.tracks}) > 1:
            is_ended = any(each.ended for each in case.completed) and any(
                getattr(each, "timing", None) for each in case.judged
            )
            self._note(is_ended, "Dropping assets whose history ends", "no run could end an asset's history")
        if unknown := [each.name for each in dataset.inputs if each.unknown]:
            self.not_covered.append(f"Not altered, and seen to reach no decision: {_listed(unknown)}.")
        if settings := [each.name for each in dataset.inputs if not each.tables and not each.unknown]:
            self.not_covered.append(f"Taken for settings, and not altered: {_listed(settings)}.")
        if made := made_elsewhere(case, dataset):
            self.not_covered.append(f"How these were made, and whether each was known on its date: {_listed(made)}.")
        if fixed := [f"{name} in {table.label}" for table in dataset.tables for name in table.fixed]:
            self.not_covered.append(f"Constants, codes and calendar fields were not altered: {_listed(fixed)}.")


def made_elsewhere(case: Case, dataset: Dataset) -> list[str]:
    """Columns other than prices that may reach a decision. A leak that is already in them cannot show."""
    strategy = case.strategy
    assert strategy is not None
    inputs = [
        each
        for each in dataset.inputs
        if not each.is_download and strategy.flow.may_reach(each.lines, strategy.upstream)
    ]
    return [
        f"{table.columns[at].name or 'the values'} in {table.label}"
        for each in inputs
        for table in each.tables
        for at in (*table.others, *table.flags)
    ]


def _listed(names: list[str]) -> str:
    return one_line(", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else ""), 400)
