"""Says what a probe did and did not test, and why it could not conclude."""

import re
from pathlib import Path

from holdwater.servers.code.probe.findings import place
from holdwater.servers.code.probe.inquiry import Record
from holdwater.servers.code.probe.models import Cause
from holdwater.servers.code.probe.sinks.decisions import Output
from holdwater.shared.running.data.dataset import Dataset
from holdwater.shared.running.run import Run
from holdwater.shared.text import counted, one_line

SAVE_FIRST = (
    "Download the data once, outside the probe, and save it (for example `df.to_csv('prices.csv')`). "
    "Have the script read that file, then probe again."
)
PROBE_THE_INPUT = (
    "The probe cannot call a language model. Probe the function that builds the model's input, as file.py:function "
    "with `data`, or a script that replays saved decisions."
)
LANGUAGE_MODELS = re.compile(
    r"^(api\.)?(openai|anthropic|litellm|langchain|ollama|groq|mistral|cohere|deepseek|google\.gen)"
)
CAUSES: dict[Cause, tuple[str, str]] = {
    "time_out": ("The time limit passed before enough runs had finished.", "Raise timeout_seconds, or use less data."),
    "no_dated_input": (
        "The script read no file of dated prices or returns that the probe can alter.",
        "Save the data with its dates as CSV, Parquet, Feather or JSON, and have the script read that file.",
    ),
    "no_position": (
        "No position was found: nothing multiplies a return, trades at a price or gives an engine an order.",
        "Name the variable in `positions`, or probe the signal's function as file.py:function with `data`.",
    ),
    "no_trades": ("The strategy never holds a position on this data.", "Probe it on data on which it trades."),
    "not_repeatable": (
        "Run twice on the same data, with random generators seeded, the script decides differently.",
        "Remove what varies between runs (the clock, os.urandom, the order of a set of objects), then probe again.",
    ),
    "no_response": (
        "The returns that the strategy earns did not respond to the altered data, so they come from somewhere else.",
        "Have the script compute its returns from a dated file that it reads, not from a cache or from code.",
    ),
}


def explain(record: Record) -> tuple[Cause, str, str]:
    """The cause, in a word and in a sentence, and the repair."""
    base = record.base
    refused = base["refused"] if base and base.failure is None and not record.completed else []
    for kind, target in refused if record.cause in ("crash", "no_dated_input", "no_position", "no_trades") else ():
        if kind == "network call":
            return (
                "network",
                f"The script uses the network ({one_line(target, 120)}), which the probe refuses.",
                _network_repair(record, target),
            )
    if record.cause == "crash":
        assert base is not None
        return "crash", f"The script failed: {failure(base)}", _crash_repair(base)
    if record.cause == "breaks_on_altered_data":
        why = f": {failure(record.failed[0])}" if record.failed else "."
        return (
            "breaks_on_altered_data",
            f"Too few runs on altered data finished{why}",
            "Remove checks that expect these exact prices.",
        )
    cause: Cause = record.cause  # type: ignore[assignment]
    return cause, *CAUSES[cause]


def _network_repair(record: Record, target: str) -> str:
    assert record.base is not None
    return PROBE_THE_INPUT if any(map(LANGUAGE_MODELS.search, [target, *record.base["imported"]])) else SAVE_FIRST


def failure(run: Run) -> str:
    if run.failure:
        return f"{run.failure}."
    error = run["error"]
    label, line = error["place"] or ("", 0)
    where = f" at {Path(label).name.replace('#', ' cell ')}:{line}" if label else ""
    return f"{error['type']}{where}: {one_line(error['message'], 400)}".rstrip(".: ") + "."


def _crash_repair(run: Run) -> str:
    kind = "" if run.failure else run["error"]["type"]
    if kind and any(refusal == "subprocess" for refusal, _ in run["refused"]) and kind == "PermissionError":
        return (
            "The probe refuses to start other programs. Run that step beforehand, and have the script read its output."
        )
    return {
        "ModuleNotFoundError": "Give the project's own interpreter in `python`.",
        "FileNotFoundError": "Give the folder that the script is run from in `cwd`.",
        "MemoryError": "Raise the limit with the environment variable HOLDWATER_PROBE_MEMORY_MB, or use less data.",
        "PermissionError": "The probe cannot redirect this write to its scratch folder. Skip that step.",
        "UnusableTargetError": "Give a function of one table, or of a table and an as-of date.",
    }.get(kind, "Make the script run by itself with this interpreter, folder and arguments, then probe again.")


