"""Functions and look-up tables applied to rows or columns."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    combine,
    map_columns,
    text,
    to_dates,
)
from holdwater.servers.code.analyser.domain.hazards import Tag
from holdwater.servers.code.analyser.domain.kinds import Clock, Outcome
from holdwater.servers.code.analyser.domain.linear import ONE, ROW
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import Site, merge
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Data,
    External,
    Frame,
    Function,
    Handle,
    Map,
    OneOf,
    Partial,
    Seq,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.libraries.reductions import reduction
from holdwater.servers.code.analyser.libraries.registry import METHODS, Table, method
from holdwater.servers.code.analyser.libraries.series import is_across
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.selecting import subscript
from holdwater.servers.code.analyser.operations.storing import matched_by_period


@method("apply map applymap map_elements map_batches transform agg aggregate")
def _apply(table: Table, call: Call) -> Value:
    what = call.arg(0, "func", "arg", "function") or UNKNOWN
    extra = call.arg(None, "args")
    args = extra.items if isinstance(extra, Seq) else ()
    kwargs = {
        k: v for k, v in call.kwargs.items() if k not in ("axis", "args", "raw", "result_type", "return_dtype", "func")
    }
    if text(what) in METHODS:
        return METHODS[text(what)](table, call.like(text(what), []))
    if isinstance(what, Seq) or (isinstance(what, Map) and call.name.startswith("agg")):
        return reduction(table, call.like("mean", []))
    if not isinstance(what, Function | Partial | OneOf | External | Handle):
        return _looked_up(as_data(table), what, call.site)
    rows = table.rows
    by_column = isinstance(table, Frame) or bool(table.flags & Trait.WIDE)
    if call.name in ("map_batches", "transform") or (
        by_column and call.name in ("apply", "agg") and not is_across(table, call, 1)
    ):
        return map_columns(table, lambda data: as_data(call.apply(what, data.unflagged(Trait.WIDE), *args, **kwargs)))
    # Row by row: the function sees one row, whose place in time is its own.
    row = map_columns(table, lambda data: data.but(rows=None, lin=ROW if isinstance(data.kind, Clock) else None))
    result = call.apply(what, row, *args, **kwargs)
    made = result if isinstance(result, Frame) else as_data(result)
    return map_columns(made, lambda data: data.but(rows=rows, lin=None).unflagged(Trait.OPAQUE))


def _looked_up(keys: Data, table: Value, site: Site) -> Data:
    """`keys.map(table)`."""
    found = as_data(matched_by_period(as_data(table), keys, site))
    if found.flags & Trait.OPAQUE and not found.flags & Trait.TIMED:
        return keys.but(kind=None)
    if keys.rows is not None and found.rows is not None and isinstance(keys.kind, Clock):
        if found.rows.early and keys.kind.lag.exceeds(found.rows.early.tag == Tag.RELEASE):
            return motion.shift(found, ONE, found.rows.early.site).but(rows=keys.rows)
        return to_dates(found, keys.rows).but(rows=keys.rows)
    kind = keys.kind if isinstance(keys.kind, Outcome) and not found.reads else None
    return Data(
        merge(keys.reads, found.reads),
        keys.rows,
        kind,
        keys.flags & ~Trait.OPAQUE | (Trait.NONE if found.reads else Trait.SIGNAL),
    )


@method("combine")
def _combine(table: Table, call: Call) -> Value:
    pair = [as_data(table), call.data(0, "other")]
    if not isinstance(work := call.arg(1, "func"), Function):
        return combine([pair[0], *call.operands()])
    return as_data(call.apply(work, *(each.but(rows=None) for each in pair))).but(rows=combine(pair).rows)


@method("pipe")
def _pipe(table: Table, call: Call) -> Value:
    return call.apply(call.args[0], table, *call.args[1:], **call.kwargs) if call.args else table


@method("asof")
def _asof(table: Table, call: Call) -> Value:
    return subscript(call.run, table, call.arg(0, "where") or UNKNOWN, call.site, Via.LABEL)
