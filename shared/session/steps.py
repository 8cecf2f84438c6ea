"""The next calls that an audit needs, in the order to make them."""

from collections.abc import Sequence

from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.schemas.base import CheckName, State
from holdwater.shared.schemas.checks import Check

SCOPE_QUESTIONS = {
    "kind": say("kind (backtest, or track_record for a live record)"),
    "model_role": say("model_role (did a language model make the trading decisions, only write the code, or neither?)"),
    "uses_risk_sources": say("uses_risk_sources (does it rely on vendors' risk scores?)"),
}
MORE_DATA = say("Freeze the strategy and extend the record. Trying more variants on the same data raises the bar.")
# For a check that has not passed, where its judgement has no step of its own.
REMEDIES: dict[CheckName, str] = {
    "code": say("Repair the findings, worst first, and mend or move the files that could not be read."),
    "probe": say("Repair the line that leaks, or whatever kept the script from being tested."),
    "returns": MORE_DATA,
    "trades": MORE_DATA,
    "holdout": MORE_DATA,
    "sweep": say(
        "Try no more variants on this data. Freeze them, and add returns from dates that the search never saw."
    ),
    "live": say("Do not add capital. If it has diverged, stop trading it and find the cause."),
    "window": say("Freeze the strategy and run it forward, until it has enough months that nobody had seen."),
    "perturbations": say(
        "Hide names and dates from the model, give it the facts that should decide, and make new runs."
    ),
    "tool_log": say("Make each tool filter by the decision's date and date its results, and run the backtest again."),
    "sources": say(
        "Do not trade on these scores until vendors that measure the same thing agree that the risk is low."
    ),
    "trace": say("Treat that holdout as seen. Seal later data, and leave it alone until the plan is fixed."),
    "signal": say("Freeze the signal's settings now, and test it on more data. Do not tune it on this data."),
    "gate": say("Freeze the gate's settings now, and test it on more decisions, or trade without it."),
    "forecasts": say("Keep the rules as they are, and test them on more forecasts."),
}


def remedy(check: CheckName, tool: str) -> str:
    return sentences(REMEDIES[check], say("Then call {tool} again, with this audit_id.", tool=tool))


def next_steps(state: State, unknown_facts: Sequence[str], checks: Sequence[Check]) -> list[str]:
    steps: list[str] = []
    if unknown_facts:
        wanted = joined("; ", (SCOPE_QUESTIONS[fact] for fact in unknown_facts))
        steps.append(say("Call start_audit again with the same subject and folder to state: {facts}.", facts=wanted))
    steps += [check.next_step for check in checks if check.next_step]
    if state == "ready":
        steps.append(say("Call audit_verdict for the combined verdict."))
    elif state == "concluded":
        steps.append(say("Give the user the verdict with its caveats. audit_report writes it as a page."))
    return list(dict.fromkeys(steps))
