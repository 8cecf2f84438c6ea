"""Small logs in each tracker's layout, with only the tables and columns that matter."""

import json
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV

import holdwater

OPTUNA_CSV = """,number,value,params_fast,params_ma,state
0,0,0.5,5.0,sma,COMPLETE
1,1,0.9,10.0,ema,PRUNED
2,2,,20.0,ema,FAIL
3,3,0.7,5.0,ema,COMPLETE
4,4,,,,WAITING
"""
MLFLOW_CSV = """run_id,experiment_id,status,params.fast,tags.mlflow.parentRunId
a,1,FINISHED,5,p
b,1,FAILED,10,p
c,1,SCHEDULED,20,p
p,1,FINISHED,,
"""
OPTUNA_SQL = """
CREATE TABLE studies (study_id, study_name); CREATE TABLE study_directions (study_id, objective, direction);
CREATE TABLE trials (trial_id, number, study_id, state); CREATE TABLE trial_values (trial_id, objective, value);
CREATE TABLE trial_params (trial_id, param_name, param_value, distribution_json);
INSERT INTO studies VALUES (1, 'cross'), (2, 'other');
INSERT INTO study_directions VALUES (1, 0, 'MAXIMIZE'), (2, 0, 'MINIMIZE');
INSERT INTO trials VALUES (1, 0, 1, 'COMPLETE'), (2, 1, 1, 'PRUNED'), (3, 2, 1, 'FAIL'), (4, 3, 1, 'COMPLETE'),
    (5, 4, 1, 'WAITING'), (6, 0, 2, 'COMPLETE'), (7, 1, 2, 'COMPLETE');
INSERT INTO trial_values VALUES (1, 0, 0.5), (2, 0, 0.9), (4, 0, 0.7), (6, 0, 3), (7, 0, 2);
INSERT INTO trial_params VALUES (1, 'fast', 5, '{}'), (2, 'fast', 10, '{}'), (3, 'fast', 20, '{}'),
    (4, 'fast', 5, '{}');
INSERT INTO trial_params SELECT trial_id, 'ma', trial_id > 1, '{"attributes": {"choices": ["sma", "ema"]}}'
    FROM trials WHERE trial_id < 5;
"""
MLFLOW_SQL = """
CREATE TABLE runs (run_uuid, experiment_id, status, lifecycle_stage);
CREATE TABLE params (run_uuid, key, value); CREATE TABLE tags (run_uuid, key, value);
INSERT INTO runs VALUES ('p', 1, 'FINISHED', 'active'), ('a', 1, 'FINISHED', 'deleted'), ('b', 1, 'KILLED', 'active');
INSERT INTO tags VALUES ('a', 'mlflow.parentRunId', 'p'), ('b', 'mlflow.runName', 'a');
"""


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def epochs(*numbers):
    losses = {1: 100000, 2: -1.0, 3: -4.0}
    records = ({"loss": losses.get(n, 0), "params_dict": {"rsi": n}, "current_epoch": n} for n in numbers)
    return "".join(json.dumps(record) + "\n" for record in records)


def count(log, **arguments):
    return holdwater.count_trials(trial_log=log, **arguments)


def test_failed_and_pruned_trials_were_tried_and_waiting_ones_were_not():
    result = count(OPTUNA_CSV)
    assert (result.trials, result.provenance, result.log.not_counted) == (4, "log", {"waiting": 1})
    assert "Optuna" in result.blind_spots[0]


def test_rows_filtered_out_of_an_export_still_count():
    complete = "".join(line for line in OPTUNA_CSV.splitlines(keepends=True) if "state" in line or "COMPLETE" in line)
    assert count(complete).log.states == {"complete": 2, "unlisted": 2}
    assert count(epochs(2, 3, 9)).trials == 9


def test_optuna_database(tmp_path):
    path = database(tmp_path / "a b#?.db", OPTUNA_SQL)
    result = count(path)
    assert [(each.name, each.runs, each.best_run) for each in result.log.groups] == [
        ("cross", 4, "3"),
        ("other", 2, "1"),
    ]
    assert (result.trials, count(f"{path}#cross").trials) == (6, 4)
    with pytest.raises(holdwater.InputError, match="It has: cross, other"):
        count(f"{path}#crosss")


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_a_database_and_its_folder_are_left_as_they_were(tmp_path, mode):
    path = database(tmp_path / "study.db", f"PRAGMA journal_mode = {mode}; {OPTUNA_SQL}")
    before = path.read_bytes()
    assert count(path).trials == 6
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_running_search_is_read_with_its_write_ahead_log(tmp_path):
    with closing(sqlite3.connect(tmp_path / "study.db")) as writer:
        writer.executescript(f"PRAGMA journal_mode = WAL; {OPTUNA_SQL}")
        assert count(tmp_path / "study.db").trials == 6


