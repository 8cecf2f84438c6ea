"""The profit itself: on fair markets, on faults of the price file, and against what was stated."""

import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater.servers.code.probe.fair_prices import FairPrices
from holdwater.shared.observing.price_faults import find_faults
from holdwater.shared.running.child.record import Opened
from holdwater.shared.running.data.dataset import Dataset
from holdwater.shared.running.run import Run

DAYS = pd.bdate_range("2015-01-01", periods=1500, name="date")
SCOPE = {"trials": 1, "model_role": "none", "uses_risk_sources": False, "run_code": True}


def walk(seed, memory=0.0, drift=0.0):
    moves = np.random.default_rng(seed).normal(drift, 0.01, len(DAYS))
    for at in range(1, len(moves)):
        moves[at] += memory * moves[at - 1]
    return pd.DataFrame({"close": 100 * np.cumprod(1 + moves)}, DAYS)


def tables_of(folder, **frames):
    paths = [str(folder / f"{name}.csv") for name in frames]
    for path, frame in zip(paths, frames.values(), strict=True):
        frame.to_csv(path)
    return Dataset.load(Run(opened={each: Opened(each, "", 0) for each in paths}), None, folder, {}).tables


def test_a_stop_filled_at_its_level_is_fair(tmp_path, bars):
    """By optional stopping. The share of bars that touch it follows from the reflection principle."""
    steady = bars.assign(close=bars.open * np.exp(np.resize([0.01, -0.01], len(bars))))
    (table,) = tables_of(tmp_path, prices=steady.assign(high=steady.open * 1.02, low=steady.open * 0.98))
    prices, fields = FairPrices([table]), table.tracks[0].fields
    draws = [prices.draw(seed, 1.0)[table].numbers for seed in range(300)]
    opens, lows, closes = (np.concatenate([each[fields[name]] for each in draws]) for name in ("open", "low", "close"))
    is_stopped = lows <= opens * np.exp(-0.01)
    earned = np.where(is_stopped, np.exp(-0.01), closes / opens) - 1
    assert abs(earned.mean()) < 3 * earned.std() / len(earned) ** 0.5
    assert is_stopped.mean() == pytest.approx(0.3173, abs=0.008)


BRACKET = """
    import csv
    bars = [{key: float(row[key]) for key in row if key != "date"} for row in csv.DictReader(open("prices.csv"))]
    earned = []
    for before, bar in zip(bars, bars[1:]):
        gain = 0.0
        if before["close"] > before["open"]:
            target, stop = bar["open"] * 1.005, bar["open"] * 0.995
            leave = RULE
            gain = leave / bar["open"] - 1 - FEE
        earned.append(gain + INTEREST)
    print(sum(earned))
"""
TARGET_FIRST = 'target if bar["high"] >= target else stop if bar["low"] <= stop else bar["close"]'
STOP_ONLY = 'stop if bar["low"] <= stop else bar["close"]'


@pytest.mark.parametrize(
    ("rule", "fee", "interest", "verdict"),
    [
        (TARGET_FIRST, 0, 0, "leak_proven"),
        (TARGET_FIRST, 0.003, 0, "leak_proven"),
        (STOP_ONLY, 0, 0, "no_leak_found"),
        (STOP_ONLY, 0, 0.0005, "no_leak_found"),
    ],
)
def test_wrong_fills_earn_on_a_fair_market_and_interest_does_not_count(probe, rule, fee, interest, verdict):
    source = BRACKET.replace("RULE", rule).replace("FEE", str(fee)).replace("INTEREST", str(interest))
    result = probe(source, load=False)
    assert result.verdict == verdict, result.summary
    if verdict == "leak_proven":
        assert (result.findings[0].rule, result.findings[0].line) == ("PR03", 10) and result.noise_t > 3
    else:
        assert 0 < result.smallest_gain < 1.2


@pytest.mark.parametrize(("rule", "verdict"), [(TARGET_FIRST, "leak_proven"), (STOP_ONLY, "no_leak_found")])
def test_a_script_that_prints_only_its_last_balance(probe, rule, verdict):
    source = BRACKET.replace("RULE", rule).replace("FEE", "0").replace("earned = []", "capital = 100.0")
    source = source.replace("earned.append(gain + INTEREST)", "capital *= 1 + gain").replace("sum(earned)", "capital")
    result = probe(source, load=False)
    assert (result.verdict, result.noise_t is None) == (verdict, False)


def test_a_leak_too_faint_to_flip_a_position_at_a_cut(probe, project):
    walk(1).to_csv(project / "prices.csv")
    result = probe("""
        ret = df.close.pct_change()
        print((np.sign(ret + 0.05 * ret.shift(-1)).shift(1) * ret).sum())
    """)
    assert result.verdict == "leak_proven"


