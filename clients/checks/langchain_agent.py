"""Drive the server given on the command line through LangChain's tools, which start a process for every call."""

import asyncio
import os
import re
import sys

from langchain_mcp_adapters.client import MultiServerMCPClient


async def main():
    server = {"transport": "stdio", "command": sys.argv[1], "args": sys.argv[2:], "env": dict(os.environ)}
    tools = {tool.name: tool for tool in await MultiServerMCPClient({"holdwater": server}).get_tools()}

    async def text_of(tool, **arguments):
        """All that the model is shown."""
        return "".join(block["text"] for block in await tools[tool].ainvoke(arguments))

    audit_id = re.search(r"audit_id: (\w+)", await text_of("start_audit", subject="langchain", trials=5))[1]
    await text_of("knowledge_window", cutoff="2025-06", start="2020-01", end="2025-06", audit_id=audit_id)
    verdict = await text_of("audit_verdict", audit_id=audit_id)
    assert "audit_verdict: red_flags" in verdict
    assert "window: failed" in verdict
    assert "trials: 5" in verdict


asyncio.run(main())
