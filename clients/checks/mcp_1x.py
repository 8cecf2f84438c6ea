"""Drive the server given on the command line with the 1.x Python SDK."""

import os
import sys

import anyio
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client

LEAK = """
import pandas as pd
close = pd.read_csv("prices.csv")["close"]
profit = (close.shift(-1) > close).shift(1) * close.pct_change()
"""


async def answer(context, params):
    return types.ElicitResult(action="accept", content={"trials": 20})


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams, elicitation_callback=answer) as session:
        await session.initialize()

        async def call(tool, **arguments):
            reply = await session.call_tool(tool, arguments)
            assert not reply.isError, reply.content
            return reply.structuredContent

        assert len((await session.list_tools()).tools) == 32
        audit_id = (await call("start_audit", subject=f"client {os.getpid()}"))["audit_id"]
        assert (await call("count_trials", audit_id=audit_id))["trials"] == 20
        await call("check_code", source=LEAK, audit_id=audit_id)
        assert (await call("audit_verdict", audit_id=audit_id))["verdict"] == "red_flags"
        # These read data files that the wheel has to carry.
        await call("explain", check_id="RA03")
        await call("audit_report", audit_id=audit_id, lang="zh")
        await session.get_prompt("draft_backtest")
        await session.read_resource("holdwater://templates/pandas")


anyio.run(main)
