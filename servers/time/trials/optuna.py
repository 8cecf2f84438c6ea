"""Optuna: its SQLite storage, its journal file, and the table from trials_dataframe()."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

from holdwater.servers.time.trials.runs import Run, RunLog, State, finite, gaps_in, settings, spelling, state_of
from holdwater.shared.tables import Table

TABLES = {"studies", "trials", "trial_params"}
_SIGNS = {"MAXIMIZE": 1, "MINIMIZE": -1, 2: 1, 1: -1}
_JOURNAL_STATES: dict[Any, State] = {0: "running", 1: "complete", 2: "pruned", 3: "failed", 4: "waiting"}
_CREATE_STUDY, _DELETE_STUDY, _CREATE_TRIAL, _SET_PARAM, _SET_STATE = 0, 1, 4, 5, 6


def from_database(database: sqlite3.Connection, tables: set[str]) -> RunLog:
    studies = dict(database.execute("SELECT study_id, study_name FROM studies"))
    runs = {
        trial: Run(str(number), state_of(state), group=str(studies.get(study, study)))
        for trial, number, study, state in database.execute("SELECT trial_id, number, study_id, state FROM trials")
    }
    for trial, name, value, distribution in database.execute(
        "SELECT trial_id, param_name, param_value, distribution_json FROM trial_params"
    ):
        if trial in runs:
            runs[trial].params[str(name)] = _chosen(value, distribution)
    if {"trial_values", "study_directions"} <= tables:
        single_objective = """
            SELECT trial_id, trial_values.value, direction FROM trial_values JOIN trials USING (trial_id)
            JOIN (SELECT study_id, direction FROM study_directions GROUP BY study_id HAVING count(*) = 1)
            USING (study_id)"""
        for trial, value, direction in database.execute(single_objective):
            _score(runs[trial], value, direction)
    return RunLog("optuna", "SQLite", list(runs.values()))


def _chosen(value: object, distribution: Any) -> str:
    """A categorical parameter is stored as an index into its choices."""
    try:
        return spelling(json.loads(distribution)["attributes"]["choices"][int(finite(value) or 0)])
    except (KeyError, IndexError, TypeError, ValueError, RecursionError):
        return spelling(value)


def _score(run: Run, value: object, direction: object) -> None:
    run.value = finite(value)
    if run.value is not None and run.state == "complete" and isinstance(direction, str | int) and direction in _SIGNS:
        run.merit = run.value * _SIGNS[direction]


def from_journal(records: Iterable[dict[str, Any]]) -> RunLog:
    """Studies and trials take their ids from the order of their creation. A deleted study's trials stay listed."""
    studies: list[tuple[str, object]] = []
    runs: list[Run] = []
    directions: list[object] = []
    numbers: dict[str, int] = {}
    live: dict[str, int] = {}
    for record in records:
        operation, trial, study = record.get("op_code"), record.get("trial_id"), record.get("study_id")
        if operation == _CREATE_STUDY:
            name, aims = str(record.get("study_name")), record.get("directions")
            if name not in live:  # Every worker of a study tries to create it.
                live[name] = len(studies)
                studies.append((name, aims[0] if isinstance(aims, list) and len(aims) == 1 else None))
        elif operation == _DELETE_STUDY:
            live = {name: number for name, number in live.items() if number != study}
        elif operation == _CREATE_TRIAL:
            group, direction = studies[study] if isinstance(study, int) and 0 <= study < len(studies) else ("", None)
            numbers[group] = numbers.get(group, -1) + 1
            runs.append(Run(str(numbers[group]), "running", group=group))
            directions.append(direction)
            params, distributions = record.get("params"), record.get("distributions")
            if isinstance(params, dict) and isinstance(distributions, dict):
                runs[-1].params = {name: _chosen(value, distributions.get(name)) for name, value in params.items()}
            _finish(runs[-1], record, direction)
        elif isinstance(trial, int) and 0 <= trial < len(runs):
            if operation == _SET_PARAM:
                value = _chosen(record.get("param_value_internal"), record.get("distribution"))
                runs[trial].params[str(record.get("param_name"))] = value
            elif operation == _SET_STATE:
                _finish(runs[trial], record, directions[trial])
    return RunLog("optuna", "journal", runs)


def _finish(run: Run, record: dict[str, Any], direction: object) -> None:
    if isinstance(record.get("state"), int):
        run.state = _JOURNAL_STATES.get(record["state"], "unstated")
    values = record.get("values")
    _score(run, values[0] if isinstance(values, list) and values else record.get("value"), direction)


def is_table(table: Table) -> bool:
    has_results = any(name in ("value", "values_0") or name.startswith("params_") for name in table.columns)
    return "number" in table.columns and has_results and not {"state", "datetime_start"}.isdisjoint(table.columns)


def from_table(table: Table) -> RunLog:
    runs = [
        Run(
            spelling(row["number"]),
            state_of(row.get("state")),
            settings(row, prefix="params_"),
            value=finite(row.get("value")),
        )
        for row in table.records()
    ]
    return RunLog("optuna", "table", runs, unlisted=gaps_in((("", finite(run.name)) for run in runs), first=0))
