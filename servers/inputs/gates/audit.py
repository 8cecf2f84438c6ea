"""From a market and a gate's log to audit_gate's result."""

from statistics import NormalDist

import numpy as np

from holdwater.servers.inputs.gates import nulls
from holdwater.servers.inputs.gates.log import Log
from holdwater.servers.inputs.gates.models import Cause, GateArgs, GateResult
from holdwater.servers.inputs.gates.pool import Pool, gather
from holdwater.servers.inputs.market.exposure import Steps
from holdwater.servers.inputs.market.horizons import Clock, Horizon, Windows
from holdwater.servers.inputs.market.rows import Market
from holdwater.servers.inputs.significance import ALPHA, POWER
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences, template
from holdwater.shared.text import UNTRUSTED, counted

DEFAULT_HORIZON = "30m"
LEAST_COVERAGE = 0.8
ALWAYS = 0.98
FEWEST_OF_EACH = 5
# With fewer, no rank among the shifts is under 5%.
FEWEST_CANDIDATES = 21
NOT_PROFIT = say("A pass is not profit: a gate can block the worst trades of a strategy that still loses.")

# What to say, and what to do, when the gate cannot be judged.
OBSTACLES: dict[Cause, tuple[str, str]] = {
    "never_trips": (
        template("The gate never trips: the log has no blocked trade, so it filters nothing."),
        say("Check that the gate is wired in and that its vetoes are logged."),
    ),
    "always_trips": (
        template(
            "The gate always trips: it blocked {block_rate:.0%} of {n_candidates:,} candidates, so it selects nothing."
        ),
        say("Check whether errors or time-outs count as vetoes, and that the candidates include the allowed trades."),
    ),
    "poor_coverage": (
        template(
            "Only {n_blocks:,} of {n_logged_blocks:,} blocks ({coverage:.0%}) are resolved and can be priced from data."
        ),
        say("Give prices that span the log and its horizon, in the same time zone. The log's own PnL is never used."),
    ),
    "too_few_trades": (
        template("There are too few trades to judge: {n_blocks:,} blocked among {n_candidates:,} candidates."),
        say(
            "Gather {fewest_candidates} candidates or more, with at least {fewest_of_each} blocked and as "
            "many allowed.",
            fewest_candidates=FEWEST_CANDIDATES,
            fewest_of_each=FEWEST_OF_EACH,
        ),
    ),
    "sides_disagree": (
        template("But most blocks take the opposite side to side_rule, so the random pick is of another strategy."),
        say("Set side_rule to the strategy's own, or log the allowed trades too."),
    ),
    "off_signal": (
        template(
            "But most blocks are on rows where the signal did not fire, so the random pick is of another strategy."
        ),
        say("Set signal_field and threshold to the strategy's own, or log the allowed trades too."),
    ),
}


def audit_gate(market: Market, log: Log, args: GateArgs) -> GateResult:
    if market.times is None:
        raise InputError("time_field", "data has no time column to match the log with", "Add one, or name it.")
    clock = Clock.of(market.times)
    horizon = Horizon.parse(DEFAULT_HORIZON if args.horizon is None else args.horizon, "horizon")
    if args.horizon is None and clock.spacing > horizon.duration:
        horizon = Horizon(bars=1)
    windows = Windows.of(market, clock, horizon, "horizon")
    pool = gather(market, clock, windows, log, args)

    logged, blocks, tripped = int(log.blocked.sum()), int(pool.blocks.sum()), pool.blocks + pool.unresolved > 0
    reading = market.reading.model_copy(update={"gaps": clock.holes()})
    result = GateResult(
        verdict="inconclusive",
        status="inconclusive",
        summary="",
        cause="tested",
        n_logged_blocks=logged,
        n_blocks=blocks,
        n_unresolved=int((log.blocked & ~log.resolved).sum()),
        n_candidates=len(pool.rows),
        n_veto_runs=int((np.diff(pool.blocks > 0, prepend=False) & (pool.blocks > 0)).sum()),
        block_rate=float(tripped.mean()) if len(tripped) else None,
        coverage=blocks / logged if logged else None,
        candidates=pool.description,
        pnl_formula=f"side × return over {windows.label} × {args.leverage:g}, less {args.fee:g}%",
        reading=reading,
        decisions_reading=log.reading,
    )
    gains = pool.sides * windows.returns[pool.rows] * args.leverage * 100
    result.random_mean = float(gains.mean()) - args.fee if len(gains) else None
    result.gate_mean = float(pool.blocks @ gains) / blocks - args.fee if blocks else None
    result.allowed_mean = float(gains[~tripped].mean()) - args.fee if not tripped.all() else None

    result.cause = _obstacle(result, pool)
    if result.cause in ("tested", "sides_disagree", "off_signal"):
        _test(result, pool, windows, Steps.of(market.prices, less_drift=False), args)
    if result.cause != "tested":
        finding, step = OBSTACLES[result.cause]
        result.summary = sentences(result.summary, say(finding, **dict(result)))
        result.status, result.next_steps = "inconclusive", [step]
    if 0 < args.fee < 0.01:
        result.caveats.append(
            say("fee is in percent, so it was read as {fee:g}%. It does not affect the verdict.", fee=args.fee)
        )
    result.caveats += [NOT_PROFIT, *reading.warnings(), *(log.reading.warnings() if log.reading else []), UNTRUSTED]
    return result


