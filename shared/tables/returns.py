"""One series of simple returns, whatever the file held: returns, log returns, percent, prices or an equity curve."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import FileRole
from holdwater.shared.series import Series
from holdwater.shared.tables.cadence import Cadence, cadence_of, day_starts, infer
from holdwater.shared.tables.cash_flows import flows_into, is_flow_name, returns_on
from holdwater.shared.tables.choice import choose_column, selected_column, value_columns
from holdwater.shared.tables.document import open_document
from holdwater.shared.tables.exports.known import Known, dig
from holdwater.shared.tables.exports.series import recognise_series
from holdwater.shared.tables.meaning import DIVISORS, EQUITY_WORDS, LEVELS, RATES, Floats, Stated, kind_of, units_of
from holdwater.shared.tables.names import words
from holdwater.shared.tables.numbers import Numbers
from holdwater.shared.tables.reading import Frequency, InputKind, Reading, Units
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.timeline import Timeline, timeline_of
from holdwater.shared.tables.times import Stamps, Times, show_time
from holdwater.shared.text import counted, one_line, quote

if TYPE_CHECKING:
    from typing import Self

    from holdwater.shared.tables.alignment import Aligned

FREQ_OPTIONS = ("daily", "weekly", "monthly")


@dataclass(frozen=True, kw_only=True)
class Periods:
    """Simple decimal returns along the first axis of `values`, oldest first."""

    values: Floats
    cadence: Cadence
    reading: Reading
    stamps: Times | None = None
    table: Table | None = None
    # The position in `table` of each period's row.
    index: NDArray[np.intp] | None = None
    # For returns worked out from levels: when the first level was taken.
    base: np.datetime64 | None = None
    # For a series compounded to daily: the one that it came from.
    finer: Self | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def times(self) -> Stamps | None:
        return None if self.stamps is None else self.stamps.local

    @property
    def dates(self) -> Stamps | None:
        return None if self.stamps is None else self.stamps.dates

    @property
    def frequency(self) -> Frequency:
        return self.cadence.frequency

    @property
    def periods_per_year(self) -> float:
        return self.cadence.periods_per_year

    @property
    def regular(self) -> bool:
        """False if periods are missing or uneven. An undated series is taken at its word: check `dates` too."""
        return self.cadence.regular

    def daily(self) -> Self:
        """Intraday returns compounded by local date, or in blocks of a day if undated. Others are unchanged."""
        if self.frequency != "intraday":
            return self
        starts = self._day_starts()
        if self.dates is None:
            stamps, cadence = None, Cadence("daily", self.periods_per_year / self._bars_a_day())
        else:
            midnights = self.dates[starts].astype("M8[us]")
            stamps = Times(midnights, midnights)
            cadence = infer(stamps) if len(starts) > 1 else Cadence("daily", 252)
        note = f"{counted(len(self), 'intraday return')} were compounded to {counted(len(starts), 'day')}."
        return replace(
            self,
            values=self.compound_by_day(self.values),
            cadence=replace(cadence, regular=cadence.regular and self.regular),
            reading=self.reading.model_copy(update={"notes": [*self.reading.notes, note]}),
            stamps=stamps,
            index=None if self.index is None else self.index[np.append(starts[1:], len(self)) - 1],
            base=None,
            finer=self,
        )

    def sum_by_day(self, values: Floats) -> Floats:
        """Something that adds up, such as turnover, in the periods of `daily()`."""
        return np.add.reduceat(values, self._day_starts()) if self.frequency == "intraday" else values

    def compound_by_day(self, values: Floats) -> Floats:
        """Other returns over the same bars, in the periods of `daily()`."""
        return np.multiply.reduceat(1 + values, self._day_starts()) - 1 if self.frequency == "intraday" else values

    def _bars_a_day(self) -> int:
        per_day = [self.periods_per_year / year for year in (252, 365)]
        return max(round(min(per_day, key=lambda bars: abs(bars - round(bars)))), 2)

    def _day_starts(self) -> NDArray[np.intp]:
        days = self.dates
        return np.arange(0, len(self), self._bars_a_day()) if days is None else day_starts(days)


@dataclass(frozen=True, kw_only=True)
class Returns(Periods):
    """One strategy's or one benchmark's returns."""

    # The units that an export's shape implies, which hold for its other columns too.
    known_units: Units | None = None

    @classmethod
    def of(cls, values: Floats, dates: Stamps | None = None, freq: str | float | None = None) -> Returns:
        """A series that is already in memory: decimal, finite and oldest first."""
        stamps = None if dates is None else Times(local := dates.astype("M8[us]"), local)
        cadence = cadence_of(stamps, freq, "freq", "Give dates or a frequency.")
        reading = Reading(
            source="a computed series",
            format="numpy",
            kind="returns",
            units="decimal",
            frequency=cadence.frequency,
            periods_per_year=cadence.periods_per_year,
            rows_used=len(values),
        )
        if stamps is not None and len(values):
            reading.start, reading.end = show_time(stamps.local[0]), show_time(stamps.local[-1])
        return cls(values=np.asarray(values, dtype=np.float64), cadence=cadence, reading=reading, stamps=stamps)

    def series(self) -> Series:
        daily = self.daily()
        return Series(daily.values, daily.dates)

    def benchmark(self, data: Any, argument: str = "benchmark", *, date_order: str | None = None) -> Aligned:
        """A benchmark's return over each of these periods, from a column of the same table or from other data."""
        from holdwater.shared.tables.alignment import align_benchmark

        return align_benchmark(self, data, argument, date_order)

    def beside(self, data: Any, argument: str, likely: Sequence[str] = (), wide: bool = False) -> Aligned:
        """Plain numbers for each of these periods, such as turnover. With `wide`, a column per asset is allowed."""
        from holdwater.shared.tables.alignment import align_numbers

        return align_numbers(self, data, argument, likely, wide)


