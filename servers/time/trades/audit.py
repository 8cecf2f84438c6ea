"""The trade log audit: read the log, build its daily returns, and judge both."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from holdwater.servers.time.returns.arguments import RiskFreeRate
from holdwater.servers.time.returns.judge import Terms, judge_returns
from holdwater.servers.time.returns.result import Flag
from holdwater.servers.time.trades import flags as rules
from holdwater.servers.time.trades.account import Account, account_of
from holdwater.servers.time.trades.fill_checks import FillReview, review_fills
from holdwater.servers.time.trades.ledger import Ledger, keep_ledger
from holdwater.servers.time.trades.marking import Marked, bars_by_ticker, mark
from holdwater.servers.time.trades.reconcile import reconcile
from holdwater.servers.time.trades.result import SurvivorshipHint, TickerProfit, TradeLogResult
from holdwater.servers.time.trades.splits import in_todays_shares
from holdwater.servers.time.trades.survivorship import survivorship_hints
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import Data, EvidenceArgs, Page
from holdwater.shared.schemas.evidence import Evidence, fingerprint
from holdwater.shared.schemas.trials import SearchStyle, TrialGrid, Trials, TrialsInForce
from holdwater.shared.series import Series
from holdwater.shared.session.agreement import disagreement
from holdwater.shared.tables import DateOrder, Returns, TradeLog, read_prices, read_trades
from holdwater.shared.tables.names import listed
from holdwater.shared.text import UNTRUSTED, counted, quote

# Costs under this share of the value traded do not make a log net of costs.
LEAST_REAL_COST = 0.5e-4


class TradeLogArgs(EvidenceArgs):
    trades: Data = Field(description="Path or content.")
    prices: Data = Field(None, description="Daily closes or OHLC by ticker; path or content.")
    initial_capital: float | None = Field(None, gt=0)
    benchmark: Data = Field(None, description="Returns or prices.")
    trials: Trials = None
    trial_grid: TrialGrid = None
    search: SearchStyle = None
    costs_bps: float | None = Field(None, ge=0, le=10_000, description="One-way, on top of fees. 10 if no fees.")
    fixed_universe: bool = Field(False, description="Per the user: tickers fixed in advance.")
    risk_free_rate: RiskFreeRate = 0
    date_order: DateOrder | None = None
    page: Page = 1


@dataclass(frozen=True)
class Audited:
    result: TradeLogResult
    evidence: Evidence
    series: dict[str, Series]


def audit_trade_log(
    args: TradeLogArgs,
    trials_for: Callable[[Series], TrialsInForce],
    *,
    in_audit: bool = False,
    audited_returns: Series | None = None,
) -> Audited:
    """`trials_for` gives the count in force once the log's series is counted too."""
    log = read_trades(args.trades, "trades", date_order=args.date_order)
    prices = None if args.prices is None else read_prices(args.prices, "prices", date_order=args.date_order)
    readings = {"prices": prices.reading} if prices else {}
    bars = in_todays_shares(log, bars_by_ticker(log.fills["ticker"].unique(maintain_order=True).to_list(), prices))
    ledger = keep_ledger(log)
    differences = reconcile(log, ledger)
    marked = mark(log, ledger, bars)
    if marked.adjusted:
        readings["prices"].notes.append(f"Adjusted prices fit the fills of {listed(marked.adjusted)}, and were used.")
    account = account_of(log, ledger, marked, args.initial_capital)
    returns = Returns.of(account.returns, account.days, None if len(account.days) > 1 else "daily")
    benchmark = None
    if args.benchmark is not None:
        aligned = returns.benchmark(args.benchmark, date_order=args.date_order)
        benchmark, readings["benchmark"] = aligned.values, aligned.reading

    hints, review, tickers = survivorship_hints(marked, prices), review_fills(marked.holdings), _by_ticker(marked)
    for hint in hints:
        hint.counts &= not (args.fixed_universe and hint.kind == "no_name_leaves")
    flags = [
        *rules.marks(marked.holdings),
        *rules.splits(marked.holdings, bars),
        *rules.fills(review, log.row_word),
        *rules.survivorship(hints),
        *rules.concentration(tickers),
        *rules.completeness(log, ledger, account),
        *differences,
    ]
    paid = _cost_paid(ledger, marked)
    terms = Terms(
        benchmark=benchmark,
        turnover=account.turnover,
        costs_bps=args.costs_bps,
        returns_are_net=paid >= LEAST_REAL_COST and not args.costs_bps,
        risk_free_rate=args.risk_free_rate,
        in_audit=in_audit,
        flags=flags,
    )
    trials = trials_for(returns.series())
    shown = judged = judge_returns(returns, trials, terms, "trades")
    cause = None if audited_returns is None else disagreement(audited_returns, returns.series(), loose=True)
    if cause:
        # The evidence leaves this out: the audit checks it anew whenever either side changes.
        shown = judge_returns(returns, trials, replace(terms, flags=[rules.disagreement(cause), *flags]), "trades")

    result = TradeLogResult(
        **(dict(shown.result) | {"reading": log.reading, "other_readings": readings}),
        **_figures(log, ledger, marked, account, flags, review),
        reconciled=False if differences else bool(log.reading.reconciled_with) or None,
        top_ticker_share=max(tickers, key=lambda each: each.pnl).share,
        agrees_with_returns=None if audited_returns is None else cause is None,
        survivorship=hints,
        by_ticker=tickers,
    )
    result.summary = sentences(
        say(
            "{closed_trades} realised {result}.",
            closed_trades=counted(result.n_trades, "closed trade"),
            result=_money(result),
        ),
        result.summary,
    )
    # The returns audit takes a claim of net returns on trust. Here the costs were seen.
    result.caveats = [line for line in result.caveats if "declared net of costs" not in line]
    warnings = [line for reading in (log.reading, *readings.values()) for line in reading.warnings()]
    result.caveats += [*_caveats(args, result, ledger, review, hints, paid), *warnings, UNTRUSTED]
    return Audited(result, _evidence(judged.evidence, ledger, marked, account, result), judged.series)


