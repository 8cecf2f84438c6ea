"""Pools what the script reports over many martingale markets. Honest accounting earns nothing there."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from holdwater.servers.code.probe.fair_prices import FairPrices
from holdwater.servers.code.probe.lab import Lab, Trial
from holdwater.shared.observing.profit import Profit
from holdwater.shared.observing.returns import Candidate, are_alike, on_shared_rows
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.observing.universe import bar_returns
from holdwater.shared.running.child.jobs import LAST_VALUES
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.data.columns import DAY, FIRST_ROW, Floats, Ints
from holdwater.shared.running.data.tables import Track, correlation
from holdwater.shared.running.run import Run

# It accuses at this t, however often it has looked, if the gain is also worth this much of an annual Sharpe ratio.
ACCUSING_T, LEAST_GAIN = 3.8, 0.2
# It stops once this gain is that many standard errors above what was earned.
GAIN_TO_SEE, CLEARING_T = 0.5, 2.2
# On a short history that would take too long, so it goes past the first of these only while there is a hint.
ENOUGH_MARKETS, HINT_T, MOST_MARKETS, DOUBTFUL_T = 16, 1.0, 96, 2.5
FEWEST_MARKETS, FEWEST_BLOCKS, BLOCK = 2, 30, 10
CALM, LOUDEST, LOUDEST_BAR, HIDDEN_GAIN = 0.02, 3.0, 0.05, 0.1
MARKETS_TO_MEASURE = 6
MOST_INTEREST, MOST_CARRY = 0.15, 0.05


@dataclass
class Pool:
    """One series over all markets so far, summed in blocks that are longer than its memory."""

    candidate: Candidate
    block: int
    # What each period earns whatever prices do, such as interest.
    income: float = 0.0
    sums: list[float] = field(default_factory=list)
    years: float = 0.0

    @property
    def t(self) -> float:
        sums = np.array(self.sums)
        return float(sums.mean() / sums.std(ddof=1) * math.sqrt(len(sums))) if len(sums) > 2 and sums.std() > 0 else 0.0

    @property
    def gain(self) -> float:
        return self.t / math.sqrt(self.years) if self.years else 0.0

    @property
    def ruled_out(self) -> float:
        """Any gain above this would have shown."""
        return (self.t + CLEARING_T) / math.sqrt(self.years) if len(self.sums) >= FEWEST_BLOCKS else math.inf

    @property
    def is_profitable(self) -> bool:
        return len(self.sums) >= FEWEST_BLOCKS and self.t >= ACCUSING_T and self.gain >= LEAST_GAIN


@dataclass
class Fairness:
    """`untested` says why there is no answer. `site` is the first line that earns, if any does."""

    untested: str = ""
    name: str = ""
    markets: int = 0
    t: float = 0.0
    sharpe: float = 0.0
    smallest_gain: float | None = None
    site: Site | None = None
    is_undecided: bool = False
    # Whether the reported series loses steadily when prices hardly move. None where that could not be seen.
    pays_costs: bool | None = None


class FairMarket:
    def __init__(self, lab: Lab, profit: Profit, since: int | None, has_stops: bool, seconds: float) -> None:
        """Rows before `since` were used for training. With stops, a product holds only a part of the accounts."""
        self.lab, self.profit, self.since, self.has_stops = lab, profit, since, has_stops
        self.deadline = time.monotonic() + seconds
        self._seeds = itertools.count()

    def test(self) -> Fairness:
        if why := self._obstacle():
            return Fairness(why)
        main = self.profit.reported
        assert main is not None
        self.prices = FairPrices(self.lab.dataset.tables)
        self.others = [each for each in self.profit.candidates if each is not main and each.is_profit]
        gross = [each for each in self.others if each.is_gross and not self.has_stops and are_alike(each, main, 0.99)]
        found, drag, income = Fairness(name=main.name), 0.0, 0.0
        found.pays_costs = False if main.is_gross else _pays(main, gross[0]) if gross else None
        if found.pays_costs is None:
            found.pays_costs, drag, income = self._in_a_calm(main)
        # Costs would hide a gain. They matter less where prices move more.
        widest = max(float(bar_returns(each).std()) for each in self.profit.universe.tracks)
        loudness = 1.0 if gross else float(np.clip(min(drag / HIDDEN_GAIN, LOUDEST_BAR / widest), 1, LOUDEST))
        tested = [self._pool(main, income), *map(self._pool, gross[:1])]
        witnesses = [
            self._pool(each) for each in self.others if each.statement is not None and are_alike(each, main, 0.5)
        ]
        for _ in self._markets([*tested, *witnesses], loudness, MOST_MARKETS):
            found.markets += 1
            if found.markets >= FEWEST_MARKETS and self._is_clear(tested, found.markets):
                break
        worst = max(tested, key=lambda each: (each.is_profitable, each.t))
        if not worst.sums or not np.any(worst.sums):
            return Fairness("the script failed or did not trade there", pays_costs=found.pays_costs)
        found.t, found.sharpe = worst.t, worst.gain
        if worst.is_profitable:
            earning = [each.candidate for each in (*tested, *witnesses) if each.t > worst.t - 1]
            found.site = min(earning, key=self._started).site
            found.sharpe = worst.gain if loudness == 1 else self._worth(main, income) + drag
        else:
            found.is_undecided = worst.t >= DOUBTFUL_T and worst.gain >= LEAST_GAIN
            found.smallest_gain = (
                max(worst.ruled_out + drag / loudness * (not gross), CLEARING_T / math.sqrt(worst.years))
                if math.isfinite(worst.ruled_out)
                else None
            )
        return found

    def _obstacle(self) -> str:
        sinks, market = self.profit.sinks, self.profit.market
        if self.profit.reported is None or not market.tracks:
            return "no series of profits was found"
        if any(isinstance(each, Product) and each.timing and each.kind != "priced" for each in sinks):
            return ""
        if any(isinstance(each, Product) and each.timing is None for each in sinks) and any(
            each.others for each in self.lab.dataset.tables
        ):
            return "its returns may come from a column that is not made from the prices"
        is_fed = all(isinstance(each, Book) and each.record.engine != "vectorbt" for each in sinks)
        if not is_fed and any(itertools.starmap(_are_one_asset, itertools.combinations(market.tracks[:40], 2))):
            return "one asset's prices come from several tables, which cannot be drawn as one path"
        return ""

    def _started(self, candidate: Candidate) -> int:
        number = candidate.site.statement if candidate.site.kind == "operation" else candidate.site.number
        statement = self.profit.run.statements.get(number)
        return statement.started if statement else 0

    def _pool(self, candidate: Candidate, income: float = 0.0) -> Pool:
        earned = candidate.earnings(candidate.values)
        lags = (lag for lag in range(1, len(earned) // 8) if correlation(earned[lag:], earned[:-lag]) < 0.1)
        return Pool(candidate, max(min(BLOCK, len(earned) // 30), 4 * (next(lags, len(earned) // 8) - 1), 1), income)

    def _runs(self, candidates: list[Candidate], loudness: float, most: int) -> Iterator[Run]:
        kept = frozenset(each.statement for each in candidates if each.statement is not None)
        seeds = itertools.takewhile(lambda _: time.monotonic() < self.deadline, itertools.islice(self._seeds, most))
        trials = (Trial(changes=self.prices.draw(seed, loudness), detail=LAST_VALUES, kept=kept) for seed in seeds)
        return (run for _, run in self.lab.run_all(trials))

    def _markets(self, pools: list[Pool], loudness: float, most: int) -> Iterator[None]:
        idle = 0
        for run in self._runs([each.candidate for each in pools], loudness, most):
            for pool in pools:
                if run.finished and (seen := self._earned(pool.candidate, run)):
                    pool.sums += np.add.reduceat(seen[0] - pool.income, np.arange(0, len(seen[0]), pool.block)).tolist()
                    pool.years += seen[1]
            if run.finished and np.any(pools[0].sums):
                yield
            elif (idle := idle + 1) > 2:
                return

    def _earned(self, candidate: Candidate, run: Run) -> tuple[Floats, float] | None:
        """Each period's earnings on the rows that count, and the years that those span."""
        if (seen := candidate.read(run)) is None or len(seen[0]) < 2:
            return None
        profit, earned, timeline = self.profit, candidate.earnings(seen[0]), self.profit.market.timeline
        assert profit.reported is not None
        times = profit.times_of(candidate, len(earned)) if len(earned) == len(candidate.values) else None
        times = times if times is not None else seen[1] if seen[1] is not None else _spread(timeline, len(earned))
        whole = profit.times_of(profit.reported, len(profit.reported.values)) if candidate.is_gross else None
        first = max(self.since or times[0], times[0] if whole is None else whole[0])
        counts = (times >= first) & (times <= (times if whole is None else whole)[-1])
        # A script may undo a split or a roll that these prices do not have.
        counts &= ~profit.spanning(
            times, [each for each in profit.faults if each.kind in ("split", "unit_slip", "roll")]
        )
        if counts.sum() < 2:
            return None
        span = np.ptp(times[counts])
        return earned[counts], float(span / (365.25 * DAY) if times[0] < FIRST_ROW else counts.sum() / 252) or 1e-6

    def _in_a_calm(self, main: Candidate) -> tuple[bool | None, float, float]:
        """Whether it pays costs, what they take of its Sharpe ratio, and its income each period."""
        run = next(self._runs([main], CALM, 1), None)
        seen, real = self._earned(main, run) if run and run.finished else None, main.earnings(main.values)
        if seen is None or np.count_nonzero(seen[0]) < 10 or seen[0].std() > 0.5 * real.std():
            return None, 0.0, 0.0  # It does not trade there, or levers up to its usual risk.
        earned, years = seen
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

    def _worth(self, main: Candidate, income: float) -> float:
        pool = self._pool(main, income)
        for _ in self._markets([pool], 1.0, MARKETS_TO_MEASURE):
            pass
        return pool.gain

    @staticmethod
    def _is_clear(pools: list[Pool], markets: int) -> bool:
        if any(each.is_profitable for each in pools):
            return True
        return all(each.ruled_out < GAIN_TO_SEE or (markets >= ENOUGH_MARKETS and each.t < HINT_T) for each in pools)


def _spread(timeline: Ints, size: int) -> Ints:
    return timeline[np.linspace(0, len(timeline) - 1, size).astype(np.int64)]


def _pays(net: Candidate, gross: Candidate) -> bool | None:
    """Whether it is the gross series less costs, or that series itself. None if it is neither, as with income."""
    own, before = (each[1:-1] for each in on_shared_rows(net, gross))
    paid = before - own
    if np.abs(paid).sum() < 1e-4 * np.abs(own).sum():
        return False
    return True if paid.sum() > 0.8 * np.abs(paid).sum() else None


def _are_one_asset(one: Track, other: Track) -> bool:
    if (
        "close" not in one.fields
        or "close" not in other.fields
        or (one.table is other.table and one.table.entity_column is not None)
    ):
        return False
    own, theirs = one.values("close"), other.values("close")
    at = (np.searchsorted(other.table.known[other.rows], one.table.known[one.rows], side="right") - 1).clip(0)
    apart = float(np.median(np.abs(np.log(own / theirs[at]))))
    is_copy = np.array_equal(own, theirs) and one.fields.keys() == other.fields.keys()
    return not is_copy and apart < 1.5 * max(float(bar_returns(each).std()) for each in (one, other))
