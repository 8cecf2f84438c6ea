"""The size, stop or cost of a trade at a bar's open is set by how that bar ended."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import graph
from holdwater.servers.code.analyser.outline.functions.branches import blocks_around, leads_to
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal, name_of, once
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.trades.bars import (
    LAST,
    BarRead,
    counts_bars,
    is_a_look_up,
    read_of,
    words_of,
)
from holdwater.servers.code.analyser.outline.trades.columns import Made, columns_set, making_of
from holdwater.servers.code.analyser.outline.trades.grounds import WHOLE_BAR, grounds_for, grounds_of
from holdwater.servers.code.analyser.outline.trades.lateness import (
    is_an_indicator,
    is_left_behind,
    lags_whole_tables,
    lateness,
    latest,
)
from holdwater.servers.code.analyser.outline.trades.pricing import Fill, fills_of, sources_of
from holdwater.servers.code.analyser.outline.trades.stops import touches_of
from holdwater.shared.i18n import say

BEFORE_THE_CLOSE = Concern(
    Hazard.SAME_BAR,
    say("A trade is filled before this bar has closed, and this value is read from the same bar"),
    say("Does the value depend on that bar's high, low, close or volume, and does it gate or size the trade?"),
    say("where the column is computed, and whether it is lagged"),
)
LEFT_BEHIND = BEFORE_THE_CLOSE._replace(
    claim=say("The signal is held back until this bar's open, and this value is read from the bar itself"),
    is_beyond_the_flow=True,  # The interpreter takes no view of a column that it did not see made.
)
OWN_BAR = Concern(
    Hazard.SAME_BAR,
    say("This trailing figure includes its own bar, and the file prices or sizes trades"),
    say("Is it used for a trade that is made before that bar has closed?"),
    say("the code that reads the column"),
)
READ_AT_THE_OPEN = OWN_BAR._replace(
    claim=say("This trailing figure includes its own bar, and sets the terms of a trade at that bar's open"),
    is_beyond_the_flow=True,
)

_QUANTITIES = word_set("shares qty quantity units size lots")
_SET_AT_ONCE = _QUANTITIES | word_set("stop sl slippage slip")  # as against what may be worked out after the exit
_TERMS = _SET_AT_ONCE | word_set("tp target impact cost risk")
_QUALIFIERS = word_set("loss price px level initial position pos order trade entry long short dist distance pct bps")
_OUTCOMES = word_set("hit pnl ret return exit reached")
_TRAILING = ("rolling", "ewm", "rolling_mean", "rolling_std", "rolling_median", "ewm_mean")


def signs(routine: Routine) -> Iterator[Sign]:
    if opening := next((read for fill in fills_of(routine) if (read := fill.at("open"))), None):
        yield from _sized_later(routine, opening)
        yield from _set_later(routine)
        yield from _beside_the_open(routine, opening)
    if routine.says("rolling", "ewm"):
        yield from _made_for_an_open(routine)


def _sized_later(routine: Routine, opening: BarRead) -> Iterator[Sign]:
    """The sum that is spent at the open is worked out from the holdings' worth at the same bar's close."""
    for node in routine.nodes(ast.BinOp):
        if not isinstance(node.op, ast.Div | ast.FloorDiv) or sources_of(routine, node.left)[0]:
            continue
        prices = [each for each in sources_of(routine, node.right)[0] if each.price == "open"]
        if prices and words_of(routine.text(routine.statement(node)).partition("=")[0]) & _QUANTITIES:
            found = latest(routine, grounds_of(routine, node.left), prices[0])
            if found and found[0] > Weight.FAIR:
                yield BEFORE_THE_CLOSE.at(routine, found[1].node, found[0], node)


@once
def _terms_at_the_open(routine: Routine) -> list[tuple[Fill, ast.AST, BarRead]]:
    """Each read of the bar that is filled at its open, with the term of the trade that it goes into."""
    found: list[tuple[Fill, ast.AST, BarRead]] = []
    paid = {read.node for fill in fills_of(routine) for read in fill.reads}  # A setting may choose among them.
    for fill in fills_of(routine):
        if (opening := fill.at("open")) and fill.is_only_at("open") and LAST not in opening.cursors:
            for words, term in _terms_of(routine, fill):
                reads = [each for each in grounds_of(routine, term) if each.bars_after(opening) == 0]
                reads = reads if words - _QUALIFIERS <= _SET_AT_ONCE else [each for each in reads if not each.price]
                found += [
                    (fill, term, each)
                    for each in reads
                    if each.price != "open" and each.column != WHOLE_BAR and each.node not in paid
                ]
    return found


def _terms_of(routine: Routine, fill: Fill) -> Iterator[tuple[frozenset[str], ast.expr]]:
    """What is kept as a size, a stop or a cost in the trade's own branch, before the bar is tested for an exit."""
    blocks = blocks_around(routine, fill.place)
    block, step = blocks[0]
    above = routine.parent[step]
    if isinstance(above, ast.If) and len(block) <= 2 and above.orelse:  # It only chooses the price or the side.
        block, step = blocks[1]
    if counts_bars(routine.parent[step]) and not fill.is_an_entry:
        return  # The price is read on every bar, whether or not there is a trade.
    touches = [each.test for each in touches_of(routine) if leads_to(routine, fill.place, each.test)]
    for node in (part for each in block for part in ast.walk(each) if part in routine.parent):
        for name, value in _named_in(node):
            words = words_of(name)
            if words & _TERMS and not words & _OUTCOMES and not isinstance(value, ast.Compare | ast.BoolOp):
                is_with_the_fill = leads_to(routine, fill.place, value) or leads_to(routine, value, fill.place)
                if is_with_the_fill and not any(leads_to(routine, each, value) for each in touches):
                    yield words, value


