"""Returns with one column per variant, on the periods that all of them share."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from holdwater.shared.errors import InputError
from holdwater.shared.files import confine
from holdwater.shared.i18n import joined, say
from holdwater.shared.schemas.evidence import FileRole
from holdwater.shared.tables import limits
from holdwater.shared.tables.archives import DATA_SUFFIXES
from holdwater.shared.tables.choice import value_columns
from holdwater.shared.tables.document import open_document
from holdwater.shared.tables.exports.hyperliquid import is_portfolio
from holdwater.shared.tables.exports.known import Known
from holdwater.shared.tables.exports.series import recognise_series
from holdwater.shared.tables.meaning import LEVELS, RATES, Stated, kind_of, looks_like_levels, present, units_of
from holdwater.shared.tables.names import bare, distinct, key, listed
from holdwater.shared.tables.numbers import Numbers
from holdwater.shared.tables.pivot import name_column, widen
from holdwater.shared.tables.reading import Units
from holdwater.shared.tables.returns import (
    Periods,
    Returns,
    cadence_for,
    period_fields,
    read_returns,
    returns_from,
    simple_returns,
)
from holdwater.shared.tables.source import is_inline
from holdwater.shared.tables.timeline import timeline_of
from holdwater.shared.text import counted, quote
from holdwater.shared.work import checkpoint

_NOT_VARIANTS = ("benchmark", "rf", "riskfree", "turnover")
_VALUE_NAMES = [("return", "returns", "ret"), ("equity", "nav", "close", "value", "pnl")]


@dataclass(frozen=True, kw_only=True)
class ReturnMatrix(Periods):
    """`values` has one row per period and one column per name, and no NaN."""

    names: list[str]

    def find(self, name: str) -> int | None:
        """The column with this name, exactly or else in any case and spacing."""
        if name in self.names:
            return self.names.index(name)
        found = [place for place, each in enumerate(self.names) if key(each) == key(name)]
        return found[0] if len(found) == 1 else None

    def column(self, place: int) -> Returns:
        return Returns(
            values=self.values[:, place],
            cadence=self.cadence,
            reading=self.reading.model_copy(update={"column": self.names[place]}),
            stamps=self.stamps,
            table=self.table,
            index=self.index,
            base=self.base,
            finer=None if self.finer is None else self.finer.column(place),
        )


def read_return_matrix(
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
) -> ReturnMatrix:
    """From a wide or long table, a folder or list of files, or Hyperliquid replies by name."""
    settings: dict[str, Any] = {"freq": freq, "units": units, "input_kind": input_kind}
    if files := files_of(data, argument):
        read: dict[str, Returns] = {}
        for name, path in files.items():
            checkpoint(len(read), len(files), "Reading variants")
            try:
                read[name] = read_returns(
                    path, argument, column=column, date_order=date_order, role=role, exclude=exclude, **settings
                )
            except InputError as error:
                raise InputError(error.argument, f"in {quote(name)}, {error.cause}", error.repair) from None
        return _joined(read, argument, counted(len(files), "file"))

    if column is not None:
        raise InputError(
            "column", "it picks the series in each of several files", "Leave it out; selected names a variant."
        )
    document = open_document(data, argument, role)
    if isinstance(document.json, Mapping) and document.json and all(map(is_portfolio, document.json.values())):
        read = {}
        for name, reply in document.json.items():
            source = replace(document.source, label=quote(name), selectors=list(document.source.selectors))
            read[str(name)] = returns_from(
                recognise_series(replace(document, source=source, json=reply)), Stated(source)
            )
        return _joined(read, argument, document.source.label)
    known = recognise_series(document, date_order)
    return _from_table(known, Stated(known.table.source, **settings, own=argument == "returns"), exclude)


def files_of(data: Any, argument: str) -> dict[str, Any]:
    """The files of a folder or of a list of paths, by name. Empty for any other data."""
    paths: list[Any] = []
    if isinstance(data, os.PathLike) or (isinstance(data, str) and not is_inline(data, argument)):
        if (folder := confine(data, argument)).is_dir():
            paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in DATA_SUFFIXES)
            if not paths:
                raise InputError(argument, f"{quote(folder, 200)} holds no data files", "Give a file or such a folder.")
    elif isinstance(data, list) and all(_is_data_path(item) for item in data):
        paths = data
    if len(paths) > limits.MAX_FILES:
        raise InputError(argument, f"it has more than the limit of {limits.MAX_FILES:,} files", "Give one wide table.")
    return dict(zip(distinct([Path(str(path).partition("#")[0]).stem for path in paths]), paths, strict=True))


def _is_data_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike) and str(item).partition("#")[0].lower().endswith(DATA_SUFFIXES)


def _from_table(known: Known, stated: Stated, exclude: Iterable[object]) -> ReturnMatrix:
    table = known.table
    value = table.source.selectors.pop(0) if table.source.selectors and name_column(table) else None
    table.source.check_selectors_used()
    if by := name_column(table):
        numeric = [name for name in value_columns(table) if name != by]
        value = table.pick(value or (numeric[0] if len(numeric) == 1 else None), _VALUE_NAMES)
        table = widen(table, by, value)
    numeric = value_columns(table, exclude)
    names = [name for name in numeric if bare(name) not in _NOT_VARIANTS]
    if not names:
        raise table.source.error(f"none of {listed(table.columns)} holds returns", "Give one column per variant.")
    line = timeline_of(table)
    if unused := [name for name in numeric if bare(name) in _NOT_VARIANTS]:
        line.notes.append(f"Not taken as variants: {listed(unused)}.")
    times = {*table.time_columns(), *table.clocks.values(), *table.numeric_columns()}
    if empty := [name for name in table.columns if name not in times]:
        line.notes.append(f"Columns without numbers were left out: {listed(empty)}.")

    raw = np.empty((len(line), len(names)), order="F")
    marks: set[Units | None] = set()
    for place, name in enumerate(names):
        checkpoint(place, len(names), "Reading variants")
        numbers = table.marked_numbers(name, missing=True)
        raw[:, place] = numbers.values[line.index]
        if numbers.units not in marks and np.nansum(np.abs(numbers.values)):
            marks.add(numbers.units)
    if len(marks) > 1:
        raise table.source.error("some columns are marked as percent and some are not", "Write them all one way.")
    raw[np.isin(raw, known.missing)] = np.nan
    absent = np.isnan(raw)
    sparsest = names[int(absent.sum(axis=0).argmax())]
    incomplete = np.asarray(absent.any(axis=1))
    whole, line = (
        line,
        line.without(
            incomplete, say("lacks a value for some variant, most often {sparsest}", sparsest=quote(sparsest, 40))
        ),
    )
    raw = raw[~incomplete] if incomplete.any() else raw

    # The liveliest of a few columns speaks for all: a variant that never traded says nothing about kind or units.
    some = list(range(0, len(names), max(len(names) // 16, 1)))
    lively = max(some, key=lambda place: np.count_nonzero(np.diff(raw[:, place])))
    mark = marks.pop() if marks else None
    sample, label = Numbers(raw[:, lively], mark), value or names[lively]
    stated = known.presets(stated, label)
    kind = kind_of(label, sample, stated)
    if not stated.get("input_kind"):
        for place in np.flatnonzero((raw.min(axis=0) > 0.2) != (kind in LEVELS)).tolist():
            if looks_like_levels(present(raw[:, place])) != (kind in LEVELS):
                cause = f"{listed([names[lively], names[place]])} are not both returns or both levels"
                raise table.source.error(cause, "Give one column per variant and nothing else.")
    for place in np.flatnonzero(absent.any(axis=0)).tolist() if kind in RATES else []:
        whole.refuse_holes(absent[:, place], names[place])
    cadence = cadence_for(line, stated, known)
    units = None if kind in LEVELS else units_of(label, sample, cadence, stated, kind)
    columns = [simple_returns(Numbers(raw[:, n], mark), kind, units, line, name) for n, name in enumerate(names)]
    values = np.array(columns).T
    return ReturnMatrix(values=values, names=names, **period_fields(line, cadence, kind, units, len(values), known))


def _joined(read: dict[str, Returns], argument: str, label: str) -> ReturnMatrix:
    series = [each.daily() for each in read.values()]
    first = series[0]
    if len({each.frequency for each in series}) > 1:
        odd = next(name for name, each in zip(read, series, strict=True) if each.frequency != first.frequency)
        raise InputError(argument, f"{quote(odd)} is not {first.frequency} like the first", "Use one frequency.")
    calendars = [each.dates for each in series if each.dates is not None]
    if len(calendars) == len(series):
        shared = reduce(np.intersect1d, calendars)
        if len(shared) < 2:
            raise InputError(argument, "its series have no dates in common", "Give variants that cover the same time.")
        columns = [each.values[np.isin(days, shared)] for each, days in zip(series, calendars, strict=True)]
        model = Returns.of(columns[0], shared)
    elif len({len(each) for each in series}) == 1:
        columns, model = [each.values for each in series], Returns.of(first.values, freq=first.periods_per_year)
    else:
        raise InputError(argument, "its series differ in length and have no dates", "Give each with dates.")

    lost = max(map(len, series)) - len(model)
    dropped = [joined(": ", [quote(name), line]) for name, each in read.items() for line in each.reading.dropped][:5]
    dropped += (
        [say("Left out up to {periods} that not every series has.", periods=counted(lost, "period"))] if lost else []
    )
    gaps = [joined(": ", [quote(name), line]) for name, each in read.items() for line in each.reading.gaps][:5]
    facts = {"format": first.reading.format, "kind": first.reading.kind, "units": first.reading.units}
    losses = {"rows_dropped": lost, "dropped": dropped, "gaps": gaps}
    reading = model.reading.model_copy(update={"source": label, **facts, **losses})
    cadence = replace(model.cadence, regular=model.regular and all(each.regular for each in series))
    values = np.column_stack(columns)
    return ReturnMatrix(values=values, names=list(read), cadence=cadence, reading=reading, stamps=model.stamps)
