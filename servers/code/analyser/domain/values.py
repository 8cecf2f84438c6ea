"""The values that the interpreter computes with."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from holdwater.servers.code.analyser.domain.kinds import Bet, Kind
from holdwater.servers.code.analyser.domain.linear import Lin
from holdwater.servers.code.analyser.domain.timing import Reads, Rows

# Flags that pass on to whatever is computed from a value.
WIDE = 1  # one column per asset or feature
STANCE = 2  # came through a test, sign, rank or forecast, as positions do
SCORE = 4  # a measure of a strategy's or model's performance
SWEPT = 8  # one of several variants
MODELLED = 16
TIMED = 32  # known to run along time
GAPPY = 64  # has holes by construction, such as after a join
PARTIAL = 128  # blanked outside some time of day
TRANSPOSED = 256
INHERITED = 511
# Flags that do not.
ARRAY = 512  # lines up by position, not by label
OPAQUE = 1024  # handed in from outside: it may be a table, a column or a number
PICKED = 2048  # its labels were chosen by its values
QUANTITY = 4096  # volume, or a multiple of it
FILLED = 16384  # filled forward, so only its first rows can be empty
STACKED = 32768  # a frame sorted by name, so that each name's whole history comes before the next name's
SIZED = 8192  # an array of filler, waiting to be written to

# Names of arrays of row numbers: rows that a test picked, the row after or before each date, and any row at all.
POSITIONS = ("positions", "following", "preceding", "nearest")

_SAME: Any = object()


class Value:
    __slots__ = ()


@dataclass(slots=True, eq=False)
class Const(Value):
    value: Any


class Data(Value):
    """A column, a block of columns or (without rows) a single figure. Never changed in place."""

    __slots__ = ("bets", "flags", "kind", "lin", "name", "reads", "rows")

    def __init__(
        self,
        reads: Reads = (),
        rows: Rows | None = None,
        kind: Kind = None,
        flags: int = 0,
        lin: Lin | None = None,
        bets: tuple[Bet, ...] = (),
        name: str = "",
    ) -> None:
        self.reads, self.rows, self.kind, self.flags = reads, rows, kind, flags
        self.lin, self.bets, self.name = lin, bets, name

    def but(
        self,
        *,
        reads: Reads = _SAME,
        rows: Rows | None = _SAME,
        kind: Kind = _SAME,
        flags: int = _SAME,
        lin: Lin | None = _SAME,
        bets: tuple[Bet, ...] = _SAME,
        name: str = _SAME,
    ) -> Data:
        return Data(
            self.reads if reads is _SAME else reads,
            self.rows if rows is _SAME else rows,
            self.kind if kind is _SAME else kind,
            self.flags if flags is _SAME else flags,
            self.lin if lin is _SAME else lin,
            self.bets if bets is _SAME else bets,
            self.name if name is _SAME else name,
        )

    def flagged(self, on: int, off: int = 0) -> Data:
        return Data(self.reads, self.rows, self.kind, self.flags & ~off | on, self.lin, self.bets, self.name)

    def __repr__(self) -> str:
        reads = [(read.at, read.phase, read.source, read.rule) for read in self.reads]
        return f"Data({reads}, rows={self.rows and self.rows[:2]}, {self.kind}, flags={self.flags}, lin={self.lin})"


@dataclass(slots=True, eq=False)
class Frame(Value):
    """Named columns, with `rest` standing for those that the code has not named. Without rows it is one record."""

    cols: dict[str, Data]
    rest: Data | None
    rows: Rows | None
    flags: int = 0


@dataclass(slots=True, eq=False)
class Seq(Value):
    """A list, tuple or set. `state` holds its `items`, and its `timeline` once a bar loop has appended to it."""

    state: dict[str, Any]
    fields: tuple[str, ...] = ()
    born: int = 0  # the loop pass that made it

    @staticmethod
    def of(items: Any, exact: bool = True) -> Seq:
        return Seq({"items": tuple(items)} if exact else {"items": tuple(items), "loose": True})

    @property
    def items(self) -> tuple[Value, ...]:
        items: tuple[Value, ...] = self.state["items"]
        return items

    @property
    def exact(self) -> bool:
        """False if the items are only samples of what it may hold."""
        return len(self.state) == 1

    @property
    def timeline(self) -> Data | Frame | None:
        return self.state.get("timeline")


@dataclass(slots=True, eq=False)
class Map(Value):
    """A dictionary. `keys` holds the value of each key that is not a plain constant."""

    entries: dict[Hashable, Value]
    keys: dict[Hashable, Value] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    born: int = 0

    @property
    def timeline(self) -> Data | Frame | None:
        return self.state.get("timeline")

    def key(self, key: Hashable) -> Value:
        return self.keys.get(key) or Const(key)


@dataclass(slots=True, eq=False)
class Slice(Value):
    lo: Value | None
    hi: Value | None
    step: Value | None = None


@dataclass(slots=True, eq=False)
class Scope:
    file: str
    names: dict[str, Value]
    parent: Scope | None = None
    outer_names: frozenset[str] = frozenset()
    stars: tuple[Value, ...] = ()
    owner: Class | None = None


@dataclass(slots=True, eq=False)
class Function(Value):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    style: str = ""  # staticmethod, classmethod or property
    owner: Class | None = None
    wrapped: Function | None = None  # what this stands for, if it is a decorator's wrapper

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")

    @property
    def title(self) -> str:
        return f"{self.owner.node.name} {self.name}" if self.owner else self.name


@dataclass(slots=True, eq=False)
class Partial(Value):
    """A function with some arguments given, such as a bound method."""

    function: Value
    args: tuple[Value, ...]
    kwargs: dict[str, Value] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Class(Value):
    node: ast.ClassDef
    bases: list[Value]
    names: dict[str, Value]

    ancestors: list[Class] = field(init=False)

    def __post_init__(self) -> None:
        inherited = (each for base in self.bases if isinstance(base, Class) for each in base.lineage())
        self.ancestors = list(dict.fromkeys(inherited))

    def lineage(self) -> list[Class]:
        return [self, *self.ancestors]

    def find(self, name: str) -> Value | None:
        if name in self.names:
            return self.names[name]
        return next((each.names[name] for each in self.lineage() if name in each.names), None)

    def external_bases(self) -> list[str]:
        return [base.path for each in self.lineage() for base in each.bases if isinstance(base, External)]


@dataclass(slots=True, eq=False)
class Instance(Value):
    of: Class | None
    attrs: dict[str, Value]


@dataclass(slots=True, eq=False)
class Module(Value):
    """One of the project's own modules or packages."""

    path: str


@dataclass(slots=True, eq=False)
class External(Value):
    """Something imported from outside the project, by its dotted name."""

    path: str


@dataclass(slots=True, eq=False)
class Handle(Value):
    """A library's object, such as a rolling window, a group-by or an estimator. Its table reads `state`."""

    tag: str
    state: dict[str, Any]


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)
UNKNOWN = Data()
