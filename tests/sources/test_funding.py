"""A rate of 0.0001 is 10.95% a year at 8 hours, 21.9% at 4 and 87.6% at 1 (x 24 / hours x 36,500)."""

import pytest


@pytest.fixture
def annual(read):
    def annual(raw, **arguments):
        found = read(raw, **arguments)["carry_cost"]
        return found.status if found.score is None else pytest.approx(found.value)

    return annual


def test_plain_rates(annual):
    assert annual({"venue": "gate", "rate": 0.0001}) == 10.95
    assert annual({"venue": "Hyperliquid", "rate": -0.0001}) == -87.6
    assert annual({"rate": 0.0001}, vendor="dydx") == 87.6
    assert annual({"venue": "gate", "rate": 0.0001, "intervalHours": 4}, vendor="binance") == 21.9
    assert annual({"venue": "gate", "rate": "0.0001"}) == "malformed"
    assert annual({"venue": "gate", "rate": 0.0001, "intervalHours": 0}) == "malformed"
    assert annual({"rates": []}) == "unavailable"


def test_binance_interval(make, annual):
    assert annual(make.binance()) == 10.95
    assert annual(make.binance(fundingIntervalHours=1)) == 87.6
    assert annual(make.binance(nextFundingTime=make.midnight + 4 * make.hour)) == 21.9
    info = [{"symbol": "ABLEUSDT", "fundingIntervalHours": 4}, {"symbol": "BTCUSDT", "fundingIntervalHours": 1}]
    assert annual({"premiumIndex": make.binance(), "fundingInfo": info}, vendor="funding") == 21.9
    history = [
        {"symbol": "ABLEUSDT", "fundingRate": rate, "fundingTime": make.midnight - hours * make.hour + 3}
        for hours, rate in [(0, "0.0001"), (4, "0.009")]
    ]
    assert annual(history) == 21.9


def test_a_true_zero_scores_and_an_empty_rate_does_not(make, read, annual):
    assert read(make.binance(lastFundingRate="0.00000000"))["carry_cost"].score == 20
    assert annual(make.binance(symbol="ABLEUSDT_270326", lastFundingRate="")) == "unavailable"


def test_the_subject_picks_the_contract(make, annual):
    rates = {"ABLEUSDT_270326": "", "ABLEUSDC": "0.0002", "ABLEUSDT": "0.0001", "1000FROGUSDT": "0.0003"}
    reply = [row for symbol, rate in rates.items() for row in make.binance(symbol=symbol, lastFundingRate=rate)]
    assert annual(reply, subject="able perp") == 10.95
    assert annual(reply, subject="ABLE/USDC") == 21.9
    assert annual(reply, subject="FROG") == 32.85
    for raw in (reply, make.okx(), make.hyperliquid()):
        assert annual(raw, subject="ETH") == "malformed"
        assert annual(raw, subject="USDT") == "malformed"


@pytest.mark.parametrize(("hours", "percent"), [(8, 10.95), (4, 21.9), (1, 87.6)])
def test_okx_interval(make, annual, hours, percent):
    assert annual(make.okx(hours)) == percent


def test_hyperliquid_interval(make, annual):
    assert annual(make.hyperliquid((0, 8, 16))) == 10.95
    assert annual(make.hyperliquid((0, 8, 16, 17))) == 87.6
    assert annual(make.hyperliquid((17, 16, 8, 0))) == 87.6
    assert annual(make.hyperliquid((0, 1, 9))) == 87.6  # A hole, not a new interval.
    assert annual(make.hyperliquid((0,), start=1_685_577_600_000)) == 10.95  # 2023-06-01
    assert annual([{"universe": [{"name": "BTC"}, {"name": "kABLE"}]}, [{}, {"funding": "0.0001"}]]) == 87.6
