"""Every tool, called for real: `calls/` holds working calls, with the files that they read."""

import json
from pathlib import Path

import pytest

from holdwater import catalogue
from holdwater.shared.schemas.base import DISCLAIMER, EvidenceResult
from holdwater.shared.session.store import list_audits
from holdwater.shared.text import with_code

CALLS = Path(__file__).parent / "calls"


@pytest.mark.parametrize("tool", catalogue.listings())
async def test_a_reply_is_whole_in_both_forms(connect, tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_evidence = issubclass(catalogue.find(tool).load().result, EvidenceResult)
    async with connect() as agent:
        for number, call in enumerate(json.loads((CALLS / f"{tool}.json").read_text())):
            for name, content in call.get("files", {}).items():
                Path(name).parent.mkdir(exist_ok=True)
                Path(name).write_text(content)
            arguments = call["arguments"]
            if needs_audit := "audit_id" in agent.tools[tool].input_schema.get("required", []):
                arguments["audit_id"] = (await agent.call("start_audit", subject=f"s{number}", trials=3))["audit_id"]
            for name, given in call.get("before", {}).items():
                await agent.call(name, **given, audit_id=arguments["audit_id"])

            result = await agent.call(tool, **arguments)
            assert list(result.values())[-1] == DISCLAIMER
            assert agent.text.endswith(f"{DISCLAIMER}\n")
            for sentence in [result["summary"], *result["next_steps"], *result["caveats"]]:
                assert with_code(sentence) in agent.text
            if is_evidence:
                assert result["verdict"] == result["verdict"].lower()
                assert result["verdict"] in agent.text
            if is_evidence and not needs_audit:
                assert any("counts toward no verdict" in caveat for caveat in result["caveats"])
                assert list_audits() == []

        if is_evidence and not needs_audit:
            audit_id = (await agent.call("start_audit", subject="s"))["audit_id"]
            result = await agent.call(tool, **arguments, audit_id=audit_id)
            assert result["audit"]["audit_id"] == audit_id
            assert result["audit"]["verdict"] != "no_red_flags"
            assert result["next_steps"]


async def test_a_long_reply_is_paged_and_loses_nothing(connect):
    async with connect() as agent:
        audit_id = (await agent.call("start_audit", subject="s"))["audit_id"]
        for trials in range(1, 130):
            catalogue.find("count_trials").load()(audit_id=audit_id, trials=trials)
        first = await agent.call("audit_verdict", audit_id=audit_id)
        assert first["paging"]["totals"] == {"history": 131}
        pages = [
            await agent.call("audit_verdict", audit_id=audit_id, page=n + 1) for n in range(first["paging"]["pages"])
        ]
        assert [item["id"] for page in pages for item in page["history"]] == [f"e{n}" for n in range(131, 0, -1)]
        assert all(page["checks"] == first["checks"] for page in pages)
        assert "page" in await agent.refused("audit_verdict", audit_id=audit_id, page=99)


async def test_audits_and_ledgers_are_resources(connect):
    async with connect() as agent:
        audit_id = (await agent.call("start_audit", subject="s", trials=7))["audit_id"]
        await agent.call("record_claim", audit_id=audit_id, claim="c", metric="sharpe", value=1, metric_schema="daily")
        listed = {resource.uri for resource in (await agent.client.list_resources()).resources}
        assert {f"holdwater://audits/{audit_id}/{name}.md" for name in ("audit", "ledger")} <= listed
        for template in (await agent.client.list_resource_templates()).resource_templates:
            (contents,) = (await agent.client.read_resource(template.uri_template.format(audit_id=audit_id))).contents
            assert contents.mime_type == template.mime_type
            assert "hypothesis" in contents.text
        audit = (await agent.client.read_resource(f"holdwater://audits/{audit_id}/audit.json")).contents[0].text
        assert json.loads(audit)["trials"] == 7


async def test_a_long_case_reaches_the_agent_whole_on_every_page(connect):
    case = json.dumps({"ticker": "ACME", "date": "2024-05-02", "eps": 1.25, "news": "Sales rose again. " * 340})
    async with connect() as agent:
        page = await agent.call("plan_perturbations", case=case, page=2)
    assert page["paging"]["totals"]["baseline_input"] > len(page["baseline_input"])
    assert all(json.loads(run["input"]) for run in page["runs"] if run["input"])
    assert any(run["input"] for run in page["runs"])


async def test_a_reply_is_cut_however_it_came_to_be_long(connect):
    runs = [{"kind": "cosmetic", "detail": f"{n} " + "[x] " * 100, "flipped": True} for n in range(300)]
    async with connect() as agent:
        result = await agent.call("counterfactual_audit", perturbations=runs)
    assert result["paging"]["totals"]["perturbations"] == 300
