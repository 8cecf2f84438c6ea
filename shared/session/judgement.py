"""One entry as it stands today: under the trial count in force, the observed Sharpe and the files on disk."""

from dataclasses import dataclass, replace

from holdwater.shared.schemas.base import CheckStatus
from holdwater.shared.schemas.evidence import Holdout
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.session.events import Entry
from holdwater.shared.stats.power import months_needed, whole_months
from holdwater.shared.text import counted

WORST_FIRST: tuple[CheckStatus, ...] = ("failed", "stale", "missing", "inconclusive", "passed", "not_applicable")


@dataclass(frozen=True)
class Judgement:
    entry: Entry
    status: CheckStatus
    verdict: str | None
    reason: str
    step: str | None = None

    def doubted(self, reason: str, step: str | None = None) -> "Judgement":
        """A pass becomes inconclusive; an inconclusive check gains the reason; anything worse stays."""
        if self.status == "passed":
            return replace(self, status="inconclusive", reason=reason, step=step)
        if self.status == "inconclusive":
            return replace(self, reason=f"{self.reason} {reason}", step=step or self.step)
        return self


def judge(entry: Entry, trials: TrialsInForce, observed_sharpe: float | None, unseen_sharpe: float | None) -> Judgement:
    evidence = entry.evidence
    judgement = Judgement(entry, evidence.status, evidence.verdict, evidence.reason)
    if evidence.holdout is not None and evidence.status != "failed":
        judgement = _judge_holdout(entry, evidence.holdout, trials, observed_sharpe, unseen_sharpe)
        rests_on_count = evidence.holdout.charged
    elif rests_on_count := bool(evidence.bands):
        within = (band for band in evidence.bands if band.up_to is None or trials.charged <= band.up_to)
        band = next(within, evidence.bands[-1])
        if trials.known or band.status != "passed" or evidence.status != "inconclusive":
            judgement = Judgement(entry, band.status, band.verdict, band.reason)
    if rests_on_count and not trials.known and judgement.status == "passed":
        return judgement.doubted("This passes only as a best case: the trial count is unknown.")
    return judgement


def _judge_holdout(
    entry: Entry, holdout: Holdout, trials: TrialsInForce, observed: float | None, unseen: float | None
) -> Judgement:
    """The target may exceed neither the whole record's Sharpe ratio nor that of the unseen months alone."""
    if observed is not None and observed <= 0:
        reason = "The observed Sharpe ratio is not positive, so no length of record would confirm it."
        return Judgement(entry, "inconclusive", "underpowered", reason)
    if unseen is not None and unseen <= 0:
        reason = f"On the unseen months alone the Sharpe ratio is {unseen:.2f}, so they confirm nothing."
        return Judgement(entry, "inconclusive", "underpowered", reason, "Freeze the strategy and extend the record.")
    sharpe = min(each for each in (holdout.target_sharpe, observed, unseen) if each is not None)
    charged = trials.charged if holdout.charged else 1
    needed = months_needed(sharpe, max(holdout.t_threshold, 2), charged)
    terms = f"Sharpe {sharpe:.3g}"
    if sharpe < holdout.target_sharpe:
        terms += " (the observed one)" if sharpe == observed else " (that of the unseen months)"
    if holdout.charged:
        terms += f" at {counted(charged, 'trial')}" if trials.count else " in the best case"
    reason = f"{holdout.months:.4g} unseen months; {terms} needs {whole_months(needed)}."
    if holdout.months >= whole_months(needed):
        return Judgement(entry, "passed", "sufficient", reason)
    return Judgement(entry, "inconclusive", "underpowered", reason)
