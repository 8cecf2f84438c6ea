"""Chooses the experiments, most telling first, so that a slow script loses only the least useful."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.shared.observing.market import CLOSE, Market
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.fills import Fill
from holdwater.shared.observing.sinks.orders import Output
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.data.columns import DAY, Ints
from holdwater.shared.running.data.dataset import Dataset
from holdwater.shared.running.data.tables import OPEN, instant, time_of

# Where in a sink's life to cut, and the shock to give. A cut at a turn of the position, with that bar's move
# reversed, takes away the reason for the turn; small and repeated moves catch what a large reversal leaves alone.
CUTS = ((0.86, 8.0), (0.5, 5.0), (0.0, 8.0), (0.27, -6.0), (0.7, 1.2), (0.1, 3.0))
IMPULSES = ((0.62, 8.0), (0.45, 8.0), (0.35, -8.0), (0.78, 6.0), (0.2, 6.0))
FILL_CUTS = ((0.4, 8.0), (0.65, 3.0), (0.15, -6.0))
# A function's signal is often a threshold on a smoothed value, which only a large move in the right direction crosses.
BOTH_WAYS = tuple((fraction, shock) for fraction in (0.38, 0.6) for shock in (30.0, -30.0))
SINKS_AIMED_AT = 4


def at_fraction(moments: Ints, fraction: float) -> int:
    return int(moments[min(int(fraction * len(moments)), len(moments) - 1)])


class Planner:
    def __init__(self, dataset: Dataset, market: Market, sinks: Sequence[Sink]) -> None:
        self.dataset, self.market = dataset, market
        self.sinks = _distinct([sink for sink in sinks if len(sink.moments)])
        self._seed = 0

    def experiments(self) -> list[Experiment]:
        if not self.sinks:
            return []
        main = self.sinks[0]
        cuts = [self.aimed(main, fraction, shock) for fraction, shock in CUTS]
        impulses = [each for sink in self.sinks if sink.needs_impulses for each in self._impulses(sink)]
        others = [
            self.aimed(sink, fraction, shock)
            for sink in self.sinks[1:]
            for fraction, shock in (FILL_CUTS if isinstance(sink, Fill) else FILL_CUTS[:2])
        ]
        noise = self._at(int(main.moments[0]), future="noise", shock=-1.0)
        publications = list(self._publications(main))
        ordered = [
            *cuts[:2],
            *impulses[:1],
            *publications[:1],
            cuts[2],
            self._between_turns(main),
            self._ending(main),
            noise,
            *others,
            *cuts[3:],
            *(self.aimed(main, fraction, shock) for fraction, shock in BOTH_WAYS if isinstance(main, Output)),
        ]
        return [each for each in (*ordered, *publications[1:], *impulses[1:6]) if each]

    def aimed(self, sink: Sink, fraction: float, shock: float) -> Experiment | None:
        turns = sink.turns if len(sink.turns) else sink.moments
        wanted = at_fraction(sink.moments, fraction)
        nearest = int(turns[np.argmin(np.abs(turns - wanted))])
        # Turns may be few and far off. A late or an early cut has to stay what it is.
        span = int(sink.moments[-1] - sink.moments[0])
        return self._at(nearest if abs(nearest - wanted) <= 0.12 * span or fraction == 0 else wanted, shock=shock)

    def more(self, fractions: Sequence[float], exactly: bool = False) -> list[Experiment]:
        """Further wild futures, for what is suspected and not yet shown."""
        sink = self.sinks[0]
        found = [
            self._at(at_fraction(sink.moments, each)) if exactly else self.aimed(sink, each, 8.0) for each in fractions
        ]
        return [each for each in found if each]

    def own_rows(self) -> list[Experiment]:
        if not any(table.unlagged for table in self.dataset.tables):
            return []
        found = (self.aimed(self.sinks[0], fraction, 8.0) for fraction in (0.3, 0.55, 0.8))
        return [replace(each, own_row=True) for each in found if each]

    def from_the_start(self) -> Experiment | None:
        return self._at(int(self.market.moments[0]) + 1)

    def _at(self, moment: int, **settings: object) -> Experiment | None:
        cut = self.market.cut_after(moment - 1)
        self._seed += 1
        if cut is None:
            return None
        timeline, time = self.market.timeline, int(time_of(cut))
        is_inside = self.market.cut_after(instant(time, OPEN) - 1) != cut
        after = int(np.searchsorted(timeline, time, side="right"))
        next_bar = (int(timeline[after]) if after < len(timeline) else time + DAY) if is_inside else None
        return replace(Experiment(cut, seed=self._seed, next_bar=next_bar), **settings)  # type: ignore[arg-type]

    def _between_turns(self, sink: Sink) -> Experiment | None:
        """Inside a slow bar: a position that comes of one turns only at its edges."""
        turns = sink.turns if len(sink.turns) > 2 else sink.moments
        at = len(turns) * 2 // 5
        pauses = np.diff(turns[at : at + 6])
        if not len(pauses):
            return None
        return self._at(int(turns[at + np.argmax(pauses)] + pauses.max() * 2 // 5), shock=10.0)

    def _impulses(self, sink: Sink) -> Iterator[Experiment | None]:
        """Shocks to one bar's body. A label may mark a return's start or its end, so both bars are tried."""
        for number, (fraction, shock) in enumerate(IMPULSES):
            if aimed := self.aimed(sink, fraction, shock):
                bar = int(np.searchsorted(self.market.timeline, aimed.time)) + number % 2
                if bar < len(self.market.timeline):
                    yield self._at(
                        instant(int(self.market.timeline[bar]), OPEN) + 1,
                        future="quiet",
                        shock=shock,
                        only=self._lone_column(number),
                    )

    def _lone_column(self, number: int) -> str | None:
        """In a file of nothing but returns, some columns may be inputs and one the outcome: shock only one."""
        tracks = self.market.tracks
        return (
            tracks[-1 - number % len(tracks)].asset
            if tracks and all("return" in each.fields for each in tracks)
            else None
        )

    def _publications(self, sink: Sink) -> Iterator[Experiment | None]:
        """Cuts just before a figure is published, long after the period that it is about."""
        first, last = time_of(sink.moments[0]), time_of(sink.moments[-1])
        dated = [
            table for table in self.dataset.tables if (table.others or table.flags or table.texts) and not table.tracks
        ]
        for table in [table for table in dated if len(table.known) > 1][:3]:
            lags = np.zeros(len(table.known)) if table.period is None else table.known - table.period
            for low, high, shock in ((0.3, 0.55, 8.0), (0.55, 0.85, -8.0), (0.1, 0.3, 8.0)):
                inside = np.flatnonzero(
                    (table.known > first + low * (last - first)) & (table.known <= first + high * (last - first))
                )
                if len(inside):
                    bar = np.searchsorted(self.market.timeline, table.known[inside[np.argmax(lags[inside])]]) - 1
                    yield self._at(instant(int(self.market.timeline[bar]), OPEN), shock=shock)

    def _ending(self, sink: Sink) -> Experiment | None:
        """Delist two assets that lasted to the end, the most held ones."""
        market = self.market
        lasting = [
            number
            for number, track in enumerate(market.tracks)
            if track.table.known[track.rows[-1]] >= market.timeline[-1]
        ]
        if len({market.tracks[each].asset for each in lasting}) < 3:
            return None
        cut = at_fraction(sink.moments, 0.6)
        held = np.zeros(len(market.tracks), np.int64)
        if isinstance(sink, Product) and sink.timing:
            held = np.bincount(market.track[sink.timing.end[sink.held & (sink.starts < cut)]], minlength=len(held))
        elif isinstance(sink, Fill):
            held = np.bincount(market.track[sink.cells[market.instants[sink.cells] < cut]], minlength=len(held))
        assets = dict.fromkeys(market.tracks[each].asset for each in sorted(lasting, key=lambda each: -held[each]))
        return self._at(cut, ended=tuple(assets)[: 1 + (len(assets) > 4)])


def _distinct(sinks: list[Sink]) -> list[Sink]:
    """The sinks to aim at, likeliest first: one for each set of turns."""
    found: dict[bytes, Sink] = {}
    for sink in sorted(sinks, key=lambda each: (each.tier, _is_passive(each), _fill_order(each), -each.started)):
        if not found or not (isinstance(sink, Product) and sink.kind == "basket"):
            found.setdefault(sink.turns.tobytes(), sink)
    return list(found.values())[:SINKS_AIMED_AT]


def _fill_order(sink: Sink) -> int:
    """Products first. Among fills, the close last: a decision on the close may be filled at it."""
    return 0 if not isinstance(sink, Fill) else 2 if sink.field == CLOSE else 1


def _is_passive(sink: Sink) -> bool:
    return len(sink.turns) < 3 or (isinstance(sink, Product) and sink.needs_impulses)
