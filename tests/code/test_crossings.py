"""Routine questions: where they are put, and where they are not."""

from pathlib import Path

import pytest

import holdwater

HEAD = '"""A backtest on stock prices."""\nimport numpy as np\nimport pandas as pd\n'
CUT_OFF = HEAD + "def edge(bars):\n    level = bars['close'].quantile(0.9)\n    return level\n"
LEAK = HEAD + "c = pd.read_csv('p.csv')['close']\nprint((np.sign(c.diff()) * c.pct_change()).sum())\n"


def routine(result):
    return [(Path(each.file).name, each.line, each.rule) for each in result.questions if each.is_routine]


def project(folder, others, *, leaks):
    (folder / "levels.py").write_text(CUT_OFF)
    for number in range(others):
        (folder / f"m{number}.py").write_text("x = 1\n")
    if leaks:
        (folder / "main.py").write_text(LEAK)
    return holdwater.check_path(folder)


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("level = np.percentile(a, 90)", "LA09"),
        ("level = a.std()", "LA09"),
        ("model = a.fit(b)", "LA05"),
        ("train = a[:b]", "LA06"),
        ("feature_names = [c for c in a.columns if c not in b]", "LA10"),
        ("kept = np.isfinite(a.forward)", "LA10"),
        ("best = max(a, key=b)", "LA14"),
        ("tops = find_peaks(a)", "LA02"),
        ("x = a.close[b + 2]", "LA13"),
        ("key = a.time.dt.date", "LA12"),
        ("x = a.reindex(b)", "LA12"),
        ("row = bisect_left(a, b)", "LA12"),
        ("known = a.date < b", "LA12"),
        ("rows = sorted(a, key=by_date, reverse=True)", "LA15"),
        ("x = a.get_prices(b)", "LA15"),
        ("x = a.tail(b)", "LA15"),
        ("x = b(a.close)", "LA07"),
        ("x = a.rolling(b)", "LA07"),
        ("x = a[: b + 1]", "LA07"),
        ("x = a / b.std()", "LA09"),
        ("x = GroupKFold(b)", "LA06"),
    ],
)
def test_each_kind_of_crossing_is_asked_about_in_a_file_that_is_checked_alone(line, rule):
    result = holdwater.check_code(f"{HEAD}def step(a, b):\n    {line}\n")
    assert [(each.line, each.rule) for each in result.questions] == [(5, rule)]
    assert result.status == "passed"


@pytest.mark.parametrize("line", ["print(a.quantile(0.9))", "x = a.mean(axis=1)", "x = a.rolling(b).std().shift(1)"])
def test_a_report_a_cross_section_and_a_lagged_window_are_no_crossings(line):
    assert holdwater.check_code(f"{HEAD}def step(a, b):\n    {line}\n").questions == []


def test_a_script_that_was_followed_to_its_profit_gets_none():
    code = "c = pd.read_csv('p.csv')['close']\nheld = (c > c.rolling(9).mean()).shift(1)\nr = held * c.pct_change()\n"
    assert holdwater.check_code(HEAD + code + "level = r.quantile(0.05)\n").questions == []


def test_a_folder_gets_them_only_once_it_has_raised_a_doubt_for_every_eighteen_files(tmp_path):
    assert routine(project(tmp_path, 16, leaks=False)) == []
    assert routine(project(tmp_path, 16, leaks=True)) == [("levels.py", 5, "LA09")]
    assert routine(project(tmp_path, 17, leaks=True)) == []


def test_a_file_that_is_checked_alone_gets_none_for_its_imports(tmp_path):
    (tmp_path / "levels.py").write_text(CUT_OFF)
    (tmp_path / "user.py").write_text("import levels\n")
    assert routine(holdwater.check_path(tmp_path / "user.py")) == []
    assert routine(holdwater.check_path(tmp_path / "levels.py")) == [("levels.py", 5, "LA09")]


def test_they_come_last_and_share_a_files_five_places():
    steps = ("a.tail(b)", "a.reindex(b)", "a.fit(b)", "a.std()", "a.rank()", "find_peaks(a)")
    code = "".join(f"def step{n}(a, b):\n    x = {step}\n\n\n\n" for n, step in enumerate(steps))
    result = holdwater.check_code(f"{HEAD}{code}def slow(bars):\n    return bars['close'].resample('4h').last()\n")
    assert len(result.questions) == 5
    assert [each.is_routine for each in result.questions] == sorted(each.is_routine for each in result.questions)
    assert not result.questions[0].is_routine
