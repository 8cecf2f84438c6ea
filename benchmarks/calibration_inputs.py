"""False passes and power of the inputs axis, on seeded simulations.

    python benchmarks/calibration_inputs.py [--runs 200] [signal panels gate forecasts ledgers perturbations]

Exits 1 if any null cell passes more than 7% of the time, beyond two standard errors.
"""

import argparse
import math
import sys
import zlib
from itertools import accumulate, product

import numpy as np
from scipy.signal import lfilter
from scipy.special import bdtrc, ndtr

from holdwater.servers.inputs.forecasts.audit import audit_forecasts
from holdwater.servers.inputs.forecasts.claims import Claim
from holdwater.servers.inputs.forecasts.history import History
from holdwater.servers.inputs.gates.audit import audit_gate
from holdwater.servers.inputs.gates.log import Log
from holdwater.servers.inputs.gates.models import GateArgs
from holdwater.servers.inputs.market.horizons import DAY, Horizon
from holdwater.servers.inputs.market.rows import Market
from holdwater.servers.inputs.panels.audit import audit_panel
from holdwater.servers.inputs.panels.panel import Panel
from holdwater.servers.inputs.perturbations.judge import Round, judge, self_labelled
from holdwater.servers.inputs.perturbations.models import Perturbation
from holdwater.servers.inputs.signals.audit import audit_signal
from holdwater.servers.inputs.signals.models import SignalArgs
from holdwater.shared.tables import Reading

LIMIT = 0.07
ROWS, DAYS, BURN_IN, VOLATILITY = 3000, 1500, 1000, 0.001
TIMES = np.arange(ROWS) * 300_000_000
READING = Reading(source="simulated", format="arrays", columns={"signal": "signal"}, rows_used=ROWS)
PERSISTENCES = (0, 0.9, 0.98, 0.995)


def persistent(shocks, persistence):
    """AR(1) with the variance of its shocks."""
    return lfilter([math.sqrt(1 - persistence**2)], [1, -persistence], shocks)


def shocks_of(kind, rng, size=ROWS + BURN_IN):
    """Returns with about unit variance that nothing can predict, except when averaged."""
    if kind == "fat tails":
        return rng.standard_t(3, size) / math.sqrt(3)
    if kind == "skewed":
        return (0.3 * rng.standard_normal(size) - 7 * ((rng.random(size) < 0.02) - 0.02)) / 1.025
    noise = rng.standard_normal(size)
    if kind == "clustered":
        # Volatility persists, and rises after falls.
        driver = 0.8 * rng.standard_normal(size) - 0.6 * np.roll(noise, 1)
        return noise * np.exp(0.7 * persistent(driver, 0.99) - 0.49)
    if kind == "GARCH":
        growth = (0.88 + 0.1 * noise[:-1] ** 2).tolist()
        return noise * np.sqrt(list(accumulate(growth, lambda variance, each: 0.02 + variance * each, initial=1.0)))
    if kind == "averaged":
        return persistent(noise, 0.25)
    return noise + (0.05 if kind == "drifting" else 0)


def market_of(returns, signal):
    return Market(TIMES, 100 * np.cumprod(1 + VOLATILITY * returns[-ROWS:]), signal[-ROWS:], READING)


def signal_of(source, persistence, returns, rng):
    if source == "price level":
        return np.cumsum(returns)
    if source == "volatility":
        return persistent(np.abs(returns), persistence)
    return persistent(returns if source == "past returns" else rng.standard_normal(len(returns)), persistence)


def signal_run(rng, source, persistence, kind="normal", horizons=(), edge=0.0):
    """Passes by the calibrated test, and by episode t-tests with Benjamini-Hochberg."""
    returns = shocks_of(kind, rng)
    signal = signal_of(source, persistence, returns - (0.05 if kind == "drifting" else 0), rng)
    returns[1:] += edge * np.convolve(np.sign(signal) * (np.abs(signal) >= 1.5), np.ones(72) / 72)[: len(returns) - 1]
    scaled = source in ("price level", "volatility")
    args = SignalArgs(data="", threshold=1.5, standardize=scaled, horizons=list(horizons), self_check=False)
    result = audit_signal(market_of(returns, signal), args)
    return None if result.verdict == "inconclusive" else (result.verdict == "survives", result.n_bh_survivors > 0)


