from holdwater.servers.inputs.tool_logs.audit import audit_tool_log
from holdwater.servers.inputs.tool_logs.models import ToolLogArgs, ToolLogResult
from holdwater.shared.toolkit.tool import Outcome, Tool

DESCRIPTION = (
    "Checks whether an LLM trader's tools showed it the future: every date in a result against its decision's. Reads "
    "TradingAgents, ai-hedge-fund, AI-Trader and OpenTelemetry logs, or JSON Lines of {as_of, tool, arguments, "
    "result}. Give the whole backtest's log. Undated items cannot pass."
)

TOOL = Tool(
    name="audit_tool_log",
    title="What a model's tools showed it",
    description=DESCRIPTION,
    args=ToolLogArgs,
    result=ToolLogResult,
    run=lambda args, call: Outcome(*audit_tool_log(args)),
    check="tool_log",
    positional=("log", "audit_id"),
)
