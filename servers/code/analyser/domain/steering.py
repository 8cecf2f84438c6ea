"""The constants that a file tests for or looks things up by. Others in a list of names cannot change its course."""

from __future__ import annotations

import ast

_TESTS_OF_TEXT = ("startswith", "endswith", "get", "pop")


class Steering:
    def __init__(self, tree: ast.AST) -> None:
        self.numbers: set[object] = set()
        self._tested: set[str] = set()
        names: list[str] = []
        for node in ast.walk(tree):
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
        return name in self._names or any(name in each or (len(each) > 1 and each in name) for each in self._tested)


def _may_steer(entry: ast.expr) -> bool:
    """A table of sectors or of weights treats all its names alike."""
    return not isinstance(entry, ast.Constant) or not entry.value or entry.value is True
