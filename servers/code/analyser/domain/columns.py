"""What the conventional names of market data columns say about them. These name data, not variables."""

import re
from functools import lru_cache

from holdwater.servers.code.analyser.domain.kinds import ENTITY, EXIT, Change, Clock, Kind, Label, Price
from holdwater.servers.code.analyser.domain.linear import ROW, Lin
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, OPEN, VOLUME, WITHIN, Read, Rows
from holdwater.servers.code.analyser.domain.values import OPAQUE, QUANTITY, TIMED, WIDE, Data, Frame

_AFFIXES = r"(?:(?:adj|adjusted|px|bid|ask|mid|ha|raw)_?)?(?:{})s?(?:_?(?:price|prices|px|adj|series|arr|array|x|y))?"
_ROLES = {
    "open": _AFFIXES.format("open|opening|开盘价?"),
    "within": _AFFIXES.format("high|low|vwap|最高价?|最低价?"),
    "close": _AFFIXES.format("close|closing|price|settle|收盘价?"),
    "volume": r"volumes?|tick_volume|quote_volume|成交量|成交额",
    "return": r"(?:(?:daily|log|simple|asset|stock|market|monthly|pct)_?)?(?:returns?|rets?)|pct_?cha?n?ge?|涨跌幅",
    "report": r"(?:fiscal_?)?(?:period|quarter|qtr|year)_?end(?:ing|ed)?(?:_?date)?|fiscal_?(?:date|period|quarter)\w*"
    r"|datadate|(?:report|reporting|ref|reference|obs|observation)_?(?:period|month|quarter)|stat_?date|报告期",
    "ending": r"end_?date|report_?date|fiscal_?year|fpedats",
    "stamp": r"(?:\w+_)?(?:date|datetime|timestamp|time)s?|date_\w+|dt|ts|day|session|tradedate|日期|时间|fecha|datum",
    "period": r"month|quarter|week|period|year_?month|ym|yyyymm",
    "entity": r"(?:ticker|tic|symbol|sym|coin_id|asset|instrument"
    r"|permno|stock|security|sid|secid|code|ts_code|pair|coin|name)s?(?:_?id)?",
    "exit": r"(?:date_)?(?:removed|removal|delist\w*|dropped|deleted|left|thru|out_date)(?:_(?:date|at|on))?",
    "member": r"(?:is_?)?(?:active|current|alive)(?:_member)?|still_\w+|currently_\w+|in_index_(?:now|today)",
}
_PATTERNS = [(role, re.compile(_ROLES[role])) for role in ("exit", *_ROLES)]
_CATEGORY = re.compile(r"(?i)sector|industr|countr|categor|regime|bucket|weekday|day_?of|dow$|hour|minute|exchange")
_PHASES = {"open": OPEN, "within": WITHIN, "close": CLOSE}
_KINDS: dict[str, Kind] = {
    "stamp": Clock(),
    "period": Clock("period", period="named"),
    "report": Clock("report", period="filing"),
    "ending": Clock("stamp", period="ending"),
    "entity": ENTITY,
    "exit": EXIT,
}
# Columns of a plain price file, for code that picks them by number.
FILE_ORDER = ("date", "open", "high", "low", "close", "volume")


@lru_cache(maxsize=4096)
def role_of(name: str) -> str:
    plain = name.lower().replace(" ", "_").strip("_$")
    if plain.startswith("{") and plain.endswith("}"):  # a column named by an argument, such as `close_col`
        plain = re.sub(r"_?(col|column|field|name|key)$", "", plain[1:-1].rpartition(".")[2])
    return next((role for role, pattern in _PATTERNS if pattern.fullmatch(plain)), "")


def raw(source: str, rows: Rows | None, flags: int = 0) -> Data:
    """Data as it arrives: known on its own row, and possibly a price."""
    lin = Lin.symbol("$" + source) if flags & OPAQUE else None
    return Data((Read(ROW, CLOSE, source),), rows, Price(), flags, lin, (), source)


def table(source: str, rows: Rows, flags: int = 0) -> Frame:
    return Frame({}, raw(source, rows, flags), rows, flags)


def opaque(source: str) -> Frame:
    """Something handed in from outside. It acts as a table, a column or a number, as the code treats it."""
    role = role_of(source.rpartition(".")[2])
    if role in (*_PHASES, "volume", "return"):
        rows = Rows(origin="bars")
        values = named(raw(source, rows, OPAQUE), source.rpartition(".")[2])
        # A `price` or a `volume` is as often one order's as a series.
        single = source.lower().endswith(("price", "volume"))
        return Frame({}, values.flagged(0, TIMED if single else 0), rows, OPAQUE)
    return table(source, Rows(origin=source), OPAQUE)


def named(rest: Data, name: str) -> Data:
    """The column called `name` among columns that the code has not built itself."""
    role = role_of(name)
    flags = rest.flags & ~WIDE
    if not rest.name:
        return Data(rest.reads, rest.rows, _KINDS.get(role, rest.kind), flags, None, rest.decisions)
    source = f"{rest.name}.{name}"[-80:]
    lin = Lin.symbol("$" + source) if flags & OPAQUE else None
    if role in _KINDS:
        kept = tuple(read for read in rest.reads if read.cause) if role == "entity" else ()
        return Data(kept, rest.rows, _KINDS[role], flags & OPAQUE, lin, (), source)
    kind: Kind = rest.kind
    own, phase = source, CLOSE
    if role in _PHASES:
        own, phase, flags = BAR, OPEN if role == "open" else CLOSE, flags | TIMED
        kind = kind._replace(phase=_PHASES[role]) if isinstance(kind, Price) else kind
    elif role == "volume":
        own, kind, flags = VOLUME, None, flags | QUANTITY | TIMED
    elif role == "return" and isinstance(kind, Price):
        kind, flags = Change(kind.at - 1, CLOSE, kind.at, tick=kind.tick), flags | TIMED
    reads = tuple(
        Read(r.at, min(phase, r.phase), own if r.source == rest.name else r.source, r.cause, r.trail, r.marks)
        for r in rest.reads
    )
    return Data(reads, rest.rows, kind, flags, lin, rest.decisions, source)


def runs_through_time(key: Data) -> bool:
    """Whether a group with this key is sure to hold rows from all over the sample. An unknown column may be dates."""
    if isinstance(key.kind, Clock):
        return key.kind.unit == "cycle"
    if key.name and not key.name.startswith("="):
        return isinstance(key.kind, Label) or bool(_CATEGORY.search(key.name.rpartition(".")[2]))
    return bool(key.reads or key.kind) and not key.flags & OPAQUE
