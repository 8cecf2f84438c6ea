"""Says what a probe that passed did and did not test."""

from holdwater.servers.code.probe.case import Case
from holdwater.servers.code.probe.fair_market import Obstacle
from holdwater.servers.code.probe.findings import place
from holdwater.shared.i18n import joined, say
from holdwater.shared.observing.sinks.orders import Output
from holdwater.shared.running.data.dataset import Dataset
from holdwater.shared.text import counted, one_line

DOES_NOT_APPLY = {
    Obstacle.NO_PROFITS: say("no series of profits was found"),
    Obstacle.UNCHANGED_RETURNS: say("its returns come from a column that is not made from the prices"),
    Obstacle.SPLIT_ASSET: say("one asset's prices come from several tables, which cannot be drawn as one path"),
    Obstacle.IDLE: say("the script hardly trades there"),
}


class Coverage:
    def __init__(self, case: Case, dataset: Dataset) -> None:
        self.covered: list[str] = []
        self.not_covered: list[str] = []
        if case.is_cut_short:
            self.not_covered.append(
                say(
                    "The script is slow, so it got {n} of {planned} planned cuts.",
                    n=len(case.completed),
                    planned=case.planned,
                )
            )
        self._note_cuts(case)
        self._note_data(case, dataset)
        if (fair := case.fairness) and fair.smallest_gain is not None:
            self.covered.append(
                say(
                    "Profit on {markets}: a gain of {gain:.1f} in Sharpe ratio would have shown.",
                    markets=counted(fair.markets, "fair market"),
                    gain=fair.smallest_gain,
                )
            )
        else:
            why = DOES_NOT_APPLY[fair.obstacle] if fair and fair.obstacle else say("a function reports no profit")
            self._note(False, say("Profit on fair markets"), why)
        self._note(
            case.start_tested, say("Dependence on the start of the history"), say("no position could be compared")
        )
        self.not_covered.append(
            say("Leaks too rare to show at these cuts, choices made outside this run, and restated data.")
        )
        self._note_runs(case)

    def _note(self, was_tested: bool, what: str, why_not: str) -> None:
        if was_tested:
            self.covered.append(say("{what}.", what=what))
        else:
            self.not_covered.append(say("{what}: {why}.", what=what, why=why_not))

    def _list(self, what: str, names: list[str]) -> None:
        if names:
            self._note(False, what, _listed(names))

    def _note_cuts(self, case: Case) -> None:
        done = case.completed
        self.covered.append(say("Reading ahead, at {cuts}.", cuts=counted(len(done), "cut")))
        starts = min(
            (int(each.moments[len(each.moments) // 8]) for each in case.judged if len(each.moments)), default=0
        )
        is_early = any(each.cut <= starts for each in done)
        self._note(is_early, say("Filling the warm-up from later rows"), say("no early cut finished"))
        why = (
            say("a value upstream of the position changed, but moved no position")
            if case.faint
            else say("too few cuts")
        )
        self._note(is_early and not case.faint, say("Statistics and models fitted on later rows"), why)
        is_timed = bool(case.judged) and all(case.watches[each].same_bar_judged >= 2 for each in case.judged)
        if case.stopped:
            why = say("a position answers to its bar's high or low, which is right only for a resting order")
        elif any(isinstance(each, Output) for each in case.judged):
            why = say("the return that each decision earns was not seen")
        else:
            why = say("too few cuts fell on a trade")
        self._note(is_timed and not case.stopped, say("Trading on the bar that the decision reads"), why)

    def _note_runs(self, case: Case) -> None:
        self._list(
            say("Chart libraries that are not installed, and so drew nothing"), case.base.stood_in if case.base else []
        )
        places = sorted({place(each.site) for each in case.incidental})
        self._list(say("Taken for features or unused values, not for profits"), places)
        if case.failed:
            runs = counted(len(case.failed), "run")
            self.not_covered.append(
                say("{runs} on altered data failed: {error}.", runs=runs, error=case.failed[0].error)
            )
        if case.base and case.base.finished:
            for site, fault in list(case.base.caps.items())[:3]:
                where = place(case.base.sites[site])
                self.not_covered.append(
                    say("{place} could not be recorded ({cause}).", place=where, cause=one_line(fault, 120))
                )

    def _note_data(self, case: Case, dataset: Dataset) -> None:
        figures = [table for table in dataset.tables if table.others and not table.tracks]
        undated = [table.label for table in figures if table.period is None]
        if figures:
            why = say(
                "{names} has no publication date, so each row counts as known on its own date",
                names=", ".join(undated[:5]),
            )
            self._note(not undated, say("Figures used before their publication"), why)
        if len({track.asset for table in dataset.tables for track in table.tracks}) > 1:
            is_ended = any(each.ended for each in case.completed) and any(
                getattr(each, "timing", None) for each in case.judged
            )
            self._note(is_ended, say("Dropping assets whose history ends"), say("no run could end an asset's history"))
        self._list(
            say("Not altered, and seen to reach no decision"), [each.name for each in dataset.inputs if each.unknown]
        )
        settings = [each.name for each in dataset.inputs if not each.tables and not each.unknown]
        self._list(say("Taken for settings, and not altered"), settings)
        self._list(say("How these were made, and whether each was known on its date"), made_elsewhere(case, dataset))
        fixed = [table.naming(name) for table in dataset.tables for name in table.fixed]
        self._list(say("Constants, codes and calendar fields were not altered"), fixed)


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
        table.naming(table.columns[at].name)
        for each in inputs
        for table in each.tables
        for at in (*table.others, *table.flags)
    ]


def _listed(names: list[str]) -> str:
    shown = joined(", ", names[:8])
    return one_line(say("{names} and {n} more", names=shown, n=len(names) - 8) if len(names) > 8 else shown, 400)
