"""LA03: backfill or interpolation."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.rules.edits import Edit, keyword_of, operand_of, text_of
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.BACKFILL)


FORWARD_FILLS = {"bfill": "ffill", "backfill": "ffill", "interpolate": "ffill", "backward_fill": "forward_fill"}


BACKWARD_OPTIONS = {
    "method": {"bfill": "ffill", "backfill": "ffill", "nearest": "ffill"},
    "strategy": {"backward": "forward"},
}


def edits(source: Source, leak: Leak) -> Iterator[Edit]:
    call = leak.site.node
    if not isinstance(call, ast.Call):
        return
    rationale = "A forward fill carries the last known value; rows before the first value stay empty."
    if isinstance(call.func, ast.Attribute) and call.func.attr in FORWARD_FILLS and call.lineno == call.end_lineno:
        yield Edit(call, f"{operand_of(source, call.func.value)}.{FORWARD_FILLS[call.func.attr]}()", rationale)
    for name, swaps in BACKWARD_OPTIONS.items():
        option = keyword_of(call, name)
        if isinstance(option, ast.Constant) and option.value in swaps:
            yield Edit(option, text_of(source, option).replace(str(option.value), swaps[str(option.value)]), rationale)


RULE = Rule(
    Hazard.BACKFILL,
    title="Backfill or interpolation",
    explanation=(
        "Backfilling copies the next observation onto the rows before it, and interpolation draws a line to it. "
        "Every filled row then holds something that had not happened yet. Where only a few warm-up rows can be "
        "affected, the finding is rated lower."
    ),
    repair="Fill forward, and drop or leave empty the rows before the first observation.",
    references=("Kaufman, Rosset, Perlich and Stitelman (2012), Leakage in Data Mining, ACM TKDD 6(4)",),
    check=check,
    in_doubt=(
        "Which rows are empty here, and are any of the filled rows traded, trained or scored on?",
        "the gaps in the data, and the code that reads the result",
    ),
    edits=edits,
)
