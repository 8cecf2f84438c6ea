"""The assets that a run could have held, and what they earn with no skill."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from holdwater.shared.observing.holdings import Holdings
from holdwater.shared.observing.market import OPEN, Market
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.fills import Fill
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.data.columns import DAY, Floats, Ints
from holdwater.shared.running.data.tables import Table, Track, correlation
from holdwater.shared.series import Series

BEYOND_FORECASTS = 0.3
DRAWS, FEWEST_DRAWS, MOST_CELLS = 200, 30, 30_000_000


def traded_tracks(market: Market, sinks: Sequence[Sink]) -> list[Track]:
    """Those whose prices the sinks meet. Where that cannot be told, all."""
    numbers: set[int] = set()
    for sink in sinks:
        if isinstance(sink, Product) and sink.timing:
            numbers.update(market.track[sink.timing.end[sink.timing.known]].tolist())
        elif isinstance(sink, Fill):
            traded = set(market.track[sink.cells].tolist())
            numbers.update(traded if len(traded) < 3 else range(len(market.tracks)))
        elif isinstance(sink, Book) and sink.record.feeds == 1:
            closes = np.frombuffer(sink.bars.closes)[-50:]
            numbers.update(
                at
                for at, each in enumerate(market.tracks)
                if "close" in each.fields and np.isin(closes, each.values("close")).mean() > 0.8
            )
    return [market.tracks[each] for each in sorted(numbers)] or market.tracks


def bar_returns(track: Track, price: str = "close") -> Floats:
    """Simple, one for each row. The first price earns nothing."""
    if "return" in track.fields:
        values = track.values("return")
        return values / 100 if values.std() > 0.3 else values
    prices = track.values("close")
    if price in track.fields:
        prices = np.where(track.values(price) > 0, track.values(price), prices)
    return np.append(0.0, prices[1:] / prices[:-1] - 1)


def moves_with_its_bar(table: Table, at: int) -> bool:
    """The column follows its own row's return more closely than any forecast could."""
    track = max(table.tracks, key=lambda each: len(each.rows))
    values, moves = table.columns[at].values[track.rows], bar_returns(track)
    closest = max(abs(correlation(values, moves)), abs(correlation(np.diff(values), moves[1:])))
    return bool(closest > BEYOND_FORECASTS + 2 / np.sqrt(len(moves)))


class Universe:
    def __init__(self, market: Market, sinks: Sequence[Sink] = ()) -> None:
        self.tracks = traded_tracks(market, sinks)
        timings = [each.timing for each in sinks if isinstance(each, Product) and each.timing and each.kind != "priced"]
        cells = [ends[each.known] for each in timings for ends in (each.start, each.end)]
        # A strategy that earns from open to open is held against the same returns.
        self.price = "open" if cells and np.mean(market.field[np.concatenate(cells)] == OPEN) > 0.9 else "close"

    @cached_property
    def days(self) -> Ints:
        return np.unique(
            np.concatenate([np.empty(0, np.int64), *(each.table.known[each.rows] // DAY for each in self.tracks)])
        )

    @cached_property
    def returns(self) -> Floats:
        """By day and asset; missing while the asset has no prices."""
        table = np.full((len(self.days), len(self.tracks)), np.nan)
        for column, track in zip(table.T, self.tracks, strict=True):
            rows = np.searchsorted(self.days, track.table.known[track.rows] // DAY)
            logs = np.bincount(rows, np.log1p(bar_returns(track, self.price).clip(-0.9999)))
            column[rows[0] : rows[-1] + 1] = np.expm1(logs[rows[0] :])
        return table

    def baselines(self, since: np.datetime64 | None = None) -> dict[str, Series]:
        if not self.tracks:
            return {}
        first = (
            0
            if since is None
            else min(int(np.searchsorted(self.days, since.astype("M8[D]").astype(np.int64))), len(self.days) - 1)
        )
        returns, dates = self.returns[first:], self.days[first:].astype("M8[D]")
        filled, is_listed = np.nan_to_num(returns), np.isfinite(returns)
        equal = Series(filled.sum(axis=1) / is_listed.sum(axis=1).clip(1), dates)
        if len(self.tracks) == 1:
            return {"buy-and-hold": equal}
        worth = np.cumprod(1 + filled, axis=0) @ is_listed[0] / max(is_listed[0].sum(), 1)
        return {
            "equal weight": equal,
            "buy-and-hold": Series(worth / np.append(1.0, worth[:-1]).clip(1e-300) - 1, dates),
        }

    def is_passive(self, series: Series | None) -> bool:
        """It is the average of all assets."""
        if series is None or len(self.tracks) < 2:
            return False
        equal = self.baselines()["equal weight"].values
        size = min(len(equal), len(series.values))
        return correlation(equal[-size:], series.values[-size:]) > 0.9999


def against_chance(holdings: Holdings) -> float | None:
    """By how many deviations its Sharpe ratio beats the same weights, given to other assets at other times."""
    (times, rows), (tracks, columns) = (
        np.unique(each, return_inverse=True) for each in (holdings.times, holdings.market.track[holdings.cells])
    )
    weights, returns = np.zeros((2, len(times), len(tracks)))
    weights[rows, columns], returns[rows, columns] = holdings.weights, holdings.returns
    if len(times) < 30:
        return None

    def sharpe(held: Floats) -> float:
        profits = np.einsum("ij,ij->i", held, returns)
        return float(profits.mean() / profits.std()) if profits.std() > 0 else 0.0

    random = np.random.default_rng(0)
    shifts = random.integers(
        len(times) // 20, len(times) - len(times) // 20, int(np.clip(MOST_CELLS // weights.size, FEWEST_DRAWS, DRAWS))
    )
    draws = np.array([sharpe(np.roll(weights, shift, axis=0)[:, random.permutation(len(tracks))]) for shift in shifts])
    return float((sharpe(weights) - draws.mean()) / draws.std(ddof=1)) if draws.std() > 1e-9 else 0.0
