"""A result that is edited after the fact, as if an order had stopped the loss."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.routines import Routine, key_of, name_of, option, receiver_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

CAPPED = Concern(
    Hazard.SAME_BAR,
    say("A bar's loss is capped after the fact, so bars that touched the stop and recovered keep their gain"),
    say("Is the stop also tested against the bar's low or high, and filled at a price that traded?"),
    say("how the stop is simulated"),
    is_beyond_the_flow=True,
)
DROPPED = Concern(
    Hazard.OUTCOME_AS_INPUT,
    say("The worst results are left out after the fact"),
    say("Could these bars have been avoided with what was known before them?"),
    say("the code that reads the result"),
    is_beyond_the_flow=True,
)

_EARNED = re.compile(r"pct_change\(|\.diff\(|/.*- ?1\b|(?<![a-z])(returns?|rets?)(?![a-z])")


def signs(routine: Routine) -> Iterator[Sign]:
    if not routine.says("=-", "< -", ", -", "> -", "(-") or not routine.says("clip(", "max", "where(", "if ", "> -"):
        return
    for node, result, concern in _edits(routine):
        products = (
            part for part in routine.parts(result) if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Mult)
        )
        if any(_is_a_profit(routine, each) for each in products) and not routine.says("'low'", '"low"', ".low"):
            yield concern.at(routine, node, Weight.SURE, node)


def _is_a_profit(routine: Routine, product: ast.BinOp) -> bool:
    for position, earned in ((product.left, product.right), (product.right, product.left)):
        is_held = re.search(
            r"shift\(|(?<![a-z])(pos|position|signal|sig|weights?|side|direction)(?![a-z])",
            routine.text(position) + routine.text(routine.definition(position)),
        )
        if is_held and _EARNED.search(routine.text(earned) + routine.text(routine.definition(earned))):
            return True
    return False


def _is_a_loss(routine: Routine, node: ast.AST | None) -> bool:
    """A small negative limit. One near -1 is the loss of everything."""
    is_negative = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)
    return isinstance(node, ast.UnaryOp) and is_negative and 0 < (routine.number(node.operand) or 0) < 0.5


def _edits(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr, Concern]]:
    for call in routine.calls_to("clip", "maximum", "max", "where"):
        owner, name = receiver_of(call), name_of(call)
        if name == "clip" and owner is not None and len(call.args) + len(call.keywords) == 1:
            limit, result = option(call, "lower") or next(iter(call.args), None), owner
        elif name == "where" and owner is not None and len(call.args) == 2 and key_of(owner) != "np":
            limit, result = call.args[1], owner
        elif name.startswith("max") and len(call.args) == 2:
            limit, result = sorted(call.args, key=lambda each: not _is_a_loss(routine, each))
        else:
            continue
        if _is_a_loss(routine, limit):
            yield call, result, CAPPED
    for test in routine.nodes(ast.Compare):
        above, name = routine.parent[test], key_of(test.left)
        if not name or not _is_a_loss(routine, test.comparators[0]):
            continue
        if isinstance(above, ast.If) and isinstance(first := above.body[0], ast.Assign):
            if key_of(first.targets[0]) == name and _is_a_loss(routine, first.value):
                yield above.test, test.left, CAPPED
        elif isinstance(above, ast.Subscript) and isinstance(test.ops[0], ast.Gt | ast.GtE):
            statement = routine.statement(test)
            if isinstance(statement, ast.Assign) and key_of(statement.targets[0]) == key_of(above.value) == name:
                yield above, test.left, DROPPED
