"""audit_sweep: is the best of these variants more than the luck of the search?"""

import numpy as np

from holdwater.servers.time.sweep.audit import TAKEN_AS_DAILY, SweepArgs, read_sweep, watched_tries
from holdwater.servers.time.sweep.judge import judge_sweep
from holdwater.servers.time.sweep.result import SweepResult
from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.series import Series
from holdwater.shared.text import UNTRUSTED
from holdwater.shared.toolkit.tool import Call, Outcome, Tool


def run(args: SweepArgs, call: Call) -> Outcome[SweepResult]:
    if isinstance(args.returns, str) and args.returns == "watched":
        args = args.model_copy(update={"returns": watched_tries(call.audit)})
    sweep, matrix, reading, benchmark = read_sweep(args, call.audit.returns() if call.audit else None)
    benchmark_reading = benchmark.reading if benchmark else None

    def counts_for(climbed: bool) -> list[TrialCount]:
        call.saw_trials(len(sweep.names), say("columns given to audit_sweep"), climbed=climbed)
        call.trials(args.trials, search=args.search)
        return call.audit.counts_with(call.counts) if call.audit else call.counts

    result, evidence, column = judge_sweep(sweep, counts_for, args.resamples)
    result.reading, result.benchmark_reading = reading, benchmark_reading
    if left_out := len(matrix.values) - len(sweep.values):
        result.caveats.append(say("{left_out:,} periods that the benchmark lacks were left out.", left_out=left_out))
    if sweep.is_taken_as_daily:
        result.caveats.append(TAKEN_AS_DAILY)
    result.caveats += [*reading.warnings(), *(benchmark_reading.warnings() if benchmark_reading else []), UNTRUSTED]
    series = {} if column is None else {"returns": matrix.column(column).series()}
    if series and benchmark:
        series["benchmark"] = Series(np.nan_to_num(benchmark.values), matrix.dates)
    return Outcome(result, evidence, series)


TOOL = Tool(
    name="audit_sweep",
    title="Audit a parameter sweep",
    description=(
        "Test whether the best of a sweep or leaderboard beats the luck of the search: bootstrap p-value, overfitting "
        "probability, and effective_trials, the only discount on trials that an audit accepts. "
        "Give every variant, losers too. Keep the order run, and give a benchmark. "
        "If you don't know how many variants were tried, ask the user; never guess or omit it."
    ),
    args=SweepArgs,
    result=SweepResult,
    run=run,
    check="sweep",
    positional=("returns",),
)
