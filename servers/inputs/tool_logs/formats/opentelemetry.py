"""OpenTelemetry GenAI spans, as OTLP JSON or as the SDK prints them.

No standard attribute holds the decision's date, and a parent is exported after its children. So a first pass indexes
the spans in a temporary database, which keeps memory flat.
"""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from holdwater.servers.inputs.tool_logs.calls import LogFile, ToolCall, Unread, first_of
from holdwater.servers.inputs.tool_logs.items import items_of
from holdwater.servers.inputs.tool_logs.roles import words
from holdwater.servers.inputs.tool_logs.stamps import WRITTEN, Stamp, from_match, stamp_of
from holdwater.shared.i18n import say
from holdwater.shared.work import checkpoint

FROM_ARGUMENTS = say("Some decisions' dates were taken from tool arguments, which the model may have chosen.")
DEEPEST_TRACE = 200
# Where a date came from, best first.
ATTRIBUTE, MESSAGE, ARGUMENT = range(3)
_DATE_NAME = re.compile(
    r"(^| )(as ?of( date| time)?|today|(trade|trading|decision|analysis|backtest|sim|simulated|simulation|curr|current)"
    r" (date|day|time))$"
)
_TODAY = re.compile(
    r"(?i)(today|as.of|(current|trad\w+|decision|analysis).(date|day|time)|date is|it is)\W*(\w+\W+){0,2}$"
)
_SCHEMA = """
CREATE TABLE spans (trace, id, parent, rank, date, PRIMARY KEY (trace, id)) WITHOUT ROWID;
CREATE TABLE dates (scope, rank, date, PRIMARY KEY (scope, rank, date)) WITHOUT ROWID;
CREATE TABLE answered (scope, id, PRIMARY KEY (scope, id)) WITHOUT ROWID;
"""


@dataclass
class Span:
    line: int
    trace: str
    id: str
    parent: str
    attributes: dict[str, Any]

    @property
    def scope(self) -> str:
        """Within which a call's id names one call."""
        return self.trace or str(self.attributes.get("gen_ai.conversation.id", self.line))

    def parts(self, *keys: str) -> Iterator[tuple[Any, dict[str, Any]]]:
        for key in keys:
            messages = _parsed(self.attributes.get(key))
            for message in messages if isinstance(messages, list) else ():
                parts = message.get("parts", [message]) if isinstance(message, dict) else None
                for part in parts if isinstance(parts, list) else ():
                    if isinstance(part, dict):
                        yield message.get("role", "system"), part


def recognises(file: LogFile, head: str) -> bool:
    return '"gen_ai.' in head or '"resourceSpans"' in head or all(key in head for key in ('"span_id"', '"attributes"'))


def calls(file: LogFile) -> Iterator[ToolCall | Unread]:
    with closing(sqlite3.connect("")) as index:
        index.executescript(_SCHEMA)
        for span in _spans(file):
            if isinstance(span, Span):
                checkpoint()
                _note(index, span, file.date_field)
        for span in _spans(file):
            if isinstance(span, Unread):
                yield span
                continue
            decision = None
            for tool, arguments, result in _results(index, span):
                decision = decision or _decision(index, span, file)
                yield ToolCall(span.line, decision, tool, arguments, None if result is None else items_of(result, tool))


def _spans(file: LogFile) -> Iterator[Span | Unread]:
    within = "resourceSpans.item.scopeSpans.item.spans.item" if '"resourceSpans"' in file.head() else ""
    for line, record in file.records(within):
        if isinstance(record, Unread):
            yield record
            continue
        try:
            resources = record.get("resourceSpans", [{"scopeSpans": [{"spans": [record]}]}])
            scopes = [scope for resource in resources for scope in resource.get("scopeSpans", ())]
            yield from [_span(line, each) for scope in scopes for each in scope.get("spans", ())]
        except (AttributeError, KeyError, TypeError):
            yield Unread(line, "not a span")


def _span(line: int, raw: dict[str, Any]) -> Span:
    attributes = raw.get("attributes") or {key: value for key, value in raw.items() if key.startswith("gen_ai.")}
    for event in raw.get("events") or ():  # Messages may be recorded on an event.
        extra = event.get("attributes") or {}
        attributes = _mapping(extra) | _mapping(attributes)
    ids = raw | (raw.get("context") or {})
    trace, own, parent = (
        str(first_of(ids, names) or "")
        for names in (("traceId", "trace_id"), ("spanId", "span_id"), ("parentSpanId", "parent_span_id", "parent_id"))
    )
    return Span(line, trace, own, parent, _mapping(attributes))


def _mapping(attributes: Any) -> dict[str, Any]:
    if isinstance(attributes, dict):
        return attributes
    return {each["key"]: _unwrapped(each.get("value", {})) for each in attributes}


def _unwrapped(value: dict[str, Any]) -> Any:
    if "arrayValue" in value:
        return [_unwrapped(each) for each in value["arrayValue"].get("values", ())]
    return (
        _mapping(value["kvlistValue"].get("values", ())) if "kvlistValue" in value else next(iter(value.values()), None)
    )


