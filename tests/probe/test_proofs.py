"""Each leak beside a correct look-alike."""

import json
import sys

import pandas as pd
import pytest

import holdwater


def test_a_proof_gives_the_line_the_date_and_both_values(probe, proven, bars):
    result = probe("""
        label = df.close.shift(-5) / df.close - 1
        df["smooth"] = df.close.rolling(7, center=True).mean()
        position = np.sign(df.smooth.diff()).shift(1)
        print((position * df.close.pct_change()).sum(), label.mean())
    """)
    assert proven(result) == ("PR01", 'df["smooth"] = df.close.rolling(7, center=True).mean()')
    proof = result.findings[0].proof
    assert proof.reads_ahead_bars == 3  # Half of a window of seven.
    assert bars.index.get_loc(proof.cut) - bars.index.get_loc(proof.date) == 3
    assert float(proof.as_written) == pytest.approx(bars.close.rolling(7, center=True).mean()[proof.date])
    assert proof.with_future_changed != proof.as_written
    assert proof.path == ["main.py:4", "main.py:5", "main.py:6"]


def test_same_bar_gives_the_sharpe_as_written_and_lagged(probe, proven, bars):
    result = probe("""
        signal = (df.close > df.close.rolling(10).mean()) * 1.0
        print((signal * df.close.pct_change()).sum())
    """)
    assert proven(result) == ("LA07", "print((signal * df.close.pct_change()).sum())")
    signal, returns = (bars.close > bars.close.rolling(10).mean()) * 1.0, bars.close.pct_change()
    for held, reported in ((signal, result.sharpe_as_written), (signal.shift(1), result.sharpe_lagged)):
        profits = (held * returns).dropna()
        assert reported == pytest.approx(profits.mean() / profits.std() * 261**0.5, abs=0.03)


def test_features_labels_benchmarks_and_discarded_rows_are_no_leak(probe):
    result = probe("""
        ret = df.close.pct_change()
        flow = (ret * df.volume).rolling(5).sum()
        scale = flow.iloc[:150].std()
        position = (flow / scale).clip(-1, 1)
        pnl = (position * ret.shift(-1)).iloc[150:]
        oracle = np.sign(ret) * ret
        print(pnl.sum(), oracle.sum(), ret[ret < 0].std())
    """)
    assert result.verdict == "no_leak_found", result.summary
    assert ("PR06", 8) in [(each.rule, each.line) for each in result.findings]


def test_a_statistic_of_the_whole_sample_in_bare_numpy(probe, proven):
    source = """
        import numpy as np
        close = np.loadtxt("prices.csv", delimiter=",", skiprows=1, usecols=4)
        middle = np.median(close)
        side = np.where(close < middle, 1.0, -1.0)
        print(side[:-1] @ np.diff(close))
    """
    assert proven(probe(source, load=False)) == ("PR02", "middle = np.median(close)")


FILLS = """
    import csv
    bars = [{key: float(row[key]) for key in ("open", "close")} for row in csv.DictReader(open("prices.csv"))]
    cash, shares = 1000.0, 0.0
    for at in range(5, len(bars)):
        rising = bars[at - LAG]["close"] > bars[at - LAG - 3]["close"]
        if rising and not shares:
            shares, cash = cash / bars[at]["open"], 0.0
        elif shares and not rising:
            shares, cash = 0.0, shares * bars[at]["open"]
    print(f"{cash + shares * bars[-1]['close']:.0f}")
"""


def test_a_fill_at_the_open_of_the_deciding_bar(probe, proven):
    rule, line = proven(probe(FILLS.replace("LAG", "0"), load=False))
    assert rule == "LA07" and '["open"]' in line
    assert probe(FILLS.replace("LAG", "1"), load=False).verdict == "no_leak_found"


def test_a_stop_or_limit_may_answer_to_the_bar_itself(probe):
    result = probe("""
        before = df.close.shift(1)
        held = (before > before.rolling(5).mean()) * 1.0
        stopped = df.low < before * 0.99
        limit = before * 0.997
        bought = (df.low < limit) * (df.close / np.minimum(limit, df.open) - 1)
        print((held * ~stopped * df.close.pct_change() - 0.01 * held * stopped).sum(), bought.sum())
    """)
    assert result.verdict == "no_leak_found", result.summary


