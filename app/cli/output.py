"""Running a tool for a terminal: printing, progress and exit codes."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from holdwater.shared.errors import HoldwaterError, ToolCrashError
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Result
from holdwater.shared.text import one_line
from holdwater.shared.toolkit.listing import Listing
from holdwater.shared.toolkit.render import to_json, to_markdown
from holdwater.shared.toolkit.runner import run_tool
from holdwater.shared.work import Work, working

PASSED, FAILED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3
CALLER = say("the command line")


@contextmanager
def errors_as_exit() -> Iterator[None]:
    try:
        yield
    except HoldwaterError as error:
        print(f"holdwater: {error}", file=sys.stderr)
        raise typer.Exit(UNDECIDED if isinstance(error, ToolCrashError) else BAD_INPUT) from None


def run(listing: Listing, arguments: Mapping[str, Any]) -> Result:
    watched = sys.stderr.isatty()
    with errors_as_exit(), working(Work(caller=CALLER, on_progress=_show_progress if watched else None)):
        try:
            result: Result = run_tool(listing.load(), arguments)
        finally:
            if watched:
                sys.stderr.write("\r\x1b[K")
    return result


def show(name: str, result: Result, *, as_json: bool) -> NoReturn:
    if as_json:
        print(json.dumps(to_json(result), indent=2))
    elif sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(to_markdown(name, result), hyperlinks=False))
    else:
        typer.echo(to_markdown(name, result), nl=False)
    raise typer.Exit(exit_code(result))


def exit_code(result: Result) -> int:
    """A result that judges nothing, such as a listing, has no status and exits 0."""
    return {"passed": PASSED, "failed": FAILED}.get(getattr(result, "status", "passed"), UNDECIDED)


def _show_progress(done: float, total: float | None, message: str) -> None:
    share = f" {done / total:.0%}" if total else ""
    sys.stderr.write(f"\r\x1b[K{one_line(message, 70)}{share}")
    sys.stderr.flush()
