"""Everything that one analysis of one program keeps while it runs."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol

from holdwater.servers.code.analyser.domain.allowance import Allowance
from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.flow import as_data, constant, number
from holdwater.servers.code.analyser.domain.handles import Model
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Guard
from holdwater.servers.code.analyser.domain.linear import WIDTH, Lin
from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.domain.timing import Cause, Phase, Rows, Site
from holdwater.servers.code.analyser.domain.values import (
    Class,
    Const,
    Count,
    Data,
    Function,
    Handle,
    Loop,
    Map,
    Scope,
    Seq,
    Value,
)

ABSENT: Any = object()
Journal = list[tuple[dict[Any, Any], Hashable, Any]]


class Ending(IntEnum):
    """How a block ends, mildest first."""

    NORMAL = 0
    CONTINUE = 1
    BREAK = 2
    RETURN = 3
    RAISE = 4


NORMAL, CONTINUE, BREAK, RETURN, RAISE = Ending.NORMAL, Ending.CONTINUE, Ending.BREAK, Ending.RETURN, Ending.RAISE


class OutOfBudgetError(Exception):
    """The code takes more steps to follow than one entry point is allowed."""


@dataclass(slots=True)
class Activation:
    """One call of one of the project's functions."""

    function: Function | None
    guards: int
    loops: int
    returns: list[Value] = field(default_factory=list)
    yields: list[Value] = field(default_factory=list)
    written: dict[Value, Value] = field(default_factory=dict)  # arrays changed in place, and what each became
    generates: bool = False
    per_bar: dict[ast.AST, tuple[Value, Lin]] = field(default_factory=dict)  # each yield's first item, and its pass
    seeds: int = 0  # items that it yields before its bar loop
    delegate: Value | None = None  # bars that it yields from
    cursor: Loop | None = None  # the bar loop that it yields from


class Interpreter(Protocol):
    """What the lower layers may ask of the engine."""

    def invoke(self, run: Run, callee: Value, args: list[Value], kwargs: dict[str, Value], node: ast.AST) -> Value: ...

    def evaluate(self, run: Run, node: ast.expr) -> Value: ...

    def execute(self, run: Run, block: list[ast.stmt]) -> Ending: ...

    def assign(self, run: Run, target: ast.expr, value: Value) -> None: ...

    def collect(self, run: Run, bars: Any, into: Seq, site: Site) -> None: ...


