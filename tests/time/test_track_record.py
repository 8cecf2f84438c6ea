"""Expected months are ceil(12 (t'/Sharpe)²), with t' the one-sided Bonferroni bar, worked with scipy.stats.norm."""

import datetime

import pytest

import holdwater
from holdwater import InputError


def test_a_record_as_shown_is_charged_for_the_whole_board():
    result = holdwater.track_record("2026-03", "2026-08", target_sharpe=3, trials=4800)
    assert (result.as_shown.months, result.as_shown.months_required, result.since_picked) == (6, 27, None)
    assert result.as_shown.t_required == pytest.approx(4.43, abs=0.005)
    assert (result.verdict, result.judged_on) == ("underpowered", "as_shown")


def test_the_two_readings_stay_apart():
    result = holdwater.track_record("2026-01", "2026-12", picked="2026-06", target_sharpe=2, trials=4800)
    assert (result.as_shown.months, result.as_shown.months_required) == (6, 59)
    assert (result.since_picked.months, result.since_picked.months_required) == (6, 12)
    assert (result.verdict, result.remedies[0].figures) == ("underpowered", {"months": 6})


def test_the_reading_since_the_pick_decides_and_needs_no_count():
    result = holdwater.track_record("2024-01", "2025-06", picked="2024-06", target_sharpe=2)
    assert (result.verdict, result.status, result.as_shown.verdict) == ("sufficient", "passed", "underpowered")
    just_picked = holdwater.track_record("2010-01", "2025-06", picked="2025-06", trials=1)
    assert (just_picked.verdict, just_picked.status) == ("no_holdout", "failed")
    assert just_picked.as_shown.verdict == "sufficient"


def test_an_unknown_board_cannot_pass_as_shown():
    result = holdwater.track_record("2015-01", "2025-06")
    assert (result.verdict, result.status, result.best_case) == ("sufficient", "inconclusive", True)
    assert (
        holdwater.track_record("2015-01", "2025-06", trials=result.as_shown.fails_at_trials).verdict == "underpowered"
    )


def test_days_count_only_when_every_date_has_one():
    assert holdwater.track_record("2026-01-01", "2026-02-14").as_shown.months == 1.5  # 45 days
    mixed = holdwater.track_record("2026-01-01", "2026-02-14", picked="2026-01")
    assert (mixed.resolution, mixed.as_shown.months, mixed.since_picked.months) == ("month", 1, 1)


def test_the_verdict_uses_unrounded_months():
    year = holdwater.track_record("2025-01-01", "2025-12-31", target_sharpe=2, trials=1)  # 365 days: 11.99 months
    assert (year.as_shown.months, year.verdict) == (12, "underpowered")
    assert "just under 12 months" in year.summary
    assert holdwater.track_record("2025-01-01", "2026-01-01", target_sharpe=2, trials=1).verdict == "sufficient"


@pytest.mark.parametrize("picked", ["2027-01", "2026-12-02", "soon"])
def test_the_pick_cannot_follow_the_record(picked):
    with pytest.raises(InputError, match=r"^picked"):
        holdwater.track_record("2026-01-05", "2026-12-01", picked=picked)


def test_moving_the_pick_earlier_replaces_nothing(open_audit):
    call = {"start": "2020-01", "end": "2025-12", "audit_id": open_audit(kind="track_record", trials=4800)}
    holdwater.track_record(**call, picked="2025-06")
    moved = holdwater.track_record(**call, picked="2020-06")
    assert (moved.verdict, moved.audit.check_status) == ("sufficient", "inconclusive")
    holdwater.track_record(**call)
    call["start"] = "2020-02"
    assert holdwater.track_record(**call, picked="2020-06").audit.check_status == "inconclusive"


@pytest.mark.parametrize("picked", ["2023-12", "2023-12-31", "2021-05"])
def test_a_pick_before_the_record_leaves_all_of_it_uncharged(picked):
    result = holdwater.track_record("2024-01", "2025-06", picked=picked, target_sharpe=2)
    assert (result.as_shown.months, result.since_picked.months, result.status) == (0, 18, "passed")


def test_time_to_come_is_not_held():
    today = datetime.date.today()
    result = holdwater.track_record(str(today - datetime.timedelta(44)), "2099-01-01", trials=1)
    assert (result.as_shown.months, result.verdict) == (1.5, "underpowered")
    planned = holdwater.track_record(f"{today:%Y-%m}", "2099-01", picked="2090-01")
    assert (planned.as_shown.months, planned.since_picked.months) == (1, 0)
