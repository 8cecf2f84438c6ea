"""The patterns of a `match` statement."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.flow import as_data
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.values import Instance, Map, Seq, Value
from holdwater.servers.code.analyser.engine import calls
from holdwater.servers.code.analyser.engine.expressions import evaluate
from holdwater.servers.code.analyser.engine.names import bind
from holdwater.servers.code.analyser.libraries import dispatch
from holdwater.servers.code.analyser.operations.defining import as_a_test


def matched(run: Run, case: ast.match_case, subject: Value) -> list[Value]:
    """Bind a case's names. Gives the values that decide whether it is taken."""
    tested = _tested(run, case.pattern, subject)
    return [as_a_test(run, each) for each in (*tested, *([evaluate(run, case.guard)] if case.guard else ()))]


def _tested(run: Run, pattern: ast.pattern, subject: Value) -> list[Value]:
    if isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name:
        bind(run, pattern.name, subject)
    inner = [each for part, value in _parts(run, pattern, subject) for each in _tested(run, part, value)]
    is_a_test = isinstance(pattern, ast.MatchValue | ast.MatchSingleton | ast.MatchClass)
    return [subject, *inner] if is_a_test else inner


def _parts(run: Run, pattern: ast.pattern, subject: Value) -> list[tuple[ast.pattern, Value]]:
    """Each inner pattern, with what it is matched against."""
    inner = [each for each in ast.iter_child_nodes(pattern) if isinstance(each, ast.pattern)]
    match pattern, subject:
        case ast.MatchAs() | ast.MatchOr(), _:
            values = [subject] * len(inner)
        case ast.MatchSequence(), Seq() if len(subject.items) == len(inner):
            values = list(subject.items)
        case ast.MatchMapping(keys), Map():
            values = [dispatch.get_item(run, subject, evaluate(run, key), key) for key in keys]
        case ast.MatchClass(patterns=unnamed, kwd_attrs=names), Instance():
            fields = calls.fields_of(subject.of)[: len(unnamed)] if subject.of else []
            values = [as_data(Seq.of(subject.attrs.values()))] * (len(unnamed) - len(fields))
            values += [calls.attribute(run, subject, name, pattern) for name in (*fields, *names)]
        case _:
            values = [as_data(subject)] * len(inner)
    return list(zip(inner, values, strict=True))
