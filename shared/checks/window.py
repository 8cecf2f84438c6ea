"""The months that were not seen when the strategy was chosen. They must be those of the returns, and be enough."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import Holdout
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement, at_the_count
from holdwater.shared.session.scope import NO_MODEL_DECIDES, unless
from holdwater.shared.session.spec import CheckSpec, each_open
from holdwater.shared.stats.power import months_needed, whole_months
from holdwater.shared.text import counted

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

# Prices start a period before their returns, so the first month may be off by one.
MONTHS_OF_SLACK = 1


def _rejudge(audit: Audit, entry: Entry) -> Judgement:
    holdout = entry.evidence.holdout
    if holdout is None or entry.evidence.status == "failed":
        return at_the_count(audit, entry)
    judgement = _enough_months(audit, entry, holdout)
    return judgement.as_a_best_case() if holdout.charged and not audit.trials.known else judgement


def _enough_months(audit: Audit, entry: Entry, holdout: Holdout) -> Judgement:
    """The target may exceed neither the whole record's Sharpe ratio nor that of the unseen months alone."""
    trials, observed, unseen = audit.trials, audit.observed_sharpe, _sharpe_from(audit, holdout.first_clean)
    if observed is not None and observed <= 0:
        reason = say("The observed Sharpe ratio is not positive, so no length of record would confirm it.")
        return Judgement(entry, "inconclusive", "underpowered", reason)
    if unseen is not None and unseen <= 0:
        reason = say(
            "On the unseen months alone the Sharpe ratio is {unseen:.2f}, so they confirm nothing.", unseen=unseen
        )
        return Judgement(
            entry, "inconclusive", "underpowered", reason, say("Freeze the strategy and extend the record.")
        )
    sharpe = min(each for each in (holdout.target_sharpe, observed, unseen) if each is not None)
    charged = trials.charged if holdout.charged else 1
    needed = months_needed(sharpe, max(holdout.t_threshold, 2), charged)
    terms = say("Sharpe {sharpe:.3g}", sharpe=sharpe)
    if sharpe < holdout.target_sharpe:
        terms = say(
            "{terms} ({whose})",
            terms=terms,
            whose=say("the observed one") if sharpe == observed else say("that of the unseen months"),
        )
    if holdout.charged:
        terms = (
            say("{terms} at {trials}", terms=terms, trials=counted(charged, "trial"))
            if trials.count
            else say("{terms} in the best case", terms=terms)
        )
    reason = say(
        "{months:.4g} unseen months; {terms} needs {needed}.",
        months=holdout.months,
        terms=terms,
        needed=whole_months(needed),
    )
    if holdout.months >= whole_months(needed):
        return Judgement(entry, "passed", "sufficient", reason)
    return Judgement(entry, "inconclusive", "underpowered", reason)


def months_to_confirm(audit: Audit, holdout: Holdout, trials: int, power: float = 0.5) -> int | None:
    """None where no length would do."""
    known = (holdout.target_sharpe, audit.observed_sharpe, _sharpe_from(audit, holdout.first_clean))
    if (sharpe := min(each for each in known if each is not None)) <= 0:
        return None
    return max(whole_months(months_needed(sharpe, max(holdout.t_threshold, 2), trials, power)), 1)


def _sharpe_from(audit: Audit, month: str | None) -> float | None:
    """The annual Sharpe ratio of the audited returns from `month` on."""
    entry = audit.returns_entry
    if month is None or entry is None or (series := audit.series(entry)) is None or series.dates is None:
        return None
    values = series.values[series.dates.astype("M8[M]").astype(str) >= month]
    if "periods_per_year" not in entry.figures:
        return None
    from holdwater.shared.stats.sharpe import annual_sharpe  # It loads numpy, which most verdicts do without.

    sharpe = annual_sharpe(values, entry.figures["periods_per_year"])
    return None if math.isnan(sharpe) else sharpe


def _reconcile(audit: Audit, judgements: Sequence[Judgement]) -> list[Judgement]:
    if audit.scope.kind == "backtest" and all(each.entry.tool == "track_record" for each in judgements):
        reason = say("A backtest's window starts at the model's cutoff, and track_record knows of none.")
        judgements = [each.doubted(reason, say("Run knowledge_window with the model's cutoff.")) for each in judgements]
    return each_open(_spans_the_returns)(audit, judgements)


def _spans_the_returns(audit: Audit, judgement: Judgement) -> Judgement:
    returns, window = audit.returns_entry, judgement.entry.evidence.span
    if returns is None or window is None:
        return judgement
    if (span := returns.evidence.span) is None:
        reason = say("The audited returns have no dates, so the window cannot be matched to them.")
        return judgement.doubted(reason, say("Run audit_returns on dated returns."))
    starts_apart, ends_early = _month(window.start) - _month(span.start), _month(span.end) - _month(window.end)
    if abs(starts_apart) <= MONTHS_OF_SLACK and 0 <= ends_early <= MONTHS_OF_SLACK:
        return judgement
    return judgement.doubted(
        say(
            "The window ({start} to {end}) is not that of the returns ({first} to {last}).",
            start=window.start,
            end=window.end,
            first=span.start,
            last=span.end,
        ),
        say(
            "Run {tool} with start {start} and end {end}.",
            tool=judgement.entry.tool,
            start=span.start[:7],
            end=span.end[:7],
        ),
    )


def _month(date: str) -> int:
    return int(date[:4]) * 12 + int(date[5:7])


SPEC = CheckSpec(
    required=unless(model_role=NO_MODEL_DECIDES, kind=("backtest",)),
    supply=say("Call knowledge_window with the model's cutoff and the test dates (track_record for a live record)."),
    first_call="knowledge_window",
    rejudge=_rejudge,
    reconcile=_reconcile,
)
