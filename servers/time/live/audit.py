"""`audit_live`: the record so far, and what it says of the backtest."""

import math

import numpy as np

from holdwater.servers.time.live.calendars import on_one_calendar, periods_between
from holdwater.servers.time.live.doubts import hole_in, smallest_move, unlike, unlike_the_fills
from holdwater.servers.time.live.fills import Findings, review_fills
from holdwater.servers.time.live.frozen import KEPT, Frozen, frozen_in
from holdwater.servers.time.live.models import Band, LiveArgs, LiveResult
from holdwater.servers.time.live.monitor import ALARM, Cause, Monitor
from holdwater.servers.time.live.orders import packed, read_log
from holdwater.servers.time.live.record import chained, joined, over, read_live
from holdwater.shared.checks.live import SAW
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
LATE_DAYS = 30
STOP = say("Stop trading it, and find the cause. Report this with any figure from the backtest.")
GO_ON = say("Call audit_live again as rows come in. Looking every day costs nothing.")


def audit_live(args: LiveArgs, audit: Audit) -> Outcome[LiveResult]:
    given = None if args.returns is None else read_live(args.returns, args.date_order)
    log = None if args.trades is None else read_log(args.trades, args.date_order)
    days = [each.first_day for each in (given, log) if each and each.first_day is not None]
    frozen, found = frozen_in(audit, min(days, default=None)), Findings()
    if not (given or log or frozen.held):
        raise InputError("returns", "there is nothing to judge", "Give the live returns, the fills, or both.")
    result = LiveResult(
        verdict="too_early", status="inconclusive", summary="", record=frozen.number, backtest=frozen.backtest.id
    )
    pieces, from_fills, found.fills = frozen.held.get("levels"), frozen.held.get("from fills"), frozen.fills
    if given:
        given, pieces = chained(given, frozen)
        result.readings |= {"returns": given.reading} if given.reading else {}
    rows = joined(frozen, given, result.caveats)
    if log and (earned := review_fills(args, log, frozen, rows, result, found)):
        from_fills = _unseen(earned, frozen)
    found.doubt(unlike_the_fills(rows, from_fills))
    if record := over(rows, from_fills):
        _review_returns(frozen, record, pieces, result, found)
    else:
        step = say("Give the account's returns, or initial_capital beside the fills.")
        found.doubt((say("There are no live returns to test."), step))
    # The audit keeps the rows themselves, so a file that grows each day leaves nothing stale.
    current_work().files.clear()
    # The evidence is this call's own, so that retiring an earlier mistake is enough.
    reason = _conclude(result, found)
    evidence = Evidence(
        check="live",
        verdict=result.verdict,
        status=result.status,
        reason=sentences(reason, _late_start(frozen, result)),
        basis=fingerprint(frozen.mark["series"]),
        about=["live"],
        shown=["fills"] if found.is_in_the_fills else [],
        mended=["fills"] if result.execution else [],
        span=Span(start=result.start, end=result.end) if result.start and result.end else None,
        data={**frozen.mark, SAW: len(audit.log.entries["live"])},
    )
    _add_what_stands(frozen, result, found)
    _sum_up(frozen, result, found)
    kept = {name: each for name, each in zip(KEPT, (rows, from_fills, pieces), strict=True) if each}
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


