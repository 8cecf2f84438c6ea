"""Text, which may name a column or a file, or be a query."""

from __future__ import annotations

import re

from holdwater.servers.code.analyser.domain.flow import key_of
from holdwater.servers.code.analyser.domain.kinds import Clock
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.values import MAX_TEXT, UNKNOWN, Const, Data, Seq, Value
from holdwater.servers.code.analyser.domain.words import word_set

STRING_METHODS = word_set(
    """lower upper title capitalize strip lstrip rstrip startswith endswith replace split rsplit removeprefix
    removesuffix isdigit isupper islower partition rpartition find count casefold"""
)


def written(run: Run, value: Value) -> str:
    """A value as text. A date can be found again from it, since the text may be a query."""
    if isinstance(value, Data) and isinstance(value.kind, Clock) and value.rows is None and value.lin is not None:
        spelled = f"{{{value.lin!r}}}"
        run.saved[spelled] = value
        return spelled
    return str(key_of(value))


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
        return Const(filled[:MAX_TEXT])
    args = [key_of(value) for value in call.args]
    if call.name == "join" and args and isinstance(args[0], tuple):
        return Const(owner.value.join(map(str, args[0]))[:MAX_TEXT])
    if call.name not in STRING_METHODS or any("{" in str(arg) for arg in args):
        return UNKNOWN
    try:
        result = getattr(owner.value, call.name)(*args)
    except (TypeError, ValueError):
        return UNKNOWN
    if isinstance(result, list | tuple):
        return Seq.of(Const(part) for part in result)
    return Const(result[:MAX_TEXT] if isinstance(result, str) else result)
