"""An order, or a dated answer, must not depend on anything after its own time."""

from collections import Counter
from itertools import takewhile

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.watches.base import Violation, Watch
from holdwater.shared.i18n import say
from holdwater.shared.observing.sinks.orders import Book, Output
from holdwater.shared.observing.snapshots import compare
from holdwater.shared.running.child.record import EngineRun, Order
from holdwater.shared.running.data.columns import differs
from holdwater.shared.running.run import Run


class BookWatch(Watch):
    sink: Book

    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        seen = self.sink.seen_in(run)
        if seen is None or seen.bars is None or seen.bars.times != self.sink.bars.times or experiment.ended:
            return None
        old, new = (
            np.array([np.frombuffer(raw)[: len(self.sink.times)] for raw in (each.opens, each.closes)])
            for each in (self.sink.bars, seen.bars)
        )
        opens, closes = differs(old, new, 1e-9)
        self.active |= not self.sink.decides_as_in(run)
        if (opens | closes).any():
            first = int(np.argmax(opens | closes))
            boundary, open_is_known, self.responded = int(self.sink.times[first]), not opens[first], True
            self.cuts_judged += first > 0
        else:
            boundary, open_is_known = int(self.sink.times[-1]) + 1, False
            if self.sink.market_time(boundary) >= experiment.time:
                return None  # The feed does not come from the data that was altered.

        def settled(book: EngineRun) -> Counter[Order]:
            return Counter(
                order
                for order in book.orders
                if order.time < boundary or (order.time == boundary and order.at_open and open_is_known)
            )

        before, after = settled(self.sink.record), settled(seen)
        self.same_bar_judged += self.responded
        if before == after:
            return None
        time, _, _, place = min((before - after) + (after - before), key=lambda order: order.time)
        texts = [
            ", ".join(order.text for order in each if order.time == time) or say("no order") for each in (before, after)
        ]
        violation = Violation(
            self.sink,
            experiment,
            run,
            "same_bar" if time == boundary else "future",
            self.sink.market_time(time),
            texts[0],
            texts[1],
        )
        violation.place = place
        return violation


class OutputWatch(Watch):
    sink: Output

    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        seen = self.sink.seen_in(run)
        self.responded = self.active = self.responded or not self.sink.decides_as_in(run)
        self.cuts_judged += self.responded
        if experiment.ended:
            return None
        if self.sink.value.table is None:
            for (time, before), (_, after) in zip(self.sink.value.texts, seen.texts, strict=False):
                if time < experiment.time and before != after:
                    shared = takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))
                    start = max(sum(1 for _ in shared) - 30, 0)
                    return Violation(
                        self.sink,
                        experiment,
                        run,
                        "future",
                        time,
                        before[start : start + 70],
                        after[start : start + 70],
                    )
            return None
        difference = (
            compare(self.sink.value.table, seen.table, experiment.time) if seen.table and seen.table.dates else None
        )
        if difference is None or difference.time is None or difference.time >= experiment.time:
            return None
        violation = Violation(
            self.sink, experiment, run, "future", difference.time, difference.before, difference.after
        )
        violation.columns = difference.columns
        return violation
