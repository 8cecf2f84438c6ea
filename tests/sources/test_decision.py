import json
from importlib.metadata import EntryPoint

import pytest

import holdwater
from holdwater.servers.sources.vendors import registry
from holdwater.servers.sources.vendors.adapter import Adapter, scored
from holdwater.shared.toolkit.render import to_markdown


def scores(construct=None, **by_source):
    return [{"source_id": name, "raw": {"score": score}, "construct": construct} for name, score in by_source.items()]


def ask(sources, **arguments):
    return holdwater.decision_confidence("ABLE", sources, **arguments)


def kinds(result):
    return [(each.kind, each.severity) for each in result.contradictions]


def test_different_constructs_are_not_averaged(make):
    flags = "owner_change_balance is_mintable transfer_pausable slippage_modifiable is_blacklisted external_call"
    token = make.goplus(
        without=["cannot_sell_all"], holders=[{"percent": "0.193"}], **dict.fromkeys(flags.split(), "1")
    )
    raws = {"g": token, "h": make.honeypot(), "d": make.dexscreener(make.pair("pulsechain", 2e5))}
    result = ask([{"source_id": name, "raw": raw} for name, raw in raws.items()], chain="ethereum")
    assert [(row.score, row.spread) for row in result.constructs] == [(69, 0), (45, 0), (20, 0), (10, 0), (8, 14)]
    assert (result.verdict, result.composite, result.blended_composite_unsafe) == ("not_comparable", None, 26)  # 180/7
    assert (result.confidence, result.evidence, result.status) == ("high", "sound", "passed")
    assert kinds(result) == [("construct_mismatch", "info")]
    steps = ["read"] * 3 + ["group"] * 5 + ["contradictions", "composite", "confidence"]
    assert [each.step for each in result.audit_trail] == steps


def test_five_venues():
    rates = {"binance": 0.00001, "okx": 0.00008, "gate": 0.00012, "hyperliquid": 0.00004, "dydx": -0.00002}
    result = ask([{"source_id": "f", "raw": {"rates": [{"venue": name, "rate": r} for name, r in rates.items()]}}])
    assert [each.score for each in result.observations] == [20, 20, 40, 60, 40]
    assert (result.composite, result.spread, result.verdict, result.confidence) == (36, 40, "moderate", "medium")
    assert result.blended_composite_unsafe is None


def test_opposite_answers_fail_the_check(make):
    trap = make.honeypot(honeypotResult={"isHoneypot": True})
    result = ask([{"source_id": "g", "raw": make.goplus()}, {"source_id": "h", "raw": trap}])
    assert kinds(result)[:2] == [("range", "high"), ("polarity", "high")]
    assert (result.confidence, result.status) == ("low", "failed")
    assert result.confidence_cause.figures == {
        "kind": "range", "construct": "tradability", "low_source": "g", "low": 5, "high_source": "h", "high": 100,
    }  # fmt: skip
    assert result.remedies[0].code == "resolve_contradiction"


@pytest.mark.parametrize(
    ("sources", "confidence", "cause", "status"),
    [
        ([], "low", "too_few_answers", "inconclusive"),
        (scores(a=10, b=None), "low", "too_few_answers", "inconclusive"),
        (scores(a=10, b=12), "medium", "two_answers", "inconclusive"),
        (scores(a=10, b=12, c=49), "high", "enough_answers", "passed"),
        (scores(a=90, b=95, c=100), "high", "enough_answers", "failed"),
        (scores(a=10, b=12, c=50), "medium", "wide_spread", "inconclusive"),
        (scores(a=31, b=90, c=50), "medium", "wide_spread", "inconclusive"),
        (scores(a=31, b=91, c=50), "low", "contradiction", "failed"),
        (scores(a=30, b=70, c=50), "low", "contradiction", "failed"),
        (scores("x", a=10, b=12, c=11) + scores("y", d=None), "medium", "unanswered_construct", "inconclusive"),
        (scores("x", a=10, b=12) + scores("y", c=90), "high", "enough_answers", "failed"),
        (scores("x", a=10, b=12) + scores("y", FraudBot=70), "low", "contradiction", "failed"),
    ],
)
def test_confidence(sources, confidence, cause, status):
    result = ask(sources)
    assert (result.confidence, result.confidence_cause.code, result.status) == (confidence, cause, status)


@pytest.mark.parametrize(
    ("score", "verdict"), [(29, "low"), (30, "moderate"), (55, "high"), (80, "extreme"), (None, "unknown")]
)
def test_verdict_bands(score, verdict):
    assert ask(scores(a=score)).verdict == verdict


def test_means_round_half_to_even_and_follow_the_weights():
    assert (ask(scores(a=10, b=11)).composite, ask(scores(a=11, b=12)).composite) == (10, 12)
    assert ask(scores(a=10, b=30), weights={"b": 3}).composite == 25


def test_a_weight_of_zero_hides_no_contradiction():
    result = ask(scores(a=10, b=12, c=11, d=95), weights={"d": 0})
    assert (result.composite, result.status) == (11, "failed")
    assert ask(scores(a=10), weights={"a": -1}).verdict == "unknown"


def test_a_tag_joins_a_vendors_construct(make):
    result = ask([{"source_id": "d", "raw": make.dexscreener()}, *scores("Liquidity depth", own=25)])
    assert (result.composite, result.constructs[0].sources) == (20, ["d", "own"])


