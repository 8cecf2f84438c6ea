"""Runs a script with the stand-ins in a process of its own, as the runner's child does. Only loopback is reachable.

Usage: downloads_harness.py JOB.json. The result is written beside it.
"""

import ast
import importlib
import json
import sys
import types
from pathlib import Path

job_path = Path(sys.argv[1])
job = json.loads(job_path.read_text())
sys.modules["shared"] = types.ModuleType("shared")
sys.modules["shared"].__path__ = [str(Path(__file__).parents[2] / "shared")]
clock, package, importing, sources, mirror = (
    importlib.import_module(f"shared.running.child.{name}")
    for name in ("clock", "downloads", "importing", "sources", "mirror")
)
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


sys.addaudithook(guard)
downloads = package.Downloads(refuse, caller)
patches = [*downloads.patches(), ("curl_cffi", guard_curl)]
importing.Importer(sources.Sources(), mirror.Mirror(str(job_path.parent / "scratch"), caller), patches).install()
downloads.begin(job["now"], job["stored"], job["live"])
scope = {"__name__": "__main__"}
exec(compile(clock.FixClock().visit(ast.parse(job["source"])), "script", "exec"), scope)
result = {"out": scope.get("out"), "series": downloads.finish(str(job_path.parent)), "refused": refused}
job_path.with_name("result.json").write_text(json.dumps(result, default=str))
