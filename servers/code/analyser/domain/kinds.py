"""What a value is, judged by how it was computed."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.linear import ROW, Lin
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, Cause, Face, Phase, Reads, Rows, Site


class Price(NamedTuple):
    """A level that could be traded, at one moment."""

    at: Lin = ROW
    phase: Phase = CLOSE
    tick: int = 0  # the loop pass that looked it up
    scaled: bool = False


class Change(NamedTuple):
    """A return or a profit. `start` is None for a trade that was opened in an earlier pass of a loop."""

    start: Lin | None
    phase: Phase = CLOSE
    end: Lin = ROW
    sign: int = 1
    earned: bool = False  # already multiplied by a position
    scaled: bool = False
    tick: int = 0

    @property
    def is_trailing(self) -> bool:
        """Over several bars, none of them later than its own row."""
        return self.start is not None and (self.end - self.start).exceeds(1) and not self.end.exceeds(ROW)


class Tail(IntEnum):
    """What a test of a return against a floor below zero keeps."""

    ONLY_LOSSES = -1
    NEITHER = 0
    WITHOUT_LOSSES = 1


class Outcome(NamedTuple):
    """The direction or class of a return."""

    of: Change
    tail: Tail = Tail.NEITHER
    is_a_mask: bool = False  # a bare yes or no, as against a sign or a side


class Touch(NamedTuple):
    """A test of a bar's high or low against a level."""

    level: Price | None
    is_late: bool = False  # the level is made from that bar's own close


class Unit(Enum):
    STAMP = auto()
    PERIOD = auto()
    YEAR = auto()
    CYCLE = auto()  # such as the day of the week
    REPORT = auto()  # the period that a figure is about


class Clock(NamedTuple):
    """Dates."""

    unit: Unit = Unit.STAMP
    lag: Lin = Lin(0)
    period: str = ""
    steps: int = 0  # whole periods that were added
    face: Face | None = None


class Span(NamedTuple):
    """A mask, or an array of positions, that picks a range of rows. None is open-ended."""

    lo: Lin | None
    hi: Lin | None
    shuffled: Cause | None = None
    positions: bool = False
    picked: Reads = ()  # what picks among the rows of the range


class Label(Enum):
    """A column that is no measurement."""

    ENTITY = auto()  # a ticker
    EXIT = auto()  # when it left the universe
    PRESENCE = auto()
    MISSING = auto()
    LEVEL = auto()  # a price or volume set against a constant, as a sanity filter is
    RANDOM = auto()


Kind = Price | Change | Outcome | Touch | Clock | Span | Label | None

ENTITY, EXIT, PRESENCE, MISSING = Label.ENTITY, Label.EXIT, Label.PRESENCE, Label.MISSING
LEVEL, RANDOM = Label.LEVEL, Label.RANDOM


def retime(kind: Kind, symbol: str, value: Lin, tick: int = 0) -> Kind:
    if isinstance(kind, Price):
        return Price(kind.at.replace(symbol, value), kind.phase, tick, kind.scaled)
    if isinstance(kind, Change):
        start = kind.start.replace(symbol, value) if kind.start else None
        return Change(start, kind.phase, kind.end.replace(symbol, value), kind.sign, kind.earned, kind.scaled, tick)
    if isinstance(kind, Outcome):
        change = retime(kind.of, symbol, value, tick)
        return Outcome(change) if isinstance(change, Change) else None
    return None if isinstance(kind, Span | Touch) else kind


@dataclass(slots=True, eq=False)
class Guard:
    """A test on data that the code being interpreted is running under."""

    site: Site
    reads: Reads
    kind: Kind = None
    timely: bool = False  # made anew on each bar
    choice: bool = False  # keeps the best score so far
    verdict: bool = False  # a test of how well the strategy did
    direct: bool = True  # this arm is what the test asks for, not merely what is left over
    arm: bool = True
    booked: dict[bool, int] = field(default_factory=dict)  # by arm, the sign of the return booked there


class Use(Enum):
    PRODUCT = auto()  # a factor times a return
    BRANCH = auto()  # a return booked under a test
    FILL = auto()  # a price taken under a test
    ORDER = auto()
    FORECAST = auto()
    SPLIT = auto()  # rows set aside for testing


class Side(IntEnum):
    """An operand of a product."""

    NEITHER = 0
    LEFT = 1
    RIGHT = 2


@dataclass(slots=True, eq=False)
class Decision:
    """A decision set against the moment from which it earns. It is judged at the end, once its use is known."""

    use: Use
    site: Site
    reads: Reads
    start: Lin
    phase: Phase
    rows: Rows | None
    sources: frozenset[str] = frozenset()
    outcome: Reads = ()  # what the return itself reads
    exact: bool = False  # the decision is one figure, held from the first of `rows`
    is_signal: bool = False  # the factor came through a test, sign, rank or forecast
    is_one_sided: bool = False  # the factor is a bare test of this very return, which keeps its gains or its losses
    is_sized: bool = False  # the factor came from a trailing measure of risk
    is_untraced: bool = False  # what the position multiplies is not known to be a return
    is_aside: bool = False  # a side figure, such as an excursion, which gives way to a main profit
    uncalled: bool = False  # in a function that nothing calls, whose arguments are unknown
    named_as_trade: bool = False  # the statement's own variables speak of trading
    guards: tuple[Guard, ...] = ()
    factor: Side = Side.NEITHER  # the operand of the product that decides
    is_array: bool = False  # that operand has no labels, and no `shift`
    totals: list[Rows | None] = field(default_factory=list)
    is_summed: bool = False  # added up or compounded, as against averaged
    needs_a_sum: bool = False  # it only describes the returns, unless they are added up or compounded
    statement: ast.AST | None = None
    is_in_parts: bool = False  # the factor is from some times of day, and the return from others
    is_along_time: bool = True  # the rows of the factor, or of a split, are shown to be bars
    is_in_a_script: bool = False  # at the top level, or in a `main()` that it calls
    consumed: bool = False  # went on to be an input of something else
    decided: bool = False  # went on to be part of a position
    cancelled: bool = False
    touched_in: ast.AST | None = None  # the statement, if the factor is whether each bar reached an earlier level
    _likeness: object = None

    @property
    def likeness(self) -> object:
        """Equal for decisions on one line that read as far past their start, for the same reasons."""
        if self._likeness is None:
            reads = frozenset(
                ((each.at - self.start).sign(), each.phase, each.source == BAR, each.cause and each.cause.site)
                for each in self.reads
            )
            self._likeness = self.site, self.use, self.phase, reads
        return self._likeness
