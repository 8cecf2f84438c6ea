"""Running a tool for a terminal: printing, progress and exit codes."""

import json
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

from holdwater.shared.errors import HoldwaterError, ToolCrashError
from holdwater.shared.i18n import say
from holdwater.shared.i18n.results import language_of
from holdwater.shared.schemas.base import Result
from holdwater.shared.text import one_line
from holdwater.shared.toolkit.listing import Listing
from holdwater.shared.toolkit.render import to_json, to_markdown
from holdwater.shared.toolkit.runner import run_tool
from holdwater.shared.work import Work, working

PASSED, FAILED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3
CALLER = say("the command line")


@contextmanager
def errors_as_exit(words: Callable[[str], str] = str) -> Iterator[None]:
    try:
        yield
    except HoldwaterError as error:
        print(f"holdwater: {words(str(error))}", file=sys.stderr)
        raise SystemExit(UNDECIDED if isinstance(error, ToolCrashError) else BAD_INPUT) from None


def run(listing: Listing, arguments: Mapping[str, Any], *, has_flags: bool = True) -> Result:
    """Without `has_flags` the arguments were given as JSON, so an error names them as they are."""
    watched = sys.stderr.isatty()
    work = Work(caller=CALLER, door="cli", on_progress=_show_progress if watched else None)
    words = _in_flags(listing.stored["tool"]["inputSchema"]["properties"]) if has_flags else str
    with errors_as_exit(words), working(work):
        try:
            result: Result = run_tool(listing.load(), arguments)
        finally:
            if watched:
                sys.stderr.write("\r\x1b[K")
    return result


def show(name: str, result: Result, *, as_json: bool, arguments: Collection[str] = ()) -> NoReturn:
    if as_json:
        print(json.dumps(to_json(result), indent=2))
    elif sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        text, command = _for_a_person(name, result, _in_flags(arguments))
        Console().print(Markdown(text, hyperlinks=False))
        if command:
            print(f"\n{command}\n")  # Unwrapped and unpadded, so that it can be copied.
    else:
        import typer

        text, command = _for_a_person(name, result, _in_flags(arguments))
        typer.echo(text + (f"\n    {command}\n" if command else ""), nl=False)
    sys.exit(exit_code(result))


def _for_a_person(name: str, result: Result, words: Callable[[str], str]) -> tuple[str, str | None]:
    """A verdict ends with what to do, which is then last on the screen, and with the command that follows it."""
    if (headline := getattr(result, "headline", None)) is None:
        return to_markdown(name, result, words=words), None
    from holdwater.servers.audit.headline.markdown import advice_lines

    text = to_markdown(name, result.model_copy(update={"next_steps": []}), words=words)
    return "\n".join([text, *advice_lines(headline, language_of(result)), ""]), one_line(headline.command)


def _in_flags(arguments: Collection[str]) -> Callable[[str], str]:
    def words(text: str) -> str:
        from holdwater.cli.wording import for_the_shell

        return for_the_shell(text, arguments)

    return words


def exit_code(result: Result) -> int:
    """A result that judges nothing, such as a listing, has no status and exits 0."""
    return {"passed": PASSED, "failed": FAILED}.get(getattr(result, "status", "passed"), UNDECIDED)


def _show_progress(done: float, total: float | None, message: str) -> None:
    share = f" {done / total:.0%}" if total else ""
    sys.stderr.write(f"\r\x1b[K{one_line(message, 70)}{share}")
    sys.stderr.flush()
