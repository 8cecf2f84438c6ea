"""An engine is handed its strategy, so a call to it may reach any of the project's methods of that name."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import graph
from holdwater.servers.code.analyser.outline.functions.callers import files_naming
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, name_of, receiver_of
from holdwater.servers.code.analyser.outline.trades.bars import words_of

MOST_FILES = 6
_HOLDERS = word_set("strategy strat agent model")
_ANSWERS = word_set("signal signals weights positions allocate decide")


def is_a_strategy(call: ast.AST | None) -> bool:
    """By the variable that holds it, whether that is an object or a function."""
    holder = key_of(receiver_of(call) or call.func) if isinstance(call, ast.Call) else ""
    return bool(words_of(holder) & _HOLDERS)


def answerers(routine: Routine, call: ast.Call) -> list[Routine]:
    """The function that a call reaches, or else the methods that may stand behind it."""
    key = answerers, call
    if key not in routine.worked_out:
        target = graph.callee(routine, call)
        routine.worked_out[key] = [target] if target and _answers(target) else _methods_for(routine, call)
    found: list[Routine] = routine.worked_out[key]
    return found


def _methods_for(routine: Routine, call: ast.Call) -> list[Routine]:
    name, project = name_of(call), routine.project
    is_asked = is_a_strategy(call) or words_of(name) & _ANSWERS
    if receiver_of(call) is None or not is_asked or name in ("get", "fit", "predict", "transform", "copy"):
        return []
    paths = [path for path in files_naming(routine.file[0], name) if f"def {name}(" in project.texts[path]][:MOST_FILES]
    graph.reached(routine.file[0]).update(paths)
    methods = [each for path in paths for each in graph.file_at(project, path) if each.name == name]
    return [each for each in methods if each.is_a_method and _answers(each)]


def _answers(routine: Routine) -> bool:
    """As against a base class's stand-in, which raises or gives back a constant."""
    values = [each.value for each in routine.nodes(ast.Return) if each.value]
    return len(values) > 1 or not all(isinstance(each, ast.Constant) for each in values)
