"""Which column of which bar an expression reads, relative to the loop or the index that stands for now."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.routines import Routine, arguments, key_of, literal, name_of, receiver_of

MAX_STEPS = 16
Cursor = ast.AST | str  # a loop, or a variable that is given
_ACCESSORS = word_set("iloc loc at iat values self data df")
_CONVERSIONS = word_set("float Decimal str round int bool asarray array abs")
_SAME_ROWS = word_set("to_numpy astype item copy tolist to_list fillna ffill dropna reindex to_dict reset_index")
_PRICE = re.compile(
    r"(?:adj|bar|curr(?:ent)?|day|today|spot)?[_ ]?(open|high|low|close)s?(?:[_ ]?(?:prices?|px|arr|vals?))?"
)
_ANY_PRICE = re.compile(r"(price|close)_col(umn)?|(adj_)?prices?(_df|_data|_matrix|_panel)?|px")
_NAMED = re.compile(r"[\"'](?:\w+[_ ])?(open|close)[\"']|(?:\.|bar_|last_|current_)(open|close)\b(?!\()")
_OTHER_BAR = re.compile(r"\w ?[-+] ?(1|lag|delay)\b[\],]|next|prev|shift\(|pending|yesterday")


class BarRead(NamedTuple):
    node: ast.AST  # where it is read
    column: str
    cursors: frozenset[Cursor]
    offset: int
    origin: ast.AST | None  # what its table was last seen to come from

    @property
    def price(self) -> str:
        """`open`, `high`, `low` or `close`, or empty."""
        found = _PRICE.fullmatch(self.column)
        is_of_bars = any(self.column != "price" or _counts_bars(each) for each in self.cursors)
        return found[1] if found else "close" if is_of_bars and _ANY_PRICE.fullmatch(self.column) else ""


def _counts_bars(cursor: Cursor) -> bool:
    """As against a loop over orders or trades, which have a price too."""
    return isinstance(cursor, ast.For) and bool(
        re.search(r"range\(|iter(rows|tuples)|bars|dates|days", ast.unparse(cursor.iter))
    )


def read_of(routine: Routine, start: ast.AST) -> BarRead | None:
    key = read_of, start
    if key not in routine.worked_out:
        routine.worked_out[key] = _Reader(routine).read(start)
    found: BarRead | None = routine.worked_out[key]
    return found


def price_of(routine: Routine, start: ast.AST) -> BarRead | None:
    """Where a trade's price comes from. If the way there is not plain, a column that is named on it will do."""
    if (read := read_of(routine, start)) and read.price:
        return read
    for step in routine.lineage(start)[:4]:
        written = routine.text(step)
        if _OTHER_BAR.search(written):
            break
        if found := _NAMED.search(written):
            return BarRead(step, found[1] or found[2], read.cursors if read else frozenset(), 0, None)
    return None


