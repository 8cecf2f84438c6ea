"""An audit in a folder that was moved or cloned, and in another home."""

import hashlib
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import holdwater
from holdwater.cli.commands import app
from holdwater.servers.audit.travel.parcel import Parcel
from holdwater.servers.audit.verification import verify
from holdwater.shared.running import recordings
from holdwater.shared.running.child.jobs import Policy
from holdwater.shared.running.project import Project
from holdwater.shared.running.runner import Runner
from holdwater.shared.running.subject import find_subject
from holdwater.shared.session import database, journal
from holdwater.shared.session.audit import Audit

SCOPE = {"kind": "track_record", "model_role": "none", "uses_risk_sources": False}
CODE = 'import pandas as pd\nr = pd.read_csv("p.csv")["close"].pct_change()\nprofit = (r > 0).shift(1) * r\n'
RETURNS = pd.Series(
    np.random.default_rng(1).normal(0.0015, 0.01, 1500), pd.bdate_range("2015-01-01", periods=1500, name="date")
).rename("return")


def git(folder, *words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def run(folder, settings):
    attempt = journal.Attempt(door="run", script=str(folder / "main.py"), cwd=str(folder), args=[settings])
    attempt.outcome, attempt.saw_until, attempt.at = "finished", "", f"2024-01-0{settings}"
    journal.write(attempt)


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "策略 one").mkdir()
    (folder / "main.py").write_text(CODE)
    RETURNS.to_csv(folder / "returns.csv")
    return folder


def audited(folder, **more):
    settings = {"turnover": 0.1, "costs_bps": 2, "benchmark": RETURNS.iloc[::-1].set_axis(RETURNS.index) - 0.001}
    return holdwater.audit_backtest(folder, folder / "returns.csv", **SCOPE | settings | more)


def standing(verdict):
    return verdict.audit_id, verdict.verdict, verdict.trials, [(each.name, each.status) for each in verdict.checks]


@pytest.fixture
def abroad(tmp_path, monkeypatch):
    @contextmanager
    def there():
        with monkeypatch.context() as patch:
            patch.setenv("HOLDWATER_HOME", str(tmp_path / "other home"))
            yield

    return there


def test_an_import_beside_a_clone_gives_the_same_verdict_and_count(project, tmp_path, abroad, monkeypatch):
    git(project, "init"), git(project, "add", "."), git(project, "commit", "-m", "first")
    audit_id = audited(project, trials=7, search="fixed").audit_id
    holdwater.knowledge_window(cutoff="2010-01", start="2015-01", end="2020-09", target_sharpe=2, audit_id=audit_id)
    before = holdwater.audit_verdict(audit_id)
    assert before.verdict == "no_red_flags"
    assert (before.origin.commit, before.origin.uncommitted) == (git(project, "rev-parse", "HEAD"), False)
    holdwater.audit_report(before.audit_id, path=tmp_path / "r.html")
    assert all(each in (tmp_path / "r.html").read_text() for each in (before.origin.commit[:12], "costs_bps=2"))
    holdwater.start_audit("a secret", project)
    assert CliRunner().invoke(app, ["export", before.audit_id, str(tmp_path / "a.json")]).exit_code == 0
    assert not any(each in (tmp_path / "a.json").read_text() for each in ("secret", str(tmp_path)))
    git(tmp_path, "clone", str(project), "clone")
    shutil.rmtree(project)
    with abroad():
        with pytest.raises(holdwater.InputError, match="none of the audit's files"):
            holdwater.import_audit(tmp_path / "a.json", tmp_path)
        monkeypatch.chdir(tmp_path / "clone")
        assert CliRunner().invoke(app, ["import", "../a.json", "--head", before.log_head]).exit_code == 0
        after = holdwater.audit_verdict(before.audit_id)
        assert (standing(after), after.log_head) == (standing(before), before.log_head)
        assert holdwater.import_audit("../a.json").how == "unchanged"
        assert standing(audited(tmp_path / "clone")) == standing(before)
        (tmp_path / "clone/main.py").write_text(CODE + "\n")
        assert Audit.open(before.audit_id).check("code").status == "stale"
        assert audited(tmp_path / "clone").origin.uncommitted


@pytest.mark.parametrize("by_id", [False, True])
def test_a_moved_folder_keeps_its_audit(project, tmp_path, monkeypatch, by_id):
    before = audited(project, trials=7, subject="trend")
    monkeypatch.chdir(project.rename(tmp_path / "moved"))
    audit_id = before.audit_id if by_id else holdwater.start_audit("trend").audit_id
    assert standing(holdwater.audit_verdict(audit_id)) == standing(before)
    project.mkdir()
    assert not holdwater.start_audit("trend", project).resumed


def test_a_clone_shares_the_audit_and_another_strategy_does_not(project, tmp_path):
    before = audited(project, trials=7, subject="trend")
    clone, other = (shutil.copytree(project, tmp_path / name) for name in ("clone", "other"))
    (other / "main.py").write_text(CODE.replace("shift(1)", "shift(2)"))
    assert not holdwater.start_audit("trend", other).resumed
    assert standing(holdwater.audit_verdict(holdwater.start_audit("trend", clone).audit_id)) == standing(before)
    (clone / "main.py").write_text("")
    assert standing(holdwater.audit_verdict(holdwater.start_audit("trend", project).audit_id)) == standing(before)


