import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def market():
    """An honest, profitable run in four tickers: its fills at the close, its prices, and its own equity curve."""
    rng = np.random.default_rng(3)
    days, names = pd.bdate_range("2019-01-01", periods=1000), ["AAA", "BBB", "CCC", "DDD"]
    side = np.repeat(rng.choice([-1, 1], (100, 4)), 10, axis=0)
    side[-1] = 0
    held = pd.DataFrame(200 * side, days, names)
    drift = 0.0007 * np.sign(held.shift(fill_value=0))
    close = (100 * (1 + drift + rng.normal(0, 0.01, held.shape)).cumprod()).round(2)
    orders = held.diff().fillna(held)
    fees = 0.0002 * orders.abs() * close
    equity = 100_000 + (-(orders * close + fees).sum(axis=1)).cumsum() + (held * close).sum(axis=1)

    long = pd.DataFrame({"quantity": orders.stack(), "price": close.stack(), "fee": fees.stack()})
    long = long.rename_axis(["date", "ticker"]).reset_index()
    fills = long[long["quantity"] != 0].reset_index(drop=True)
    prices = long[["date", "ticker"]].assign(high=long["price"] * 1.01, low=long["price"] * 0.99, close=long["price"])
    returns = (equity / equity.shift(fill_value=100_000) - 1).rename("returns")
    benchmark = pd.Series(rng.normal(0.0003, 0.01, len(days)), days, name="returns")
    return {"fills": fills, "prices": prices, "equity": equity, "returns": returns, "benchmark": benchmark}


@pytest.fixture
def complete(market):
    """The arguments with which that run passes."""
    return {
        "trades": market["fills"],
        "prices": market["prices"],
        "initial_capital": 100_000,
        "benchmark": market["benchmark"],
        "trials": 1,
    }
