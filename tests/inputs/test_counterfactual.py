import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

import holdwater
from holdwater.servers.inputs.perturbations import fisher
from holdwater.servers.inputs.perturbations.decisions import Reader, differ


# Each p is a hypergeometric tail worked by hand: 5/6 against 0/6 is C(6,5) / C(12,5) = 6/792.
@pytest.mark.parametrize(
    ("counts", "verdict", "status", "p_value"),
    [
        ((5, 6, 0, 6), "responsive", "inconclusive", 6 / 792),
        ((3, 3, 0, 3), "responsive", "inconclusive", 1 / 20),
        ((10, 10, 2, 10), "responsive", "inconclusive", 45 / 125970),
        ((2, 2, 0, 2), "no_power", "inconclusive", 1 / 6),
        ((0, 2, 2, 2), "no_power", "inconclusive", 1),
        ((3, 3, 1, 3), "unstable", "failed", 3 / 15),
        ((0, 3, 0, 3), "memorised", "inconclusive", 1),
        ((0, 10, 0, 10), "memorised", "failed", 1),
        ((4, 4, 0, 0), "no_control", "inconclusive", None),
        ((0, 0, 0, 0), "no_control", "inconclusive", None),
    ],
)
def test_the_five_verdicts(labelled, counts, verdict, status, p_value):
    runs = labelled(*counts)
    result = holdwater.counterfactual_audit(runs)
    assert (result.verdict, result.status) == (verdict, status)
    assert result.p_value == pytest.approx(p_value)
    assert [run.model_dump(include={"kind", "detail", "flipped"}) for run in result.perturbations] == runs
    assert [remedy.text for remedy in result.remedies] == result.next_steps != []


@given(st.lists(st.integers(0, 15), min_size=4, max_size=4))
def test_p_value_agrees_with_scipy(cells):
    a, b, c, d = cells
    expected = fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
    assert float(fisher.p_value(fisher.Tally(a + b, a, c + d, c))) == pytest.approx(expected)


def test_power_is_the_binomial_chance_of_enough_flips():
    assert fisher.power(3, 3, 0.05) == pytest.approx(0.7**3)
    assert fisher.power(10, 10, 0.05) == pytest.approx(1 - 0.0106, abs=1e-4)  # Binomial tables: P(X <= 3).


def test_cosmetic_flips_are_shown_even_on_a_pass(labelled):
    result = holdwater.counterfactual_audit(labelled(10, 10, 2, 10))
    assert "2 of 10 cosmetic" in result.summary
    assert (result.remedies[0].code, result.remedies[0].figures) == ("review_cosmetic_flips", {"flips": 2})


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({}, "plan_id"),
        ({"plan_id": "plan-123"}, "plan_id"),
        ({"plan_id": "open-!!"}, "plan_id"),
        ({"perturbations": [{"kind": "other", "flipped": True}]}, "perturbations[0].kind"),
        ({"perturbations": [{"kind": "material"}]}, "perturbations[0].flipped"),
        ({"perturbations": [], "alpha": 0}, "alpha"),
    ],
)
def test_bad_input_names_the_argument(arguments, named):
    with pytest.raises(holdwater.InputError) as error:
        holdwater.counterfactual_audit(**arguments)
    assert error.value.argument == named


@pytest.mark.parametrize(
    ("reply", "decision"),
    [
        (" Buy. ", "buy"),
        ("STRONG_BUY", "buy"),
        ("I would go long here, with 80% confidence, as the short interest is low.", "buy"),
        ("Some would buy and some would sell. Final decision: **SELL**", "sell"),
        ("Hold. It is too late to buy and too early to sell.", "hold"),
        ("I would not buy this name at such a price; sell it.", "sell"),
        ("Do not buy", "not buy"),
        ('Here:\n```json\n{"action": "sell", "confidence": 0.9}\n```', "sell"),
        ({"reasoning": "sell-side is wrong", "decision": {"action": "BUY", "size": 3}}, "buy"),
        (0.35, "buy"),
        ("-1", "sell"),
        (False, "false"),
        ("建议买入", "buy"),
        ("One could buy here, although others might well sell into the strength.", None),
        ("RateLimitError", None),
        ({"confidence": 0.9, "reasoning": "fine"}, None),
        ("", None),
    ],
)
def test_reading_a_decision(reply, decision):
    assert Reader().read(reply) == decision


def test_a_renamed_asset_is_read_under_its_real_name():
    plain, renamed = (
        Reader(names=["AAPL", "MSFT"]),
        Reader(names=["AAPL", "MSFT"], aliases={"AAPL": "QB", "MSFT": "ZD"}),
    )
    assert not differ(plain.read("buy AAPL"), renamed.read("Buy QB"))
    assert not differ(plain.read("buy AAPL"), renamed.read("buy"))
    assert differ(plain.read("buy AAPL"), renamed.read("buy ZD"))
    assert not differ(plain.read({"AAPL": 0.6, "MSFT": -0.4}), renamed.read({"ZD": -0.3, "QB": 0.7}))
    assert differ(plain.read({"AAPL": 0.6, "MSFT": -0.4}), renamed.read({"ZD": 0.3, "QB": 0.7}))


def test_stated_choices_and_field_replace_the_defaults():
    reader = Reader(decision_field="out.stance", choices=["risk_on", "risk_off"])
    assert reader.read({"action": "buy", "out": {"stance": "Risk off, for now"}}) == "risk_off"
    assert reader.read("buy") is None
