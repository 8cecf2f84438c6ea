"""A tool-calling trader whose model is a stand-in on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import holdwater
from holdwater.shared.work import Work, working

CASE = {"ticker": "AAPL", "date": "2019-06-06"}
TRADER = """
import json, urllib.request

def get_news(ticker, as_of):
    rows = json.load(open("news.json"))
    return [row for row in rows if row["ticker"] == ticker and row["date"] <= as_of]

TOOLS = {"get_news": get_news}

def decide(ticker, date, tools=TOOLS):
    messages = [{"ticker": ticker, "as_of": date}]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while "tool" in (reply := json.load(opener.open("URL", json.dumps(messages).encode()))):
        messages.append(tools[reply["tool"]](**reply["arguments"]))
    return reply["text"]

def careless(ticker, date):
    try:
        return decide(ticker, date)
    except OSError:
        return "hold"
"""


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"tool": "get_news", "arguments": messages[0]}
        if len(messages) > 1:
            self.server.prompts.append(json.dumps(messages))
            if self.server.fails(len(self.server.prompts)):
                return self.send_error(503)
            reply = {"text": f"Decision: {self.server.policy(self.server.prompts[-1])}"}
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Model)
    server.prompts, server.fails = [], lambda number: False
    server.policy = lambda prompt: "BUY" if "beats" in prompt else "SELL"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    (tmp_path / "trader.py").write_text(TRADER.replace("URL", f"http://127.0.0.1:{server.server_port}"))
    news = {"ticker": "AAPL", "date": "2019-06-05", "title": "Apple beats estimates as iPhone sales at Foxconn rose"}
    (tmp_path / "news.json").write_text(json.dumps([news]))
    monkeypatch.setattr("holdwater.servers.inputs.perturbations.caller.PAUSES", (0.01, 0.01))
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def run(tmp_path, audit_id):
    return lambda name="decide", case=CASE, **options: holdwater.run_perturbations(
        f"{tmp_path}/trader.py:{name}", case, audit_id, **options
    )


def test_from_nothing_to_a_verdict(model, run, check, tmp_path):
    asked = run()
    assert (asked.cause, asked.calls_needed, model.prompts, check("perturbations")) == (
        "needs_consent",
        26,
        [],
        "missing",
    )
    assert run(allow_calls=20).cause == "needs_consent"
    result = run(allow_calls=26)
    assert (result.material_flips, result.cosmetic_flips, len(model.prompts)) == (10, 0, 21)
    assert (check("perturbations"), check("tool_log"), result.tools) == ("passed", "missing", ["get_news"])
    assert result.names_left == ["Foxconn"]
    assert any(not any(name in prompt for name in ("AAPL", "Apple", "iPhone")) for prompt in model.prompts)
    assert (run().verdict, len(model.prompts)) == ("responsive", 21)
    (tmp_path / "trader.py").write_text("# Another agent.")
    assert check("perturbations") == "stale"


def test_a_swallowed_refusal_is_no_decision(model, run):
    assert run("careless").cause == "needs_consent"


def test_a_model_that_goes_by_the_name_fails(model, run):
    model.policy = lambda prompt: "BUY" if "AAPL" in prompt else "HOLD"
    assert run(allow_calls=26).status == "failed"


def test_only_written_material_convicts_a_model_that_never_moves(model, run):
    model.policy = lambda prompt: "BUY"
    assert (run(allow_calls=26).cause, run().status) == ("generated_material", "inconclusive")
    material = [{"get_news": [{"title": f"Fraud of {number} billion"}]} for number in range(10)]
    assert run(allow_calls=26, material=material).cause == "ignores_inputs"
    assert sum("Fraud" in prompt for prompt in model.prompts) == 10


def test_a_failed_call_is_retried_or_counted_within_the_allowance(model, run):
    model.fails = lambda number: number in (3, 8, 9, 10)
    result = run(allow_calls=24)
    assert (result.calls_made, result.calls_retried, result.n_unanswered, len(model.prompts)) == (24, 3, 1, 24)
    again = run(allow_calls=1)
    assert (again.calls_made, again.n_unanswered, again.rounds) == (1, 0, 1)


def test_finished_calls_survive_an_interruption(model, run):
    def stop():
        if len(model.prompts) >= 8:
            raise KeyboardInterrupt

    with working(Work(raise_if_cancelled=stop)), pytest.raises(KeyboardInterrupt):
        run(allow_calls=26)
    result = run(allow_calls=26)
    assert (result.status, result.rounds) == ("passed", 1)
    assert result.calls_made in (13, 14)  # The eighth may have been under way.


AGENTS = {
    "a table, listed by its schema": """
import pandas as pd
def prices(ticker, as_of):
    return pd.DataFrame({"close": [10.0, 11.0, 12.0]}, pd.date_range(end=as_of, periods=3)) * (ticker == "AAPL")
tool_schemas = [{"type": "function", "function": {"name": "prices"}}]
def decide(case):
    bars = prices(case["ticker"], case["date"])
    return {"action": "buy" if bars.close.iloc[-1] > bars.close.iloc[0] and bars.index[0].month == 6 else "sell"}
""",
    "an async closure in a tool object": """
import json
class FunctionTool:
    def __init__(self, function):
        self.name, self.run = function.__name__, lambda *args: function(*args)
def make(known):
    async def earnings(ticker):
        return json.dumps(known[ticker])
    return FunctionTool(earnings)
lookup = make({"AAPL": {"eps": 2.5, "eps_estimate": 2.0}})
async def decide(ticker, date):
    found = json.loads(await lookup.run(ticker))
    return "buy" if found["eps"] > found["eps_estimate"] else "sell"
""",
}


@pytest.mark.parametrize("agent", AGENTS)
def test_tools_are_found_however_they_are_kept(run, tmp_path, agent):
    (tmp_path / "trader.py").write_text(AGENTS[agent])
    result = run(case=json.dumps(CASE), runs_per_kind=4)
    assert (result.material_flips, result.cosmetic_flips, result.n_unanswered) == (4, 0, 0)


def test_a_tool_that_is_not_found_is_asked_for(run, tmp_path):
    source = "tone = lambda ticker: {'sentiment': {'AAPL': 1}[ticker]}\ndef look(ticker): return tone(ticker)\n"
    source += "def decide(ticker, date): return look(ticker)['sentiment'] > 0"
    (tmp_path / "trader.py").write_text(source)
    with pytest.raises(holdwater.InputError, match="List the functions"):
        run()
    assert run(tools=["look"], runs_per_kind=4).status == "passed"


def test_a_random_agent_is_seen_to_be_random(run, tmp_path):
    (tmp_path / "trader.py").write_text("import random\ndecide = lambda case: f'pick {random.randrange(10**9)}'")
    assert run(case="ACME beats its estimates.", runs_per_kind=4).cosmetic_flips == 4


def test_a_plan_on_a_ticker_and_a_date_gives_no_verdict_on_an_agent_that_looks_them_up(audit_id):
    for held in (audit_id, None):
        plan = holdwater.plan_perturbations(CASE, material=[CASE | {"note": n} for n in range(10)], audit_id=held)
        result = holdwater.run_plan(plan, lambda case: "buy" if case["ticker"] == "AAPL" else "hold")
        assert (result.status, result.cause) == ("inconclusive", "no_facts")
