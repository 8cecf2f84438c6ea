"""The arguments of a returns audit. Tools that run one as a step subclass `ReturnsSettings`."""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from holdwater.shared.schemas.base import Data, EvidenceArgs
from holdwater.shared.schemas.trials import SearchStyle, TrialGrid, Trials
from holdwater.shared.tables import DateOrder, InputKind, Units

NumberOrData = Annotated[Any, WithJsonSchema({"type": ["number", "string"]})]
CostsBps = Annotated[float | None, Field(ge=0, le=10_000, description="One-way. Default 10.")]
RiskFreeRate = Annotated[float, Field(description="Annual: 0.04 is 4% a year.")]


class ReturnsSettings(EvidenceArgs):
    trials: Trials = None
    trial_grid: TrialGrid = None
    search: SearchStyle = None
    benchmark: Data = Field(None, description="Market returns or prices: column, path or content.")
    turnover: NumberOrData = Field(None, description="One-way a period (1 = all capital): number, column, path.")
    positions: Data = Field(None, description="Weights held, in place of turnover.")
    costs_bps: CostsBps = None
    returns_are_net: bool = Field(False, description="Costs already deducted.")
    column: str | None = None
    freq: str | float | None = Field(None, description="If undated: daily, weekly, monthly or periods a year.")
    units: Units | None = None
    input_kind: InputKind | None = None
    date_order: DateOrder | None = None
    risk_free_rate: RiskFreeRate = 0
    trials_sr_variance: float | None = Field(None, ge=0, le=1e6, description="Of the trials' annual Sharpes.")


class _Returns(EvidenceArgs):
    returns: Data = Field(description="Path or content of returns or an equity curve.")


class ReturnsArgs(ReturnsSettings, _Returns):
    """`returns` is listed first."""
