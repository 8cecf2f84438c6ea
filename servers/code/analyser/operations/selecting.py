"""Picking rows and columns: by position, by date, by mask and by name."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.columns import FILE_ORDER, Role, named, role_of
from holdwater.servers.code.analyser.domain.facts import Choice
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    combine,
    constant,
    depend,
    is_series,
    key_of,
    map_columns,
    move,
    names_in,
    number,
    text,
    to_dates,
    unstacked,
    with_rows,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import (
    ENTITY,
    LEVEL,
    Change,
    Clock,
    Label,
    Span,
    Unit,
)
from holdwater.servers.code.analyser.domain.linear import (
    DATE,
    GAP,
    LAST_ROW,
    LENGTH,
    OWN_ROW,
    PASSES,
    ROW,
    SIZE,
    UNTRACED,
    WIDTH,
    ZERO,
    Lin,
)
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import (
    CLOSE,
    Cause,
    Group,
    Period,
    Read,
    Reads,
    Rows,
    Site,
    merge,
)
from holdwater.servers.code.analyser.domain.values import Const, Data, Form, Frame, Seq, Slice, Trait, Value, Via
from holdwater.servers.code.analyser.domain.written_dates import date_range
from holdwater.servers.code.analyser.operations.arithmetic import binary
from holdwater.servers.code.analyser.operations.comparing import survivors
from holdwater.servers.code.analyser.operations.deciding import earn, is_own_test
from holdwater.servers.code.analyser.operations.learning import note_split
from holdwater.servers.code.analyser.operations.motion import at_row, reduce, unwrapped, wrapped
from holdwater.servers.code.analyser.operations.ranges import position_in, rows_for
from holdwater.servers.code.analyser.operations.turning import put_in_order
from holdwater.shared.i18n import say

Table = Data | Frame


def is_everything(key: Value) -> bool:
    return (isinstance(key, Slice) and not (key.lo or key.hi or key.step)) or constant(key) is Ellipsis


def is_name(key: Value) -> bool:
    return bool(text(key)) or (isinstance(key, Data) and bool(key.spelled))


def subscript(run: Run, table: Table, key: Value, site: Site, how: Via = Via.BRACKETS) -> Value:
    """`table[key]`, or with `how` set, `table.loc[key]` or `table.iloc[key]`."""
    if (
        isinstance(key, Seq)
        and key.is_tuple
        and key.items
        and (how != Via.BRACKETS or not names_in(key) or _has_slice(key))
    ):
        first, *others = key.items
        if table.flags & Trait.TRANSPOSED and others:
            first, others = others[0], [first]
        part: Value = table
        if others and not is_everything(others[0]) and constant(others[0], 0) is not None:
            part = columns(run, table, others[0], site, by_position=how != Via.LABEL)
        if not isinstance(part, Data | Frame):
            return part
        picked = rows_by(run, part, first, site, Via.POSITION if how == Via.BRACKETS else how)
        return _held(run, picked, others[0], site) if others else picked
    if (
        isinstance(table, Data)
        and isinstance(table.kind, Clock)
        and isinstance(key, Slice)
        and (table.name == Form.TEXT or table.rows is None)
    ):
        day = constant(key.hi) == 10  # The front of a written date is its year, month or day.
        return (
            table
            if day and table.rows is None
            else table.but(kind=Clock(Unit.PERIOD, period=Period.DAY if day else Period.MONTH), name="")
        )
    if table.rows is None and isinstance(key, Data) and is_series(key) and not table.flags & Trait.SCORE:
        return combine([key, as_data(table)]).flagged(Trait.SIGNAL)  # a look-up table, applied to each row
    if table.rows is None or table.flags & Trait.TRANSPOSED:
        if how != Via.BRACKETS and isinstance(table, Frame) and table.flags & Trait.PICKED and not is_name(key):
            return _from_ranking(run, table, key, site)
        return _held(
            run, columns(run, table, key, site, by_position=how == Via.POSITION or not is_name(key)), key, site
        )
    if how == Via.BRACKETS and _names_columns(table, key):
        return columns(run, table, key, site)
    return rows_by(run, table, key, site, how)


def _has_slice(key: Seq) -> bool:
    return any(isinstance(item, Slice) or (isinstance(item, Const) and not text(item)) for item in key.items)


def _names_columns(table: Table, key: Value) -> bool:
    if is_name(key):
        return not date_range(text(key)) or (isinstance(table, Frame) and text(key) in table.cols)
    if isinstance(key, Slice):
        return False
    data = as_data(key)
    if isinstance(key, Seq):
        return (
            (key.timeline is None or data.kind == ENTITY)
            and not isinstance(data.kind, Clock)
            and not table.flags & Trait.ARRAY
        )
    if data.kind is ENTITY:
        return True
    if is_series(data) or isinstance(data.kind, Span | Clock):
        return False
    lin = number(key)
    if isinstance(table, Frame) and str(key_of(key)) in table.cols and not table.flags & Trait.ARRAY:
        return True
    if lin is not None and (lin.has(PASSES + SIZE + DATE) or not lin.terms or lin.const):
        return False
    return bool(isinstance(table, Frame) or table.flags & Trait.WIDE) and not table.flags & Trait.ARRAY


def columns(run: Run, table: Table, key: Value, site: Site, *, by_position: bool = False) -> Value:
    chooser = _as_universe(as_data(key), site)
    if isinstance(table, Data):
        if table.rows is None and table.flags & Trait.SCORE:
            return _from_ranking(run, table, key, site)
        if is_name(key) and (table.name or role_of(text(key))) and not table.flags & Trait.SIGNAL:
            return named(table, str(key_of(key)))
        many = isinstance(key, Seq | Slice) or chooser.flags & Trait.WIDE or chooser.rows is not None
        flags = table.flags & ~Trait.TRANSPOSED | (Trait.PICKED if chooser.reads and many else Trait.NONE)
        kept = table.but(flags=flags if many else flags & ~Trait.WIDE, lin=None if many else table.lin)
        return depend(kept, _choosing(chooser, table))
    if by_position and (found := _by_position(table, key)) is not None:
        return found
    names = names_in(key) if not isinstance(key, Slice) else None
    if isinstance(key, Seq) and names is not None:
        listed = Frame({name: _stored(table, name) for name in names}, None, table.rows, table.flags & ~Trait.OPAQUE)
        return depend(listed, _choosing(chooser, table))
    if is_name(key) or isinstance(key, Const):
        return depend(_member(column(table, str(key_of(key))), str(key_of(key)), site), _choosing(chooser, table))
    if not isinstance(key, Seq | Slice) and (str(key_of(key)) in table.cols or chooser.flags & Trait.OPAQUE):
        return column(table, str(key_of(key)))
    if table.rows is None and table.flags & Trait.PICKED:
        return _from_ranking(run, table, key, site)
    some = without_outcomes(table)
    some.flags |= (
        Trait.PICKED if table.rows is None and chooser.reads and not chooser.flags & Trait.OPAQUE else Trait.NONE
    )
    return depend(some, _choosing(chooser, table))


def _stored(table: Frame, name: str) -> Data:
    return table.cols.get(name) or column(table, name)


def _member(data: Data, name: str, site: Site) -> Data:
    return survivors(data, site) if role_of(name) == Role.MEMBER and data.name and data.rows else data


def _choosing(chooser: Data, table: Table) -> Reads:
    if chooser.flags & Trait.OPAQUE:
        return ()
    return chooser.reads if table.rows is None else tuple(read for read in chooser.reads if read.cause)


def _as_universe(chooser: Data, site: Site) -> Data:
    """Columns picked by a statistic of the whole sample are a universe picked with hindsight."""
    if not any(read.hazard == Hazard.STATISTIC and not read.per_row for read in chooser.reads):
        return chooser
    if is_series(chooser) and chooser.flags & Trait.ARRAY:
        return chooser  # One pick for each row, such as its cluster, is no list of names.
    text = say("Names are picked by a figure from the end of the sample, or from all of it")
    reads = tuple(
        read._replace(cause=read.cause._replace(hazard=Hazard.SURVIVORS, text=text, weak=False))
        if read.cause and read.hazard == Hazard.STATISTIC and not read.per_row and read.tag != Tag.UNTIMED
        else read
        for read in chooser.reads
    )
    return chooser.but(reads=reads)


def without_outcomes(table: Frame) -> Frame:
    """Some unknown choice of columns. It cannot be said to include the labels."""
    cols = {
        name: data
        for name, data in table.cols.items()
        if not any(r.leads and r.hazard in (Hazard.NEGATIVE_SHIFT, Hazard.LATER_INDEX) for r in data.reads)
    }
    return Frame(cols, table.rest, table.rows, table.flags & ~Trait.OPAQUE)


def _by_position(table: Frame, key: Value) -> Value | None:
    names, position = list(table.cols), constant(key)
    if isinstance(position, int):
        if table.rest is None or position < 0:
            return column(table, names[position]) if -len(names) <= position < len(names) else None
        if table.flags & Trait.ARRAY and not table.flags & Trait.OPAQUE and not names and position < len(FILE_ORDER):
            return column(table, FILE_ORDER[position] if table.rest.name.startswith("array") else f"{{{position}}}")
        return column(table, f"{{{position}}}") if table.rest.name and not table.flags & Trait.OPAQUE else None
    if isinstance(key, Slice):
        lo, hi = constant(key.lo), constant(key.hi)
        if (
            isinstance(lo, int | None)
            and isinstance(hi, int | None)
            and (table.rest is None or (not lo and hi and hi < 0))
        ):
            return Frame({name: table.cols[name] for name in names[lo:hi]}, table.rest, table.rows, table.flags)
        if isinstance(lo, int) and isinstance(hi, int | None) and (key.hi is None or (hi or 0) < 0) and not key.step:
            return _last_columns(table, lo, hi)
    return None


def _last_columns(table: Frame, lo: int, hi: int | None) -> Frame:
    """A slice to the right-hand end. However many columns the file has, those that the code added come after them."""
    added = [
        name
        for name, data in table.cols.items()
        if role_of(name) not in (Role.OPEN, Role.CLOSE, Role.VOLUME)
        and not any(read.source.endswith("." + name) for read in data.reads)
    ]
    before_end = added[:hi]
    certain = added[lo:hi] or (before_end[-1:] if lo > 0 and len(before_end) > 1 else [])
    possible = without_outcomes(table).cols.keys() - added[len(before_end) :]
    cols = {name: data for name, data in table.cols.items() if name in certain or (lo > 0 and name in possible)}
    return Frame(cols, table.rest if lo > 0 or len(added) < -lo else None, table.rows, table.flags & ~Trait.OPAQUE)


def _held(run: Run, picked: Value, key: Value, site: Site) -> Value:
    """The returns of chosen names are the profit of holding them."""
    chooser = as_data(key)
    if chooser.name == Form.ANY_ROWS and isinstance(picked, Data | Frame) and isinstance(as_data(picked).kind, Change):
        return as_data(binary(run, "*", chooser, picked, site)).unflagged(Trait.WIDE)  # one column for each row
    if isinstance(picked, Data | Frame) and chooser.reads and not chooser.flags & Trait.OPAQUE and chooser.rows is None:
        returns = as_data(picked)
        if isinstance(returns.kind, Change) and not returns.kind.earned and not is_own_test(chooser, returns):
            window = returns.rows
            if (window is None and not _is_momentum(run, returns.kind)) or (window and window.lo.in_loop):
                return earn(run, chooser.flagged(Trait.SIGNAL), returns, window, site)
    return picked


def _is_momentum(run: Run, change: Change) -> bool:
    """A return over several bars that are already past: a score, which nobody would book as this bar's profit."""
    is_long = change.start is not None and (change.end - change.start).exceeds(1)
    return is_long and bool(run.loops) and not change.end.exceeds(run.loops[-1].now)