def _split(frame):
    frame.iloc[700:] /= 2


def _pence(frame):
    frame.iloc[700:720] *= 100


def _crash(frame):
    frame.iloc[700:] /= 2
    frame.iloc[701:706:2] *= 0.93


def _roll(frame):
    frame["close"] *= 1.05 ** np.cumsum(np.diff(DAYS.quarter, prepend=1) != 0)


def _prints(frame):
    frame.iloc[100::300] *= 1.12


def _dead(frame):
    frame.iloc[700:730] = frame.iloc[700].to_numpy()


@pytest.mark.parametrize(
    ("spoil", "kinds"),
    [
        (_split, ["split"]),
        (_pence, ["unit_slip"]),
        (_roll, ["roll"]),
        (_dead, ["dead_price"]),
        (_prints, ["bad_print"]),
        (_crash, []),
        (len, []),
    ],
)
def test_faults_of_a_price_file(tmp_path, spoil, kinds):
    spoil(frame := walk(2))
    tracks = tables_of(tmp_path, prices=frame)[0].tracks
    assert [each.kind for each in find_faults(tracks, tracks)] == kinds


def test_a_clock_that_slips_in_march(tmp_path):
    hours = pd.date_range("2024-02-15", "2024-04-01", freq="h", tz="UTC", name="date")
    closes = 100 * np.cumprod(1 + np.random.default_rng(0).normal(0, 0.002, len(hours)))
    for zone, kinds in (("America/New_York", ["clock_slip"]), ("Asia/Tokyo", [])):
        clocks = {"a": hours.tz_localize(None), "b": hours.tz_convert(zone).tz_localize(None)}
        feeds = {name: pd.DataFrame({"close": closes}, clock) for name, clock in clocks.items()}
        tracks = [each.tracks[0] for each in tables_of(tmp_path, **feeds)]
        assert [each.kind for each in find_faults(tracks[:1], tracks)] == kinds


def test_a_profit_that_sits_on_a_split_is_no_pass(probe, project):
    _split(frame := walk(3))
    frame.to_csv(project / "prices.csv")
    source = "print((-(1.5 + np.sign(df.close.diff(9))).shift(1) / 3 * df.close.pct_change()).sum())"
    result = probe(source)
    assert result.cause == "price_faults" and "split" in result.next_steps[0]


MOMENTUM = """import numpy as np, pandas as pd
ret = pd.read_csv("prices.csv", index_col="date", parse_dates=True).close.pct_change()
held = np.sign(ret).shift(1).fillna(0)
net = held * ret - BPS / 1e4 * held.diff().abs()
net.dropna().rename("strategy").to_csv("returns.csv")
"""


@pytest.fixture
def audit(project):
    def run(source, prices, **arguments):
        prices.to_csv(project / "prices.csv")
        (project / "main.py").write_text(source)
        return holdwater.audit_backtest(project / "main.py", **SCOPE, **arguments)

    return run


def reason(verdict):
    return next(each.reason for each in verdict.checks if each.name == "returns")


def test_an_honest_edge_passes_in_one_call(audit):
    prices = walk(4, memory=0.16)
    verdict = audit(MOMENTUM.replace("BPS", "2"), prices)
    assert verdict.verdict == "no_red_flags", verdict.checks
    assert {"returns", "turnover", "costs"} <= set(verdict.observed) and verdict.stated == ["trials"]
    held = np.sign(ret := prices.close.pct_change()).shift(1).fillna(0)
    net = (held * ret - 2e-4 * held.diff().abs()).dropna()
    assert verdict.sharpe == pytest.approx(net.mean() / net.std() * 252**0.5, rel=0.03)


@pytest.mark.parametrize(
    ("stated", "rows", "words"),
    [
        ({"returns_are_net": True}, slice(None), "deducts no costs"),
        ({"turnover": 0.1, "costs_bps": 1}, slice(None), "not the 0.1 stated"),
        ({"turnover": 1, "costs_bps": 1}, "better half", "chosen stretch"),
    ],
)
def test_the_run_beats_the_statement(audit, stated, rows, words):
    prices = walk(4, memory=0.3)
    gross = (np.sign(ret := prices.close.pct_change()).shift(1).fillna(0) * ret).dropna().rename("strategy")
    returns = max((gross[:750], gross[750:]), key=np.mean) if rows == "better half" else gross
    verdict = audit(MOMENTUM.replace("BPS", "0"), prices, returns=returns.to_csv(), **stated)
    assert verdict.verdict == "inconclusive" and words in reason(verdict)


