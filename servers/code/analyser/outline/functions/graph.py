"""The call graph: which of the project's functions a call reaches, and summaries that are carried up through it."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.outline.functions.routines import (
    Result,
    Routine,
    key_of,
    name_of,
    once,
    receiver_of,
    routines_of,
)
from holdwater.shared.source.text import UnreadableError

MAX_HOPS = 4  # through packages that pass a name on, and through base classes
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +(\.*)([\w.]*) +import +(\([^)]*|[^#\n]*)|import +([\w.]+)(?: +as +(\w+))?)")
_ALIAS = re.compile(r"(\w+)(?: +as +(\w+))?")


class Imported(NamedTuple):
    module: str
    level: int
    name: str  # empty for the module itself


class Class(NamedTuple):
    top: Routine  # of its file
    node: ast.ClassDef


def file_at(project: Project, path: str) -> list[Routine]:
    """A file's routines, the top level first. They, and what is worked out about them, serve every file's review."""
    if path not in project.outlines:
        try:
            project.outlines[path] = routines_of(project, project.source(path))
        except UnreadableError:  # Its own review reports this.
            project.outlines[path] = []
    found: list[Routine] = project.outlines[path]
    return found


def consulted(top: Routine) -> set[str]:
    """The files that what is known of this one may rest on."""
    found, left = set(), [top.source.path]
    while left:
        found.add(path := left.pop())
        left += [each for routine in top.project.outlines.get(path, ())[:1] for each in reached(routine) - found]
    return found


def summary(nothing: Result) -> Callable[[Callable[[Routine], Result]], Callable[[Routine], Result]]:
    """Something that is worked out once for a function, from the same about those that it calls.

    A function that calls itself is taken to add `nothing` by that call.
    """

    def decorate(work_out: Callable[[Routine], Result]) -> Callable[[Routine], Result]:
        @wraps(work_out)
        def kept(routine: Routine) -> Result:
            if work_out not in routine.worked_out:
                routine.worked_out[work_out] = nothing
                routine.worked_out[work_out] = work_out(routine)
            found: Result = routine.worked_out[work_out]
            return found

        return kept

    return decorate


def callee(caller: Routine, call: ast.Call) -> Routine | None:
    """Of a function, a module's function, a class, or a method of an object whose class is plain to see."""
    key = callee, call
    if key not in caller.worked_out:
        caller.worked_out[key] = _callee(caller, call)
    found: Routine | None = caller.worked_out[key]
    return found


def likely_callee(caller: Routine, call: ast.Call) -> Routine | None:
    """Also of a call on any other object: the one method of that name, here or in the files that this one imports."""
    if (found := callee(caller, call)) is not None or receiver_of(call) is None:
        return found
    name, top = name_of(call), caller.file[0]
    paths = [path for path, text in imported_texts(top).items() if name in _defined(text)]
    named = [each for path in paths for each in file_at(top.project, path) if each.name == name]
    named += [each for each in caller.file if each.name == name and each.owner not in (None, caller.owner)]
    return named[0] if len(named) == 1 else None


@lru_cache(maxsize=64)
def _defined(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"def (\w+)\(", text))


@once
def imported_texts(top: Routine) -> dict[str, str]:
    """The project's files that one file imports, by path."""
    modules = {(each.module, each.level) for each in _imports(top).values()}
    modules |= {(_within(each), each.level) for each in _imports(top).values() if each.name.islower()}
    paths = {_path_of(top, *module) for module in modules} - {top.source.path}
    return {path: top.project.texts[path] for path in sorted(filter(None, paths))}


