"""Counts the variants that a run evaluates, and notices a winner that is picked on the rows it is reported on."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.sinks.base import STRATEGY, Sink
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.data.columns import Floats
from holdwater.shared.running.data.tables import time_of
from holdwater.shared.running.run import Run

LOWEST = ("min", "argmin", "nanargmin", "idxmin", "arg_min", "nsmallest")
UNSEEN_BARS = 10
SORTS = ("sorted", "sort", "sort_values", "argsort")


@dataclass(frozen=True)
class Pick:
    site: Site
    experiment: Experiment
    before: str
    after: str


@dataclass(frozen=True)
class Sweep:
    """`choices` pick one of the variants, and nothing is traded afterwards that could test the pick."""

    site: Site
    count: int
    choices: dict[int, tuple[int, str]]
    sites: Sequence[Site]

    def picked(self, runs: Sequence[tuple[Experiment, Run]], late: int) -> Pick | None:
        """The winner changes with the last rows of the data, so no rows were held out from the choice."""
        for experiment, run in runs:
            for number, (size, winner) in (
                self.choices.items() if experiment.cut >= late and not experiment.ended else ()
            ):
                other = run.choices.get(number, [None])[0]
                if other and other[0] == size and other[1] != winner:
                    return Pick(self.sites[self.sites[number].statement], experiment, winner, other[1])
        return None


@dataclass
class Group:
    """What one line evaluated on the same rows. `end` is the time of the last of them."""

    site: Site
    started: int
    end: int
    distinct: set[int] = field(default_factory=set)
    side_by_side: int = 1

    @property
    def count(self) -> int:
        return max(len(self.distinct), self.side_by_side)


def find_sweep(base: Run, sinks: Sequence[Sink], flow: Flow) -> Sweep | None:
    """The most different positions that one line held against the same returns, or one engine on the same bars."""
    groups: dict[tuple[int, bytes], Group] = {}
    products = [
        each for each in sinks if isinstance(each, Product) and each.tier == STRATEGY and each.key in base.products
    ]
    products.sort(key=lambda each: (each.site.number, each.started))
    evaluations = [(sink, *each) for sink in products for each in _evaluations(sink, base)]
    for (sink, positions, returns, end), following in itertools.zip_longest(evaluations, evaluations[1:]):
        if not (following and following[0].site is sink.site and _is_so_far(positions, following[1])):
            # Variants with different warm-ups still end on the same returns.
            group = groups.setdefault((sink.site.number, returns[-160:]), Group(sink.site, sink.started, end))
            group.distinct.add(hash(positions.tobytes()))
    if book := next((each for each in sinks if isinstance(each, Book)), None):
        for each in base.books:
            if each.bars and each.bars.times:
                end = int(np.frombuffer(each.bars.times, np.int64)[-1])
                group = groups.setdefault(
                    (book.site.number, each.bars.closes[-160:]), Group(book.site, each.started, end)
                )
                group.distinct.add(hash(tuple(each.orders)))
                group.side_by_side = max(group.side_by_side, each.variants)
    searches = [each for each in groups.values() if each.count > 1 and not _is_training(each, sinks)]
    if (widest := max(searches, key=lambda each: each.count, default=None)) is None:
        return None
    return Sweep(widest.site, widest.count, _final_choices(base, sinks, flow, widest.site, widest.count), base.sites)


def _evaluations(sink: Product, base: Run) -> Iterator[tuple[Floats, bytes, int]]:
    record, stop = base.products[sink.key], 0
    sides = record.left, record.right
    for positions, returns, (rows, width) in zip(sides[sink.side], sides[1 - sink.side], record.shapes, strict=True):
        stop += rows * width
        if rows >= 30 and np.ptp(table := np.nan_to_num(np.frombuffer(positions)).reshape(rows, width)) > 0:
            yield table, returns, int(sink.times[stop - rows * width : stop].max())


def _is_so_far(positions: Floats, following: Floats) -> bool:
    """The next evaluation has the same past and goes on where this one stands still, as an equity curve so far does."""
    if following.shape != positions.shape:
        return False
    differs = (positions != following).any(axis=1)
    rest = positions[int(np.argmax(differs)) :]
    return not differs.any() or bool((rest == rest[0]).all())


def _is_training(group: Group, sinks: Sequence[Sink]) -> bool:
    """The strategy is afterwards traded on later rows, which the search has not seen."""
    later = [each for each in sinks if each.tier == STRATEGY and each.started > group.started and len(each.turns) > 2]
    return group.end > 10**10 and any(
        _is_traded(each) and each.market.bars_between(group.end, int(time_of(each.moments[-1]))) >= UNSEEN_BARS
        for each in later
    )


def _final_choices(base: Run, sinks: Sequence[Sink], flow: Flow, site: Site, count: int) -> dict[int, tuple[int, str]]:
    later = flow.downstream([site.statement if site.kind == "operation" else site.number])
    choices = {
        number: made[0]
        for number, made in base.choices.items()
        if len(made) == 1 and made[0] and count <= made[0][0] <= 2 * count and base.sites[number].statement in later
    }
    names = {base.sites[number].text for number in choices}
    if names & set(LOWEST) and names - set(LOWEST) - set(SORTS):
        return {}  # Both the best and the worst: a report on their spread.
    choices = {number: made for number, made in choices.items() if _takes_one(base, number, flow)}
    last = max((base.started[number] for number in choices), default=0)
    is_tested = any(each.tier == STRATEGY and each.started > last and _is_traded(each) for each in sinks)
    return {} if is_tested else choices


def _is_traded(sink: Sink) -> bool:
    """It meets the market itself, rather than being a later sum or scaling of profits."""
    if not isinstance(sink, Product):
        return True
    return sink.kind != "basket" and sink.timing is not None and isinstance(sink.timing.signs, float)


def _takes_one(base: Run, number: int, flow: Flow) -> bool:
    """A sort counts only if one row is then taken from it. A whole table in order is a report."""
    site = base.sites[number]
    return site.text not in SORTS or any(base.sites[each].takes_end for each in flow.downstream([site.statement]))
