"""Bets on the rank of each live shock among all before it. If nothing has changed, that rank is uniform."""

import math

import numpy as np
from scipy.special import expit, logit

from holdwater.servers.time.live.process import Process
from holdwater.servers.time.live.volatility import forecasts_of
from holdwater.shared.stats.serial import Floats

# Falls in the annual Sharpe ratio that are bet on, besides the edge's vanishing and its reversal.
COLLAPSES = (4.0, 8.0)
RISK_MULTIPLES, RISK_STAKES = np.array([2.0, 3.0]), np.array([0.8, 0.2])
# This much of the stake is on a change from the first day. The rest is spread over all later days.
OPENING_ON_THE_MEAN, OPENING_ON_THE_RISK = 0.75, 0.9
# A forecast variance under this share of the usual one raises no bet on the mean: a position may grow at any time.
CALMEST = 0.4
LOGISTIC_SD = math.pi / math.sqrt(3)
RANKED_AT_ONCE = 96


class Bettor:
    """Each wealth starts at 1, has an element for each live period, and is an e-value at any time."""

    def __init__(self, process: Process, year: int, gap: int) -> None:
        """`gap` periods lie between the backtest and the record."""
        self.process, self.year = process, year
        self.errors = process.errors(np.empty(0))
        self.forecasts, self.weights = forecasts_of(self.errors)
        # After a gap, nobody knows whether the record starts in a storm. The forecasts take a month to learn it.
        month = min(max(year // 12, 3), len(self.errors) // 10)
        self.blind = month if gap > month // 4 else 0

    def on_a_lower_mean(self, live: Floats) -> Floats:
        process, size = self.process, len(live)
        shocks, variances = process.shocks(live)
        # The mean goes back in. A small position earns less of it, and would otherwise rank low day after day.
        low, high = ranks(shocks + process.mean * (1 - process.lags.sum()) / np.sqrt(variances), size)
        variances = np.maximum(variances[-size:], CALMEST * process.variance)
        sharpe = float(process.active.std()) / math.sqrt(self.year)
        edge = max(process.mean, 0.5 * sharpe)
        falls = np.array([edge, 2 * edge, *(each * sharpe for each in COLLAPSES)])
        shifts = LOGISTIC_SD * falls[:, None] * (1 - process.lags.sum()) / np.sqrt(variances)
        # The chance of this rank after the change, over its chance before. It averages 1 for any shift.
        bets = (expit(logit(high) + shifts) - expit(logit(low) + shifts)) / (high - low)
        return np.asarray(self._from_every_start(bets, OPENING_ON_THE_MEAN).mean(axis=0))

    def on_a_higher_risk(self, live: Floats) -> Floats:
        """A forecast soon follows a higher risk, so the bet is on what it still lacks: the calm does not come back."""
        fitted, size = len(self.errors), len(live)
        errors = np.tile(self.process.errors(live), (1 + len(RISK_MULTIPLES), 1))
        errors[1:, fitted:] /= RISK_MULTIPLES[:, None]
        wealths = []
        for forecast in self.forecasts:
            deviations = forecast.deviations(errors, fitted)
            low, high = ranks(errors[0] / deviations[0], size)
            scales = RISK_MULTIPLES[:, None] * deviations[1:, fitted:] / deviations[0, fitted:]
            bets = (_t_cdf(_t_quantile(high) / scales) - _t_cdf(_t_quantile(low) / scales)) / (high - low)
            if self.blind:
                bets[:, : self.blind] = 1.0
                bets[:, self.blind - 1 : self.blind] = self._on_the_first_month(errors[0, fitted:])[:, None]
            wealths.append(RISK_STAKES @ self._from_every_start(bets, OPENING_ON_THE_RISK))
        # The harmonic mean is high only if none of the likely forecasts can explain the record.
        wealth = 1 / (self.weights @ (1 / np.array(wealths)))
        # The opening stake would take any storm in the first weeks for the change, so it has to outlast them.
        wealth[: self.year // 8] = wealth[: self.year // 8].clip(max=1)
        return np.asarray(wealth)

    def _on_the_first_month(self, live: Floats) -> Floats:
        """One bet for each multiple, on the month's level. Over the backtest's own months it averages 1."""
        window = np.ones(self.blind) / self.blind
        levels = 2 * np.log(np.convolve(np.sqrt(np.abs(self.errors)), window, "valid") + 1e-150)
        own = 2 * math.log(float(np.sqrt(np.abs(live[: self.blind])).mean()) + 1e-150)
        slopes = np.log(RISK_MULTIPLES) / max(float(levels.var()), 0.01)
        # A month wilder than any in the backtest pays no more than the wildest.
        usual = np.exp(slopes[:, None] * (levels - levels.max())).mean(axis=1)
        return np.asarray(np.exp(slopes * min(own - levels.max(), 0.0)) / usual)

    def _from_every_start(self, bets: Floats, opening: float) -> Floats:
        """So that good years do not hide a later change. Stakes that are not yet placed count at their face value."""
        log_bets = np.log(np.maximum(bets, 1e-300))
        waiting = (1 - opening) * self.year / (self.year + np.arange(bets.shape[1]))
        stakes, totals = -np.diff(waiting, prepend=1.0), log_bets.cumsum(axis=1)
        logs = totals + np.logaddexp.accumulate(np.log(stakes) - (totals - log_bets), axis=1)
        return np.asarray(np.exp(np.minimum(logs, 200)) + waiting)


def ranks(shocks: Floats, size: int) -> tuple[Floats, Floats]:
    """For each of the last `size`, the share of it and all before it that lie below it, and that do not lie above."""
    below, up_to = [], []
    for start in range(len(shocks) - size, len(shocks), RANKED_AT_ONCE):
        before, own = np.sort(shocks[:start]), shocks[start : start + RANKED_AT_ONCE]
        so_far = np.tri(len(own), dtype=bool)
        below.append(np.searchsorted(before, own, "left") + ((own < own[:, None]) & so_far).sum(axis=1))
        up_to.append(np.searchsorted(before, own, "right") + ((own <= own[:, None]) & so_far).sum(axis=1))
    seen = np.arange(len(shocks) - size, len(shocks)) + 1
    return np.concatenate(below) / seen, np.concatenate(up_to) / seen


def _t_quantile(shares: Floats) -> Floats:
    """Student's t with 4 degrees of freedom has closed forms (Shaw, 2006). It only shapes the bet."""
    root = np.sqrt(np.maximum(4 * shares * (1 - shares), 1e-24))
    return np.asarray(np.sign(shares - 0.5) * 2 * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0)))


def _t_cdf(values: Floats) -> Floats:
    sines = values / np.sqrt(4 + values**2)
    return np.asarray(0.5 + 0.75 * sines * (1 - sines**2 / 3))
