"""How long a record must be before a Sharpe ratio can be told from luck."""

import math
from statistics import NormalDist

from holdwater.shared.stats.normal import normal_tail

_NORMAL = NormalDist()


def corrected_t(t_threshold: float, trials: float) -> float:
    """The one-sided Bonferroni bar: the t at which `trials` tries together pass as rarely as one does at the bar."""
    if trials <= 1:
        return t_threshold
    return -_NORMAL.inv_cdf(normal_tail(t_threshold) / trials)


def months_needed(sharpe: float, t_threshold: float, trials: float = 1, power: float = 0.5) -> float:
    """Months after which a true annual `sharpe` clears the bar with probability `power`. Not rounded."""
    return 12 * ((corrected_t(t_threshold, trials) + _NORMAL.inv_cdf(power)) / sharpe) ** 2


def whole_months(months: float) -> int:
    """Round up, ignoring floating-point dust."""
    return math.ceil(round(months, 9))
