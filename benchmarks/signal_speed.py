"""Time of audit_signal and audit_gate, beside a plain pandas and scipy version of the uncalibrated method.

    python benchmarks/signal_speed.py [--rows 3115 1000000]

Both sides read the same files. Times are the best of several runs in one process, imports excluded.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

import holdwater

LARGEST_JSON_ROWS = 100_000


def write_files(folder, rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "timestamp": np.datetime_as_string(
                np.datetime64("2015-01-01", "ms") + np.arange(rows) * 300_000, timezone="UTC"
            ),
            "price": (60_000 * np.exp(np.cumsum(rng.standard_normal(rows) / 1000))).round(2),
            "signal": lfilter([0.28], [1, -0.98], rng.standard_normal(rows)).round(2),
        }
    )
    blocked = frame[(frame.signal.abs() >= 1.5) & (rng.random(rows) < 0.25)]
    blocks = pd.DataFrame({"ts": blocked.timestamp, "side": np.where(blocked.signal > 0, "short", "long")})
    paths = [folder / f"{name}.{'json' if rows <= LARGEST_JSON_ROWS else 'csv'}" for name in ("rows", "blocks")]
    for table, path in zip((frame, blocks), paths, strict=True):
        table.to_json(path, orient="records") if path.suffix == ".json" else table.to_csv(path, index=False)
    return paths


def read(path, time_column):
    frame = pd.read_json(path, dtype=False) if path.suffix == ".json" else pd.read_csv(path)
    return frame.assign(time=pd.to_datetime(frame[time_column]))


def peer(rows_path, blocks_path):
    """Episode t-tests over three horizons, then 2,000 independent draws for the gate (fewer on long logs)."""
    frame = read(rows_path, "timestamp")
    side = np.sign(frame.signal) * (frame.signal.abs() >= 1.5)
    fired = side[side != 0]
    episode = ((fired.index.to_series().diff() > 3) | (fired.diff() != 0)).cumsum()
    p_values = []
    for bars in (72, 144, 288):
        forward = frame.price.shift(-bars) / frame.price - 1
        for each in (1, -1):
            excess = (forward - forward.mean())[side == each].dropna()
            p_values.append(stats.ttest_1samp(excess.groupby(episode).mean(), 0).pvalue)

    frame, blocks = read(rows_path, "timestamp"), read(blocks_path, "ts")
    pnl = -side * (frame.price.shift(-6) / frame.price - 1)
    blocked = pnl.iloc[frame.time.searchsorted(blocks.time)].dropna()
    shape = (min(2000, 2_000_000 // len(blocked)), len(blocked))
    draws = np.random.default_rng(0).choice(pnl[side != 0].dropna(), shape).mean(axis=1)
    return stats.false_discovery_control(p_values), (draws <= blocked.mean()).mean()


def ours(rows_path, blocks_path, self_check):
    signal = holdwater.audit_signal(rows_path, self_check=self_check)
    gate = holdwater.audit_gate(rows_path, blocks_path)
    assert signal.p_value is not None and gate.p_value is not None


def best_seconds(work, repeats):
    """Wall and CPU seconds."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.min(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[3115, 1_000_000])
    print("| Rows | Signal and gate | Wall s | CPU s | CPU against the peer |\n|---|---|---|---|---|")
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            paths = write_files(Path(folder), rows)
            works = {
                "pandas peer": partial(peer, *paths),
                "holdwater": partial(ours, *paths, self_check=False),
                "holdwater, with the self-check": partial(ours, *paths, self_check=True),
            }
            times = {name: best_seconds(work, 10 if rows <= LARGEST_JSON_ROWS else 2) for name, work in works.items()}
        for name, (wall, cpu) in times.items():
            print(f"| {rows:,} | {name} | {wall:.3f} | {cpu:.3f} | {cpu / times['pandas peer'][1]:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
