"""From a run and its data to the strategy: where its decisions meet the market."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.market import Market
from holdwater.shared.observing.sinks.base import SELECTION, Sink
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.observing.sinks.survey import find_sinks
from holdwater.shared.running.child.jobs import Subject
from holdwater.shared.running.data.columns import Floats
from holdwater.shared.running.data.dataset import Dataset
from holdwater.shared.running.run import Run


@dataclass
class Strategy:
    """`watched` are the operations that a later run has to record, to be compared with this one."""

    run: Run
    flow: Flow
    market: Market
    sinks: list[Sink]
    watched: list[int]

    @property
    def is_dated(self) -> bool:
        """Some decision was recognised by the prices that it trades at."""
        main = (each for each in self.sinks if each.trades and each.tier <= SELECTION)
        return any(not isinstance(each, Product) or each.timing for each in main)

    @cached_property
    def upstream(self) -> set[int]:
        """The statements that may feed a sink, on either side."""
        sites = [each.site for each in self.sinks]
        return self.flow.upstream(
            {each.statement if each.kind == "operation" else each.number for each in sites} & set(self.flow.statements)
        )


def observe(subject: Subject, run: Run, dataset: Dataset) -> Strategy:
    flow = Flow(run)

    def under(market: Market) -> Strategy:
        sinks, watched = find_sinks(subject, run, flow, market) if len(market.timeline) else ([], [])
        return Strategy(run, flow, market, sinks, watched)

    exact = under(Market(dataset.tables))
    if exact.is_dated:
        return exact
    rounded = (under(Market(dataset.tables, rounding)) for rounding in _roundings(run, exact.market.values))
    return next((each for each in rounded if each.is_dated), exact)


def _roundings(run: Run, prices: Floats) -> Iterator[Callable[[Floats], Floats]]:
    """Ways of cutting the prices short whose results the script was seen to hold."""
    shots = (shot for each in run.statements.values() for shot in each.snapshots)
    held = [
        np.frombuffer(raw)[-400:]
        for raw in (*run.scalars.values(), *(raw for shot in shots for raw in shot.columns.values()))
    ]
    seen = np.setdiff1d(np.concatenate([np.empty(0), *held]), prices)
    ways: list[Callable[[Floats], Any]] = [partial(np.round, decimals=digits) for digits in (6, 5, 4, 3, 2, 1)]
    for rounding in (*ways, _single):
        if np.isin(seen, rounding(prices)).sum() >= 10:
            yield rounding


def _single(prices: Floats) -> Floats:
    return prices.astype(np.float32).astype(float)
