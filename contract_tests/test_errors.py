"""Bad input gets an error that names the argument, and records nothing."""

import pytest

from holdwater import catalogue
from holdwater.server import create_server
from holdwater.shared.session.store import list_audits, load
from holdwater.shared.toolkit.calls import Access

WINDOW = {"cutoff": "2024-10", "start": "2020-01", "end": "2025-06", "trials": 9}
ROWS = "date,return\n2020-01-01,0.01\n2020-01-02,{}\n2020-01-03,0.02\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "named"),
    [
        ("knowledge_window", WINDOW | {"start": "2020-13"}, "start"),
        ("knowledge_window", WINDOW | {"cutoff": "last autumn"}, "cutoff"),
        ("knowledge_window", WINDOW | {"end": "2019-01"}, "end"),
        ("knowledge_window", WINDOW | {"target_sharpe": "NaN"}, "target_sharpe"),
        ("knowledge_window", WINDOW | {"t_threshold": "inf"}, "t_threshold"),
        ("knowledge_window", WINDOW | {"trails": 3}, "Did you mean trials"),
        ("count_trials", {"trials": "many"}, "trials"),
        ("count_trials", {"trials": True}, "trials"),
        ("count_trials", {"trials": 2.5}, "trials"),
        ("audit_returns", {"returns": ROWS.format("inf"), "trials": 9}, "returns"),
        ("audit_returns", {"returns": ROWS.format("NaN"), "trials": 9}, "returns"),
        ("audit_returns", {"returns": "/no/such/returns.csv", "trials": 9}, "does not exist"),
        ("check_path", {"path": "/no/such/strategy.py"}, "does not exist"),
        ("audit_backtest", {"returns": "/no/such/returns.csv", "trials": 9}, "does not exist"),
        ("counterfactual_audit", {"perturbations": [{"kind": "big", "detail": "d", "flipped": True}]}, r"\[0\].kind"),
    ],
)
async def test_bad_input_is_named_and_records_nothing(connect, tool, arguments, named):
    async with connect() as agent:
        audit_id = (await agent.call("start_audit", subject="s"))["audit_id"]
        assert named in await agent.refused(tool, **arguments, audit_id=audit_id)
        assert len(load(audit_id).events) == 1


async def test_a_one_call_audit_that_is_refused_opens_no_audit(connect, tmp_path):
    (tmp_path / "main.py").write_text("print(1)\n")
    async with connect() as agent:
        await agent.refused("audit_backtest", code_path=str(tmp_path), returns=ROWS.format("inf"), trials=9)
    assert list_audits() == []


async def test_an_unknown_audit_names_the_call_that_finds_it(connect):
    async with connect() as agent:
        for tool, arguments in [("audit_verdict", {}), ("knowledge_window", WINDOW), ("count_trials", {})]:
            assert "start_audit" in await agent.refused(tool, **arguments, audit_id="a000")


async def test_every_tool_refuses_an_unknown_argument(connect):
    async with connect() as agent:
        for tool in agent.tools:
            assert "surplus: unknown argument" in await agent.refused(tool, surplus=1)


async def test_a_crash_is_an_error_and_an_inconclusive_check(connect, monkeypatch):
    monkeypatch.setitem(catalogue.find("knowledge_window").load().__dict__, "run", lambda args, call: 1 / 0)
    async with connect() as agent:
        audit_id = (await agent.call("start_audit", subject="s"))["audit_id"]
        assert "ZeroDivisionError" in await agent.refused("knowledge_window", **WINDOW, audit_id=audit_id)
        checks = (await agent.call("audit_verdict", audit_id=audit_id))["checks"]
        assert {check["name"]: check["status"] for check in checks}["window"] == "inconclusive"


async def test_a_root_confines_files_and_audits(connect, tmp_path):
    root, secret = tmp_path / "root", tmp_path / "secret.py"
    root.mkdir()
    secret.write_text("print(1)\n")
    (root / "link.py").symlink_to(secret)
    (root / "own.py").write_text("print(1)\n")
    elsewhere = catalogue.find("start_audit").load()("s", str(tmp_path)).audit_id
    async with connect(create_server(access=Access(root=root.resolve(), may_run_code=False))) as agent:
        for path in (str(secret), "../secret.py", "link.py"):
            for tool, argument in [("check_path", "path"), ("audit_returns", "returns"), ("count_trials", "trial_log")]:
                assert "outside this server's root" in await agent.refused(tool, **{argument: path})
        await agent.call("check_path", path="own.py")
        assert "no audit" in await agent.refused("audit_verdict", audit_id=elsewhere)
        assert "--allow-probe" in await agent.refused("probe_backtest", script="own.py")
        assert "--allow-probe" in await agent.refused("audit_backtest", code_path="own.py", run_code=True)
