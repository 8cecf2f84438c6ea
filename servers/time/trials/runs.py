"""A log of runs in one form, whichever program wrote it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from holdwater.shared.tables import Reading

ARGUMENT = "trial_log"

Tracker = Literal["optuna", "mlflow", "freqtrade", "sklearn", "table"]
# `waiting` runs never started, and a `parent` only holds other runs. All the others were tried.
State = Literal["complete", "pruned", "failed", "running", "deleted", "no_trades", "waiting", "parent", "unstated"]
NOT_TRIED: tuple[State, ...] = ("waiting", "parent")

_STATES: dict[State, tuple[str, ...]] = {
    "complete": ("complete", "completed", "finished", "done", "success", "succeeded", "ok", "terminated"),
    "pruned": ("pruned", "stopped"),
    "failed": ("fail", "failed", "error", "errored", "crashed", "killed"),
    "running": ("running",),
    "deleted": ("deleted",),
    "waiting": ("waiting", "scheduled", "queued", "pending"),
}
_STATE_BY_WORD = {word: state for state, words in _STATES.items() for word in words}


@dataclass(slots=True)
class Run:
    """`merit` is `value` signed so that higher is better, where the log says which way is."""

    name: str
    state: State
    params: dict[str, str] = field(default_factory=dict)
    group: str = ""
    value: float | None = None
    merit: float | None = None
    # The parameters of each model that the run logged.
    models: tuple[dict[str, str], ...] = ()


@dataclass
class RunLog:
    """`unlisted` runs are missing from the log, but its numbering shows that they were made."""

    tracker: Tracker
    form: str
    runs: list[Run]
    unlisted: int = 0
    notes: list[str] = field(default_factory=list)
    reading: Reading | None = None


def state_of(word: object) -> State:
    return _STATE_BY_WORD.get(str(word).strip().lower().rpartition(".")[2], "unstated")


def finite(value: object) -> float | None:
    try:
        number = float(value) if isinstance(value, str | int | float) else math.nan
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def spelling(value: object) -> str:
    """One spelling for a parameter's value, so that 15, 15.0 and "15" are one setting."""
    text = str(value).strip()
    number = finite(text)
    # Beyond this, neighbouring whole numbers (seeds, ids) share a float.
    if number is not None and abs(number) < 1e15:
        return f"{number:.15g}"
    return text.lower() if text.lower() in ("true", "false") else text


def settings(cells: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    """The cells that are filled and whose names start with `prefix`, named without it."""
    spelt = ((name, spelling(cell)) for name, cell in cells.items() if name.startswith(prefix) and cell is not None)
    return {name.removeprefix(prefix): text for name, text in spelt if text not in ("", "nan")}


def gaps_in(numbers: Iterable[tuple[str, float | None]], first: int) -> int:
    """How many runs are missing from groups that number theirs from `first` without a break."""
    listed: Counter[str] = Counter()
    last: dict[str, int] = {}
    for group, number in numbers:
        listed[group] += 1
        if number is not None:
            last[group] = max(last.get(group, first), int(number))
    return sum(max(last[group] - first + 1 - listed[group], 0) for group in last)
