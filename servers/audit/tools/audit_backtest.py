from holdwater.servers.audit.one_call import BacktestAudit, audit_backtest
from holdwater.servers.audit.planning import BacktestArgs
from holdwater.shared.toolkit.tool import Outcome, Tool

TOOL = Tool(
    name="audit_backtest",
    title="Audit a backtest in one call",
    description=(
        "Start here: audits a backtest in one call, and gives the verdict with any leak's line and repair. "
        "Give code_path, run_code=true once the user agrees, trials, model_role and uses_risk_sources. "
        "If you don't know how many variants were tried, ask the user; never guess or omit it. "
        "Only with run_code=true does it run the user's script, which proves leaks, tests repairs and supplies "
        "the returns. After an edit, call it with audit_id and again=true. A missing check is not a passed one."
    ),
    args=BacktestArgs,
    result=BacktestAudit,
    run=lambda args, call: Outcome(audit_backtest(args)),
    positional=("code_path", "returns"),
    runs_code=True,
    records_itself=True,
)
