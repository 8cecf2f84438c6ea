"""A script that saves data is followed once, and its readers are judged as if each had followed it."""

import pytest

from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.libraries import scripts
from holdwater.servers.code.analyser.review.gather import gather
from holdwater.servers.code.analyser.review.report import review_file

IMPORTS = "import joblib, pandas as pd\n"
MAKE = """df = pd.read_csv("prices.csv")
df["edge"], df["past"] = df["close"].shift(-1), df["close"].shift(1)
df.to_csv("features.csv")
joblib.dump({"column": "edge"}, "settings.pkl")
"""
TABLE = 'df = pd.read_csv("features.csv")\n'
SETTINGS = 'settings = joblib.load("settings.pkl")\n'
TRADE = 'print(((df[{}] > 0).shift(1) * df["close"].pct_change()).sum())\n'
READERS = {
    "edge": (TABLE + TRADE.format('"edge"'), True),
    "past": (TABLE + TRADE.format('"past"'), False),
    "overwrites": (TABLE + 'df["edge"] = df["past"]\n' + TRADE.format('"edge"'), False),
    "set": (TABLE + SETTINGS + TRADE.format('settings["column"]'), True),
    "resets": (TABLE + SETTINGS + 'settings["column"] = "past"\n' + TRADE.format('settings["column"]'), False),
}


@pytest.fixture
def review(tmp_path):
    for name, text in {"make": MAKE, **{name: text for name, (text, _) in READERS.items()}}.items():
        (tmp_path / f"{name}.py").write_text(IMPORTS + text)
    sources = gather(tmp_path, None, 10)

    def in_one_project(*names):
        project = Project(sources.texts, sources.named)
        return [review_file(project, (tmp_path / f"{name}.py").as_posix()) for name in names]

    return in_one_project


@pytest.mark.parametrize("name", READERS)
def test_no_earlier_reader_changes_a_review(review, name):
    (alone,) = review(name)
    assert any(each.rule == "LA01" for each in alone.reports) == READERS[name][1]
    assert [review(first, name)[1] for first in READERS] == [alone] * len(READERS)


def test_the_script_is_followed_once(review, monkeypatch):
    followed, follow = [], scripts._followed
    monkeypatch.setattr(scripts, "_followed", lambda *given: followed.append(given[1]) or follow(*given))
    assert [each.rests_on for each in review("past", "overwrites", "past")] == [followed] * 3
    assert len(followed) == 1
