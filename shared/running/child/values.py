"""Turns the script's values, whatever their library, into numbers and dates that can be sent back."""

from __future__ import annotations

import datetime
import pickle
import re
import sys
import zlib
from array import array
from typing import Any

from .record import Snapshot

MAX_CELLS = 4_000_000
NO_DATE = -(2**63)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?$")
ARRAY_KINDS = ("ndarray", "Series", "DataFrame")


def library(value: Any) -> str:
    """The library of the array class that `value` is or derives from, else an empty string."""
    for kind in type(value).__mro__:
        if kind.__name__ in (*ARRAY_KINDS, "Expr", "LazyFrame"):
            return kind.__module__.partition(".")[0]
    return ""


def numpy() -> Any:
    return sys.modules["numpy"]


def floats(value: Any) -> Any:
    """`value` as a numpy array of floats, or None if it is not numeric."""
    try:
        if library(value) == "pandas":
            kinds = {each.kind for each in (value.dtypes if value.ndim == 2 else [value.dtype])}
            if not kinds <= set("fiubO"):
                return None
            return value.to_numpy(dtype=float) if kinds <= set("fiub") else value.astype(float).to_numpy()
        plain = numpy().asarray(value)
        return plain.astype(float, copy=False) if plain.dtype.kind in "fiubO" else None
    except (TypeError, ValueError):
        return None


def stamps(labels: Any) -> Any:
    """Nanoseconds since 1970 (UTC, if zoned) for a pandas index or column of dates; None for anything else."""
    if not len(labels):
        return None
    pandas = sys.modules["pandas"]
    if isinstance(labels, pandas.MultiIndex):
        levels = [at for at, level in enumerate(labels.levels) if stamps(level) is not None]
        return stamps(labels.get_level_values(levels[0])) if levels else None
    if isinstance(labels.dtype, pandas.PeriodDtype):
        labels = pandas.PeriodIndex(labels).to_timestamp(how="end")
    elif labels.dtype.kind != "M":
        first = labels.array[0] if labels.dtype.kind == "O" else None
        if not isinstance(first, datetime.date) and not (isinstance(first, str) and ISO_DATE.match(first)):
            return None
        labels = pandas.to_datetime(labels, errors="coerce")
    found = labels.values.astype("M8[ns]").view("i8")
    return None if 0 <= found.max() < 10**10 else found  # Row numbers that were read as dates fall in 1970.


class Calendar:
    """Dates a pandas object by its index, by its date columns, or by the frame that it was taken from."""

    def __init__(self) -> None:
        self._frames: list[tuple[Any, Any]] = []

    def of(self, value: Any) -> Any:
        dates = stamps(value.index)
        if value.ndim == 2:
            columns = [stamps(value.iloc[:, at]) for at, kind in enumerate(value.dtypes) if kind.kind in "MO"]
            found = [each for each in (dates, *columns) if each is not None]
            if found and dates is None:
                # A filing is known at the later of its dates, but a price row is dated by its own.
                dates = numpy().max(found, axis=0) if _is_filing(value) else found[0]
                self._frames = [(value.index, dates), *self._frames[:5]]
        if dates is None:
            dates = next((known for index, known in self._frames if index.equals(value.index)), None)
        return dates


def _is_filing(frame: Any) -> bool:
    return not any(re.search("close|price|ret", str(name), re.IGNORECASE) for name in frame.columns)


def snapshot(value: Any, calendar: Calendar, column: str | None = None) -> Snapshot:
    """Numeric columns with their dates, for anything shaped like a table. Otherwise a digest and a short text."""
    kind = library(value := _listed(value))
    dates, columns = None, {}
    if kind == "pandas" and value.size <= MAX_CELLS:
        dates = calendar.of(value)
        if column is not None and value.ndim == 2 and column in value.columns:
            value = value[column]
        columns = _pandas_columns(value, column)
    elif kind == "polars" and type(value).__name__ != "Expr":
        dates, columns = _polars_columns(value)
    elif kind == "numpy" and value.ndim and 0 < value.size <= MAX_CELLS:
        if value.dtype.names:
            columns = {name: _bytes(value[name]) for name in value.dtype.names}
        elif value.ndim == 1 or value.size <= 600 * len(value):
            table = value.reshape(len(value), -1)
            columns = {str(at) if value.ndim > 1 else "": _bytes(table[:, at]) for at in range(table.shape[1])}
    elif isinstance(value, dict) and column in value:
        return snapshot(value[column], calendar)
    elif isinstance(value, list) and len(value) >= 30 and all(isinstance(each, (int, float)) for each in value):
        columns = {"": array("d", value).tobytes()}
    if numeric := {name: content for name, content in columns.items() if content is not None}:
        return Snapshot(numeric, None if dates is None else dates.tobytes())
    is_short = isinstance(value, (int, float, str)) or (isinstance(value, (list, tuple, dict)) and len(value) <= 30)
    text = _short_text(value) if is_short else "a fitted model" if _is_model(value) else ""
    return Snapshot(digest=digest(value), text=text)


