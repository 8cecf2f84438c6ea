"""Each script writes down its own trades. An account that makes exactly those must match."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import holdwater

OPENING = """
import numpy as np
import pandas as pd

data = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
log = []
"""
CLOSING = """
pd.DataFrame(log, columns=["time", "ticker", "quantity", "price"]).to_csv("planned.csv", index=False)
"""
VECTOR = """
signal = (data["close"].pct_change(3) > 0).astype(float)
strategy = signal.shift(1) * data["close"].pct_change()
print(strategy.mean() / strategy.std())
shares = (signal / data["close"].where(signal.diff() != 0).ffill()).diff() * 1e5
log = [(time, "X", size, data["close"][time]) for time, size in shares.dropna().items() if size]
"""
OPEN_TO_CLOSE = """
signal = (data["close"].pct_change() > 0).astype(float).shift(1)
strategy = signal * (data["close"] / data["open"] - 1)
print(strategy.mean() / strategy.std())
for time in signal.index[signal > 0]:
    size = round(1e5 / data["open"][time])
    log += [(time, "X", size, data["open"][time]), (time, "X", -size, data["close"][time])]
"""
OVERNIGHT = """
signal = (data["close"].pct_change() > 0).astype(float).shift(1)
strategy = signal * (data["open"] / data["close"].shift(1) - 1)
print(strategy.mean() / strategy.std())
for at in np.flatnonzero(signal > 0):
    size = round(1e5 / data["close"].iloc[at - 1])
    log.append((data.index[at - 1], "X", size, data["close"].iloc[at - 1]))
    log.append((data.index[at], "X", -size, data["open"].iloc[at]))
"""
LOOP_WITH_STOPS = """
cash, shares, stop, curve = 1e5, 0, 0, []
wanted = (data["close"].pct_change(3) > 0).shift(1, fill_value=False)
for time, bar in data.iterrows():
    size, price = 0, bar["open"]
    if shares and not wanted[time]:
        size = -shares
    elif shares and bar["low"] < stop:
        size, price = -shares, min(stop, bar["open"])
    elif not shares and wanted[time]:
        size, stop = int(cash / price), price * 0.992
    if size:
        cash -= size * price + abs(size) * price * 0.0002
        shares += size
        log.append((time, "X", size, price))
    curve.append(cash + shares * bar["close"])
equity = pd.Series(curve, data.index)
print(equity.iloc[-1])
"""
ROTATION = """
cash, held, curve = 1e5, {}, {}
for at in range(5, len(data)):
    prices, time = data.iloc[at], data.index[at]
    curve[time] = worth = cash + sum(size * prices[name] for name, size in held.items())
    if at % 5 == 0:
        wanted = {name: int(worth / 2 / prices[name]) for name in (prices / data.iloc[at - 5]).nlargest(2).index}
        for name in data.columns:
            if size := wanted.get(name, 0) - held.get(name, 0):
                cash -= size * prices[name]
                log.append((time, name, size, prices[name]))
        held = wanted
equity = pd.Series(curve)
print(equity.iloc[-1])
"""
COMPOUNDING = """
close, worth, size, curve = data["close"].tolist(), 1.0, 0, [1.0] * 3
for at in range(3, len(close)):
    if size:
        worth *= close[at] / close[at - 1]
    if (close[at] > close[at - 3]) != bool(size):
        log.append((data.index[at], "X", -size or round(1e5 / close[at]), close[at]))
        size += log[-1][2]
    curve.append(worth)
equity = pd.Series(curve, data.index)
print(equity.iloc[-1])
"""
BACKTRADER = """
import backtrader as bt

class Trend(bt.Strategy):
    def next(self):
        if len(self) > 3 and (self.data.close[0] > self.data.close[-3]) != bool(self.position):
            self.close() if self.position else self.buy(size=300)

    def notify_order(self, order):
        if order.status == order.Completed:
            log.append((bt.num2date(order.executed.dt), "X", order.executed.size, order.executed.price))

cerebro = bt.Cerebro()
cerebro.adddata(bt.feeds.PandasData(dataname=data))
cerebro.addstrategy(Trend)
cerebro.broker.setcash(1e5)
cerebro.run()
print(cerebro.broker.getvalue())
"""
BACKTESTING = """
from backtesting import Backtest, Strategy

