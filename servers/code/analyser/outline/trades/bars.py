"""Which column of which bar an expression reads, relative to the loop or the index that stands for now."""

from __future__ import annotations

import ast
import re
from functools import cache
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.branches import always_precedes
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    receiver_of,
)

MAX_STEPS = 16
Cursor = ast.AST | str  # a loop, or a variable that is given
LAST = "last"  # the newest row of whatever is at hand
GIVEN = "given"  # the bar whose prices a function is handed one by one
CONVERSIONS = word_set("float Decimal str round int bool asarray array abs Series list cast nan_to_num")
_ACCESSORS = word_set("iloc loc at iat values self data df")
_SAME_ROWS = word_set(
    """to_numpy astype item copy tolist to_list fillna ffill dropna reindex to_dict reset_index set_index sort_index
    sort_values iterrows itertuples iter_rows items values to_dicts squeeze"""
)
_SAME_MOMENT = word_set("int min max str get_loc index Timestamp to_datetime get date strftime normalize")
_FIELDS = {
    word: field
    for field, words in {
        "open": "open opens o op 开盘 开盘价",
        "high": "high highs h hi 最高 最高价",
        "low": "low lows l lo 最低 最低价",
        "close": "close closes closing c cl 收盘 收盘价",
        "volume": "volume volumes v 成交量",
    }.items()
    for word in words.split()
}
_BY_NUMBER: dict[object, str] = dict(enumerate(("open", "high", "low", "close", "volume"), 1))
_EARLIER, _LATER = word_set("prev previous prior yesterday pre lagged"), word_set("next nxt tomorrow")
_PLAIN = word_set(
    """adj adjusted raw bar candle cur curr current day today spot latest last now price prices px p arr array np val
    vals values series df data matrix panel wide col column map by symbol row t i f"""
)
_OF_A_SERIES = word_set("prices arr array series df data matrix panel col column")
_INSTRUMENTS = word_set("sym symbol ticker tkr tic code asset stock pair instrument conid coin col s name")
_MOMENTS = word_set("date day time timestamp idx index ts dt i t bar step")


class BarRead(NamedTuple):
    node: ast.AST  # where it is read
    column: str
    cursors: frozenset[Cursor]
    offset: int
    origin: ast.AST | None  # what its table was last seen to come from

    @property
    def field(self) -> str:
        """`open`, `high`, `low`, `close` or `volume`, or empty. A bar's only price is its close."""
        words = words_of(self.column)
        is_a_price = words <= _PLAIN and bool(words & {"price", "prices", "px"})
        is_of_bars = bool(words & _OF_A_SERIES) or any(map(counts_bars, self.cursors))
        return field_named(self.column) or ("close" if is_a_price and is_of_bars else "")

    @property
    def price(self) -> str:
        return "" if self.field == "volume" else self.field

    def bars_after(self, other: BarRead) -> int | None:
        """None unless both count from the same bar."""
        return self.offset - other.offset if self.cursors and self.cursors == other.cursors else None


