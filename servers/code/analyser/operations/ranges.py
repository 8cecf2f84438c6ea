"""The rows that an index, a slice, a date or a mask stands for."""

from __future__ import annotations

from zlib import crc32

from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    constant,
    is_series,
    move,
    number,
    offset_between,
    text,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import (
    LEVEL,
    Clock,
    Outcome,
    Span,
    Tail,
    Touch,
    Unit,
)
from holdwater.servers.code.analyser.domain.linear import (
    DATE,
    ROW,
    UNTRACED,
    ZERO,
    Lin,
    earlier_of,
    later_of,
)
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import Cause, Feed, Mark, Order, Reads, Rows, Site, marked, merge
from holdwater.servers.code.analyser.domain.values import Data, Form, Seq, Slice, Trait, Value, Via
from holdwater.servers.code.analyser.domain.written_dates import date_range
from holdwater.servers.code.analyser.operations.deciding import hindsight_on_losses
from holdwater.servers.code.analyser.operations.motion import end_of
from holdwater.shared.i18n import say


def position_in(run: Run, rows: Rows, key: Value, how: Via, *, end: bool = False) -> Lin | None:
    """The row that an index or slice bound stands for. With `end`, the row after the last one taken."""
    if written := date_range(text(key)):
        return written[1] if end else written[0]
    lin = number(key)
    if lin is None:
        return None
    data = as_data(key)
    if isinstance(data.kind, Clock) or (lin.has(DATE) and not lin.from_length and lin.const > 1000):
        return lin + 1 if end else lin
    if how == Via.LABEL:
        return (lin if data.flags & Trait.OPAQUE else rows.lo + lin) + (1 if end else 0)
    if rows.feed == Feed.LINE and run.callback is not None:
        return ROW + lin
    if lin.sign() == -1 and not lin.in_loop:
        return rows.lo - lin - 1 if rows.backwards else end_of(run, rows) + 1 + lin
    return rows.hi - 1 - lin if rows.backwards else rows.lo + lin


def sliced(run: Run, rows: Rows, key: Slice, how: Via, site: Site) -> Rows:
    if constant(key.step) == -1:
        return rows._replace(backwards=not rows.backwards, flipped=site, order=Order.KNOWN)
    bounds = [
        None if bound is None else position_in(run, rows, bound, how, end=end) or run.fresh(UNTRACED)
        for bound, end in ((key.lo, False), (key.hi, True))
    ]
    lo, hi = bounds
    if rows.backwards:
        lo, hi = (hi + 1 if hi else None), (lo + 1 if lo else None)
    if rows.feed and run.callback is not None:
        rows = rows._replace(hi=ROW + 1, feed=None)
    if key.step is not None and constant(key.step) != 1:
        rows = rows._replace(base=run.new_base())
    return narrowed(rows, lo, hi)


def narrowed(rows: Rows, lo: Lin | None, hi: Lin | None) -> Rows:
    if rows.shuffled:  # Any part of shuffled rows still spans them all.
        return rows._replace(base=crc32(repr((lo, hi)).encode()))
    if lo is not None and (lo - rows.lo).sign() == -1 and not lo.in_loop:
        lo = rows.lo
    # Two dates are a fixed count apart, and a counter is taken to outgrow any fixed count.
    if hi is not None and hi.exceeds(rows.hi) and not (hi.in_loop and rows.hi.has(DATE) and not rows.hi.in_loop):
        hi = rows.hi
    return rows._replace(lo=lo or rows.lo, hi=hi or rows.hi)


