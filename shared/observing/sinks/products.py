"""A position times a return: `*`, `@`, `where`, a mask, in one step or bar by bar."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from holdwater.shared.i18n import say
from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.market import Index, Market, Timing
from holdwater.shared.observing.sinks.base import (
    BASKET,
    FILTER,
    SELECTION,
    STRATEGY,
    Sink,
)
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.data.columns import NO_DATE, Floats, Ints, Mask, differs, moved
from holdwater.shared.running.data.tables import correlation, instant, is_white, time_of
from holdwater.shared.running.run import Run

TIERS = {
    "product": STRATEGY,
    "scaled": SELECTION,
    "mask": SELECTION,
    "priced": SELECTION,
    "filter": FILTER,
    "basket": BASKET,
}
FEWEST_TICKS = 60
FEWEST_DRAWS = 10
PAIRING = 1e-11
STRAY_BARS = 1
DATED, WHITE, PERSISTENT = 3, 2, 1


@dataclass(frozen=True)
class Reading:
    """How much one side of a product looks like returns."""

    rank: int
    timing: Timing | None = None


def _earned_side(left: Reading, right: Reading, market: Market) -> int:
    """Of two sides that are both the data's returns, the one that starts later is what is earned."""
    if left.timing and right.timing:
        both = left.timing.known & right.timing.known
        starts = [market.instants[each.start[both]] for each in (left.timing, right.timing)]
        return int(np.sum(starts[1] > starts[0]) >= np.sum(starts[1] < starts[0]))
    return int(right.rank >= left.rank)


def read_side(values: Floats, shape: tuple[int, int], market: Market) -> Reading:
    present = values[np.isfinite(values) & (values != 0)]
    sample = present[: shape[0] * shape[1]][:20_000] if shape[0] > 30 else present[:20_000]
    if len(sample) < 3 or len(np.unique(sample)) < min(0.3 * len(sample), FEWEST_TICKS):
        return Reading(0)
    if shape != (1, 1) and abs(np.median(sample) - 1) < 0.05 and (growth := market.time(values - 1, search=False)):
        return Reading(DATED, replace(growth, form="gross")) if isinstance(growth.signs, float) else Reading(0)
    is_centred = 0.03 < np.mean(sample > 0) < 0.97
    if not is_centred or np.abs(sample).max() > 1e6:
        return Reading(0)
    if timing := market.time(values, search=float(np.median(np.abs(sample))) < 25):
        return Reading(DATED, timing)
    if len(sample) < 8 or abs(sample.mean()) > 0.5 * sample.std():
        return Reading(0)
    column = values[: shape[0] * shape[1]].reshape(shape) if shape[0] > 30 else values[:, None]
    column = column[:, np.argmax(np.count_nonzero(np.nan_to_num(column), axis=0))]
    if is_white(column):
        return Reading(WHITE)
    return Reading(PERSISTENT if sample.std() < 0.5 and correlation(column[1:], column[:-1]) < 0.99 else 0)


def find_products(base: Run, flow: Flow, market: Market) -> list["Product"]:
    scalars = [(str(site), "product", site) for site in base.scalars if base.sites[site].text == "mul"]
    found, readings = [], {}
    for key, kind, site in [*((key, each.kind, each.site) for key, each in base.products.items()), *scalars]:
        if any(text.replace(".", "").isdigit() for text in base.sites[site].side_texts):
            continue  # A change of units.
        sides = base.operands(key)
        assert sides is not None
        shape = base.products[key].shapes[0] if key in base.products else (1, 1)
        if key in base.products and _is_a_null_draw(sides, base.products[key].shapes):
            continue
        seen = []
        for at, values in enumerate(sides):
            content = hash(values.tobytes()), shape
            if content not in readings and (at or kind in ("product", "scaled")):
                readings[content] = read_side(values, shape, market)
            seen.append(readings[content] if at or kind in ("product", "scaled") else Reading(0))
        if kind == "product" and base.sites[site].text != "average" and (priced := _priced_side(sides, market)):
            found.append(Product(key, "priced", base.sites[site], base, market, 1 - priced[0], priced[1], Reading(0)))
            continue
        earned = _earned_side(seen[0], seen[1], market)
        if (
            kind in ("mask", "filter")
            and _picks_by_size(*sides)
            and (kind == "filter" or _reads_itself(base.sites[site], flow))
        ):
            continue
        if seen[earned].rank and not _is_moment(sides, seen, market):
            found.append(Product(key, kind, base.sites[site], base, market, 1 - earned, seen[earned], seen[1 - earned]))
    return found


