"""Group-bys and resampling. What a group's statistic can see depends on what the key is."""

from __future__ import annotations

import re

from holdwater.servers.code.analyser.domain.columns import role_of, runs_through_time
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    combine,
    constant,
    depend,
    key_of,
    map_columns,
    text,
    unstacked,
    with_rows,
)
from holdwater.servers.code.analyser.domain.kinds import ENTITY, PRESENCE, Change, Clock, Label, Outcome
from holdwater.servers.code.analyser.domain.linear import ONE, REST_OF_PERIOD, Lin
from holdwater.servers.code.analyser.domain.timing import Cause, Reads, Rows, Site, merge
from holdwater.servers.code.analyser.domain.values import (
    GAPPY,
    OPAQUE,
    PARTIAL,
    STANCE,
    UNKNOWN,
    WIDE,
    Const,
    Data,
    External,
    Frame,
    Function,
    Handle,
    Map,
    Partial,
    Seq,
    Value,
)
from holdwater.servers.code.analyser.engine.iteration import Bars, Items, Iteration
from holdwater.servers.code.analyser.engine.state import Call, Run
from holdwater.servers.code.analyser.libraries.frames import key_columns
from holdwater.servers.code.analyser.libraries.registry import (
    METHODS,
    Table,
    function,
    handle,
    handle_attribute,
    method,
)
from holdwater.servers.code.analyser.libraries.rows import latest_of_each
from holdwater.servers.code.analyser.libraries.series import REDUCTIONS, across
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.betting import bet_on_selection, earn, is_own_test
from holdwater.servers.code.analyser.operations.selecting import columns, index_of, one_row

AGGREGATES = frozenset((*REDUCTIONS.split(), "first", "last", "size", "ohlc", "len", "nth", "idxmax", "idxmin", "corr"))
RIGHT_LABELLED = re.compile(r"\d*(B?(M|Q|Y|A)E?|SME?|W)(-\w+)?")
MISDATED = ("LA03", "LA04", "LA12", "LA15")
STAMPED_EARLY = "Slow bars are stamped at their start, so each is seen before it has closed"


def classify(keys: list[Data]) -> str:
    """cross (one date), period, or series (a group runs through the whole sample)."""
    clocks = [key.kind for key in keys if isinstance(key.kind, Clock)]
    units = {clock.unit for clock in clocks}
    if units & {"stamp", "report"} or any(clock.period == "named" for clock in clocks) or not keys:
        return "cross"
    if units & {"period", "year"} or any(key.name == "run" for key in keys):
        return "period"
    return "series" if all(map(runs_through_time, keys)) else "unknown"


def grouped(table: Table, keys: list[Data], site: Site) -> Handle:
    kind = classify(keys)
    days = any(isinstance(key.kind, Clock) and key.kind.period == "day" and key.kind.unit == "period" for key in keys)
    if days and table.rows is not None and table.rows.daily:
        kind = "cross"
    state: dict[str, object] = {"data": unstacked(table), "kind": kind, "keys": keys, "grain": "", "early": None}
    if kind == "period":
        state["grain"] = next((key.kind.period for key in keys if isinstance(key.kind, Clock)), "") or "period"
        state["early"] = Cause(
            "LA12", site, "A period's final figure is keyed by the period, so its earlier bars see it"
        )
    return Handle("group", {**state, "iterate": _groups})


@method("groupby group_by partition_by")
def _groupby(table: Table, call: Call) -> Value:
    by = Seq.of(call.args) if len(call.args) > 1 else call.arg(0, "by")
    items = by.items if isinstance(by, Seq) else () if by is None else (by,)
    for item in items:
        if isinstance(item, Handle) and item.tag == "grouper":
            return _resample(table, item.state["call"])
    level = call.arg(None, "level")
    if level is not None:
        entity = role_of(text(level)) == "entity"
        keys = [Data(kind=ENTITY) if entity else Data(kind=Clock()) if role_of(text(level)) else Data(flags=OPAQUE)]
    else:
        keys = key_columns(table, by)
    if constant(call.arg(None, "axis")) == 1:
        keys = []
    return grouped(table, keys, call.site)


