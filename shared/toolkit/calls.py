"""Serving one `tools/call`: asking the person, leaving the event loop, reporting progress, and replying."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext

from holdwater.shared.errors import HoldwaterError
from holdwater.shared.i18n import say
from holdwater.shared.text import escape_markdown, one_line
from holdwater.shared.toolkit.listing import Listing
from holdwater.shared.work import Work, working

if TYPE_CHECKING:
    from holdwater.shared.toolkit.tool import Question

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]

# From this protocol version on, a question is a reply that the client answers by calling again.
FIRST_STATELESS_VERSION = "2026-07-28"
QUESTION_KEY = "question"


@dataclass(frozen=True)
class Access:
    """What a server's tools may touch."""

    root: Path | None = None
    may_run_code: bool = True


async def in_worker(context: Context, access: Access, function: Callable[[], T]) -> T:
    """Run blocking work on a thread. Its checkpoints send progress, and stop it once the request is cancelled."""
    sent = float("-inf")

    def report(done: float, total: float | None, message: str) -> None:
        nonlocal sent
        # The protocol wants progress to rise, while each stage of a tool counts from zero.
        percent = 100 * done / total if total else 0.0
        sent = max(min(percent, 100), sent + (100 - sent) / 1000) if sent >= 0 else percent
        anyio.from_thread.run(context.session.report_progress, sent, 100, message)

    client = context.session.client_params
    work = Work(
        caller=say("the agent, through {client}", client=one_line(client.client_info.name, 40))
        if client
        else say("the agent"),
        door="mcp",
        root=access.root,
        may_run_code=access.may_run_code,
        on_progress=report,
        raise_if_cancelled=anyio.from_thread.check_cancelled,
    )
    with working(work):
        return await anyio.to_thread.run_sync(function)


async def call_tool(
    context: Context, access: Access, listing: Listing, params: types.CallToolRequestParams
) -> types.CallToolResult | types.InputRequiredResult:
    arguments = params.arguments or {}
    try:
        answer = None
        if _can_show_a_form(context) and (
            question := await in_worker(context, access, lambda: _question(listing, arguments))
        ):
            if context.protocol_version < FIRST_STATELESS_VERSION:
                answer = await _ask_directly(context, question)
            elif params.input_responses is None:
                form = types.ElicitRequestFormParams(message=question.message, requested_schema=question.schema)
                return types.InputRequiredResult(input_requests={QUESTION_KEY: types.ElicitRequest(params=form)})
            else:
                answer = _accepted(params.input_responses.get(QUESTION_KEY))
        return await in_worker(context, access, lambda: _reply(listing, arguments, answer))
    except HoldwaterError as error:
        return types.CallToolResult(content=[types.TextContent(text=escape_markdown(str(error)))], is_error=True)


def _can_show_a_form(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    offered = capabilities.elicitation if capabilities else None
    return offered is not None and (offered.form is not None or offered.url is None)


async def _ask_directly(context: Context, question: Question) -> dict[str, Any] | None:
    if not context.session.can_send_request:
        return None
    try:
        return _accepted(await context.session.elicit_form(question.message, question.schema, context.request_id))
    except MCPError:
        return None  # The client could not ask after all, so the tool hands the question to the agent.


def _accepted(response: object) -> dict[str, Any] | None:
    if isinstance(response, types.ElicitResult) and response.action == "accept" and response.content:
        return dict(response.content)
    return None


def _question(listing: Listing, arguments: dict[str, Any]) -> Question | None:
    from holdwater.shared.toolkit.runner import question_for

    return question_for(listing.load(), arguments)


def _reply(listing: Listing, arguments: dict[str, Any], answer: dict[str, Any] | None) -> types.CallToolResult:
    from holdwater.shared.toolkit.paging import fit
    from holdwater.shared.toolkit.render import to_json, to_markdown
    from holdwater.shared.toolkit.runner import run_tool

    tool = listing.load()
    result = run_tool(tool, arguments, answer)
    page = int(float(arguments.get("page") or 1))  # Validated by the run.
    shown = fit(tool.name, result, page, can_page="page" in tool.args.model_fields)
    text = types.TextContent(text=to_markdown(tool.name, shown))
    return types.CallToolResult(content=[text], structured_content=to_json(shown))
