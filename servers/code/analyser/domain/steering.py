"""The constants that a file tests for or looks things up by. Others in a list of names cannot change its course."""

from __future__ import annotations

import ast
from typing import cast

_TESTS_OF_TEXT = ("startswith", "endswith", "get", "pop")
_BRANCHING = {each for each in vars(ast).values() if getattr(each, "_fields", ())} - {ast.Name, ast.Constant}


class Steering:
    def __init__(self, tree: ast.AST) -> None:
        self.numbers: set[object] = set()
        self._tested: set[str] = set()
        self._answers: dict[str, bool] = {}
        names: list[str] = []
        for node in _branching(tree):
            if isinstance(node, ast.Compare):
                if isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn):
                    self._note_tests(node.left, *node.comparators)
            elif isinstance(node, ast.MatchValue):
                self._note_tests(node.value)
            elif isinstance(node, ast.Call):
                if isinstance(node.func, ast.Attribute) and node.func.attr in _TESTS_OF_TEXT:
                    self._note_tests(*node.args[:1])
                names += (each.arg for each in node.keywords if each.arg)
            elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
                names.append(str(node.slice.value))
            elif isinstance(node, ast.Dict):
                pairs = zip(node.keys, node.values, strict=True)
                names += (str(key.value) for key, item in pairs if isinstance(key, ast.Constant) and _may_steer(item))
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                names.append(node.name)
        self._names = "\n".join(names)

    def _note_tests(self, *sides: ast.expr) -> None:
        for part in (each for side in sides for each in getattr(side, "elts", (side,))):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                self._tested.add(part.value)
            elif isinstance(part, ast.Constant):
                self.numbers.add(part.value)

    def turns_on(self, name: str) -> bool:
        """The name may be built into a longer one, or have a part of it tested."""
        if name not in self._answers:
            tested = (name in each or (len(each) > 1 and each in name) for each in self._tested)
            self._answers[name] = name in self._names or any(tested)
        return self._answers[name]


def _branching(tree: ast.AST) -> list[ast.AST]:
    """The nodes that hold others. `ast.walk` takes three times as long."""
    nodes = [tree]
    for node in nodes:
        for name in node._fields:
            child = getattr(node, name, None)
            if type(child) is list:
                nodes += [each for each in child if type(each) in _BRANCHING]
            elif type(child) in _BRANCHING:
                nodes.append(cast(ast.AST, child))
    return nodes


def _may_steer(entry: ast.expr) -> bool:
    """A table of sectors or of weights treats all its names alike."""
    return not isinstance(entry, ast.Constant) or not entry.value or entry.value is True
