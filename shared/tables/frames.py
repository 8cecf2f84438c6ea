"""Data that already has typed columns: Parquet, and pandas, polars and numpy objects."""

import io
from typing import Any

import numpy as np
import polars as pl

from holdwater.shared.tables import limits
from holdwater.shared.tables.json_tables import column_of
from holdwater.shared.tables.names import distinct
from holdwater.shared.tables.source import Source

PARQUET_MAGIC = b"PAR1"


def read_parquet(content: bytes, source: Source) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        # Both come from the footer, so nothing is unpacked yet.
        limits.check_shape(source.argument, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return _flat(scan.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise source.error(f"{source.label} is a damaged Parquet file", "Export it again.") from None


def frame_of(value: Any, source: Source) -> tuple[pl.DataFrame, str] | None:
    """The frame and the name of its library, or None for any other object. pandas is recognised, not imported."""
    if isinstance(value, pl.LazyFrame):
        value = value.collect()
    if isinstance(value, pl.Series):
        value = value.to_frame(value.name or "value")
    if isinstance(value, pl.DataFrame):
        return _flat(value), "polars"
    if isinstance(value, np.ndarray):
        return _from_numpy(value, source), "numpy"
    if any(kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__):
        return _from_pandas(value, source), "pandas"
    return None


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    while structs := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
        frame = frame.unnest(structs, separator=".")
    usable = []
    for column in frame.iter_columns():
        if column.dtype in (pl.Categorical, pl.Enum, pl.Time):
            column = column.cast(pl.String)
        elif column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
            column = column_of(column.name, column.to_list())
        usable.append(column)
    return pl.DataFrame(usable)


def _from_numpy(array: np.ndarray[Any, Any], source: Source) -> pl.DataFrame:
    if array.dtype.names:
        return pl.DataFrame([_from_array(name, array[name].ravel()) for name in array.dtype.names])
    if array.ndim not in (1, 2):
        raise source.error(f"the array has {array.ndim} dimensions", "Give one row per period.")
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(float), np.nan)
    matrix = np.asarray(array[:, None] if array.ndim == 1 else array)
    limits.check_shape(source.argument, *matrix.shape)
    return pl.DataFrame([_from_array(f"column {n + 1}", matrix[:, n]) for n in range(matrix.shape[1])])


def _from_array(name: str, array: np.ndarray[Any, Any]) -> pl.Series:
    if array.dtype.kind == "M":
        return pl.Series(name, array.astype("M8[us]"))
    if array.dtype.kind in "fiub":
        return pl.Series(name, array.astype(np.float64) if array.dtype.kind == "f" else array)
    return column_of(name, [None if isinstance(item, float) and item != item else item for item in array.tolist()])


def _from_pandas(value: Any, source: Source) -> pl.DataFrame:
    if not hasattr(value, "to_numpy") or not hasattr(value, "index"):
        raise source.error(f"a pandas {type(value).__name__} is not a table", "Give a DataFrame or a Series.")
    frame = value if value.ndim == 2 else value.to_frame("value" if value.name is None else value.name)
    limits.check_shape(source.argument, *frame.shape)
    levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
    # A plain row counter carries nothing.
    columns = [(each.name or "index", each.to_series()) for each in levels if type(each).__name__ != "RangeIndex"]
    columns += list(frame.items())
    labels = [".".join(filter(None, map(str, n))) if isinstance(n, tuple) else str(n) for n, _ in columns]
    return pl.DataFrame([_from_column(name, cells) for name, (_, cells) in zip(distinct(labels), columns, strict=True)])


def _from_column(name: str, cells: Any) -> pl.Series:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O":
        return _from_array(name, cells.to_numpy())
    if zone := getattr(cells.dtype, "tz", None):
        utc = _from_array(name, cells.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
        try:
            return utc.dt.convert_time_zone(str(zone))
        except pl.exceptions.PolarsError:
            pass  # A fixed offset has no name, but it survives as text.
    absent = cells.isna().tolist()
    return column_of(name, [None if gone else item for gone, item in zip(absent, cells.tolist(), strict=True)])
