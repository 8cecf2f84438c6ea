"""Runs a script with the stand-ins in a process of its own, as the runner's child does. Only loopback is reachable.

Usage: downloads_harness.py JOB.json. The result is written beside it.
"""

import ast
import importlib
import importlib.util
import json
import sys
from pathlib import Path

job_path = Path(sys.argv[1])
job = json.loads(job_path.read_text())
spec = importlib.util.spec_from_file_location("child", Path(__file__).parents[2] / "shared/running/child/__init__.py")
sys.modules["child"] = importlib.util.module_from_spec(spec)
clock, package, sources = (importlib.import_module(f"child.{name}") for name in ("clock", "downloads", "sources"))
refused = []


def refuse(what):
    refused.append(what)
    raise PermissionError(13, "refused", what)


def caller():
    frame = sys._getframe()
    while frame and frame.f_code.co_filename != "script":
        frame = frame.f_back
    return frame and ("script", frame.f_lineno)


def guard(event, args):
    host = args[0] if event == "socket.getaddrinfo" else args[1][0] if event == "socket.connect" else "127.0.0.1"
    if host != "127.0.0.1":
        refuse(f"a socket to {host}")


def guard_curl(module):
    module.Curl.perform = lambda *_, **__: refuse("curl")


def patch(module):
    for name, each in patches:
        if name == module.__name__:
            each(module)


sys.addaudithook(guard)
downloads = package.Downloads(refuse, caller)
patches = [*downloads.patches(), ("curl_cffi", guard_curl)]
sources.Importer(sources.Sources(), {name: patch for name, _ in patches}).install()
downloads.begin(job["now"], job["stored"], job["live"])
scope = {"__name__": "__main__"}
exec(compile(clock.FixClock().visit(ast.parse(job["source"])), "script", "exec"), scope)
result = {"out": scope.get("out"), "series": downloads.finish(str(job_path.parent)), "refused": refused}
job_path.with_name("result.json").write_text(json.dumps(result, default=str))
