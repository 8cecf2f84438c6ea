"""audit_live: do paper or live results bear the backtest out?"""

from holdwater.servers.time.live.models import LiveArgs, LiveResult
from holdwater.shared.toolkit.tool import Call, Outcome, Tool


def run(args: LiveArgs, call: Call) -> Outcome[LiveResult]:
    from holdwater.servers.time.live.audit import audit_live

    assert call.audit is not None
    return audit_live(args, call.audit)


TOOL = Tool(
    name="audit_live",
    title="Hold live results against the backtest",
    description=(
        "Hold paper or live results against the audited backtest; never append them to it. Valid to call daily. "
        "With trades it runs the user's code: ask them first."
    ),
    args=LiveArgs,
    result=LiveResult,
    run=run,
    check="live",
    positional=("returns", "trades", "audit_id"),
    runs_code=True,
    runs_code_for="trades",
)
