"""Testing the test, on the user's own prices: it must see a leak, ignore noise and not care about the sign."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from holdwater.servers.inputs.arrays import Flags, Floats, Sides
from holdwater.servers.inputs.market.firings import Rule
from holdwater.servers.inputs.signals.models import PlantedLeak, SelfCheck
from holdwater.servers.inputs.signals.study import Study, Trial
from holdwater.servers.inputs.significance import ALPHA
from holdwater.shared.i18n import say
from holdwater.shared.stats.ranks import average_ranks
from holdwater.shared.work import checkpoint

LEAK_STRENGTHS = (0.1, 0.2, 0.4, 0.6, 0.8, 0.95)
# Many assets show a much fainter leak.
PANEL_STRENGTHS = (0.01, 0.02, 0.05, 0.1, 0.3, 0.9)
# Shuffles, and how many may pass by chance. A sound test exceeds either allowance under 0.3% of the time.
SHUFFLES, SHUFFLES_ON_LONG_DATA = (20, 4), (5, 2)
LONG_DATA_ROWS = 100_000


def self_check(study: Study, rule: Rule, trial: Trial, seed: int) -> SelfCheck:
    assert study.market.signal is not None
    rng = np.random.default_rng(seed)
    sides, known = rule.apply(study.market.signal)
    mirror = rule.mirrored()
    flipped = study.test(*mirror.apply(-study.market.signal), mirror.sides).p_value

    def shuffled_passes() -> bool:
        return study.test(_shuffled(sides, known, rng), known, rule.sides).passes

    planted = _planter(study, sides, known, trial, rng)
    return judge(planted, shuffled_passes, flipped, trial.p_value, len(sides), LEAK_STRENGTHS)


def judge(
    plant: Callable[[float], float | None],
    shuffled_passes: Callable[[], bool],
    flipped_p: float | None,
    p_value: float | None,
    n_rows: int,
    strengths: Sequence[float],
) -> SelfCheck:
    planted = [PlantedLeak(strength=strength, p_value=plant(strength)) for strength in strengths]
    detected = next((each.strength for each in planted if passes(each.p_value)), None)
    shuffles, allowed = SHUFFLES if n_rows <= LONG_DATA_ROWS else SHUFFLES_ON_LONG_DATA
    passed = 0
    for done in range(shuffles):
        checkpoint(done, shuffles, "Shuffling the signal")
        passed += shuffled_passes()
    unchanged = flipped_p is not None and math.isclose(flipped_p, p_value or 0, rel_tol=1e-6)
    fooled = say("{n} of {all} shuffled signals passed, so this data fools the test", n=passed, all=shuffles)
    failures = {
        say("no planted leak turned the verdict, so this data is too short to show an edge"): detected is None,
        fooled: passed > allowed,
        say("flipping the signal's sign changed the result"): not unchanged,
    }
    return SelfCheck(
        passed=not any(failures.values()),
        leak_detected_at=detected,
        planted=planted,
        shuffles=shuffles,
        shuffles_passed=passed,
        sign_flip_unchanged=unchanged,
        failures=[failure for failure, happened in failures.items() if happened],
    )


def passes(p_value: float | None) -> bool:
    return p_value is not None and p_value <= ALPHA


def _planter(
    study: Study, sides: Sides, known: Flags, trial: Trial, rng: np.random.Generator
) -> Callable[[float], float | None]:
    """Signals that fire as often as the user's, and know more and more of the shortest horizon's return."""
    windows = min((sample.windows for sample in trial.tested), key=lambda each: int(each.exits.sum()))
    usable = np.flatnonzero(windows.complete & known)
    future, noise = _normal_scores(windows.returns[usable]), _normal_scores(rng.random(len(usable)))
    highs, lows = int((sides[usable] > 0).sum()), int((sides[usable] < 0).sum())

    def plant(strength: float) -> float | None:
        order = usable[np.argsort(strength * future + math.sqrt(1 - strength**2) * noise)]
        leaky = np.zeros_like(sides)
        leaky[order[:lows]], leaky[order[len(order) - highs :]] = -1, 1
        return study.test(leaky, known, (1, -1)).p_value

    return plant


def _normal_scores(values: Floats) -> Floats:
    """Ranks as normal scores, so that a strength means the same under fat tails."""
    from scipy.special import ndtri

    scores: Floats = ndtri((average_ranks(values) - 0.5) / len(values))
    return scores


def _shuffled(sides: Sides, known: Flags, rng: np.random.Generator) -> Sides:
    """The signal's runs in a random order. Shuffling single rows would remove the persistence that fools tests."""
    values = sides[known]
    starts = np.flatnonzero(np.diff(values, prepend=2))
    kinds, lengths = values[starts], np.diff(starts, append=len(values))
    order = np.arange(len(starts))
    # Firing runs trade places with firing runs and quiet ones with quiet ones, so that episodes stay apart.
    for group in (kinds == 0, kinds != 0):
        order[group] = rng.permutation(order[group])
    shuffled = np.zeros_like(sides)
    shuffled[known] = np.roll(np.repeat(kinds[order], lengths[order]), rng.integers(len(values)))
    return shuffled
