"""What iterating over a value yields: a few known items, or one bar after another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.flow import as_data, column, is_series, map_columns
from holdwater.servers.code.analyser.domain.kinds import ENTITY, Clock, Label, Span, retime
from holdwater.servers.code.analyser.domain.linear import (
    DATE,
    ONE,
    SIZE,
    UNTRACED,
    WIDTH,
    ZERO,
    Lin,
    earlier_of,
    later_of,
)
from holdwater.servers.code.analyser.domain.run import Activation, Run
from holdwater.servers.code.analyser.domain.timing import Group, Reads, Site, substitute
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Const,
    Data,
    Form,
    Frame,
    Handle,
    Instance,
    Loop,
    Map,
    Seq,
    Slice,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.operations.motion import at_row

MAX_UNROLLED = 12
OTHER_COLUMNS = "{other}"


@dataclass(slots=True)
class Items:
    """Items to follow one by one. If not `exact`, they stand for more; `count` is then their number, if known."""

    values: tuple[Value, ...]
    exact: bool = True
    count: int | None = None


@dataclass(slots=True)
class Bars:
    """Successive rows. `item` gives what pass `k` yields, which is on row `first + k`."""

    item: Callable[[Lin], Value]
    first: Lin
    stop: Lin | None
    step: Lin = ONE
    count: int | None = None
    picked: Reads = ()  # what chose the rows that are visited


Iteration = Items | Bars


@dataclass(eq=False)
class LazyBars(Handle):
    """A range, a generator or another iterator that runs over bars."""

    bars: Bars
    zipped: Sequence[Value] = ()
    taken: Value = field(default_factory=lambda: Const(0))  # by `next`


class Iterated(Handle, ABC):
    """A library's object that can be looped over."""

    @abstractmethod
    def iterate(self, run: Run, site: Site) -> Iteration: ...


def lazily(iteration: Iteration) -> Value:
    if isinstance(iteration, Items):
        return Seq(iteration.values, loose=not iteration.exact, count=None if iteration.exact else iteration.count)
    return LazyBars(iteration)


def column_names(table: Frame) -> Seq:
    names = [Const(name) for name in table.cols]
    return Seq.of([Const(OTHER_COLUMNS), *names] if table.rest is not None else names, exact=table.rest is None)


def rows_of(run: Run, table: Data | Frame) -> Bars:
    rows = table.rows
    assert rows is not None
    chosen = tuple(read for read in rows.picked if read.cause)

    def item(k: Lin) -> Value:
        position = rows.hi - 1 - k if rows.backwards and not k.in_loop else rows.lo + k

        def cell(data: Data) -> Data:
            found = at_row(run, data.but(reads=data.reads + chosen) if chosen else data, position)
            return Data(found.reads, lin=position - rows.lo) if data.name == Form.PICKED_ROWS else found

        return map_columns(table, cell)

    picked = table.reads if isinstance(table, Data) and table.name == Form.PICKED_ROWS else rows.picked
    return Bars(item, rows.lo, rows.hi, -ONE if rows.backwards else ONE, picked=picked)


def iterate(run: Run, value: Value, site: Site) -> Iteration:
    if isinstance(value, Seq):
        if value.folds is not None:
            return replayed(run, *value.folds)
        if value.timeline is not None:
            return rows_of(run, value.timeline)
        return Items(value.items, value.exact, len(value.items) if value.exact else value.count)
    if isinstance(value, Map):
        if value.timeline is not None and value.timeline.rows is not None:
            return rows_of(run, Data(rows=value.timeline.rows, kind=Clock()))
        return Items(tuple(value.key(key) for key in value.entries), value.exact, len(value.entries))
    if isinstance(value, LazyBars):
        return value.bars
    if isinstance(value, Iterated):
        return value.iterate(run, site)
    if isinstance(value, Instance) and value.of is not None and (method := value.of.find("__iter__")):
        made = run.engine.invoke(run, method, [value], {}, site.node)
        if not isinstance(made, Instance):
            return iterate(run, made, site)
        step = made.of and made.of.find("__next__")
        return Items((run.engine.invoke(run, step, [made], {}, site.node) if step else UNKNOWN,), False)
    if isinstance(value, Const) and isinstance(value.value, str):
        return Items(tuple(Const(letter) for letter in value.value[:MAX_UNROLLED]), len(value.value) <= MAX_UNROLLED)
    if isinstance(value, Frame) and value.flags & Trait.TRANSPOSED and value.cols:
        return Items(tuple(column(value, name).unflagged(Trait.TRANSPOSED) for name in value.cols))
    if isinstance(value, Frame) and value.rows is None and value.cols:
        return Items(tuple(value.cols.values()), value.rest is None)
    if (
        isinstance(value, Frame)
        and not value.flags & (Trait.ARRAY | Trait.OPAQUE)
        and not (value.rest and value.rest.name == Form.RECORDS)
    ):
        return Items(column_names(value).items, value.rest is None)
    if not isinstance(value, Data | Frame):
        return Items((Data(as_data(value).reads) if isinstance(value, Handle) else UNKNOWN,), False)
    data = as_data(value)
    if isinstance(data.kind, Span) and data.kind.positions and data.kind.lo is not None:
        first = data.kind.lo
        return Bars(lambda k: Data(lin=first + k), first, data.kind.hi)
    if data.flags & Trait.TRANSPOSED:
        return Items((data.unflagged(Trait.TRANSPOSED | Trait.WIDE),), False)
    if isinstance(data.kind, Label):
        return Items((Data(tuple(read for read in data.reads if read.cause), None, ENTITY),), False)
    if is_series(data) and data.rows is not None and data.rows.scope != Group.DATE:
        return rows_of(run, value)
    if data.flags & Trait.OPAQUE:
        name = data.name + "[]"
        return Items((data.but(name=name, lin=Lin.symbol("$" + name)),), False)
    return Items((value if isinstance(value, Frame) else data.unflagged(Trait.WIDE),), False)