def panel_run(rng, source, persistence, kind="normal", assets=30, edge=0.0, days=400):
    """Passes by the calibrated test, and by t-tests on the rank IC that ignore overlap. Sectors share a factor."""
    size, shocks = days + 200, "normal" if kind in ("own drifts", "listings") else kind
    own, factors = (np.array([shocks_of(shocks, rng, size) for _ in range(count)]) for count in (assets, 3))
    returns = own * rng.uniform(0.5, 2, (assets, 1)) + factors[np.arange(assets) % 3] * rng.uniform(
        0.5, 1.5, (assets, 1)
    )
    signal = np.array([signal_of(source, persistence, each, rng) for each in returns])
    returns[:, 1:] += 1.6 * edge * signal[:, :-1]
    if kind == "own drifts":
        returns += rng.normal(0, 0.1, (assets, 1))
    prices, signal = np.cumprod(1 + 0.01 * returns.T[-days:], axis=0), signal.T[-days:]
    if kind == "listings":
        absent = np.abs(np.arange(days)[:, None] - rng.integers(days, size=assets)) > days // 3
        prices[absent] = signal[absent] = np.nan
    result = audit_panel(Panel(np.arange(days) * DAY, prices, signal, READING), SignalArgs(data="", self_check=False))
    naive = max(abs(each.rank_icir) * math.sqrt(each.n_dates) for each in result.ic) > 2.39  # Bonferroni, over three.
    return None if result.verdict == "inconclusive" else (result.verdict == "survives", naive)


def ledger_run(rng, rules, error, layout="even", skill=0.0, size=2000):
    """Stated chances are too low by `error` for down claims, and as much too high for up ones."""
    down = rng.random(size) < 0.75
    shares = 0.5 ** np.arange(rules) if layout == "uneven" else np.ones(rules)
    rule = rng.choice(rules, size, p=shares / shares.sum())
    if layout == "leaning":
        down = rng.random(size) < np.linspace(1, 0.2, rules)[rule]
    days, horizon = rng.integers(5000, size=size), Horizon(bars=10 if layout == "overlapping" else 1)
    luck = rng.random(size)
    if layout == "overlapping":
        path = np.convolve(rng.standard_normal(5010), np.ones(10), "valid") / math.sqrt(10)
        luck = ndtr(path[days] * np.where(down, 1, -1))
    hits, chances = luck < 0.3 + skill * (rule == 0), np.where(down, 0.3 - error, 0.3 + error)
    claims = [
        Claim(str(name), day * DAY, role="down" if is_down else "up", horizon=horizon, outcome=hit, chance=chance)
        for name, day, is_down, hit, chance in zip(
            *(each.tolist() for each in (rule, days, down, hits, chances)), strict=True
        )
    ]
    return (audit_forecasts(claims, lambda _: None, (), READING, str).verdict == "survives",)


def gate_run(rng, vetoes, persistence, kind="normal", horizon="30m", skill=0.0):
    """Passes by the calibrated test, and by independent draws. A quarter of the firings are blocked."""
    returns = shocks_of(kind, rng)
    market = market_of(returns, signal_of("independent", 0.9, returns, rng) * 1.4)
    rows = np.flatnonzero(np.abs(market.signal[:-72]) >= 1.5)
    sides = -np.sign(market.signal[rows]).astype(np.int8)
    driver = signal_of("past returns" if vetoes == "against trend" else vetoes, persistence, returns, rng)[-ROWS:]
    urge = driver[rows] * (-sides if vetoes == "against trend" else 1)
    gains = sides * (market.prices[rows + 6] / market.prices[rows] - 1)
    urge = math.sqrt(1 - skill**2) * urge / urge.std() - skill * gains / gains.std()
    blocked = urge > np.quantile(urge, 0.75)
    everything = np.ones(blocked.sum(), dtype=bool)
    log = Log(TIMES[rows[blocked]], sides[blocked], everything, everything)
    result = audit_gate(market, log, GateArgs(data="", decisions="", threshold=1.5, horizon=horizon))
    return None if result.verdict == "inconclusive" else (result.verdict == "selective", result.naive_percentile < 5)


