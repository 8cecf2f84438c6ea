"""A search replayed on noise: what would these same steps have reached, had nothing worked?

Each try is split in three: its share of the best try before it, what the other earlier tries already told of it, and
what is new. However a try was chosen from earlier results, its new part is a fresh standard normal on noise, and the
replay draws those afresh. So recombining lucky tries earns nothing, and going over old ground costs nothing.

Noise is held to several tests at once: the climb with the known parts left out, and with them left as they were, each
at several points of the search; and the largest new part of a single try. Their bars are set together.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.stats.combination import LOWEST_T, combination_bar, with_unseen
from holdwater.shared.stats.descent import KINSHIP, Descent, Rows, descent, leaders, order_of_a_climb
from holdwater.shared.stats.drift import drift_inflation
from holdwater.shared.stats.serial import Floats, is_flat, mean_test

Singles = NDArray[np.float32]

# Under 5%, since the replay takes the steps' sizes as given, and a search may fit those to its results too.
LEVEL = 0.045
REPLAYS = 4000
MOST_TRIES = 2000
# Shares of the level: the first try; the whole search; its first 2, 4, 8... tries together; one try's new part.
FIRST, WHOLE, BETWEEN, SINGLE = 0.45, 0.25, 0.15, 0.15
# A try has the edge of one that cleared its bar if they are kin, or if it owes this much t to that one,
# or to a new part that cleared its bar.
LEAST_OWED = 1.25
LEAST_NOVELTY = 0.1
# Fresh starts that stop at the first lucky one would have gone on. Each is charged as up to this many.
PATIENCE = 4
SERIES_FOR_INFLATION, LEAST_CHANGE = 24, 1e-6
RIDGE = 1e-7


@dataclass(frozen=True)
class Climb:
    """One entry per try, in order. A try holds water if its `t` reaches its entry in `bars`."""

    t: Floats
    bars: Floats
    rests_on: Rows  # The try whose evidence counts for it.
    # The 5th and 95th percentiles of the best t so far, when steps of these sizes are taken blindly on noise.
    noise_low: Floats
    noise_high: Floats
    correlations: Floats
    descent: Descent
    inflation: float  # The long-run variance over the plain one. Every t allows for it.


def replay(values: Floats, seen: Floats | None = None) -> Climb:
    """`values` has a row per period and a column per try, oldest first: at most `MOST_TRIES`, and none constant.

    `seen` is the same tries as the searcher saw them, if `values` has a benchmark taken out.
    """
    gram, t = _standardised(values)
    shape = descent(gram, t) if seen is None else descent(*_standardised(seen))
    inflation = _inflation(values, gram, t)
    t /= math.sqrt(inflation)
    width = len(t)
    noise = np.random.default_rng(0).standard_normal((width, REPLAYS), np.float32)  # Nobody can shop for a seed.
    spare, rests_on = _to_spare(gram, t, noise)
    if shape.only_rises:
        spare[:] = -np.inf
    elif not shape.follows_the_leader and (has_kin := _has_kin(gram)).any():
        # Nothing shows that this is the order of the search. A try with close kin may have been made out of them.
        for order in (np.argsort(t, kind="stable"), order_of_a_climb(gram, t)):
            if_so = _to_spare(gram[np.ix_(order, order)], t[order], noise)[0][order.argsort()]
            spare = np.where(has_kin, np.minimum(spare, if_so), spare)
    sizes = np.sqrt(np.maximum(1 - (kept := _kept(gram, t)) ** 2, 0)).astype(np.float32)
    low, high = np.quantile(_climb(kept, noise[:, : REPLAYS // 4] * sizes[:, None]), [0.05, 0.95], axis=1)
    bars = np.maximum(np.minimum(t - spare, combination_bar(width)), LOWEST_T)
    return Climb(t, bars, np.where(spare >= 0, rests_on, np.arange(width)), low, high, gram, shape, inflation)


def _to_spare(gram: Floats, t: Floats, noise: Singles) -> tuple[Floats, Rows]:
    """By how much each try clears the replay, in t, and the try whose evidence does that for it."""
    from scipy.linalg import solve_triangular

    width, best, kept = len(t), leaders(t), _kept(gram, t)
    lower = np.linalg.cholesky(gram + RIDGE * np.eye(width))
    novelty, news = np.diagonal(lower), solve_triangular(lower, t, lower=True)
    known = t - kept * t[np.roll(best, 1)] - novelty * news

    draws = np.column_stack([news.astype(np.float32), _with_patience(noise, kept)])  # Column 0 is what happened.
    points, shares = _points(width)
    steps = draws * novelty[:, None].astype(np.float32)
    paths = [_climb(kept, steps + part[:, None].astype(np.float32))[points] for part in (np.zeros(width), known)]
    novel = np.flatnonzero(novelty >= LEAST_NOVELTY)
    tests = np.vstack([*paths, draws[novel].max(axis=0)])
    margins = tests[:, 0] - _bars_together(tests[:, 1:], np.concatenate([shares, shares, [SINGLE]]))

    anchors, single = np.tile(best[points], 2), novel[news[novel].argmax()]
    is_heir = (gram[anchors] >= KINSHIP) | (gram[anchors] * t[anchors, None] >= LEAST_OWED)
    shortfall = np.maximum(t[anchors, None] - t, 0)
    spare = np.vstack(
        [
            np.where(is_heir, margins[:-1, None] - shortfall, -np.inf),
            np.where(lower[:, single] * news[single] >= LEAST_OWED, margins[-1] * lower[:, single], -np.inf),
        ]
    )
    return spare.max(axis=0), np.append(anchors, single)[spare.argmax(axis=0)]


def _has_kin(gram: Floats) -> NDArray[np.bool_]:
    """It is close to another try, or the others together explain it far better than they do most."""
    unexplained = 1 / np.diagonal(np.linalg.inv(gram + RIDGE * np.eye(len(gram))))
    is_explained = unexplained < max(float(np.median(unexplained)) * 0.6, LEAST_NOVELTY**2)
    return np.asarray(((gram >= KINSHIP).sum(axis=1) > 1) | is_explained)


def _kept(gram: Floats, t: Floats) -> Floats:
    """Each try's correlation with the best one before it."""
    return np.concatenate([[0.0], np.maximum(gram[np.arange(1, len(t)), leaders(t)[:-1]], 0)])