def read_returns(
    data: Any,
    argument: str,
    *,
    column: str | None = None,
    freq: str | float | None = None,
    units: str | None = None,
    input_kind: str | None = None,
    date_order: str | None = None,
    role: FileRole = "subject",
    exclude: Iterable[object] = (),
    has_settings: bool = True,
) -> Returns:
    """`exclude` holds other arguments' values: a column that one of them names is not a candidate."""
    document = open_document(data, argument, role)
    # A dotted path may lead through the JSON to the table, as well as into its records.
    while column and "." in column and isinstance(inner := dig(document.json, column.partition(".")[0]), dict | list):
        document.json, column = inner, column.partition(".")[2]
    known = recognise_series(document, date_order)
    stated = Stated(known.table.source, column, freq, units, input_kind, own=has_settings and argument == "returns")
    return returns_from(known, stated, exclude)


def returns_from(known: Known, stated: Stated, exclude: Iterable[object] = (), market: bool = False) -> Returns:
    table = known.table
    line = timeline_of(table)
    name = selected_column(table, stated) or (known.market if market else None) or known.column
    if name is None:
        name = choose_column(line, stated, exclude, market)
        if others := [other for other in value_columns(table, exclude) if other != name]:
            line = replace(line, notes=[*line.notes, f"Not used: {one_line(', '.join(others), 120)}."])
    name = _without_flows_as_profit(line, name)
    numbers = table.marked_numbers(name, missing=True)
    values = numbers.values[line.index]
    values[np.isin(values, known.missing)] = np.nan
    absent, whole = np.isnan(values), line
    line = line.without(absent, say("has no value"))
    numbers = Numbers(values[~absent] if absent.any() else values, numbers.units)

    stated = known.presets(stated, name)
    kind = kind_of(name, numbers, stated)
    # A missing level loses nothing, since the next return spans it. A benchmark's leaves one period unmatched.
    if kind in RATES and not market:
        whole.refuse_holes(absent, name)
    cadence = cadence_for(line, stated, known)
    units = None if kind in LEVELS else units_of(name, numbers, cadence, stated, kind)
    values = simple_returns(numbers, kind, units, line, name)
    if kind == "equity" and (flows := flows_into(whole, name, ~absent)) is not None:
        values = np.maximum(returns_on(np.diff(numbers.values) - flows, numbers.values[:-1], flows), -1)
    fields = period_fields(line, cadence, kind, units, len(values), known)
    fields["reading"].column = one_line(name, 80)
    return Returns(values=values, known_units=known.units, **fields)