def best_of(run: Run, scores: Data, site: Site) -> Data:
    """The variant with the best score."""
    run.chooses |= bool(scores.flags & Trait.SWEPT)
    rule = Hazard.TUNING if scores.flags & Trait.MODELLED else Hazard.SWEEP
    what = say("A model or its settings are chosen") if rule == Hazard.TUNING else say("The best variant is chosen")
    reads = []
    for read in scores.reads:
        if (
            read.per_row
            or not read.cause
            or read.hazard not in (Hazard.STATISTIC, Hazard.OUTCOME_AS_INPUT, Hazard.SWEEP, Hazard.TUNING)
            or read.hazard in (Hazard.SWEEP, Hazard.TUNING)
        ):
            reads.append(read)
        else:
            cause = Cause(
                rule,
                site,
                say("{what} by its score on rows that it is then judged on", what=what),
                origin=read.cause.origin,
            )
            reads.append(read.moved(read.at, cause))
            if scores.flags & Trait.SWEPT and read.at.share >= 1:
                run.facts.choices.append(Choice(cause, reads[-1], len(run.facts.decisions), run.uncalled is not None))
    return Data(
        merge(tuple(reads), ()), None, None, Trait.SIGNAL | scores.flags & (Trait.WIDE | Trait.SWEPT), run.fresh(WIDTH)
    )