def bar_to_clear(values: Floats, tries: int | None = None) -> float:
    """The t that the best of a search must reach. `values` is as for `replay`, but may hold any number of any columns.

    `tries` is the whole count, if some tries left no returns.
    """
    usable = np.flatnonzero(values.std(axis=0) > 0) if len(values) > 2 else np.arange(0)
    tries = max(tries or 1, values.shape[1])
    if not 0 < len(usable) <= MOST_TRIES:
        return max(combination_bar(tries), LOWEST_T)
    climb = replay(values[:, usable])
    return with_unseen(float(climb.bars[climb.t.argmax()]), values.shape[1], tries)


def over_benchmark(values: Floats, benchmark: Floats | None) -> Floats:
    """Each variant less its beta times the benchmark: neither exposure nor the lack of it is an edge."""
    if benchmark is None:
        return values
    # Fitted with no intercept, as if there were no alpha. With one, the error in beta inflates a short record's t.
    return np.asarray(values - np.outer(benchmark, benchmark @ values / (benchmark @ benchmark)))


def has_climbed(values: Floats) -> bool:
    """Whether these tries built on the best so far. `values` is as for `replay`."""
    return descent(*_standardised(values)).climbed


def _standardised(values: Floats) -> tuple[Floats, Floats]:
    """Correlations and t's about zero, not about the mean: so a sum of tries has exactly the sum of their t's."""
    units = values / np.sqrt(np.einsum("ij,ij->j", values, values))
    return units.T @ units, units.sum(axis=0)


def _inflation(values: Floats, gram: Floats, t: Floats) -> float:
    """One allowance for autocorrelation, so that the tries' t's stay sums of the same parts.

    It is measured on the first try and on the changes: picking what worked makes later tries look persistent.
    """
    changed = np.flatnonzero((kept := _kept(gram, t)) < 1 - LEAST_CHANGE)
    some = changed[np.unique(np.linspace(0, len(changed) - 1, SERIES_FOR_INFLATION).astype(int))]
    own, parents = (values[:, each] / np.linalg.norm(values[:, each], axis=0) for each in (some, leaders(t)[some - 1]))
    changes = own - kept[some] * parents
    changes = changes[:, [not is_flat(each) for each in changes.T]]
    each = [mean_test(np.ascontiguousarray(change)).inflation for change in changes.T]
    return max(each[0], float(np.mean(each)), drift_inflation(changes)) if each else 1.0


def _with_patience(draws: Singles, kept: Floats) -> Singles:
    fresh = np.flatnonzero(kept < KINSHIP)[1:]
    patient = draws.copy()
    for turn in range(1, min(PATIENCE, len(kept) // max(len(fresh), 1))):
        patient[fresh] = np.maximum(patient[fresh], np.roll(draws[fresh], turn, axis=1))
    return patient


def _points(width: int) -> tuple[Rows, Floats]:
    between = [(1 << power) - 1 for power in range(1, width.bit_length()) if 1 << power < width]
    shares = [FIRST, *[BETWEEN / max(len(between), 1)] * len(between), WHOLE]
    return np.array([0, *between, width - 1]), np.array(shares)


def _climb(kept: Floats, steps: Singles) -> Singles:
    """The best t after each try, for each column of `steps`, which it overwrites."""
    for row in range(1, len(steps)):
        steps[row] += np.float32(kept[row]) * steps[row - 1]
        np.maximum(steps[row], steps[row - 1], out=steps[row])
    return steps


def _bars_together(replays: Singles, shares: Floats) -> Floats:
    """A bar for each row, crossed in proportion to its share, such that `LEVEL` of the columns cross any."""
    order = np.argsort(-replays, axis=1)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(1, replays.shape[1] + 1), axis=1)
    limit = np.quantile((ranks / shares[:, None]).min(axis=0), LEVEL)
    rows = np.arange(len(replays))
    return np.asarray(replays[rows, order[rows, np.maximum((limit * shares).astype(int) - 1, 0)]], np.float64)
