"""Group-bys and resampling. What a group's statistic can see depends on what the key is."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from holdwater.servers.code.analyser.domain.columns import Role, role_of, runs_through_time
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
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import ENTITY, LEVEL, PRESENCE, Change, Clock, Outcome, Unit
from holdwater.servers.code.analyser.domain.linear import ONE, PASSES, REST_OF_PERIOD, WHOLE_PERIOD, Lin
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.spacing import DAY, seconds_of
from holdwater.servers.code.analyser.domain.timing import VOLUME, Cause, Group, Period, Reads, Rows, Site, merge
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    UNKNOWN_KEY,
    Const,
    Data,
    External,
    Form,
    Frame,
    Function,
    Handle,
    Map,
    OneOf,
    Partial,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.libraries.frames import key_columns
from holdwater.servers.code.analyser.libraries.picking import best_ranked, latest_of_each
from holdwater.servers.code.analyser.libraries.reductions import REDUCTIONS, across
from holdwater.servers.code.analyser.libraries.registry import (
    HANDLES,
    METHODS,
    Table,
    function,
    handle,
    handle_attribute,
    method,
)
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.deciding import earn, hold_selection, is_own_test
from holdwater.servers.code.analyser.operations.iteration import Bars, Items, Iterated, Iteration
from holdwater.servers.code.analyser.operations.selecting import columns, index_of, one_row
from holdwater.shared.i18n import say

AGGREGATES = frozenset((*REDUCTIONS.split(), "first", "last", "size", "ohlc", "len", "nth", "idxmax", "idxmin", "corr"))
RIGHT_LABELLED = re.compile(r"\d*(B?(M|Q|Y|A)E?|SME?|W)(-\w+)?")
MISDATED = (Hazard.BACKFILL, Hazard.FORWARD_JOIN, Hazard.SLOW_BAR, Hazard.UNPUBLISHED)
STAMPED_EARLY = say("Slow bars are stamped at their start, so each is seen before it has closed")


class By(Enum):
    DATE = auto()
    PERIOD = auto()
    SERIES = auto()  # each group runs through the whole sample
    UNKNOWN = auto()


def classify(keys: list[Data]) -> By:
    clocks = [key.kind for key in keys if isinstance(key.kind, Clock)]
    units = {clock.unit for clock in clocks}
    if units & {Unit.STAMP, Unit.REPORT} or any(clock.period == Period.NAMED for clock in clocks) or not keys:
        return By.DATE
    if units & {Unit.PERIOD, Unit.YEAR} or any(key.name == Form.RUN_NUMBERS for key in keys):
        return By.PERIOD
    return By.SERIES if all(map(runs_through_time, keys)) else By.UNKNOWN


@dataclass(eq=False)
class Grouped(Iterated):
    data: Table = field()
    by: By
    keys: list[Data]
    grain: str = ""
    early: Cause | None = None
    resampled: bool = False
    seconds: int = 0

    def iterate(self, run: Run, site: Site) -> Iteration:
        return _groups(run, self, site)

    def causes(self) -> Iterable[Cause]:
        return (self.early,) if self.early else ()


@dataclass(eq=False)
class Aggregation(Handle):
    """Groups that are summed up by polars expressions."""

    group: Grouped


@dataclass(eq=False)
class Grouper(Handle):
    call: Call


def grouped(table: Table, keys: list[Data], site: Site) -> Grouped:
    made = Grouped(unstacked(table), classify(keys), keys)
    clocks = [key.kind for key in keys if isinstance(key.kind, Clock)]
    if (
        table.rows
        and table.rows.daily
        and any((clock.unit, clock.period) == (Unit.PERIOD, Period.DAY) for clock in clocks)
    ):
        made.by = By.DATE
    if made.by == By.PERIOD:
        made.grain = next((clock.period for clock in clocks), "") or Period.SOME
        words = say("A period's final figure is keyed by the period, so its earlier bars see it")
        made.early = Cause(Hazard.SLOW_BAR, site, words)
    return made


@method("groupby group_by partition_by")
def _groupby(table: Table, call: Call) -> Value:
    by = Seq.of(call.args) if len(call.args) > 1 else call.arg(0, "by")
    items = by.items if isinstance(by, Seq) else () if by is None else (by,)
    for item in items:
        if isinstance(item, Grouper):
            return _resample(table, item.call)
    level = call.arg(None, "level")
    if level is not None:
        entity = role_of(text(level)) == Role.ENTITY
        keys = [
            Data(kind=ENTITY) if entity else Data(kind=Clock()) if role_of(text(level)) else Data(flags=Trait.OPAQUE)
        ]
    else:
        keys = key_columns(table, by)
    if constant(call.arg(None, "axis")) == 1:
        keys = []
    motion.note_tally(call.run, keys)
    return grouped(table, keys, call.site)


@function("pandas", "Grouper")
def _grouper(call: Call) -> Value:
    return Grouper(call) if "freq" in call.kwargs else call.arg(0, "key", "level") or UNKNOWN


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
    if label is None and text(call.arg(None, "origin")).startswith("end"):
        left = False
    elif label is None and not text(rule) and not dynamic:
        left = as_data(rule).name == Form.DURATION or bool(
            re.search(r"min|time_?frame|interval|tf", str(key_of(rule or UNKNOWN)), re.IGNORECASE)
        )
    early = (
        call.cause(Hazard.SLOW_BAR, STAMPED_EARLY, weak=not text(rule) and call.run.uncalled is not None)
        if left and "loffset" not in call.kwargs
        else None
    )
    grain = Period.DAY if text(rule).upper() in ("D", "1D", "B") else text(rule).lower() or Period.SOME
    if grain == Period.DAY and table.rows is not None and table.rows.daily:
        early = None
    is_intraday = table.rows is not None and 0 < table.rows.seconds < DAY
    if is_intraday and not left and not dynamic and RIGHT_LABELLED.fullmatch(text(rule)):
        early = call.cause(
            Hazard.SLOW_BAR, say("The period is stamped at the start of its last day, whose bars it holds")
        )
    return Grouped(unstacked(table), By.PERIOD, [], grain, early, resampled=True, seconds=seconds_of(text(rule)))


def scoped(table: Table, scope: Group | None) -> Table:
    return with_rows(table, table.rows._replace(scope=scope)) if table.rows is not None else table


def scope_for(group: Grouped) -> Group | None:
    return {By.DATE: Group.DATE, By.UNKNOWN: Group.DATE, By.PERIOD: Group.PERIOD}.get(group.by)


def restored(result: Value, rows: Rows | None) -> Value:
    """A per-group result, back on the rows of the whole table."""
    if not isinstance(result, Data | Frame) or rows is None:
        return result
    own = result.rows
    return with_rows(
        result, own._replace(scope=rows.scope) if own is not None and own.backwards == rows.backwards else rows
    )


def collapse(run: Run, group: Grouped, data: Data, how: str, call: Call) -> Data:
    """One figure for each group."""
    kind, rows = group.by, data.rows
    if rows is None:
        return data
    if how in ("size", "len"):
        data = Data((), rows, PRESENCE if kind == By.SERIES else None)
    if how == "sum" and kind in (By.SERIES, By.UNKNOWN) and len(group.keys) == 1:
        side = group.keys[0]
        if side.flags & Trait.SIGNAL and side.name != Form.RUN_NUMBERS and not is_own_test(side, data):
            hold_selection(run, data.but(rows=rows._replace(picked=side.reads)), call.site, sums=True)
    if kind in (By.DATE, By.UNKNOWN):
        buckets = [key for key in group.keys if key.flags & Trait.SIGNAL and not is_own_test(key, data)]
        if buckets and isinstance(data.kind, Change) and not data.kind.earned and how == "mean":
            data = earn(run, combine(buckets), data, rows, call.site)
        return across(data, how, call).but(rows=rows._replace(picked=(), scope=None, backwards=False))
    if kind == By.PERIOD:
        slow = rows._replace(grain=group.grain, early=group.early, picked=(), scope=None, base=0, seconds=group.seconds)
        slow = slow._replace(backwards=False)  # Groups come out sorted.
        partial = Trait.PARTIAL if rows.partial else Trait.NONE
        return motion.slow(data.but(reads=merge(data.reads, rows.picked)).flagged(partial), slow, how)
    keys = tuple(read for key in group.keys for read in key.reads if read.cause and not read.per_row)
    if how in ("first", "nth"):
        return Data(flags=Trait.WIDE)
    if how in ("mean", "sum") and (
        sorting := _sorted_by(group) or _sorted_by_itself(group, data, call)
    ):  # Each bucket's return is that of holding its rows.
        hold_selection(run, data.but(rows=rows._replace(picked=sorting)), call.site)
    reduced = motion.reduce(run, data, how, call.site)
    if isinstance(data.kind, Clock) and how in ("max", "last"):
        reduced = motion.reduce(run, data.but(kind=PRESENCE), how, call.site)
    return reduced.but(reads=merge(reduced.reads, keys)).flagged(Trait.WIDE)


def _sorted_by(group: Grouped) -> Reads:
    """What the buckets read too early. Buckets of a later outcome only describe it."""
    keys = [key for key in group.keys if key.flags & Trait.SIGNAL and not isinstance(key.kind, Outcome)]
    return tuple(read for key in keys for read in key.reads if read.per_row and read.hazard in MISDATED)


def _sorted_by_itself(group: Grouped, returns: Data, call: Call) -> Reads:
    """Quantiles of the very return that is then averaged in each."""
    cause = call.cause(
        Hazard.OUTCOME_AS_INPUT, say("Rows are put in buckets by the outcome that the buckets then report")
    )
    own = (key for key in group.keys if is_own_test(key, returns) and any(not read.per_row for read in key.reads))
    return tuple(read.moved(read.at, cause) for key in own for read in key.reads if read.leads)


def _function_name(value: Value) -> str:
    return text(value) or (value.path.rpartition(".")[2] if isinstance(value, External) else "")


def aggregate(group: Grouped, table: Table, what: Value, call: Call) -> Value:
    if isinstance(what, Seq):
        named = {
            _function_name(item) or UNKNOWN_KEY: as_data(aggregate(group, table, item, call)) for item in what.items
        }
        return _table_of(named)
    if isinstance(what, Map) and isinstance(table, Frame):
        named = {
            str(key): as_data(aggregate(group, column(table, str(key)), item, call))
            for key, item in what.entries.items()
        }
        return _table_of(named)
    how = _function_name(what)
    if isinstance(what, Function | Partial | OneOf):
        whole = group.by == By.SERIES
        result = call.apply(what, table if whole else scoped(table, Group.DATE))
        table = result if isinstance(result, Data | Frame) else as_data(result)
        how = "mean" if isinstance(as_data(table).kind, Change) else "last"
    if how == "ohlc":
        parts = {"open": "first", "high": "max", "low": "min", "close": "last"}
        return _table_of({name: collapse(call.run, group, as_data(table), each, call) for name, each in parts.items()})
    return map_columns(table, lambda data: collapse(call.run, group, data, how or "last", call))


def _table_of(cols: dict[str, Data]) -> Frame:
    rows = next((data.rows for data in cols.values() if data.rows is not None), None)
    return Frame(cols, None, rows)


def broadcast(group: Grouped, table: Table, how: str, call: Call) -> Value:
    """A group's figure, written on each of its rows."""
    runs = [key for key in group.keys if key.name == Form.RUN_NUMBERS]
    if how in ("size", "count") and runs:  # A run's length is known only once it ends.
        return broadcast(group, runs[0], "sum", call)
    how = "count" if how == "size" else how
    if how in ("first", "count", "len") and group.by != By.SERIES:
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


