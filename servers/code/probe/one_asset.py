"""One asset's prices in several tables: daily beside hourly bars, a file for each field, a bid beside an ask."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from holdwater.shared.observing.universe import bar_returns
from holdwater.shared.running.data.columns import Floats, Ints
from holdwater.shared.running.data.tables import FIELD, LETTERS, Track, correlation

Bars = dict[str, Floats]
# Up to this many tracks, any two may be one asset. Among more, only those of one name are compared.
FEW_TRACKS = 40
SAME_MOVES = 0.9


@dataclass
class Family:
    """`parts` hold the finest bars, field by field. The `copies` can be worked out from those."""

    parts: dict[str, tuple[Track, str]]
    copies: list[Track] = field(default_factory=list)
    # The tracks that are as near in price, and yet are neither.
    strays: list[Track] = field(default_factory=list)

    @property
    def leader(self) -> Track:
        return self.parts["close"][0]

    @property
    def bars(self) -> Bars:
        return {name: track.values(own) for name, (track, own) in self.parts.items()}

    def rebuilt(self, copy: Track, bars: Bars) -> tuple[Ints, Bars]:
        """The rows of `copy` that the finest bars span, and its bars there if those were `bars`."""
        fast, slow = _times(self.leader), _times(copy)
        rows = np.flatnonzero((slow >= fast[0]) & (np.append(slow[0], slow[:-1]) < fast[-1]))
        last = np.searchsorted(fast, slow[rows], side="right") - 1
        first = np.minimum(np.append(0, last[:-1] + 1), last)
        close = bars["close"]
        opens = bars.get("open", np.append(close[0], close[:-1]))
        made = {"open": opens[first], "close": close[last]}
        for name, extreme in (("high", np.maximum), ("low", np.minimum)):
            inside = extreme.reduceat(bars.get(name, close)[: last[-1] + 1], first)
            made[name] = extreme(inside, made["open"])
        return rows, made

    def drawn(self, copy: Track, bars: Bars, own: Bars) -> Bars:
        """`own` is a draw of `copy` alone. It is kept, and joined on, before and after the finest bars."""
        rows, made = self.rebuilt(copy, bars)
        ratio = np.median(copy.values("close")[rows] / self.rebuilt(copy, self.bars)[1]["close"])
        joins = made["close"][[0, -1]] * ratio / own["close"][rows[[0, -1]]]
        scales = np.where(np.arange(len(copy.rows)) <= rows[0], *joins)
        new = {name: own[name] * scales for name in copy.fields}
        for name, values in new.items():
            # The first bar may have begun before the finest ones do.
            values[rows[1:]] = made[name][1:] * ratio
        return new

    def _follows(self, track: Track) -> bool:
        if np.count_nonzero((_times(track) >= _times(self.leader)[0]) & (_times(track) <= _times(self.leader)[-1])) < 5:
            return False
        rows, made = self.rebuilt(track, self.bars)
        return correlation(np.diff(np.log(made["close"])), np.diff(np.log(track.values("close")[rows]))) > SAME_MOVES


def families(tracks: list[Track], *, by_price: bool) -> Iterator[Family]:
    """Without `by_price`, two tracks with the same rows and fields are taken for two assets, however near."""
    for group in _groups([each for each in tracks if "close" in each.fields]):
        leader = min(group, key=lambda each: (_step(each), -len(each.fields), _role(each) != "close", -len(each.rows)))
        family = Family({name: (leader, name) for name in leader.fields})
        for track in (each for each in group if each is not leader):
            is_beside = np.array_equal(_times(track), _times(leader))
            role = _role(track) if is_beside and len(track.fields) == 1 else None
            if role and role not in family.parts:
                family.parts[role] = track, "close"
            elif _step(track) > 1.5 * _step(leader) or track.fields.keys() != leader.fields.keys() or by_price:
                (family.copies if family._follows(track) else family.strays).append(track)
        if family.copies or family.strays or len(family.parts) > len(leader.fields):
            yield family


def _groups(tracks: list[Track]) -> Iterator[list[Track]]:
    named = defaultdict(list)
    for track in tracks:
        named[FIELD.sub("", track.asset) if len(tracks) > FEW_TRACKS else ""].append(track)
    for left in named.values():
        while left:
            first, *rest = left
            is_near = [_are_near(first, each) for each in rest]
            left = [each for each, near in zip(rest, is_near, strict=True) if not near]
            if any(is_near):
                yield [first, *itertools.compress(rest, is_near)]


def _are_near(one: Track, other: Track) -> bool:
    if one.table is other.table and one.table.entity_column is not None:
        return False
    one, other = sorted((one, other), key=_step, reverse=True)
    times, theirs = _times(one), _times(other)
    is_shared = (times >= theirs[0]) & (times <= theirs[-1])
    if not is_shared.any():
        return False
    at = np.searchsorted(theirs, times[is_shared], side="right") - 1
    apart = float(np.median(np.abs(np.log(one.values("close")[is_shared] / other.values("close")[at]))))
    is_copy = np.array_equal(one.values("close"), other.values("close")) and one.fields.keys() == other.fields.keys()
    return not is_copy and apart < 1.5 * max(float(bar_returns(each).std()) for each in (one, other))


def _role(track: Track) -> str | None:
    """The field that its column or its file is named for."""
    names = track.table.columns[track.fields["close"]].name, track.table.label.replace("_", " ")
    words = (each.group().lower() for name in names if len(name) > 1 and (each := FIELD.search(name)))
    return next((LETTERS.get(each, each) for each in words), None)


def _times(track: Track) -> Ints:
    return track.table.known[track.rows]


def _step(track: Track) -> float:
    return float(np.median(np.diff(_times(track))))
