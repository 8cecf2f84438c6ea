"""Building and reshaping pandas frames."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.columns import named, role_of, runs_through_time
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    combine,
    constant,
    depend,
    is_series,
    key_of,
    map_columns,
    names_in,
    text,
    unstacked,
    with_rows,
)
from holdwater.servers.code.analyser.domain.handles import Indexer
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import ENTITY, Clock, Span, Unit
from holdwater.servers.code.analyser.domain.linear import Lin
from holdwater.servers.code.analyser.domain.run import ABSENT, Call, Run
from holdwater.servers.code.analyser.domain.timing import Rows, Site, merge, not_followed
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    SPELLED,
    UNKNOWN,
    Const,
    Data,
    External,
    Form,
    Frame,
    Function,
    Map,
    Seq,
    Slice,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.libraries import warm_up
from holdwater.servers.code.analyser.libraries.filters import Indicators
from holdwater.servers.code.analyser.libraries.frameworks import VectorbtAccessor
from holdwater.servers.code.analyser.libraries.outside import as_bars
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import METHODS, Table, function, method, package, short_name
from holdwater.servers.code.analyser.libraries.stamping import indexed, reindexed
from holdwater.servers.code.analyser.libraries.unknown import unlisted
from holdwater.servers.code.analyser.operations.iteration import column_names
from holdwater.servers.code.analyser.operations.lengths import how_many
from holdwater.servers.code.analyser.operations.motion import reduce
from holdwater.servers.code.analyser.operations.selecting import (
    columns,
    index_of,
    rows_by,
    subscript,
    without_outcomes,
)
from holdwater.servers.code.analyser.operations.storing import as_record, keyed, onto, set_column, store
from holdwater.shared.i18n import say

MAX_PATTERN = 200
DESCRIPTIONS = word_set("strides empty ndim dtype dtypes width freq tz is_monotonic_increasing")
ATTRS = "<attrs>"  # pandas hands `attrs` on from table to table, so one store stands for all
ATTRIBUTES = frozenset(("loc", "iloc", "at", "iat", "index", "shape", "size", "T", "values", "columns"))


def attribute(run: Run, table: Table, name: str, site: Site) -> Value | None:
    if name in ("loc", "at", "ix", "iloc", "iat"):
        return Indexer(table, Via.POSITION if name in ("iloc", "iat") else Via.LABEL)
    if name in ("values", "array"):
        return METHODS["to_numpy"](table, Call(run, "to_numpy", [], {}, site))
    if name == "index":
        return index_of(table)
    if name == "columns":
        if isinstance(table, Frame) and table.cols:
            return column_names(table)
        return Data(
            tuple(read for read in as_data(table).reads if read.hazard == Hazard.SURVIVORS), None, ENTITY, Trait.WIDE
        )
    if name == "shape":
        return Seq((how_many(run, table, site), Data(lin=Lin.symbol("$columns"))), loose=True)
    if name in ("size", "height"):
        return how_many(run, table, site)
    if name == "empty" and (count := how_many(run, table, site)).reads:
        return count.but(lin=None)
    if name == "attrs":
        return run.saved.get(ATTRS, UNKNOWN)
    if name == "T":
        return _transpose(table)
    if name in DESCRIPTIONS:
        return UNKNOWN
    if name in ("Index", "name") and table.rows is None and isinstance(table, Frame):
        at = next((read.at for read in as_data(table).reads if read.at.is_current and not read.cause), None)
        return Data(kind=Clock(), lin=run.loops[-1].now if run.loops else at)
    if name == "str" and isinstance(table, Data) and isinstance(table.kind, Clock):
        return table.but(name=Form.TEXT)
    if name == "ta":
        return Indicators(table)
    if name == "vbt":
        return VectorbtAccessor(table)
    if name in ("plot", "style"):
        run.facts.excused.update(read.cause.site for read in as_data(table).reads if read.cause)
        return External("matplotlib.axes")
    return table if name in ("str", "cat", "real", "s", "df") else None


def _transpose(table: Table) -> Table:
    if table.rows is None:
        return table
    if isinstance(table, Frame) and table.cols and not table.flags & Trait.ARRAY:
        table = as_data(table)
    if isinstance(table, Frame):
        rest = table.rest.unflagged(Trait.TRANSPOSED) if table.rest else None
        flags = (
            table.flags ^ Trait.TRANSPOSED if not (table.rest and table.rest.flags & Trait.TRANSPOSED) else table.flags
        )
        return Frame(dict(table.cols), rest, table.rows, flags)
    return table.but(flags=table.flags ^ Trait.TRANSPOSED) if table.flags & Trait.WIDE else table


@method("transpose")
def _transpose_method(table: Table, call: Call) -> Value:
    return _transpose(table)


def renamed_in_order(table: Table, names: Value) -> Table:
    """`table.columns = names`."""
    listed = names_in(names) if isinstance(names, Seq) else None
    if not listed:
        return table
    if isinstance(table, Data):
        labels = {name: named(Data(rows=table.rows), name) for name in listed[:-1]}  # from an index that was reset
        kept = {name: data for name, data in labels.items() if isinstance(data.kind, Clock) or data.kind == ENTITY}
        return Frame(dict.fromkeys(listed, table.unflagged(Trait.WIDE)) | kept, None, table.rows)
    given = [name for name in listed if "{other}" not in name.lower()]
    if table.cols and len(given) >= len(table.cols):
        return Frame(
            dict(zip(given[-len(table.cols) :], table.cols.values(), strict=True)), table.rest, table.rows, table.flags
        )
    return table


@function("pandas polars", "Series Index")
def _series(call: Call) -> Value:
    value = call.arg(0, "data")
    if call.name.startswith("polars") and text(value):
        value = call.arg(1, "values")
    data, labels = as_data(as_table(call, value)), call.data(1, "index")
    name = text(call.arg(None, "name"))
    if labels.rows is None or not (is_series(labels) or isinstance(labels.kind, Clock)):
        reads = merge(data.reads, () if labels.flags & Trait.OPAQUE else labels.reads)
        if value is None and not call.kwargs.get("index"):
            return Data(rows=Rows(floating=True))
        return data.but(reads=reads, lin=None).flagged(Trait.NONE if data.rows else Trait.WIDE)
    rows = keyed(labels.rows, labels.kind, call.site) if isinstance(labels.kind, Clock) else labels.rows
    placed = onto(call.run, data, rows, call.site)
    return placed.but(rows=rows, lin=None, name=SPELLED + name if name else "").unflagged(
        Trait.ARRAY | Trait.OPAQUE | Trait.SIZED | Trait.WIDE
    )


@function("pandas polars", "DataFrame LazyFrame from_dict from_records from_pandas from_dicts")
def _frame(call: Call) -> Value:
    run, value = call.run, call.arg(0, "data")
    labels, names = call.data(1, "index"), call.arg(2, "columns", "schema")
    rows = labels.rows if is_series(labels) or isinstance(labels.kind, Clock) else None
    if isinstance(value, Map) and value.timeline is None:
        frame = Frame({}, None, rows)
        for key, item in value.entries.items():
            set_column(run, frame, str(key), as_table(call, item), call.site)
        return frame
    if isinstance(value, Seq) and value.timeline is None and value.items and not is_series(as_data(value)):
        record = join_all(as_record(item) for item in value.items)
        made = renamed_in_order(record, names) if isinstance(record, Frame) and names else record
        return made if value.exact else as_bars(run, made)
    table = as_table(call, value)
    if value is None or isinstance(value, Const):
        blank = dict.fromkeys(names_in(names) or (), UNKNOWN) if isinstance(names, Seq) and names.exact else {}
        chosen = (
            Data(as_data(names).reads, rows, flags=Trait.WIDE | Trait.GAPPY)
            if names is not None and not blank
            else None
        )
        return Frame(blank, chosen, rows or Rows(floating=True))
    if rows is not None:
        table = map_columns(table, lambda data: onto(run, data, rows, call.site).but(rows=rows))
    if isinstance(value, Map) and text(call.arg(None, "orient")) == "index":
        table = map_columns(table, lambda data: data.unflagged(Trait.TRANSPOSED))
    table = renamed_in_order(table, names) if names is not None else table
    if isinstance(table, Data):
        return Frame(
            {},
            table.unflagged(Trait.ARRAY if rows else Trait.NONE),
            table.rows,
            table.flags & (Trait.OPAQUE | Trait.TRANSPOSED),
        )
    return Frame(dict(table.cols), table.rest, table.rows, table.flags & ~Trait.ARRAY)


def as_frame(table: Table) -> Frame:
    if isinstance(table, Frame):
        return Frame(dict(table.cols), table.rest, table.rows, table.flags)
    name = table.spelled or table.name.rpartition(".")[2]
    if name and not table.flags & (Trait.WIDE | Trait.OPAQUE) and name != Form.LIST:
        return Frame({name: table}, None, table.rows)
    return Frame({}, table, table.rows, table.flags & Trait.OPAQUE)


@method("assign")
def _assign(table: Table, call: Call) -> Value:
    frame = as_frame(table)
    for name, value in call.kwargs.items():
        made = call.apply(value, frame) if isinstance(value, Function) else value
        set_column(call.run, frame, name, warm_up.by_number(made, frame.rows, call.site), call.site)
    return frame


@method("insert")
def _insert(table: Table, call: Call) -> Value:
    if isinstance(table, Frame):
        position, earlier = constant(call.arg(0, "loc")), list(table.cols.items())
        set_column(
            call.run, table, str(key_of(call.arg(1, "column") or UNKNOWN)), call.arg(2, "value") or NONE, call.site
        )
        if isinstance(position, int):  # Among a file's own columns, it comes before all that the code added.
            for name, data in earlier[position if table.rest is None else 0 :]:
                call.run.write(table.cols, name, ABSENT)
                call.run.write(table.cols, name, data)
    return NONE


@method("pop")
def _pop(table: Table, call: Call) -> Value:
    name = text(call.arg(0))
    if not isinstance(table, Frame) or not name:
        return table
    found = column(table, name)
    call.run.write(table.cols, name, ABSENT)
    return found


@method("get get_column xs")
def _get(table: Table, call: Call) -> Value:
    key, default = call.arg(0) or UNKNOWN, call.arg(1)
    if table.flags & Trait.OPAQUE and isinstance(default, Const) and isinstance(default.value, bool | str):
        return default  # A setting: read as it is when it is not given.
    return subscript(
        call.run, table, key, call.site, Via.LABEL if call.name == "xs" and not text(key) else Via.BRACKETS
    )


@method("drop")
def _drop(table: Table, call: Call) -> Value:
    names = call.arg(None, "columns")
    first = Seq.of(call.args) if len(call.args) > 1 and all(map(text, call.args)) else call.arg(0, "labels", "index")
    labels = as_data(first)
    if names is None and (constant(call.arg(1, "axis")) in (1, "columns") or any(names_in(first) or ())):
        names = first
    if names is None:
        if labels.rows is None or table.rows is None:
            return table
        other = labels.rows
        span = (
            Span(None, None, other.shuffled)
            if other.shuffled
            else Span(other.hi, None)
            if other.lo == table.rows.lo
            else None
        )
        return (
            rows_by(call.run, table, Data(kind=span), call.site, Via.BRACKETS)
            if (span and other.hi != table.rows.hi) or other.shuffled
            else table
        )
    chosen = tuple(read for read in as_data(names).reads if read.cause)
    if not isinstance(table, Frame):
        return depend(table, chosen)
    listed = names_in(names)
    if listed is None or any("{" in name and name not in table.cols for name in listed):
        table = without_outcomes(table)
    kept = {name: data for name, data in table.cols.items() if name not in (listed or ())}
    return depend(Frame(kept, table.rest, table.rows, table.flags), chosen)


@method("filter")
def _filter(table: Table, call: Call) -> Value:
    like, pattern = text(call.arg(None, "like")), text(call.arg(None, "regex"))
    first = call.arg(0, "items")
    if text(first) and isinstance(table, Frame):  # polars: a column of booleans
        return rows_by(call.run, table, column(table, text(first)), call.site, Via.BRACKETS)
    if first is not None:
        return subscript(call.run, table, first, call.site)
    if not isinstance(table, Frame):
        return table
    # Only plain patterns are run: one from the code under review could take any time.
    if not like and not pattern:
        return without_outcomes(table)
    if not like and (len(pattern) > MAX_PATTERN or re.search(r"\)[*+{]|(?:[*+?{].*){4}", pattern)):
        some = without_outcomes(table)
        mark = not_followed(
            call.site, say("it is not known whether this pattern picks the columns that hold later values")
        )
        return some if len(some.cols) == len(table.cols) else depend(some, (mark,))
    try:
        kept = {
            name: data for name, data in table.cols.items() if (like in name if like else re.search(pattern, name[:60]))
        }
    except re.error:
        return without_outcomes(table)
    return Frame(kept, None if kept else table.rest, table.rows, table.flags)


@method("select_dtypes")
def _select_dtypes(table: Table, call: Call) -> Value:
    return with_rows(table, table.rows)


@method("rename add_prefix add_suffix")
def _rename(table: Table, call: Call) -> Value:
    mapping = call.arg(0, "columns", "mapper", "prefix", "suffix")
    if isinstance(table, Data):
        return table.but(name=SPELLED + text(mapping)) if text(mapping) and call.name == "rename" else table
    cols = {}
    for name, data in table.cols.items():
        if call.name != "rename":
            name = text(mapping) + name if call.name == "add_prefix" else name + text(mapping)
        elif isinstance(mapping, Map):
            name = str(key_of(mapping.entries[name])) if name in mapping.entries else name
        elif isinstance(mapping, External):
            name = getattr(name, mapping.path.rpartition(".")[2], name.strip)()
        elif mapping is not None:
            name = text(call.apply(mapping, Const(name))) or name
        cols[name] = data
    if isinstance(mapping, Map) and table.rest is not None:
        for old, new in mapping.entries.items():
            if isinstance(old, str) and old not in table.cols and role_of(old) and text(new):
                cols[text(new)] = column(table, old)
    return Frame(cols, table.rest, table.rows, table.flags)


def key_columns(table: Table, keys: Value | None) -> list[Data]:
    """The columns that a list of names or series stands for."""
    items = keys.items if isinstance(keys, Seq) else () if keys is None else (keys,)
    frame = table if isinstance(table, Frame) else Frame({}, table.but(name=table.name or "index"), table.rows)
    return [
        column(frame, str(key_of(item))) if isinstance(item, Const) or not is_series(as_data(item)) else as_data(item)
        for item in items
    ]


def _keyed_by(table: Table, keys: Value | None, site: Site) -> Table:
    for key in key_columns(table, keys):
        if isinstance(key.kind, Clock):
            return indexed(table, key.kind, site)
    return table


@method("set_index")
def _set_index(table: Table, call: Call) -> Value:
    keys = call.arg(0, "keys")
    if isinstance(keys, Data) and keys.rows is not None and table.rows is not None and table.rows.floating:
        return reindexed(call.run, table, keys, call.site)
    result = _keyed_by(unstacked(table), keys, call.site)
    if isinstance(result, Frame) and result.rows is not None and result.rows.floating and isinstance(keys, Const):
        return with_rows(result, result.rows._replace(floating=False))
    return with_rows(result, result.rows)


@method("reset_index with_row_index with_row_count")
def _reset_index(table: Table, call: Call) -> Value:
    name = text(call.arg(None, "name"))
    if isinstance(table, Data) and name:
        return Frame({name: table}, Data(rows=table.rows), table.rows)
    return warm_up.renumbered(table) if call.name == "reset_index" else with_rows(table, table.rows)


@method("pivot pivot_table")
def _pivot(table: Table, call: Call) -> Value:
    result = _keyed_by(table, call.arg(None, "index"), call.site)
    values = call.arg(None, "values")
    picked = as_data(columns(call.run, result, values, call.site) if values is not None else result)
    keys = key_columns(table, call.arg(None, "index"))
    if (
        (
            keys
            and picked.rows is not None
            and not any(isinstance(key.kind, Clock) and key.kind.unit != Unit.CYCLE for key in keys)
        )
        and call.name == "pivot_table"
        and all(map(runs_through_time, keys))
    ):
        return reduce(call.run, picked, "pivot_table", call.site).flagged(Trait.WIDE)
    return widened(picked)


def widened(data: Data) -> Data:
    """Long rows as one column for each name. What picked the rows now picks the cells."""
    rows = data.rows
    if rows is None:
        return data.flagged(Trait.WIDE)
    reads = merge(data.reads, tuple(read for read in rows.picked if read.cause))
    return data.but(reads=reads, rows=rows._replace(picked=(), backwards=False), name="").flagged(
        Trait.WIDE, Trait.OPAQUE
    )


@method("unstack")
def _unstack(table: Table, call: Call) -> Value:
    return widened(table) if isinstance(table, Data) else table


@method("stack melt unpivot")
def _stack(table: Table, call: Call) -> Value:
    data = as_data(table).unflagged(Trait.WIDE)
    if call.name == "stack":
        return data
    return Frame({text(call.arg(None, "value_name")) or "value": data}, Data(rows=data.rows), data.rows)


@method("update")
def _update(table: Table, call: Call) -> Value:
    node = call.site.node
    if (
        isinstance(table, Data)
        and is_series(table)
        and isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
    ):
        call.run.engine.assign(
            call.run,
            node.func.value,
            store(call.run, table, Slice(None, None), combine([table, call.data(0)]), call.site),
        )
    if isinstance(table, Frame) and isinstance(other := call.arg(0), Frame):
        for name in other.cols:
            store(call.run, table, Const(name), combine([column(table, name), column(other, name)]), call.site)
    return NONE


@method(
    """to_excel info to_latex to_clipboard glimpse is_sorted has_nulls
    first_valid_index is_empty memory_usage equals format
    debug warning error exception write step zero_grad train compile summary"""
)
def _no_data(table: Table, call: Call) -> Value:
    return UNKNOWN


@package("pandas")
def _as_method(call: Call) -> Value:
    """A function that does what the method of the same name does."""
    name = short_name(call)
    if name in METHODS and call.args:
        return METHODS[name](as_table(call, call.args[0]), call.like(name, call.args[1:]))
    if name.startswith("rolling_") and call.args:
        return METHODS["rolling_mean"](as_table(call, call.args[0]), call.like(name, call.args[1:]))
    if name == "get_dummies" and call.args:
        sides = call.args[0]
        if isinstance(sides, Data) and sides.flags & Trait.SIGNAL and is_series(sides):
            return Frame(dict.fromkeys(("-1", "0", "1"), sides), sides, sides.rows)
        return sides
    return combine(call.operands()) if re.match("[A-Z]|is_|from_|assert_|infer_", name) else unlisted(call)
