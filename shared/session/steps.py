"""The next calls that an audit needs, in the order to make them."""

from collections.abc import Sequence

from holdwater.shared.schemas.base import State
from holdwater.shared.schemas.checks import Check

SCOPE_QUESTIONS = {
    "kind": "kind (backtest, or track_record for a live record)",
    "model_role": "model_role (did a language model make the trading decisions, only write the code, or neither?)",
    "uses_risk_sources": "uses_risk_sources (does it rely on vendors' risk scores?)",
}


def next_steps(state: State, unknown_facts: Sequence[str], checks: Sequence[Check]) -> list[str]:
    steps = []
    if unknown_facts:
        wanted = "; ".join(SCOPE_QUESTIONS[fact] for fact in unknown_facts)
        steps.append(f"Call start_audit again with the same subject and folder to state: {wanted}.")
    steps += [check.next_step for check in checks if check.next_step]
    if state == "ready":
        steps.append("Call audit_verdict for the combined verdict.")
    elif state == "concluded":
        steps.append("Give the user the verdict with its caveats. audit_report writes it as a page.")
    return list(dict.fromkeys(steps))
