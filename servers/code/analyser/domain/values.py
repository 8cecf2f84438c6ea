"""The values that the interpreter computes with."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

from holdwater.servers.code.analyser.domain.bits import Bits
from holdwater.servers.code.analyser.domain.kinds import Decision, Kind
from holdwater.servers.code.analyser.domain.linear import ONE, Lin
from holdwater.servers.code.analyser.domain.timing import Cause, Reads, Rows, Site, merge


class Trait(Bits):
    NONE = 0
    # These pass on to whatever is computed from a value.
    WIDE = 1 << 0  # one column per asset or feature
    SIGNAL = 1 << 1  # came through a test, sign, rank or forecast, as positions do
    SCORE = 1 << 2  # a measure of a strategy's or model's performance
    SWEPT = 1 << 3  # one of several variants
    MODELLED = 1 << 4
    TIMED = 1 << 5  # known to run along time
    GAPPY = 1 << 6  # has holes by construction, such as after a join
    PARTIAL = 1 << 7  # blanked outside some time of day
    TRANSPOSED = 1 << 8
    LEVELLED = 1 << 16  # made from the open or a level, whichever a resting order would get
    ORDERED = 1 << 18  # the code shifted it or ran a window along it, so its rows are bars, and not names
    RISK = 1 << 19  # made from a trailing measure of how much prices vary
    DRAWN = 1 << 20  # made from an array of random numbers, in a function that nothing calls
    INHERITED = (1 << 9) - 1 | LEVELLED | ORDERED | RISK | DRAWN
    # These do not.
    ARRAY = 1 << 9  # lines up by position, not by label
    OPAQUE = 1 << 10  # handed in from outside: it may be a table, a column or a number
    PICKED = 1 << 11  # its labels were chosen by its values
    QUANTITY = 1 << 12  # volume, or a multiple of it
    SIZED = 1 << 13  # an array of filler, waiting to be written to
    FILLED = 1 << 14  # filled forward, so only its first rows can be empty
    STACKED = 1 << 15  # a frame sorted by name, so that each name's whole history comes before the next name's
    INTERLEAVED = 1 << 17  # sorted by date and then by name, so that the row above is another name's


UNKNOWN_KEY = "{?}"  # a key or a column name that is not known
MAX_TEXT = 20_000
SPELLED = "="  # starts the `name` of a value that stands for a known string
_SAME: Any = object()


class Form(StrEnum):
    """Stands as the `name` of a value that is no column of the user's."""

    PICKED_ROWS = "<picked rows>"  # the numbers of the rows that a test picked
    SORTED_ROWS = "<sorted rows>"  # the numbers of the rows, in order of their values
    ROWS_AFTER = "<rows after>"  # for each date, the number of the row after it
    ROWS_BEFORE = "<rows before>"
    ANY_ROWS = "<any rows>"
    LIST = "<list>"  # a column made into a Python list
    TEXT = "<text>"  # dates as text
    RUN_NUMBERS = "<run numbers>"  # a running count of signals, which numbers the stretches between them
    MAGNITUDE = "<magnitude>"  # a return without its sign
    DEMEANED = "<demeaned>"  # one bar's return, less a figure of the bars before it
    AMOUNT = "<amount>"  # a quantity times one bar's price
    GROWTH = "<growth>"  # one plus a return
    SANITY = "<sanity>"  # a price set against zero, which only asks whether there is one
    SPREAD = "<spread>"  # one standard deviation or variance
    DURATION = "<duration>"
    EXTREME = "<extreme>"  # the highest or lowest price of a window, or its place
    TO_THE_HIGH = "<to the high>"  # a return that ends at a bar's high
    FROM_A_LEVEL = "<from a level>"  # the close against the extreme of earlier bars
    BEGUN = "<begun>"  # the slow bars that have begun by a fast bar's time
    TRAILED = "<trailed>"  # a stop that this bar's close may have moved
    NEXT_ROW = "<next row>"  # the number of the first stored row on or after one date
    SETTING = "<setting>"  # a number from outside the code
    RECORDS = "<records>"  # the rows of a CSV reader


ROW_NUMBER_FORMS = (Form.PICKED_ROWS, Form.ROWS_AFTER, Form.ROWS_BEFORE, Form.ANY_ROWS)


