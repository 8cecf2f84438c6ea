import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

import holdwater

LOAD = 'import numpy as np, pandas as pd\ndf = pd.read_csv("prices.csv", index_col="date", parse_dates=True)\n'


def random_bars(seed, index):
    steps = 1 + np.random.default_rng(seed).normal(0, 0.004, (len(index), 8))
    path = 100 * np.cumprod(steps).reshape(steps.shape)
    bars = pd.DataFrame({"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}, index)
    return bars.round(4).assign(volume=np.random.default_rng(seed).integers(10**5, 10**6, len(index)))


@pytest.fixture(scope="session")
def bars_over():
    return random_bars


@pytest.fixture(scope="session")
def days():
    return pd.bdate_range("2021-01-04", periods=320, name="date")


@pytest.fixture(scope="session")
def bars(days):
    return random_bars(0, days)


@pytest.fixture(scope="session")
def panel(days):
    frames = [random_bars(seed, days).assign(ticker=name) for seed, name in enumerate("ABCDE", 1)]
    return pd.concat(frames).sort_index(kind="stable")


@pytest.fixture
def project(tmp_path, bars, panel):
    folder = tmp_path / "project"
    folder.mkdir()
    bars.to_csv(folder / "prices.csv")
    panel.pivot(columns="ticker", values="close").to_csv(folder / "wide.csv")
    return folder


@pytest.fixture
def probe(project):
    """Probes source text. With `load`, two lines that read prices.csv into `df` come first."""

    def run(source, load=True, target="", **arguments):
        (project / "main.py").write_text((LOAD if load else "") + textwrap.dedent(source).lstrip("\n"))
        return holdwater.probe_backtest(f"{project / 'main.py'}{target}", **{"python": sys.executable, **arguments})

    return run


@pytest.fixture
def proven(project):
    """The rule of the one proven finding, and the text of its line."""

    def read(result):
        assert result.verdict == "leak_proven", result.summary
        (finding,) = (each for each in result.findings if each.severity == "high")
        with open(finding.file) as source:
            return finding.rule, source.read().splitlines()[finding.line - 1].strip()

    return read


@pytest.fixture
def loop():
    """An honest strategy in plain Python, which is the quickest to probe."""
    return textwrap.dedent("""
        import csv
        closes = [float(row["close"]) for row in csv.DictReader(open("prices.csv"))]
        total = 0.0
        for at in range(5, len(closes)):
            side = 1 if closes[at - 1] > closes[at - 4] else -1
            total += side * (closes[at] / closes[at - 1] - 1)
        print(total)
    """)
