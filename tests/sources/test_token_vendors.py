"""Expected scores are worked by hand from the tables in docs/sources.md."""

import pytest

import holdwater

OTHER = "0x" + "77" * 20
ZERO, DEAD = "0x" + "0" * 40, "0x" + "0" * 36 + "dEaD"


@pytest.mark.parametrize(
    ("changes", "score"),
    [
        ({}, 0),
        ({"is_mintable": "1", "transfer_pausable": "1"}, 36),  # 90 x (1 - .75 x .8)
        ({"is_mintable": "1", "transfer_pausable": "1", "owner_address": ZERO}, 16),
        ({"is_mintable": "1", "transfer_pausable": "1", "owner_address": DEAD}, 16),
        ({"is_mintable": "1", "transfer_pausable": "1", "owner_address": ""}, 16),
        ({"is_mintable": "1", "transfer_pausable": "1", "without": ["owner_address"]}, 36),
        ({"external_call": "1", "owner_address": ZERO}, 0),
        ({"is_open_source": "0"}, 27),
        ({"buy_tax": "0.0999"}, 0),
        ({"buy_tax": "0.1", "sell_tax": "0.5"}, 47),  # 90 x (1 - .8 x .6) = 46.8
        ({"hidden_owner": 1}, 27),
    ],
)
def test_goplus_authority(make, read, changes, score):
    assert read(make.goplus(**changes))["authority_control"].score == score


def test_mostly_absent_flags_leave_authority_unknown_unless_already_alarming(make, read):
    assert read(make.goplus(without=make.powers[-6:]))["authority_control"].status == "ok"
    unknown = read(make.goplus(without=make.powers[-7:]))["authority_control"]
    assert (unknown.status, unknown.score) == ("unavailable", None)
    fired = dict.fromkeys(make.powers[:3], "1")  # 90 x (1 - .65 x .7 x .7) = 61.3
    assert read(make.goplus(without=make.powers[3:], **fired))["authority_control"].score == 61


def test_an_empty_tax_is_unknown_not_zero(make, read):
    assert "Absent: transfer_tax" in read(make.goplus(transfer_tax=""))["authority_control"].note


@pytest.mark.parametrize(
    ("shares", "answer"),
    [(["0.0499"], 10), (["0.05"], 25), (["0.35"], 80), (["1"], 95), (["19.3", "0.5"], 45), (["140"], "malformed"),
     (["-0.1"], "malformed"), ([None, "0.01"], "malformed"), ([], "unavailable")],
)  # fmt: skip
def test_goplus_concentration(make, read, shares, answer):
    found = read(make.goplus(holders=[{"percent": share} for share in shares]))["holder_concentration"]
    assert (found.score or found.status) == answer


def test_a_share_above_the_whole_supply_is_not_taken_for_a_small_percentage(make, read):
    raw = make.goplus(holders=[{"percent": "1.5", "balance": "1500"}], total_supply="1000")
    assert read(raw)["holder_concentration"].status == "malformed"


@pytest.mark.parametrize(
    ("changes", "score"),
    [({}, 5), ({"without": ["cannot_buy"]}, 15), ({"cannot_buy": "1"}, 90), ({"cannot_sell_all": "1"}, 95),
     ({"is_honeypot": "1", "cannot_buy": "1"}, 100),
     ({"without": ["is_honeypot", "cannot_sell_all", "cannot_buy"]}, None)],
)  # fmt: skip
def test_goplus_tradability(make, read, changes, score):
    assert read(make.goplus(**changes))["tradability"].score == score


@pytest.mark.parametrize(("count", "score"), [("0", None), ("1000", 90), ("1001", 70), ("100000", 45), ("100001", 20)])
def test_holder_base(make, read, count, score):
    assert read(make.goplus(holder_count=count))["holder_base"].score == score


def test_a_bare_goplus_token_is_read(make, read):
    assert read(make.goplus()["result"][make.address.lower()])["tradability"].score == 5


@pytest.mark.parametrize(
    ("raw", "vendor"),
    [
        ({"code": 4029, "message": "too many requests"}, None),
        ({"code": 1, "message": "OK", "result": {}}, None),
        ({"code": 404, "error": "No pairs found"}, "honeypot.is"),
        ({"code": 404, "error": "No pairs found"}, None),
        ({"error": "rate limited", "score": 0}, None),
        ({"code": -1121, "msg": "Invalid symbol."}, None),
        ({"code": "51001", "msg": "Instrument ID does not exist", "data": []}, None),
        ({"schemaVersion": "1.0.0", "pairs": []}, None),
    ],
)
def test_an_error_reply_is_one_unavailable_observation(read, raw, vendor):
    assert [each.status for each in read(raw, vendor=vendor).values()] == ["unavailable"]


@pytest.mark.parametrize(
    ("changes", "answer"),
    [
        ({}, 1),
        ({"honeypotResult": {"isHoneypot": True}, "simulationSuccess": False}, 100),
        ({"simulationSuccess": False}, "unavailable"),
        ({"simulationSuccess": "true"}, "unavailable"),
        ({"summary": {"risk": "high"}}, 85),
        ({"summary": {"risk": "unknown"}}, "malformed"),
        ({"simulationResult": {"sellTax": 0.6}}, 1),
        ({"simulationResult": {"sellTax": 10}}, 45),
        ({"simulationResult": {"sellTax": 50}}, 90),
    ],
)
def test_honeypot_tradability(make, read, changes, answer):
    found = read(make.honeypot(**changes))["tradability"]
    assert (found.score or found.status) == answer


