"""A position that earns the return of the bar that it was decided on."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.branches import reaching
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, name_of, receiver_of, subject_of
from holdwater.servers.code.analyser.outline.functions.shapes import series_in
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.trades.bars import BarRead, cursor_of, first_row_of, read_of, words_of
from holdwater.servers.code.analyser.outline.trades.columns import Made, Making, making_of
from holdwater.servers.code.analyser.outline.trades.grounds import WINDOW, grounds_of, grounds_of_a_state
from holdwater.shared.i18n import say

UNLAGGED = Concern(
    Hazard.SAME_BAR,
    say("A position is multiplied by a return of the same row, with no lag in sight"),
    say("Was the position lagged before it arrived, or is the return that of the next bar?"),
    say("where both are computed"),
)
SAME_PASS = UNLAGGED._replace(
    claim=say("A position is set from the rows up to this bar, and then earns this bar's return")
)
FROM_THE_DATE = Concern(
    Hazard.SAME_BAR,
    say("A position is given the returns from its own date on, and that date's return ends at its close"),
    say("Was the position decided before that date's return began?"),
    say("the last row that the position is made from"),
)

_SIGNALS = word_set("signal signals sig")
_POSITIONS = _SIGNALS | word_set(
    "pos position positions weight weights w exposure leverage lev holding holdings action"
)
_RETURNS = word_set("return returns ret rets")
_PROFITS = _RETURNS | word_set("pnl gross net strat strategy equity profit")
_ALREADY_LAGGED = word_set("lag lagged prev previous delayed held executed shifted")
_TO_COME = word_set("fwd forward next future expected target mean cov")
_OWN_BAR = re.compile(  # the ways to write the move that ends on a row
    r"pct_change\((1|fill_method=\w+)?\)|/.*shift\(1?\)|log\(.*diff\(\)|close\W* / (\w+\W+)?open|/.*- ?1\]\S* ?- ?1"
)


class Product(NamedTuple):
    node: ast.expr
    position: ast.expr
    earned: ast.expr
    is_own_bar: bool  # The return is seen to end on its own row. Otherwise it is only called a return.


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("for ") and routine.says("pct_change"):
        yield from _picked_on_the_day(routine)
    if not routine.says("*", ".mul", "@", "dot(") or not re.search(
        r"ret(?!urn )|pct_c|shift\(|diff\(|/|1\]|prev", routine.code
    ):
        return
    if routine.name == "step" and routine.says("+= 1"):
        return  # An environment moves on a bar between the action and its reward.
    for product in _products(routine):
        yield from list(_in_one_pass(routine, product)) or _row_by_row(routine, product)


def _products(routine: Routine) -> Iterator[Product]:
    """Each factor that is multiplied by a return."""
    chains = [(each, _factors(each)) for each in routine.nodes(ast.BinOp) if _multiplies(each)]
    found: list[tuple[ast.expr, list[ast.expr]]] = [each for each in chains if not _multiplies(routine.parent[each[0]])]
    for call in routine.calls_to("mul", "multiply", "dot"):
        if call.args and (subject := subject_of(call)) is not None:
            found.append((call, [subject, call.args[-1]]))
    for node, chain in found:
        factors = [each for each in chain if not isinstance(getattr(each, "op", None), ast.Pow)]
        written = {each: f"{routine.text(each)} {routine.text(_table_of(routine, each))}" for each in factors}
        own = [each for each in factors if _OWN_BAR.search(written[each]) or _end_of_the_move(routine, each)]
        named = [each for each in factors if words_of(routine.text(each)) & _RETURNS]
        for earned in (own or named)[:1]:
            if not words_of(written[earned]) & _TO_COME and Made.AHEAD not in making_of(routine, earned):
                others = (
                    each
                    for each in factors
                    if each not in (*own, *named) and (key_of(each) or series_in(routine, each))
                )
                yield from (Product(node, each, earned, bool(own)) for each in others)


def _end_of_the_move(routine: Routine, factor: ast.expr) -> BarRead | None:
    """In a loop: the later close, where a factor is made of two closes in a row."""
    if routine.loop_around(factor) is None or not isinstance(routine.definition(factor) or factor, ast.BinOp):
        return None
    reads = grounds_of(routine, factor)
    if not reads or any(each.price != "close" for each in reads):
        return None
    last = max(reads, key=lambda each: each.offset)
    return last if {each.bars_after(last) for each in reads} == {0, -1} else None


def _multiplies(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.MatMult)


def _factors(node: ast.expr) -> list[ast.expr]:
    return (
        [*_factors(node.left), *_factors(node.right)] if isinstance(node, ast.BinOp) and _multiplies(node) else [node]
    )


def _table_of(routine: Routine, node: ast.AST) -> ast.AST:
    """The computation that some rows or cells are picked from."""
    for _ in range(12):
        inner = routine.definition(node) or (node.value if isinstance(node, ast.Subscript | ast.Attribute) else None)
        if isinstance(node, ast.Call) and name_of(node) in ("fillna", "dropna", "reindex", "to_numpy", "copy"):
            inner = receiver_of(node)
        if inner is None:
            break
        node = inner
    return node


def _row_by_row(routine: Routine, product: Product) -> Iterator[Sign]:
    node, position = product.node, product.position
    words, history = words_of(routine.text(position)), routine.history(position)
    making = _with_what_is_given(routine, making_of(routine, position))
    is_decided = product.is_own_bar and bool(re.search(r"np\.(where|sign)\(|[<>].*astype\(", history))
    if (
        not making
        or not series_in(routine, position)
        or not (words & _POSITIONS or is_decided)
        or words & _ALREADY_LAGGED
        or _is_lagged_after(routine, node)
    ):
        return
    if (Made.LAGGED in making and Made.AT_THE_CLOSE not in making) or re.search(r"- ?1\]", history):
        return
    if routine.number(position) is not None:
        return  # A setting.
    is_signal = bool(words_of(history) & _SIGNALS) or is_decided
    is_a_matrix_product = name_of(node) == "dot" or isinstance(getattr(node, "op", None), ast.MatMult)
    if is_a_matrix_product and routine.loop_around(node) is None and not is_signal:
        return  # One set of weights over a window of returns is a risk figure.
    is_a_profit = bool(words_of(routine.text(routine.statement(node)).partition("=")[0]) & _PROFITS)
    is_a_position = is_signal or bool(words & _POSITIONS - {"weight", "w"})
    is_seen = Made.AT_THE_CLOSE in making and (
        is_signal or words & _POSITIONS - {"weights"} or _varies(routine, position)
    )
    is_never_lagged = (
        is_signal and routine.definition(position) and not routine.source.mentions("shift(", "roll(", "lag")
    )
    if product.is_own_bar and is_a_profit and is_a_position and (is_seen or is_never_lagged):
        yield UNLAGGED.at(routine, node, Weight.SURE)
    elif is_signal or (product.is_own_bar and words & _POSITIONS - {"weight"}):
        yield UNLAGGED.at(routine, node, Weight.STRONG)
        yield UNLAGGED.at(routine, routine.definition(position) or node, Weight.STRONG)  # where a lag would go
    elif routine.source.mentions("backtest", "sharpe"):
        yield UNLAGGED.at(routine, node, Weight.SLIGHT if routine.source.mentions("shift(") else Weight.FAIR)


def _with_what_is_given(routine: Routine, making: Making) -> Making:
    """A parameter is what the file's callers pass for it."""
    found = set(making)
    for name in (each for each in making if isinstance(each, str)):
        for caller, call in routine.callers:
            found |= making_of(caller, routine.given(call).get(name))
    return frozenset(found)


