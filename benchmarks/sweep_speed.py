"""audit_sweep against arch's SPA, on 2,520 days of 1,000 variants with 1,000 resamples.

    python benchmarks/sweep_speed.py

Exits 1 unless the whole tool, from a data frame to its reply, takes at most a twentieth of arch's time.
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from arch.bootstrap import SPA
from scipy.integrate import fixed_quad
from scipy.stats import norm

import holdwater
from holdwater.shared.stats.bootstrap import max_test

DAYS, VARIANTS, RESAMPLES = 2520, 1000, 1000
BEST_T = 3.3  # Its p-value is far from both 0 and 1.
REQUIRED_RATIO = 20


def timed(call, repeats=3):
    """The best wall time, and the answer."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def exact_p_value(t):
    """For normal variants correlated at 0.5, by quadrature over their common factor."""
    below = fixed_quad(lambda common: norm.cdf(t * 2**0.5 - common) ** VARIANTS * norm.pdf(common), -8, 8, n=300)
    return 1 - below[0]


def main() -> int:
    rng = np.random.default_rng(0)
    values = 0.007 * (rng.standard_normal((DAYS, VARIANTS)) + rng.standard_normal((DAYS, 1)))
    values[:, 0] += BEST_T * values[:, 0].std() / DAYS**0.5 - values[:, 0].mean()
    frame = pd.DataFrame(values, pd.bdate_range("2010-01-01", periods=DAYS)).add_prefix("v")

    def arch_p_value():
        spa = SPA(np.zeros(DAYS), -values, reps=RESAMPLES, seed=0)
        spa.compute()
        return spa.pvalues["consistent"]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sweep.csv")
        frame.to_csv(path, float_format="%.6f")
        rows = {
            "arch SPA": timed(arch_p_value, repeats=1),
            "holdwater, the p-value alone": timed(lambda: max_test(values, RESAMPLES).p_values().min()),
            "audit_sweep, from a data frame": timed(lambda: holdwater.audit_sweep(frame).p_value),
            "audit_sweep, from a CSV file": timed(lambda: holdwater.audit_sweep(path).p_value),
        }
    peer = rows["arch SPA"][0]
    print("| | Seconds | Times faster | p-value |\n| --- | --- | --- | --- |")
    for label, (seconds, p_value) in rows.items():
        print(f"| {label} | {seconds:.2f} | {peer / seconds:.0f} | {p_value:.3f} |")

    tracemalloc.start()
    holdwater.audit_sweep(frame)
    print(f"\nExact p-value: {exact_p_value(BEST_T):.3f}")
    print(f"Peak allocation by Python and numpy: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    return 0 if peer / rows["audit_sweep, from a data frame"][0] >= REQUIRED_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
