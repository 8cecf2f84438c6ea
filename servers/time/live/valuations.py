"""What a loop or an engine held, from its own marks to market: a number of units times a close."""

from collections.abc import Iterator

import numpy as np

from holdwater.shared.observing.market import CLOSE, FOLLOWER, Market
from holdwater.shared.running.data.columns import Floats, Ints
from holdwater.shared.running.run import Run

FEWEST_MARKS = 10
MOST_PASSES = 8

# By the number of its track, the units that are held at each bar's close.
Units = dict[int, Floats]


def valuations_in(run: Run, market: Market) -> Iterator[Units]:
    """Each set of positions that the run may have valued. Its returns have to tell which one is the strategy's."""
    logs = [(each[::2], each[1::2]) for book in run.books[::-1][:MOST_PASSES] for each in [np.array(book.held)]]
    keys = [str(site) for site in run.scalars if run.sites[site].text == "mul"]
    keys += [key for key, each in run.products.items() if each.kind == "product"]
    logs += [sides[::way] for key in keys if (sides := run.operands(key)) for way in (1, -1)]  # type: ignore[misc]
    for field in (CLOSE, FOLLOWER):
        closes = _Closes(market, field)
        for units, prices in logs:
            is_usable = np.isfinite(units) & (prices > 0)
            units, prices = units[is_usable], prices[is_usable]
            if np.count_nonzero(units) < FEWEST_MARKS:
                continue
            if closes.holds(prices[:: len(prices) // 200 + 1]):
                cells = closes.cells_of(prices)
                yield from _passes(market, cells[cells >= 0], units[cells >= 0])


class _Closes:
    def __init__(self, market: Market, field: int) -> None:
        self._market, self._cells = market, np.flatnonzero((market.field == field) & (market.values > 0))
        self._keys = _keys(market.values[self._cells])
        self._order = np.lexsort((market.instants[self._cells], self._keys))
        self._sorted = self._keys[self._order]

    def holds(self, prices: Floats) -> bool:
        return bool(np.isin(_keys(prices), self._sorted).mean() > 0.9)

    def cells_of(self, prices: Floats) -> Ints:
        """Quoted prices repeat. One that does is placed by its two neighbours, or else is the next in time."""
        keys, instants = _keys(prices), self._market.instants
        low, high = (np.searchsorted(self._sorted, keys, side) for side in ("left", "right"))
        by_price = self._cells[self._order]
        found = np.where(high - low == 1, by_price[low.clip(max=len(by_price) - 1)], -1)
        runs, first, counts = np.unique(_threes(self._keys), return_index=True, return_counts=True)
        at = np.searchsorted(runs, own := _threes(keys)).clip(max=len(runs) - 1)
        sure = np.flatnonzero((runs[at] == own) & (counts[at] == 1))
        for step in range(3):
            found[sure + step] = self._cells[first[at[sure]] + step]
        for place in np.flatnonzero((found < 0) & (high > low)).tolist():
            choices, last = by_price[low[place] : high[place]], found[place - 1] if place else -1
            if last >= 0:
                choices = choices[(instants[choices] >= instants[last]) & (choices != last)]
            found[place] = choices[0] if len(choices) else -1
        return np.asarray(found)


def _keys(prices: Floats) -> Ints:
    """Equal for prices that agree to seven digits, since a library may parse the last ones another way."""
    return np.asarray(prices.astype(np.float32).view(np.int32), dtype=np.int64)


def _threes(keys: Ints) -> Ints:
    return np.asarray((keys[:-2] * 2_147_483_659 + keys[1:-1]) * 2_147_483_659 + keys[2:])


def _passes(market: Market, cells: Ints, units: Floats) -> Iterator[Units]:
    """A sweep goes through the same bars again and again. The last passes come first."""
    tracks, bars, turns = market.track[cells], market.bar[cells], np.zeros(len(cells), dtype=np.int64)
    order = np.argsort(tracks, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(tracks[order])) + 1) if len(cells) else []
    for own in groups:
        restarts = np.diff(bars[own], prepend=0) < -0.5 * max(int(np.ptp(bars[own])), 1)
        turns[own] = restarts.sum() - restarts.cumsum()
    for turn in range(min(int(turns.max(initial=-1)) + 1, MOST_PASSES)):
        found: Units = {}
        for own in groups:
            number, chosen = int(tracks[own[0]]), own[turns[own] == turn]
            found[number] = np.zeros(len(market.tracks[number].rows))
            found[number][bars[chosen]] = units[chosen]
        yield found
