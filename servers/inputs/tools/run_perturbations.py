from holdwater.servers.inputs.perturbations.models import RunArgs, RunResult
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

DESCRIPTION = (
    "Tests that an LLM agent reads its inputs: seals a plan, calls the agent on it, and judges as counterfactual_audit "
    "does. Its tools' replies are recorded once, then altered. This runs the user's code: ask them first. "
    "If it needs the network, the reply gives the number of calls: set allow_calls only once the user agrees to it. "
    "Call again to resume."
)


def run(args: RunArgs, call: Call) -> Outcome[RunResult]:
    from holdwater.servers.inputs.perturbations.experiment import run_experiment

    return run_experiment(args, call.audit)


TOOL = Tool(
    name="run_perturbations",
    title="Run an agent on a sealed plan (runs the user's code)",
    description=DESCRIPTION,
    args=RunArgs,
    result=RunResult,
    run=run,
    check="perturbations",
    positional=("agent", "case", "audit_id"),
    runs_code=True,
)
