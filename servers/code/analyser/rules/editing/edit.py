"""An edit: some expressions replaced, and perhaps a statement added."""

from __future__ import annotations

import ast
from itertools import pairwise
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.project import Source, parse_source

Position = tuple[int, int]  # a line, and an offset in its UTF-8 bytes


class Swap(NamedTuple):
    start: Position
    end: Position
    text: str


def swap(node: ast.expr | ast.keyword, text: str) -> Swap:
    return Swap((node.lineno, node.col_offset), end_of(node), text)


def after(node: ast.expr | ast.stmt | ast.keyword, text: str) -> Swap:
    return Swap(end_of(node), end_of(node), text)


def renamed(method: ast.Attribute, name: str) -> Swap:
    line, offset = end_of(method)
    return Swap((line, offset - len(method.attr.encode())), (line, offset), name)


def end_of(node: ast.expr | ast.stmt | ast.keyword) -> Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


class Edit(NamedTuple):
    swaps: list[Swap]
    rationale: str
    is_safe: bool = True  # False where it guesses at what was meant

    @property
    def first(self) -> int:
        return min(each.start[0] for each in self.swaps)

    @property
    def last(self) -> int:
        return max(each.end[0] for each in self.swaps)

    @property
    def overlaps(self) -> bool:
        ordered = sorted(self.swaps)
        return any(left.end > right.start for left, right in pairwise(ordered))

    def moved(self, line: int) -> int:
        """Where a line is once the edit is made."""
        above = (each for each in self.swaps if each.end[0] < line or each.end == (line, 0))
        return line + sum(each.text.count("\n") - (each.end[0] - each.start[0]) for each in above)

    def lines(self, source: Source) -> tuple[str, str]:
        """The whole lines, before and after."""
        original = source.lines()[self.first - 1 : self.last]
        lines = [line.encode() for line in original]
        for (top, left), (bottom, right), text in sorted(self.swaps, reverse=True):
            top, bottom = top - self.first, bottom - self.first
            lines[top : bottom + 1] = [lines[top][:left] + text.encode() + lines[bottom][right:]]
        return "\n".join(original), b"\n".join(lines).decode()

    def applied_to(self, source: Source) -> Source:
        lines = list(source.lines())
        lines[self.first - 1 : self.last] = [self.lines(source)[1]]
        edited = parse_source("edited.py", "\n".join(lines))
        cells = [(self.moved(first) if first > self.first else first, number) for first, number in source.cells]
        return Source(source.path, edited.tree, edited.text, cells)
