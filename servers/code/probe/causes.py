"""Why a probe is not a pass, worked out from the record of its runs."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from holdwater.servers.code.probe.case import Case, Gap
from holdwater.servers.code.probe.fair_market import Obstacle
from holdwater.servers.code.probe.models import Cause
from holdwater.shared.running.child.record import Line, Refusal
from holdwater.shared.running.project import Project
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
SAVE_WITH_DATES = "Save it as a table with a column of dates (CSV, Parquet or JSON), and have the script read that."
FIXED: dict[Cause, tuple[str, str]] = {
    "no_dated_input": ("The script read no file of dated data that the probe can alter.", SAVE_WITH_DATES),
    "no_position": (
        "No position was found: nothing multiplies a return, trades at a price or gives an engine an order.",
        "Name the variable in `positions`, or probe the signal's function as file.py:function with `data`.",
    ),
    "no_trades": ("The strategy never holds a position on this data.", "Probe it on data on which it trades."),
    "not_repeatable": (
        "Run twice on the same data, with random generators seeded, the script decides differently.",
        "Remove what varies between runs (os.urandom, the order of a set of objects), then probe again.",
    ),
    "no_response": (
        "The decisions, or the returns that they earn, never responded to the altered data: they come from elsewhere.",
        "Have the script compute both from a dated file that it reads, not from a cache or from code. A rule that "
        "uses no data at all, such as a calendar or fixed weights, has nothing to probe: audit it as a track_record.",
    ),
}
REPAIRS = {
    "ModuleNotFoundError": "Give the project's own interpreter in `python`.",
    "FileNotFoundError": "Give the folder that the script is run from in `cwd`.",
    "MemoryError": "Raise the limit with the environment variable HOLDWATER_PROBE_MEMORY_MB, or use less data.",
    "PermissionError": "The probe cannot redirect this write. Use a relative path, or skip that step.",
    "UnusableTargetError": "Give a function of a table and an as-of date; other values as name=value in `args`.",
}
# Causes that a refused request or an input that was not understood may lie behind.
FOR_WANT_OF_DATA = ("crash", "no_dated_input", "no_position", "no_trades", "no_response")


def gaps(case: Case, project: Project) -> list[Gap]:
    """The one to mend first comes first. None for a pass."""
    found = [*_refusals(case), *case.gaps, *_unaltered(case, project), *_caps(case), *_unfinished(case, project)]
    if case.cause is None:
        return found
    own = _of_cause(case, case.cause, project)
    if (
        case.cause == "crash"
        and case.first
        and case.first.refused
        and case.first.failure
        and case.first.failure.type == "PermissionError"
    ):
        return found
    is_own_fault = (
        case.cause == "crash"
        and case.first
        and case.first.failure
        and case.first.failure.type in ("ModuleNotFoundError", "SyntaxError")
    )
    return [*found, own] if case.cause in FOR_WANT_OF_DATA and not is_own_fault else [own, *found]


def of_changed_files(paths: list[str]) -> Gap:
    names = one_line(", ".join(map(os.path.basename, paths[:5])), 200)
    step = "Probe again once editing is over. If the script itself writes there, give it a relative path."
    return Gap("files_changed", f"{names} changed while the probe ran.", step)


def of_own_row(columns: list[str]) -> Gap:
    why = f"The position reads {one_line(', '.join(columns[:4]), 200)} in the row of the very bar that it trades."
    step = "Shift the column by one bar. If the file already has it lagged, say so with `lag` in the column's name."
    return Gap("unknown_timing", why, step)


def failure(run: Run) -> str:
    assert run.failure is not None
    kind = f"{run.failure.type}{_at(run.failure.line)}: " if run.failure.type else ""
    return f"{kind}{one_line(run.failure.message, 400)}".rstrip(".: ") + "."


def _at(line: Line | None) -> str:
    return f" at {Path(line[0]).name.replace('#', ' cell ')}:{line[1]}" if line else ""


def _of_cause(case: Case, cause: Cause, project: Project) -> Gap:
    if cause == "crash":
        assert case.first is not None and case.first.failure is not None
        default = "Make the script run by itself with this interpreter, folder and arguments, then probe again."
        return Gap(cause, f"The script failed: {failure(case.first)}", REPAIRS.get(case.first.failure.type, default))
    if cause == "breaks_on_altered_data":
        why = f": {failure(case.failed[0])}" if case.failed else "."
        return Gap(
            cause, f"Too few runs on altered data finished{why}", "Remove checks that expect these exact prices."
        )
    if cause == "time_out":
        limit = project.runner.policy.seconds
        why = (
            f"One run takes {case.first.seconds:.0f} s"
            if case.first
            else "The first run had not ended in time for the rest"
        )
        needed = math.ceil(max(case.seconds_needed, 2 * limit if case.first else 4 * limit))
        step = f"Set timeout_seconds to {needed} or more, or use less data."
        return Gap(cause, f"{why}, so the probe does not fit in {limit:g} s.", step)
    return Gap(cause, *FIXED[cause])


def _refusals(case: Case) -> Iterator[Gap]:
    """Whether or not the script went on: with its request granted, it might have taken another path."""
    for refusal in case.base.refused if case.base else ():
        target = f"({one_line(refusal.target, 120)}){_at(refusal.line)}"
        if refusal.kind == "network call":
            yield Gap(
                "network", f"The script uses the network {target}, which the probe refuses.", _offline(case, refusal)
            )
        elif refusal.kind == "subprocess":
            step = "The probe starts no other programs. Run that step beforehand, and have the script read its output."
            yield Gap("refused" if case.strategy else "crash", f"The script starts a program {target}.", step)
        else:
            yield Gap("refused", f"The script writes outside its private copy {target}.", REPAIRS["PermissionError"])


def _offline(case: Case, refusal: Refusal) -> str:
    assert case.base is not None
    return PROBE_THE_INPUT if any(map(LANGUAGE_MODELS.search, [refusal.target, *case.base.imported])) else SAVE_FIRST


def _unaltered(case: Case, project: Project) -> Iterator[Gap]:
    if (strategy := case.strategy) is None:
        return
    for each in project.dataset.inputs:
        if each.unknown and (not strategy.sinks or strategy.flow.may_reach(each.lines, strategy.upstream)):
            why = f"{each.name} may reach a decision and could not be altered: {one_line(each.unknown, 200)}."
            is_model = "an object" in each.unknown
            step = (
                "Fit or build it in the script itself, from dated data, then probe again."
                if is_model
                else SAVE_WITH_DATES
            )
            yield Gap("unaltered_input", why, step)
    for download in strategy.run.downloads:
        if project.recording and project.recording.lacks(vars(download)):
            why = f"The recording of {download.name} lacks some of the range that the script asks for."
            yield Gap("unaltered_input", why, "Run the backtest once with the network, to record it again.")


def _caps(case: Case) -> Iterator[Gap]:
    if (strategy := case.strategy) is None:
        return
    run, sinks = strategy.run, {each.site.number for each in case.judged}
    for number, why in run.caps.items():
        if number == -1:
            yield Gap(
                "cap_reached",
                f"The run was not recorded whole: {one_line(why, 160)}.",
                "Read it with `open` or pandas.",
            )
        elif number in sinks or (why.startswith("too many") and run.sites[number].kind == "operation"):
            place = _at((run.sites[number].label, run.sites[number].line))
            step = "Probe it on less data, or on one variant of a search."
            yield Gap("cap_reached", f"The values{place} were not recorded whole: {one_line(why, 160)}.", step)
    if run.wanted:
        name = os.path.basename(run.wanted[0])
        yield Gap("cap_reached", f"{name} was read by native code before it had been copied.", "Probe it on less data.")


def _unfinished(case: Case, project: Project) -> Iterator[Gap]:
    """The fair markets."""
    if (fair := case.fairness) is None:
        return
    if fair.obstacle is Obstacle.CRASH:
        assert fair.failed is not None
        why = f"The script fails on fair markets, so its profit was not tested: {failure(fair.failed)}"
        yield Gap("breaks_on_altered_data", why, "Let the script finish on other prices too, also when it loses.")
    elif fair.obstacle is Obstacle.TIME:
        why = (
            f"No cut showed a leak, but {project.runner.policy.seconds:g} s left time for "
            f"{counted(fair.markets, 'fair market')}: too few to test the profit."
        )
        needed = math.ceil(max(case.seconds_needed, 2 * project.runner.policy.seconds))
        yield Gap("time_out", why, f"Set timeout_seconds to {needed} or more.")
    elif fair.obstacle is Obstacle.DOUBT:
        why = f"It earns on {fair.markets} fair markets (t = {fair.t:.1f}), which neither proves a fault nor clears it."
        yield Gap("cap_reached", why, "Check its fills and sums, and probe it on a longer history.")
