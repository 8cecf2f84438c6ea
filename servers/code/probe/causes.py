"""Why a probe is not a pass, worked out from the record of its runs."""

import math
import os
import re
from collections.abc import Iterator

from holdwater.servers.code.probe.case import Case, Gap
from holdwater.servers.code.probe.fair_market import Obstacle
from holdwater.servers.code.probe.models import Cause
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.running.child.record import TOO_MANY_VALUES, Refusal
from holdwater.shared.running.project import Project
from holdwater.shared.running.run import located, place_of
from holdwater.shared.text import counted, one_line

SAVE_FIRST = say(
    "Download the data once, outside the probe, and save it (for example `df.to_csv('prices.csv')`). "
    "Have the script read that file, then probe again."
)
PROBE_THE_INPUT = say(
    "The probe cannot call a language model. Call probe_backtest on the function that builds the model's input, as "
    "file.py:function with `data`, or on a script that replays saved decisions."
)
LANGUAGE_MODELS = re.compile(
    r"^(api\.)?(openai|anthropic|litellm|langchain|ollama|groq|mistral|cohere|deepseek|google\.gen)"
)
SAVE_WITH_DATES = say(
    "Save it as a table with a column of dates (CSV, Parquet or JSON), and have the script read that."
)
SAVE_OR_FIT = sentences(SAVE_WITH_DATES, say("If it is a model, fit it in the script itself."))
FIXED: dict[Cause, tuple[str, str]] = {
    "no_dated_input": (say("The script read no file of dated data that the probe can alter."), SAVE_WITH_DATES),
    "no_position": (
        say("No position was found: nothing multiplies a return, trades at a price or gives an engine an order."),
        say("Call probe_backtest with the variable in `positions`, or on the signal's file.py:function with `data`."),
    ),
    "no_trades": (
        say("The strategy never holds a position on this data."),
        say("Probe it on data on which it trades."),
    ),
    "not_repeatable": (
        say("Run twice on the same data, with random generators seeded, the script decides differently."),
        say("Remove what varies between runs (os.urandom, the order of a set of objects), then probe again."),
    ),
    "no_response": (
        say(
            "The decisions, or the returns that they earn, never responded to the altered data: they come from "
            "elsewhere."
        ),
        say(
            "Have the script compute both from a dated file that it reads, not from a cache or from code. A rule that "
            "uses no data at all, such as a calendar or fixed weights, has nothing to probe: audit it as a "
            "track_record."
        ),
    ),
}
REPAIRS = {
    "ModuleNotFoundError": say("Give the project's own interpreter in `python`."),
    "FileNotFoundError": say("Give the folder that the script is run from in `cwd`."),
    "MemoryError": say("Raise the limit with the environment variable HOLDWATER_PROBE_MEMORY_MB, or use less data."),
    "PermissionError": say("The probe cannot redirect this write. Use a relative path, or skip that step."),
    "UnusableTargetError": say("Give probe_backtest a function of a table and a date, and name=value in `args`."),
}
# Causes that a refused request or an input that was not understood may lie behind.
FOR_WANT_OF_DATA = ("crash", "no_dated_input", "no_position", "no_trades", "no_response")


def gaps(case: Case, project: Project) -> list[Gap]:
    """The one to mend first comes first. None for a pass."""
    found = [*_refusals(case), *case.gaps, *_unaltered(case, project), *_caps(case), *_unfinished(case, project)]
    if case.cause is None:
        return found
    own = _of_cause(case, case.cause, project)
    error = case.first.failure.type if case.cause == "crash" and case.first and case.first.failure else None
    if error == "PermissionError" and case.first and case.first.refused:
        return found
    is_own_fault = error in ("ModuleNotFoundError", "SyntaxError")
    return [*found, own] if case.cause in FOR_WANT_OF_DATA and not is_own_fault else [own, *found]


def of_changed_files(paths: list[str]) -> Gap:
    names = one_line(", ".join(map(os.path.basename, paths[:5])), 200)
    step = say("Probe again once editing is over. If the script itself writes there, give it a relative path.")
    return Gap("files_changed", say("{names} changed while the probe ran.", names=names), step)


def of_own_row(columns: list[str]) -> Gap:
    names = one_line(joined(", ", columns[:4]), 200)
    why = say("The position reads {names} in the row of the very bar that it trades.", names=names)
    step = say(
        "Shift the column by one bar. If the file already has it lagged, say so with `lag` in the column's name."
    )
    return Gap("unknown_timing", why, step)