@pytest.mark.parametrize(
    "more",
    [
        "for bps in (0, 25):\n    stressed = held * ret - bps / 1e4 * held.diff().abs()",
        "against = net - ret",
        "since_entry = net.fillna(0).groupby((held != held.shift()).cumsum()).cumsum()\nsince_entry.to_csv('log.csv')",
        "before = (1 + held * ret).cumprod()",
    ],
)
def test_side_calculations_are_not_taken_for_the_result(audit, more):
    prices = walk(4, memory=0.16)
    source = MOMENTUM.replace("BPS", "2").rpartition("net.dropna")[0] + f"{more}\nprint(net.mean())"
    held = np.sign(ret := prices.close.pct_change()).shift(1).fillna(0)
    net = (held * ret - 2e-4 * held.diff().abs()).dropna()
    assert audit(source, prices).sharpe == pytest.approx(net.mean() / net.std() * 252**0.5, rel=0.03)


@pytest.mark.parametrize(
    "stop", ["net[net < -0.016] = -0.016\nprint(net.mean())", "capped = net.clip(lower=-0.016)\nprint(capped.mean())"]
)
def test_a_last_step_that_flatters_is_part_of_the_result(probe, project, stop):
    walk(4).to_csv(project / "prices.csv")
    result = probe(MOMENTUM.replace("BPS", "2").rpartition("net.dropna")[0] + stop, load=False)
    assert (result.verdict, result.findings[0].line) == ("leak_proven", 5)


@pytest.mark.parametrize("earned", ["signal.shift(2) * moves", "signal * moves.shift(-2)"])
def test_a_strategy_that_earns_from_open_to_open(audit, project, earned):
    closes = walk(4, memory=0.25).close
    prices = closes.to_frame().assign(open=closes.shift().bfill() * (1 + walk(7).close.pct_change().fillna(0) / 4))
    source = f"""import numpy as np, pandas as pd
df = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal, moves = np.sign(df.close.pct_change(2)), df.open.pct_change()
gross = ({earned}).dropna()
print(gross.mean())
"""
    verdict = audit(source, prices, costs_bps=1)
    assert verdict.verdict == "no_red_flags", verdict.checks
    traded = np.sign(closes.pct_change(2)).diff().abs().mean()
    assert holdwater.probe_backtest(project / "main.py").turnover == pytest.approx(traded, rel=0.02)


def test_a_levered_index_does_not_pass_against_bonds(audit):
    source = MOMENTUM.replace("np.sign(ret)", "(2 + 0.1 * np.sign(ret.rolling(120).sum()))").replace("BPS", "2")
    bonds = (walk(6).close.pct_change().dropna() / 3).rename("bond_return")
    verdict = audit(source, walk(5, drift=0.001), benchmark=bonds.to_csv())
    assert verdict.verdict == "inconclusive" and "does not beat" in reason(verdict)


def test_capacity_follows_the_square_root_law(probe, project):
    prices = walk(4, memory=0.3)
    prices.assign(volume=1e8 / prices.close).to_csv(project / "prices.csv")
    result = probe(MOMENTUM.replace("BPS", "2"), load=False)
    held = np.sign(ret := prices.close.pct_change()).shift(1).fillna(0)
    traded = held.diff().abs()
    # The mean return equals mean(traded * deviation * sqrt(traded * capital / 1e8)).
    capital = 1e8 * ((held * ret - 2e-4 * traded).mean() / (ret.std() * (traded**1.5).mean())) ** 2
    assert result.capacity == pytest.approx(capital, rel=0.06)
    assert (result.costs_bps, result.turnover) == pytest.approx((2, traded.mean()), rel=0.01)


@pytest.mark.parametrize(
    ("traded", "verdict"),
    [("weights.sum(axis=1).diff().abs()", "inconclusive"), ("weights.diff().abs().sum(axis=1)", "no_red_flags")],
)
def test_trades_that_are_netted_across_assets(audit, traded, verdict):
    prices = pd.DataFrame({name: walk(seed, memory=0.08).close for seed, name in enumerate("ABCDEF")})
    source = f"""import numpy as np, pandas as pd
ret = pd.read_csv("prices.csv", index_col="date", parse_dates=True).pct_change()
weights = np.sign(ret).shift(1).fillna(0) / 6
net = ((weights * ret).sum(axis=1) - 1.5e-4 * {traded}).dropna()
print(net.mean())
"""
    result = audit(source, prices)
    assert result.verdict == verdict, result.checks
    assert ("and not 1.5." in reason(result)) == (verdict == "inconclusive")


def test_an_edited_script_is_not_held_against_its_old_returns(audit):
    audit(MOMENTUM.replace("BPS", "2").replace(".shift(1)", ""), prices := walk(4, memory=0.16))
    verdict = audit(MOMENTUM.replace("BPS", "2"), prices)
    assert "reproduce" not in next(each.reason for each in verdict.checks if each.name == "probe")
