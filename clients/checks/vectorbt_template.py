"""Check and probe the installed vectorbt template, in the interpreter given on the command line."""

import os
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

import holdwater

python = os.path.abspath(sys.argv[1])
with tempfile.TemporaryDirectory() as folder:
    script = Path(folder, "main.py")
    script.write_bytes((files("holdwater.prompts") / "templates" / "vectorbt_backtest.py").read_bytes())
    path = 100 * np.cumprod(1 + np.random.default_rng(0).normal(0, 0.005, 4000)).reshape(1000, 4)
    days = np.busday_offset("2019-01-01", np.arange(1000))
    bars = {"date": days, "open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}
    pl.DataFrame(bars).write_csv(Path(folder, "prices.csv"))
    for result in (holdwater.check_path(script), holdwater.probe_backtest(script, python=python)):
        assert result.status == "passed", result.summary
