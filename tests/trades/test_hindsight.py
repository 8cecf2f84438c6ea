"""Fills on a random walk whose path inside each day is known, so that honest orders can be filled honestly."""

import numpy as np
import pandas as pd
import pytest

from holdwater import audit_trade_log

DAYS = pd.bdate_range("2020-01-01", periods=600)
PATHS = 100 * np.exp(np.random.default_rng(0).normal(0, 0.012 / 20, (600, 400)).cumsum()).reshape(600, 400)
PRICES = pd.DataFrame(
    {"date": DAYS, "open": PATHS[:, 0], "high": PATHS.max(1), "low": PATHS.min(1), "close": PATHS[:, -1]}
)


def raised(trade, side=1, prices=PRICES, paths=PATHS):
    """`trade` gives a day's entry and exit from its path, or nothing."""
    rows = [(day, day, *np.round(made, 2)) for day, path in zip(DAYS, paths, strict=True) if (made := trade(path))]
    trades = pd.DataFrame(rows, columns=["entry_date", "exit_date", "entry_price", "exit_price"])
    trades = trades.assign(quantity=100, side="long" if side > 0 else "short")
    return {flag.code for flag in audit_trade_log(trades, prices=prices).flags if flag.check == "TL03"}


def bought_at(price, path):
    return (price, path[-1]) if path.min() <= price <= path.max() else None


@pytest.mark.parametrize(
    "price",
    [
        lambda path: path.min() * 1.005,
        lambda path: path.min() + 0.3,
        lambda path: path.min() + 0.3 * np.ptp(path),
        lambda path: path.min() + (path[7] * 1e4 % 1) * 0.1 * np.ptp(path),
    ],
)
def test_purchases_that_follow_the_low(price):
    assert raised(lambda path: bought_at(price(path), path)) == {"fills_near_the_best"}


def test_short_sales_that_follow_the_high():
    assert raised(lambda path: bought_at(path.max() * 0.996, path), side=-1) == {"fills_near_the_best"}


def trailing_stop(path):
    levels = np.maximum.accumulate(path) * 0.992
    return path[0], path[(path <= levels).argmax()] if (path <= levels).any() else path[-1]


@pytest.mark.parametrize(
    "trade",
    [
        lambda path: bought_at(path[0] * 0.995, path),
        lambda path: bought_at(path[0] * 0.98, path),
        lambda path: (path[100], path[300]),
        lambda path: ((path.min() + path.max()) / 2, path[-1]),
        trailing_stop,
    ],
)
def test_orders_placed_in_advance_raise_nothing(trade):
    assert not raised(trade)


@pytest.mark.parametrize(("gain", "loss", "side"), [(0.005, 0.005, 1), (0.008, 0.004, -1), (0.003, 0.006, 1)])
@pytest.mark.parametrize("first", ["target", "stop", "as it came"])
def test_a_bar_that_touches_both_the_target_and_the_stop(gain, loss, side, first):
    def trade(path):
        moves = side * (path / path[0] - 1)
        hits = [(gain, moves >= gain), (-loss, moves <= -loss)][:: -1 if first == "stop" else 1]
        hits = [(hit.argmax() * (first == "as it came"), n, move) for n, (move, hit) in enumerate(hits) if hit.any()]
        return path[0], path[0] * (1 + side * min(hits)[2]) if hits else path[-1]

    assert raised(trade, side) == ({"target_before_stop"} if first == "target" else set())


def bracket(levels, first):
    """`levels` draws a trade's gain at the target and loss at the stop."""
    rng = np.random.default_rng(1)

    def trade(path):
        (gain, loss), moves = levels(rng), path / path[0] - 1
        hits = [(gain, moves >= gain), (-loss, moves <= -loss)][:: -1 if first == "stop" else 1]
        hits = [(hit.argmax() * (first == "as it came"), n, move) for n, (move, hit) in enumerate(hits) if hit.any()]
        return path[0], path[0] * (1 + min(hits)[2]) if hits else path[-1]

    return trade


VARYING = {
    "multiples of the ATR": lambda rng: np.array([0.006, 0.006]) * rng.lognormal(0, 0.3),
    "twice the amount risked": lambda rng: np.array([0.008, 0.004]) * rng.lognormal(0, 0.6),
    "unrelated levels": lambda rng: 0.005 * rng.lognormal(0, 0.5, 2),
    "a fixed stop": lambda rng: (0.004 * rng.lognormal(0, 0.7), 0.005),
}


@pytest.mark.parametrize("levels", VARYING)
@pytest.mark.parametrize("first", ["target", "stop", "as it came"])
def test_levels_that_change_from_trade_to_trade(levels, first):
    assert raised(bracket(VARYING[levels], first)) == ({"target_before_stop"} if first == "target" else set())


@pytest.mark.parametrize(
    ("trade", "expected"),
    [
        (lambda path: (path.min(), path[-1]), {"fills_unchecked"}),
        (bracket(VARYING["multiples of the ATR"], "target"), {"fills_unchecked"}),
        (bracket(VARYING["multiples of the ATR"], "as it came"), set()),
        (lambda path: bought_at(path[0] * 0.995, path), set()),
    ],
)
def test_leaving_out_the_highs_and_lows_hides_no_hindsight(trade, expected):
    assert raised(trade, prices=PRICES[["date", "close"]]) == expected


def test_honest_stops_in_a_market_that_trends_within_the_day():
    rng = np.random.default_rng(2)
    paths = PATHS * np.exp(np.linspace(0, 1, 400) * rng.normal(0.002, 0.02, (600, 1)))
    prices = PRICES.assign(high=paths.max(1), low=paths.min(1), close=paths[:, -1])
    assert not raised(bracket(VARYING["unrelated levels"], "as it came"), prices=prices, paths=paths)