@handle(Grouped)
def _group_method(group: Grouped, call: Call) -> Value:
    name = call.name
    table: Table = group.data
    what = call.arg(0, "func", "function") or UNKNOWN
    if name == "__getitem__":
        return replace(group, data=_picked(columns(call.run, table, what, call.site)))
    if name in AGGREGATES:
        return aggregate(group, table, Const(name), call)
    if name in ("agg", "aggregate") or (name == "apply" and (group.resampled or isinstance(what, Map))):
        if any(isinstance(value, Handle) for value in (*call.args, *call.kwargs.values(), *getattr(what, "items", ()))):
            return HANDLES[Aggregation](Aggregation(group), call)
        return aggregate(group, table, what, call) if call.args else _named_aggregates(group, table, call)
    if group.resampled and name in (
        "ffill",
        "pad",
        "bfill",
        "backfill",
        "interpolate",
        "nearest",
        "asfreq",
        "fillna",
    ):
        spread = map_columns(table, lambda data: data.flagged(Trait.GAPPY))
        filler = {"nearest": "bfill", "asfreq": "copy"}.get(name, name)
        return METHODS[filler](spread, call.like(filler, []))
    if name == "transform" and _function_name(what) in (*METHODS, "size"):
        return _keyed(group, broadcast(group, table, _function_name(what), call))
    if name in ("transform", "apply", "map_groups", "filter"):
        return _applied(group, table, what, call)
    if name in ("tail", "head") and group.by == By.SERIES:
        single = name == "tail" and constant(call.arg(0, "n")) == 1
        return latest_of_each(table, call) if single else METHODS[name](table, call)
    if name in ("tail", "head") and group.by == By.PERIOD and table.rows is not None:
        return with_rows(table, table.rows._replace(base=call.run.new_base()))
    if name in ("tail", "head", "get_group", "ngroup"):
        return best_ranked(table) if name in ("tail", "head") and group.by == By.DATE else table
    if name in ("rolling", "expanding", "ewm", "resample", "cumcount") or name not in METHODS:
        return METHODS[name](table, call) if name in METHODS else as_data(table)
    inside = table if group.by == By.UNKNOWN and name not in ("rank",) else scoped(table, scope_for(group))
    return restored(METHODS[name](inside, call), table.rows)


