import pytest

import holdwater
from holdwater.shared.schemas.evidence import Band, Discount, Holdout, TrialCount

BANDS = [
    Band(up_to=10, verdict="no_red_flags", status="passed", reason="few"),
    Band(up_to=100, verdict="some_red_flags", status="inconclusive", reason="many"),
    Band(up_to=None, verdict="major_red_flags", status="failed", reason="too many"),
]


def test_a_lower_count_is_not_taken(bench):
    assert bench.start(trials=2).trials == 5
    assert bench.start(trial_grid="5x2x2").trials == 20


def test_unknown_is_never_one(make_bench):
    bench = make_bench()
    bench.returns(bands=BANDS)
    assert bench.verdict().trials is None
    assert (bench.status("trials"), bench.status("returns")) == ("missing", "inconclusive")


def test_floors_raise_the_count_but_leave_the_check_missing(make_bench):
    bench = make_bench()
    bench.supply("code", "passed", counts=[TrialCount(count=40, provenance="seen")])
    assert (bench.verdict().trials, bench.status("trials")) == (40, "missing")


def test_each_distinct_series_is_a_trial_but_an_extension_is_not(make_bench):
    bench = make_bench(trials=1)
    for seed, days, count in [(0, 300, 1), (0, 300, 1), (0, 400, 1), (1, 300, 2), (0, 300, 2), (1, 250, 3)]:
        bench.returns(seed=seed, days=days)
        assert bench.audit.trials.count == count


def test_raising_the_count_rejudges_earlier_evidence(bench):
    bench.returns(bands=BANDS)
    for trials, status in [(10, "passed"), (11, "inconclusive"), (101, "failed")]:
        bench.start(trials=trials)
        assert bench.status("returns") == status


def test_a_window_is_rejudged_by_the_count_and_the_observed_sharpe(bench):
    # By hand, at t = 2: Sharpe 1 needs 82 months at 5 trials and 97 at 10; Sharpe 0.9 needs 101 at 5.
    bench.supply("window", "passed", holdout=Holdout(months=90, target_sharpe=1, t_threshold=2))
    assert bench.status("window") == "passed"
    entry = bench.returns(sharpe=0.9)
    assert "needs 101" in bench.audit.check("window").reason
    bench.retire(entry)
    assert bench.status("window") == "passed"
    bench.start(trials=10)
    assert (bench.status("window"), bench.audit.check("window").verdict) == ("inconclusive", "underpowered")


def test_a_discount_covers_only_the_variants_measured_and_their_winner(bench):
    bench.start(trials=150)
    bench.supply("sweep", "passed", discount=Discount(variants=100, effective=54.2), series=bench.series(0))
    bench.returns(seed=0)
    assert (bench.audit.trials.count, bench.audit.trials.charged) == (150, 105)
    bench.returns(seed=1)
    assert (bench.audit.trials.charged, bench.status("sweep")) == (150, "inconclusive")


def test_a_mistyped_count_comes_down_visibly_and_so_does_a_mistyped_grid(bench):
    bench.start(trial_grid="4x5")
    bench.start(trials=5000)
    bench.start(trials=5000)
    bench.retire(bench.audit.check("trials").evidence_id, "typed 5000 for 5")
    verdict = bench.verdict()
    assert (verdict.trials, verdict.retirements[0].reason) == (20, "typed 5000 for 5")
    assert bench.retire(bench.audit.check("trials").evidence_id).trials == 5


def test_a_count_that_was_seen_or_logged_stays(bench):
    for count, provenance in [(30, "seen"), (40, "log")]:
        bench.supply("code", "passed", counts=[TrialCount(count=count, provenance=provenance)])
        assert bench.retire(bench.audit.check("trials").evidence_id).trials == count


def test_a_new_subject_on_the_same_files_inherits_the_count(bench, make_bench):
    bench.start(trials=200)
    bench.code("main.py")
    renamed, unrelated = make_bench("renamed", trials=1), make_bench("unrelated", trials=1)
    renamed.file("copy.py", (bench.folder / "main.py").read_text())
    renamed.code("copy.py")
    unrelated.code("other.py")
    assert (renamed.audit.trials.count, unrelated.audit.trials.count) == (200, 1)
    assert renamed.retire(renamed.audit.check("trials").evidence_id).trials == 200

    bench.retire(bench.audit.check("trials").evidence_id)
    assert renamed.retire(renamed.audit.check("trials").evidence_id).trials == 5


def test_shared_price_data_passes_no_count_on(bench, make_bench):
    prices = bench.file("spy.csv").model_copy(update={"role": "context"})
    bench.supply("signal", "passed", files=[prices])
    other = make_bench("other", trials=1)
    other.supply("signal", "passed", files=[prices])
    assert other.audit.trials.count == 1


@pytest.mark.parametrize(
    "bad", [{"trials": 0}, {"trials": True}, {"trial_grid": "5x"}, {"subject": " "}, {"kind": "x"}]
)
def test_a_refused_start_creates_nothing(tmp_path, home, bad):
    with pytest.raises(holdwater.InputError, match=next(iter(bad))):
        holdwater.start_audit(**{"subject": "s", "project_dir": tmp_path} | bad)
    assert list(home.iterdir()) == []


def test_an_inherited_count_follows_its_source_up_and_down_among_three_subjects(make_bench):
    benches = [make_bench(name, trials=20) for name in "xyz"]
    for bench in benches * 2:
        bench.code("main.py")
    benches[0].start(trials=20_000)
    assert [bench.verdict().trials for bench in benches] == [20_000] * 3
    for bench in benches:
        for item in bench.verdict().history:
            if "20,000 trials" in item.what:
                bench.retire(item.id)
    assert [bench.verdict().trials for bench in benches] == [20] * 3