def resealed(change):
    def edit(raw):
        parcel = Parcel.model_validate_json(raw)
        change(parcel)
        return parcel.to_bytes()

    return edit


def lower_the_count(parcel):
    parcel.events = [(body.replace('"count":7', '"count":1'), link) for body, link in parcel.events]


def swap_blobs(parcel):
    parcel.blobs = dict(zip(parcel.blobs, reversed(parcel.blobs.values()), strict=True))


def test_a_tampered_or_truncated_export_is_refused_and_the_store_unchanged(project, tmp_path, abroad):
    path = tmp_path / "a.json"
    holdwater.export_audit(audited(project, trials=7).audit_id, path)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    cut = [whole[:end] for end in np.linspace(0, len(whole) - 2, 40, dtype=int)]
    places = [at for at in random.integers(len(whole), size=150) if whole[at : at + 1].isalnum()]
    flipped = [whole[:at] + (b"1" if whole[at : at + 1] == b"0" else b"0") + whole[at + 1 :] for at in places]
    edits = [
        lower_the_count,
        swap_blobs,
        lambda p: p.events.pop(),
        lambda p: p.events.pop(2),
        lambda p: p.blobs.popitem(),
    ]
    with abroad():
        holdwater.start_audit("local", project)
        stored = database.store_path().read_bytes()
        for damaged in [*cut, *flipped, *(resealed(each)(whole) for each in edits)]:
            path.write_bytes(damaged)
            with pytest.raises(holdwater.InputError):
                holdwater.import_audit(path, project)
        assert database.store_path().read_bytes() == stored
        path.write_text(json.dumps(json.loads(whole), indent=2), encoding="utf-8-sig", newline="\r\n")
        assert holdwater.import_audit(path, project).trials == 7


def test_copies_that_both_grew_are_merged_and_lose_nothing(project, tmp_path, abroad):
    def claim(text, **more):
        return holdwater.record_claim(audit, claim=text, metric="hit", value=1, metric_schema="s", **more)

    audit, there, back = holdwater.start_audit("s", project).audit_id, tmp_path / "a.json", tmp_path / "b.json"
    clone = shutil.copytree(project, tmp_path / "clone")
    run(project, "1"), run(project, "2")
    journal.seal(str(project), "2020-01-01")
    holdwater.export_audit(audit, there)
    run(project, "3"), claim("ours")
    with abroad():
        imported = holdwater.import_audit(there, clone)
        assert (imported.trials, journal.sealed_from(str(clone / "main.py"))) == (2, "2020-01-01")
        assert imported.log_head == Parcel.model_validate_json(there.read_bytes()).head
        for settings in "456":  # Their ids in this journal are those of the first tries in the other.
            run(clone, settings)
        evidence = holdwater.check_path(clone, audit_id=audit).audit.evidence_id
        holdwater.retire_evidence(audit, claim("theirs", evidence_ids=[evidence]).entry_id, reason="Mistyped.")
        assert holdwater.export_audit(audit, back).trials == 5
    merged = holdwater.import_audit(back, project)
    assert (merged.how, merged.trials, verify(audit).status) == ("merged", 6, "passed")
    assert holdwater.import_audit(back, project).how == holdwater.import_audit(there, project).how == "unchanged"
    log = Audit.open(audit).log
    ours, theirs = (each for each in log.events if each.type == "claim")
    assert (ours.claim_id, theirs.claim_id, log.find(theirs.evidence_ids[0]).tool) == ("c1", "c2", "check_path")
    assert (log.retirement(ours), log.retirement(theirs).reason) == (None, "Mistyped.")
    holdwater.export_audit(audit, there)
    with abroad():
        assert holdwater.import_audit(there, clone).trials == 6


def test_an_import_that_would_lower_the_count_is_refused(project, tmp_path, abroad):
    audit, path = holdwater.start_audit("s", project, trials=500).audit_id, tmp_path / "a.json"
    holdwater.export_audit(audit, path)
    with abroad():
        holdwater.import_audit(path, project)
        holdwater.retire_evidence(audit, "e2", reason="It was 5.")
        holdwater.export_audit(audit, path)
    with pytest.raises(holdwater.InputError, match="retired a count"):
        holdwater.import_audit(path, project)
    assert Audit.open(audit).trials.count == 500
    holdwater.retire_evidence(audit, "e2", reason="Agreed.")
    assert holdwater.import_audit(path, project).how == "merged"


def test_what_another_audit_holds_against_it_travels_too(project, tmp_path, abroad):
    assert audited(project, trials=40, subject="first", costs_bps=300).verdict == "red_flags"
    second = audited(project, trials=1, search="fixed", subject="second")
    assert (second.verdict, second.trials) == ("red_flags", 40)
    holdwater.export_audit(second.audit_id, tmp_path / "a.json")
    with abroad():
        holdwater.import_audit(tmp_path / "a.json", project)
        assert standing(holdwater.audit_verdict(second.audit_id)) == standing(second)
        assert audited(project, subject="second").verdict == "red_flags"


