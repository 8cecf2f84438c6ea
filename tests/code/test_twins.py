"""Each leak beside its correct look-alike. The cases are model-written and model-labelled."""

import re
from pathlib import Path

import pytest

import holdwater

IMPORTS = "import numpy as np\nimport pandas as pd\n"
PRICES = IMPORTS + (
    'df = pd.read_csv("prices.csv", index_col="date", parse_dates=True)\nc = df["close"]\nr = c.pct_change()\n'
)
PREAMBLES = {
    "uncalled": IMPORTS + "from functools import reduce\n",
    "learning": PRICES
    + "from sklearn.linear_model import Ridge\n"
    + "from sklearn.model_selection import train_test_split\n"
    + "from sklearn.preprocessing import StandardScaler\n"
    + 'X = pd.DataFrame({f"m{n}": c.pct_change(n) for n in (1, 5, 20)})\ny = r.shift(-1)\n',
}
CASES = [
    pytest.param(PREAMBLES.get(path.stem, PRICES) + body, id=f"{path.stem}: {name}")
    for path in sorted((Path(__file__).parent / "twins").glob("*.txt"))
    for name, body in re.findall(r"^=== (.*)\n((?:(?!===).*\n)+)", path.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize("source", CASES)
def test_exactly_the_marked_lines_are_reported(source):
    marks = (re.search(r"# ([A-Z]{2}\d\d)$", line) for line in source.splitlines())
    expected = {(number, mark[1]) for number, mark in enumerate(marks, 1) if mark}
    result = holdwater.check_code(source)
    assert {(f.line, f.rule) for f in result.findings if f.severity in ("high", "medium")} == expected
    gaps = {number for number, line in enumerate(source.splitlines(), 1) if line.endswith("# unfollowed")}
    assert (result.skipped, {gap.line for gap in result.not_followed}) == ([], gaps)
    assert (result.verdict == "no_findings") == (not expected and not gaps)