class Via(Enum):
    """How a table is indexed."""

    BRACKETS = auto()
    LABEL = auto()  # `loc`
    POSITION = auto()  # `iloc`


class Value:
    __slots__ = ()


@dataclass(slots=True, eq=False)
class Const(Value):
    value: Any


class Data(Value):
    """A column, a block of columns or (without rows) a single figure. Never changed in place."""

    __slots__ = ("decisions", "filled_from", "flags", "kind", "lin", "name", "reads", "rows")

    def __init__(
        self,
        reads: Reads = (),
        rows: Rows | None = None,
        kind: Kind = None,
        flags: Trait = Trait.NONE,
        lin: Lin | None = None,
        decisions: tuple[Decision, ...] = (),
        name: str = "",
        filled_from: Lin | None = None,
    ) -> None:
        self.filled_from = filled_from  # the first row that holds a value, if that is known
        self.reads, self.rows, self.kind, self.flags = reads, rows, kind, flags
        self.lin, self.decisions, self.name = lin, decisions, name

    def but(
        self,
        *,
        reads: Reads = _SAME,
        rows: Rows | None = _SAME,
        kind: Kind = _SAME,
        flags: Trait = _SAME,
        lin: Lin | None = _SAME,
        decisions: tuple[Decision, ...] = _SAME,
        name: str = _SAME,
        filled_from: Lin | None = _SAME,
    ) -> Data:
        return Data(
            self.reads if reads is _SAME else reads,
            self.rows if rows is _SAME else rows,
            self.kind if kind is _SAME else kind,
            self.flags if flags is _SAME else flags,
            self.lin if lin is _SAME else lin,
            self.decisions if decisions is _SAME else decisions,
            self.name if name is _SAME else name,
            self.filled_from if filled_from is _SAME else filled_from,
        )

    @property
    def spelled(self) -> str:
        """The string that the value stands for, such as a column's name that a test chose."""
        return self.name[1:] if self.name.startswith(SPELLED) else ""

    def unflagged(self, off: Trait) -> Data:
        return Data(
            self.reads, self.rows, self.kind, self.flags & ~off, self.lin, self.decisions, self.name, self.filled_from
        )

    def flagged(self, on: Trait, off: Trait = Trait.NONE) -> Data:
        return Data(
            self.reads,
            self.rows,
            self.kind,
            self.flags & ~off | on,
            self.lin,
            self.decisions,
            self.name,
            self.filled_from,
        )

    def __repr__(self) -> str:
        reads = [(read.at, read.phase, read.source, read.hazard) for read in self.reads]
        return f"Data({reads}, rows={self.rows and self.rows[:2]}, {self.kind}, flags={self.flags}, lin={self.lin})"


class Count(Data):
    """One of several whole numbers, from branches that could not be told apart."""

    __slots__ = ("least", "most")

    def __init__(self, least: int, most: int) -> None:
        super().__init__()
        self.least, self.most = least, most


@dataclass(slots=True, eq=False)
class Frame(Value):
    """Named columns, with `rest` standing for those that the code has not named. Without rows it is one record."""

    cols: dict[str, Data]
    rest: Data | None
    rows: Rows | None
    flags: Trait = Trait.NONE


@dataclass(slots=True, eq=False)
class Loop:
    """A loop over bars. Its body is followed for consecutive bars `k`, `k + 1`, and so on."""

    cursor: str
    first: Lin
    stop: Lin | None
    now: Lin
    tick: int = field(default=0, kw_only=True)
    step: Lin = ONE
    guards: int = 0  # how many tests the loop as a whole runs under
    sums: dict[str, Site] = field(default_factory=dict)  # variables that add up every pass
    tested: bool = False  # the body compares the counter with something, so its first passes may be skipped
    dated: Data | None = None  # the dates from which it first took its present moment
    skips: bool = False  # the body has made a test that reads no data, so it may act only on some dates
    tallies: dict[Map, Site] = field(default_factory=dict)  # tables that add up outcomes by some state
    grown: list[Seq | Map] = field(default_factory=list)


