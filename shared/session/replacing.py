"""Whether a later call takes the place of an earlier one on the same record."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.i18n import named, say
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

# Settings measured on the data, such as the mean cost, drift a little when a series changes.
DRIFT = 0.2
# A benchmark is weaker if it fits no better, in R², and accounts for less of the profit, in standard errors.
BETTER_FIT, LESS_PROFIT = 0.02, 0.05


def why_held(audit: Audit, earlier: Judgement, later: Judgement, name: str) -> str | None:
    """Why `later` does not replace `earlier`, which the reason calls `name`; or None if it does."""
    old, new = earlier.entry, later.entry
    if earlier.status == "passed" or new.evidence.cumulative or old.evidence.crashed or old.method != new.method:
        return None
    is_same = _is_the_same_data(audit, old, new)
    if old.evidence.basis == new.evidence.basis and set(old.evidence.shown) - {
        *new.evidence.shown,
        *new.evidence.mended,
    }:
        return say("A later call that leaves out what showed the fault does not replace {name}.", name=name)
    slack = 0 if old.evidence.basis == new.evidence.basis else DRIFT
    looser = [
        setting
        for setting, bar in old.evidence.bar.items()
        if new.evidence.bar.get(setting, bar) < bar - slack * abs(bar)
    ]
    if not looser and _has_a_weaker_benchmark(audit, old, new):
        looser.append("benchmark")
    # More data may overturn a result, but not together with an easier test.
    if looser := [each for each in looser if earlier.owed_to is None or each in earlier.owed_to]:
        return say("A later call with a looser {looser} does not replace {name}.", looser=named(looser[0]), name=name)
    if is_same and earlier.status == "failed" and later.status != "failed":
        return say("A later call on the same data does not replace the failure {name}.", name=name)
    return None


def _is_the_same_data(audit: Audit, old: Entry, new: Entry) -> bool:
    if old.evidence.basis == new.evidence.basis:
        return True
    before, after = audit.series(old), audit.series(new)
    if before is None or after is None:
        return False
    from holdwater.shared.session.likeness import likeness

    return likeness(after, before) == "same" or (bool(old.family) and (old.family, old.rows) == (new.family, new.rows))


def _has_a_weaker_benchmark(audit: Audit, old: Entry, new: Entry) -> bool:
    """Both are held against the earlier returns, on the rows that they share."""
    if old.series.get("benchmark") in (None, new.series.get("benchmark")):
        return False
    returns, before, after = audit.series(old), audit.series(old, "benchmark"), audit.series(new, "benchmark")
    if returns is None or before is None or after is None:
        return True
    from holdwater.shared.session.likeness import correlation, shared_rows

    rows, later_rows = shared_rows(returns, audit.series(new) or after)
    if len(rows) < 2:
        return False
    fits, profits = [], []
    for market in (before.values[rows], after.values[later_rows]):
        fit = correlation(returns.values[rows], market)
        fits.append(fit**2)
        profits.append(fit and fit * market.mean() / market.std() * len(rows) ** 0.5)
    return fits[1] < fits[0] + BETTER_FIT and profits[1] < profits[0] - LESS_PROFIT
