"""Running a perturbation plan against a Python callable."""

from collections.abc import Callable, Sequence
from typing import Any

from holdwater.servers.inputs.perturbations.answers import read_baseline
from holdwater.servers.inputs.perturbations.case import plain
from holdwater.servers.inputs.perturbations.decisions import Reader
from holdwater.servers.inputs.perturbations.models import CounterfactualResult, PlanResult
from holdwater.servers.inputs.tools import counterfactual_audit
from holdwater.shared.errors import InputError

Writer = Callable[[Any, str], Any]


def run_plan(
    plan: PlanResult,
    agent: Callable[[Any], Any],
    *,
    material: Writer | Sequence[Any] | None = None,
    only: Sequence[str] | None = None,
    alpha: float = 0.05,
    recall: Callable[[str], Any] | None = None,
) -> CounterfactualResult:
    """Call `agent` on the baseline and on each input of a plan from `plan_perturbations`, and judge its decisions.

    The agent is given a copy of the input and nothing else. A run that raises is reported as errored; to send such
    runs late in an audit, call again with their ids as `only`. If the plan has material inputs still to write,
    `material` is a list of them in the sheet's order, or a function of the case and the instruction that writes one.
    `recall` puts one of the plan's recall questions to the bare model.
    """
    inputs = _inputs(plan, material)
    if unknown := set(only or ()) - set(inputs):
        raise InputError("only", f"the plan has no run {sorted(unknown)[0]!r}", "Use run ids from plan.runs.")
    if only is not None and not plan.sealed:
        raise InputError("only", "an unsealed plan keeps no earlier answers", "Run the whole plan.")
    baseline = None
    if only is None:
        baseline = agent(plain(plan.baseline_input, "plan"))
        # Before the other runs are paid for.
        read_baseline(Reader(plan.decision_field, plan.choices, plan.names), baseline)
    calls = [
        (run.run_id, run.detail, agent, inputs[run.run_id]) for run in plan.runs if only is None or run.run_id in only
    ]
    calls += [(each.run_id, "", recall, each.input) for each in plan.recall if only is None] if recall else []
    runs = []
    for run_id, detail, function, given in calls:
        answer: dict[str, Any] = {"run_id": run_id, "detail": detail}
        try:
            runs.append(answer | {"decision": plain(function(plain(given, "material")), "decision")})
        except Exception as error:  # It is reported, and counts against the agent.
            runs.append(answer | {"error": f"{type(error).__name__}: {error}"})
    return counterfactual_audit.TOOL(
        audit_id=plan.audit_id, plan_id=plan.plan_id, baseline=baseline, runs=runs, alpha=alpha
    )


def _inputs(plan: PlanResult, material: Writer | Sequence[Any] | None) -> dict[str, Any]:
    blank = [run for run in plan.runs if run.input is None]
    if callable(material):
        written = [material(plain(plan.baseline_input, "plan"), run.detail) for run in blank]
    else:
        written = list(material or ())
    if len(written) != len(blank):
        cause = f"the plan has {len(blank)} material inputs to write, and {len(written)} were given"
        raise InputError("material", cause, "Pass a list of that many cases, or a function of (case, instruction).")
    written = [plain(case, "material") for case in written]
    if any(case is None or case == plan.baseline_input for case in written):
        raise InputError("material", "one of the cases is empty or unchanged", "Change a deciding fact in each.")
    filled = {run.run_id: case for run, case in zip(blank, written, strict=True)}
    return {run.run_id: filled.get(run.run_id, run.input) for run in plan.runs}
