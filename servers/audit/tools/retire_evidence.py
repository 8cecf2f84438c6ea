from holdwater.servers.audit.retirement import RetireArgs, RetireResult, retire
from holdwater.shared.toolkit.tool import Outcome, Tool

TOOL = Tool(
    name="retire_evidence",
    title="Withdraw mistaken evidence",
    description=(
        "Correct a real mistake: withdraw one entry (a mistyped count or grid too), or draw a boundary before which "
        "all is context only (dirty data, a wrong metric). Never use it to drop an unwelcome result: nothing is "
        "deleted, a retired failure stays inconclusive until new evidence passes, and retired experiments still count "
        "as trials."
    ),
    args=RetireArgs,
    result=RetireResult,
    run=lambda args, call: Outcome(retire(args)),
    positional=("audit_id", "evidence_id"),
)
