"""Who calls a function, anywhere in the project."""

from pathlib import Path

import pytest

import holdwater
from holdwater.servers.code.analyser.domain import project as projects
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.graph import file_at
from holdwater.servers.code.analyser.review import cache, report

TEXTS = {
    "/p/store.py": """from base import Source
def scale(x): ...
def own(x): return scale(x)
class Store(Source):
    def __init__(self, rows): ...
    def latest_report(self, name): ...
    def read(self, name): ...
    def get(self, name): ...
""",
    "/p/base.py": "class Source:\n    def read(self, name): ...\n",
    "/p/direct.py": "from store import scale, Store\ndef by_name(x): return scale(x)\ndef makes(): return Store(1)\n",
    "/p/module.py": "import store\ndef by_module(x): return store.scale(x)\n",
    "/p/namesake.py": "def scale(x): ...\ndef its_own(x): return scale(x)\n",
    "/p/handed.py": """def handed(dao): return dao.latest_report("A")
def other_arguments(dao): return dao.latest_report("A", year=1)
def a_mapping(table): return table.get("A")
""",
    "/p/typed.py": "from base import Source\ndef by_base(source: Source): return source.read('A')\n",
    "/p/test_store.py": "from store import scale\ndef test_it(): assert scale(1)\n",
}


@pytest.mark.parametrize("scans", [0, 20])
@pytest.mark.parametrize(
    ("name", "callers"),
    [
        ("scale", ["own", "by_name", "by_module"]),
        ("__init__", ["makes"]),
        ("latest_report", ["handed"]),
        ("read", ["by_base"]),
        ("get", []),
    ],
)
def test_calls_are_told_from_their_namesakes(monkeypatch, scans, name, callers):
    monkeypatch.setattr(projects, "SCANS_FOR_AN_INDEX", scans)
    (routine,) = (each for each in file_at(projects.Project(TEXTS), "/p/store.py") if each.name == name)
    assert [caller.name for caller, _ in callers_of(routine)] == callers


PROVIDER = '''"""Stock prices and reports, for a backtest."""
class Reports:
    def newest_report(self, name):
        return self.db.execute("SELECT * FROM reports WHERE name = ? ORDER BY end_date DESC LIMIT 1", [name])
'''
REPLAY = """def backtest(reports, prices, name):
    for day in prices.index:
        decide(day, prices.loc[:day, "close"], reports.newest_report(name))
"""


@pytest.fixture
def service(tmp_path):
    (tmp_path / "project/data").mkdir(parents=True)
    (tmp_path / "project/data/reports.py").write_text(PROVIDER)
    (tmp_path / "project/run.py").write_text("x = 1\n")
    return tmp_path / "project"


@pytest.mark.parametrize("target", ["", "data/reports.py"])
def test_a_new_caller_changes_a_kept_review(service, monkeypatch, target):
    monkeypatch.setattr(cache, "SMALLEST_WORTH_KEEPING", 0)
    (service / "pyproject.toml").touch()
    assert holdwater.check_path(service / target).verdict == "no_findings"
    (service / "run.py").write_text(REPLAY)
    result = holdwater.check_path(service / target)
    assert {each.rule for each in result.findings} == {"LA15"}
    assert result.files_checked == (1 if target else 2)


def test_a_file_that_is_in_no_project_is_read_alone(service):
    (service / "data/run.py").write_text(REPLAY)
    assert holdwater.check_path(service / "data/reports.py").verdict == "no_findings"


def test_a_lone_files_check_is_stale_once_its_caller_changes(service):
    (service / "pyproject.toml").touch()
    (service / "run.py").write_text(REPLAY)
    audit_id = holdwater.start_audit(subject="s", project_dir=str(service)).audit_id
    holdwater.check_path(service / "data/reports.py", audit_id=audit_id)
    (service / "run.py").write_text("x = 1\n")
    assert {each.name: each.status for each in holdwater.audit_verdict(audit_id).checks}["code"] == "stale"


def test_an_edit_that_adds_no_call_leaves_the_callee_alone(service, monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST_WORTH_KEEPING", 0)
    (service / "run.py").write_text(REPLAY)
    (service / "test_run.py").write_text(REPLAY + "def test_it(): ...\n")
    holdwater.check_path(service)
    followed, follow = set(), report.follow
    monkeypatch.setattr(report, "follow", lambda project, path: followed.add(Path(path).stem) or follow(project, path))
    (service / "test_run.py").write_text(REPLAY + "def test_that(): ...\n")
    assert (holdwater.check_path(service).n_medium, followed) == (1, {"test_run"})


FLAGS = """def add_flags(df):
    width = df["close"].rolling(20).std() / df["close"]
    df["signal"] = width < width.quantile(0.1)
    return df
"""


@pytest.mark.parametrize("target", ["", "flags.py"])
def test_callers_that_are_too_many_to_read_excuse_nothing(tmp_path, target):
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "flags.py").write_text(FLAGS)
    start = 'import pandas as pd\nfrom flags import add_flags\ntable = add_flags(pd.read_csv("p.csv"))\n'
    for n in range(12):
        (tmp_path / f"alert{n}.py").write_text(start + 'print(table["signal"].iloc[-1])\n')
    assert holdwater.check_path(tmp_path / target).verdict == "no_findings"
    (tmp_path / "study.py").write_text(start + 'table.to_csv("signals.csv")\n')
    assert [(each.rule, each.line) for each in holdwater.check_path(tmp_path / target).findings] == [("LA09", 3)]
