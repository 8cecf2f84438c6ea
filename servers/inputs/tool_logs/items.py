"""A tool's reply, split into items (an article, a bar, a filing), each with the dates that it carries."""

import ast
import csv
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from holdwater.servers.inputs.tool_logs.columns import BAR, NOTHING, Columns, of_date, of_figure, of_name
from holdwater.servers.inputs.tool_logs.roles import Role, kind_of, may_hold_a_number, role_of, setting_of, words
from holdwater.servers.inputs.tool_logs.stamps import HAS_YEAR, WRITTEN, Stamp, from_match, stamp_of

LONGEST_LITERAL = 1 << 20
LONGEST_NOTICE = 400
# Text this long is content, whatever its field is called.
SHORTEST_PROSE = 80
# Fields that only hold more of their parent's.
_PART = {"metadata", "meta", "attributes", "properties", "source", "content", "payload", "fields", "dates"}
_NOTHING = re.compile(
    r"\W*(\w*error\b|exception|traceback|failed|none\W*$|null\W*$|ok\W*$|nothing\b|not found|(no_)?data_(un)?available"
    r"|no (\w+ ){0,3}(found|available|results?|data|news|reported|matched)\b|.{0,200}\bfound no results|未找到|暂无)",
    re.IGNORECASE,
)
_LABELLED = re.compile(r"[\s>*_-]*(?:\d+[.)] )?([^\W\d][\w ./-]{0,30})[*_]*[:：][*_]*(?: (.*)|(?<=：)(.*)|$)")
_OPENS_ITEM = re.compile(r"\s*([-*•]\s|\d+[.)]\s|#{1,6}\s|\[\d+\])")
_NAMED_FIGURE = re.compile(r"\b([^\W\d]\w*) ?[:=] ?([-+$]?\d[\d.]*)")
_BLANKS = {hash(repr(each)) for each in (None, float("nan"), "")}
_RULE = re.compile(r"[\s|:=*_+-]*")
_RANGE = re.compile(r"\b(from|between|since|to|and|through|for|before|after)\W*$", re.IGNORECASE)


@dataclass(slots=True)
class Item:
    label: str
    dates: list[tuple[Role | None, Stamp]] = field(default_factory=list)
    # Its words and its figures, without its dates.
    text: str = ""
    figures: int = 0
    has_outcome: bool = False
    columns: Columns = NOTHING


def items_of(result: Any, tool: str) -> Iterator[Item]:
    return _value(result, setting_of(tool), is_whole=True)


def _value(value: Any, setting: Role | None, *, is_whole: bool = False) -> Iterator[Item]:
    if isinstance(value, dict):
        yield from _record(value, setting, is_whole)
    elif isinstance(value, list | tuple):
        yield from _sequence(value, setting)
    elif isinstance(value, str):
        yield from _text(value, setting)
    elif value is not None:
        yield Item(str(value))


def _plain(stamp: Stamp, setting: Role | None, label: str, rest: object = None) -> Item:
    text = rest if isinstance(rest, str) else ""
    item = Item(label, [(setting or "dated", stamp)], text, hash(repr(rest)))
    if isinstance(rest, dict):
        for name, value in rest.items():
            item.columns = item.columns.joined(of_figure(str(name), value))
    elif isinstance(rest, list | tuple) and _is_a_candle(rest):
        item.columns = BAR
    return item


def _is_a_candle(row: list[Any] | tuple[Any, ...]) -> bool:
    """A time, open, high, low and close with no names, as exchanges give them."""
    try:
        first, high, low, last = map(float, row[1:5])
    except (TypeError, ValueError):
        return False
    return low <= min(first, last) <= max(first, last) <= high


def _sequence(values: list[Any] | tuple[Any, ...], setting: Role | None) -> Iterator[Item]:
    if values and not any(isinstance(each, dict | list | tuple) for each in values):
        written = [stamp for each in values if isinstance(each, str) and (stamp := stamp_of(each))]
        if len(written) == len(values):
            yield from (_plain(stamp, setting, stamp.text) for stamp in written)
            return
        if stamp := written[0] if written else stamp_of(values[0]):
            yield _plain(stamp, setting, ", ".join(map(str, values[:3])), values)  # A row.
            return
        if not all(isinstance(each, str) for each in values):
            yield Item(", ".join(map(str, values[:3])))
            return
    for each in values:
        yield from _value(each, setting)