@function("pandas", "Grouper")
def _grouper(call: Call) -> Value:
    return Handle("grouper", {"call": call}) if "freq" in call.kwargs else call.arg(0, "key", "level") or UNKNOWN


@method("resample group_by_dynamic groupby_dynamic")
def _resample(table: Table, call: Call) -> Value:
    dynamic = call.name.endswith("dynamic")
    rule = call.arg(None if dynamic else 0, "rule", "freq", "every")
    label = call.arg(None, "label")
    left = (
        text(label) in ("left", "datapoint")
        if label is not None
        else dynamic or not RIGHT_LABELLED.fullmatch(text(rule))
    )
    if label is None and not text(rule) and not dynamic:
        left = bool(re.search(r"min|time_?frame|interval|tf", str(key_of(rule or UNKNOWN)), re.IGNORECASE))
    early = (
        call.cause("LA12", STAMPED_EARLY, weak=not text(rule) and call.run.orphan is not None)
        if left and "loffset" not in call.kwargs
        else None
    )
    grain = "day" if text(rule).upper() in ("D", "1D", "B") else text(rule).lower() or "period"
    if grain == "day" and table.rows is not None and table.rows.daily:
        early = None
    state: dict[str, object] = {
        "data": unstacked(table),
        "kind": "period",
        "keys": [],
        "grain": grain,
        "early": early,
        "resampled": True,
    }
    return Handle("group", {**state, "iterate": _groups})


def scoped(table: Table, scope: str) -> Table:
    return with_rows(table, table.rows._replace(scope=scope)) if table.rows is not None else table


def scope_for(group: Handle) -> str:
    return {"cross": "cross", "unknown": "cross", "period": "period"}.get(group.state["kind"], "")


def restored(result: Value, rows: Rows | None) -> Value:
    """A per-group result, back on the rows of the whole table."""
    if not isinstance(result, Data | Frame) or rows is None:
        return result
    own = result.rows
    return with_rows(
        result, own._replace(scope=rows.scope) if own is not None and own.backwards == rows.backwards else rows
    )


def collapse(run: Run, group: Handle, data: Data, how: str, call: Call) -> Data:
    """One figure for each group."""
    kind, rows = group.state["kind"], data.rows
    if rows is None:
        return data
    if how in ("size", "len"):
        data = Data((), rows, PRESENCE if kind == "series" else None)
    if kind in ("cross", "unknown"):
        buckets = [key for key in group.state["keys"] if key.flags & STANCE and not is_own_test(key, data)]
        if buckets and isinstance(data.kind, Change) and not data.kind.earned and how == "mean":
            data = earn(run, combine(buckets), data, rows, call.site)
        return across(data, how, call).but(rows=rows._replace(picked=(), scope=""))
    if kind == "period":
        slow = rows._replace(grain=group.state["grain"], early=group.state["early"], picked=(), scope="", base=0)
        partial = PARTIAL if rows.partial else 0
        return motion.slow(data.but(reads=merge(data.reads, rows.picked)).flagged(partial), slow, how)
    keys = tuple(read for key in group.state["keys"] for read in key.reads if read.cause and not read.per_row)
    if how in ("first", "nth"):
        return Data(flags=WIDE)
    if how in ("mean", "sum") and (sorting := _sorted_by(group)):  # Each bucket's return is that of holding its rows.
        bet_on_selection(run, data.but(rows=rows._replace(picked=sorting)), call.site)
    reduced = motion.reduce(run, data, how, call.site)
    if isinstance(data.kind, Clock) and how in ("max", "last"):
        reduced = motion.reduce(run, data.but(kind=Label("presence")), how, call.site)
    return reduced.but(reads=merge(reduced.reads, keys)).flagged(WIDE)


