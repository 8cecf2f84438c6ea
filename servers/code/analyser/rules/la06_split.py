"""LA06: a split that ignores time."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.rules.edits import Edit, called_name, keyword_of, text_of
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.SPLIT)


def edits(source: Source, leak: Leak) -> Iterator[Edit]:
    call = leak.site.node
    if not isinstance(call, ast.Call):
        return
    if called_name(call) != "train_test_split" or keyword_of(call, "stratify"):
        return
    rationale = "Without shuffling, the test rows all come after the training rows."
    given, last = keyword_of(call, "shuffle"), [*call.args, *(keyword.value for keyword in call.keywords)][-1]
    yield Edit(given, "False", rationale) if given else Edit(last, f"{text_of(source, last)}, shuffle=False", rationale)


RULE = Rule(
    Hazard.SPLIT,
    title="A split that ignores time",
    explanation=(
        "Shuffled splits and ordinary k-fold put the neighbours and the future of each test row in the training "
        "set, as does oversampling before the split. Even an ordered split leaks when labels span several bars and "
        "no gap is left: the last training labels are made of the first test rows' returns."
    ),
    repair=("Split in time order (shuffle=False, TimeSeriesSplit), and leave a gap as long as the label's horizon."),
    references=("López de Prado (2018), Advances in Financial Machine Learning, chapter 7",),
    check=check,
    in_doubt=(
        "Do these rows overlap in time, so that training rows give away the test rows?",
        "how the rows and their labels are built",
    ),
    edits=edits,
)
