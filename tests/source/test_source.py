import ast
import json

import pytest

from holdwater.shared.source.imports import Import, Resolver, imports_in, search_roots
from holdwater.shared.source.notebooks import code_cells, without_magics
from holdwater.shared.source.text import UnreadableError, python_text


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("%matplotlib inline\nx = 1", "pass\nx = 1"),
        ("!pip install a \\\n  b\nx = 1", "pass\n\nx = 1"),
        ("!echo it's (\nx = 1", "pass\nx = 1"),
        ("if a:\n    !ls\nfiles = !ls", "if a:\n    pass\nfiles = None"),
        ("%time x = f(1,\n  2)", "x = f(1,\n  2)"),
        ("y = %time f()", "y = f()"),
        ("%timeit -n 3 -o f()", "f()"),
        ("%%time\nx = 1", "pass\nx = 1"),
        ("%%bash\nls\nls", "\n\n"),
        ("pip install pandas\nx = 1", "pass\nx = 1"),
        ("cd /content/drive", ""),
        ("pd.read_csv?", "pass"),
        ("  x = 1\n  y = 2", "x = 1\ny = 2"),
    ],
)
def test_magics_become_python_on_the_same_lines(cell, python):
    assert without_magics(cell) == python


@pytest.mark.parametrize(
    "code",
    [
        "x = (a\n  % b\n  != c)",
        "s = '''\n%d\n!\n'''",
        "run = 1\nrun if a else b",
        "x = a \\\n % b",
        "ls -= 1",
        "# why?",
    ],
)
def test_python_that_looks_like_a_magic_is_kept(code):
    assert without_magics(code) == code


def test_cells_are_numbered_among_all_in_both_formats():
    cells = [{"cell_type": "markdown"}, {"cell_type": "code", "source": None}]
    cells.append({"cell_type": "code", "input": ["a\r\n", "b"]})
    for notebook in ({"cells": cells}, {"worksheets": [{"cells": cells}]}):
        read = code_cells(json.dumps(notebook).encode("utf-8-sig"))
        assert [(cell.number, cell.code) for cell in read] == [(1, ""), (2, "a\nb")]


def test_text_is_read_as_python_reads_it():
    assert python_text("# coding: gbk\r\n# 价\r\n".encode("gbk")) == "# coding: gbk\n# 价\n"
    with pytest.raises(UnreadableError, match="UTF-8"):
        python_text(b"x = '\xff'")


def test_a_script_reaches_packages_namespaces_and_a_src_layout(tmp_path):
    files = {
        "pyproject.toml": "",
        "scripts/run.py": "import numpy, lib.a\ndef f():\n    from space import b",
        "src/lib/__init__.py": "",
        "src/lib/a.py": "from .deep import c",
        "src/lib/deep/c.py": "from .. import d",
        "src/lib/d.py": "",
        "space/b.py": "",
        "space/unused.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    script = tmp_path / "scripts/run.py"
    reached = Resolver().reached(
        script.as_posix(), search_roots(script), lambda path: imports_in(ast.parse((tmp_path / path).read_text()))
    )
    assert set(reached) == {
        (tmp_path / name).as_posix() for name in files.keys() - {"pyproject.toml", "space/unused.py"}
    }


def test_a_file_comes_before_a_bare_folder_and_never_imports_itself():
    resolver = Resolver({"/p/data.py", "/p/a/ta.py"}.__contains__, {"/p/a/data"}.__contains__)
    assert resolver.find(Import("data"), "/p/a/ta.py", ["/p/a", "/p"]).file == "/p/data.py"
    assert resolver.find(Import("ta"), "/p/a/ta.py", ["/p/a", "/p"]) is None
