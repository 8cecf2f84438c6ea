"""How the search went, try by try."""

import math
import re
from collections.abc import Sequence

import numpy as np

from holdwater.servers.time.sweep.result import Course, Neighbours, RunnerUp, Step
from holdwater.shared.stats.climb import MOST_TRIES, Climb, replay
from holdwater.shared.stats.descent import IDENTICAL, leaders, repeats
from holdwater.shared.stats.normal import normal_tail
from holdwater.shared.stats.serial import Floats, mean_test
from holdwater.shared.stats.sharpe import annual_sharpe

MOST_STEPS, MOST_NAMED = 40, 10
# Neighbours do nearly as well if their median keeps this share of the winner's Sharpe ratio.
NEARLY = 0.7

_NUMBER = re.compile(r"((?<![0-9A-Za-z])-?\d+(?:\.\d+)?|\d+(?:\.\d+)?)")


def order_of(names: Sequence[str]) -> list[int]:
    """As given; but tries that are numbered 1, 2, 3... go by their numbers, which outlast any sorting."""
    numbers = _settings(names)
    if numbers is not None and numbers.shape[1] == 1:
        order = np.argsort(numbers[:, 0])
        if numbers.min() in (0, 1) and (np.diff(numbers[order, 0]) == 1).all():
            return [int(each) for each in order]
    return list(range(len(names)))


def replayed(excess: Floats, plain: Floats) -> Climb | None:
    return replay(excess, None if plain is excess else plain) if excess.shape[1] <= MOST_TRIES else None


def course(
    climb: Climb, excess: Floats, names: Sequence[str], holds: Sequence[bool], chosen: int, periods_per_year: float
) -> Course:
    """`holds` says which tries survive. All are in the order of the search."""
    best, repeated = leaders(climb.t), np.flatnonzero(repeats(climb.correlations))
    scale = math.sqrt(climb.inflation * periods_per_year / len(excess))
    kept = [int(each) for each in np.unique(best)]
    last = next((each for each in reversed(kept) if holds[each]), None)
    shown = np.unique(np.linspace(0, len(best) - 1, MOST_STEPS).round().astype(int))
    return Course(
        climbed=climb.descent.climbed,
        n_kept=len(kept),
        last_holding_water=None if last is None else names[last],
        last_holding_water_try=None if last is None else last + 1,
        rests_on=names[climb.rests_on[chosen]] if holds[chosen] else None,
        n_changed_nothing=len(repeated),
        changed_nothing=[names[each] for each in repeated[:MOST_NAMED]],
        steps=[
            Step(
                tries=each + 1,
                best=round(annual_sharpe(excess[:, best[each]], periods_per_year), 3),
                noise_low=round(climb.noise_low[each] * scale, 3),
                noise_high=round(climb.noise_high[each] * scale, 3),
            )
            for each in shown.tolist()
        ],
    )


def runner_up(excess: Floats, names: Sequence[str], chosen: int, periods_per_year: float) -> RunnerUp | None:
    """The difference of two Sharpe ratios by the delta method, with a robust error (Ledoit and Wolf, 2008)."""
    sharpes = excess.mean(axis=0) / excess.std(axis=0)

    def influence(column: int) -> Floats:
        scores = excess[:, column] / excess[:, column].std() - sharpes[column]
        return np.asarray(sharpes[column] + scores - sharpes[column] / 2 * (scores * scores - 1))

    for other in np.argsort(-sharpes, kind="stable").tolist():
        if np.corrcoef(excess[:, chosen], excess[:, other])[0, 1] < IDENTICAL:
            t = mean_test(influence(chosen) - influence(other)).t
            gap = float(sharpes[chosen] - sharpes[other]) * math.sqrt(periods_per_year)
            return RunnerUp(name=names[other], sharpe_gap=gap, t_stat=t, p_value=2 * normal_tail(abs(t)))
    return None


def neighbours(excess: Floats, names: Sequence[str], chosen: int, periods_per_year: float) -> Neighbours | None:
    """The variants one step away in one setting, if the names hold settings, as ma_20_200 does."""
    settings = _settings(names)
    if settings is None or (settings.shape[1] == 1 and np.ptp(settings) == len(names) - 1 and settings.min() <= 1):
        return None  # Serial numbers are no settings.
    places = np.column_stack([np.unique(each, return_inverse=True)[1] for each in settings.T])
    near = np.flatnonzero(np.abs(places - places[chosen]).sum(axis=1) == 1)
    if not len(near):
        return None
    own, *others = (excess[:, each].mean() / excess[:, each].std(ddof=1) for each in (chosen, *near))
    return Neighbours(
        names=[names[each] for each in near[:MOST_NAMED]],
        median_sharpe=float(np.median(others)) * math.sqrt(periods_per_year),
        lowest_sharpe=float(min(others)) * math.sqrt(periods_per_year),
        nearly_as_good=bool(np.median(others) >= own - (1 - NEARLY) * abs(own)),
    )


def _settings(names: Sequence[str]) -> Floats | None:
    """The numbers that vary, a row per name, if the names differ in nothing else."""
    parts = [_NUMBER.split(name) for name in names]
    if len({tuple(each[::2]) for each in parts}) > 1:
        return None
    numbers = np.array([[float(number) for number in each[1::2]] for each in parts])
    if not np.isfinite(numbers).all():
        return None
    varying = numbers[:, np.ptp(numbers, axis=0) > 0]
    return varying if varying.size else None
