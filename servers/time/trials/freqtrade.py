"""freqtrade hyperopt results: one epoch on each line."""

from collections.abc import Iterable
from typing import Any

from holdwater.servers.time.trials.runs import Run, RunLog, finite, gaps_in, settings

TOO_FEW_TRADES_LOSS = 100_000


def is_epoch(record: dict[str, Any]) -> bool:
    return "params_dict" in record and ("loss" in record or "current_epoch" in record)


def from_epochs(records: Iterable[dict[str, Any]]) -> RunLog:
    runs, numbers = [], []
    for record in filter(is_epoch, records):
        loss, params, epoch = finite(record.get("loss")), record["params_dict"], finite(record.get("current_epoch"))
        numbers.append(("", epoch))
        run = Run(f"{epoch or len(numbers):.0f}", "complete", settings(params) if isinstance(params, dict) else {})
        if loss is None or loss >= TOO_FEW_TRADES_LOSS:
            run.state = "failed" if loss is None else "no_trades"
        else:
            run.value, run.merit = loss, -loss  # is_best marks the best so far, so it names several.
        runs.append(run)
    return RunLog("freqtrade", "hyperopt results", runs, unlisted=gaps_in(numbers, first=1))
