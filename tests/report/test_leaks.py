"""Each leak with its code and its proof."""

import json
import sys
from pathlib import Path

from lxml import html

import holdwater


def leaks(audit, section="code", lang="en"):
    page = html.fromstring(Path(holdwater.audit_report(audit.id, lang=lang).path).read_text())
    return page, page.get_element_by_id(section).find_class("leak")


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def marked(leak):
    return words(leak.find_class("marked")[0])


def test_a_finding_is_shown_on_its_line_and_then_with_its_proof(project):
    audit = project()
    script = audit.leaky_script()
    holdwater.check_path(script, audit_id=audit.id)
    _, (found, *_) = leaks(audit)
    assert marked(found) == "4 rising = close.shift(-1) > close # tomorrow's close"
    assert "6 strategy = position * close.pct_change()" in words(found)
    assert "proved" not in words(found)

    proof = holdwater.probe_backtest(script, python=sys.executable, audit_id=audit.id).findings[0].proof
    assert "proved by the probe" in words(leaks(audit)[1][0])
    page, (proved, *_) = leaks(audit, "probe")
    assert marked(proved) == marked(found)
    assert f"As written {proof.as_written} With the future changed {proof.with_future_changed}" in words(proved)
    assert f"Data changed from {proof.cut}" in words(proved)
    assert page.xpath("//main/section/@id")[2:4] == ["code", "probe"]
    assert not leaks(audit, lang="zh")[0].get_element_by_id("checks").xpath(".//*[@lang='en']/text()")


def test_an_edited_file_is_not_shown_under_the_old_finding(project):
    audit = project()
    holdwater.check_path(audit.leaky_script(), audit_id=audit.id)
    audit.leaky_script("written afterwards")
    page, found = leaks(audit)
    assert not found
    assert "no longer counts" in words(page.get_element_by_id("code"))
    assert "written afterwards" not in words(page)


def test_pasted_source_and_notebook_cells_are_shown_too(project, tmp_path):
    audit = project("Pasted")
    lines = Path(audit.leaky_script()).read_text().splitlines(keepends=True)
    holdwater.check_code("".join(lines), audit_id=audit.id)
    assert "4 rising = close.shift(-1) > close" in words(leaks(audit)[1][0])

    audit = project("Notebook")
    cells = [{"cell_type": "code", "source": part} for part in (lines[:3], lines[3:])]
    (tmp_path / "study.ipynb").write_text(json.dumps({"cells": cells, "nbformat": 4}))
    holdwater.check_path(tmp_path / "study.ipynb", audit_id=audit.id)
    (found, *_) = leaks(audit)[1]
    assert "study.ipynb cell 1, line 1" in words(found)
    assert marked(found).startswith("1 rising = close.shift(-1)")


def test_ignored_findings_and_skipped_files_are_named(project, tmp_path):
    audit = project()
    audit.leaky_script("holdwater: ignore <b>known</b> a day early")
    (tmp_path / "broken.py").write_text("def (")
    holdwater.check_path(tmp_path, audit_id=audit.id)
    page, _ = leaks(audit)
    assert "<b>known</b> a day early" in words(page.get_element_by_id("withdrawn"))
    assert "Files that were not checked broken.py" in words(page.get_element_by_id("code"))


def test_characters_that_reorder_code_are_left_out(project):
    audit = project()
    holdwater.check_path(audit.leaky_script("safe \u202e efasnu"), audit_id=audit.id)
    page, (found, *_) = leaks(audit)
    assert "efasnu" in marked(found)
    assert "\u202e" not in words(page)
