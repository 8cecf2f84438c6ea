"""scikit-learn's cv_results_: a row for each candidate, however many folds it was fitted on."""

from collections.abc import Mapping
from typing import Any

from holdwater.servers.time.trials.runs import Run, RunLog, finite, gaps_in, settings
from holdwater.shared.tables import Table


def as_rows(data: Any) -> Any:
    """The cv_results_ dict itself, whose masked arrays and estimators are no table's cells. Other data is unchanged."""
    candidates = data.get("params") if isinstance(data, Mapping) else None
    if not isinstance(candidates, list) or not all(isinstance(each, Mapping) for each in candidates):
        return data
    columns = {
        name: list(values)
        for name, values in data.items()
        if str(name).startswith(("mean_test_", "rank_test_", "iter", "n_resources"))
        and hasattr(values, "__len__")
        and len(values) == len(candidates)
    }
    return (
        [
            {f"param_{name}": str(value) for name, value in params.items()}
            | {name: finite(str(values[index])) for name, values in columns.items()}
            for index, params in enumerate(candidates)
        ]
        if columns
        else data
    )


def is_table(table: Table) -> bool:
    has_params = any(name == "params" or name.startswith(("param_", "params.")) for name in table.columns)
    return has_params and any(name.startswith(("mean_test_", "rank_test_")) for name in table.columns)


def from_table(table: Table) -> RunLog:
    scorers = [name for name in table.columns if name.startswith("mean_test_")]
    rank = next((name for name in table.columns if name.startswith("rank_test_")), "")
    is_halving = {"iter", "n_resources"} <= set(table.columns)
    rows = table.records()
    runs: dict[object, Run] = {}
    # A parameter can be the resource that grows from round to round.
    resources = [
        name
        for name in table.columns
        if is_halving and name != "n_resources" and all(finite(row[name]) == finite(row["n_resources"]) for row in rows)
    ]
    rows = [{name: cell for name, cell in row.items() if name not in resources} for row in rows]
    for index, row in enumerate(rows):
        params = settings(row, "param_") or settings(row, "params.") or settings({"params": row.get("params")})
        scores = [finite(row[name]) for name in scorers]
        run = Run(str(index), "failed" if scorers and set(scores) == {None} else "complete", params)
        if len(scorers) == 1 and not is_halving:
            run.value = run.merit = scores[0]
        # Successive halving lists its survivors again in each round.
        runs[tuple(params.items()) if is_halving else index] = run

    log = RunLog("sklearn", "cv_results_", list(runs.values()))
    if is_halving:
        log.notes.append("A halving search: each candidate is counted once, not once for each round.")
    else:
        log.unlisted = gaps_in((("", finite(row.get(rank))) for row in rows), first=1)
    if len(scorers) > 1:
        log.notes.append(
            f"It has {len(scorers)} scorers. If the winner's metric was chosen after seeing them, "
            f"also pass trial_grid {len(runs)}x{len(scorers)}."
        )
    return log