ENGINE = """
    from backtesting import Backtest, Strategy
    df = df.rename(columns=str.title)
    df["Trend"] = df.Close.diff(3).shift(SHIFT)
    class Follow(Strategy):
        def init(self): pass
        def next(self):
            if self.data.Trend[-1] > 0 and not self.position:
                self.buy(size=1)
            elif self.data.Trend[-1] < 0:
                self.position.close()
    print(Backtest(df, Follow).run()["Return [%]"])
"""


def test_orders_are_judged_and_fills_are_not(probe, proven):
    assert proven(probe(ENGINE.replace("SHIFT", "-1")))[1] == 'df["Trend"] = df.Close.diff(3).shift(-1)'
    assert probe(ENGINE.replace("SHIFT", "0")).verdict == "no_leak_found"


def test_survivors(probe, proven):
    result = probe("""
        prices = pd.read_csv("wide.csv", index_col="date", parse_dates=True)
        prices = prices.dropna(axis=1)
        weights = (prices.pct_change(10).rank(axis=1) <= 2).shift(1) / 2
        print((weights * prices.pct_change()).sum().sum())
    """)
    assert proven(result) == ("SB01", "prices = prices.dropna(axis=1)")


def test_a_figure_is_future_until_it_is_published(probe, proven, project):
    months = pd.date_range("2020-12-31", periods=15, freq="ME")
    macro = {"month": months, "released": months + pd.Timedelta(days=20), "cpi": [1.5, 3.5, 3.1, 1.2, 2.9] * 3}
    pd.DataFrame(macro).to_csv(project / "macro.csv", index=False)
    source = """
        macro = pd.read_csv("macro.csv", parse_dates=["month", "released"])
        cpi = macro.set_index("KEY").cpi.reindex(df.index, method="ffill")
        print(((cpi < 2.5).shift(1) * df.close.pct_change()).sum())
    """
    assert "reindex" in proven(probe(source.replace("KEY", "month")))[1]
    assert "Figures used before their publication." in probe(source.replace("KEY", "released")).covered


def test_the_best_of_a_sweep_is_counted_and_proven(probe, proven):
    source = """
        import numpy as np
        close = np.loadtxt("prices.csv", delimiter=",", skiprows=1, usecols=4)
        returns = close[41:] / close[40:-1] - 1
        scores = {n: (np.sign(close[40:-1] - close[40 - n : -1 - n]) * returns).mean() for n in (1, 2, 4, 8, 16, 32)}
        best = max(scores, key=scores.get)
        print(best, scores[best])
    """
    result = probe(source, load=False)
    assert proven(result) == ("LA11", "best = max(scores, key=scores.get)")
    assert result.variants == 6


def test_polars_names_the_column_in_a_chain(probe, proven):
    source = """
        import polars as pl
        out = (
            pl.scan_csv("prices.csv", try_parse_dates=True)
            .with_columns(
                ret=pl.col("close").pct_change(),
                ahead=pl.col("close").pct_change().shift(-2),
            )
            .with_columns(position=pl.col("ahead").sign().shift(1))
            .with_columns(pnl=pl.col("position") * pl.col("ret"))
            .collect()
        )
        out.write_csv("out.csv")
    """
    assert proven(probe(source, load=False))[1].startswith("ahead=")


def test_a_notebook_with_magics_and_a_helper_module(project, loop):
    (project / "helper.py").write_text("def later(values):\n    return values[2:] + values[-2:]\n")
    first = "%matplotlib inline\nfrom helper import later"
    second = loop.replace("total = 0.0", "total, seen = 0.0, later(closes)").replace("if closes[", "if seen[")
    cells = [
        {"cell_type": kind, "source": text} for kind, text in (("markdown", "#"), ("code", first), ("code", second))
    ]
    (project / "main.ipynb").write_text(json.dumps({"cells": cells}))
    finding = holdwater.probe_backtest(project / "main.ipynb", python=sys.executable).findings[0]
    assert (finding.file, finding.line) == (str(project / "helper.py"), 2)
    assert finding.proof.path[-1].startswith("main.ipynb cell 2:")


def test_start_dependence_is_no_leak(probe, loop):
    result = probe(loop.replace("total += side", "total += side * at"), load=False)
    assert result.verdict == "no_leak_found"
    assert [(each.rule, each.severity) for each in result.findings] == [("PR04", "possible")]
    assert abs(result.noise_t) < 3


