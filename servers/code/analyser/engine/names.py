"""Looking up and binding names, and importing modules."""

from __future__ import annotations

import ast
import builtins
import re
from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.values import Const, External, Module, Scope, Value
from holdwater.servers.code.analyser.libraries.registry import KNOWN_PACKAGES, exports
from holdwater.shared.source.text import UnreadableError

BUILTINS = {name: External("builtins." + name) for name in dir(builtins)}
# Snippets and notebooks often leave out their imports.
CONVENTIONAL = {"pd": "pandas", "np": "numpy", "pl": "polars", "plt": "matplotlib.pyplot", "sm": "statsmodels.api"}
CONVENTIONAL |= {"bt": "backtrader", "yf": "yfinance", "talib": "talib", "vbt": "vectorbt", "ta": "talib"}
CONVENTIONAL |= {"display": "IPython.display.display"}
MAX_IMPORT_DEPTH = 12
REGISTERS = re.compile(r"\n(?:@(?!dataclass)|class \w+\(\w|[\w.]*register\w*\(|\w+\[.+\] = )")


@dataclass(slots=True, eq=False)
class Imported(Value):
    """A name imported from one of the project's modules. The module is followed when the name is first used."""

    module: Module
    name: str


def lookup(run: Run, name: str) -> Value:
    scope: Scope | None = run.scope
    top = run.scope
    while scope is not None:
        found = scope.names.get(name)
        if found is not None:
            return member(run, found.module, found.name) if type(found) is Imported else found
        top, scope = scope, scope.parent
    found = BUILTINS.get(name) or _from_stars(run, top, name)
    if found is None:
        found = External(CONVENTIONAL[name]) if name in CONVENTIONAL else opaque(name)
        top.names[name] = found
        run.imported.add(name)
    return found


def _from_stars(run: Run, scope: Scope, name: str, depth: int = 0, seen: set[str] | None = None) -> Value | None:
    seen = set() if seen is None else seen
    for star in reversed(scope.stars):
        if isinstance(star, External) and exports(star.path, name):
            return External(f"{star.path}.{name}")
        inner = (
            scope_of(run, star)
            if isinstance(star, Module) and depth < MAX_IMPORT_DEPTH and star.path not in seen
            else None
        )
        if inner is not None and isinstance(star, Module):
            seen.add(star.path)
            if name in inner.names:
                return member(run, star, name, depth + 1)
            if (found := _from_stars(run, inner, name, depth + 1, seen)) is not None:
                return found
    return None


def bind(run: Run, name: str, value: Value) -> None:
    scope = run.scope
    if name in scope.outer_names:
        while scope.parent is not None and (scope is run.scope or name not in scope.names):
            scope = scope.parent
    run.write(scope.names, name, value)


def scope_of(run: Run, module: Module) -> Scope | None:
    path = run.project.file_of(module.path)
    if path is None:
        return None
    if path not in run.modules:
        try:
            source = run.project.source(path)
        except UnreadableError:
            return None
        scope = run.modules[path] = Scope(path, {"__name__": Const(module.path)})
        saved = run.scope, run.guards, run.loops, run.journal, run.stack, run.variants, run.statement
        run.scope, run.guards, run.loops, run.journal, run.stack, run.variants = scope, [], [], None, [], 1
        try:
            run.engine.execute(run, source.tree.body)
        finally:
            run.scope, run.guards, run.loops, run.journal, run.stack, run.variants, run.statement = saved
    return run.modules[path]


def member(run: Run, module: Module, name: str, depth: int = 0) -> Value:
    scope = scope_of(run, module)
    found = scope.names.get(name) if scope is not None else None
    if isinstance(found, Imported):
        looped = depth >= MAX_IMPORT_DEPTH or found.module.path == module.path
        found = None if looped else member(run, found.module, found.name, depth + 1)
    if found is None and run.project.exists(f"{module.path}/{name}"):
        return Module(f"{module.path}/{name}")
    if found is None and scope is not None:
        found = _from_stars(run, scope, name, depth + 1)
    return found or External(f"{module.path.rpartition('/')[2]}.{name}")


def _module(run: Run, dotted: str, level: int) -> Value:
    # Well-known libraries are read from their tables, even when their source is among the files.
    known = level == 0 and dotted.partition(".")[0] in KNOWN_PACKAGES
    stem = run.project.find(run.scope.file, dotted, level)
    if stem is not None and (not known or (stem + ".py" in run.project.texts and "." not in dotted)):
        return Module(stem)
    return External(dotted or "package")


def _register(run: Run, module: Module, name: str) -> None:
    """A module is followed when it is first used, unless importing it may add its functions or classes to a list."""
    path = run.project.file_of(module.path)
    if path is None or path in run.modules or (run.allowance.is_thrifty and run.source.text.count(name) > 1):
        return
    if path.endswith("/__init__.py") or REGISTERS.search(run.project.texts[path]):
        scope_of(run, module)


def import_names(run: Run, node: ast.Import) -> None:
    for alias in node.names:
        dotted = alias.name if alias.asname else alias.name.partition(".")[0]
        bind(run, alias.asname or dotted, _module(run, dotted, 0))
        if isinstance(module := _module(run, alias.name, 0), Module):
            _register(run, module, alias.asname or alias.name)


def import_from(run: Run, node: ast.ImportFrom) -> None:
    module = _module(run, node.module or "", node.level)
    for alias in node.names:
        if alias.name == "*":
            run.scope.stars += (module,)
        elif isinstance(module, Module):
            bind(run, alias.asname or alias.name, Imported(module, alias.name))
            _register(run, Module(f"{module.path}/{alias.name}"), alias.asname or alias.name)
            if not run.allowance.is_thrifty:
                _register(run, module, "")
        elif isinstance(module, External):
            bind(run, alias.asname or alias.name, External(f"{module.path}.{alias.name}"))