def _named_in(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.Assign):
        yield key_of(node.targets[0]).rpartition(".")[2], node.value
    elif isinstance(node, ast.keyword):
        yield node.arg or "", node.value
    elif isinstance(node, ast.Dict):
        yield from zip((str(literal(each)) for each in node.keys), node.values, strict=True)


def _set_later(routine: Routine) -> Iterator[Sign]:
    for fill, term, read in _terms_at_the_open(routine):
        if fill.is_an_exit:
            continue
        concern = BEFORE_THE_CLOSE
        weight = Weight.SURE if read.price else lateness(routine, read, fill.reads[0])
        if weight == Weight.STRONG and is_left_behind(routine, read, grounds_for(routine, fill.place)):
            weight, concern = Weight.SURE, LEFT_BEHIND
        # A cap by the bar's volume stands for an order that is worked through the bar.
        if weight and (read.field == "volume" or not fill.is_an_entry):
            weight = min(weight, Weight.STRONG)
        if weight:
            yield concern.at(routine, read.node, weight, term)


def _beside_the_open(routine: Routine, opening: BarRead) -> Iterator[Sign]:
    """Other indicators of the bar that is filled at its open, whose use was not followed."""
    asked: set[str] = set()
    for node in (*routine.nodes(ast.Subscript), *routine.calls_to("get")):
        if not is_a_look_up(routine, node) or isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        read = read_of(routine, node)
        if read is None or read.column in asked or not is_an_indicator(read) or _is_a_whole_column(routine, node):
            continue
        if (weight := lateness(routine, read, opening)) and not _is_for_the_next_bar(routine, node):
            asked.add(read.column)
            yield BEFORE_THE_CLOSE.at(routine, node, min(weight, Weight.STRONG))


def _is_a_whole_column(routine: Routine, node: ast.AST) -> bool:
    return getattr(routine.parent[node], "attr", "") in ("to_numpy", "values", "rolling")


def _is_for_the_next_bar(routine: Routine, node: ast.AST) -> bool:
    """It is read after the bar's last fill at the open."""
    places = [each.place for each in fills_of(routine) if each.at("open") and not each.others]
    branches = [routine.parent[routine.statement(each)] for each in places]
    ends = (each if isinstance(each, ast.If) else routine.loop_around(each) or each for each in branches)
    return all(getattr(node, "lineno", 0) > getattr(each, "end_lineno", 10**9) for each in ends)


def _made_for_an_open(routine: Routine) -> Iterator[Sign]:
    """A column is made here, and the fills that read it are in a file that this one imports. The lag belongs here."""
    top = routine.file[0]
    trades = routine.source.mentions("slippage", "participation", "position_size")
    if not trades and not routine.source.mentions("backtest", "simulat"):
        return
    for name, _, value in columns_set(routine):
        if not any(name_of(each) in _TRAILING for each in ast.walk(value)) or "shift(" in routine.history(value):
            continue
        settings = [each for column, _, each in columns_set(routine) if column == name]
        if value is not settings[-1] or lags_whole_tables(top):
            continue
        if _is_read_at_an_open(top, name) and _includes_its_close(routine, value):
            yield READ_AT_THE_OPEN.at(routine, value, Weight.SURE, value)
        elif trades and words_of(name) & {"vol", "volume", "volatility", "atr", "adv"}:
            yield OWN_BAR.at(routine, value, Weight.SLIGHT)


def _includes_its_close(routine: Routine, figure: ast.expr) -> bool:
    making = making_of(routine, figure)
    return Made.LAGGED not in making and (Made.AT_THE_CLOSE in making or "vol" in words_of(routine.text(figure)))


def _is_read_at_an_open(top: Routine, column: str) -> bool:
    texts = graph.imported_texts(top).items()
    quoted = (f'"{column}"', f"'{column}'")
    paths = [
        path
        for path, text in texts
        if any(each in text for each in quoted) and "open" in text.lower() and "shift(" not in text
    ]
    readers = (each for path in paths for each in graph.file_at(top.project, path) if each.says("open"))
    return any(read.column == column.lower() for each in readers for _, _, read in _terms_at_the_open(each))
