"""A function's outline: its calls, and where each of its variables is set and used."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property, wraps
from typing import Any, TypeVar

from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.domain.wording import ESTIMATOR_FITS

Def = ast.FunctionDef | ast.AsyncFunctionDef
Variable = ast.Name | ast.Attribute | ast.Subscript
Node = TypeVar("Node", bound=ast.AST)
Result = TypeVar("Result")
MAX_HOPS = 4
MAX_LINEAGE = 30
_SCOPES = frozenset((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
_HOLDERS = frozenset(each for each in vars(ast).values() if getattr(each, "_fields", ()))
_REMARKS = re.compile(r"(?m)(?:^|\s)#.*$")


def name_of(call: ast.AST) -> str:
    """The last part of what a call calls. Empty for anything else."""
    function = call.func if isinstance(call, ast.Call) else None
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def receiver_of(call: ast.Call) -> ast.expr | None:
    return call.func.value if isinstance(call.func, ast.Attribute) else None


def subject_of(call: ast.Call) -> ast.expr | None:
    """What a call works on, whether it is written `x.mean()` or `np.mean(x)`."""
    receiver = receiver_of(call)
    is_package = key_of(receiver) in ("np", "numpy", "pd", "pandas", "stats", "scipy.stats", "statistics", "torch")
    return next(iter(call.args), None) if receiver is None or is_package else receiver


def option(call: ast.Call, *names: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg in names), None)


def literal(node: ast.AST | None) -> object:
    """A constant's value, with its sign. None for anything else."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = literal(node.operand)
        return -value if isinstance(value, int | float) else None
    return node.value if isinstance(node, ast.Constant) else None


def arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(each.value for each in call.keywords)]


