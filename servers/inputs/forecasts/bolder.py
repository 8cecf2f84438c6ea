"""The horizon or the move at which a claim that chance passes too often could be tested."""

import math
from collections.abc import Iterable
from dataclasses import replace
from statistics import NormalDist

from holdwater.servers.inputs.forecasts.history import History, Shape
from holdwater.servers.inputs.forecasts.scoring import MOST_TESTABLE_CHANCE, Scored

# From 0.01% to about 100%, each a tenth more than the last.
MOVES = tuple(float(f"{1e-4 * 1.1**step:.2g}") for step in range(97))
MOST_HORIZONS_TRIED = 60


def bolder(each: Scored, history: History | None) -> tuple[int | None, float | None]:
    """The longest horizon at the same move, and the smallest move at the same horizon. For timing, a band's."""
    if each.shape is None or history is None:
        return _from_stated_chance(each)
    shape, origin, measured = each.shape, each.origin, history

    def first(shapes: Iterable[Shape]) -> Shape | None:
        return next((one for one in shapes if (measured.chance(one, origin) or 1) <= MOST_TESTABLE_CHANCE), None)

    shortest = max(shape.lead, 1)
    horizons = range(shape.horizon - 1, shortest - 1, -max(shape.horizon // MOST_HORIZONS_TRIED, 1))
    if shape.kind == "timing":
        band = first(history.with_hurdles(replace(shape, horizon=bars), origin) for bars in horizons)
        return band.horizon - shortest + 1 if band else None, None
    # With no move to reach, a shorter horizon is the same toss of a coin.
    sooner = first(replace(shape, horizon=bars) for bars in horizons) if shape.distance else None
    sign = 1 if shape.upward else -1
    further = first(replace(shape, distance=sign * move) for move in MOVES if move > sign * shape.distance)
    return sooner.horizon if sooner else None, abs(further.distance) if further else None


def _from_stated_chance(each: Scored) -> tuple[int | None, float | None]:
    """A random walk touches a move with chance 2 Φ(−move / σ√horizon); other claims get a constant hazard."""
    chance, bars, move = each.chance or 1, each.claim.horizon.bars if each.claim.horizon else 0, each.claim.move
    if chance >= 1:
        return None, None
    if not move:
        return int(bars * math.log(1 - MOST_TESTABLE_CHANCE) / math.log(1 - chance)) or None, None
    ratio = NormalDist().inv_cdf(chance / 2) / NormalDist().inv_cdf(MOST_TESTABLE_CHANCE / 2)
    return int(bars * ratio**2) or None, move / ratio
