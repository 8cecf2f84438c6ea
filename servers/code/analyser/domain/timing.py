"""When a value is known: the rows that it read, why it read ahead, and the rows that it covers."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from enum import Enum, IntEnum, StrEnum, auto
from itertools import chain
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.bits import Bits
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.linear import LENGTH, OWN_ROW, ROW, ZERO, Lin
from holdwater.shared.i18n import say


class Phase(IntEnum):
    """A moment within a bar."""

    OPEN = 0
    WITHIN = 1
    CLOSE = 2


OPEN, WITHIN, CLOSE = Phase.OPEN, Phase.WITHIN, Phase.CLOSE

# Sources whose timing is certain. Any other column could have been lagged before the code received it.
BAR, VOLUME = "bar", "volume"
DRAWS = "random"  # made-up returns
MATRIX_OF_DRAWS = DRAWS + ".matrix"  # which may as well be the first weights of a network


class Mark(Bits):
    """How a read reached a value."""

    NONE = 0
    TOUCH = 1  # a bar's high or low was tested against a level, as a resting order does
    STATE = 2  # through a branch, not through arithmetic
    OWN = 4  # rows were picked by a return, so the returns picked may be that very one
    LEDGER = 8  # through an amount of money, such as cash or what a holding is worth
    LONG = 16  # with OWN: the return that picked the rows spans several past bars
    SETTLED = 32  # with TOUCH: the branch that the touch led to booked the exit
    PICKS = 64  # through the choice of some of one date's names


MAX_READS = 14
MAX_UNFOLLOWED = 3


class Site(NamedTuple):
    file: str
    node: ast.AST

    @property
    def line(self) -> int:
        """In a chain of calls over several lines, the line of this call's own name."""
        node = self.node
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            return node.func.end_lineno or node.lineno
        return int(getattr(node, "lineno", 1))

    @property
    def end_line(self) -> int:
        if isinstance(self.node, ast.If | ast.For | ast.While | ast.FunctionDef | ast.AsyncFunctionDef):
            return self.line
        return int(getattr(self.node, "end_lineno", None) or self.line)

    def holds(self, other: Site) -> bool:
        return self.line <= other.line <= getattr(self.node, "end_lineno", 0)


Halves = tuple[tuple[Site, int], ...]  # each shuffled split that some rows came through, and their side of it


def are_apart(first: Halves, second: Halves) -> bool:
    """Whether one split put them on different sides, so that they share no row."""
    return next((a[0] == b[0] for a, b in zip(first, second, strict=False) if a != b), False)


class Cause(NamedTuple):
    """The operation that made a value read ahead. It is a leak only if the read is still ahead at a sink."""

    hazard: Hazard
    site: Site
    text: str
    weak: bool = False  # has innocent uses, so it needs a real decision downstream
    tag: Tag | None = None
    origin: str = ""
    limit: Lin | None = None  # the last row that the operation was given
    is_along_time: bool = False  # the code had shifted those rows, or run a window along them
    is_of_last_rows: bool = False  # it was given only a window at the end of the sample
    is_a_score: bool = False  # it measures how one of several variants did
    tuned_on: tuple[Halves, ...] = ()


class Step(NamedTuple):
    site: Site
    before: Step | None


class Read(NamedTuple):
    """The latest moment of one source that a value depends on."""

    at: Lin
    phase: Phase
    source: str
    cause: Cause | None = None
    trail: Step | None = None
    marks: Mark = Mark.NONE

    def moved(self, at: Lin, cause: Cause | None = None) -> Read:
        if cause is None or self.hazard is Hazard.UNFOLLOWED:  # Nothing that is done to a value makes it understood.
            return Read(at, self.phase, self.source, self.cause, self.trail, self.marks)
        return Read(at, self.phase, self.source, cause, Step(cause.site, None), self.marks)

    def on(self, row: Lin, cause: Cause | None = None) -> Read:
        """The read of one row. An operation on part of the sample cannot see past the end of that part."""
        at, limit = self.at.replace(OWN_ROW, row), self.cause.limit if self.cause else None
        return self.moved(limit if limit is not None and at.exceeds(limit) else at, cause)

    @property
    def per_row(self) -> bool:
        terms = self.at.terms  # sorted, and `t` comes last but for distances that vary
        return bool(terms) and (terms[-1][0] == "t" or (terms[-1][0][0] == "~" and self.at.per_row))

    @property
    def leads(self) -> bool:
        """Reads a later row than its own."""
        if self.at.terms == ROW.terms:
            return self.at.const > 0
        return self.per_row and (self.at - ROW).sign() == 1

    @property
    def hazard(self) -> Hazard | None:
        return self.cause.hazard if self.cause else None

    @property
    def tag(self) -> Tag | None:
        return self.cause.tag if self.cause else None


Reads = tuple[Read, ...]


class Group(Enum):
    DATE = auto()  # the names on one date
    PERIOD = auto()  # the bars of one day, week or month


class Feed(Enum):
    """How an engine numbers the bars that it shows a strategy."""

    LINE = auto()  # 0 is now
    LIVE = auto()  # -1 is now


class Period(StrEnum):
    """What dates or slow bars stand for, where that matters. Others go by the code's own text, such as `4h`."""

    DAY = auto()
    MONTH = auto()
    BLOCK = auto()  # a fixed number of rows
    SOME = "period"
    NAMED = auto()  # a column that names a period
    SLOW = auto()  # the labels of slow bars
    REPORTED = "report"  # the rows of published figures
    ENDING = auto()  # perhaps the end of the period that a figure is about
    FILING = auto()  # the period of accounts
    RELEASE = auto()  # the period of an economic figure


