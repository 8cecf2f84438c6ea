"""What the conventional names of market data columns say about them. These name data, not variables."""

import re
from enum import Enum, auto
from functools import lru_cache

from holdwater.servers.code.analyser.domain.hazards import Tag
from holdwater.servers.code.analyser.domain.kinds import ENTITY, EXIT, Change, Clock, Kind, Label, Price, Unit
from holdwater.servers.code.analyser.domain.linear import ROW, WIDTH, ZERO, Lin
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, OPEN, VOLUME, WITHIN, Period, Read, Rows
from holdwater.servers.code.analyser.domain.values import Data, Frame, Trait


class Role(Enum):
    OPEN = auto()
    WITHIN = auto()  # a price from inside the bar
    CLOSE = auto()
    VOLUME = auto()
    RETURN = auto()
    REPORT = auto()  # the period that a figure is about
    ENDING = auto()  # perhaps that
    STAMP = auto()
    PERIOD = auto()
    ENTITY = auto()
    EXIT = auto()
    MEMBER = auto()  # whether a name is in the universe today


BAR_ROLES = (Role.OPEN, Role.WITHIN, Role.CLOSE, Role.VOLUME)
KEY_ROLES = (Role.STAMP, Role.PERIOD, Role.ENTITY)
_AFFIXES = r"(?:(?:adj|adjusted|px|bid|ask|mid|ha|raw)_?)?(?:{})s?(?:_?(?:price|prices|px|adj|series|arr|array|x|y))?"
_ROLES = {
    Role.OPEN: _AFFIXES.format("open|opening|开盘价?"),
    Role.WITHIN: _AFFIXES.format("high|low|vwap|最高价?|最低价?"),
    Role.CLOSE: _AFFIXES.format("close|closing|price|settle|收盘价?"),
    Role.VOLUME: r"volumes?|tick_volume|quote_volume|成交量|成交额",
    Role.RETURN: r"(?:(?:daily|log|simple|asset|stock|market|monthly|pct)_?)?(?:returns?|rets?)|pct_?cha?n?ge?|涨跌幅",
    Role.REPORT: r"(?:fiscal_?)?(?:period|quarter|qtr|year)_?end(?:ing|ed)?(?:_?date)?"
    r"|fiscal_?(?:date|period|quarter)\w*|datadate"
    r"|(?:report|reporting|ref|reference|obs|observation)_?(?:period|month|quarter)|stat_?date|报告期",
    Role.ENDING: r"end_?date|report_?date|fiscal_?year|fpedats",
    Role.STAMP: r"(?:\w+_)?(?:date|datetime|timestamp|time)s?|date_\w+|dt|ts|day|session|tradedate"
    r"|日期|时间|fecha|datum",
    Role.PERIOD: r"month|quarter|week|period|year_?month|ym|yyyymm",
    Role.ENTITY: r"(?:ticker|tic|symbol|sym|coin_id|asset|instrument"
    r"|permno|stock|security|sid|secid|code|ts_code|pair|coin|name)s?(?:_?id)?",
    Role.EXIT: r"(?:date_)?(?:removed|removal|delist\w*|dropped|deleted|left|thru|out_date)(?:_(?:date|at|on))?",
    Role.MEMBER: r"(?:is_?)?(?:active|current|alive)(?:_member)?|still_\w+|currently_\w+|in_index_(?:now|today)",
}
_PATTERNS = [(role, re.compile(_ROLES[role])) for role in (Role.EXIT, *_ROLES)]
_CATEGORY = re.compile(r"(?i)sector|industr|countr|categor|regime|bucket|weekday|day_?of|dow$|hour|minute|exchange")
_ADJUSTMENT = re.compile(r"(?i)(?:adj\w*|[hq]fq|split)[_ ]?factor|cfacpr|复权因子")
_LOADED = re.compile(r"(?:array)?(?:file(?: of returns )?|vendor|statement)\d|random")
_PHASES = {Role.OPEN: OPEN, Role.WITHIN: WITHIN, Role.CLOSE: CLOSE}
_KINDS: dict[Role | None, Kind] = {
    Role.STAMP: Clock(),
    Role.PERIOD: Clock(Unit.PERIOD, period=Period.NAMED),
    Role.REPORT: Clock(Unit.REPORT, period=Period.FILING),
    Role.ENDING: Clock(Unit.STAMP, period=Period.ENDING),
    Role.ENTITY: ENTITY,
    Role.EXIT: EXIT,
}
RETURNS_FILE = "file of returns "  # starts the name of such a source
# Columns of a plain price file, for code that picks them by number.
FILE_ORDER = ("date", "open", "high", "low", "close", "volume")


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    plain = name.lower().replace(" ", "_").strip("_$")
    if plain.startswith("{") and plain.endswith("}"):  # a column named by an argument, such as `close_col`
        plain = re.sub(r"_?(col|column|field|name|key)$", "", plain[1:-1].rpartition(".")[2])
    return next((role for role, pattern in _PATTERNS if pattern.fullmatch(plain)), None)


