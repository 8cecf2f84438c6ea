import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
AXES = ("time", "inputs", "sources", "code")
MAY_IMPORT = {
    "shared": ("holdwater.shared",),
    "servers/audit": ("holdwater.shared", "holdwater.servers"),
    **{f"servers/{axis}": ("holdwater.shared", f"holdwater.servers.{axis}") for axis in AXES},
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    wrong = [
        (path.name, name)
        for path in (ROOT / folder).rglob("*.py")
        for name in imports_of(path)
        if name.split(".")[0] == "holdwater" and not name.startswith(MAY_IMPORT[folder])
    ]
    assert not wrong


@pytest.mark.parametrize("axis", AXES)
def test_an_axis_knows_nothing_of_mcp_or_the_store(axis):
    names = {name for path in (ROOT / "servers" / axis).rglob("*.py") for name in imports_of(path)}
    assert not {name for name in names if name.startswith(("mcp", "holdwater.shared.session.store"))}


def test_a_server_starts_without_the_heavy_libraries():
    script = "import sys, holdwater.server as s; s.create_server(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "holdwater.server" in loaded
    assert not {"numpy", "scipy", "polars", "matplotlib", "typer"} & set(loaded)
