"""What is not understood is listed, and keeps the check from passing."""

import json

import pytest

import holdwater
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
