"""audit_returns on 1,000,000 rows against backtest-auditor, each as a fresh process: time and peak memory.

    uv run python benchmarks/returns_speed.py

uv installs the peer in a scratch folder. It needs Python 3.12: if uv finds none, name one with --peer-python.
Linux or macOS only, since peak memory comes from wait4.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROWS = 1_000_000
# Both are asked for the same audit of the same file.
OURS = "import holdwater; holdwater.audit_returns({path!r}, trials=10, turnover=0.001, freq={freq})"
PEER = "import nba_auditor; nba_auditor.audit_returns({path!r}, n_trials=10, turnover=0.001, freq={freq})"
WRITE = """
import numpy as np, polars as pl
frame = pl.DataFrame({{
    "date": np.datetime64("2022-01-01", "us") + np.arange({rows}) * np.timedelta64(1, "m"),
    "returns": np.random.default_rng(0).normal(2e-6, 5e-4, {rows}),
}})
frame.write_csv({dated!r}, datetime_format="%Y-%m-%d %H:%M:%S")
frame.drop("date").write_csv({undated!r})
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(python: str, code: str) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen([python, "-c", code], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{python} failed on: {code}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def install_peer(folder: str, python: str) -> str:
    environment = Path(folder, "peer")
    subprocess.run(["uv", "venv", "-q", "--no-project", "--python", python, environment], check=True)
    install = ["uv", "pip", "install", "-q", "--python", environment, "backtest-auditor==0.7.0"]
    subprocess.run(install, check=True)
    return str(environment / "bin" / "python")


def summarise(runs: list[Run]) -> Run:
    """The best time, which is the least disturbed, and the worst memory."""
    return Run(min(r.seconds for r in runs), min(r.cpu_seconds for r in runs), max(r.megabytes for r in runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", default="3.12")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        peer_python = install_peer(folder, options.peer_python)
        # Both sides run from cached bytecode, as an installed package does.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(folder, "bytecode"))
        dated, undated = str(Path(folder, "dated.csv")), str(Path(folder, "undated.csv"))
        # In a child, since a process inherits its parent's peak memory.
        measure(sys.executable, WRITE.format(rows=ROWS, dated=dated, undated=undated))
        measure(sys.executable, OURS.format(path=undated, freq=252))
        measure(peer_python, PEER.format(path=undated, freq=252))
        print("| file | tool | seconds | CPU seconds | peak MB | speed-up |\n|---|---|---|---|---|---|")
        for label, path, freq in (("dated minutes", dated, 525_600), ("undated, as daily", undated, 252)):
            pairs = [
                (
                    measure(sys.executable, OURS.format(path=path, freq=freq)),
                    measure(peer_python, PEER.format(path=path, freq=freq)),
                )
                for _ in range(options.repeats)
            ]
            ours, peer = (summarise(list(runs)) for runs in zip(*pairs, strict=True))
            for name, run in (("holdwater", ours), ("backtest-auditor", peer)):
                figures = f"{run.seconds:.2f} | {run.cpu_seconds:.2f} | {run.megabytes:.0f}"
                print(f"| {label} | {name} | {figures} | {peer.seconds / run.seconds:.1f}x |")


if __name__ == "__main__":
    main()
