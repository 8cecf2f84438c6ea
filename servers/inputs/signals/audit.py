"""From a market with a signal to audit_signal's result."""

import math

import numpy as np

from holdwater.servers.inputs.market.firings import rule_for
from holdwater.servers.inputs.market.horizons import DAY, HOUR, Clock, Horizon, Windows
from holdwater.servers.inputs.market.rows import Market
from holdwater.servers.inputs.signals.models import SignalArgs, SignalResult
from holdwater.servers.inputs.signals.self_check import self_check
from holdwater.servers.inputs.signals.stages import describe_cells
from holdwater.servers.inputs.signals.study import Study
from holdwater.servers.inputs.significance import ALPHA
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.text import UNTRUSTED, counted

INTRADAY_HORIZONS = (6 * HOUR, 12 * HOUR, DAY)
BAR_HORIZONS = (1, 5, 20)
NOT_PROFIT = say("A pass is not profit: costs, slippage and sizing are not tested.")


def audit_signal(market: Market, args: SignalArgs) -> SignalResult:
    assert market.signal is not None
    rule = rule_for(market, args)
    clock = None if market.times is None else Clock.of(market.times)
    horizons = list(dict.fromkeys(Horizon.parse(each, "horizons") for each in args.horizons))
    study = Study(market, clock, horizons or default_horizons(len(market), clock), args.gap, args.min_episodes)
    sides, known = rule.apply(market.signal)
    trial = study.test(sides, known, rule.sides)
    cells = describe_cells(trial, args.min_episodes)
    tested = [cell for cell in cells if cell.tested]
    episode_sides = sides[sides != 0][np.diff(study.episodes(sides), prepend=-1) > 0]
    reading = market.reading.model_copy(update={"gaps": clock.holes() if clock else []})
    result = SignalResult(
        verdict="inconclusive",
        status="inconclusive",
        summary="",
        p_value=trial.p_value,
        n_episodes=len(episode_sides),
        n_episodes_high=int((episode_sides > 0).sum()),
        n_episodes_low=int((episode_sides < 0).sum()),
        n_firings=int(np.count_nonzero(sides)),
        n_rows=len(market),
        n_cells_tested=len(tested),
        n_cells_excluded=len(cells) - len(tested),
        min_episode_p=min((cell.episode_p for cell in tested if cell.episode_p is not None), default=None),
        n_bh_survivors=sum(cell.bh_p is not None and cell.bh_p <= ALPHA for cell in tested),
        n_bonferroni_survivors=sum(cell.bonferroni_p is not None and cell.bonferroni_p <= ALPHA for cell in tested),
        detectable_d=max((cell.detectable_d or 0 for cell in tested), default=None),
        firing_rule=rule.describe(),
        cells=cells,
        reading=reading,
    )
    if result.p_value is None:
        _conclude_untestable(result, args.min_episodes)
    else:
        if result.p_value <= ALPHA:
            result.delayed_p_value = study.test(sides, known, rule.sides, delay=1).p_value
        if args.self_check:
            result.self_check = self_check(study, rule, trial, args.seed)
        _conclude(result, result.p_value)
    if any(_is_uneven(windows) for windows in study.windows):
        result.caveats.append(
            say("Durations follow the clock, and the rows are uneven: horizons in bars would differ.")
        )
    result.caveats += [NOT_PROFIT, *reading.warnings(), UNTRUSTED]
    return result


def default_horizons(n_rows: int, clock: Clock | None) -> list[Horizon]:
    """A quarter, a half and a whole day's worth of bars if the rows are intraday and span enough of them."""
    if clock is not None and clock.spacing <= 2 * HOUR:
        bars = [round(duration / clock.spacing) for duration in INTRADAY_HORIZONS]
        if 3 * bars[-1] <= n_rows:
            return [Horizon(bars=each) for each in bars]
    return [Horizon(bars=each) for each in BAR_HORIZONS]


def _is_uneven(windows: Windows) -> bool:
    lengths = (windows.exits - np.arange(len(windows.exits)))[windows.complete]
    return bool(len(lengths) and lengths.min() != lengths.max())


def _conclude_untestable(result: SignalResult, min_episodes: int) -> None:
    result.summary = say(
        "Nothing could be tested: the signal fired on {n_firings:,} of {n_rows:,} rows in {episodes}, "
        "and no cell has {min_episodes} with a complete window. "
        "That is no evidence for or against an edge.",
        n_firings=result.n_firings,
        n_rows=result.n_rows,
        episodes=counted(result.n_episodes, "episode"),
        min_episodes=min_episodes,
    )
    if result.n_firings == 0 or result.n_firings > result.n_rows / 2:
        result.next_steps.append(
            say("Fit the rule to the signal's scale: set standardize, threshold, or low and high.")
        )
    result.next_steps.append(say("Give a longer history or shorter horizons."))


def _conclude(result: SignalResult, p_value: float) -> None:
    best = max(result.cells, key=lambda cell: (abs(cell.calibrated_z or 0), cell.tested))
    result.best_cell = f"{best.horizon}, {best.side}"
    scope = say(
        "p = {p_value:.3g} over {cells}, {n_episodes:,} episodes",
        p_value=p_value,
        cells=counted(result.n_cells_tested, "cell"),
        n_episodes=result.n_episodes,
    )
    if p_value <= ALPHA:
        move = say("rise") if (best.calibrated_z or 0) > 0 else say("fall")
        result.summary = say(
            "Prices {move} against their drift after {side} firings, over {horizon}, by more than chance "
            "explains ({scope}; mean excess {excess_return:+.3%}).",
            move=move,
            side=named(best.side),
            horizon=best.horizon,
            scope=scope,
            excess_return=best.excess_return,
        )
        survive(result, p_value)
    else:
        result.verdict, result.status = "no_edge", "failed"
        smallest = min((cell for cell in result.cells if cell.tested), key=lambda cell: cell.detectable_return or 0)
        result.summary = say(
            "No edge was shown ({scope}). An excess return under {detectable_return:.3%} a firing, over "
            "{horizon}, could have been missed.",
            scope=scope,
            detectable_return=smallest.detectable_return,
            horizon=smallest.horizon,
        )
        result.next_steps.append(say("Drop the signal or gather more history. Another threshold is another trial."))
        if result.n_bh_survivors:
            result.caveats.append(
                say("The episode tests alone would pass it, but episodes share forward windows and so pass much noise.")
            )
    heed_self_check(result)


def survive(result: SignalResult, p_value: float) -> None:
    result.verdict, result.status = "survives", "passed"
    result.next_steps.append(say("Trade the signal in a backtest with costs, and give its returns to audit_returns."))
    result.caveats.append(say("A signal that reads the future survives too: check the code that computes it."))
    if p_value > 1e-6:
        tries = math.floor(ALPHA / p_value) + 1
        result.caveats.append(
            say("This is a best case: as the best of {tries:,} signals or settings it would fail.", tries=tries)
        )
    if (result.delayed_p_value or 0) > ALPHA:
        result.caveats.append(
            say("Acting one row late removes the edge: it may be bid-ask bounce or a timestamp slip.")
        )


def heed_self_check(result: SignalResult) -> None:
    if result.self_check and not result.self_check.passed:
        result.status = "inconclusive"
        result.summary = sentences(
            result.summary, say("The self-check failed: {failures}.", failures=joined("; ", result.self_check.failures))
        )
        result.next_steps = [say("Give a longer history or shorter horizons, and look for bad prices.")]
