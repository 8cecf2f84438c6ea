"""What a function reads of its arguments, worked out once and carried up the call graph."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.outline.moments import Clock
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    receiver_of,
    routines_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.source.text import UnreadableError

WHOLE_HISTORY = Concern(
    Hazard.STATISTIC,
    "A loop over dates hands the whole table to a function that reads its last row, so each date sees the final bar",
    "Is the table cut at the current date before it gets here?",
    "where the table comes from",
)
LAST_ROW = Concern(
    Hazard.STATISTIC,
    "The last row of a range is used while looping over that range",
    "Does it bear on anything that is marked or traded on the earlier rows?",
    "the loop that follows",
)
MAX_DEPTH = 4
_WHOLE_COLUMN = ("copy", "dropna", "rolling", "mean", "std", "ewm", "pct_change", "diff", "astype", "to_numpy", "abs")


class CallGraph:
    """Calls are resolved by name: within a file, and through its imports."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.files: dict[str, list[Routine]] = {}
        self._last_rows: dict[Routine, set[str]] = {}

    def routines(self, source: Source) -> list[Routine]:
        if source.path not in self.files:
            self.files[source.path] = routines_of(self.project, source)
        return self.files[source.path]

    def callee(self, caller: Routine, call: ast.Call) -> Routine | None:
        name, owner = name_of(call), key_of(receiver_of(call))
        if not name or owner not in ("", "self") or (receiver_of(call) is not None and not owner):
            return None
        own = next((each for each in caller.file if each.name == name and bool(each.owner) == bool(owner)), None)
        return own or (None if owner else self._imported(caller, name))

    def _imported(self, caller: Routine, name: str) -> Routine | None:
        for node in (*caller.source.tree.body, *caller.nodes(ast.ImportFrom)):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom) and (alias.asname or alias.name) == name:
                    stem = self.project.find(caller.source.path, node.module or "", node.level)
                    path = stem and self.project.file_of(stem)
                    try:
                        routines = self.routines(self.project.source(path)) if path else []
                    except UnreadableError:  # Its own review reports this.
                        return None
                    return next((each for each in routines if each.name == alias.name and not each.owner), None)
        return None

    def last_rows(self, routine: Routine, depth: int = 0) -> set[str]:
        """The parameters whose last row the function reads, itself or through the functions that it calls."""
        if routine not in self._last_rows:
            found = self._last_rows[routine] = set()
            for node in routine.nodes(ast.Subscript) if routine.says("[-1]") else ():
                if literal(node.slice) == -1 and not routine.text(node).endswith(("index[-1]", "shape[-1]")):
                    found.add(_uncut(routine, node.value))
            for _, call in routine.calls if depth < MAX_DEPTH else ():
                found.update(_uncut(routine, given) for given in self.read_at_the_end(routine, call, depth + 1))
            found.intersection_update(routine.parameters)
        return self._last_rows[routine]

    def read_at_the_end(self, caller: Routine, call: ast.Call, depth: int = 0) -> list[ast.expr]:
        """The arguments of a call whose last row is read."""
        callee = self.callee(caller, call) if call.args or call.keywords else None
        if callee is None:
            return []
        given = [*zip(callee.parameters, call.args, strict=False), *((each.arg, each.value) for each in call.keywords)]
        return [value for name, value in given if name in self.last_rows(callee, depth)]


def _uncut(routine: Routine, node: ast.AST | None) -> str:
    """The variable that a series comes from with all its rows. Empty if it may have been cut on the way."""
    for _ in range(16):
        made = routine.definition(node) if node is not None else None
        if made is None and isinstance(node, ast.Name):
            return node.id
        if made is not None:
            node = made
        elif isinstance(node, ast.Attribute) or (isinstance(node, ast.Subscript) and key_of(node)):
            node = node.value
        elif isinstance(node, ast.Call) and name_of(node) in _WHOLE_COLUMN:
            node = receiver_of(node)
        else:
            break
    return ""


def signs(routine: Routine, graph: CallGraph) -> Iterator[Sign]:
    if not routine.says("for "):
        return
    clock = Clock(routine)
    for name, call in routine.calls if clock.loops else ():
        moments = "|".join(clock.at(call) - clock.names).lower()
        if not moments or not name or any(key_of(part) in clock.at(call) for part in ast.walk(call)):
            continue
        for table in graph.read_at_the_end(routine, call):
            is_looked_up = re.search(rf"\b{re.escape(routine.text(table))}\.(loc|at)\[({moments})\b", routine.code)
            if isinstance(table, ast.Name) and not re.search(
                r"loc\[.*:|<=?|tail\(", routine.text(routine.definition(table))
            ):
                yield WHOLE_HISTORY.at(routine, table, Weight.SURE if is_looked_up else Weight.FAIR, call)
    if routine.says("iloc[-1]") and re.search(r"\.(i?loc|i?at)\[.*\] *= ", routine.code):
        yield from _last_row_in_loop(routine)


def _last_row_in_loop(routine: Routine) -> Iterator[Sign]:
    for node in routine.nodes(ast.Assign):
        found = re.fullmatch(r"(?:float\()?(\w+)\[[^\]]+\]\.iloc\[-1\]\)?", routine.text(node.value))
        for use in routine.uses(node.targets[0], node.value) if found else ():
            loop = routine.loop_around(use)
            if (
                found
                and isinstance(loop, ast.For)
                and loop.lineno > node.lineno
                and found[1] in routine.history(loop.iter)
            ):
                yield LAST_ROW.at(routine, node, Weight.STRONG)
                break
