"""What the trade log audit reports, beside the returns audit of its daily series. Money is in the log's currency."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.servers.time.returns.result import ReturnsResult
from holdwater.shared.schemas.base import Figure, Model
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.text import escape_markdown

Problem = Literal["outside_range", "far_from_close", "no_session", "dead_price"]


class TickerProfit(Model):
    ticker: str
    pnl: float = Field(description="Including open positions, where there are prices.")
    share: Figure = Field(description="Of the whole profit. Null if there is none.")
    n_trades: int
    open_quantity: float


class SurvivorshipHint(Model):
    kind: Literal["reused_symbol", "before_first_price", "no_name_leaves"]
    ticker: str | None = None
    detail: Prose
    counts: bool = Field(True, description="Whether it keeps the verdict from passing.")


class SuspectFill(Model):
    row: int
    date: str
    ticker: str
    side: Literal["buy", "sell"]
    price: float
    low: float | None
    high: float | None
    distance: float | None = Field(description="How far outside, as a fraction of the nearer bound.")
    problem: Problem


class TradeLogResult(ReturnsResult):
    paged: ClassVar[tuple[str, ...]] = ("suspect_fills", "survivorship", "by_ticker")

    total_pnl: float = Field(description="Realised, after the fees of the quantity that was closed.")
    n_trades: int = Field(description="Closed trades: round trips as listed, or else orders that reduced a position.")
    gross_pnl: float = Field(description="Realised, before the fees that the log lists.")
    total_fees: float = Field(description="All that the log lists, those of open positions too.")
    unrealised_pnl: float | None = Field(description="Of open positions at their last price. Null without one.")
    reconciled: bool | None = Field(description="With the log's own amounts or totals. Null if it states none.")
    n_fills: int
    n_round_trips: int = Field(description="Times that a position went from flat to flat.")
    n_open_positions: int
    n_tickers: int
    win_rate: Figure = Field(description="Share of closed trades that made money.")
    currency: str | None
    initial_capital: float
    capital_basis: Literal["stated", "from_export", "assumed"]
    worst_drawdown: Figure = Field(description="With each bar's worst price. max_drawdown is by daily closes.")
    marked_daily: bool = Field(description="Every position had a price on every day that it was held.")
    fills_checked: int = Field(description="Fills compared with their day's prices.")
    fills_outside_prices: int
    top_ticker_share: Figure = Field(description="The best ticker's share of the profit.")
    agrees_with_returns: bool | None = Field(description="With the audit's returns. Null if it holds none.")
    suspect_fills: list[SuspectFill]
    survivorship: list[SurvivorshipHint]
    by_ticker: list[TickerProfit] = Field(description="Largest profit or loss first.")

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "survivorship":
            return [f"- {escape_markdown(hint.detail)}" for hint in self.survivorship]
        return super().markdown_for(field)
