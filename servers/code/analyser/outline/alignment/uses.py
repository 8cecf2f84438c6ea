"""Whether a value that has read later rows is put to any use."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.outline.functions.callers import every_caller
from holdwater.servers.code.analyser.outline.functions.carriers import reads_after
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.functions.routines import Routine, literal, name_of, once, option
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

READERS = say("the code that reads the result")


def if_used(routine: Routine, call: ast.Call, concern: Concern, weight: Weight) -> Iterator[Sign]:
    """Nothing for a value that is only drawn, or goes nowhere."""
    fate = fate_of(routine, call) | (Fate.STORED if literal(option(call, "inplace")) else Fate.NONE)
    if Fate.TRADED in fate or (fate.escapes and Fate.DRAWN not in fate):
        yield concern.at(routine, call, min(weight, Weight.STRONG) if Fate.LABELLED in fate else weight)


def waits_for_confirmation(routine: Routine) -> bool:
    """It works out a later bar that it calls the confirming one."""
    return bool(
        re.search(r"confirm\w*\W* (=.*\+|<=?) |(\+ |shift\()[\w.]*confirm|confirm\w*\W* = .*shift\(", routine.code)
    )


def draws(routine: Routine) -> bool:
    """A script that ends in a chart may trade as well."""
    return bool(routine.name and re.search(r"\b(plt|fig|axe?s?\d?|go)\.|datasource", routine.code))


@once
def serves_only_the_newest_row(routine: Routine) -> bool:
    """Every caller reads just the last row of its result, which has no later rows to rest on."""
    if not routine.name or any(key.startswith("self.") for key in routine.settings):
        return False
    callers = every_caller(routine)
    return bool(callers) and all(_ends_in_the_newest_row(*each) for each in callers)


def is_only_drawn(routine: Routine) -> bool:
    """Every caller draws its result, and neither keeps it nor hands it on."""
    fates = [fate_of(*each) for each in every_caller(routine)] if routine.name else []
    return bool(fates) and all(Fate.DRAWN in each and not each.escapes and Fate.TRADED not in each for each in fates)


def _ends_in_the_newest_row(routine: Routine, rows: ast.AST) -> bool:
    above = routine.parent[rows]
    if isinstance(above, ast.Subscript) and rows is above.value:
        is_a_column = isinstance(literal(above.slice), str) or isinstance(above.slice, ast.List)
        return literal(above.slice) == -1 or (is_a_column and _ends_in_the_newest_row(routine, above))
    if isinstance(above, ast.Attribute):
        return above.attr == "empty" or _ends_in_the_newest_row(routine, above)
    if isinstance(above, ast.Assign) and isinstance(target := above.targets[0], ast.Name):
        reads = reads_after(routine, target, rows)
        return bool(reads) and all(_ends_in_the_newest_row(routine, each) for each in reads)
    return name_of(above) == "len"


def is_an_adjustment(routine: Routine, rows: ast.AST) -> bool:
    """Factors for splits and dividends, which are carried back from their dates by design."""
    written = " ".join(map(routine.text, routine.lineage(rows)[:2]))
    is_compounded = "cumprod(" in written and re.search("splits|dividend", written)
    return bool(is_compounded or re.search(r"adj_?factor|\.factor|factor_(block|by)|ratio_", written))
