"""Checking the chance itself: by stratum, and on each half of history against the other."""

import math
from collections.abc import Sequence

import numpy as np

from holdwater.servers.inputs.arrays import Ints
from holdwater.servers.inputs.forecasts.history import FEWEST_WINDOWS, History, Shape
from holdwater.servers.inputs.forecasts.lift import POINTS, Record, groups
from holdwater.servers.inputs.forecasts.models import Flag, HalfCheck, StratumLift
from holdwater.servers.inputs.forecasts.scoring import HistoryOf, Scored
from holdwater.servers.inputs.significance import ALPHA, two_sided
from holdwater.shared.i18n import say
from holdwater.shared.text import quote
from holdwater.shared.work import checkpoint

FEWEST_IN_A_STRATUM = 20
MOST_SHAPES_VALIDATED, MOST_PROBES = 8, 100


def split(scored: Sequence[Scored], record: Record, by: Sequence[str]) -> tuple[list[StratumLift], list[Flag]]:
    """Lift in each stratum, and a flag for each split whose errors hide each other in the pool."""
    labels = {name: [getattr(each, name) for each in scored] for name in ("role", "horizon", "state")}
    labels |= {name: [each.claim.labels[name] for each in scored] for name in by}
    splits = {name: groups(values) for name, values in labels.items() if any(values)}
    contested = sum(len(each) > 1 for each in splits.values())
    strata, flags = [], []
    for name, rows_of in splits.items():
        checkpoint()
        lifts = [
            (StratumLift(**dict(record.lift(rows)), by=name, value=str(value) or "(blank)"), rows)
            for value, rows in rows_of.items()
        ]
        strata += sorted((lift for lift, _ in lifts), key=lambda lift: -abs(lift.lift) / lift.standard_error)
        flags += _cancelling([pair for pair in lifts if len(pair[1]) >= FEWEST_IN_A_STRATUM], record, contested)
    return strata, flags


def _cancelling(lifts: list[tuple[StratumLift, Ints]], record: Record, splits: int) -> list[Flag]:
    ranked = sorted(lifts, key=lambda pair: pair[0].lift / pair[0].standard_error)
    if len(ranked) < 2:
        return []
    (under, under_rows), (over, over_rows) = ranked[0], ranked[-1]
    pooled = POINTS * float(record.residuals.mean())
    if under.lift >= 0 or over.lift <= 0 or abs(pooled) > 0.75 * max(over.lift, -under.lift):
        return []
    weights = np.concatenate([np.full(over.n_claims, 1 / over.n_claims), np.full(under.n_claims, -1 / under.n_claims)])
    z = (over.lift - under.lift) / POINTS / record.error(np.concatenate([over_rows, under_rows]), weights)
    if two_sided(z) * math.comb(len(ranked), 2) * splits > ALPHA:
        return []
    message = say(
        "By {by}, {value} is {lift:+.2f} points from chance and {under_value} is {under_lift:+.2f}, but "
        "the pool shows {pooled:+.2f}. Chance is wrong for each, and a rule that leans to {value} gains "
        "lift with no skill.",
        by=over.by,
        value=quote(over.value),
        lift=over.lift,
        under_value=quote(under.value),
        under_lift=under.lift,
        pooled=pooled,
    )
    return [Flag(code="errors_cancel", message=message)]


def validate_halves(scored: Sequence[Scored], history_of: HistoryOf) -> list[HalfCheck]:
    """For a typical claim of each of the commonest sorts."""
    shapes = [(each.claim.ticker, each.shape) for each in scored if each.shape]
    sorts = groups([(ticker, shape.kind, shape.role, shape.horizon - shape.lead) for ticker, shape in shapes])
    checks = []
    for rows in sorted(sorts.values(), key=len, reverse=True)[:MOST_SHAPES_VALIDATED]:
        ticker, shape = sorted((shapes[row] for row in rows), key=lambda pair: pair[1].distance)[len(rows) // 2]
        if history := history_of(ticker):
            checks += _both_ways(history, shape, ticker)
    for check in checks:
        check.agrees = two_sided(check.error / check.standard_error) * len(checks) / 2 > ALPHA
    return sorted(checks, key=lambda check: check.agrees)


def _both_ways(history: History, shape: Shape, ticker: str) -> list[HalfCheck]:
    middle = len(history) // 2
    halves = [history.origins(shape, 0, middle), history.origins(shape, middle)]
    windows = [len(origins) * worth for origins, worth in halves]
    if min(windows) < FEWEST_WINDOWS:
        return []
    hits = [history.outcomes(shape, origins) for origins, _ in halves]
    rate = (float(np.concatenate(hits).mean()) * sum(windows) + 0.5) / (sum(windows) + 1)
    checks = []
    for fitted, tried in ((0, 1), (1, 0)):
        checkpoint()
        (origins, worth), probes = halves[fitted], halves[tried][0]
        probes = probes[:: max(len(probes) // MOST_PROBES, 1)]
        predicted = float(np.mean([history.estimate(origins, hits[fitted], worth, probe) for probe in probes]))
        observed = float(hits[tried].mean())
        checks.append(
            HalfCheck(
                ticker=ticker,
                kind=shape.kind,
                role=shape.role,
                horizon=shape.horizon,
                fitted_on="second half" if fitted else "first half",
                predicted=predicted,
                observed=observed,
                error=POINTS * (observed - predicted),
                standard_error=POINTS * math.sqrt(rate * (1 - rate) * (1 / windows[0] + 1 / windows[1])),
                agrees=True,
            )
        )
    return checks