def _from_ranking(run: Run, table: Table, key: Value, site: Site) -> Value:
    """An item of a table of scores: the best one, if the table is sorted."""
    if table.flags & Trait.PICKED and constant(key) in (0, -1) and (scores := as_data(table)).flags & Trait.SCORE:
        best = best_of(run, scores, site).reads
        return map_columns(table, lambda data: Data(best, None, None, Trait.SIGNAL | Trait.SWEPT, run.fresh(WIDTH)))
    chooser = as_data(key)
    return depend(table, chooser.reads) if not chooser.flags & Trait.OPAQUE else table


def as_cut(table: Table, rows: Rows, site: Site) -> Rows:
    """The rows as a cut at some fraction of them finds them. If sorted by name, each part spans all the dates."""
    if rows.shuffled or not isinstance(table, Frame) or not table.flags & Trait.STACKED:
        return rows
    words = say("The rows are sorted by name, so a cut by position leaves the same dates on both sides")
    return rows._replace(shuffled=Cause(Hazard.SPLIT, site, words, weak=True, origin=rows.origin))


def rows_by(run: Run, table: Table, key: Value, site: Site, how: Via) -> Value:
    rows = table.rows
    if rows is None or is_everything(key):
        return table
    if isinstance(key, Slice) and any(0 < bound.share < 1 for bound in map(number, (key.lo, key.hi)) if bound):
        rows = as_cut(table, rows, site)
    table = unstacked(table)
    if (
        isinstance(key, Slice)
        and constant(key.step) == -1
        and table.flags & Trait.OPAQUE
        and not is_series(as_data(table))
    ):
        return table  # Its order was not known before, either.
    if isinstance(key, Slice) and constant(key.step) == -1 and (turned := put_in_order(run, table, site)):
        return turned
    data = as_data(key)
    if isinstance(data.kind, Label) and data.rows is None:
        return table
    if table.flags & (Trait.WIDE | Trait.OPAQUE) == Trait.WIDE or (isinstance(table, Frame) and not table.cols):
        block = as_data(table)
        if (
            data.flags & Trait.WIDE
            and is_series(data)
            and data.kind is not LEVEL
            and data.flags & Trait.TIMED
            and isinstance(block.kind, Change)
            and not is_own_test(data, block)
        ):
            return earn(run, data, block, rows, site) if data.reads else table
    if data.name in (Form.ROWS_AFTER, Form.ROWS_BEFORE) and data.rows is not None:
        cause = Cause(
            Hazard.FORWARD_JOIN,
            site,
            say("This look-up takes the row after each date, not the last one before it"),
            weak=run.uncalled is not None,
        )
        dated = with_rows(table, data.rows)
        return map_columns(dated, lambda each: move(each, GAP, cause)) if data.name == Form.ROWS_AFTER else dated
    if data.name == Form.ANY_ROWS and data.rows is not None:  # Any row may be the one that is looked up.
        found = reduce(run, as_data(table), say("a look-up"), site)
        return Data(merge(found.reads, data.reads), data.rows, None, data.flags)
    if rows.scope == Group.DATE:
        return depend(table, data.reads) if data.rows is not None else table
    picked = rows_for(run, rows, key, how, site)
    if picked is not None:
        if picked.hi != rows.hi and _is_later(
            run, picked.hi - 1, None if how == Via.LABEL else picked.hi - 1 - rows.lo
        ):
            picked = picked._replace(
                overrun=Cause(Hazard.LATER_INDEX, site, say("This window reaches past the current bar"))
            )
        if picked.lo != rows.lo or picked.shuffled:
            note_split(
                run,
                table,
                picked,
                site,
                by_date=isinstance(data.kind, Span) and not data.kind.positions and run.uncalled is not None,
            )
        if picked.length == Lin(1) and picked.lo.in_loop and isinstance(data.kind, Span):
            return one_row(run, table, picked.lo, site)
        if (
            isinstance(table, Data)
            and isinstance(table.kind, Span)
            and table.kind.positions
            and not table.kind.shuffled
        ):
            return table.but(rows=picked, kind=table.kind._replace(lo=picked.lo, hi=picked.hi))
        if isinstance(table, Data) and isinstance(table.kind, Clock):
            return table.but(rows=picked).unflagged(Trait.OPAQUE)
        if picked.hi.in_loop:
            table = map_columns(table, lambda each: each.unflagged(Trait.OPAQUE))
        if picked.lo.exceeds(rows.lo):
            table = map_columns(table, unwrapped)
        if isinstance(data.kind, Span) and not data.kind.positions and (picked.lo - LAST_ROW).sign() == 0:
            words = say("Names are taken from the sample's last date")
            picked = picked._replace(picked=(*picked.picked, whole_sample(site, Hazard.SURVIVORS, words)))
        if (
            data.name == Form.PICKED_ROWS and data.lin is not None
        ):  # Rows at a fixed distance from those that were picked.
            ahead = Cause(Hazard.LATER_INDEX, site, say("This index is a later bar than the one that was picked"))
            picked = picked._replace(picked=move(data, data.lin).reads)
            table = map_columns(table, lambda each: move(each, data.lin or ZERO, ahead))
        universe = tuple(read for read in picked.picked if read.hazard == Hazard.SURVIVORS and not read.per_row)
        return depend(with_rows(table, picked), universe)
    position = position_in(run, rows, key, how) or run.fresh(UNTRACED)
    if rows.early and isinstance(data.kind, Clock) and not data.kind.lag.exceeds(rows.early.tag == Tag.RELEASE):
        table = map_columns(table, lambda each: to_dates(each, Rows(rows.lo, rows.hi)))
        position = position + data.kind.lag
    if _wraps(run, key, how, rows):
        table = map_columns(
            table, lambda each: wrapped(each, site, say("On the first pass this index wraps to the last row"))
        )
    row = one_row(run, table, position, site, number(key))
    return depend(row, tuple(read for read in data.reads if read.cause))


