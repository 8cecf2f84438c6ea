"""TauricResearch/TradingAgents: the command line's `message_tool.log`, the state logs and the memory."""

import io
import re
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from holdwater.servers.inputs.tool_logs.calls import LogFile, ToolCall, Unread
from holdwater.servers.inputs.tool_logs.items import Item, items_of
from holdwater.servers.inputs.tool_logs.roles import Role
from holdwater.servers.inputs.tool_logs.stamps import Stamp, stamp_of
from holdwater.shared.i18n import say
from holdwater.shared.json_lines import LONGEST_LINE

NOTE = say(
    "TradingAgents puts the sentiment analyst's news and posts straight into its prompt, so the log cannot show them."
)
_LINE = re.compile(r"\d\d:\d\d:\d\d \[([A-Za-z ]+)\] ?(.*)", re.DOTALL)
_MEMORY = re.compile(r"\[(\d{4}-\d\d-\d\d) \| ([^|]+) \|.*?(?:(\d+)d|pending)\s*(?:\|[^\]]*)?\]")
_DAY = r"(\d{4}-\d\d?-\d\d?(?: \d\d:\d\d:\d\d(?:[+-]\d\d:\d\d)?)?)"
# Line breaks are lost, so a reply is known by its heading: its tool, what its dates mean, and where they stand.
_REPLIES: tuple[tuple[str, str, Role | None, str], ...] = (
    (r"# Stock data for|timestamp,open", "get_stock_data", "dated", rf" {_DAY},"),
    (r"## \S+ values from", "get_indicators", "dated", rf"(?<!to) {_DAY}: (?!N/A)"),
    (r"## Verified market data", "get_verified_market_snapshot", "dated", rf"(?:\||used:) {_DAY} "),
    (r"# Balance Sheet", "get_balance_sheet", "period", rf",{_DAY}"),
    (r"# Cash Flow", "get_cashflow", "period", rf",{_DAY}"),
    (r"# Income Statement", "get_income_statement", "period", rf",{_DAY}"),
    (r"# Insider Transactions", "get_insider_transactions", "period", rf",{_DAY}"),
    (r"## FRED", "get_macro_indicators", "period", rf"\| {_DAY} \|"),
    (r"# Company Fundamentals", "get_fundamentals", None, ""),
    (r"## Polymarket", "get_prediction_markets", None, ""),
    (r"## Global Market News", "get_global_news", None, ""),
    (r"## .{1,60} News, from", "get_news", None, ""),
)


def recognises(file: LogFile, head: str) -> bool:
    return bool(re.search(rf"(?m)^(\d\d:\d\d:\d\d \[(System|Tool Call|Data)\]|{_MEMORY.pattern})", head)) or (
        head.startswith("{") and '"trade_date"' in head and '"company_of_interest"' in head
    )


def calls(file: LogFile) -> Iterator[ToolCall | Unread]:
    file.notes.add(NOTE)
    head = file.head()
    return _state(file, head) if head.startswith("{") else _memory(file) if _MEMORY.match(head) else _messages(file)


def _lines(file: LogFile) -> Iterator[tuple[int, str]]:
    with io.TextIOWrapper(file.open(), encoding="utf-8", errors="replace", newline="\n") as stream:
        yield from enumerate(iter(partial(stream.readline, LONGEST_LINE), ""), 1)


def _messages(file: LogFile) -> Iterator[ToolCall | Unread]:
    decision = stamp_of(file.path.parent.name)
    asked: list[ToolCall] = []
    for number, line in _lines(file):
        if not (parts := _LINE.match(line)):
            yield from [Unread(number, "not a line of this log")] if line.strip() else []
            continue
        kind, text = parts[1], parts[2].strip()
        if kind == "System" and text.startswith("Analysis date:"):
            yield from asked
            decision, asked = stamp_of(text.partition(":")[2].strip()), []
        elif kind == "Tool Call":
            name, _, arguments = text.partition("(")
            call = ToolCall(number, decision, name, arguments.removesuffix(")"), None)
            # Some versions print a call again at each step until it is answered.
            if not any((each.tool, each.arguments) == (call.tool, call.arguments) for each in asked[-50:]):
                asked.append(call)
        elif kind == "Data":
            tool, items = _reply(text)
            # Results carry no id. One of a known shape answers the oldest call of its tool; any other, the oldest.
            at = next((at for at, each in enumerate(asked) if tool in (None, each.tool)), None)
            call = ToolCall(number, decision, tool or "(unnamed)", None, None) if at is None else asked.pop(at)
            call.line, call.items = number, items_of(_unflattened(text), call.tool) if items is None else items
            yield call
    yield from asked


def _reply(text: str) -> tuple[str | None, list[Item] | None]:
    for heading, tool, role, dates in _REPLIES:
        if re.match(heading, text):
            if "news" in tool:
                return tool, None
            stamps = [stamp for each in re.findall(dates, text) if (stamp := stamp_of(each))] if role else []
            return tool, [Item(each.text, [(role, each)]) for each in stamps] or [Item(text[:60], text=text[:2000])]
    return None, None


def _unflattened(text: str) -> str:
    if text.startswith(("{", "[")):
        return text
    articles = re.sub(r"\s+(?=#{1,3} )", "\n\n", text)
    return re.sub(r" (?=(Link|URL|Published|Date): |\d{4}-\d\d-\d\d[,:] ?\S)", "\n", articles)


def _state(file: LogFile, head: str) -> Iterator[ToolCall]:
    """A decision with no results, unless the command line kept its log beside it."""
    found = re.search(r'"trade_date":\s*"([^"]*)"', head)
    day = stamp_of(found[1]) if found else None
    if not (day and (file.path.parent.parent / str(day.first) / "message_tool.log").is_file()):
        yield ToolCall(1, day, "(not logged)", None, None)


def _memory(file: LogFile) -> Iterator[ToolCall]:
    """Entries are appended run by run. One that was already there, with a later outcome, could be recalled."""
    latest: Stamp | None = None
    for number, line in _lines(file):
        if (entry := _MEMORY.match(line)) and (decision := stamp_of(entry[1])):
            if latest:
                role: Role | None = "dated" if latest.first <= decision.first else None
                yield ToolCall(number, decision, "memory", number, [Item("an earlier run's outcome", [(role, latest)])])
            if entry[3]:
                known = stamp_of(str(decision.first + timedelta(days=min(int(entry[3]), 999) * 7 // 5)))
                latest = known if known and (latest is None or known.first > latest.first) else latest
