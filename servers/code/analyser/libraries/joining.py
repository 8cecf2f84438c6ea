"""Joins, reindexing and concatenation."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.columns import Role, role_of
from holdwater.servers.code.analyser.domain.columns import table as raw_table
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    constant,
    depend,
    is_series,
    map_columns,
    move,
    names_in,
    text,
    to_dates,
    unstacked,
    with_rows,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import ENTITY, Clock, Label, Unit
from holdwater.servers.code.analyser.domain.linear import GAP, LAST_ROW, ZERO, earlier_of, later_of
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.spacing import DAY
from holdwater.servers.code.analyser.domain.timing import Cause, Period, Rows, merge
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Data, Frame, Instance, Map, Seq, Trait, Value
from holdwater.servers.code.analyser.libraries import warm_up
from holdwater.servers.code.analyser.libraries.frames import as_frame, key_columns
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import Table, function, method
from holdwater.servers.code.analyser.libraries.stamping import stamped
from holdwater.servers.code.analyser.libraries.unknown import unresolved
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.comparing import settled
from holdwater.servers.code.analyser.operations.selecting import columns, one_row
from holdwater.servers.code.analyser.operations.storing import matched_by_period, onto, set_column
from holdwater.shared.i18n import say

JOINED = "join"  # as a cause's origin: the blame passes to the join that uses the rows
PRICE_COLUMNS = ("open", "high", "low", "close", "volume", "Open", "High", "Low", "Close", "Volume", "Adj Close")


def _looking_forward(table: Table, cause: Cause) -> Table:
    return map_columns(table, lambda data: data if isinstance(data.kind, Clock | Label) else move(data, GAP, cause))


def _keyed(table: Table, keys: Value | None, call: Call) -> Table:
    for key in key_columns(table, keys):
        if isinstance(key.kind, Clock):
            return stamped(table, key.kind, call.site)
    return table


def _from_slower_file(table: Table, fast: Rows | None, call: Call) -> Table:
    """Vendors stamp hourly and daily bars at their start, so faster rows that find them by time see them early."""
    rows = table.rows
    if rows is None or fast is None or rows.grain or not 0 < fast.seconds < rows.seconds <= DAY:
        return table
    words = say(
        "Slower bars are joined on their stamp, which is usually their start, so each is seen before it has closed"
    )
    return with_rows(table, rows._replace(grain=Period.SOME, early=call.cause(Hazard.SLOW_BAR, words, weak=True)))


def side_by_side(call: Call, left: Table, right: Table, *, suffix: str = "_y", sparse: bool = False) -> Frame:
    """The columns of both, on the rows of the faster."""
    run = call.run
    frame, other = as_frame(unstacked(left)), as_frame(unstacked(right))
    if frame.rows is not None and other.rows is not None and frame.rows.early and not other.rows.early:
        frame, other = other, frame
    frame.flags &= ~Trait.OPAQUE if other.cols or not other.flags & Trait.OPAQUE else frame.flags
    rows = frame.rows = frame.rows or other.rows
    if other.rows is not None and other.rows.early and other.rows.early.origin == JOINED:
        other.rows = other.rows._replace(early=other.rows.early._replace(site=call.site, origin=""))
    if rows is not None and other.rows is not None:
        if (
            text(call.arg(None, "how", "join")) in ("", "inner")
            and not other.rows.grain
            and call.name.endswith("merge")
        ):
            rows = frame.rows = rows._replace(lo=later_of(rows.lo, other.rows.lo))
        if any(read.hazard == Hazard.SURVIVORS for read in other.rows.picked):
            rows = frame.rows = rows._replace(picked=merge(rows.picked, other.rows.picked))
    for name in other.cols:
        data = column(other, name)
        if not isinstance(data.kind, Clock | Label) or name not in frame.cols:
            clash = name in frame.cols
            if clash and suffix == "_y":
                frame.cols[name + "_x"] = frame.cols[name]
            set_column(
                run, frame, name + suffix * clash, data.flagged(Trait.GAPPY if sparse else Trait.NONE), call.site
            )
            if suffix != "_y" and not clash and frame.rest is not None:
                frame.cols[name + suffix] = frame.cols[name]
    if other.rest is not None and rows is not None:
        added = onto(
            run,
            other.rest.but(rows=other.rows).flagged(Trait.GAPPY if sparse else Trait.NONE, Trait.OPAQUE),
            rows,
            call.site,
        )
        if frame.rest is None:
            frame.rest = added
        else:
            if any(read.cause for read in added.reads):  # Prices are taken to be the left table's.
                frame.cols = {name: column(frame, name) for name in PRICE_COLUMNS} | frame.cols
            frame.rest = frame.rest.but(reads=merge(frame.rest.reads, added.reads)).flagged(added.flags & Trait.GAPPY)
    return frame


def _suffix(call: Call) -> str:
    given = call.arg(None, "suffixes")
    if isinstance(given, Seq) and len(given.items) == 2:
        return text(given.items[1])
    return text(call.arg(None, "rsuffix", "suffix")) or "_y"


def _with_last_date(call: Call, left: Table, right: Table, last: Rows) -> Frame:
    """Joined by name alone, the last date's rows reach every date, and an inner join keeps only their names."""
    how = text(call.arg(None, "how")) or "inner"
    if left.rows is not None and how in ("inner", "semi", "right"):
        left = with_rows(left, left.rows._replace(picked=merge(left.rows.picked, last.picked)))
    final = as_frame(one_row(call.run, right, LAST_ROW, call.site)).cols if how not in ("semi", "anti") else {}
    figures = {name: data for name, data in final.items() if not isinstance(data.kind, Clock | Label)}
    return side_by_side(call, left, Frame(figures, None, None), suffix=_suffix(call))


