"""Decisions that carry their own time: an engine's orders, and what a probed function returns for each date."""

from collections import Counter
from itertools import takewhile
from typing import Any

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.sinks.base import Sink, Violation
from holdwater.shared.observing.market import Market
from holdwater.shared.observing.snapshots import compare
from holdwater.shared.running.data.columns import Ints, differs
from holdwater.shared.running.data.tables import CLOSE, OPEN, instant
from holdwater.shared.running.run import Run, Site


class Book(Sink):
    """The orders of one run of an engine. `number` counts from the end, as a sweep may differ in length."""

    def __init__(self, number: int, site: Site, base: Run, market: Market) -> None:
        super().__init__(site, base, market)
        self.number, self.record = number, base["books"][number]
        self.started, self.times = self.record["started"], np.frombuffer(self.record["bars"][0], np.int64)
        self.description = f"orders given to {self.record['engine']}"
        orders = self.record["orders"]
        self.moments = self.turns = np.unique([self._cut(time, at_open) for time, at_open, *_ in orders]).astype(
            np.int64
        )

    @property
    def name(self) -> str:
        return "the orders"

    def _real(self, time: int) -> int:
        """The market's time for a bar of the feed, which may be numbered rather than dated."""
        timeline = self.market.timeline
        if self.times[-1] < 10**10:
            return int(timeline[np.clip(time + len(timeline) - len(self.times), 0, len(timeline) - 1)])
        return int(timeline[max(int(np.searchsorted(timeline, time, side="right")) - 1, 0)])

    def _cut(self, time: int, at_open: bool) -> int:
        return int(instant(self._real(time), OPEN if at_open else CLOSE)) + 1

    def _seen_in(self, run: Run) -> dict[str, Any] | None:
        books = run["books"]
        return books[self.number] if len(books) >= -self.number and books[self.number]["bars"] else None

    def decides_as_in(self, run: Run) -> bool:
        return (seen := self._seen_in(run)) is not None and seen["orders"] == self.record["orders"]

    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        seen = self._seen_in(run)
        if seen is None or seen["bars"][0] != self.record["bars"][0] or experiment.ended:
            return None
        old, new = (
            np.array([np.frombuffer(raw)[: len(self.times)] for raw in each["bars"][1:]])
            for each in (self.record, seen)
        )
        opens, closes = differs(old, new, 1e-9)
        self.active |= not self.decides_as_in(run)
        if (opens | closes).any():
            first = int(np.argmax(opens | closes))
            boundary, open_is_known, self.responded = int(self.times[first]), not opens[first], True
            self.cuts_judged += first > 0
        else:
            boundary, open_is_known = int(self.times[-1]) + 1, False
            if self._real(boundary) >= experiment.time:
                return None  # The feed does not come from the data that was altered.

        def settled(book: dict[str, Any]) -> Counter[Any]:
            return Counter(
                order
                for order in book["orders"]
                if order[0] < boundary or (order[0] == boundary and order[1] and open_is_known)
            )

        before, after = settled(self.record), settled(seen)
        self.same_bar_judged += self.responded
        if before == after:
            return None
        time, _, _, place = min((before - after) + (after - before), key=lambda order: order[0])
        texts = [", ".join(order[2] for order in each if order[0] == time) or "no order" for each in (before, after)]
        violation = Violation(
            self, experiment, run, "same_bar" if time == boundary else "future", self._real(time), texts[0], texts[1]
        )
        violation.place = place
        return violation


class Output(Sink):
    """What a function returned, or a variable that the caller named: each row is due at the close of its own date."""

    def __init__(self, site: Site, base: Run, market: Market, name: str, statement: int | None = None) -> None:
        super().__init__(site, base, market)
        self._name, self.statement, self.started = name, statement, 0
        self.description = f"the dated values of `{name}`"
        self.value = self._seen_in(base)
        if "texts" in self.value:
            times = changes = np.array([time for time, _ in self.value["texts"]], dtype=np.int64)
        else:
            times = np.frombuffer(self.value["dates"], np.int64)
            table = np.array([np.frombuffer(each) for each in self.value["columns"].values()])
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

    def _seen_in(self, run: Run) -> dict[str, Any]:
        if self.statement is not None:
            return run["statements"].get(self.statement, {"snapshots": [{}]})["snapshots"][-1]  # type: ignore[no-any-return]
        return run["returned"].get("table", run["returned"])  # type: ignore[no-any-return]

    def decides_as_in(self, run: Run) -> bool:
        seen = self._seen_in(run)
        return seen == self.value or ("columns" in seen and compare(self.value, seen, np.iinfo(np.int64).max) is None)

    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        seen = self._seen_in(run)
        self.responded = self.active = self.responded or not self.decides_as_in(run)
        self.cuts_judged += self.responded
        if experiment.ended or not seen:
            return None
        if "texts" in self.value:
            for (time, before), (_, after) in zip(self.value["texts"], seen["texts"], strict=False):
                if time < experiment.time and before != after:
                    shared = takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))
                    start = max(sum(1 for _ in shared) - 30, 0)
                    return Violation(
                        self, experiment, run, "future", time, before[start : start + 70], after[start : start + 70]
                    )
            return None
        difference = compare(self.value, seen, experiment.time) if seen.get("dates") else None
        if difference is None or difference.time is None or difference.time >= experiment.time:
            return None
        violation = Violation(self, experiment, run, "future", difference.time, difference.before, difference.after)
        violation.columns = difference.columns
        return violation