def test_logs_add_up_but_a_store_and_its_export_do_not(tmp_path):
    (tmp_path / "export.csv").write_text(OPTUNA_CSV)
    (tmp_path / "one.fthypt").write_text(epochs(1, 2, 3))
    paths = [
        str(database(tmp_path / "study.db", OPTUNA_SQL)),
        str(tmp_path / "export.csv"),
        str(tmp_path / "one.fthypt"),
    ]
    assert count(paths).trials == count(json.dumps(paths)).trials == 9


def test_optuna_journal():
    operations = [
        {"op_code": 0, "study_name": "s", "directions": [2]},
        {"op_code": 4, "study_id": 0},
        {"op_code": 5, "trial_id": 0, "param_name": "x", "param_value_internal": 3, "distribution": "{}"},
        {"op_code": 6, "trial_id": 0, "state": 1, "values": [0.4]},
        {"op_code": 4, "study_id": 0},
        {"op_code": 4, "study_id": 0, "state": 4},
    ]
    result = count("\n".join(json.dumps(each | {"worker_id": "w"}) for each in operations))
    assert (result.log.states, result.log.groups[0].best_value) == ({"complete": 1, "running": 1}, 0.4)


def test_mlflow_counts_deleted_runs_and_not_parents(tmp_path):
    assert count(MLFLOW_CSV).log.not_counted == {"waiting": 1, "parent": 1}
    assert "deleted" in count(MLFLOW_CSV).blind_spots[0]
    assert count(database(tmp_path / "mlflow.db", MLFLOW_SQL)).log.states == {"deleted": 1, "failed": 1}


def test_mlruns_folder(tmp_path):
    files = {"1/meta.yaml": "name: cross\n", "1/models/m/meta.yaml": "status: 2\n", "1/a/tags/mlflow.parentRunId": "p"}
    for run, stage in {"1/p": "active", "1/a": "active", "1/b": "deleted", ".trash/2/c": "active"}.items():
        files[f"{run}/meta.yaml"] = f"lifecycle_stage: {stage}\nrun_id: {run[-1]}\nstatus: 3\n"
        files[f"{run}/params/fast"] = "5"
    for name, content in files.items():
        (tmp_path / "mlruns" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mlruns" / name).write_text(content)
    assert count(tmp_path).log.states == count(tmp_path / "mlruns").log.states == {"deleted": 2, "complete": 1}
    assert count(tmp_path / "mlruns/1", fields=["fast"]).trials == 1


def test_freqtrade(tmp_path):
    (tmp_path / "a.fthypt").write_text(epochs(1, 2, 3) + '{"loss": 0.1, "params_d')
    result = count(tmp_path)
    assert (result.trials, result.log.states["no_trades"], result.log.groups[0].best_run) == (3, 1, "3")
    assert "1 line could not be read" in result.log.notes[0]


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_counts_candidates_not_folds_or_rounds():
    x = np.random.default_rng(0).normal(size=(90, 2))
    grid = {"alpha": [-1, 0.1, 1, 10], "fit_intercept": [True, False]}
    search = GridSearchCV(Ridge(), grid, cv=2).fit(x, x[:, 0])
    for form in (search.cv_results_, pd.DataFrame(search.cv_results_), pd.DataFrame(search.cv_results_).to_csv()):
        result = count(form)
        assert result.log.states == {"complete": 6, "failed": 2}
        assert result.log.groups[0].best_run == str(search.best_index_)
    halving = HalvingGridSearchCV(Ridge(), grid, cv=2, random_state=0).fit(x, x[:, 0]).cv_results_
    assert len(halving["params"]) > count(halving).trials == 8


def test_any_table(tmp_path):
    rows = [{"fast": fast, "fold": fold, "sharpe": fast / 10 + fold} for fast in (5, 10, 20) for fold in (0, 1)]
    lines = "\n".join(map(json.dumps, rows))
    own = database(tmp_path / "own.db", 'CREATE TABLE "my ""runs" (fast); INSERT INTO "my ""runs" VALUES (5), (6);')
    assert [count(log).trials for log in (rows, lines, pd.DataFrame(rows).to_csv(), own)] == [6, 6, 6, 2]
    by_field = count(rows, fields=["Fast"])
    assert by_field.trials == 3
    assert "still differ in fold, sharpe" in by_field.log.notes[0]


def test_runs_with_no_result_are_rows_too():
    assert count("name,fast,sharpe,status\na,5,,crashed\nb,10,0.4,ok\nc,20,0.5,ok\nd,,,failed\ne,,,\n").trials == 5


def test_too_few_fields_cannot_lower_an_audits_count(tmp_path):
    audit_id = holdwater.start_audit(subject="s", project_dir=tmp_path).audit_id
    assert count(OPTUNA_CSV, fields=["params_ma"]).trials == 2
    assert count(OPTUNA_CSV, fields=["ma"], audit_id=audit_id).trials == 4


def test_what_is_no_log_is_refused(tmp_path):
    (tmp_path / "cut.db").write_bytes(database(tmp_path / "whole.db", OPTUNA_SQL).read_bytes()[:5000])
    views = database(tmp_path / "views.db", "CREATE TABLE a (x); CREATE TABLE b (x); CREATE VIEW trials AS SELECT 1;")
    for log, fields, message in [
        ("date,return\n2026-01-02,0.01\n2026-01-05,0.02\n", [], "series of prices or returns"),
        ("number,value,state\n0,,WAITING\n", [], "no run that was started"),
        (OPTUNA_CSV, ["fsat"], 'Did you mean "fast"'),
        (tmp_path / "cut.db", [], "cannot be read"),
        (views, [], "neither an Optuna nor an MLflow"),
        (tmp_path, [], "holds no runs"),
    ]:
        with pytest.raises(holdwater.InputError, match=message):
            count(log, fields=fields)


@settings(max_examples=150)
@given(data=st.data())
def test_a_damaged_log_is_counted_or_refused_and_never_crashes(data):
    journal = (
        '{"op_code": 0, "worker_id": 1, "directions": [1]}\n{"op_code": 4, "study_id": 0, "state": 1, "values": [1]}\n'
    )
    text = data.draw(st.sampled_from([OPTUNA_CSV, MLFLOW_CSV, epochs(1, 2, 3), journal]))
    for _ in range(data.draw(st.integers(1, 3))):
        at, width = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 6))
        text = (
            text[:at]
            + data.draw(st.sampled_from(["", ",", "\n", '"', "[]", "null", "-1", "1e999", "9" * 20]))
            + text[at + width :]
        )
    with suppress(holdwater.InputError):
        assert count(text).trials >= 1