def _callee(caller: Routine, call: ast.Call) -> Routine | None:
    receiver, name = receiver_of(call), name_of(call)
    if receiver is None:
        inner = (each for each in caller.file if each.name == name and not each.is_a_method)
        found = next((each for each in inner if each.outer in (caller, caller.outer)), None)
        found_or_class = found or _named(caller.file[0], name) if name else None
        return _method(found_or_class, "__init__") if isinstance(found_or_class, Class) else found_or_class
    if name_of(receiver) == "super" and caller.owner:
        methods = (_method(base, name) for base in _bases(Class(caller.file[0], caller.owner)))
        return next(filter(None, methods), None)
    if owner := _class_of(caller, receiver):
        return _method(owner, name)
    in_a_module = _named(caller.file[0], key_of(call.func))
    return _method(in_a_module, "__init__") if isinstance(in_a_module, Class) else in_a_module


def _class_of(routine: Routine, value: ast.expr) -> Class | None:
    """By the call that made an object, or by its annotation."""
    top, key = routine.file[0], key_of(value)
    if key in ("self", "cls"):
        return Class(top, routine.owner) if routine.owner else None
    homes = [routine]
    if key.startswith("self."):
        homes += [each for each in routine.file if each.owner is routine.owner and each.name == "__init__"]
    for home in homes:
        made = next((each for _, each in home.settings.get(key, ())), value)
        made = made.values[-1] if isinstance(made, ast.BoolOp) else made
        written = made.func if isinstance(made, ast.Call) else _annotation(home, key_of(made)) or made
        if isinstance(found := _named(top, key_of(written)), Class):
            return found
    return None


def _annotation(routine: Routine, name: str) -> ast.expr | None:
    if isinstance(routine.node, ast.Module):
        return None
    spec = routine.node.args
    written = next((each.annotation for each in (*spec.args, *spec.kwonlyargs) if each.arg == name), None)
    if isinstance(written, ast.Subscript) and key_of(written.value) == "Optional":
        return written.slice
    return written.left if isinstance(written, ast.BinOp) else written


def _method(owner: Class, name: str, hops: int = MAX_HOPS) -> Routine | None:
    own = (each for each in owner.top.file if each.name == name and each.owner is owner.node and each.is_a_method)
    inherited = (_method(base, name, hops - 1) for base in (_bases(owner) if hops else ()))
    return next(own, None) or next(filter(None, inherited), None)


def _bases(owner: Class) -> Iterator[Class]:
    named = (_named(owner.top, key_of(each)) for each in owner.node.bases)
    return (each for each in named if isinstance(each, Class))


def _named(top: Routine, dotted: str, hops: int = MAX_HOPS) -> Routine | Class | None:
    """What `name` or `module.name` stands for at the top of a file."""
    if dotted in (own := _definitions(top)):
        return own[dotted]
    prefix, _, name = dotted.rpartition(".")
    if (imported := _imports(top).get(prefix or name)) is None or not hops:
        return None
    path = _path_of(top, _within(imported) if prefix else imported.module, imported.level)
    other = file_at(top.project, path) if path else []
    return _named(other[0], name if prefix else imported.name, hops - 1) if other else None


@once
def _definitions(top: Routine) -> dict[str, Routine | Class]:
    classes = {each.name: Class(top, each) for each in top.source.tree.body if isinstance(each, ast.ClassDef)}
    return {**classes, **{each.name: each for each in top.file if each.outer is top and each.owner is None}}


@once
def _imports(top: Routine) -> dict[str, Imported]:
    """By the name that each binds. Those inside functions count too."""
    found = {}
    for dots, module, names, plain, alias in _IMPORT.findall(top.source.text):
        if plain:
            found[alias or plain] = Imported(plain, 0, "")
        for name, other in _ALIAS.findall(re.sub("#.*", "", names)):
            found[other or name] = Imported(module, len(dots), name)
    return found


def _within(imported: Imported) -> str:
    """The module that an import names, if what it takes is itself a module."""
    return ".".join(filter(None, (imported.module, imported.name)))


def _path_of(top: Routine, module: str, level: int) -> str | None:
    stem = top.project.find(top.source.path, module, level)
    if path := stem and top.project.file_of(stem):
        reached(top).add(path)
    return path or None


@once
def reached(top: Routine) -> set[str]:
    """The files that have been looked into for this one."""
    return set()
