"""One entry as it stands today."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import CheckStatus
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.session.events import Entry

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

WORST_FIRST: tuple[CheckStatus, ...] = ("failed", "stale", "missing", "inconclusive", "passed", "not_applicable")


@dataclass(frozen=True)
class Judgement:
    entry: Entry
    status: CheckStatus
    verdict: str | None
    reason: str
    step: str | None = None
    owed_to: list[str] | None = None
    # The part of the reason that the step answers, where it was added to the tool's own.
    doubt: str | None = None
    # Its figures came from a proven leak.
    is_void: bool = False
    # It would pass as the best of a fixed list.
    is_short_for_the_search: bool = False

    def doubted(self, reason: str, step: str | None = None) -> Judgement:
        """A pass becomes inconclusive; an inconclusive check gains the reason; anything worse stays."""
        if self.status == "passed":
            return replace(self, status="inconclusive", reason=reason, step=step)
        if self.status == "inconclusive":
            doubt = reason if step else self.doubt
            return replace(self, reason=sentences(self.reason, reason), step=step or self.step, doubt=doubt)
        return self

    def as_a_best_case(self) -> Judgement:
        if self.status != "passed":
            return self
        return self.doubted(say("This passes only as a best case: the trial count is unknown."))


def at_the_count(audit: Audit, entry: Entry, trials: TrialsInForce | None = None) -> Judgement:
    """The entry's verdict at `trials`, by default the count in force, if it has one for each count."""
    evidence = entry.evidence
    judgement = Judgement(entry, evidence.status, evidence.verdict, evidence.reason)
    if not evidence.bands:
        return judgement
    # A sweep's own discount always holds for the sweep itself.
    trials = trials or (TrialsInForce.of(audit.counts, evidence.discount) if evidence.discount else audit.trials)
    within = (band for band in evidence.bands if band.up_to is None or trials.charged <= band.up_to)
    band = next(within, evidence.bands[-1])
    if trials.known or band.status != "passed" or evidence.status != "inconclusive":
        judgement = Judgement(entry, band.status, band.verdict, band.reason, owed_to=band.owed_to)
    strength = evidence.strength
    if strength and band.status == "passed" and (reason := trials.search.shortfall(strength.t)):
        return Judgement(
            entry, "inconclusive", strength.verdict, reason, trials.search.ways_on(), is_short_for_the_search=True
        )
    return judgement if trials.known else judgement.as_a_best_case()
