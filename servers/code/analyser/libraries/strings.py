"""Text, which may name a column or a file, or be a query."""

from __future__ import annotations

import re
from collections.abc import Iterable

from holdwater.servers.code.analyser.domain.flow import as_data, combine, depend, is_series, key_of
from holdwater.servers.code.analyser.domain.kinds import Clock, Label
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import Site, merge
from holdwater.servers.code.analyser.domain.values import MAX_TEXT, UNKNOWN, Const, Data, Seq, Trait, Value
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.libraries.registry import Table, method
from holdwater.servers.code.analyser.operations.motion import reduce

STRING_METHODS = word_set(
    """lower upper title capitalize strip lstrip rstrip startswith endswith replace split rsplit removeprefix
    removesuffix isdigit isupper islower partition rpartition find count casefold"""
)
PROSE = re.compile(r"\S\s+\S")
QUERY = re.compile(r"\s*(select|with|insert|update|create)\s|[^?]*\w\s*(==|[<>]=?)\s*[{@'\"]", re.IGNORECASE)


def written(run: Run, value: Value) -> str:
    """A value as text. A date can be found again from it, since the text may be a query."""
    if isinstance(value, Data) and isinstance(value.kind, Clock) and value.rows is None and value.lin is not None:
        spelled = f"{{{value.lin!r}}}"
        run.saved[spelled] = value
        return spelled
    return str(key_of(value))


def telling(run: Run, made: Const, parts: Iterable[Value], site: Site) -> Value:
    """In a bar loop, prose that quotes figures may be a prompt. Its answer is known no earlier than they are."""
    if not run.loops or run.uncalled is not None or QUERY.match(made.value):
        return made
    if not PROSE.search(made.value):  # A bare word is a key, unless a test made it.
        tests = (each for each in parts if isinstance(each, Data) and each.flags & Trait.SIGNAL and each.rows is None)
        return depend(made, tuple(read for each in tests for read in each.reads if read.at.is_current))
    return depend(made, merge(*(shown(run, part, site).reads for part in parts)))


def shown(run: Run, value: Value, site: Site) -> Data:
    """What a reader in a script's bar loop learns from a value that is written out."""
    data = as_data(value)
    if not run.loops or run.uncalled is not None or not data.reads or isinstance(data.kind, Clock | Label):
        return UNKNOWN
    if data.rows is None:
        return Data(data.reads)
    if not is_series(data):
        return UNKNOWN
    return Data(reduce(run, Data(data.reads, data.rows, None, data.flags), "to_string", site).reads)


@method("to_string to_markdown to_html lower upper startswith endswith contains")
def as_text(table: Table, call: Call) -> Value:
    if table.rows is None or call.name.startswith("to_"):
        return shown(call.run, table, call.site)
    is_computed = isinstance(table, Data) and table.flags & Trait.SIGNAL and is_series(table)
    return combine([as_data(table)]) if is_computed else UNKNOWN


def interpolated(run: Run, pattern: str, given: Value) -> Const:
    """`pattern % given`."""
    values = iter(given.items if isinstance(given, Seq) else (given,))
    return Const(re.sub(r"%[-.\d]*[sdif]", lambda _: written(run, next(values, UNKNOWN)), pattern)[:MAX_TEXT])


def string_method(owner: Const, call: Call) -> Value:
    if not isinstance(owner.value, str):
        return UNKNOWN
    if call.name == "format":
        filled = owner.value
        for value in call.args:
            filled = filled.replace("{}", written(call.run, value), 1)
        for name, value in call.kwargs.items():
            filled = filled.replace("{" + name + "}", written(call.run, value))
        return telling(call.run, Const(filled[:MAX_TEXT]), (*call.args, *call.kwargs.values()), call.site)
    args = [key_of(value) for value in call.args]
    if call.name == "join" and args and isinstance(args[0], tuple):
        return telling(call.run, Const(owner.value.join(map(str, args[0]))[:MAX_TEXT]), call.args, call.site)
    if call.name == "join" and call.args:
        return shown(call.run, call.args[0], call.site)
    if call.name not in STRING_METHODS or any("{" in str(arg) for arg in args):
        return UNKNOWN
    try:
        result = getattr(owner.value, call.name)(*args)
    except (TypeError, ValueError):
        return UNKNOWN
    if isinstance(result, list | tuple):
        return Seq.of(Const(part) for part in result)
    return Const(result[:MAX_TEXT] if isinstance(result, str) else result)