def _keyed(group: Grouped, result: Value) -> Value:
    return depend(result, tuple(read for key in group.keys for read in key.reads if read.cause))


def _applied(group: Grouped, table: Table, what: Value, call: Call) -> Value:
    kind, rows = group.by, table.rows
    kwargs = {key: value for key, value in call.kwargs.items() if key not in ("include_groups", "func")}
    if call.name == "apply" and kind == By.PERIOD and rows is not None:
        first = call.run.fresh(
            PASSES
        )  # One period alone shows whether the function gives one figure or a row for each bar.
        period = with_rows(table, rows._replace(lo=first, hi=first + REST_OF_PERIOD))
        if as_data(call.apply(what, period, *call.args[1:], **kwargs)).rows is None:
            return aggregate(group, table, what, call)
    result = call.apply(what, scoped(table, scope_for(group)), *call.args[1:], **kwargs)
    if call.name == "filter" and rows is not None:
        test = as_data(result)
        if kind == By.SERIES and not test.reads:  # by length, which is known only at the end
            test = motion.reduce(call.run, Data((), rows, PRESENCE), "count", call.site)
        kept_by = test.reads if test.name == Form.SANITY or test.kind == LEVEL else _as_hindsight(test.reads)
        return with_rows(table, rows._replace(picked=merge(rows.picked, kept_by)))
    if not isinstance(result, Data | Frame):
        result = as_data(result)
    if call.name == "apply" and result.rows is None and kind == By.SERIES:
        return map_columns(result, lambda data: data.flagged(Trait.WIDE))
    return restored(result, rows)