def key_of(node: ast.AST | None) -> str:
    """A variable, attribute or named column, as text. Empty for anything else."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return (owner := key_of(node.value)) and f"{owner}.{node.attr}"
    if isinstance(node, ast.Subscript) and isinstance(column := literal(node.slice), str):
        return (owner := key_of(node.value)) and f"{owner}.{column}"
    return ""


def start_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


class Routine:
    """A function, or a file's top level. Everything is worked out on demand, since most are only glanced at."""

    def __init__(
        self,
        project: Project,
        source: Source,
        node: Def | ast.Module,
        owner: ast.ClassDef | None,
        outer: Routine | None,
    ) -> None:
        self.project, self.source, self.node, self.owner, self.outer = project, source, node, owner, outer
        self.file: list[Routine] = outer.file if outer else []  # the top level first
        self.worked_out: dict[object, Any] = {}
        self.name: str = getattr(node, "name", "")
        self._lineages: dict[ast.AST, list[ast.AST]] = {}
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        self._parts: dict[ast.AST, list[ast.AST]] = {}

    @cached_property
    def code(self) -> str:
        """In lower case, without its name, docstring and comments."""
        node, lines = self.node, self.source.lines()
        if isinstance(node, ast.Module):
            own = (each for each in node.body if not isinstance(each, Def | ast.ClassDef | ast.Import | ast.ImportFrom))
            text = "\n".join(line for each in own for line in lines[each.lineno - 1 : each.end_lineno]).lower()
        else:
            text = self.source.code_of(node)
        return _REMARKS.sub("", text) if "#" in text else text

    @property
    def is_training(self) -> bool:
        """An estimator's own `fit`, which by scikit-learn's contract is handed only training rows."""
        return self.owner is not None and self.name in ESTIMATOR_FITS

    @property
    def is_a_method(self) -> bool:
        return self.owner is not None and self.node in self.owner.body

    def says(self, *words: str) -> bool:
        code = self.code
        for word in words:  # noqa: SIM110 (called for every function and every reader)
            if word in code:
                return True
        return False

    @cached_property
    def parameters(self) -> list[str]:
        if isinstance(self.node, ast.Module):
            return []
        spec = self.node.args
        return [
            each.arg for each in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs) if each.arg not in ("self", "cls")
        ]

    @cached_property
    def parent(self) -> dict[ast.AST, ast.AST]:
        """Of every node of its own. Inner functions are routines themselves."""
        found: dict[ast.AST, ast.AST] = {}
        left: list[ast.AST] = [each for each in reversed(self.node.body) if type(each) not in _SCOPES]
        found.update(dict.fromkeys(left, self.node))
        while left:
            node = left.pop()
            self._by_kind[type(node)].append(node)
            if type(node) is not ast.Name and type(node) is not ast.Constant:
                for child in reversed(_children(node)):
                    if type(child) not in _SCOPES:
                        found[child] = node
                        left.append(child)
        return found

    def nodes(self, kind: type[Node]) -> list[Node]:
        """In the order in which they are written."""
        return self._by_kind.get(kind, []) if self.parent else []

    @cached_property
    def calls(self) -> list[tuple[str, ast.Call]]:
        return [(name_of(call), call) for call in self.nodes(ast.Call)]

    @cached_property
    def _called(self) -> set[str]:
        return {name for name, _ in self.calls}

    def calls_to(self, *names: str) -> list[ast.Call]:
        is_read = "calls" in vars(self)  # Then its names are quicker to ask than its text.
        if (is_read and self._called.isdisjoint(names)) or not self.says(*_as_called(names)):
            return []
        return [call for name, call in self.calls if name in names]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def statement(self, node: ast.AST) -> ast.AST:
        return next((each for each in (node, *self.ancestors(node)) if isinstance(each, ast.stmt)), node)

    def is_unreachable(self, node: ast.AST) -> bool:
        """It comes after a `return` or a `raise` at the top of the function."""
        ends = (each for each in self.node.body if isinstance(each, ast.Return | ast.Raise))
        return node in self.parent and any(end_of(each) <= start_of(node) for each in ends)

    def site(self, node: ast.AST) -> Site:
        return Site(self.source.path, node)

    def text(self, node: ast.AST | None) -> str:
        """As written, in lower case."""
        if node is None:
            return ""
        (first, begin), (last, end) = start_of(node), end_of(node)
        if first == last and (line := self.source.lines()[first - 1]).isascii():
            return line[begin:end].lower()
        lines = [line.encode(errors="replace") for line in self.source.lines()[first - 1 : last]] or [b""]
        lines[-1] = lines[-1][:end]
        lines[0] = lines[0][begin:]
        return b" ".join(lines).decode(errors="replace").lower()

    @cached_property
    def settings(self) -> dict[str, list[tuple[ast.expr, ast.expr]]]:
        """By variable: each target that sets it, with the value or the collection that it comes from."""
        found = defaultdict(list)
        kinds: tuple[type[ast.AST], ...] = (ast.Assign, ast.AnnAssign, ast.NamedExpr, ast.For, ast.comprehension)
        nodes = [each for kind in kinds for each in self.nodes(kind)]
        for node in sorted(nodes, key=lambda each: start_of(getattr(each, "target", None) or each)):
            targets: list[ast.expr] = []
            value: ast.expr | None = None
            if isinstance(node, ast.Assign):
                targets, value = node.targets, node.value
            elif isinstance(node, ast.AnnAssign | ast.NamedExpr):
                targets, value = [node.target], node.value
            elif isinstance(node, ast.For | ast.comprehension):
                targets, value = [node.target], node.iter
            for target, part in (pair for each in targets if value for pair in _paired(each, value)):
                found[key_of(target)].append((target, part))
        found.pop("", None)
        return dict(found)

    def definition(self, node: ast.AST) -> ast.expr | None:
        """What a variable was last set to, before this use of it."""
        for _, value in reversed(self.settings.get(key_of(node), ())):
            if end_of(value) <= start_of(node):
                return value
        return None

    def lineage(self, node: ast.AST) -> list[ast.AST]:
        """An expression, and those that its variables were made from, nearest first."""
        if node in self._lineages:
            return self._lineages[node]
        found, fresh = {node: None}, [node]
        for _ in range(MAX_HOPS):
            made_from = (self.definition(part) for each in fresh for part in _variables(each))
            fresh = [each for each in dict.fromkeys(made_from) if each is not None and each not in found]
            found |= dict.fromkeys(fresh)
            if not fresh or len(found) > MAX_LINEAGE:
                break
        return self._lineages.setdefault(node, list(found))

    def parts(self, node: ast.AST) -> list[ast.AST]:
        """Every node of an expression's lineage."""
        if node not in self._parts:
            self._parts[node] = [part for each in self.lineage(node) for part in _within(each)]
        return self._parts[node]

    @cached_property
    def callers(self) -> list[tuple[Routine, ast.Call]]:
        """In its own file."""
        others = (each for each in self.file if self.name and each is not self)
        return [(each, call) for each in others for call in each.calls_to(self.name)]

    def given(self, call: ast.Call) -> dict[str, ast.expr]:
        """What a call to this function passes, by parameter."""
        named = {each.arg: each.value for each in call.keywords if each.arg}
        return dict(zip(self.parameters, call.args, strict=False)) | named

    @cached_property
    def defaults(self) -> dict[str, ast.expr]:
        if isinstance(self.node, ast.Module):
            return {}
        spec = self.node.args
        pairs = (
            *zip(reversed((*spec.posonlyargs, *spec.args)), reversed(spec.defaults), strict=False),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        )
        return {each.arg: default for each, default in pairs if default is not None}

    def number(self, node: ast.AST | None, hops: int = MAX_HOPS) -> float | None:
        """A constant, through variables, default arguments, attributes that `__init__` sets, and the file's top."""
        if isinstance(value := literal(node), int | float):
            return value
        if node is None or not hops or not (key := key_of(node)):
            return None
        if (made := self.definition(node) or self.defaults.get(key)) is not None:
            return self.number(made, hops - 1)
        is_held = key.startswith("self.")
        homes = [each for each in self.file if each.owner is self.owner and each.name == "__init__"]
        for home in homes if is_held else [] if key in self.parameters else self.file[:1]:
            if len(settings := home.settings.get(key, [])) == 1:
                return home.number(settings[0][1], hops - 1)
        return None

    def tests_around(self, node: ast.AST) -> list[ast.expr]:
        return [each.test for each in self.ancestors(node) if isinstance(each, ast.If | ast.IfExp)]

    def history(self, node: ast.AST | None) -> str:
        return " ; ".join(map(self.text, self.lineage(node))) if node is not None else ""

    @cached_property
    def loads(self) -> dict[str, list[ast.expr]]:
        found: dict[str, list[ast.expr]] = defaultdict(list)
        nodes: list[Variable] = [*self.nodes(ast.Name), *self.nodes(ast.Attribute), *self.nodes(ast.Subscript)]
        for node in nodes:
            if type(node.ctx) is ast.Load:
                found[key_of(node)].append(node)
        found.pop("", None)
        return dict(found)

    def uses(self, target: ast.expr, value: ast.AST) -> list[ast.expr]:
        """Where a variable is read after it is set to this value. In a script, only until it is set again."""
        later = [each for each in self.loads.get(key_of(target), ()) if start_of(each) >= end_of(value)]
        return [each for each in later if self.name or self.definition(each) is value]

    def after(self, node: ast.AST, lines: int = 60) -> str:
        """The code that follows, in lower case."""
        last = min(end_of(node)[0] + lines, getattr(self.node, "end_lineno", None) or len(self.source.lines()))
        return _REMARKS.sub("", "\n".join(self.source.lines()[end_of(node)[0] : last]).lower())

    def before(self, node: ast.AST, lines: int) -> str:
        first = start_of(node)[0] - 1
        return _REMARKS.sub("", "\n".join(self.source.lines()[max(first - lines, 0) : first]).lower())

    def loop_around(self, node: ast.AST) -> ast.For | ast.While | None:
        return next((each for each in self.ancestors(node) if isinstance(each, ast.For | ast.While)), None)


