"""How values combine as the operands of one operation."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import overload

from holdwater.servers.code.analyser.domain.columns import KEY_ROLES, RETURNS_FILE, named, role_of
from holdwater.servers.code.analyser.domain.handles import Model
from holdwater.servers.code.analyser.domain.kinds import Change, Clock, Decision, Kind, Label, Price, retime
from holdwater.servers.code.analyser.domain.linear import OWN_ROW, ROW, Lin, earlier_of, later_of
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, Cause, Period, Reads, Rows, merge, unfollowed_in
from holdwater.servers.code.analyser.domain.values import (
    SPELLED,
    UNKNOWN,
    UNKNOWN_KEY,
    Const,
    Data,
    Frame,
    Function,
    Handle,
    Instance,
    Map,
    OneOf,
    Seq,
    Slice,
    Trait,
    Value,
)

MANY_DECISIONS = 24
MAX_NESTING = 3
MAX_ITEMS = 64
_NUMBER = re.compile(r"\d+|(?<=.)\{[^{}]*\}")


def column(frame: Frame, name: str) -> Data:
    found = frame.cols.get(name)
    if found is None:
        found = _numbered_alike(frame, name) if frame.cols and not name.isalpha() else None
    if found is None and frame.rest is None and frame.rows and frame.rows.grain and role_of(name) in KEY_ROLES:
        found = named(Data(rows=frame.rows), name)  # What slow bars were grouped by is kept beside their figures.
    if found is None:
        found = named(frame.rest, name) if frame.rest is not None else as_data(frame).unflagged(Trait.WIDE)
    flags = found.flags & ~(Trait.ARRAY | Trait.INTERLEAVED) | frame.flags & (
        Trait.ARRAY | Trait.PICKED | Trait.INTERLEAVED
    )
    if found.rows is frame.rows and flags == found.flags:
        return found
    return found.but(rows=frame.rows, flags=flags)


def _numbered_alike(frame: Frame, name: str) -> Data | None:
    """A loop that made `fwd_1` to `fwd_30` was not followed for each, so the last stands for `fwd_5` too."""
    pattern = _NUMBER.sub("0", name)
    if "0" not in pattern:
        return None
    made = (data for other, data in reversed(frame.cols.items()) if _NUMBER.sub("0", str(other)) == pattern)
    return next((data for data in made if any(read.cause for read in data.reads)), None)


def map_columns(value: Data | Frame, change: Callable[[Data], Data]) -> Data | Frame:
    """Apply an operation on one column to each column of a table."""
    if isinstance(value, Data):
        return change(value)
    cols = {name: change(column(value, name)) for name in value.cols}
    rest = None
    if value.rest is not None:
        rest = change(value.rest.but(rows=value.rows, flags=value.rest.flags | value.flags & ~Trait.OPAQUE))
    sample = rest or next(iter(cols.values()), None) or change(Data(rows=value.rows))
    return Frame(cols, rest, sample.rows, value.flags & (Trait.ARRAY | Trait.PICKED) | sample.flags & Trait.OPAQUE)


def with_rows(value: Data | Frame, rows: Rows | None) -> Data | Frame:
    if isinstance(value, Data):
        return value.but(rows=rows)
    return Frame(dict(value.cols), value.rest, rows, value.flags)


def unstacked(value: Data | Frame) -> Data | Frame:
    """The same table, with nothing known of how its names are laid out."""
    layout = Trait.STACKED | Trait.INTERLEAVED
    if not value.flags & layout:
        return value
    if isinstance(value, Data):
        return value.unflagged(layout)
    return Frame(value.cols, value.rest, value.rows, value.flags & ~layout)


def as_data(value: Value | None, depth: int = 0) -> Data:
    """Everything that a value depends on, as one block."""
    if isinstance(value, Data):
        return value
    if isinstance(value, Const):
        return Data(lin=Lin(value.value)) if isinstance(value.value, int | float) else UNKNOWN
    if isinstance(value, Frame):
        return _block(value)
    if depth < MAX_NESTING:
        if isinstance(value, Seq | Map):
            parts = list(value.items if isinstance(value, Seq) else [*value.entries.values(), *value.keys.values()])
            if value.timeline is not None:
                return as_data(value.timeline)
            blocks = [as_data(part, depth + 1) for part in dict.fromkeys(parts) if not isinstance(part, Const)]
            return combine(blocks, common_kind(blocks))
        if isinstance(value, Slice):
            return combine([as_data(value.lo, depth + 1), as_data(value.hi, depth + 1)])
        if isinstance(value, Handle):
            return as_data(value.data, depth + 1)
    elif isinstance(value, Seq | Map | Handle):
        return combine([as_data(leaf) for leaf in _leaves(value)])
    return UNKNOWN


def _leaves(nested: Value) -> Iterator[Data | Frame]:
    """The data in containers of any depth, which may hold themselves."""
    seen, left = {nested}, [nested]
    while left:
        value = left.pop()
        parts: Iterable[Value | None] = ()
        if isinstance(value, Data | Frame):
            yield value
        elif isinstance(value, Seq | Map):
            parts = (value.timeline, *(value.items if isinstance(value, Seq) else value.entries.values()))
        elif isinstance(value, Handle):
            parts = (value.data,)
        fresh = [part for part in parts if part is not None and part not in seen]
        seen.update(fresh)
        left += fresh


def _block(frame: Frame) -> Data:
    rest = frame.rest
    if rest is not None and not frame.cols:
        flags = rest.flags | frame.flags | (Trait.NONE if rest.flags & Trait.OPAQUE else Trait.WIDE)
        kind = rest.kind
        if rest.name.startswith(RETURNS_FILE) and isinstance(kind, Price):  # Used whole, it has nothing else in it.
            kind, flags = Change(kind.at - 1, CLOSE, kind.at, tick=kind.tick), flags | Trait.TIMED
        return Data(rest.reads, frame.rows, kind, flags, rest.lin, rest.decisions, rest.name)
    parts = [part for part in frame.cols.values() if not isinstance(part.kind, Clock | Label)]
    parts = parts + ([rest] if rest is not None else []) or list(frame.cols.values())
    flags = frame.flags & ~Trait.OPAQUE | (Trait.WIDE if len(parts) > 1 else Trait.NONE)
    for part in parts:
        flags |= part.flags & Trait.INHERITED
    reads = merge(*(part.reads for part in parts))
    return Data(reads, frame.rows, common_kind(parts), flags, None, decisions_of(parts))


def common_kind(parts: Sequence[Data]) -> Kind:
    kinds = [part.kind for part in parts if part.reads or part.kind]
    if not kinds or any(type(kind) is not type(kinds[0]) for kind in kinds):
        return None
    first = kinds[0]
    if isinstance(first, Change):
        return first if all(isinstance(k, Change) and (k.start == first.start or k.earned) for k in kinds) else None
    return first


def decisions_of(parts: Iterable[Data]) -> tuple[Decision, ...]:
    decisions: tuple[Decision, ...] = ()
    for part in parts:
        if part.decisions and part.decisions is not decisions:
            decisions = tuple(dict.fromkeys(decisions + part.decisions))
    if len(decisions) <= MANY_DECISIONS:
        return decisions
    return tuple({each.likeness: each for each in decisions}.values())  # One stands for those that are judged alike.


def is_series(data: Data) -> bool:
    """Has rows, and is not merely something unknown that might have."""
    return data.rows is not None and (not data.flags & Trait.OPAQUE or bool(data.flags & Trait.TIMED))


def move(data: Data, by: Lin, cause: Cause | None = None) -> Data:
    """Each row takes the value from `by` rows later. `cause` is blamed for reads that then lead."""
    target = ROW + by
    reads = []
    for read in data.reads:
        if read.per_row:
            moved = read.moved(read.at + by)
            if cause is not None and not (read.cause and read.leads) and (moved.at - ROW).sign() != -1:
                moved = read.moved(moved.at, cause)
            read = moved
        reads.append(read)
    return Data(
        tuple(reads), data.rows, retime(data.kind, OWN_ROW, target), data.flags, None, data.decisions, data.name
    )


def offset_between(rows: Rows, target: Rows) -> Lin | None:
    """How much later `rows` are than `target`, when the two are lined up by position."""
    first = rows.lo - target.lo
    if rows.backwards or target.backwards or rows.shuffled or target.shuffled or first.is_untraced:
        return None
    if rows.base == target.base or rows.length == target.length or (rows.floating and not first.is_local):
        return first
    last = rows.hi - target.hi
    return last if last.is_local else None


def to_dates(data: Data, target: Rows) -> Data:
    """Slow or early-stamped rows as they stand once they are joined to other rows."""
    rows = data.rows
    if rows is None or rows.early is None or (target.grain == rows.grain and target.early is not None):
        return data
    wait = Lin.symbol("~" + (rows.early.tag or "period"))
    if target.daily and rows.grain == Period.DAY:  # A day's figure is known at that day's close.
        stored = (
            r.moved(r.at, rows.early) if r.at == ROW and r.source != BAR and not r.cause else r for r in data.reads
        )
        return data.but(reads=tuple(stored), rows=target)
    reads = tuple(
        read.moved(read.at + wait, rows.early) if read.at == ROW and read.phase and not read.leads else read
        for read in data.reads
    )
    return data.but(reads=reads, rows=target, kind=None if isinstance(data.kind, Price | Change) else data.kind)


def align(parts: list[Data]) -> tuple[list[Data], Rows | None]:
    """Line operands up on common rows: by label, or by position where one is a bare array."""
    dated = [(part, part.rows) for part in parts if part.rows is not None]
    if not dated:
        return parts, None
    rows = dated[0][1]
    if len(dated) == len(parts) and all(other is rows for _, other in dated):
        return parts, rows
    certain = [pair for pair in dated if is_series(pair[0])]
    if not certain and any(part.rows is None and _is_figure(part, rows) for part in parts):
        # Beside one bar's figure, something unknown is a number.
        return [_as_a_number(part) if part.rows is not None else part for part in parts], None
    dated = certain or dated
    rows = dated[0][1]
    by_position = any(part.flags & Trait.ARRAY or each.floating for part, each in dated)
    if by_position:
        anchored = [each for part, each in dated if not part.flags & Trait.ARRAY and not each.floating]
        candidates = anchored[:1] or [each for _, each in dated if not each.floating] or [rows]
        rows = candidates[0]
        for each in candidates[1:]:
            rows = each if each.lo.exceeds(rows.lo) else rows
    else:
        for _, each in dated[1:]:
            rows = _intersect(rows, each)
    lined = []
    for part in parts:
        if part.rows is None:
            part = _foreign_removed(part, rows)
        elif part.rows is not rows and is_series(part):
            if by_position and (part.flags & Trait.ARRAY or part.rows.floating):
                by = offset_between(part.rows, rows)
                part = move(part, by) if by is not None and (by.const or by.terms) else part
            elif part.rows is not None and part.rows.early and part.rows.grain != Period.DAY:
                part = to_dates(part, rows)
        lined.append(part)
    return lined, rows


def _as_a_number(unknown: Data) -> Data:
    return Data(unfollowed_in(unknown.reads), lin=unknown.lin)


def _is_figure(data: Data, rows: Rows) -> bool:
    """One bar's value, a score, or a statistic of other data than `rows`."""
    foreign = any(read.cause and read.cause.origin != rows.origin for read in data.reads)
    return foreign or bool(data.flags & Trait.SCORE) or any(read.at.is_current for read in data.reads)


