"""The bars for a search, against the distributions that they stand for."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from holdwater.shared.stats.climb import bar_to_clear, replay
from holdwater.shared.stats.combination import combination_bar
from holdwater.shared.stats.descent import order_of_a_climb
from holdwater.shared.stats.drift import drift_inflation

DAYS = 1000


def add_signals(rng, tries, size=1.0, edge=0.0):
    held = rng.standard_normal(DAYS) + edge / DAYS**0.5
    log = [held]
    for _ in range(tries - 1):
        log.append(held + size * rng.standard_normal(DAYS))
        held = max(held, log[-1], key=lambda each: each.mean() / each.std())
    return np.array(log).T


def blend(rng, tries):
    ideas = rng.standard_normal((DAYS, tries - 1))
    return np.column_stack([ideas, ideas[:, np.argsort(ideas.mean(axis=0))[-6:]].sum(axis=1)])


def holds(values):
    climb = replay(values)
    return climb.t.max() >= climb.bars[climb.t.argmax()]


@pytest.mark.parametrize("tries", [1, 2, 7, 100, 300, 301, 2000])
def test_the_combination_bar_is_the_mixtures_95th_percentile(tries):
    positive = np.arange(1, tries + 1)
    chance = stats.binom.pmf(positive, tries, 0.5) @ stats.chi2.sf(combination_bar(tries) ** 2, positive)
    assert chance == pytest.approx(0.05, abs=3e-4)


def test_the_combination_bar_against_draws():
    best = np.sqrt((np.maximum(np.random.default_rng(0).standard_normal((40_000, 20)), 0) ** 2).sum(axis=1))
    assert combination_bar(20) == pytest.approx(np.quantile(best, 0.95), abs=0.03)


@pytest.mark.parametrize("search", [add_signals, blend])
@pytest.mark.parametrize("order", ["as run", "best first", "shuffled"])
def test_noise_that_was_climbed_or_blended_does_not_hold_water(search, order):
    passed, reached = 0, []
    for rng in map(np.random.default_rng, range(25)):
        values = search(rng, 50)
        t = values.mean(axis=0) / values.std(axis=0) * DAYS**0.5
        columns = {"as run": np.arange(50), "best first": np.argsort(-t), "shuffled": rng.permutation(50)}[order]
        passed += holds(values[:, columns])
        reached.append(t.max())
    assert np.median(reached) > 3.3  # Beyond the bar for a fixed list of 50.
    assert passed <= 3


def test_an_edge_that_was_there_first_outlasts_small_tweaks():
    assert sum(holds(add_signals(np.random.default_rng(seed), 60, 0.05, edge=4)) for seed in range(15)) >= 13


def test_a_climb_is_told_from_a_grid():
    rng = np.random.default_rng(0)
    assert replay(add_signals(rng, 40)).descent.climbed
    for _ in range(20):
        neighbours = lfilter([1], [1, -0.9], rng.standard_normal((DAYS, 40)), axis=1)
        assert not replay(neighbours).descent.climbed


def test_tries_without_returns_raise_the_bar_up_to_that_for_the_count():
    values = add_signals(np.random.default_rng(1), 30, 0.05)
    assert bar_to_clear(values) < bar_to_clear(values, 31) < bar_to_clear(values, 60) <= combination_bar(60)
    assert bar_to_clear(np.zeros((DAYS, 30))) == combination_bar(30)
    assert bar_to_clear(np.zeros((0, 0))) == 2


def test_drift_is_measured_by_its_long_run_variance():
    rng = np.random.default_rng(0)
    white = rng.standard_normal((2000, 60))
    slow = lfilter([(0.035 * (1 - 0.95**2)) ** 0.5], [1, -0.95], rng.standard_normal((2000, 60)), axis=0)
    assert drift_inflation(white) == pytest.approx(1, abs=0.01)
    assert drift_inflation(0.965**0.5 * white + slow) == pytest.approx(0.965 + 0.035 * 1.95 / 0.05, rel=0.12)


def test_the_order_of_a_shuffled_climb_is_recovered():
    """Three kept tries, each but the last with a change that failed. Sorting would put those before their parents."""
    first, *changes = np.eye(5)
    second = first + 0.3 * changes[1]
    tries = np.array([first, first + 0.1 * changes[0], second, second + 0.1 * changes[2], second + 0.3 * changes[3]])
    scores, shuffle = np.array([1.0, 0.9, 1.4, 0.8, 1.6]), np.array([3, 0, 4, 2, 1])
    units = (tries / np.linalg.norm(tries, axis=1)[:, None])[shuffle]
    assert shuffle[order_of_a_climb(units @ units.T, scores[shuffle])].tolist() == [0, 1, 2, 3, 4]
