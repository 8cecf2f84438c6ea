"""One call a line: {"as_of", "tool", "arguments", "result"}."""

import re
from collections.abc import Iterator

from holdwater.servers.inputs.tool_logs.calls import LogFile, ToolCall, Unread, first_of
from holdwater.servers.inputs.tool_logs.items import items_of
from holdwater.servers.inputs.tool_logs.stamps import stamp_of

TOOL, RESULT = ("tool", "tool_name"), ("result", "output", "response")


def recognises(file: LogFile, head: str) -> bool:
    has_tool = re.search(r'(?<!\\)"tool(_name)?"\s*:\s*"', head)
    return bool(has_tool and re.search(r'"(as_of|arguments|result)"\s*:', head) and "gen_ai." not in head)


def calls(file: LogFile) -> Iterator[ToolCall | Unread]:
    for line, record in file.records():
        if isinstance(record, Unread):
            yield record
        elif not isinstance(tool := first_of(record, TOOL), str):
            yield Unread(line, "no tool is named")
        else:
            decision = stamp_of(record.get(file.date_field or "as_of"))
            result = first_of(record, RESULT)
            is_logged = result is not None or bool(record.get("error"))
            items = items_of(result, tool) if is_logged else None
            yield ToolCall(line, decision, tool, first_of(record, ("arguments", "args")), items)