def _cost_paid(ledger: Ledger, marked: Marked) -> float:
    """Listed fees, and those that a platform's stated profit hides, as a share of the value traded."""
    traded = float(marked.traded.sum())
    return (float(ledger.fills["fee"].sum()) - float(ledger.fills["adjustment"].sum())) / traded if traded else 0.0


def _by_ticker(marked: Marked) -> list[TickerProfit]:
    total = sum(each.pnl for each in marked.holdings)
    return [
        TickerProfit(
            ticker=each.ticker[:60],
            pnl=each.pnl,
            share=each.pnl / total if total > 0 else None,
            n_trades=int(each.fills["ends_trade"].sum()),
            open_quantity=each.position,
        )
        for each in sorted(marked.holdings, key=lambda each: -abs(each.pnl))
    ]


def _figures(
    log: TradeLog, ledger: Ledger, marked: Marked, account: Account, flags: list[Flag], review: FillReview
) -> dict[str, Any]:
    fills = ledger.fills
    trades = fills.with_columns(trade=pl.col("ends_trade").cum_sum().over("ticker", "book"))
    profits = trades.filter(pl.col("trade") > 0).group_by("ticker", "book", "trade").agg(pl.col("realised").sum())
    unrealised = [each.unrealised for each in marked.holdings if each.unrealised is not None]
    all_valued = len(unrealised) == len(marked.holdings) and not log.unsized_open_trades
    return {
        "total_pnl": _tidy(fills["realised"].sum()),
        "n_trades": len(profits),
        "gross_pnl": _tidy(fills["gross"].sum()),
        "total_fees": _tidy(fills["fee"].sum()),
        "unrealised_pnl": _tidy(sum(unrealised)) if all_valued else None,
        "n_fills": int((~fills["carried"]).sum()),
        "n_round_trips": ledger.round_trips,
        "n_open_positions": len(ledger.open_lots) + log.unsized_open_trades,
        "n_tickers": len(marked.holdings),
        "win_rate": (profits["realised"] > 0).mean(),
        "currency": log.currency,
        "initial_capital": account.capital,
        "capital_basis": account.basis,
        "worst_drawdown": account.worst_drawdown,
        "marked_daily": not any(flag.check == "TL04" for flag in flags),
        "fills_checked": review.checked,
        "fills_outside_prices": review.outside,
        "suspect_fills": review.suspects,
    }


def _tidy(total: Any) -> float:
    """A sum of money without the noise in its last binary digits."""
    return float(f"{total:.12g}") + 0.0


def _money(result: TradeLogResult) -> str:
    amount = f"{result.total_pnl:,.2f}" if abs(result.total_pnl) >= 1 else f"{result.total_pnl:.5g}"
    return f"{amount} {result.currency}" if result.currency else amount


def _caveats(
    args: TradeLogArgs,
    result: TradeLogResult,
    ledger: Ledger,
    review: FillReview,
    hints: list[SurvivorshipHint],
    paid: float,
) -> Iterator[str]:
    if result.reconciled is None:
        yield say("The profit is not reconciled: the log states no amount or total that bears it out.")
    if paid >= LEAST_REAL_COST:
        rest = (
            say("costs_bps was charged on top.")
            if args.costs_bps
            else say("Spread and slippage count only if in its prices.")
        )
        yield sentences(
            say("The returns are after the log's own costs, {paid:.3g} bps of the value traded.", paid=paid * 1e4), rest
        )
    if review.checked > review.ranged and not review.ranged:
        yield say("The prices have no highs and lows, so only fills far from the close could be noticed.")
    for ticker, multiplier in list(ledger.multipliers.items())[:5]:
        yield say(
            "From the stated profit, one point of {ticker} is worth {multiplier:g} a unit.",
            ticker=quote(ticker or "the asset", 30),
            multiplier=multiplier,
        )
    for hint in hints:
        if not hint.counts:
            why = (
                say("The universe was stated to be fixed in advance")
                if args.fixed_universe
                else say("That can be chance")
            )
            yield say("TL01: {detail} {why}, so it is not held against the log.", detail=hint.detail, why=why)
    if result.n_tickers == 1:
        yield say("TL02: all the profit is from one ticker. Every other ticker that was tried is a trial.")
    elif result.n_tickers == 2 and (result.top_ticker_share or 0) > 0.8:
        yield say(
            "TL02: one of the two tickers made {top_ticker_share:.0%} of the profit.",
            top_ticker_share=result.top_ticker_share,
        )
    if result.agrees_with_returns:
        yield say("The trades agree with the audit's returns.")
    yield say("Dividends, interest and borrowing costs count only where the log's prices or profit include them.")


def _evidence(evidence: Evidence, ledger: Ledger, marked: Marked, account: Account, result: TradeLogResult) -> Evidence:
    """The capital is a setting, not data: changing it alone does not make a failed log a new one."""
    mistyped = [account.capital] if account.ruined_on is not None else []
    scale = float(np.abs(marked.pnl).max()) or 1.0
    amounts = ledger.fills.select("quantity", "price", "fee").to_numpy().astype(np.float32)
    data = {"fills": fingerprint(amounts.tobytes()), "marked_daily": result.marked_daily}
    basis = fingerprint((np.round(marked.pnl / scale, 7) + 0.0).tobytes(), *mistyped)
    return evidence.model_copy(update={"basis": basis, "data": evidence.data | data})
