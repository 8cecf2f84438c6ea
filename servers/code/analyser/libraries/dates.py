"""Dates, periods and durations."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    combine,
    constant,
    is_series,
    map_columns,
    number,
    text,
    with_rows,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import EXIT, Change, Clock, Price, Unit
from holdwater.servers.code.analyser.domain.linear import GAP, LENGTH, REST_OF_PERIOD, ROW, UNTRACED, ZERO, Lin
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.spacing import DAY, seconds_of
from holdwater.servers.code.analyser.domain.timing import BAR, OPEN, Cause, Face, Period, Read, Rows, Site, Step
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
from holdwater.servers.code.analyser.domain.written_dates import date_range
from holdwater.servers.code.analyser.libraries.registry import Table, function, method, short_name
from holdwater.servers.code.analyser.operations.arithmetic import PUBLICATION_DAYS
from holdwater.servers.code.analyser.operations.motion import reduce
from holdwater.servers.code.analyser.operations.periods import every_bar
from holdwater.servers.code.analyser.operations.ranges import position_in
from holdwater.servers.code.analyser.operations.selecting import rows_by
from holdwater.shared.i18n import say

DAYS = {"days": 1, "weeks": 7, "months": 30.5, "years": 365, "hours": 1, "minutes": 1, "seconds": 1}
OFFSET_DAYS = {"Month": 30.5, "Quarter": 91, "Year": 365, "Week": 7, "BMonth": 30.5}
CYCLES = """month day hour minute second weekday dayofweek day_of_week dayofyear day_of_year quarter week weekofyear
    time day_name month_name is_month_end is_month_start is_quarter_end days_in_month isocalendar ordinal_day days
    total_seconds"""


def part(dates: Data, name: str) -> Data:
    """An attribute of dates, such as `.year`."""
    clock = dates.kind if isinstance(dates.kind, Clock) else Clock()
    if name == "year":
        clock = Clock(Unit.YEAR)
    elif name in CYCLES.split():
        clock = Clock(Unit.CYCLE, period=name)
    elif name in ("date", "normalize") and clock.unit == Unit.STAMP and not dates.name.lower().endswith("date"):
        clock = Clock(Unit.PERIOD, period=Period.DAY)
    elif name == "end_time":
        clock = clock._replace(lag=Lin(-1))
    return Data(
        dates.reads, dates.rows, clock, Trait.NONE, dates.lin if clock.unit != Unit.CYCLE else None, (), dates.name
    )


@method(CYCLES + " year date normalize to_pydatetime to_datetime strptime to_date")
def _part(table: Table, call: Call) -> Value:
    return part(as_data(table), call.name)


@method("to_period strftime truncate month_start")
def _period(table: Table, call: Call) -> Value:
    data = as_data(table)
    clock, unit = data.kind, text(call.arg(0, "freq", "every"))
    if call.name == "truncate" and not isinstance(clock, Clock) and "axis" not in call.kwargs:
        bounds = (call.arg(0, "before"), call.arg(1, "after"))
        first, last = (None if constant(bound, bound) is None else bound for bound in bounds)
        return rows_by(call.run, table, Slice(first, last), call.site, Via.LABEL)
    if not isinstance(clock, Clock):
        slow = call.name == "to_period" and table.rows is not None and table.rows.grain
        return with_rows(table, table.rows._replace(periodic=True)) if slow and table.rows else table
    if clock.unit == Unit.REPORT:
        return data.but(kind=clock._replace(unit=Unit.PERIOD if clock.period == Period.RELEASE else Unit.REPORT))
    if unit == "D" or "%d" in unit or unit == "1d":
        return part(data, "date")
    cyclic = call.name == "strftime" and "%y" not in unit.lower()
    return data.but(kind=Clock(Unit.CYCLE if cyclic else Unit.PERIOD, clock.lag, unit.lower()))


@method("to_timestamp")
def _to_timestamp(table: Table, call: Call) -> Value:
    at_end = text(call.arg(1, "how"))[:1].lower() == "e" or text(call.arg(0, "freq"))[:1] in ("M", "Q", "Y", "W")
    if isinstance(table, Data) and isinstance(table.kind, Clock):
        return part(table, "end_time") if at_end else table
    if table.rows is None or not (at_end or table.rows.grain):
        return table
    early = call.cause(
        Hazard.SLOW_BAR, say("Slow bars are stamped at their start, so each is seen before it has closed")
    )
    return with_rows(table, table.rows._replace(periodic=False, early=None if at_end else table.rows.early or early))


@method("tz_convert convert_time_zone tz_localize replace_time_zone")
def _zoned(table: Table, call: Call) -> Value:
    clock = table.kind if isinstance(table, Data) and isinstance(table.kind, Clock) else None
    face = (clock and clock.face) or (table.rows.face if table.rows else None)
    zone = call.arg(0, "tz", "time_zone")
    if "convert" in call.name:
        face = Face(text(zone).lower(), is_bare=zone is None or bool(face and face.is_bare))
    elif face is not None:  # The zone is dropped, or its own name is put back.
        face = face._replace(is_bare=text(zone).lower() != face.name)
    if isinstance(table, Data) and clock is not None:
        return table.but(kind=clock._replace(face=face))
    return with_rows(table, table.rows and table.rows._replace(face=face) if face else table.rows)


@method("offset_by")
def _offset_by(table: Table, call: Call) -> Value:
    data = as_data(table)
    clock = data.kind if isinstance(data.kind, Clock) else Clock()
    earlier, days = text(call.arg(0)).startswith("-"), seconds_of(text(call.arg(0))) / DAY
    if clock.unit == Unit.REPORT and 0 < days < PUBLICATION_DAYS.get(clock.period, 0):
        return data
    return data.but(
        kind=Clock(lag=Lin(1 if earlier else -1))
        if clock.unit == Unit.REPORT
        else clock._replace(lag=Lin(1 if earlier else -1))
    )


@function("pandas numpy", "to_datetime Timestamp DatetimeIndex datetime64 PeriodIndex Period")
def _to_datetime(call: Call) -> Value:
    value = call.arg(0, "arg")
    if len(call.args) > 2:
        return _date(call)
    if written := date_range(text(value)):
        return Data(kind=Clock(), lin=written[0])
    data = as_data(value)
    if isinstance(data.kind, Clock) or data.kind == EXIT:
        return data
    return Data((), data.rows, Clock(), data.flags & Trait.OPAQUE, data.lin, (), data.name)


@function("datetime polars", "datetime date strptime fromisoformat")
def _date(call: Call) -> Value:
    parts = [constant(value) for value in call.args[:3]]
    written = date_range("-".join(map(str, parts))) or date_range(text(call.arg(0)))
    return Data(kind=Clock(), lin=written[0] if written else number(call.arg(0)))


@function("datetime pandas", "now today utcnow")
def _now(call: Call) -> Value:
    return Data(kind=Clock(), lin=LENGTH)


@function(
    "pandas datetime dateutil numpy polars",
    """Timedelta timedelta timedelta64 DateOffset relativedelta to_timedelta duration BDay Day BusinessDay MonthEnd
    MonthBegin QuarterEnd QuarterBegin YearEnd Week BMonthEnd Hour Minute to_offset""",
)
def _duration(call: Call) -> Value:
    name, first = short_name(call), call.arg(0, "n")
    days = ZERO
    for unit, scale in DAYS.items():
        if unit in call.kwargs:
            days = days + call.run.size(call.kwargs[unit]) * scale
    if days == ZERO:
        digits = "".join(letter for letter in text(first) if letter.isdigit())
        days = (
            Lin(int(digits or 1) * (-1 if text(first).startswith("-") else 1)) if text(first) else call.run.size(first)
        )
        days = days * next((scale for prefix, scale in OFFSET_DAYS.items() if name.startswith(prefix)), 1)
    if days == ZERO and name.endswith("End") and (bars := every_bar(call.run)) and not bars.base:
        days = REST_OF_PERIOD  # It rolls forward to the end of the running period.
    return Data(lin=days, name=Form.DURATION)


@function("pandas polars", "date_range bdate_range period_range")
def _date_range(call: Call) -> Value:
    return Data((), Rows(base=call.run.new_base()), Clock())


@method("get_loc searchsorted get_indexer search_sorted")
def _get_loc(table: Table, call: Call) -> Value:
    data, key = as_data(table), call.arg(0) or UNKNOWN
    if is_series(data) and isinstance(data.kind, Price | Change):  # A place among all the values is a rank.
        return combine([reduce(call.run, data, call.name, call.site), as_data(key)])
    if data.rows is None or not isinstance(data.kind, Clock):
        return Data(as_data(Seq.of((table, key))).reads, as_data(key).rows) if data.reads else key
    if is_series(as_data(key)) or (as_data(key).rows is not None and not as_data(key).flags & Trait.OPAQUE):
        back = call.name == "get_indexer" and text(call.arg(1, "method")) in ("", "pad", "ffill")
        step = (Step(call.site, None),)
        return Data(
            (Read(ROW, OPEN, "", None, *step),),
            as_data(key).rows,
            flags=Trait.ARRAY,
            name=Form.ROWS_BEFORE if back else Form.ROWS_AFTER,
        )
    position = position_in(call.run, data.rows, key, Via.LABEL, end=text(call.arg(None, "side")) == "right")
    lin = position - data.rows.lo if position else call.run.fresh(UNTRACED)
    is_elsewhere = call.name.startswith("search") and data.name and "." not in as_data(key).name
    is_next = is_elsewhere and not as_data(key).name.startswith(data.name.partition(".")[0])
    return Data(as_data(key).reads, lin=lin, name=Form.NEXT_ROW if is_next else "")


def from_the_next_row(found: Value, key: Value, site: Site) -> Value:
    """A sparse table, such as one of filings, seldom has a row on the very date that is asked for."""
    if not isinstance(key, Data) or key.name != Form.NEXT_ROW or not isinstance(found, Data) or found.rows:
        return found
    words = say("This look-up takes the row after each date, not the last one before it")
    cause = Cause(Hazard.FORWARD_JOIN, site, words, weak=True)
    return found.but(reads=tuple(r if r.source == BAR or r.cause else r.moved(r.at + GAP, cause) for r in found.reads))


@function("bisect", "bisect bisect_right bisect_left")
def _bisect(call: Call) -> Value:
    side = Const("left" if call.name.endswith("left") else "right")
    return _get_loc(call.data(0), call.like("searchsorted", call.args[1:2], {"side": side}))


def is_faster(moment: Value | None, slow: Table) -> bool:
    """A loop's present time, which is not one of the labels of these early-stamped bars."""
    early = slow.rows.early if slow.rows is not None else None
    if early is None or early.hazard != Hazard.SLOW_BAR or not isinstance(moment, Data) or moment.kind != Clock():
        return False
    is_theirs = moment.name and (isinstance(slow, Frame) or moment.name == slow.name)
    return moment.lin is not None and moment.lin.in_loop and not is_theirs


def with_its_last_bar_open(table: Table, key: Value) -> Table:
    """Of the slow bars that are stamped up to now, the last is still running."""
    rows = table.rows
    is_up_to_now = (
        is_faster(key.hi, table) if isinstance(key, Slice) else isinstance(key, Data) and key.name == Form.BEGUN
    )
    if rows is None or rows.early is None or not is_up_to_now:
        return table

    def running(data: Data) -> Data:
        reads = (r.moved(ROW + 1, rows.early) if r.at == ROW and r.phase else r for r in data.reads)
        return data.but(reads=tuple(reads), rows=rows._replace(early=None))

    return map_columns(table, running)