def _wraps(run: Run, key: Value, how: Via, rows: Rows) -> bool:
    lin = number(key)
    if lin is None or how == Via.LABEL or not run.loops or isinstance(as_data(key).kind, Clock) or rows.feed:
        return False
    loop = run.loops[-1]
    first = lin.replace(loop.cursor, ZERO)
    return lin.weight(loop.cursor) == 1 and not (loop.tested or run.guards or first.terms) and first.const < 0


def _is_later(run: Run, position: Lin, index: Lin | None) -> bool:
    """Whether a row comes after the bar that is being processed. A loop may count labels or positions."""
    if position.per_row:
        return position.exceeds(ROW)
    # A counter that is multiplied numbers folds, not bars.
    loop = next((loop for loop in run.loops if position.weight(loop.cursor) == 1), None)
    return (
        loop is not None
        and position.exceeds(loop.now)
        and (index is None or not index.in_loop or index.exceeds(loop.now))
    )


def one_row(run: Run, table: Table, position: Lin, site: Site, index: Lin | None = None) -> Table:
    cause = None
    rows = table.rows
    assert rows is not None
    if _is_later(run, position, index):
        cause = Cause(Hazard.LATER_INDEX, site, say("This index is a later bar than the current one"))
    elif position.in_loop:
        cause = rows.overrun._replace(site=site) if rows.overrun else None
    elif position.share >= 1:
        cause = Cause(
            Hazard.STATISTIC,
            site,
            say("The sample's last row is used on earlier rows"),
            True,
            Tag.LAST_ROW,
            rows.origin,
        )
    if cause is not None and rows.partial and position == rows.hi - 1:
        cause = cause._replace(tag=cause.tag or Tag.PART_OF_A_DAY)
    if position.in_loop and position.without(PASSES).exceeds(rows.lo):  # The loop starts after the first row.
        table = map_columns(table, unwrapped)
    row = map_columns(table, lambda data: at_row(run, data, position, cause))
    chosen = tuple(read.moved(read.at.replace(OWN_ROW, position)) for read in rows.picked if read.cause)
    result = depend(row, chosen) if chosen else row
    assert isinstance(result, Data | Frame)
    return result


def index_of(table: Table) -> Data:
    """The labels of the rows."""
    if table.rows is None:
        block = as_data(table)
        return Data(
            block.reads if table.flags & Trait.PICKED else (),
            None,
            None,
            Trait.WIDE | table.flags & Trait.PICKED | block.flags & (Trait.SCORE | Trait.SWEPT | Trait.MODELLED),
        )
    rows = table.rows
    kind = Clock(Unit.PERIOD, period=Period.SLOW) if rows.early else Clock()
    return Data(rows.picked, rows, kind)


def whole_sample(site: Site, hazard: Hazard, words: str, tag: Tag | None = None) -> Read:
    """A read of how things stand today."""
    cause = Cause(hazard, site, words, tag=tag)
    return Read(LENGTH - 1, CLOSE, "", cause).moved(LENGTH - 1, cause)
