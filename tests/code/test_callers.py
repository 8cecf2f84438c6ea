"""Who calls a function, anywhere in the project."""

import pytest

from holdwater.servers.code.analyser.domain import project as projects
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.graph import file_at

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
