"""Any other table: each row is a run."""

from holdwater.servers.time.trials.runs import ARGUMENT, Run, RunLog, settings, state_of
from holdwater.shared.errors import InputError
from holdwater.shared.tables import Table

_SERIES_NAMES = {"open", "high", "low", "close", "adj close", "volume", "price", "return", "returns", "ret", "equity"}


def from_table(table: Table) -> RunLog:
    # A count read from a log can never be withdrawn, so the likeliest wrong file is refused.
    others = {name.lower() for name in table.columns if name not in table.time_columns()}
    if others <= _SERIES_NAMES and len(others) < len(table.columns):
        repair = "Give a table with a row for each run. For a column of returns per variant, use audit_sweep."
        raise InputError(ARGUMENT, f"{table.source.label} is a series of prices or returns, not a log of runs", repair)
    state = table.find("state") or table.find("status") or ""
    runs = [
        Run(table.place(index), state_of(row.get(state)), settings(row)) for index, row in enumerate(table.records())
    ]
    return RunLog("table", table.format, runs)
