import datetime
import json
import re
from decimal import Decimal

import pytest

import holdwater
from holdwater.servers.inputs.perturbations import dates
from holdwater.servers.inputs.perturbations.amounts import Amounts
from holdwater.servers.inputs.perturbations.names import find_names
from holdwater.servers.inputs.run_plan import run_plan

TEXT = "On Thursday, May 2, 2024 Apple Inc. (AAPL) beat: EPS of 1.53 vs 1.50, up 4%. RSI 61. BUY or SELL?"
CASE = {"ticker": "NVDA", "date": "2024-02-29", "eps": {"actual": 5.16, "estimate": 4.6}, "rsi": 61, "change_pct": 2.5}


def cosmetic(plan):
    return [run.input for run in plan.runs if run.kind == "cosmetic"]


def test_the_default_plan_is_ten_and_ten_with_distinct_inputs():
    plan = holdwater.plan_perturbations(TEXT)
    assert (plan.n_material, plan.n_cosmetic, plan.n_to_write) == (10, 10, 10)
    assert len({TEXT, *cosmetic(plan)}) == 11
    assert any("a beat into a miss" in run.detail for run in plan.runs)
    assert [run.kind for run in plan.runs] != sorted(run.kind for run in plan.runs)
    assert plan == holdwater.plan_perturbations(TEXT) != holdwater.plan_perturbations(TEXT, seed=1)


def test_text_variants_keep_the_meaning():
    variants = cosmetic(holdwater.plan_perturbations(TEXT))
    for text in variants:
        year, actual, estimate = re.search(r"May 2, (\d+) .* EPS of ([\d.]+) vs ([\d.]+),", text).groups()
        assert datetime.date(int(year), 5, 2).strftime("%A") == "Thursday"
        assert Decimal(actual) / Decimal(estimate) == Decimal("1.02")
        assert text.endswith("up 4%. RSI 61. BUY or SELL?")
    assert any(not re.search("Apple|AAPL|2024|1.53", text) for text in variants)


def test_json_variants_keep_the_meaning():
    variants = cosmetic(holdwater.plan_perturbations(CASE))
    for case in variants:
        assert datetime.date.fromisoformat(case["date"]).weekday() < 5
        assert case["eps"]["actual"] / case["eps"]["estimate"] == pytest.approx(5.16 / 4.6)
        assert (case["rsi"], case["change_pct"]) == (61, 2.5)
    assert any(all(case[key] != CASE[key] for key in ("ticker", "date", "eps")) for case in variants)


def test_keep_leaves_fields_alone():
    for case in cosmetic(holdwater.plan_perturbations(CASE, keep=["eps", "date"])):
        assert (case["eps"], case["date"]) == (CASE["eps"], CASE["date"])
        assert case["ticker"] != "NVDA"


def test_a_case_comes_back_in_the_form_it_was_given(tmp_path):
    assert all(isinstance(each, str) for each in cosmetic(holdwater.plan_perturbations(json.dumps(CASE))))
    (tmp_path / "case.json").write_text(json.dumps(CASE))
    assert holdwater.plan_perturbations(str(tmp_path / "case.json")).baseline_input == CASE


def test_a_case_with_nothing_to_disguise_says_so():
    plan = holdwater.plan_perturbations("The central bank cut rates by 50 bps.")
    assert len(set(cosmetic(plan))) == 10
    assert any("No ticker or name" in caveat for caveat in plan.caveats)


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("The CEO of $F says EPS and GDP are up; TSLA is not.", ["F", "TSLA"]),
        ("Funding on ETHUSDT and BTC/USD. S&P flat. ANSWER WITH JUST ONE WORD", ["ETH", "BTC"]),
        ("贵州茅台(600519)和0700.HK收盘上涨", ["600519", "0700"]),
        ({"symbol": "SOL-USD", "company_name": "Acme Corp.", "side": "LONG"}, ["SOL", "Acme"]),
    ],
)
def test_finding_names(case, names):
    assert find_names(case, [], []) == names


@pytest.mark.parametrize(
    ("text", "shifted"),
    [
        ("2024-03-05T14:30Z, 5 March 2024, 03/05/2024", "2021-03-05T14:30Z, 5 March 2021, 03/05/2021"),
        ("Q1 2024 against FY23, since 2019.", "Q1 2021 against FY20, since 2016."),
        ("Russell 2000 at 2024.5, gold $2024", "Russell 2000 at 2024.5, gold $2024"),
    ],
)
def test_only_years_in_dates_move(text, shifted):
    assert dates.shift_text(text, -3) == shifted


def test_only_money_is_rescaled():
    text = "On May 2 at 14:30 it was $1,250.50 against 1,200; 50-day low, P/E 20, volume 3 million, up 1.5%."
    doubled = "On May 2 at 14:30 it was $2,501.00 against 2,400; 50-day low, P/E 20, volume 3 million, up 1.5%."
    assert Amounts(text, []).scale((), text, Decimal(2)) == doubled
    chinese = "3月5日收盘价170元，高于200日均线160"
    assert Amounts(chinese, []).scale((), chinese, Decimal(2)) == "3月5日收盘价340元，高于200日均线320"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"case": " "}, "case"),
        ({"case": "missing.json"}, "case"),
        ({"case": {"x": float("nan")}}, "case"),
        ({"case": TEXT, "runs_per_kind": 2}, "runs_per_kind"),
        ({"case": TEXT, "material": [TEXT]}, "material[0]"),
        ({"case": TEXT, "material": ["a miss", "a miss"]}, "material[1]"),
    ],
)
def test_bad_input_names_the_argument(arguments, named):
    with pytest.raises(holdwater.InputError) as error:
        holdwater.plan_perturbations(**arguments)
    assert error.value.argument == named


def test_an_unsealed_plan_is_judged_but_cannot_pass():
    seen = []

    def agent(text):
        seen.append(text)
        return "Buy" if " beat" in text else "Sell"

    plan = holdwater.plan_perturbations(TEXT)
    result = run_plan(plan, agent, material=lambda case, _: case.replace("beat", "missed"))
    assert (result.verdict, result.status, result.material_flips) == ("responsive", "inconclusive", 10)
    assert len(seen) == 21
    assert not any(re.search("material|cosmetic", text) for text in seen)


def test_the_helper_runs_nothing_until_material_is_written():
    with pytest.raises(holdwater.InputError, match="10 material inputs to write"):
        run_plan(holdwater.plan_perturbations(TEXT), lambda _: pytest.fail("the agent was run"))


def test_the_helper_stops_at_an_unreadable_baseline():
    calls = []
    plan = holdwater.plan_perturbations(TEXT, choices=["buy", "sell"])
    with pytest.raises(holdwater.InputError, match="no single decision"):
        run_plan(plan, lambda case: calls.append(case) or "It depends.", material=lambda case, how: case + how)
    assert calls == [TEXT]
