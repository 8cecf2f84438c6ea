"""Time audit_sources on 10,000 subjects x 20 sources, beside pandas reading the file and correlating it.

The peer does only one of the audit's three parts. Usage: python benchmarks/sources_speed.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import holdwater

SUBJECTS, SOURCES, ROUNDS = 10_000, 20, 5


def write_panel(path):
    rng = np.random.default_rng(0)
    bad = rng.random(SUBJECTS) < 0.3
    risk = 35 + 25 * bad + 10 * rng.normal(size=SUBJECTS)
    scores = np.clip(risk[:, None] + 15 * rng.normal(size=(SUBJECTS, SOURCES)), 0, 100).round(2)
    scores[rng.random(scores.shape) < 0.15] = np.nan
    frame = pd.DataFrame(scores, columns=[f"source_{n}" for n in range(SOURCES)])
    frame.insert(0, "subject", [f"token_{n}" for n in range(SUBJECTS)])
    frame.assign(label=bad.astype(int)).to_csv(path, index=False)


def peer(path):
    rho = pd.read_csv(path).drop(columns=["subject", "label"]).corr("spearman")
    return SOURCES**2 / rho.abs().to_numpy().sum()


def best_seconds(work):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "panel.csv"
        write_panel(path)
        print(
            f"effective sources: holdwater {holdwater.audit_sources(path).effective_sources}, pandas {peer(path):.3f}"
        )
        ours, theirs = best_seconds(lambda: holdwater.audit_sources(path)), best_seconds(lambda: peer(path))
        script = [sys.executable, "-c", "import holdwater, sys; holdwater.audit_sources(sys.argv[1])", path]
        cold = best_seconds(lambda: subprocess.run(script, check=True))
    print(f"audit_sources: {ours:.2f} s; pandas, correlations only: {theirs:.2f} s; ratio {ours / theirs:.2f}")
    print(f"audit_sources in a new process, imports included: {cold:.2f} s")


if __name__ == "__main__":
    main()