def test_shares_times_the_open(probe, proven):
    result = probe("""
        shares = 100 * (df.close > df.close.rolling(15).mean())
        cash = 1e5 - (shares.diff().fillna(0) * df.open).cumsum()
        print(round((cash + shares * df.close).iloc[-1]))
    """)
    assert proven(result) == ("LA07", "cash = 1e5 - (shares.diff().fillna(0) * df.open).cumsum()")


def test_a_basket_picked_by_label(probe, proven):
    result = probe("""
        returns = pd.read_csv("wide.csv", index_col="date", parse_dates=True).pct_change()
        score = returns.rolling(7, center=True).mean()
        earned = [returns.iloc[at + 1][score.iloc[at].nlargest(2).index].mean() for at in range(5, 310, 4)]
        print(np.mean(earned))
    """)
    assert proven(result)[1] == "score = returns.rolling(7, center=True).mean()"


def test_a_month_written_onto_its_days_is_no_stop(probe, proven):
    result = probe("""
        month = df.groupby(df.index.to_period("M")).close
        last = month.transform("last")
        print(((last > month.transform("first")).astype(float).shift(1) * df.close.pct_change()).sum())
    """)
    assert proven(result)[1] == 'last = month.transform("last")'


def test_a_benchmark_scaled_for_the_report_is_no_leak_but_a_faint_one_is_noted(probe):
    result = probe("""
        level = (df.close - df.close.mean()) / df.close.std()
        market = df.close.pct_change()
        strategy = np.sign(level.diff(5)).shift(1) * market
        print(strategy.sum(), (market * strategy.std()).sum(), market[strategy < 0].mean())
    """)
    assert result.verdict == "no_leak_found", result.summary
    assert [(each.rule, each.line) for each in result.findings] == [("PR05", 3)]
    assert not any(each.startswith("Statistics") for each in result.covered)


@pytest.mark.parametrize(
    "draw", ["pos * rng.permutation(ret)", "rng.permutation(pos) * ret", "pos * rng.choice(ret, len(ret))"]
)
@pytest.mark.parametrize(("lag", "verdict"), [(1, "no_leak_found"), (0, "leak_proven")])
def test_a_permutation_test_is_no_strategy_and_hides_none(probe, draw, lag, verdict):
    result = probe(f"""
        pos = np.sign(df.close.diff(5)).shift({lag}).fillna(0).to_numpy()
        ret, rng = df.close.pct_change().fillna(0).to_numpy(), np.random.default_rng(0)
        real = (pos * ret).sum()
        print(real, np.mean([({draw}).sum() > real for _ in range(40)]))
    """)
    assert result.verdict == verdict, result.summary


def test_a_label_is_not_blamed_for_the_fit_that_uses_it_early(probe, proven):
    result = probe("""
        feature = df.close.pct_change(3).fillna(0)
        label = (df.close.shift(-20) / df.close - 1).fillna(0)
        position = pd.Series(0.0, df.index)
        for start in range(60, 320, 10):
            slope, level = np.polyfit(feature.iloc[start - 40 : start], label.iloc[start - 40 : start], 1)
            position.iloc[start : start + 10] = slope * feature.iloc[start : start + 10] + level
        print((position.shift(1) * df.close.pct_change()).sum())
    """)
    rule, line = proven(result)
    assert rule == "PR02" and "polyfit" in line


@pytest.mark.parametrize("level", [0.99, 0.997])
def test_a_stops_constant_is_not_dated_by_a_bar_that_equals_it(probe, project, bars, level):
    """With the tighter stop, few returns run from close to close, and each is searched for."""
    coarse = bars.round(2)
    coarse.iloc[299:301, :4] = [[100.0] * 4, [100.0, 100.0, 100 * level, 100 * level]]
    coarse.to_csv(project / "prices.csv")
    result = probe(f"""
        long = (df.close > df.close.rolling(10).mean()).astype(float).shift(1)
        floor = df.close.shift(1) * {level}
        out = df.close.where(df.low > floor, np.minimum(floor, df.open))
        print((long * (out / df.close.shift(1) - 1)).sum())
    """)
    assert result.verdict == "no_leak_found", result.summary


@pytest.mark.parametrize(("lag", "verdict"), [(0, "leak_proven"), (1, "no_leak_found")])
@pytest.mark.parametrize("rounding", ["in the file", "on load"])
def test_rounded_and_repeated_prices(probe, project, bars, rounding, lag, verdict):
    source = FILLS.replace("LAG", str(lag))
    if rounding == "on load":
        source = source.replace("float(row[key])", "round(float(row[key]), 2)")
    else:
        (bars * 2).round().div(2).to_csv(project / "prices.csv")
    assert probe(source, load=False).verdict == verdict


