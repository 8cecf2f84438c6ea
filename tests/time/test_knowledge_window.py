"""Expected months are ceil(12 (t'/Sharpe)²), with t' the one-sided Bonferroni bar, worked with scipy.stats.norm."""

import datetime

import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater import InputError
from holdwater.servers.time.window.cutoffs import _table, look_up

SPAN = {"start": "2020-01", "end": "2025-06"}


def window(**arguments):
    return holdwater.knowledge_window(**{"cutoff": "2024-10", **SPAN, **arguments})


def codes(statements):
    return [each.code for each in statements]


def test_both_end_months_count_and_the_cutoff_month_is_seen():
    result = window(trials=1)
    assert (result.total_months, result.open_book_months, result.effective_months) == (66, 58, 8)
    assert (result.verdict, result.status, result.first_clean_month) == ("underpowered", "inconclusive", "2024-11")
    assert result.months_for_80_power == 97
    assert "no judgement on the strategy" in result.summary


@pytest.mark.parametrize(
    ("trials", "months"), [(1, 48), (5, 82), (10, 97), (20, 112), (50, 133), (200, 164), (1080, 202)]
)
def test_months_required_grow_with_the_search(trials, months):
    assert window(trials=trials).months_required == months


def test_the_larger_of_a_total_and_a_grid_is_charged():
    assert window(trials=5, trial_grid="5x2x2").months_required == 112


def test_days_are_discarded():
    assert window(cutoff="2024-10-01", start=datetime.date(2020, 1, 31), end="2025-06-01").effective_months == 8


@pytest.mark.parametrize(
    ("cutoff", "clean", "verdict", "status"),
    [
        ("2026-01", 0, "no_holdout", "failed"),
        ("2025-06", 0, "no_holdout", "failed"),
        ("2021-07", 47, "underpowered", "inconclusive"),
        ("2021-06", 48, "sufficient", "passed"),
        ("2010-01", 66, "sufficient", "passed"),
    ],
)
def test_verdict_at_each_boundary(cutoff, clean, verdict, status):
    result = window(cutoff=cutoff, trials=1)
    assert (result.effective_months, result.verdict, result.status) == (clean, verdict, status)


def test_an_unknown_count_gives_a_best_case_that_cannot_pass():
    result = window(cutoff="2019-01")
    assert (result.verdict, result.status, result.trials, result.best_case) == (
        "sufficient",
        "inconclusive",
        None,
        True,
    )
    assert "best case" in result.summary
    assert "Ask the user" in result.next_steps[-1]
    assert window(cutoff="2019-01", trials=result.fails_at_trials).verdict == "underpowered"
    assert window(cutoff="2019-01", trials=result.fails_at_trials - 1).verdict == "sufficient"


def test_remedies_follow_the_cause():
    seen = window(trials=1)
    assert codes(seen.causes) == ["open_book"]
    assert codes(seen.remedies) == ["run_forward", "earlier_model", "perturb_inputs"]
    searched = window(cutoff="2019-12", trials=200)
    assert "many_trials" in codes(searched.causes)
    assert codes(searched.remedies) == ["run_forward", "measure_correlation", "fresh_holdout"]


def test_each_remedy_is_just_enough():
    forward, earlier, _ = window(trials=1).remedies
    planned = window(trials=1, end=forward.figures["until"])
    assert planned.effective_months + planned.future_months == 48
    assert window(trials=1, cutoff=earlier.figures["cutoff"]).effective_months == 48
    late = window(trials=1, cutoff="2015-01", start="2024-01")
    assert window(trials=1, cutoff="2015-01", start=late.remedies[1].figures["start"]).effective_months == 48


def test_a_cutoff_is_declared_unless_it_has_a_source():
    assert window().cutoff_basis == window(cutoff_source=" ").cutoff_basis == "declared"
    for source in ("the model card", "trust me", "I think so", "ChatGPT told me", "It was 2024", "n/a"):
        assert window(cutoff_source=source).cutoff_basis == "declared"
    for source in ("https://example.org/card", "Acme, AcmeLM System Card", "Touvron et al. (2023)", "arXiv:2307.09288"):
        assert window(cutoff_source=source).cutoff_basis == "documented"


