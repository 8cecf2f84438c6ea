"""Of the tests whose bar rises with the trial count, the one that a higher count fails first."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Literal

from holdwater.servers.audit.report.figures import is_number
from holdwater.servers.time.returns.flags import PASSING_DSR
from holdwater.shared.checks.window import months_to_confirm
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.session import observed
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry
from holdwater.shared.stats.sharpe import expected_maximum, required_t, selection_bar


@dataclass(frozen=True)
class Test:
    """It passes while `has` is at least what it `needs` under a count."""

    check: CheckName
    name: str
    unit: Literal["sharpe", "t", "months"]
    has: float
    needs: Callable[[TrialsInForce], float]


def tests_of(audit: Audit, entry: Entry) -> Iterator[Test]:
    evidence, result = entry.evidence, audit.result(entry)
    test = partial(Test, evidence.check)
    if (unseen := evidence.holdout) and unseen.charged and months_to_confirm(audit, unseen, 1):
        yield test(
            say("the length of the unseen record"),
            "months",
            unseen.months,
            lambda trials: months_to_confirm(audit, unseen, trials.charged) or math.inf,
        )
    error = (result.get("significance") or {}).get("sharpe_standard_error")
    variance = (result.get("deflation") or {}).get("trials_sr_variance")
    if is_number(error) and is_number(variance) and evidence.sharpe is not None:
        margin = NormalDist().inv_cdf(PASSING_DSR) * error
        yield test(
            say("the deflated Sharpe ratio"),
            "sharpe",
            evidence.sharpe,
            lambda trials: math.sqrt(variance) * expected_maximum(trials.charged) + margin,
        )
        for name, t in (
            (say("the mean return after costs"), (result.get("costs") or {}).get("net_t_stat")),
            (say("alpha over the benchmark"), (result.get("benchmark") or {}).get("alpha_t")),
        ):
            if is_number(t):
                yield test(name, "t", t, lambda trials: required_t(trials.charged))
    if is_number(chance := evidence.data.get("chance_with_drift")) and 0 < chance < 1:
        name = say("the mean return against noise that comes in spells")
        yield test(name, "t", -NormalDist().inv_cdf(chance), lambda trials: selection_bar(trials.charged))
    if evidence.strength:
        yield test(
            say("the bar of an adaptive search"),
            "t",
            evidence.strength.t,
            lambda trials: trials.search.bar or required_t(1),
        )
    if evidence.check == "returns" and (t := observed.weakest_against_the_run(audit, entry)) is not None:
        yield test(say("the margin over the run's own baselines"), "t", t, observed.bar_at)
