"""HKUDS/AI-Trader: `MODEL/log/DATE/log.jsonl`. It logs no calls, and joins a step's results in one message."""

import re
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from holdwater.servers.inputs.tool_logs.calls import LogFile, ToolCall, Unread
from holdwater.servers.inputs.tool_logs.items import Item, items_of
from holdwater.servers.inputs.tool_logs.stamps import Stamp, stamp_of
from holdwater.shared.i18n import say

RESULTS = "Tool results: "
NOTE = say(
    "AI-Trader does not log the results of the step that ends a day, nor the prices in its system "
    "prompt. A result that the model repeats in its own message is counted once."
)
_TODAY = re.compile(r"(?:today's \(|今日（)([^)）]+)")
# A page's own text can hold anything, so a search result runs to the ellipsis that the tool puts after it.
_PIECE = re.compile(
    r"^URL: .*\nTitle: (?P<page>.*)\n(?s:.*?)^Publish Time: (?P<time>.*)\nContent: (?P<content>(?s:.*?))"
    r"(?:\.\.\.\n(?=\n|\Z)|(?=\nURL: .*\nTitle: )|\Z)"
    r"|^Title: (?P<news>.*)\nSummary: (?P<summary>(?s:.*?))(?:\n-{32}|\Z)"
    r"|^(?P<line>.+)$",
    re.MULTILINE,
)


def recognises(file: LogFile, head: str) -> bool:
    return (
        '"new_messages"' in head
        or '"this_action"' in head
        or (file.path.name == "position.jsonl" and '"positions"' in head)
    )


def calls(file: LogFile) -> Iterator[ToolCall | Unread]:
    file.notes.add(NOTE)
    path = str(file.path)
    zone = ZoneInfo("Asia/Shanghai" if "_astock" in path else "UTC" if "_crypto" in path else "America/New_York")
    decision, owed = stamp_of(file.path.parent.name), None
    for line, record in file.records():
        if isinstance(record, Unread):
            yield record
            continue
        messages = record.get("new_messages")
        if messages is None and "positions" not in record:
            yield Unread(line, "no new_messages")
        for message in messages if isinstance(messages, list) else [messages]:
            if not isinstance(message, dict) or message.get("role") != "user":
                continue
            if (content := str(message.get("content"))).startswith(RESULTS):
                owed = None
                for tool, items in _results(content.removeprefix(RESULTS)).items():
                    yield ToolCall(line, decision, tool, None, items, zone)
            elif today := _TODAY.search(content):
                yield from [owed] if owed else []
                decision = stamp_of(today[1]) or decision
                owed = ToolCall(line, decision, "(not logged)", None, None)
    yield from [owed] if owed else []


def _results(text: str) -> dict[str, list[Item]]:
    """By the tool that writes results of each shape."""
    found: dict[str, list[Item]] = {}
    for piece in _PIECE.finditer(text):
        if piece["time"] is not None:
            stamp: Stamp | None = stamp_of(piece["time"].strip())
            page = Item(piece["page"], [("published", stamp)] if stamp else [], piece["content"])
            found.setdefault("get_information", []).append(page)
        elif piece["news"] is not None:
            found.setdefault("get_market_news", []).append(Item(piece["news"], text=piece["summary"]))
        # The rest of what it prints are sums and its own positions.
        elif not re.fullmatch(r'[-+\d.e\s]+|\{.*"CASH".*\}', line := piece["line"]):
            tool = "get_price_local" if '"ohlcv"' in line else "other"
            if items := list(items_of(line, tool)):
                found.setdefault(tool, []).extend(items)
    return found
