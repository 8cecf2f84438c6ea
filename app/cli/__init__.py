"""The `holdwater` command."""

import gc
import os
import sys


def main() -> None:
    match sys.argv[1:]:
        case ["serve"]:
            _serve_at_once(None)
        case ["serve", "audit" | "time" | "inputs" | "sources" | "code" as name]:
            _serve_at_once(name)
        case ["hook", *paths] if "--help" not in paths:
            from holdwater.cli.hook import main as hook

            sys.exit(hook(paths))
        case ["run", "--", program, *words]:
            run_watched([program, *words])
        case ["check", *words]:
            gc.disable()  # It would only scan modules and syntax trees that live until the end.
            try:
                _check(words)
            finally:
                gc.freeze()
        case _:
            from holdwater.cli.commands import app

            app(prog_name="holdwater")


def _check(words: list[str]) -> None:
    """A check after an edit is mostly start-up, so its plain form skips the argument parser."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Looking for them reads every installed package.
    match [word for word in words if word != "--json"]:
        case [path] if not path.startswith("-"):
            from holdwater.cli import output
            from holdwater.shared.toolkit.listing import Listing

            listing = Listing("holdwater.servers.code.tools", "check_path")
            result, arguments = output.run(listing, {"path": path}), listing.stored["tool"]["inputSchema"]["properties"]
            output.show(listing.name, result, as_json="--json" in words, arguments=arguments.keys() - {"page"})
        case _:
            from holdwater.cli.commands import app

            app(prog_name="holdwater")


def _serve_at_once(name: str | None) -> None:
    """Clients wait on this path, some at every call: skip the argument parser, and collect no garbage on import."""
    gc.disable()
    from holdwater.server import create_server, serve_stdio

    server = create_server(name)
    gc.freeze()
    gc.enable()
    serve_stdio(server)


def run_watched(command: list[str]) -> None:
    """Ends as the command did."""
    import signal

    from holdwater.shared.errors import HoldwaterError
    from holdwater.shared.watching.plain import run

    try:
        code = run(command)
    except HoldwaterError as error:  # The journal is unreadable, so a seal may be in force.
        print(f"holdwater: {error}", file=sys.stderr)
        code = 2
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)