def _sorted_by(group: Handle) -> Reads:
    """What the buckets read too early. Buckets of a later outcome only describe it."""
    keys = [key for key in group.state["keys"] if key.flags & STANCE and not isinstance(key.kind, Outcome)]
    return tuple(read for key in keys for read in key.reads if read.per_row and read.rule in MISDATED)


def _function_name(value: Value) -> str:
    return text(value) or (value.path.rpartition(".")[2] if isinstance(value, External) else "")


def aggregate(group: Handle, table: Table, what: Value, call: Call) -> Value:
    if isinstance(what, Seq):
        named = {_function_name(item) or "{?}": as_data(aggregate(group, table, item, call)) for item in what.items}
        return _table_of(named)
    if isinstance(what, Map) and isinstance(table, Frame):
        named = {
            str(key): as_data(aggregate(group, column(table, str(key)), item, call))
            for key, item in what.entries.items()
        }
        return _table_of(named)
    how = _function_name(what)
    if isinstance(what, Function | Partial):
        whole = group.state["kind"] == "series"
        result = call.apply(what, table if whole else scoped(table, "cross"))
        table = result if isinstance(result, Data | Frame) else as_data(result)
        how = "mean" if isinstance(as_data(table).kind, Change) else "last"
    if how == "ohlc":
        parts = {"open": "first", "high": "max", "low": "min", "close": "last"}
        return _table_of({name: collapse(call.run, group, as_data(table), each, call) for name, each in parts.items()})
    return map_columns(table, lambda data: collapse(call.run, group, data, how or "last", call))


def _table_of(cols: dict[str, Data]) -> Frame:
    rows = next((data.rows for data in cols.values() if data.rows is not None), None)
    return Frame(cols, None, rows)


def broadcast(group: Handle, table: Table, how: str, call: Call) -> Value:
    """A group's figure, written on each of its rows."""
    runs = [key for key in group.state["keys"] if key.name == "run"]
    if how in ("size", "count") and runs:  # A run's length is known only once it ends.
        return broadcast(group, runs[0], "sum", call)
    how = "count" if how == "size" else how
    if how in ("first", "count", "len") and group.state["kind"] != "series":
        return map_columns(
            table,
            lambda data: motion.slow(data, data.rows or Rows(), "first") if how == "first" else Data(rows=data.rows),
        )
    if how == "first":
        return map_columns(table, lambda data: Data(rows=data.rows))
    inside = scoped(table, scope_for(group))
    if how == "last":
        return restored(map_columns(inside, lambda data: motion.reduce(call.run, data, how, call.site)), table.rows)
    return restored(METHODS[how](inside, call.like(how, call.args[1:])), table.rows)


@handle("group")
def _group_method(group: Handle, call: Call) -> Value:
    state, name = group.state, call.name
    table: Table = state["data"]
    what = call.arg(0, "func", "function") or UNKNOWN
    if name == "__getitem__":
        return Handle("group", {**state, "data": columns(call.run, table, what, call.site)})
    if name in AGGREGATES:
        return aggregate(group, table, Const(name), call)
    if name in ("agg", "aggregate") or (name == "apply" and (state.get("resampled") or isinstance(what, Map))):
        if any(isinstance(value, Handle) for value in (*call.args, *call.kwargs.values(), *getattr(what, "items", ()))):
            return METHODS["<agg>"](table, call.like(name, [group, *call.args]))
        return aggregate(group, table, what, call) if call.args else _named_aggregates(group, table, call)
    if state.get("resampled") and name in (
        "ffill",
        "pad",
        "bfill",
        "backfill",
        "interpolate",
        "nearest",
        "asfreq",
        "fillna",
    ):
        spread = map_columns(table, lambda data: data.flagged(GAPPY))
        filler = {"nearest": "bfill", "asfreq": "copy"}.get(name, name)
        return METHODS[filler](spread, call.like(filler, []))
    if name == "transform" and _function_name(what) in (*METHODS, "size"):
        return _keyed(group, broadcast(group, table, _function_name(what), call))
    if name in ("transform", "apply", "map_groups", "filter"):
        return _applied(group, table, what, call)
    if name in ("tail", "head") and state["kind"] == "series":
        single = name == "tail" and constant(call.arg(0, "n")) == 1
        return latest_of_each(table, call) if single else METHODS[name](table, call)
    if name in ("tail", "head", "get_group", "ngroup"):
        return table
    if name in ("rolling", "expanding", "ewm", "resample", "cumcount") or name not in METHODS:
        return METHODS[name](table, call) if name in METHODS else as_data(table)
    inside = table if state["kind"] == "unknown" and name not in ("rank",) else scoped(table, scope_for(group))
    return restored(METHODS[name](inside, call), table.rows)


