"""What the sweep audit reports. Sharpe ratios are annual, and net of any exposure to the benchmark."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.shared.schemas.base import EvidenceResult, Figure, Model
from holdwater.shared.schemas.prose import Label
from holdwater.shared.schemas.trials import Search
from holdwater.shared.tables import Reading
from holdwater.shared.text import escape_markdown

SweepVerdict = Literal["no_edge", "not_testable", "survives"]


class Variant(Model):
    name: str
    sharpe: Figure
    t_stat: float
    p_value: float = Field(description="Step-down: adjusted for the other variants and for any trials not given.")


class Overfitting(Model):
    probability: float = Field(description="That the best on half the blocks ranks below the median on the rest.")
    probability_of_loss: float = Field(description="That it makes nothing on the rest.")
    median_sharpe_in_sample: Figure
    median_sharpe_out_of_sample: Figure
    blocks: int
    splits: int


class Dependence(Model):
    mean_correlation: Figure
    participation_ratio: float
    participation_ratio_if_independent: float = Field(description="What sampling noise alone would leave of it.")
    largest_eigenvalue: float
    marchenko_pastur_bound: float
    factors_above_bound: int
    kish_n_eff: float = Field(description="A description only: as a discount on trials it passes far too much noise.")


class Window(Model):
    start: Label
    end: Label
    sharpe: Figure
    profit_share: Figure
    rank: int = Field(description="Among all variants in this window; 1 is best.")


class EdgeWindow(Model):
    start: Label
    end: Label
    profit_share: float
    sharpe_inside: Figure
    sharpe_elsewhere: Figure


class Step(Model):
    """In annual Sharpe ratios."""

    tries: int
    best: float
    noise_low: float = Field(description="5th percentile of the best, with steps of these sizes taken on noise.")
    noise_high: float = Field(description="The 95th.")


class Course(Model):
    climbed: bool = Field(description="Tries were seen to build on the best before them.")
    n_kept: int = Field(description="Tries that were the best so far.")
    last_holding_water: str | None = Field(description="The last of those that is beyond the luck of the search.")
    last_holding_water_try: int | None
    rests_on: str | None = Field(description="The try whose evidence carries the selected one.")
    n_changed_nothing: int = Field(description="Tries with the returns of an earlier one, but for leverage.")
    changed_nothing: list[str]
    steps: list[Step]


class RunnerUp(Model):
    name: str
    sharpe_gap: float
    t_stat: Figure
    p_value: Figure = Field(description="Two-sided and paired, with no charge for the search.")


class Neighbours(Model):
    names: list[str]
    median_sharpe: float
    lowest_sharpe: float
    nearly_as_good: bool


class SweepResult(EvidenceResult):
    paged: ClassVar[tuple[str, ...]] = ("survivors",)

    verdict: SweepVerdict
    p_value: Figure = Field(None, description="That a fixed list of this many worthless trials does as well.")
    best: str | None = Field(None, description="Highest Sharpe among the survivors, or among all if there is none.")
    selected: str | None = Field(None, description="The variant that the verdict is about.")
    selected_p_value: Figure = None
    sharpe: Figure = Field(None, description="Of the selected variant.")
    t_stat: Figure = None
    deflated_sharpe: Figure = Field(None, description="Of the selected variant, for a fixed list.")
    pbo: Figure = Field(None, description="Probability of backtest overfitting.")
    n_variants: int
    n_untestable: int = Field(description="Variants that are constant or hardly ever trade.")
    effective_trials: Figure = Field(None, description="Independent trials that the variants given amount to.")
    trials: int | None = Field(description="A lower bound: the variants given, or a larger count in force.")
    trials_charged: int | None = None
    search: Search | None = None
    best_case: bool = Field(
        description="No count was stated, so the variants given are taken to be all that was tried."
    )
    fails_at_trials: int | None = Field(None, description="Smallest fixed list in which it would have no edge.")
    n_obs: int
    periods_per_year: float
    n_survivors: int = 0
    reality_check_p_value: Figure = Field(None, description="With hopeless variants counted in full.")
    resamples: int
    block_length: int | None = None
    edge_window: EdgeWindow | None = Field(None, description="Set when the edge lives in one stretch of the record.")
    course: Course | None = Field(None, description="The variants as tries, in order.")
    runner_up: RunnerUp | None = None
    neighbours: Neighbours | None = Field(None, description="In a grid, read from the numbers in the names.")
    windows: list[Window] = Field(default_factory=list)
    overfitting: Overfitting | None = None
    dependence: Dependence | None = None
    survivors: list[Variant] = Field(default_factory=list)
    reading: Reading | None = None
    benchmark_reading: Reading | None = None

    def markdown_for(self, field: str) -> list[str] | None:
        if field in ("search", "course"):
            return []  # The summary and the caveats tell of them.
        value = getattr(self, field)
        return [escape_markdown(value.describe())] if isinstance(value, Reading) else None
