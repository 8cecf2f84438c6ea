"""Time audit_sources on 10,000 subjects x 20 sources, beside pandas reading the file and correlating it.

The peer does only one of the audit's three parts. Usage: python benchmarks/sources_speed.py [errors]

With `errors`, it prints instead how often each of the audit's tests fires on noise and on a planted effect.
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


def simulated_panel(rng, subjects, planted):
    """Five sources with scores in steps of 10, a third of the subjects bad, and a fifth of the cells empty."""
    bad = np.arange(subjects) % 3 == 0
    scores = 40 + 15 * rng.normal(size=(5, subjects))
    absent = np.full(scores.shape, 0.2)
    if planted:
        scores[0] += 40 * bad
        absent[1] += 0.4 * bad
    scores = np.where(rng.random(scores.shape) < absent, np.nan, np.clip(10 * np.round(scores / 10), 0, 100))
    return pd.DataFrame(scores.T, columns=list("abcde")).assign(label=bad)


def error_rates(repeats=500):
    rng = np.random.default_rng(0)
    print("subjects, planted: beats_baseline, availability_skew, difference = subject; median effective sources")
    for planted in (False, True):
        for subjects in (30, 100, 1000):
            results = [holdwater.audit_sources(simulated_panel(rng, subjects, planted)) for _ in range(repeats)]
            fired = [
                (
                    any(row.beats_baseline for row in each.calibration),
                    each.availability_skew,
                    each.agreement[0].difference == "subject",
                )
                for each in results
            ]
            rates = ", ".join(f"{rate:.1%}" for rate in np.mean(fired, axis=0))
            print(f"{subjects}, {planted}: {rates}; {np.median([each.effective_sources for each in results]):.1f}")


def speed():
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
    error_rates() if sys.argv[1:] == ["errors"] else speed()