def _varies(routine: Routine, position: ast.expr) -> bool:
    """From row to row, as against one set of weights."""
    return any(name_of(each) in ("rolling", "ewm", "DataFrame", "ffill") for each in routine.parts(position))


def _is_lagged_after(routine: Routine, product: ast.expr) -> bool:
    """A product that is shifted as a whole is an indicator."""
    kept_as = routine.text(routine.statement(product)).partition("=")[0].strip()
    later = (routine.text(each) for each in routine.calls_to("shift") if each.lineno >= product.lineno)
    return any(each.startswith(kept_as + ".") or routine.text(product) in each for each in later)


def _in_one_pass(routine: Routine, product: Product) -> Iterator[Sign]:
    """In a loop over bars, where the order of the statements says what was known."""
    node, position, earned, is_own_bar = product
    loops = [each for each in routine.ancestors(node) if isinstance(each, ast.For)]
    if not loops or not any(loops[-1] in routine.ancestors(each) for each in _settings_of(routine, position)):
        return
    own = routine.parts(earned)
    now = [each for each in grounds_of_a_state(routine, position) if not each.offset and each.cursors <= {*loops}]
    now = [each for each in now if each.node not in own]
    seen = [each for each in now if each.column == WINDOW or each.price == "close"]
    seen += [each for each in now if not each.field and Made.AT_THE_CLOSE in making_of(routine, each.node)]
    is_a_position = bool(words_of(routine.text(position)) & _POSITIONS) or any(each.column == WINDOW for each in seen)
    if not is_a_position:
        return
    signals = [
        each for each in now if words_of(each.column) & _SIGNALS and Made.LAGGED not in making_of(routine, each.node)
    ]
    if (known := next(iter(seen or signals), None)) is None or words_of(routine.text(position)) & _ALREADY_LAGGED:
        return
    weight = Weight.SURE if is_own_bar and seen else Weight.STRONG
    read = _end_of_the_move(routine, earned) or read_of(routine, earned)
    if read is not None and read.bars_after(known) == 0:
        yield SAME_PASS.at(routine, node, weight, known.node)
        yield SAME_PASS.at(routine, known.node, Weight.STRONG)
    for part in own:
        found, statement = first_row_of(routine, part), routine.statement(part)
        # Prices from the date on give returns only from the next.
        if found and found[0] in known.cursors and not found[1] and _are_returns(routine, part):
            yield FROM_THE_DATE.at(routine, statement, weight, node)
            return


