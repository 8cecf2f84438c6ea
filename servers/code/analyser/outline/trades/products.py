"""A column of positions that earns the returns of the bars that it was decided on."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.branches import reaching
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, name_of, receiver_of
from holdwater.servers.code.analyser.outline.functions.shapes import series_in
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.servers.code.analyser.outline.trades import passes
from holdwater.servers.code.analyser.outline.trades.bars import (
    words_of,
)
from holdwater.servers.code.analyser.outline.trades.columns import Made, Making, making_of, traced_making
from holdwater.servers.code.analyser.outline.trades.factors import (
    ALREADY_LAGGED,
    NAMES,
    POSITIONS,
    WEIGHTS,
    Product,
    chains_of,
    products_of,
    windows_in,
)
from holdwater.servers.code.analyser.outline.trades.grounds import drawn_from
from holdwater.servers.code.analyser.outline.trades.lateness import SIGNALS
from holdwater.servers.code.analyser.outline.trades.moves import (
    RETURNS,
    bare,
    first_open_of,
    is_made_so_elsewhere,
    table_of,
    unshifted,
)
from holdwater.servers.code.analyser.outline.trades.strategies import answerers, is_a_strategy
from holdwater.shared.i18n import say

UNLAGGED = passes.SAME_PASS._replace(
    claim=say("A position is multiplied by a return of the same row, with no lag in sight")
)
BY_ITS_OWN_RETURN = UNLAGGED._replace(
    claim=say("A return is scaled by a trailing figure that includes that same return"), is_beyond_the_flow=True
)
FROM_AN_OPEN = UNLAGGED._replace(claim=say("The return begins at an open, before the close that decides the position"))

_PROFITS = word_set("pnl gross net strat strategy equity profit port portfolio scaled managed targeted overlay")
_SCALES = word_set("scale scalar scaler scaling multiplier mult size sizing")
_DECISION = re.compile(r"np\.(where|sign)\(|[<>].*astype\(")
_EARLIER_ROW = re.compile(r"- ?(1|\w*(lag|delay)\w*)\]")


def signs(routine: Routine) -> Iterator[Sign]:
    yield from passes.signs(routine)
    for product in products_of(routine):
        found = [*passes.in_one_pass(routine, product), *_by_its_own_return(routine, product)]
        yield from found or _row_by_row(routine, product)
    if routine.says("open") and routine.says("pct_change", "shift("):
        yield from _from_an_open(routine)


def _row_by_row(routine: Routine, product: Product) -> Iterator[Sign]:
    node, position, earned, is_own_bar = product
    words = words_of(
        " ".join(routine.text(each) for each in routine.lineage(position) if each is position or key_of(each))
    )
    is_decided = name_of(node) == "where" or (is_own_bar and bool(_DECISION.search(routine.history(position))))
    is_named = is_decided or bool(words & POSITIONS)
    if not (is_named or (is_own_bar and _is_compounded(routine, node))) or _is_no_position(routine, product):
        return
    making = traced_making(routine, position)
    is_seen = Made.AT_THE_CLOSE in making
    is_lagged = Made.LAGGED in making or (words & ALREADY_LAGGED and not key_of(routine.definition(position)))
    if not making or (is_lagged and not is_seen) or Made.AHEAD in traced_making(routine, earned):
        return
    is_own_bar = is_own_bar or is_made_so_elsewhere(routine, earned)
    is_signal = is_decided or bool(words_of(routine.history(position)) & SIGNALS) or _is_an_answer(routine, position)
    is_a_matrix_product = name_of(node) == "dot" or isinstance(getattr(node, "op", None), ast.MatMult)
    if is_a_matrix_product and routine.loop_around(node) is None and not is_signal:
        return  # One set of weights over a window of returns is a risk figure.
    if not is_seen and "predict(" in routine.history(position) and _lags_anything(routine):
        is_own_bar = product.is_own_bar  # A model's inputs are most often the lags that the file makes.
    is_held = is_signal or bool(words & POSITIONS - WEIGHTS) or _is_held_row_by_row(routine, product)
    is_unlagged = is_seen or (is_signal and _is_never_lagged(routine, position, making))
    if is_own_bar and is_held and is_unlagged and _is_a_profit(routine, node, bool(words & POSITIONS)):
        yield UNLAGGED.at(routine, node, Weight.SURE)
    elif is_signal or (is_own_bar and words & POSITIONS - {"weight"}):
        yield UNLAGGED.at(routine, node, Weight.STRONG)
        yield UNLAGGED.at(routine, routine.definition(position) or node, Weight.STRONG)  # where a lag would go
    elif words_of(routine.text(position)) & POSITIONS and routine.source.mentions("backtest", "sharpe"):
        yield UNLAGGED.at(routine, node, Weight.SLIGHT if routine.source.mentions("shift(") else Weight.FAIR)


def _is_no_position(routine: Routine, product: Product) -> bool:
    """It is one figure for all the bars, or an earlier row's, or the product is an indicator."""
    node, position = product.node, product.position
    if not series_in(routine, position) or _is_one_figure(routine, position) or _is_an_indicator(routine, node):
        return True
    loop, settings = routine.loop_around(node), routine.settings.get(key_of(position), ())
    in_the_loop = [value for _, value in settings if loop and loop in routine.ancestors(value)]
    if in_the_loop and not {*in_the_loop} & {*reaching(routine, position)}:
        return True  # It is carried over from the last pass.
    is_a_stray_mask = name_of(node) == "where" and not (
        _kept_as(routine, node) & _PROFITS or _is_returned(routine, node) or _is_compounded(routine, node)
    )
    return is_a_stray_mask or bool(_EARLIER_ROW.search(routine.history(position)))


