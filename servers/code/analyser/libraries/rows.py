"""Dropping, cutting, sorting and iterating over the rows of a frame."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.columns import Role, role_of
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    combine,
    constant,
    depend,
    is_series,
    map_columns,
    names_in,
    number,
    text,
    unstacked,
    with_rows,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import ENTITY, PRESENCE, Change, Clock, Label, Unit
from holdwater.servers.code.analyser.domain.linear import ROW, UNTRACED, ZERO
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import Group, Order, merge
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Const,
    Data,
    Form,
    Frame,
    Seq,
    Slice,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.libraries import warm_up
from holdwater.servers.code.analyser.libraries.frames import attribute, key_columns
from holdwater.servers.code.analyser.libraries.grouping import By, aggregate, classify, grouped
from holdwater.servers.code.analyser.libraries.picking import best_ranked, latest_of_each, picks
from holdwater.servers.code.analyser.libraries.registry import Table, method
from holdwater.servers.code.analyser.operations.comparing import survivors
from holdwater.servers.code.analyser.operations.deciding import best_of_returns
from holdwater.servers.code.analyser.operations.iteration import Bars, Items, LazyBars, column_names, lazily, rows_of
from holdwater.servers.code.analyser.operations.lengths import how_many
from holdwater.servers.code.analyser.operations.motion import reduce, unwrapped
from holdwater.servers.code.analyser.operations.selecting import (
    best_of,
    index_of,
    rows_by,
    subscript,
)


@method("dropna drop_nulls drop_nans drop_duplicates")
def _dropna(table: Table, call: Call) -> Value:
    rows = table.rows
    if rows is None and any(read.tag == Tag.LAST_ROW for read in as_data(table).reads):
        return as_data(table).flagged(Trait.PICKED)
    if rows is None or rows.scope == Group.DATE:
        return table
    keys = names_in(call.arg(0, "subset")) or []
    if text(call.arg(1, "keep")) == "last" and keys and all(role_of(name) == Role.ENTITY for name in keys):
        return latest_of_each(table, call)
    if text(call.arg(1, "keep")) == "last" and keys and isinstance(table, Frame) and not rows.daily:
        periods = [column(table, name) for name in keys]
        if classify(periods) == By.PERIOD:
            return aggregate(grouped(table, periods, call.site), table, Const("last"), call)
    if any(role_of(name) == Role.EXIT for name in names_in(call.arg(None, "subset")) or ()):
        return depend(with_rows(table, rows), survivors(as_data(table), call.site).reads)
    if constant(call.arg(0, "axis")) in (1, "columns") and call.name == "dropna":
        if text(call.arg(None, "how")) == "all":
            return with_rows(table, rows)
        complete = reduce(call.run, Data((), rows, PRESENCE), "all", call.site)
        return depend(with_rows(table, rows), complete.reads)
    data = as_data(table)
    lo, hi = rows.lo, rows.hi
    kind = data.kind
    if (
        isinstance(kind, Change)
        and kind.start is not None
        and lo == ZERO
        and not data.flags & Trait.GAPPY
        and not kind.earned
    ):
        empty = ROW - kind.start
        lo = empty if empty.is_local and empty.sign() == 1 else lo
    parts = [table] if isinstance(table, Data) else [*table.cols.values(), *filter(None, [table.rest])]
    first = warm_up.first_full_row(parts) if call.name != "drop_duplicates" and not (call.args or call.kwargs) else None
    is_exact = first is not None and first.exceeds(rows.lo) and not rows.lo.terms
    lo, base = (first, rows.base) if first is not None and is_exact else (lo, call.run.new_base())
    picked = rows.picked
    if isinstance(table, Data) and table.flags & Trait.GAPPY:
        picked = merge(
            picked, tuple(read for read in table.reads if read.cause and read.hazard != Hazard.NEGATIVE_SHIFT)
        )
    kept = with_rows(map_columns(table, unwrapped), rows._replace(lo=lo, hi=hi, base=base, picked=picked))
    if isinstance(kept, Frame) and call.name != "drop_duplicates":
        kept.flags |= table.flags & Trait.STACKED
    return kept


@method("head tail limit first last")
def _ends(table: Table, call: Call) -> Value:
    if table.rows is None or table.rows.scope == Group.DATE:
        return best_ranked(table)
    if call.name in ("first", "last") and not call.args:
        return rows_by(call.run, table, Const(0 if call.name == "first" else -1), call.site, Via.POSITION)
    count = call.run.size(call.arg(0, "n"), 5)
    key = Slice(Data(lin=-count), None) if call.name in ("tail", "last") else Slice(None, Data(lin=count))
    return rows_by(call.run, table, key, call.site, Via.POSITION)


@method("slice")
def _slice(table: Table, call: Call) -> Value:
    start, length = call.run.size(call.arg(0, "offset"), 0), number(call.arg(1, "length"))
    return rows_by(
        call.run, table, Slice(Data(lin=start), Data(lin=start + length) if length else None), call.site, Via.POSITION
    )


@method("reverse flip flipud")
def _reverse(table: Table, call: Call) -> Value:
    return rows_by(call.run, table, Slice(None, None, Const(-1)), call.site, Via.POSITION)


@method("take gather row")
def _take(table: Table, call: Call) -> Value:
    return subscript(call.run, table, call.arg(0) or UNKNOWN, call.site, Via.POSITION)


@method("between_time at_time")
def _time_of_day(table: Table, call: Call) -> Value:
    if text(call.arg(1, "end_time")).zfill(5) >= "15:00" and text(call.arg(1, "end_time"))[2:3] == ":":
        return with_rows(table, table.rows)  # the whole session
    return rows_by(call.run, table, Data((), table.rows, Clock(Unit.CYCLE)), call.site, Via.BRACKETS)


@method("sort_index")
def _sort_index(table: Table, call: Call) -> Value:
    rows = table.rows
    if rows is None or constant(call.arg(None, "axis")) in (1, "columns"):
        return table
    return with_rows(
        unstacked(table), rows._replace(backwards=call.option(None, "ascending", True) is False, order=Order.KNOWN)
    )


@method("sort_values nlargest nsmallest sort_by top_k bottom_k")
def sort_values(table: Table, call: Call) -> Value:
    by = call.arg(1 if call.name.startswith("n") else 0, "by", "columns")
    keys = key_columns(table, by) if isinstance(table, Frame) and by is not None else [as_data(table)]
    table, rows = unstacked(table), table.rows
    if rows is None:
        ranking = combine(keys)
        if call.name == "nlargest" and by is None:
            table = map_columns(table, lambda data: best_of_returns(call.run, data, call.site))
        if call.name != "sort_values" and ranking.flags & Trait.SCORE:
            ranking = best_of(call.run, ranking, call.site)
        reads = picks(call.run, ranking.flagged(Trait.WIDE)) if by is not None else ranking.reads
        ranked = depend(table, merge(reads, ranking.reads), ranking.flags & Trait.SCORE)
        assert isinstance(ranked, Data | Frame)
        return (
            Frame(ranked.cols, ranked.rest, None, Trait.PICKED)
            if isinstance(ranked, Frame)
            else ranked.flagged(Trait.PICKED)
        )
    for position, key in enumerate(keys):
        if isinstance(key.kind, Clock):
            flags = call.arg(None, "ascending") or call.arg(None, "descending")
            flag = flags.items[min(position, len(flags.items) - 1)] if isinstance(flags, Seq) and flags.items else flags
            backwards = constant(flag) is ("descending" in call.kwargs)
            later = tuple(read for other in keys[position + 1 :] for read in other.reads if read.cause)
            ordered = with_rows(
                table,
                rows._replace(
                    backwards=backwards,
                    order=Order.KNOWN,
                    picked=merge(rows.picked, later),
                    ranked=combine(keys[position + 1 :]).reads,
                ),
            )
            if isinstance(ordered, Frame) and keys[0].kind == ENTITY and not rows.scope:
                ordered.flags |= Trait.STACKED
            elif isinstance(ordered, Frame) and keys[-1].kind == ENTITY and not rows.scope:
                ordered.flags |= Trait.INTERLEAVED
            return ordered
    ranking = combine([key for key in keys if not isinstance(key.kind, Label)])
    if rows.backwards and not rows.flipped and all(key.name for key in keys):
        rows = rows._replace(backwards=call.option(None, "ascending", True) is False)  # dates under some other name
    if call.name == "sort_values" or rows.scope == Group.DATE:
        caused = tuple(read for read in ranking.reads if read.cause or call.name != "sort_values")
        return with_rows(table, rows._replace(picked=merge(rows.picked, caused), ranked=ranking.reads))
    chosen = reduce(call.run, ranking, call.name, call.site).reads
    return with_rows(table, rows._replace(picked=merge(rows.picked, chosen), base=call.run.new_base()))


@method("unique")
def _unique(table: Table, call: Call) -> Value:
    data = as_data(table)
    if isinstance(table, Frame) or data.rows is None or isinstance(data.kind, Clock):
        return table
    return Data(merge(data.reads, data.rows.picked) if data.kind == ENTITY else (), None, ENTITY, Trait.WIDE)


@method("get_level_values")
def _level(table: Table, call: Call) -> Value:
    level = call.arg(0, "level")
    entity = role_of(text(level)) == Role.ENTITY or constant(level) == 1
    return Data((), table.rows, ENTITY if entity else Clock())


@method("iterrows itertuples iter_rows items iteritems to_dict to_dicts to_records rows keys")
def _iterate(table: Table, call: Call) -> Value:
    name = call.name
    if name == "keys":
        return attribute(call.run, table, "columns" if isinstance(table, Frame) else "index", call.site) or UNKNOWN
    if name in ("items", "iteritems") and isinstance(table, Frame) and table.rows is not None:
        names = column_names(table)
        return Seq.of((Seq.of((item, column(table, text(item)))) for item in names.items), names.exact)
    paired = name in ("iterrows", "items", "iteritems")
    if name == "to_dict" and not call.args and "orient" not in call.kwargs:
        return table
    if table.rows is None or table.rows.scope == Group.DATE:
        row = table.unflagged(Trait.WIDE) if isinstance(table, Data) else table
        return lazily(Items((Seq.of((index_of(table).unflagged(Trait.WIDE), row)) if paired else row,), False))
    if name in ("to_dict", "to_dicts", "to_records", "rows") and isinstance(table, Frame) and is_series(as_data(table)):
        return Seq(timeline=with_rows(table, table.rows))
    bars = rows_of(call.run, table)
    dates = rows_of(call.run, index_of(table))
    if name == "itertuples" and isinstance(table, Frame) and call.option(0, "index", True):
        return lazily(
            Bars(
                lambda k: _with_index(bars.item(k), dates.item(k)), bars.first, bars.stop, bars.step, picked=bars.picked
            )
        )
    if not paired:
        return lazily(bars)
    pairs = Bars(lambda k: Seq.of((dates.item(k), bars.item(k))), bars.first, bars.stop, bars.step, picked=bars.picked)
    return LazyBars(pairs, (index_of(table), table) if isinstance(table, Data) else ())


def _with_index(row: Value, date: Value) -> Value:
    return Frame({"Index": as_data(date), **row.cols}, row.rest, None) if isinstance(row, Frame) else row


@method("intersection union difference")
def _set_of_labels(table: Table, call: Call) -> Value:
    labels, other = as_data(table), call.data(0)
    if not isinstance(labels.kind, Clock) or labels.rows is None:
        return depend(table, tuple(read for read in other.reads if read.cause))
    if call.name == "intersection":
        return combine([labels, other], Clock())
    rest = call.name == "difference"
    return (
        labels.but(rows=labels.rows._replace(lo=call.run.fresh(UNTRACED), hi=call.run.fresh(UNTRACED)))
        if rest
        else labels
    )


@method("nonzero arg_true")
def _nonzero(table: Table, call: Call) -> Value:
    found = as_data(table).but(kind=None, lin=None, name=Form.PICKED_ROWS)
    return Seq.of((found,), exact=False) if call.name == "nonzero" else found


@method("gather_every len")
def _thinned(table: Table, call: Call) -> Value:
    return how_many(call.run, table, call.site) if call.name == "len" else table


@method("last_valid_index")
def _last_valid(table: Table, call: Call) -> Value:
    return reduce(call.run, Data((), table.rows, PRESENCE), "all", call.site) if is_series(as_data(table)) else UNKNOWN
