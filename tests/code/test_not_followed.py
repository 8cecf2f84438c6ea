"""What is not understood is listed, and keeps the check from passing."""

import json
from pathlib import Path

import pytest

import holdwater
from holdwater.servers.code.analyser.review import cache, report
from holdwater.servers.code.sarif import to_sarif

START = 'import numpy as np\nimport pandas as pd\ndf = pd.read_csv("p.csv")\nc = df["close"]\nr = c.pct_change()\n'
TRADED = "\nprint(((m > c).shift() * r).sum())\n"
PINE = 'strategy("peek")\nd = request.security(syminfo.tickerid, "D", close, lookahead=barmerge.lookahead_on)\n'


@pytest.mark.parametrize(
    "body",
    [
        "import other\nm = other.smooth(c) + " + " + ".join(f'df["f{n}"]' for n in range(30)),
        "import other\nm = other.draw_path(c)",
        "from other import *\nm = smooth(c)",
        "m = np.unwrap(c)",
        "import scipy.signal\nm = scipy.signal.spline_filter(c)",
        "import pandas_ta\nm = pandas_ta.never_heard_of(c)",
        "".join(f'df["c{n}"] = c\n' for n in range(1001)) + "m = c.shift()",
    ],
    ids=["many columns", "named like a chart", "star import", "numpy", "scipy", "indicator", "cap on columns"],
)
def test_a_decision_that_was_not_followed(body):
    result = holdwater.check_code(START + body + TRADED)
    assert (result.verdict, result.n_not_followed) == ("not_checked", 1)


@pytest.mark.parametrize(
    "source",
    [
        "from engine import Base\nclass S(Base):\n    def go(self):\n        self.buy(self.price('A'))\n",
        "from zipline.api import order\ndef go(context, data):\n    order('A', data.current('A', 'price'))\n",
    ],
)
def test_an_engine_that_is_not_known(source):
    (gap,) = holdwater.check_code(source).not_followed
    assert "engine" in gap.reason


def test_a_helper_in_another_file_is_followed_on_every_call(tmp_path):
    (tmp_path / "util.py").write_text("def lag(x, n=1):\n    return x.shift(n)\n")
    start = "from util import lag\ndef run(df):\n    r = df['close'].pct_change()\n" + "    a = lag(r)\n" * 30
    for periods, verdict in ((1, "no_findings"), (-1, "leaks_found")):
        (tmp_path / "main.py").write_text(start + f"    pnl = lag(r > 0, {periods}) * r\n    return pnl.sum()\n")
        assert holdwater.check_path(tmp_path).verdict == verdict


def test_pine_is_not_read(tmp_path):
    assert holdwater.check_code(PINE).verdict == "not_checked"
    (tmp_path / "peek.pine").write_text(PINE)
    (tmp_path / "a.py").write_text("x = 1\n")
    result = holdwater.check_path(tmp_path)
    assert (result.verdict, ["Pine" in gap.reason for gap in result.skipped]) == ("not_checked", [True])


def test_the_spacing_of_a_data_file_is_read(tmp_path):
    weekly = 'm = c.resample("W-FRI").last().reindex(c.index, method="ffill")'
    (tmp_path / "a.py").write_text(START + weekly + TRADED)
    for stamp, verdict in (("2024-01-0{}", "no_findings"), ("2024-01-02 0{}:00:00", "leaks_found")):
        (tmp_path / "p.csv").write_text("date,close\n" + "".join(f"{stamp.format(n)},1\n" for n in range(1, 6)))
        assert holdwater.check_path(tmp_path).verdict == verdict


def test_sarif_keeps_to_what_github_reads(tmp_path):
    leaky = START + "m = c.shift(-2){}" + TRADED
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": [{"cell_type": "code", "source": leaky.format("")}]}))
    (tmp_path / "b.py").write_text(leaky.format("  # holdwater: ignore[LA01] newest first"))

    def results():
        return [
            each for each in to_sarif(holdwater.check_path(tmp_path))["runs"][0]["results"] if each["ruleId"] == "LA01"
        ]

    found, ignored = results()
    assert found["locations"][0]["physicalLocation"]["region"]["startLine"] == 1
    assert (found["level"], ignored["level"]) == ("error", "note")
    (tmp_path / "b.py").write_text("\n\n" + (tmp_path / "b.py").read_text())
    assert results()[1]["partialFingerprints"] == ignored["partialFingerprints"] != found["partialFingerprints"]


