"""LA06: a split that ignores time."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.rules.editing import splitting
from holdwater.servers.code.analyser.rules.editing.code import (
    called_name,
    keyword_of,
)
from holdwater.servers.code.analyser.rules.editing.edit import Edit
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.SPLIT)


def edits(fault: Fault) -> Iterator[Edit]:
    node, read = fault.leak.site.node, fault.leak.read
    if isinstance(node, ast.expr) and node in fault.code.parents:
        is_ordered = isinstance(node, ast.Call) and getattr(keyword_of(node, "shuffle"), "value", None) is False
        is_a_splitter = called_name(node).endswith(("KFold", "ShuffleSplit"))
        is_shuffled = called_name(node) == "train_test_split" and not is_ordered
        if is_a_splitter or is_shuffled or read is None or read.cause is None or read.tag == Tag.NO_GAP:
            yield from splitting.edits(fault.code, node, is_a_splitter or is_shuffled)


RULE = Rule(
    Hazard.SPLIT,
    title=say("A split that ignores time"),
    explanation=(
        "Shuffled splits and ordinary k-fold put the neighbours and the future of each test row in the training "
        "set, as does oversampling before the split. Even an ordered split leaks when labels span several bars and "
        "no gap is left: the last training labels are made of the first test rows' returns."
    ),
    repair=say("Split in time order (shuffle=False, TimeSeriesSplit), and leave a gap as long as the label's horizon."),
    references=("López de Prado (2018), Advances in Financial Machine Learning, chapter 7",),
    check=check,
    in_doubt=(
        say("Do these rows overlap in time, so that training rows give away the test rows?"),
        say("how the rows and their labels are built"),
    ),
    edits=edits,
)
