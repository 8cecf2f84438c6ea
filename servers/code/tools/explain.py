from holdwater.servers.code.explanations import explain
from holdwater.servers.code.models import ExplainArgs, ExplainResult
from holdwater.shared.toolkit.tool import Outcome, Tool

TOOL = Tool(
    name="explain",
    title="Explain a check",
    description="Explain a rule id: what it finds, the repair and references. With no id, list them.",
    args=ExplainArgs,
    result=ExplainResult,
    run=lambda args, call: Outcome(explain(args)),
    positional=("check_id",),
    read_only=True,
)
