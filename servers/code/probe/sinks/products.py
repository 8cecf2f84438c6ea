"""A position times a return: `*`, `@`, `where`, a mask, in one step or bar by bar."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.sinks.base import (
    BASKET,
    FILTER,
    SELECTION,
    STRATEGY,
    Sink,
    Violation,
    well_before,
)
from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.market import Index, Market, Timing
from holdwater.shared.running.data.columns import NO_DATE, Floats, Ints, Mask, differs, moved, number_text
from holdwater.shared.running.data.tables import correlation, instant, is_white, time_of
from holdwater.shared.running.run import Run, Site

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
    scalars = [(str(site), "product", site) for site in base["scalars"] if base.sites[site].text == "mul"]
    found, readings = [], {}
    for key, kind, site in [*((key, each["kind"], each["site"]) for key, each in base["products"].items()), *scalars]:
        if any(text.replace(".", "").isdigit() for text in base.sites[site].side_texts):
            continue  # A change of units.
        sides = base.operands(key)
        assert sides is not None
        shape = base["products"][key]["shapes"][0] if key in base["products"] else (1, 1)
        if key in base["products"] and _is_a_null_draw(sides, base["products"][key]["shapes"]):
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
        self._position_is_white = own.rank >= WHITE
        sides = base.operands(key)
        assert sides is not None
        self.positions, self.returns = sides[side], sides[1 - side]
        record = base["products"].get(key)
        self.shapes: list[tuple[int, int]] = record["shapes"] if record else [(len(self.returns), 1)]
        self.started = record["started"] if record else base["started"][site.number]
        self.ended = record["ended"] if record else self.started
        self.labels = _labels(record["dates"], self.shapes) if record else np.full(len(self.returns), NO_DATE)
        column = key.partition("/")[2]
        self.description = f"`{self.name}` times `{column or site.side_texts[1 - side]}`"
        if site.text == "reduce":
            self.description = f"the members of `{self.name}`"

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

    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        if (seen := self.seen_in(run)) is None:
            return None
        positions, returns = seen
        self.responded |= not self.earns_as_in(run)
        self.active |= not self.decides_as_in(run)
        if self.timing is None and experiment.future == "quiet":
            return self._check_impulse(run, experiment, positions, returns)
        assert run.cells is not None
        if self.timing:
            expected = self.market.returns(self.timing, run.cells)
            decided = self.informative & (self.starts < experiment.cut)
            over = decided & (self.market.instants[self.timing.end] < experiment.cut)
            over &= (self.times < experiment.time) | (self.kind != "priced")
        else:
            expected = self.returns
            decided = over = self.informative & (self.labels <= experiment.time)
        partners = self.partners(expected, returns, decided)
        paired = partners >= 0
        if paired.any() and self.kind != "basket" and not self.earns_as_in(run):
            self.cuts_judged += 1
            self.same_bar_judged += bool((paired & ~over).any())
        if survivor := self._check_universe(run, experiment, over, paired):
            return survivor
        if len(returns) != len(self.returns) and not self._starts_alike(returns, partners):
            return None  # The sample has another length and another start: a split has moved, which proves nothing.
        after = np.where(paired, positions[partners], np.nan)
        offending = paired & moved(self.positions, after)
        if experiment.ended:
            offending &= self.times < well_before(self.market, experiment)
        if not offending.any() or not self.responded:
            return None
        if self._position_is_white and self._reads_backwards(offending, experiment):
            return None
        kind = "same_bar" if not (offending & over).any() else "future"
        return self._violation(run, experiment, offending, after, kind, partners)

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
            found = Index(returns).find(expected[left], np.where(is_new, tolerance / 10, 1e-12))
            partners[left] = np.where(self._is_unique[left], found, -1)
        return partners

    @cached_property
    def _is_unique(self) -> Mask:
        return Index(self.returns).find(self.returns, 0.0) >= 0

    @cached_property
    def _is_distinctive(self) -> bool:
        return bool(np.mean(np.abs(self.returns[self.informative] * 1e6 % 1 - 0.5) < 0.499) > 0.9)

    def _starts_alike(self, returns: Floats, partners: Ints) -> bool:
        first = int(np.argmax(self.informative))
        return bool(partners[first] == first or (len(self.shapes) > 30 and partners[first] >= 0))

    def _check_universe(self, run: Run, experiment: Experiment, over: Mask, paired: Mask) -> Violation | None:
        """An asset that was held has vanished from the whole past, while another's past is all there."""
        if self.timing is None or self.kind == "priced" or not (over & ~paired).any():
            return None
        seen = self.seen_in(run)
        assert seen is not None
        early = over & (self.times < well_before(self.market, experiment))
        is_there = early & Index(seen[1]).holds(self.returns, 1e-12)
        tracks, size = self.market.track[self.timing.end], len(self.market.tracks)
        total, there, held = (
            np.bincount(tracks[mask], minlength=size) for mask in (early, is_there, early & self.held)
        )
        gone = np.flatnonzero((there == 0) & (held > 0) & (total >= 5))
        if not len(gone) or not ((there == total) & (total >= total[gone].min())).any():
            return None
        offending = early & self.held & (tracks == gone[0])
        kind = "survivor" if self.market.tracks[gone[0]].asset in experiment.ended else "future"
        return self._violation(run, experiment, offending, np.full(len(offending), np.nan), kind, None)

    def _reads_backwards(self, offending: Mask, experiment: Experiment) -> bool:
        """The sides may be the other way round: yesterday's return as the position, times a derived return."""
        scale = np.nanstd(self.positions) / np.nanstd(self.returns)
        is_recent = self.market.bars_between(int(self.times[offending].min()), experiment.time) <= 1
        return bool(is_recent and 0.5 < scale < 2 and self.timing is not None and self._position_lags)

    @cached_property
    def _position_lags(self) -> bool:
        width = self.shapes[0][1]
        return abs(correlation(self.positions[:-width], self.returns[width:])) > 0.3

    def covering(self, returns: Floats) -> Mask:
        """The elements whose return spans a lone shock: they alone change by anything like its size."""
        size = min(len(returns), len(self.returns))
        change = np.zeros(len(self.returns))
        change[:size] = (
            np.nan_to_num(np.abs(returns[:size] - self.returns[:size]), posinf=0.0) * self.informative[:size]
        )
        if len(returns) != len(self.returns):
            change[np.argmax(change > 1e-9) + 1 :] = 0
        usual = 1.5 * float(np.median(np.abs(self.returns[self.informative])))
        return (change > 0.5 * change.max()) & (change > usual)  # type: ignore[no-any-return]

    def _check_impulse(self, run: Run, experiment: Experiment, positions: Floats, returns: Floats) -> Violation | None:
        covering = self.covering(returns)
        self.same_bar_judged += bool(covering.any())
        after = np.resize(positions, len(self.positions))
        offending = covering & moved(self.positions, after)
        if not offending.any() or (self._position_is_white and self._position_lags):
            return None
        violation = self._violation(run, experiment, offending, after, "same_bar", np.arange(len(after)))
        violation.could_be_a_stop = True
        return violation

    def _violation(
        self, run: Run, experiment: Experiment, offending: Mask, after: Floats, kind: Any, partners: Ints | None
    ) -> Violation:
        elements = np.flatnonzero(offending)
        first = elements[np.argmin(self.times[elements])]
        asset = self.market.tracks[self.market.track[self.timing.end[first]]].asset if self.timing else None
        is_dated = self.timing is not None or self.labels[first] != NO_DATE
        time = int(self.times[first]) if is_dated else experiment.time if kind == "same_bar" else None
        violation = Violation(
            self,
            experiment,
            run,
            kind,
            time,
            number_text(self.positions[first]),
            number_text(after[first]),
            asset,
            elements,
        )
        if partners is not None and not self.held[elements].any():
            violation.in_base, violation.elements = False, partners[elements]
        if kind == "same_bar":
            violation.could_be_a_stop = bool((np.nan_to_num(self.positions[elements] * after[elements]) == 0).all())
        return violation

    def _amounts(self, elements: Ints) -> dict[str, Any]:
        """Large enough to show in any rounded figure, and never a loss of everything."""
        usual = float(np.median(np.abs(self.positions[self.held] * self.returns[self.held]))) if self.trades else 0.01
        amounts = (60 if len(elements) < 20 else 8) * usual * (np.arange(len(elements)) % 3 - 0.7) * -1
        return {"key": self.key, "amounts": dict(zip(elements.tolist(), amounts.tolist(), strict=True))}

    def tamper(self, violation: Violation) -> dict[str, Any]:
        return self._amounts(violation.elements[:50_000])

    def tamper_late(self) -> dict[str, Any]:
        """Disturb the last eighth of what this product earns."""
        usable = np.flatnonzero(self.informative & np.isfinite(self.positions))
        return self._amounts(usable[self.times[usable] >= np.quantile(self.times[usable], 0.875)][:100_000])

    @property
    def is_bar_by_bar(self) -> bool:
        """It earns the data's own returns, each over one bar."""
        timing = self.timing
        return (
            timing is not None and timing.bars in (0, 1) and timing.form != "gross" and isinstance(timing.signs, float)
        )


def _labels(dates: list[bytes | None], shapes: list[tuple[int, int]]) -> Ints:
    parts = [
        np.full(rows * width, NO_DATE)
        if raw is None or len(raw) != 8 * rows
        else np.repeat(np.frombuffer(raw, np.int64), width)
        for raw, (rows, width) in zip(dates, shapes, strict=True)
    ]
    return np.concatenate(parts)