def test_a_model_is_looked_up_by_its_training_data_cutoff():
    result = window(cutoff=None, model="claude-sonnet-4-5", end="2025-12")
    assert (result.cutoff, result.cutoff_basis, result.effective_months) == ("2025-07", "documented", 5)
    assert result.cutoff_source.startswith("https://")


def test_a_declared_cutoff_before_the_documented_one_is_flagged_and_not_used():
    result = window(cutoff="2020-01", model="gpt-5.1", trials=1)
    assert result.declared_cutoff_too_early
    assert (result.cutoff, result.verdict) == ("2024-09", "underpowered")
    later = window(cutoff="2025-01", model="gpt-5.1")
    assert (later.cutoff, later.declared_cutoff_too_early) == ("2025-01", False)


def test_a_reliable_knowledge_date_is_called_a_lower_bound():
    assert any("lower bound: it dates" in each for each in window(cutoff=None, model="Claude Sonnet 5").caveats)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("openai/GPT-5 mini", "GPT-5 Mini"),
        ("gpt-5.6", "GPT-5.6 Sol"),
        ("claude-haiku-4-5-20251001", "Claude Haiku 4.5"),
        ("meta-llama/Meta-Llama-3.1-70B-Instruct", "Llama 3.1"),
        ("llama-3-8b-instruct", "Llama 3 8B"),
    ],
)
def test_spellings_of_a_model(spelling, name):
    assert look_up(spelling).name == name


@pytest.mark.parametrize("model", ["gpt-4-turbo", "gpt-5.3", "claude-opus-4-1", "llama-3", "gemini-2.0-flash-lite"])
def test_a_near_relative_is_never_used_as_an_estimate(model):
    with pytest.raises(InputError, match="never estimated"):
        window(cutoff=None, model=model)
    assert window(model=model).cutoff_basis == "declared"


def test_every_name_in_the_table_finds_its_own_row():
    for row in _table().model:
        assert {look_up(name).name for name in [row.name, *row.ids]} == {row.name}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"cutoff": None}, "cutoff"),
        ({"cutoff": "October 2024"}, "cutoff"),
        ({"start": "2020-13"}, "start"),
        ({"end": "2025-02-30"}, "end"),
        ({"end": "2019-12"}, "end"),
        ({"target_sharpe": 0}, "target_sharpe"),
        ({"t_threshold": float("nan")}, "t_threshold"),
        ({"trials": 10, "effective_trials": 11}, "effective_trials"),
        ({"effective_trials": 2}, "effective_trials"),
    ],
)
def test_bad_input_names_its_argument(arguments, named):
    with pytest.raises(InputError) as raised:
        window(**arguments)
    assert raised.value.argument == named


def test_an_audit_does_not_let_the_bar_be_lowered(open_audit):
    loose = {"trials": 200, "effective_trials": 5}
    assert window(**loose).months_required == 82
    result = window(**loose, t_threshold=1, audit_id=open_audit())
    assert (result.months_required, result.t_threshold, result.effective_trials) == (164, 2, 5)


def test_an_earlier_cutoff_does_not_replace_a_failure(open_audit):
    audit_id = open_audit(trials=1)
    window(cutoff="2025-06", audit_id=audit_id)
    assert window(cutoff="2015-01", audit_id=audit_id).audit.check_status == "failed"
    assert window(cutoff="2015-01", start="2020-02", audit_id=audit_id).audit.check_status == "failed"
    assert holdwater.track_record(**SPAN, audit_id=audit_id).audit.check_status == "failed"


def test_running_forward_or_retiring_a_mistake_does_replace_a_failure(open_audit):
    audit_id = open_audit(trials=1)
    window(cutoff="2020-06", end="2020-06", audit_id=audit_id)
    assert window(cutoff="2020-06", audit_id=audit_id).audit.check_status == "passed"
    mistake = window(cutoff="2026-06", audit_id=audit_id).audit.evidence_id
    holdwater.retire_evidence(audit_id=audit_id, evidence_id=mistake, reason="The cutoff's year was mistyped.")
    assert window(cutoff="2020-06", audit_id=audit_id).audit.check_status == "passed"


