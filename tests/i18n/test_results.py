"""Each tool in both languages, over all its verdicts: the same figures, and no English sentence left."""

import json
import re
from itertools import product

import numpy as np
import pytest
from mcp import Client

import holdwater
from holdwater.server import create_server
from holdwater.shared.i18n.catalogue import field_heading
from holdwater.shared.i18n.results import localise
from holdwater.shared.session.audit import Audit
from holdwater.shared.toolkit.paging import fit
from holdwater.shared.toolkit.render import TITLES, to_json, to_markdown
from holdwater.shared.toolkit.runner import run_tool
from holdwater.shared.toolkit.tool import Tool

ENGLISH = re.compile(r"\b[A-Za-z]+,? [a-z]+ [a-z]+\b|(?<![\w.])(the|is|of|at|least|months|by|was|and)\b")
CHINESE = re.compile("[\u4e00-\u9fff]")
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
COMMAND = re.compile("`[^`]*`")
ADDRESS = "0x" + "ab" * 20


def leaves(value, path=""):
    if isinstance(value, dict):
        return [leaf for name, each in value.items() for leaf in leaves(each, f"{path}.{name}".lstrip("."))]
    return [leaf for each in value for leaf in leaves(each, path)] if isinstance(value, list) else [(path, value)]


def assert_translated(english, chinese):
    for (path, before), (same_path, after) in zip(leaves(to_json(english)), leaves(to_json(chinese)), strict=True):
        assert path == same_path
        assert after == before or path.rpartition(".")[2] not in ("verdict", "status", "name", "code", "kind")
        if isinstance(after, str) and CHINESE.search(after):
            assert sorted(NUMBER.findall(after)) == sorted(NUMBER.findall(before)), (before, after)
        else:
            assert after == before
        assert not (isinstance(after, str) and ENGLISH.search(COMMAND.sub("", after)) and path != "headline.command"), (
            path,
            after,
        )
    return english.verdict


def both(tool, **arguments):
    return assert_translated(tool(**arguments), tool(**arguments, lang="zh"))


def runs(material, material_flips, cosmetic, cosmetic_flips):
    kinds = (("material", material, material_flips), ("cosmetic", cosmetic, cosmetic_flips))
    return [{"kind": kind, "flipped": index < flips} for kind, made, flips in kinds for index in range(made)]


def test_knowledge_window():
    cutoffs = [{"cutoff": month} for month in ("2005-01", "2019-06", "2024-10", "2026-01")]
    cutoffs += [
        {"model": "gpt-5-mini"},
        {"model": "gpt-5-mini", "cutoff": "2020-01"},
        {"model": "gpt-5-mini", "cutoff": "2025-01"},
    ]
    cutoffs += [{"model": "Acme", "cutoff": "2021-01", "cutoff_source": "card"}]
    counts = [{}, {"trials": 1}, {"trial_grid": "30x40"}, {"trials": 50, "effective_trials": 7.5}]
    spans = [{"start": "2020-01", "end": "2025-06"}, {"start": "2010-01", "end": "2199-01"}]
    cases = (a | b | c for a, b, c in product(cutoffs, counts, spans))
    assert {both(holdwater.knowledge_window, **each) for each in cases} == {"no_holdout", "underpowered", "sufficient"}


def test_track_record():
    spans = [("2025-01", "2025-12"), ("2025-01-15", "2025-12-31"), ("2019-01", "2025-12-31")]
    cases = product(spans, [None, "2025-06", "2025-06-20", "2025-12"], [None, 1, 4800], [1, 3])
    verdicts = {
        both(holdwater.track_record, start=start, end=end, picked=picked, trials=trials, target_sharpe=sharpe)
        for (start, end), picked, trials, sharpe in cases
    }
    assert verdicts == {"no_holdout", "underpowered", "sufficient"}


def test_counterfactual_audit():
    tallies = [(0, 0, 0, 0), (6, 5, 0, 0), (0, 0, 6, 1), (2, 2, 2, 0), (6, 5, 6, 0), (6, 4, 6, 4), (3, 0, 3, 0)]
    tallies += [(10, 0, 10, 0), (10, 10, 10, 1)]
    verdicts = {both(holdwater.counterfactual_audit, perturbations=runs(*each)) for each in tallies}
    assert verdicts == {"responsive", "unstable", "memorised", "no_power", "no_control"}