def _keyed(group: Handle, result: Value) -> Value:
    return depend(result, tuple(read for key in group.state["keys"] for read in key.reads if read.cause))


def _applied(group: Handle, table: Table, what: Value, call: Call) -> Value:
    kind, rows = group.state["kind"], table.rows
    kwargs = {key: value for key, value in call.kwargs.items() if key not in ("include_groups", "func")}
    if call.name == "apply" and kind == "period" and rows is not None:
        first = call.run.fresh(
            "@"
        )  # One period alone shows whether the function gives one figure or a row for each bar.
        period = with_rows(table, rows._replace(lo=first, hi=first + REST_OF_PERIOD))
        if as_data(call.apply(what, period, *call.args[1:], **kwargs)).rows is None:
            return aggregate(group, table, what, call)
    result = call.apply(what, scoped(table, scope_for(group)), *call.args[1:], **kwargs)
    if call.name == "filter" and rows is not None:
        test = as_data(result)
        if kind == "series" and not test.reads:  # by length, which is known only at the end
            test = motion.reduce(call.run, Data((), rows, Label("presence")), "count", call.site)
        return with_rows(table, rows._replace(picked=merge(rows.picked, test.reads)))
    if not isinstance(result, Data | Frame):
        result = as_data(result)
    if call.name == "apply" and result.rows is None and kind == "series":
        return map_columns(result, lambda data: data.flagged(WIDE))
    return restored(result, rows)


def _named_aggregates(group: Handle, table: Table, call: Call) -> Value:
    cols = {}
    for name, spec in call.kwargs.items():
        source, what = table, spec
        if isinstance(spec, Seq) and len(spec.items) == 2 and isinstance(table, Frame):
            source, what = column(table, text(spec.items[0])), spec.items[1]
        cols[name] = as_data(aggregate(group, source, what, call))
    return _table_of(cols)


@handle_attribute("group")
def _group_column(run: Run, group: Handle, name: str, site: Site) -> Value | None:
    return Handle("group", {**group.state, "data": columns(run, group.state["data"], Const(name), site)})


def _groups(run: Run, group: Handle, site: Site) -> Iteration:
    table: Table = group.state["data"]
    rows, kind = table.rows, group.state["kind"]
    if rows is None or kind in ("series", "unknown"):
        inside = scoped(table, "cross") if kind == "unknown" else with_rows(table, rows)
        return Items((Seq.of((Data(kind=ENTITY), inside)),), False, 1)

    whole = Cause("LA12", site, "A figure for the whole period is used on the period's earlier bars")

    def item(k: Lin) -> Value:
        if kind == "cross":
            day = map_columns(one_row(run, table, rows.lo + k, site), lambda data: data.flagged(WIDE))
            return Seq.of((one_row(run, index_of(table), rows.lo + k, site), day))
        first = rows.lo + k
        return Seq.of(
            (
                Data(kind=Clock("period"), lin=first),
                with_rows(table, rows._replace(lo=first, hi=first + REST_OF_PERIOD + 1, overrun=whole)),
            )
        )

    return Bars(item, rows.lo, rows.hi, ONE if kind == "cross" else REST_OF_PERIOD + 1)