def test_a_raised_count_rejudges_the_window(open_audit, check_of):
    audit_id = open_audit(trials=1)
    assert window(cutoff="2019-12", audit_id=audit_id).audit.check_status == "passed"
    holdwater.count_trials(5, audit_id=audit_id)
    assert check_of(audit_id, "window").status == "inconclusive"


def test_the_audits_returns_are_reported_on_the_clean_months_alone(open_audit, dated):
    audit_id = open_audit(trials=1)
    # 24 remembered months at 1% ± 1%, then 12 clean ones at 0% ± 1%.
    values = np.tile([0.01, -0.01], 18) + np.repeat([0.01, 0.01, 0.0], 12)
    audited = holdwater.audit_returns(dated(start="2020-01-31", freq="ME", returns=values), audit_id=audit_id)
    result = window(cutoff="2021-12", end="2022-12", target_sharpe=9, audit_id=audit_id)
    assert result.target_sharpe == pytest.approx(audited.sharpe)
    assert (result.clean_performance.n_obs, result.open_book_performance.n_obs) == (12, 24)
    assert result.clean_performance.total_return == pytest.approx(0.9999**6 - 1)
    assert result.clean_performance.sharpe == pytest.approx(0, abs=1e-9)
    assert result.open_book_performance.sharpe == pytest.approx((12 * 23 / 24) ** 0.5)


@pytest.mark.parametrize(
    ("model", "month"),
    [
        ("gpt-4o-2024-08-06", "2023-10"),
        ("openai:gpt-4.1-mini", "2024-06"),
        ("azure/gpt-5-mini-2025-08-07", "2024-05"),
        ("gpt-4-0613", "2023-12"),
        ("models/gemini-2.0-flash-001", "2024-08"),
        ("gemini-3.5-flash", "2026-03"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "2025-07"),
        ("global.anthropic.claude-opus-4-6-v1", "2025-08"),
        ("claude-sonnet-4-5@20250929", "2025-07"),
        ("meta.llama3-8b-instruct-v1:0", "2023-03"),
        ("llama3.1:8b", "2023-12"),
        ("ollama/llama3.1:8b-instruct-q4_K_M", "2023-12"),
        ("llama4:scout", "2024-08"),
        ("meta-llama/llama-3.3-70b-instruct:free", "2023-12"),
        ("gpt-4-0125-preview", None),
        ("gpt-4.1-nano", None),
        ("gpt-5-chat-latest", None),
        ("ft:gpt-4o-2024-08-06:acme::x1", None),
    ],
)
def test_ids_as_hosts_spell_them(model, month):
    assert getattr(look_up(model), "month", None) == month


def test_a_second_hand_cutoff_says_so():
    result = window(cutoff=None, model="gpt-5", lang="zh")
    assert (result.cutoff, result.cutoff_basis) == ("2024-09", "second_hand")
    assert "二手" in result.summary


def test_months_to_come_are_not_clean_months():
    today = datetime.date.today()
    result = window(cutoff=f"{today.year - 1}-12", end=f"{today.year + 9}-12", trials=1)
    assert (result.effective_months, result.future_months) == (today.month, 120 - today.month)
    assert result.verdict == "underpowered"
    assert window(start="2090-01", end="2099-12", trials=1).effective_months == 0


def test_the_drop_in_sharpe_has_los_error(open_audit):
    # For independent normal returns, Lo (2002) gives a variance of (1 + SR² / 2) / n on each side.
    days = pd.bdate_range("2020-01-01", "2023-12-31")
    seen = days.year < 2022
    values = np.random.default_rng(1).normal(0, 0.01, len(days)) + 0.003 * seen
    audit_id = open_audit(trials=1)
    holdwater.audit_returns(pd.Series(values, days), audit_id=audit_id)
    result = window(cutoff="2021-12", end="2023-12", audit_id=audit_id)
    sides = [(each.mean() / each.std(ddof=1), len(each)) for each in (values[seen], values[~seen])]
    scale = result.clean_performance.sharpe / sides[1][0]
    error = scale * sum((1 + ratio**2 / 2) / n for ratio, n in sides) ** 0.5
    drop = result.sharpe_drop
    assert drop.value == pytest.approx(scale * (sides[0][0] - sides[1][0]))
    assert (drop.high - drop.low) / 2 == pytest.approx(1.96 * error, rel=0.1)
    assert drop.low > 0
