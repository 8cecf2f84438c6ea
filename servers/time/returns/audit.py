"""The returns audit from a caller's arguments: read everything, then judge it."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from holdwater.servers.time.returns.arguments import ReturnsArgs
from holdwater.servers.time.returns.faults import could_be_percent, gross_declared_net, series_faults
from holdwater.servers.time.returns.judge import Judged, Terms, judge_returns
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.series import Series
from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables import Aligned, Reading, Returns, read_returns
from holdwater.shared.text import UNTRUSTED, quote
from holdwater.shared.work import checkpoint

TURNOVER_COLUMNS = ("turnover",)
POSITION_COLUMNS = ("position", "positions", "weight", "weights", "exposure")
MOST_TURNOVER = 1e6


def audit_returns(
    args: ReturnsArgs, trials_for: Callable[[Series], TrialsInForce], *, in_audit: bool = False
) -> Judged:
    """`trials_for` gives the count in force once the series that was read is counted too."""
    read = read_returns(
        args.returns,
        "returns",
        column=args.column,
        freq=args.freq,
        units=args.units,
        input_kind=args.input_kind,
        date_order=args.date_order,
        exclude=[args.benchmark, args.turnover, args.positions],
    )
    checkpoint(1, 3, "Reading the benchmark and turnover")
    daily = read.daily()
    readings: dict[str, Reading] = {}
    turnover, notes = _turnover(read, args, readings)
    if turnover is not None and daily is not read:
        turnover = read.sum_by_day(np.broadcast_to(turnover, len(read.values)))
    aligned = benchmark = None
    if args.benchmark is not None:
        aligned = daily.benchmark(args.benchmark)
        benchmark, readings["benchmark"] = aligned.values, aligned.reading

    checkpoint(2, 3, "Judging")
    terms = Terms(
        benchmark=benchmark,
        turnover=turnover,
        costs_bps=args.costs_bps,
        returns_are_net=args.returns_are_net,
        trials_sr_variance=args.trials_sr_variance,
        risk_free_rate=args.risk_free_rate,
        in_audit=in_audit,
        flags=[*series_faults(daily, aligned), *(gross_declared_net(read) if args.returns_are_net else ())],
    )
    trials = trials_for(daily.series())
    judged = judge_returns(daily, trials, terms)
    result = judged.result
    if args.units is None and could_be_percent(read, benchmark, daily.periods_per_year, daily.values):
        other = judge_returns(replace(read, values=read.values / 100).daily(), trials, terms).result
        if other.verdict != result.verdict:
            cause = (
                f"the returns could be percent or decimal, and the verdict turns on it: their annual volatility is "
                f"{result.annual_volatility:.0%} as decimals, and {other.annual_volatility:.2%} as percent"
            )
            raise InputError("units", cause, 'Set units to "percent" or "decimal".')
    result.reading, result.other_readings = read.reading, readings
    if daily is not read:
        notes.append(
            say(
                "The {n:,} intraday returns were judged compounded to {n_obs:,} days.",
                n=len(read.values),
                n_obs=result.n_obs,
            )
        )
    warnings = [line for reading in (read.reading, *readings.values()) for line in reading.warnings()]
    result.caveats += [*notes, *dict.fromkeys(warnings), UNTRUSTED]
    return judged


def _turnover(
    returns: Returns, args: ReturnsArgs, readings: dict[str, Reading]
) -> tuple[float | Floats | None, list[str]]:
    """One-way turnover per row of `returns`, with anything that the reader of the result should know about it."""
    found: dict[str, float | Floats] = {}
    if (number := _as_number(args.turnover)) is not None:
        found["turnover"] = number
    elif args.turnover is not None:
        aligned = returns.beside(args.turnover, "turnover", likely=TURNOVER_COLUMNS)
        readings["turnover"], found["turnover"] = aligned.reading, _complete(aligned, returns, "turnover")
    if args.positions is not None:
        aligned = returns.beside(args.positions, "positions", likely=POSITION_COLUMNS, wide=True)
        weights = _complete(aligned, returns, "positions").reshape(len(returns.values), -1)
        readings["positions"] = aligned.reading
        found["positions"] = np.abs(np.diff(weights, axis=0, prepend=0.0)).sum(axis=1)
    for name, values in found.items():
        if not (np.min(values) >= 0 and np.max(values) <= MOST_TURNOVER):
            cause = f"it gives a turnover of {np.min(values) if np.min(values) < 0 else np.max(values):g}"
            raise InputError(
                name, cause, "Give fractions of capital. Turnover is unsigned: 1 is all of it, traded once."
            )
    if not found:
        return None, []
    larger = max(found, key=lambda name: float(np.mean(found[name])))
    both = say(
        "Both turnover and positions were given. The higher turnover, from {larger}, was charged.", larger=larger
    )
    return found[larger], [both] if len(found) > 1 else []


def _as_number(value: Any) -> float | None:
    if isinstance(value, bool):
        raise InputError("turnover", "must be a number or data, not true or false", "Give a fraction such as 0.05.")
    if not isinstance(value, Real | str):
        return None
    try:
        number = float(str(value).strip().removesuffix("%")) / (100 if str(value).strip().endswith("%") else 1)
    except ValueError:
        return None
    if not math.isfinite(number):
        raise InputError("turnover", f"{quote(value)} is not a finite number", "Give a fraction such as 0.05.")
    return number


def _complete(aligned: Aligned, returns: Returns, argument: str) -> Floats:
    """Blanks before the first value are a warm-up with nothing held. A later one would be a cost left out."""
    blank = ~aligned.matched
    first = int(blank.argmin())
    missing = np.flatnonzero(blank[first:]) + first
    earning = np.flatnonzero(returns.values[:first])
    # One early row may earn without a value: differencing or lagging leaves the first one blank.
    if len(unpriced := np.concatenate([earning[1:], missing])):
        row = int(unpriced[0])
        where = f"period {row + 1}" if returns.dates is None else str(returns.dates[row])
        cause = f"it has no value for {len(unpriced):,} of the {len(blank):,} returns, the first being {where}"
        raise InputError(argument, cause, "Give a value for every period, with 0 where there is none.")
    return np.nan_to_num(aligned.values)
