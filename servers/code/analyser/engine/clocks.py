"""A `while` loop whose bar counter is kept inside an object, such as a feed."""

from __future__ import annotations

from collections.abc import Callable

from holdwater.servers.code.analyser.domain.flow import as_data, number
from holdwater.servers.code.analyser.domain.linear import Lin
from holdwater.servers.code.analyser.domain.run import Ending, Run
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Data, Frame, Value
from holdwater.servers.code.analyser.engine.branches import tentatively
from holdwater.servers.code.analyser.operations.iteration import Bars


def hidden_clock(run: Run, body: Callable[[Value], Ending]) -> Bars | None:
    """One pass is tried. If it reads a bar by its number, each number that it raises by one counts bars."""
    if run.loops or run.repeats > 1 or run.callback is not None or not run.facts.loads:
        return None
    decisions = len(run.facts.decisions)
    _, changes = tentatively(run, lambda: body(UNKNOWN))
    del run.facts.decisions[decisions:]
    counters = [
        (where, key, start)
        for where, key, after in changes.values()
        if isinstance(before := where.get(key), Const) and isinstance(after, Const | Data)
        if (start := number(before)) is not None and number(after) == start + 1
    ]
    written = (each for _, _, after in changes.values() for each in (after if isinstance(after, tuple) else (after,)))
    values = (as_data(each) for each in written if isinstance(each, Data | Frame) and not each.rows)
    rows = {read.at for data in values for read in data.reads if read.source and not read.at.terms and not read.cause}
    if not counters or not rows:
        return None
    first = next((start + ahead for ahead in (0, 1) for _, _, start in counters if start + ahead in rows), None)
    if first is None:
        return None

    def item(k: Lin) -> Value:
        for where, key, start in counters:
            run.write(where, key, Data(lin=start + k))
        return UNKNOWN

    return Bars(item, first, None)