def _is_one_figure(routine: Routine, position: ast.expr) -> bool:
    """A setting, or one weight for each name in a dictionary."""
    if routine.number(position) is not None:
        return True
    source = drawn_from(routine, position) or routine.definition(position) or position
    is_by_name = name_of(source) in ("items", "values", "get")
    if isinstance(source, ast.Subscript) and isinstance(source.slice, ast.Name):
        names = drawn_from(routine, source.slice) or routine.definition(source.slice)
        is_by_name = bool(words_of(routine.text(names)) & NAMES)
    return is_by_name and not words_of(routine.text(position)) & POSITIONS - WEIGHTS


def _is_an_indicator(routine: Routine, product: ast.expr) -> bool:
    """The product is a weighted mean, or is shifted as a whole, or a window is run along it at once."""
    if _kept_as(routine, product) & {"mean", "avg", "average"}:
        return True
    kept_as = routine.text(routine.statement(product)).partition("=")[0].strip()
    later = (routine.text(each) for each in routine.calls_to("shift") if each.lineno >= product.lineno)
    is_shifted = any(each.startswith(kept_as + ".") or routine.text(product) in each for each in later)
    return is_shifted or any(name_of(each) in ("rolling", "ewm") for each in routine.ancestors(product))


def _is_held_row_by_row(routine: Routine, product: Product) -> bool:
    """As against one set of weights."""
    varies = any(name_of(each) in ("rolling", "ewm", "DataFrame", "ffill") for each in routine.parts(product.position))
    is_across_names = "axis=1" in routine.text(routine.statement(product.node))
    return varies and (is_across_names or _is_compounded(routine, product.node))


def _is_a_profit(routine: Routine, product: ast.AST, is_named: bool) -> bool:
    """Indicators are compounded and handed back too, so that counts only for what is called a position."""
    if _kept_as(routine, product) & (_PROFITS | RETURNS):
        return True
    return is_named and (_is_returned(routine, product) or _is_compounded(routine, product))


def _is_returned(routine: Routine, product: ast.AST) -> bool:
    return isinstance(routine.statement(product), ast.Return)


def _is_compounded(routine: Routine, product: ast.AST) -> bool:
    return any(product in routine.parts(each) for each in routine.calls_to("cumprod"))


