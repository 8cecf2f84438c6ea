"""The call graph read backwards: who calls a function, anywhere in the project."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable

from holdwater.servers.code.analyser.domain.project import Project, is_of_tests
from holdwater.servers.code.analyser.outline.functions.graph import file_at, likely_callee, reached
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, once, receiver_of

NEAREST_FILES = 12
_DISTINCTIVE = re.compile(r"_*(?!to_|fit_|predict_|set_)[a-z0-9]+_\w+")  # unlike the methods of libraries


@once
def callers_of(routine: Routine) -> list[tuple[Routine, ast.Call]]:
    """Those in its own file, then those in the nearest others. Unit tests make up their data, and are left out."""
    reached(routine.file[0]).update(nearest := _other_files(routine)[:NEAREST_FILES])
    others = (each for path in nearest for each in file_at(routine.project, path))
    calls = ((each, call) for each in others for call in each.calls_to(_called_as(routine)))
    return routine.callers + [(caller, call) for caller, call in calls if _reaches(caller, call, routine)]


def every_caller(routine: Routine) -> list[tuple[Routine, ast.Call]]:
    """For what is harmless only if all callers make it so. Empty if some of them were too far to be read."""
    return callers_of(routine) if len(_other_files(routine)) <= NEAREST_FILES else []


def _called_as(routine: Routine) -> str:
    return routine.owner.name if routine.owner and routine.name == "__init__" else routine.name


@once
def _other_files(routine: Routine) -> list[str]:
    """Those that may call it, nearest first."""
    name, own = _called_as(routine), routine.source.path
    if not name or name.startswith("__") or (routine.outer is not None and routine.outer.name):
        return []
    paths = (path for path in files_naming(routine.file[0], name) if path != own)
    return sorted(paths, key=lambda path: (-len(posixpath.commonpath([own, path])), path))


def files_naming(top: Routine, name: str) -> list[str]:
    """Those that call or define a function of this name, other than tests."""
    _sought(top).add(name)
    return [path for path in top.project.calling(name) if not is_of_tests(top.project.texts[path])]


def sought(project: Project, paths: Iterable[str]) -> set[str]:
    """The names whose callers were looked for in these files. A new call to one may change what is known of them."""
    return {name for path in paths for top in project.outlines.get(path, ())[:1] for name in _sought(top)}


def _reaches(caller: Routine, call: ast.Call, routine: Routine) -> bool:
    found = likely_callee(caller, call)
    if found is routine:
        return True
    if routine.owner is None or receiver_of(call) is None:
        return False
    if found is not None:  # A call to a base class's method may reach one that overrides it.
        bases = {key_of(each).rpartition(".")[2] for each in routine.owner.bases}
        return found.owner is not None and found.owner.name in bases
    # An object that is handed in has no class in sight, so the name and the arguments have to fit.
    fits = len(call.args) <= len(routine.parameters) and set(routine.given(call)) <= set(routine.parameters)
    return fits and bool(_DISTINCTIVE.fullmatch(routine.name))


@once
def _sought(top: Routine) -> set[str]:
    return set()
