"""One ticker's history: whether a claim of a given shape came true, from any bar, and how often it does by chance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from holdwater.servers.inputs.arrays import Flags, Floats, Ints
from holdwater.servers.inputs.forecasts.claims import Kind

LOOKBACK = 20
STATES = {-1: "falling", 0: "flat", 1: "rising"}
# A trailing move of this many of its own standard deviations is a trend.
TRENDING = 0.5
VOLATILITY_HALF_LIFE = 5
# Bars whose log volatility is within about this of the claim's weigh most.
VOLATILITY_BANDWIDTH = 0.5
# A cell with this many independent windows is trusted half, and its parent half.
SHRINKAGE_WINDOWS = 10
FEWEST_WINDOWS = 5
# Long histories are thinned to evenly spaced origins, within these bounds.
MOST_ORIGINS, MOST_PATH_CELLS = 4000, 400_000
ROUNDING = 1e-12


@dataclass(frozen=True)
class Shape:
    """A claim without its date. `distance` is to the target or level, as a share of the price, signed."""

    kind: Kind
    role: str
    horizon: int
    distance: float = 0.0
    # Bars after the touch for a level; sessions either side for a swing.
    margin: int = 0
    tolerance: float = 0.0
    # The band's first session, for timing. Its last is `horizon`.
    lead: int = 0
    hurdles: tuple[float, ...] = ()

    @property
    def span(self) -> int:
        """Bars after the claim that its outcome can depend on."""
        return self.horizon + self.margin

    @property
    def upward(self) -> bool:
        return self.role in ("up", "resistance", "high")


class History:
    def __init__(self, times: Ints, close: Floats, high: Floats | None = None, low: Floats | None = None) -> None:
        self.times, self.close = times, close
        self.high = close if high is None else np.fmax(high, close)
        self.low = close if low is None else np.fmin(low, close)
        self._extremes: dict[tuple[bool, int], Floats] = {}

    def __len__(self) -> int:
        return len(self.close)

    @cached_property
    def spacing(self) -> int:
        return int(np.median(np.diff(self.times))) if len(self) > 1 else 0

    def state(self, origin: int) -> str:
        return STATES[int(self._conditions[0][origin])] if origin >= LOOKBACK else "unknown"

    def outcomes(self, shape: Shape, origins: Ints) -> Flags:
        """Whether the claim would have come true from each origin. Every window must fit in the history."""
        judges: dict[Kind, Callable[[Shape, Ints], Flags]] = {
            "direction": self._moved,
            "level": self._reached_and_held,
            "timing": self._turned,
        }
        return judges[shape.kind](shape, origins)

    def origins(self, shape: Shape, first: int = 0, last: int | None = None) -> tuple[Ints, float]:
        """Bars whose lookback and window lie in [first, last), and the independent windows that each is worth."""
        start, stop = first + LOOKBACK, (len(self) if last is None else last) - shape.span
        most = min(MOST_ORIGINS, max(MOST_PATH_CELLS // shape.span, 200)) if shape.kind == "level" else MOST_ORIGINS
        stride = max(-((start - stop) // most), 1)
        return np.arange(start, stop, stride), min(stride / shape.span, 1.0)

    def chance(self, shape: Shape, origin: int) -> float | None:
        """From every other bar whose window and lookback stay clear of this claim's window."""
        origins, worth = self.origins(shape)
        origins = origins[(origins + shape.span <= origin) | (origins - LOOKBACK > origin + shape.span)]
        if len(origins) * worth < FEWEST_WINDOWS:
            return None
        return self.estimate(origins, self.outcomes(shape, origins), worth, origin)

    def estimate(self, origins: Ints, hits: Flags, worth: float, origin: int) -> float:
        """The rate of `hits` overall, then at `origin`'s volatility, then in its trend, each shrunk to the last."""
        windows = len(origins) * worth
        overall = (float(hits.mean()) * windows + 0.5) / (windows + 1)
        if origin < LOOKBACK:
            return overall
        trends, volatilities = self._conditions
        # A rule that speaks in wild markets sees big moves with no skill at all.
        offsets = volatilities[origins] - volatilities[origin]
        weights = worth * np.exp(-0.5 * (offsets / VOLATILITY_BANDWIDTH) ** 2)
        residuals = hits.astype(np.float64) - overall
        level, slope = _local_line(offsets, residuals, weights)
        alike = weights * (trends[origins] == trends[origin])
        trend = float(alike @ (residuals - level - slope * offsets)) / (float(alike.sum()) + SHRINKAGE_WINDOWS)
        floor = 0.5 / (windows + 1)
        return min(max(overall + level + trend, floor), 1 - floor)

    @cached_property
    def _conditions(self) -> tuple[Ints, Floats]:
        """Each bar's trailing trend and log volatility, from the `LOOKBACK` returns up to it."""
        trends, volatilities = np.zeros(len(self), dtype=np.int64), np.zeros(len(self))
        if len(self) > LOOKBACK:
            returns = np.diff(np.log(self.close))
            drift = np.convolve(returns, np.ones(LOOKBACK), "valid")
            size = np.sqrt(np.convolve(returns**2, np.ones(LOOKBACK), "valid"))
            trends[LOOKBACK:] = np.sign(drift) * (np.abs(drift) > TRENDING * size)
            recency = 0.5 ** (np.arange(LOOKBACK) / VOLATILITY_HALF_LIFE)
            volatilities[LOOKBACK:] = np.log(np.convolve(np.abs(returns), recency, "valid") + 1e-6)
        return trends, volatilities

    def _signed(self, upward: bool) -> tuple[Floats, Floats]:
        """Closes and extremes, negated for a downward claim so that further is always higher."""
        return (self.close, self.high) if upward else self._negated

    @cached_property
    def _negated(self) -> tuple[Floats, Floats]:
        return -self.close, -self.low

    def _furthest(self, upward: bool, bars: int) -> Floats:
        """The furthest signed price over each bar and the `bars - 1` after it."""
        from scipy.ndimage import maximum_filter1d

        if (upward, bars) not in self._extremes:
            extremes = self._signed(upward)[1]
            self._extremes[upward, bars] = maximum_filter1d(extremes, bars, mode="nearest", origin=-(bars // 2))
        return self._extremes[upward, bars]

    def _moved(self, shape: Shape, origins: Ints) -> Flags:
        close = self._signed(shape.upward)[0]
        if not shape.distance:
            return close[origins + shape.horizon] > close[origins]
        return self._furthest(shape.upward, shape.horizon)[origins + 1] >= _target(close[origins], shape)

    def _reached_and_held(self, shape: Shape, origins: Ints) -> Flags:
        close, extremes = self._signed(shape.upward)
        levels = _target(close[origins], shape)[:, None]
        is_barrier = shape.role in ("support", "resistance")
        reached = sliding_window_view(extremes if is_barrier else close, shape.horizon)[origins + 1] >= levels
        after = sliding_window_view(close, shape.margin + 1)[origins + 1 + reached.argmax(axis=1)]
        slack = np.abs(levels) * shape.tolerance
        held = after <= levels + slack if is_barrier else after >= levels - slack
        return np.asarray(reached.any(axis=1) & held.all(axis=1))

    def _turned(self, shape: Shape, origins: Ints) -> Flags:
        (close, extremes), swing = self._signed(shape.upward), shape.margin
        furthest = self._furthest(shape.upward, swing)
        stands = np.append(extremes[:-1] >= furthest[1:], False)
        turns = np.zeros(len(self), dtype=bool)
        turns[swing:] = stands[swing:] & (extremes[swing:] > furthest[:-swing])
        so_far = np.cumsum(turns)
        hits = so_far[origins + shape.horizon] > so_far[origins + min(max(shape.lead - 1, swing), shape.horizon)]
        for session, hurdle in enumerate(shape.hurdles, shape.lead):
            to_beat = close[origins] * (1 + hurdle) + ROUNDING * np.abs(close[origins])
            if session > 1:
                to_beat = np.maximum(to_beat, self._furthest(shape.upward, session - 1)[origins + 1])
            hits |= stands[origins + session] & (extremes[origins + session] > to_beat)
        return np.asarray(hits)

    def with_hurdles(self, shape: Shape, origin: int) -> Shape:
        """A timing claim, with what the bars already seen ask of each early session of its band.

        A top is likelier just after a rise. Chance must face the same head start, or any such call shows lift.
        """
        close, extremes = self._signed(shape.upward)
        sessions = range(shape.lead, min(shape.horizon, shape.margin) + 1)
        seen = (extremes[max(origin + session - shape.margin, 0) : origin + 1].max() for session in sessions)
        return replace(shape, hurdles=tuple(float(each / close[origin] - 1) for each in seen))


def _target(signed_close: Floats, shape: Shape) -> Floats:
    target = signed_close * (1 + shape.distance)
    return target - ROUNDING * np.abs(target)


def _local_line(offsets: Floats, residuals: Floats, weights: Floats) -> tuple[float, float]:
    """Weighted least squares, with the level at the centre of the weights and the slope each shrunk to zero."""
    total = float(weights.sum())
    if total < 1e-9:
        return 0.0, 0.0
    centre = float(weights @ offsets) / total
    spread = offsets - centre
    slope = float((weights * spread) @ residuals) / (float(weights @ spread**2) + VOLATILITY_BANDWIDTH**2)
    return float(weights @ residuals) / (total + 1) - slope * centre, slope
