"""A tool as MCP lists it, with JSON Schemas in the plain form that every client can read."""

from typing import Any

from holdwater.shared.toolkit.tool import Tool

Schema = dict[str, Any]
LARGEST_SCALE = 100


def describe(tool: Tool[Any, Any]) -> Schema:
    arguments = tool.args.model_json_schema()
    result = tool.result.model_json_schema(mode="serialization")
    inputs = _plain(arguments, arguments.get("$defs", {}), for_input=True)
    inputs.pop("description", None)
    properties = inputs.get("properties", {})
    if "page" in properties:
        properties["page"] = {"type": "integer"}  # A reply that has more pages says so.
    if "audit_id" not in inputs.get("required", []) and "audit_id" in properties:
        properties["audit_id"] = properties.pop("audit_id")  # The tool's own arguments come first.
    return {
        "name": tool.name,
        "title": tool.title,
        "description": tool.description,
        "inputSchema": inputs,
        "outputSchema": _plain(result, result.get("$defs", {}), for_input=False),
        "annotations": {
            "readOnlyHint": tool.read_only,
            "destructiveHint": tool.runs_code,
            "idempotentHint": tool.read_only,
            "openWorldHint": tool.runs_code,
        },
    }


def _plain(node: Schema, definitions: Schema, *, for_input: bool) -> Schema:
    """Inline references and drop titles. Inputs also lose `anyOf`, which some clients mangle."""
    if "$ref" in node:
        target = definitions[node["$ref"].rsplit("/", 1)[1]]
        node = {key: value for key, value in target.items() if key != "description"} | node
    dropped = {"$ref", "$defs", "title"} if for_input else {"$ref", "$defs", "title", "description", "default"}
    plain = {key: value for key, value in node.items() if key not in dropped}
    for key in ("items", "additionalProperties", "propertyNames"):
        if isinstance(plain.get(key), dict):
            plain[key] = _plain(plain[key], definitions, for_input=for_input)
    for key in ("anyOf", "oneOf", "prefixItems"):
        if key in plain:
            plain[key] = [_plain(member, definitions, for_input=for_input) for member in plain[key]]
    if "properties" in plain:
        plain["properties"] = {
            name: _plain(member, definitions, for_input=for_input) for name, member in plain["properties"].items()
        }
        if not for_input:
            plain.pop("additionalProperties", None)  # A later release may add result fields.
    if for_input:
        # Of a union, clients are shown the first member; the server accepts the others too.
        members = [member for member in plain.pop("anyOf", []) if member.get("type") != "null"]
        plain = (members[0] if members else {}) | plain
        if plain.get("default", "") in (None, []) or plain.get("default") is False:
            del plain["default"]
        # Caps against absurd input tell a model nothing, and an error names the one that is broken.
        is_a_scale = plain.get("maximum", 0) <= LARGEST_SCALE
        caps = ("minLength", "maxLength", "maxItems", *(() if is_a_scale else ("maximum",)))
        plain = {key: value for key, value in plain.items() if key not in caps}
    return plain
