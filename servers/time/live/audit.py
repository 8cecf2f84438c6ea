"""`audit_live`: the record so far, and what it says of the backtest."""

import math

import numpy as np

from holdwater.servers.time.live.fills import Findings, review_fills
from holdwater.servers.time.live.frozen import Frozen, frozen_in
from holdwater.servers.time.live.models import Band, LiveArgs, LiveResult
from holdwater.servers.time.live.monitor import ALARM, Cause, Monitor
from holdwater.servers.time.live.orders import packed
from holdwater.servers.time.live.record import hole_in, joined, on_one_calendar, periods_between, read_live
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.evidence import Evidence, Span, fingerprint
from holdwater.shared.series import Series
from holdwater.shared.session.audit import Audit
from holdwater.shared.stats.combination import LOWEST_T
from holdwater.shared.stats.serial import is_flat, mean_test
from holdwater.shared.stats.sharpe import annual_sharpe, compound
from holdwater.shared.text import UNTRUSTED, counted
from holdwater.shared.toolkit.tool import Outcome
from holdwater.shared.work import current_work

FEWEST_BACKTEST_PERIODS, FEWEST_LIVE_PERIODS = 30, 6
SHORTEST_YEARS, LONGEST_WAIT_YEARS, LONGEST_RECORD = 0.25, 2.0, 10_000
# The lower end of the band, in standard errors.
BAND_Z = 1.645
# An e-value from which a record is no longer called consistent.
UNEASY = 5.0
STOP = say("Stop trading it, and find the cause. Report this with any figure from the backtest.")
GO_ON = say("Call audit_live again as rows come in. Looking every day costs nothing.")


def audit_live(args: LiveArgs, audit: Audit) -> Outcome[LiveResult]:
    if args.returns is None and args.trades is None:
        raise InputError("returns", "there is nothing to judge", "Give the live returns, the fills, or both.")
    frozen, found, given = frozen_in(audit), Findings(), None
    result = LiveResult(
        verdict="too_early", status="inconclusive", summary="", record=frozen.number, backtest=frozen.backtest.id
    )
    if args.returns is not None:
        read = read_live(args.returns, args.date_order)
        given, result.readings["returns"] = read.series(), read.reading
    record = joined(frozen, given, result.caveats)
    if args.trades is not None:
        from_fills = review_fills(args, frozen, record, result, found)
        if from_fills and given is None:
            record = joined(frozen, _unseen(from_fills, frozen), [])
    if record is None:
        found.doubts.append(say("There are no live returns to test."))
        result.next_steps.append(say("Give the account's returns, or initial_capital beside the fills."))
    else:
        _review_returns(frozen, record, result, found)
    reason = _conclude(result, found)
    result.caveats += [*_caveats(frozen, result), UNTRUSTED]
    # The audit keeps the rows themselves, so a file that grows each day leaves nothing stale.
    current_work().files.clear()
    evidence = Evidence(
        check="live",
        verdict=result.verdict,
        status=result.status,
        reason=reason,
        basis=fingerprint(frozen.mark["series"]),
        about=["live"],
        shown=["fills"] if found.is_in_the_fills else [],
        mended=["fills"] if result.execution else [],
        span=Span(start=result.start, end=result.end) if result.start and result.end else None,
        data={**frozen.mark},
    )
    kept = {"live": record} if record else {}
    if found.fills is not None:
        kept["fills"], tickers = packed(found.fills)
        evidence.data["tickers"] = [*tickers]
    return Outcome(result, evidence, kept)


def _diverged(cause: Cause, day: str) -> str:
    if cause == "edge":
        return say("The returns are too low to come from the backtest, as of {day}.", day=day)
    if cause == "risk":
        return say("The returns swing too widely to come from the backtest, as of {day}.", day=day)
    return say("The drawdown passed the level at which to stop, as of {day}.", day=day)


def _unseen(series: Series, frozen: Frozen) -> Series | None:
    assert series.dates is not None
    rows = np.ones(len(series.dates), dtype=bool) if frozen.last_seen is None else series.dates > frozen.last_seen
    return Series(series.values[rows], series.dates[rows]) if rows.any() else None


