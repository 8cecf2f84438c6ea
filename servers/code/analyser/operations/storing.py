"""Writing into tables, arrays and lists. A value written on row `i` becomes a fact about every row."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.alternatives import join, join_data
from holdwater.servers.code.analyser.domain.columns import BAR_ROLES, Role, role_of
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    constant,
    decisions_of,
    is_series,
    key_of,
    map_columns,
    move,
    names_in,
    number,
    offset_between,
    to_dates,
    with_rows,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Change, Clock, Outcome, Price, Span, Unit, retime
from holdwater.servers.code.analyser.domain.linear import OWN_ROW, PASSES, ROW, UNTRACED, VARYING, ZERO, Lin
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import CLOSE, Cause, Period, Rows, Site, latest, merge
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN_KEY,
    Const,
    Data,
    Frame,
    Instance,
    Map,
    Seq,
    Slice,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.operations.comparing import settled
from holdwater.servers.code.analyser.operations.deciding import earn, is_own_test, is_trailing
from holdwater.servers.code.analyser.operations.faces import mismatch
from holdwater.servers.code.analyser.operations.ranges import position_in, rows_for
from holdwater.servers.code.analyser.operations.selecting import Table, is_everything, is_name
from holdwater.shared.i18n import say

MAX_COLUMNS = 1000
MAYBE_UNPUBLISHED = say("Figures are keyed by the end of their period, though the data has an announcement date")


def on_row(run: Run, data: Data, position: Lin, site: Site) -> Data:
    """A value stored on row `position`, restated relative to its own row."""
    cursors = [loop.cursor for loop in run.loops if position.weight(loop.cursor) == 1]
    if position.weight(OWN_ROW) == 1:
        cursors = [OWN_ROW]
    if not cursors:
        return _on_fixed_row(run, data, position)
    cursor = cursors[-1]
    value = ROW - (position - Lin.symbol(cursor))
    reads = []
    for read in data.reads:
        if read.per_row and cursor != OWN_ROW:
            reads.append(read)
        elif read.at.weight(cursor):
            moved = read.moved(read.at.replace(cursor, value))
            if moved.cause is None and moved.leads:
                moved = read.moved(
                    moved.at,
                    Cause(
                        Hazard.LATER_INDEX,
                        site,
                        say("A value from a later bar is written onto an earlier one"),
                        weak=moved.at.has(VARYING),
                    ),
                )
            reads.append(moved)
        elif read.cause is not None and not read.at.in_loop:
            reads += settled(run, Data((read,)), position.replace(cursor, ZERO))
    kind = retime(data.kind, cursor, value) if data.rows is None or cursor == OWN_ROW else data.kind
    return Data(latest(reads), data.rows, kind, data.flags & Trait.INHERITED, None, data.decisions, data.name)


def _on_fixed_row(run: Run, data: Data, first: Lin) -> Data:
    """A value that is used from row `first` on."""
    reads = []
    for read in data.reads:
        gap = read.at - first
        if read.per_row or (
            read.hazard == Hazard.SURVIVORS and first.share >= 1
        ):  # No later rows can vindicate these names.
            reads.append(read)
        elif gap.is_local and read.cause and not gap.exceeds(1):
            run.facts.cleared.add((read.cause.site, read.at))
        elif gap.is_local and read.cause and not (first.is_local and gap.exceeds(first)):
            reads.append(read.moved(ROW + gap))
        else:
            reads += settled(run, Data((read,)), first) if read.cause else ()
    return data.but(reads=tuple(reads))


def onto(run: Run, data: Data, rows: Rows, site: Site, *, by_position: bool = False) -> Data:
    """`data` as it stands once it is put on `rows`."""
    own = data.rows
    if is_trailing(run, rows):
        return data
    if own is None or not is_series(data):
        return on_row(run, data, rows.lo, site) if rows.lo.in_loop else data
    if by_position or data.flags & Trait.ARRAY or own.floating:
        by = offset_between(own, rows)
        if own.backwards != rows.backwards:
            by = None
        if by is not None and by != ZERO:
            data = move(
                data, by, Cause(Hazard.LATER_INDEX, site, say("Values are lined up with earlier rows than their own"))
            )
        first = rows.lo if by is not None else own.lo
    else:
        if own.early and (own.grain != rows.grain or not rows.early):
            data = to_dates(data, rows)
        if own.face != rows.face and data.reads:
            data = data.but(reads=merge(data.reads, mismatch(own, rows, site)))
        first = own.lo if own.lo != ZERO else rows.lo
        if own.base != rows.base or own.grain != rows.grain:
            data = data.flagged(Trait.GAPPY if own.picked or own.grain != rows.grain else Trait.NONE)
    if own.picked and own.picked is not rows.picked:
        data = data.but(reads=merge(data.reads, tuple(read for read in own.picked if read not in rows.picked)))
    if first.in_loop:
        return on_row(run, data, first, site)
    return _on_fixed_row(run, data, first) if first != ZERO else data


def set_column(run: Run, frame: Frame, name: str, value: Value, site: Site) -> None:
    data = as_data(value)
    if isinstance(value, Frame) and name in value.cols:
        data = column(value, name)
    if is_series(data) and data.rows is not None:
        blank = frame.rest is None and not any(each.reads or each.kind for each in frame.cols.values())
        if frame.rows is None or (blank and frame.rows.floating):
            frame.rows = data.rows
        elif frame.flags & Trait.OPAQUE and not frame.cols and data.rows.backwards != frame.rows.backwards:
            data = data.but(rows=frame.rows)
    if frame.rows is not None:
        data = onto(run, data, frame.rows, site)
        if data.kind is None and not data.reads and role_of(name) == Role.STAMP:
            data = data.but(kind=Clock())
    if name.lower() == "close" and isinstance(data.kind, Price):  # whatever stands in for a missing one
        data = data.but(kind=data.kind._replace(phase=CLOSE))
    elif isinstance(data.kind, Change) and role_of(name) == Role.VOLUME:  # drawn at random
        data = data.but(kind=None).flagged(Trait.QUANTITY)
    if any(read.leads for read in data.reads):
        run.outcome_names.add(name)
    if name == UNKNOWN_KEY and name in frame.cols:
        data = join_data(frame.cols[name], data)
    if len(frame.cols) >= MAX_COLUMNS and name not in frame.cols:
        run.give_up(site, say("the code makes more than {n:,} columns in one table", n=MAX_COLUMNS))
        return
    keep = data.lin if frame.rows is None else None
    run.write(
        frame.cols,
        name,
        data.but(lin=keep, flags=data.flags & ~(Trait.ARRAY | Trait.WIDE | Trait.OPAQUE | Trait.SIZED)),
    )


def store(run: Run, table: Table, key: Value, value: Value, site: Site, how: Via = Via.BRACKETS) -> Table:
    """`table[key] = value`. A frame is changed in place; otherwise the new value is returned."""
    row_key: Value | None = key
    names_key: Value | None = None
    if isinstance(key, Seq) and key.is_tuple and len(key.items) > 1:
        row_key, names_key = key.items[:2]
        if table.flags & Trait.TRANSPOSED:
            row_key, names_key = names_key, row_key
    elif how == Via.BRACKETS and _sets_columns(table, key):
        row_key, names_key = None, key
    if row_key is not None and is_everything(row_key):
        row_key = None
    names = _names(names_key)
    if isinstance(table, Data) and names is not None and (row_key is None or is_name(names_key or key)):
        table = Frame(
            {}, table if table.reads or table.name else None, table.rows, table.flags & (Trait.OPAQUE | Trait.ARRAY)
        )
    chooser = as_data(names_key)
    if chooser.reads and not chooser.flags & Trait.OPAQUE:
        added = as_data(value)
        value = added.but(reads=merge(added.reads, chooser.reads), flags=added.flags | Trait.SIGNAL)
    if isinstance(table, Data):
        return _update(run, table, row_key, value, site, how).flagged(
            Trait.WIDE if names_key is not None else Trait.NONE
        )
    if names is None:
        # Which columns are written is unknown, so all may be.
        block = _update(run, as_data(table) if not table.cols else Data(rows=table.rows), row_key, value, site, how)
        if not table.cols:
            return Frame({}, block.but(name=""), table.rows or block.rows, table.flags & ~Trait.OPAQUE)
        for name in list(table.cols) if names_key is None or isinstance(names_key, Slice) else ():
            old = column(table, name)
            run.write(table.cols, name, join_data(old, _update(run, old, row_key, value, site, how)))
        if names_key is not None and not is_everything(names_key):
            set_column(run, table, UNKNOWN_KEY, block, site)
        return table
    for position, name in enumerate(names):
        part = value
        if isinstance(value, Seq) and len(value.items) == len(names) > 1:
            part = value.items[position]
        elif isinstance(value, Frame) and len(value.cols) == len(names) and name not in value.cols:
            part = column(value, list(value.cols)[position])
        if row_key is None:
            set_column(run, table, name, part, site)
        else:
            known = name in table.cols or role_of(name) in BAR_ROLES
            old = column(table, name) if known else Data(rows=table.rows, flags=Trait.GAPPY)
            run.write(table.cols, name, _update(run, old, row_key, part, site, how))
    return table


def _sets_columns(table: Table, key: Value) -> bool:
    if is_name(key) or (isinstance(key, Seq) and key.timeline is None and not table.flags & Trait.ARRAY):
        return True
    data, lin = as_data(key), number(key)
    if isinstance(key, Slice) or is_series(data) or isinstance(data.kind, Span | Clock) or table.flags & Trait.ARRAY:
        return False
    if isinstance(table, Frame) and not table.flags & Trait.OPAQUE:
        return lin is None or not lin.in_loop
    return bool(isinstance(table, Frame) or table.flags & Trait.WIDE) and (
        lin is None or (bool(lin.terms) and lin.is_local and not lin.const)
    )


def _names(key: Value | None) -> list[str] | None:
    if key is None or isinstance(key, Slice) or (isinstance(key, Const) and not isinstance(key.value, str)):
        return None
    if isinstance(key, Data | Frame) and as_data(key).flags & Trait.OPAQUE:
        return [str(key_of(key))]
    return names_in(key)


def _update(run: Run, old: Data, key: Value | None, value: Value, site: Site, how: Via) -> Data:
    """One column, after some of its rows are overwritten."""
    new, rows = as_data(value), old.rows
    mask = as_data(key)
    position = number(key)
    if rows is None and position is not None and position.in_loop and not old.reads:
        rows = Rows(floating=True)
    if rows is None:
        reads = merge(old.reads, new.reads, () if mask.flags & Trait.OPAQUE else mask.reads)
        rows = mask.rows if is_series(mask) else new.rows if is_series(new) else None
        flags = (old.flags | new.flags | mask.flags) & Trait.INHERITED | (Trait.WIDE if rows is None else Trait.NONE)
        return Data(reads, rows, old.kind or new.kind, flags, None, decisions_of((old, new)))
    part = rows if key is None else rows_for(run, rows, key, how, site)
    kept = old.reads
    if part is None:
        assert key is not None
        at = position_in(run, rows, key, how) or run.fresh(UNTRACED)
        if at == rows.lo:
            kept = tuple(read for read in kept if read.tag != Tag.WRAP)
        new = on_row(run, new.but(rows=None) if not is_series(new) else flattened(new), at, site)
        new = new.but(
            reads=merge(new.reads, on_row(run, Data(tuple(r for r in mask.reads if r.cause)), at, site).reads)
        )
    else:
        if not new.reads and part.lo == rows.lo and part.hi != rows.hi and not part.hi.has(PASSES + UNTRACED):
            kept = settled(run, old, part.hi)  # The first rows are blanked.
        if run.loops and part.lo.in_loop and run.loops[-1].now.exceeds(part.lo) and not new.rows:
            part = part._replace(lo=part.hi - 1)  # A holding period, marked once it is over.
        chosen = tuple(read for read in part.picked if read not in rows.picked)
        if (
            isinstance(old.kind, Change)
            and constant(value) == 0
            and mask.flags & Trait.SIGNAL
            and chosen
            and mask.kind is None
        ):
            return earn(run, Data(chosen, rows, None, Trait.SIGNAL), old, rows, site)
        is_a_switch = isinstance(old.kind, Change) and {r.source for r in old.reads} != {r.source for r in new.reads}
        if isinstance(new.kind, Change) and chosen and (is_a_switch or not old.reads) and not is_own_test(mask, new):
            new = earn(run, Data(chosen, part, None, Trait.SIGNAL), new, part, site)
        new = onto(run, new, part, site, by_position=isinstance(key, Slice) and bool(old.flags & Trait.ARRAY))
        if part.lo != rows.lo and not part.lo.in_loop:
            new = _on_fixed_row(run, new, part.lo)
        if part.lo.in_loop:
            chosen = on_row(run, Data(chosen), part.lo, site).reads
        new = new.but(
            reads=merge(new.reads, chosen),
            flags=new.flags | (Trait.SIGNAL if chosen and not as_data(value).reads else Trait.NONE),
        )
        if key is None and not old.flags & Trait.WIDE:
            kept = ()
    kind = old.kind if kept or (old.kind and not new.kind) else new.kind
    if isinstance(new.kind, Change) and new.kind.earned:
        kind = new.kind
    elif isinstance(mask.kind, Outcome) and isinstance(value, Const) and (not kept or isinstance(old.kind, Outcome)):
        kind = mask.kind
    elif isinstance(old.kind, Outcome) and new.reads and not isinstance(new.kind, Outcome):
        kind = None
    blank = isinstance(value, Const) and value.value != value.value
    flags = (old.flags | new.flags & Trait.INHERITED) & ~(Trait.OPAQUE | Trait.SIZED) | (
        Trait.GAPPY if blank else Trait.NONE
    )
    if old.flags & Trait.OPAQUE and not old.flags & Trait.TIMED and part is not None:
        flags |= Trait.OPAQUE
    return Data(merge(kept, new.reads), rows, kind, flags, None, decisions_of((old, new)))


def flattened(window: Data) -> Data:
    """A window of rows, kept whole as one item."""
    if window.rows is None:
        return window
    last = window.rows.hi - 1
    reads = tuple(r.on(last, None if r.cause else window.rows.overrun) for r in window.reads)
    return Data(reads, None, None, window.flags | Trait.WIDE, None, window.decisions)


def as_record(value: Value) -> Table:
    """One item of a list, as a row of a table."""
    if isinstance(value, Data | Frame):
        return value
    parts: dict[str, Value] = {}
    if isinstance(value, Map) and value.timeline is None:
        parts = {str(key): item for key, item in value.entries.items()}
    elif isinstance(value, Instance):
        parts = value.attrs
    elif isinstance(value, Seq) and value.exact:
        names = value.fields if len(value.fields) == len(value.items) > 1 else map(str, range(len(value.items)))
        parts = dict(zip(names, value.items, strict=True))
    cols = {name: as_data(item) for name, item in parts.items()}
    ends = [data.kind.end for data in cols.values() if isinstance(data.kind, Change)]
    for name, data in cols.items():
        if len(ends) > 1 and isinstance(data.kind, Change):  # Beside the trade's return: an excursion, or its trigger.
            earlier = any(end.exceeds(data.kind.end) for end in ends)
            cols[name] = data.but(
                decisions=tuple(decision for decision in data.decisions if not decision.is_aside and not earlier)
            )
    return Frame(cols, None, None) if cols else as_data(value)


def grow(run: Run, target: Seq | Map, value: Value, site: Site, at: Lin | None = None, *, block: bool = False) -> None:
    """Add one pass's item to a list or dictionary that a bar loop is filling."""
    loop = next((each for each in reversed(run.loops) if at is None or at.weight(each.cursor)), run.loops[-1])
    position = at or loop.now
    earlier = target.timeline
    seeded = len(target.items) if isinstance(target, Seq) else 0
    lo = earlier.rows.lo if earlier is not None and earlier.rows is not None else None
    if lo is None:
        lo = position.replace(loop.cursor, ZERO) - ((isinstance(target, Seq) and target.filler) or Lin(seeded))
    rows = Rows(lo, position + 1, floating=at is None)

    def place(data: Data) -> Data:
        own = data.rows
        # A block of results from this pass on keeps its own rows; a window of inputs is one item.
        results = (
            block
            or bool(data.flags & (Trait.SIGNAL | Trait.MODELLED) or data.decisions)
            or (isinstance(value, Frame) and bool(value.cols))
        )
        if (
            own is not None
            and is_series(data)
            and own.lo.in_loop
            and results
            and (block or not position.exceeds(own.lo + 1))
        ):
            dated = rows if data.flags & Trait.ARRAY else rows._replace(floating=False)
            return on_row(run, data, own.lo, site).but(rows=dated)
        if isinstance(data.kind, Clock):
            return Data(on_row(run, data, position, site).reads, rows, data.kind)
        window = own is not None and is_series(data)
        flat = flattened(data) if window else data.but(rows=None)
        return on_row(run, flat, position, site).but(rows=rows)

    record = map_columns(as_record(value), place)
    if isinstance(target, Map):
        record = map_columns(
            record, lambda data: data.flagged(Trait.TRANSPOSED if data.flags & Trait.WIDE else Trait.NONE)
        )
    grown = join(earlier, record) if earlier is not None else record
    if isinstance(grown, Data | Frame):
        run.change(target, timeline=with_rows(grown, record.rows))
    if target not in loop.grown:
        loop.grown.append(target)


