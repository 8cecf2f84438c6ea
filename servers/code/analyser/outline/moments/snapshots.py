"""Today's figures, where the past is known by its rows or by an engine's callback, and by no date."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, receiver_of
from holdwater.servers.code.analyser.outline.functions.scopes import IN_TIME
from holdwater.servers.code.analyser.outline.functions.shapes import series_in
from holdwater.servers.code.analyser.outline.functions.spreads import Spread, holder_of, names_in
from holdwater.servers.code.analyser.outline.moments.fetches import REACHED, UNDATED
from holdwater.servers.code.analyser.outline.moments.providers import Supply
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.moments.replies import presents_in
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

ON_EVERY_ROW = Concern(
    Hazard.UNPUBLISHED,
    say("Today's figures are put on every row of a history"),
    say("Is any row but the last traded on, or used to train a model?"),
    say("the code that reads the result"),
)

_CALLBACKS = re.compile(r"next|populate_(indicators|(entry|exit|buy|sell)_trend)|on_trading_iteration")
_A_HISTORY = re.compile(r"\.(download|history)\(")
_PRICES = re.compile(r"\W(adj )?(close|volume)\W*$")


def signs(routine: Routine) -> Iterator[Sign]:
    bases = routine.owner.bases if routine.owner and _CALLBACKS.fullmatch(routine.name) else []
    if any("Strategy" in key_of(each) for each in bases):
        yield from _in_a_callback(routine)
    if routine.says("info", "fundament", "market_cap", "overview", "sentiment") and routine.says("close", "df[", "ry("):
        yield from _on_every_row(routine)


def _in_a_callback(routine: Routine) -> Iterator[Sign]:
    """An engine cuts its own data at the bar, but not what a strategy fetches from elsewhere."""
    for node, present in presents_in(routine):
        is_lined_up = present.fetch.supply is Supply.RECENT and routine.says("merge", "join(", "reindex(", ".map(")
        if present.fetch.is_seen and not is_lined_up and is_replayed(routine, node) is Replayed.YES:
            place = present.routine.site(present.fetch.node)
            concern = UNDATED if present.routine is routine else REACHED
            if present.routine is routine or present.routine.owner in (None, routine.owner):  # and not the engine's
                yield Sign(concern, Weight.SURE, place, routine.site(node), routine.site(routine.node))


def _on_every_row(routine: Routine) -> Iterator[Sign]:
    for node, present in presents_in(routine):
        if present.fetch.supply is not Supply.SNAPSHOT or is_replayed(routine, node) < Replayed.YES:
            continue
        figures = Spread(routine, origin=node)
        places = (*_columns_set(routine, figures), *_products(routine, figures))
        for place in sorted(places, key=lambda each: each.lineno)[:1]:
            is_used = routine.project.replays_history or routine.source.mentions(".fit(", "shift(-")
            is_sure = is_used and present.fetch.is_seen and "iloc[-1]" not in routine.after(place)
            yield ON_EVERY_ROW.at(routine, place, Weight.SURE if is_sure else Weight.FAIR, place)


def _columns_set(routine: Routine, figures: Spread) -> Iterator[ast.stmt | ast.expr]:
    for store in routine.nodes(ast.Assign):
        column = store.targets[0]
        if isinstance(column, ast.Subscript) and isinstance(column.value, ast.Name) and figures.reaches(store.value):
            table = holder_of(column)
            if table not in names_in(store.value) and _runs_along_time(routine, column.value):
                yield store
    for call in routine.calls_to("assign", "with_columns"):
        rows = receiver_of(call) or call
        if not figures.reaches(rows) and figures.reaches(call) and _runs_along_time(routine, rows):
            yield call


def _runs_along_time(routine: Routine, table: ast.AST) -> bool:
    """It was downloaded as a history, or a column of it is shifted or rolled."""
    if (made := routine.definition(table)) is not None and isinstance(made, ast.Dict | ast.DictComp):
        return False
    moved = rf"\b{re.escape(key_of(table).lower())}(\[[^\]]*\]|\.\w+){IN_TIME.pattern}"
    return bool(_A_HISTORY.search(routine.text(made)) or (key_of(table) and re.search(moved, routine.code)))


def _products(routine: Routine, figures: Spread) -> Iterator[ast.stmt | ast.expr]:
    """A column of prices, times or over one of the figures."""
    for step in (each for each in routine.nodes(ast.BinOp) if isinstance(each.op, ast.Mult | ast.Div)):
        for rows, other in ((step.left, step.right), (step.right, step.left)):
            is_a_column = isinstance(rows, ast.Subscript) and _PRICES.search(routine.text(rows))
            is_a_row = (
                re.search(r"iloc|iterrows|row|\[-1\]|latest|last", routine.history(rows)) if is_a_column else None
            )
            if is_a_column and not is_a_row and series_in(routine, rows):
                yield from [step] if figures.reaches(other) and not figures.reaches(rows) else ()
