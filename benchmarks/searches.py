"""Simulated research loops. Each gives the market and every try's daily returns, in order.

The first position has the true annual Sharpe ratio `edge`, and every later idea is worthless, unless a search says so.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]
DAYS, PERSISTENCE = 1260, 0.95


@dataclass
class Desk:
    """A market, and the record of what was tried on it."""

    rng: np.random.Generator
    tries: int
    edge: float = 0.0
    autocorrelation: float = 0.0
    index_sharpe: float = 0.0  # If not 0, every try also holds an index that earns this.
    log: list[Floats] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.first, rho = self.idea(), self.autocorrelation
        shocks = lfilter([(1 - rho**2) ** 0.5], [1, -rho], self.rng.standard_t(5, DAYS) * 0.6**0.5)
        self.market = 0.01 * (shocks + self.first * self.edge / 252**0.5)
        self.index = self.rng.normal(0.01 * self.index_sharpe / 252**0.5, 0.01, DAYS)

    def idea(self) -> Floats:
        position: Floats = lfilter([1], [1, -PERSISTENCE], self.rng.standard_normal(DAYS))
        return position / position.std()

    def look(self, position: Floats) -> float:
        """Run one try, and see its Sharpe ratio."""
        returns = position / position.std() * self.market + (0.7 * self.index if self.index_sharpe else 0)
        self.log.append(returns)
        return float(returns.mean() / returns.std())

    @property
    def left(self) -> int:
        return self.tries - len(self.log)

    def run(self, search: "Callable[[Desk], None]") -> Floats:
        search(self)
        return np.array(self.log[: self.tries]).T


def _keep_or_discard(
    desk: Desk, state: Floats, change: Callable[[Floats], Floats], position: Callable[[Floats], Floats] = np.asarray
) -> None:
    best = desk.look(position(state))
    while desk.left > 0:
        if (score := desk.look(position(changed := change(state)))) > best:
            state, best = changed, score


def add_signals(desk: Desk) -> None:
    _keep_or_discard(desk, desk.first, lambda held: held + desk.idea())


def add_filters(desk: Desk) -> None:
    _keep_or_discard(desk, desk.first, lambda held: np.where(desk.idea() < 1.9, held, 0))


def tune_weights(desk: Desk) -> None:
    bank, axes = np.array([desk.first, *(desk.idea() for _ in range(11))]), np.eye(12)
    _keep_or_discard(
        desk,
        axes[0],
        lambda weights: weights + desk.rng.normal(0, 0.5) * axes[desk.rng.integers(12)],
        lambda weights: np.tanh(weights @ bank),
    )


def small_tweaks(desk: Desk) -> None:
    _keep_or_discard(desk, desk.first, lambda held: held + 0.05 * desk.idea())


def fixed_list(desk: Desk) -> None:
    desk.look(desk.first)
    while desk.left:
        desk.look(desk.idea())


def blend_the_best(desk: Desk) -> None:
    """Screen ideas one by one, then let the best 2, 3, 5 and 8 vote."""
    ideas = np.array([desk.first, *(desk.idea() for _ in range(desk.tries - 5))])
    ranked = ideas[np.argsort([-desk.look(each) for each in ideas])]
    for count in (2, 3, 5, 8):
        desk.look(np.sign(ranked[:count].sum(axis=0)))


def breed(desk: Desk) -> None:
    """Cross two of the best five so far, with a mutation."""
    pool = [(desk.look(each), each) for each in [desk.first, *(desk.idea() for _ in range(7))]]
    while desk.left:
        pool = sorted(pool, key=lambda pair: -pair[0])[:5]
        one, other = desk.rng.choice(5, 2, replace=False)
        child = pool[one][1] + pool[other][1] + 0.6 * desk.idea()
        pool.append((desk.look(child), child / child.std()))


def follow_the_slope(desk: Desk) -> None:
    """Nudge the position nine ways, then stride along the gradient that the nudges show."""
    held, best = desk.first, desk.look(desk.first)
    while desk.left > 0:
        ways = np.array([desk.idea() for _ in range(9)])
        slopes = np.array([desk.look(held + 0.02 * way) - best for way in ways])
        stride = held + 0.5 * slopes @ ways / np.linalg.norm(slopes)
        if (score := desk.look(stride)) > best:
            held, best = stride / stride.std(), score


def push_what_works(desk: Desk) -> None:
    """Turn a change round if it hurt, and double it for as long as it helps."""
    held, best = desk.first, desk.look(desk.first)
    while desk.left > 0:
        change = 0.1 * held.std() * desk.idea()
        for way in (change, -change):
            start, size = best, 1
            while (score := desk.look(held + size * way)) > best and desk.left > 0:
                held, best, size = held + size * way, score, 2 * size
            if best > start:
                break


def restart_until_lucky(desk: Desk) -> None:
    """Drop each idea until one looks good, and then polish it."""
    idea = desk.first
    while desk.look(idea) * DAYS**0.5 < 1.5 and desk.left:
        idea = desk.idea()
    _keep_or_discard(desk, idea, lambda held: held + 0.05 * desk.idea())


def late_discovery(desk: Desk) -> None:
    """`add_signals`, with the one real idea a third of the way in."""
    turn = desk.tries // 3
    _keep_or_discard(desk, desk.idea(), lambda held: held + (desk.first if len(desk.log) == turn else desk.idea()))


SEARCHES = (
    add_signals,
    add_filters,
    tune_weights,
    small_tweaks,
    fixed_list,
    blend_the_best,
    breed,
    follow_the_slope,
    push_what_works,
    restart_until_lucky,
    late_discovery,
)