def _intersect(first: Rows, second: Rows) -> Rows:
    if first is second or first == second:
        return first
    main = second if first.grain and not second.grain else first
    return main._replace(
        lo=later_of(first.lo, second.lo),
        hi=earlier_of(first.hi, second.hi),
        base=max(first.base, second.base),
        shuffled=first.shuffled or second.shuffled,
        picked=merge(first.picked, second.picked),
        scope=first.scope or second.scope,
    )


def _foreign_removed(figure: Data, rows: Rows) -> Data:
    """A statistic of one data set says nothing about the dates of another."""
    if not rows.origin or not any(read.cause and read.cause.origin not in ("", rows.origin) for read in figure.reads):
        return figure
    return figure.but(reads=tuple(r for r in figure.reads if not r.cause or r.cause.origin in ("", rows.origin)))


def combine(parts: list[Data], kind: Kind = None) -> Data:
    """The result of an operation that works row by row on these operands."""
    parts, rows = align(parts)
    return fuse(parts, rows, kind)


def fuse(parts: Sequence[Data], rows: Rows | None, kind: Kind = None) -> Data:
    flags, labelled, certain = Trait.NONE, False, rows is None
    for part in parts:
        flags |= part.flags
        if part.rows is not None:
            labelled = labelled or not part.flags & (Trait.ARRAY | Trait.OPAQUE)
            certain = certain or not part.flags & Trait.OPAQUE
    if rows is not None and not any(part.flags & Trait.WIDE and part.rows is not None for part in parts):
        flags &= ~Trait.WIDE
    if not certain and not any(part.flags & Trait.TIMED and part.rows is not None for part in parts):
        flags &= ~Trait.TIMED  # A statistic of a series does not make something unknown into a series.
    flags &= Trait.INHERITED | (Trait.NONE if labelled else Trait.ARRAY) | (Trait.NONE if certain else Trait.OPAQUE)
    return Data(merge(*[part.reads for part in parts]), rows, kind, flags, None, decisions_of(parts))