def test_a_last_price_that_an_earlier_bar_also_had_is_no_trade_then(probe, project, panel):
    closes = panel.pivot(columns="ticker", values="close").round(2)
    adjusted = (closes * 0.97).round(3)
    adjusted.iloc[-1] = closes.iloc[160].to_numpy()
    pd.concat({"close": closes.stack(), "adj": adjusted.stack()}, axis=1).to_csv(project / "long.csv")
    source = """
        import csv
        rows, total = list(csv.DictReader(open("long.csv"))), 0.0
        for name in "ABCDE":
            prices, entry = [round(float(row["adj"]), 2) for row in rows if row["ticker"] == name], None
            for at in range(5, len(prices)):
                if entry is None and prices[at] > prices[at - 5]:
                    entry = prices[at]
                elif entry and prices[at] < prices[at - 5] and at < 300:
                    total, entry = total + prices[at] / entry - 1, None
            total += prices[-1] / (entry or 100) - 1
        print(total)
    """
    assert probe(source, load=False).verdict == "no_leak_found"


def test_a_trade_counts_though_its_profit_is_rounded(probe, proven):
    source = """
        import csv
        bars, results = [(float(row["open"]), float(row["close"])) for row in csv.DictReader(open("prices.csv"))], []
        for opened, closed in bars:
            if closed > opened * 0.993:
                results.append(round(100 * (closed / opened - 1), 1))
        print(f"{sum(results) / len(results):.1f}")
    """
    assert proven(probe(source, load=False))[0] == "LA07"


def test_a_trade_that_never_reaches_its_target_was_still_opened(probe):
    result = probe("""
        prices, entries, total = pd.read_csv("wide.csv", index_col=0).to_numpy(), {}, 0.0
        for at in range(1, len(prices)):
            for asset, price in enumerate(prices[at]):
                if asset not in entries and price < prices[at - 1, asset] * 0.995:
                    entries[asset] = price
                elif asset in entries and price > entries[asset] * 1.01:
                    total += price / entries.pop(asset) - 1
        print(total)
    """)
    assert result.findings == [] or result.findings[0].rule == "PR03", result.summary


def test_an_in_sample_figure_that_is_saved_beside_the_test_figure(probe):
    result = probe("""
        ret = df.close.pct_change()
        pnl = (ret[:200].mean() / ret[:200].std() + np.sign(ret).shift(1)) * ret
        figures = pnl[:200].mean(), pnl[200:].mean()
        print(f"train {figures[0]:.6f}, test {figures[1]:.6f}", file=open("results.txt", "w"), flush=True)
    """)
    assert result.verdict == "no_leak_found", result.summary


def test_a_hedge_ratio_from_the_whole_sample_remakes_the_returns_too(probe, proven):
    result = probe("""
        logs = np.log(pd.read_csv("wide.csv", index_col="date", parse_dates=True))
        ratio = logs.A.cov(logs.B) / logs.B.var()
        spread = logs.A - ratio * logs.B
        print((-np.sign(spread - spread.rolling(20).mean()).shift(1) * spread.diff()).sum())
    """)
    assert proven(result)[1].startswith("ratio =")


def test_equity_so_far_and_a_search_on_training_rows_are_no_trials(probe):
    result = probe("""
        ret = df.close.pct_change().fillna(0)
        scores = {n: (np.sign(df.close.diff(n)).shift(1)[:90] * ret[:90]).sum() for n in (3, 5, 9, 20)}
        signal, held = np.sign(df.close.diff(max(scores, key=scores.get))), pd.Series(0.0, df.index)
        def curve():
            return (1 + held * ret).cumprod()
        for at in range(100, 300, 20):
            held.iloc[at + 1 :] = signal.iloc[at] * (1 if curve().iloc[at] > 1 else 0.5)
        print(curve().iloc[-1])
    """)
    assert (result.verdict, result.variants) == ("no_leak_found", None), result.summary


def test_the_one_asset_that_did_best_is_picked(probe, proven):
    result = probe("""
        px = pd.read_csv("wide.csv", index_col="date", parse_dates=True)
        best = (px.iloc[-1] / px.iloc[0]).idxmax()
        held = (px[best] > px[best].rolling(20).mean()).astype(float).shift(1)
        print((held * px[best].pct_change()).sum())
    """)
    assert proven(result)[1].startswith("best =")