@dataclass(slots=True, eq=False)
class Run:
    project: Project
    path: str  # of the file under review
    scope: Scope
    engine: Interpreter
    allowance: Allowance
    facts: Facts = field(default_factory=Facts)
    steps: int = 0
    steps_abroad: int = 0  # left for functions in other files
    steps_again: int = 0  # left for the later passes of costly loops
    modules: dict[str, Scope] = field(default_factory=dict)
    stack: list[Activation] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    journal: Journal | None = None
    statement: ast.AST | None = None
    serial: int = 0
    tick: int = 0
    skipped_arm: bool = False
    chooses: bool = False  # the best of some scores was taken
    generators: int = 0  # how many have been called
    sampling: bool = False  # an enclosing loop has more passes than are followed
    repeats: int = 0  # how many loops over known items enclose the code
    variants: int = 1  # how many variants the enclosing loops try
    uncalled: Function | None = None  # the uncalled function being followed
    callback: Phase | None = None  # inside an engine's per-bar callback: the phase at which orders are decided
    bases: dict[tuple[int, int], tuple[object, int]] = field(default_factory=dict)  # with the maker, to keep it alive
    lengths: dict[Lin, Rows] = field(default_factory=dict)
    called: set[Site] = field(default_factory=set)
    driven: set[Class] = field(default_factory=set)
    outcome_names: set[str] = field(default_factory=set)  # columns that hold later values
    models: dict[object, Model] = field(default_factory=dict)  # unknown objects that are used as estimators
    offsets: set[Value] = field(default_factory=set)  # constants that were tested, or that moved or picked rows
    imported: set[str] = field(default_factory=set)  # the names of unknown objects that no caller supplied
    saved: dict[str, Value] = field(default_factory=dict)  # what was written to files, tables and text, by name
    sources: set[str] = field(default_factory=set)  # the files and tables that were read
    scripts: set[str] = field(default_factory=set)  # other scripts that were followed for what they save
    scripts_wanted: set[str] = field(default_factory=set)  # those, and any that were passed over
    steps_in_scripts: int = 0
    defined: dict[ast.AST, Function | Class] = field(default_factory=dict)  # in the file under review, at any depth
    handed_on: list[tuple[Function, Value]] = field(default_factory=list)  # results inside an uncalled function

    @property
    def source(self) -> Source:
        return self.project.source(self.scope.file)

    def site(self, node: ast.AST) -> Site:
        return Site(self.scope.file, node)

    def fresh(self, role: str) -> Lin:
        self.serial += 1
        return Lin.symbol(f"{role}{'n' if role == WIDTH else ''}{self.serial}")

    def new_base(self) -> int:
        self.serial += 1
        return self.serial

    def base_for(self, maker: object, part: int) -> int:
        """The same for the same maker. Bases are ordered, so an address would let results vary from run to run."""
        if (id(maker), part) not in self.bases:
            self.bases[id(maker), part] = maker, self.new_base()
        return self.bases[id(maker), part][1]

    def give_up(self, site: Site, why: str) -> None:
        """A limit was reached, or the code cannot be read. The check then cannot pass."""
        self.facts.unfollowed.setdefault(site, why)

    def put_off(self, site: Site, why: str) -> None:
        """Not followed, but only to save work."""
        self.give_up(site, why)
        self.facts.put_off.add(site)

    def note_sweep(self, site: Site, count: int | None = None) -> None:
        count = count or self.variants
        if count > 1:
            self.facts.sweeps[site] = max(self.facts.sweeps.get(site, 0), count)

    def write(self, where: dict[Any, Any], key: Hashable, value: Any) -> None:
        """Every change to a name, attribute, column or item, so that a branch can be undone."""
        if self.journal is not None:
            self.journal.append((where, key, where.get(key, ABSENT)))
        if value is ABSENT:
            where.pop(key, None)
        else:
            where[key] = value

    def change(self, target: Seq | Map | Handle, **fields: object) -> None:
        """Set an object's fields, so that a branch can be undone."""
        for name, value in fields.items():
            self.write(vars(target), name, value)

    def note_offset(self, value: Value | None) -> None:
        if type(value) is Const:
            self.offsets.add(value)

    def size(self, value: Value | None, default: float = 1) -> Lin:
        """A window or horizon. One that is unknown is some positive number."""
        if value is None or (isinstance(value, Const) and value.value is None):
            return Lin(default)
        return number(value) or self.fresh(WIDTH)

    def lag(self, value: Value | None) -> Lin:
        """The periods of a shift. Of several that it may be, the one that looks back least."""
        self.note_offset(value)
        return Lin(value.least) if isinstance(value, Count) and value.least <= 0 else self.size(value)


@dataclass(slots=True)
class Call:
    """A call into a library. For a method, `args` does not include the receiver."""

    run: Run
    name: str
    args: list[Value]
    kwargs: dict[str, Value]
    site: Site

    def arg(self, position: int | None, *names: str) -> Value | None:
        if position is not None and position < len(self.args):
            found: Value | None = self.args[position]
        else:
            found = next((self.kwargs[name] for name in names if name in self.kwargs), None)
        return None if isinstance(found, Const) and found.value is None else found

    def option(self, position: int | None, name: str, default: object = None) -> object:
        """A constant argument: `default` if it is not given, and `ABSENT` if its value is unknown."""
        found = self.arg(position, name)
        return default if found is None else constant(found, ABSENT)

    def data(self, position: int | None, *names: str) -> Data:
        return as_data(self.arg(position, *names))

    def operands(self) -> list[Data]:
        return [as_data(value) for value in (*self.args, *self.kwargs.values()) if not isinstance(value, Const)]

    def cause(
        self, hazard: Hazard, text: str, *, weak: bool = False, tag: Tag | None = None, origin: str = ""
    ) -> Cause:
        return Cause(hazard, self.site, text, weak, tag, origin)

    def apply(self, function: Value, *args: Value, **kwargs: Value) -> Value:
        return self.run.engine.invoke(self.run, function, list(args), kwargs, self.site.node)

    def like(self, name: str, args: list[Value], kwargs: dict[str, Value] | None = None) -> Call:
        return Call(self.run, name, args, self.kwargs if kwargs is None else kwargs, self.site)
