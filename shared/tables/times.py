"""A column as timestamps: typed, written, or numbers such as epoch seconds and spreadsheet serials."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.errors import InputError
from holdwater.shared.tables.cells import MISSING
from holdwater.shared.tables.dates import DateOrderError, parse_dates
from holdwater.shared.tables.numbers import CellError, tidy
from holdwater.shared.text import quote

Stamps = NDArray[np.datetime64]

SECOND = 1_000_000
DAY = 86_400 * SECOND

_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_ZONE_HOURS |= {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "JST": 9}
_CLOCK = (
    r"^(?<day>.+?)(?:(?:T|,? +at +|[ ,;_]+)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r" *(?<half>(?i:[ap])\.?(?i:m)\.?)? *(?<zone>(?:UTC|GMT)? ?[-+]\d\d?(?::?\d\d)?|[zZ]|[A-Z]{2,4})?"
    r"(?: ?[\[(][A-Za-z_/ ]+[\])]| [A-Za-z]+/[A-Za-z_/]+)?)?$"
)
# 2021.03, 03.2021 and 04032021.
_WRITTEN_LIKE_A_NUMBER = r"^(?:[0-9]{4}\.[0-9]{2}|[0-9]{2}\.[0-9]{4}|[0-3][0-9]{3}(?:19|20)[0-9]{2})$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[-+]\d\d:\d\d)?)?")
# Each unit with the size that its numbers stay under, and its length in microseconds.
_EPOCH_UNITS = (
    (1e11, "seconds", 1e6),
    (1e14, "milliseconds", 1e3),
    (1e17, "microseconds", 1),
    (9e18, "nanoseconds", 1e-3),
)


@dataclass(frozen=True)
class Times:
    """Timestamps in microseconds, NaT where missing. Without a zone, `utc` is the same as `local`."""

    local: Stamps
    utc: Stamps
    zoned: bool = False
    order: str = "ymd"

    @property
    def dates(self) -> Stamps:
        return self.local.astype("M8[D]")

    def take(self, index: NDArray[np.intp] | NDArray[np.bool_] | slice) -> Times:
        local = self.local[index]
        return replace(self, local=local, utc=local if self.utc is self.local else self.utc[index])


def parse_times(cells: pl.Series, order: str | None) -> Times:
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        utc = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Times(_stamps(cells.dt.replace_time_zone(None)), _stamps(utc), zoned=True)
    if cells.dtype in (pl.Date, pl.Datetime, pl.Null):
        return _naive(_stamps(cells))
    if cells.dtype.is_numeric():
        return _from_numbers(cells.cast(pl.Float64).to_numpy())
    cells = cells.cast(pl.String)
    if (times := _from_iso(cells)) is not None:
        return times
    text = tidy(cells)
    text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
    numbers = text.str.replace(r"^(\d{5}),(\d+)$", "$1.$2").cast(pl.Float64, strict=False)
    mostly_numbers = (numbers.null_count() - text.null_count()) * 2 < text.count()
    if mostly_numbers and not text.str.contains(_WRITTEN_LIKE_A_NUMBER).all():
        if (bad := numbers.is_null() & text.is_not_null()).any():
            raise CellError(bad.arg_max() or 0, "is not a date like the others", "Write dates as YYYY-MM-DD.")
        return _from_numbers(numbers.to_numpy())
    return _from_text(text, order)


def parse_time(text: object, argument: str, *, date_order: str | None = None) -> datetime.datetime:
    """One timestamp argument. Without a zone it is taken as UTC."""
    moment: datetime.datetime = _parse_one(text, argument, date_order).utc[0].item()
    return moment.replace(tzinfo=datetime.UTC)


def parse_date(text: object, argument: str, *, date_order: str | None = None) -> datetime.date:
    """One date argument. A month, quarter or year stands for its last day."""
    day: datetime.date = _parse_one(text, argument, date_order).dates[0].item()
    return day


def show_time(stamp: np.datetime64) -> str:
    return str(stamp.astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")


def _parse_one(text: object, argument: str, order: str | None) -> Times:
    try:
        times = parse_times(pl.Series([str(text)[:100]]), order)
    except CellError as error:
        cause = error.doubt if isinstance(error, DateOrderError) else error.cause
        raise InputError(argument, f"{quote(text)} {cause}", "Write it as YYYY-MM-DD.") from None
    if np.isnat(times.local[0]):
        raise InputError(argument, f"{quote(text)} is not a date", "Write it as YYYY-MM-DD.")
    return times


def _stamps(column: pl.Series) -> Stamps:
    return np.asarray(column.cast(pl.Datetime("us")).to_numpy(), dtype="M8[us]")


def _naive(stamps: Stamps, order: str = "ymd") -> Times:
    return Times(stamps, stamps, order=order)


def _from_iso(cells: pl.Series) -> Times | None:
    """The quick way, for a column in one ISO 8601 form throughout."""
    form = _ISO.fullmatch(cells[0] or "") if len(cells) else None
    if form is None:
        return None
    separator, seconds, fraction, zone = form.groups()
    pattern = "%Y-%m-%d" + (f"{separator}%H:%M" if separator else "") + (":%S" if seconds else "")
    lengths = cells.str.len_bytes()
    if lengths.min() != lengths.max():
        return None
    body = cells.str.head(-len(zone)) if zone else cells
    local = body.str.to_datetime(pattern + ("%.f" if fraction else ""), time_unit="us", strict=False, cache=False)
    if local.null_count() > cells.null_count():
        return None
    if zone is None:
        return _naive(_stamps(local))
    zones = cells.str.tail(len(zone))
    if not zones.unique().str.contains(r"^(?:Z|[-+]\d\d:\d\d)$").all():
        return None
    return _with_zones(_stamps(local), zones, "ymd")


def _from_text(text: pl.Series, order: str | None) -> Times:
    text = text.str.replace(r"^(\d{8}|\d{4}-\d\d-\d\d)[T;, _-]+(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4")
    # Interactive Brokers runs the time together after any form of date, and Bybit puts it first.
    text = text.str.replace(r"[;,] ?(\d\d)(\d\d)(\d\d)( [A-Z]{3})?$", " $1:$2:$3$4")
    text = text.str.replace(r"^(\d\d:\d\d(?::\d\d)?) (\d{4}-\d\d-\d\d)$", "$2 $1")
    text = text.str.replace(r"^(.+) ([0-9]+:[0-9:]+(?: [A-Z]{3})?) ([0-9]{4})$", "$1 $3 $2")  # Unix puts the year last.
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    written = parts["day"].zip_with(parts["day"].is_not_null(), text)
    distinct = written.drop_nulls().unique(maintain_order=True)
    try:
        dates = parse_dates(distinct.to_list(), order)
    except CellError as error:
        error.index = written.index_of(distinct[error.index]) or 0
        raise
    days = _stamps(written.replace_strict(distinct, pl.Series(dates.days, dtype=pl.Date), default=None))

    hour, minute, second = (
        parts[name].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(0).to_numpy()
        for name in ("hour", "minute", "second")
    )
    half = parts["half"].str.head(1).str.to_lowercase()
    twelve_hour = half.is_not_null().to_numpy()
    late = (hour * 3600 + minute * 60 + second > 86_400) | (twelve_hour & (hour > 12))
    if (bad := late | (minute > 59) | (second >= 61)).any():
        raise CellError(int(bad.argmax()), "has an impossible time of day", "Write times as HH:MM:SS.")
    hour = np.where(twelve_hour, hour % 12 + 12 * half.eq_missing("p").to_numpy(), hour)
    local = days + np.rint((hour * 3600 + minute * 60 + second) * SECOND).astype("m8[us]")
    return _with_zones(local, parts["zone"], dates.order)


def _with_zones(local: Stamps, zones: pl.Series, order: str) -> Times:
    offsets = {zone: offset for zone in zones.drop_nulls().unique() if (offset := _offset(zone)) is not None}
    if not offsets:
        return _naive(local, order)
    seconds = zones.replace_strict(offsets, default=None, return_dtype=pl.Int64)
    if (unzoned := seconds.is_null().to_numpy() & ~np.isnat(local)).any() and any(offsets.values()):
        raise CellError(int(unzoned.argmax()), "has no time zone, while other rows have", "Give all rows one, or none.")
    return Times(local, local - seconds.fill_null(0).to_numpy().astype("m8[s]"), zoned=True, order=order)


def _offset(zone: str) -> int | None:
    """Seconds ahead of UTC, or None for an abbreviation that several zones share."""
    if found := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
        return int(f"{found[1]}1") * (int(found[2]) * 3600 + int(found[3] or 0) * 60)
    hours = _ZONE_HOURS.get(zone.upper())
    return None if hours is None else hours * 3600


def _from_numbers(values: NDArray[np.float64]) -> Times:
    present = ~np.isnan(values)
    if not present.any():
        return _naive(np.full(len(values), "NaT", dtype="M8[us]"))
    typical = float(np.median(np.abs(values[present])))
    for low, high in ((1800, 2200), (1800e2, 2200e2), (1800e4, 2200e4), (1970e10, 2200e10)):
        if low <= typical < high:
            _check_range(values, low, high, whole=True)
            text = pl.Series(values, nan_to_null=True).cast(pl.Int64).cast(pl.String)
            return _from_text(text.str.replace(r"^(\d{8})(\d{6})$", "$1 $2"), None)
    if 10_000 <= typical < 80_000:
        _check_range(values, 61, 110_000)
        seconds = np.rint(np.where(present, values - 25_569, 0) * 86_400)
        return _naive(_since_1970(seconds * SECOND, present), "spreadsheet serial numbers")
    for ceiling, unit, micros in _EPOCH_UNITS:
        if 1e8 <= typical < ceiling:
            # Near 1970 small values are right. Elsewhere they are in another unit than the rest.
            early = typical * micros < 4e8 * SECOND or np.nanmin(values) < 0
            _check_range(values, (-4e9 if early else 2e7) * SECOND / micros, 7.3e9 * SECOND / micros)
            stamps = _since_1970(np.where(present, values, 0) * micros, present)
            return Times(stamps, stamps, zoned=True, order=f"epoch {unit}")
    raise CellError(int(present.argmax()), "is not a date", "Write dates as YYYY-MM-DD.")


def _check_range(values: NDArray[np.float64], low: float, high: float, whole: bool = False) -> None:
    bad = (values < low) | (values >= high)
    if whole:
        bad |= np.floor(values) < values
    if bad.any():
        raise CellError(int(bad.argmax()), "is not a date like the others", "Write dates as YYYY-MM-DD.")


def _since_1970(micros: NDArray[np.float64], present: NDArray[np.bool_]) -> Stamps:
    stamps = np.rint(micros).astype(np.int64).view("M8[us]")
    stamps[~present] = np.datetime64("NaT")
    return stamps
