"""A label's horizon is followed through the project to the split that has to allow for it."""

from pathlib import Path

import pytest

import holdwater

PREAMBLE = '"""A backtest on stock prices."""\n'
LABELS = """from settings import AHEAD
def labelled(table):
    table["target"] = table["close"].shift(-AHEAD) / table["close"]
    return table
"""
PARTS = """def parts(table, k):
    train, test = table[:k], table[k:]
    return train, test
"""
FOLDS = """class PurgedFolds:
    def __init__(self, count, purge=5):
        self.count, self.purge = count, purge
"""
BY_A_HELPER = """from labels import labelled
from parts import parts
def study(model, store):
    a, b = parts(labelled(store.bars()), store.middle)
    return model.fit(a[INPUTS], a["target"]).predict(b[INPUTS])
"""
BY_A_SPLITTER = """from folds import PurgedFolds
from labels import labelled
def study(model, store):
    table = labelled(store.bars())
    return cross_val_score(model, table[INPUTS], table["target"], cv=PurgedFolds(4))
"""


@pytest.mark.parametrize(
    ("study", "ahead", "places"),
    [
        (BY_A_HELPER, 20, [("parts.py", 3)]),
        (BY_A_HELPER, 1, []),
        (BY_A_SPLITTER, 20, [("study.py", 6)]),
        (BY_A_SPLITTER, 5, []),
    ],
)
def test_a_split_is_a_finding_or_nothing_once_the_horizon_is_known(tmp_path, study, ahead, places):
    other = {"parts": PARTS} if study is BY_A_HELPER else {"folds": FOLDS}
    for name, text in {"settings": f"AHEAD = {ahead}\n", "labels": LABELS, "study": study, **other}.items():
        (tmp_path / f"{name}.py").write_text(PREAMBLE + text)
    result = holdwater.check_path(tmp_path)
    assert [(Path(each.file).name, each.line) for each in result.findings if each.rule == "LA06"] == places
    assert [each for each in result.questions if each.rule == "LA06" and not each.is_routine] == []