def is_market_source(source: str) -> bool:
    """Prices, or what the code itself loaded or drew, as against whatever a caller or unknown code supplies."""
    return source in (BAR, VOLUME) or bool(_LOADED.match(source))


def is_an_adjustment(source: str) -> bool:
    """The factor by which prices are adjusted for splits and dividends."""
    return bool(_ADJUSTMENT.search(source.rpartition(".")[2]))


def raw(source: str, rows: Rows | None, flags: Trait = Trait.NONE) -> Data:
    """Data as it arrives: known on its own row, and possibly a price."""
    lin = Lin.symbol(WIDTH + source) if flags & Trait.OPAQUE else None
    return Data(
        (Read(ROW, CLOSE, source),), rows, Price(), flags, lin, (), source, None if flags & Trait.OPAQUE else ZERO
    )


def table(source: str, rows: Rows, flags: Trait = Trait.NONE) -> Frame:
    return Frame({}, raw(source, rows, flags), rows, flags)


def opaque(source: str) -> Frame:
    """Something handed in from outside. It acts as a table, a column or a number, as the code treats it."""
    role = role_of(source.rpartition(".")[2])
    if role in (*BAR_ROLES, Role.RETURN):
        rows = Rows(origin="bars")
        values = named(raw(source, rows, Trait.OPAQUE), source.rpartition(".")[2])
        # A `price` or a `volume` is as often one order's as a series.
        single = source.lower().endswith(("price", "volume"))
        return Frame({}, values.unflagged(Trait.TIMED if single else Trait.NONE), rows, Trait.OPAQUE)
    return table(source, Rows(origin=source), Trait.OPAQUE)


def named(rest: Data, name: str) -> Data:
    """The column called `name` among columns that the code has not built itself."""
    role = role_of(name)
    flags = rest.flags & ~Trait.WIDE
    if not rest.name:
        return Data(rest.reads, rest.rows, _KINDS.get(role, rest.kind), flags, None, rest.decisions)
    source = f"{rest.name}.{name}"[-80:]
    lin = Lin.symbol(WIDTH + source) if flags & Trait.OPAQUE else None
    if role in _KINDS:
        kept = tuple(read for read in rest.reads if read.cause) if role == Role.ENTITY else ()
        return Data(kept, rest.rows, _KINDS[role], flags & Trait.OPAQUE, lin, (), source)
    kind: Kind = rest.kind
    own, phase = source, CLOSE
    if role in _PHASES:
        own, phase, flags = BAR, OPEN if role == Role.OPEN else CLOSE, flags | Trait.TIMED
        kind = kind._replace(phase=_PHASES[role]) if isinstance(kind, Price) else kind
    elif role == Role.VOLUME:
        own, kind, flags = VOLUME, None, flags | Trait.QUANTITY | Trait.TIMED
    elif role == Role.RETURN and isinstance(kind, Price):
        kind, flags = Change(kind.at - 1, CLOSE, kind.at, tick=kind.tick), flags | Trait.TIMED
    reads = []
    for at, known, origin, cause, trail, marks in rest.reads:
        if cause is not None and cause.tag == Tag.ADDED:
            if role in BAR_ROLES:
                continue
            cause = cause._replace(tag=None)
        reads.append(Read(at, min(phase, known), own if origin == rest.name else origin, cause, trail, marks))
    return Data(tuple(reads), rest.rows, kind, flags, lin, rest.decisions, source, rest.filled_from)


def runs_through_time(key: Data) -> bool:
    """Whether a group with this key is sure to hold rows from all over the sample. An unknown column may be dates."""
    if isinstance(key.kind, Clock):
        return key.kind.unit == Unit.CYCLE
    if key.name and not key.spelled:
        return isinstance(key.kind, Label) or bool(_CATEGORY.search(key.name.rpartition(".")[2]))
    return bool(key.reads or key.kind) and not key.flags & Trait.OPAQUE
