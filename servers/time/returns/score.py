"""The score out of 100. What was not assessed earns nothing."""

from collections.abc import Sequence

from holdwater.servers.time.returns.flags import Facts, verdict_of
from holdwater.servers.time.returns.result import Concentration, Flag, Period, ScoreParts

CAPS = {"major_red_flags": 40, "some_red_flags": 79, "no_red_flags": 100}
IMPLAUSIBLE_CAP = 20
# The best 5% of periods' share of the profit, as a multiple of a normal's: full points, and none.
ORDINARY_CONCENTRATION, EXTREME_CONCENTRATION = 1.25, 2.5


def score(
    facts: Facts,
    flags: Sequence[Flag],
    deflated: float | None,
    years: Sequence[Period],
    concentration: Sequence[Concentration],
) -> tuple[int, ScoreParts]:
    """`deflated` is None when the trial count is unknown."""
    cap = IMPLAUSIBLE_CAP if any(flag.check == "RA09" for flag in flags) else CAPS[verdict_of(flags)]
    shares = [0.0] * 4
    if facts.testable and facts.test.sd:
        shares = [deflated or 0.0, _kept(facts, flags), _steadiness(facts, years), _spread(concentration)]
    points = [round(most * min(max(share, 0), 1), 1) for most, share in zip((40, 20, 20, 20), shares, strict=True)]
    parts = ScoreParts(
        deflated_sharpe=points[0], costs=points[1], stability=points[2], concentration=points[3], cap=cap
    )
    return min(round(sum(points)), cap), parts


def excess_concentration(concentration: Sequence[Concentration]) -> float | None:
    return concentration[-1].profit_share / concentration[-1].normal_share if concentration else None


def _kept(facts: Facts, flags: Sequence[Flag]) -> float:
    if facts.test.mean <= 0 or any(flag.code in ("costs_not_assessed", "zero_costs") for flag in flags):
        return 0.0
    return facts.net_mean / facts.test.mean


def _steadiness(facts: Facts, years: Sequence[Period]) -> float:
    """The mean of the shares of positive thirds and positive years. Stubs of under half a year are left out."""
    whole = [year for year in years if year.n_obs >= facts.periods_per_year / 2]
    shares = [sum((each.annual_mean or 0) > 0 for each in part) / len(part) for part in (facts.thirds, whole) if part]
    return sum(shares) / len(shares)


def _spread(concentration: Sequence[Concentration]) -> float:
    multiple = excess_concentration(concentration)
    if multiple is None:
        return 0.0
    return (EXTREME_CONCENTRATION - multiple) / (EXTREME_CONCENTRATION - ORDINARY_CONCENTRATION)
