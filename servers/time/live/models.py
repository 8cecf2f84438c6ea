"""The arguments and the result of `audit_live`."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.shared.schemas.base import Data, EvidenceArgs, EvidenceResult, Figure, Model
from holdwater.shared.tables import DateOrder, Reading

LiveVerdict = Literal["consistent", "too_early", "diverged"]


class LiveArgs(EvidenceArgs):
    audit_id: str
    returns: Data = Field(None, description="Dated; path or content.")
    trades: Data = Field(None, description="Fills or orders.")
    initial_capital: float | None = Field(None, gt=0)
    allow_network: bool = False
    date_order: DateOrder | None = None


class Band(Model):
    """The 5th, 50th and 95th percentile of records of this length, if the backtest holds."""

    low: Figure
    median: Figure
    high: Figure


class Orders(Model):
    placed: int
    filled: int = Field(description="In whole or in part.")
    cancelled: int = Field(description="Also those rejected, expired or still open.")


class Gap(Model):
    """Live profit less the frozen code's, in money, with open positions at the last price. The parts sum to `total`."""

    total: Figure
    missed: Figure
    extra: Figure
    sizing: Figure = Field(description="Matched trades of another size, as after a partial fill.")
    timing: Figure = Field(description="Matched trades on another bar.")
    slippage: Figure = Field(description="Against the price at which the backtest trades on the bar of the fill.")
    fees: Figure


class Difference(Model):
    kind: Literal["missed", "extra", "early", "late"]
    date: str
    ticker: str
    quantity: Figure
    effect: Figure


class Execution(Model):
    """Trades are netted by ticker and bar."""

    expected: int
    matched: int
    missed: int
    extra: int
    capital: Figure
    capital_basis: Literal["stated", "inferred"]
    size: Figure = Field(None, description="Of the matched trades over the code's, in the median.")
    gap: Gap


class LiveResult(EvidenceResult):
    paged: ClassVar[tuple[str, ...]] = ("differences",)

    verdict: LiveVerdict
    record: int = Field(description="Each change to the strategy starts the next one.")
    backtest: str = Field(description="The evidence that it is held against.")
    start: str | None = None
    end: str | None = None
    n_obs: int = 0
    diverged_on: str | None = None
    e_value: Figure = Field(None, description="The evidence of a change, at its highest. 60 is diverged.")
    live_return: Figure = None
    return_band: Band | None = None
    live_drawdown: Figure = None
    drawdown_band: Band | None = None
    stop_drawdown: Figure = Field(None, description="Stop trading at this drawdown. It widens each year.")
    live_sharpe: Figure = None
    backtest_sharpe: Figure = Field(None, description="After the costs that the audit charged.")
    years_to_confirm: Figure = Field(None, description="Until the record alone has a t of 2, at that Sharpe from now.")
    orders: Orders | None = None
    fees_bps: Figure = None
    slippage_bps: Figure = None
    live_costs_bps: Figure = Field(None, description="Fees and slippage, one way.")
    break_even_bps: Figure = None
    execution: Execution | None = None
    differences: list[Difference] = Field(default_factory=list, description="The costliest first.")
    readings: dict[str, Reading] = Field(default_factory=dict)
