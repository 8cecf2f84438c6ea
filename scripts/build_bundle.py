"""Build the one-click bundle for Claude Desktop, at the path given or in dist/. Needs uv."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = """\
[project]
name = "holdwater-bundle"
version = "0"
requires-python = ">=3.11"
dependencies = ["holdwater"]

[tool.uv]
compile-bytecode = true
sources.holdwater.path = "{wheel}"
"""


def main() -> None:
    target = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist" / "holdwater.mcpb"
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", scratch, str(ROOT)], check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as bundle:
            for path in (wheel, ROOT / "clients/mcpb/manifest.json", ROOT / "clients/mcpb/server.py"):
                bundle.write(path, path.name)
            bundle.writestr("pyproject.toml", PROJECT.format(wheel=wheel.name))
    print(target)


if __name__ == "__main__":
    main()
