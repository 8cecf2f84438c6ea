"""A few cells of the calibration benchmark, with bounds wide enough for 60 runs."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(scope="module")
def calibration():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration_time.py")))


def test_the_simulated_noise_has_mean_zero_and_unit_variance(calibration):
    rng = np.random.default_rng(0)
    for name, process in calibration.PROCESSES.items():
        values = process(rng.standard_normal((1100, 300)), rng, calibration.FIVE_YEARS)[100:]
        assert (values.mean(), values.std()) == (pytest.approx(0, abs=0.025), pytest.approx(1, abs=0.1)), name


def test_honest_noise_rarely_passes_and_an_understated_count_often_does(calibration):
    cell = {"sample": calibration.SAMPLES[3], "variants": 100}
    assert max(calibration.Cell("AR(1) 0.3", **cell).pass_rates(60)) <= 0.15
    assert min(calibration.Cell(**cell, declared=calibration.understated).pass_rates(60)) >= 0.4


def test_a_planted_sharpe_of_one_and_a_half_passes_about_half_the_time(calibration):
    returns, sweep = calibration.Cell(variants=10, planted=1.5, turnover=0.05).pass_rates(60)
    assert 0.35 <= returns <= sweep


def test_a_sweep_holds_its_level_on_a_drifting_mean(calibration):
    assert calibration.Cell("drifting mean", calibration.ONE_YEAR, 10).pass_rates(150)[1] <= 0.11
