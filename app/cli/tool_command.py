"""A command for any tool, built from its listing: one flag per argument."""

import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from holdwater.shared.errors import InputError
from holdwater.shared.toolkit.listing import Listing

if TYPE_CHECKING:
    from holdwater.servers.code.models import CheckResult

SARIF_TOOLS = ("check_path", "check_code")


def tool_command(listing: Listing) -> Callable[..., None]:
    tool, positional = listing.stored["tool"], listing.stored["positional"]
    properties = {name: schema for name, schema in tool["inputSchema"]["properties"].items() if name != "page"}

    def command(*, as_json: bool, sarif: bool = False, since: str | None = None, **given: Any) -> None:
        from holdwater.cli import output

        with output.errors_as_exit():
            arguments = {}
            for name, schema in properties.items():
                if (value := given[name] if given[name] is not None else given.get(f"{name}_flag")) is not None:
                    arguments[name] = _decode(name, value, schema)
            arguments = _with_settings(listing.name, arguments)
            if since is not None and "audit_id" in arguments:
                raise InputError("since", "an audit needs every finding", "Leave out --since or --audit-id.")
        result = output.run(listing, arguments)
        if since is not None:
            from holdwater.servers.code.models import CheckPathArgs
            from holdwater.servers.code.since import only_new

            with output.errors_as_exit():
                result = only_new(cast("CheckResult", result), CheckPathArgs(**arguments), since)
        if sarif:
            from holdwater.servers.code.sarif import to_sarif

            print(json.dumps(to_sarif(cast("CheckResult", result)), indent=2))
            raise typer.Exit(output.exit_code(result))
        output.show(listing.name, result, as_json=as_json, arguments=properties)

    parameters = [
        _parameter(name, Annotated[str | None, typer.Argument(help=_help(properties[name]))]) for name in positional
    ]
    for name, schema in properties.items():
        flag = "--" + name.replace("_", "-")
        if name in positional:
            parameters.append(_parameter(f"{name}_flag", Annotated[str | None, typer.Option(flag, hidden=True)]))
        elif schema.get("type") == "boolean":
            switch = typer.Option(f"{flag}/--no-{flag[2:]}", help=_help(schema))
            parameters.append(_parameter(name, Annotated[bool | None, switch]))
        else:
            option = typer.Option(flag, help=_help(schema), metavar=str(schema.get("type", "json")).upper())
            parameters.append(_parameter(name, Annotated[str | None, option]))
    parameters.append(_parameter("as_json", Annotated[bool, typer.Option("--json", help="Print JSON, uncut.")], False))
    if listing.name in SARIF_TOOLS:
        parameters.append(_parameter("sarif", Annotated[bool, typer.Option("--sarif", help="Print SARIF.")], False))
    if listing.name == "check_path":
        since = typer.Option("--since", metavar="REF", help="Report only what is new since this git commit.")
        parameters.append(_parameter("since", Annotated[str | None, since]))
    command.__dict__["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = tool["description"]
    return command


def _with_settings(tool: str, flags: dict[str, Any]) -> dict[str, Any]:
    if flags.get("again"):  # It may be given in another project's folder.
        return flags
    if tool != "audit_backtest" and (tool != "check_path" or "path" in flags):
        return flags
    from holdwater.cli import settings

    return settings.for_check(flags) if tool == "check_path" else settings.for_audit(flags)


def _parameter(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _help(schema: dict[str, Any]) -> str:
    parts = [schema.get("description", "")]
    if "enum" in schema:
        parts.append(f"One of: {', '.join(map(str, schema['enum']))}.")
    if schema.get("type") == "array" and schema["items"].get("type") != "object":
        parts.append("A JSON array, or comma-separated.")
    elif schema.get("type") in ("array", "object"):
        parts.append("JSON, or @FILE.")
    if "default" in schema:
        parts.append(f"Default: {schema['default']}.")
    return " ".join(filter(None, parts))


def _decode(name: str, value: str | bool, schema: dict[str, Any]) -> Any:
    """`-` is standard input. Structured arguments also take `@FILE`, and lists `a,b`."""
    if not isinstance(value, str):
        return value
    if value == "-":
        return sys.stdin.read()
    if schema.get("type") in ("array", "object") and value.startswith("@"):
        return read_text(name, value[1:])
    if schema.get("type") == "array" and not value.lstrip().startswith("["):
        return [part.strip() for part in value.split(",")]
    return value


def read_text(name: str, path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(name, f"{path} cannot be read ({error})", "Give a UTF-8 JSON file.") from None
