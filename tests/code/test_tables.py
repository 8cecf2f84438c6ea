"""The library tables against the libraries: change the future, and see how far back each result moves."""

import contextlib
import math
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.ndimage
import scipy.signal
import scipy.stats

from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.linear import ROW
from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.engine.entries import follow
from holdwater.servers.code.analyser.libraries.registry import FUNCTIONS, METHODS

ROWS, CUTS, FAR = 120, range(70, 76), 30
START = """import numpy as np, pandas as pd, polars as pl, scipy.signal, scipy.ndimage, scipy.stats
df, frame = pd.read_csv("p.csv"), pl.read_csv("p.csv")
c, other = df["close"], df["open"]
a, b, holed = c.to_numpy(), other.to_numpy(), c.where(df["kept"] > 0)
"""
# Each listed name is tried in these spellings, and compared in those that the library accepts.
SPELLINGS = {
    "pandas": ["c.{}()", "c.{}(3)", "c.{}(-2)", "c.{}(other)", "holed.{}()", "pd.{}(c, 3, labels=False)"],
    "numpy": ["np.{}(a)", "np.{}(a, b)", "np.{}(a, -2)"],
    "scipy": [f"scipy.{part}.{{}}(a{more})" for part in ("signal", "ndimage", "stats") for more in ("", ", 5")],
    "polars": [f'frame.select(m=pl.col("close").{{}}({given}))["m"]' for given in ("", "3", "-2")],
}
WRITTEN_OUT = [
    "c.rolling(5, center=True).mean()",
    "c.rolling(6, center=True).max()",
    "c.rolling(5, closed='left').mean()",
    "c.rolling(pd.api.indexers.FixedForwardWindowIndexer(window_size=4)).sum()",
    "c.expanding().std()",
    "c.ewm(span=5).mean()",
    "c[::-1].rolling(4).mean()[::-1]",
    "c.shift(-3).shift(2)",
    "np.convolve(a, np.ones(5), 'same')",
    "np.maximum.accumulate(a)",
    "scipy.signal.savgol_filter(a, 7, 2)",
    "scipy.signal.lfilter([0.5], [1, -0.5], a)",
    "scipy.signal.filtfilt([0.1], [1, -0.9], a)",
    "scipy.ndimage.uniform_filter1d(a, 9, origin=0)",
    "scipy.ndimage.uniform_filter1d(a, 9, origin=2)",
    "scipy.ndimage.uniform_filter1d(a, 9, origin=4)",
    "scipy.ndimage.gaussian_filter1d(a, 2)",
    'frame.select(m=pl.col("close").rolling_mean(5, center=True))["m"]',
    'frame.select(m=pl.col("close").cum_sum(reverse=True))["m"]',
]
# These write files, draw, or give another result on each call.
NOT_RUN = ("to_", "write", "info", "glimpse", "sample", "shuffle", "rand", "load", "choice", "permutation", "empty")
# These give rows other places, so a result's nth value is not the nth row's.
NOT_RUN += ("sort_values", "flip", "reverse", "unique", "mode", "ediff1d")


def computed(expression, close, opened):
    c, other = pd.Series(close), pd.Series(opened)
    names = {"c": c, "other": other, "a": close.copy(), "b": opened.copy(), "holed": c.where(np.arange(ROWS) % 4 == 0)}
    result = eval(
        expression, {"np": np, "pd": pd, "pl": pl, "scipy": scipy, "frame": pl.DataFrame({"close": close})} | names
    )
    values = np.asarray(result, dtype=float)
    if values.shape not in ((ROWS,), (), (1,)):
        raise ValueError("not one value for each row, nor one for all")
    return np.broadcast_to(values, ROWS)


def measured(expression):
    """The most rows ahead that any row is seen to read. Infinite if it is far."""
    random = np.random.default_rng(0)
    close, opened = random.uniform(1, 2, (2, ROWS))
    before, reach = computed(expression, close, opened), 0
    for cut in CUTS:
        scale = np.where(np.arange(ROWS) < cut, 1, 9.0 if cut % 2 else 0.1)
        moved = ~np.isclose(before, computed(expression, close * scale, opened * scale), rtol=1e-12, equal_nan=True)
        reach = max(reach, cut - moved.argmax() if moved.any() else 0)
    return math.inf if reach > FAR else reach


def listed(expression):
    """The same by the tables. None where they say only that it is ahead, by a distance that depends on the data."""
    facts = follow(Project({"a.py": f"{START}m = {expression}\n"}), "a.py")
    reads = [read for each in facts.outputs if each.name == "m" for read in each.data.reads if read.tag != Tag.WRAP]
    if any(read.hazard == Hazard.UNFOLLOWED or (read.per_row and (read.at - ROW).terms) for read in reads):
        return None
    return max([0, *((read.at - ROW).const if read.per_row else math.inf for read in reads)])


def accepted(package):
    names = sorted({*METHODS, *(name for owner, name in FUNCTIONS if owner == package)})
    for expression in (
        each.format(name) for name in names if not name.startswith(NOT_RUN) for each in SPELLINGS[package]
    ):
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception, pl.exceptions.PanicException):
            yield expression, measured(expression)


@pytest.mark.parametrize(("package", "at_least"), [("pandas", 100), ("numpy", 100), ("scipy", 15), ("polars", 100)])
def test_no_listed_operation_reads_further_than_its_table_says(package, at_least, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reaches = [(expression, reach, listed(expression)) for expression, reach in list(accepted(package))]
    assert len(reaches) >= at_least
    # A whole-sample figure, such as a count, need not move with these changes. A window's reach must be exact.
    assert [each for each in reaches if each[2] not in (None, math.inf, each[1])] == []


@pytest.mark.parametrize("expression", WRITTEN_OUT)
def test_windows_and_filters_reach_exactly_as_far_as_listed(expression):
    assert listed(expression) == measured(expression)
