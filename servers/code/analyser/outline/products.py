"""A position that earns the return of the bar that it was decided on."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.bars import cursor_of, read_of, reads_in, windows_in
from holdwater.servers.code.analyser.outline.routines import Routine, key_of, name_of, receiver_of, start_of, subject_of
from holdwater.servers.code.analyser.outline.shapes import series_in
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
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

_POSITION = re.compile(
    r"(?<![a-z])(pos|positions?|signals?|sig|weights?|w|exposure|leverage|lev|holdings?|action)(?![a-z])"
)
_RETURN = re.compile(r"(?<![a-z])(returns?|rets?)(?![a-z])|pct_change|/.*- ?1\] ?- ?1")
_OWN_BAR = re.compile(
    r"pct_change\((1|fill_method=\w+)?\)|/.*shift\(1?\)|log\(.*diff\(\)|close\W* / (\w+\W+)?open|/.*- ?1\] ?- ?1"
)
_MAY_EARN = re.compile(r"ret(?!urn )|pct_change|shift\(1\)|diff\(\)|axis=1|/.*open|1\] ?- ?1")
_LAGGED = re.compile(r"shift\(|lag|prev|roll\(|\[:-|- ?1\]|delay|held|executed")
_LAGS_A_POSITION = re.compile(r"(sig|pos|weight).*(shift|roll)\(|(?<![a-z])lag")
_FORWARD = re.compile(r"shift\(-|fwd|forward|next|future|\[1:|\+ ?1\]|expected|mean\(|cov")


def signs(routine: Routine) -> Iterator[Sign]:
    if not routine.says("*", ".mul", "@", "dot(") or not _MAY_EARN.search(routine.code):
        return
    for node, left, right in _products(routine):
        for position, earned in ((left, right), (right, left)):
            if isinstance(earned, ast.BinOp) and isinstance(earned.op, ast.Pow):
                continue
            made_from = routine.text(earned) + " " + routine.text(_table_of(routine, earned))
            is_own_bar = bool(_OWN_BAR.search(made_from))
            if (
                not is_own_bar
                and not _RETURN.search(routine.text(earned))
                and not _is_booked(routine, node, position, earned)
            ):
                continue
            is_after_a_step = routine.name == "step" and "+= 1" in routine.before(node, 30).rpartition("def step")[2]
            if not is_after_a_step and not _FORWARD.search(made_from) and series_in(routine, position):
                found = list(_in_one_pass(routine, node, position, earned, is_own_bar=is_own_bar))
                yield from found or _row_by_row(routine, node, position, earned, is_own_bar=is_own_bar)
                break


def _is_booked(routine: Routine, product: ast.expr, position: ast.expr, earned: ast.expr) -> bool:
    """Whatever the other factor is called, the product is kept as a profit."""
    kept_as = routine.text(routine.statement(product)).partition("=")[0]
    is_a_profit = re.search("pnl|ret|gross", kept_as) and "sum(axis=1)" in routine.text(routine.statement(product))
    return bool(is_a_profit and _POSITION.fullmatch(key_of(position).lower()) and key_of(earned))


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


def _products(routine: Routine) -> Iterator[tuple[ast.expr, ast.expr, ast.expr]]:
    for node in routine.nodes(ast.BinOp):
        if isinstance(node.op, ast.Mult | ast.MatMult):
            yield node, node.left, node.right
    for call in routine.calls_to("mul", "multiply", "dot"):
        if call.args and (subject := subject_of(call)) is not None:
            yield call, subject, call.args[-1]


def _row_by_row(
    routine: Routine, node: ast.expr, position: ast.expr, earned: ast.expr, *, is_own_bar: bool
) -> Iterator[Sign]:
    history = routine.history(position)
    is_named = bool(_POSITION.search(routine.text(position)))
    is_decided = bool(re.search(r"np\.(where|sign)\(|[<>].*astype\(", history)) and routine.says("sig")
    if not (is_named or (is_decided and is_own_bar)) or _LAGGED.search(history):
        return
    is_a_setting = re.search("lev|size", routine.text(position)) and not re.search(r"[\[.(]", history)
    if is_a_setting and ("size" in history or routine.says("shift(")):
        return
    is_elementwise = name_of(node) != "dot" and not isinstance(getattr(node, "op", None), ast.MatMult)
    is_signal = "signal" in history or is_decided
    if not is_elementwise and routine.loop_around(node) is None and not is_signal:
        return  # One set of weights over a window of returns is a risk figure.
    is_made_here = is_decided or re.search(r"(signal|predict)\w*\(", history) or "signal" in " ".join(routine.settings)
    if is_signal and is_own_bar and is_made_here and not _LAGS_A_POSITION.search(routine.source.lowered):
        yield UNLAGGED.at(routine, node, Weight.SURE)  # A signal is for the next bar by its nature.
    elif is_signal or is_own_bar:
        yield UNLAGGED.at(routine, node, Weight.STRONG)
        yield UNLAGGED.at(routine, routine.definition(position) or node, Weight.STRONG)  # where a lag would go
    elif routine.source.mentions("backtest", "sharpe"):
        yield UNLAGGED.at(routine, node, Weight.SLIGHT if routine.source.mentions("shift(") else Weight.FAIR)


def _in_one_pass(
    routine: Routine, node: ast.expr, position: ast.expr, earned: ast.expr, *, is_own_bar: bool
) -> Iterator[Sign]:
    """In a loop over bars, where the order of the statements says what was known."""
    loops = [each for each in routine.ancestors(node) if isinstance(each, ast.For)]
    if not loops or not any(start_of(loops[-1]) < start_of(each) for each in routine.lineage(position)[1:]):
        return
    made = next((each for each, cursor in windows_in(routine, position) if cursor in loops), None)
    looked_up = (
        read.node
        for read in reads_in(routine, position)
        if not read.offset and read.cursors & {*loops} and (read.price or "sig" in read.column)
    )
    known = made or next(looked_up, None)
    if known is None or known in routine.parts(earned):
        return
    read = read_of(routine, earned)
    if (
        read is not None
        and read.cursors & {*loops}
        and not read.offset
        and not _LAGGED.search(routine.history(position))
    ):
        yield SAME_PASS.at(routine, node, Weight.SURE if is_own_bar else Weight.STRONG, known)
        yield SAME_PASS.at(routine, known, Weight.STRONG)
    for part in routine.parts(earned):
        first = part.lower if isinstance(part, ast.Slice) else None
        if isinstance(part, ast.Compare) and isinstance(part.ops[0], ast.GtE) and not key_of(part.left).isidentifier():
            first = part.comparators[0]
        if (
            (found := cursor_of(routine, first))
            and found[0] in loops
            and not found[1]
            and not _OWN_BAR.search(routine.text(routine.statement(part)))
        ):
            yield FROM_THE_DATE.at(
                routine, routine.statement(part), Weight.SURE if is_own_bar and made else Weight.STRONG, node
            )
            return
