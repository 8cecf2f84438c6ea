"""Oracles: scipy's spearmanr, mannwhitneyu and fisher_exact; scikit-learn's f1_score and roc_auc_score."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score

import holdwater
from holdwater.shared.stats.fisher import fisher_exact

N = 400
BAD = np.arange(N) % 4 == 0


@pytest.fixture
def rng():
    return np.random.default_rng(8)


def audit(columns, **arguments):
    return holdwater.audit_sources(pd.DataFrame(columns), **arguments)


def separate(columns):
    return {name: name for name in columns if name != "label"}


def test_effective_sources_is_kish_on_absolute_spearman_over_shared_subjects(rng):
    common = rng.normal(size=N)
    scores = np.array(
        [np.clip(50 + 10 * np.round(load * common + rng.normal(size=N)), 0, 100) for load in (2, 1, -1, 0)]
    )
    scores[rng.random(scores.shape) < 0.3] = np.nan
    rho = [[stats.spearmanr(x, y, nan_policy="omit").statistic for x in scores] for y in scores]
    result = audit(dict(zip("abcd", scores, strict=True)))
    assert result.effective_sources == pytest.approx(16 / np.abs(rho).sum(), abs=1e-3)
    assert result.effective_sources_at_least == result.effective_sources


def test_copies_mirrors_and_constants_add_nothing(rng):
    a = rng.uniform(0, 100, N)
    columns = {"a": a, "copy": a / 2, "mirror": 100 - a, "constant": np.full(N, 50), "empty": np.full(N, np.nan)}
    result = audit(columns, constructs=separate(columns))
    assert (result.n_sources, result.effective_sources, result.status) == (5, 1, "inconclusive")
    assert any("constant, empty" in reason for reason in result.reasons)


def test_votes_of_one_model_are_one_source_until_measured(rng):
    models = dict.fromkeys("abc", "gpt") | {"d": "claude"}
    few = audit({name: rng.uniform(2, 100, 19) for name in "abcd"}, models=models)
    assert (few.effective_sources, few.effective_sources_at_least, few.unmeasured_pairs) == (2, 1, 3)
    assert "at best" in few.summary
    assert audit({name: rng.uniform(2, 100, N) for name in "abcd"}, models=models).effective_sources > 3.3


def test_sources_that_never_meet_do_not_pass_as_independent(rng):
    columns = {name: np.where(np.arange(N) % 3 == at, rng.uniform(0, 100, N), np.nan) for at, name in enumerate("abc")}
    result = audit({"subject": [f"t{n}" for n in range(N)]} | columns)
    assert (result.effective_sources_at_least, result.verdict) == (1, "thin")


def test_spread_by_hand():
    (row,) = audit({"a": [10, 10, 10, 10, 10, 10], "b": [10, 20, 30, 50, 80, None]}).agreement
    # Spreads 0, 10, 20, 40, 70.
    assert (row.compared, row.median_spread, row.p90_spread, row.range_rate, row.contradiction_rate) == (
        5,
        20,
        58,
        0.4,
        0.2,
    )


@pytest.mark.parametrize(
    ("offset", "labelled", "difference"),
    [(0, True, "agree"), (45, True, "method"), (45, False, "method"), (45 * BAD, True, "subject"),
     (45 * (np.arange(N) % 2), False, "unexplained")],
)  # fmt: skip
def test_a_difference_of_method_is_told_from_one_about_the_subject(rng, offset, labelled, difference):
    a = rng.uniform(5, 20, N)
    scale = 1.6 if difference == "unexplained" else 1
    columns = {"a": a, "b": a + offset * scale + rng.uniform(-3, 3, N)} | ({"label": BAD} if labelled else {})
    (row,) = audit(columns).agreement
    assert row.difference == difference
    if labelled:
        assert row.gap == pytest.approx(45 if difference == "subject" else 0, abs=3)


def test_calibration_agrees_with_the_oracles(rng):
    score = np.clip(10 * np.round(3 + 3 * BAD + 2 * rng.normal(size=N)), 0, 100)
    result = audit({"good_one": score, "noise": rng.uniform(0, 100, N), "label": np.where(BAD, "scam", "legit")})
    best, noise = result.calibration
    assert (result.base_rate, result.baseline_f1) == (0.25, 0.4)
    assert (best.source, best.beats_baseline, noise.beats_baseline) == ("good_one", True, False)
    assert best.auc == pytest.approx(roc_auc_score(BAD, score), abs=1e-4)
    assert best.best_f1 == pytest.approx(max(f1_score(BAD, score >= level) for level in set(score)), abs=1e-4)
    assert best.p_value == pytest.approx(
        2 * stats.mannwhitneyu(score[BAD], score[~BAD], alternative="greater").pvalue, rel=1e-9, abs=0
    )
    for row in (row for row in result.threshold_sweep if row.source == "good_one"):
        assert row.f1 == pytest.approx(f1_score(BAD, score >= row.threshold), abs=1e-4)


@pytest.mark.parametrize("cells", [(3, 10, 9, 12), (0, 5, 5, 5), (7, 7, 9, 9), (0, 4, 0, 6), (480, 1000, 2100, 4000)])
def test_fisher_exact(cells):
    a, size_a, b, size_b = cells
    p_value = fisher_exact(*cells, two_sided=True)
    assert p_value == pytest.approx(stats.fisher_exact([[a, size_a - a], [b, size_b - b]]).pvalue)


def three_constructs(rng):
    columns = {name: np.clip(30 + 15 * BAD + 15 * rng.normal(size=N), 0, 100) for name in "abc"}
    return columns | {"label": BAD}


def test_availability_skew_is_named_and_blocks_a_pass(rng):
    columns = three_constructs(rng)
    assert audit(columns, constructs=separate(columns)).status == "passed"
    columns["c"][BAD & (np.arange(N) >= 40)] = np.nan
    result = audit(columns, constructs=separate(columns))
    worst = result.availability[0]
    assert (worst.source, worst.coverage_bad, worst.coverage_good, worst.skewed) == ("c", 0.1, 1, True)
    assert worst.f1_from_availability == pytest.approx(180 / 190, abs=1e-4)
    assert (result.availability_skew, result.status) == (True, "inconclusive")
    assert "Availability skew" in result.summary


def test_sources_that_usually_contradict_fail(rng):
    assert audit({"a": rng.uniform(0, 30, N), "b": rng.uniform(70, 100, N)}).verdict == "contradicted"


def test_long_and_wide_tables_agree(rng):
    wide = pd.DataFrame({"subject": [f"t{n}" for n in range(N)]} | three_constructs(rng))
    long = wide.melt(["subject", "label"], var_name="source", value_name="score").sample(frac=1, random_state=1)
    long["construct"] = long["source"]
    from_long, from_wide = holdwater.audit_sources(long), holdwater.audit_sources(wide, constructs=separate("abc"))
    assert from_long.effective_sources == from_wide.effective_sources
    assert from_long.calibration == from_wide.calibration
    assert from_long.status == "passed"


def test_row_numbers_are_no_source_and_probabilities_are_rescaled():
    result = holdwater.audit_sources(",x:tradability,y:tradability\n0,0.1,0.9\n1,0.2,0.3\n2,0.5,0.5\n")
    assert (result.n_sources, result.agreement[0].construct, result.agreement[0].median_spread) == (
        2,
        "tradability",
        10,
    )


def test_votes_tiers_and_nested_records():
    rows = [
        {"subject": "x", "scores": {"vote": True, "tier": "HIGH", "own": 90}},
        {"subject": "y", "scores": {"vote": True, "tier": "low", "own": None}},
    ]
    result = holdwater.audit_sources(rows, models={"vote": "gpt"})
    assert [(each.median, each.model) for each in result.sources] == [(100, "gpt"), (52.5, None), (90, None)]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("subject,a,b\nx,10,120\ny,5,5\n", {}, "is not a score"),
        ("subject,a,label\nx,10,0\ny,5,1\nz,5,maybe\n", {}, "is not a label"),
        ('{"x": {"a": 1, "b": 20}, "y": {"a": 5, "b": 9}}', {}, "one nested object"),
        ("subject,a\nx,10\nx,10\n", {}, "repeat a subject"),
        ("subject,source,score\nx,a,10\nx,a,20\n", {}, "scored twice"),
        ("subject,source,score,label\nx,a,10,1\nx,b,20,0\n", {}, "conflicts"),
        ("subject,a\nx,10\ny,5\n", {"models": {"b": "gpt"}}, "not a source"),
        ("subject,a\nx,10\ny,5\n", {"labels": "truth"}, "no column"),
    ],
)
def test_bad_tables(text, arguments, message):
    with pytest.raises(holdwater.InputError, match=message):
        holdwater.audit_sources(text, **arguments)


def test_withholding_the_labels_does_not_clear_a_skew(rng, tmp_path):
    audit_id = holdwater.start_audit(subject="s", project_dir=tmp_path, uses_risk_sources=True).audit_id
    columns = three_constructs(rng)
    columns["c"][BAD] = np.nan
    arguments = {"constructs": separate(columns), "audit_id": audit_id}
    assert audit(columns, **arguments).audit.check_status == "inconclusive"
    again = audit({name: columns[name] for name in "abc"}, **arguments)
    assert (again.status, again.audit.check_status) == ("passed", "inconclusive")