class Order(Enum):
    """How it is known which way rows run."""

    ASSUMED = auto()  # oldest first, for all that the code shows
    KNOWN = auto()
    TURNED = auto()  # reversed as soon as they were loaded, so presumably they came newest first


class Face(NamedTuple):
    """The clock that the code has put stamps on."""

    name: str  # a time zone, or a fixed hour
    is_bare: bool = False  # they no longer say so, and are matched with others by their digits
    seconds: int = 0  # the length of time that they were rounded to


class Rows(NamedTuple):
    """Rows `lo` up to, but not including, `hi`."""

    lo: Lin = ZERO
    hi: Lin = LENGTH
    base: int = 0  # changes when rows are dropped, after which positions no longer line up
    backwards: bool = False
    flipped: Site | None = None  # where they were turned round, as against sorted
    grain: str = ""  # the period of slow bars
    periodic: bool = False  # slow bars whose labels are periods, which any date inside them matches
    early: Cause | None = None  # rows are stamped before their values are known
    shuffled: Cause | None = None
    overrun: Cause | None = None  # a window that ends after the current bar
    picked: Reads = ()  # what chose these rows
    sifted: Reads = ()  # what chose them within a loop's window, and so decides how many there are
    scope: Group | None = None  # the group that these rows are inside
    feed: Feed | None = None
    floating: bool = False  # built by position, so not yet tied to dates
    daily: bool = False  # keyed by plain dates, so a day holds one bar
    partial: bool = False  # only some times of day are kept
    seconds: int = 0  # from one bar to the next, if known
    origin: str = ""  # tells apart data sets that may cover different dates
    order: Order = Order.ASSUMED
    ranked: Reads = ()  # what they were last sorted by, if not by date
    zero: Lin | None = None  # the row that is labelled 0, once the index has been reset
    halves: Halves = ()
    face: Face | None = None

    @property
    def length(self) -> Lin:
        return self.hi - self.lo

    @property
    def reaches_end(self) -> bool:
        return self.hi.share >= 1

    def bounding(self, cause: Cause) -> Cause:
        return cause if self.reaches_end else cause._replace(limit=self.hi - 1)


def merge(*groups: Reads) -> Reads:
    """The union of sets of reads, keeping only the latest of those that differ by a constant."""
    filled = [group for group in groups if group]
    if not filled:
        return ()
    if len(filled) == 1 or (len(filled) == 2 and filled[0] is filled[1]):
        return filled[0]
    return latest(chain.from_iterable(filled))


def latest(reads: Iterable[Read]) -> Reads:
    kept: dict[object, Read] = {}
    for read in reads:
        at, phase, source, cause, _, marks = read
        key = (at.terms, cause.site.node, cause.hazard) if cause else (at.terms, source, marks)
        old = kept.get(key)
        if old is None or (old is not read and (at.const, phase) > (old.at.const, old.phase)):
            kept[key] = read
    if len(kept) <= MAX_READS:
        return tuple(kept.values())
    return _widened(sorted(kept.values(), key=_importance))


def _importance(read: Read) -> int:
    if read.cause is None:
        return 2 if read.source in (BAR, VOLUME) else 4
    return (0 if read.cause.tag else -1) if read.cause.hazard == Hazard.UNFOLLOWED else 3 if read.cause.weak else 1


def _widened(reads: list[Read]) -> Reads:
    """Too many reads, most important first. One that says "not followed" stands for any cause that is dropped."""
    unknown = [read for read in reads if read.hazard == Hazard.UNFOLLOWED]
    known = reads[len(unknown) :]
    dropped = known[MAX_READS - 1 :]
    lost = next((read.cause for read in dropped if read.cause), None)
    if lost is not None and all(read.tag for read in unknown):
        unknown.insert(0, not_followed(lost.site, say("too many operations that read other rows meet in one value")))
    # Prices and volumes, whose timing is certain, are few, and are always kept.
    certain = [read for read in dropped if read.cause is None and read.source in (BAR, VOLUME)]
    return (*unknown[:MAX_UNFOLLOWED], *known[: MAX_READS - 1], *certain[:MAX_READS])


def not_followed(site: Site, why: str, tag: Tag | None = None) -> Read:
    """The mark on a value that was not understood. It is reported if it reaches a decision."""
    return Read(ROW, CLOSE, "", Cause(Hazard.UNFOLLOWED, site, why, tag=tag))


def unfollowed_in(reads: Reads) -> Reads:
    return tuple(read for read in reads if read.hazard == Hazard.UNFOLLOWED)


def substitute(reads: Reads, symbol: str, value: Lin) -> Reads:
    return tuple(read.moved(read.at.replace(symbol, value)) for read in reads)


def through(reads: Reads, site: Site) -> Reads:
    """The same reads, with one more line in their chain."""
    return tuple(Read(r.at, r.phase, r.source, r.cause, Step(site, r.trail), r.marks) for r in reads)


def marked(reads: Reads, mark: Mark) -> Reads:
    return tuple(Read(r.at, r.phase, r.source, r.cause, r.trail, r.marks | mark) for r in reads)


def lines_of(read: Read) -> list[Site]:
    sites, step = [], read.trail
    while step is not None:
        sites.append(step.site)
        step = step.before
    return sites[::-1]


def parting(read: Read, outcome: Reads) -> Site | None:
    """A lead that also makes the outcome is innocent in itself. This is the line that turns it to another use."""
    shared = [each for each in outcome if each.cause and read.cause and each.cause.site == read.cause.site]
    known = {(site.file, site.line) for each in shared for site in lines_of(each)}
    return next((site for site in lines_of(read) if (site.file, site.line) not in known), None) if shared else None
