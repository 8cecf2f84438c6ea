"""Replies that warn must not score as safe, and max_risk gates on them."""

import pytest

import holdwater
from holdwater.shared.errors import InputError

MINT = "Tok" + "2" * 40


def ask(*payloads, subject="ABLE", **more):
    return holdwater.decision_confidence(
        subject, [{"source_id": f"s{n}", "raw": raw} for n, raw in enumerate(payloads)], **more
    )


def scores(result):
    return {row.construct: row.score for row in result.constructs}


@pytest.mark.parametrize(
    ("changes", "construct", "score"),
    [
        ({"sell_tax": "1"}, "tradability", 90),
        ({"transfer_tax": "0.2"}, "tradability", 45),
        ({"is_in_dex": "0"}, "tradability", None),
        ({"without": ["cannot_buy", "cannot_sell_all"]}, "tradability", None),
        ({"hidden_owner": "1", "owner_address": "0x" + "0" * 40}, "authority_control", 27),
        ({"can_take_back_ownership": "1", "owner_address": ""}, "authority_control", 27),
        ({"is_mintable": "1", "owner_address": "", "without": ["hidden_owner"]}, "authority_control", 22),
        ({"fake_token": {"value": 1}}, "authenticity", 95),
        ({"is_airdrop_scam": "1", "honeypot_with_same_creator": "3"}, "authenticity", 96),
    ],
)
def test_goplus(make, changes, construct, score):
    assert scores(ask(make.goplus(**changes)))[construct] == score


def test_solana():
    off = ("closable", "balance_mutable_authority", "metadata_mutable")
    token = {name: {"status": "0"} for name in off} | {"mintable": {"status": "1"}, "freezable": {"status": "1"}}
    found = scores(ask({MINT: token}, subject=MINT))
    assert (found["authority_control"], found["tradability"]) == (58, None)  # 90 x (1 - .65 x .55)
    assert scores(ask({MINT: token | {"default_account_state": "2"}}, subject=MINT))["tradability"] == 95


def test_a_partial_view_of_authority_is_only_a_floor(make):
    proxy = make.honeypot(contractCode={"openSource": True, "isProxy": True})
    alone = ask(proxy, make.goplus(without=make.powers))
    row = next(row for row in alone.constructs if row.construct == "authority_control")
    assert (row.verdict, row.at_least, alone.confidence) == ("unknown", 14, "medium")
    assert scores(ask(proxy, make.goplus(owner_change_balance="1", selfdestruct="1")))["authority_control"] == 49
    assert ask(proxy, max_risk={"authority_control": 10}).gate == "over_limit"


def universe(*names, **more):
    return [
        {"universe": [{"name": name, **more} for name in names]},
        [{"funding": f"0.0000{n + 1}"} for n in range(len(names))],
    ]


@pytest.mark.parametrize(
    ("subject", "rate"),
    [("abc:OIL perp", 2), ("OIL", 2), ("GOLD", 3), ("abc:GOLD", 1), ("abc:TIN", None), ("zzz:OIL", None),
     ("TIN/USDC", None), ("TIN-USDC perp", None), ("TIN/GOLD", None), ("USDC", 4), ("GOLD/USDC:USDC", 3)],
)  # fmt: skip
def test_which_contract_the_subject_names(subject, rate):
    value = ask(universe("abc:GOLD", "abc:OIL", "GOLD", "USDC"), subject=subject).observations[0].value
    assert value == (rate and pytest.approx(rate * 8.76))


def test_dead_and_dated_contracts_have_no_rate(make):
    dead = (make.binance(nextFundingTime=0), make.binance(symbol="ABLEUSDT_270326"), universe("ABLE", isDelisted=True))
    assert [each.status for each in ask(*dead).observations] == ["unavailable"] * 3
    assert ask(make.binance(), subject="ABLEUSDT_270326").observations[0].status == "malformed"


def test_rates_of_different_dates_are_shown_and_not_averaged(make):
    page = [{"coin": "ABLE", "fundingRate": "0.001", "time": 1704067200000 + n * make.hour} for n in range(500)]
    result = ask(make.binance(), page, lang="en")
    old = result.observations[1]
    assert (result.composite, old.score, old.value, old.as_of) == (40, None, 876, "2024-01-21")
    assert "full page" in old.note and result.confidence == "low"


@pytest.mark.parametrize(
    ("max_risk", "gate", "status"),
    [
        (None, None, "passed"),
        (25, "within_limit", "passed"),
        (24, "over_limit", "failed"),
        ("low", "within_limit", "passed"),
        ({"tradability": 5}, "within_limit", "passed"),
        ('{"tradability": 4}', "over_limit", "failed"),
        ({"Holder base": 10}, "over_limit", "failed"),
        ({"liquidity_depth": 90}, "unknown", "inconclusive"),
    ],
)
def test_max_risk(make, max_risk, gate, status):
    result = ask(make.goplus(), max_risk=max_risk)
    assert (result.gate, result.status) == (gate, status)


def test_an_extreme_risk_does_not_pass(make):
    for max_risk in (None, {"holder_base": 50}):
        assert ask(make.goplus(is_honeypot="1"), max_risk=max_risk).status == "failed"
    assert ask(max_risk=50).gate == "unknown"
    with pytest.raises(InputError, match="no construct"):
        ask(make.goplus(), max_risk={"tradeability": 20})


def test_max_risk_in_score_token():
    sound = {"top10_pct": 10, "liquidity_usd": 2e7, "holders": 10**6, "verified": True}  # 20, 15, 20 and 45: 26.
    statuses = [
        holdwater.score_token("A", **sound, max_risk=n).status for n in (26, 25, {"contract": 40}, {"funding": 50})
    ]
    assert statuses == ["passed", "failed", "failed", "inconclusive"]
    assert holdwater.score_token("A", **sound, is_honeypot=True).status == "failed"
    assert holdwater.score_token("BTC", max_risk=50).gate == "unknown"
