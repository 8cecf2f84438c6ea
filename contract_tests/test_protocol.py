"""Elicitation, progress, cancellation, and separate processes sharing an audit."""

import os
import sys
import threading
import time

import anyio
import pytest
from mcp import StdioServerParameters, types

from holdwater import catalogue
from holdwater.shared.session.store import load
from holdwater.shared.work import checkpoint


def answering(action, content=None):
    asked = []

    async def callback(context, params):
        asked.append(params.message)
        return types.ElicitResult(action=action, content=content)

    return callback, asked


async def test_the_person_is_asked_for_the_count(connect):
    callback, asked = answering("accept", {"trial_grid": "5x2x2"})
    async with connect(elicitation_callback=callback) as agent:
        audit_id = (await agent.call("start_audit", subject="s"))["audit_id"]
        assert (await agent.call("count_trials", audit_id=audit_id))["trials"] == 20
        await agent.call("count_trials", audit_id=audit_id, trials=30)
        await agent.refused("count_trials", audit_id="a000")
    assert len(asked) == 1
    assert "How many variants" in asked[0]


@pytest.mark.parametrize("answer", [None, ("decline",), ("cancel",), ("accept", {}), ("accept", {"trials": 0})])
async def test_without_an_answer_the_agent_gets_the_question(connect, answer):
    async with connect(elicitation_callback=answer and answering(*answer)[0]) as agent:
        audit_id = (await agent.call("start_audit", subject="s"))["audit_id"]
        assert (await agent.call("count_trials", audit_id=audit_id))["trials"] is None
        assert "How many variants" in agent.text
        assert (await agent.call("audit_verdict", audit_id=audit_id))["trials"] is None


async def test_a_long_scan_reports_progress_blocks_nobody_and_stops_when_cancelled(connect, monkeypatch):
    stopped, progress, advanced = threading.Event(), [], anyio.Event()

    def endless_scan(args, call):
        try:
            for step in range(6000):
                checkpoint(step, 6000, "scanning")
                time.sleep(0.01)
        finally:
            stopped.set()

    async def on_progress(done, total, message):
        progress.append(done)
        if message == "scanning":
            advanced.set()

    monkeypatch.setitem(catalogue.find("check_path").load().__dict__, "run", endless_scan)
    async with connect() as agent:
        audit_id = (await agent.call("start_audit", subject="s"))["audit_id"]
        async with anyio.create_task_group() as group:
            arguments = {"path": ".", "audit_id": audit_id}
            group.start_soon(lambda: agent.client.call_tool("check_path", arguments, progress_callback=on_progress))
            await advanced.wait()
            assert (await agent.call("count_trials", trials=4))["trials"] == 4
            assert not stopped.is_set()
            group.cancel_scope.cancel()
        assert await anyio.to_thread.run_sync(stopped.wait, 20)
    assert progress == sorted(set(progress))
    assert len(load(audit_id).events) == 1


async def test_five_processes_share_one_audit(connect, tmp_path):
    async def through(server, tool, **arguments):
        process = StdioServerParameters(
            command=sys.executable, args=["-m", "holdwater", "serve", server], env=dict(os.environ)
        )
        async with connect(process) as agent:
            return await agent.call(tool, **arguments)

    audit = {"audit_id": (await through("audit", "start_audit", subject="s", project_dir=str(tmp_path)))["audit_id"]}
    runs = [
        {"kind": kind, "detail": f"{kind} {n}", "flipped": kind == "cosmetic"}
        for kind in ("material", "cosmetic")
        for n in range(3)
    ]
    sources = [{"source_id": name, "raw": {"score": 20}} for name in "abc"]
    async with anyio.create_task_group() as group:
        window = {"cutoff": "2012-10", "start": "2010-01", "end": "2025-06", "trials": 20}
        group.start_soon(lambda: through("time", "knowledge_window", **window, **audit))
        group.start_soon(lambda: through("inputs", "counterfactual_audit", perturbations=runs, **audit))
        group.start_soon(lambda: through("sources", "decision_confidence", subject="t", sources=sources, **audit))
        group.start_soon(lambda: through("code", "check_code", source="print(1)\n", **audit))
    async with connect() as agent:
        verdict = await agent.call("audit_verdict", **audit)
    assert (verdict["verdict"], verdict["trials"]) == ("red_flags", 20)
    assert verdict["owed"] == ["returns", "probe", "tool_log"]  # Nobody has said whether a model decides.
    statuses = {check["name"]: check["status"] for check in verdict["checks"]}
    assert [statuses[name] for name in ("window", "perturbations", "sources")] == ["passed", "failed", "passed"]
