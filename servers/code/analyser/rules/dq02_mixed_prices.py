"""DQ02: adjusted and raw prices mixed."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say

ADJUSTED = re.compile(r"adj(usted)?[ _]?close", re.IGNORECASE)


def check(case: Case) -> list[Leak]:
    """An adjusted close set against a raw open, high or low, or returns from raw closes alone."""
    source = case.source
    if not source.mentions("adj close", "adj_close", "adjclose", "adjusted close", "adjusted_close"):
        words = say("Returns are taken from raw closes, so every dividend looks like a loss")
        raw = (each.site for each in case.facts.downloads if each.is_raw and source.mentions("pct_change"))
        return [Leak(Hazard.MIXED_PRICES, Severity.POSSIBLE, site, words) for site in raw]
    leaks = []
    for node in ast.walk(source.tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub | ast.Div):
            names = [_column(node.left), _column(node.right)]
        elif isinstance(node, ast.Compare):
            names = [_column(node.left), _column(node.comparators[0])]
        else:
            continue
        if any(ADJUSTED.fullmatch(name) for name in names) and any(
            name.lower() in ("open", "high", "low") for name in names
        ):
            words = say("An adjusted close is set against a raw price, so every split or dividend looks like a move")
            leaks.append(Leak(Hazard.MIXED_PRICES, Severity.POSSIBLE, Site(source.path, node), words))
    return leaks


def _column(node: ast.expr) -> str:
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func.value
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return str(node.slice.value)
    return node.attr if isinstance(node, ast.Attribute) else ""


RULE = Rule(
    Hazard.MIXED_PRICES,
    title=say("Adjusted and raw prices mixed"),
    explanation=(
        "An adjusted close is set against an unadjusted open, high or low. Their difference is mostly later splits "
        "and dividends."
    ),
    repair=say("Adjust all four prices by the same factor, or use raw prices throughout and book dividends apart."),
    check=check,
)
