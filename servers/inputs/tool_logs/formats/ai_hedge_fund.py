"""virattt/ai-hedge-fund: its cached prompts, and the backtests that refer to them. Code puts the data in the prompt."""

import json
from collections.abc import Iterator
from typing import Any

from holdwater.servers.inputs.tool_logs.calls import LogFile, ToolCall, Unread
from holdwater.servers.inputs.tool_logs.items import Item, items_of
from holdwater.servers.inputs.tool_logs.stamps import stamp_of
from holdwater.shared.errors import InputError
from holdwater.shared.files import read_bytes
from holdwater.shared.i18n import say
from holdwater.shared.json_lines import LONGEST_LINE

TABLE = "period | filed"
TOOL = "prompt"
NOTE = say("ai-hedge-fund's prompts also show today's sector and industry, which no date covers.")


def recognises(file: LogFile, head: str) -> bool:
    return _is_backtest(head) or all(f'"{key}"' in head for key in ("as_of", "system", "user"))


def _is_backtest(head: str) -> bool:
    return '"prompt_key"' in head or all(f'"{key}"' in head for key in ("dates", "nav"))


def calls(file: LogFile) -> Iterator[ToolCall | Unread]:
    file.notes.add(NOTE)
    is_backtest = _is_backtest(head := file.head())
    for line, record in file.records("records.item" if is_backtest and '"nav"' in head else ""):
        if isinstance(record, Unread):
            yield record
        elif is_backtest:
            for cycle in record.get("records", [record]):
                for key in _prompt_keys(cycle):
                    yield _call(line, cycle, _cached(file, key))
        else:
            yield _call(line, record, record)


def _call(line: int, decision: dict[str, Any], prompt: dict[str, Any]) -> ToolCall:
    text = prompt.get("user")
    items = _shown(text) if isinstance(text, str) else None
    return ToolCall(line, stamp_of(decision.get("as_of")), TOOL, {"ticker": prompt.get("ticker")}, items)


def _shown(prompt: str) -> Iterator[Item]:
    """The summary above the table is computed from its rows."""
    return items_of(prompt[max(prompt.find(TABLE), 0) :], TOOL)


def _prompt_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("prompt_key"), str):
        yield value["prompt_key"]
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _prompt_keys(each)


def _cached(file: LogFile, key: str) -> dict[str, Any]:
    """Empty if it cannot be had, which the audit counts as a result that was not logged."""
    for home in file.path.parents[:2]:
        if key.isalnum() and (path := home / "cache" / "llm" / f"{key}.json").is_file():
            try:
                prompt = json.loads(read_bytes(path, "log", limit=LONGEST_LINE, role="context"))
            except (InputError, ValueError):
                break
            return prompt if isinstance(prompt, dict) else {}
    return {}
