"""A log's own amounts and totals, held against the profit that is read from it."""

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from holdwater import audit_trade_log
from holdwater.shared.errors import InputError

FILLS = "date,symbol,side,quantity,price,fee,{}\n2024-03-01,X,buy,2,50.25,1,{}\n2024-03-04,X,sell,2,51.75,1,{}\n"
TRIPS = "symbol,side,qty,entry_date,entry_price,exit_date,exit_price,{}\n"
TRIPS += "X,long,2,2024-03-01,50,2024-03-04,53,{}\nX,long,1,2024-03-05,50,2024-03-06,46,{}\n"
TRIPS += "X,short,3,2024-03-07,50,2024-03-08,45,{}\n"


@pytest.mark.parametrize(
    ("cells", "profit"),
    [
        (("amount", -101.5, 102.5), 1),
        (("amount", -10051, 10349), 298),
        (("notional", 5025, 5175), 148),
        (("net amount", -102, 102), 0),
        (("realized pnl", 0, 60), 58),
        (("cash", 9898.5, 10001), 1),
    ],
)
def test_what_fills_state(cells, profit):
    result = audit_trade_log(FILLS.format(*cells))
    assert (result.total_pnl, result.reconciled) == (profit, True)


def test_an_amount_that_nothing_explains_is_refused_with_both_figures():
    with pytest.raises(InputError, match=r"row 3.*140.*102\.50"):
        audit_trade_log(FILLS.format("amount", -101.5, 140))


def test_a_log_that_states_nothing_is_not_called_reconciled():
    result = audit_trade_log(FILLS.format("note", "a", "b"))
    assert result.reconciled is None and any("not reconciled" in line for line in result.caveats)


@pytest.mark.parametrize(
    ("cells", "profit"),
    [
        (("pnl", 6, 2, 17), 17),
        (("cum_pnl", 300, 100, 850), 850),
        (("notional", 5000, 2500, 7500), 850),
        (("pnl,balance", "6,1006", "-4,1002", "15,1017"), 17),
    ],
)
def test_what_round_trips_state(cells, profit):
    result = audit_trade_log(TRIPS.format(*cells))
    assert (result.total_pnl, result.reconciled) == (profit, True)


def test_a_profit_that_the_prices_do_not_bear_out_is_not_called_reconciled():
    contradicted = audit_trade_log(TRIPS.format("pnl", 6, -12, 15))
    assert contradicted.reconciled is False and any("9.00" in line and "17.00" in line for line in contradicted.reasons)
    assert audit_trade_log("\n".join(TRIPS.format("pnl", 22.38, 0, 0).splitlines()[:2])).reconciled is None


def test_totals_that_show_rows_to_be_missing():
    with pytest.raises(InputError, match=r"-83\.00.*17\.00"):
        audit_trade_log(TRIPS.format("pnl,cum_pnl", "6,6", "-4,-98", "15,-83"))
    with pytest.raises(InputError, match=r"-83\.00.*17\.00"):
        audit_trade_log(TRIPS.format("pnl", 6, -4, 15) + "Total,,,,,,,-83\n")


@pytest.mark.parametrize(
    "text",
    [
        "date,symbol,quantity,price\n2024-03-01,A,1,$5\n2024-03-04,A,-1,$6\n2024-03-04,B,1,€6\n2024-03-05,B,-1,€7\n",
        "date,symbol,quantity,price\n2024-03-01,ETH/BTC,1,0.05\n2024-03-04,ETH/USDT,-1,3000\n",
        TRIPS.format("pnl,currency", "6,USD", "-4,JPY", "15,USD"),
        TRIPS.format("pnl", "6 USD", "-4 JPY", "15 USD"),
    ],
)
def test_currencies_are_never_added_up(text):
    with pytest.raises(InputError, match="several currencies"):
        audit_trade_log(text)


def flex(*trades):
    names = ("dateTime", "quantity", "tradePrice", "ibCommission", "fifoPnlRealized", "buySell", "multiplier")
    rows = (" ".join(f'{name}="{cell}"' for name, cell in zip(names, each, strict=True)) for each in trades)
    return "<FlexQueryResponse>" + "".join(f'<Trade symbol="X" {row}/>' for row in rows) + "</FlexQueryResponse>"


def test_a_cancelled_trade_is_not_counted():
    report = flex(
        ("15-Jan-24;100000", 10, 50, -1, 0, "BUY", 1),
        ("16-Jan-24;100000", -10, 70, -1, 198, "SELL", 1),
        ("16-Jan-24;100000", 10, 70, 1, -198, "SELL (Ca.)", 1),
        ("16-Jan-24;100000", -10, 52, -1, 18, "SELL", 1),
    )
    result = audit_trade_log(report)
    assert (result.total_pnl, result.n_trades) == (18, 1)