def keyed(rows: Rows, clock: Clock, site: Site) -> Rows:
    """Rows that are looked up by these dates."""
    if clock.unit == Unit.REPORT or (clock.period == Period.RELEASE and clock.unit == Unit.PERIOD):
        if clock.lag.sign() == -1 and clock.period == Period.RELEASE and clock.unit == Unit.PERIOD:
            return rows._replace(early=None)
        text = say("Figures are keyed by the period that they describe, not by the day they were published")
        return rows._replace(
            early=Cause(Hazard.UNPUBLISHED, site, text, tag=Tag(clock.period)), grain=rows.grain or Period.REPORTED
        )
    if clock.period == Period.ENDING and clock.lag == ZERO:
        return rows._replace(
            early=Cause(Hazard.UNPUBLISHED, site, MAYBE_UNPUBLISHED, tag=Tag.PERIOD_END),
            grain=rows.grain or Period.REPORTED,
        )
    if rows.early and (
        clock.lag.sign() == -1 or (rows.early.hazard == Hazard.UNPUBLISHED and clock.unit == Unit.STAMP)
    ):
        return rows._replace(early=None)
    if rows.grain and clock.unit == Unit.PERIOD and clock.period != Period.SLOW:
        return rows._replace(periodic=clock.lag == ZERO)
    return rows


def matched_by_period(table: Table, keys: Data, site: Site) -> Table:
    """Slow bars that are labelled by period, as faster rows find them when they ask for their own period."""
    rows, clock = table.rows, keys.kind
    if rows is None or not rows.periodic or rows.early or keys.rows is None or keys.rows.grain:
        return table
    if not isinstance(clock, Clock) or clock.unit != Unit.PERIOD or clock.period in (Period.NAMED, Period.DAY):
        return table
    early = Cause(
        Hazard.SLOW_BAR, site, say("A period's final figure is looked up by the period, so its earlier bars see it")
    )
    return with_rows(table, rows._replace(early=early))
