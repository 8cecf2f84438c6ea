"""TL03: fills that the day's prices did not offer."""

from dataclasses import dataclass, field

import numpy as np

from holdwater.servers.time.trades.brackets import stops_never_come_back, target_first
from holdwater.servers.time.trades.dead_prices import dead_bars
from holdwater.servers.time.trades.hindsight import Share, gains_on_the_close, near_the_best, on_their_bars
from holdwater.servers.time.trades.marking import Holding, fill_days, is_daily
from holdwater.servers.time.trades.result import Problem, SuspectFill
from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables import Bars

# Vendors' highs and lows differ a little. A worse price than the day's may also be modelled slippage.
BETTER_TOLERANCE, WORSE_TOLERANCE = 0.001, 0.01
# With closes alone, the day's range is taken as this many typical daily moves around the last two closes.
CLOSE_ONLY_MOVES, CLOSE_ONLY_FLOOR = 5, 0.02
MOST_LISTED = 1000


@dataclass
class FillReview:
    """`suspects` holds the worst; `outside` counts all. `at_best` of the `ranged` fills got the day's best price."""

    suspects: list[SuspectFill] = field(default_factory=list)
    outside: int = 0
    checked: int = 0
    ranged: int = 0
    at_best: int = 0
    near_best: Share | None = None
    target_first: Share | None = None
    lasting_stops: Share | None = None
    unchecked_gains: int | None = None


def review_fills(holdings: list[Holding]) -> FillReview:
    review = FillReview()
    for holding in holdings:
        if holding.bars is not None and is_daily(holding.bars.dates):
            _review(holding, holding.bars, review)
    if (fills := on_their_bars(holdings)) is not None:
        review.near_best, review.target_first = near_the_best(fills), target_first(fills)
        review.lasting_stops = stops_never_come_back(fills)
    review.unchecked_gains = gains_on_the_close(holdings)
    review.suspects.sort(key=lambda fill: -(fill.distance or 0))
    del review.suspects[MOST_LISTED:]
    return review


def _review(holding: Holding, bars: Bars, review: FillReview) -> None:
    fills = holding.fills.filter(~holding.fills["carried"] & holding.fills["quoted"] & (holding.fills["price"] > 0))
    days = fill_days(fills)
    fills = fills.filter(covered := (days >= bars.dates[0]) & (days <= bars.dates[-1]))
    days, price, buys = days[covered], fills["price"].to_numpy(), fills["quantity"].to_numpy() > 0
    bar = np.searchsorted(bars.dates, days)
    lows, highs, exact = _ranges(bars)
    low, high, no_bar = lows[bar], highs[bar], bars.dates[bar] != days
    # A timed fill on a day with no bar may be in another time zone, or in a session that began the evening before.
    timed = no_bar & (fills["time"].to_numpy() != days)
    low, high = (
        np.where(timed, np.minimum(low, lows[bar - 1]), low),
        np.where(timed, np.maximum(high, highs[bar - 1]), high),
    )
    dead = dead_bars(bars)[bar] & ~timed
    closed = (no_bar & ~timed) | dead

    below, above = 1 - price / low, price / high - 1
    better, worse = np.where(buys, below, above), np.where(buys, above, below)
    distance = np.where(closed, 0, np.maximum(below, above))
    suspect = np.flatnonzero(closed | (better > BETTER_TOLERANCE) | (worse > WORSE_TOLERANCE))
    for n in suspect[np.argsort(-distance[suspect], kind="stable")][:MOST_LISTED]:
        review.suspects.append(
            SuspectFill(
                row=fills["row"][int(n)],
                date=str(days[n]),
                ticker=holding.ticker[:60],
                side="buy" if buys[n] else "sell",
                price=price[n],
                low=None if closed[n] else low[n],
                high=None if closed[n] else high[n],
                distance=None if closed[n] else distance[n],
                problem=_problem(dead[n], closed[n], exact[bar[n]]),
            )
        )

    # An open or a close that happens to be the day's extreme could honestly be had.
    ranged = exact[bar] & ~no_bar & (high > low)
    honest = np.isclose(price, bars.close[bar], rtol=1e-6, atol=0)
    if bars.open is not None:
        honest |= np.isclose(price, bars.open[bar], rtol=1e-6, atol=0)
    review.outside += len(suspect)
    review.checked += len(price)
    review.ranged += int(ranged.sum())
    review.at_best += int((ranged & ~honest & (np.abs(better) < 1e-5)).sum())


def _problem(dead: bool, closed: bool, exact: bool) -> Problem:
    if closed:
        return "dead_price" if dead else "no_session"
    return "outside_range" if exact else "far_from_close"


def _ranges(bars: Bars) -> tuple[Floats, Floats, np.ndarray[tuple[int, ...], np.dtype[np.bool_]]]:
    """Each day's lowest and highest price, and whether those are known rather than estimated."""
    previous = np.concatenate([bars.close[:1], bars.close[:-1]])
    moves = np.abs(np.log(bars.close / previous))[1:]
    margin = max(CLOSE_ONLY_MOVES * float(moves.mean()) if len(moves) else 0.1, CLOSE_ONLY_FLOOR)
    seen = [bars.close, previous, bars.close if bars.open is None else bars.open]
    low, high = np.nanmin(seen, axis=0) * np.exp(-margin), np.nanmax(seen, axis=0) * np.exp(margin)
    if bars.low is None or bars.high is None:
        return low, high, np.zeros(len(low), dtype=bool)
    exact = (bars.low > 0) & (bars.high >= bars.low)
    return np.where(exact, bars.low, low), np.where(exact, bars.high, high), exact
