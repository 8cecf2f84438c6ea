"""knowledge_window: how much of the test lies after the model's cutoff?"""

from holdwater.servers.time.window.knowledge import WindowArgs, WindowResult, judge_window
from holdwater.servers.time.window.length import InAudit
from holdwater.shared.toolkit.tool import Call, Outcome, Tool


def run(args: WindowArgs, call: Call) -> Outcome[WindowResult]:
    trials = call.trials(args.trials, args.trial_grid)
    if call.audit is None:
        return Outcome(*judge_window(args, trials))
    return Outcome(*judge_window(args, trials, InAudit.of(call.audit), call.audit.returns()))


TOOL = Tool(
    name="knowledge_window",
    title="Months after the model's cutoff",
    description=(
        "Count the backtest months after a language model's knowledge cutoff, and say whether they are enough to "
        "test it. Use it whenever a model makes the trading decisions. "
        "A cutoff is never guessed: give model, or ask the user. "
        "If you don't know how many variants were tried, ask the user; never guess or omit it. "
        "Prefer a sweep's dimensions to a remembered total. "
        "no_holdout: the model may have seen every month. "
        "underpowered is no judgement on the strategy. sufficient is about length alone."
    ),
    args=WindowArgs,
    result=WindowResult,
    run=run,
    check="window",
    positional=("cutoff", "start", "end"),
)
