"""LA03: backfill or interpolation."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.editing import filling
from holdwater.servers.code.analyser.rules.editing.edit import Edit
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.BACKFILL)


def edits(fault: Fault) -> Iterator[Edit]:
    if call := fault.call:
        own = [each for each in fault.code.above(call) if isinstance(each, ast.expr)][-1:]
        yield from filling.edits(fault.code, call, [*own, *fault.downstream])


RULE = Rule(
    Hazard.BACKFILL,
    title=say("Backfill or interpolation"),
    explanation=(
        "Backfilling copies the next observation onto the rows before it, and interpolation draws a line to it. "
        "Every filled row then holds something that had not happened yet. Where only a few warm-up rows can be "
        "affected, the finding is rated lower."
    ),
    repair=say("Fill forward, and drop or leave empty the rows before the first observation."),
    references=("Kaufman, Rosset, Perlich and Stitelman (2012), Leakage in Data Mining, ACM TKDD 6(4)",),
    check=check,
    in_doubt=(
        say("Which rows are empty here, and are any of the filled rows traded, trained or scored on?"),
        say("the gaps in the data, and the code that reads the result"),
    ),
    edits=edits,
)
