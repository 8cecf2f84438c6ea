"""Where a report goes, and what it never touches."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import holdwater
from holdwater.servers.audit.report import page, writing
from holdwater.shared.schemas.base import DISCLAIMER
from holdwater.shared.session import store
from holdwater.shared.work import Work, working


def test_by_default_it_goes_beside_the_store_and_not_into_the_project(project, home, tmp_path):
    audit = project()
    written = holdwater.audit_report(audit.id)
    assert written.path == str(home / "reports" / f"{audit.id}.html")
    assert (written.verdict, written.status, written.format) == ("incomplete", "inconclusive", "html")
    assert list(tmp_path.iterdir()) == []
    assert holdwater.audit_report(audit.id, lang="zh").path.endswith(f"{audit.id}.zh.html")


def test_a_server_with_a_root_writes_only_under_it(project, tmp_path, tmp_path_factory):
    audit, outside = project(), tmp_path_factory.mktemp("outside")
    (tmp_path / "link").symlink_to(outside)
    with working(Work(root=tmp_path)):
        assert Path(holdwater.audit_report(audit.id).path).parent == tmp_path / ".holdwater" / "reports"
        for path in (outside / "a.html", "../a.html", "link/a.html", "link"):
            with pytest.raises(holdwater.InputError, match="outside this server's root"):
                holdwater.audit_report(audit.id, path)
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize(("name", "form"), [("r.html", "html"), ("r.md", "markdown"), ("r.json", "json")])
def test_it_replaces_its_own_reports_and_no_other_file(project, tmp_path, name, form):
    audit, path = project(), tmp_path / name
    assert holdwater.audit_report(audit.id, path).format == form
    audit.window(cutoff="2026-01")
    assert holdwater.audit_report(audit.id, path).verdict == "red_flags"
    assert "red_flags" in path.read_text()

    theirs = "My notes on the holdwater report\n" + path.read_text()
    path.write_text(theirs)
    with pytest.raises(holdwater.InputError, match="is not a holdwater report"):
        holdwater.audit_report(audit.id, path)
    assert path.read_text() == theirs
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("name", ["r.html", "r.md", "r.json"])
def test_another_audits_report_is_kept_even_if_it_mentions_this_one(tmp_path, name, lang):
    mine, path = holdwater.start_audit("Mine", str(tmp_path)).audit_id, tmp_path / name
    other = holdwater.start_audit(f"Follows\n- audit_id: {mine}", str(tmp_path)).audit_id
    holdwater.audit_report(other, path, lang=lang)
    earlier = path.read_bytes()
    with pytest.raises(holdwater.InputError, match=f"report of another audit, {other}"):
        holdwater.audit_report(mine, path)
    assert path.read_bytes() == earlier
    assert len(store.load(mine).events) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs unnamed files")
@pytest.mark.parametrize("step", ["writing._document", "writing.os.fsync"])
def test_a_kill_leaves_no_draft(project, tmp_path, step):
    audit, path = project(), tmp_path / "r.md"
    earlier = Path(holdwater.audit_report(audit.id, path).path).read_text()
    script = (
        "import os, sys, holdwater; from holdwater.servers.audit.report import writing;"
        f"{step} = lambda *_: os._exit(9); holdwater.audit_report(*sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", script, audit.id, path]).returncode == 9
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == earlier


def test_without_unnamed_files_an_abandoned_draft_goes_at_the_next_report(project, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_write_unnamed", lambda *_: os.close(-1))
    (tmp_path / ".holdwater-0.part").touch()
    os.utime(tmp_path / ".holdwater-0.part", (0, 0))
    holdwater.audit_report(project().id, tmp_path / "r.md")
    assert [each.name for each in tmp_path.iterdir()] == ["r.md"]


def test_a_folder_gets_a_file_named_for_the_audit(project, tmp_path):
    audit = project()
    assert holdwater.audit_report(audit.id, tmp_path, format="json").path == str(tmp_path / f"{audit.id}.json")
    assert holdwater.audit_report(audit.id, f"{tmp_path}/new/").path == str(tmp_path / "new" / f"{audit.id}.html")


@pytest.mark.parametrize(
    ("path", "form", "cause"),
    [
        ("conftest.py", None, "no name for a report"),
        ("r.html", "json", "End it with .json"),
        ("file/r.html", None, "cannot be written"),
        ("pipe.html", None, "is not a holdwater report"),
        ("x" * 300 + ".html", None, "cannot be written"),
    ],
)
def test_a_bad_path_is_named_and_logs_nothing(project, tmp_path, path, form, cause):
    audit = project()
    (tmp_path / "file").write_text("")
    os.mkfifo(tmp_path / "pipe.html")
    with pytest.raises(holdwater.InputError, match=f"^path: .*{cause}"):
        holdwater.audit_report(audit.id, tmp_path / path, format=form)
    assert len(store.load(audit.id).events) == 1


def test_a_failure_midway_leaves_the_earlier_report_whole(project, tmp_path, monkeypatch):
    audit, path = project(), tmp_path / "r.html"
    earlier = Path(holdwater.audit_report(audit.id, path).path).read_text()
    monkeypatch.setattr(page, "report_page", lambda *_: 1 / 0)
    with pytest.raises(holdwater.ToolCrashError):
        holdwater.audit_report(audit.id, path)
    assert path.read_text() == earlier
    assert list(tmp_path.iterdir()) == [path]


def test_json_holds_the_verdict_and_each_result(project):
    audit = project()
    window = audit.window()
    document = json.loads(Path(holdwater.audit_report(audit.id, format="json").path).read_text())
    assert document["log_head"] == store.load(audit.id).head
    assert document["evidence"][0]["result"]["effective_months"] == window.effective_months == 20
    assert list(document.items())[-1] == ("disclaimer", DISCLAIMER)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_hostile_text_stays_text_in_markdown(full, hostile, lang):
    text = Path(holdwater.audit_report(full(hostile).id, format="markdown", lang=lang).path).read_text()
    marker, audit_id, *blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    spans = [span for block in blocks for span in block.children or ()]
    assert marker.content == "<!-- holdwater report -->\n"
    assert not {token.type for token in blocks + spans} & {"html_block", "html_inline", "link_open", "image"}
    assert audit_id.content.startswith("<!-- audit a")
    assert [token.info for token in blocks if token.type == "fence"] == ["diff", "sh"]
    assert sum(hostile in span.content for span in spans) >= 4


def test_markdown_in_chinese(project):
    audit = project(trials=2)
    audit.window()
    audit.claim("论断")
    text = Path(holdwater.audit_report(audit.id, format="markdown", lang="zh").path).read_text()
    assert "78 个月中有 20 个月" in text
    assert "它已被复现" in text
    assert not re.search(r"\b(the|is|was|has)\b", text)


def test_the_command_prints_the_path_and_exits_by_the_verdict(project):
    audit = project()
    audit.window(cutoff="2026-01")
    done = subprocess.run([sys.executable, "-m", "holdwater", "report", audit.id, "--json"], capture_output=True)
    assert done.returncode == 1
    assert Path(json.loads(done.stdout)["path"]).read_text().startswith("<!doctype html>")
