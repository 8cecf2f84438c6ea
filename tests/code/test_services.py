"""The clock, queries, providers and helpers. The cases are model-written and model-labelled.

In `services`, `# LA15` marks a finding and `# ?LA15` a question. No other line may have either.
"""

import re
from pathlib import Path

import pytest

import holdwater

PREAMBLE = '"""A backtest on stock prices."""\nimport numpy as np\nimport pandas as pd\n'
TEXT = "".join(path.read_text().partition("\n")[2] for path in sorted(Path(__file__).parent.glob("services/*.txt")))
CASES = {name: PREAMBLE + body for name, body in re.findall(r"^=== (.*)\n((?:(?!===).*\n)+)", TEXT, re.MULTILINE)}


@pytest.mark.parametrize("name", CASES)
def test_exactly_the_marked_lines_are_found_or_asked_about(name):
    marks = (re.search(r"# (\??[A-Z]{2}\d\d)$", line) for line in CASES[name].splitlines())
    result = holdwater.check_code(CASES[name])
    found = {(f.line, f.rule) for f in result.findings if f.severity in ("high", "medium")}
    asked = {(each.line, "?" + each.rule) for each in result.questions if not each.is_routine}
    assert found | asked == {(number, mark[1]) for number, mark in enumerate(marks, 1) if mark}
    assert (result.status == "passed") == (not found and not result.not_followed)


def test_the_verdict_prints_the_questions(tmp_path):
    (tmp_path / "a.py").write_text(CASES["the bar at a moment"])
    audit_id = holdwater.start_audit(subject="s", project_dir=str(tmp_path)).audit_id
    assert holdwater.check_path(tmp_path, audit_id=audit_id).audit.check_status == "passed"
    (question,) = holdwater.audit_verdict(audit_id).questions
    assert "a.py:5" in question
    assert "stamped" in question


def test_a_last_row_is_traced_through_other_files(tmp_path):
    (tmp_path / "inner.py").write_text("def last(x):\n    return x['atr'].iloc[-1]\n")
    (tmp_path / "sizing.py").write_text("from inner import last\ndef size(table):\n    return 1 / last(table)\n")
    loop = CASES["the whole table, in a loop over dates"].partition("def run")[2]
    (tmp_path / "run.py").write_text(PREAMBLE + "from sizing import size\ndef run" + loop)
    assert [(Path(f.file).name, f.line, f.rule) for f in holdwater.check_path(tmp_path).findings] == [
        ("run.py", 8, "LA09")
    ]


def test_syntax_of_a_newer_python_is_read():
    newer = 'type Pair[T] = tuple[T, T]\ndef show[T](x: T):\n    print(f"{x["a"]:>4} {"\\n".join(x)} {{}}")\n'
    result = holdwater.check_code(CASES["the nearest row"].replace("def row_for", newer + "def row_for"))
    assert ([f.line for f in result.findings], result.skipped) == ([8], [])


def test_a_second_check_follows_only_what_an_edit_touches(tmp_path, monkeypatch):
    from holdwater.servers.code.analyser.review import cache, report

    monkeypatch.setattr(cache, "SMALLEST_WORTH_KEEPING", 0)
    folder = tmp_path / "project"
    folder.mkdir()
    main = "from ops import lag\nc = pd.read_csv('p.csv')['close']\nprint(((lag(c) > c).shift() * c.diff()).sum())\n"
    for name, text in {
        "main": PREAMBLE + main,
        "ops": "def lag(x):\n    return x.shift(2)\n",
        "other": "x = 1\n",
    }.items():
        (folder / f"{name}.py").write_text(text)
    assert holdwater.check_path(folder).n_high == 0
    followed, follow = set(), report.follow
    monkeypatch.setattr(report, "follow", lambda project, path: followed.add(Path(path).stem) or follow(project, path))
    (folder / "ops.py").write_text("def lag(x):\n    return x.shift(-1)\n")
    assert (holdwater.check_path(folder).n_high, followed) == (1, {"main", "ops"})


@pytest.mark.parametrize(
    ("name", "text", "is_skipped"),
    [
        ("a.pine", '//@version=5\nindicator("x")\nplot(ta.sma(close, 9))\n', False),
        ("a.pine", '//@version=5\nindicator("x")\nalertcondition(close > open)\n', True),
        ("a.qmd", "```{python}\npnl = held * close.pct_change()\n```\n", True),
        ("a.qmd", "# Notes on the backtest\n", False),
    ],
)
def test_a_file_that_is_not_python_is_listed_only_if_it_can_decide_trades(tmp_path, name, text, is_skipped):
    (tmp_path / name).write_text(text)
    (tmp_path / "b.py").write_text("x = 1\n")
    assert (holdwater.check_path(tmp_path).verdict == "not_checked") == is_skipped


def test_a_kept_review_is_dropped_when_a_summary_that_it_rests_on_changes(tmp_path, monkeypatch):
    from holdwater.servers.code.analyser.review import cache

    monkeypatch.setattr(cache, "SMALLEST_WORTH_KEEPING", 0)
    folder = tmp_path / "project"
    folder.mkdir()
    tool = "from middle import figures\ndef brief(name, as_of):\n    return as_of, figures(name)\n"
    (folder / "a_tool.py").write_text(PREAMBLE + tool)
    (folder / "middle.py").write_text("from source import read\ndef figures(name):\n    return read(name)\n")
    (folder / "source.py").write_text("def read(name):\n    return len(name)\n")
    assert holdwater.check_path(folder).n_medium == 0
    (folder / "source.py").write_text("import yfinance as yf\ndef read(name):\n    return yf.Ticker(name).info\n")
    assert "a_tool.py" in {Path(each.file).name for each in holdwater.check_path(folder).findings}