def _record(record: Mapping[Any, Any], setting: Role | None, is_whole: bool = False) -> Iterator[Item]:
    if record.get("type") == "text" and isinstance(block := record.get("text", record.get("content")), str):
        yield from _text(block, setting)  # A content block, as MCP wraps a reply.
        return
    if (rows := _by_rows(record)) is not None:
        yield from _sequence(rows, setting)
        return
    item, nested, has_content = Item(""), [], False
    fields = list(record.items())
    for key, value in fields:
        name = str(key)
        if name[:1].isdigit() and (stamp := stamp_of(name)):
            yield _plain(stamp, setting, name, value)
        elif isinstance(value, dict | list | tuple):
            if isinstance(value, dict) and not is_whole and words(name) in _PART:
                fields += value.items()
            elif value:
                nested.append((name, value))
        elif value is not None and value != "":
            has_content |= _take(item, name, value, setting, nested)
    inside = [
        _under(name, each)
        for name, value in nested
        if kind_of(name) != "envelope" or _holds_records(value)
        for each in _value(value, setting_of(name) or _as_setting(name) or setting)
    ]
    yield from _assembled(item, inside, has_content, is_whole, "error" in record and bool(record["error"]))


def _under(name: str, item: Item) -> Item:
    """In a table by columns, a figure's name stands over its dates."""
    if item.dates and item.figures not in _BLANKS:
        item.columns = item.columns.joined(of_name(name))
    return item


