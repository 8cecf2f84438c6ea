from holdwater.servers.audit.report.writing import ReportArgs, ReportWritten, write_report
from holdwater.shared.toolkit.tool import Outcome, Tool

TOOL = Tool(
    name="audit_report",
    title="Write an audit's report",
    description=(
        "Write the audit as one self-contained file for a person: verdict, checks, charts, leaks and ledger. "
        "Give the user the path. Pass path only if they named a place."
    ),
    args=ReportArgs,
    result=ReportWritten,
    run=lambda args, call: Outcome(write_report(args)),
    positional=("audit_id", "path"),
)
