"""Spawn to `tools/list`, against a bare SDK server with one tool, in interleaved rounds."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 15
BARE = """
from mcp.server import MCPServer
app = MCPServer("bare")
@app.tool()
def add(a: int, b: int) -> int:
    return a + b
app.run()
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "0"}}


def seconds_to_list(command: list[str]) -> float:
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as server:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin)

        send(id=1, method="initialize", params=HELLO)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        if not json.loads(server.stdout.readline())["result"]["tools"]:
            raise RuntimeError("the server listed no tools")
        return time.perf_counter() - started


def main() -> None:
    commands = {
        "bare SDK server": [sys.executable, "-c", BARE],
        "holdwater serve": [str(Path(sys.executable).with_name("holdwater")), "serve"],
    }
    rounds = [{name: seconds_to_list(command) for name, command in commands.items()} for _ in range(ROUNDS + 1)][1:]
    medians = {name: statistics.median(each[name] for each in rounds) for name in commands}
    for name, seconds in medians.items():
        print(f"{name}: {seconds:.3f} s, {seconds / medians['bare SDK server']:.2f}x")


if __name__ == "__main__":
    main()
