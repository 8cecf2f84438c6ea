import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import holdwater


@pytest.fixture
def audit_id(tmp_path):
    scope = {"kind": "backtest", "model_role": "decides", "uses_risk_sources": False, "trials": 1}
    return holdwater.start_audit(subject="agent", project_dir=str(tmp_path), **scope).audit_id


@pytest.fixture
def check(audit_id):
    """The status of one of the audit's checks, as its verdict gives it."""
    return lambda name: next(c.status for c in holdwater.audit_verdict(audit_id=audit_id).checks if c.name == name)


@pytest.fixture
def labelled():
    def build(material_flips, material, cosmetic_flips, cosmetic, tag=""):
        kinds = [("material", material, material_flips), ("cosmetic", cosmetic, cosmetic_flips)]
        return [
            {"kind": kind, "detail": f"{tag}{kind} {number}", "flipped": number < flips}
            for kind, runs, flips in kinds
            for number in range(runs)
        ]

    return build


@pytest.fixture
def market():
    """Five-minute rows of a random walk with a persistent signal. `edge` moves prices after high and low firings."""

    def build(seed=0, rows=3000, persistence=0.9, edge=0.0, step="5min", from_prices=False):
        rng = np.random.default_rng(seed)
        returns = rng.standard_normal(rows)
        shocks = returns if from_prices else rng.standard_normal(rows)
        signal = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks)
        returns[1:] += edge * np.convolve(np.sign(signal) * (np.abs(signal) >= 1.5), np.ones(12) / 12)[: rows - 1]
        times = pd.date_range("2024-01-01", periods=rows, freq=step)
        return pd.DataFrame({"timestamp": times, "price": 100 * np.cumprod(1 + returns / 1000), "signal": signal})

    return build
