"""Puts into the probe's result what the run shows of the profit: whether it could be earned, and against what."""

import numpy as np

from holdwater.servers.code.probe.case import Gap
from holdwater.servers.code.probe.models import ProbeResult
from holdwater.shared.i18n import say, sentences
from holdwater.shared.observing.profit import IMPACT, Profit, Stake
from holdwater.shared.observing.turnover import netted_bps, turnover_of
from holdwater.shared.observing.universe import against_chance
from holdwater.shared.schemas.evidence import Observed
from holdwater.shared.series import Series
from holdwater.shared.session.observed import BASELINE, GROSS, REPORTED, TURNOVER, deducted_bps
from holdwater.shared.text import one_line

# A stake counts once it is this far from luck, and this much of the profit.
SURE_Z, LEAST_SHARE = 3.0, 0.05
STANDING_T, MOST_SHARE = 2.0, 0.5
MOST_LISTED, MANY_ASSETS = 5, 8
SURVIVORS = say(
    "Every asset lasts to the end of the data. If they were picked as today's members, the profit is overstated."
)
REPAIRS = {
    "split": say("Use prices that are adjusted for splits."),
    "unit_slip": say("Put all prices in one unit."),
    "bad_print": say("Check those prices against another source."),
    "roll": say("Take each return within one contract, or use back-adjusted prices."),
    "dead_price": say("Let positions change only on bars that traded."),
    "clock_slip": say("Convert both feeds to UTC by their time zones, not by a fixed offset."),
}
CAPACITY = say(
    "The capacity assumes impact of {n:g} daily deviation times the root of the share of daily volume traded, at the "
    "median volume of the last 252 days, with volume counted in shares.",
    n=IMPACT,
)


def stakes(profit: Profit) -> list[Stake]:
    return [each for each in profit.stakes() if each.z > SURE_Z and each.share > LEAST_SHARE]


def sentence(stake: Stake) -> str:
    fault, more = one_line(stake.faults[0].description, 240), len(stake.faults) - 1
    return say(
        "{fault}. {share} of the profit sits there; without it the Sharpe ratio is {sharpe:.2f}.",
        fault=say("{fault}, as do {n} more assets", fault=fault, n=more) if more else fault,
        share=f"{min(stake.share, 1):.0%}",
        sharpe=stake.sharpe_without,
    )


def gaps(found: list[Stake]) -> list[Gap]:
    return [
        Gap(
            "price_faults",
            sentence(each),
            sentences(REPAIRS[each.faults[0].kind], say("Then run the backtest and the probe again.")),
        )
        for each in found
        if each.t_without < STANDING_T or each.share > MOST_SHARE
    ]


def describe(
    result: ProbeResult, profit: Profit, found: list[Stake], pays_costs: bool | None
) -> tuple[Observed, dict[str, Series]]:
    """Fills in the result, and gives what an audit keeps."""
    series, held = profit.series, profit.holdings
    result.price_faults = [sentence(each) for each in found]
    idle = [each for each in profit.faults if not any(each.kind == stake.faults[0].kind for stake in found)]
    result.price_faults += [
        say("{fault}: no profit was seen to sit there.", fault=one_line(each.description, 240))
        for each in idle[:MOST_LISTED]
    ]
    observed = Observed(
        is_accounted_for=result.smallest_gain is not None,
        pays_costs=pays_costs,
        t_without_faults=min((each.t_without for each in found), default=None),
    )
    tracks = profit.universe.tracks
    if len(tracks) >= MANY_ASSETS and all(
        each.table.known[each.rows[-1]] >= profit.market.timeline[-5:][0] for each in tracks
    ):
        observed.has_only_survivors = True
        result.caveats.append(SURVIVORS)
    if series is None or profit.reported is None:
        return observed, {}
    result.returns_from = observed.name = one_line(profit.reported.name, 120)
    kept, observed.is_by_trade = {REPORTED: series}, profit.is_by_trade
    if series.dates is not None and len(series.dates) > 2:
        for name, each in profit.universe.baselines(series.dates[0]).items():
            assert each.dates is not None
            logs = profit.on_reported_days(each.dates.astype(np.int64), np.log1p(each.values.clip(-0.9999)))
            kept[BASELINE + name] = Series(np.expm1(logs), series.dates)
    if series.dates is None or (traded := turnover_of(profit)) is None:
        return observed, kept
    kept[TURNOVER], result.turnover = Series(traded, series.dates), round(float(traded.mean()), 4)
    if held is None:
        return observed, kept
    observed.turnover_is_exact = not held.is_implied
    if profit.gross is not None:
        kept[GROSS], observed.t_against_chance = profit.gross, against_chance(held)
        if (bps := deducted_bps(series, profit.gross, kept[TURNOVER])) is not None:
            result.costs_bps, observed.pays_costs = round(bps, 2) + 0.0, bps > 0
            observed.is_accounted_for |= profit.multiplied is not None
            observed.netted_bps = netted_bps(profit)
    elif result.sharpe_lagged is None:
        result.sharpe_as_written, result.sharpe_lagged = held.sharpe_ratios()
    if (capacity := profit.capacity()) is not None:
        result.capacity = float(f"{capacity:.2g}")
        result.caveats.append(CAPACITY)
    return observed, kept
