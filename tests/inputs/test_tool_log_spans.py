"""Rows that reach past their stamp. Every expected finding is read by eye. 2024-03-05 is a Tuesday."""

import json

import pandas as pd
import pytest

import holdwater

OHLC = {"open": 100, "high": 110, "low": 99, "close": 102}


@pytest.fixture
def findings(tmp_path):
    def run(result, as_of, **arguments):
        call = {"as_of": as_of, "tool": "prices", "arguments": arguments, "result": result}
        (tmp_path / "calls.jsonl").write_text(json.dumps(call))
        found = holdwater.audit_tool_log(str(tmp_path / "calls.jsonl"), timezone="America/New_York")
        return "passed" if found.status == "passed" else {each.finding for each in found.doubts + found.late}

    return run


def at(clock):
    return f"2024-03-05T{clock}:00-05:00"


def bars(*stamps):
    return [{"timestamp": each, **OHLC} for each in stamps]


@pytest.mark.parametrize(
    ("result", "interval", "running", "closed"),
    [
        (bars(at("09:30")), "1h", at("10:00"), at("10:30")),
        (bars(at("15:30")), "60min", at("15:45"), at("16:00")),
        (bars(at("09:30")), None, at("10:00"), at("10:30")),
        (bars(at("09:35"), at("09:30")), None, at("09:35"), at("09:40")),
        (bars(at("00:00")), None, at("09:30"), at("16:00")),
        (bars(at("09:30")), "1d", at("12:00"), at("16:00")),
        (bars("2024-03-05T00:00:00Z"), None, at("12:00"), at("16:00")),
        (bars("2024-03-04"), "1wk", "2024-03-06", "2024-03-08"),
        (bars("2024-02-01", "2024-03-01"), None, "2024-03-20", "2024-04-01"),
        ([{"date": at("00:00"), "close": 102}], None, at("09:30"), at("16:00")),
        ([[1709649000000, 100, 110, 99, 102, 5]], "15m", at("09:40"), at("09:45")),
        ({at("09:30"): {"2. high": "110", "4. close": "102"}}, "5min", at("09:31"), at("09:35")),
        ({"Close": {at("00:00"): 102}}, None, at("09:30"), at("16:00")),
        (f"Date,High,Close\n{at('00:00')},110,102", None, at("09:30"), at("16:00")),
        (pd.DataFrame([OHLC], pd.to_datetime([at("00:00")])).to_string(), None, at("09:30"), at("16:00")),
    ],
)
def test_a_bar_passes_only_once_it_has_closed(findings, result, interval, running, closed):
    assert "open_bar" in findings(result, running, interval=interval)
    assert findings(result, closed, interval=interval) == "passed"


@pytest.mark.parametrize(
    "row",
    [
        {"close_time": at("10:00"), **OHLC},
        {"timestamp": at("10:00"), "price": 101, **OHLC},
        {"timestamp": at("10:00"), "close": 101},
        {"timestamp": at("00:00"), "open": 100, "high": "not yet known", "close": None},
        {"date": "2024-03-04", "forward_pe": 20, "predicted_next_day_return": 0.01, "forward_price": 101},
        {"date": "2024-03-04", "close": 101, "next_day_return": None},
    ],
)
def test_what_was_known_at_the_time_passes(findings, row):
    assert findings([row], at("10:00")) == "passed"


@pytest.mark.parametrize(
    ("field", "unknown", "known"),
    [
        ("next_day_return", "2024-03-04", "2024-03-01"),
        ("nextClose", "2024-03-05", "2024-03-01"),
        ("fwd_ret_5d", "2024-02-28", "2024-02-26"),
        ("future_return_1m", "2024-02-20", "2024-01-31"),
        ("次日涨跌幅", "2024-03-04", "2024-03-01"),
    ],
)
def test_a_forward_field_passes_only_once_its_horizon_has_ended(findings, field, unknown, known):
    assert findings([{"date": unknown, field: 0.02}], "2024-03-05") == {"forward_field"}
    assert findings(f"date,{field}\n{unknown},0.02", "2024-03-05") == {"forward_field"}
    assert findings([{"date": known, field: 0.02}], "2024-03-05") == "passed"
