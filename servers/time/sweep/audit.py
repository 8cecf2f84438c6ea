"""The sweep audit from a caller's arguments: read the table and its benchmark, then judge it."""

import difflib
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from holdwater.servers.time.returns.faults import series_faults
from holdwater.servers.time.returns.flags import LEAST_BENCHMARK_COVER
from holdwater.servers.time.sweep.judge import Sweep
from holdwater.shared.errors import InputError
from holdwater.shared.files import confine
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Data, EvidenceArgs, Page
from holdwater.shared.schemas.trials import SearchStyle, Trials
from holdwater.shared.series import Series
from holdwater.shared.session.agreement import disagreement
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.climb import on_shared_dates
from holdwater.shared.tables import Aligned, DateOrder, InputKind, Reading, ReturnMatrix, Units, read_return_matrix
from holdwater.shared.tables.errors import UnknownFrequencyError
from holdwater.shared.tables.matrix import files_of
from holdwater.shared.text import quote

TAKEN_AS_DAILY = say("With no dates or freq, Sharpe ratios are annualised as if daily. No p-value depends on that.")


class SweepArgs(EvidenceArgs):
    returns: Data = Field(
        description="Path or content; a column per variant, in the order run. Or `watched`: the audit's tries."
    )
    selected: str | int | None = Field(None, description="Column chosen. Default: the audited or the best.")
    benchmark: Data = Field(None, description="Column, path or content.")
    trials: Trials = None
    search: SearchStyle = None
    column: str | None = Field(None, description="Of each file in a folder.")
    resamples: int = Field(1000, ge=200, le=20_000)
    freq: str | float | None = Field(None, description="If undated.")
    units: Units | None = None
    input_kind: InputKind | None = None
    date_order: DateOrder | None = None
    page: Page = 1


def read_sweep(args: SweepArgs, audited: Series | None = None) -> tuple[Sweep, ReturnMatrix, Reading, Aligned | None]:
    """The sweep to judge, its table compounded to daily, how the table was read, and the benchmark.

    `audited` is the series that an audit already holds: if it is one of the variants, that one was selected.
    """
    read, is_taken_as_daily = _read(args)
    matrix = read.daily()
    values, dates, aligned, benchmark = matrix.values, matrix.dates, None, None
    if args.benchmark is not None:
        aligned = matrix.column(0).benchmark(_benchmark(args))
        benchmark, rows = aligned.values, aligned.matched
        if rows.mean() < LEAST_BENCHMARK_COVER:
            cause = f"it covers only {np.count_nonzero(rows):,} of the sweep's {len(rows):,} periods"
            raise InputError("benchmark", cause, "Give a benchmark for the whole of the returns.")
        if not rows.all():
            values, dates, benchmark = values[rows], None if dates is None else dates[rows], benchmark[rows]
    sweep = Sweep(
        names=matrix.names,
        values=values,
        periods_per_year=matrix.periods_per_year,
        dates=dates,
        benchmark=benchmark,
        selected=_column_of(audited, matrix) if args.selected is None else _find(matrix, str(args.selected)),
        faults=lambda column: list(series_faults(matrix.column(column), aligned)),
        is_taken_as_daily=is_taken_as_daily,
    )
    return sweep, matrix, read.reading, aligned


def watched_tries(audit: Audit | None) -> pl.DataFrame:
    series = audit.watched.series() if audit else []
    if (latest := next(filter(None, reversed(series)), None)) is None:
        raise InputError("returns", "no watched try has returns", "Give audit_id, and make tries with run_backtest.")
    numbers, values = on_shared_dates(series, latest)
    return pl.DataFrame(
        {"date": latest.dates} | {say("try {each}", each=each + 1): values[:, at] for at, each in enumerate(numbers)}
    )


def _benchmark(args: SweepArgs) -> Any:
    """With a file per variant, a bare name is a column of the first."""
    name = args.benchmark
    if (
        isinstance(name, str)
        and not any(mark in name for mark in "./\\,\n[{")
        and not confine(name, "benchmark").exists()
    ):
        return next(
            (f"{str(path).partition('#')[0]}#{name}" for path in files_of(args.returns, "returns").values()), name
        )
    return name


def _read(args: SweepArgs) -> tuple[ReturnMatrix, bool]:
    """The table, and whether it was merely taken as daily."""
    read = partial(
        read_return_matrix,
        args.returns,
        "returns",
        column=args.column,
        units=args.units,
        input_kind=args.input_kind,
        date_order=args.date_order,
        exclude=[args.benchmark],
    )
    try:
        return read(freq=args.freq), False
    except UnknownFrequencyError:
        if args.freq is not None:
            raise
    # No test here depends on the frequency, so the lack of one is no reason to refuse.
    matrix = read(freq="daily")
    matrix.reading.notes.append(TAKEN_AS_DAILY)
    return matrix, True


def _column_of(audited: Series | None, matrix: ReturnMatrix) -> int | None:
    if audited is None:
        return None
    own, columns = audited.values, matrix.values
    if audited.dates is not None and matrix.dates is not None:
        _, own_rows, rows = np.intersect1d(audited.dates, matrix.dates, return_indices=True)
        own, columns = own[own_rows], columns[rows]
    if not len(own) or len(own) != len(columns):
        return None
    nearest = int(np.abs(columns - own[:, None]).sum(axis=0).argmin())
    return None if disagreement(audited, matrix.column(nearest).series()) else nearest


def _find(matrix: ReturnMatrix, name: str) -> int:
    if (column := matrix.find(name)) is not None:
        return column
    near = difflib.get_close_matches(name[:200], matrix.names, 3) or matrix.names[:3]
    repair = f"Give a column's name, such as {', '.join(map(quote, near))}."
    raise InputError("selected", f"{quote(name)} is not one of the {len(matrix.names):,} variants", repair)
