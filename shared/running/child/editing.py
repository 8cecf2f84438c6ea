"""A table of any library, as plain columns; and the same table with an edit applied."""

from __future__ import annotations

import datetime
import itertools
import numbers
import posixpath
import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from . import values
from .jobs import Edit

Column = tuple[str, str, Any]
FEWEST_LISTED = 30


@dataclass
class Rows:
    """A table of plain Python values, under the rows `above` it."""

    names: list[str]
    rows: list[Any]
    above: Sequence[Any] = ()

    @classmethod
    def of_sheet(cls, rows: list[Any]) -> Rows:
        """The body starts at the first row that is filled like those below, and the header stands just above it."""
        width = max(map(len, rows), default=0)
        rows = [(*row, *[None] * (width - len(row))) for row in rows]
        counts = [sum(isinstance(each, (int, float, datetime.date)) for each in row) for row in rows]
        usual = sorted(counts)[len(counts) // 2] if counts else 0
        start = next((at for at, count in enumerate(counts) if count > usual / 2), 1)
        header = rows[start - 1] if 0 < start <= len(rows) else [""] * width
        return cls([str(each or "") for each in header], rows[start:], rows[:start])


@dataclass
class Arrays:
    """numpy arrays that have the same rows."""

    arrays: dict[str, Any]

    @classmethod
    def grouped(cls, arrays: dict[str, Any]) -> dict[str, Any]:
        groups: dict[tuple[str, int], dict[str, Any]] = {}
        found = {}
        for name, each in arrays.items():
            if getattr(each, "ndim", 0):
                groups.setdefault((posixpath.dirname(name), len(each)), {})[name] = each
            elif getattr(each, "dtype", None) == "O":
                found[name] = each.item()
        return {next(iter(group)): cls(group) for group in groups.values()} | found

    @staticmethod
    def flattened(tables: dict[str, Any]) -> dict[str, Any]:
        return {name: each for table in tables.values() for name, each in table.arrays.items()}

    def views(self) -> list[tuple[str, Any]]:
        """Each column, such that writing to it changes its array."""
        found = []
        for name, each in self.arrays.items():
            name = posixpath.basename(name)
            if each.dtype.names:
                found += [(field, each[field]) for field in each.dtype.names]
            elif each.ndim == 1:
                found.append((name, each))
            else:
                table = each.reshape(len(each), -1)
                found += [(f"{name} {at}".strip(), table[:, at]) for at in range(table.shape[1])]
        return found


def is_table(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return len(value) >= FEWEST_LISTED and all(isinstance(each, (list, tuple, dict, float)) for each in value[:5])
    is_array = values.library(value) and getattr(value, "shape", None)
    return bool(isinstance(value, (Rows, Arrays)) or is_array or type(value).__module__ == "pyarrow.lib")


def columns(table: Any) -> list[Column]:
    kind = values.library(table)
    if kind == "numpy" or isinstance(table, Arrays):
        views = (Arrays({"": table}) if kind else table).views()
        return [_of_array(name, each) for name, each in views]
    if kind == "polars":
        return [_of_polars(each) for each in table]
    if isinstance(table, (list, tuple, Rows)):
        table = table if isinstance(table, Rows) else _listed(table)
        return [_of_values(name, [row[at] for row in table.rows]) for at, name in enumerate(table.names)]
    if kind != "pandas":
        return [_of_pandas(name, table.column(at).to_pandas()) for at, name in enumerate(table.column_names)]
    frame = table.to_frame() if table.ndim == 1 else table
    own = [
        _of_pandas(" ".join(map(str, name)) if type(name) is tuple else str(name), each) for name, each in frame.items()
    ]
    levels = [] if type(frame.index).__name__ == "RangeIndex" else range(frame.index.nlevels)
    return [_of_pandas(f"index {at}", frame.index.get_level_values(at)) for at in levels] + own


def edited(table: Any, edit: Edit) -> Any:
    kind = values.library(table)
    if kind == "numpy":
        return edited(Arrays({"": table}), edit).arrays[""]
    if isinstance(table, (list, tuple)):
        rows, first = edited(_listed(table), edit).rows, table[0]
        if isinstance(first, dict):
            return [dict(zip(first, row)) for row in rows]
        return [row[0] if isinstance(first, float) else type(first)(row) for row in rows]
    if isinstance(table, Rows):
        changed = [[row[at] for row in table.rows] for at in range(len(table.names))]
        changed = [_new_values(each, at, edit) for at, each in enumerate(changed)]
        return replace(table, rows=list(itertools.compress(zip(*changed), edit.kept)))
    if kind == "polars":
        polars = sys.modules["polars"]
        new = [_new_series(polars, each, at, edit) for at, each in enumerate(table)]
        return polars.DataFrame(new).filter(polars.Series(list(map(bool, edit.kept))))
    kept = values.numpy().frombuffer(edit.kept, bool)
    if isinstance(table, Arrays):
        table = Arrays({name: each.copy(order="C") for name, each in table.arrays.items()})
        for at, (_, view) in enumerate(table.views()):
            view[:] = _new_array(view, at, edit)
        return Arrays({name: each[kept] for name, each in table.arrays.items()})
    return _edited_pandas(table, edit)[kept] if kind == "pandas" else _edited_arrow(table, edit).filter(kept)


def _listed(rows: Sequence[Any]) -> Rows:
    if isinstance(rows[0], dict):
        return Rows(list(map(str, rows[0])), [[row.get(name) for name in rows[0]] for row in rows])
    rows = [[each] for each in rows] if isinstance(rows[0], float) else rows
    return Rows([""] * len(rows[0]), list(rows))


def _of_values(name: str, cells: Sequence[Any]) -> Column:
    present = [each for each in cells if each is not None]
    if not present or not all(isinstance(each, numbers.Real) for each in present):
        return name, "text", ["" if each is None else str(each) for each in cells]
    raw = array("d", [float("nan") if each is None else each for each in cells]).tobytes()
    return name, "int" if all(isinstance(each, numbers.Integral) for each in present) else "float", raw


def _of_array(name: str, column: Any) -> Column:
    if column.dtype.kind == "M":
        return name, "time", column.astype("M8[ns]").tobytes()
    if column.dtype.kind in "fiub":
        return name, "float" if column.dtype.kind == "f" else "int", column.astype(float).tobytes()
    return _of_values(name, (column.astype(str) if column.dtype.kind == "S" else column).tolist())


def _of_pandas(name: str, column: Any) -> Column:
    if column.dtype.kind in "fiub":
        raw = column.to_numpy(dtype=float, na_value=float("nan")).tobytes()
        return name, "float" if column.dtype.kind == "f" else "int", raw
    if (dates := values.stamps(column)) is not None:
        return name, "time", dates.tobytes()
    return _of_values(name, column.astype(object).where(column.notna(), None).tolist())


def _of_polars(series: Any) -> Column:
    polars = sys.modules["polars"]
    if series.dtype in (polars.Date, polars.Datetime):
        stamps = series.cast(polars.Datetime("ns")).to_physical().fill_null(values.NO_DATE)
        return series.name, "time", array("q", stamps.to_list()).tobytes()
    return _of_values(series.name, series.to_list())


def _new_values(old: list[Any], at: int, edit: Edit) -> list[Any]:
    """Each keeps its type: a number may be stored as text, as a decimal or as a truth value."""
    if at in edit.texts:
        return [edit.texts[at].get(row, each) for row, each in enumerate(old)]
    if at not in edit.numbers:
        return old
    return [_like(each, number) for each, number in zip(old, array("d", edit.numbers[at]))]


def _like(old: Any, number: float) -> Any:
    if number != number:
        return old if not isinstance(old, numbers.Number) else None
    if isinstance(old, numbers.Integral) and number % 1 == 0:
        return type(old)(number)  # type: ignore[call-arg]
    return type(old)(f"{number:.15g}") if isinstance(old, str) or type(old).__name__ == "Decimal" else number


def _new_array(old: Any, at: int, edit: Edit) -> Any:
    numpy = values.numpy()
    if at in edit.numbers and old.dtype.kind in "fiub":
        return numpy.frombuffer(edit.numbers[at])
    return numpy.array(_new_values(old.tolist(), at, edit), object) if at in {*edit.numbers, *edit.texts} else old


def _new_series(polars: Any, old: Any, at: int, edit: Edit) -> Any:
    is_same = at not in {*edit.numbers, *edit.texts}
    return old if is_same else polars.Series(old.name, _new_values(old.to_list(), at, edit), old.dtype, strict=False)


def _edited_pandas(table: Any, edit: Edit) -> Any:
    frame = table.to_frame() if table.ndim == 1 else table.copy()
    levels = 0 if type(frame.index).__name__ == "RangeIndex" else frame.index.nlevels
    for at in (at for at in (*edit.numbers, *edit.texts) if at >= levels):
        old = frame.iloc[:, at - levels]
        new = type(old)(_new_array(old, at, edit), old.index)
        is_lossless = old.dtype.kind not in "iub" or bool((new % 1 == 0).all())
        frame.isetitem(at - levels, new.astype(old.dtype) if is_lossless and old.dtype != "category" else new)
    return frame.iloc[:, 0].rename(table.name) if table.ndim == 1 else frame


def _edited_arrow(table: Any, edit: Edit) -> Any:
    arrow = sys.modules["pyarrow"]
    for at in (*edit.numbers, *edit.texts):
        field = table.field(at)
        new = arrow.array(_new_array(table.column(at).to_pandas(), at, edit), from_pandas=True)
        table = table.set_column(at, field, new.cast(field.type, safe=False))
    return table
