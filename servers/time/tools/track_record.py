"""track_record: has a picked record run long enough?"""

from holdwater.servers.time.window.length import InAudit
from holdwater.servers.time.window.record import RecordArgs, RecordResult, judge_record
from holdwater.shared.toolkit.tool import Call, Outcome, Tool


def run(args: RecordArgs, call: Call) -> Outcome[RecordResult]:
    audit = InAudit.of(call.audit) if call.audit else None
    return Outcome(*judge_record(args, call.trials(args.trials), audit))


TOOL = Tool(
    name="track_record",
    title="Length of a picked track record",
    description=(
        "Say whether a leaderboard wallet, vault or fund has run long enough to tell skill from luck. "
        "Two readings, never merged: as shown (charged for the whole board) and since picked (uncharged). "
        "If you don't know the board's size, ask the user; never guess or omit it. "
        "underpowered is no judgement on the strategy. sufficient is about length alone."
    ),
    args=RecordArgs,
    result=RecordResult,
    run=run,
    check="window",
    positional=("start", "end"),
)
