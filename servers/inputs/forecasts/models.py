"""Arguments and result of audit_forecasts. Lifts and errors are in percentage points; rates are fractions."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.shared.schemas.base import Data, EvidenceArgs, EvidenceResult, Figure, Model, Page
from holdwater.shared.schemas.prose import Label, Prose
from holdwater.shared.tables import DateOrder, Reading
from holdwater.shared.text import escape_markdown
from holdwater.shared.toolkit.render import table


class ForecastArgs(EvidenceArgs):
    claims: Data = Field(description="Path or content, a row per claim.")
    prices: Data = Field(default=None, description="History to score claims and measure chance on.")
    by: list[str] | str = Field(default_factory=list, description="More columns to split by.")
    rule_field: str | None = None
    date_order: DateOrder | None = None
    page: Page = 1


class Lift(Model):
    n_claims: int
    n_effective: float = Field(description="Independent claims that would carry as much evidence.")
    hit_rate: float
    chance: float
    lift: float = Field(description="Hit rate less chance, in percentage points.")
    standard_error: float


class RuleLift(Lift):
    rule: str
    finding: Literal["survives", "no_edge", "no_more_than_stratum", "too_few_peers", "too_few_claims"]
    p_value: Figure = Field(description="One-sided, for this rule alone.")
    corrected_p: Figure = Field(description="Holm's correction over the rules tested.")
    stratum_lift: Figure = Field(description="Lift of other rules' claims with the same role, horizon and state.")
    stratum_p: Figure = Field(default=None, description="One-sided, against those claims.")


class StratumLift(Lift):
    by: str
    value: str


class HalfCheck(Model):
    """The chance model, fitted on one half of a ticker's history and tried on the other."""

    ticker: str
    kind: str
    role: str
    horizon: int
    fitted_on: Literal["first half", "second half"]
    predicted: float
    observed: float
    error: float
    standard_error: float
    agrees: bool


class Flag(Model):
    code: Literal[
        "errors_cancel", "no_more_than_stratum", "chance_model_unstable", "overlap_unknown", "poor_coverage",
        "stated_outcomes_differ",
    ]  # fmt: skip
    message: Prose


class ScoredClaim(Model):
    place: Label
    rule: str
    role: str
    horizon: Label
    state: str
    outcome: bool | None
    chance: Figure
    left_out_because: Prose | None
    testable_horizon: int | None = Field(default=None, description="Bars at which an untestable claim could be tested.")
    testable_move: Figure = Field(default=None, description="Or the move, or distance to its level, as a fraction.")


class ForecastResult(EvidenceResult):
    paged: ClassVar[tuple[str, ...]] = ("rules", "strata", "claims")

    verdict: Literal["survives", "no_edge", "inconclusive"]
    p_value: Figure = Field(default=None, description="The best rule's, corrected over rules.")
    lift: Figure = Field(default=None, description="Pooled over all testable claims, in percentage points.")
    standard_error: Figure = None
    hit_rate: Figure = None
    chance: Figure = None
    n_claims: int
    n_tested: int
    n_untestable: int = Field(description="Claims that chance passes more than half the time.")
    n_unscored: int = Field(description="Claims with no outcome or no chance.")
    n_measured: int = Field(description="Claims whose outcome and chance come from prices.")
    n_rules: int
    flags: list[Flag] = Field(default_factory=list)
    rules: list[RuleLift] = Field(default_factory=list)
    strata: list[StratumLift] = Field(default_factory=list)
    chance_validation: list[HalfCheck] = Field(default_factory=list)
    claims: list[ScoredClaim] = Field(description="The first claims as scored, those left out leading.")
    reading: Reading
    prices_reading: Reading | None = None

    def markdown_for(self, field: str) -> list[str] | None:
        value = getattr(self, field)
        if field in ("rules", "strata"):
            names = {"rule", "finding", "by", "value"}
            rows = (sorted(each, key=lambda pair: pair[0] not in names) for each in value)
            return table([dict(row) for row in rows])
        if field == "flags":
            return [f"- {flag.code}: {escape_markdown(flag.message)}" for flag in self.flags]
        return [escape_markdown(value.describe())] if isinstance(value, Reading) else None
