"""holdwater's own schema, for any other agent: {"time", "type", "text"} on each line. See docs/trials.md."""

from typing import Any

from holdwater.servers.time.trace.events import Event, Kind, as_str, call, flatten, role_of, seconds

NAME = "plain"
SHAPE = '{"time": ISO 8601, "type": "human" | "call" | "output", "text": ...}'
_KINDS: dict[str, Kind] = {
    "human": "human", "user": "human",
    "call": "call", "tool_call": "call",
    "output": "output", "result": "output", "tool_result": "output",
    "note": "prose", "assistant": "prose",
    "compaction": "compaction",
}  # fmt: skip


def event(record: dict[str, Any]) -> Event | None:
    """None if the line is not in this schema."""
    kind = _KINDS.get(as_str(record.get("type") or record.get("kind")))
    if kind is None or ("text" not in record and "path" not in record and kind != "compaction"):
        return None
    time, text = seconds(record.get("time", record.get("timestamp"))), flatten(record.get("text"))
    call_id, tool = as_str(record.get("id")), as_str(record.get("tool"))
    if kind != "call":
        return Event(kind, time, text, id=call_id, failed=record.get("error") is True)
    if not tool:
        return Event("call", time, text, role="shell", id=call_id, arguments=record)
    if "path" in record:
        return call(tool, {"path": record["path"], "text": text}, time, call_id)
    if role_of(tool) == "write":
        path, _, content = text.partition("\n")
        return call(tool, {"path": path, "text": content}, time, call_id)
    return call(tool, text, time, call_id)