def test_the_note_gives_flag_severity_and_pair_and_other_readings_survive_a_failed_simulation(make, read):
    found = read(make.honeypot(simulationSuccess=False))
    assert "low_fail_rate (medium)" in found["tradability"].note
    assert "Uniswap V2: ABLE-WETH" in found["tradability"].note
    assert (found["liquidity_depth"].score, found["holder_base"].score) == (10, 20)


@pytest.mark.parametrize(
    ("code", "score"),
    [({"openSource": True}, None), ({"isProxy": True, "hasProxyCalls": True}, 22), ({"rootOpenSource": False}, 21),
     ({"openSource": False, "rootOpenSource": False}, 31)],
)  # fmt: skip
def test_honeypot_authority(make, read, code, score):
    assert read(make.honeypot(contractCode=code))["authority_control"].score == score


def test_only_pools_on_the_chain_score(make, read):
    mixed = make.dexscreener(make.pair("pulsechain", 8e6), make.pair("ethereum", 9e5), make.pair("ethereum", 5e3))
    assert read(mixed, chain="ethereum")["liquidity_depth"].score == 35
    assert read(mixed, chain=1)["liquidity_depth"].score == 35
    assert read(mixed, subject=f"eth:{make.address}")["liquidity_depth"].score == 35
    assert read(mixed, chain="bsc")["liquidity_depth"].status == "unavailable"
    assert read(mixed)["liquidity_depth"].status == "unavailable"


def test_with_no_chain_a_lone_chain_scores_unless_it_is_a_fork(make, read):
    assert read(make.dexscreener(make.pair("base", 6e6)))["liquidity_depth"].score == 5
    on_fork = make.dexscreener(make.pair("pulsechain", 2e5))
    assert read(on_fork)["liquidity_depth"].status == "unavailable"
    assert read(on_fork, chain=369)["liquidity_depth"].score == 60


def test_another_tokens_pool_lends_no_depth(make, read):
    search = make.dexscreener(make.pair("ethereum", 9e6, OTHER), make.pair("ethereum", 5e3))
    assert read(search, subject=make.address)["liquidity_depth"].score == 95
    assert read(search, subject="ABLE")["liquidity_depth"].status == "malformed"
    del search["pairs"][0]["baseToken"]
    assert read(search, subject=make.address)["liquidity_depth"].score == 95


def test_null_pairs_are_malformed(read):
    assert read({"schemaVersion": "1.0.0", "pairs": None})["liquidity_depth"].status == "malformed"


@pytest.mark.parametrize("vendor", ["goplus", "honeypot", "dexscreener"])
def test_a_payload_about_another_address_is_refused(make, read, vendor):
    raw = getattr(make, vendor)()
    assert any(each.status == "ok" for each in read(raw, subject=make.address.upper()).values())
    assert all(each.score is None and "Refused" in each.note for each in read(raw, subject=f"ABLE {OTHER}").values())


def test_a_payload_about_another_chain_is_refused(make, read):
    assert all("Refused" in each.note for each in read(make.honeypot(), chain="bsc").values())
    fetched_for_bsc = {"source_id": "g", "raw": make.goplus(), "chain": 56}
    assert holdwater.decision_confidence("ABLE", [fetched_for_bsc], chain="ethereum").n_ok == 0


def test_payloads_about_two_tokens_are_not_combined_in_good_faith(make):
    def ask(subject, **changes):
        other = make.goplus(address=OTHER, **changes)
        return holdwater.decision_confidence(
            subject, [{"source_id": "g", "raw": other}, {"source_id": "h", "raw": make.honeypot()}]
        )

    assert {each.source_id for each in ask("ABLE", token_symbol="FAKE").observations if each.score} == {"h"}
    assert (ask("ABLE").confidence, ask("ABLE").confidence_cause.code) == ("low", "mixed_subjects")


def test_pools_on_another_chain_than_the_simulation_do_not_score(make):
    pools = make.dexscreener(make.pair("bsc", 9e6))
    sources = [{"source_id": "h", "raw": make.honeypot()}, {"source_id": "d", "raw": pools}]
    assert holdwater.decision_confidence("ABLE", sources).observations[-1].score is None


def test_a_payload_under_the_wrong_vendor_is_pointed_out(make, read):
    (found,) = read(make.honeypot(), vendor="goplus").values()
    assert found.status == "malformed"
    assert "shape of honeypot_is" in found.note


@pytest.mark.parametrize(
    ("raw", "answer"),
    [
        ({"fraud_probability": 0.125, "score": 99}, 12), ({"fraud_probability": 0.575}, 58), ({"tier": "med"}, 55),
        ({"score": 80, "scale": "safety_0_100"}, 20), ({"score": 62.5}, 62), (None, "missing"),
        ({"score": None}, "missing"), ({"fraud_probability": 1.2}, "malformed"), ({"score": True}, "malformed"),
        ({"score": float("nan")}, "malformed"), ({"score": 10**400}, "malformed"), ({"tier": "ok"}, "malformed"),
        ({"score": 9, "scale": "safety_0_10"}, "malformed"), ({}, "malformed"), (7, "malformed"),
        ("<html>502 Bad Gateway</html>", "malformed"), ('{"score": ', "malformed"), ('{"score": 7}', 7),
    ],
)  # fmt: skip
def test_generic_shapes(read, raw, answer):
    found = read(raw)[None]
    assert (found.score or found.status) == answer
