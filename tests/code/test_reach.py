"""Today's data is followed up through providers that no import ties to their callers."""

from pathlib import Path

import pytest

import holdwater

STORE = '''"""Stock prices and accounts."""
class Store:
    def read_margins(self, code):
        return self.db.read("SELECT margin FROM financials WHERE code = ? ORDER BY end_date DESC LIMIT 4", code)
'''
BRIEF = """def describe_margins(store, code) -> str:
    return f"Margins: {store.read_margins(code)}"
"""
AGENT = "from brief import describe_margins\n# Scores a stock's price.\n"


@pytest.mark.parametrize(
    ("caller", "is_found"),
    [
        ("def decide(store, code, as_of):\n    return as_of, describe_margins(store, code)\n", True),
        ("def page(store, code):\n    return describe_margins(store, code)\n", False),
        (
            "def decide(store, code, as_of):\n    if as_of is None:\n        return describe_margins(store, code)\n",
            False,
        ),
        (
            "def job(store, code, trade_date=None):\n    trade_date = trade_date or date.today()\n"
            "    return trade_date, describe_margins(store, code)\n",
            False,
        ),
    ],
    ids=["a past moment", "no moment", "only the present", "a daily job"],
)
def test_a_query_for_the_newest_rows_is_a_finding_if_a_replay_reaches_it(tmp_path, caller, is_found):
    for name, text in {"store": STORE, "brief": BRIEF, "agent": AGENT + caller, "run": "# a backtest\n"}.items():
        (tmp_path / f"{name}.py").write_text(text)
    result = holdwater.check_path(tmp_path)
    raised = result.findings if is_found else result.questions
    assert ("store.py", 4, "LA15") in {(Path(each.file).name, each.line, each.rule) for each in raised}
