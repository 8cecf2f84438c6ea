"""How often audit_returns and audit_sweep pass simulated strategies, condition by condition.

    python benchmarks/calibration_time.py [noise] [cases] [power] [--runs 500] [--peer [PYTHON]]

Prints Markdown tables. Every cell has its own seed. Exits 1 if an honestly counted noise cell passes more than 5%
beyond sampling error. `--peer` runs backtest-auditor, through uv, on the very series of the power table;
it needs Python 3.12, whose path can be given.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from scipy.stats import binom

from holdwater.servers.time.returns.judge import Terms, judge_returns
from holdwater.servers.time.sweep.dependence import effective_trials, kish
from holdwater.servers.time.sweep.significance import significance
from holdwater.shared.schemas.trials import TrialsInForce, stated_counts
from holdwater.shared.stats.climb import over_benchmark
from holdwater.shared.tables import Returns

LEVEL = 0.05
RESAMPLES = 200  # The fewest that the tool takes. A bootstrap test's error rate does not improve with more.
WARM_UP = 100
TURNOVER, COSTS_BPS = 0.05, 10


@dataclass(frozen=True)
class Sample:
    name: str
    n: int
    per_year: int

    @property
    def volatility(self) -> float:
        return 0.01 * math.sqrt(252 / self.per_year)

    @property
    def dates(self) -> np.ndarray:
        if self.per_year == 12:
            return (np.datetime64("2000-02") + np.arange(self.n)).astype("M8[D]") - 1
        return np.busday_offset("2000-01-03", np.arange(self.n))


FIVE_YEARS, TEN_YEARS = Sample("daily, 5 years", 1260, 252), Sample("daily, 10 years", 2520, 252)
ONE_YEAR = Sample("daily, 1 year", 252, 252)
SAMPLES = [ONE_YEAR, FIVE_YEARS, Sample("monthly, 3 years", 36, 12), Sample("monthly, 20 years", 240, 12)]
SEARCHES = [(1, 0.0), (10, 0.0), (10, 0.5), (100, 0.0), (100, 0.5)]


# Each process turns standard normals into a series of mean zero and variance one.


def autoregressive(z, rho):
    return lfilter([math.sqrt(1 - rho**2)], [1, -rho], z, axis=0)


def overlapping(z, rng, sample):
    span = 20 if sample.per_year == 252 else 3
    return lfilter(np.ones(span) / math.sqrt(span), [1], z, axis=0)


def clustered(z, rng, sample):
    log_volatility = 0.6 * autoregressive(rng.standard_normal(z.shape), 0.97 if sample.per_year == 252 else 0.8)
    return z * np.exp(log_volatility - 0.6**2)


def lognormal(z):
    """Skew 2.3."""
    return (np.exp(0.6 * z - 0.18) - 1) / math.sqrt(math.expm1(0.36))


def crashing(z, rng, sample):
    return (z - 8 * ((rng.random(z.shape) < 0.01) - 0.01)) / math.sqrt(1 + 64 * 0.0099)


def drifting(z, rng, sample):
    return math.sqrt(0.965) * z + math.sqrt(0.035) * autoregressive(rng.standard_normal(z.shape), 0.95)


@cache
def index_returns():
    from arch.data import sp500

    returns = sp500.load()["Adj Close"].pct_change().to_numpy()[1:]
    return returns / returns.std()


def mixed_horizons(z, rng, sample):
    """As in a sweep over holding periods: each variant overlaps by its own span."""
    spans = np.resize([1, 2, 5, 10, 20], z.shape[1])
    return np.column_stack([lfilter(np.ones(k) / math.sqrt(k), [1], each) for k, each in zip(spans, z.T, strict=True)])


def random_signals(z, rng, sample):
    """Long or short the real S&P 500 for about ten days at a time, at random."""
    first = rng.integers(len(index_returns()) - len(z))
    return np.sign(autoregressive(z, 0.95)) * index_returns()[first : first + len(z), None]


PROCESSES: dict[str, Callable] = {
    "independent": lambda z, rng, sample: z,
    "AR(1) 0.3": lambda z, rng, sample: autoregressive(z, 0.3),
    "overlapping": overlapping,
    "fat tails": lambda z, rng, sample: z / np.sqrt(rng.chisquare(3, z.shape)),
    "clustered volatility": clustered,
    "negative skew": lambda z, rng, sample: -lognormal(z),
    "positive skew": lambda z, rng, sample: lognormal(z),
}
HARDER: dict[str, Callable] = {
    "AR(1) 0.8": lambda z, rng, sample: autoregressive(z, 0.8),
    "mixed overlaps": mixed_horizons,
    "rare crashes": crashing,
    "drifting mean": drifting,
    "random signals on the S&P 500": random_signals,
}


@dataclass(frozen=True)
class Cell:
    process: str = "independent"
    sample: Sample = FIVE_YEARS
    variants: int = 1
    correlation: float = 0.0
    planted: float = 0.0  # The true annual Sharpe ratio of the first variant, which is then the one audited.
    turnover: float | None = None  # None: declared net, which is the easiest way for noise to pass.
    earns_its_costs: bool = False
    leverage: float = 0.0
    declared: Callable[[np.ndarray], int] | None = None

    def draws(self, runs: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        sample = self.sample
        rng = np.random.default_rng(zlib.crc32(repr(replace(self, declared=None)).encode()))
        process, unit = (PROCESSES | HARDER)[self.process], sample.volatility / math.sqrt(sample.per_year)
        for _ in range(runs):
            z = math.sqrt(1 - self.correlation) * rng.standard_normal((sample.n + WARM_UP, self.variants))
            z += math.sqrt(self.correlation) * rng.standard_normal((len(z), 1))
            values = sample.volatility * process(z, rng, sample)[WARM_UP:]
            values[:, 0] += self.planted * unit
            values += self.turnover * COSTS_BPS * 1e-4 if self.earns_its_costs else 0
            market = sample.volatility * rng.standard_normal(sample.n) + (0.75 if self.leverage else 0.4) * unit
            yield values + self.leverage * market[:, None], market

    def pass_rates(self, runs: int) -> tuple[float, float]:
        """For audit_returns on the best variant, and for audit_sweep on all of them."""
        calendar, passes = Returns.of(np.zeros(self.sample.n), self.sample.dates), np.zeros(2)
        for values, market in self.draws(runs):
            chosen = 0 if self.planted else int((values.mean(axis=0) / values.std(axis=0)).argmax())
            count = self.declared(values) if self.declared else self.variants
            trials = TrialsInForce.of(stated_counts(count, search="fixed"))
            terms = Terms(
                benchmark=market,
                turnover=self.turnover,
                costs_bps=COSTS_BPS,
                returns_are_net=self.turnover is None,
            )
            result = judge_returns(replace(calendar, values=values[:, chosen].copy()), trials, terms).result
            net = values - (self.turnover or 0) * COSTS_BPS * 1e-4
            # Understating the count to a sweep means giving it the winner alone.
            given = net[:, [chosen]] if self.declared is understated else net
            survivors = significance(over_benchmark(given, market), RESAMPLES, self.sample.per_year).survivors()
            passes += result.status == "passed", 0 in survivors if self.planted else bool(survivors)
        return passes[0] / runs, passes[1] / runs


def understated(values):
    return 1


def measured(values):
    return math.ceil(effective_trials(values))


def by_kish(values):
    return math.ceil(kish(values))


CORRELATED = Cell(variants=100, correlation=0.5)
LEVERED = Cell(sample=TEN_YEARS, leverage=2)
# Label, cell, and whether it is honestly counted noise for audit_returns and for audit_sweep.
CASES = [
    ("Levered index, with its benchmark", LEVERED, True, True),
    ("Levered index, best of 100, with its benchmark", replace(LEVERED, variants=100), True, True),
    ("Edge equal to its costs, best of 10", Cell(variants=10, turnover=0.5, earns_its_costs=True), True, True),
    ("Best of 100 correlated, at the measured `effective_trials`", replace(CORRELATED, declared=measured), True, True),
    ("Best of 100 correlated, at Kish's n_eff", replace(CORRELATED, declared=by_kish), False, True),
    ("Best of 100, declared as 1", Cell(variants=100, declared=understated), False, False),
    *(
        (f"Best of 10, {process}, {sample.name}", Cell(process, sample, 10), True, True)
        for process in HARDER
        for sample in (ONE_YEAR, FIVE_YEARS)
    ),
]
POWER = [
    *(Cell(variants=10, planted=sharpe, turnover=TURNOVER) for sharpe in (0.5, 1.0, 1.5)),
    *(Cell(process, variants=10, planted=1.5, turnover=TURNOVER) for process in ("fat tails", "negative skew")),
    Cell(variants=1, planted=1.0, turnover=TURNOVER),
    Cell(sample=SAMPLES[3], variants=10, planted=1.0, turnover=TURNOVER),
]

PEER = """
import json, pathlib, sys
from nba_auditor import audit_returns
folder, trials, freq = pathlib.Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
print(json.dumps([
    str(audit_returns(str(path), freq=freq, turnover=0.05, costs_bps=10, n_trials=trials,
                      benchmark=str(path.with_suffix(".market.csv"))).verdict)
    for path in folder.glob("*[0-9].csv")
]))
"""


def peer_pass_rate(cell: Cell, runs: int, python: str) -> float:
    dates = cell.sample.dates.astype(str)
    with tempfile.TemporaryDirectory() as folder:
        for run, (values, market) in enumerate(cell.draws(runs)):
            for name, column in ((f"{run}.csv", values[:, 0]), (f"{run}.market.csv", market)):
                rows = (f"{date},{value:.10f}\n" for date, value in zip(dates, column, strict=True))
                Path(folder, name).write_text("date,return\n" + "".join(rows))
        uv = ["uv", "run", "-q", "--no-project", "--python", python, "--with", "backtest-auditor==0.7.0", "python"]
        arguments = [folder, str(cell.variants), "M" if cell.sample.per_year == 12 else "D"]
        verdicts = json.loads(subprocess.check_output([*uv, "-c", PEER, *arguments], cwd=folder))
    assert len(verdicts) == runs
    return sum(verdict.lower().startswith("no red flags") for verdict in verdicts) / runs


def row(*cells: object) -> None:
    print("| " + " | ".join(f"{100 * each:.1f}" if isinstance(each, float) else str(each) for each in cells) + " |")
    sys.stdout.flush()


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def noise_table(runs: int, honest: list[list[float]]) -> None:
    header("Noise", "Sample", *(f"Best of {n}" + (" correlated" if rho else "") for n, rho in SEARCHES))
    for process in PROCESSES:
        for sample in SAMPLES:
            rates = [Cell(process, sample, *search).pass_rates(runs) for search in SEARCHES]
            for kept, column in zip(honest, zip(*rates, strict=True), strict=True):
                kept += column
            row(process, sample.name, *(f"{100 * returns:.1f} / {100 * sweep:.1f}" for returns, sweep in rates))


def cases_table(runs: int, honest: list[list[float]]) -> None:
    header("Case", "audit_returns", "audit_sweep")
    for label, cell, *is_noise in CASES:
        rates = cell.pass_rates(runs)
        for kept, rate, counts in zip(honest, rates, is_noise, strict=True):
            kept += [rate] if counts else []
        row(label, *rates)


def power_table(runs: int, peer: str | None) -> None:
    header("True Sharpe", "Returns", "Trials", "audit_returns", "audit_sweep", *["backtest-auditor"] * bool(peer))
    for cell in POWER:
        rates = [*cell.pass_rates(runs), *([peer_pass_rate(cell, runs, peer)] if peer else [])]
        row(f"{cell.planted:g}", f"{cell.process}, {cell.sample.name}", cell.variants, *rates)


def holds(name: str, rates: list[float], runs: int) -> bool:
    """Even a test of exactly 5% leaves some of many cells above 5%, so the bound is for all of them at once."""
    each, together = (binom.isf(chance, runs, LEVEL) / runs for chance in (0.025, 0.05 / len(rates)))
    print(
        f"{name}: {len(rates)} noise cells, mean {np.mean(rates):.1%}, highest {max(rates):.1%}. "
        f"Sampling error allows {each:.1%} in one cell ({sum(rate > each for rate in rates)} above; "
        f"{0.025 * len(rates):.1f} expected of an exact test) and {together:.1%} in the highest."
    )
    return max(rates) <= together


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="noise|cases|power")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--peer", nargs="?", const="3.12", metavar="PYTHON")
    options = parser.parse_args()
    tables = set(options.tables) or {"noise", "cases", "power"}
    if unknown := tables - {"noise", "cases", "power"}:
        parser.error(f"no such table: {', '.join(unknown)}")
    print(f"Percent of {options.runs:,} runs that pass. A pair is audit_returns / audit_sweep.")
    honest: list[list[float]] = [[], []]
    if "noise" in tables:
        noise_table(options.runs, honest)
    if "cases" in tables:
        cases_table(options.runs, honest)
    if "power" in tables:
        power_table(options.runs, options.peer)
    print()
    tools = zip(("audit_returns", "audit_sweep"), honest, strict=True)
    verdicts = [holds(name, rates, options.runs) for name, rates in tools if rates]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
