"""Claude Code's JSONL. A `user` line is seldom a person: tool results and injected text arrive as one too."""

import re
from collections.abc import Iterator
from typing import Any

from holdwater.servers.time.trace.events import Event, as_dict, as_str, call, seconds, text_of

NAME = "claude_code"
_BOOKKEEPING = (
    "file-history-snapshot", "queue-operation", "ai-title", "custom-title", "summary", "last-prompt", "permission-mode",
)  # fmt: skip
_INJECTED = re.compile(
    r"\s*(?:<(?:command-|local-command-|task-notification|system-reminder|bash-std|ide_|teammate-message)"
    r"|Caveat:|\[Request interrupted)"
)
_CONTEXT = re.compile(r"(?:\s*<(ide_\w+|system-reminder)>.*?</\1>)+", re.DOTALL)
_SLASH_COMMAND = re.compile(r"<command-name>/?([^<]*)</command-name>.*?<command-args>(.*?)</command-args>", re.DOTALL)
# These set the client up, and say nothing to the agent.
_SETTINGS = ("model", "compact", "clear", "config", "effort", "resume", "rename", "mcp", "add-dir", "plugin", "export")
_TYPED_COMMAND = re.compile(r"\s*<bash-input>(.*)</bash-input>\s*", re.DOTALL)


def recognises(record: dict[str, Any]) -> bool:
    kind = record.get("type")
    if kind in ("user", "assistant"):
        return isinstance(record.get("message"), dict)
    return (
        "uuid" in record
        or "sessionId" in record
        or kind in _BOOKKEEPING
        or "attachment" in record
        or "subtype" in record
    )


def events(record: dict[str, Any], in_subagent: bool) -> Iterator[Event]:
    kind, time = record.get("type"), seconds(record.get("timestamp"))
    could_be_human = not (in_subagent or record.get("isSidechain") or record.get("isMeta"))
    content = as_dict(record.get("message")).get("content")
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    if kind == "assistant":
        for block in map(as_dict, blocks):
            if block.get("type") == "tool_use":
                yield call(as_str(block.get("name")), block.get("input"), time, as_str(block.get("id")))
            elif block.get("type") == "text":
                yield Event("prose", time, as_str(block.get("text")))
    elif kind == "user":
        results = [block for block in map(as_dict, blocks) if block.get("type") == "tool_result"]
        for block in results:
            text, call_id = text_of(block.get("content")), as_str(block.get("tool_use_id"))
            yield Event("output", time, text, id=call_id, failed=block.get("is_error") is True)
        if not results and could_be_human and not record.get("isCompactSummary") and _is_from_a_person(record):
            yield from _spoken(blocks, time)
    elif kind == "attachment":
        queued = as_dict(record.get("attachment"))
        is_prompt = queued.get("type") == "queued_command" and queued.get("commandMode") == "prompt"
        if is_prompt and could_be_human and _is_from_a_person(queued):
            prompt = queued.get("prompt")
            yield from _spoken(prompt if isinstance(prompt, list) else [{"text": prompt}], time)
    elif kind == "system" and record.get("subtype") == "compact_boundary":
        yield Event("compaction", time)


def _is_from_a_person(entry: dict[str, Any]) -> bool:
    return bool(as_dict(entry.get("origin")).get("kind", "human") == "human")


def _own_words(text: str) -> str:
    """Without what the editor put before them. A slash command speaks through its arguments."""
    text = text[context.end() :] if (context := _CONTEXT.match(text)) else text
    command = _SLASH_COMMAND.search(text[:20_000]) if text.lstrip().startswith("<command-") else None
    return f"/{command[1]} {command[2]}" if command and command[2].strip() and command[1] not in _SETTINGS else text


def _spoken(blocks: list[Any], time: float | None) -> Iterator[Event]:
    """A reminder can share a line with what the person typed."""
    texts = (_own_words(as_str(as_dict(block).get("text"))) for block in blocks)
    if said := "\n".join(text for text in texts if text.strip() and not _INJECTED.match(text)):
        yield Event("human", time, said)
        if typed := _TYPED_COMMAND.fullmatch(said):
            yield call("Bash", typed[1], time, "")
