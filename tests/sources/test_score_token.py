import pytest

import holdwater

FUNDING = [{"venue": "binance", "rate": 0.0008}, {"venue": "hyperliquid", "rate": -0.0004}]


def test_all_five_dimensions():
    inputs = {"top10_pct": 62, "mint_renounced": False, "liquidity_usd": 800_000, "holders": 42_000}
    result = holdwater.score_token("PEPE", funding=FUNDING, **inputs)
    assert [each.score for each in result.dimensions] == [75, 75, 70, 45, 80]
    # 22.5 + 18.75 + 14 + 6.75 + 8
    assert (result.composite, result.verdict, result.confidence, result.status) == (70, "high", "high", "passed")


@pytest.mark.parametrize(
    ("inputs", "score", "flagged"),
    [
        ({"top10_pct": 29.9}, 20, False), ({"top10_pct": 80}, 95, False), ({"top1_pct": 51}, 80, True),
        ({"top10_pct": 55, "top1_pct": 51}, 50, True), ({"is_honeypot": True, "verified": True}, 95, True),
        ({"freeze_renounced": False, "verified": True}, 75, True), ({"verified": False}, 60, True),
        ({"mint_renounced": True, "freeze_renounced": True, "verified": True}, 20, False),
        ({"mint_renounced": True, "verified": True}, 45, False), ({"liquidity_usd": 1e7}, 40, False),
        ({"liquidity_usd": 1e5}, 95, False), ({"liquidity_usd": 0}, 95, True), ({"holders": 1000}, 90, False),
    ],
)  # fmt: skip
def test_one_dimension(inputs, score, flagged):
    result = holdwater.score_token("BTC", **inputs)
    assert (result.composite, bool(result.flags), result.confidence) == (score, flagged, "low")
    assert len(result.unknown) == 4


def test_weights_renormalise_over_what_is_known():
    result = holdwater.score_token("X", top10_pct=10, liquidity_usd=5e5)  # (.3 x 20 + .2 x 70) / .5
    assert (result.composite, result.confidence, result.status) == (40, "medium", "inconclusive")


def test_a_flag_under_a_low_composite_lowers_confidence():
    result = holdwater.score_token("X", top10_pct=10, verified=False, liquidity_usd=2e7, holders=10**6)
    assert (result.composite, result.confidence_cause.code) == (30, "flag_on_low_score")  # 27 / .9


@pytest.mark.parametrize("inputs", [{}, {"holders": 0}, {"top1_pct": 3}, {"funding": FUNDING[:1]}])
def test_no_data_is_extreme_and_asks_for_inputs(inputs):
    result = holdwater.score_token("NEWCOIN", **inputs)
    assert (result.composite, result.verdict, result.basis, result.confidence) == (90, "extreme", "no_data", "low")
    assert "top10_pct" in result.next_steps[0]


def test_the_snapshot_is_called_a_baseline():
    result = holdwater.score_token("sol")
    assert (result.composite, result.baseline_date, result.status) == (40, "2026-07-13", "inconclusive")
    assert "baseline" in result.summary
    assert holdwater.score_token("ETH 0x" + "ab" * 20).basis == "no_data"


@pytest.mark.parametrize(
    "inputs",
    [{"top10_pct": 101}, {"top10_pct": 20, "top1_pct": 30}, {"liquidity_usd": float("nan")}, {"funding": FUNDING * 2},
     {"funding": [{"venue": "okx", "rate": 0.1, "intervalHours": 0}]}],
)  # fmt: skip
def test_impossible_figures_are_refused(inputs):
    with pytest.raises(holdwater.InputError):
        holdwater.score_token("X", **inputs)