def rows_for(run: Run, rows: Rows, key: Value, how: Via, site: Site) -> Rows | None:
    """The rows that a slice, mask or index picks. None if it picks a single row."""
    if isinstance(key, Slice):
        picked = sliced(run, rows, key, how, site)
        bounds = tuple(read for read in as_data(key).reads if read.cause and not read.per_row)
        return picked._replace(picked=merge(picked.picked, bounds)) if bounds else picked
    data = as_data(key)
    kind = data.kind
    caused = tuple(read for read in data.reads if read.cause)
    if isinstance(kind, Span):
        lo, hi = kind.lo, kind.hi
        if kind.positions and not kind.shuffled:
            lo, hi = (rows.lo + lo if lo else None), (rows.lo + hi if hi else None)
        elif not kind.shuffled and lo is None and hi is None:
            lo, hi = run.fresh(UNTRACED), run.fresh(UNTRACED)
        ruled = () if data.flags & Trait.ARRAY else kind.picked  # A bare array may have been slid along the rows.
        picked = narrowed(rows, lo, hi)._replace(
            shuffled=kind.shuffled or rows.shuffled, picked=merge(rows.picked, caused, ruled)
        )
        if data.rows is not None and data.rows.lo != ZERO and not kind.positions:
            picked = picked._replace(lo=later_of(picked.lo, data.rows.lo))
        return picked
    if data.rows is None or not is_series(data):
        if isinstance(key, Seq) or (number(key) is None and not date_range(text(key))) or _is_unknown(key):
            return rows._replace(
                lo=run.fresh(UNTRACED), hi=run.fresh(UNTRACED), base=run.new_base(), picked=merge(rows.picked, caused)
            )
        written = date_range(text(key))
        return narrowed(rows, *written) if written and (written[1] - written[0]).exceeds(1) else None
    other = data.rows
    is_bare_mask = (
        data.flags & Trait.ARRAY and data.name != Form.PICKED_ROWS and not isinstance(kind, Clock) and kind != LEVEL
    )
    if is_bare_mask and (by := offset_between(other, rows)) is not None and by.const and not by.terms:
        # An array has no labels, so its first element speaks for the first row.
        data, other = move(data, by), other._replace(lo=rows.lo, hi=rows.hi)
    chosen = merge(rows.picked, other.picked, _picking(data, site))
    if kind == LEVEL:
        chosen = merge(rows.picked, other.picked, caused)
    is_a_rule = kind != LEVEL and not isinstance(kind, Clock)
    same = isinstance(kind, Clock) and kind.unit != Unit.CYCLE
    return rows._replace(
        lo=later_of(rows.lo, other.lo),
        hi=earlier_of(rows.hi, other.hi),
        base=other.base if same else run.base_for(key, other.base),
        shuffled=other.shuffled or rows.shuffled,
        picked=chosen,
        sifted=merge(rows.sifted, data.reads) if is_a_rule and rows.lo.is_current else (),
        partial=rows.partial or other.partial or (isinstance(kind, Clock) and not same),
    )


def _picking(mask: Data, site: Site) -> Reads:
    """What a mask reads. A test of a return may only sort gains from losses, unless it is used as a rule would be."""
    if not isinstance(mask.kind, Outcome):
        return marked(mask.reads, Mark.TOUCH) if isinstance(mask.kind, Touch) else mask.reads
    if mask.kind.tail == Tail.WITHOUT_LOSSES and any(read.leads for read in mask.reads):
        cause = Cause(Hazard.OUTCOME_AS_INPUT, site, say("Rows are dropped because their later return is a large loss"))
        return tuple(read.moved(read.at, cause) if read.leads else read for read in mask.reads)
    if mask.kind.tail == Tail.WITHOUT_LOSSES and mask.kind.of.earned:
        return (hindsight_on_losses(mask.kind.of, site),)
    # A lead that was lagged again is a position, not a label.
    held = tuple(
        read for read in mask.reads if read.hazard == Hazard.NEGATIVE_SHIFT and read.per_row and not read.leads
    )
    change = mask.kind.of
    is_long = change.is_trailing
    if change.start is not None and (change.end - change.start).exceeds(1):  # So is a trend that has slipped.
        held += tuple(read for read in mask.reads if read.leads and not read.cause)
    mark = Mark.OWN | (Mark.LONG if is_long else Mark.NONE)
    return held + marked(tuple(read for read in mask.reads if read not in held), mark)


def _is_unknown(key: Value) -> bool:
    """An outside value, used as it came: it may be one position, or many."""
    lin = number(key)
    return bool(as_data(key).flags & Trait.OPAQUE) and lin is not None and not lin.const and not lin.in_loop
