"""How often whole audits accuse correct scripts and catch faulty ones: python benchmarks/fair_market.py --seeds 10

Each script is run on generated prices with no edge, one data set a seed. A fault's worth is the Sharpe ratio that it
adds to its correct twin, by plain runs of both on 60 years of the same kind of prices. The scripts are model-written.
"""

import argparse
import contextlib
import io
import logging
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import holdwater

BARS = 'import numpy as np, pandas as pd\nd = pd.read_csv("bars.csv", index_col=0, parse_dates=True)\n'
PANEL = 'import numpy as np, pandas as pd\npx = pd.read_csv("panel.csv", index_col=0, parse_dates=True)\n'
ENGINE = (
    BARS
    + """from backtesting import Backtest, Strategy
d = d.rename(columns=str.title)
d["Up"] = SIGNAL
class Rule(Strategy):
    def init(self): pass
    def next(self):
        side = 1 if self.data.Up[-1] > 0 else -1
        if self.position.size * side <= 0:
            self.position.close()
            (self.buy if side > 0 else self.sell)(size=0.9)
equity = Backtest(d, Rule, cash=1e9, commission=1e-4, trade_on_close=True).run()["_equity_curve"]["Equity"]
net = equity.pct_change()
"""
)
# By kind and name: the script, and what takes the place of X (or SIGNAL) when it is correct and when it is faulty.
SCRIPTS = {
    ("vector", "faint look-ahead"): (
        BARS + "r = d.close.pct_change()\nheld = np.sign(r + X).shift(1)\nnet = held * r - 2e-4 * held.diff().abs()\n",
        "0 * r",
        "0.05 * r.shift(-1)",
    ),
    ("vector", "stop through a gap"): (
        BARS
        + """held = (d.close > d.close.rolling(30).mean()).astype(float).shift(1)
floor = d.close.shift(1) * 0.993
out = d.close.where(d.low > floor, X)
net = held * (out / d.close.shift(1) - 1)
""",
        "np.minimum(floor, d.open)",
        "floor",
    ),
    ("loop with stops", "stop through a gap"): (
        BARS
        + """rows, mean, earned = d.to_dict("records"), d.close.rolling(15).mean().tolist(), [0.0]
for at in range(1, len(rows)):
    bar, last = rows[at], rows[at - 1]["close"]
    stop = last * 0.993
    leave = (X) if bar["low"] <= stop else bar["close"]
    earned.append(leave / last - 1 - 2e-4 if last > mean[at - 1] else 0.0)
net = pd.Series(earned, d.index)
""",
        'min(stop, bar["open"])',
        "stop",
    ),
    ("loop with stops", "target before stop"): (
        BARS
        + """cash, shares, curve, mean = 1e5, 0.0, [], d.close.rolling(5).mean().shift(1).tolist()
for at, bar in enumerate(d.itertuples()):
    if not shares and at and d.close.iat[at - 1] > mean[at]:
        shares, cash = cash / bar.open, -cash * 1e-4
        stop, target = bar.open * 0.993, bar.open * 1.007
    if shares:
        levels = [(bar.low <= stop, stop), (bar.high >= target, target), (True, bar.close)]
        leave = next(price for is_hit, price in X if is_hit)
        cash, shares = cash + shares * leave, 0.0
    curve.append(cash)
net = pd.Series(curve, d.index).pct_change()
""",
        "levels[::2]",
        "[levels[1], levels[0], levels[2]]",
    ),
    ("panel", "short inverted"): (
        PANEL
        + """rank = px.pct_change(20).rank(axis=1)
long, short = ((rank > 5) / 3).shift(1), ((rank < 4) / 3).shift(1)
net = (long * px.pct_change() + short * (X)).sum(axis=1) - 5e-4 * (long - short).diff().abs().sum(axis=1)
""",
        "1 - px / px.shift(1)",
        "px.shift(1) / px - 1",
    ),
    ("panel", "losses clipped"): (
        PANEL
        + """weights = ((px > px.rolling(50).mean()) / 8).shift(1)
net = (weights * px.pct_change()X).sum(axis=1) - 5e-4 * weights.diff().abs().sum(axis=1)
""",
        "",
        ".clip(lower=-0.062)",
    ),
    ("engine", "faint look-ahead"): (
        ENGINE.replace("SIGNAL", "d.Close.pct_change(3) + X"),
        "0",
        "0.1 * d.Close.pct_change().shift(-1).fillna(0)",
    ),
}


def write_prices(seed: int, days: int) -> None:
    """Fat-tailed gaps, clustered volatility and a common factor. Each bar is cut from a path of 100 steps."""
    random, index = (
        np.random.default_rng(seed),
        pd.bdate_range("1960-01-04" if days > 5000 else "2018-01-02", periods=days, name="date"),
    )
    level = np.exp(0.25 * np.convolve(random.standard_normal(days), 0.95 ** np.arange(80))[:days] * 0.31)
    steps = (
        np.c_[0.005 * random.standard_t(4, days).clip(-12, 12), random.normal(0, 0.0011, (days, 100))] * level[:, None]
    )
    path = 100 * np.cumprod(1 + steps).reshape(steps.shape)
    bars = pd.DataFrame({"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}, index)
    (bars.round(2) if days < 5000 else bars).assign(volume=random.integers(10**5, 10**6, days)).to_csv("bars.csv")
    moves = (0.015 * random.standard_normal((days, 1)) + 0.03 * random.standard_normal((days, 8))) * level[:, None]
    pd.DataFrame(1000 * np.cumprod(1 + moves, axis=0), index, list("ABCDEFGH")).to_csv("panel.csv")


def sharpe_of(source: str) -> float:
    scope: dict[str, pd.Series] = {}
    with contextlib.redirect_stderr(io.StringIO()):
        exec(source.replace("cash=1e9", "cash=1e15"), scope)
    return float(scope["net"].mean() / scope["net"].std() * 252**0.5)


def outcome(source: str) -> str:
    Path("main.py").write_text(source + "print(net.mean() / net.std())\n")
    os.environ["HOLDWATER_HOME"] = tempfile.mkdtemp(dir=".", prefix=".home")
    audit = holdwater.audit_backtest(
        "main.py", run_code=True, python=sys.executable, trials=1, model_role="none", uses_risk_sources=False
    )
    probe = next(each for each in audit.results if each.tool == "probe_backtest")
    if probe.verdict == "leak_proven":
        return "fair market" if any(each.rule == "PR03" for each in audit.findings) else "proof"
    return "passed" if probe.status == "passed" else "inconclusive"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=1)
    parser.add_argument("--only", choices=["correct", "faulty"])
    parser.add_argument("--kind", default="")
    options = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for (kind, name), (source, right, wrong) in SCRIPTS.items():
            if options.kind not in kind:
                continue
            twins = {"correct": source.replace("X", right), "faulty": source.replace("X", wrong)}
            write_prices(0, 60 * 252)
            worth = sharpe_of(twins["faulty"]) - sharpe_of(twins["correct"])
            counts = {label: Counter[str]() for label in twins if options.only in (None, label)}
            for seed in range(options.first, options.first + options.seeds):
                write_prices(seed, 6 * 252)
                for label, count in counts.items():
                    count[outcome(twins[label])] += 1
            print(
                f"{kind}, {name}, worth {worth:.2f}:", {label: dict(each) for label, each in counts.items()}, flush=True
            )


if __name__ == "__main__":
    main()