def counting(run: Run, start: Lin, stop: Lin, step: Lin) -> Iteration:
    """`range`. A long one runs over bars; a short one is followed at its two ends."""
    span, downward = stop - start, step.sign() == -1
    count = None
    if not span.terms and not step.terms and step.const:
        count = max(0, -int(-span.const // step.const))
        if count <= MAX_UNROLLED and not start.terms:
            return Items(tuple(Const(int(start.const + step.const * n)) for n in range(count)))
    last = stop + 1 if downward else stop - 1
    runs_on = span.has(SIZE + DATE + UNTRACED) or (
        not run.loops and (span.terms or abs(span.const) > 150) and run.callback is None
    )
    if not runs_on or (span.in_loop and not span.from_length):
        ends = (Const(int(end.const)) if not end.terms else Data(lin=end) for end in (start, last))
        return Items(tuple(ends), False, count)
    first = last if downward else start
    return Bars(lambda k: Data(lin=first + k), first, start + 1 if downward else stop, step, count)


def zipped(run: Run, parts: list[Iteration]) -> Iteration:
    timed = [part for part in parts if isinstance(part, Bars)]
    if timed:
        first = timed[0].first
        for part in timed[1:]:
            # Pairs of dates are the two ends of a holding period, which is decided at its start.
            dates = isinstance(as_data(part.item(ZERO)).kind, Clock)
            first = earlier_of(first, part.first) if dates else later_of(first, part.first)

        def item(k: Lin) -> Value:
            return Seq.of(part.item(k) if isinstance(part, Bars) else join_all(part.values) for part in parts)

        return Bars(item, first, timed[0].stop, timed[0].step)
    lists = [part for part in parts if isinstance(part, Items)]
    if all(part.exact for part in lists):
        return Items(tuple(Seq.of(group) for group in zip(*(part.values for part in lists), strict=False)))
    longest = max((len(part.values) for part in lists), default=0)
    if any(not part.values for part in lists):
        return Items((), False)
    return Items(
        tuple(Seq.of(part.values[min(n, len(part.values) - 1)] for part in lists) for n in range(longest)), False
    )


def enumerated(run: Run, inner: Iteration, start: Lin = ZERO) -> Iteration:
    if isinstance(inner, Bars):
        return Bars(lambda k: Seq.of((Data(lin=start + k), inner.item(k))), inner.first, inner.stop, inner.step)
    exact = inner.exact and not start.terms
    numbers = [Const(int(start.const) + n) if exact else Data(lin=run.fresh(WIDTH)) for n in range(len(inner.values))]
    return Items(tuple(Seq.of(pair) for pair in zip(numbers, inner.values, strict=True)), inner.exact, inner.count)


def yielded(run: Run, activation: Activation) -> Value:
    """A generator. One that yields from a bar loop is replayed on the bars of the loop that consumes it."""
    loop = activation.cursor
    run.generators += 1
    if activation.delegate is not None:
        return activation.delegate
    if loop is None:
        return Seq.of(activation.yields, exact=False)
    seeds = activation.seeds
    k = Lin.symbol(loop.cursor)
    items = (_moved(item, loop.cursor, k - late, run.tick) for item, late in activation.per_bar.values())
    bars = replayed(run, join_all(items), loop)
    return lazily(replace(bars, item=lambda k: bars.item(k - seeds), first=bars.first - seeds))


def replayed(run: Run, item: Value, loop: Loop) -> Bars:
    return Bars(lambda k: _moved(item, loop.cursor, k, run.tick), loop.first, loop.stop, loop.step)


def _moved(value: Value, cursor: str, k: Lin, tick: int) -> Value:
    """What one pass of a loop made, as pass `k` would make it."""
    if isinstance(value, Seq):
        return value.holding(_moved(item, cursor, k, tick) for item in value.items)
    if isinstance(value, Map):
        return Map({key: _moved(item, cursor, k, tick) for key, item in value.entries.items()})
    if isinstance(value, Instance):  # a record of one bar
        attrs = value.attrs.items()
        return Instance(
            value.of, {n: _moved(v, cursor, k, tick) if isinstance(v, Data | Frame | Slice) else v for n, v in attrs}
        )
    if isinstance(value, Slice):
        lo, hi = (bound and _moved(bound, cursor, k, tick) for bound in (value.lo, value.hi))
        return Slice(lo, hi, value.step)
    if not isinstance(value, Data | Frame):
        return value

    def each(data: Data) -> Data:
        rows, kind = data.rows, data.kind
        if rows is not None:
            rows = rows._replace(lo=rows.lo.replace(cursor, k), hi=rows.hi.replace(cursor, k))
        if isinstance(kind, Span):
            kind = kind._replace(lo=kind.lo and kind.lo.replace(cursor, k), hi=kind.hi and kind.hi.replace(cursor, k))
        else:
            kind = retime(kind, cursor, k, tick)
        lin = data.lin and data.lin.replace(cursor, k)
        return data.but(reads=substitute(data.reads, cursor, k), rows=rows, kind=kind, lin=lin)

    return map_columns(value, each)