def _as_hindsight(reads: Reads) -> Reads:
    """Periods that are kept or dropped by their own final figures edit any profit that is added up over them."""
    return tuple(
        read._replace(cause=read.cause._replace(tag=Tag.LOSSES))
        if read.cause and read.hazard == Hazard.SLOW_BAR and read.source != VOLUME
        else read
        for read in reads
    )


def _named_aggregates(group: Grouped, table: Table, call: Call) -> Value:
    cols = {}
    for name, spec in call.kwargs.items():
        source, what = table, spec
        if isinstance(spec, Seq) and len(spec.items) == 2 and isinstance(table, Frame):
            source, what = column(table, text(spec.items[0])), spec.items[1]
        cols[name] = as_data(aggregate(group, source, what, call))
    return _table_of(cols)


@handle_attribute(Grouped)
def _group_column(run: Run, group: Grouped, name: str, site: Site) -> Value | None:
    return replace(group, data=_picked(columns(run, group.data, Const(name), site)))


def _groups(run: Run, group: Grouped, site: Site) -> Iteration:
    table: Table = group.data
    rows, kind = table.rows, group.by
    if rows is None or kind in (By.SERIES, By.UNKNOWN):
        inside = scoped(table, Group.DATE) if kind == By.UNKNOWN else with_rows(table, rows)
        return Items((Seq.of((Data(kind=ENTITY), inside)),), False, 1)

    words = say("A figure for the whole period is used on the period's earlier bars")
    whole = Cause(Hazard.SLOW_BAR, site, words, tag=Tag.OF_A_PERIOD)

    def item(k: Lin) -> Value:
        if kind == By.DATE:
            day = map_columns(one_row(run, table, rows.lo + k, site), lambda data: data.flagged(Trait.WIDE))
            return Seq.of((one_row(run, index_of(table), rows.lo + k, site), day))
        first = rows.lo + k
        return Seq.of(
            (
                Data(kind=Clock(Unit.PERIOD), lin=first),
                with_rows(table, rows._replace(lo=first, hi=first + WHOLE_PERIOD + 1, overrun=whole)),
            )
        )

    return Bars(item, rows.lo, rows.hi, ONE if kind == By.DATE else WHOLE_PERIOD + 1)


def _picked(value: Value) -> Table:
    return value if isinstance(value, Frame) else as_data(value)