class Trend(Strategy):
    def init(self):
        pass

    def next(self):
        if len(self.data) > 3 and (self.data.Close[-1] > self.data.Close[-4]) != bool(self.position):
            self.position.close() if self.position else self.buy(size=0.9)

stats = Backtest(data.rename(columns=str.title), Trend, cash=1e5, commission=0.0002).run()
print(stats["Sharpe Ratio"])
for trade in stats["_trades"].itertuples():
    log += [(trade.EntryTime, "X", trade.Size, trade.EntryPrice), (trade.ExitTime, "X", -trade.Size, trade.ExitPrice)]
"""
DAYS = pd.bdate_range("2021-01-04", periods=400)
HALF_HOURS = pd.DatetimeIndex([day + pd.Timedelta(minutes=600 + 30 * at) for day in DAYS[:70] for at in range(13)])


def bars(times, seed=3):
    """In cents, so that prices repeat."""
    random, size = np.random.default_rng(seed), len(times)
    moves = random.normal(0, 0.01 if times is DAYS else 0.003, size + 1)
    close = 50 * np.exp(np.cumsum(moves[1:] + 0.3 * moves[:-1]))
    first = np.append(50, close[:-1]) * (1 + random.normal(0, 0.3 * moves.std(), size))
    reach = np.abs(random.normal(0, 0.5 * moves.std(), (2, size)))
    high, low = np.maximum(first, close) * (1 + reach[0]), np.minimum(first, close) * (1 - reach[1])
    return pd.DataFrame({"open": first, "high": high, "low": low, "close": close}, times.rename("date")).round(2)


PANEL = pd.DataFrame({name: bars(DAYS, seed)["close"] for seed, name in enumerate(["AAA", "BBB", "CCC", "DDD"])})


def go_live(folder, script, data):
    """Audits the first four fifths. Gives the audit, and the script's own trades over the rest, from a flat start."""
    (folder / "bt.py").write_text(OPENING + script + CLOSING)
    days = data.index.normalize()
    start = days[len(days) * 4 // 5]
    data[days < start].to_csv(folder / "prices.csv")
    audit = holdwater.audit_backtest(folder / "bt.py", run_code=True, python=sys.executable, trials=1).audit_id
    data.to_csv(folder / "prices.csv")
    subprocess.run([sys.executable, "bt.py"], cwd=folder, check=True, capture_output=True)
    fills = pd.read_csv(folder / "planned.csv", parse_dates=["time"])
    return audit, fills[(fills["time"] >= start) & (fills["time"] < days[-1])].reset_index(drop=True)


def filled(planned, slip_bps=4):
    side, price = np.sign(planned["quantity"]), planned["price"]
    rows = {"side": side.map({1: "buy", -1: "sell"}), "quantity": planned["quantity"].abs()}
    return planned.assign(**rows, price=price * (1 + side * slip_bps / 1e4))


@pytest.mark.parametrize(
    ("script", "data"),
    [
        pytest.param(OPEN_TO_CLOSE, bars(DAYS), id="open to close"),
        pytest.param(OVERNIGHT, bars(DAYS), id="overnight"),
        pytest.param(LOOP_WITH_STOPS, bars(DAYS), id="loop with stops"),
        pytest.param(LOOP_WITH_STOPS, bars(HALF_HOURS), id="intraday loop"),
        pytest.param(ROTATION, PANEL, id="rotation"),
        pytest.param(COMPOUNDING, bars(DAYS), id="compounding"),
        pytest.param(BACKTRADER, bars(DAYS), id="backtrader"),
        pytest.param(BACKTESTING, bars(DAYS), id="backtesting.py"),
    ],
)
def test_an_account_that_makes_the_scripts_trades_matches(script, data, tmp_path):
    audit, planned = go_live(tmp_path, script, data)
    result = holdwater.audit_live(trades=filled(planned), audit_id=audit)
    assert (result.execution is not None, result.differences) == (True, []), result.summary
    assert result.execution.matched >= 0.7 * len(planned) > 10
    assert result.slippage_bps == pytest.approx(4, abs=0.3)
    assert result.break_even_bps is not None
    assert any("approximate" in each for each in result.caveats) == (script is COMPOUNDING)


def test_intraday_fills_are_matched_on_another_clock(tmp_path):
    audit, planned = go_live(tmp_path, VECTOR, bars(HALF_HOURS))
    # The data is in New York's time, and the log in UTC.
    fills = filled(planned).assign(time=planned["time"] + pd.Timedelta(hours=4, seconds=3))
    result = holdwater.audit_live(trades=fills, initial_capital=1e5, audit_id=audit)
    assert (result.execution.matched, result.differences) == (len(planned), [])
    assert (result.slippage_bps, result.execution.size) == pytest.approx((4, 1))

    result = holdwater.audit_live(trades=fills.drop([10, 11]), initial_capital=1e5, audit_id=audit)
    assert {(each.kind, each.date) for each in result.differences} == {
        ("missed", planned["time"][at].isoformat()) for at in (10, 11)
    }
    lost = (planned["quantity"] * planned["price"])[10:12].sum()
    assert result.execution.gap.missed == pytest.approx(lost, rel=0.15)  # The code's capital has grown since.

    doubled = fills.assign(quantity=2 * fills["quantity"])
    result = holdwater.audit_live(trades=doubled, initial_capital=1e5, audit_id=audit)
    assert (result.verdict, result.execution.size) == ("diverged", pytest.approx(2, rel=0.1))


def test_fills_that_come_in_parts_add_up(tmp_path):
    audit, planned = go_live(tmp_path, VECTOR, bars(DAYS))
    holdwater.audit_live(trades=filled(planned[:12].drop([2, 3, 6, 7])), audit_id=audit)
    result = holdwater.audit_live(trades=filled(planned[12:14]), audit_id=audit)
    assert (result.execution.matched, result.execution.missed, result.verdict) == (10, 4, "too_early")


VOLATILITY_TARGET = """
weights = (data > data.rolling(10).mean()) * 0.002 / data.pct_change().rolling(20).std()
strategy = (weights.shift(1) * data.pct_change()).sum(axis=1)
print(strategy.mean() / strategy.std())
shares = (weights.mul(1e5 * (1 + strategy[320:]).cumprod() / (1 + strategy[320:321]).prod(), axis=0) / data).fillna(0)
log = [(time, name, size, data[name][time]) for (time, name), size in shares.diff().stack().dropna().items() if size]
"""


def test_an_account_that_holds_the_codes_weights_has_no_gap_under_any_tickers(tmp_path):
    audit, planned = go_live(tmp_path, VOLATILITY_TARGET, PANEL * [1, 2, 4, 8])
    fills = filled(planned, 0).replace({"AAA": "AAAUSDT", "BBB": "700"})
    result = holdwater.audit_live(trades=fills, initial_capital=1e5, audit_id=audit)
    assert (result.differences, result.execution.size) == ([], pytest.approx(1))
    assert result.execution.gap.total == pytest.approx(0, abs=1e-4)

    other = pd.Series(np.random.default_rng(0).normal(0.001, 0.004, 79), DAYS[321:], name="return")
    assert "do not move with" in holdwater.audit_live(other, audit_id=audit).summary


def test_fills_at_the_next_open_are_on_time_and_held_against_that_open(tmp_path):
    audit, planned = go_live(tmp_path, VECTOR, data := bars(DAYS))
    next_day = pd.DatetimeIndex(planned["time"]) + pd.offsets.BDay()
    fills = filled(planned.assign(time=next_day, price=data["open"][next_day].to_numpy()))
    parts = pd.concat([fills.assign(order_id=fills.index, quantity=fills["quantity"] / 2)] * 2).sort_index()
    result = holdwater.audit_live(trades=parts, audit_id=audit)
    assert (result.differences, result.slippage_bps, result.orders.placed) == ([], pytest.approx(4), len(fills))
    overnight = planned["quantity"] @ (planned["price"] - data["open"][next_day].to_numpy())
    assert result.execution.gap.timing == pytest.approx(overnight)

    other_stock = fills.assign(price=1.1 * fills["price"])
    assert "prices are far from" in holdwater.audit_live(trades=other_stock, audit_id=audit).summary