@method("merge join join_asof hstack")
def _merge(table: Table, call: Call) -> Value:
    other = call.arg(0, "right", "other") or UNKNOWN
    if table.flags & Trait.OPAQUE and not isinstance(other, Data | Frame):
        return UNKNOWN  # a string's or a thread's `join`
    if isinstance(other, Seq) and other.timeline is None:
        for item in other.items:
            table = side_by_side(call, table, as_table(call, item))
        return table
    on = call.arg(None, "on")
    left = _keyed(table, call.arg(None, "left_on") or on, call)
    right = _keyed(as_table(call, other), call.arg(None, "right_on") or on, call)
    left_keys = key_columns(table, call.arg(None, "left_on") or on)
    if left_keys and all(key.kind == ENTITY for key in left_keys) and right.rows and right.rows.lo == LAST_ROW:
        return _with_last_date(call, left, right, right.rows)
    for key in left_keys:
        right = matched_by_period(right, key, call.site)
    if right.rows is not None and right.rows.early:
        if any(
            isinstance(key.kind, Clock) and key.kind.lag.exceeds(right.rows.early.tag == Tag.RELEASE)
            for key in left_keys
        ):
            right = with_rows(right, right.rows._replace(early=None))
            left = table
        elif left.rows is not None and left.rows.early and table.rows is not None and not table.rows.early:
            left = (
                table
                if not any(isinstance(key.kind, Clock) and key.kind.unit == Unit.REPORT for key in left_keys)
                else left
            )
    keys = [*left_keys, *key_columns(as_table(call, other), call.arg(None, "right_on") or on)]
    if not any(isinstance(key.kind, Clock) and key.kind.lag != ZERO for key in keys):
        right = _from_slower_file(right, left.rows, call)
    direction = text(call.arg(None, "direction", "strategy"))
    right = as_table(call, depend(right, unresolved(call, None, "direction")))
    if direction in ("forward", "nearest"):
        right = _looking_forward(
            right,
            call.cause(
                Hazard.FORWARD_JOIN, say("A {direction} join takes rows from after each date", direction=direction)
            ),
        )
    return side_by_side(call, left, right, suffix=_suffix(call), sparse="asof" not in call.name)


@function("pandas", "merge merge_asof merge_ordered")
def _merge_function(call: Call) -> Value:
    return _merge(as_table(call, call.arg(0, "left")), call.like(call.name, call.args[1:]))


