"""Fisher's one-sided test on flips, with the five verdicts and the test's power."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from math import comb
from typing import Literal

from holdwater.shared.stats.fisher import fisher_exact

Verdict = Literal["no_control", "no_power", "responsive", "unstable", "memorised"]

# Power is stated for an agent that follows this share of material changes and no cosmetic one.
REACTION_RATE = 0.7
ENOUGH_POWER = 0.8


@dataclass(frozen=True)
class Tally:
    material: int
    material_flips: int
    cosmetic: int
    cosmetic_flips: int


def exact(alpha: float) -> Fraction:
    """The decimal that the caller wrote: 0.05 is 1/20, not the float beside it."""
    return Fraction(repr(alpha))


def p_value(tally: Tally) -> float:
    """The chance that this many of the flips, or more, fall on material runs if the kind of run is irrelevant."""
    return fisher_exact(tally.material_flips, tally.material, tally.cosmetic_flips, tally.cosmetic, two_sided=False)


def best_p(material: int, cosmetic: int) -> Fraction:
    """The p-value of a perfect split."""
    return Fraction(1, comb(material + cosmetic, material))


def verdict(tally: Tally, alpha: float) -> Verdict:
    if not tally.material or not tally.cosmetic:
        return "no_control"
    if best_p(tally.material, tally.cosmetic) > exact(alpha):
        return "no_power"
    if p_value(tally) <= alpha:
        return "responsive"
    return "unstable" if tally.cosmetic_flips else "memorised"


def flips_needed(material: int, cosmetic: int, alpha: float) -> int | None:
    """The fewest material flips that pass when no cosmetic run flips."""
    passing = (k for k in range(1, material + 1) if p_value(Tally(material, k, cosmetic, 0)) <= alpha)
    return next(passing, None)


def power(material: int, cosmetic: int, alpha: float) -> float:
    """The chance that an agent reacting at `REACTION_RATE` is called responsive."""
    needed = flips_needed(material, cosmetic, alpha)
    if needed is None:
        return 0.0
    rate = exact(REACTION_RATE)
    return float(1 - sum(comb(material, k) * rate**k * (1 - rate) ** (material - k) for k in range(needed)))


def runs_for_power(alpha: float) -> int:
    """Runs of each kind to ask for: ten, or more if a strict alpha needs them."""
    return next(runs for runs in count(10) if power(runs, runs, alpha) >= ENOUGH_POWER)
