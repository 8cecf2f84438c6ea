"""Edits that may repair a finding. Each is only a candidate until the code has been followed again with it."""

from __future__ import annotations

import ast
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.project import Source, parse_source


class Edit(NamedTuple):
    """Replaces one expression, keeping the number of lines."""

    node: ast.expr
    text: str
    rationale: str

    @property
    def first(self) -> int:
        return self.node.lineno

    @property
    def last(self) -> int:
        return self.node.end_lineno or self.node.lineno

    def lines(self, source: Source) -> tuple[str, str]:
        """The whole lines, before and after."""
        lines = source.lines()[self.first - 1 : self.last]
        head, tail = lines[0].encode()[: self.node.col_offset], lines[-1].encode()[self.node.end_col_offset :]
        return "\n".join(lines), head.decode() + self.text + tail.decode()

    def applied_to(self, source: Source) -> Source:
        lines = list(source.lines())
        lines[self.first - 1 : self.last] = [self.lines(source)[1]]
        edited = parse_source("edited.py", "\n".join(lines))
        return Source(source.path, edited.tree, edited.text, source.cells)


def text_of(source: Source, node: ast.expr) -> str:
    lines = [line.encode() for line in source.lines()[node.lineno - 1 : node.end_lineno]]
    lines[-1] = lines[-1][: node.end_col_offset]
    lines[0] = lines[0][node.col_offset :]
    return b"\n".join(lines).decode()


def operand_of(source: Source, node: ast.expr) -> str:
    simple = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
    return text_of(source, node) if simple else f"({text_of(source, node)})"


def keyword_of(call: ast.Call, name: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))