def _listed(value: Any) -> Any:
    """A short pandas index, such as the names that were picked, as a list."""
    is_index = type(value).__module__.startswith("pandas") and type(value).__name__.endswith("Index")
    return value.tolist() if is_index and len(value) <= 1000 else value


def _is_model(value: Any) -> bool:
    return type(value).__module__.startswith(("sklearn", "lightgbm", "xgboost"))


def _short_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    parts = list(value.values()) if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else [value]
    return str(value)[:80] if all(isinstance(part, (int, float, str)) for part in parts) else ""


def _bytes(column: Any) -> bytes | None:
    numbers = floats(column)
    return None if numbers is None or numbers.ndim != 1 else bytes(numbers.tobytes())


def _pandas_columns(value: Any, column: str | None) -> dict[str, bytes | None]:
    if value.ndim == 1:
        return {column or "": _bytes(value)}
    return {str(name): _bytes(each) for name, each in value.items()}


def _polars_columns(value: Any) -> tuple[Any, dict[str, bytes | None]]:
    polars = sys.modules["polars"]
    frame = value.to_frame("") if isinstance(value, polars.Series) else value.lazy().collect()
    if frame.height * frame.width > MAX_CELLS:
        return None, {}
    dated = [each for each in frame if each.dtype in (polars.Date, polars.Datetime)]
    dates = None
    if dated:
        found = [each.cast(polars.Datetime("ns")).to_physical().fill_null(NO_DATE).to_list() for each in dated]
        dates = array("q", map(max, zip(*found)) if _is_filing(frame) else found[0])
    numeric = [each for each in frame if each.dtype.is_numeric() or each.dtype == polars.Boolean]
    return dates, {each.name: polars_bytes(each) for each in numeric}


def polars_bytes(series: Any) -> bytes:
    numbers = series.cast(sys.modules["polars"].Float64).fill_null(float("nan"))
    return bytes(numbers.to_numpy().tobytes()) if "numpy" in sys.modules else array("d", numbers.to_list()).tobytes()


def digest(value: Any, depth: int = 0) -> int | None:
    """A number that changes when `value` does. None where that cannot be told cheaply."""
    if value is None or isinstance(value, (int, str, datetime.date, slice)):
        return zlib.crc32(repr(value).encode(errors="replace"))
    if isinstance(value, float):
        return zlib.crc32(b"%.11g" % value)
    kind = library(value := _listed(value))
    if kind == "polars":
        return (
            zlib.crc32(repr(value.rows() if hasattr(value, "rows") else list(value)).encode())
            if _is_small(value)
            else None
        )
    if kind or type(value).__module__ == "numpy":
        numbers = floats(value.select_dtypes(["number", "bool"]) if kind == "pandas" and value.ndim == 2 else value)
        if numbers is None:
            return digest(value.tolist(), depth + 1) if hasattr(value, "tolist") else None
        return zlib.crc32(numbers.tobytes())
    if depth < 3 and isinstance(value, (list, tuple, set, dict)) and len(value) <= 5000:
        items = value.items() if isinstance(value, dict) else value
        return zlib.crc32(repr([digest(each, depth + 1) for each in items]).encode())
    if depth < 3 and _is_model(value):
        return _model_digest(value)
    return None


def _is_small(value: Any) -> bool:
    return hasattr(value, "shape") and value.shape[0] <= 5000


def _model_digest(model: Any) -> int | None:
    """By what it predicts from, where a model shows that; pickles of equal models may differ in padding."""
    if hasattr(model, "tree_"):
        return digest([model.tree_.threshold, model.tree_.value])
    fitted = [
        each
        for name, each in sorted(getattr(model, "__dict__", {}).items())
        if name.endswith("_") or name in ("steps", "_fit_X", "_y")
    ]
    if hasattr(model, "_predictors") or hasattr(model, "_Booster"):
        return zlib.crc32(pickle.dumps(getattr(model, "_predictors", None) or model._Booster))
    return digest(fitted, 0) if fitted else None