def forecast_run(rng, trigger, persistence, kind="normal", claim="direction", skill=0.0):
    """Passes by the tool, and by a binomial test that takes claims for independent. One rule makes 100 claims."""
    returns = shocks_of(kind, rng)
    close = 100 * np.cumprod(1 + 0.01 * returns[-DAYS:])
    days = np.arange(DAYS) * DAY
    urge = signal_of(trigger, persistence, returns, rng)[-DAYS:-30]
    future = close[10:-20] / close[:-30] - 1
    urge = math.sqrt(1 - skill**2) * urge / urge.std() + skill * future / future.std()
    ten_bars = Horizon(bars=10)
    terms = {
        "direction": lambda _: {"role": "up", "horizon": ten_bars, "move": 0.03},
        "level": lambda day: {"role": "support", "horizon": ten_bars, "level": 0.98 * close[day]},
        "timing": lambda day: {"role": "high", "band_start": int(days[day + 1]), "band_end": int(days[day + 3])},
    }[claim]
    claims = [Claim(time=int(days[day]), kind=claim, **terms(day)) for day in np.argsort(urge)[-100:]]
    history = History(days, close)
    result = audit_forecasts(claims, lambda _: history, (), READING, str)
    if result.verdict == "inconclusive":
        return None
    naive = bdtrc(round(result.hit_rate * result.n_tested) - 1, result.n_tested, result.chance)
    return result.verdict == "survives", naive <= 0.05


def perturbation_run(rng, material_rate, cosmetic_rate, runs, most_plans=1):
    """A user who seals one plan after another, and stops at the first pass."""
    rounds = []
    for _ in range(most_plans):
        rates = {"material": material_rate, "cosmetic": cosmetic_rate}
        flips = [Perturbation(kind=kind, flipped=bool(rng.random() < rates[kind])) for kind in list(rates) * runs]
        rounds.append(Round(self_labelled(flips).runs, sealed=True))
        if judge(rounds[-1], rounds, 0.05).status == "passed":
            return (True,)
    return (False,)