def _review_returns(frozen: Frozen, record: Series, result: LiveResult, found: Findings) -> None:
    assert record.dates is not None
    result.start, result.end = str(record.dates[0]), str(record.dates[-1])
    backtest, live, per_year = on_one_calendar(frozen, record, result.caveats)
    assert live.dates is not None
    active = backtest.values[backtest.values != 0]
    if len(active) < FEWEST_BACKTEST_PERIODS or is_flat(active):
        cause = f"the backtest has {counted(len(active), 'period')} with a position, or no variation among them"
        raise InputError("audit_id", cause, f"Audit a backtest with at least {FEWEST_BACKTEST_PERIODS}.")
    if len(live.values) > LONGEST_RECORD:
        raise InputError("returns", f"they have over {LONGEST_RECORD:,} periods", "Give only the live ones.")
    values, dates = live.values[live.values != 0], live.dates[live.values != 0]
    gap = periods_between(backtest, record.dates[0], per_year)
    monitor = Monitor(backtest.values, per_year, len(values), gap)
    watch = monitor.watch(values)
    returns, drawdowns = (Band(low=low, median=median, high=high) for low, median, high in monitor.bands(len(values)))
    result.n_obs, result.e_value = len(live.values), float(watch.e_values.max())
    result.live_return, result.live_drawdown = compound(values) if len(values) else 0.0, float(watch.drawdowns.min())
    result.return_band, result.drawdown_band, result.stop_drawdown = returns, drawdowns, monitor.stop_at(len(values))
    result.backtest_sharpe = annual_sharpe(backtest.values, per_year)
    if len(values) >= FEWEST_LIVE_PERIODS and not is_flat(values):
        result.live_sharpe = annual_sharpe(live.values, per_year)
    # The t that a year earns, allowing for autocorrelation.
    pace, years = mean_test(backtest.values).t / math.sqrt(len(backtest.values) / per_year), len(values) / monitor.year
    if pace > 0:
        earned = pace * float(values.sum() / active.mean()) / monitor.year
        result.years_to_confirm = _years_to_confirm(pace, years, earned)
    if hole := hole_in(live, backtest):
        found.doubts.append(hole)
        result.next_steps.append(say("Give the missing rows, with a return of 0 where nothing was held."))

    wait = min(max((BAND_Z / (2 * max(pace, 1e-9))) ** 2, SHORTEST_YEARS), LONGEST_WAIT_YEARS)
    needed = max(math.ceil(wait * monitor.year), FEWEST_LIVE_PERIODS)
    if watch.alarm is not None and watch.cause:
        result.diverged_on = str(dates[watch.alarm])
        found.faults.insert(0, _diverged(watch.cause, result.diverged_on))
    elif len(values) < needed:
        found.doubts.append(
            say(
                "The record has {periods} with a position. It takes {needed:,} before even a reversed edge would show.",
                periods=counted(len(values), "period"),
                needed=needed,
            )
        )
    elif watch.e_values[-1] >= UNEASY or result.live_return < (returns.low or 0):
        found.doubts.append(
            say(
                "The record is worse than the backtest led one to expect, though not yet beyond chance "
                "(e-value {e_value:.1f} of {alarm:g}).",
                e_value=watch.e_values[-1],
                alarm=ALARM,
            )
        )


def _years_to_confirm(pace: float, years: float, earned: float) -> float:
    """Until (earned + pace * more) / sqrt(years + more) is the t required. A poor start has to be made up first."""
    if years and earned / math.sqrt(years) >= LOWEST_T:
        return 0.0
    root = (LOWEST_T + math.sqrt(max(LOWEST_T**2 - 4 * pace * (earned - pace * years), 0))) / (2 * pace)
    return max(root**2 - years, 0.0)


def _conclude(result: LiveResult, found: Findings) -> str:
    if found.faults:
        result.verdict, result.status = "diverged", "failed"
    elif not found.doubts:
        result.verdict, result.status = "consistent", "passed"
    reason = sentences(*(found.faults or found.doubts)) or say("The live record is in line with the backtest.")
    result.next_steps.insert(0, STOP if found.faults else GO_ON)
    result.summary = reason
    if band := result.return_band:
        made = say(
            "It made {made:.1%}, where {low:.1%} to {high:.1%} was to be expected.",
            made=result.live_return,
            low=band.low,
            high=band.high,
        )
        fell = say(
            "Its worst drawdown is {worst:.1%}; stop at {stop:.1%}.",
            worst=result.live_drawdown,
            stop=result.stop_drawdown,
        )
        result.summary = sentences(reason, made, fell)
    result.caveats[:0] = found.doubts if found.faults else []
    return reason


def _caveats(frozen: Frozen, result: LiveResult) -> list[str]:
    caveats = [line for reading in result.readings.values() for line in reading.warnings()]
    if result.verdict == "consistent":
        caveats.append(say("Consistent does not confirm the edge: one that has merely vanished takes years to show."))
    if frozen.earlier:
        caveats.append(
            say(
                "The strategy was changed, so this is record {number}. It starts after the last one.",
                number=frozen.number,
            )
        )
    if result.start and result.start < frozen.backtest.at[:10]:
        caveats.append(
            say(
                "The rows before {day} precede the audit. They are taken to be live on trust.",
                day=frozen.backtest.at[:10],
            )
        )
    return caveats
