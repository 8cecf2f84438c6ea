from holdwater.servers.inputs.perturbations.models import PlanArgs, PlanResult
from holdwater.servers.inputs.perturbations.rounds import seal
from holdwater.shared.toolkit.tool import Tool

DESCRIPTION = (
    "Plans a test that an LLM agent reads its inputs: cosmetic variants of a case, and material ones you "
    "write. Show the agent each input alone, never the sheet; then call counterfactual_audit. An audit seals the "
    "plan: unreported runs count against the agent."
)


TOOL = Tool(
    name="plan_perturbations",
    title="Plan perturbation runs",
    description=DESCRIPTION,
    args=PlanArgs,
    result=PlanResult,
    run=seal,
    positional=("case",),
)