@pytest.mark.parametrize(
    ("name", "content", "reader"),
    [
        ("a.yaml", "lag: {}", "yaml.safe_load"),
        ("a.json", '{{"lag": {}}}', "json.load"),
        ("a.toml", "lag = {}", "tomllib.load"),
    ],
)
def test_a_settings_file_is_read(tmp_path, name, content, reader):
    load = (
        f'import json, pathlib, tomllib, yaml\nlag = {reader}(open(pathlib.Path("config") / "{name}", "rb"))["lag"]\n'
    )
    (tmp_path / "a.py").write_text(START + load + "print((np.sign(r).shift(lag) * r).sum())\n")
    (tmp_path / "config").mkdir()
    for lag, verdict in ((1, "no_findings"), (0, "leaks_found")):
        (tmp_path / "config" / name).write_text(content.format(lag))
        assert holdwater.check_path(tmp_path).verdict == verdict


def test_settings_that_expand_without_end_are_left_unread(tmp_path):
    (tmp_path / "a.py").write_text('import yaml\nprint(yaml.safe_load(open("a.yaml")))\n')
    levels = "".join(f"n{n + 1}: &n{n + 1} [{f'*n{n}, ' * 9}]\n" for n in range(20))
    (tmp_path / "a.yaml").write_text("n0: &n0 [1]\n" + levels)
    assert holdwater.check_path(tmp_path).verdict == "no_findings"


def test_the_order_of_a_data_file_is_read(tmp_path):
    (tmp_path / "p.csv").write_text("date,close\n" + "".join(f"2024-01-0{n},1\n" for n in range(9, 0, -1)))
    for ordering, verdict in (("", "leaks_found"), ('.sort_values("date")', "no_findings"), ("[::-1]", "no_findings")):
        (tmp_path / "a.py").write_text(
            START.replace('.csv")', '.csv")' + ordering) + "m = c.rolling(5).mean()" + TRADED
        )
        assert holdwater.check_path(tmp_path).verdict == verdict


def test_a_module_that_is_imported_only_to_register_its_functions(tmp_path):
    (tmp_path / "table.py").write_text("RULES = []\ndef add(rule):\n    RULES.append(rule)\n    return rule\n")
    (tmp_path / "rules.py").write_text("from table import add\n@add\ndef rising(r):\n    return r > 0\n")
    loop = "import rules\nfrom table import RULES\nfor rule in RULES:\n    print((rule(r) * r).sum())\n"
    (tmp_path / "a.py").write_text(START + loop)
    assert holdwater.check_path(tmp_path).verdict == "leaks_found"


def test_the_names_of_a_folder_and_of_a_test_hide_nothing(tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "prices.py").write_text(
        START + "def returns():\n    return pd.read_csv('p.csv').close.pct_change()\n"
    )
    test = "def test_it():\n    r = returns()\n    pnl = (r > 0) * r\n    assert pnl.sum()\n    print(pnl.sum())\n"
    (tmp_path / "build" / "a.py").write_text("from prices import returns\n" + test)
    assert holdwater.check_path(tmp_path).verdict == "leaks_found"


@pytest.mark.parametrize(("lag", "verdict"), [(1, "no_findings"), (0, "leaks_found")])
def test_what_a_large_folder_puts_off_is_taken_up_before_it_passes(tmp_path, lag, verdict):
    for n in range(200):
        (tmp_path / f"other{n}.py").write_text("x = 1\n")
    (tmp_path / "engine.py").write_text("def run(a, b, n):\n" + "    a = +a\n" * 500 + "    return a.shift(n) * b\n")
    (tmp_path / "a.py").write_text(START + f"from engine import run\nprint(run(r > 0, r, {lag}).sum())\n")
    assert holdwater.check_path(tmp_path).verdict == verdict


@pytest.mark.parametrize("scripts", [1, 11])
def test_a_few_scripts_get_a_second_round_in_a_folder_that_fails_anyway(tmp_path, monkeypatch, scripts):
    monkeypatch.setattr(cache, "SMALLEST_WORTH_KEEPING", 0)
    for n in range(200):
        (tmp_path / f"other{n}.py").write_text("x = 1\n")
    (tmp_path / "leak.py").write_text(START + "print(((r > 0) * r).sum())\n")
    (tmp_path / "engine.py").write_text("def run(a, b, n):\n" + "    a = +a\n" * 500 + "    return a.shift(n) * b\n")
    (tmp_path / "front.py").write_text("import engine\ndef run(a, b):\n    return engine.run(a, b, 0)\n")
    for n in range(scripts):
        (tmp_path / f"s{n}.py").write_text(START + "from front import run\nprint(run(r > 0, r).sum())\n")
    result = holdwater.check_path(tmp_path)
    found = {Path(each.file).stem for each in result.findings if each.severity == "high"}
    if scripts == 1:
        assert (found, result.not_followed) == ({"leak", "engine"}, [])
    else:
        (gap,) = result.not_followed
        assert (found, Path(gap.file).stem) == ({"leak"}, "front")
        assert "the file to check is s9.py" in gap.reason
    monkeypatch.setattr(report, "follow", None)  # Every round is kept.
    assert holdwater.check_path(tmp_path) == result
