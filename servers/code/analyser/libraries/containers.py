"""Lists and dictionaries."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from holdwater.servers.code.analyser.domain.alternatives import join, join_all
from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    combine,
    constant,
    depend,
    is_series,
    key_of,
    map_columns,
    number,
    text,
    to_dates,
    with_rows,
)
from holdwater.servers.code.analyser.domain.kinds import ENTITY, Clock, Price
from holdwater.servers.code.analyser.domain.linear import OWN_ROW, WIDTH, ZERO, Lin
from holdwater.servers.code.analyser.domain.run import ABSENT, Call, Run
from holdwater.servers.code.analyser.domain.timing import Mark, Rows, Site, marked, merge
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    UNKNOWN,
    UNKNOWN_KEY,
    Const,
    Data,
    External,
    Form,
    Frame,
    Function,
    Instance,
    Map,
    Seq,
    Slice,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.libraries.results import as_example
from holdwater.servers.code.analyser.operations.deciding import guard_reads, under_guards
from holdwater.servers.code.analyser.operations.iteration import Items, iterate, lazily, rows_of, zipped
from holdwater.servers.code.analyser.operations.presence import note_added, note_removed, presence_of
from holdwater.servers.code.analyser.operations.selecting import best_of, subscript
from holdwater.servers.code.analyser.operations.storing import grow

MAX_ITEMS = 120
MAX_FRESH = 4


def put(mapping: Map, key: Value, value: Value) -> None:
    plain = key_of(key)
    mapping.entries[plain] = value
    if not isinstance(key, Const):
        mapping.keys[plain] = key


def is_row_position(key: Value) -> bool:
    lin = number(key)
    return lin is not None and lin.in_loop


def as_array(run: Run, values: Seq) -> Data:
    """A list, as the array that it would make."""
    if values.timeline is not None:
        return as_data(values.timeline)
    data = as_data(values)
    length = values.filler
    if length is not None and not is_series(data):
        return data.but(rows=run.lengths.get(length) or Rows(ZERO, length, floating=True))
    is_several = len(values.items) > 1 or (not values.exact and data.flags & Trait.ORDERED)  # One item stands for all.
    if data.rows is not None and is_several:  # One series after another: time runs across.
        return data.flagged(Trait.WIDE | Trait.TRANSPOSED)
    return data if is_series(data) or not data.reads else data.flagged(Trait.WIDE)


def append(run: Run, target: Seq, value: Value, site: Site, *, timed: bool, block: bool = False) -> None:
    if timed and isinstance(value, Instance | Map | Seq) and not _waits(run, value):
        queued = depend(value, marked(guard_reads(run.guards), Mark.STATE)) if isinstance(value, Instance) else value
        run.change(target, fresh=(*target.fresh[1 - MAX_FRESH :], queued))
    if (
        timed
        and isinstance(value, Instance)
        and value.of
        and any(isinstance(v, Function) for v in value.of.names.values())
    ):
        run.change(target, items=(*target.items[-2:], value))  # Objects with behaviour are kept as samples.
        run.change(target, loose=True)
    elif timed:
        if target.folds is None and _is_a_fold(value):
            run.change(target, folds=(value, run.loops[-1]))  # Folds: ranges of rows, to be replayed.
        is_a_bar = (
            isinstance(value, Data) and value.kind is None and value.lin == run.loops[-1].now and bool(value.reads)
        )
        grow(
            run, target, as_data(value).but(name=Form.PICKED_ROWS) if is_a_bar else as_example(value), site, block=block
        )
        if is_a_bar and target.timeline is not None:  # Such numbers count from the first row, not the first pass.
            run.change(target, timeline=with_rows(target.timeline, Rows(floating=True)))
    elif len(target.items) < MAX_ITEMS:
        run.change(target, items=(*target.items, value))
        note_added(run, target)
        if run.sampling:
            run.change(target, loose=True)
    else:
        run.change(target, items=(*target.items[:-1], join(target.items[-1], value)))
        run.change(target, loose=True)


def _fields(record: Value) -> dict[Any, Value]:
    if isinstance(record, Seq):
        return dict(zip(record.fields or range(len(record.items)), record.items, strict=False))
    return record.attrs if isinstance(record, Instance) else record.entries if isinstance(record, Map) else {}


def _is_a_fold(value: Value) -> bool:
    """Ranges of rows, and no data."""
    if isinstance(value, Seq | Slice):
        return not as_data(value).reads
    parts = list(_fields(value).values())
    bounds = [each.hi if isinstance(each, Slice) else each for each in parts]
    return any(is_row_position(each or NONE) for each in bounds) and not as_data(Seq.of(parts)).reads


def _waits(run: Run, record: Value) -> bool:
    """It holds a bar or a date that the code tests, so it may lie in its queue until then."""
    dated = [name for name, each in _fields(record).items() if is_row_position(each)]
    fields = (rf"""[.'"]{re.escape(str(name))}\b""" for name in dated)
    tests = (rf"{field}\W* (?:[<>]|==)|(?:[<>]|==)=? \S*{field}" for field in fields)
    return any(isinstance(name, int) for name in dated) or any(map(run.source.matches, tests))


def is_a_queue(run: Run, value: Seq) -> bool:
    """The loop that fills it with records reads it too."""
    return bool(value.fresh) and bool(run.loops) and value in run.loops[-1].grown


def _fills_over_time(run: Run, target: Seq | Map) -> bool:
    return bool(run.loops) and target.born < run.loops[-1].tick


def extend(run: Run, target: Seq, added: Value, site: Site) -> None:
    timed = _fills_over_time(run, target)
    items = iterate(run, added, site)
    if isinstance(items, Items) and not (timed and isinstance(added, Data)):
        for item in items.values:
            append(run, target, under_guards(run, item, site.node), site, timed=timed)
        if not items.exact:
            run.change(target, loose=True)
    elif timed:
        append(run, target, added, site, timed=True, block=True)
    else:
        timeline = added.timeline if isinstance(added, Seq) else added
        if isinstance(timeline, Data | Frame):
            run.change(target, timeline=padded(timeline, filler_of(target), ZERO))


def filler_of(values: Seq) -> Lin:
    filler: Lin = values.filler or Lin(len(values.items))
    return filler


def padded(table: Data | Frame, before: Lin, after: Lin) -> Data | Frame:
    """Rows with filler put before and after them."""
    rows = table.rows
    if rows is None:
        return table
    wider = rows._replace(lo=rows.lo - before, hi=rows.hi + after)
    return map_columns(table, lambda data: data.but(rows=wider).flagged(Trait.ARRAY))


def add_lists(run: Run, left: Value, right: Value, site: Site) -> Value:
    made = left.copy() if isinstance(left, Seq) else None
    if made is None or made.timeline is not None:
        first = made.timeline if made is not None else left
        if isinstance(first, Data | Frame) and is_series(as_data(first)) and isinstance(right, Seq):
            return padded(first, ZERO, filler_of(right)) if right.timeline is None else first
        made = Seq.of((first or UNKNOWN,), exact=False)
    made.born = run.tick
    extend(run, made, right, site)
    return made


def repeat_list(values: Seq, count: Value) -> Value:
    times = constant(count)
    if isinstance(times, int) and 0 <= times * len(values.items) <= 12:
        return Seq.of(values.items * times)
    return Seq(values.items, filler=number(count) or Lin.symbol("$filler"))


def set_item(run: Run, owner: Seq | Map, key: Value, value: Value, site: Site, *, timed: bool = True) -> None:
    if isinstance(owner, Seq):
        position, items = constant(key), list(owner.items)
        if owner.timeline is not None and run.loops:
            grow(run, owner, value, site)
        elif isinstance(position, int) and owner.exact and -len(items) <= position < len(items):
            items[position] = value
            run.change(owner, items=tuple(items))
        else:
            run.change(owner, items=tuple(join(item, value) for item in items) or (value,))
        return
    position = number(key)
    if timed and run.loops and position is not None and any(position.weight(loop.cursor) for loop in run.loops):
        grow(run, owner, value, site, position)
        return
    plain = key_of(key)
    if not isinstance(key, Const):
        chooser = as_data(key)
        owner.keys[plain] = key
        if not (isinstance(key, Seq) and all(isinstance(item, Const) for item in key.items)):
            reads = () if chooser.flags & Trait.OPAQUE else chooser.reads
            is_a_pick = bool(reads and chooser.spelled) and isinstance(value, Data) and value.lin is not None
            if run.loops and reads and not chooser.spelled and _is_an_outcome(run, as_data(value)):
                run.loops[-1].tallies[owner] = site
            value = join(
                owner.entries.get(plain, value), depend(value, reads, Trait.SIGNAL if is_a_pick else Trait.NONE)
            )
            run.change(owner, loose=True)
    if len(owner.entries) >= MAX_ITEMS and plain not in owner.entries:  # One entry stands for all the rest.
        plain, value = UNKNOWN_KEY, join(owner.entries.get(UNKNOWN_KEY, value), value)
        run.change(owner, loose=True)
    if plain not in owner.entries:
        note_added(run, owner)
    run.write(owner.entries, plain, value)


def _is_an_outcome(run: Run, data: Data) -> bool:
    return any(read.cause and read.at.in_loop and read.at.exceeds(run.loops[-1].now) for read in data.reads)


def get_item(run: Run, owner: Seq | Map, key: Value, site: Site, default: Value | None = None) -> Value:
    chooser = as_data(key)
    reads = () if chooser.flags & Trait.OPAQUE else chooser.reads
    if owner.timeline is not None:
        timeline = map_columns(owner.timeline, lambda data: data.unflagged(Trait.TRANSPOSED))
        if isinstance(owner, Map) and not (is_row_position(key) or isinstance(chooser.kind, Clock)):
            return depend(timeline, reads)
        if isinstance(owner, Map) and number(key) is None and timeline.rows is not None:
            return to_dates(as_data(timeline), Rows()).but(rows=None)
        found = subscript(run, timeline, key, site, Via.POSITION)
        if isinstance(owner, Map) and isinstance(found, Data):
            return _as_recorded(found)
        return Seq(timeline=found) if isinstance(found, Frame) and found.rows is not None else found
    if isinstance(owner, Map):
        plain = key_of(key)
        if plain in owner.entries:
            return depend(owner.entries[plain], reads)
        if (
            isinstance(key, Const) and not any("{" in str(each) for each in (plain, *owner.entries))
        ) or not owner.entries:
            return _absent(run, owner, plain, default, site)
        return depend(join_all(owner.entries.values()), reads)
    if isinstance(key, Slice):
        lo, hi, step = (constant(part, ABSENT) if part else None for part in (key.lo, key.hi, key.step))
        known = owner.exact and step != 0
        if known and isinstance(lo, int | None) and isinstance(hi, int | None) and isinstance(step, int | None):
            return Seq.of(owner.items[lo:hi:step])
        if owner.ranked:
            return depend(Seq.of(owner.items, exact=False), best_of(run, owner.ranked, site).reads)
        return depend(replace(owner.copy(), loose=True), reads)
    position = constant(key)
    if owner.ranked and position in (0, -1):
        return chosen_item(run, owner.items, owner.ranked, site)
    if isinstance(position, int) and -len(owner.items) <= position < len(owner.items) and owner.filler is None:
        return owner.items[position]
    if is_series(chooser) and all(isinstance(item, Const) for item in owner.items):  # a look-up table, for each row
        return combine([chooser]).flagged(Trait.SIGNAL)
    return depend(join_all(owner.items), reads)


def _as_recorded(entry: Data) -> Data:
    """A price that was noted under a test was judged as a fill on that bar. To look it up again fills nothing."""
    if isinstance(entry.kind, Price) and entry.rows is None and any(read.marks & Mark.STATE for read in entry.reads):
        return entry.but(kind=entry.kind._replace(tick=0))
    return entry


def _absent(run: Run, owner: Map, key: Hashable, default: Value | None, site: Site) -> Value:
    factory = owner.factory
    if default is None and factory is not None:
        makes = factory.path if isinstance(factory, External) else ""
        made: Value = Seq.of(()) if makes == "builtins.list" else Map({}) if makes == "builtins.dict" else UNKNOWN
        if isinstance(factory, Function):
            made = run.engine.invoke(run, factory, [], {}, site.node)
        owner.entries[key] = made
        return made
    return default or opaque(str(key))


def chosen_item(run: Run, items: tuple[Value, ...], scores: Data, site: Site) -> Value:
    """The item with the best score."""
    chooser = best_of(run, scores, site) if scores.flags & Trait.SCORE or not scores.rows else scores
    return depend(join_all(items), chooser.reads)


def contains(run: Run, container: Value, item: Value, site: Site) -> Value:
    if (chosen := presence_of(run, container)) is not None and not _is_a_record(container):
        return chosen
    if isinstance(item, Const) and UNKNOWN_KEY not in text(item):
        if isinstance(container, Const) and isinstance(container.value, str) and isinstance(item.value, str):
            return Const(item.value in container.value)
        if isinstance(container, Map) and container.timeline is None:
            return (
                Const(item.value in container.entries)
                if item.value in container.entries or container.exact
                else UNKNOWN
            )
        if text(item).lower() == "close" and isinstance(container, Data) and container.kind == ENTITY:
            return Const(True)  # The columns of a table of prices.
        if isinstance(container, Seq):
            if any(constant(each, ABSENT) == item.value for each in container.items):
                return Const(True)
            return (
                Const(False)
                if container.exact and all(isinstance(each, Const) for each in container.items)
                else UNKNOWN
            )
        if isinstance(container, Frame):
            return Const(True) if item.value in container.cols else UNKNOWN
    held, sought = as_data(container), as_data(item)
    position = number(item)
    if isinstance(container, Data) and held.rows is not None and position is not None and position.is_current:
        # Whether this bar is among chosen rows, such as the peaks.
        reads = merge(held.reads, held.rows.picked)
        return Data(tuple(read.moved(read.at.replace(OWN_ROW, position)) for read in reads), None, None, Trait.SIGNAL)
    if isinstance(container, Map | Frame) or held.rows is not None:
        return UNKNOWN
    return Data(combine([held, sought]).reads, None, None, Trait.SIGNAL)


def _is_a_record(container: Value) -> bool:
    """All that it holds was written out together, so a test decided only whether there is one."""
    return isinstance(container, Map) and container.exact and len(container.entries) > 1


def is_outcome_name(run: Run, item: Value) -> bool:
    """A column that holds later values, met by a filter that cannot be decided: the filter may well remove it."""
    return text(item) in run.outcome_names


def list_method(owner: Seq, call: Call) -> Value:
    run, name, first = call.run, call.name, call.arg(0) or NONE
    if name in ("append", "add", "appendleft", "insert", "put", "put_nowait"):
        value = under_guards(run, call.args[-1] if call.args else NONE, call.site.node)
        append(run, owner, value, call.site, timed=_fills_over_time(run, owner))
    elif name in ("extend", "update"):
        extend(run, owner, first, call.site)
    elif name in ("remove", "discard"):
        run.change(owner, items=tuple(item for item in owner.items if key_of(item) != key_of(first)))
        note_added(run, owner)
    elif name == "clear":
        run.change(owner, items=(), fresh=())
    elif (name in ("popleft", "get", "get_nowait") or (name, constant(first)) == ("pop", 0)) and is_a_queue(run, owner):
        oldest = owner.fresh[0]
        run.change(owner, fresh=owner.fresh[1:])
        return oldest
    elif name in ("pop", "popleft", "get", "get_nowait"):
        return get_item(run, owner, (call.arg(0) or Const(-1)) if name == "pop" else Const(0), call.site)
    elif name == "index":
        scores = as_data(first)
        return best_of(run, scores, call.site) if scores.flags & Trait.SCORE else Data(lin=run.fresh(WIDTH))
    elif name in ("difference", "drop", "intersection"):
        others = {key_of(item) for item in (first.items if isinstance(first, Seq) else (first,))}
        kept = [item for item in owner.items if (key_of(item) in others) == (name == "intersection")]
        if not isinstance(first, Seq | Const):
            kept = [item for item in owner.items if text(item) not in run.outcome_names]
        return depend(
            Seq.of(kept, owner.exact), as_data(first).reads if not as_data(first).flags & Trait.OPAQUE else ()
        )
    elif name == "union":
        return add_lists(run, owner, first, call.site)
    elif name in ("_replace", "_asdict") and len(owner.fields) == len(owner.items):
        fields = _fields(owner) | call.kwargs
        return Map(fields) if name == "_asdict" else owner.holding(fields[each] for each in owner.fields)
    elif name == "count" and run.loops and owner.timeline is None:
        return Data(as_data(owner).reads, flags=Trait.SIGNAL) if as_data(owner).rows is None else UNKNOWN
    elif name in ("copy", "tolist", "to_list", "unique", "_replace", "astype", "sort_values"):
        return owner.holding(owner.items)
    elif name == "reverse" and owner.timeline is not None:
        run.change(owner, timeline=subscript(run, owner.timeline, Slice(None, None, Const(-1)), call.site))
    elif name == "sort" and (scores := keys_of(call, owner)).flags & Trait.SCORE:
        run.change(owner, ranked=scores)
    return UNKNOWN


def keys_of(call: Call, values: Seq) -> Data:
    """What a sort, `max` or `min` orders these items by."""
    key = call.arg(None, "key")
    return as_data(Seq.of(call.apply(key, item) for item in values.items) if key else values)


def dict_method(owner: Map, call: Call) -> Value:
    run, name, first = call.run, call.name, call.arg(0) or NONE
    if name in ("get", "pop", "setdefault", "__getitem__"):
        found = get_item(run, owner, first, call.site, call.args[1] if len(call.args) > 1 else NONE)
        if name == "pop" and not note_removed(run, owner, key_of(first)):
            run.write(owner.entries, key_of(first), ABSENT)
        elif name == "setdefault":
            set_item(run, owner, first, found, call.site)
        return found
    if name == "keys":
        return lazily(iterate(run, owner, call.site))
    if name in ("values", "items"):
        if owner.timeline is not None:
            values = Seq(timeline=owner.timeline)
            return (
                values
                if name == "values"
                else lazily(zipped(run, [iterate(run, owner, call.site), rows_of(run, owner.timeline)]))
            )
        pairs = [value if name == "values" else Seq.of((owner.key(key), value)) for key, value in owner.entries.items()]
        return Seq.of(pairs, owner.exact)
    if name == "update":
        first = call.apply(External("builtins.dict"), first) if isinstance(first, Seq) else first
        entries: dict[Hashable, Value] = dict(first.entries) if isinstance(first, Map) else {}
        for key, value in (entries | dict(call.kwargs.items())).items():
            run.write(owner.entries, key, under_guards(run, value, call.site.node))
        if call.args and not (isinstance(first, Map) and first.exact):
            run.change(owner, loose=True)
    if name == "popitem":
        return join_all(Seq.of((owner.key(key), value)) for key, value in owner.entries.items())
    if name == "copy":
        return owner.holding(dict(owner.entries))
    return UNKNOWN