def test_a_realised_profit_of_zero_throughout_is_no_statement():
    report = flex(("20240115;100000", 1, 80, -2, 0, "BUY", 1000), ("20240116;100000", -1, 79, -2, 0, "SELL", 1000))
    assert audit_trade_log(report).total_pnl == -1004


@pytest.mark.parametrize("closed", [[], [{"entryPrice": 100, "exitPrice": 90, "quantity": 2, "profitLoss": -400}]])
def test_quantconnect_futures(closed):
    common = {"symbol": {"value": "NQ15H24"}, "status": 3, "securityType": 5}
    orders = [
        common | {"id": n, "time": f"2024-01-1{n}T15:00:00Z", "quantity": size, "price": price, "value": size * price}
        for n, size, price in ((1, 2, 100), (2, -2, 90))
    ]
    result = {"orders": orders, "statistics": {"Total Fees": "$4"}, "totalPerformance": {"closedTrades": closed}}
    assert audit_trade_log(result).total_pnl == -404


def test_a_freqtrade_trade_left_in_steps_was_held_whole_until_then():
    def order(day, amount, price, side):
        filled = pd.Timestamp(f"2024-01-0{day}").value // 10**6
        fields = {"amount": amount, "safe_price": price, "ft_order_side": side, "ft_is_entry": side == "buy"}
        return fields | {"order_filled_timestamp": filled}

    trade = {"pair": "A/USDT", "amount": 1, "open_rate": 100, "close_rate": 110, "profit_abs": 7, "is_short": False}
    trade |= {"open_date": "2024-01-01", "close_date": "2024-01-04", "fee_open": 0, "fee_close": 0}
    trade["orders"] = [order(1, 10, 100, "buy"), order(3, 9, 100, "sell"), order(4, 1, 110, "sell")]
    prices = "date,close\n2024-01-01,100\n2024-01-02,60\n2024-01-03,100\n2024-01-04,110\n"
    result = audit_trade_log(
        {"strategy": {"S": {"trades": [trade], "starting_balance": 1000}}}, prices=prices, costs_bps=0
    )
    assert (result.total_pnl, result.n_trades, result.max_drawdown) == (7, 1, pytest.approx(-0.4))


TRADES = st.lists(
    st.tuples(st.sampled_from("AB"), st.integers(-9, 9).filter(bool), st.integers(3000, 7000), st.integers(-500, 500)),
    min_size=2,
    max_size=8,
)


@settings(max_examples=100, derandomize=True, deadline=None, phases=[Phase.generate])
@given(
    trades=TRADES,
    size=st.sampled_from([1, 5, 12.5, 50, 100, 1000]),
    fee=st.sampled_from([0, 0.65, 2]),
    form=st.sampled_from(["amounts", "running", "footer"]),
    lists_fees=st.booleans(),
    damage=st.sampled_from([None, None, "lost row", "wrong figure"]),
)
def test_a_stated_total_is_reconciled_or_refused(trades, size, fee, form, lists_fees, damage):
    rows, total, days = [], 0, iter(pd.bdate_range("2024-01-01", periods=20).strftime("%Y-%m-%d"))
    for symbol, quantity, cents, move in trades:
        first, last = cents / 100, (cents + move) / 100
        total += (profit := round(quantity * (last - first) * size - 2 * fee, 2))
        if form == "amounts":
            for each, price in ((quantity, first), (-quantity, last)):
                fill = {"date": next(days), "symbol": symbol, "quantity": each, "price": price, "fee": fee}
                rows.append(fill | {"amount": round(-each * price * size - fee, 2)})
        else:
            ends = {"entry_date": next(days), "entry_price": first, "exit_date": next(days), "exit_price": last}
            rows.append({"symbol": symbol, "quantity": quantity, **ends, "fee": 2 * fee, "pnl": profit})
            rows[-1] |= {"cum_pnl": round(total, 2)} if form == "running" else {}
    money = "amount" if form == "amounts" else "pnl"
    if damage == "lost row":
        del rows[1 if len(rows) > 2 else 0]
    elif damage == "wrong figure":
        rows[-1][money] += 77.7
    table = pd.DataFrame(rows).drop(columns=[] if lists_fees else "fee")
    footer = "" if form == "running" else "Total" + "," * (table.shape[1] - 1) + f"{total:.2f}\n"
    try:
        result = audit_trade_log(table.to_csv(index=False) + footer)
    except InputError:
        assert damage
    else:
        is_right = result.total_pnl == pytest.approx(total, abs=0.1)
        assert (is_right and result.reconciled) or (damage and result.reconciled is False) or (damage and is_right)
