"""The next calls that an audit needs, in the order to make them."""

from collections.abc import Sequence

from holdwater.shared.schemas.base import CheckName, State
from holdwater.shared.schemas.checks import Check
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS

SCOPE_QUESTIONS = {
    "kind": "kind (backtest, or track_record for a live record)",
    "model_role": "model_role (did a language model make the trading decisions, only write the code, or neither?)",
    "uses_risk_sources": "uses_risk_sources (does it rely on vendors' risk scores?)",
}
SUPPLY: dict[CheckName, str] = {
    "trials": ASK_FOR_TRIALS,
    "returns": "Call audit_returns with the strategy's returns, a benchmark, and its turnover or costs.",
    "code": "Call check_path on the strategy's code.",
    "probe": "Call probe_backtest on the script. It runs the code, so the user should agree first.",
    "window": "Call knowledge_window with the model's cutoff and the test dates (track_record for a live record).",
    "perturbations": "Call plan_perturbations, really run every case, then send the decisions to counterfactual_audit.",
    "sources": "Call decision_confidence with each vendor's reply as received.",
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
