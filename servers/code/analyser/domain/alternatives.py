"""How values combine as alternatives from two branches. What either one reads ahead is kept."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from holdwater.servers.code.analyser.domain.flow import MAX_NESTING, as_data, decisions_of, depend, is_series
from holdwater.servers.code.analyser.domain.kinds import Change
from holdwater.servers.code.analyser.domain.timing import Cause, Site, merge, not_followed
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Count,
    Data,
    External,
    Frame,
    Function,
    Handle,
    Instance,
    Map,
    Module,
    OneOf,
    Partial,
    Seq,
    Trait,
    Value,
)
from holdwater.shared.i18n import say

_BEHAVING = (Instance, Function, Partial, Class, OneOf, External, Module)
MAX_JOINED_DEPTH = 12


def join(first: Value, second: Value, depth: int = 0) -> Value:
    """A value that may be either. Where only one can be kept and neither reads further, it is `second`, the newer."""
    if first is second:
        return first
    if isinstance(first, Const):
        if isinstance(second, Const) and first.value == second.value:
            return first
        if first.value is None and isinstance(second, Const):
            return UNKNOWN
        if not isinstance(second, Const | Data):
            return second
    elif isinstance(second, Const) and not isinstance(first, Data):
        return first
    if isinstance(first, Const | Data) and isinstance(second, Const | Data):
        return _join_counts(first, second) or join_data(as_data(first), as_data(second))
    if isinstance(first, Frame) and isinstance(second, Frame):
        return _join_frames(first, second)
    if isinstance(first, Data | Frame) and isinstance(second, Data | Frame):
        frame, data = (first, second) if isinstance(first, Frame) else (second, first)
        assert isinstance(frame, Frame) and isinstance(data, Data)
        return _instead(frame, data) if frame.cols or not data.reads else join_data(as_data(first), as_data(second))
    if depth < MAX_NESTING or (depth < MAX_JOINED_DEPTH and _lost(second, first)):
        if isinstance(first, Seq) and isinstance(second, Seq):
            return _join_lists(first, second, depth)
        if isinstance(first, Map) and isinstance(second, Map):
            return first.united(second, _join_entries(first.entries, second.entries, depth))
        if isinstance(first, Instance) and isinstance(second, Instance) and _times_differently(first, second):
            return Instance(second.of, _join_entries(first.attrs, second.attrs, depth + MAX_NESTING))
    if isinstance(first, _BEHAVING) and isinstance(second, _BEHAVING):
        return _either(first, second)
    if isinstance(second, Data | Frame) and not is_series(as_data(second)):
        return _instead(first, second)
    if isinstance(second, Seq | Map) and isinstance(first, Data | Frame) and not as_data(second).reads:
        return first
    return _instead(second, first)


def _join_counts(first: Const | Data, second: Const | Data) -> Count | None:
    ends: list[int] = []
    for value in (first, second):
        if isinstance(value, Count):
            ends += (value.least, value.most)
        elif isinstance(value, Const) and type(value.value) is int:
            ends.append(value.value)
        else:
            return None
    return Count(min(ends), max(ends))


def _join_entries(first: dict[Any, Value], second: dict[Any, Value], depth: int) -> dict[Any, Value]:
    entries = dict(first)
    for key, item in second.items():
        entries[key] = join(entries[key], item, depth + 1) if key in entries else item
    return entries


def _causes(value: Value) -> dict[Site, Cause]:
    found = {read.cause.site: read.cause for read in as_data(value).reads if read.cause}
    return found | {cause.site: cause for cause in value.causes()} if isinstance(value, Handle) else found


def _lost(kept: Value, dropped: Value) -> Cause | None:
    """Something that makes `dropped` read other rows, and that `kept` does not have."""
    causes = _causes(dropped)
    own = _causes(kept) if causes else {}
    return next((cause for site, cause in causes.items() if site not in own), None)


def _instead(kept: Value, dropped: Value) -> Value:
    """Of two values that cannot be made one, that which reads ahead. If both do, the loss is marked."""
    lost = _lost(kept, dropped)
    if lost is None:
        return kept
    if not _lost(dropped, kept):
        return dropped
    return depend(kept, (not_followed(lost.site, say("the result meets a value of another shape after a branch")),))


def _times_differently(first: Instance, second: Instance) -> bool:
    """Two objects of a class, of which the older reads further or holds a lag that the newer lacks."""
    for name, old in first.attrs.items() if first.of is second.of else ():
        new = second.attrs.get(name, NONE)
        if isinstance(old, Const) and isinstance(new, Const):
            if type(old.value) is int and type(new.value) is int and old.value <= 0 < new.value:
                return True
        elif old is not new and isinstance(old, Data | Frame | Handle) and _lost(new, old):
            return True
    return False


def _either(first: Value, second: Value) -> Value:
    """Code that behaves differently stays apart. Of objects of one class, the more recent stands for all."""
    options = (each for value in (first, second) for each in (value.options if isinstance(value, OneOf) else (value,)))
    distinct = {_behaviour(each): each for each in options}
    return OneOf(tuple(distinct.values())) if len(distinct) > 1 else second


def _behaviour(value: Value) -> object:
    if isinstance(value, Partial):
        return _behaviour(value.function)
    if isinstance(value, Instance):
        return value.of and (value.of.node, "instance")
    if isinstance(value, External | Module):
        return value.path
    return value.node if isinstance(value, Function | Class) else value


def join_all(values: Iterable[Value]) -> Value:
    result: Value | None = None
    for value in values:
        result = value if result is None else join(result, value)
    return result or UNKNOWN


def join_data(first: Data, second: Data) -> Data:
    if first is second:
        return first
    main = second if is_series(second) or not is_series(first) else first
    other = first if main is second else second
    rows = main.rows
    if rows is not None and other.rows is not None and other.reads and not main.reads:
        rows = other.rows
    if rows is not None and other.rows is not None and is_series(other) and other.rows.lo.exceeds(rows.lo):
        rows = other.rows  # The narrower rows: a leak must show on both paths' data to be certain.
    kind = main.kind or other.kind
    if isinstance(other.kind, Change) and other.kind.earned and not isinstance(kind, Change):
        kind = other.kind
    lin = first.lin if first.lin == second.lin else None
    if lin is None:  # A remembered bar number: the most recent one stands for it.
        lin = next((each for each in (second.lin, first.lin) if each is not None and each.in_loop), None)
    flags = main.flags | other.flags & Trait.INHERITED
    name = main.name if main.name == other.name or (main.flags & other.flags & Trait.OPAQUE) else ""
    return Data(merge(first.reads, second.reads), rows, kind, flags, lin, decisions_of((first, second)), name)


def _join_frames(first: Frame, second: Frame) -> Frame:
    if first.rest is None and not first.cols:
        return second
    if second.rest is None and not second.cols:
        return first
    cols = dict(first.cols)
    for name, data in second.cols.items():
        cols[name] = join_data(cols[name], data) if name in cols else data
    rest = join_data(first.rest, second.rest) if first.rest and second.rest else first.rest or second.rest
    if rest is not None and not rest.name and first.rest and second.rest:
        rest = rest.but(name=second.rest.name or first.rest.name)
    rows = second.rows or first.rows
    if first.rows is not None and rows is not None and first.rows.lo.exceeds(rows.lo):
        rows = first.rows
    return Frame(cols, rest, rows, second.flags)


def _join_lists(first: Seq, second: Seq, depth: int) -> Seq:
    if first.timeline is not None or second.timeline is not None:
        if first.timeline is None or second.timeline is None or not _lost(second, first):
            return first if second.timeline is None else second
        both = join(first.timeline, second.timeline)
        return replace(second, timeline=both) if isinstance(both, Data | Frame) else second
    if len(first.items) == len(second.items):
        pairs = list(zip(first.items, second.items, strict=True))
        joined = {pair: join(*pair, depth + 1) for pair in dict.fromkeys(pairs)}
        items = tuple(joined[pair] for pair in pairs)
        made = replace(second.holding(items), loose=first.loose or second.loose, ranked=second.ranked or first.ranked)
    else:
        made = Seq.of(dict.fromkeys(first.items + second.items), exact=False)
    made.chosen = merge(first.chosen, second.chosen)
    return made
