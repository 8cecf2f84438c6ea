"""What one run sends back. Arrays travel as the bytes of float64, and dates as int64 nanoseconds since 1970."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

# A line of the project: its file (`path#cell` in a notebook) and its number.
Line = tuple[str, int]
TOO_MANY_VALUES = "too many values to record"


@dataclass
class Site:
    """A statement or an operation in the project's code. See `instrument`, and `symbols` for reads and writes."""

    number: int
    kind: str
    file: str
    cell: int | None
    line: int
    end: int
    function: int
    controls: list[int]
    text: str = ""
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    column: str | None = None
    column_lines: dict[str, int] = field(default_factory=dict)
    takes_end: bool = False
    is_tried: bool = False
    # Of a statement that fits a model: what its labels read, and what the rest of the call does.
    fitted_to: list[str] = field(default_factory=list)
    fitted_on: list[str] = field(default_factory=list)
    shuffles: bool = False
    saves: bool = False
    statement: int = -1
    sides: list[list[str]] = field(default_factory=list)
    side_texts: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.file if self.cell is None else f"{self.file}#{self.cell}"


@dataclass
class Snapshot:
    """A value: its numeric columns if it is shaped like a table, otherwise a digest and a short text."""

    columns: dict[str, bytes] = field(default_factory=dict)
    dates: bytes | None = None
    digest: int | None = None
    text: str = ""

    @property
    def is_dated(self) -> bool:
        return self.dates is not None


@dataclass
class Statement:
    """`started`, `ended` and `clocks` count the statements run so far. A step is a clock, a digest and a number."""

    started: int
    ended: int = 0
    count: int = 0
    held_since: int = 0
    snapshots: list[Snapshot] = field(default_factory=list)
    clocks: list[int] = field(default_factory=list)
    steps: list[tuple[int, int | None, float | None]] = field(default_factory=list)
    # Each value that it gave to a running balance.
    balances: list[float] = field(default_factory=list)


@dataclass
class Pairing:
    """Both sides of a product or a selection of arrays, with one item in each list for each evaluation."""

    site: int
    kind: str
    started: int
    ended: int = 0
    size: int = 0
    left: list[bytes] = field(default_factory=list)
    right: list[bytes] = field(default_factory=list)
    shapes: list[tuple[int, int]] = field(default_factory=list)
    dates: list[bytes | None] = field(default_factory=list)


class Order(NamedTuple):
    time: int
    at_open: bool
    text: str
    line: Line | None


class Bars(NamedTuple):
    times: bytes
    opens: bytes
    closes: bytes


@dataclass
class EngineRun:
    """One run of a backtesting engine. `lines` led to it, innermost first."""

    engine: str
    lines: list[Line]
    started: int
    orders: list[Order] = field(default_factory=list)
    equity: list[tuple[int, float]] = field(default_factory=list)
    bars: Bars | None = None
    # How many different strategies it ran side by side.
    variants: int = 1
    feeds: int = 1
    # What it held after each bar: a number of units and then their close, for each open position in turn.
    held: list[float] = field(default_factory=list)


@dataclass
class Opened:
    """A file as it was when the script read it. Without `lines`, native code read it and the reader is not known."""

    path: str
    sha256: str
    size: int
    lines: list[Line] = field(default_factory=list)
    # The project first asked whether it exists, as it would of a cache.
    was_checked: bool = False


@dataclass
class Download:
    """A series that a data library was asked for. `path` holds the rows that it was given.

    `asked` holds the ranges wanted and `uncovered` those in which a stored series has no row, in epoch seconds.
    """

    name: str
    library: str
    origin: Literal["generated", "stored", "live"]
    path: str
    lines: list[Line]
    rows: int
    asked: list[tuple[float, float]]
    uncovered: list[tuple[float, float]]


@dataclass(frozen=True)
class Refusal:
    kind: Literal["network call", "subprocess", "write"]
    target: str
    line: Line | None


@dataclass(frozen=True)
class Failure:
    """An exception, or without a `type`, why the process sent nothing."""

    message: str
    type: str = ""
    line: Line | None = None


@dataclass
class Answers:
    """What a probed function gave: dated rows, or a text for each as-of date."""

    table: Snapshot | None = None
    texts: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class Tables:
    """A binary file's tables, each a list of (name, kind, values). `opaque` names what else it holds."""

    tables: dict[str, list[tuple[str, str, Any]]] = field(default_factory=dict)
    opaque: str = ""


@dataclass(eq=False)
class Record:
    failure: Failure | None = None
    seconds: float = 0.0

    # What the run touched
    code: dict[str, Opened] = field(default_factory=dict)
    opened: dict[str, Opened] = field(default_factory=dict)
    downloads: list[Download] = field(default_factory=list)
    # What the stand-ins made up besides prices, such as a trading calendar.
    invented: list[str] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    # Files too large to copy beforehand, which native code then read: the run must be repeated with them.
    wanted: list[str] = field(default_factory=list)
    # What could not be recorded, by site (-1 for the run as a whole).
    caps: dict[int, str] = field(default_factory=dict)
    # The kernel would have stopped a write outside the private copy.
    was_confined: bool = False
    stood_in: list[str] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)

    # What it showed
    output: str = ""
    shown: dict[int, list[int | None]] = field(default_factory=dict)
    # One digest for a line that rounds or formats too many figures to list.
    totals: dict[int, int | None] = field(default_factory=dict)
    tried_to_write: list[str] = field(default_factory=list)
    written: dict[str, int] = field(default_factory=dict)
    answers: Answers | None = None
    tables: Tables | None = None
    reply: str = ""

    # What its lines computed
    sites: list[Site] = field(default_factory=list)
    statements: dict[int, Statement] = field(default_factory=dict)
    calls: list[tuple[int, Line]] = field(default_factory=list)
    # The line that wrote a file, and one that read it back.
    handoffs: list[tuple[Line, Line]] = field(default_factory=list)
    products: dict[str, Pairing] = field(default_factory=dict)
    scalars: dict[int, bytes] = field(default_factory=dict)
    started: dict[int, int] = field(default_factory=dict)
    choices: dict[int, list[tuple[int, str] | None]] = field(default_factory=dict)
    books: list[EngineRun] = field(default_factory=list)
    # Every part of the lines that a test is aimed at, by line and place in it. None where there were too many.
    aimed: dict[tuple[Line, int], list[Snapshot] | None] = field(default_factory=dict)
