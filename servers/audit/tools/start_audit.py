from holdwater.servers.audit.opening import StartArgs, Started, start
from holdwater.shared.toolkit.tool import Outcome, Tool

TOOL = Tool(
    name="start_audit",
    title="Start or resume an audit",
    description=(
        "Call this before trusting or reporting any backtest: it opens an audit, or resumes the one for this subject "
        "and folder, and lists the evidence owed. Pass its audit_id to every other tool. "
        "If you don't know how many variants were tried, ask the user; never guess or omit it. "
        "State only scope facts that you know: an unknown fact makes its checks required. Call again to add them."
    ),
    args=StartArgs,
    result=Started,
    run=lambda args, call: Outcome(start(args)),
    positional=("subject", "project_dir"),
)
