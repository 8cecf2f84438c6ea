"""Codex CLI rollouts. They log a command up to twice, as the model's call and as an execution: one layer is kept."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from holdwater.servers.time.trace.events import Event, as_dict, as_str, call, seconds, text_of

NAME = "codex"
_LINE_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_REMEMBERED = 256
_LITERAL_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\])*+)\1""", re.DOTALL)
_FAILED = re.compile(r"(?:exited with code|Exit code:) -?[1-9]|^apply_patch verification failed")


def recognises(record: dict[str, Any]) -> bool:
    return record.get("type") in _LINE_TYPES or ("payload" in record and "timestamp" in record and "type" in record)


def is_subagent(record: dict[str, Any]) -> bool:
    return record.get("type") == "session_meta" and "subagent" in as_dict(as_dict(record.get("payload")).get("source"))


def is_fork(record: dict[str, Any]) -> bool:
    return record.get("type") == "session_meta" and bool(as_dict(record.get("payload")).get("forked_from_id"))


class Rollout:
    """One file. A shell call is held back until the next event shows whether its executions are logged too."""

    def __init__(self, in_subagent: bool) -> None:
        self._in_subagent = in_subagent
        self._held: Event | None = None
        self._replaced: deque[str] = deque(maxlen=_REMEMBERED)
        self._counted: deque[tuple[str, str]] = deque(maxlen=_REMEMBERED)
        self._last_said: str | None = None

    def events(self, record: dict[str, Any], line: int) -> Iterator[Event]:
        kind, payload, time = record.get("type"), as_dict(record.get("payload")), seconds(record.get("timestamp"))
        self._in_subagent |= is_subagent(record)
        item = as_dict(payload.get("item")) if payload.get("type") == "item_completed" else {}
        if item.get("type") == "CommandExecution":
            yield from self._executed(item, time)
            return
        event = self._event(kind, payload, item, time)
        if event is None or (event.kind == "output" and event.id in self._replaced):
            return
        if event.kind == "human" and (self._in_subagent or event.text == self._last_said):
            return  # Builds in transition log a message in both styles.
        self._last_said = event.text if event.kind == "human" else None
        yield from self.flush()
        if event.kind == "call" and event.role == "shell":
            self._held, event.line = event, line
        else:
            yield event

    def flush(self) -> Iterator[Event]:
        if held := self._held:
            self._held = None
            self._counted.extend((held.id, command) for command in {held.text, *held.text.split("\n")[:_REMEMBERED]})
            yield held

    def _executed(self, item: dict[str, Any], time: float | None) -> Iterator[Event]:
        execution = call("exec_command", {"cmd": item.get("command")}, time, as_str(item.get("id")))
        held = self._held
        if held and (held.tool == "exec" or held.id == execution.id or held.text == execution.text):
            self._replaced.append(held.id)
            self._held, execution.time = None, held.time
        elif known := next(
            (each for each in self._counted if execution.id == each[0] or execution.text == each[1]), None
        ):
            self._counted.remove(known)
            return
        yield execution
        output = item.get("aggregated_output") or item.get("formatted_output") or item.get("stdout")
        yield Event("output", time, text_of(output), id=execution.id, failed=bool(item.get("exit_code")))

    def _event(self, kind: Any, payload: dict[str, Any], item: dict[str, Any], time: float | None) -> Event | None:
        what, call_id = as_str(payload.get("type")), as_str(payload.get("call_id"))
        if kind == "compacted":
            return Event("compaction", time)
        if kind == "event_msg":
            if what == "user_message" or item.get("type") == "UserMessage":
                return Event("human", time, text_of(item.get("content") or payload.get("message")))
        elif kind == "response_item":
            if what == "function_call":
                return call(as_str(payload.get("name")), _decoded(payload.get("arguments")), time, call_id)
            if what == "custom_tool_call":
                return _custom_call(as_str(payload.get("name")), as_str(payload.get("input")), time, call_id)
            if what == "local_shell_call":
                return call("local_shell", payload.get("action"), time, call_id)
            if what.endswith("_output"):
                return _output(payload.get("output"), time, call_id)
            if what == "message" and payload.get("role") == "assistant":
                return Event("prose", time, text_of(payload.get("content")))
        return None


def _decoded(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("{", '"')):
        try:
            return from_json(value)
        except ValueError:
            return value
    return value


def _custom_call(tool: str, source: str, time: float | None, call_id: str) -> Event:
    """`exec` takes JavaScript, which passes commands and patches as string literals."""
    if tool == "exec":
        literals = (match[2] for match in _LITERAL_COMMAND.finditer(source))
        source = "\n".join(map(_unescaped, literals)) or _unescaped(source)
    return call(tool, source, time, call_id)


def _unescaped(literal: str) -> str:
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), literal)


def _output(output: Any, time: float | None, call_id: str) -> Event:
    wrapped = as_dict(_decoded(output))  # Older builds wrap it: {"output": ..., "metadata": {"exit_code": ...}}.
    text = text_of(wrapped.get("output", wrapped.get("content", output)))
    failed = bool(as_dict(wrapped.get("metadata")).get("exit_code") or _FAILED.search(text[:200]))
    return Event("output", time, text, id=call_id, failed=failed)
