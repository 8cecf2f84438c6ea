"""Reversing a table as soon as it is loaded, which is how newest-first data is put in order."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.flow import map_columns, with_rows
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.linear import GAP, ROW
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import Cause, Order, Site
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Data, Frame
from holdwater.servers.code.analyser.operations.motion import reach
from holdwater.shared.i18n import say


def put_in_order(run: Run, table: Data | Frame, site: Site) -> Data | Frame | None:
    """The reversed table, or None if this is an ordinary reversal."""
    rows = table.rows
    if rows is None or rows.backwards:
        return None
    if rows.order == Order.TURNED and rows.flipped is not None:  # It is turned back, so that was no sort.
        cause = Cause(
            Hazard.TWO_SIDED, rows.flipped, say("What is computed on reversed rows covers later bars"), tag=Tag.REVERSED
        )
        restored = with_rows(table, rows._replace(order=Order.KNOWN, flipped=None))
        return map_columns(restored, lambda data: data if _is_as_loaded(data) else reach(data, GAP, cause))
    is_as_loaded = isinstance(table, Frame) and all(map(_is_as_loaded, (*table.cols.values(), table.rest or UNKNOWN)))
    if rows.order == Order.ASSUMED and is_as_loaded and _replaces_it(run.statement, site.node):
        return with_rows(table, rows._replace(order=Order.TURNED, flipped=site))
    return None


def _is_as_loaded(data: Data) -> bool:
    return not data.reads or (bool(data.name) and all(read.at == ROW and not read.cause for read in data.reads))


def _replaces_it(statement: ast.AST | None, reversal: ast.AST) -> bool:
    """No name is left for the table in its first order."""
    node = reversal
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", "")
        return name.startswith("read_") or name == "DataFrame" or _replaces_it(statement, node.func)
    targets = statement.targets if isinstance(statement, ast.Assign) else ()
    return isinstance(node, ast.Name) and any(getattr(each, "id", "") == node.id for each in targets)
