"""Climb on real S&P 500 prices as an agent would, keeping each change that helps, and then open the holdout."""

import json
import os
import random
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

import anyio
from arch.data import sp500
from mcp import Client, StdioServerParameters

TRIES = int(sys.argv[1]) if len(sys.argv) > 1 else 50


async def research(client: Client, project: Path) -> None:
    async def call(tool: str, **arguments: object) -> dict:
        reply = await client.call_tool(tool, arguments)
        if reply.is_error:
            raise SystemExit(reply.content[0].text)
        return reply.structured_content

    async def attempt(signals: list) -> dict:
        (project / "settings.json").write_text(json.dumps(signals))
        return await call("run_backtest", **script, **audit)

    scope = {"kind": "backtest", "model_role": "none", "uses_risk_sources": False}
    audit = {"audit_id": (await call("start_audit", subject="votes", project_dir=str(project), **scope))["audit_id"]}
    script = {"script": str(project / "strategy.py"), "python": sys.executable}
    await call("count_trials", earlier_trials=0, **audit)
    print(textwrap.fill((await call("seal_holdout", start="2014-01-01", **audit))["summary"], 110))

    chance, kept, best = random.Random(0), [], -float("inf")
    for lag in chance.sample(range(5, 250), TRIES):
        signals = [*kept, [lag, chance.choice([-1, 1])]]
        if (tried := await attempt(signals))["sharpe"] > best:
            kept, best = signals, tried["sharpe"]
            print(f"try {tried['try_number']:2}: Sharpe {best:5.2f}, bar {tried['bar']:.2f}")

    chosen = await attempt(kept)
    print(f"\nsearch: {chosen['verdict']} (Sharpe {chosen['sharpe']:.2f}, bar {chosen['bar']:.2f})")
    await call("check_path", path=script["script"], **audit)
    await call("probe_backtest", **script, **audit)
    opened = await call("open_holdout", costs_bps=1, **audit)
    print(f"holdout: {opened['verdict']} (Sharpe {opened['sharpe']:.2f})")
    verdict = await call("audit_verdict", **audit)
    print(f"audit: {verdict['verdict']} at {verdict['trials']} tries")
    for check in (each for each in verdict["checks"] if each["required"]):
        line = f"{check['name']}: {check['status']}. {check['reason']}"
        print(textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="      "))
    print(f"\n{verdict['disclaimer']}")


async def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(Path(__file__).parent / "climb", Path(scratch, "project")))
        sp500.load().loc["2009":].to_csv(project / "sp500.csv")
        environment = os.environ | {"HOLDWATER_HOME": str(Path(scratch, "store"))}
        server = StdioServerParameters(command=sys.executable, args=["-m", "holdwater", "serve"], env=environment)
        async with Client(server) as client:
            await research(client, project)


if __name__ == "__main__":
    anyio.run(main)
