"""The normal distribution's tail. It imports nothing heavy, since every verdict needs it."""

import math


def normal_tail(z: float) -> float:
    """The chance that a standard normal exceeds `z`. Unlike 1 - cdf, it keeps its digits far out."""
    return 0.5 * math.erfc(z / math.sqrt(2))
