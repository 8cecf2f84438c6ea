from itertools import combinations

import numpy as np
import pytest
from arch.bootstrap import SPA, StepM
from scipy import integrate, optimize, stats
from scipy.signal import lfilter

from holdwater.servers.time.sweep.dependence import dependence, effective_trials, kish
from holdwater.servers.time.sweep.overfitting import overfitting
from holdwater.servers.time.sweep.windows import edge_window
from holdwater.shared.stats.bootstrap import _block_sums, max_test


def variants(n, width, correlation=0.0, seed=0):
    rng = np.random.default_rng(seed)
    own, common = rng.standard_normal((n, width)), rng.standard_normal((n, 1))
    return 0.01 * ((1 - correlation) ** 0.5 * own + correlation**0.5 * common)


def test_blocks_wrap_round():
    sums = _block_sums(np.array([[1], [2], [4], [8]], np.float32), 3)
    assert sums.ravel().tolist() == [7, 14, 13, 11]


@pytest.mark.parametrize(("seed", "correlation", "edge"), [(1, 0, 0), (2, 0.5, 0.0004), (3, 0, 0.0006)])
def test_p_value_agrees_with_archs_spa(seed, correlation, edge):
    values = variants(1500, 12, correlation, seed)
    values[:, 0] += edge
    ours = max_test(values, 4000)
    # arch takes losses, and a benchmark's.
    spa = SPA(np.zeros(1500), -values, block_size=ours.block_length, reps=1500, bootstrap="circular", seed=0)
    spa.compute()
    assert ours.p_values().min() == pytest.approx(spa.pvalues["consistent"], abs=0.02, rel=0.15)
    assert ours.reality_check_p_value() == pytest.approx(spa.pvalues["upper"], abs=0.02, rel=0.15)


def test_survivors_agree_with_archs_stepm():
    values = variants(1000, 10)
    values[:, [2, 5, 7]] += 0.0016
    stepm = StepM(np.zeros(1000), -values, size=0.05, block_size=5, reps=300, seed=0)
    stepm.compute()
    assert np.flatnonzero(max_test(values).p_values() <= 0.05).tolist() == sorted(stepm.superior_models) == [2, 5, 7]


def test_one_series_gets_about_the_t_tests_p_value():
    values = variants(3000, 1, seed=4) + 0.0001
    expected = stats.ttest_1samp(values[:, 0], 0, alternative="greater").pvalue
    assert max_test(values, 5000).p_values()[0] == pytest.approx(expected, abs=0.02)


def test_scale_hopeless_and_sparse_variants_do_not_hide_an_edge():
    values = variants(1000, 5)
    values[:, 0] += 0.0012
    alone = max_test(values).p_values()[0]
    assert max_test(values * [1, 50, 1e-4, 3, 1]).p_values()[0] == pytest.approx(alone, abs=0.002)
    crowded = max_test(np.hstack([values, variants(1000, 200, seed=1) - 0.003]))
    assert crowded.p_values()[0] < 0.05 < crowded.reality_check_p_value()
    # Resamples that miss this variant's one loss have next to no variance.
    values[:, 0] += 0.0004
    sparse = np.zeros((1000, 1))
    sparse[::90], sparse[500] = 0.001, -0.3
    assert max_test(np.hstack([values, sparse])).p_values()[0] < 0.05


def test_autocorrelated_noise_is_not_taken_for_an_edge():
    sweeps = [lfilter([1], [1, -0.6], variants(300, 20, seed=seed), axis=0) for seed in range(100)]
    assert sum(max_test(each, 200).p_values().min() <= 0.05 for each in sweeps) <= 11  # Binomial(100, 0.05), 99.5%.


def equicorrelated_count(width, rho):
    """By quadrature: the count whose Bonferroni bar the largest of the variants passes 2.275% of the time."""

    def passing(bar):
        below = lambda f: stats.norm.cdf((bar - rho**0.5 * f) / (1 - rho) ** 0.5) ** width * stats.norm.pdf(f)  # noqa: E731
        return 1 - integrate.fixed_quad(below, -8, 8, n=200)[0]

    alpha = stats.norm.sf(2)
    return alpha / stats.norm.sf(optimize.brentq(lambda bar: passing(bar) - alpha, 1, 6))


@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_effective_trials_match_the_distribution_of_the_maximum(rho):
    assert effective_trials(variants(2520, 100, rho)) == pytest.approx(equicorrelated_count(100, rho), rel=0.08)


def test_copies_are_one_trial_and_mirror_images_are_two():
    one = variants(500, 1)
    assert effective_trials(np.tile(one, 30)) == 1
    assert effective_trials(np.hstack([one, -one] * 10)) == 2


def test_kish_matches_scipys_spearman_with_ties():
    values = np.round(variants(200, 6, 0.3), 2)
    pairs = stats.spearmanr(values).statistic[np.triu_indices(6, 1)]
    total = 2 * (np.maximum(pairs, 0) - np.sqrt(2 / (np.pi * 199)) / 2).sum()
    assert kish(values) == pytest.approx(36 / (6 + total), rel=1e-5)


@pytest.mark.parametrize(("n", "width"), [(1000, 40), (60, 100)])
def test_the_spectrum_matches_numpy(n, width):
    values = variants(n, width, 0.5)
    eigenvalues, found = np.linalg.eigvalsh(np.corrcoef(values.T)), dependence(values)
    assert found.participation_ratio == pytest.approx(width**2 / (eigenvalues**2).sum(), rel=1e-4)
    assert found.marchenko_pastur_bound == pytest.approx((1 + (width / n) ** 0.5) ** 2)
    assert (found.factors_above_bound, found.mean_correlation) == (1, pytest.approx(0.5, abs=0.1))


def test_pbo_matches_the_papers_algorithm_written_out():
    values = variants(240, 10, seed=2)
    blocks, logits = np.split(values, 8), []
    for chosen in combinations(range(8), 4):
        train = np.vstack([blocks[each] for each in chosen])
        test = np.vstack([blocks[each] for each in range(8) if each not in chosen])
        rank = stats.rankdata(test.mean(0) / test.std(0))[(train.mean(0) / train.std(0)).argmax()] / 11
        logits.append(np.log(rank / (1 - rank)))
    found = overfitting(values, 252, blocks=8)
    assert (found.probability, found.splits) == (pytest.approx(np.mean(np.array(logits) <= 0)), 70)


def test_pbo_is_zero_for_a_dominant_variant_and_undefined_for_one():
    values = variants(640, 5)
    values[:, 3] += 0.005
    assert (overfitting(values, 252).probability, overfitting(values, 252).splits) == (0, 12870)
    assert overfitting(values[:, :1], 252) is None


def test_a_steady_edge_is_rarely_said_to_live_in_one_window():
    steady = variants(1260, 200) + 0.001
    assert sum(edge_window(column, None, 252) is not None for column in steady.T) <= 6
