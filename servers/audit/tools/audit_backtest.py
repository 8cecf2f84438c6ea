from holdwater.servers.audit.one_call import BacktestAudit, audit_backtest
from holdwater.servers.audit.planning import BacktestArgs
from holdwater.shared.toolkit.tool import Outcome, Tool

TOOL = Tool(
    name="audit_backtest",
    title="Audit a backtest in one call",
    description=(
        "Audit a backtest before reporting its result: opens or resumes an audit, checks the code, returns and trades "
        "given, and returns the combined verdict. "
        "If you don't know how many variants were tried, ask the user; never guess or omit it. "
        "A missing check is not a passed one. "
        "Only with run_code=true does it run the user's script, to prove leaks. Scope arguments are as in start_audit."
    ),
    args=BacktestArgs,
    result=BacktestAudit,
    run=lambda args, call: Outcome(audit_backtest(args)),
    positional=("code_path", "returns"),
    runs_code=True,
    records_itself=True,
)
