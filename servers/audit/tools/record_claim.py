from holdwater.servers.audit.ledger.recording import ClaimArgs, ClaimRecorded, record_claim
from holdwater.shared.toolkit.tool import Outcome, Tool

TOOL = Tool(
    name="record_claim",
    title="Log a quantitative claim",
    description=(
        "Log a figure with its sources before you report it; with claim_id, add a later run, limit or live fills. "
        "Status is derived, never asserted: one run is a hypothesis; proven needs an independent reproduction and a "
        "passed audit. Every experiment logged counts toward the trials. Figures under different schemas are never "
        "compared."
    ),
    args=ClaimArgs,
    result=ClaimRecorded,
    run=lambda args, call: Outcome(record_claim(args)),
    positional=("audit_id", "claim"),
)
