"""Each plain leak is found however it is booked, ended and housed, with names that say nothing. Its twin passes."""

from textwrap import indent

import pytest

import holdwater

LEAKS = {
    "same bar": ("c > c.rolling(20).mean()", "(c > c.rolling(20).mean()).shift(1)"),
    "lead": ("(c.shift(-1) > c).shift(1)", "(c.shift(1) < c).shift(1)"),
    "later return": ("(r.shift(-2) > 0).shift(1)", "(r.shift(2) > 0).shift(1)"),
    "centred": ("(c > c.rolling(21, center=True).mean()).shift(1)", "(c > c.rolling(21).mean()).shift(1)"),
    "whole sample": ("(c < c.mean()).shift(1)", "(c < c.expanding().mean()).shift(1)"),
}
BOOKINGS = (
    "v = u * r",
    "v = r.where(u, 0)",
    "v = r[u]",
    "v = []\nfor i in range(30, len(c)):\n    if u.iloc[i]:\n        v.append(r.iloc[i])\nv = pd.Series(v)",
)
ENDINGS = ("print(v.sum())", "print((1 + v).cumprod())", "v.cumsum().plot()")
LOAD = 'df = pd.read_csv("p.csv")\n'
HOUSES = {
    "script": lambda body: LOAD + body,
    "main": lambda body: "def main():\n" + indent(LOAD + body, "    ") + "main()\n",
    "uncalled": lambda body: "def f(df):\n" + indent(body, "    "),
    "method": lambda body: "class A:\n    def f(self):\n" + indent("df = self.df\n" + body, " " * 8),
}


@pytest.mark.parametrize("house", HOUSES)
@pytest.mark.parametrize("leak", LEAKS)
def test_no_plain_leak_passes(leak, house):
    for rest in (f"{booking}\n{ending}\n" for booking in BOOKINGS for ending in ENDINGS):
        bodies = (f'c = df["close"]\nr = c.pct_change()\nu = {position}\n{rest}' for position in LEAKS[leak])
        leaky, correct = (holdwater.check_code("import pandas as pd\n" + HOUSES[house](body)) for body in bodies)
        assert (bool(leaky.n_high + leaky.n_medium), correct.verdict) == (True, "no_findings"), rest
