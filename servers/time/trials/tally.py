"""From logs of runs to a count of variants."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Sequence

from pydantic import Field

from holdwater.servers.time.trials.runs import ARGUMENT, NOT_TRIED, Run, RunLog, Tracker
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import joined, say
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.schemas.trials import MAX_TRIALS
from holdwater.shared.tables import Reading
from holdwater.shared.text import counted, one_line, quote

MOST_GROUPS_LISTED = 20
BLIND_SPOTS: dict[Tracker, str] = {
    "optuna": "An Optuna log misses studies that were deleted, run in memory or stored elsewhere.",
    "mlflow": (
        "An MLflow log misses runs that were never logged or were purged, and autologging keeps only a search's best "
        "few. An export misses deleted runs too, unless it was made with run_view_type=ViewType.ALL."
    ),
    "freqtrade": "A hyperopt file is one session: it misses other sessions, and backtests that were run by hand.",
    "sklearn": "cv_results_ is one search: it misses earlier grids, and the features and models tried before it.",
    "table": "A table holds only the runs that somebody wrote down, and failures are the first to be left out.",
}
_PREFIXES = ("params_", "params.", "param_", "params_dict.")


class Group(Model):
    """A study or an experiment."""

    name: str
    runs: int
    best_run: str | None = Field(description="Null where the log does not say which way is better.")
    best_value: float | None


class LogTally(Model):
    formats: list[str]
    variants: int = Field(description="The runs, or with `fields` their distinct combinations.")
    runs: int = Field(description="Runs that were tried: failed, pruned and deleted ones too.")
    states: dict[str, int] = Field(description="`unlisted` runs show only as gaps in the log's numbering.")
    not_counted: dict[str, int]
    distinct_settings: int | None = Field(description="Null where the log does not say which columns are parameters.")
    fields: list[str]
    groups: list[Group]
    notes: list[str]
    reading: Reading | None

    @property
    def count(self) -> TrialCount:
        detail = say("{runs} in {formats}", runs=counted(self.runs, "run"), formats=joined(", ", self.formats))
        if self.fields:
            detail = say("distinct {fields} among {detail}", fields=one_line(", ".join(self.fields), 80), detail=detail)
        return TrialCount(count=self.variants, provenance="log", detail=detail)


def tally(logs: Sequence[RunLog], fields: Sequence[str] = ()) -> LogTally:
    runs = _each_once(logs)
    tried = [run for run in runs if run.state not in NOT_TRIED]
    if not tried:
        raise InputError(ARGUMENT, "it holds no run that was started", "Give the log of a search that has run.")
    # What one log leaves out, another may list.
    implied = max(log.unlisted + sum(run.state not in NOT_TRIED for run in log.runs) for log in logs)
    unlisted = max(implied - len(tried), 0)
    if len(tried) + unlisted > MAX_TRIALS:
        raise InputError(ARGUMENT, f"its runs are numbered beyond {MAX_TRIALS:.0e}", "Check the file.")
    notes = [note for log in logs for note in log.notes]
    if unlisted:
        notes.append(f"Its numbering shows {counted(unlisted, 'run')} that it does not list.")

    each = [run.params | model for run in tried for model in run.models or ({},)]
    names = list(dict.fromkeys(name for params in each for name in params))
    chosen = list(dict.fromkeys(_field(name, names) for name in fields))
    has_parameters = bool(names) and all(log.tracker != "table" for log in logs)
    distinct = _distinct(each, names)
    variants = _distinct(each, chosen) if chosen else len(tried) + unlisted
    if chosen and variants < distinct:
        varying = [name for name in names[:200] if _distinct(each, [*chosen, name]) > variants]
        notes.append(
            f"Runs that agree on the fields still differ in {one_line(', '.join(varying), 200)}. "
            "Any of those that was a choice belongs in fields."
        )
    elif not chosen and not has_parameters:
        notes.append("Every row was taken as a variant.")
    if not chosen and len(each) > len(tried):
        models = [model for run in tried if len(run.models) > 1 for model in run.models]
        own = one_line(", ".join(dict.fromkeys(name for model in models for name in model)), 200)
        notes.append(
            f"Some runs hold several logged models, {len(models):,} in all, with parameters of their own. "
            f"If those were compared, each is a variant: name {own} in fields."
        )
    return LogTally(
        formats=list(dict.fromkeys(f"{log.tracker} ({log.form})" for log in logs)),
        variants=variants,
        runs=len(tried) + unlisted,
        states=dict(Counter[str](run.state for run in tried).most_common())
        | ({"unlisted": unlisted} if unlisted else {}),
        not_counted=Counter[str](run.state for run in runs if run.state in NOT_TRIED),
        distinct_settings=distinct if has_parameters else None,
        fields=[one_line(name, 80) for name in chosen],
        groups=_groups(tried),
        notes=notes,
        reading=logs[0].reading if len(logs) == 1 else None,
    )


def _each_once(logs: Sequence[RunLog]) -> list[Run]:
    """Logs add up, but a run that two of them list (a store and its export) is one run."""
    runs: list[Run] = []
    earlier: set[object] = set()
    for log in logs:
        keys = [(log.tracker, run.name, frozenset(run.params.items())) for run in log.runs] if len(logs) > 1 else []
        runs += [run for index, run in enumerate(log.runs) if not earlier or keys[index] not in earlier]
        earlier.update(keys)
    return runs


def _field(wanted: str, names: Sequence[str]) -> str:
    spellings = [wanted, *(wanted.removeprefix(prefix) for prefix in _PREFIXES)]
    for found in (
        [name for name in names if name in spellings],
        [name for name in names if name.lower() in map(str.lower, spellings)],
        [name for name in names if name.endswith((f".{wanted}", f"params_{wanted}", f"param_{wanted}"))],
    ):
        if len(found) == 1 or wanted in found:
            return wanted if wanted in found else found[0]
    close = difflib.get_close_matches(wanted, names, 1)
    repair = f"Did you mean {quote(close[0])}? " if close else ""
    repair += f"The log has: {one_line(', '.join(names), 300) or 'no parameters'}."
    raise InputError("fields", f"{quote(wanted)} is not a parameter of these runs", repair)


def _distinct(settings: Sequence[dict[str, str]], names: Sequence[str]) -> int:
    return len({tuple(map(params.get, names)) for params in settings})


def _groups(runs: Sequence[Run]) -> list[Group]:
    by_name: defaultdict[str, list[Run]] = defaultdict(list)
    for run in runs:
        by_name[run.group].append(run)
    groups = []
    for name, members in sorted(by_name.items(), key=lambda item: -len(item[1]))[:MOST_GROUPS_LISTED]:
        best = max((run for run in members if run.merit is not None), key=lambda run: run.merit or 0, default=None)
        groups.append(
            Group(
                name=one_line(name, 80) or "all",
                runs=len(members),
                best_run=one_line(best.name, 80) if best else None,
                best_value=best.value if best else None,
            )
        )
    return groups
