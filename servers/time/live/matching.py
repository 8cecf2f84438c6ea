"""Live fills against the frozen code's trades, and where the difference in profit comes from."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from holdwater.servers.time.live.assets import Asset, Tally
from holdwater.servers.time.live.models import Difference, Execution, Gap
from holdwater.servers.time.live.placing import Placed, place, tickers_of
from holdwater.servers.time.live.plans import NoModelError, Plan
from holdwater.shared.i18n import say
from holdwater.shared.running.data.columns import DAY, Floats
from holdwater.shared.series import Series
from holdwater.shared.tables.names import listed

# A fill this far from the script's price is of another asset, or of one side of a split, and says nothing of costs.
ANOTHER_PRICE = 0.2
NAMES = say("Give the tickers the names that they have in the script's data.")


@dataclass(frozen=True)
class Matched:
    execution: Execution
    differences: list[Difference]
    # For each trade in an asset that the backtest has prices for: its value, and the share of that lost to slippage.
    values: Floats
    slippage: Floats
    # The account's, if its capital is known, it started flat, and every fill has prices.
    returns: Series | None
    too_recent: int
    off_the_market: int
    # Tickers that the script lacks, while some that it trades have no fills.
    unknown: list[str]
    # In nanoseconds, what was added to the fills' times.
    shift: int
    is_rough: bool


def match(plans: list[Plan], fills: pl.DataFrame, until: int | None, capital: float | None) -> Matched:
    """`fills` has `time`, `ticker`, `units`, `price` and `fee`. The record goes on at least `until` that day."""
    if not any(tickers := tickers_of(plans, fills)):
        ours, theirs = listed(fills["ticker"].unique().sort().to_list()), listed([each.bars.asset for each in plans])
        raise NoModelError(say("the log trades {tickers}, and the script {assets}", tickers=ours, assets=theirs), NAMES)
    strangers = fills.filter(~pl.col("ticker").is_in([each for one in tickers for each in one]))
    placed, shift = place(plans, [fills.filter(pl.col("ticker").is_in(each)) for each in tickers])
    if not (known := sum(len(each.points) for each in placed)):
        day = str(np.datetime64(max(int(each.days[-1]) for each in plans), "D"))
        cause = say("the script's positions end on {day}, before the first fill", day=day)
        step = say("Its data must reach a bar past the fills. If it downloads them, allow the network.")
        raise NoModelError(cause, step)
    assets = _assets(plans, placed, until)
    used = _capital(assets, capital)
    # The account may have started flat, or have held the position already. The fills say which.
    both = [(each.tally(used, True), each.tally(used, False)) for each in assets]
    tallies = [*(min(each, key=lambda one: one.misfit) for each in both), _of_other_assets(strangers)]
    money = {part: sum(each.money[part] for each in tallies) for part in Gap.model_fields if part != "total"}
    counts = {kind: sum(each.counts[kind] for each in tallies) for kind in ("matched", "missed", "extra")}
    returns = _returns(assets, capital or used)
    execution = Execution(
        expected=counts["matched"] + counts["missed"],
        **counts,
        capital=used,
        capital_basis="stated" if capital else "inferred",
        size=_size(assets, tallies, returns) if capital else None,
        gap=Gap(total=sum(money.values()), **money),
    )
    trades = [each.slippage() for each in assets]
    values, slippage = (np.concatenate(each) for each in zip(*trades, strict=True))
    is_priced = np.abs(slippage) < ANOTHER_PRICE
    limits = np.repeat([each.bars.farthest_fill for each in plans], [len(each) for each, _ in trades])
    is_off = np.abs(slippage) > limits if np.mean(np.abs(slippage) > limits) > 0.25 else ~is_priced
    is_whole = strangers.is_empty() and not is_off.any() and all(flat.misfit <= held.misfit for flat, held in both)
    has_idle = any(tally.counts["missed"] and not own for tally, own in zip(tallies, tickers, strict=False))
    return Matched(
        execution=execution,
        differences=sorted((one for each in tallies for one in each.differences), key=lambda each: each.effect or 0),
        values=values[is_priced],
        slippage=slippage[is_priced],
        returns=returns if capital and is_whole else None,
        too_recent=len(fills) - len(strangers) - known,
        off_the_market=int(is_off.sum()),
        unknown=strangers["ticker"].unique().sort().to_list() if has_idle else [],
        shift=shift,
        is_rough=any(each.is_rough for each in plans),
    )


def _assets(plans: list[Plan], placed: list[Placed], until: int | None) -> list[Asset]:
    """From the first fill until the record ends; and on, for as long as the code does not trade again."""
    filled = np.concatenate([plan.order[own.points] for plan, own in zip(plans, placed, strict=True)])
    start, last = int(filled.min()), max(int(filled.max()), (until + 1) * DAY - 1 if until else 0)
    later = np.concatenate([each.order[each.turns & (each.order > last)] for each in plans])
    end = int(later.min()) if len(later) else max(int(each.order[-1]) for each in plans) + 1
    # Weights are shares of a capital that grows, as the returns which they make are compounded.
    moments, steps = np.unique(np.concatenate([each.order[1:] for each in plans]), return_inverse=True)
    earned = np.concatenate([each.earned * (each.order[:-1] >= start) for each in plans])
    growth = np.cumprod(np.append(1.0, 1 + np.bincount(steps, earned)).clip(1e-6))
    return [
        Asset(plan, own, int(first), int(stop), growth[np.searchsorted(moments, plan.order, "right")])
        for plan, own in zip(plans, placed, strict=True)
        for first, stop in [np.searchsorted(plan.order, [start, end])]
    ]


def _capital(assets: list[Asset], stated: float | None) -> float:
    """Unless it is stated, the one at which the matched trades have the planned size."""
    rows = [
        (each.traded[live] / meant[at], abs(each.traded[live]) * each.plan.prices[live])
        for each in assets
        for meant in [each.planned(1.0, from_flat=True)[2]]
        for at, live in each.pairs(meant, (1e18,)).items()
    ]
    if not rows:
        return stated or max(float(np.abs(each.units * each.paid).max(initial=0)) for each in assets)
    ratios, values = np.array(rows).T
    fitting = float(np.quantile(ratios, 0.5, weights=values, method="inverted_cdf"))
    # A script that trades a fixed number of shares has the same trades, whatever the account's capital.
    own = [each.own_capital for each in assets if each.own_capital and abs(fitting / each.own_capital - 1) < 0.01]
    return fitting if stated is None else own[0] if own else stated


def _size(assets: list[Asset], tallies: list[Tally], returns: Series | None) -> float | None:
    """An account may size its trades from its first capital, from what it is worth, or as the code does."""
    sizes = []
    days = np.empty(0) if returns is None or returns.dates is None else returns.dates.astype(np.int64)
    worth = np.cumprod(1 + np.append(0, returns.values if returns else ()))
    for asset, tally in zip(assets, tallies, strict=False):
        grown = worth[np.searchsorted(days, asset.plan.days, "right")]
        for at, size in tally.sizes:
            fair = (1.0, 1 / asset.growth[at], grown[at] / asset.growth[at])
            sizes.append(size / min(max(size, min(fair)), max(fair)))
    return float(np.median(sizes)) if sizes else None


def _of_other_assets(fills: pl.DataFrame) -> Tally:
    """The backtest has no price for these, so each is valued at its last fill."""
    tally = Tally()
    effect = pl.col("units") * (pl.col("price").last().over("ticker") - pl.col("price"))
    days = fills.with_columns(effect=effect).group_by("ticker", pl.col("time") // DAY, maintain_order=True)
    for ticker, day, units, amount in days.agg(pl.col("units", "effect").sum()).iter_rows():
        date = str(np.datetime64(day, "D"))
        tally.counts["extra"] += 1
        tally.money["extra"] += amount
        tally.differences.append(Difference(kind="extra", date=date, ticker=ticker[:60], quantity=units, effect=amount))
    tally.money["fees"] -= float(fills["fee"].sum())
    return tally


def _returns(assets: list[Asset], capital: float) -> Series | None:
    """By day. Each asset's run to the bar of the record's last point, or of its own last fill."""
    days, profits = [], []
    for each in (one for one in assets if one.first < one.end):
        last = max(each.plan.rows[each.end - 1], each.placed.rows.max(initial=0))
        days.append(each.plan.bars.times[own := slice(each.plan.rows[each.first], last + 1)] // DAY)
        profits.append(each.profits()[own])
    dates, rows = np.unique(np.concatenate(days), return_inverse=True)
    earned = np.bincount(rows, np.concatenate(profits))
    equity = capital + np.append(0, earned.cumsum()[:-1])
    return Series(earned / equity, dates.astype("M8[D]")) if (equity > 0).all() else None