def _settings_of(routine: Routine, position: ast.expr) -> Iterator[ast.expr]:
    for part in ast.walk(position):
        yield from reaching(routine, part)


def _are_returns(routine: Routine, rows: ast.AST) -> bool:
    """The rows are cut from a table of returns, and not from the prices that returns are then made of."""
    cut = next((each for each in routine.ancestors(rows) if isinstance(each, ast.Subscript)), None)
    if cut is None:
        return not _OWN_BAR.search(routine.text(routine.statement(rows)))
    table = f"{routine.text(cut.value)} {routine.text(_table_of(routine, cut))}"
    return bool(_OWN_BAR.search(table) or words_of(table) & _RETURNS)


def _picked_on_the_day(routine: Routine) -> Iterator[Sign]:
    """`returns.loc[day, picks]`, where the picks were made from that day's close."""
    for node in routine.nodes(ast.Subscript):
        if not isinstance(node.slice, ast.Tuple) or len(node.slice.elts) != 2 or routine.loop_around(node) is None:
            continue
        rows, picks = node.slice.elts
        if not key_of(picks) or not _OWN_BAR.search(routine.text(_table_of(routine, node))):
            continue
        row = cursor_of(routine, rows) or first_row_of(routine, rows)
        is_earned = getattr(routine.parent[node], "attr", "") in ("mean", "sum")
        if row is None or not is_earned or Made.AHEAD in making_of(routine, node):
            continue
        now = (each for each in grounds_of(routine, picks) if each.cursors == {row[0]} and each.offset >= row[1])
        seen = (each for each in now if each.column == WINDOW or Made.AT_THE_CLOSE in making_of(routine, each.node))
        if known := next(seen, None):
            yield SAME_PASS.at(routine, node, Weight.SURE, known.node)