def once(work_out: Callable[[Routine], Result]) -> Callable[[Routine], Result]:
    """Keeps a function's answer with the routine that it is about."""

    @wraps(work_out)
    def kept(routine: Routine) -> Result:
        if work_out not in routine.worked_out:
            routine.worked_out[work_out] = work_out(routine)
        found: Result = routine.worked_out[work_out]
        return found

    return kept


@cache
def _as_called(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.lower() + "(" for name in names)


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield target, value
        return
    matched = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
    for position, part in enumerate(target.elts):
        yield from _paired(part, value.elts[position] if matched and isinstance(value, ast.Tuple) else value)


def _children(node: ast.AST) -> list[ast.AST]:
    """Without operators and contexts, which hold nothing."""
    found: list[ast.AST] = []
    for name in node._fields:
        child: Any = getattr(node, name, None)
        if type(child) is list:
            found += [each for each in child if type(each) in _HOLDERS] if child else ()
        elif type(child) in _HOLDERS:
            found.append(child)
    return found


def _within(node: ast.AST) -> list[ast.AST]:
    found = [node]
    for each in found:
        if type(each) is not ast.Name and type(each) is not ast.Constant:
            found.extend(_children(each))
    return found


def _variables(node: ast.AST) -> Iterator[ast.AST]:
    return (part for part in _within(node) if isinstance(part, Variable))


def routines_of(project: Project, source: Source) -> list[Routine]:
    top = Routine(project, source, source.tree, None, None)
    top.file.append(top)
    left: list[tuple[ast.AST, ast.ClassDef | None, Routine]] = [(source.tree, None, top)]
    while left:
        node, owner, outer = left.pop()
        if isinstance(node, Def):
            top.file.append(outer := Routine(project, source, node, owner, outer))
        owner = node if isinstance(node, ast.ClassDef) else owner
        for block in ("body", "orelse", "handlers", "finalbody"):
            left += [(each, owner, outer) for each in getattr(node, block, ()) if hasattr(each, "body")]
    return top.file