def test_a_sealed_plan_with_late_runs(tmp_path):
    audit_id = holdwater.start_audit("Agent", str(tmp_path)).audit_id
    for seed, answered in ((1, 3), (2, 20)):
        plan = holdwater.plan_perturbations(case="ACME beat by $3.20 on 2021-03-04.", seed=seed, audit_id=audit_id)
        sent = [{"run_id": run.run_id, "decision": "sell" if run.kind == "material" else "buy"} for run in plan.runs]
        arguments = {"plan_id": plan.plan_id, "baseline": "buy", "runs": sent[:answered], "alpha": 0.1}
        result = run_tool(holdwater.counterfactual_audit, arguments | {"audit_id": audit_id})
        result.perturbations = []  # Their details are the plan's own description of each case.
        assert_translated(result, localise(result, "zh"))


def test_decision_confidence():
    token = {"token_symbol": "ABLE", "is_mintable": "1", "is_open_source": "0", "sell_tax": "1", "owner_address": ""}
    token |= {"holder_count": "1200", "holders": [{"percent": "0.3"}], "is_honeypot": "0", "hidden_owner": "1"}
    pair = {"chainId": "ethereum", "dexId": "uni", "liquidity": {"usd": 40_000}}
    simulation = {"simulationSuccess": True, "summary": {"riskLevel": 3}, "simulationResult": {"sellTax": 20}}
    payloads = [
        *({"score": score} for score in (5, 10, 20, 45, 70, 95)),
        {"fraud_probability": 0.9},
        {"tier": "LOW", "construct": "tradability"},
        {"tier": "odd", "construct": "liquidity_dept"},
        {"score": 90, "scale": "safety_0_100", "address": "0x" + "cd" * 20},
        {"code": 1, "result": {ADDRESS: token}},
        {"code": 4029, "message": "slow"},
        {"pairs": [pair, pair | {"chainId": "bsc"}]},
        {"pairs": [pair]},
        {"pairs": []},
        simulation | {"contractCode": {"openSource": False, "isProxy": True}, "pair": {"liquidity": 5000}},
        {"simulationSuccess": False, "simulationError": "reverted"},
        {"venue": "okx", "rate": 0.0001},
        {"rates": [{"venue": "dydx", "rate": -0.0002, "intervalHours": 1}, {"rate": "0.1"}]},
        {"error": "down"},
        {},
    ]
    random = np.random.default_rng(0)
    picks = [[index] for index in range(len(payloads))] + [[0, 1, 2], [0, 1], [2, 4], [0, 5], [0, 6]]
    picks += [random.choice(len(payloads), 4, replace=False) for _ in range(30)]
    verdicts = set()
    for turn, pick in enumerate(picks):
        sources = [{"source_id": f"s{index}", "raw": payloads[index]} for index in pick]
        extras = [{"subject": "ABLE"}, {"subject": ADDRESS, "chain": 1, "weights": {f"s{pick[0]}": 2}}][turn % 2]
        verdicts.add(both(holdwater.decision_confidence, sources=sources, **extras))
    assert verdicts == {"low", "moderate", "high", "extreme", "not_comparable", "unknown"}


def test_the_combined_verdict_through_a_whole_audit(tmp_path):
    def verdict():
        return both(holdwater.audit_verdict, audit_id=audit_id)

    def state(**scope):
        return holdwater.start_audit("Fund", str(tmp_path), **scope).audit_id

    def audit_returns(**terms):
        holdwater.audit_returns(returns=str(path), column="fund", audit_id=audit_id, **terms)

    random = np.random.default_rng(1)
    days = np.busday_offset("2015-01-02", np.arange(2600))
    rows = zip(days, random.normal(0.0009, 0.008, 2600), random.normal(0, 0.01, 2600), strict=True)
    path = tmp_path / "fund.csv"
    path.write_text("date,fund,market\n" + "\n".join(",".join(map(str, row)) for row in rows))

    audit_id = state(thresholds={"min_sharpe": 3, "costs_bps": 10})
    assert verdict() == "incomplete"
    state(kind="backtest", model_role="wrote_code", uses_risk_sources=False)
    audit_returns()
    assert verdict() == "incomplete"
    state(kind="track_record", model_role="none", trials=3, thresholds={"min_sharpe": 1})
    holdwater.track_record(start="2015-01", end="2024-12", audit_id=audit_id)
    assert verdict() == "inconclusive"
    audit_returns(benchmark="market", turnover=0.1, costs_bps=2)
    assert verdict() == "no_red_flags"
    slip = holdwater.count_trials(trials=10**14, audit_id=audit_id).audit.evidence_id
    assert verdict() == "red_flags"
    holdwater.retire_evidence(audit_id=audit_id, evidence_id=slip, reason="Typo. Sorry.")
    path.write_text("changed")
    assert verdict() == "incomplete"


