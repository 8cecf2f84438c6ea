"""Operations along time: shifts, windows, running totals, fills and statistics of whole columns."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import is_series, move
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import (
    MISSING,
    PRESENCE,
    Change,
    Clock,
    Kind,
    Label,
    Outcome,
    Price,
    Unit,
    Use,
    retime,
)
from holdwater.servers.code.analyser.domain.linear import GAP, LAST_ROW, OWN_ROW, REST_OF_PERIOD, ROW, Lin
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import (
    CLOSE,
    OPEN,
    WITHIN,
    Cause,
    Group,
    Read,
    Reads,
    Rows,
    Site,
    Step,
    latest,
    merge,
)
from holdwater.servers.code.analyser.domain.values import Data, Form, Trait
from holdwater.servers.code.analyser.operations.deciding import fill_used, hold_selection, place
from holdwater.shared.i18n import say

RECENT_DECISIONS = 50


def bars(count: Lin) -> str:
    if count.terms:
        return say("later bars")
    return say("the next bar") if count.const == 1 else say("{n:g} bars ahead", n=count.const)


def is_along_time(data: Data) -> bool:
    return data.rows is not None and data.rows.scope != Group.DATE


def _timed(data: Data, reads: Reads, kind: Kind) -> Data:
    return Data(reads, data.rows, kind, data.flags & ~Trait.OPAQUE | Trait.TIMED | Trait.ORDERED, None, data.decisions)


def _turned(rows: Rows) -> Tag | None:
    return Tag.REVERSED if rows.backwards and rows.flipped is not None else None


def shift(data: Data, periods: Lin, site: Site, hazard: Hazard = Hazard.NEGATIVE_SHIFT) -> Data:
    """As `Series.shift`: a positive number of periods looks back, unless the rows run newest first."""
    if data.rows is None or not is_along_time(data):
        return data
    ahead = periods if data.rows.backwards else -periods
    cause = None
    if ahead.sign() == 1:
        how = say("A shift on newest-first rows") if data.rows.backwards else say("A negative shift")
        cause = data.rows.bounding(
            Cause(
                Hazard.TWO_SIDED if data.rows.backwards else hazard,
                site,
                say("{how} reads {bars}", how=how, bars=bars(ahead)),
                tag=_turned(data.rows),
            )
        )
    if isinstance(data.kind, Clock):
        return data.but(kind=data.kind._replace(lag=data.kind.lag - ahead))
    moved = move(data, ahead, cause)
    if cause is not None and data.kind is None and not data.flags & (Trait.SIGNAL | Trait.QUANTITY):
        moved = moved.but(kind=Price(ROW + ahead, scaled=True))  # Set against today's price, it makes an outcome.
    return moved.flagged(Trait.TIMED | Trait.ORDERED, Trait.OPAQUE)


def difference(data: Data, periods: Lin, site: Site, *, ratio: bool) -> Data:
    """`diff` and `pct_change`."""
    if not is_along_time(data):
        return data.but(kind=None)
    other = shift(data, periods, site)
    kind: Kind = None
    if isinstance(data.kind, Price) and isinstance(other.kind, Price):
        first, last = other.kind, data.kind
        first, last = (last, first) if first.at.exceeds(last.at) else (first, last)
        kind = Change(first.at, first.phase, last.at, earned=bool(data.flags & Trait.SIGNAL))
    elif ratio and not data.flags & Trait.QUANTITY and not isinstance(data.kind, Change | Clock):
        ahead = (periods if data.rows and data.rows.backwards else -periods).sign() == 1
        size = periods if periods.sign() != -1 else -periods
        kind = (
            Change(ROW, CLOSE, ROW + size)
            if ahead
            else Change(
                ROW - size,
                CLOSE,
                ROW,
                earned=bool(data.flags & (Trait.SCORE | Trait.SIGNAL)) or any(read.marks for read in data.reads),
            )
        )
    return _timed(data, merge(data.reads, other.reads), kind).unflagged(Trait.SCORE | Trait.RISK)


def reach(data: Data, ahead: Lin, cause: Cause) -> Data:
    """Each row also depends on the `ahead` rows after it."""
    if data.rows is None or not is_along_time(data):
        return data.but(kind=None)
    cause = data.rows.bounding(cause)
    moved = [read.moved(read.at + ahead, None if read.leads else cause) for read in data.reads if read.per_row]
    return _timed(data, merge(data.reads, tuple(moved)), None)


def consume(data: Data) -> None:
    for decision in data.decisions:
        decision.consumed = True


def _reversal(run: Run, rows: Rows, site: Site) -> Site:
    """A helper that is handed reversed rows is not at fault. The line that reversed them is."""
    helper, turned = run.stack[-1].function if run.stack else None, rows.flipped
    if helper is None or turned is None:
        return site
    inside = turned.file == site.file and helper.node.lineno <= turned.line <= (helper.node.end_lineno or 0)
    return site if inside else turned


def window(run: Run, data: Data, size: Lin | None, site: Site, *, sums: bool = False) -> Data:
    """A trailing window, or with no size an expanding one."""
    consume(data)
    if data.rows is not None and data.rows.backwards:
        site = _reversal(run, data.rows, site)
        cause = Cause(
            Hazard.TWO_SIDED,
            site,
            say("A window over newest-first or reversed rows covers later bars"),
            tag=_turned(data.rows),
        )
        return reach(data, size - 1, cause) if size else whole(data, cause)
    kind = data.kind
    if sums and size and isinstance(kind, Change) and kind.start and not kind.earned:
        return _timed(data, data.reads, kind._replace(start=kind.start - size + 1))
    return _timed(data, data.reads, None).unflagged(Trait.GAPPY)


def accumulate(run: Run, data: Data, site: Site, *, totals: bool) -> Data:
    """A running total, product or extreme."""
    if data.rows is not None and data.rows.backwards and is_along_time(data):
        words = say("A running total over reversed rows covers later bars")
        return whole(data, Cause(Hazard.TWO_SIDED, site, words, tag=_turned(data.rows)))
    if totals and isinstance(data.kind, Change):
        earned = total(run, data, site, sums=True)
        level = None if earned else Price(data.kind.end)
        return (
            _timed(data, data.reads, level)
            .but(decisions=() if earned else data.decisions)
            .flagged(earned, Trait.QUANTITY)
        )
    if totals and isinstance(data.kind, Price):
        fill_used(data)
    elif totals and data.decisions:
        total(run, data, site)
    kind = Clock(Unit.CYCLE) if isinstance(data.kind, Clock) else None
    running = _timed(data, data.reads, kind).unflagged(Trait.ORDERED & ~data.flags)  # Any list has a running total.
    return running.but(name=Form.RUN_NUMBERS if totals and data.flags & Trait.SIGNAL else "")


def total(run: Run, data: Data, site: Site, *, sums: bool = False) -> Trait:
    """Note that a return is being added up as performance. Gives the flags of the total."""
    if not isinstance(data.kind, Change):
        for decision in data.decisions:
            if decision.is_untraced and not decision.totals:
                decision.totals.append(data.rows)
        return Trait.NONE
    hold_selection(run, data, site, sums=sums)
    if not (data.decisions or data.kind.earned):
        return Trait.NONE
    for decision in data.decisions:
        decision.is_summed |= sums
        if len(decision.totals) < 8 and data.rows not in decision.totals:
            decision.totals.append(data.rows)
    return (
        scored(run, site)
        if data.kind.earned or any(decision.use == Use.FILL for decision in data.decisions)
        else Trait.NONE
    )


def scored(run: Run, site: Site) -> Trait:
    run.note_sweep(site)
    return Trait.SCORE | (Trait.SWEPT if run.variants != 1 else Trait.NONE)


def measured(run: Run, site: Site) -> Trait:
    """A correlation for each of many settings is a chart, unless the best is then chosen."""
    if run.variants > 1:
        run.facts.comparisons[site] = run.variants
    return Trait.SCORE | (Trait.SWEPT if run.variants != 1 else Trait.NONE)


def end_of(run: Run, rows: Rows) -> Lin:
    """The last row that an operation on all of `rows` can see."""
    if rows.feed and run.callback is not None:
        return ROW
    return rows.hi - 1


def summarise(run: Run, data: Data, cause: Cause) -> Reads:
    """The reads of something computed from every row of `data`."""
    rows = data.rows
    is_one_date = rows.scope == Group.DATE if rows else any(read.at.is_current for read in data.reads)
    if is_one_date or (rows and rows.hi.is_current and not rows.overrun):
        run.facts.in_order.add(cause.site)
    if rows is None:
        return data.reads
    if rows.scope == Group.DATE or (rows.scope == Group.PERIOD and (data.flags & Trait.PARTIAL or rows.partial)):
        return data.reads
    last = ROW + REST_OF_PERIOD if rows.scope == Group.PERIOD else end_of(run, rows)
    blame: Cause | None = cause._replace(
        origin=rows.origin, is_along_time=bool(data.flags & Trait.ORDERED), is_of_last_rows=rows.lo.share >= 1
    )
    if rows.scope == Group.PERIOD:
        blame = Cause(
            Hazard.SLOW_BAR, cause.site, say("A figure for the whole period is written onto the period's earlier bars")
        )
    elif rows.shuffled and cause.hazard in (Hazard.FIT, Hazard.STATISTIC):
        blame = rows.shuffled
    elif cause.hazard == Hazard.STATISTIC and last.is_current:
        blame = (
            rows.overrun._replace(site=cause.site)
            if rows.overrun and rows.overrun.hazard == Hazard.SLOW_BAR
            else rows.overrun
        )
    reads = []
    for read in (*data.reads, *(read for read in rows.picked if read.cause)):
        if not read.per_row:
            reads.append(read)
        elif read.leads and read.cause:
            reads.append(read.on(last))
            if blame is not None and not last.is_current and read.hazard in (Hazard.NEGATIVE_SHIFT, Hazard.LATER_INDEX):
                outcome = blame.hazard == Hazard.STATISTIC and read.hazard == Hazard.NEGATIVE_SHIFT
                text = say("Later outcomes are averaged over rows that the result is then used on")
                reads[-1] = read.moved(
                    last, blame._replace(hazard=Hazard.OUTCOME_AS_INPUT, text=text) if outcome else blame
                )
        else:
            reads.append(read.moved(read.at.replace(OWN_ROW, last), blame))
    return latest(reads)


def learned(run: Run, data: Data, cause: Cause) -> Reads:
    """The reads of something fitted on `data`. A label reaches past the last row that was fitted on."""
    rows = data.rows
    if rows is None or rows.scope:
        return summarise(run, data, cause)
    own = tuple(read._replace(at=ROW, cause=None) if read.leads else read for read in data.reads)
    text = say("Training labels span later bars, and no gap keeps them out of the rows that are predicted")
    overlap = Cause(Hazard.SPLIT, cause.site, text, tag=Tag.NO_GAP, origin=rows.origin)
    last = end_of(run, rows)
    beyond = tuple(
        read.on(last, overlap if read.hazard in (None, Hazard.NEGATIVE_SHIFT, Hazard.LATER_INDEX) else None)
        for read in data.reads
        if read.leads
    )
    return merge(summarise(run, data.but(reads=own), cause), () if rows.shuffled else beyond)


def whole(data: Data, cause: Cause) -> Data:
    """Each row depends on all the rows, as after a two-sided filter."""
    rows = data.rows
    if rows is None or rows.scope == Group.DATE:
        return data.but(kind=None, lin=None)
    if rows.scope == Group.PERIOD:
        return reach(data, REST_OF_PERIOD, cause)
    blame = cause._replace(origin="")
    reads = tuple(
        read.moved(read.at.replace(OWN_ROW, rows.hi - 1) if rows.hi.in_loop else rows.hi - 1, blame)
        for read in data.reads
        if read.per_row
    )
    return Data(merge(data.reads, reads), rows, None, data.flags & ~Trait.OPAQUE, None, data.decisions)


def _of_a_part(reads: Reads) -> Reads:
    """Some times of day, such as the opening range, may be over before any trade."""
    return tuple(
        r._replace(cause=r.cause._replace(tag=Tag.PART_OF_A_DAY)) if r.cause and r.tag == Tag.OF_A_PERIOD else r
        for r in reads
    )


def reduce(run: Run, data: Data, name: str, site: Site, hazard: Hazard = Hazard.STATISTIC) -> Data:
    """One figure from all the rows."""
    rows = data.rows
    if rows is None or rows.scope == Group.DATE:
        return across(data, name).flagged(total(run, data, site) if rows is None and not run.loops else Trait.NONE)
    if isinstance(data.kind, Clock):
        lin = {"max": rows.hi - 1, "min": rows.lo}.get(name)
        return Data((), None, data.kind, Trait.NONE, lin)
    # A name with no data at all was never there.
    if (data.kind, name) in ((MISSING, "all"), (PRESENCE, "any")) and rows.lo.share < 1:
        return Data((), rows if rows.scope else None, None, data.flags & Trait.WIDE)
    if data.kind in (PRESENCE, MISSING) or name == "count":
        text = say("Whether a name has data is judged over the whole sample")
        cause = Cause(Hazard.SURVIVORS, site, text, tag=Tag.PRESENCE, origin=rows.origin)
        reads: Reads = (
            ()
            if rows.scope or rows.hi.in_loop or not is_series(data)
            else (Read(rows.hi - 1, CLOSE, "", cause, Step(site, None)),)
        )
        return Data(reads, rows if rows.scope else None, None, data.flags & Trait.WIDE)
    flags = data.flags & Trait.INHERITED & ~(Trait.GAPPY | Trait.SIGNAL | Trait.TRANSPOSED)
    flags |= total(run, data, site, sums=name in ("sum", "prod"))
    words = say("all the rows") if rows.reaches_end else say("a range of rows")
    cause = statistic(
        run,
        data,
        Cause(hazard, site, say("`{name}` is taken over {words}, later ones included", name=name, words=words)),
    )
    if name in ("sum", "prod", "any", "all", "@") and not cause.tag:
        cause = cause._replace(tag=Tag.TOTAL)  # As often across assets as along time, where the shape is unknown.
    if data.flags & Trait.SIGNAL and any(each.reads == data.reads for each in run.facts.decisions[-RECENT_DECISIONS:]):
        cause = cause._replace(tag=Tag.HELD)
    if flags & Trait.SCORE and (flags & Trait.SWEPT or run.variants != 1):
        cause = cause._replace(is_a_score=True)
    reads = summarise(run, data, cause)
    kind: Kind = None
    if name in ("sum", "prod") and isinstance(data.kind, Change) and data.kind.start and rows.lo.in_loop:
        change = data.kind
        kind = change._replace(
            start=data.kind.start.replace(OWN_ROW, rows.lo), end=change.end.replace(OWN_ROW, rows.hi - 1)
        )
    decisions = () if flags & Trait.SCORE else data.decisions
    if name in ("max", "min") and isinstance(data.kind, Price) and rows.overrun and run.loops:
        # The best price of bars still to come: an excursion if it is only noted, a leak if it is traded at.
        best = place(run, Use.FILL, site, _of_a_part(reads) if rows.partial else reads, rows.lo, WITHIN, None)
        best.is_aside = True
        kind, decisions = Price(rows.hi - 1, WITHIN, run.tick), (best,)
    return Data(reads, rows if rows.scope else None, kind, flags, None, decisions)


def across(data: Data, name: str) -> Data:
    """One figure for each row, from its columns."""
    linear = name in ("sum", "mean", "nansum", "nanmean", "average", "prod", "first", "last", "median", "dot")
    kind: Kind = data.kind if linear and isinstance(data.kind, Change | Price | Clock) else None
    if data.kind in (PRESENCE, MISSING) and name in ("all", "any"):
        kind = data.kind
    reads = () if name == "count" else data.reads
    return Data(
        reads,
        data.rows,
        kind,
        data.flags & (Trait.INHERITED | Trait.ARRAY) & ~(Trait.WIDE | Trait.TRANSPOSED),
        None,
        data.decisions,
    )


def fill(data: Data, site: Site, *, backward: bool, limit: Lin | None = None, interpolates: bool = False) -> Data:
    """Holes take the value before them, or with `backward` the value after them."""
    if data.rows is None or not is_along_time(data) or isinstance(data.kind, Clock | Label):
        return data
    if backward == data.rows.backwards and not interpolates:
        return data.flagged(Trait.FILLED, Trait.GAPPY)
    name = say("Interpolation") if interpolates else say("Backfill")
    if not backward:
        name = say("A forward fill on newest-first rows")
    is_lagged = (
        isinstance(data.kind, Price) and not data.flags & Trait.GAPPY and all(read.at == ROW - 1 for read in data.reads)
    )
    cause = Cause(
        Hazard.BACKFILL,
        site,
        say("{name} copies later values onto earlier rows", name=name),
        weak=not data.flags & Trait.GAPPY,
        tag=Tag.LEADING if data.flags & Trait.FILLED or is_lagged else None,
    )
    filled = reach(data, limit or GAP, cause)
    return filled.but(kind=data.kind, name=data.name, flags=data.flags & ~Trait.GAPPY)


def at_row(run: Run, data: Data, position: Lin, cause: Cause | None = None) -> Data:
    """The value on one row."""
    reads = tuple(
        read.on(position, None if read.cause and read.leads else cause) if read.per_row else read for read in data.reads
    )
    for before, after in zip(data.reads, reads, strict=True):
        settled = position.share >= 1 or (run.loops and not after.at.exceeds(run.loops[-1].now))
        if before.cause is not None and settled and before.leads:  # It is read late enough, or only live.
            run.facts.excused.add(before.cause.site)
    if isinstance(data.kind, Clock) and run.loops and position == run.loops[-1].now:
        run.loops[-1].dated = run.loops[-1].dated or data
    lin = position - data.kind.lag if isinstance(data.kind, Clock) else None
    kind = retime(data.kind, OWN_ROW, position, run.tick)
    return Data(reads, None, kind, data.flags & ~(Trait.OPAQUE | Trait.GAPPY), lin, data.decisions, data.name)


def slow(data: Data, rows: Rows, how: str) -> Data:
    """One row for each period. Whatever its label, such a row is known when the period ends."""
    if how == "first" or isinstance(data.kind, Clock | Label):
        kind = data.kind
        if isinstance(kind, Price):
            kind = kind._replace(phase=OPEN)
        reads = tuple(r._replace(phase=OPEN) if r.per_row and not r.leads else r for r in data.reads)
        return Data(reads, rows, kind, data.flags & ~Trait.OPAQUE | Trait.TIMED, None, data.decisions, data.name)
    phase = OPEN if data.flags & Trait.PARTIAL else CLOSE
    reads = latest(
        read._replace(at=ROW, phase=phase) if read.per_row and not read.leads else read for read in data.reads
    )
    kind = None
    if isinstance(data.kind, Price) and how in ("last", "max", "min", "ohlc"):
        kind = Price(ROW, data.kind.phase)
    elif isinstance(data.kind, Change) and how not in ("std", "var", "max", "min", "count"):
        forward = data.kind.start is not None and (data.kind.start - ROW).sign() in (0, 1)
        kind = data.kind if forward and how == "last" else data.kind._replace(start=ROW - 1, end=ROW, phase=CLOSE)
    elif isinstance(data.kind, Outcome):
        kind = None
    return Data(
        reads, rows, kind, data.flags & ~(Trait.OPAQUE | Trait.GAPPY) | Trait.TIMED, None, data.decisions, data.name
    )


def wrapped(data: Data, site: Site, text: str) -> Data:
    """The first row takes its value from the last."""
    if not is_series(data) and data.rows is not None:
        return data
    cause = Cause(Hazard.LATER_INDEX, site, text, weak=True, tag=Tag.WRAP)
    return data.but(reads=(*data.reads, Read(LAST_ROW, CLOSE, "", cause, Step(site, None)))) if data.reads else data


def unwrapped(data: Data) -> Data:
    """Without its first row."""
    kept = tuple(read for read in data.reads if read.tag != Tag.WRAP)
    return data if len(kept) == len(data.reads) else data.but(reads=kept)


def half_width(size: Lin) -> Lin:
    """How far ahead a centred window of this size reaches."""
    return (size - 1) * 0.5 if size.terms else Lin((size.const - 1) // 2)


def note_tally(run: Run, keys: list[Data]) -> None:
    """Rows are grouped or counted by these keys."""
    buckets = run.facts.buckets
    run.facts.tallied.update(r.cause.site for key in keys for r in key.reads if r.cause and r.cause.site in buckets)


def statistic(run: Run, data: Data, cause: Cause) -> Cause:
    """An unknown vector may hold one figure for each asset, and then its mean sees no later rows."""
    untimed = not is_series(data) or (run.uncalled is not None and not data.flags & Trait.TIMED)
    return cause._replace(weak=True, tag=Tag.UNTIMED) if untimed else cause
