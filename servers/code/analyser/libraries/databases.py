"""Queries that are sent to a database, and the cursors that give their rows."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from holdwater.servers.code.analyser.domain.flow import as_data, depend, text, with_rows
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import Site, not_followed, unfollowed_in
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Frame, Map, Seq, Trait, Value, Via
from holdwater.servers.code.analyser.libraries.frames import as_frame
from holdwater.servers.code.analyser.libraries.loading import stored_table, with_dates
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.records import File
from holdwater.servers.code.analyser.libraries.registry import function, handle, package, short_name
from holdwater.servers.code.analyser.libraries.unknown import from_outside, unfollowed, unknown_function, unknown_method
from holdwater.servers.code.analyser.operations.iteration import Items, Iterated, Iteration, rows_of
from holdwater.servers.code.analyser.operations.selecting import rows_by
from holdwater.shared.i18n import say

RUNNING = ("execute", "executescript", "sql", "query", "exec_driver_sql", "fetch")
AS_FRAME = ("df", "fetchdf", "fetch_df", "to_df", "pl", "arrow", "fetchnumpy", "to_pandas")
FETCHING = ("fetchall", "fetchmany", "fetchone", "all", "first", "one", "scalar", *AS_FRAME)
LAST_RESULT = "<result>"  # as the name of a saved table
_STATEMENT = re.compile(r"(?is)\s*(?:--[^\n]*\n\s*)*(?:select|with|from|create|insert|update|copy)\s")
_SELECTS = re.compile(r"(?is)\bselect\b.*\bfrom\b")
_COMPUTES = re.compile(r"(?is)\bover\s*[(\w]|\bjoin\b|\bgroup\s+by\b|\(\s*select\b")
_BARS = re.compile(r"(?i)\b(?:adj_?)?(?:open|close|high|low|bars|ohlcv?|candles|prices|ret|returns)\b(?!')")
# A string, or a parameter in any driver's style, or what an f-string left open.
_HOLE = re.compile(r"'?(\{[^{}]*\})'?(?!\w)|'[^']*'|(\?|%s)|%\((\w+)\)s|(?<![:\w])[:$](\w+)")
# What an f-string left open, where a column, a frame or a whole statement would stand.
_OPEN_PART = re.compile(r"(?i)(?:^|\bselect|\bover\s*\([^()]*|\bas\s*\(|,(?![^(]*\)))\s*\{[^{}]*\}")
_LOOKS_AHEAD = r"(?i)\blead\s*\([^\n]*\)\s*over\b|\b(rows|range)\s+between\b[^\n]*\bfollowing\b"
PIECED = say("the query is put together as the code runs, and one of its pieces may read later rows")


def query_in(run: Run, value: Value | None) -> str:
    return run.project.named.queries.get(value.name.rpartition("/")[2], "") if isinstance(value, File) else text(value)


def _with_parameters(call: Call, query: str, parameters: Value | None) -> tuple[str, dict[str, Value]]:
    """The query with a plain name for each parameter, and the values of those names."""
    listed = list(parameters.items) if isinstance(parameters, Seq) else []
    by_name = parameters.entries if isinstance(parameters, Map) else {str(n): v for n, v in enumerate(listed, 1)}
    given: dict[str, Value] = {}

    def name_for(found: re.Match[str]) -> str:
        if found.lastindex is None:
            return found[0]
        name = f"_given{len(given)}"
        if found[1]:
            given[name] = call.run.saved.get(found[1], UNKNOWN)
        else:
            given[name] = (
                (listed.pop(0) if listed else UNKNOWN) if found[2] else by_name.get(found[3] or found[4], UNKNOWN)
            )
        return name

    return _HOLE.sub(name_for, query), given


def _may_look_ahead(run: Run, query: str) -> bool:
    """Some of the query's text is not known, and the code holds a piece of SQL that reads later rows."""
    if query and not _OPEN_PART.search(query):
        return False
    sources = (run.project.source(path) for path in (run.scope.file, run.path))
    return any(each.mentions("lead", "following") and each.matches(_LOOKS_AHEAD) for each in sources)


def _marked(call: Call, query: str, found: Value) -> Value:
    return depend(found, (not_followed(call.site, PIECED),)) if _may_look_ahead(call.run, query) else found


def _rows_of(call: Call, query: str, parameters: Value | None) -> Frame:
    return as_frame(as_table(call, _marked(call, query, _as_written(call, query, parameters))))


