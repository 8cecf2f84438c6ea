"""MLflow: its SQLite store, its mlruns folder, and the table from search_runs()."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml

from holdwater.servers.time.trials.runs import ARGUMENT, Run, RunLog, State, settings, spelling, state_of
from holdwater.shared.errors import InputError
from holdwater.shared.files import read_bytes
from holdwater.shared.tables import Table
from holdwater.shared.text import quote
from holdwater.shared.work import checkpoint

TABLES = {"runs", "params", "tags"}
PARENT_TAG = "mlflow.parentRunId"
LARGEST_FILE = 1 << 20
DEEPEST_NESTING = 10
_STATUS_WORDS = {"1": "running", "2": "scheduled", "3": "finished", "4": "failed", "5": "killed"}
# From a project, a store, or an experiment; deleted experiments move to .trash.
_RUN_PLACES = ("mlruns/*/*", "mlruns/.trash/*/*", "*/*", ".trash/*/*", "*")

# The run that logged each model, and the model's own parameters.
Models = Iterable[tuple[str, dict[str, str]]]


def _state(status: object, stage: object) -> State:
    state = state_of(_STATUS_WORDS.get(str(status), status))
    return "deleted" if stage == "deleted" and state != "waiting" else state


def _log(form: str, runs: list[Run], parent_of: Mapping[str, str], models: Models = ()) -> RunLog:
    """A nested run has its parents' parameters too."""
    by_name, parents = {run.name: run for run in runs}, set(parent_of.values())
    for name, params in models:
        if params and name in by_name:
            by_name[name].models += (params,)
    for run in runs:
        if run.name in parents:
            run.state = "parent"
        above = run.name
        for _ in range(DEEPEST_NESTING):
            if (above := parent_of.get(above, "")) not in by_name:
                break
            run.params = by_name[above].params | run.params
    return RunLog("mlflow", form, runs)


def from_database(database: sqlite3.Connection, tables: set[str]) -> RunLog:
    names = dict(database.execute("SELECT experiment_id, name FROM experiments")) if "experiments" in tables else {}
    runs = {
        run: Run(str(run), _state(status, stage), group=str(names.get(experiment, experiment)))
        for run, experiment, status, stage in database.execute(
            "SELECT run_uuid, experiment_id, status, lifecycle_stage FROM runs"
        )
    }
    for run, name, value in database.execute("SELECT run_uuid, key, value FROM params"):
        if run in runs:
            runs[run].params[str(name)] = spelling(value)
    parent_of = dict(database.execute("SELECT run_uuid, value FROM tags WHERE key = ?", [PARENT_TAG]))
    models: dict[str, tuple[str, dict[str, str]]] = {}
    if {"logged_models", "logged_model_params"} <= tables:
        for model, run, name, value in database.execute(
            "SELECT model_id, source_run_id, param_key, param_value FROM logged_models "
            "JOIN logged_model_params USING (model_id)"
        ):
            models.setdefault(model, (str(run), {}))[1][str(name)] = spelling(value)
    return _log("SQLite", list(runs.values()), parent_of, models.values())


def from_folder(folder: Path) -> RunLog:
    runs: list[Run] = []
    parent_of = {}
    for meta in sorted({path for place in _RUN_PLACES for path in folder.glob(f"{place}/meta.yaml")}):
        checkpoint(len(runs), None, "Reading MLflow runs")
        facts, home = _facts(meta), meta.parent
        if "status" not in facts or facts.keys().isdisjoint({"run_id", "run_uuid"}):
            continue  # An experiment, a model or a data set.
        experiment = home.parent / "meta.yaml"
        group = _facts(experiment).get("name") if experiment.is_file() else None
        stage = "deleted" if ".trash" in home.relative_to(folder).parts else facts.get("lifecycle_stage")
        name = facts.get("run_id") or facts.get("run_uuid") or home.name
        runs.append(Run(name, _state(facts["status"], stage), _params(home), group or home.parent.name))
        if (tag := home / "tags" / PARENT_TAG).is_file():
            parent_of[name] = _text(tag)
    metas = sorted({path for place in ("mlruns/*/", "*/", "") for path in folder.glob(f"{place}models/m-*/meta.yaml")})
    models = [(_facts(meta).get("source_run_id", ""), _params(meta.parent)) for meta in metas]
    return _log("folder", runs, parent_of, models)


def _params(home: Path) -> dict[str, str]:
    files = [path for path in (home / "params").rglob("*") if path.is_file()]
    return settings({path.relative_to(home / "params").as_posix(): _text(path) for path in files})


def _text(path: Path) -> str:
    return read_bytes(path, ARGUMENT, limit=LARGEST_FILE, role="context").decode(errors="replace").strip()


def _facts(meta: Path) -> dict[str, str]:
    try:
        # The base loader builds no objects, and keeps a run id such as 12e345 as text.
        facts = yaml.load(_text(meta), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError:
        cause = f"{quote(str(meta), 200)} is not valid YAML"
        raise InputError(ARGUMENT, cause, "Repair it, or move that run out of the store.") from None
    return {name: value for name, value in facts.items() if isinstance(value, str)} if isinstance(facts, dict) else {}


def is_table(table: Table) -> bool:
    return "run_id" in table.columns and any(
        name.startswith(("params.", "metrics.", "tags.")) for name in table.columns
    )


def from_table(table: Table) -> RunLog:
    rows = table.records()
    runs = [
        Run(
            str(row["run_id"]),
            _state(row.get("status"), row.get("lifecycle_stage")),
            settings(row, prefix="params."),
            spelling(row.get("experiment_id", "")),
        )
        for row in rows
    ]
    return _log("table", runs, {str(row["run_id"]): str(row.get(f"tags.{PARENT_TAG}")) for row in rows})
