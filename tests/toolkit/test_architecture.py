import subprocess
import sys
from pathlib import Path


def test_imports_point_one_way():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_a_server_starts_without_the_heavy_libraries():
    script = "import sys, holdwater.server as s; s.create_server(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "holdwater.server" in loaded
    assert not {"numpy", "scipy", "polars", "matplotlib", "typer"} & set(loaded)