@dataclass(eq=False)
class Seq(Value):
    """A list, tuple or set."""

    items: tuple[Value, ...] = ()
    fields: tuple[str, ...] = ()
    born: int = 0  # the loop pass that made it
    loose: bool = False  # the items are only samples of what it may hold
    count: int | None = None  # how many items the samples stand for
    timeline: Data | Frame | None = None  # what a bar loop has appended
    filler: Lin | None = None  # its length, if it is one constant repeated
    ranked: Data | None = None  # the scores that it is sorted by
    folds: tuple[Value, Loop] | None = None  # the range of rows that each pass of a loop appended
    fresh: tuple[Value, ...] = ()  # the records that a running bar loop has added and not taken out again
    is_tuple: bool = False  # written as one, so as an index it picks rows and columns
    chosen: Reads = ()  # the bars' tests that it was made or added to under

    @staticmethod
    def of(items: Iterable[Value], exact: bool = True) -> Seq:
        return Seq(tuple(items), loose=not exact)

    @property
    def exact(self) -> bool:
        return not (self.loose or self.timeline or self.filler or self.ranked or self.folds)

    def holding(self, items: Iterable[Value]) -> Seq:
        made = self.copy()
        made.items, made.fields, made.is_tuple = tuple(items), self.fields, self.is_tuple
        return made

    def copy(self, born: int = 0) -> Seq:
        made = Seq(self.items, (), born, self.loose, self.count, self.timeline, self.filler, self.ranked, self.folds)
        made.chosen = self.chosen
        return made


@dataclass(eq=False)
class Map(Value):
    """A dictionary. `keys` holds the value of each key that is not a plain constant."""

    entries: dict[Hashable, Value]
    keys: dict[Hashable, Value] = field(default_factory=dict)
    born: int = 0
    loose: bool = False  # it may have other keys
    timeline: Data | Frame | None = None  # what a bar loop has stored by date
    factory: Value | None = None  # what a `defaultdict` calls for a key that it lacks
    chosen: Reads = ()  # the bars' tests that it was made or added to under

    @property
    def exact(self) -> bool:
        return not self.loose and self.timeline is None and self.factory is None

    def key(self, key: Hashable) -> Value:
        return self.keys.get(key) or Const(key)

    def holding(self, entries: dict[Hashable, Value]) -> Map:
        return Map(entries, dict(self.keys), 0, self.loose, self.timeline, self.factory, self.chosen)

    def united(self, other: Map, entries: dict[Hashable, Value]) -> Map:
        factory = self.factory if other.factory is None else other.factory
        loose, timeline = self.loose or other.loose, other.timeline or self.timeline
        return Map(entries, self.keys | other.keys, 0, loose, timeline, factory, merge(self.chosen, other.chosen))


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
    aliases: tuple[dict[str, Value], ...] = ()  # names for one array, each with what it held when they were joined


class Style(Enum):
    STATIC = auto()
    CLASS = auto()
    PROPERTY = auto()


@dataclass(slots=True, eq=False)
class Function(Value):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    style: Style | None = None
    owner: Class | None = None
    wrapped: Function | None = None  # what this stands for, if it is a decorator's wrapper
    options: dict[str, Value] | None = None  # the defaults that a command line gives its parameters
    attrs: dict[str, Value] = field(default_factory=dict)
    chosen: Reads = ()  # what a bar's test read to pick this one among others

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")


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
    subclasses: list[Class] = field(default_factory=list)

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
    chosen: Reads = ()  # the bars' tests that it was made under


def attributes_of(instance: Instance) -> Map:
    """Its `__dict__`, through which it can be changed."""
    shared: dict[Any, Value] = instance.attrs
    return Map(shared, loose=True)


@dataclass(slots=True, eq=False)
class OneOf(Value):
    """Functions, classes or objects, any of which it may be. The most recent is last."""

    options: tuple[Value, ...]


@dataclass(slots=True, eq=False)
class Module(Value):
    """One of the project's own modules or packages."""

    path: str


@dataclass(slots=True, eq=False)
class External(Value):
    """Something imported from outside the project, by its dotted name."""

    path: str


class Handle(Value):
    """A library's object, such as a rolling window or an estimator. Each has its type beside its table."""

    data: Value | None = None  # what it stands for, where it is used as a value

    def causes(self) -> Iterable[Cause]:
        """What will make its results read other rows, besides its data."""
        return ()


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)
UNKNOWN = Data()
