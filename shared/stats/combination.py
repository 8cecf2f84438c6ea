"""The bar for a search of which only the count is known. It imports nothing heavy, since every verdict needs it.

A search that builds on what it has seen can do as well as the best combination of its tries with positive weights
(Novy-Marx, 2015). On noise that has a t of sqrt(sum of max(z, 0)^2), whose square is a binomial mixture of chi-squares.
"""

import math
from functools import lru_cache
from statistics import NormalDist

ALPHA = 0.05
LOWEST_T = 2.0
MOST_EXACT = 300
# The mean, variance and third central moment of max(z, 0)^2.
MEAN, VARIANCE, THIRD = 0.5, 1.25, 5.5


@lru_cache(maxsize=1024)
def combination_bar(tries: int) -> float:
    """The t that the best combination of `tries` worthless strategies exceeds 5% of the time."""
    if tries > MOST_EXACT:
        z = NormalDist().inv_cdf(1 - ALPHA)  # Cornish and Fisher's expansion.
        return math.sqrt(MEAN * tries + z * math.sqrt(VARIANCE * tries) + (z * z - 1) * THIRD / VARIANCE / 6)
    low, high = 0.0, math.sqrt(tries) + 2
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_above(middle, tries) > ALPHA else (low, middle)
    return high


def with_unseen(bar: float, replayed: int, tries: int) -> float:
    """The bar for `tries` in all, given that for the `replayed` of them whose returns are known.

    The others could have come at any point, and be combined with any. They are charged as if the rest had reached 2.
    """
    if tries <= replayed:
        return bar
    raised = bar + math.hypot(LOWEST_T, combination_bar(tries - replayed)) - LOWEST_T
    return max(min(raised, combination_bar(tries)), LOWEST_T)


def _chance_above(t: float, tries: int) -> float:
    half = t * t / 2
    tails = [0.0, math.erfc(t / math.sqrt(2))]  # Of chi-square, by degrees of freedom.
    for freedom in range(tries - 1):
        tails.append(tails[freedom] + math.exp(freedom / 2 * math.log(half) - half - math.lgamma(freedom / 2 + 1)))
    return sum(math.comb(tries, positive) / (1 << tries) * tail for positive, tail in enumerate(tails))
