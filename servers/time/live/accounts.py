"""Plans for a loop or an engine: the positions, and the trading prices, that add up to the returns which it reports."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from holdwater.servers.time.live.plans import Bars, Plan
from holdwater.servers.time.live.valuations import valuations_in
from holdwater.shared.observing.profit import Profit
from holdwater.shared.running.data.columns import DAY, Floats, Ints, Mask

# The share of the returns' variance that may be left over, by costs and by trades within a bar.
MOST_UNEXPLAINED = 0.1
# What is left over in a period with one trade counts this much, since a stop may have set its price.
STOPPED = 0.1
# A trade whose price is this share of its bar's usual range from the open or close was a stop or a limit.
OFF_THE_MARK = 0.1
SIDES = np.array([0.0, 1.0, -1.0])
# The place of a trade that first shows in a bar's valuation.
AT_CLOSE, AT_OPEN, AT_LAST_CLOSE = range(3)
# Where each open equals the close before it, the first of the two is believed.
ENGINE, LOOP = (AT_CLOSE, AT_OPEN, AT_LAST_CLOSE), (AT_CLOSE, AT_LAST_CLOSE, AT_OPEN)


@dataclass(frozen=True)
class Account:
    """The script's returns, each up to and including its time: bar by bar if it keeps them so, and else by day."""

    times: Ints
    returns: Floats

    @classmethod
    def of(cls, profit: Profit) -> "Account":
        reported, series = profit.reported, profit.series
        assert reported and series and series.dates is not None
        times = profit.times_of(reported, len(reported.values))
        if times is not None and len(times) > 1.5 * len(series.values) and np.isin(times, profit.market.timeline).all():
            values = reported.values
            return cls(times[1:], values[1:] / values[:-1] - 1) if reported.is_level else cls(times, values)
        return cls((series.dates.astype("M8[D]").astype(np.int64) + 1) * DAY - 1, series.values)

    def periods(self, bars: Bars) -> Ints:
        """For each bar; one past the last for those outside."""
        is_early = bars.times <= 2 * self.times[0] - self.times[1]
        return np.where(is_early, len(self.times), np.searchsorted(self.times, bars.times))

    def summed(self, bars: Bars, amounts: Floats) -> Floats:
        return np.bincount(self.periods(bars), amounts, len(self.times) + 1)[:-1].astype(float)


@dataclass(frozen=True)
class _Fit:
    positions: list[tuple[Bars, Floats]]
    place: int
    # Before each period, and the profit of that period which the positions leave over. Both in the script's money.
    equity: Floats
    left: Floats
    error: float
    unexplained: float


def from_valuations(profit: Profit) -> list[Plan]:
    account, market, fits = Account.of(profit), profit.market, []
    for found in valuations_in(profit.run, market):
        positions = [(Bars.of(market.tracks[number]), units) for number, units in found.items()]
        fits += _fits(account, positions, ENGINE if profit.run.books else LOOP)
    best = min((each for each in fits if each.unexplained < MOST_UNEXPLAINED), key=lambda x: x.error, default=None)
    if best is None:
        return []
    # An asset that it never held still has prices, for a fill that the account should not have made.
    known = {each.asset for each, _ in best.positions}
    idle = [Bars.of(each) for each in market.tracks if each.asset not in known and "close" in each.fields]
    return _plans(account, replace(best, positions=best.positions + [(one, np.zeros(len(one.times))) for one in idle]))


def _fits(account: Account, positions: list[tuple[Bars, Floats]], places: tuple[int, ...]) -> list[_Fit]:
    fits, own = [], account.returns
    weights = np.where(_have_one_trade(account, positions), STOPPED, 1.0)
    grown = np.append(1.0, np.cumprod(1 + own)[:-1])
    for place in places:
        earned = np.sum([account.summed(bars, _earned(bars, units, place)) for bars, units in positions], axis=0)
        if not (is_telling := np.abs(earned) > np.median(np.abs(earned))).any():
            continue
        for growth in (grown, np.ones(len(own))):
            if (scale := float(np.median((own * growth)[is_telling] / earned[is_telling]))) > 0:
                misses = own - scale * earned / growth
                error, unexplained = float(np.abs(misses).mean()), float(np.mean(weights * misses**2) / own.var())
                fits.append(_Fit(positions, place, growth / scale, misses * growth / scale, error, unexplained))
    return fits


def _have_one_trade(account: Account, positions: list[tuple[Bars, Floats]]) -> Mask:
    counts = [account.summed(bars, 1.0 * (np.diff(units, prepend=0.0) != 0)) for bars, units in positions]
    return np.asarray(np.sum(counts, axis=0) == 1)