def test_an_audit_stores_english_whatever_the_language_of_the_reply(tmp_path):
    audit_id = holdwater.start_audit("Agent", str(tmp_path), trials=20).audit_id
    dates = {"cutoff": "2024-10", "start": "2020-01", "end": "2025-06", "t_threshold": 1}
    shown = holdwater.knowledge_window(**dates, audit_id=audit_id, lang="zh")
    assert shown.summary.startswith(
        "66 个月中有 8 个月晚于自行申报的知识截止时间 2024-10；在 20 次试验下，要检出夏普比率 1，需要 112 个月。"
    )
    assert not ENGLISH.search(" ".join(shown.next_steps + shown.caveats))
    audit = Audit.open(audit_id)
    entry = audit.standing("window")[0]
    assert json.dumps([audit.result(entry), entry.model_dump()], ensure_ascii=False).isascii()


def test_markdown_and_paging_follow_the_language():
    result = fit("counterfactual_audit", holdwater.counterfactual_audit(runs(200, 150, 200, 0), lang="zh"))
    markdown = to_markdown("counterfactual_audit", result)
    assert markdown.startswith("## counterfactual_audit: responsive")
    assert "page=2" in markdown
    assert not ENGLISH.search(markdown)
    assert not re.search("^### [A-Z]", markdown, re.MULTILINE)


async def test_an_mcp_client_gets_chinese_in_both_forms():
    async with Client(create_server("time")) as client:
        reply = await client.call_tool("track_record", {"start": "2025-01", "end": "2025-12", "lang": "zh"})
    assert reply.structured_content["verdict"] == "underpowered"
    assert "已有 12 个月" in reply.structured_content["summary"]
    assert reply.structured_content["summary"] in reply.content[0].text


def test_what_stays_in_english_is_owned_up_to():
    result = run_tool(holdwater.track_record, {"start": "2025-01", "end": "2025-12"})
    result.caveats = ["A sentence from a later release."]
    assert localise(result, "zh").caveats == ["A sentence from a later release.", "部分句子没有译文，保留了英文原文。"]


def test_an_unknown_language_is_refused():
    with pytest.raises(holdwater.InputError, match="lang: should be 'en' or 'zh'"):
        holdwater.track_record(start="2025-01", end="2025-12", lang="fr")


def test_every_tool_with_a_language_is_tested_and_has_its_headings():
    """audit_report is in tests/report/test_chinese.py, and the others are above."""
    tools = [getattr(holdwater, name) for name in holdwater.__all__]
    speaking = {each.name: each for each in tools if isinstance(each, Tool) and "lang" in each.args.model_fields}
    assert set(speaking) == {
        "knowledge_window", "track_record", "counterfactual_audit", "decision_confidence",
        "audit_verdict", "audit_report"
    }  # fmt: skip
    for tool in speaking.values():
        fields = tool.result.model_json_schema()["properties"].items()
        sections = {name for name, schema in fields if re.search(r'"array"|"object"|\$ref', json.dumps(schema))}
        assert "caveats" in sections
        assert not [name for name in sections - set(TITLES) if not CHINESE.search(field_heading(name, "zh"))]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_python_caller_gets_plain_strings(lang):
    result = holdwater.knowledge_window(model="gpt-4", start="2020-01", end="2025-06", lang=lang)
    assert {type(value) for _, value in leaves(result.model_dump()) if isinstance(value, str)} == {str}
