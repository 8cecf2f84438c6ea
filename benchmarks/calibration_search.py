"""How often a search on noise passes, and how often a planted edge does, by count alone and by replay.

uv run python benchmarks/calibration_search.py [noise] [order] [power] [--runs 100]
"""

import argparse
import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import stats
from searches import DAYS, SEARCHES, Desk

from holdwater.servers.time.returns.judge import Terms, judge_returns
from holdwater.servers.time.sweep.significance import significance
from holdwater.shared.schemas.trials import TrialsInForce, stated_counts
from holdwater.shared.stats.climb import over_benchmark, replay
from holdwater.shared.tables import Returns

TRIES = (20, 100, 500)
WORLDS = {
    "plain": {},
    "AR(1) 0.3": {"autocorrelation": 0.3},
    "index": {"index_sharpe": 0.75},
    "both": {"autocorrelation": 0.3, "index_sharpe": 0.75},
}
CALENDAR = Returns.of(np.zeros(DAYS), np.busday_offset("2015-01-01", np.arange(DAYS)))


def draws(search, tries: int, runs: int, **world) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(zlib.crc32(repr((search.__name__, tries, world)).encode()))
    for _ in range(runs):
        desk = Desk(rng, tries, **world)
        yield desk.run(search), desk.index


def winner(values: np.ndarray) -> int:
    return int((values.mean(axis=0) / values.std(axis=0)).argmax())


def by_count(values: np.ndarray, index: np.ndarray, search: str = "adaptive") -> bool:
    trials = TrialsInForce.of(stated_counts(values.shape[1], search=search))
    returns = replace(CALENDAR, values=values[:, winner(values)].copy())
    return judge_returns(returns, trials, Terms(benchmark=index, returns_are_net=True)).result.status == "passed"


def by_replay(values: np.ndarray, index: np.ndarray) -> bool:
    """The two tests that decide `audit_sweep`'s verdict, without its descriptions."""
    excess, best = over_benchmark(values, index), winner(values)
    climb = replay(excess, values)
    return bool(climb.t[best] >= climb.bars[best]) and best in significance(excess, 200).survivors()


def by_blind_replay(values: np.ndarray, index: np.ndarray) -> bool:
    """For comparison: every step is taken as wholly new, and only the end is tested."""
    climb = replay(over_benchmark(values, index), values)
    return bool(climb.t[winner(values)] >= climb.noise_high[-1])


def rates(cases, *tests) -> np.ndarray:
    return np.mean([[test(*case) for test in tests] for case in cases], axis=0)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def percents(values) -> str:
    return " / ".join(f"{100 * each:.0f}" for each in values)


def noise_table(runs: int) -> None:
    header("Search", *(f"{tries} tries" for tries in TRIES), "Highest cell")
    cells, beyond = [], np.zeros(2, int)
    grid = [(tries, runs if tries < 500 else runs // 3, world) for tries, world in product(TRIES, WORLDS.values())]
    # Even a test of exactly 5% leaves some of many cells above it, so the bound is for all of them at once.
    limits = np.array([stats.binom.isf(0.05 / len(grid) / len(SEARCHES), size, 0.05) / size for _, size, _ in grid])
    for search in SEARCHES:
        found = np.array(
            [rates(draws(search, tries, size, **world), by_count, by_replay) for tries, size, world in grid]
        )
        means = found.reshape(len(TRIES), len(WORLDS), 2).mean(axis=1)
        shown = (" / ".join(f"{100 * each:.1f}" for each in pair) for pair in means)
        row(f"`{search.__name__}`", *shown, percents(found.max(axis=0)))
        cells += list(found)
        beyond += (found > limits[:, None]).sum(axis=0)
    print(f"\n{len(cells)} cells; mean {(100 * np.mean(cells, axis=0)).round(1)}; beyond sampling error: {beyond}")


def order_table(runs: int) -> None:
    header("Search, 100 tries", "As a fixed list", "Blind replay", "Replay, shuffled", "Replay, best first")
    rng = np.random.default_rng(0)
    tests = (
        lambda values, index: by_count(values, index, "fixed"),
        by_blind_replay,
        lambda values, index: by_replay(values[:, rng.permutation(100)], index),
        lambda values, index: by_replay(values[:, np.argsort(-values.mean(axis=0) / values.std(axis=0))], index),
    )
    for search in SEARCHES:
        row(f"`{search.__name__}`", *percents(rates(draws(search, 100, runs), *tests)).split(" / "))


def power_table(runs: int) -> None:
    header("Search, 100 tries", "Sharpe 1.5", "Sharpe 2.5")
    for search in SEARCHES:
        cases = (draws(search, 100, runs, edge=edge) for edge in (1.5, 2.5))
        row(f"`{search.__name__}`", *(percents(rates(each, by_count, by_blind_replay, by_replay)) for each in cases))
    print(f"\nA standard error is at most {50 / math.sqrt(runs):.1f} points.")


if __name__ == "__main__":
    tables = {"noise": noise_table, "order": order_table, "power": power_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    for name in options.tables:
        tables[name](options.runs)