@cache
def words_of(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


@cache
def field_named(name: str) -> str:
    words = words_of(name)
    rest = words - _PLAIN - _EARLIER - _LATER
    return _FIELDS.get(next(iter(rest)), "") if len(rest) == 1 else ""


def _offset_named(name: str) -> int:
    return bool(words_of(name) & _LATER) - bool(words_of(name) & _EARLIER)


def counts_bars(cursor: Cursor) -> bool:
    """As against a loop over orders or trades, which have a price too."""
    if not isinstance(cursor, ast.For):
        return False
    names = (getattr(each, "id", "") or getattr(each, "attr", "") for each in ast.walk(cursor.iter))
    words = frozenset().union(*map(words_of, names))
    is_of_rows = words & word_set("range iterrows itertuples bars candles dates days timestamps index")
    return bool(is_of_rows) and not words & word_set("trades orders fills positions")


def read_of(routine: Routine, start: ast.AST) -> BarRead | None:
    key = read_of, start
    if key not in routine.worked_out:
        routine.worked_out[key] = _Reader(routine).read(start)
    found: BarRead | None = routine.worked_out[key]
    return found


def column_at(routine: Routine, bar: ast.AST, column: str) -> BarRead | None:
    """As if that column were read from a bar, or at a bar's index."""
    return _Reader(routine, column).read(bar)


class _Reader:
    """Walks from a value back to its table, and notes the column and the row on the way."""

    def __init__(self, routine: Routine, column: str = "") -> None:
        self.routine, self.column, self.offset = routine, column, 0
        self.cursors: set[Cursor] = set()
        self.place: ast.AST | None = None
        self.is_of_one_instrument = False
        self.is_one_row = False  # so that its first or its last is the bar that picked it
        self.names: list[str] = []  # of the variables passed before a column was named
        self.row: ast.AST | None = None  # the last variable that the column was looked up in

    def read(self, start: ast.AST) -> BarRead | None:
        node: ast.AST | None = start
        origin = start
        for _ in range(MAX_STEPS):
            if node is None:
                break
            if key_of(node) and self.column:
                self.row = node
            origin, node = node, self._step(node)
        if self.is_one_row and len(self.cursors) > 1:
            self.cursors.discard(LAST)
        if not self.cursors and self.row is not None:
            self._move(self.row)
        column = self.column or next(filter(field_named, self.names), "") or _name_of_the_series(self.names)
        if not self.cursors and not self.column and isinstance(origin, ast.Name) and field_named(column):
            self.cursors.add(GIVEN)
        offset = self.offset or _offset_named(column)
        return BarRead(self.place or start, column.lower(), frozenset(self.cursors), offset, origin) if column else None

    def _step(self, node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Name):
            return self._named(node)
        if isinstance(node, ast.Subscript):
            self.place = self.place or node
            if not self.column and (field := self._field_by_number(node)):
                self.column = field
                return node.value
            for index in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
                self._indexed(node, index)
            return node.value
        if isinstance(node, ast.Attribute):
            if node.attr not in _ACCESSORS and not self.column:
                self._take(node, node.attr)
            return node.value if key_of(node.value) != "self" else None
        if isinstance(node, ast.IfExp):
            return node.body
        if isinstance(node, ast.DictComp | ast.ListComp):
            return node.value if isinstance(node, ast.DictComp) else node.elt
        return self._called(node) if isinstance(node, ast.Call) else None

    def _field_by_number(self, cell: ast.Subscript) -> str:
        """An exchange's candle is a list: its time, open, high, low, close and volume."""
        if (number := literal(cell.slice)) not in _BY_NUMBER:
            return ""
        row = self.routine.definition(cell.value) or cell.value
        is_a_row = isinstance(self.routine.parent.get(row), ast.For) or (
            isinstance(row, ast.Subscript) and not isinstance(row.slice, ast.Slice) and not key_of(row)
        )
        is_of_candles = words_of(self.routine.text(row)) & {"candles", "klines", "ohlcv"}
        return _BY_NUMBER[number] if is_a_row and is_of_candles else ""

    def _take(self, node: ast.AST, column: str) -> None:
        self.place, self.column = self.place or node, self.column or column

    def _named(self, name: ast.Name) -> ast.AST | None:
        self.names += [] if self.column else [name.id]
        made = self.routine.definition(name)
        if made is None or not isinstance(loop := self.routine.parent.get(made), ast.For):
            return made
        if name_of(loop.iter) == "groupby" and not self.is_of_one_instrument:
            self.row = None  # A group is many rows.
        elif not self.cursors:
            self.cursors.add(loop)
            self.offset += _offset_named(name.id)
        return None if self.column else _element_of(loop, name.id)

    def _indexed(self, node: ast.AST, index: ast.expr) -> None:
        name = key_of(index).rpartition(".")[2]
        if isinstance(column := literal(index), str):
            self._take(node, column)
        elif words_of(name) & {"col", "column", "field"} and len(words_of(name)) > 1:
            self._take(node, name)
        elif isinstance(index, ast.Compare) and isinstance(index.ops[0], ast.Eq):
            self._move(index.comparators[0])
            self.is_one_row = True
        elif not isinstance(index, ast.Slice | ast.Compare):
            self.is_one_row |= literal(index) == 0
            self._move(index)
        elif self.cursors == {LAST} and (end := last_row_of(self.routine, node)):
            self.cursors, self.offset = {end[0]}, self.offset + end[1]

    def _called(self, call: ast.Call) -> ast.AST | None:
        name, first = name_of(call), next(iter(call.args), None)
        if name in CONVERSIONS or words_of(name) & {"float", "decimal"}:
            return call.args[-1] if name == "cast" and first else first or receiver_of(call)
        if name == "getattr" and isinstance(column := literal(next(iter(call.args[1:]), None)), str):
            self._take(call, column)
            return first
        if name == "shift":
            self.offset += 1 if isinstance(first, ast.UnaryOp) else -1
        elif name in ("get", "row", "xs", "select") and first:
            self._indexed(call, first)
        elif name == "tail" and literal(first) == 1:
            self.cursors.add(LAST)
        elif "get" in words_of(name) and len(call.args) == 2 and isinstance(first, ast.Subscript) and key_of(first):
            self._take(call, "")  # A helper that takes one row of a column.
            self._move(call.args[1])
            return first
        elif name not in _SAME_ROWS and name != "tail":
            self._looked_up(call)
            return None
        return receiver_of(call)

    def _looked_up(self, call: ast.Call) -> None:
        """A provider's `get_close(symbol, day)` or `get_bar(day)`."""
        words = words_of(name_of(call))
        if words & {"get", "on", "at"}:
            named = (*(str(literal(each)) for each in arguments(call)), *sorted(words & {"open", "close"}))
            if column := next(filter(field_named, named), "price" if words & {"price", "prices"} else ""):
                self._take(call, column)
            self.offset += _offset_named(name_of(call))
            for each in arguments(call) if self.column and not self.cursors else ():
                self._move(each if words_of(self.routine.text(each)) & _MOMENTS else None)

    def _move(self, index: ast.AST | None) -> None:
        is_an_instrument = key_of(index).rpartition(".")[2].rpartition("_")[2] in _INSTRUMENTS
        self.is_of_one_instrument |= is_an_instrument
        if not is_an_instrument and (found := cursor_of(self.routine, index)):
            self.cursors.add(found[0])
            self.offset += found[1]


def _name_of_the_series(names: list[str]) -> str:
    """An array has only its variable's name, which is the last. That of the value may say more."""
    is_of_prices = bool(names) and "prices" in words_of(names[-1]) and words_of(names[0]) <= _PLAIN
    return "prices" if is_of_prices and not _offset_named(names[-1]) else "".join(names[-1:])


def _element_of(loop: ast.For, name: str) -> ast.expr | None:
    """The series that one of a loop's variables runs through."""
    target, source = loop.target, loop.iter
    while isinstance(source, ast.Call) and isinstance(target, ast.Tuple) and name_of(source) in ("zip", "enumerate"):
        pairs = zip(target.elts[name_of(source) == "enumerate" :], source.args, strict=False)
        found = next((pair for pair in pairs if name in map(key_of, ast.walk(pair[0]))), None)
        if found is None:
            return None
        target, source = found
    return source


def cursor_of(routine: Routine, index: ast.AST | None, depth: int = 0) -> tuple[Cursor, int] | None:
    """What an index counts from, and whether it is before that, on it or after it."""
    if index is None or depth > 5:
        return None
    if isinstance(index, ast.BinOp) and isinstance(index.op, ast.Add | ast.Sub):
        base = (LAST, 1) if name_of(index.left) == "len" else cursor_of(routine, index.left, depth + 1)
        step = steps if isinstance(steps := literal(index.right), int) else 1
        return base and (base[0], base[1] + (step if isinstance(index.op, ast.Add) else -step))
    if isinstance(index, ast.Subscript):
        return cursor_of(routine, index.value if key_of(index) else index.slice, depth + 1)
    if isinstance(index, ast.Call):
        inner = next((each for each in index.args if literal(each) is None), receiver_of(index))
        return cursor_of(routine, inner, depth + 1) if name_of(index) in _SAME_MOMENT else None
    if not (key := key_of(index)):
        return (LAST, 0) if literal(index) in (0, -1) else (LAST, -1) if literal(index) else None
    made, by_name = routine.definition(index), _offset_named(key)
    if made is not None and isinstance(loop := routine.parent.get(made), ast.For):
        return loop, by_name
    advances = [each for each in routine.nodes(ast.AugAssign) if key_of(each.target) == key]
    if advances or literal(made) is not None:
        return key, by_name + sum(always_precedes(routine, each, index) for each in advances)
    found = cursor_of(routine, made, depth + 1)
    return found if found and (found[1] or not by_name) else (key, by_name)


def is_a_look_up(routine: Routine, node: ast.AST) -> bool:
    """A whole `table[column][row]`, and not a part of one."""
    above = routine.parent.get(node)
    is_a_part = isinstance(above, ast.Subscript | ast.Attribute) and above.value is node
    is_called = getattr(above, "func", None) is node
    return (
        not is_a_part and not is_called and (isinstance(node, ast.Subscript | ast.Attribute) or name_of(node) == "get")
    )


def last_row_of(routine: Routine, node: ast.AST) -> tuple[Cursor, int] | None:
    """Where a run of rows ends."""
    if not isinstance(node, ast.Subscript):
        return None
    rows = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
    end, is_included = None, False
    if isinstance(rows, ast.Slice):
        end, is_included = rows.upper, getattr(node.value, "attr", "") == "loc"
    elif isinstance(rows, ast.Compare) and isinstance(rows.ops[0], ast.LtE | ast.Lt):
        end, is_included = rows.comparators[0], isinstance(rows.ops[0], ast.LtE)
    found = cursor_of(routine, end)
    return found and (found[0], found[1] - (not is_included))


def first_row_of(routine: Routine, node: ast.AST) -> tuple[Cursor, int] | None:
    """Where a run of rows, or a range of indexes, begins."""
    if isinstance(node, ast.Call) and name_of(node) == "range" and node.args[1:]:
        return cursor_of(routine, node.args[0])
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.GtE) and not key_of(node.left).isidentifier():
        return cursor_of(routine, node.comparators[0])
    return cursor_of(routine, node.lower) if isinstance(node, ast.Slice) else None
