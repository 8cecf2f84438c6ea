"""Edits that may repair a finding. Each is only a candidate until the code has been followed again with it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.engine.project import Source, parse_source
from holdwater.servers.code.analyser.engine.state import Leak

MAX_CANDIDATES = 4
FORWARD_FILLS = {"bfill": "ffill", "backfill": "ffill", "interpolate": "ffill", "backward_fill": "forward_fill"}
BACKWARD_OPTIONS = {
    "method": {"bfill": "ffill", "backfill": "ffill", "nearest": "ffill"},
    "strategy": {"backward": "forward"},
}


class Edit(NamedTuple):
    """Replaces one expression, keeping the number of lines."""

    node: ast.expr
    text: str
    rationale: str

    @property
    def first(self) -> int:
        return self.node.lineno

    @property
    def last(self) -> int:
        return self.node.end_lineno or self.node.lineno

    def lines(self, source: Source) -> tuple[str, str]:
        """The whole lines, before and after."""
        lines = source.lines()[self.first - 1 : self.last]
        head, tail = lines[0].encode()[: self.node.col_offset], lines[-1].encode()[self.node.end_col_offset :]
        return "\n".join(lines), head.decode() + self.text + tail.decode()

    def applied_to(self, source: Source) -> Source:
        lines = list(source.lines())
        lines[self.first - 1 : self.last] = [self.lines(source)[1]]
        edited = parse_source("edited.py", "\n".join(lines))
        return Source(source.path, edited.tree, edited.text, source.cells)


def _text(source: Source, node: ast.expr) -> str:
    lines = [line.encode() for line in source.lines()[node.lineno - 1 : node.end_lineno]]
    lines[-1] = lines[-1][: node.end_col_offset]
    lines[0] = lines[0][node.col_offset :]
    return b"\n".join(lines).decode()


def _operand(source: Source, node: ast.expr) -> str:
    simple = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
    return _text(source, node) if simple else f"({_text(source, node)})"


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def _method(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _look_back(source: Source, leak: Leak, call: ast.Call) -> Iterator[Edit]:
    periods = call.args[0] if call.args else _keyword(call, "periods")
    negative = isinstance(periods, ast.UnaryOp) and isinstance(periods.op, ast.USub)
    # A lead inside a forward return is a label in the wrong place; turning it round would not repair that.
    is_return = any(isinstance(node, ast.BinOp) and call in (node.left, node.right) for node in ast.walk(source.tree))
    if (
        negative
        and isinstance(periods, ast.UnaryOp)
        and _method(call) in ("shift", "diff", "pct_change")
        and not is_return
    ):
        yield Edit(
            periods,
            _operand(source, periods.operand).strip("()")
            if isinstance(periods.operand, ast.Constant)
            else _operand(source, periods.operand),
            "A positive period looks back instead of ahead.",
        )


def _trailing(source: Source, leak: Leak, call: ast.Call) -> Iterator[Edit]:
    centre = _keyword(call, "center")
    if isinstance(centre, ast.Constant):
        yield Edit(centre, "False", "A trailing window ends on the current bar.")


def _fill_forward(source: Source, leak: Leak, call: ast.Call) -> Iterator[Edit]:
    rationale = "A forward fill carries the last known value; rows before the first value stay empty."
    if isinstance(call.func, ast.Attribute) and call.func.attr in FORWARD_FILLS and call.lineno == call.end_lineno:
        yield Edit(call, f"{_operand(source, call.func.value)}.{FORWARD_FILLS[call.func.attr]}()", rationale)
    for name, swaps in BACKWARD_OPTIONS.items():
        option = _keyword(call, name)
        if isinstance(option, ast.Constant) and option.value in swaps:
            yield Edit(option, _text(source, option).replace(str(option.value), swaps[str(option.value)]), rationale)


def _keep_order(source: Source, leak: Leak, call: ast.Call) -> Iterator[Edit]:
    if _method(call) != "train_test_split" or _keyword(call, "stratify"):
        return
    rationale = "Without shuffling, the test rows all come after the training rows."
    given, last = _keyword(call, "shuffle"), [*call.args, *(keyword.value for keyword in call.keywords)][-1]
    yield Edit(given, "False", rationale) if given else Edit(last, f"{_text(source, last)}, shuffle=False", rationale)


def _fit_on_training_rows(source: Source, leak: Leak, call: ast.Call) -> Iterator[Edit]:
    """Fit on a slice that the file already takes, made of names that are bound before the fit."""
    if (
        not isinstance(call.func, ast.Attribute)
        or call.func.attr not in ("fit", "fit_transform")
        or len(call.args) != 1
    ):
        return
    nodes = list(ast.walk(source.tree))
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store) and n.lineno < call.lineno}
    data, rationale = _operand(source, call.args[0]), "The transformer learns from the training rows alone."
    slices = {
        _text(source, node.slice)
        for node in nodes
        if isinstance(node, ast.Subscript) and node.lineno > call.lineno and node.lineno == node.end_lineno
        if (isinstance(node.slice, ast.Slice) and not node.slice.lower and node.slice.upper)
        or isinstance(node.slice, ast.Name)
        if {name.id for name in ast.walk(node.slice) if isinstance(name, ast.Name)} <= bound
    }
    for rows in sorted(slices):
        if call.func.attr == "fit":
            yield Edit(call.args[0], f"{data}[{rows}]", rationale)
        elif call.lineno == call.end_lineno:
            yield Edit(call, f"{_operand(source, call.func.value)}.fit({data}[{rows}]).transform({data})", rationale)


def _lag(source: Source, leak: Leak) -> Iterator[Edit]:
    """Only for a series of one asset: a long table needs a shift within each name, and an array has no `shift`."""
    node = leak.site.node
    if isinstance(node, ast.BinOp) and leak.factor and "groupby" not in source.text and ".over(" not in source.text:
        factor = node.left if leak.factor == 1 else node.right
        yield Edit(
            factor, f"{_operand(source, factor)}.shift(1)", "The position is held from the bar after its signal."
        )


_FOR_CALLS: dict[str, Callable[[Source, Leak, ast.Call], Iterator[Edit]]] = {
    "LA01": _look_back,
    "LA02": _trailing,
    "LA03": _fill_forward,
    "LA05": _fit_on_training_rows,
    "LA06": _keep_order,
}


def candidate_edits(source: Source, leak: Leak) -> list[Edit]:
    node = leak.site.node
    edits: list[Edit] = []
    if leak.rule == "LA07":
        edits = list(_lag(source, leak))
    elif leak.rule in _FOR_CALLS and isinstance(node, ast.Call):
        edits = list(_FOR_CALLS[leak.rule](source, leak, node))
    # Code inside a query string has no place of its own in the file.
    return [edit for edit in edits if edit.node.end_col_offset][:MAX_CANDIDATES]
