"""`run_backtest`: one more try, and the bar that the search now has to clear."""

import math
from dataclasses import replace

import numpy as np

from holdwater.servers.time.search.models import RunArgs, RunResult
from holdwater.servers.time.search.trying import Try, make_try
from holdwater.shared.errors import InputError
from holdwater.shared.running.child.jobs import Policy
from holdwater.shared.running.subject import TARGET, find_subject
from holdwater.shared.series import Series
from holdwater.shared.session import journal
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.climb import on_shared_dates
from holdwater.shared.session.watched import as_series, take_up
from holdwater.shared.stats.climb import bar_to_clear
from holdwater.shared.stats.serial import mean_test
from holdwater.shared.stats.sharpe import annual_sharpe
from holdwater.shared.tables import Returns
from holdwater.shared.text import UNTRUSTED, counted, one_line

SHOWN_OUTPUT = 2000
NO_VERDICT = "The bar prices the search alone. It says nothing of leaks, costs or market exposure: audit_verdict does."
NAME_THEM = "A strategy that never trades has none. Otherwise give run_backtest its dated series in `returns`."


def run_backtest(args: RunArgs, audit: Audit | None) -> RunResult:
    if TARGET.fullmatch(args.script):
        raise InputError("script", "a function has no returns", "Give the script that runs the backtest.")
    subject = replace(find_subject(args.script, args.cwd, args.python, args.args), returns=args.returns)
    seal = journal.sealed_from(subject.script, audit.log.opened.project_dir if audit else subject.cwd)
    policy = Policy(args.timeout_seconds, args.allow_network, seal=seal)
    made = make_try(subject, policy, "run_backtest", args.audit_id)
    result = RunResult(verdict="no_real_data", status="inconclusive", summary="", caveats=[UNTRUSTED])
    if made.unreal:
        names = one_line(", ".join(made.unreal[:5]), 300)
        result.summary = f"There is no real data for {names}, so this run has no result and is not counted."
        result.next_steps = ["Ask the user, then call run_backtest with allow_network=true to download and record it."]
        result.downloads = "generated" if made.run.is_on_generated_data else None
        return result

    if audit:
        audit = Audit(take_up(audit.log))
        number, series = audit.watched.number_of(made.attempt), audit.watched.series()
    else:
        number, series = _from_the_journal(made, subject.root)
    result.try_number, result.is_new_try = number, made.attempt.version == made.attempt.id
    result.is_new_try &= audit is None or len(audit.watched.tries[number - 1]) == 1  # It may have travelled.
    result.tries = max(len(series), audit.trials.count or 0 if audit else 0)
    result.sealed_from, result.output = made.attempt.sealed_at, made.run.output[-SHOWN_OUTPUT:]
    result.downloads = ("recorded" if args.allow_network else "replayed") if made.run.downloads else None
    result.caveats[:0] = _caveats(made, seal)
    name = f"Try {number}" + " (run again)" * (not result.is_new_try)
    if not made.run.finished:
        result.verdict, result.summary = "crashed", f"{name} failed, and is counted: {made.run.error}."
        result.next_steps = ["Mend the script, or its python, cwd or args, and run it again."]
    elif made.earned is None:
        result.verdict, result.summary = "no_returns", f"{name} ran, and is counted, but no returns were found in it."
        result.next_steps = [NAME_THEM]
    else:
        result.returns_from, series[number - 1] = made.earned.name, made.earned.returns
        _hold_to_the_bar(result, name, made.earned.returns, series)
    return result


def sharpe_of(series: Series) -> float:
    return annual_sharpe(series.values, Returns.of(series.values, series.dates).periods_per_year)


def _from_the_journal(made: Try, root: str) -> tuple[int, list[Series | None]]:
    found: dict[int, journal.Daily | None] = {}
    for each in journal.attempts(root):
        returns = None if each.door == "open_holdout" else journal.returns_of(each)
        found[each.version] = returns or found.get(each.version)
    return list(found).index(made.attempt.version) + 1, [as_series(each) if each else None for each in found.values()]


def _hold_to_the_bar(result: RunResult, name: str, returns: Series, series: list[Series | None]) -> None:
    assert returns.dates is not None
    numbers, values = on_shared_dates(series, returns)
    per_year, test = Returns.of(returns.values, returns.dates).periods_per_year, mean_test(returns.values)
    sharpes = np.nan_to_num([annual_sharpe(each, per_year) for each in values.T], nan=-np.inf)
    result.sharpe, result.start, result.end = sharpe_of(returns), str(returns.dates[0]), str(returns.dates[-1])
    result.best_try, result.best_sharpe = numbers[int(sharpes.argmax())] + 1, float(sharpes.max())
    result.bar_t = bar_to_clear(values, result.tries)
    result.bar = result.bar_t * math.sqrt(per_year * test.inflation / test.n)
    if result.sharpe >= result.bar:
        result.verdict, result.status = "above_the_bar", "passed"
    else:
        result.verdict = "below_the_bar"
    result.summary = (
        f"{name}: Sharpe {result.sharpe:.2f}, {result.start} to {result.end}. "
        f"After {counted(result.tries, 'try', 'tries')} the bar is {result.bar:.2f}. "
        f"The best so far is try {result.best_try}, at {result.best_sharpe:.2f}."
    )
    result.caveats.insert(0, NO_VERDICT)


def _caveats(made: Try, seal: str | None) -> list[str]:
    caveats = [
        f"The script went on after a refused {each.kind}: {one_line(each.target, 120)}."
        for each in made.run.refused[:3]
    ]
    if made.unsealed:
        names = one_line(", ".join(made.unsealed[:3]), 200)
        caveats.append(f"The rows from {seal} on could not be hidden in {names}. This run counts as a look at them.")
    if made.run.written:
        caveats.append("The files that the script wrote were discarded. `holdwater run` keeps them.")
    return caveats
