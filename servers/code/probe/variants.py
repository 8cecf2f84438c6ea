"""Counts the variants that a run evaluates, and notices a winner that is picked on the rows it is reported on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.sinks.base import STRATEGY, Sink
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.run import Run

LOWEST = ("min", "argmin", "nanargmin", "idxmin", "arg_min", "nsmallest")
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


def find_sweep(base: Run, sinks: Sequence[Sink], flow: Flow) -> Sweep | None:
    """The most different positions that one line held against the same returns, or one engine on the same bars."""
    variants: dict[tuple[int, object], set[int]] = defaultdict(set)
    for sink in sinks:
        if isinstance(sink, Product) and sink.tier == STRATEGY and (record := base.products.get(sink.key)):
            sides = record.left, record.right
            for positions, returns, (rows, _) in zip(
                sides[sink.side], sides[1 - sink.side], record.shapes, strict=True
            ):
                if rows >= 30 and len(np.unique(np.nan_to_num(np.frombuffer(positions)))) > 1:
                    # Variants with different warm-ups still end on the same returns.
                    variants[sink.site.number, returns[-160:]].add(hash(positions))
    if book := next((each for each in sinks if isinstance(each, Book)), None):
        for each in base.books:
            if each.bars:
                variants[book.site.number, each.bars.closes[-160:]].add(hash(tuple(each.orders)))
    if not variants:
        return None
    (number, _), distinct = max(variants.items(), key=lambda pair: len(pair[1]))
    if len(distinct) < 2:
        return None
    return Sweep(
        base.sites[number],
        len(distinct),
        _final_choices(base, sinks, flow, base.sites[number], len(distinct)),
        base.sites,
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
