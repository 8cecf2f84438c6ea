"""Which columns of a slow bar are read, and whether those are known from its start."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from holdwater.servers.code.analyser.outline.alignment.trails import Trail
from holdwater.servers.code.analyser.outline.functions.routines import Routine, literal, name_of, once

_KEYS = re.compile(r"(\w+_)?(date|day|time|timestamp|datetime|ts|symbol|ticker|code)")
_FROM_THE_START = re.compile(r"open$|(.*_)?(prev|previous|prior|lag|lagged|yesterday)(_.*|\d*)$")
_LAGGED = re.compile(
    r"""(?m)\[["'](\w+)["']\] ?= .*\.shift\((?:[1-9]\d*)?\)(?:\.(?:fillna|astype)\(\w+\))* *(?:#.*)?$"""
)


def columns_in(pick: ast.AST) -> set[str]:
    """Of `rows["a"]`, `rows[["a", "b"]]`, `rows.loc[day, "a"]` and `row.get("a")`."""
    key = pick.slice if isinstance(pick, ast.Subscript) else None
    key = pick.args[0] if isinstance(pick, ast.Call) and name_of(pick) == "get" and pick.args else key
    return {text.lower() for each in getattr(key, "elts", [key]) if isinstance(text := literal(each), str)}


def columns_read(routine: Routine, rows: ast.AST) -> set[str]:
    """Empty if the rows are handed on whole, or read in some other way."""
    own = (node for inside, node in Trail(routine, rows).steps[:40] if inside is routine)
    steps = [each for each in own if rows in routine.parts(each)]
    found: set[str] = set()
    narrowed: set[ast.AST] = set()
    for node in steps:
        if columns_in(node) or any(each in narrowed for each in routine.parts(node)):
            found |= set() if narrowed.intersection(routine.parts(node)) else columns_in(node)
            narrowed.add(node)
        elif isinstance(above := routine.parent.get(node), ast.Return | ast.keyword) or (
            isinstance(above, ast.Call) and node in above.args and name_of(above) not in ("len", "float", "int")
        ):
            return set()
    return found


def are_known_at_the_start(routine: Routine, columns: Iterable[str]) -> bool:
    """Each is the opening price, or was lagged."""
    values = [each for each in columns if not _KEYS.fullmatch(each)]
    return bool(values) and all(_FROM_THE_START.match(each) or each in _lagged(routine.file[0]) for each in values)


@once
def _lagged(top: Routine) -> set[str]:
    return set(_LAGGED.findall(top.source.lowered)) if top.source.mentions(".shift(") else set()
