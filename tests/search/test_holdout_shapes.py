"""Scripts that are not one daily product. Expected figures come from running the script itself."""

import runpy

import pandas as pd
import pytest

import holdwater

MONTHLY = """
import pandas as pd
months = pd.read_csv("prices.csv", index_col=0, parse_dates=True).resample("ME").last()
weights = (months.pct_change(3).rank(axis=1) > 1).shift(fill_value=False) / 2
returns = (weights * months.pct_change()).sum(axis=1).iloc[4:]
print(returns.mean() / returns.std())
"""
CUT = "    earned = earned.iloc[len(earned) // 2 :]\n"
LOOP = """
import pandas as pd
bars = pd.read_csv("prices.csv", parse_dates=["date"])
cash, shares, history = 100000.0, 0, []
rows = list(bars.itertuples())
for before, last, bar in zip(rows, rows[1:], rows[2:]):
    if last.close > before.close and not shares:
        shares = int(cash / (bar.open * 1.0002))
        cash -= shares * bar.open * 1.0002
    elif last.close < before.close and shares:
        cash, shares = cash + shares * bar.open * 0.9998, 0
    history.append({"date": bar.date, "held": int(shares > 0), "equity": cash + shares * bar.close})
account = pd.DataFrame(history).set_index("date")
returns = account.equity.pct_change().dropna()
print(returns.mean() / returns.std())
"""


def opened(project, script, start):
    project.script.write_text(script)
    holdwater.seal_holdout(audit_id := project.audit(), start)
    project.attempt(audit_id)
    return holdwater.open_holdout(audit_id, costs_bps=1)


def test_a_month_that_the_seal_cuts_is_no_look_and_is_not_judged(project, monkeypatch):
    close = project.close.rename_axis("date")
    others = {"b": close.to_numpy()[::-1], "c": 1e4 / close}
    pd.DataFrame({"a": close, **others}).to_csv(project.folder / "prices.csv")
    result = opened(project, MONTHLY, "2019-01-15")
    monkeypatch.chdir(project.folder)
    traded = runpy.run_path(project.script)["weights"].diff().abs().sum(axis=1)["2019-02":]
    assert (result.looks, result.n_obs) == (1, 47)
    assert result.costs.turnover == pytest.approx(traded.mean())


def test_a_loop_that_trades_at_the_open_has_its_turnover(project, monkeypatch):
    close = project.close.rename_axis("date")
    gaps = 1 + close.pct_change().fillna(0).to_numpy()[::-1] / 5
    pd.DataFrame({"open": close.shift().bfill() * gaps, "close": close}).to_csv(project.folder / "prices.csv")
    result = opened(project, LOOP, "2019-01-01")
    monkeypatch.chdir(project.folder)
    traded = runpy.run_path(project.script)["account"].held.diff().abs()["2019":]
    assert result.costs.turnover == pytest.approx(traded.mean(), rel=0.1)


def test_a_split_by_share_is_told_as_what_was_seen(project):
    script = project.script.read_text().replace("* close.pct_change()\n", "* close.pct_change()\n" + CUT)
    (flag,) = (each for each in opened(project, script, "2021-01-01").flags if each.code == "shaped_by_the_holdout")
    # Half of 2,086 rows, and half of the 1,566 before the seal.
    whole, sealed = (f"{project.close.index[row]:%Y-%m-%d}" for row in (1043, 783))
    assert f"start on {whole} and not on {sealed}" in flag.reason
    assert "cannot tell" in flag.reason
