"""An MCP server over a set of tools, prompts and resources, for both protocol eras."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mcp import MCPError, types
from mcp.server import Server

from holdwater.shared.errors import HoldwaterError, InputError
from holdwater.shared.text import quote
from holdwater.shared.toolkit.calls import FIRST_STATELESS_VERSION, Access, Context, call_tool, in_worker
from holdwater.shared.toolkit.listing import Listing
from holdwater.shared.toolkit.prompts import Prompt

LEGACY_RESOURCE_NOT_FOUND = -32002
MOST_COMPLETIONS = 100


@dataclass(frozen=True)
class Resources:
    """The functions may block. `read` raises InputError for an unknown URI."""

    templates: Sequence[types.ResourceTemplate]
    listed: Callable[[], list[types.Resource]]
    read: Callable[[str], types.TextResourceContents]
    values_of: Callable[[str], list[str]]


@dataclass(frozen=True)
class _Handlers:
    tools: Mapping[str, Listing]
    prompts: Mapping[str, Prompt]
    resources: Resources | None
    access: Access

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[types.Tool.model_validate(each.stored["tool"]) for each in self.tools.values()]
        )

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.name not in self.tools:
            text = f"This server has no tool {quote(params.name)}. It has: {', '.join(self.tools)}."
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        return await call_tool(context, self.access, self.tools[params.name], params)

    def input_schema(self, name: str) -> Mapping[str, Any] | None:
        return self.tools[name].stored["tool"]["inputSchema"] if name in self.tools else None

    async def list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        prompts = [
            types.Prompt(
                name=prompt.name,
                title=prompt.title,
                description=prompt.description,
                arguments=[
                    types.PromptArgument(name=name, description=description, required=False)
                    for name, description in prompt.arguments.items()
                ],
            )
            for prompt in self.prompts.values()
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if (prompt := self.prompts.get(params.name)) is None:
            raise MCPError(
                types.INVALID_PARAMS, f"No prompt {quote(params.name)}. There are: {', '.join(self.prompts)}."
            )
        try:
            message = types.PromptMessage(
                role="user", content=types.TextContent(text=prompt.fill(params.arguments or {}))
            )
        except InputError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        return types.GetPromptResult(description=prompt.description, messages=[message])

    async def list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
        try:
            listed = await in_worker(context, self.access, self.resources.listed) if self.resources else []
        except HoldwaterError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        return types.ListResourcesResult(resources=listed)

    async def list_templates(self, context: Context, params: object) -> types.ListResourceTemplatesResult:
        templates = list(self.resources.templates) if self.resources else []
        return types.ListResourceTemplatesResult(resource_templates=templates)

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            if (resources := self.resources) is None:
                raise InputError("uri", "this server has no resources", "The audit server has them.")
            contents = await in_worker(context, self.access, lambda: resources.read(params.uri))
        except InputError as error:
            is_legacy = context.protocol_version < FIRST_STATELESS_VERSION
            code = LEGACY_RESOURCE_NOT_FOUND if is_legacy else types.INVALID_PARAMS
            raise MCPError(code, str(error), {"uri": params.uri}) from None
        except HoldwaterError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        return types.ReadResourceResult(contents=[contents])

    async def complete(self, context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
        values = []
        if resources := self.resources:
            known = await in_worker(context, self.access, lambda: resources.values_of(params.argument.name))
            values = [value for value in known if value.startswith(params.argument.value)]
        completion = types.Completion(
            values=values[:MOST_COMPLETIONS], total=len(values), has_more=len(values) > MOST_COMPLETIONS
        )
        return types.CompleteResult(completion=completion)


def build_server(
    name: str,
    *,
    version: str,
    instructions: str,
    tools: Mapping[str, Listing],
    prompts: Mapping[str, Prompt],
    resources: Resources | None,
    access: Access,
) -> Server[Any]:
    handlers = _Handlers(tools, prompts, resources, access)
    return Server(
        name,
        version=version,
        instructions=instructions,
        get_tool_input_schema=handlers.input_schema,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
        on_completion=handlers.complete,
    )