def _obstacle(result: GateResult, pool: Pool) -> Cause:
    blocked = int(np.count_nonzero(pool.blocks))
    causes: dict[Cause, bool] = {
        "never_trips": not result.n_logged_blocks,
        "poor_coverage": (result.coverage or 0) < LEAST_COVERAGE,
        "always_trips": (result.block_rate or 0) >= ALWAYS,
        "too_few_trades": min(blocked, len(pool.rows) - blocked) < FEWEST_OF_EACH or len(pool.rows) < FEWEST_CANDIDATES,
        "off_signal": pool.off_signal > 0.5,
        "sides_disagree": pool.opposed > 0.5,
    }
    return next((cause for cause, applies in causes.items() if applies), "tested")


def _test(result: GateResult, pool: Pool, windows: Windows, steps: Steps, args: GateArgs) -> None:
    returns = pool.sides * windows.returns[pool.rows]
    # Leaving trades unresolved must not help, so the gate has to pass with them and without.
    variants = [pool.blocks, *([pool.blocks + pool.unresolved] if pool.unresolved.any() else [])]
    shifted = max(nulls.by_shifting(blocks, returns) for blocks in variants)
    exposed, error = max(nulls.by_exposure(blocks, pool, windows, steps) for blocks in variants)
    result.p_value = max(shifted, exposed)
    result.percentile = 100 * result.p_value
    result.shift_percentile, result.exposure_percentile = 100 * shifted, 100 * exposed
    result.naive_percentile = 100 * nulls.by_independent_draws(pool.blocks, returns, args.seed)
    needed = NormalDist().inv_cdf(1 - ALPHA) + NormalDist().inv_cdf(POWER)
    result.detectable_difference = needed * error * args.leverage * 100

    stakes = np.bincount(pool.rows, pool.blocks * pool.sides, len(windows.exits))[windows.complete].astype(np.float64)
    everywhere = windows.returns[windows.complete]
    result.all_rows_mean = float(stakes.sum() * everywhere.mean()) / result.n_blocks * args.leverage * 100 - args.fee
    result.all_rows_percentile = 100 * nulls.by_shifting(stakes, everywhere)
    is_worse_than_any_row = result.all_rows_percentile < 100 * ALPHA

    figures = say(
        "The {n_blocks:,} blocked trades, in {runs}, average {gate_mean:+.3f}% against "
        "{random_mean:+.3f}% at random: percentile {percentile:.3g}. "
        "On any row they would average {all_rows_mean:+.3f}%: percentile {all_rows_percentile:.3g}.",
        n_blocks=result.n_blocks,
        runs=counted(result.n_veto_runs, "run"),
        gate_mean=result.gate_mean,
        random_mean=result.random_mean,
        percentile=result.percentile,
        all_rows_mean=result.all_rows_mean,
        all_rows_percentile=result.all_rows_percentile,
    )
    if result.p_value < ALPHA:
        result.verdict, result.status = "selective", "passed"
        result.summary = sentences(say("The gate blocks worse trades than chance would."), figures)
        result.next_steps.append(say("Give the gated strategy's returns, net of costs, to audit_returns."))
        if not is_worse_than_any_row:
            result.caveats.append(say("The blocked trades trail the other candidates, but not an entry on any row."))
        return
    result.verdict, result.status = "not_selective", "failed"
    result.summary = sentences(say("The gate was not shown to block worse trades than chance would."), figures)
    result.next_steps.append(say("Drop the gate, or gather more decisions: so far it only trades less."))
    result.caveats.append(
        say(
            "A shortfall under {detectable_difference:.3f}% a trade could have been missed.",
            detectable_difference=result.detectable_difference,
        )
    )
    if is_worse_than_any_row:
        result.caveats.append(
            say("The blocked trades trail an entry on any row, but so may the signal's other trades.")
        )
    if result.naive_percentile < 100 * ALPHA:
        result.caveats.append(say("Independent draws would call it selective, but vetoes in one run are one decision."))
