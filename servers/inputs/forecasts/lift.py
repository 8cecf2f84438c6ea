"""Lift over chance, with errors that allow for claims whose windows overlap."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from holdwater.servers.inputs.arrays import Floats, Ints
from holdwater.servers.inputs.forecasts.models import Lift
from holdwater.servers.inputs.forecasts.scoring import Scored

POINTS = 100


class Record:
    """The testable claims as arrays. Claims overlap in calendar time, whatever their tickers: markets move together."""

    def __init__(self, scored: Sequence[Scored]) -> None:
        self.hits = np.array([each.outcome for each in scored], dtype=np.float64)
        self.chances = np.array([each.chance for each in scored], dtype=np.float64)
        self.residuals = self.hits - self.chances
        # An undated claim gets an instant of its own, before any date.
        starts = [-(2**62) + row if each.start is None else each.start for row, each in enumerate(scored)]
        self.starts = np.array(starts, dtype=np.int64)
        ends = [start + 1 if each.end is None else each.end for start, each in zip(starts, scored, strict=True)]
        self.ends = np.array(ends, dtype=np.int64)

    def recentred(self, shifts: Floats) -> "Record":
        """The same claims under chances that are higher by `shifts`."""
        other, floor = copy.copy(self), 0.5 / len(shifts)
        other.chances = (self.chances + shifts).clip(floor, 1 - floor)
        other.residuals = self.hits - other.chances
        return other

    def lift(self, rows: Ints) -> Lift:
        error = self.error(rows, np.full(len(rows), 1 / len(rows)))
        chance, hit_rate = float(self.chances[rows].mean()), float(self.hits[rows].mean())
        return Lift(
            n_claims=len(rows),
            n_effective=min(chance * (1 - chance) / error**2, len(rows)),
            hit_rate=hit_rate,
            chance=chance,
            lift=POINTS * (hit_rate - chance),
            standard_error=POINTS * error,
        )

    def error(self, rows: Ints, weights: Floats) -> float:
        """Standard error of a weighted sum of residuals: chance's own, widened by how overlapping claims agree."""
        order = np.argsort(self.starts[rows], kind="stable")
        rows, weights = rows[order], weights[order]
        terms = weights * self.residuals[rows]
        running = np.concatenate([[0.0], np.cumsum(terms)])
        overlapping_later = running[np.searchsorted(self.starts[rows], self.ends[rows])] - running[1:]
        widening = max(1 + 2 * float(terms @ overlapping_later) / (float(terms @ terms) or 1.0), 1.0)
        return math.sqrt(widening * float(weights**2 @ (self.chances[rows] * (1 - self.chances[rows]))))


def p_value(hit_rate: float, chance: float, n_effective: float) -> float:
    """The binomial tail at the effective count, which stays honest when chance is small and hits are few."""
    from scipy.special import betainc

    hits = min(hit_rate, 1.0) * n_effective
    return float(betainc(hits, n_effective - hits + 1, chance)) if hits > 0 else 1.0


def groups(labels: Sequence[object]) -> dict[object, Ints]:
    """The rows under each label, in order of first appearance."""
    rows: dict[object, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(label, []).append(row)
    return {label: np.array(each, dtype=np.int64) for label, each in rows.items()}
