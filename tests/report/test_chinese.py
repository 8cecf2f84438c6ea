"""Reports asked for in Chinese after the evidence was recorded in English."""

import json
import re
from pathlib import Path

import pytest
from lxml import html

import holdwater
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry

# Two words in a row, or one that only a sentence would hold. Names such as audit_returns and AAA are neither.
ENGLISH = re.compile(r"(?<![\w./-])([A-Za-z][a-z]+,? [a-z]{2,}|the|is|of|at|by|was|and|not)(?![\w/=-])", re.ASCII)
# What the sample audits' user wrote, and what Python said of their script.
THEIRS = re.compile(
    r"Earnings drift, large caps|Lookback sweep|A beat becomes a miss|Tickers renamed|900 was a slip for 9"
    r"|Bob's \$5 idea|first, main|second, new|No such file or directory"
    r"|The strategy has a Sharpe ratio of 1.3 after costs|daily, net of 5 bps|python run.py|git commit|`[^`]*`"
)
SITUATIONS = ["leak", "finding", "incomplete", "crash", "search", "adaptive", "stale", "pass", "diverged"]
PROSE = "//body//text()[not(ancestor::code or ancestor::pre or ancestor::*[@class='recorded'])]"


def english_in(texts):
    return [text.strip() for text in texts if ENGLISH.search(THEIRS.sub("", text))]


def page(audit_id, lang="zh"):
    return html.fromstring(Path(holdwater.audit_report(audit_id, lang=lang).path).read_text(encoding="utf-8"))


def strings(value):
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in strings(each)]
    return [value] if isinstance(value, str) else []


def verdict(audit_id):
    return strings(holdwater.audit_verdict(audit_id, lang="zh").model_dump(mode="json"))


def assert_is_chinese(audit_id):
    chinese = page(audit_id)
    assert not chinese.xpath("//body//span[@lang='en']/text()")
    assert not english_in(chinese.xpath(PROSE))
    assert not english_in(verdict(audit_id))
    assert len(english_in(page(audit_id, "en").xpath(PROSE))) > 10


@pytest.mark.parametrize("name", SITUATIONS)
def test_no_sentence_of_ours_is_left_in_english(situation, name):
    assert_is_chinese(situation(name)[0])


def test_every_kind_of_evidence_is_in_chinese(full):
    assert_is_chinese(full().id)


def test_an_audit_is_as_chinese_after_it_has_travelled(full, tmp_path, monkeypatch):
    project = full()
    before = holdwater.audit_verdict(project.id, lang="zh")
    holdwater.export_audit(project.id, tmp_path / "audit.json")
    monkeypatch.setenv("HOLDWATER_HOME", str(tmp_path / "elsewhere"))
    holdwater.import_audit(tmp_path / "audit.json", project.folder, before.log_head)
    assert holdwater.audit_verdict(project.id, lang="zh").checks == before.checks
    assert not english_in(check.reason for check in before.checks)


def test_a_json_report_holds_plain_strings(full):
    text = Path(holdwater.audit_report(full().id, format="json", lang="zh").path).read_text(encoding="utf-8")
    assert "$message" not in text
    assert all(isinstance(each["result"]["summary"], str) for each in json.loads(text)["evidence"])


def test_a_released_audit_shows_the_english_that_it_holds(situation):
    audit_id, _ = situation("released")
    audit = Audit.open(audit_id)
    held = {entry.evidence.reason for entry in audit.log.of(Entry)}
    said = holdwater.audit_verdict(audit_id, lang="zh")
    shown = [reason for reason in held if any(reason in check.reason for check in said.checks)]
    assert shown
    assert said.caveats[-1] == "部分句子没有译文，保留了英文原文。"
    marked = " ".join(each.text_content() for each in page(audit_id).xpath("//body//span[@lang='en']"))
    assert any(reason in marked for reason in shown)