def _is_a_null_draw(sides: tuple[Floats, Floats], shapes: list[tuple[int, int]]) -> bool:
    """A permutation or bootstrap test: again and again, one side stays put and the other is drawn anew from itself."""
    size = shapes[0][0] * shapes[0][1]
    if size <= 30 or len(shapes) < FEWEST_DRAWS or any(shape != shapes[0] for shape in shapes[:FEWEST_DRAWS]):
        return False
    draws = [np.nan_to_num(side[: size * FEWEST_DRAWS]).reshape(FEWEST_DRAWS, size) for side in sides]
    varying = [each for each in draws if (each != each[0]).any()]
    if len(varying) != 1:
        return False
    (drawn,) = varying
    ordered = np.sort(drawn, axis=1)
    if (ordered == ordered[0]).all():
        return True
    # Drawn with replacement: the same distinct values, in other places.
    is_continuous = len(np.unique(drawn[0])) > size / 3
    return bool(is_continuous and np.isin(drawn[1:], drawn[0]).mean() > 0.5 and (drawn[1:] == drawn[0]).mean() < 0.1)


def _priced_side(sides: tuple[Floats, Floats], market: Market) -> tuple[int, Reading] | None:
    """Shares times a price. A number of shares stays put from bar to bar, as a volume or a factor does not."""
    for at, prices in enumerate(sides):
        shares = sides[1 - at][np.isfinite(sides[1 - at])][:20_000]
        if 1 < len(np.unique(shares)) < 0.6 * len(shares) and (timing := market.time_prices(prices)):
            return at, Reading(DATED, timing)
    return None


def _is_moment(sides: tuple[Floats, Floats], readings: list[Reading], market: Market) -> bool:
    """A square or a covariance: both sides are returns over the same bars."""
    both = np.isfinite(sides[0]) & np.isfinite(sides[1])
    if not both.any() or np.array_equal(sides[0][both], sides[1][both]):
        return True
    one, other = (each.timing for each in readings)
    if one is None or other is None:
        return False
    starts, ends = (
        [market.instants[cells[both]] for cells in pair] for pair in ((one.start, other.start), (one.end, other.end))
    )
    return bool(np.mean((starts[0] == starts[1]) & (ends[0] == ends[1])) > 0.8)


def _picks_by_size(mask: Floats, returns: Floats) -> bool:
    both = np.isfinite(mask) & np.isfinite(returns)
    return 0 < int(np.count_nonzero(np.diff(mask[both][np.argsort(returns[both], kind="stable")]))) <= 2


def _reads_itself(site: Site, flow: Flow) -> bool:
    """As in `r[r < 0]`, which is a statistic. A model that picks just the winning days is a leak."""
    writers = flow.writers(site.sides[0], site.statement)
    reads = {*site.sides[0], *(symbol for each in writers for symbol in flow.sites[each].reads)}
    return not reads.isdisjoint(site.sides[1])


