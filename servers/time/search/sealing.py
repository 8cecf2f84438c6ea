"""`seal_holdout`: set rows aside that nothing has seen, and say what they will be able to show."""

import datetime
import math
import os
import re
import tempfile
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl

from holdwater.servers.time.search.models import SealArgs, SealResult
from holdwater.shared.checks.holdout import HOW_COUNTED
from holdwater.shared.errors import InputError
from holdwater.shared.running import recordings
from holdwater.shared.running.child.watch.stamps import may_hold_rows
from holdwater.shared.running.data.columns import NO_DATE
from holdwater.shared.running.data.sources import open_source
from holdwater.shared.running.data.tables import Table
from holdwater.shared.running.tree import project_files
from holdwater.shared.session import journal
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.sightings import dates_audited
from holdwater.shared.session.watched import last_day_seen, saw_from, take_up
from holdwater.shared.stats.combination import LOWEST_T
from holdwater.shared.text import one_line, quote
from holdwater.shared.work import checkpoint

TEXT = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".dat", ".gz", ".zip", ".bz2", ".xz")
ARROW = (".parquet", ".pq", ".feather", ".arrow")
# Only the project's own interpreter reads these, and sealing runs none of its code.
OTHER_DATA = (".pkl", ".pickle", ".h5", ".hdf", ".hdf5", ".db", ".sqlite", ".sqlite3", ".duckdb", ".npz", ".xlsx")
DOWNLOADS = re.compile(rb"(?:import|from) +(?:yfinance|ccxt|pandas_datareader|alpaca|binance|akshare|tushare)")
MOST_FILES, MOST_LISTED, FEWEST_ROWS = 200, 10, 20
HIGH_SHARPE = 1.5
Span = tuple[str, str]


def seal_holdout(args: SealArgs, audit: Audit) -> SealResult:
    folder = audit.log.opened.project_dir
    if args.start.strip().lower() == "none":
        if not (held := journal.seals(folder)):
            raise InputError("start", "nothing is sealed", "Give the first date to seal, as YYYY-MM-DD.")
        for each in {each.folder for each in held}:
            journal.seal(each, None)
        take_up(audit.log)
        return SealResult(start=None, summary="The seal is lifted. Each version that is now run is a look at its rows.")

    start = _date(args.start)
    spans, is_open_ended = _data(audit)
    today = str(datetime.date.today())
    first, last = (
        min((each[0] for each in spans.values()), default=""),
        max((each[1] for each in spans.values()), default=today),
    )
    if (start <= first or start > last) and not (is_open_ended and start < today):
        cause = (
            f"{start} is outside the data, which runs from {first} to {last}" if spans else f"{start} is still to come"
        )
        raise InputError("start", cause, "Give a date that leaves rows on both sides: to search on, and to confirm on.")
    end = last if start <= last else today
    if journal.sealed_from(folder) != start:
        _require_unseen(audit, start, end)
        journal.seal(folder, start)
        take_up(audit.log)

    years = ((datetime.date.fromisoformat(end) - datetime.date.fromisoformat(start)).days + 1) / 365.25
    shown, true = (t / math.sqrt(years) for t in (LOWEST_T, LOWEST_T + NormalDist().inv_cdf(0.8)))
    result = SealResult(
        summary=f"The rows from {start} to {end} are sealed. At one look they can confirm a Sharpe ratio of "
        f"{shown:.2f} or more, after costs; a true one of {true:.2f} gets there 4 times in 5.",
        start=start,
        end=end,
        years=years,
        confirmable_sharpe=shown,
        sharpe_for_80_percent_power=true,
        files=[os.path.basename(path) for path, span in spans.items() if span[1] >= start][:MOST_LISTED],
        next_steps=["Make every try with run_backtest or `holdwater run`."],
        caveats=[HOW_COUNTED],
    )
    if shown > HIGH_SHARPE:
        result.caveats.insert(
            0, "Few real strategies reach that. Before the first try, an earlier start can still be sealed."
        )
    if not spans or start > last:
        result.caveats.insert(
            0, "No data was found to check the date against, so the rows are taken to run up to today."
        )
    return result


def _date(text: str) -> str:
    try:
        return str(datetime.date.fromisoformat((text.strip() + "-01-01")[:10]))
    except ValueError:
        raise InputError("start", f"{quote(text)} is not a date", "Write it as YYYY-MM-DD.") from None


def _require_unseen(audit: Audit, start: str, end: str) -> None:
    seen = [
        (last_day_seen(each.run), f"try {audit.watched.number_of(each.run)} ({os.path.basename(each.run.script)})")
        for each in audit.watched.runs
        if saw_from(each.run, start)
    ]
    seen += [each for each in dates_audited(audit) if each[0] >= start]
    if not seen:
        return
    until, who = max(seen)
    sealed = [each.run.sealed_at for each in audit.watched.runs if each.run.sealed_at and each.run.saw_until is None]
    until = min([until, *sealed])
    repair = f"Seal from a date after {until}." if until < end else "Only rows that are added later can be a holdout."
    raise InputError(
        "start", f"{one_line(who, 120)} has already seen rows from {start} on, so they are no holdout", repair
    )


def _data(audit: Audit) -> tuple[dict[str, Span], bool]:
    """The dates of each data file of the project, and whether it has data whose dates are not known."""
    folder = audit.log.opened.project_dir
    paths = [each.path for each in project_files(folder) if each.is_file(follow_symlinks=False)]
    paths += [path for each in audit.watched.runs for path in each.run.inputs if os.path.isfile(path)]
    recording = recordings.load(folder)
    tables = [
        each
        for each in dict.fromkeys([*(recording.stored.values() if recording else ()), *paths])
        if each.lower().endswith((*TEXT, *ARROW))
    ]
    spans = {path: span for path in tables[:MOST_FILES] if (span := _span(path))}
    downloads = not recording and any(
        DOWNLOADS.search(Path(each).read_bytes()) for each in paths if each.endswith((".py", ".ipynb"))
    )
    return spans, downloads or not spans or len(tables) > MOST_FILES or any(
        each.lower().endswith(OTHER_DATA) for each in paths
    )


def _span(path: str) -> Span | None:
    checkpoint()
    try:
        if path.lower().endswith(ARROW):
            frame = (pl.read_parquet if path.lower().endswith(ARROW[:2]) else pl.read_ipc)(path)
            columns = frame.select(pl.selectors.date() | pl.selectors.datetime()).get_columns()[:1]
            found = [each.drop_nulls().to_numpy().astype("M8[D]") for each in columns]
        elif may_hold_rows(path):
            with tempfile.TemporaryDirectory() as scratch:
                source = open_source(path, lambda _: "it is binary", Path(scratch))
            known = [Table(source, name, each).known for name, each in source.tables.items() if Table.is_dated(each)]
            found = [each[each != NO_DATE].astype("M8[ns]").astype("M8[D]") for each in known]
        else:
            return None
    except (OSError, pl.exceptions.PolarsError):
        return None
    days = np.concatenate([np.empty(0, "M8[D]"), *found])
    return (str(days.min()), str(days.max())) if len(days) >= FEWEST_ROWS else None
