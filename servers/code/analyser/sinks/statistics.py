"""Products that have the shape of a profit, and are a statistic of the returns."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.kinds import Decision


def is_with_its_own_lag(decision: Decision) -> bool:
    """`x * x.shift(k)` or `x[k:] * x[:-k]`, as in an autocovariance."""
    node = decision.site.node
    return isinstance(node, ast.BinOp) and ast.unparse(_unlagged(node.left)) == ast.unparse(_unlagged(node.right))


def _unlagged(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(func=ast.Attribute(value=series, attr="shift")) | ast.Subscript(value=series, slice=ast.Slice()):
            return series
    return node


def is_a_ratio_of_sides(decision: Decision) -> bool:
    """Totals that are both split by the sign of one return, as in a capture ratio or gains over losses."""
    match decision.site.node:
        case (
            ast.BinOp(left=returns, right=ast.Compare() as test) | ast.BinOp(left=ast.Compare() as test, right=returns)
        ):
            own = ast.unparse(returns)
        case _:
            return _shares_its_mask(decision)
    ratios = (
        each
        for each in ast.walk(decision.statement or test)
        if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Div) and test in ast.walk(each)
    )
    return ast.unparse(test.left) == own and any(_weighs(r.left, own) and _weighs(r.right, own) for r in ratios)


def _shares_its_mask(decision: Decision) -> bool:
    """One variable weighs a total above the line and another below it."""
    ratios = (each for each in ast.walk(decision.statement or decision.site.node) if isinstance(each, ast.BinOp))
    sides = [(_factors(each.left), _factors(each.right)) for each in ratios if isinstance(each.op, ast.Div)]
    own = _factors(decision.site.node)
    return any(
        own in (above, below) and len(above) == len(below) == 2 and len(above & below) == 1 for above, below in sides
    )


def _factors(total: ast.AST) -> set[str]:
    products = (each for each in ast.walk(total) if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Mult))
    return {side.id for each in products for side in (each.left, each.right) if isinstance(side, ast.Name)}


def _weighs(total: ast.expr, returns: str) -> bool:
    """It multiplies something by a test of these returns. A bare test would only count bars."""
    products = (each for each in ast.walk(total) if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Mult))
    factors = (side for each in products for side in (each.left, each.right))
    return any(isinstance(each, ast.Compare) and ast.unparse(each.left) == returns for each in factors)
