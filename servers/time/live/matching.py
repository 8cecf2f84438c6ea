"""Live fills against the frozen code's trades, and where the difference in profit comes from."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from holdwater.servers.time.live.models import Difference, Execution, Gap
from holdwater.servers.time.live.rerun import NETWORK, NoModelError, Plan
from holdwater.shared.series import Series
from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables.names import listed

# A fill this many bars from a trade of the same side is that trade, made early or late.
FARTHEST_BARS = 3
# A smaller change, as a share of the asset's usual weight, is drift that nobody is expected to trade.
SMALLEST_TRADE = 0.05


@dataclass(frozen=True)
class Matched:
    execution: Execution
    differences: list[Difference]
    # For each fill of an asset that the backtest has prices for: its value, and the share of that lost to slippage.
    values: Floats
    slippage: Floats
    # The account's, if its capital is known and every fill has prices.
    returns: Series | None
    too_recent: int
    is_rough: bool


@dataclass
class _Tally:
    money: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    differences: list[Difference] = field(default_factory=list)
    # The value that was not traded as planned.
    misfit: float = 0.0

    def add(self, part: str, amount: float) -> None:
        self.money[part] += amount  # type: ignore[assignment]


class _Asset:
    """One asset's fills on the bars of its plan. `units` are shares, or contracts times their size."""

    def __init__(self, plan: Plan, fills: pl.DataFrame, first_day: int, last_day: int) -> None:
        self.plan, self.name = plan, fills["ticker"][0] if len(fills) and fills["ticker"][0] else plan.asset
        self.first = int(np.searchsorted(plan.days, first_day))
        self.end = int(np.searchsorted(plan.days, last_day, side="right"))
        self.bars = np.searchsorted(plan.days, fills["day"].to_numpy()).clip(0, len(plan.days) - 1)
        self.units, self.paid, self.fees = (fills[name].to_numpy() for name in ("units", "price", "fee"))
        self.traded = np.bincount(self.bars, self.units, len(plan.days))
        self.traded[np.abs(self.traded) < 1e-9 * np.abs(self.units).max(initial=0)] = 0

    def planned(self, from_flat: bool) -> Floats:
        """Units per unit of capital. A position is left alone while its weight stays the same."""
        weights, prices = self.plan.weights, self.plan.prices
        smallest = SMALLEST_TRADE * np.abs(weights[weights != 0]).mean() if weights.any() else np.inf
        weight = 0.0 if from_flat or not self.first else weights[self.first - 1]
        trades, held = np.zeros(len(weights)), weight / prices[max(self.first - 1, 0)]
        for bar in range(self.first, self.end):
            if abs(weights[bar] - weight) >= smallest or (weight and not weights[bar]):
                weight = weights[bar]
                trades[bar], held = weight / prices[bar] - held, weight / prices[bar]
        return trades

    def pairs(self, planned: Floats) -> dict[int, int]:
        """The live bar of each planned one: the same day first, then the nearest, and late before early."""
        found: dict[int, int] = {}
        free = set(np.flatnonzero(self.traded).tolist())
        for lag in sorted(range(-FARTHEST_BARS, FARTHEST_BARS + 1), key=lambda each: (abs(each), -each)):
            for bar in np.flatnonzero(planned).tolist():
                if bar not in found and bar + lag in free and self.traded[bar + lag] * planned[bar] > 0:
                    found[bar] = bar + lag
                    free.remove(bar + lag)
        return found

    def tally(self, capital: float, from_flat: bool) -> _Tally:
        planned, prices, last, tally = (
            capital * self.planned(from_flat),
            self.plan.prices,
            self.plan.last_price,
            _Tally(),
        )
        pairs = self.pairs(planned)

        def differs(kind: str, bar: int, units: float, effect: float) -> None:
            date = str(np.datetime64(int(self.plan.days[bar]), "D"))
            row = {"kind": kind, "date": date, "ticker": self.name[:60], "quantity": units, "effect": effect}
            tally.differences.append(Difference.model_validate(row))

        for bar, live in pairs.items():
            tally.counts["matched"] += 1
            tally.add("sizing", (self.traded[live] - planned[bar]) * (last - prices[live]))
            tally.add("timing", effect := planned[bar] * (prices[bar] - prices[live]))
            tally.misfit += abs(self.traded[live] - planned[bar]) * prices[bar]
            if live != bar:
                differs("late" if live > bar else "early", live, self.traded[live], effect)
        for kind, units, sign, taken in (("missed", planned, -1, pairs), ("extra", self.traded, 1, {*pairs.values()})):
            for bar in (each for each in np.flatnonzero(units).tolist() if each not in taken):
                tally.counts[kind] += 1
                tally.add(kind, effect := sign * units[bar] * (last - prices[bar]))
                tally.misfit += abs(units[bar]) * prices[bar]
                differs(kind, bar, units[bar], effect)
        tally.add("slippage", float(self.units @ (prices[self.bars] - self.paid)))
        tally.add("fees", -float(self.fees.sum()))
        return tally

    def profits(self) -> Floats:
        """By bar, of an account that starts flat."""
        prices = self.plan.prices
        costs = np.bincount(self.bars, self.units * (self.paid - prices[self.bars]) + self.fees, len(prices))
        return np.asarray(np.append(0, self.traded.cumsum()[:-1] * np.diff(prices)) - costs)


