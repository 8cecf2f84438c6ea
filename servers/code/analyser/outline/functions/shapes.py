"""Whether an expression still has a value for each row, and which variables those rows come from."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.words import PERFORMANCE_FIGURES, word_set
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
    subject_of,
)

MAX_DEPTH = 12
SUMMARIES = word_set(
    """mean std var sum min max median quantile percentile nanmean nanstd nansum nanmin nanmax nanmedian nanpercentile
    corr corrcoef cov any all count len float int bool item idxmax idxmin argmax argmin skew kurt value_counts
    describe prod dot einsum norm count_nonzero nunique spearmanr pearsonr print info debug warning tail format
    nanquantile stdev pstdev fmean range linspace linregress polyfit lstsq histogram bincount trace adfuller coint"""
)
_SUMMING = re.compile(r"^nan(std|mean|var)|(?<!\bz)(?<!_z)_score$|_error$")
_GROUPS = word_set("rolling ewm expanding groupby resample")
_MEASURING = ("empyrical", "ep", "quantstats", "qs", "pyfolio", "pf", "ffn")
_PACKAGES = word_set("np numpy pd pandas pl math torch stats self")


def sums_up(call: ast.Call) -> bool:
    """One figure for all the rows."""
    is_by_group = name_of(receiver_of(call) or call) in _GROUPS and receiver_of(call) is not None
    is_a_summary = name_of(call) in SUMMARIES or bool(_SUMMING.search(name_of(call)))
    return is_a_summary and not is_by_group and literal(option(call, "axis")) not in (1, -1)


def is_one_row(routine: Routine, pick: ast.Subscript) -> bool:
    """Picked by a number, or by where an extreme lies."""
    made = routine.definition(pick.slice) or pick.slice
    made = made.args[0] if isinstance(made, ast.Call) and name_of(made) == "int" and made.args else made
    return isinstance(literal(pick.slice), int) or name_of(made) in ("argmax", "argmin", "idxmax", "idxmin")


def series_in(routine: Routine, node: ast.AST, depth: int = 0) -> frozenset[str]:
    """Empty for a constant and for a figure."""
    key = series_in, node
    if key not in routine.worked_out:
        routine.worked_out[key] = _series_in(routine, node, depth + 1) if depth < MAX_DEPTH else frozenset()
    found: frozenset[str] = routine.worked_out[key]
    return found


def _series_in(routine: Routine, node: ast.AST, depth: int) -> frozenset[str]:
    if (
        (key := key_of(node)) in _PACKAGES
        or (key.isupper() and len(key) > 2)
        or getattr(node, "attr", "") in ("shape", "size", "columns")
    ):
        return frozenset()
    inner: list[ast.AST] = []
    if key:
        made = routine.definition(node)
        if made is not None and _is_a_figure(routine, made, depth):
            return frozenset()
        inner = [each for each in (made, getattr(node, "value", None)) if each is not None]
    elif isinstance(node, ast.Subscript):
        inner = [] if is_one_row(routine, node) else [node.value]
    elif isinstance(node, ast.Call):
        if name_of(node) == "col":
            return frozenset([routine.text(node)])
        if name_of(node) in PERFORMANCE_FIGURES.split() and key_of(receiver_of(node)).partition(".")[0] in _MEASURING:
            return frozenset()
        is_one_value = name_of(node) in ("float", "int")
        owner = receiver_of(node)
        is_known = (
            is_one_value
            or name_of(node) in ("abs", "list", "zip", "enumerate")
            or key_of(owner) in _PACKAGES - {"self"}
        )
        if (is_one_value or not sums_up(node)) and (
            is_known
            or (owner and not re.fullmatch("[A-Z][a-z]\\w+", key_of(owner)) and series_in(routine, owner, depth))
        ):
            inner = [*filter(None, [owner]), *node.args]
    elif isinstance(node, ast.IfExp):
        inner = [node.body, node.orelse]
    elif isinstance(node, ast.ListComp | ast.GeneratorExp):
        inner = [node.generators[0].iter]
    else:
        inner = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr | ast.keyword)]
    return frozenset([key] if key else ()).union(*(series_in(routine, each, depth) for each in inner))


def spine_of(routine: Routine, node: ast.AST | None) -> frozenset[str]:
    """The variables that an expression takes its rows from, without the settings that went into it."""
    found = set()
    for _ in range(2 * MAX_DEPTH):
        if node is None:
            break
        found.add(routine.text(node) if name_of(node) == "col" else key_of(node))
        if (made := routine.definition(node)) is not None:
            found.add(key_of(getattr(node, "value", None)))
            node = made
        elif isinstance(node, ast.BinOp):
            node = node.left if series_in(routine, node.left) else node.right
        elif isinstance(node, ast.Call):
            node = next(iter(node.args), None) if key_of(receiver_of(node)) == "self" else subject_of(node)
        elif isinstance(node, ast.ListComp | ast.GeneratorExp):
            node = node.generators[0].iter
        else:
            node = node.value if isinstance(node, ast.Attribute | ast.Subscript) else None
    return frozenset(found - _PACKAGES - {""})


def _is_a_figure(routine: Routine, node: ast.AST, depth: int) -> bool:
    """A call to something unknown may make a series out of nothing."""
    is_unknown = isinstance(node, ast.Call) and not sums_up(node) and key_of(receiver_of(node)) not in ("np", "math")
    is_unknown &= name_of(node) not in ("abs", "round")
    return (
        not is_unknown and not isinstance(node, ast.List | ast.Dict | ast.Await) and not series_in(routine, node, depth)
    )