def _earned(bars: Bars, units: Floats, place: int) -> Floats:
    before, last = np.append(0.0, units[:-1]), np.append(bars.closes[0], bars.closes[:-1])
    return np.asarray(before * (bars.closes - last) + (units - before) * (bars.closes - _price(bars, place)))


def _price(bars: Bars, place: int) -> Floats:
    return (bars.closes, bars.opens, np.append(bars.closes[0], bars.closes[:-1]))[place]


def _plans(account: Account, fit: _Fit) -> list[Plan]:
    trades = [np.diff(units, prepend=0.0) for _, units in fit.positions]
    left, is_lone = np.append(fit.left, 0.0), np.append(_have_one_trade(account, fit.positions), False)
    plans = []
    for (bars, units), traded in zip(fit.positions, trades, strict=True):
        periods, usual = account.periods(bars), _price(bars, fit.place)
        # Where a period has one trade, what is left over is that trade's cost, and its distance from the usual price.
        is_solved = is_lone[periods] & (traded != 0)
        dearer = -left[periods] / np.where(is_solved, np.abs(traded) * usual, np.inf)
        dearer -= np.median(dearer[is_solved]) if is_solved.any() else 0.0
        prices = usual * (1 + np.sign(traded) * dearer)
        is_off = is_solved & (np.abs(dearer) > OFF_THE_MARK * np.mean(bars.highs / bars.lows - 1))
        size = int(np.searchsorted(bars.times, account.times[-1], side="right"))
        plan = _placed(bars, fit.place, units[:size], is_off[:size], prices.clip(bars.lows, bars.highs))
        plans.append(replace(plan, equity=fit.equity[np.searchsorted(account.times, bars.times[plan.rows])]))
    return [each for each in plans if len(each.rows)]


def _placed(bars: Bars, place: int, held: Floats, is_off: Mask, prices: Floats) -> Plan:
    """`held` is what each bar ends with. The trades that are `is_off` were made within their bar, at `prices`."""
    if place == AT_LAST_CLOSE:
        held, is_off = np.where(is_off[1:], held[:-1], held[1:]), is_off[:-1]
    plan = Plan.at(bars, place == AT_OPEN, held)
    return replace(
        plan, phases=np.where(is_off, 0.5, plan.phases), prices=np.where(is_off, prices[: len(held)], plan.prices)
    )


def from_sides(profit: Profit) -> list[Plan]:
    """Of a script that values nothing: one asset, held long, short or not at all, in one size."""
    account, tracks = Account.of(profit), profit.universe.tracks
    if len(tracks) != 1 or "close" not in tracks[0].fields:
        return []
    periods = account.periods(bars := Bars.of(tracks[0]))
    if len(rows := np.flatnonzero(periods < len(account.times))) < 30 or (np.diff(periods[rows]) != 1).any():
        return []
    own, last = account.returns[periods[rows]], _price(bars, AT_LAST_CLOSE)[rows]
    whole = bars.closes[rows] / last - 1
    if not (is_telling := (np.abs(whole) > np.median(np.abs(whole))) & (np.abs(own) > 0.1 * own.std())).any():
        return []
    size, fits = float(np.median(np.abs(own[is_telling] / whole[is_telling]))), []
    for place in (AT_LAST_CLOSE, AT_OPEN):
        price = _price(bars, place)[rows]
        fits.append((*_likeliest_sides(own / size, price / last - 1, bars.closes[rows] / price - 1), place))
    sides, misses, place = min(fits, key=lambda each: float(np.abs(each[1]).mean()))
    if misses.var() > MOST_UNEXPLAINED * (own / size).var():
        return []
    held = np.zeros(rows[-1] + 1)
    held[rows] = size * sides
    return [replace(_placed(bars, place, held, np.zeros(len(held), dtype=bool), bars.closes), is_rough=True)]


def _likeliest_sides(own: Floats, before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Viterbi's path, with what it leaves over. `before` and `after` are each bar's moves up to and from its trade."""
    old, new = np.array(list(product(SIDES, SIDES))).T
    misses = (own[:, None] - old * before[:, None] - new * after[:, None]).reshape(-1, 3, 3)
    # A change of side has a small price, so that a bar which hardly moves shows no trade.
    costs = np.abs(misses) + 0.02 * own.std() * (old != new).reshape(3, 3)
    best, choices = np.zeros(3), np.empty((len(own), 3), dtype=np.int64)
    for at, cost in enumerate(costs):
        totals = best[:, None] + cost
        choices[at], best = totals.argmin(axis=0), totals.min(axis=0)
    path = [int(best.argmin())]
    for choice in choices[::-1].tolist():
        path.append(choice[path[-1]])
    path.reverse()
    return SIDES[path[1:]], misses[np.arange(len(own)), path[:-1], path[1:]]
