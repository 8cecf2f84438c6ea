from holdwater.servers.inputs.gates.audit import audit_gate
from holdwater.servers.inputs.gates.log import read_log
from holdwater.servers.inputs.gates.models import GateArgs, GateResult
from holdwater.servers.inputs.market.rows import read_market
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

DESCRIPTION = (
    "Tests whether the trades that a filter or LLM council blocked were worse than a random pick with the same "
    "clustering: selective, not_selective or inconclusive. PnL (percent) is recomputed from data. A pass is not profit."
)


def run(args: GateArgs, call: Call) -> Outcome[GateResult]:
    market, log = read_market(args, role="context", needs_signal=False), read_log(args)
    result = audit_gate(market, log, args)
    evidence = Evidence(
        check="gate",
        verdict=result.verdict,
        status=result.status,
        reason=result.summary,
        # Not the market: another signal column or a trimmed price file is only another baseline for the same vetoes.
        basis=log.fingerprint,
        about=[f"gate in {log.origin}"],
    )
    return Outcome(result, evidence)


TOOL = Tool(
    name="audit_gate",
    title="Test a gate",
    description=DESCRIPTION,
    args=GateArgs,
    result=GateResult,
    run=run,
    check="gate",
    positional=("data", "decisions"),
)
