from holdwater.servers.audit.opening import StartArgs, Started, start
from holdwater.shared.toolkit.tool import Outcome, Tool

TOOL = Tool(
    name="start_audit",
    title="Start or resume an audit",
    description=(
        "Open or resume an audit, to set thresholds in advance or to gather evidence tool by tool; audit_backtest "
        "needs no such call. Pass the audit_id to every other tool. "
        "If you don't know how many variants were tried, ask the user; never guess or omit it. "
        "State only scope facts that you know: an unknown fact makes its checks required. Call again to add them."
    ),
    args=StartArgs,
    result=Started,
    run=lambda args, call: Outcome(start(args)),
    positional=("subject", "project_dir"),
)
