"""Where data comes from: files and vendors."""

from __future__ import annotations

import re
from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.columns import FILE_ORDER, RETURNS_FILE, Role, named, raw, role_of, table
from holdwater.servers.code.analyser.domain.facts import Download
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    constant,
    depend,
    is_series,
    key_of,
    names_in,
    text,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import ENTITY, Clock, Unit
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.spacing import DAY, seconds_in, seconds_of
from holdwater.servers.code.analyser.domain.timing import Order, Period, Rows, Site
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    UNKNOWN,
    Const,
    Data,
    Form,
    Frame,
    Handle,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.libraries.frames import as_frame
from holdwater.servers.code.analyser.libraries.performance import count_results
from holdwater.servers.code.analyser.libraries.records import File, keep_as_text, read_back
from holdwater.servers.code.analyser.libraries.registry import Table, function, handle, handle_attribute, method
from holdwater.servers.code.analyser.libraries.saving import save, saved_as
from holdwater.servers.code.analyser.libraries.stamping import stamped
from holdwater.servers.code.analyser.libraries.strings import shown
from holdwater.servers.code.analyser.operations.deciding import hold_selection
from holdwater.servers.code.analyser.operations.selecting import whole_sample
from holdwater.shared.i18n import say

MACRO = re.compile(
    r"macro|cpi|gdp|inflation|unemploy|payroll|econ|pmi|indpro|unrate|payems|rrsfs|rsafs|houst|pce|m2sl|usrec",
    re.IGNORECASE,
)
FUNDAMENTAL = re.compile(r"fundament|financials|earnings|balance|income|statement", re.IGNORECASE)
CONSTITUENTS = re.compile(
    r"wikipedia.*(S%26P|S&P|SP_?500|Nasdaq|Dow_Jones|FTSE|DAX|Russell|NIFTY)|slickcharts", re.IGNORECASE
)
INTRADAY = re.compile(r"intra|min|hour|tick|\d+[mh]\b|[_-][mh]\d", re.IGNORECASE)
SPLIT_FILE = re.compile(r"train|test|valid|sample|holdout|oos", re.IGNORECASE)
RETURNS = re.compile(r"(?<![a-z])(returns|rets)(?![a-z])", re.IGNORECASE)
STATEMENTS = re.compile(r"(quarterly_)?(financials|balance_?sheet|cash_?flow|income_stmt|earnings)")
SMALLEST_UNIVERSE = 8
TODAY = say("The universe is today's list of constituents, so names that dropped out are missing")


def _source(call: Call, path: str) -> tuple[str, Rows]:
    name = path.rpartition("/")[2]
    call.run.facts.loads += 1
    seconds, is_newest_first = call.run.project.named.heads.get(name, (0, None))
    rows = Rows(seconds=seconds or seconds_in(name), origin=path if SPLIT_FILE.search(name) else "")
    if is_newest_first is not None:
        rows = rows._replace(backwards=is_newest_first, order=Order.KNOWN)
    return f"{RETURNS_FILE if RETURNS.search(name) else 'file'}{call.run.new_base()}", rows


def _path_in(call: Call) -> str:
    given = call.arg(0, "filepath_or_buffer", "source", "path", "fname")
    return given.name if isinstance(given, File) else str(key_of(given or UNKNOWN))


def _universe(call: Call) -> Value:
    read = whole_sample(call.site, Hazard.SURVIVORS, TODAY, Tag.TODAY)
    return Frame({}, Data((read,), None, ENTITY, Trait.WIDE), None)


@function(
    "pandas polars",
    """read_csv read_parquet read_excel read_json read_feather read_pickle read_hdf read_table scan_csv scan_parquet
    read_ipc""",
)
def _read(call: Call) -> Value:
    found = read_back(call.run, call.arg(0)) or stored_table(call, _path_in(call))
    return with_dates(call, found) if isinstance(found, Frame) and found.rest and found.rest.name else found


def stored_table(call: Call, path: str) -> Value:
    """A file or a table of a database."""
    call.run.sources.add(path.rpartition("/")[2])
    if (saved := saved_as(call, Const(path))) is not None:
        return saved
    source, rows = _source(call, path)
    dated, index = names_in(call.arg(None, "parse_dates")) or [], text(call.arg(None, "index_col"))
    daily = {name.lower() for name in (index, *dated)} - {"", "true"} == {"date"} and not INTRADAY.search(path)
    frame = table(source, rows._replace(daily=daily and not 0 < rows.seconds < DAY))
    released = [name for name in dated if re.search("releas|publi|fil(ed|ing)|announc|avail", name)]
    if MACRO.search(path) or FUNDAMENTAL.search(path) or released:
        clock = Clock(Unit.REPORT, period=Period.FILING if FUNDAMENTAL.search(path) else Period.RELEASE)
        for name in ("month", "quarter", "period", *dated, index):
            if role_of(name) in (Role.PERIOD, Role.REPORT):
                frame.cols[name] = Data(kind=clock)
    return frame


def with_dates(call: Call, frame: Frame) -> Value:
    """A table, as a reader's `parse_dates` and `index_col` leave it."""
    dated, index = names_in(call.arg(None, "parse_dates")) or [], text(call.arg(None, "index_col"))
    for name in (*dated, index):
        if name and name != "True" and not role_of(name) and name[0].isalpha():
            frame.cols[name] = Data(kind=Clock())
    key = column(frame, index).kind if index else None
    return stamped(frame, key, call.site) if isinstance(key, Clock) else frame


