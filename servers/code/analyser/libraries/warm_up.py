"""The empty first rows of an indicator. Once they are dropped, positions no longer match the rows they came from."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import as_data, map_columns, move, with_rows
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.linear import ZERO, Lin, later_of
from holdwater.servers.code.analyser.domain.timing import Cause, Rows, Site
from holdwater.servers.code.analyser.domain.values import Data, Frame, Trait, Value
from holdwater.servers.code.analyser.libraries.registry import Table
from holdwater.shared.i18n import say


def delayed(result: Data, given: Data, bars: Lin) -> Data:
    """`result` has its first value `bars` after that of `given`."""
    rows, first = given.rows, given.filled_from
    if first is None or rows is None or rows.backwards or rows.scope or bars.terms or not rows.lo.is_local:
        return result.but(filled_from=None)
    return result.but(filled_from=later_of(rows.lo, later_of(first, rows.lo) + bars))


def jointly(result: Value, *operands: Value) -> Value:
    """Arithmetic has a value where all its operands do."""
    if not isinstance(result, Data) or result.rows is None:
        return result
    return result.but(filled_from=first_full_row([each for each in map(as_data, operands) if each.rows is not None]))


def first_full_row(columns: list[Data]) -> Lin | None:
    firsts = [each.filled_from for each in columns if not each.flags & (Trait.GAPPY | Trait.ARRAY)]
    known = [each for each in firsts if each is not None and not each.terms]
    return max(known, key=lambda each: each.const) if known and len(known) == len(columns) else None


def renumbered(table: Table) -> Table:
    """After `reset_index`. Rows that are in step with those of the file still have known positions."""
    rows = table.rows
    if rows is None:
        return table
    is_known = not (rows.base or rows.backwards or rows.floating or rows.grain or rows.shuffled or rows.lo.terms)
    return with_rows(table, rows._replace(zero=rows.lo if is_known else None))


def by_number(value: Value, target: Rows | None, site: Site) -> Value:
    """`value`, lined up by its row numbers with `target`, whose numbers began on an earlier row."""
    rows = value.rows if isinstance(value, Data | Frame) else None
    if rows is None or rows.zero is None or target is None or not isinstance(value, Data | Frame):
        return value
    is_as_loaded = not (target.base or target.floating or target.grain) and target.lo == ZERO
    zero = ZERO if target.zero is None and is_as_loaded else target.zero
    if zero is None or not rows.zero.exceeds(zero) or value.flags & Trait.ARRAY:
        return value
    words = say("The index was reset after the first rows were dropped, so values line up with earlier rows")
    by, cause = rows.zero - zero, Cause(Hazard.FORWARD_JOIN, site, words)
    slipped = rows._replace(lo=rows.lo - by, zero=target.zero)
    return map_columns(value, lambda data: move(data, by, cause).but(rows=slipped))


def lined_up(left: Value, right: Value, site: Site) -> tuple[Value, Value]:
    if not isinstance(left, Data) or not isinstance(right, Data) or (left.flags | right.flags) & Trait.ARRAY:
        return left, right
    return by_number(left, right.rows, site), by_number(right, left.rows, site)