class Tables:
    def __init__(self, runs):
        self.runs, self.worst, self.over = runs, 0.0, []

    def show(self, title, columns, rows, run, *, null=True):
        """`rows` maps a label to a function from a column to `run`'s arguments."""
        print(f"\n{title}\n\n| | {' | '.join(map(str, columns))} |\n|---|{'---|' * len(columns)}")
        for label, arguments in rows.items():
            cells = [self._cell(f"{title}/{label}/{column}", run, arguments(column), null) for column in columns]
            print(f"| {label} | {' | '.join(cells)} |", flush=True)

    def _cell(self, name, run, arguments, null):
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        outcomes = (run(rng, *arguments) for _ in range(self.runs if null else max(self.runs // 4, 1)))
        # Untestable runs are left out: counting them would flatter the rate.
        tested = np.array([each for each in outcomes if each is not None])
        if not len(tested):
            return "untestable"
        ours, *others = tested.mean(axis=0)
        if null:
            self.worst = max(self.worst, ours)
            if ours > LIMIT + 2 * math.sqrt(LIMIT * (1 - LIMIT) / len(tested)):
                self.over.append(name)
        return f"{ours:.{1 if null else 0}%}" + "".join(f" ({other:.0%})" for other in others)


def signal_tables(tables):
    rows = {
        f"{source}, {kind}": lambda persistence, source=source, kind=kind: (source, persistence, kind)
        for source, kind in product(("independent", "past returns"), ("normal", "fat tails", "clustered"))
    }
    rows["independent, averaged prices"] = lambda persistence: ("independent", persistence, "averaged")
    rows["past returns, drifting"] = lambda persistence: ("past returns", persistence, "drifting")
    rows["past returns, GARCH"] = lambda persistence: ("past returns", persistence, "GARCH")
    rows["volatility, clustered"] = lambda persistence: ("volatility", persistence, "clustered")
    short = (1, 5, 20)
    rows["past returns, skewed, 1/5/20 bars"] = lambda persistence: ("past returns", persistence, "skewed", short)
    rows["past returns, normal, 1/5/20 bars"] = lambda persistence: ("past returns", persistence, "normal", short)
    tables.show("Signals with no edge, by persistence (episode t-tests)", PERSISTENCES, rows, signal_run)
    level = {"1/5/20 bars": short, "72/144/288 bars": ()}
    rows = {label: lambda kind, bars=bars: ("price level", 1, kind, bars) for label, bars in level.items()}
    tables.show("The price's own z-score as the signal", ("normal", "clustered"), rows, signal_run)
    rows = {
        f"persistence {each}": lambda edge, each=each: ("independent", each, "normal", (), edge)
        for each in PERSISTENCES[1:]
    }
    tables.show("Signal power, by edge (episode t-tests)", (0.1, 0.2, 0.4, 0.6), rows, signal_run, null=False)


def panel_tables(tables):
    cases = (
        ("independent", "normal", 30),
        ("independent", "fat tails", 5),
        ("independent", "own drifts", 30),
        ("past returns", "listings", 30),
        ("past returns", "skewed", 30),
        ("volatility", "clustered", 30),
    )
    rows = {f"{a}, {b}, {n} assets": lambda each, a=a, b=b, n=n: (a, each, b, n) for a, b, n in cases}
    tables.show("Panels with no skill, by persistence (t-tests on rank IC)", (0, 0.9, 0.995), rows, panel_run)
    rows = {f"persistence {each}": lambda ic, each=each: ("independent", each, "normal", 30, ic) for each in (0, 0.9)}
    tables.show("Panel power, by one-day IC (t-tests on rank IC)", (0.01, 0.02, 0.04), rows, panel_run, null=False)


def ledger_tables(tables):
    cases = ((17, "even"), (2, "even"), (8, "uneven"), (8, "leaning"), (17, "overlapping"))
    rows = {f"{n} rules, {layout}": lambda error, n=n, layout=layout: (n, error, layout) for n, layout in cases}
    tables.show("Ledgers with no skill, by the error in the stated chance", (0, 0.04, 0.2), rows, ledger_run)
    rows = {f"{n} rules": lambda skill, n=n: (n, 0.04, "even", skill) for n in (2, 17)}
    tables.show("Ledger power, by one rule's lift", (0.05, 0.1, 0.2), rows, ledger_run, null=False)


def gate_tables(tables):
    cases = (
        ("independent", "normal", "30m"),
        ("independent", "fat tails", "30m"),
        ("independent", "drifting", "6h"),
        ("volatility", "clustered", "30m"),
        ("against trend", "normal", "30m"),
        ("against trend", "clustered", "6h"),
    )
    rows = {", ".join(case): lambda persistence, case=case: (case[0], persistence, *case[1:]) for case in cases}
    tables.show("Gates with no skill, by persistence of vetoes (independent draws)", PERSISTENCES, rows, gate_run)
    rows = {
        f"persistence {each}": lambda skill, each=each: ("independent", each, "normal", "30m", skill)
        for each in (0, 0.98)
    }
    tables.show("Gate power, by skill (independent draws)", (0.05, 0.1, 0.2, 0.3), rows, gate_run, null=False)


def forecast_tables(tables):
    cases = (
        ("independent", "fat tails", "direction"),
        ("past returns", "drifting", "direction"),
        ("volatility", "clustered", "direction"),
        ("volatility", "GARCH", "direction"),
        ("volatility", "clustered", "level"),
        ("past returns", "normal", "timing"),
    )
    rows = {", ".join(case): lambda persistence, case=case: (case[0], persistence, *case[1:]) for case in cases}
    tables.show("Forecasts with no skill, by persistence (binomial test)", (0, 0.9, 0.98), rows, forecast_run)
    rows = {
        f"persistence {each}": lambda skill, each=each: ("independent", each, "normal", "direction", skill)
        for each in (0, 0.98)
    }
    tables.show("Forecast power, by skill (binomial test)", (0.1, 0.2, 0.4), rows, forecast_run, null=False)


def perturbation_tables(tables):
    rows = {f"flips {rate:.0%} of all runs": lambda plans, rate=rate: (rate, rate, 10, plans) for rate in (0.2, 0.5)}
    tables.show("Agents that flip at random, by 10+10 plans tried", (1, 3, 10), rows, perturbation_run)


SECTIONS = {
    "signal": signal_tables,
    "panels": panel_tables,
    "gate": gate_tables,
    "forecasts": forecast_tables,
    "ledgers": ledger_tables,
    "perturbations": perturbation_tables,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--runs", type=int, default=200, help="for each null cell; a quarter as many for power")
    options = parser.parse_args()
    tables = Tables(options.runs)
    for name in options.sections or SECTIONS:
        SECTIONS[name](tables)
    print(f"\nWorst false-pass rate: {tables.worst:.1%}. Cells over {LIMIT:.0%}: {tables.over or 'none'}.")
    return 1 if tables.over else 0


if __name__ == "__main__":
    sys.exit(main())
