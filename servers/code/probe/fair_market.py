"""Pools what the script reports over many martingale markets. Honest accounting earns nothing there."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from holdwater.servers.code.probe.fair_prices import FairPrices
from holdwater.servers.code.probe.lab import Lab, Trial
from holdwater.servers.code.probe.one_asset import families
from holdwater.servers.code.probe.pooling import CLEARING_T, LEAST_GAIN, Pool
from holdwater.shared.observing.profit import Profit
from holdwater.shared.observing.returns import Candidate, are_alike, on_shared_rows
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.observing.universe import bar_returns
from holdwater.shared.running.child.jobs import LAST_VALUES
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.data.columns import DAY, FIRST_ROW, Floats, Ints
from holdwater.shared.running.data.tables import correlation
from holdwater.shared.running.run import Run

# It stops once this gain is ruled out.
GAIN_TO_SEE = 0.5
# On a short history that would take too long, so it goes past the first of these only while there is a hint.
ENOUGH_MARKETS, HINT_T, MOST_MARKETS, DOUBTFUL_T = 16, 1.0, 96, 2.5
FEWEST_MARKETS, FEWEST_HISTORIES, MOST_FAILURES = 2, 4, 3
CALM, LOUDEST, LOUDEST_BAR, HIDDEN_GAIN = 0.02, 3.0, 0.05, 0.1
MARKETS_TO_MEASURE = 6
MOST_INTEREST, MOST_CARRY = 0.15, 0.05
STILL_THE_SAME = 0.5


class Obstacle(Enum):
    """Why the markets gave no answer."""

    # The test does not apply to such a script.
    NO_PROFITS = auto()
    UNCHANGED_RETURNS = auto()
    SPLIT_ASSET = auto()
    IDLE = auto()
    # It applies, and did not finish.
    CRASH = auto()
    TIME = auto()
    DOUBT = auto()


@dataclass
class Fairness:
    """`site` is the first line that earns, if any does."""

    obstacle: Obstacle | None = None
    name: str = ""
    markets: int = 0
    t: float = 0.0
    sharpe: float = 0.0
    smallest_gain: float | None = None
    site: Site | None = None
    failed: Run | None = None
    # Roughly, where time ran out.
    markets_needed: int = 0
    # Whether the reported series loses steadily when prices hardly move. None where that could not be seen.
    pays_costs: bool | None = None


class FairMarket:
    def __init__(self, lab: Lab, profit: Profit, since: int | None, has_stops: bool, seconds: float) -> None:
        """Rows before `since` were used for training. With stops, a product holds only a part of the accounts."""
        self.lab, self.profit, self.since, self.has_stops = lab, profit, since, has_stops
        self.deadline = time.monotonic() + seconds
        self._seeds = itertools.count()
        self._failed: list[Run] = []
        self._own_times: dict[int, Ints | None] = {}
        self._products = [each for each in profit.sinks if isinstance(each, Product) and each.kind != "priced"]

    def test(self) -> Fairness:
        if (main := self.profit.reported) is None or not self.profit.market.tracks:
            return Fairness(Obstacle.NO_PROFITS)
        # A return within one track is fair however the others are drawn, and so is an order on one feed.
        is_within_tracks = any(each.timing for each in self._products) or all(
            isinstance(each, Book) and each.record.engine != "vectorbt" for each in self.profit.sinks
        )
        tied = list(families(self.profit.market.tracks, by_price=not is_within_tracks))
        if not is_within_tracks and any(each.strays for each in tied):
            return Fairness(Obstacle.SPLIT_ASSET)
        self.prices = FairPrices(self.lab.dataset.tables, tied, [each.returns for each in self._products])
        others = [each for each in self.profit.candidates if each is not main and each.is_profit]
        gross = [each for each in others if each.is_gross and not self.has_stops and are_alike(each, main, 0.99)]
        found, drag, income = Fairness(name=main.name), 0.0, 0.0
        found.pays_costs = False if main.is_gross else _pays(main, gross[0]) if gross else None
        if found.pays_costs is None:
            gross = []  # More than costs lies between the two, so the product does not speak for the result.
            found.pays_costs, drag, income = self._in_a_calm(main)
        # Costs would hide a gain. They matter less where prices move more.
        widest = max(float(bar_returns(each).std()) for each in self.profit.universe.tracks)
        loudness = 1.0 if gross else float(np.clip(min(drag / HIDDEN_GAIN, LOUDEST_BAR / widest), 1, LOUDEST))
        tested = [Pool(main, income), *map(Pool, gross[:1])]
        witnesses = [Pool(each) for each in others if each.statement is not None and are_alike(each, main, 0.5)]
        found.obstacle = self._pool_until_clear(found, tested, witnesses, loudness)
        worst = max(tested, key=lambda each: (each.is_profitable, each.t))
        found.t, found.sharpe = worst.t, worst.gain
        if found.obstacle:
            found.failed = self._failed[0] if self._failed else None
            years = worst.years / max(found.markets, 1) or np.ptp(self.profit.market.timeline) / (365.25 * DAY)
            needed = min(math.ceil(((HINT_T + CLEARING_T) / GAIN_TO_SEE) ** 2 / years), ENOUGH_MARKETS)
            found.markets_needed = max(needed, 2 * found.markets, FEWEST_MARKETS)
        elif worst.is_profitable:
            earning = [each.candidate for each in (*tested, *witnesses) if each.t > worst.t - 1]
            found.site = min(earning, key=self._started).site
            found.sharpe = worst.gain if loudness == 1 else self._worth(main, income, worst.gain) + drag
        else:
            hidden = drag / loudness * (not gross)
            found.smallest_gain = max(worst.ruled_out + hidden, CLEARING_T / math.sqrt(worst.years))
        return found

    def _pool_until_clear(
        self, found: Fairness, tested: list[Pool], witnesses: list[Pool], loudness: float
    ) -> Obstacle | None:
        """None only once a profit is shown, or is ruled out as far as this history allows."""
        for run in self._markets([*tested, *witnesses], loudness, MOST_MARKETS):
            found.markets += 1
            if found.markets == 1 and self._earns_the_same(run):
                return Obstacle.UNCHANGED_RETURNS
            if found.markets >= FEWEST_MARKETS and _is_clear(tested, found.markets):
                return None
            pace = min(each.histories for each in tested) / found.markets
            if found.markets >= ENOUGH_MARKETS and pace * MOST_MARKETS < FEWEST_HISTORIES:
                return Obstacle.DOUBT if any(map(_may_earn, tested)) else Obstacle.IDLE
        if len(self._failed) > found.markets:
            return Obstacle.CRASH
        if found.markets + len(self._failed) < MOST_MARKETS:
            return Obstacle.TIME
        if any(map(_may_earn, tested)):
            return Obstacle.DOUBT
        return None if all(map(_has_seen_enough, tested)) else Obstacle.IDLE

    def _earns_the_same(self, run: Run) -> bool:
        """Its returns come of a column that was left as it is, so a true edge would earn here too."""
        seen = ((each.returns, own[1]) for each in self._products if (own := each.seen_in(run)))
        alike = [len(old) == len(new) and correlation(old, new) > STILL_THE_SAME for old, new in seen]
        return bool(alike) and all(alike)

    def _started(self, candidate: Candidate) -> int:
        number = candidate.site.statement if candidate.site.kind == "operation" else candidate.site.number
        statement = self.profit.run.statements.get(number)
        return statement.started if statement else 0

    def _runs(self, candidates: list[Candidate], loudness: float, most: int) -> Iterator[Run]:
        kept = frozenset(each.statement for each in candidates if each.statement is not None)
        seeds = itertools.takewhile(lambda _: time.monotonic() < self.deadline, itertools.islice(self._seeds, most))
        trials = (Trial(changes=self.prices.draw(seed, loudness), detail=LAST_VALUES, kept=kept) for seed in seeds)
        return (run for _, run in self.lab.run_all(trials))

    def _markets(self, pools: list[Pool], loudness: float, most: int) -> Iterator[Run]:
        finished = 0
        for run in self._runs([each.candidate for each in pools], loudness, most):
            if not run.finished:
                self._failed.append(run)
                if len(self._failed) >= MOST_FAILURES + finished:
                    return
                continue
            finished += 1
            for pool in pools:
                if seen := self._earned(pool.candidate, run):
                    pool.add(*seen)
            yield run

    def _times_of(self, candidate: Candidate) -> Ints | None:
        if id(candidate) not in self._own_times:
            self._own_times[id(candidate)] = self.profit.times_of(candidate, len(candidate.values))
        return self._own_times[id(candidate)]

    def _earned(self, candidate: Candidate, run: Run) -> tuple[Floats, float, int] | None:
        """Each period's earnings on the rows that count, the years that those span, and how many periods earned."""
        if (seen := candidate.read(run)) is None or len(seen[0]) < 2:
            return None
        profit, earned, timeline = self.profit, candidate.earnings(seen[0]), self.profit.market.timeline
        assert profit.reported is not None
        times = self._times_of(candidate) if len(earned) == len(candidate.values) else None
        times = times if times is not None else seen[1] if seen[1] is not None else _spread(timeline, len(earned))
        whole = self._times_of(profit.reported) if candidate.is_gross else None
        first = max(self.since or times[0], times[0] if whole is None else whole[0])
        counts = (times >= first) & (times <= (times if whole is None else whole)[-1])
        # A script may undo a split or a roll that these prices do not have.
        counts &= ~profit.spanning(
            times, [each for each in profit.faults if each.kind in ("split", "unit_slip", "roll")]
        )
        if counts.sum() < 2:
            return None
        span = np.ptp(times[counts])
        years = float(span / (365.25 * DAY) if times[0] < FIRST_ROW else counts.sum() / 252) or 1e-6
        return earned[counts], years, int(np.count_nonzero(earned))

    def _in_a_calm(self, main: Candidate) -> tuple[bool | None, float, float]:
        """Whether it pays costs, what they take of its Sharpe ratio, and its income each period."""
        run = next(self._runs([main], CALM, 1), None)
        seen, real = self._earned(main, run) if run and run.finished else None, main.earnings(main.values)
        if seen is None or np.count_nonzero(seen[0]) < 10 or seen[0].std() > 0.5 * real.std():
            return None, 0.0, 0.0  # It does not trade there, or levers up to its usual risk.
        earned, years, _ = seen
        t = (
            earned.mean() / earned.std() * math.sqrt(len(earned))
            if earned.std() > 0
            else math.copysign(99, earned.mean())
        )
        if t > 3:
            # Interest comes on every bar. What comes only with trades is more likely a cost with the wrong sign.
            rate = earned.sum() / years / (main.values[0] if main.is_level else 1) if main.series else 0.0
            is_income = rate < (MOST_INTEREST if np.mean(earned == 0) < 0.1 else MOST_CARRY)
            return (None, 0.0, float(earned.mean())) if is_income else (False, 0.0, 0.0)
        drag = -earned.mean() / real.std() * math.sqrt(len(earned) / years)
        # Costs fall on the bars with a trade, and stand out there however rare those are.
        is_skewed = np.sum(earned**3) < -np.sum(np.abs(earned) ** 3) / 2
        return bool(t < -3 or is_skewed), float(drag) * (t < -3), 0.0

    def _worth(self, main: Candidate, income: float, when_loud: float) -> float:
        pool = Pool(main, income)
        for _ in self._markets([pool], 1.0, MARKETS_TO_MEASURE):
            pass
        return pool.gain if pool.years else when_loud


def _is_clear(pools: list[Pool], markets: int) -> bool:
    if any(each.is_profitable for each in pools):
        return True
    return all(
        each.ruled_out < GAIN_TO_SEE or (markets >= ENOUGH_MARKETS and each.t < HINT_T and _has_seen_enough(each))
        for each in pools
    )


def _may_earn(pool: Pool) -> bool:
    return pool.t >= DOUBTFUL_T and pool.gain >= LEAST_GAIN


def _has_seen_enough(pool: Pool) -> bool:
    return pool.histories >= FEWEST_HISTORIES and math.isfinite(pool.ruled_out)


def _spread(timeline: Ints, size: int) -> Ints:
    return timeline[np.linspace(0, len(timeline) - 1, size).astype(np.int64)]


def _pays(net: Candidate, gross: Candidate) -> bool | None:
    """Whether it is the gross series less costs, or that series itself. None if it is neither, as with income."""
    own, before = (each[1:-1] for each in on_shared_rows(net, gross))
    paid = before - own
    if np.abs(paid).sum() < 1e-4 * np.abs(own).sum():
        return False
    return True if paid.sum() > 0.8 * np.abs(paid).sum() else None
