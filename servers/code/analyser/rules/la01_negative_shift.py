"""LA01: a negative shift reaches a decision."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.rules.edits import Edit, called_name, keyword_of, operand_of
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.NEGATIVE_SHIFT)


def edits(source: Source, leak: Leak) -> Iterator[Edit]:
    call = leak.site.node
    if not isinstance(call, ast.Call):
        return
    periods = call.args[0] if call.args else keyword_of(call, "periods")
    negative = isinstance(periods, ast.UnaryOp) and isinstance(periods.op, ast.USub)
    # A lead inside a forward return is a label in the wrong place; turning it round would not repair that.
    is_return = any(isinstance(node, ast.BinOp) and call in (node.left, node.right) for node in ast.walk(source.tree))
    if (
        negative
        and isinstance(periods, ast.UnaryOp)
        and called_name(call) in ("shift", "diff", "pct_change")
        and not is_return
    ):
        yield Edit(
            periods,
            operand_of(source, periods.operand).strip("()")
            if isinstance(periods.operand, ast.Constant)
            else operand_of(source, periods.operand),
            "A positive period looks back instead of ahead.",
        )


RULE = Rule(
    Hazard.NEGATIVE_SHIFT,
    title="A negative shift reaches a decision",
    explanation=(
        "A negative period in shift, diff, pct_change or roll gives each row a value from a later row. That is "
        "right for a label or for the return being earned. It is a leak when the value reaches a position, an order "
        "or a model's input before enough lag has undone it: a lead of h bars needs a lag of h, and one more if the "
        "position multiplies the same row's return."
    ),
    repair="Look back with a positive period. To use past outcomes, lag them by their whole horizon first.",
    references=("Kaufman, Rosset, Perlich and Stitelman (2012), Leakage in Data Mining, ACM TKDD 6(4)",),
    check=check,
    in_doubt=(
        ("Is this later value only a label or an outcome, or does it reach a signal, a filter or a model's inputs?"),
        "the code that reads the result",
    ),
    edits=edits,
)
