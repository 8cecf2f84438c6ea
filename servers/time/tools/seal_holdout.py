"""seal_holdout: set the last rows aside before a search."""

from holdwater.servers.time.search.models import SealArgs, SealResult
from holdwater.shared.toolkit.tool import Call, Outcome, Tool


def run(args: SealArgs, call: Call) -> Outcome[SealResult]:
    from holdwater.servers.time.search.sealing import seal_holdout

    assert call.audit is not None
    return Outcome(seal_holdout(args, call.audit))


TOOL = Tool(
    name="seal_holdout",
    title="Seal a holdout",
    description=(
        "Hide the rows from start on from run_backtest, `holdwater run` and the probe, and say what Sharpe ratio they "
        "could confirm. Call it before the first try: rows already seen cannot be sealed. "
        "Never read the sealed rows or run the script plainly: that is a look."
    ),
    args=SealArgs,
    result=SealResult,
    run=run,
    positional=("audit_id", "start"),
)
