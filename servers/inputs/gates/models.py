"""Arguments and result of audit_gate."""

from typing import Literal

from pydantic import Field

from holdwater.servers.inputs.market.rows import MarketArgs
from holdwater.shared.schemas.base import Data, EvidenceResult, Figure
from holdwater.shared.tables import Reading
from holdwater.shared.text import escape_markdown

SideRule = Literal["contrarian", "momentum", "long", "short"]
Cause = Literal[
    "tested", "never_trips", "always_trips", "too_few_trades", "poor_coverage", "sides_disagree", "off_signal"
]


class GateArgs(MarketArgs):
    decisions: Data = Field(description="Log of blocked trades, or of all.")
    decision_time_field: str | None = None
    side_field: str | None = None
    blocked_field: str | None = None
    long_words: list[str] = Field(default_factory=list, description="Unusual side spellings.")
    short_words: list[str] = Field(default_factory=list)
    leverage: float = Field(default=2, gt=0, le=10**9)
    fee: float = Field(default=0.24, ge=0, description="Round trip, percent.")
    horizon: str | int | None = Field(default=None, description='Duration or bars. Default "30m".')
    side_rule: SideRule = "contrarian"
    seed: int = Field(default=0, ge=0)


class GateResult(EvidenceResult):
    verdict: Literal["selective", "not_selective", "inconclusive"]
    cause: Cause
    units: Literal["percent"] = "percent"
    gate_mean: Figure = Field(default=None, description="Mean PnL of the blocked trades, in percent.")
    random_mean: Figure = Field(default=None, description="Mean PnL of a random pick of the candidates.")
    allowed_mean: Figure = None
    percentile: Figure = Field(default=None, description="0 to 100; selective under 5. The higher of the next two.")
    shift_percentile: Figure = Field(default=None, description="Among the same vetoes slid along the candidates.")
    exposure_percentile: Figure = Field(default=None, description="From the variance of the trades' own rows.")
    naive_percentile: Figure = Field(default=None, description="Among independent draws, which ignore clustering.")
    all_rows_mean: Figure = Field(default=None, description="Of the blocked trades' sides, entered on any row.")
    all_rows_percentile: Figure = Field(default=None, description="Among the same vetoes slid along all rows.")
    p_value: Figure = None
    detectable_difference: Figure = Field(default=None, description="Shortfall of gate_mean found 4 times in 5.")
    n_logged_blocks: int
    n_blocks: int = Field(description="Blocks that were resolved and could be priced.")
    n_unresolved: int
    n_candidates: int
    n_veto_runs: int
    block_rate: Figure
    coverage: Figure
    candidates: str
    pnl_formula: str
    reading: Reading
    decisions_reading: Reading | None

    def markdown_for(self, field: str) -> list[str] | None:
        value = getattr(self, field)
        return [escape_markdown(value.describe())] if isinstance(value, Reading) else None
