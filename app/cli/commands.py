"""The command tree. A tool's command is built only when it is asked for."""

import json
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import holdwater
from holdwater import catalogue
from holdwater.cli.tool_command import read_text, tool_command
from holdwater.shared.errors import InputError
from holdwater.shared.toolkit.listing import SERVERS
from holdwater.shared.work import Work, working

SHORT_NAMES = {
    "audit": "audit_backtest",
    "check": "check_path",
    "probe": "probe_backtest",
    "report": "audit_report",
    "verdict": "audit_verdict",
}


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [*super().list_commands(ctx), *SHORT_NAMES, *(name.replace("_", "-") for name in catalogue.listings())]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if command := super().get_command(ctx, cmd_name):
            return command
        listing = catalogue.listings().get(SHORT_NAMES.get(cmd_name, cmd_name.replace("-", "_")))
        if listing is None:
            return None
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(cmd_name, short_help=listing.stored["tool"]["title"])(tool_command(listing))
        return typer.main.get_command(single)


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"holdwater {holdwater.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Audit trading backtests. Exit codes: 0 passed, 1 failed, 2 bad input, 3 neither passed nor failed."""


@app.command()
def call(
    tool: Annotated[str, typer.Argument(help="The tool's name.")],
    arguments: Annotated[str, typer.Argument(help="A JSON object, @FILE, or - for standard input.")] = "{}",
) -> None:
    """Call any tool and print its result as JSON."""
    from holdwater.cli import output

    with output.errors_as_exit():
        listing = catalogue.find(tool)
        if arguments == "-":
            arguments = sys.stdin.read()
        elif arguments.startswith("@"):
            arguments = read_text("arguments", arguments[1:])
        try:
            decoded = json.loads(arguments)
        except (ValueError, RecursionError) as error:
            raise InputError("arguments", f"not valid JSON ({error})", "Give one JSON object.") from None
        if not isinstance(decoded, dict):
            raise InputError("arguments", "not a JSON object", 'Write {"name": value}.')
    output.show(listing.name, output.run(listing, decoded, has_flags=False), as_json=True)


@app.command()
def serve(
    server: Annotated[str | None, typer.Argument(help=f"One of {', '.join(SERVERS)}; default all.")] = None,
    root: Annotated[str | None, typer.Option(help="Confine files to this folder. On HTTP, default: here.")] = None,
    http: Annotated[bool, typer.Option("--http", help="Serve Streamable HTTP at /mcp, with a token.")] = False,
    host: Annotated[str, typer.Option(help="Beyond loopback, needs --root and HOLDWATER_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8765,
    allow_host: Annotated[list[str] | None, typer.Option(help="A further name that clients may call it by.")] = None,
    allow_probe: Annotated[
        bool | None, typer.Option(help="Let probe_backtest run code. Default: yes on stdio, no on HTTP.")
    ] = None,
) -> None:
    """Run the MCP server."""
    from holdwater.cli.output import errors_as_exit
    from holdwater.server import create_server, serve_stdio
    from holdwater.shared.files import locate
    from holdwater.shared.toolkit.calls import Access

    with errors_as_exit():
        if server not in (None, *SERVERS):
            raise InputError("server", f"there is no server {server!r}", f"Use one of {', '.join(SERVERS)}.")
        access = Access(
            root=None if root is None else locate(root, "--root", "folder"),
            may_run_code=not http if allow_probe is None else allow_probe,
        )
        if http:
            from holdwater.streamable import serve_http

            serve_http(server, access, host, port, allow_host or [])
        else:
            serve_stdio(create_server(server, access))


@app.command()
def verify(
    audit_id: Annotated[str | None, typer.Argument(help="Default: every audit.")] = None,
    head: Annotated[str | None, typer.Option(help="A log_head kept from an earlier verdict.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Detect an edited or shortened audit log."""
    from holdwater.cli import output
    from holdwater.servers.audit import verification

    with output.errors_as_exit():
        result = verification.verify(audit_id, head)
    output.show("verify", result, as_json=as_json)


@app.command()
def export(
    audit_id: Annotated[str, typer.Argument(help="The audit.")],
    file: Annotated[str, typer.Argument(help="The file to write.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Write one audit to a file, with its hash chain, tries and seal."""
    from holdwater.cli import output

    with output.errors_as_exit(), working(Work(caller=output.CALLER)):
        result = holdwater.export_audit(audit_id, file)
    output.show("export", result, as_json=as_json)


@app.command("import")
def import_(
    file: Annotated[str, typer.Argument(help="A file from `holdwater export`.")],
    project_dir: Annotated[str | None, typer.Option(help="Default: the settings' folder, or here.")] = None,
    head: Annotated[str | None, typer.Option(help="A log_head that the export must hold.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Verify an exported audit, and take it in under its own id."""
    from holdwater.cli import output, settings

    with output.errors_as_exit(), working(Work(caller=output.CALLER)):
        result = holdwater.import_audit(file, project_dir or settings.project_folder(), head)
    output.show("import", result, as_json=as_json)


@app.command(context_settings={"allow_interspersed_args": False})
def run(command: Annotated[list[str], typer.Argument(help="Such as: -- python main.py")]) -> None:
    """Run a backtest as it is, and record the try. Rows behind a seal are hidden."""
    from holdwater.cli import run_watched

    run_watched(command)


@app.command()
def hook(files: Annotated[list[str] | None, typer.Argument(help="Default: a hook event on stdin.")] = None) -> None:
    """For pre-commit and coding agents: report leaks, count tries, and flag unaudited results."""
    from holdwater.cli.hook import main

    raise typer.Exit(main(files or []))


@app.command()
def web(port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8766) -> None:
    """Serve the audits and calculators to a browser on this machine."""
    from holdwater.cli.output import errors_as_exit
    from holdwater.web.serving import serve_web

    with errors_as_exit():
        serve_web(port)
