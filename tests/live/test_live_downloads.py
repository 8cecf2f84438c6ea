"""A script that downloads its prices, from a server on this machine."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

import holdwater

SCRIPT = """
from datetime import datetime
from alpaca.data.historical import StockHistoricalDataClient
from alpaca.data.requests import StockBarsRequest
from alpaca.data.timeframe import TimeFrame

client = StockHistoricalDataClient("none", "none", url_override="http://127.0.0.1:PORT")
request = StockBarsRequest(symbol_or_symbols="SPY", timeframe=TimeFrame.Day, start=datetime(2022, 1, 1))
close = client.get_stock_bars(request).df.loc["SPY", "close"]
strategy = (close.pct_change(3) > 0).astype(float).shift(1) * close.pct_change()
print(strategy.mean() / strategy.std())
"""
MOVES = np.random.default_rng(3).normal(0, 0.01, 401)
CLOSE = pd.Series(100 * np.exp(np.cumsum(MOVES[1:] + 0.3 * MOVES[:-1])), pd.bdate_range("2022-01-03", periods=400))


class Prices(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        rows = [
            {"t": f"{day.date()}T05:00:00Z", "v": 1e6, "n": 9} | dict.fromkeys(["o", "h", "l", "c", "vw"], price)
            for day, price in CLOSE[: self.server.days].items()
        ]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"bars": {"SPY": rows}, "next_page_token": None}).encode())

    def log_message(self, *words):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Prices) as made:
        made.days, made.requests = 320, 0
        threading.Thread(target=made.serve_forever, daemon=True).start()
        yield made
        made.shutdown()


def test_the_live_dates_are_downloaded_only_with_leave_and_leave_the_audit_fresh(server, tmp_path):
    (script := tmp_path / "bt.py").write_text(SCRIPT.replace("PORT", str(server.server_port)))
    holdwater.run_backtest(script, python=sys.executable, allow_network=True)
    before = holdwater.audit_backtest(script, run_code=True, python=sys.executable, trials=1)
    server.days, server.requests = 400, 0
    signal = (CLOSE.pct_change(3) > 0).astype(float)
    traded = (signal * 1e5 / CLOSE.where(signal.diff() != 0).ffill()).diff()[320:399].loc[lambda each: each != 0]
    rows = {"ticker": "SPY", "side": np.where(traded > 0, "buy", "sell"), "quantity": traded.abs()}
    fills = pd.DataFrame(rows | {"price": CLOSE[traded.index]}).rename_axis("date").reset_index()

    result = holdwater.audit_live(trades=fills, audit_id=before.audit_id)
    assert (result.execution, server.requests) == (None, 0)
    assert "allow the network" in " ".join(result.next_steps)
    result = holdwater.audit_live(trades=fills, allow_network=True, audit_id=before.audit_id)
    assert (result.execution.matched, result.differences, server.requests) == (len(traded), [], 1)
    assert result.slippage_bps == pytest.approx(0, abs=1e-6)
    after = holdwater.audit_verdict(before.audit_id)
    assert ([each for each in after.checks if each.name != "live"], after.trials) == (before.checks, before.trials)