def _kept_as(routine: Routine, node: ast.AST) -> frozenset[str]:
    """The words that name a result."""
    statement = routine.statement(node)
    aliases = (each for each in routine.ancestors(node) if isinstance(each, ast.Call) and name_of(each) == "alias")
    if name := next((each.args[0] for each in aliases if each.args), None):
        return words_of(routine.text(name))
    return words_of(routine.text(statement).partition("=")[0] if not isinstance(statement, ast.Return) else "")


def _is_an_answer(routine: Routine, position: ast.AST) -> bool:
    """A strategy gave a row of it for each bar. A model's inputs may be lagged, and so its forecasts."""
    answer = table_of(routine, position)
    return is_a_strategy(answer) and name_of(answer) != "predict"


def _makers_of(routine: Routine, position: ast.AST) -> list[Routine]:
    answer = table_of(routine, position)
    return answerers(routine, answer) if isinstance(answer, ast.Call) else []


def _is_never_lagged(routine: Routine, position: ast.AST, making: Making) -> bool:
    """How it is made was not followed, and nothing that may have made it holds a series back."""
    makers = _makers_of(routine, position)
    if _is_an_answer(routine, position) and makers:
        return not any(map(_lags_anything, makers))
    is_given = any(isinstance(each, str) for each in making) and not _is_an_answer(routine, position)
    return (
        routine.definition(position) is not None and not is_given and not any(map(_lags_anything, [routine, *makers]))
    )


def _lags_anything(routine: Routine) -> bool:
    """Its file holds a series back, other than to take a change of it."""
    if routine.source.matches(r"roll\(|(?<![a-z])(lag|delay)(?![a-z])"):
        return True
    shifts = ((home, call) for home in routine.file for call in home.calls_to("shift"))
    return not all(_only_takes_a_change(home, call) for home, call in shifts)


def _only_takes_a_change(routine: Routine, shift: ast.Call) -> bool:
    steps = (each for each in routine.ancestors(shift) if isinstance(each, ast.BinOp | ast.Compare))
    step = next(steps, None)
    return step is not None and routine.text(step.left) == routine.text(receiver_of(shift))


def _by_its_own_return(routine: Routine, product: Product) -> Iterator[Sign]:
    """A volatility target or a brake on drawdowns. It reads ahead whichever bar's return it is handed."""
    node, position, earned = product.node, product.position, key_of(bare(routine, product.earned))
    history = routine.history(position)
    is_a_size = bool(words_of(routine.text(position)) & (POSITIONS | _SCALES)) or "target" in history
    if not earned or not is_a_size or routine.loop_around(node) or "shift(" in history or "random" in history:
        return
    making = making_of(routine, position)
    is_from_it = any(earned in map(key_of, routine.parts(each)) for each in windows_in(routine, position))
    is_from_it |= earned in making and Made.UNSEEN not in making
    if (
        is_from_it
        and Made.LAGGED not in making
        and not _is_no_position(routine, product)
        and _is_a_profit(routine, node, True)
    ):
        yield BY_ITS_OWN_RETURN.at(routine, node, Weight.SURE, node)


def _from_an_open(routine: Routine) -> Iterator[Sign]:
    """A lag of one bar is too short for the return from one open to the next."""
    for node, factors in chains_of(routine):
        starts = {each: first for each in factors if (first := first_open_of(routine, each)) is not None}
        if len(starts) != 1 or not _is_a_profit(routine, node, True):
            continue
        for factor in (each for each in factors if each not in starts):
            position, lag = unshifted(routine, factor)
            if -lag < max(starts.values()) or not words_of(routine.text(factor)) & POSITIONS:
                continue
            making = traced_making(routine, position)
            is_an_answer = Made.LAGGED not in making and _is_an_answer(routine, position)
            if Made.AT_THE_CLOSE in making or (
                is_an_answer and not any(map(_lags_anything, _makers_of(routine, position)))
            ):
                yield FROM_AN_OPEN.at(routine, node, Weight.SURE)
            elif Made.LAGGED not in making and making:
                yield FROM_AN_OPEN.at(routine, node, Weight.STRONG)