@method("reindex reindex_like asfreq upsample")
def _reindex(table: Table, call: Call) -> Value:
    target = call.arg(0, "index", "labels", "other")
    names = call.arg(None, "columns") or (target if constant(call.arg(None, "axis")) in (1, "columns") else None)
    if names is not None and (target is None or target is names):
        return columns(call.run, table, names, call.site) if names_in(names) else depend(table, as_data(names).reads)
    labels = as_data(target)
    table = matched_by_period(table, labels, call.site)
    if not isinstance(labels.kind, Clock) or labels.kind.lag == ZERO:
        table = _from_slower_file(table, labels.rows, call)
    if table.rows is None:
        return with_rows(table, labels.rows) if isinstance(labels.kind, Clock) and labels.rows else table
    rows = labels.rows if labels.rows is not None and (is_series(labels) or isinstance(labels.kind, Clock)) else None
    if rows is None:
        rows = Rows(table.rows.lo, table.rows.hi) if call.name in ("asfreq", "upsample") else table.rows
    how = text(call.arg(1 if call.name == "asfreq" else None, "method"))
    own = table.rows
    lagged = isinstance(labels.kind, Clock) and labels.kind.lag.sign() == 1

    def placed(data: Data) -> Data:
        for decision in data.decisions if rows.lo.in_loop and rows.lo != own.lo else ():
            decision.rows = decision.rows and decision.rows._replace(lo=rows.lo)  # The warm-up rows are dropped.
        if own.early and not lagged:
            data = to_dates(
                data,
                rows._replace(early=None, grain="")
                if rows.grain != own.grain
                or not rows.early
                or (isinstance(labels.kind, Clock) and labels.kind.period != Period.SLOW)
                else rows,
            )
        data = onto(call.run, data.but(rows=own._replace(early=None)), rows, call.site).but(rows=rows)
        if isinstance(labels.kind, Clock) and _is_relabelled(labels, own, call):
            data = motion.shift(data, labels.kind.lag, call.site)
        if how in ("bfill", "backfill", "nearest"):
            rule = Hazard.FORWARD_JOIN if how == "nearest" else Hazard.BACKFILL
            filled = motion.reach(
                data, GAP, call.cause(rule, say("Reindexing with `{how}` takes values from later dates", how=how))
            )
            return filled.but(kind=data.kind)
        return data.flagged(Trait.NONE if how else Trait.GAPPY)

    return map_columns(table, placed)


def _is_relabelled(labels: Data, own: Rows, call: Call) -> bool:
    """Values are looked up at each row's date plus a wait, and those later dates are then thrown away."""
    clock = labels.kind
    if not (isinstance(clock, Clock) and clock.unit == Unit.STAMP and clock.lag.sign() == -1 and labels.rows == own):
        return False
    return not own.early and any(
        isinstance(node, ast.Attribute) and node.value is call.site.node and node.attr in ("values", "to_numpy")
        for node in ast.walk(call.run.statement or call.site.node)
    )


@method("align")
def _align(table: Table, call: Call) -> Value:
    other = call.arg(0, "other") or UNKNOWN
    if "method" in call.kwargs:
        return Seq.of((_reindex(table, call.like("reindex", [other], {"method": call.kwargs["method"]})), other))
    return Seq.of((table, other))


@function("pandas polars", "concat")
def _concat(call: Call) -> Value:
    parts = call.arg(0, "objs", "items") or UNKNOWN
    beside = constant(call.arg(1, "axis")) in (1, "columns") or text(call.arg(None, "how")) == "horizontal"
    if not isinstance(parts, Seq | Map) or parts.timeline is not None:
        return as_table(call, parts)
    items = list(parts.items if isinstance(parts, Seq) else parts.entries.values())
    if not beside:
        joined = end_to_end(call, items)
        if isinstance(joined, Frame) and _is_one_for_each_name(items, is_sample=not parts.exact):
            joined.flags |= Trait.STACKED
        return joined
    keys = [str(key) for key in parts.entries] if isinstance(parts, Map) else names_in(call.arg(None, "keys")) or []
    frame = Frame({}, None, None)
    for position, item in enumerate(items):
        table = as_table(call, item)
        frame = as_frame(as_table(call, warm_up.by_number(frame, table.rows, call.site)))
        table = as_table(call, warm_up.by_number(table, frame.rows, call.site))
        if isinstance(table, Data) and (position < len(keys) or not table.spelled):
            own = as_frame(table).cols if position >= len(keys) else {}
            name = (
                keys[position]
                if position < len(keys)
                else next((n for n in own if n not in frame.cols), f"{{{position}}}")
            )
            table = Frame({name: table}, None, table.rows)
        frame = (
            side_by_side(call, frame, table, suffix=f"{{{position}}}") if frame.cols or frame.rest else as_frame(table)
        )
    return frame


