"""What a run shows of its profit: the series, the weights behind it, its costs, and what part sits on bad prices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from holdwater.shared.observing import returns
from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.holdings import Holdings
from holdwater.shared.observing.market import CLOSE
from holdwater.shared.observing.price_faults import Fault, find_faults
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.observing.universe import Universe, bar_returns
from holdwater.shared.running.data.columns import DAY, FIRST_ROW, Floats, Ints, Mask
from holdwater.shared.running.data.tables import correlation, time_of
from holdwater.shared.running.run import Run
from holdwater.shared.series import Series
from holdwater.shared.session.agreement import disagreement

EXPLAINED = 0.95
MOST_LEGS, WIDEST_SIZES = 4, 10
# In Q / V of a day's volume, the price moves by this many daily deviations times the root of Q / V.
IMPACT = 1.0


@dataclass(frozen=True)
class Stake:
    """The part of the profit that is earned on some faults, beyond what as many other bars earn."""

    faults: list[Fault]
    share: float
    z: float
    sharpe_without: float
    t_without: float


class Profit:
    def __init__(
        self, run: Run, flow: Flow, sinks: Sequence[Sink], named: str | None = None, audited: Series | None = None
    ) -> None:
        """`named` or `audited` say which of the script's series is meant."""
        self.run, self.sinks, self.market = run, sinks, sinks[0].market
        self.candidates = returns.candidates(run, flow, sinks, named)
        matching = [
            each for each in self.candidates if audited and each.series and not disagreement(audited, each.series)
        ]
        is_named = any(each.name == named for each in self.candidates)
        self.reported = returns.reported([] if is_named else matching, self.market, named) or returns.reported(
            self.candidates, self.market, named
        )
        self.universe = Universe(self.market, sinks)

    @cached_property
    def series(self) -> Series | None:
        """The reported returns, dated by the market's last days where the script has them in a bare array."""
        series = self.reported.series if self.reported else None
        if series is None or series.dates is not None:
            return series
        days, size = self.universe.days, len(series.values)
        if size > len(days) or not len(days) or days[0] >= FIRST_ROW // DAY:
            return series
        moves = np.nanmean(np.abs(self.universe.returns), axis=1)
        fits = {
            end: correlation(np.abs(series.values), moves[end - size : end])
            for end in range(max(len(days) - 2, size), len(days) + 1)
        }
        end = max(fits, key=fits.__getitem__)
        return Series(series.values, days[end - size : end].astype("M8[D]")) if fits[end] > 0.2 else series

    @cached_property
    def holdings(self) -> Holdings | None:
        """As fractions of capital over the reported days, where they account for the reported returns."""
        if (series := self.series) is None or series.dates is None:
            return None
        return self.multiplied or self._implied(series)

    @cached_property
    def multiplied(self) -> Holdings | None:
        """The holdings, where the script itself multiplies them by the data's own returns."""
        if (series := self.series) is None or series.dates is None:
            return None
        legs = [
            each for sink in sorted(self.sinks, key=lambda each: -each.started) if (each := Holdings.of(sink, self.run))
        ]
        for chosen in (*([each] for each in legs[:MOST_LEGS]), legs[:MOST_LEGS]):
            if chosen and (fitted := self._fitted(chosen, series)):
                return fitted
        return None

    def on_reported_days(self, days: Ints, values: Floats, offset: int | None = None) -> Floats:
        """Daily amounts, summed into the reported periods."""
        edges = self._edges(self._offset if offset is None else offset)
        return np.diff(np.append(0, np.cumsum(values))[np.searchsorted(days, edges, side="right")])

    def _edges(self, offset: int) -> Ints:
        """A date labels its period's end, its start (1), or the day before that start, when it was decided (2)."""
        assert self.series is not None and self.series.dates is not None
        ends, days = self.series.dates.astype(np.int64), self.universe.days
        step = int(np.median(np.diff(ends)))
        if not offset:
            return np.append(ends[0] - step, ends)
        if offset == 2:
            ends = np.append(days, days[-1] + 1)[np.searchsorted(days, ends, side="right")]
        return np.append(ends, max(ends[-1] + step, np.append(days[days > ends[-1]], 0)[0]))

    @cached_property
    def _offset(self) -> int:
        assert self.series is not None
        sizes, moves = np.abs(self.series.values), np.nan_to_num(np.abs(self.universe.returns)).mean(axis=1)
        return max(
            (0, 1, 2)[: 2 + (self.universe.price == "open")],
            key=lambda each: correlation(sizes, self.on_reported_days(self.universe.days, moves, each)),
        )

    def _fitted(self, legs: list[Holdings], series: Series) -> Holdings | None:
        earned = np.column_stack(
            [self.on_reported_days(each.days, each.daily(each.weights * each.returns)) for each in legs]
        )
        scales = np.linalg.lstsq(np.column_stack([earned, np.ones(len(earned))]), series.values, rcond=None)[0][:-1]
        if correlation(earned @ scales, series.values) ** 2 < EXPLAINED:
            return None
        # Costs blur the fit, and the scale is nearly always one or one over the number of assets.
        whole = np.sign(scales) / np.round(1 / np.abs(scales).clip(1e-9)).clip(1)
        scales = np.where(np.abs(scales / whole - 1) < 0.03, whole, scales)
        cells, first, groups = np.unique(
            np.concatenate([each.cells for each in legs]), return_index=True, return_inverse=True
        )
        weights = np.bincount(
            groups, np.concatenate([scale * each.weights for scale, each in zip(scales, legs, strict=True)])
        )
        merged = replace(
            legs[0],
            cells=cells,
            weights=weights.astype(float),
            returns=np.concatenate([each.returns for each in legs])[first],
        )
        edges = self._edges(self._offset)
        return merged.within(edges[0] + 1, edges[-1])

    def _implied(self, series: Series) -> Holdings | None:
        """Of a loop or an engine on one asset's daily bars: its exposure is the ratio of its return to the asset's."""
        tracks, market = self.universe.tracks, self.market
        if len(tracks) != 1 or len(tracks[0].rows) != len(self.universe.days) or "close" not in tracks[0].fields:
            return None
        assert series.dates is not None
        rows = np.searchsorted(self.universe.days, series.dates.astype(np.int64)) + self._offset
        if len(rows) < 30 or rows[-1] >= len(self.universe.days) + self._offset or (np.diff(rows) != 1).any():
            return None
        own, rows = series.values[rows < len(self.universe.days)], rows[rows < len(self.universe.days)]
        moves = bar_returns(tracks[0], self.universe.price)[rows]
        cells = np.flatnonzero((market.track == market.tracks.index(tracks[0])) & (market.field == CLOSE))[rows]
        # A later step, such as leverage, may scale the first product. Its own product is still before costs.
        is_of_this_asset = any(isinstance(each, Product) and each.timing for each in self.sinks)
        for gross in (
            each for each in self.candidates if each.is_gross and each.times is not None and is_of_this_asset
        ):
            assert gross.times is not None and self.reported is not None
            earned = self.on_reported_days(gross.times // DAY, gross.values, 0)[: len(own)]
            if returns.are_alike(gross, self.reported, 0.99) and moves.any():
                last = np.maximum.accumulate(np.where(moves != 0, np.arange(len(moves)), int(np.argmax(moves != 0))))
                sizes = np.abs(weights := earned[last] / moves[last])
                # The ratio of two returns that are not the same one is wild.
                if sizes.any() and np.quantile(sizes, 0.99) < WIDEST_SIZES * np.median(sizes[sizes > 0]):
                    return Holdings(market, cells, weights, moves)
        with np.errstate(all="ignore"):
            ratios = np.where(moves != 0, own / moves, 0.0)
        # The bars on which it trades at another price than the close are outliers among their neighbours.
        weights = np.median([np.roll(ratios, each) for each in (-1, 0, 1)], axis=0) * (own != 0)
        if correlation(weights * moves, own) < EXPLAINED:
            return None
        size = float(np.median(np.abs(weights[weights != 0])))
        # A lone bar's holding is lost to the median, and a drifting share of capital is no trade.
        sides = np.where(
            (weights == 0) & (np.abs(ratios) > 0.5 * size) & (np.abs(own) > 0.2 * np.abs(own).mean()),
            np.sign(ratios),
            np.sign(weights),
        )
        return Holdings(
            market, cells, size * sides * ((np.abs(weights) > 0.1 * size) | (weights == 0)), moves, is_implied=True
        )

    @cached_property
    def turnover(self) -> Series | None:
        return self._reported(lambda held: held.traded)

    @cached_property
    def gross(self) -> Series | None:
        if (held := self.holdings) is None or held.is_implied or (series := self.series) is None:
            return None
        forms = [held.weights * held.returns]
        if held.is_in_logs:  # The script may have left them so, or turned them back before or after the product.
            forms += [np.expm1(forms[0]), held.weights * np.expm1(held.returns)]
        found = [self.on_reported_days(held.days, held.daily(each)) for each in forms]
        return Series(min(found, key=lambda each: float(np.std(np.diff(each - series.values)))), series.dates)

    def _reported(self, amounts: Any) -> Series | None:
        if (held := self.holdings) is None or self.series is None:
            return None
        return Series(self.on_reported_days(held.days, held.daily(amounts(held))), self.series.dates)

    @property
    def is_by_trade(self) -> bool:
        """The reported rows are trades, and say nothing of what was held between them."""
        if self.reported is None or not returns.is_thinned(self.reported, self.market):
            return False
        gaps = np.diff(self.reported.times) if self.reported.times is not None else None
        return gaps is None or bool(gaps.std() > 0.25 * gaps.mean())

    def capacity(self) -> float | None:
        """The capital, in the prices' currency, at which square-root impact costs all of the reported mean return."""
        held = self.holdings
        if held is None or self.series is None or self.series.values.mean() <= 0:
            return None
        market, impact = self.market, np.zeros(len(held.cells))
        for number in np.unique(market.track[held.cells]):
            track, own = market.tracks[number], market.track[held.cells] == number
            shares = [
                at
                for at in track.volumes
                if "vol" in track.table.columns[at].name.lower() or "量" in track.table.columns[at].name
            ]
            if not shares or "close" not in track.fields:
                return None
            days = np.unique(track.table.known[track.rows] // DAY, return_inverse=True)[1]
            value = np.bincount(
                days, np.nan_to_num(track.table.columns[shares[0]].values[track.rows]) * track.values("close")
            )
            if not (usual := float(np.median(value[-252:]))) > 0:
                return None
            impact[own] = IMPACT * bar_returns(track).std() * np.sqrt(len(days) / len(value) / usual)
        cost = float(held.traded**1.5 @ impact)
        return float((self.series.values.sum() / cost) ** 2) if cost > 0 else None

    @cached_property
    def faults(self) -> list[Fault]:
        return find_faults(self.universe.tracks, self.market.tracks)

    def stakes(self) -> Iterator[Stake]:
        """For each kind of fault, where the strategy has a profit."""
        for kind in dict.fromkeys(each.kind for each in self.faults):
            faults = [each for each in self.faults if each.kind == kind]
            mirrored = [replace(each, times=each.other_times) for each in faults if each.other_times is not None]
            found = [stake for each in (faults, mirrored) if each and (stake := self._stake(each))]
            if found:
                yield max(found, key=lambda each: each.share)

    def _stake(self, faults: list[Fault]) -> Stake | None:
        if (parts := self._earned_on(faults)) is None:
            return None
        earned, times, is_suspect, total = parts
        is_held = earned != 0
        own, rest = earned[is_suspect & is_held], earned[~is_suspect & is_held]
        if total <= 0 or not len(own) or len(rest) < 10:
            return None
        spread = np.sqrt(
            len(own) * (own.var() if len(own) >= 20 else rest.var()) + len(own) ** 2 * rest.var() / len(rest)
        )
        excess = float(own.sum() - len(own) * rest.mean())
        without = np.bincount(
            np.unique(times, return_inverse=True)[1], np.where(is_suspect & is_held, rest.mean(), earned)
        )
        t = float((total - excess) / (without.std() * np.sqrt(len(without))))
        years = np.ptp(times) / (365.25 * DAY) if times[0] < FIRST_ROW else len(without) / 252
        return Stake(faults, excess / total, float(excess / spread) if spread else 0.0, t / float(np.sqrt(years)), t)

    def _earned_on(self, faults: list[Fault]) -> tuple[Floats, Ints, Mask, float] | None:
        """Asset by asset where the weights are known; else bar by bar."""
        held, market = self.holdings, self.market
        if held and not held.is_implied and self.series:
            is_suspect = np.zeros(len(held.cells), dtype=bool)
            for fault in faults:
                is_suspect |= (market.track[held.cells] == market.tracks.index(fault.track)) & np.isin(
                    held.times, fault.times
                )
            return held.weights * held.returns, held.times, is_suspect, float(self.series.values.sum())
        if self.reported is None or (times := self.times_of(self.reported, len(self.reported.values))) is None:
            return None
        earned = self.reported.earnings(self.reported.values)
        earned = (
            earned / (self.reported.values - earned)
            if self.reported.is_level and self.reported.values.min() > 0
            else earned
        )
        return earned, times, self.spanning(times, faults), float(earned.sum())

    def times_of(self, candidate: returns.Candidate, size: int) -> Ints | None:
        """When each period ends. A bare array that has about a row for each bar is taken to end with the data."""
        timeline = self.market.timeline
        if candidate.times is not None and len(candidate.times) == size:
            times = candidate.times
        elif 0.3 * len(timeline) < size <= len(timeline):
            times = timeline[-size:]
        else:
            return None
        if size != len(candidate.values):
            return times
        moves = np.zeros(len(timeline) + 1)
        for track in self.universe.tracks:
            moves[np.searchsorted(timeline, time_of(track.instants("close")))] += np.abs(
                bar_returns(track, self.universe.price)
            )
        at, sizes = np.searchsorted(timeline, times), np.abs(candidate.earnings(candidate.values))
        shift = max(
            (0, 1, -1),
            key=lambda each: correlation(sizes, moves[(at + each).clip(0, len(timeline))]) - 0.05 * abs(each),
        )
        return timeline[(at + shift).clip(0, len(timeline) - 1)] if shift else times

    @staticmethod
    def spanning(times: Ints, faults: Sequence[Fault]) -> Mask:
        """The periods that hold a faulty bar."""
        is_suspect = np.zeros(len(times) + 1, dtype=bool)
        for fault in faults:
            is_suspect[np.searchsorted(times, fault.times[fault.times >= times[0]])] = True
        return is_suspect[:-1]
