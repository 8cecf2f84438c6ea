"""Audit a leaky strategy and then its repair, on real S&P 500 prices, through the stdio server as an agent would."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import anyio
from arch.data import sp500
from mcp import Client, StdioServerParameters

STRATEGIES = Path(__file__).parent / "sp500"


async def audit(client: Client, project: Path, version: str) -> None:
    script = shutil.copyfile(STRATEGIES / f"{version}.py", project / "strategy.py")
    subprocess.run([sys.executable, script], cwd=project, check=True)
    reply = await client.call_tool(
        "audit_backtest",
        {
            "code_path": str(script),
            "returns": str(project / "returns.csv"),
            "column": "strategy",
            "benchmark": "market",
            "turnover": "turnover",
            "model_role": "none",
            "uses_risk_sources": False,
            "run_code": True,
            "python": sys.executable,
        },
    )
    if reply.is_error:
        raise SystemExit(reply.content[0].text)
    result = reply.structured_content
    void = ", which is void" if result["headline"]["figures_are_void"] else ""
    print(f"\n{version}: {result['verdict']} (Sharpe {result['sharpe']:.2f}{void})")
    lines = [result["summary"]]
    lines += [
        f"{each['rule']} {Path(each['file']).name}:{each['line']}: {each['message']}"
        for each in result["findings"]
        if each["severity"] in ("high", "medium")
    ]
    lines += [f"{each['name']}: {each['status']}. {each['reason']}" for each in result["checks"] if each["required"]]
    for line in lines:
        print(textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="      "))
    if version == "repaired":
        print(f"\n{result['disclaimer']}")


async def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        project.mkdir()
        sp500.load().to_csv(project / "sp500.csv")
        environment = os.environ | {"HOLDWATER_HOME": str(Path(scratch, "store"))}
        server = StdioServerParameters(command=sys.executable, args=["-m", "holdwater", "serve"], env=environment)
        async with Client(server) as client:
            await audit(client, project, "leaky")
            await audit(client, project, "repaired")


if __name__ == "__main__":
    anyio.run(main)