def _as_written(call: Call, query: str, parameters: Value | None) -> Frame:
    from holdwater.servers.code.analyser.libraries.sql.selects import follow

    if (found := follow(call, *_with_parameters(call, query, parameters))) is not None:
        return found
    plain, why = as_frame(as_table(call, stored_table(call, ""))), say("the query cannot be read")
    if not _COMPUTES.search(query):
        return plain
    if not re.match(r"(?i)\s*(select|with)", query):
        call.run.give_up(call.site, why)
    return as_frame(as_table(call, depend(plain, (not_followed(call.site, why),))))


@function("pandas polars", "read_sql read_sql_query read_sql_table read_database read_database_uri")
def _read_sql(call: Call) -> Value:
    given = call.arg(0, "sql", "query", "table_name")
    query = query_in(call.run, given)
    if _STATEMENT.match(query):
        return with_dates(call, _rows_of(call, query, call.arg(None, "params")))
    found = _marked(call, query, stored_table(call, query))
    found = depend(found, unfollowed_in(as_data(given).reads))
    return (
        depend(found, (not_followed(call.site, say("the query cannot be read")),)) if isinstance(given, File) else found
    )


@function("sqlalchemy", "lead last_value")
def _later_row(call: Call) -> Value:
    """Queries that are built from objects are not followed, which matters once one reads ahead."""
    why = unknown_function(call.name)
    return from_outside(call, short_name(call), why, (not_followed(call.site, why),))


@dataclass(eq=False)
class Cursor(Iterated):
    data: Frame = field()

    def iterate(self, run: Run, site: Site) -> Iteration:
        return rows_of(run, self.data) if self.data.rows is not None else Items((self.data,), False)


def answer(call: Call) -> Value | None:
    """What a method of an unknown object gives, if that is used as a connection to a database of bars is."""
    run = call.run
    if call.name in RUNNING and _STATEMENT.match(query := query_in(run, call.arg(0, "query"))):
        run.saved.pop(LAST_RESULT, None)
        is_of_bars = _BARS.search(query) or re.search(r"(?i)\bover\s*\(", query) or run.source.mentions("duckdb")
        is_in_a_replay = run.loops and run.uncalled is None
        if _SELECTS.search(query) and (is_of_bars or is_in_a_replay or any(name in query for name in run.saved)):
            found = run.saved[LAST_RESULT] = _rows_of(call, query, call.arg(1, "params", "parameters"))
            return Cursor(found)
    elif call.name in RUNNING:
        run.saved.pop(LAST_RESULT, None)
        if call.name in ("execute", "sql") and call.args and _may_look_ahead(run, query):
            found = run.saved[LAST_RESULT] = as_frame(as_table(call, _marked(call, query, stored_table(call, ""))))
            return Cursor(found)
    elif call.name == "register" and text(call.arg(0)) and isinstance(frame := call.arg(1), Frame):
        run.saved[text(call.arg(0)).lower()] = frame
        return UNKNOWN
    elif (
        call.name.startswith("fetch")
        and call.name in FETCHING
        and isinstance(last := run.saved.get(LAST_RESULT), Frame)
    ):
        return _fetched(Cursor(last), call)
    return None


@handle(Cursor)
def _fetched(cursor: Cursor, call: Call) -> Value:
    frame = cursor.data
    if call.name in AS_FRAME:
        return with_rows(frame, frame.rows)
    if call.name in ("fetchall", "fetchmany", "all"):
        return Seq(timeline=frame) if frame.rows is not None else Seq.of((frame,), exact=False)
    if call.name not in FETCHING:
        return (
            cursor
            if call.name in ("mappings", "close", "show")
            else unfollowed(call, unknown_method(call.name), as_data(frame))
        )
    row = frame if frame.rows is None else rows_by(call.run, frame, Const(0), call.site, Via.POSITION)
    return as_data(row).unflagged(Trait.WIDE) if call.name == "scalar" else row


@package("duckdb")
def _duckdb(call: Call) -> Value:
    name = short_name(call)
    if name.startswith("read_"):
        return stored_table(call, text(call.arg(0)))
    return answer(call.like(name, call.args)) or from_outside(call, name, unknown_function(call.name), ())


@function("sqlalchemy textwrap", "text dedent")
def _text(call: Call) -> Value:
    return call.arg(0) or UNKNOWN