class Product(Sink):
    def __init__(
        self, key: str, kind: str, site: Site, base: Run, market: Market, side: int, earned: Reading, own: Reading
    ) -> None:
        super().__init__(site, base, market)
        self.key, self.kind, self.side, self.timing = key, kind, side, earned.timing
        is_doubtful = earned.rank == PERSISTENT or (self.timing is not None and self.timing.form == "gross")
        self.tier = max(TIERS[kind], SELECTION if is_doubtful else STRATEGY)
        self.needs_impulses = self.timing is None
        self.position_is_white = own.rank >= WHITE
        sides = base.operands(key)
        assert sides is not None
        self.positions, self.returns = sides[side], sides[1 - side]
        record = base.products.get(key)
        self.shapes: list[tuple[int, int]] = record.shapes if record else [(len(self.returns), 1)]
        self.started = record.started if record else base.started[site.number]
        self.ended = record.ended if record else self.started
        self.labels = _labels(record.dates, self.shapes) if record else np.full(len(self.returns), NO_DATE)
        if self.timing and self.timing.form != "price":
            self.timing = _confirmed(self.timing, self.labels, market)
        column = key.partition("/")[2]
        self.description = say("`{name}` times `{other}`", name=self.name, other=column or site.side_texts[1 - side])
        if site.text == "reduce":
            self.description = say("the members of `{name}`", name=self.name)

    @cached_property
    def starts(self) -> Ints:
        """The instant at which each return begins. Without a timing it is a guess, used only to aim cuts."""
        if self.timing:
            starts = np.where(self.timing.known, self.market.instants[self.timing.start], NO_DATE)
            # A column of returns that stands beside other data may hold the coming return rather than the last one.
            is_unsure = np.array(["return" in each.fields and bool(each.table.others) for each in self.market.tracks])
            return np.where(
                self.timing.known & is_unsure[self.market.track[self.timing.end]],
                self.market.instants[self.timing.end],
                starts,
            )
        timeline = self.market.timeline
        bars = np.searchsorted(timeline, self.times, side="right") - 2
        return (
            np.where(self.times != NO_DATE, instant(timeline[bars.clip(0)], 2), NO_DATE)
            if len(timeline)
            else self.times
        )

    @cached_property
    def times(self) -> Ints:
        """When each return ends, else its label, else a guess that the last row is the last bar."""
        if self.timing:
            return np.where(self.timing.known, time_of(self.market.instants[self.timing.end]), self.labels)
        timeline = self.market.timeline
        if (self.labels != NO_DATE).any() or not len(timeline):
            return self.labels
        shapes = (
            self.shapes
            if self.shapes[0][0] > 30
            else [(len(self.shapes), max(len(self.returns) // len(self.shapes), 1))]
        )
        rows = [
            np.repeat(np.arange(size) * min(1, len(timeline) / size) + max(len(timeline) - size, 0), width)
            for size, width in shapes
        ]
        return timeline[np.resize(np.concatenate(rows), len(self.returns)).astype(np.int64)]

    @cached_property
    def informative(self) -> Mask:
        """Returns that would surely change with the bars they span: not missing, nothing, or a clipped constant."""
        usable: Mask = np.isfinite(self.returns) & (self.returns != 0)
        if self.timing:
            return usable & self.timing.known
        _, groups, counts = np.unique(self.returns[usable], return_inverse=True, return_counts=True)
        is_common = counts > 4 * np.median(counts) + 2
        usable[usable] = ~is_common[groups]
        return usable

    @cached_property
    def held(self) -> Mask:
        return np.where(self.informative, np.nan_to_num(self.positions) != 0, False)

    @cached_property
    def moments(self) -> Ints:  # type: ignore[override]
        return self._cuts(self.informative & np.isfinite(self.positions))

    @cached_property
    def turns(self) -> Ints:  # type: ignore[override]
        width = self.shapes[0][1] if self.shapes[0][0] > 1 else 1
        return self._cuts(self.held & differs(self.positions, np.roll(self.positions, width), 1e-9))

    def _cuts(self, chosen: Mask) -> Ints:
        return np.unique(self.starts[chosen & (self.starts != NO_DATE)] + 1)

    @property
    def trades(self) -> bool:
        return bool(self.held.any())

    @cached_property
    def is_oracle(self) -> bool:
        """It never loses: the position is the sign of the very return that it earns."""
        profits = self.positions[self.held] * self.returns[self.held]
        return len(profits) > 20 and bool((profits > 0).all() or (profits < 0).all())

    def seen_in(self, run: Run) -> tuple[Floats, Floats] | None:
        sides = run.operands(self.key)
        return None if sides is None else (sides[self.side], sides[1 - self.side])

    def decides_as_in(self, run: Run) -> bool:
        if (seen := self.seen_in(run)) is None or len(seen[0]) != len(self.positions):
            return False
        if not moved(self.positions, seen[0]).any():
            return True
        if self.earns_as_in(run) and moved(self.returns, seen[1]).any():
            # polars may give the groups of a window in any order.
            mine, other = np.lexsort((self.positions, self.returns)), np.lexsort(seen)
            return not moved(self.positions[mine], seen[0][other]).any()
        return False

    def earns_as_in(self, run: Run) -> bool:
        if (seen := self.seen_in(run)) is None or len(seen[1]) != len(self.returns):
            return False
        if not moved(self.returns, seen[1]).any():
            return True
        return bool(
            np.isclose(np.nansum(self.returns), np.nansum(seen[1]), 1e-9)
            and not moved(np.sort(self.returns), np.sort(seen[1])).any()
        )

    def partners(self, expected: Floats, returns: Floats, wanted: Mask) -> Ints:
        """For each wanted element, where another run has the same one: in the same place, or found by its return."""
        partners = np.full(len(expected), -1)
        size = min(len(expected), len(returns))
        tolerance = PAIRING * (100 if self.timing.form == "percent" else 1) if self.timing else 0.0
        is_same = ~differs(expected[:size], returns[:size], 1e-12, tolerance) & wanted[:size]
        partners[:size][is_same] = np.flatnonzero(is_same)
        left = np.flatnonzero(wanted & (partners < 0))
        # Only a return that is dated, or has many digits, identifies an element.
        if len(left) and (self.timing or self._is_distinctive):
            is_new = np.abs(expected[left] - self.returns[left]) > 1e-12
            # Among very many undated returns, some would lie that near each other by chance.
            near = 1e-12 if self.timing else min(1e-12, 1e-4 * float(np.nanstd(returns)) / (len(left) * len(returns)))
            found = Index(returns).find(expected[left], np.where(is_new, tolerance / 10, near))
            partners[left] = np.where(self._is_unique[left], found, -1)
        return partners

    @cached_property
    def _is_unique(self) -> Mask:
        return Index(self.returns).find(self.returns, 0.0) >= 0

    @cached_property
    def _is_distinctive(self) -> bool:
        return bool(np.mean(np.abs(self.returns[self.informative] * 1e6 % 1 - 0.5) < 0.499) > 0.9)

    @property
    def is_bar_by_bar(self) -> bool:
        """It earns the data's own returns, each over one bar."""
        timing = self.timing
        return (
            timing is not None and timing.bars in (0, 1) and timing.form != "gross" and isinstance(timing.signs, float)
        )


def _confirmed(timing: Timing, labels: Ints, market: Market) -> Timing:
    """A return is dated by its value, and may equal another bar's by chance. The script's own dates tell."""
    both = timing.known & (labels != NO_DATE)
    if both.sum() < 3:
        return timing
    rows = np.searchsorted(market.timeline, labels)
    starts, ends = (
        rows - np.searchsorted(market.timeline, time_of(market.instants[each])) for each in (timing.start, timing.end)
    )
    # Rows are labelled by one end or the other, and whichever it is keeps the same distance.
    offsets = min(starts, ends, key=lambda each: float(np.ptp(np.quantile(each[both], (0.25, 0.75)))))
    low, high = np.quantile(offsets[both], (0.25, 0.75))
    slack = 3 * (high - low) + STRAY_BARS
    is_stray = both & ((offsets < low - slack) | (offsets > high + slack))
    return replace(timing, start=np.where(is_stray, -1, timing.start), end=np.where(is_stray, -1, timing.end))


def _labels(dates: list[bytes | None], shapes: list[tuple[int, int]]) -> Ints:
    parts = [
        np.full(rows * width, NO_DATE)
        if raw is None or len(raw) != 8 * rows
        else np.repeat(np.frombuffer(raw, np.int64), width)
        for raw, (rows, width) in zip(dates, shapes, strict=True)
    ]
    return np.concatenate(parts)
