"""The plugin, the hook, the documented snippets and the templates, used as they are shipped."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import mcp
import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater.cli import hook
from holdwater.shared.session.agreement import disagreement
from holdwater.shared.session.audit import Audit

ROOT = Path(__file__).parents[2]
LEAKY, REPAIRED = (str(ROOT / "examples" / "sp500" / name) for name in ("leaky.py", "repaired.py"))
INSTALLED = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def edit_of(path):
    return json.dumps({"hook_event_name": "PostToolUse", "tool_name": "Edit", "tool_input": {"file_path": str(path)}})


def test_the_plugins_hook_feeds_a_leak_back():
    hooks = json.loads((ROOT / "plugin/hooks/hooks.json").read_text())["hooks"]["PostToolUse"]
    command = shlex.split(hooks[0]["hooks"][0]["command"])
    done = subprocess.run(command, input=edit_of(LEAKY), env=os.environ | INSTALLED, capture_output=True, text=True)
    assert done.returncode == 0
    assert "LA07" in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def test_the_hook_is_otherwise_silent(tmp_path, monkeypatch, capsys):
    (tmp_path / "half.py").write_text("import pandas as pd\nx = (")
    for event in (
        edit_of(REPAIRED),
        edit_of(ROOT / "README.md"),
        edit_of(tmp_path / "half.py"),
        edit_of("gone.py"),
        "{}",
    ):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(event.encode())))
        assert hook.main([]) == 0
    assert capsys.readouterr() == ("", "")


def test_pre_commit_refuses_a_leak_and_a_file_that_it_cannot_check(tmp_path, capsys):
    assert "entry: holdwater hook" in (ROOT / ".pre-commit-hooks.yaml").read_text()
    (tmp_path / "half.py").write_text("import pandas as pd\nx = (")
    assert hook.main([REPAIRED]) == 0
    assert hook.main([REPAIRED, LEAKY]) == hook.main([str(tmp_path / "half.py")]) == 1
    assert re.search(r"leaky.py:\d+: LA07.*\n.*half.py: not checked", capsys.readouterr().out)


async def test_every_documented_configuration_starts_the_server(tmp_path):
    snippets = re.findall(r"```json\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)
    configurations = [json.loads(text) for text in [*snippets, (ROOT / "plugin/.mcp.json").read_text()]]
    assert len(configurations) >= 5
    commands = {
        (server["command"], *(word.replace("${workspaceFolder}", str(tmp_path)) for word in server["args"]))
        for each in configurations
        for server in (each.get("mcpServers") or each["servers"]).values()
    }
    for command, *words in commands:
        server = mcp.StdioServerParameters(command=Path(command).name, args=words, env=INSTALLED)
        async with mcp.Client(server) as client:
            assert len((await client.list_tools()).tools) == len(list(ROOT.glob("servers/*/tools/*.json")))


def test_every_package_carries_the_same_version():
    versions = {
        json.loads((ROOT / name).read_text())["version"]
        for name in ("plugin/.claude-plugin/plugin.json", "clients/mcpb/manifest.json")
    }
    assert (
        versions
        == {holdwater.__version__}
        == {tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]}
    )


@pytest.mark.parametrize("engine", ["pandas", "backtrader"])
def test_a_template_is_clean_under_check_and_probe(tmp_path, engine):
    """The vectorbt template needs a large environment, so .ci/clients runs it."""
    path = 100 * np.cumprod(1 + np.random.default_rng(0).normal(0, 0.005, 2400)).reshape(600, 4)
    bars = {"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}
    pd.DataFrame(bars, pd.bdate_range("2019-10-01", periods=600, name="date")).to_csv(tmp_path / "prices.csv")
    script = tmp_path / "main.py"
    script.write_bytes((ROOT / "prompts/templates" / f"{engine}_backtest.py").read_bytes())
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)

    result = holdwater.audit_backtest(
        script, tmp_path / "returns.csv", column="strategy", run_code=True, python=sys.executable
    )
    checks = {check.name: check for check in result.checks}
    assert (checks["code"].status, checks["probe"].status) == ("passed", "passed")
    assert not [finding for finding in result.findings if finding.severity != "info"]
    audit = Audit.open(result.audit_id)
    produced = [audit.series(entry, name) for entry in audit.standing("probe") for name in entry.series]
    assert None in [disagreement(audit.returns(), series) for series in produced]


def test_the_readme_example_proves_a_leak_and_then_names_what_is_owed():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/first_audit.py"], capture_output=True, text=True, check=True
    )
    leaky, repaired = done.stdout.split("\nrepaired: ")
    assert "leaky: red_flags" in leaky
    assert "probe: failed" in leaky
    assert repaired.startswith("incomplete")
    assert "Still owed: trials." in repaired
    assert "probe: passed" in repaired
    assert "does not reproduce" not in repaired
