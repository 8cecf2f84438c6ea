"""Arguments and result of audit_signal."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.servers.inputs.market.rows import MarketArgs
from holdwater.shared.schemas.base import EvidenceResult, Figure, Model, Page
from holdwater.shared.schemas.prose import Label, Prose
from holdwater.shared.tables import Reading
from holdwater.shared.text import escape_markdown
from holdwater.shared.toolkit.render import table


class SignalArgs(MarketArgs):
    asset_field: str | None = None
    horizons: list[str | int] = Field(
        default_factory=list, max_length=12, description='Durations ("6h", "5d") or bars ("12").'
    )
    gap: int = Field(default=2, ge=0, le=10**9, description="Quiet rows allowed in an episode.")
    min_episodes: int = Field(default=5, ge=2, description="Thinner cells are excluded.")
    self_check: bool = True
    seed: int = Field(default=0, ge=0, description="For the self-check only.")
    page: Page = 1


class Cell(Model):
    """One horizon and side. Returns are fractions."""

    horizon: Label
    side: Literal["high", "low"]
    tested: bool
    excluded_because: Prose | None = None
    n_firings: int
    n_episodes: int
    mean_return: Figure = Field(default=None, description="Mean forward return after a firing.")
    drift: Figure = Field(default=None, description="Mean forward return of all rows.")
    excess_return: Figure = None
    naive_t: Figure = Field(default=None, description="Counts every firing as independent.")
    naive_p: Figure = None
    episode_excess_return: Figure = None
    episode_t: Figure = Field(default=None, description="Counts every episode as independent.")
    episode_p: Figure = None
    bh_p: Figure = None
    bonferroni_p: Figure = None
    detectable_d: Figure = Field(default=None, description="In standard deviations of an episode's excess return.")
    calibrated_z: Figure = None
    calibrated_p: Figure = Field(default=None, description="Corrected over the tested cells.")
    detectable_return: Figure = Field(default=None, description="Excess that the calibrated test finds 4 times in 5.")


class Coefficients(Model):
    """Means over dates of the correlation across assets. The errors allow for overlapping windows."""

    horizon: Label
    period: str
    n_dates: int
    ic: Figure = None
    ic_error: Figure = None
    icir: Figure = Field(default=None, description="Mean over standard deviation, not annualised.")
    rank_ic: Figure = None
    rank_ic_error: Figure = None
    rank_icir: Figure = None


class HorizonCoefficients(Coefficients):
    calibrated_z: Figure = None
    calibrated_p: Figure = Field(default=None, description="Corrected over the tested horizons.")


class PlantedLeak(Model):
    strength: float = Field(description="Correlation of the planted signal with the future return, about.")
    p_value: Figure


class SelfCheck(Model):
    passed: bool
    leak_detected_at: float | None = Field(description="The weakest planted leak that turned the verdict.")
    planted: list[PlantedLeak]
    shuffles: int
    shuffles_passed: int
    sign_flip_unchanged: bool
    failures: list[Prose]


STAGES = {
    "Forward returns and drift removal": ("n_firings", "mean_return", "drift", "excess_return"),
    "Episodes": ("n_episodes", "naive_t", "naive_p", "episode_excess_return", "episode_t", "episode_p"),
    "Corrections and detectable effect": ("bh_p", "bonferroni_p", "detectable_d", "excluded_because"),
    "Calibrated test, which gives the verdict": ("calibrated_z", "calibrated_p", "detectable_return"),
}


class SignalResult(EvidenceResult):
    paged: ClassVar[tuple[str, ...]] = ("ic_by_period",)

    verdict: Literal["survives", "no_edge", "inconclusive"]
    p_value: Figure = Field(description="From the calibrated test, corrected over cells.")
    n_episodes: int = 0
    n_episodes_high: int = 0
    n_episodes_low: int = 0
    n_firings: int = 0
    n_rows: int
    n_assets: int = Field(default=1, description="A panel has ic and ic_by_period, and no firings or cells.")
    n_cells_tested: int
    n_cells_excluded: int
    best_cell: str | None = None
    delayed_p_value: Figure = Field(default=None, description="If every position is taken one row late.")
    min_episode_p: Figure = None
    n_bh_survivors: int = 0
    n_bonferroni_survivors: int = 0
    detectable_d: Figure = Field(default=None, description="In the tested cell with the fewest episodes.")
    firing_rule: str
    cells: list[Cell] = Field(default_factory=list)
    ic: list[HorizonCoefficients] = Field(default_factory=list)
    ic_by_period: list[Coefficients] = Field(default_factory=list)
    self_check: SelfCheck | None = None
    reading: Reading

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "reading":
            return [escape_markdown(self.reading.describe())]
        if field == "self_check" and self.self_check:
            curve = table([dict(each) for each in self.self_check.planted])
            rest = {key: value for key, value in self.self_check if key != "planted" and value != []}
            return [*table([rest]), "", "Planted leaks:", "", *curve]
        if self.n_assets > 1 and field.startswith(("n_episodes", "n_firings", "n_bh", "n_bonferroni")):
            return []
        if field != "cells":
            return None
        lines = []
        for title, columns in STAGES.items():
            rows = [{key: getattr(cell, key) for key in ("horizon", "side", *columns)} for cell in self.cells]
            lines += ["", f"{title}:", "", *table(rows)]
        return lines