def _review_returns(frozen: Frozen, record: Series, pieces: Series | None, result: LiveResult, found: Findings) -> None:
    assert record.dates is not None
    result.start, result.end = str(record.dates[0]), str(record.dates[-1])
    backtest, live, per_year = on_one_calendar(frozen.returns, frozen.periods_per_year, record, result.caveats)
    assert live.dates is not None
    least = smallest_move(backtest.values, per_year)
    theirs, ours = (each.values * (np.abs(each.values) > least) for each in (backtest, live))
    active = theirs[theirs != 0]
    if len(active) < FEWEST_BACKTEST_PERIODS or is_flat(active):
        cause = f"the backtest has {counted(len(active), 'period')} with a position, or no variation among them"
        raise InputError("audit_id", cause, f"Audit a backtest with at least {FEWEST_BACKTEST_PERIODS}.")
    if len(live.values) > LONGEST_RECORD:
        raise InputError("returns", f"they have over {LONGEST_RECORD:,} periods", "Give only the live ones.")
    values, dates = ours[ours != 0], live.dates[ours != 0]
    gap = periods_between(backtest, record.dates[0], per_year)
    monitor = Monitor(theirs, per_year, len(values), gap)
    watch = monitor.watch(values)
    returns, drawdowns = (Band(low=low, median=median, high=high) for low, median, high in monitor.bands(len(values)))
    result.n_obs, result.e_value = len(live.values), float(watch.e_values.max())
    result.live_return, result.live_drawdown = (
        compound(live.values) if len(live.values) else 0.0,
        float(watch.drawdowns.min()),
    )
    stop = monitor.stop_at(len(values) if watch.alarm is None else watch.alarm + 1)
    result.return_band, result.drawdown_band, result.stop_drawdown = returns, drawdowns, stop
    result.backtest_sharpe = annual_sharpe(backtest.values, per_year)
    if len(values) >= FEWEST_LIVE_PERIODS and not is_flat(values):
        result.live_sharpe = annual_sharpe(live.values, per_year)
    # The t that a year earns, allowing for autocorrelation.
    pace, years = mean_test(backtest.values).t / math.sqrt(len(backtest.values) / per_year), len(values) / monitor.year
    if pace > 0:
        earned = pace * float(values.sum() / active.mean()) / monitor.year
        result.years_to_confirm = _years_to_confirm(pace, years, earned)
    found.doubt(hole_in(live, backtest, pieces))
    found.doubt(unlike(Series(ours, live.dates), theirs, pieces is not None))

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
    result.verdict = "diverged" if found.faults else "too_early" if found.doubts else "consistent"
    result.status = "failed" if found.faults else "inconclusive" if found.doubts else "passed"
    return sentences(*(found.faults or found.doubts)) or say("The live record is in line with the backtest.")


def _add_what_stands(frozen: Frozen, result: LiveResult, found: Findings) -> None:
    """A daily job reads this reply alone, so it may not be better than the audit's check."""
    if frozen.failures and not found.faults:
        last, ids = frozen.failures[-1], ", ".join(each.id for each in frozen.failures)
        found.faults.append(say("{id} still stands: {reason}", id=last.id, reason=sentences(last.evidence.reason)))
        found.steps.append(say("If the data was wrong, withdraw {ids} with retire_evidence.", ids=ids))
    elif frozen.doubted and not (result.execution or found.is_in_the_fills):
        last = frozen.doubted[-1]
        reason = say("{id} still stands: {reason}", id=last.id, reason=sentences(last.evidence.reason))
        found.doubt((reason, say("Give the fills too.")))


def _sum_up(frozen: Frozen, result: LiveResult, found: Findings) -> None:
    result.summary = _conclude(result, found)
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
        result.summary = sentences(result.summary, made, fell)
    result.next_steps = [STOP if found.faults else GO_ON, *found.steps]
    result.caveats = [*(found.doubts if found.faults else ()), *result.caveats, *_caveats(frozen, result), UNTRUSTED]


def _late_start(frozen: Frozen, result: LiveResult) -> str | None:
    if frozen.last_seen is None or result.start is None:
        return None
    days = int((np.datetime64(result.start) - frozen.last_seen).astype(int))
    if days <= LATE_DAYS + 365 / frozen.periods_per_year:
        return None
    return say("Nothing is known of the {days:,} days before the record starts, on {day}.", days=days, day=result.start)


def _caveats(frozen: Frozen, result: LiveResult) -> list[str]:
    caveats = [line for reading in result.readings.values() for line in reading.warnings()]
    if result.verdict == "consistent":
        caveats.append(say("Consistent does not confirm the edge: one that has merely vanished takes years to show."))
    caveats += filter(None, [_late_start(frozen, result)])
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
