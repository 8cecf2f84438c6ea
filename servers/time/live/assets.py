"""One asset: the trades that the code made in it, the account's, and what each difference cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from holdwater.servers.time.live.models import Difference
from holdwater.servers.time.live.placing import Placed
from holdwater.servers.time.live.plans import Plan
from holdwater.shared.running.data.columns import Floats

# A fill this many bars from a trade of the same side is that trade, made early or late.
FARTHEST_BARS = 3
LAGS = sorted(range(-FARTHEST_BARS, FARTHEST_BARS + 1), key=lambda each: (abs(each), -each))
# Sizes may differ by these multiples. Like sizes are paired first, and a token fill stands for no trade.
SIZES = (1.5, 20.0)
# As shares of the asset's usual position. A smaller trade is never counted, and a larger one always is.
SMALLEST_TRADE, LARGEST_DRIFT = 0.05, 0.25


@dataclass
class Tally:
    money: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    counts: Counter[str] = field(default_factory=Counter)
    differences: list[Difference] = field(default_factory=list)
    # Of each matched trade, its point and its size over the planned one.
    sizes: list[tuple[int, float]] = field(default_factory=list)
    # The value that was not traded as planned.
    misfit: float = 0.0


class Asset:
    """`units` are shares, or contracts times their size. The record runs from point `first` to before `end`."""

    def __init__(self, plan: Plan, placed: Placed, first: int, end: int, growth: Floats) -> None:
        """`growth` is what the code has made of its capital by each point."""
        self.plan, self.placed, self.first, self.end, self.growth = plan, placed, first, end, growth
        fills, self.points = placed.fills, placed.points
        self.name = fills["ticker"][0] if len(fills) and fills["ticker"][0] else plan.bars.asset
        self.units, self.paid, self.fees = (fills[name].to_numpy() for name in ("units", "price", "fee"))
        self.traded = self._summed(self.units)
        self.traded[np.abs(self.traded) < 1e-9 * np.abs(self.units).max(initial=0)] = 0
        self.slips = self.units * (self.paid - placed.quoted)
        # The script's own capital as the record starts, where it holds numbers of units.
        self.own_capital = None if plan.equity is None else float(plan.equity[min(first, len(plan.held) - 1)])

    def _summed(self, amounts: Floats) -> Floats:
        return np.bincount(self.points, amounts, len(self.plan.held)).astype(float)

    def planned(self, capital: float, from_flat: bool) -> tuple[Floats, Floats, Floats]:
        """The code's position, its trades, and those of them that do more than keep a weight from drifting."""
        held = self.plan.held
        position = capital * (held / self.own_capital if self.own_capital else held * self.growth / self.plan.prices)
        position[: self.first] *= not from_flat
        trades, is_meant = np.diff(position, prepend=0.0), self.plan.turns.copy()
        trades[: self.first] = trades[self.end :] = 0
        is_meant[self.first : self.first + from_flat] = True
        return position, trades, trades * is_meant

    def pairs(self, meant: Floats, sizes: tuple[float, ...] = SIZES) -> dict[int, int]:
        """The live point of each planned one: the same first, then the nearest, and late before early."""
        found: dict[int, int] = {}
        free = set(np.flatnonzero(self.traded).tolist())
        for most, lag in ((most, lag) for most in sizes for lag in LAGS):
            for at in np.flatnonzero(meant).tolist():
                if at not in found and at + lag in free and 1 / most < self.traded[at + lag] / meant[at] < most:
                    found[at] = at + lag
                    free.remove(at + lag)
        return found

    def tally(self, capital: float, from_flat: bool) -> Tally:
        position, trades, meant = self.planned(capital, from_flat)
        counted, tally = self._smallest_counted(position, meant), Tally()
        meant[np.abs(meant) < counted] = 0
        prices, pairs = self.plan.prices, self.pairs(meant)
        worth = self.plan.bars.closes[-1] - prices
        for at, live in pairs.items():
            tally.money["timing"] += (effect := meant[at] * (prices[at] - prices[live]))
            tally.misfit += (abs(self.traded[live] - meant[at]) + 0.1 * abs(meant[at] * (live - at))) * prices[at]
            tally.counts["matched"] += 1
            tally.sizes.append((at, self.traded[live] / meant[at]))
            if live != at:
                self._note(tally, "late" if live > at else "early", live, self.traded[live], effect)
        for kind, at, units in self._unpaired(trades, meant, pairs, counted):
            tally.counts[kind] += 1
            tally.money[kind] += (effect := (units if kind == "extra" else -units) * worth[at])
            tally.misfit += abs(units) * prices[at]
            self._note(tally, kind, at, units, effect)
        tally.money["sizing"] = float((self.traded - trades) @ worth) - sum(tally.money.values())
        tally.money["timing"] += float(self.units @ (prices[self.points] - self.placed.quoted))
        tally.money["slippage"], tally.money["fees"] = -float(self.slips.sum()), -float(self.fees.sum())
        self._add_round_trips(tally, counted)
        return tally

    def _unpaired(
        self, trades: Floats, meant: Floats, pairs: dict[int, int], counted: float
    ) -> Iterator[tuple[str, int, float]]:
        """Those that leave the account apart from the code's position, or undo one that did. The rest rebalance."""
        apart, owed, taken = (self.traded - trades).cumsum(), 0.0, {*pairs.values()}
        missed = [(at, "missed", -meant[at]) for at in np.flatnonzero(meant).tolist() if at not in pairs]
        made = [at for at in np.flatnonzero(self.traded).tolist() if at not in taken]
        for at, kind, change in sorted([*missed, *((at, "extra", self.traded[at]) for at in made)]):
            is_apart = abs(apart[at]) > (abs(change) / 2 if kind == "missed" else abs(apart[at] - change))
            if abs(change) >= counted and (is_apart or abs(owed + change) < abs(owed)):
                owed += change
                yield kind, at, change if kind == "extra" else -change

    def _smallest_counted(self, position: Floats, meant: Floats) -> float:
        """A small adjustment is no trade of its own, unless most of the code's trades are as small."""
        sizes = np.abs(position[self.first : self.end] if position[self.first : self.end].any() else position)
        usual = float(sizes[sizes != 0].mean()) if sizes.any() else 0.0
        typical = float(np.median(np.abs(meant[meant != 0]))) if meant.any() else np.inf
        return min(max(typical / 2, SMALLEST_TRADE * usual), LARGEST_DRIFT * usual)

    def _add_round_trips(self, tally: Tally, counted: float) -> None:
        """A purchase and a sale at one point net to nothing, and are a trade that the code did not make."""
        gross, slips = self._summed(np.abs(self.units)), self._summed(self.slips)
        both = (gross - np.abs(self.traded)) / 2
        for at in np.flatnonzero(both > max(counted, 1e-6 * gross.max())).tolist():
            effect = -slips[at] * 2 * both[at] / gross[at]
            tally.counts["extra"] += 1
            tally.money["extra"] += effect
            tally.money["slippage"] -= effect
            self._note(tally, "extra", at, both[at], effect)

    def _note(self, tally: Tally, kind: str, at: int, units: float, effect: float) -> None:
        stamp = np.datetime64(int(self.plan.bars.times[self.plan.rows[at]]), "ns")
        date = str(stamp.astype("M8[s]" if self.plan.bars.length else "M8[D]"))
        row = {"kind": kind, "date": date, "ticker": self.name[:60], "quantity": units, "effect": effect}
        tally.differences.append(Difference.model_validate(row))

    def slippage(self) -> tuple[Floats, Floats]:
        """Value and slippage by point and side, since the parts of one order share their luck."""
        groups = np.unique(2 * self.points + (self.units > 0), return_inverse=True)[1]
        values = np.bincount(groups, np.abs(self.units) * self.placed.quoted).astype(float)
        return values, np.bincount(groups, self.slips) / values

    def profits(self) -> Floats:
        """By bar, of an account that starts flat."""
        closes, rows = self.plan.bars.closes, self.placed.rows
        costs = np.bincount(rows, self.units * (self.paid - closes[rows]) + self.fees, len(closes))
        held = np.bincount(rows, self.units, len(closes)).cumsum()
        return np.asarray(np.append(0, held[:-1] * np.diff(closes)) - costs)
