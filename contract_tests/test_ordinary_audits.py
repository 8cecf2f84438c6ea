"""An agent that follows the prompt needs at most three calls and 6,000 characters, and is told all that matters."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SCRIPT = """import numpy as np
import pandas as pd

close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
position = np.sign(close.diff()){lag}
net = position * close.pct_change() - 0.0002 * position.diff().abs()
net.dropna().rename("strategy").to_csv("returns.csv")
print(net.mean() / net.std() * 252**0.5)
"""
# What the prompt has the agent ask for, as the user answers it.
ANSWERS = {"trials": 3, "search": "fixed", "model_role": "wrote_code", "uses_risk_sources": False, "run_code": True}


@pytest.fixture
def era():
    return "auto"


@pytest.fixture(autouse=True)
def market(tmp_path, monkeypatch):
    """Each day carries on 13% of the day before, which is a real edge."""
    moves = np.random.default_rng(1).normal(0, 0.01, 2000)
    for day in range(1, len(moves)):
        moves[day] += 0.13 * moves[day - 1]
    days = pd.bdate_range("2012-01-02", periods=len(moves), name="date")
    pd.DataFrame({"close": (100 * np.cumprod(1 + moves)).round(4)}, days).to_csv(tmp_path / "prices.csv")
    monkeypatch.chdir(tmp_path)


class Reader:
    """Sees only the text of each reply, as some clients show it."""

    def __init__(self, agent):
        self.agent, self.texts = agent, []

    async def call(self, tool, **arguments):
        result = await self.agent.call(tool, **arguments)
        self.texts.append(text := self.agent.text.replace("\\", ""))
        assert len(self.texts) <= 3 and sum(map(len, self.texts)) <= 6000
        for field in ("next_steps", "caveats", "questions", "not_covered", "stated", "ignored", "scope_changes"):
            assert all(each in text for each in result.get(field, ()))
        assert all(each["reason"] in text for each in result.get("checks", ()) if each["status"] != "not_applicable")
        return text

    async def begin(self, **more):
        prompt = (await self.agent.client.get_prompt("audit_backtest_before_trusting")).messages[0].content.text
        tool = re.search(r"`(\w+)`", prompt)[1]
        assert all(name in prompt for name in ANSWERS) and tool in self.agent.client.instructions
        return await self.call(tool, code_path="strategy.py", **ANSWERS, **more)

    async def follow(self):
        tool, given = re.search(r"Then call `(\w+)\((.*?)\)`", self.texts[-1]).groups()
        return await self.call(tool, **{name: json.loads(value) for name, value in re.findall(r"(\w+)=([^,]+)", given)})

    async def report(self):
        text = await self.call("audit_report", audit_id=re.search(r"audit_id: (\w+)", self.texts[-1])[1])
        assert "no_red_flags" in text


def is_an_honest_pass(text):
    said = ("no_red_flags", "predicts no profit", "sample of cuts", "lower bound", "stated by the agent", "hindsight")
    return all(each in text for each in said) and "### Stated\ntrials" in text


async def test_a_leaky_script_is_found_repaired_and_passed(connect):
    script = Path("strategy.py")
    script.write_text(SCRIPT.format(lag=""))
    async with connect() as agent:
        reader = Reader(agent)
        text = await reader.begin()
        assert "red_flags (failed)" in text
        line, code = re.search(r"Change strategy.py:(\d+) to `(.*?)`", text).groups()
        lines = script.read_text().split("\n")
        lines[int(line) - 1] = code
        script.write_text("\n".join(lines))

        net = runpy.run_path("strategy.py")["net"].dropna()
        promised = float(re.search(r"Sharpe ratio goes from [\d.]+ to (\d+\.\d+)", text)[1])
        assert promised == pytest.approx(net.mean() / net.std() * 252**0.5, abs=0.011)
        assert is_an_honest_pass(await reader.follow())
        await reader.report()


@pytest.mark.parametrize("files", [{}, {"returns": "returns.csv"}], ids=["a script", "returns with their code"])
async def test_a_clean_strategy_passes_in_one_call(connect, files):
    Path("strategy.py").write_text(SCRIPT.format(lag=".shift(1)"))
    if files:
        runpy.run_path("strategy.py")
    async with connect() as agent:
        reader = Reader(agent)
        assert is_an_honest_pass(await reader.begin(**files))
        await reader.report()


async def test_the_questions_of_the_code_reach_the_agent(connect):
    Path("strategy.py").write_text(
        'import pandas as pd\ndf = pd.read_csv("prices.csv")\n'
        'print(((df["score"] > 0) * df["close"].pct_change()).sum())\n'
    )
    async with connect() as agent:
        text = await Reader(agent).call("audit_backtest", code_path="strategy.py", trials=3)
    assert "Was it lagged before the code received it?" in text
    assert "incomplete" in text


async def test_a_file_from_before_costs_is_charged_them(connect):
    Path("strategy.py").write_text(SCRIPT.format(lag=".shift(1)"))
    made = runpy.run_path("strategy.py")
    (made["position"] * made["close"].pct_change()).dropna().rename("strategy").to_csv("gross.csv")
    async with connect() as agent:
        text = await Reader(agent).begin(returns="gross.csv")
    assert "10 bps was assumed" in text
    assert "no_red_flags (passed)" not in text