def match(plans: list[Plan], fills: pl.DataFrame, span: tuple[int, int], capital: float | None) -> Matched:
    """`fills` has `day`, `ticker`, `units`, `price` and `fee`. `span` is the record's first and last day."""
    known_until = max(int(each.days[-1]) for each in plans)
    recent = fills.filter(pl.col("day") > known_until)
    if len(recent) == len(fills):
        cause = f"the script's positions end on {np.datetime64(known_until, 'D')}, before the first fill"
        raise NoModelError(cause, f"Add the live dates to its data. If it downloads them: {NETWORK}")
    fills = fills.filter(pl.col("day") <= known_until)
    tickers = _tickers(plans, fills["ticker"].unique(maintain_order=True).to_list())
    assets = [
        _Asset(plan, fills.filter(pl.col("ticker").is_in(own)), *span) for plan, own in zip(plans, tickers, strict=True)
    ]
    strangers = fills.filter(~pl.col("ticker").is_in([each for own in tickers for each in own]))
    used = capital or _capital(assets)
    # The account may have started flat, or have held the position already. The fills say which.
    tallies = [min(each.tally(used, True), each.tally(used, False), key=lambda one: one.misfit) for each in assets]
    tallies.append(_of_other_assets(strangers))
    money = {part: sum(each.money[part] for each in tallies) for part in Gap.model_fields if part != "total"}
    counts = {kind: sum(each.counts[kind] for each in tallies) for kind in ("matched", "missed", "extra")}
    execution = Execution(
        expected=counts["matched"] + counts["missed"],
        **counts,
        capital=used,
        capital_basis="stated" if capital else "inferred",
        gap=Gap(total=sum(money.values()), **money),
    )
    return Matched(
        execution,
        sorted((one for each in tallies for one in each.differences), key=lambda each: each.effect or 0),
        np.concatenate([np.abs(each.units) * each.plan.prices[each.bars] for each in assets]),
        np.concatenate([np.sign(each.units) * (each.paid / each.plan.prices[each.bars] - 1) for each in assets]),
        _returns(assets, capital) if capital and strangers.is_empty() and _start_flat(assets, used) else None,
        len(recent),
        any(each.is_rough for each in plans),
    )


def _tickers(plans: list[Plan], tickers: list[str]) -> list[list[str]]:
    """The log's names for each plan's asset."""
    if len(plans) == len(tickers) == 1:
        return [tickers]

    def words(name: str) -> list[str]:
        return re.findall(r"[^\W_]+", name.casefold())

    found: list[list[str]] = [[] for _ in plans]
    for ticker in tickers:
        same = [at for at, plan in enumerate(plans) if "".join(words(plan.asset)) == "".join(words(ticker))]
        same = same or [
            at for at, plan in enumerate(plans) if words(ticker) and {*words(ticker)} <= {*words(plan.asset)}
        ]
        if len(same) == 1:
            found[same[0]].append(ticker)
    if not any(found):
        cause = f"the log trades {listed(tickers)}, and the script {listed([each.asset for each in plans])}"
        raise NoModelError(cause, "Give the tickers the names that they have in the script's data.")
    return found


def _capital(assets: list[_Asset]) -> float:
    """The one at which the matched trades have the planned size, in the median."""
    ratios = [
        each.traded[live] / planned[bar]
        for each in assets
        for planned in [each.planned(from_flat=True)]
        for bar, live in each.pairs(planned).items()
    ]
    return float(np.median(ratios or [max(np.abs(each.units * each.paid).max(initial=0) for each in assets)]))


def _start_flat(assets: list[_Asset], capital: float) -> bool:
    return all(each.tally(capital, True).misfit <= each.tally(capital, False).misfit for each in assets)


def _of_other_assets(fills: pl.DataFrame) -> _Tally:
    """The backtest has no price for these, so each is valued at its last fill."""
    tally = _Tally()
    effect = pl.col("units") * (pl.col("price").last().over("ticker") - pl.col("price"))
    days = fills.with_columns(effect=effect).group_by("ticker", "day", maintain_order=True)
    for ticker, day, units, amount in days.agg(pl.col("units", "effect").sum()).iter_rows():
        date = str(np.datetime64(day, "D"))
        tally.counts["extra"] += 1
        tally.add("extra", amount)
        tally.differences.append(Difference(kind="extra", date=date, ticker=ticker[:60], quantity=units, effect=amount))
    tally.add("fees", -float(fills["fee"].sum()))
    return tally


def _returns(assets: list[_Asset], capital: float) -> Series | None:
    days = np.concatenate([each.plan.days[each.first : each.end] for each in assets])
    days, rows = np.unique(days, return_inverse=True)
    profits = np.bincount(rows, np.concatenate([each.profits()[each.first : each.end] for each in assets]))
    equity = capital + np.append(0, profits.cumsum()[:-1])
    return Series(profits / equity, days.astype("M8[D]")) if len(days) and (equity > 0).all() else None
