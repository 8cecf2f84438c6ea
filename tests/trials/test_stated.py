import pytest

import holdwater
from holdwater.shared.toolkit.runner import run_tool


@pytest.fixture
def audit_id(tmp_path):
    return holdwater.start_audit(subject="s", project_dir=tmp_path).audit_id


def test_a_grid_multiplies_and_is_reminded_of_the_metric():
    result = holdwater.count_trials(trial_grid="5 x 2 × 2")
    assert (result.trials, result.provenance, result.status) == (20, "grid", "passed")
    assert "metric" in result.blind_spots[0]
    assert "lower bound" in result.caveats[0]


def test_the_largest_count_given_stands():
    assert holdwater.count_trials(trials=7, trial_grid="2x2").trials == 7


def test_with_no_count_it_stays_unknown_and_hands_over_the_question(audit_id):
    result = holdwater.count_trials(audit_id=audit_id)
    assert (result.trials, result.verdict, result.status) == (None, "unknown", "inconclusive")
    assert result.question in result.next_steps[0]
    assert result.audit.check_status == "missing"


def test_the_form_is_offered_only_without_a_count_and_never_changes():
    tool = holdwater.count_trials
    assert tool.question(tool.args(audit_id="a")) == tool.question(tool.args(audit_id="a")) is not None
    for given in ({"trials": 2}, {"trial_grid": "2x2"}, {"trial_log": "runs.csv"}):
        assert tool.question(tool.args(**given)) is None


@pytest.mark.parametrize(
    ("answer", "count"),
    [({"trials": 12}, 12), ({"trials": 12, "trial_grid": " "}, 12), ({"trial_grid": "3x3"}, 9), ({}, None),
     ({"trials": 0}, None), ({"trials": True}, None), ({"trials": 2.5}, None), ({"trials": "a few"}, None),
     ({"trials": 2, "trial_grid": "5 by 5"}, None)],
)  # fmt: skip
def test_answers_in_the_form(audit_id, answer, count):
    result = run_tool(holdwater.count_trials, {"audit_id": audit_id}, answer)
    assert result.trials == holdwater.audit_verdict(audit_id=audit_id).trials == count
    assert any("does not prove" in caveat for caveat in result.caveats) == (count is not None)


def test_a_lower_count_is_visibly_not_taken(audit_id):
    holdwater.count_trials(200, audit_id=audit_id)
    result = holdwater.count_trials(3, audit_id=audit_id)
    assert result.trials == 200
    assert "3 given now is lower" in result.summary


@pytest.mark.parametrize(
    "arguments", [{"trials": 0}, {"trial_grid": "5x0"}, {"fields": ["a"]}, {"trial_log": "no.csv"}]
)
def test_bad_input_records_nothing(audit_id, arguments):
    with pytest.raises(holdwater.InputError):
        holdwater.count_trials(audit_id=audit_id, **{"trials": 9} | arguments)
    assert holdwater.audit_verdict(audit_id=audit_id).trials is None
