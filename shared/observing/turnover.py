"""What a run trades, also where its holdings are not known bar by bar: slow rebalancing, and loops at the open."""

import numpy as np

from holdwater.shared.observing.holdings import last_evaluation, seen_whole
from holdwater.shared.observing.profit import EXPLAINED, Profit
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.data.columns import Floats
from holdwater.shared.running.data.tables import correlation

# Sides that are picked to fit explain much of any series, so nearly nothing may be left over.
MOST_UNEXPLAINED = 0.02
# Holding overnight trades less, so it is believed only if it fits this much better.
CLEARLY = 0.8
MOST_NETTED, EXACTLY = 0.8, 0.99


def turnover_of(profit: Profit) -> Floats | None:
    """One-way, for each of the reported periods."""
    if profit.turnover is not None:
        return profit.turnover.values
    if profit.is_by_trade:
        return None
    found = _from_weights(profit)
    return _from_sides(profit) if found is None else found


def netted_bps(profit: Profit) -> float | None:
    """The script's rate, if it charges only the change in the sum of its weights, so that a switch costs nothing."""
    held, gross, series, traded = profit.holdings, profit.gross, profit.series, profit.turnover
    if held is None or gross is None or series is None or traded is None:
        return None
    netted = profit.on_reported_days(held.days, np.abs(held.daily(held.weights - held.earlier)))
    if netted.sum() > MOST_NETTED * traded.values.sum():
        return None
    # A cost may be booked a bar before or after the weight changes.
    paid, charged = (gross.values - series.values)[2:-2], [np.roll(netted, each)[2:-2] for each in (0, -1, 1)]
    own = max(charged, key=lambda each: correlation(paid, each))
    return float(1e4 * paid.sum() / own.sum()) if correlation(paid, own) > EXACTLY else None


def _from_weights(profit: Profit) -> Floats | None:
    """A product of weights and returns with a row for each reported period."""
    assert profit.series is not None
    own = profit.series.values
    for sink in sorted(profit.sinks, key=lambda each: -each.started):
        if not isinstance(sink, Product) or sink.timing is None or (seen := seen_whole(sink, profit.run)) is None:
            continue
        rows, width = sink.shapes[-1]
        weights, moves = (np.nan_to_num(each[last_evaluation(sink)]) for each in seen)
        if len(weights) != rows * width or rows < len(own):
            continue
        weights = weights.reshape(rows, width)
        earned = (weights * moves.reshape(rows, width)).sum(axis=1)
        # The script may drop a warm-up at the start, and an unfinished period at the end.
        spans = [slice(end - len(own), end) for end in range(max(rows - 2, len(own)), rows + 1)]
        span = max(spans, key=lambda each: correlation(earned[each], own))
        if correlation(earned[span], own) > EXPLAINED**0.5:
            traded = 2 * weights if sink.timing.bars == 0 else np.diff(weights, axis=0, prepend=0)
            percent = 100 if sink.timing.form == "percent" else 1
            return np.asarray(np.abs(traded).sum(axis=1)[span] * np.polyfit(earned[span], own, 1)[0] * percent)
    return None


def _from_sides(profit: Profit) -> Floats | None:
    """One asset's daily bars, held long, short or not at all, in one size."""
    assert profit.series is not None and profit.series.dates is not None
    tracks, days, own = profit.universe.tracks, profit.universe.days, profit.series.values
    if len(tracks) != 1 or len(tracks[0].rows) != len(days) or "close" not in tracks[0].fields:
        return None
    rows = np.searchsorted(days, profit.series.dates.astype(np.int64))
    if rows[-1] >= len(days) or (np.diff(rows) != 1).any():
        return None
    close = tracks[0].values("close")
    last = np.append(close[0], close[:-1])[rows]
    first = tracks[0].values("open")[rows] if "open" in tracks[0].fields else last
    night, day = first / last - 1, close[rows] / first - 1
    if not (telling := (np.abs(day) > np.median(np.abs(day))) & (np.abs(own) > 0.1 * own.std())).any():
        return None
    size = float(np.median(np.abs(own[telling] / day[telling])))
    fits = [_fit(own / size, night, day, trades_at) for trades_at in ("both", "open", "close")]
    left, traded = fits[0] if min(each[0] for each in fits) >= CLEARLY * fits[0][0] else min(fits, key=lambda x: x[0])
    return size * traded if left < MOST_UNEXPLAINED * (own / size).var() else None


def _fit(own: Floats, night: Floats, day: Floats, trades_at: str) -> tuple[float, Floats]:
    """The mean square that each day's best side leaves unexplained, and what those sides trade."""
    sides, left, side = np.zeros(len(own)), 0.0, 0
    for at, (earned, gap, move) in enumerate(zip(own.tolist(), night.tolist(), day.tolist(), strict=True)):
        earned -= side * gap * (trades_at == "open")
        move += gap * (trades_at == "close")
        side = max(-1, min(1, round(earned / move))) if move else side
        sides[at], left = side, left + (earned - side * move) ** 2
    return left / len(own), 2 * np.abs(sides) if trades_at == "both" else np.abs(np.diff(sides, prepend=0))