def _parsed(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _note(index: sqlite3.Connection, span: Span, date_field: str | None) -> None:
    rank, date = next(_dates(span, date_field), (None, None))
    if span.id:
        index.execute("INSERT OR REPLACE INTO spans VALUES (?,?,?,?,?)", (span.trace, span.id, span.parent, rank, date))
    if date:
        for scope in filter(None, {span.scope, str(span.attributes.get("gen_ai.conversation.id", ""))}):
            index.execute("INSERT OR IGNORE INTO dates VALUES (?,?,?)", (scope, rank, date))
    if span.attributes.get("gen_ai.tool.call.result") is not None:
        _is_new(index, span, span.attributes.get("gen_ai.tool.call.id"))
    for _, part in span.parts("gen_ai.input.messages"):
        if part.get("type") == "tool_call_response" and part.get("id"):
            _is_new(index, span, f"history {part['id']}")


def _is_new(index: sqlite3.Connection, span: Span, call_id: object) -> bool:
    return index.execute("INSERT OR IGNORE INTO answered VALUES (?,?)", (span.scope, str(call_id))).rowcount > 0


def _was_noted(index: sqlite3.Connection, span: Span, call_id: str) -> bool:
    return bool(index.execute("SELECT 1 FROM answered WHERE scope = ? AND id = ?", (span.scope, call_id)).fetchone())


def _dates(span: Span, date_field: str | None) -> Iterator[tuple[int, str]]:
    def named(fields: Any) -> Iterator[str]:
        for key, value in fields.items() if isinstance(fields, dict) else ():
            if (key == date_field if date_field else _DATE_NAME.search(words(key))) and (stamp := stamp_of(value)):
                yield stamp.text

    yield from ((ATTRIBUTE, each) for each in named(span.attributes))
    texts = [
        str(part.get("content", ""))
        for role, part in span.parts("gen_ai.system_instructions", "gen_ai.input.messages")
        if role in ("user", "system") and part.get("type", "text") == "text"
    ]
    written = [(text, found) for text in texts for found in WRITTEN.finditer(text)]
    told = [found for text, found in written if _TODAY.search(text[max(found.start() - 40, 0) : found.start()])]
    # The history holds earlier turns too, so the last one that says what day it is counts.
    for found in told[-1:] or ([written[0][1]] if len({found[0] for _, found in written}) == 1 else []):
        if stamp := from_match(found):
            yield MESSAGE, stamp.text
    arguments = _parsed(span.attributes.get("gen_ai.tool.call.arguments"))
    yield from ((ARGUMENT, each) for each in named(arguments))


def _decision(index: sqlite3.Connection, span: Span, file: LogFile) -> Stamp | None:
    """The span's own date or its nearest ancestor's; else the one date of its trace or conversation."""
    found = [*_dates(span, file.date_field)][:1]
    at = span.parent
    for _ in range(DEEPEST_TRACE):
        query = "SELECT parent, rank, date FROM spans WHERE trace = ? AND id = ?"
        if not (row := index.execute(query, (span.trace, at)).fetchone()):
            break
        at, found = row[0], found + [row[1:]] * (row[2] is not None)
    if not any(rank < ARGUMENT for rank, _ in found):
        for scope in (span.scope, str(span.attributes.get("gen_ai.conversation.id", ""))):
            query = "SELECT rank, date FROM dates WHERE scope = ? ORDER BY rank, date LIMIT 2"
            rows = index.execute(query, (scope,)).fetchall()
            # A model that asks for a later day must not move the decision there, so the earliest argument counts.
            if rows and (len(rows) == 1 or rows[0][0] != rows[1][0] or rows[0][0] == ARGUMENT):
                found.insert(0, rows[0])
                break
    if not found:
        return None
    rank, date = min(found, key=lambda pair: pair[0])
    if rank == ARGUMENT:
        file.notes.add(FROM_ARGUMENTS)
    return stamp_of(date)


def _results(index: sqlite3.Connection, span: Span) -> Iterator[tuple[str, Any, Any]]:
    """Tool, arguments and result. A history repeats its results, and each is given once."""
    get = span.attributes.get
    if get("gen_ai.operation.name") == "execute_tool" or get("gen_ai.tool.name"):
        result = get("gen_ai.tool.call.result")
        if result is not None or not _was_noted(index, span, f"history {get('gen_ai.tool.call.id')}"):
            yield str(get("gen_ai.tool.name", "(unnamed)")), _parsed(get("gen_ai.tool.call.arguments")), result
    elif get("gen_ai.operation.name") == "retrieval" or get("gen_ai.retrieval.documents"):
        yield "retrieval", get("gen_ai.retrieval.query.text"), get("gen_ai.retrieval.documents")
    if isinstance(_parsed(get("gen_ai.input.messages")), str):
        yield "(truncated messages)", None, None
    parts = [part for _, part in span.parts("gen_ai.input.messages")]
    asked = {str(part.get("id")): part for part in parts if part.get("type") == "tool_call"}
    for part in parts:
        if part.get("type") == "tool_call_response":
            result, call = first_of(part, ("response", "result")), asked.get(str(part.get("id")), {})
            on_a_span = part.get("id") and _was_noted(index, span, str(part["id"]))
            if not on_a_span and _is_new(index, span, f"read {part.get('id')} {hash(str(result))}"):
                yield str(call.get("name", "(unnamed)")), _parsed(call.get("arguments")), result