def test_an_export_replaces_no_other_file(project):
    with pytest.raises(holdwater.InputError, match="is no export"):
        holdwater.export_audit(holdwater.start_audit("s", project).audit_id, project / "main.py")
    assert (project / "main.py").read_text() == CODE


def test_a_probed_script_and_its_tries_travel(tmp_path, abroad):
    (project := tmp_path / "p").mkdir()
    (100 * (1 + RETURNS[:400]).cumprod()).rename("close").to_csv(project / "p.csv")
    (project / "main.py").write_text(CODE.replace('"p.csv"', '"p.csv", index_col=0, parse_dates=True'))
    audit = holdwater.start_audit("s", project).audit_id
    holdwater.run_backtest(project / "main.py", python=sys.executable, args=["fast"], audit_id=audit)
    holdwater.probe_backtest(project / "main.py", python=sys.executable, args=["fast"], audit_id=audit)
    before = holdwater.audit_verdict(audit)
    holdwater.export_audit(audit, tmp_path / "a.json")
    clone = project.rename(tmp_path / "clone")
    with abroad():
        holdwater.import_audit(tmp_path / "a.json", clone)
        after = holdwater.audit_verdict(audit)
        assert (standing(after), after.origin.script) == (standing(before), "main.py fast")
        assert (
            holdwater.run_backtest(clone / "main.py", python=sys.executable, args=["fast"], audit_id=audit).tries == 1
        )


def test_a_recorded_download_travels_with_the_evidence_on_it(tmp_path, abroad, home):
    (project := tmp_path / "p").mkdir()
    source = CODE.replace(
        'pd.read_csv("p.csv")["close"]', '__import__("yfinance").Ticker("SPY").history("2y")["Close"]'
    )
    (project / "main.py").write_text(source)
    subject = find_subject(str(project / "main.py"), python=sys.executable)
    with Runner(subject, Policy(100)) as runner:  # Generated prices stand in for the download.
        served = [vars(each) | {"origin": "live"} for each in Project(runner).first_run().downloads]
        recordings.save(project, runner.now, served)
    audit = holdwater.start_audit("s", project).audit_id
    assert holdwater.probe_backtest(subject.script, python=sys.executable, audit_id=audit).downloads == "replayed"
    before = holdwater.audit_verdict(audit)
    holdwater.export_audit(audit, tmp_path / "a.json")
    shutil.rmtree(home / "recordings")
    assert Audit.open(audit).check("probe").status == "stale"
    with abroad():
        holdwater.import_audit(tmp_path / "a.json", clone := project.rename(tmp_path / "clone"))
        assert standing(holdwater.audit_verdict(audit)) == standing(before)
        assert list(recordings.load(clone).stored) == [each["name"] for each in served]


def test_the_one_call_counts_the_tries_that_were_watched(project):
    run(project, "1"), run(project, "2"), run(project, "3")
    assert audited(project, trials=1).trials == 3
    run(project, "4")
    assert audited(project, trials=1).trials == 4


def test_tries_made_before_any_audit_survive_a_move(project, tmp_path):
    script = str(project / "main.py")
    for settings in "123":
        inputs = {script: hashlib.sha256(CODE.encode()).hexdigest()}
        journal.write(journal.Attempt(door="run", script=script, cwd=str(project), args=[settings], inputs=inputs))
    assert audited(project.rename(tmp_path / "moved"), trials=1).trials == 3


def test_other_line_ends_change_nothing(project):
    before = audited(project, trials=7)
    for path in project.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert standing(holdwater.audit_verdict(before.audit_id)) == standing(before)
    before = audited(project)
    (project / "main.py").write_text(CODE, newline="\n")
    assert standing(holdwater.audit_verdict(before.audit_id)) == standing(before)
    (project / "main.py").write_text(CODE.replace("1", "2"), newline="\n")
    assert Audit.open(before.audit_id).check("code").status == "stale"


@pytest.mark.parametrize("way", ["copy", "clone"])
def test_a_copy_that_is_edited_keeps_the_count(project, tmp_path, way):
    if way == "clone":
        git(project, "init"), git(project, "add", "."), git(project, "commit", "-m", "first")
    audited(project, trials=500)
    copy = shutil.copytree(project, tmp_path / "second")
    (copy / "main.py").write_text(CODE + "# edited\n")
    if way == "clone":
        RETURNS.sample(frac=1, random_state=0).set_axis(RETURNS.index).to_csv(copy / "returns.csv")
    assert audited(copy, trials=2).trials == 500


def test_a_verdict_is_on_the_copy_that_it_is_asked_from(project, tmp_path, monkeypatch):
    audit_id = audited(project, trials=7).audit_id
    audited(shutil.copytree(project, tmp_path / "second"))
    (project / "main.py").write_text(CODE.replace(".shift(1)", ""))
    monkeypatch.chdir(project)
    assert Audit.open(audit_id).check("code").status == "stale"