def picked_by(code: Value, reads: Reads) -> Value:
    """What a function gives back depends on whatever picked it."""
    if reads and isinstance(code, OneOf):
        return OneOf(tuple(picked_by(each, reads) for each in code.options))
    return replace(code, chosen=merge(code.chosen, reads)) if reads and isinstance(code, Function) else code


@overload
def depend(value: Data, reads: Reads, flags: Trait = ..., depth: int = ...) -> Data: ...
@overload
def depend(value: Value, reads: Reads, flags: Trait = ..., depth: int = ...) -> Value: ...
def depend(value: Value, reads: Reads, flags: Trait = Trait.NONE, depth: int = 0) -> Value:
    """`value`, now also depending on `reads`."""
    if not reads and not flags:
        return value
    if isinstance(value, Const):
        if value.value is None:
            return value
        name = value.value if isinstance(value.value, str) else ""
        return Data(reads, None, None, flags | Trait.SIGNAL, as_data(value).lin, (), name and SPELLED + name)
    if isinstance(value, Data | Frame):
        return map_columns(value, lambda data: data.but(reads=merge(data.reads, reads), flags=data.flags | flags))
    if isinstance(value, Function | OneOf) and not depth:
        return picked_by(value, tuple(read for read in reads if read.at.is_current))
    if depth < MAX_NESTING:
        if isinstance(value, Seq) and value.timeline is None:
            changed = {item: depend(item, reads, flags, depth + 1) for item in dict.fromkeys(value.items)}
            return value.holding(changed[item] for item in value.items)
        if isinstance(value, Map) and value.timeline is None:
            entries = {key: depend(item, reads, flags, depth + 1) for key, item in value.entries.items()}
            return value.holding(entries)
        if isinstance(value, Model):
            return replace(value, chosen=merge(value.chosen, reads))
        if isinstance(value, Instance) and depth == 0 and len(value.attrs) < MAX_ITEMS:
            attrs = {key: depend(item, reads, flags, MAX_NESTING - 1) for key, item in value.attrs.items()}
            return Instance(value.of, attrs)
    return value


