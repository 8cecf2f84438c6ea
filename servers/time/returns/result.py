"""What the returns audit reports. Returns are fractions, and Sharpe ratios are annual."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import EvidenceResult, Figure, Model
from holdwater.shared.schemas.prose import Label, Prose
from holdwater.shared.schemas.trials import Search
from holdwater.shared.tables import Reading
from holdwater.shared.text import escape_markdown

ReturnsVerdict = Literal["major_red_flags", "some_red_flags", "no_red_flags"]

NO_PROMISE = say(
    "No red flags predicts no profit. Returns alone cannot show look-ahead or survivorship in their making."
)
LOWER_BOUND = say("The trial count is a lower bound.")
FIXED_LIST = say("The deflated Sharpe ratio and the trial limits are for a fixed list. An adaptive search needs more.")
DECLARED_NET = say("The returns were declared net of costs, which cannot be checked here.")


class Flag(Model):
    """One reason why the verdict is not better. A `major` one fails the check."""

    check: str | None = Field(description="RA01 to RA10, or TL01 and TL02: see explain.")
    code: str
    severity: Literal["major", "some"] = "some"
    reason: Prose
    next_step: Prose | None = None


class CostPoint(Model):
    costs_bps: float
    sharpe: Figure
    annual_mean: Figure


class Costs(Model):
    basis: Literal["stated", "default", "already_net", "not_assessed"]
    costs_bps: float | None = Field(None, description="One-way cost charged here, per unit of turnover.")
    turnover: float | None = Field(None, description="Mean one-way turnover per period judged.")
    break_even_bps: Figure = Field(None, description="For returns that are already net, the further cost they bear.")
    net_sharpe: Figure = None
    net_t_stat: Figure = None
    grid: list[CostPoint] = Field(default_factory=list)


class Significance(Model):
    newey_west_t: Figure
    lo_t: Figure
    lags: int
    autocorrelation: Figure = Field(description="At lag 1.")
    adjusted_sharpe: Figure = Field(description="Annualised with the long-run variance.")
    sharpe_standard_error: Figure
    skew: Figure
    kurtosis: Figure = Field(description="3 for a normal.")


class Deflation(Model):
    hurdle_sharpe: Figure = Field(description="Expected of the best of this many worthless trials.")
    probabilistic_sharpe: Figure = Field(description="The deflated Sharpe ratio at a single trial.")
    trials_sr_variance: Figure = Field(description="As used.")
    zero_skill_variance: Figure
    selection_t: float = Field(description="The t that the returns after costs, and their alpha, must reach.")
    min_track_record_years: Figure = Field(description="To put this Sharpe above zero with 95% confidence.")
    min_track_record_years_deflated: Figure = Field(description="The same, above the hurdle as it stands.")


class TrialPoint(Model):
    trials: int
    deflated_sharpe: Figure
    verdict: ReturnsVerdict


class Period(Model):
    label: Label
    n_obs: int
    total_return: Figure
    annual_mean: Figure = Field(description="Over the risk-free rate.")
    sharpe: Figure


class Concentration(Model):
    best_fraction: float
    periods: int
    profit_share: float
    normal_share: float = Field(description="What normal returns with this mean and variance would show.")
    sharpe_without: Figure


class Drawdown(Model):
    """Places are dates, or row numbers from 1 in an undated series."""

    depth: float = Field(description="Zero or negative.")
    peak: str | None
    trough: str | None
    recovered: str | None
    longest_periods: int = Field(description="Longest stretch below an earlier peak.")
    current: float


class Relative(Model):
    """Against the benchmark, after the costs charged. Means are annual."""

    n_obs: int
    benchmark_sharpe: Figure = None
    excess_return: Figure = None
    tracking_error: Figure = None
    information_ratio: Figure = None
    correlation: Figure = None
    beta: Figure = None
    alpha: Figure = None
    alpha_t: Figure = None


class ScoreParts(Model):
    deflated_sharpe: float = Field(description="Of 40.")
    costs: float = Field(description="Of 20.")
    stability: float = Field(description="Of 20.")
    concentration: float = Field(description="Of 20.")
    cap: int


class ReturnsResult(EvidenceResult):
    details: ClassVar[tuple[str, ...]] = (
        *("significance", "deflation", "by_trials", "thirds", "years", "concentration", "drawdown", "score_parts"),
        *("effective_n_obs", "hit_rate", "annual_risk_free_rate"),
    )

    verdict: ReturnsVerdict
    score: int
    sharpe: Figure = Field(description="Of the series as given, over the risk-free rate.")
    deflated_sharpe: Figure = Field(description="For a fixed list, as are the trial limits and by_trials.")
    t_stat: Figure = Field(description="Of the mean, on the effective sample size.")
    n_obs: int = Field(description="Periods judged: days, for intraday returns.")
    effective_n_obs: float
    periods_per_year: float
    start: str | None
    end: str | None
    trials: int | None = Field(description="A lower bound. Null when unknown.")
    trials_charged: int | None
    search: Search | None
    best_case: bool = Field(description="The trial count is unknown, so the figures that rest on it are a best case.")
    passes_up_to_trials: int | None = Field(description="Largest count at which it is clear of luck; 0 if none.")
    fails_at_trials: int | None = Field(description="Smallest count at which the verdict is major_red_flags.")
    total_return: Figure
    annual_return: Figure = Field(description="Compounded.")
    annual_volatility: Figure
    max_drawdown: float
    hit_rate: Figure = Field(description="Share of gains among the periods that are not flat.")
    annual_risk_free_rate: float
    reasons: list[Prose]
    flags: list[Flag]
    costs: Costs
    significance: Significance
    deflation: Deflation | None = Field(description="Null for a series too short to test.")
    by_trials: list[TrialPoint]
    thirds: list[Period]
    years: list[Period]
    concentration: list[Concentration]
    drawdown: Drawdown
    benchmark: Relative | None
    score_parts: ScoreParts
    reading: Reading | None = None
    other_readings: dict[str, Reading] = Field(default_factory=dict, description="By argument.")

    def markdown_for(self, field: str) -> list[str] | None:
        from holdwater.shared.toolkit.render import table

        if field in ("flags", "search"):
            return []  # They are in the reasons and the next steps.
        if field == "costs":
            figures = self.costs.model_dump()
            grid = figures.pop("grid")
            return table([figures]) + (["", *table(grid)] if grid else [])
        if field == "reading" and self.reading:
            return [escape_markdown(self.reading.describe())]
        if field == "other_readings":
            return [f"- {name}: {escape_markdown(each.describe())}" for name, each in self.other_readings.items()]
        return None