def _holds_records(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value
    return isinstance(value, str) or any(isinstance(each, dict | list) for each in parts)


def _as_setting(name: str) -> Role | None:
    role = role_of(name)
    return role if role in ("wall_clock", "period") and "date" in words(name) else None


def _take(item: Item, name: str, value: Any, setting: Role | None, nested: list[tuple[str, Any]]) -> bool:
    """Add one plain field to its item, and say whether it is something that a decision could use."""
    is_text = isinstance(value, str)
    if (is_text or may_hold_a_number(name)) and (stamp := stamp_of(value)):
        role = role_of(name)
        if role or not (is_text and value.isdigit()):  # Otherwise it is an id or an amount.
            is_plain = role == "dated" or (setting == "scheduled" and role == "published" and "releas" in words(name))
            item.dates.append(((setting or role) if is_plain else role, stamp))
            item.columns = item.columns.joined(of_date(name) if role != "wall_clock" else NOTHING)
            return False
    kind, item.columns = kind_of(name), item.columns.joined(of_figure(name, value))
    if is_text and (value[0] in "[{" or (len(value) > SHORTEST_PROSE and "\n" in value and kind != "body")):
        nested.append((name, value))
        return False
    if kind == "envelope":
        return False
    item.has_outcome |= kind == "outcome" and str(value).lower() not in ("none", "nan", "n/a", "-", "pending", "false")
    if not is_text:
        item.figures ^= hash((name, value))
    elif kind == "body" or len(value) > SHORTEST_PROSE:
        item.text += f"{value}\n"
    else:
        item.figures ^= hash((name, value))
    if not item.label or words(name) in ("title", "headline"):
        item.label = value[:120] if is_text else f"{name}: {value}"
    return True


def _assembled(item: Item, parts: list[Item], has_content: bool, is_whole: bool, is_error: bool) -> Iterator[Item]:
    """Whether a record is one item with parts, or an envelope whose own stamp says nothing of what it holds."""
    roles = {role for role, _ in item.dates}
    own_dates = [each for each in parts if any(role != "wall_clock" for role, _ in each.dates)]
    if is_whole:
        is_envelope = bool(own_dates) or ("published" not in roles and any(each.text for each in parts))
    else:
        is_envelope = bool(own_dates) and not has_content
    if parts and (is_envelope or not (roles - {"wall_clock", None} or item.text)):
        if "published" in roles and not is_whole:
            for each in parts:
                each.dates += [pair for pair in item.dates if pair[0] == "published"]
        yield from parts
        if (item.text and not _is_notice(item.text)) or (has_content and not is_whole):
            yield item
        return
    for each in parts:
        if any(role != "wall_clock" for role, _ in each.dates):
            yield each
        else:
            item.figures ^= hash((each.label, each.figures))
            item.label, item.text, has_content = item.label or each.label, item.text + each.text, True
            item.has_outcome |= each.has_outcome
            item.columns = item.columns.joined(each.columns)
    is_only_stamped = not has_content and roles <= {"wall_clock", "echo", "dated"} and is_whole
    if (has_content or roles - {"wall_clock"}) and not is_only_stamped and not is_error:
        item.label = item.label or item.dates[0][1].text
        if item.dates or not _is_notice(item.text or item.label):
            yield item


def _is_notice(text: str) -> bool:
    return len(text) < LONGEST_NOTICE and _NOTHING.match(text) is not None and "\n" not in text.strip()


def _by_rows(record: Mapping[Any, Any]) -> list[Any] | None:
    """A table that came as columns, or in pandas' split form."""
    columns, data = record.get("columns"), record.get("data", record.get("rows"))
    if isinstance(columns, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        index = record.get("index")
        index = index if isinstance(index, list) and len(index) == len(data) else [None] * len(data)
        return [
            {"index": at, **dict(zip(map(str, columns), row, strict=False))}
            for at, row in zip(index, data, strict=True)
        ]
    for name, times in record.items():
        if isinstance(times, list) and times and stamp_of(times[0]) and role_of(str(name)):
            same = {key: each for key, each in record.items() if isinstance(each, list) and len(each) == len(times)}
            rest = {key: each for key, each in record.items() if key not in same and isinstance(each, dict | list)}
            if len(same) > 1:
                return [*(dict(zip(same, row, strict=True)) for row in zip(*same.values(), strict=True)), rest]
    return None


def _text(text: str, setting: Role | None) -> Iterator[Item]:
    text = text.strip()
    if (value := _decoded(text)) is not None:
        yield from _value(value, setting, is_whole=True)
    elif text and not _is_notice(text):
        yield from _Lines(setting).read(text.splitlines())


def _decoded(text: str) -> Any:
    """JSON, or what Python prints for a list or a dict."""
    if text[:1] + text[-1:] not in ("{}", "[]"):
        return None
    try:
        return json.loads(text, strict=False)
    except ValueError:
        if len(text) > LONGEST_LITERAL:
            return None
    try:
        return ast.literal_eval(re.sub(r"Timestamp\(('[^']*')[^)]*\)|\bnan\b", lambda found: found[1] or "None", text))
    except (ValueError, SyntaxError, TypeError, MemoryError):
        return None


class _Lines:
    """Text as tools lay it out: tables, lists, labelled fields and paragraphs."""

    def __init__(self, setting: Role | None) -> None:
        self.outer = self.setting = setting
        self.item: Item | None = None
        self.labels: set[str] = set()
        self.is_heading = False
        # The names over a table that is laid out with spaces.
        self.header: list[str] = []

    def read(self, lines: list[str]) -> Iterator[Item]:
        at = 0
        while at < len(lines):
            line = lines[at].strip()
            if _RULE.fullmatch(line):
                yield from self._close()
            elif (value := _decoded(line)) is not None:
                yield from self._close()
                yield from _value(value, self.setting, is_whole=True)
            elif table := _table(lines, at):
                yield from self._close()
                header, rows, at = table
                yield from _table_items(header, rows, self.setting)
                continue
            else:
                yield from self._add(line)
            at += 1
        self.is_heading &= len(lines) > 1 and not lines[-1].lstrip().startswith("###")
        yield from self._close()

    def _add(self, line: str) -> Iterator[Item]:
        labelled = _LABELLED.fullmatch(line)
        label = words(labelled[1]) if labelled else None
        dates = _dates_in(line)
        is_field = bool(labelled and self.item and (role_of(labelled[1]) or kind_of(labelled[1])))
        is_only_a_date = bool(dates) and stamp_of(line) is not None
        opens = _OPENS_ITEM.match(line) and not (is_field and line[0] not in "#0123456789")
        is_a_row = dates and not labelled and not is_only_a_date
        if opens or label in self.labels or (is_a_row and self.item and (self.item.dates or self.is_heading)):
            yield from self._close()
        is_title = (line.startswith("#") and not line.startswith("### ")) or line.endswith((":", "："))
        if self.item is None:
            self.item, self.is_heading = Item(line[:120]), is_title
            if is_title:
                self.setting = setting_of(line) or self.outer
        else:
            self.is_heading &= is_title
        if labelled and label:
            self.labels.add(label)
            if label in ("title", "headline"):
                self.item.label = line[:120]
            self.item.has_outcome |= kind_of(label) == "outcome"
        self._note_columns(self.item, line, labelled, bool(dates))
        self.item.dates += [((self.setting or role) if role == "dated" else role, stamp) for role, stamp in dates]
        if not any(role in ("wall_clock", "echo") for role, _ in dates):
            self.item.text += f"{line}\n"
        elif len(self.item.dates) == len(dates) and not self.item.text:
            self.item.text = WRITTEN.sub("", line) if len(line) > SHORTEST_PROSE or dates[0][0] == "echo" else ""

    def _note_columns(self, item: Item, line: str, labelled: re.Match[str] | None, is_dated: bool) -> None:
        named = _NAMED_FIGURE.findall(line) if len(line) < LONGEST_NOTICE else []
        if is_dated and not labelled:
            named += zip(reversed(self.header), reversed(line.split()), strict=False)
        elif not labelled and len(line) < LONGEST_NOTICE and any(of_name(each) is not NOTHING for each in line.split()):
            self.header = line.replace("Adj Close", "Adj_Close").replace("Stock Splits", "Splits").split()
        for name, value in named:
            item.columns = item.columns.joined(of_figure(name, value))

    def _close(self) -> Iterator[Item]:
        item, self.item, self.labels = self.item, None, set()
        if item and item.text and not self.is_heading:
            yield item


def _dates_in(line: str) -> list[tuple[Role | None, Stamp]]:
    """The dates that stamp a line. One that a sentence only mentions is left in the text."""
    found: list[tuple[Role | None, Stamp]] = []
    end = 0
    for written in WRITTEN.finditer(line) if HAS_YEAR.search(line) else ():
        before, after, end = line[end : written.start()], line[written.end() :], written.end()
        before = re.sub(r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)(\w{0,3}day)?,? $", "", before)
        cue = " ".join(re.split(r"[,;|(\[]|\. ", before)[-1].split()[-3:])
        role = role_of(cue)
        is_label = cue.rstrip("*_\"' ").endswith((":", "：", "="))
        if role is None and is_label:
            role = role_of(cue.split()[-1])
        if not (is_label or re.search(r"(?i)(publish|post|fil|updat|retriev|resolv|\bas of)\w*( on| at)?\W*$", cue)):
            is_set_apart = not words(cue) or (cue.endswith(("-", "—", "–", "·")) and not after.strip(" .)]"))
            is_ahead = re.search(r"(?i)\b(next|upcoming|scheduled|expected|due|expires)\b", before)
            role = "dated" if is_set_apart else "scheduled" if is_ahead and len(line) < SHORTEST_PROSE else None
        if role and not (_RANGE.search(cue) and role != "scheduled") and (stamp := from_match(written)):
            found.append((role, stamp))
    return found


def _table(lines: list[str], at: int) -> tuple[list[str], list[list[str]], int] | None:
    """The header and rows of a delimited table that starts here, and the line after it."""
    mark = max("|\t,;", key=lines[at].count)
    if mark not in lines[at] or at + 1 == len(lines) or mark not in lines[at + 1] or len(lines[at]) > 4000:
        return None

    def cells(line: str) -> list[str]:
        bare = line.strip().strip("|") if mark == "|" else line
        return [cell.strip() for cell in next(csv.reader([bare[:100_000].replace("\0", "")], delimiter=mark), [])]

    header = cells(lines[at])
    if stamp_of(header[0]) or any(len(cell) > 40 or ": " in cell for cell in header):
        return None
    rows, end = [], at + 1
    while end < len(lines) and len(row := cells(lines[end])) == len(header) > 1:
        rows += [] if _RULE.fullmatch(lines[end]) else [row]
        end += 1
    is_dated = rows and any(stamp_of(cell) for cell in [*header, *rows[0], *rows[-1]])
    return (header, rows, end) if is_dated else None


def _table_items(header: list[str], rows: list[list[str]], setting: Role | None) -> Iterator[Item]:
    if periods := [stamp for cell in header if (stamp := stamp_of(cell))]:
        yield from (_plain(stamp, setting or "period", stamp.text, rows) for stamp in periods)
        return
    names = [name or "index" for name in header]
    for row in rows:
        yield from _record(dict(zip(names, row, strict=True)), setting)