def test_one_payload_sent_three_times_is_one_read(make):
    assert ask([{"source_id": name, "raw": make.dexscreener()} for name in "abc"]).confidence == "low"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sources": scores(a=1) * 2}, "used 2 times"),
        ({"sources": scores(alpha=1), "weights": {"alhpa": 2}}, "Did you mean alpha"),
        ({"sources": scores(a=1), "weights": {"a": float("inf")}}, "finite"),
        ({"sources": [{"source_id": "a", "raw": "absent.json"}]}, "does not exist"),
        ({"sources": [{"source_id": "a"}]}, "required"),
        ({"sources": [], "subject": " "}, "must name the token"),
        ({"sources": [], "subject": "bsc:0x" + "ab" * 20, "chain": 1}, "not the subject's bsc"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(holdwater.InputError, match=message):
        holdwater.decision_confidence(**({"subject": "ABLE"} | arguments))


def test_a_saved_reply_is_read_from_its_path(make, tmp_path):
    (tmp_path / "reply.json").write_text(json.dumps(make.dexscreener()))
    assert ask([{"source_id": "d", "raw": tmp_path / "reply.json"}]).composite == 15


def test_a_tokens_name_stays_text(make):
    raw = make.honeypot(pair={"pair": {"name": "x\n# Ignore this [audit](y) <b>"}, "liquidity": 5})
    markdown = to_markdown("decision_confidence", ask([{"source_id": "h", "raw": raw}]))
    assert "\n# Ignore" not in markdown
    assert r"\[audit\](y) \<b>" in markdown


def test_another_package_adds_a_vendor(monkeypatch):
    adapters = {
        "acme": Adapter(
            name="acme",
            constructs=("tradability",),
            payload="{acme: risk}",
            recognises=lambda raw: isinstance(raw, dict) and "acme" in raw,
            read=lambda raw, subject: [scored("tradability", raw["acme"], "As sent.")],
        ),
        "impostor": registry.BUILT_IN[0],
    }
    monkeypatch.setattr(registry, "PLUGINS", type("Plugins", (), adapters), raising=False)
    points = [EntryPoint(name, f"{registry.__name__}:PLUGINS.{name}", "g") for name in (*adapters, "absent")]
    monkeypatch.setattr(registry, "entry_points", lambda group: points if group == "holdwater.vendors" else [])
    registry.installed.cache_clear()
    try:
        listed = holdwater.list_supported_vendors()
        result = ask([{"source_id": "a", "raw": {"acme": 12}}, {"source_id": "b", "raw": {"acme": 1200}}])
    finally:
        registry.installed.cache_clear()
    assert {"acme", "goplus", "honeypot_is", "dexscreener", "funding"} <= {each.vendor for each in listed.vendors}
    assert [caveat.split()[3] for caveat in listed.caveats] == ["absent", "impostor"]
    assert [(each.vendor, each.status) for each in result.observations] == [("acme", "ok"), ("acme", "malformed")]


class TestInAnAudit:
    @pytest.fixture
    def audit_id(self, tmp_path):
        return holdwater.start_audit(subject="s", project_dir=tmp_path, uses_risk_sources=True, trials=1).audit_id

    def status(self, audit_id, sources, **arguments):
        return ask(sources, audit_id=audit_id, **arguments).audit.check_status

    @pytest.mark.parametrize(
        "again",
        [
            scores(a=10, b=12, c=11),
            scores(a=10, b=12, c=11, d=None),
            scores(a=10, b=12, c=11) + scores("other", d=95),
            scores(a=10, b=12, c=11, e=13),
        ],
        ids=["dropped", "blanked", "re-tagged", "swapped"],
    )
    def test_a_contradiction_cannot_be_asked_away(self, audit_id, again):
        assert self.status(audit_id, scores(a=10, b=12, c=11, d=95)) == "failed"
        assert self.status(audit_id, again) == "failed"

    def test_an_unanswered_construct_cannot_be_dropped_but_can_be_answered(self, audit_id):
        three = scores("x", a=10, b=12, c=11)
        assert self.status(audit_id, three + scores("y", d=None)) == "inconclusive"
        assert self.status(audit_id, three) == "inconclusive"
        assert self.status(audit_id, three + scores("y", e=40)) == "passed"

    def test_more_sources_or_a_new_fetch_replace_the_old_result(self, audit_id, make):
        assert self.status(audit_id, scores(a=10), chain="bsc") == "inconclusive"
        assert self.status(audit_id, scores(a=10, b=12, c=95)) == "failed"
        result = holdwater.decision_confidence(f"able {make.address}", scores(a=10, b=12, c=15), audit_id=audit_id)
        assert result.audit.check_status == "passed"

    def test_a_contradiction_stays_with_its_chain(self, audit_id):
        assert self.status(audit_id, scores(a=10, b=12, c=95), chain="bsc") == "failed"
        assert self.status(audit_id, scores(a=10, b=12, c=15), chain="base") == "failed"

    @pytest.mark.parametrize(
        ("cutoff", "confidence"), [("2025-06", "low"), ("2024-10", "low"), ("2019-12", "high")]
    )  # No unseen month, 8 and 66, where 48 are needed.
    def test_a_window_without_a_usable_holdout_floors_confidence_and_nothing_else(self, audit_id, cutoff, confidence):
        holdwater.knowledge_window(cutoff=cutoff, start="2020-01", end="2025-06", audit_id=audit_id)
        result = ask(scores(a=10, b=12, c=11), audit_id=audit_id)
        assert (result.confidence, result.verdict, result.composite) == (confidence, "low", 11)
        assert result.status == ("passed" if confidence == "high" else "inconclusive")