def _without_flows_as_profit(line: Timeline, name: str) -> str:
    """The account's value in place of returns that are only its changes, if the table shows payments too."""
    table = line.table
    if not any(map(is_flow_name, table.columns)) or len(line) < 3:
        return name
    paid = [each for each in table.numeric_columns() if is_flow_name(each)]
    on = np.any([np.nan_to_num(table.numbers(each, missing=True))[line.index][1:] != 0 for each in paid], axis=0)
    stated = table.numbers(name, missing=True)[line.index][1:]
    for other in table.numeric_columns() if on.any() else ():
        if other != name and words(other) & {*EQUITY_WORDS, "value"} and not is_flow_name(other):
            levels = table.numbers(other, missing=True)[line.index]
            with np.errstate(all="ignore"):
                changes = levels[1:] / levels[:-1] - 1
                forms = (changes, 100 * changes, np.log1p(changes))
            if any(np.allclose(stated[on], each[on], rtol=0.01, atol=1e-4) for each in forms):
                table.notes.append(f"{quote(name, 40)} counts payments as profit, so {quote(other, 40)} was read.")
                return other
    return name


def cadence_for(line: Timeline, stated: Stated, known: Known) -> Cadence:
    cadence = cadence_of(line.times, stated.get("freq"), stated.argument("freq"), stated.repair("freq", *FREQ_OPTIONS))
    return replace(cadence, regular=False) if known.blind_spot else cadence


def simple_returns(numbers: Numbers, kind: InputKind, units: Units | None, line: Timeline, name: str) -> Floats:
    """Levels give one return fewer than they have rows."""
    values = numbers.values
    if units is not None and units != "decimal" and not numbers.units:
        values = values / DIVISORS[units]

    def refuse(bad: NDArray[np.bool_], cause: str, repair: str) -> None:
        if bad.any():
            more = f" (as do {counted(int(bad.sum()) - 1, 'other row')})" if bad.sum() > 1 else ""
            raise line.table.error(line.index[bad.argmax()], name, cause + more, repair)

    with np.errstate(over="ignore"):
        if kind == "log_returns":
            returns = np.expm1(values)
        elif kind == "returns":
            refuse(values < -1, "means a loss of more than 100%", "Correct it, or add the suffix #units=percent.")
            returns = values
        else:
            levels = np.concatenate([[1.0], 1 + values]) if kind == "cumulative" else values
            ruined = levels[-len(values) :] <= 0
            ruined[-1] = levels[-1] < 0 or (kind == "prices" and ruined[-1])
            repair = "A level must be positive. For returns, add the suffix #input_kind=returns."
            refuse(ruined, "leaves nothing to earn a return on", repair)
            if len(levels) < 2:
                raise line.table.source.error("one level gives no return", "Give at least two rows.")
            returns = levels[1:] / levels[:-1] - 1
    too_large = np.concatenate([np.zeros(len(values) - len(returns), dtype=bool), returns > 1e9])
    refuse(
        too_large,
        "means a gain of more than a billion times",
        "Correct it, or for returns add the suffix #input_kind=returns.",
    )
    return returns


def period_fields(
    line: Timeline, cadence: Cadence, kind: InputKind, units: Units | None, count: int, known: Known
) -> dict[str, Any]:
    """The fields of `Periods` other than the values, for the last `count` rows of the timeline."""
    notes = list(line.notes)
    if line.times is None:
        notes.append("There are no dates: rows are taken as consecutive periods, oldest first.")
    if kind == "cumulative":
        notes.append("Cumulative returns are taken as compounded from the start.")
    gaps = [known.blind_spot] if known.blind_spot else []
    if cadence.gaps or not known.blind_spot:
        gaps += line.gaps(cadence)
    reading = line.table.reading(
        {"date": line.column} if line.column else {},
        len(line),
        notes,
        kind=kind,
        units=units,
        frequency=cadence.frequency,
        periods_per_year=cadence.periods_per_year,
        gaps=gaps,
        **line.facts(),
    )
    lead = len(line) - count
    periods = line.take(slice(lead, None))
    return {
        "cadence": replace(cadence, gaps={n - lead: missing for n, missing in cadence.gaps.items()}),
        "reading": reading,
        "stamps": periods.times,
        "table": line.table,
        "index": periods.index,
        "base": line.times.local[0] if lead and line.times else None,
    }
