"""A chain with a guessed step is asked about, and `high` is kept for what holds for any caller."""

import pytest

import holdwater

PRICES = 'import numpy as np\nimport pandas as pd\ndf = pd.read_csv("p.csv", index_col=0, parse_dates=True)\n'
PRICES += 'c = df["close"]\nr = c.pct_change()\n'


@pytest.mark.parametrize(
    ("code", "rule", "words"),
    [
        ("print(r.shift(-1)[c < c.quantile(0.2)].mean())", "LA09", "stand for trades"),
        ('print((np.sign(r.at_time("16:00")).values * r.at_time("10:00")).mean())', "LA07", "part of the day"),
        ('print(((c / df["adj_factor"].iloc[-1] > 5).shift(1) * r).sum())', "LA09", "fixed level"),
        ("print(((c > c.rolling(300).mean().bfill()).shift(1) * r).iloc[20:].sum())", "LA03", "first rows"),
        ("def f(x): return (x > x.rolling(9).mean()) * x.pct_change()", "LA07", "return that it earns"),
        ('def f(d): d["v"] = np.sign(d.close.diff(9)) * d.close.pct_change()', "LA07", "return that it earns"),
    ],
)
def test_a_leak_that_rests_on_a_guess_is_asked_about(code, rule, words):
    result = holdwater.check_code(PRICES + code)
    assert not result.n_high and not result.n_medium
    assert any((each.rule, each.line) == (rule, 6) and words in each.question for each in result.questions)


def test_a_statistic_is_high_only_where_the_rows_are_seen_to_be_the_whole_sample():
    function = "def run(bars):\n    c = bars['close']\n    held = (c < c.mean()).shift(1)\n"
    function += "    pnl = held * c.pct_change()\n    return pnl.cumsum()\n"
    alone, called = holdwater.check_code(function), holdwater.check_code(PRICES + function + "print(run(df))")
    assert [each.severity for each in alone.findings if each.rule == "LA09"] == ["medium"]
    assert [each.severity for each in called.findings if each.rule == "LA09"] == ["high"]


def test_a_decision_that_is_lost_among_a_loops_branches_cannot_pass():
    steps = "".join(f"    s{n + 1} = s{n} * 0.9\n" for n in range(8))
    loop = "cash = held = 0\nfor i in range(1, len(df)):\n    s0 = c.iloc[i] - c.iloc[i - 1]\n" + steps
    loop += "    if s8 > 0 and not held:\n        held, paid = 1, df['open'].iloc[FILL]\n"
    loop += "    elif held:\n        held, cash = 0, cash + c.iloc[i] - paid\nprint(cash)\n"
    early, late = (holdwater.check_code(PRICES + loop.replace("FILL", bar)) for bar in ("i", "i + 1"))
    assert (early.verdict, len(early.not_followed)) == ("not_checked", 1)
    assert late.verdict == "no_findings"


def test_a_plain_position_is_high_though_its_returns_are_only_saved():
    result = holdwater.check_code(PRICES + "held = c > c.rolling(200).mean()\n(held * r).to_csv('returns.csv')\n")
    assert [(each.rule, each.severity) for each in result.findings if each.rule != "CO01"] == [("LA07", "high")]


@pytest.mark.parametrize(
    ("gain", "loss"), [("out.append(a / o[i] - 1)", "out.append(b / o[i] - 1)"), ("cash += 2 * unit", "cash -= unit")]
)
def test_the_gain_is_tested_before_the_loss(gain, loss):
    start = "h, l, o, out, cash, unit = df['high'].values, df['low'].values, df['open'].values, [], 0, 5\n"
    start += "for i in range(len(df)):\n    a, b = o[i] * 1.02, o[i] * 0.99\n"
    arms = [f"if h[i] >= a:\n        {gain}\n", f"if l[i] <= b:\n        {loss}\n"]
    for (first, second), is_asked in ((arms, True), (arms[::-1], False)):
        result = holdwater.check_code(f"{PRICES}{start}    {first}    el{second}print(sum(out), cash)\n")
        assert any("came first" in each.question for each in result.questions) == is_asked


def test_picked_returns_are_averaged_in_main():
    main = "def main():\n    print(r[c > c.rolling(20).mean()].mean())\nmain()\n"
    assert holdwater.check_code(PRICES + main).verdict == "leaks_found"


@pytest.mark.parametrize(("use", "is_found"), [("s.to_csv('s.csv')", True), ("print((s.shift(3) * r).sum())", False)])
def test_another_profit_does_not_clear_a_helper(tmp_path, use, is_found):
    (tmp_path / "helper.py").write_text("def f(df):\n    signal = df.close.shift(-2) > df.close\n    return signal\n")
    script = f"from helper import f\nprint(((r > 0).shift() * r).sum())\ns = f(df)\n{use}\n"
    (tmp_path / "main.py").write_text(PRICES + script)
    assert (holdwater.check_path(tmp_path).verdict != "no_findings") == is_found