class _Reader:
    def __init__(self, routine: Routine) -> None:
        self.routine, self.column, self.offset = routine, "", 0
        self.cursors: set[Cursor] = set()
        self.place: ast.AST | None = None

    def read(self, start: ast.AST) -> BarRead | None:
        node: ast.AST | None = start
        origin, name = None, ""
        for _ in range(MAX_STEPS):
            if node is None:
                break
            origin, node = node, self._step(node)
            name = origin.id if isinstance(origin, ast.Name) else name
        self.column = self.column or name.lower()  # An array has only its variable's name.
        return (
            BarRead(self.place or start, self.column, frozenset(self.cursors), self.offset, origin)
            if self.column
            else None
        )

    def _step(self, node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Name):
            made = self.routine.definition(node)
            if made is None or isinstance(self.routine.parent.get(made), ast.For):
                self._move(node if self.column and not self.cursors else None)
                return receiver_of(made) if isinstance(made, ast.Call) and name_of(made).startswith("iter") else None
            return made
        if isinstance(node, ast.Subscript):
            self.place = self.place or node
            for index in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
                name = literal(index) if isinstance(literal(index), str) else key_of(index).rpartition(".")[2]
                if isinstance(literal(index), str) or re.search("_col(umn)?$", str(name)):
                    self.column = self.column or str(name).lower()
                elif not isinstance(index, ast.Slice):
                    self._move(index)
            return node.value
        if isinstance(node, ast.Attribute):
            if node.attr not in _ACCESSORS and not self.column:
                self.place, self.column = self.place or node, node.attr.lower()
            return node.value if key_of(node.value) != "self" else None
        if isinstance(node, ast.BinOp):
            return node.right if literal(node.left) is not None else node.left
        if isinstance(node, ast.IfExp | ast.DictComp):
            return node.body if isinstance(node, ast.IfExp) else node.value
        return self._called(node) if isinstance(node, ast.Call) else None

    def _called(self, call: ast.Call) -> ast.AST | None:
        name, first = name_of(call), next(iter(call.args), None)
        if name in _CONVERSIONS or "slippage" in name:
            return first or receiver_of(call)
        if name == "shift":
            self.offset += 1 if isinstance(first, ast.UnaryOp) else -1
        elif name == "get" and isinstance(column := literal(first), str):
            self.place, self.column = self.place or call, self.column or column.lower()
        elif name == "get":
            self._move(first)
        elif found := re.search(r"get_\w*?(open|close|price)|(open|close|price)_(on|at)$", name):
            named = re.search(r"[\"'](open|close)", self.routine.text(call))
            self.place, self.column = self.place or call, self.column or (named[1] if named else found[1] or found[2])
            for each in arguments(call):
                self._move(each if re.search("date|day|time|idx|(?<![a-z])(ts|dt|i)$", key_of(each)) else None)
            return None
        elif name not in _SAME_ROWS:
            return None
        return receiver_of(call)

    def _move(self, index: ast.AST | None) -> None:
        if found := cursor_of(self.routine, index):
            self.cursors.add(found[0])
            self.offset += found[1]


def cursor_of(routine: Routine, index: ast.AST | None, depth: int = 0) -> tuple[Cursor, int] | None:
    """What an index counts from, and whether it is before that, on it or after it."""
    if index is None or depth > 5:
        return None
    if isinstance(index, ast.BinOp) and isinstance(index.op, ast.Add | ast.Sub):
        base = cursor_of(routine, index.left, depth + 1)
        return base and (base[0], base[1] + (1 if isinstance(index.op, ast.Add) else -1))
    if isinstance(index, ast.Subscript):
        return cursor_of(routine, index.value if key_of(index) else index.slice, depth + 1)
    if isinstance(index, ast.Call):
        return cursor_of(routine, next(iter(index.args), None), depth + 1)
    if not (key := key_of(index)):
        return ("last", 0) if literal(index) in (0, -1) else ("last", -1) if literal(index) else None
    made = routine.definition(index)
    by_name = 1 if re.search("next|nxt", key) else -1 if re.search("prev|yesterday|prior", key) else 0
    if made is not None and isinstance(loop := routine.parent.get(made), ast.For):
        return loop, by_name
    return (None if by_name else cursor_of(routine, made, depth + 1)) or (key, by_name)


def reads_in(routine: Routine, expression: ast.AST) -> Iterator[BarRead]:
    """Of one bar each, in an expression and in what its variables were made from."""
    for part in routine.parts(expression):
        above = routine.parent.get(part)
        is_whole = not (isinstance(above, ast.Subscript | ast.Attribute) and above.value is part)
        is_a_look_up = isinstance(part, ast.Subscript | ast.Attribute) or name_of(part) == "get"
        is_whole &= getattr(above, "func", None) is not part
        if is_whole and is_a_look_up and (read := read_of(routine, part)) and read.cursors:
            yield read


def windows_in(routine: Routine, expression: ast.AST) -> Iterator[tuple[ast.AST, Cursor]]:
    """The runs of rows that an expression was made from, and that end with the current bar itself."""
    for part in routine.parts(expression):
        end, wanted = None, 0
        if isinstance(part, ast.Subscript):
            rows = part.slice.elts[0] if isinstance(part.slice, ast.Tuple) and part.slice.elts else part.slice
            if isinstance(rows, ast.Slice):
                end, wanted = rows.upper, 0 if routine.text(part.value).endswith(".loc") else 1
            elif isinstance(rows, ast.Compare) and isinstance(rows.ops[0], ast.LtE):
                end = rows.comparators[0]
        is_trimmed = end is not None and ":-1]" in routine.text(routine.statement(part))
        if not is_trimmed and (found := cursor_of(routine, end)) and found[1] == wanted and found[0] != "last":
            yield part, found[0]
