"""Live fills against the frozen code's trades, and where the difference in profit comes from."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from holdwater.servers.time.live.models import Difference, Execution, Gap
from holdwater.servers.time.live.placing import by_price, no_names, on_the_data_clock, points_of, tickers_of
from holdwater.servers.time.live.plans import NoModelError, Plan
from holdwater.shared.i18n import say
from holdwater.shared.running.data.columns import DAY, Floats, Ints
from holdwater.shared.series import Series

# A fill this many bars from a trade of the same side is that trade, made early or late.
FARTHEST_BARS = 3
LAGS = sorted(range(-FARTHEST_BARS, FARTHEST_BARS + 1), key=lambda each: (abs(each), -each))
# Sizes may differ by these multiples. Like sizes are paired first, and a token fill stands for no trade.
SIZES = (1.5, 10.0)
# As shares of the asset's usual position. A smaller trade is never counted, and a larger one always is.
SMALLEST_TRADE, LARGEST_DRIFT = 0.05, 0.25
# A fill this far from the script's price is of another asset, or of one side of a split.
ANOTHER_PRICE = 0.2


@dataclass(frozen=True)
class Matched:
    execution: Execution
    differences: list[Difference]
    # For each trade in an asset that the backtest has prices for: its value, and the share of that lost to slippage.
    values: Floats
    slippage: Floats
    # The account's, if its capital is known and every fill has prices.
    returns: Series | None
    too_recent: int
    off_the_market: int
    # The least and the most that the account was worth, over its capital.
    growth: tuple[float, float]
    # In nanoseconds, what was added to the fills' times.
    shift: int
    is_rough: bool


@dataclass
class _Tally:
    money: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    counts: Counter[str] = field(default_factory=Counter)
    differences: list[Difference] = field(default_factory=list)
    # Of each matched trade, its size over the planned one.
    sizes: list[float] = field(default_factory=list)
    # The value that was not traded as planned.
    misfit: float = 0.0


class _Asset:
    """One asset's fills on the points of its plan. `units` are shares, or contracts times their size."""

    def __init__(self, plan: Plan, fills: pl.DataFrame, times: Ints, span: tuple[int, int]) -> None:
        self.plan, self.name = plan, fills["ticker"][0] if len(fills) and fills["ticker"][0] else plan.bars.asset
        self.units, self.paid, self.fees = (fills[name].to_numpy() for name in ("units", "price", "fee"))
        self.points = points_of(plan, times, self.units)
        ends = (
            np.searchsorted(plan.times + plan.bars.length // 2, span[0]),
            np.searchsorted(plan.times, span[1], "right"),
        )
        self.first = int(self.points.min(initial=ends[0]))
        self.end = int((self.points + 1).max(initial=ends[1]))
        self.traded = self._summed(self.units)
        self.traded[np.abs(self.traded) < 1e-9 * np.abs(self.units).max(initial=0)] = 0
        # The script's own capital as the record starts, where it holds numbers of units.
        self.own_capital = None if plan.equity is None else float(plan.equity[min(self.first, len(plan.held) - 1)])
        self.slips = self.units * (self.paid - plan.prices[self.points])

    def _summed(self, amounts: Floats) -> Floats:
        return np.bincount(self.points, amounts, len(self.plan.held)).astype(float)

    def planned(self, from_flat: bool) -> tuple[Floats, float]:
        """Units per unit of capital, and the usual position. One is left alone while its weight stays the same."""
        held, prices = self.plan.held, self.plan.prices
        is_set = np.abs(np.diff(held, prepend=0.0)) > 1e-9 * np.abs(held).max()
        is_set[: self.first] = True
        is_set[self.first : self.first + from_flat] = True
        units = held / (self.own_capital or prices)
        units = units[np.maximum.accumulate(np.where(is_set, np.arange(len(held)), 0))]
        recent = np.abs(units[self.first : self.end] if units[self.first : self.end].any() else units)
        units[: self.first] *= not from_flat
        trades = np.diff(units, prepend=0.0)
        trades[: self.first] = trades[self.end :] = 0
        return trades, float(recent[recent != 0].mean()) if recent.any() else 0.0

    def pairs(self, planned: Floats, sizes: tuple[float, ...] = SIZES) -> dict[int, int]:
        """The live point of each planned one: the same first, then the nearest, and late before early."""
        found: dict[int, int] = {}
        free = set(np.flatnonzero(self.traded).tolist())
        for most, lag in ((most, lag) for most in sizes for lag in LAGS):
            for at in np.flatnonzero(planned).tolist():
                if at not in found and at + lag in free and 1 / most < self.traded[at + lag] / planned[at] < most:
                    found[at] = at + lag
                    free.remove(at + lag)
        return found

    def tally(self, capital: float, from_flat: bool) -> _Tally:
        planned, usual = (capital * each for each in self.planned(from_flat))
        assert isinstance(planned, np.ndarray)
        prices, last, tally, pairs = self.plan.prices, self.plan.bars.closes[-1], _Tally(), self.pairs(planned)
        # Keeping a weight from drifting is no trade of its own, unless the code's own trades are as small.
        typical = float(np.median(np.abs(planned[planned != 0]))) if planned.any() else np.inf
        counted = min(max(typical / 2, SMALLEST_TRADE * usual), LARGEST_DRIFT * usual)

        def differs(kind: str, at: int, units: float, effect: float) -> None:
            stamp = np.datetime64(int(self.plan.bars.times[self.plan.rows[at]]), "ns")
            date = str(stamp.astype("M8[s]" if self.plan.bars.length else "M8[D]"))
            row = {"kind": kind, "date": date, "ticker": self.name[:60], "quantity": units, "effect": effect}
            tally.differences.append(Difference.model_validate(row))

        for at, live in pairs.items():
            tally.money["sizing"] += (self.traded[live] - planned[at]) * (last - prices[live])
            tally.money["timing"] += (effect := planned[at] * (prices[at] - prices[live]))
            tally.misfit += (abs(self.traded[live] - planned[at]) + 0.1 * abs(planned[at] * (live - at))) * prices[at]
            if max(abs(planned[at]), abs(self.traded[live])) >= counted:
                tally.counts["matched"] += 1
                tally.sizes.append(self.traded[live] / planned[at])
                if live != at:
                    differs("late" if live > at else "early", live, self.traded[live], effect)
        for kind, units, sign, taken in (("missed", planned, -1, pairs), ("extra", self.traded, 1, {*pairs.values()})):
            for at in (each for each in np.flatnonzero(units).tolist() if each not in taken):
                is_counted = abs(units[at]) >= counted
                tally.money[kind if is_counted else "sizing"] += (effect := sign * units[at] * (last - prices[at]))
                tally.misfit += abs(units[at]) * prices[at]
                if is_counted:
                    tally.counts[kind] += 1
                    differs(kind, at, units[at], effect)
        tally.money["slippage"] -= float(self.slips.sum())
        # A purchase and a sale at one point net to nothing, and are a round trip that the code did not make.
        gross, slips = self._summed(np.abs(self.units)), self._summed(self.slips)
        for at in np.flatnonzero((gross - np.abs(self.traded)) / 2 > max(counted, 1e-6 * gross.max())).tolist():
            effect = -slips[at] * (1 - abs(self.traded[at]) / gross[at])
            tally.counts["extra"] += 1
            tally.money["extra"] += effect
            tally.money["slippage"] -= effect
            differs("extra", at, (gross[at] - abs(self.traded[at])) / 2, effect)
        tally.money["fees"] -= float(self.fees.sum())
        return tally

    def slippage(self) -> tuple[Floats, Floats]:
        """By point and side, since the parts of one order share their luck."""
        groups = np.unique(2 * self.points + (self.units > 0), return_inverse=True)[1]
        values = np.bincount(groups, np.abs(self.units) * self.plan.prices[self.points]).astype(float)
        return values, np.bincount(groups, self.slips) / values

    def profits(self) -> Floats:
        """By point, at its bar's close, of an account that starts flat."""
        closes = self.plan.bars.closes[self.plan.rows]
        costs = self._summed(self.units * (self.paid - closes[self.points]) + self.fees)
        return np.asarray(np.append(0, self.traded.cumsum()[:-1] * np.diff(closes)) - costs)


def match(plans: list[Plan], fills: pl.DataFrame, until: int | None, capital: float | None) -> Matched:
    """`fills` has `time`, `ticker`, `units`, `price` and `fee`. The record goes on at least `until` that day."""
    tickers = tickers_of(plans, names := fills["ticker"].unique(maintain_order=True).to_list())
    if not any(tickers):
        if len(plans) > 1:
            raise no_names(plans, names)
        tickers = by_price(plans[0], fills)
    own = [fills.filter(pl.col("ticker").is_in(each)) for each in tickers]
    strangers = fills.filter(~pl.col("ticker").is_in([each for one in tickers for each in one]))
    times, shift = on_the_data_clock(plans, own)
    known_until = max(int(each.times[-1]) + (each.bars.length // 2 or DAY - 1) for each in plans)
    every = np.concatenate(times)
    if every.min() > known_until:
        day = str(np.datetime64(known_until // DAY, "D"))
        cause = say("the script's positions end on {day}, before the first fill", day=day)
        raise NoModelError(cause, say("Add the live dates to its data. If it downloads them, allow the network."))
    is_daily = not any(each.bars.length for each in plans)
    ends = [int(every.min()) // DAY * DAY if is_daily else int(every.min()), int(every.max())]
    ends += [max((until + 1) * DAY - 1, ends[0])] if until else []
    assets = [
        _Asset(plan, rows.filter(stamps <= known_until), stamps[stamps <= known_until], (min(ends), max(ends)))
        for plan, rows, stamps in zip(plans, own, times, strict=True)
    ]
    used = _capital(assets, capital)
    # The account may have started flat, or have held the position already. The fills say which.
    both = [(each.tally(used, True), each.tally(used, False)) for each in assets]
    tallies = [*(min(each, key=lambda one: one.misfit) for each in both), _of_other_assets(strangers)]
    money = {part: sum(each.money[part] for each in tallies) for part in Gap.model_fields if part != "total"}
    counts = {kind: sum(each.counts[kind] for each in tallies) for kind in ("matched", "missed", "extra")}
    sizes = [size for each in tallies for size in each.sizes]
    execution = Execution(
        expected=counts["matched"] + counts["missed"],
        **counts,
        capital=used,
        capital_basis="stated" if capital else "inferred",
        size=float(np.median(sizes)) if sizes and capital else None,
        gap=Gap(total=sum(money.values()), **money),
    )
    values, slippage = (np.concatenate(each) for each in zip(*(one.slippage() for one in assets), strict=True))
    is_priced, returns = np.abs(slippage) < ANOTHER_PRICE, _returns(assets, capital or used)
    growth = np.cumprod(1 + np.append(0, returns.values if returns else ()))
    is_whole = strangers.is_empty() and is_priced.all() and all(flat.misfit <= held.misfit for flat, held in both)
    return Matched(
        execution=execution,
        differences=sorted((one for each in tallies for one in each.differences), key=lambda each: each.effect or 0),
        values=values[is_priced],
        slippage=slippage[is_priced],
        returns=returns if capital and is_whole else None,
        too_recent=int((every > known_until).sum()),
        off_the_market=int((~is_priced).sum()),
        growth=(float(growth.min()), float(growth.max())),
        shift=shift,
        is_rough=any(each.is_rough for each in plans),
    )


def _capital(assets: list[_Asset], stated: float | None) -> float:
    """Unless it is stated, the one at which the matched trades have the planned size."""
    rows = [
        (each.traded[live] / planned[at], abs(each.traded[live]) * each.plan.prices[live])
        for each in assets
        for planned, _ in [each.planned(from_flat=True)]
        for at, live in each.pairs(planned, (1e18,)).items()
    ]
    if not rows:
        return stated or max(float(np.abs(each.units * each.paid).max(initial=0)) for each in assets)
    ratios, values = np.array(rows).T
    fitting = float(np.quantile(ratios, 0.5, weights=values, method="inverted_cdf"))
    # A script that trades a fixed number of shares has the same trades, whatever the account's capital.
    own = next(
        (each.own_capital for each in assets if each.own_capital and abs(fitting / each.own_capital - 1) < 0.01), 0
    )
    return (own or stated) if stated else fitting


def _of_other_assets(fills: pl.DataFrame) -> _Tally:
    """The backtest has no price for these, so each is valued at its last fill."""
    tally = _Tally()
    effect = pl.col("units") * (pl.col("price").last().over("ticker") - pl.col("price"))
    days = fills.with_columns(effect=effect).group_by("ticker", pl.col("time") // DAY, maintain_order=True)
    for ticker, day, units, amount in days.agg(pl.col("units", "effect").sum()).iter_rows():
        date = str(np.datetime64(day, "D"))
        tally.counts["extra"] += 1
        tally.money["extra"] += amount
        tally.differences.append(Difference(kind="extra", date=date, ticker=ticker[:60], quantity=units, effect=amount))
    tally.money["fees"] -= float(fills["fee"].sum())
    return tally


def _returns(assets: list[_Asset], capital: float) -> Series | None:
    days = np.concatenate([each.plan.days[each.first : each.end] for each in assets])
    days, rows = np.unique(days, return_inverse=True)
    profits = np.bincount(rows, np.concatenate([each.profits()[each.first : each.end] for each in assets]))
    equity = capital + np.append(0, profits.cumsum()[:-1])
    return Series(profits / equity, days.astype("M8[D]")) if len(days) and (equity > 0).all() else None