def _is_one_for_each_name(items: list[Value], *, is_sample: bool) -> bool:
    """Whole histories, each of which the code has labelled with its name."""
    return (is_sample or len(items) > 1) and all(
        isinstance(each, Frame)
        and each.rows is not None
        and each.rows.reaches_end
        and each.rows.lo.is_local
        and any(role_of(name) == Role.ENTITY and not data.name.startswith("file") for name, data in each.cols.items())
        for each in items
    )


def end_to_end(call: Call, items: list[Value]) -> Value:
    """Blocks of rows, one after another."""
    tables = [as_table(call, item) for item in items]
    dated = [table for table in tables if table.rows is not None and (as_data(table).reads or len(tables) == 1)]
    if not dated:
        return join_all(tables)
    rows = dated[0].rows
    assert rows is not None
    lo, hi = rows.lo, rows.hi
    for table in dated[1:]:
        assert table.rows is not None
        lo, hi = earlier_of(lo, table.rows.lo), later_of(hi, table.rows.hi)
    whole = rows._replace(lo=lo, hi=hi, scope=None, picked=merge(*(table.rows.picked for table in dated if table.rows)))

    origins = [table.rows.origin for table in dated if table.rows is not None]
    whole = whole._replace(origin=next(filter(wording.is_test, origins), whole.origin), halves=())

    def widened(data: Data) -> Data:
        own = data.rows
        if own is not None and own.lo.in_loop and call.run.loops:
            return onto(call.run, data, whole, call.site).but(rows=whole)
        return data.but(reads=settled(call.run, data, own.lo) if own and own.lo != lo else data.reads, rows=whole)

    return join_all(map_columns(table, widened) for table in dated)


@method("append _append vstack extend")
def _append(table: Table, call: Call) -> Value:
    return end_to_end(call, [table, call.arg(0) or UNKNOWN])


@function("freqtrade technical", "merge_informative_pair resampled_merge")
def _merge_informative(call: Call) -> Value:
    """These wait for the slow bar to close, and add a suffix to its columns."""
    frame, slow = as_frame(as_table(call, call.arg(0))), as_frame(as_table(call, call.arg(1)))
    for name, data in slow.cols.items():
        frame.cols[f"{name}_{text(call.arg(3)) or '{?}'}"] = data
    return frame


@function("technical", "resample_to_interval")
def _resample_to_interval(call: Call) -> Value:
    table = as_table(call, call.arg(0))
    early = call.cause(
        Hazard.SLOW_BAR, say("Slow bars are stamped at their start, so each is seen before it has closed")
    )
    return with_rows(table, table.rows._replace(grain=Period.SOME, early=early)) if table.rows else table


@method("get_pair_dataframe historic_ohlcv")
def _informative(provider: Table, call: Call) -> Value:
    """freqtrade's candles of another timeframe are stamped at their opening."""
    node, frame = call.site.node, raw_table(f"candles{call.run.new_base()}", Rows())
    given = (
        [*node.args[1:], *(k.value for k in node.keywords if k.arg == "timeframe")]
        if isinstance(node, ast.Call)
        else []
    )
    strategy = call.run.scope.names.get("self")
    own = strategy.of.find("timeframe") if isinstance(strategy, Instance) and strategy.of else None
    asked = text(call.arg(1, "timeframe"))
    if not given or not asked or not text(own) or _minutes(asked) <= _minutes(text(own)):
        return frame
    early = call.cause(
        Hazard.SLOW_BAR,
        say("Slower candles are joined on their opening time, so each is seen before it has closed"),
        origin=JOINED,
    )
    return with_rows(frame, Rows(grain=asked, early=early))


def _minutes(timeframe: str) -> int:
    count = timeframe[:-1]
    return (
        int(count) * {"m": 1, "h": 60, "d": 1440, "w": 10_080}.get(timeframe[-1], 43_200)
        if count.isdecimal() and len(count) < 6
        else 0
    )