def _of_cause(case: Case, cause: Cause, project: Project) -> Gap:
    if cause == "crash":
        assert case.first is not None and case.first.failure is not None
        default = say("Make the script run by itself with this interpreter, folder and arguments, then probe again.")
        why = say("The script failed: {error}.", error=case.first.error)
        return Gap(cause, why, REPAIRS.get(case.first.failure.type, default))
    if cause == "breaks_on_altered_data":
        why = (
            say("Too few runs on altered data finished: {error}.", error=case.failed[0].error)
            if case.failed
            else say("Too few runs on altered data finished.")
        )
        return Gap(cause, why, say("Remove checks that expect these exact prices."))
    if cause == "time_out":
        limit = project.runner.policy.seconds
        why = (
            say(
                "One run takes {one:.0f} s, so the probe does not fit in {limit:g} s.",
                one=case.first.seconds,
                limit=limit,
            )
            if case.first
            else say(
                "The first run had not ended in time for the rest, so the probe does not fit in {limit:g} s.",
                limit=limit,
            )
        )
        needed = math.ceil(max(case.seconds_needed, 2 * limit if case.first else 4 * limit))
        return Gap(cause, why, say("Set timeout_seconds to {n} or more, or use less data.", n=needed))
    return Gap(cause, *FIXED[cause])


def _refusals(case: Case) -> Iterator[Gap]:
    """Whether or not the script went on: with its request granted, it might have taken another path."""
    for refusal in case.base.refused if case.base else ():
        target = located(f"({one_line(refusal.target, 120)})", refusal.line)
        if refusal.kind == "network call":
            why = say("The script uses the network {target}, which the probe refuses.", target=target)
            yield Gap("network", why, _offline(case, refusal))
        elif refusal.kind == "subprocess":
            why = say("The script starts a program {target}.", target=target)
            step = say(
                "The probe starts no other programs. Run that step beforehand, and have the script read its output."
            )
            yield Gap("refused" if case.strategy else "crash", why, step)
        else:
            why = say("The script writes outside its private copy {target}.", target=target)
            yield Gap("refused", why, REPAIRS["PermissionError"])


def _offline(case: Case, refusal: Refusal) -> str:
    assert case.base is not None
    return PROBE_THE_INPUT if any(map(LANGUAGE_MODELS.search, [refusal.target, *case.base.imported])) else SAVE_FIRST


def _unaltered(case: Case, project: Project) -> Iterator[Gap]:
    if (strategy := case.strategy) is None:
        return
    for each in project.dataset.inputs:
        if each.unknown and (not strategy.sinks or strategy.flow.may_reach(each.lines, strategy.upstream)):
            why = say(
                "{name} may reach a decision and could not be altered: {why}.",
                name=each.name,
                why=one_line(each.unknown, 200),
            )
            yield Gap("unaltered_input", why, SAVE_OR_FIT)
    for download in strategy.run.downloads:
        if project.recording and project.recording.lacks(vars(download)):
            why = say("The recording of {name} lacks some of the range that the script asks for.", name=download.name)
            yield Gap("unaltered_input", why, say("Run the backtest once with the network, to record it again."))


def _caps(case: Case) -> Iterator[Gap]:
    if (strategy := case.strategy) is None:
        return
    run, sinks = strategy.run, {each.site.number for each in case.judged}
    for number, cause in run.caps.items():
        if number == -1:
            why = say("The run was not recorded whole: {cause}.", cause=one_line(cause, 160))
            yield Gap("cap_reached", why, say("Read it with `open` or pandas."))
        elif number in sinks or (cause == TOO_MANY_VALUES and run.sites[number].kind == "operation"):
            site = run.sites[number]
            why = say(
                "The values at {place} were not recorded whole: {cause}.",
                place=place_of((site.label, site.line)),
                cause=one_line(cause, 160),
            )
            yield Gap("cap_reached", why, say("Probe it on less data, or on one variant of a search."))
    if run.wanted:
        why = say("{name} was read by native code before it had been copied.", name=os.path.basename(run.wanted[0]))
        yield Gap("cap_reached", why, say("Probe it on less data."))


def _unfinished(case: Case, project: Project) -> Iterator[Gap]:
    """The fair markets."""
    if (fair := case.fairness) is None:
        return
    limit = project.runner.policy.seconds
    if fair.obstacle is Obstacle.CRASH:
        assert fair.failed is not None
        why = say("The script fails on fair markets, so its profit was not tested: {error}.", error=fair.failed.error)
        yield Gap("breaks_on_altered_data", why, say("Let the script finish on other prices too, also when it loses."))
    elif fair.obstacle is Obstacle.TIME:
        why = say(
            "No cut showed a leak, but {limit:g} s left time for {markets}: too few to test the profit.",
            limit=limit,
            markets=counted(fair.markets, "fair market"),
        )
        needed = math.ceil(max(case.seconds_needed, 2 * limit))
        yield Gap("time_out", why, say("Set timeout_seconds to {n} or more.", n=needed))
    elif fair.obstacle is Obstacle.DOUBT:
        why = say(
            "It earns on {n} fair markets (t = {t:.1f}), which neither proves a fault nor clears it.",
            n=fair.markets,
            t=fair.t,
        )
        yield Gap("cap_reached", why, say("Check its fills and sums, and probe it on a longer history."))