def test_a_study_that_was_deleted_and_made_again():
    def study(name):
        return {"op_code": 0, "study_name": name, "directions": [2]}

    records = [study("a"), {"op_code": 4, "study_id": 0}, {"op_code": 1, "study_id": 0}, study("a"), study("b")]
    records += [{"op_code": 4, "study_id": number} for number in (1, 2, 2, 2)]
    found = holdwater.count_trials(trial_log="".join(json.dumps(each | {"worker_id": "w"}) + "\n" for each in records))
    assert {group.name: group.runs for group in found.log.groups} == {"a": 2, "b": 3}


def test_a_halving_resource_is_no_setting():
    text = "iter,n_resources,param_depth,param_trees,mean_test_score\n0,1,1,1,0.1\n0,1,2,1,0.2\n1,3,2,3,0.3\n"
    assert holdwater.count_trials(trial_log=text).log.variants == 2


def test_an_mlflow_3_project(tmp_path):
    path = tmp_path / "mlflow.db"
    database(
        path,
        """CREATE TABLE runs (run_uuid, experiment_id, status, lifecycle_stage);
        CREATE TABLE params (run_uuid, key, value); CREATE TABLE tags (run_uuid, key, value);
        CREATE TABLE logged_models (model_id, source_run_id);
        CREATE TABLE logged_model_params (model_id, param_key, param_value);
        INSERT INTO runs SELECT column1, 1, 'FINISHED', 'active' FROM (VALUES ('p'), ('q'), ('a'), ('b'), ('c'), ('m'));
        INSERT INTO params VALUES ('p', 'window', 1), ('q', 'window', 2);
        INSERT INTO tags SELECT column1, 'mlflow.parentRunId', column2 FROM (VALUES ('a', 'p'), ('b', 'p'), ('c', 'q'));
        INSERT INTO logged_models VALUES ('x', 'm'), ('y', 'm');
        INSERT INTO logged_model_params VALUES ('x', 'window', 3), ('y', 'window', 4);""",
    )
    (tmp_path / "mlruns/1/old").mkdir(parents=True)
    (tmp_path / "mlruns/1/old/meta.yaml").write_text("run_id: old\nstatus: 3\n")
    whole = holdwater.count_trials(trial_log=str(tmp_path)).log
    assert whole.variants == 5 and any("logged models" in note for note in whole.notes)
    assert holdwater.count_trials(trial_log=f"sqlite:///{path}", fields=["window"]).log.variants == 4