@method("to_csv to_parquet to_pickle to_feather to_sql to_hdf to_json write_csv write_parquet write_ipc sink_parquet")
def _save(saved: Table, call: Call) -> Value:
    data = as_data(saved)
    count_results(call, saved)
    if isinstance(saved, Data) and not saved.flags & Trait.WIDE:
        hold_selection(call.run, saved, call.site)  # Another program adds up the returns that were picked.
    is_computed = bool(saved.cols) if isinstance(saved, Frame) else bool(data.reads)
    if (is_computed or data.flags & Trait.SIGNAL or any(read.cause for read in data.reads)) and is_series(data):
        table = as_frame(saved) if call.name != "to_pickle" else saved
        save(call.run, call.arg(0, "path", "path_or_buf", "name", "file"), table)
        if not call.args and not call.run.loops:
            return keep_as_text(call.run, table, UNKNOWN)
    return UNKNOWN if call.args else shown(call.run, saved, call.site)


@function("pandas", "read_html")
def _read_html(call: Call) -> Value:
    return Seq.of((_universe(call) if CONSTITUENTS.search(text(call.arg(0))) else _read(call),), exact=False)


@function("yahoo_fin", "tickers_sp500 tickers_nasdaq tickers_dow")
def _tickers(call: Call) -> Value:
    return _universe(call)


@function("numpy", "loadtxt genfromtxt load")
def _loadtxt(call: Call) -> Value:
    """Columns picked by number are taken to be in the usual order: date, open, high, low, close, volume."""
    call.run.sources.add(_path_in(call).rpartition("/")[2])
    if (saved := saved_as(call, call.arg(0))) is not None:
        return saved
    source, rows = _source(call, _path_in(call))
    rest, used = raw("array" + source, rows, Trait.ARRAY), call.arg(None, "usecols")
    numbers = [constant(item) for item in (used.items if isinstance(used, Seq) else (used,) if used else ())]
    if not numbers:
        return Frame({}, rest, rows, Trait.ARRAY)
    priced = not re.search("wide|panel", text(call.arg(0)))
    names = [FILE_ORDER[n] if priced and isinstance(n, int) and 0 <= n < len(FILE_ORDER) else str(n) for n in numbers]
    if len(names) == 1:
        return named(rest, "close" if names[0] != "volume" else "volume")
    flags = Trait.ARRAY | (Trait.TRANSPOSED if call.option(None, "unpack") is True else Trait.NONE)
    return Frame({name: named(rest, name) for name in names}, None, rows, flags)


@function("csv", "DictReader reader")
def _csv(call: Call) -> Value:
    return Frame({}, raw(Form.RECORDS, Rows()), Rows(), Trait.ARRAY)


def _prices(call: Call) -> Value:
    call.run.facts.loads += 1
    call.run.sources.add(repr([key_of(each) for each in (*call.args, *call.kwargs.values())]))
    chosen = tuple(read for data in call.operands() for read in data.reads if read.cause)
    rows = Rows(seconds=seconds_of(text(call.arg(None, "interval")) or "1d"))
    return depend(table(f"vendor{call.run.new_base()}", rows), chosen)


@function("yfinance", "download")
def _download(call: Call) -> Value:
    chosen = tuple(read for data in call.operands() for read in data.reads if read.cause)
    names = call.arg(0, "tickers")
    is_universe = len(names.items) >= SMALLEST_UNIVERSE if isinstance(names, Seq) else as_data(names).kind == ENTITY
    is_universe &= isinstance(names, Seq) or as_data(names).rows is not None or bool(as_data(names).flags & Trait.WIDE)
    is_raw = call.option(None, "auto_adjust") is False
    call.run.facts.downloads.append(Download(call.site, chosen, is_universe, is_raw))
    return _prices(call)


@dataclass(eq=False)
class Ticker(Handle):
    call: Call


@function("yfinance", "Ticker")
def _ticker(call: Call) -> Value:
    return Ticker(call)


@handle(Ticker)
def _ticker_method(ticker: Ticker, call: Call) -> Value:
    if call.name == "history":
        return _download(call.like(call.name, ticker.call.args))
    return _ticker_attribute(call.run, ticker, call.name.removeprefix("get_"), call.site) or UNKNOWN


@handle_attribute(Ticker)
def _ticker_attribute(run: Run, ticker: Ticker, name: str, site: Site) -> Value | None:
    if name in ("info", "fast_info"):
        return Data(
            (
                whole_sample(
                    site,
                    Hazard.UNPUBLISHED,
                    say("This source gives only today's figures, which past dates could not see"),
                ),
            )
        )
    if STATEMENTS.fullmatch(name):
        return stamped(table(f"statement{run.new_base()}", Rows()), Clock(Unit.REPORT, period=Period.FILING), site)
    return None


@function("pandas_datareader fredapi", "DataReader get_data_yahoo get_data_fred")
def _data_reader(call: Call) -> Value:
    frame = _prices(call)
    if MACRO.search(str(key_of(call.arg(0) or NONE))) and isinstance(frame, Frame):
        return stamped(frame, Clock(Unit.REPORT, period=Period.RELEASE), call.site)
    return frame


@method("get_series")
def _fred_series(client: Data | Frame, call: Call) -> Value:
    return as_data(_data_reader(call)).unflagged(Trait.WIDE)


@function("arch", "load")
def _sample_data(call: Call) -> Value:
    return _prices(call)