def number(value: Value | None) -> Lin | None:
    """The value as a count or position, if it can be one."""
    if isinstance(value, Const):
        return Lin(value.value) if isinstance(value.value, int | float) else None
    if isinstance(value, Frame):
        return value.rest.lin if value.rest is not None and not value.cols else None
    return value.lin if isinstance(value, Data) else None


def constant(value: Value | None, default: object = None) -> object:
    return value.value if isinstance(value, Const) else default


def text(value: Value | None) -> str:
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else ""


def key_of(value: Value, depth: int = 0) -> Hashable:
    """A dictionary key or column name. What is unknown gets a placeholder in braces."""
    if isinstance(value, Const):
        key: Hashable = value.value
        return key
    if isinstance(value, Seq) and value.exact and depth < 2:
        return tuple(key_of(item, depth + 1) for item in value.items)
    data = as_data(value) if isinstance(value, Data | Frame) else UNKNOWN
    if data.spelled:
        return data.spelled
    return "{" + (data.name or (repr(data.lin) if data.lin else "?")) + "}"


def names_in(value: Value | None) -> list[str] | None:
    """Column names, if all of them are known."""
    items = value.items if isinstance(value, Seq) else () if value is None else (value,)
    keys = [key_of(item) for item in items]
    if any(key == UNKNOWN_KEY for key in keys) or (isinstance(value, Seq) and value.timeline is not None):
        return None
    if isinstance(value, Data | Frame) and not as_data(value).spelled:
        return None
    return [str(key) for key in keys]
