"""Settings files, `check --since`, and the steps of the GitHub Action."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import holdwater
from holdwater.cli.commands import app

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
CLEAN = 'import pandas as pd\nr = pd.read_csv("p.csv")["close"].pct_change()\nprofit = (r > 0).shift(1) * r\n'
LEAKY = CLEAN.replace("shift(1)", "shift(-1)")
SETTINGS = """
code_path = "src"
returns = "returns.csv"
benchmark = "market"
turnover = 0.1
costs-bps = 2
trials = 4
search = "fixed"
kind = "track_record"
model_role = "none"
uses_risk_sources = false
"""


def cli(*words):
    done = CliRunner().invoke(app, [*words, "--json"])
    return done.exit_code, json.loads(done.stdout) if done.stdout else done.stderr


def git(*words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
    subprocess.run(command, check=True, capture_output=True)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "repo").joinpath("src").mkdir(parents=True)
    monkeypatch.chdir(folder)
    Path("src/main.py").write_text(CLEAN)
    values = np.random.default_rng(1).normal([0.0015, 0], 0.01, (1500, 2))
    days = pd.bdate_range("2015-01-01", periods=1500, name="date")
    pd.DataFrame(values, days, ["strategy", "market"]).to_csv("returns.csv")
    git("init")
    return folder


@pytest.mark.parametrize(("name", "heading"), [("holdwater.toml", ""), ("pyproject.toml", "[tool.holdwater]")])
def test_plain_audit_does_the_whole_job_from_any_folder(name, heading, monkeypatch):
    Path(name).write_text(heading + SETTINGS, encoding="utf-8-sig", newline="\r\n")
    code, first = cli("audit")
    assert (code, first["owed"], first["trials"]) == (3, ["window"], 4)
    assert [each["status"] for each in first["results"]] == ["passed", "passed"]
    monkeypatch.chdir("src")
    _, second = cli("audit", "--trials", "9")
    assert (second["audit_id"], second["trials"]) == (first["audit_id"], 9)
    assert cli("check")[1]["files_checked"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails = 4", "Did you mean trials?"),
        ('code_path = "gone"', "relative to"),
        ("[holdwater]", "[tool.holdwater]"),
        ("trials = ", "cannot be read"),
        ('trials = "many"', "trials"),
    ],
)
def test_bad_settings_are_named(text, message):
    Path("holdwater.toml").write_text(text)
    code, error = cli("audit")
    assert (code, message in error, "holdwater.toml" in error) == (2, True, True)


def test_another_strategy_takes_none_of_the_settings():
    Path("holdwater.toml").write_text(SETTINGS)
    Path("other.py").write_text(CLEAN + "# another\n")
    _, result = cli("audit", "other.py")
    assert (result["trials"], result["sharpe"]) == (None, None)


def test_since_reports_only_what_is_new():
    Path("src/main.py").write_text(LEAKY)
    Path("src/broken.py").write_text("def (")
    git("add", "."), git("commit", "-m", "first")
    git("mv", "src/main.py", "src/renamed.py")
    Path("src/renamed.py").write_text("# moved down\n" + LEAKY)
    code, result = cli("check", "src", "--since", "HEAD")
    assert (code, result["findings"], cli("check", "src")[0]) == (0, [], 1)
    assert "the whole check is leaks_found" in result["summary"]

    Path("src/broken.py").write_text("def (:")
    assert cli("check", "src", "--since", "HEAD")[1]["verdict"] == "not_checked"
    Path("src/new.py").write_text(LEAKY)
    code, result = cli("check", "src", "--since", "HEAD")
    assert (code, {Path(each["file"]).name for each in result["findings"]}) == (1, {"new.py"})
    assert cli("check", "src/new.py", "--since", "HEAD")[0] == 1
    assert "no commit" in cli("check", "src", "--since", "nowhere")[1]
    assert "an audit" in cli("check", "src", "--since", "HEAD", "--audit-id", "a1")[1]


def test_since_finds_a_leak_that_an_edit_elsewhere_brings_about():
    Path("src/main.py").write_text(CLEAN.replace("shift(1)", "shift(LAG)").replace("pd\n", "pd\nLAG = 1\n"))
    git("add", "."), git("commit", "-m", "first")
    Path("src/main.py").write_text(Path("src/main.py").read_text().replace("LAG = 1", "LAG = -1"))
    assert cli("check", ".", "--since", "HEAD")[1]["verdict"] == "leaks_found"


def run_action(temp, **given):
    """Each shell step but the install, as a runner starts it. Gives whether the job passed, and its summary."""
    values = {f"inputs.{name}": given.get(name, each["default"]) for name, each in ACTION["inputs"].items()}
    (temp / "holdwater/bin").mkdir(parents=True)
    (temp / "holdwater/bin/holdwater").symlink_to(Path(sys.executable).with_name("holdwater"))
    files = {"GITHUB_STEP_SUMMARY": temp / "summary", "GITHUB_OUTPUT": temp / "output"}

    def filled(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: values[match[1]], text)

    for step in ACTION["runs"]["steps"]:
        if "run" not in step or step["id"] == "install" or ("if" in step and values["inputs.upload-sarif"] != "true"):
            continue
        assert "${{" not in step["run"]
        env = os.environ | files | {"RUNNER_TEMP": temp, "HOLDWATER_HOME": temp / "home"}
        env |= {name: filled(value) for name, value in step.get("env", {}).items()}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        code = subprocess.run(command, cwd=filled(step.get("working-directory", ".")), env=env, check=False).returncode
        assert code == 0 or step["id"] == "gate"
        values["steps.audit.outputs.status"] = (temp / "output").read_text().strip().removeprefix("status=")
    return code == 0, (temp / "summary").read_text()


def test_the_action_passes_an_imported_audit_with_its_count(tmp_path):
    Path("holdwater.toml").write_text(SETTINGS)
    audit_id = cli("audit", "--trials", "11")[1]["audit_id"]
    holdwater.knowledge_window(cutoff="2010-01", start="2015-01", end="2020-09", target_sharpe=2, audit_id=audit_id)
    holdwater.export_audit(audit_id, "audit.json")
    has_passed, summary = run_action(tmp_path / "t", **{"audit-file": "audit.json", "upload-sarif": "false"})
    assert (has_passed, "on a count of 11 trials" in summary) == (True, True)


def test_the_action_fails_on_a_leak_and_still_writes_sarif(tmp_path):
    Path("src/main.py").write_text(LEAKY)
    Path("src/holdwater.toml").write_text("trials = 1")
    has_passed, summary = run_action(tmp_path / "t", directory="src", **{"fail-on-inconclusive": "false"})
    assert (has_passed, "does not hold water" in summary) == (False, True)
    result = json.loads((tmp_path / "t/holdwater.sarif").read_text())["runs"][0]["results"][0]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "src/main.py"


def test_the_action_never_passes_on_an_error(tmp_path):
    Path("audit.json").write_text('{"holdwater_export": 1, ')
    inputs = {"audit-file": "audit.json", "upload-sarif": "false", "fail-on-inconclusive": "false"}
    has_passed, summary = run_action(tmp_path / "t", **inputs)
    assert (has_passed, "cut short" in summary) == (False, True)


def test_the_action_takes_code_that_does_not_parse_for_an_error(tmp_path):
    Path("src/main.py").write_text(LEAKY + "def (")
    Path("holdwater.toml").write_text("trials = 1")
    assert not run_action(tmp_path / "t", **{"upload-sarif": "false", "fail-on-inconclusive": "false"})[0]


def commit():
    git("add", "."), git("commit", "-m", "next")


def test_since_knows_an_old_finding_through_tidying_and_from_the_fork_point():
    Path("src/main.py").write_text(LEAKY + "# A long comment, by which git knows the file when it is moved.\n" * 9)
    commit(), git("checkout", "-b", "fixed")
    Path("src/main.py").write_text(CLEAN)
    commit(), git("update-ref", "refs/remotes/origin/trunk", "HEAD"), git("checkout", "-b", "work", "HEAD~1")
    git("mv", "src", "code")
    tidied = Path("code/main.py").read_text().replace("profit", "gain").replace('"', "'").replace("* r", "*r  # known")
    Path("code/main.py").write_text(tidied)
    code, result = cli("check", "code", "--since", "trunk")
    assert (code, "leaves out 1 older finding" in result["summary"]) == (0, True)


def test_since_reports_a_new_script_that_meets_an_old_finding():
    Path("src/engine.py").write_text("def run(position, returns):\n    return (position * returns).cumsum()\n")
    Path("src/main.py").write_text(
        CLEAN.replace("profit = (r > 0).shift(1) * r", "import engine\nengine.run(r > 0, r)")
    )
    commit()
    assert (cli("check", "src")[0], cli("check", "src", "--since", "HEAD")[0]) == (1, 0)
    Path("src/next.py").write_text(Path("src/main.py").read_text().replace("r > 0", "r > 0.01"))
    assert cli("check", "src", "--since", "HEAD")[0] == 1


def test_since_takes_no_gap_for_old_once_the_code_behind_it_has_changed():
    Path("rules.py").write_text('RULE = "(r > 0).shift(1)"\n')
    Path("src/main.py").write_text("from rules import RULE\n" + CLEAN.replace("(r > 0).shift(1)", "eval(RULE)"))
    commit()
    Path("unrelated.py").write_text("x = 1\n")
    assert cli("check", "src", "--since", "HEAD")[0] == 0
    Path("rules.py").write_text('RULE = "r > 0"\n')
    assert cli("check", "src", "--since", "HEAD")[0] != 0


@pytest.mark.parametrize("words", [("src/main.py",), (".",), ("--trials", "1")])
def test_no_way_of_naming_the_strategy_sheds_the_settings(words):
    Path("holdwater.toml").write_text(SETTINGS)
    result = cli("audit", *words)[1]
    assert (result["trials"], result["audit_id"]) == (4, cli("audit")[1]["audit_id"])


def test_a_plain_command_among_other_code_is_refused(monkeypatch):
    Path("holdwater.toml").write_text(SETTINGS)
    Path("idea").mkdir()
    monkeypatch.chdir("idea")
    Path("main.py").write_text(LEAKY)
    assert [("holds other code" in cli(name)[1]) for name in ("check", "audit")] == [True, True]
    assert cli("check", ".")[0] == 1
