"""The headline's command is pasted into a shell, in another folder, once its repair has been made."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import holdwater
from holdwater.servers.audit.headline.choosing import advice_on, unsettled
from holdwater.servers.audit.headline.wording import for_people
from holdwater.shared.session import freshness, recorder
from holdwater.shared.session.audit import Audit
from holdwater.shared.toolkit.listing import tool_named


@pytest.fixture
def paste(tmp_path):
    """The shell knows neither this environment nor this store, and stands in a project with settings of its own."""
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "holdwater.toml").write_text('code_path = "other.py"\ntrials = 999\n')

    def run(audit_id, **blanks):
        headline = holdwater.audit_verdict(audit_id).headline
        assert {each.word for each in headline.blanks if each.word[0] != "-"} == set(blanks)
        command = " ".join(blanks.get(word, word) for word in headline.command.split(" "))
        environment = {name: value for name, value in os.environ.items() if name != "HOLDWATER_HOME"}
        environment["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if ".venv" not in each)
        done = subprocess.run(f"{command} --json", shell=True, cwd=elsewhere, env=environment, capture_output=True)
        assert done.returncode != 2, done.stderr
        assert audit_id in json.dumps(json.loads(done.stdout))
        return holdwater.audit_verdict(audit_id)

    return run


def statuses(verdict):
    return {each.name: each.status for each in verdict.checks if each.status != "not_applicable"}


def make_the_edit(fix):
    lines = Path(fix.file).read_text().split("\n")
    lines[fix.line - 1 : fix.end_line] = [fix.replacement]
    Path(fix.file).write_text("\n".join(lines))


@pytest.mark.parametrize("name", ["leak", "finding"])
def test_after_the_repair_the_command_gives_the_repaired_verdict(situation, paste, name):
    audit_id, folder = situation(name)
    before = holdwater.audit_verdict(audit_id)
    assert before.next_steps[0].startswith("strategy.py:8: ")
    assert all(part in before.next_steps[0] for part in ("position.shift(1) * market", before.headline.command))
    assert before.headline.figures_are_void == (name == "leak") == (statuses(before)["returns"] != "passed")

    make_the_edit(before.headline.fix)
    edited = holdwater.audit_verdict(audit_id)
    assert (edited.headline.place, edited.headline.figures_are_void) == ("strategy.py", name == "leak")
    after = paste(audit_id)
    assert statuses(after) == {"trials": "passed", "code": "passed", "probe": "passed", "returns": "inconclusive"}
    assert (after.trials, after.headline.figures_are_void) == (2, False)

    import pandas as pd

    close = pd.read_csv(folder / "sp500.csv")["Close"]
    honest = ((close > close.rolling(200).mean()).astype(float).shift(1) * close.pct_change()).dropna()
    assert Audit.open(audit_id).observed_sharpe == pytest.approx(honest.mean() / honest.std() * 252**0.5, abs=1e-3)
    (folder / "returns.csv").write_text("The script has been run again.")
    assert holdwater.audit_verdict(audit_id).owed == []


def test_the_leaks_returns_stay_void_beside_repaired_code(situation):
    audit_id, folder = situation("leak")
    report = Path(holdwater.audit_report(audit_id, path=folder / "audit.md").path).read_text()
    headline = holdwater.audit_verdict(audit_id).headline
    assert report.index("strategy.py:8") < report.index(f"```sh\n{headline.command}\n```") < 1200
    assert "returns: passed" not in report and "Sharpe 1.42" not in report
    make_the_edit(headline.fix)
    holdwater.probe_backtest(folder / "strategy.py", audit_id=audit_id)
    assert holdwater.audit_verdict(audit_id).headline.figures_are_void


def test_one_command_completes_a_first_audit(situation, paste):
    from arch.data import sp500

    audit_id, folder = situation("incomplete")
    sp500.load().to_csv(folder / "sp500.csv")
    after = paste(audit_id, N="3", ROLE="wrote_code")
    assert (after.owed, after.trials) == ([], 3)


def test_a_changed_file_is_judged_again_on_its_earlier_terms(situation, paste):
    audit_id, _ = situation("stale")
    assert paste(audit_id).verdict == "no_red_flags"
    result = (audit := Audit.open(audit_id)).result(audit.returns_entry)
    assert (result["n_obs"], result["costs"]["costs_bps"], result["benchmark"]["n_obs"]) == (1689, 5, 1689)


def test_a_file_that_is_gone_can_be_given_at_its_new_place(situation):
    audit_id, folder = situation("stale")
    moved = (folder / "returns.csv").rename(folder / "moved.csv")
    assert holdwater.audit_verdict(audit_id).headline.repair == "Put it back, or audit the file that took its place."
    after = holdwater.audit_backtest(audit_id=audit_id, again=True, returns=moved, column="strategy")
    assert after.verdict == "no_red_flags"


def test_an_audit_of_the_release_which_kept_no_arguments_is_continued(situation, paste, monkeypatch):
    with monkeypatch.context() as release:
        release.setattr(freshness, "METHOD_VERSIONS", {})
        release.setattr(recorder, "kept_arguments", lambda args: None)
        audit_id, _ = situation("pass")
    assert holdwater.audit_verdict(audit_id).owed == ["returns", "window"]
    assert paste(audit_id).verdict == "no_red_flags"


def test_what_the_returns_lack_is_asked_for_by_its_flag(project, paste, tmp_path):
    audit = project(kind="track_record", model_role="none", uses_risk_sources=False, trials=1)
    audit.returns(benchmark=None, turnover=None)
    assert statuses(paste(audit.id))["window"] == "passed"  # The window's dates are those of the returns.
    after = paste(audit.id, FILE=f"{tmp_path}/returns.csv#market", SHARE="0.15")
    assert after.verdict == "no_red_flags"


def test_pasted_code_gives_way_to_its_repair_in_a_file(project, paste):
    audit = project()
    script = Path(audit.leaky_script())
    holdwater.check_code(script.read_text(), audit_id=audit.id)
    script.write_text(script.read_text().replace("close.shift(-1) > close", "close > close.shift(1)"))
    assert statuses(paste(audit.id, FILE=str(script)))["code"] == "passed"


def test_every_changed_file_is_judged_again_by_its_own_tool(project, tmp_path):
    audit = project()
    audit.signal()
    audit.sweep()
    for path in (tmp_path / "signal.csv", tmp_path / "sweep.csv"):
        path.write_text(path.read_text().rpartition("\n")[0])
    assert {"signal", "sweep"} <= {*holdwater.audit_verdict(audit.id).owed}
    assert not {"signal", "sweep"} & {*holdwater.audit_backtest(audit_id=audit.id, again=True).owed}
    opened = Audit.open(audit.id)
    assert opened.standing("signal")[0].arguments == opened.history("signal")[0].arguments


def test_a_search_that_nobody_described_is_asked_about(situation, paste):
    audit_id, _ = situation("adaptive")
    assert paste(audit_id, KIND="fixed").search.kind == "fixed"


@pytest.mark.parametrize(("name", "check"), [("search", "sweep"), ("diverged", "live")])
def test_a_tools_own_command_repeats_its_call(situation, paste, name, check):
    audit_id, _ = situation(name)
    before = len(Audit.open(audit_id).history(check))
    assert statuses(paste(audit_id))[check] == "failed"
    assert len(Audit.open(audit_id).history(check)) == before + 1


def test_every_check_that_has_not_passed_has_a_call_that_its_tool_takes(full, project):
    ids = [full().id, project("Empty").id, project("Model", kind="backtest", model_role="decides", uses_tools=True).id]
    seen = set()
    for audit_id in ids:
        audit = Audit.open(audit_id)
        for check in unsettled(audit):
            advice = advice_on(audit, check)
            tool = tool_named(advice.call.tool)
            fields = tool.args.model_fields
            assert {name for name in fields if fields[name].is_required()} <= {*advice.call.arguments} <= {*fields}
            assert advice.repair and advice.call.arguments["audit_id"] == audit_id
            seen.add(check.name)
    assert len(seen) >= 10


def test_a_count_that_was_retired_does_not_come_back(project, tmp_path):
    audit = project()
    slip = holdwater.count_trials(trials=900, audit_id=audit.id)
    audit.returns(trials=900)
    holdwater.retire_evidence(audit_id=audit.id, evidence_id=slip.audit.evidence_id, reason="900 was a slip for 9.")
    assert holdwater.audit_backtest(audit_id=audit.id, again=True, costs_bps=6, trials=9).trials == 9


def test_only_our_own_names_become_commands():
    text = 'Run audit_sweep with costs_bps on "costs_bps", `costs_bps`, my_costs_bps and audit_sweep.py.'
    assert for_people(text) == text.replace(
        "Run audit_sweep with costs_bps", "Run `holdwater audit-sweep` with `--costs-bps`"
    )