class Coverage:
    def __init__(self, record: Record, dataset: Dataset) -> None:
        self.covered: list[str] = []
        self.not_covered: list[str] = []
        done = record.completed
        tested = f"Reading ahead, at {counted(len(done), 'cut')}"
        self._note(bool(done), tested, "")
        starts = min(
            (int(each.moments[len(each.moments) // 8]) for each in record.judged if len(each.moments)), default=0
        )
        is_early = any(each.cut <= starts for each in done)
        self._note(is_early, "Filling the warm-up from later rows", "no early cut finished")
        why = "a value upstream of the position changed, but moved no position" if record.faint else "too few cuts"
        self._note(is_early and not record.faint, "Statistics and models fitted on later rows", why)
        is_timed = bool(record.judged) and all(each.same_bar_judged >= 2 for each in record.judged)
        why = (
            "the return that each decision earns was not seen"
            if any(isinstance(each, Output) for each in record.judged)
            else "too few cuts fell on a trade"
        )
        if record.stopped:
            is_timed, why = (
                False,
                "a position answers to its bar's high or low, which is right only for a resting order",
            )
        self._note(is_timed, "Trading on the bar that the decision reads", why)
        self._note_data(record, dataset)
        self._note(
            record.noise is not None,
            "Profit on data with random signs",
            "it needs a position times one-bar returns",
        )
        self._note(record.start_tested, "Dependence on the start of the history", "no position could be compared")
        self.not_covered += [
            "Leaks too rare to show at these cuts, choices made outside this run, and errors already in the data."
        ]
        if record.is_cut_short:
            self.not_covered.insert(0, f"The script is slow, so it got {len(done)} of {record.planned} planned cuts.")
        if record.judged and not any(each.active for each in record.judged):
            self.not_covered.append("The decisions never responded to the data: how they were made was not tested.")
        if record.base and (missing := record.base["stood_in"]):
            self.not_covered.append(f"Charts: {_listed(missing)} is not installed, so calls to it did nothing.")
        if places := sorted({place(each.site) for each in record.incidental}):
            self.not_covered.append(f"Taken for features or unused values, not for profits: {_listed(places)}.")
        if record.failed:
            self.not_covered.append(
                f"{counted(len(record.failed), 'run')} on altered data failed: {failure(record.failed[0])}"
            )
        if record.base and record.base.finished:
            for site, fault in list(record.base["faults"].items())[:3]:
                where = record.base.sites[site]
                self.not_covered.append(
                    f"{Path(where.file).name}:{where.line} could not be recorded ({one_line(fault, 120)})."
                )

    def _note(self, was_tested: bool, what: str, why_not: str) -> None:
        if was_tested:
            self.covered.append(f"{what}.")
        elif why_not:
            self.not_covered.append(f"{what}: {why_not}.")

    def _note_data(self, record: Record, dataset: Dataset) -> None:
        figures = [table for table in dataset.tables if table.others and not table.tracks]
        undated = [table.label for table in figures if table.period is None]
        if figures:
            why = f"{', '.join(undated[:5])} has no publication date, so each row counts as known on its own date"
            self._note(not undated, "Figures used before their publication", why)
        if len({track.asset for table in dataset.tables for track in table.tracks}) > 1:
            is_ended = any(each.ended for each in record.completed) and any(
                getattr(each, "timing", None) for each in record.judged
            )
            self._note(is_ended, "Dropping assets whose history ends", "no run could end an asset's history")
        for path, why in list(dataset.unreadable.items())[:10]:
            self.not_covered.append(f"{Path(path).name} was not altered: {one_line(why, 160)}.")
        if dataset.undated:
            self.not_covered.append(
                f"Files without dates were not altered: {_listed([Path(each).name for each in dataset.undated])}."
            )
        if fixed := [f"{name} in {table.label}" for table in dataset.tables for name in table.fixed]:
            self.not_covered.append(f"Flags, codes and counters were not altered: {_listed(fixed)}.")


def _listed(names: list[str]) -> str:
    return one_line(", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else ""), 400)
