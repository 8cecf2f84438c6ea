"""Decisions that carry their own time: an engine's orders, and what a probed function returns for each date."""

import numpy as np

from holdwater.shared.i18n import say
from holdwater.shared.observing.market import Market
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.snapshots import compare
from holdwater.shared.running.child.record import Answers, EngineRun, Site
from holdwater.shared.running.data.columns import Ints, differs
from holdwater.shared.running.data.tables import CLOSE, OPEN, instant
from holdwater.shared.running.run import Run


class Book(Sink):
    """The orders of one run of an engine. `number` counts from the end, as a sweep may differ in length."""

    def __init__(self, number: int, site: Site, base: Run, market: Market) -> None:
        super().__init__(site, base, market)
        self.number, self.record = number, base.books[number]
        assert self.record.bars is not None
        self.bars = self.record.bars
        self.started, self.times = self.record.started, np.frombuffer(self.bars.times, np.int64)
        self.description = say("orders given to {engine}", engine=self.record.engine)
        orders = self.record.orders
        self.moments = self.turns = np.unique([self._cut(time, at_open) for time, at_open, *_ in orders]).astype(
            np.int64
        )

    @property
    def name(self) -> str:
        return "the orders"

    def market_time(self, time: int) -> int:
        """The market's time for a bar of the feed, which may be numbered rather than dated."""
        timeline = self.market.timeline
        if self.times[-1] < 10**10:
            return int(timeline[np.clip(time + len(timeline) - len(self.times), 0, len(timeline) - 1)])
        return int(timeline[max(int(np.searchsorted(timeline, time, side="right")) - 1, 0)])

    def _cut(self, time: int, at_open: bool) -> int:
        return int(instant(self.market_time(time), OPEN if at_open else CLOSE)) + 1

    def seen_in(self, run: Run) -> EngineRun | None:
        books = run.books
        return books[self.number] if len(books) >= -self.number and books[self.number].bars else None

    def decides_as_in(self, run: Run) -> bool:
        return (seen := self.seen_in(run)) is not None and seen.orders == self.record.orders


class Output(Sink):
    """What a function returned, or a variable that the caller named: each row is due at the close of its own date."""

    def __init__(self, site: Site, base: Run, market: Market, name: str, statement: int | None = None) -> None:
        super().__init__(site, base, market)
        self._name, self.statement, self.started = name, statement, 0
        self.description = say("the dated values of `{name}`", name=name)
        self.value = self.seen_in(base)
        if self.value.table is None:
            times = changes = np.array([time for time, _ in self.value.texts], dtype=np.int64)
        else:
            times = np.frombuffer(self.value.table.dates or b"", np.int64)
            table = np.array([np.frombuffer(each) for each in self.value.table.columns.values()])
            is_held = (np.nan_to_num(table) != 0).any(axis=0)
            changes = times[is_held & differs(table, np.roll(table, 1, axis=1)).any(axis=0)]
            times = times[np.isfinite(table).any(axis=0) & is_held.any()]
        self.moments, self.turns = self._cuts(times), self._cuts(changes)

    @property
    def name(self) -> str:
        return self._name

    @staticmethod
    def _cuts(times: Ints) -> Ints:
        return np.unique(instant(times, CLOSE)) + 1  # type: ignore[no-any-return]

    def seen_in(self, run: Run) -> Answers:
        if self.statement is None:
            return run.answers or Answers()
        statement = run.statements.get(self.statement)
        return Answers(statement.snapshots[-1] if statement else None)

    def decides_as_in(self, run: Run) -> bool:
        seen, own = self.seen_in(run), self.value.table
        return seen == self.value or bool(
            own and seen.table and compare(own, seen.table, np.iinfo(np.int64).max) is None
        )
