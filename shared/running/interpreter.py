"""Finds the Python that the project runs on."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from holdwater.shared import files
from holdwater.shared.errors import InputError
from holdwater.shared.text import quote
from holdwater.shared.work import current_work

ENVIRONMENT_NAMES = (".venv", "venv", "env", ".env", ".conda", os.path.join(".pixi", "envs", "default"))
EXECUTABLES = (os.path.join("bin", "python"), os.path.join("Scripts", "python.exe"), "python.exe")
LIST_MISSING = "import sys, importlib.util as u; print(sum(not u.find_spec(name) for name in sys.argv[1:]))"


def given_python(python: str) -> str:
    """The link itself, never its target: a virtual environment is known by where its `python` stands."""
    if os.path.basename(python) == python and (found := shutil.which(python)):
        return found
    folder = files.locate(os.path.dirname(python) or ".", "python", "folder")
    path = folder / os.path.basename(python)
    path = _python_in(path) or path
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise InputError("python", f"{quote(str(path), 300)} is not a program", "Give the project's Python executable.")
    return str(path)


def find_python(script: Path, cwd: Path, modules: Iterable[str] = ()) -> str:
    """The nearest virtual environment. Without one, the Python at hand that has most of these modules."""
    root = current_work().root
    for folder in dict.fromkeys([script.parent, cwd, *script.parents, *cwd.parents]):
        if root is None or folder.is_relative_to(root):
            for name in ENVIRONMENT_NAMES:
                if found := _python_in(folder / name):
                    return str(found)
    imports = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    missing: dict[str, int] = {}
    for python in dict.fromkeys(_at_hand()):
        missing[python] = _count_missing(python, sorted(imports))
        if not missing[python]:
            break
    return min(missing, key=lambda python: missing[python])


def _python_in(environment: Path) -> Path | None:
    return next((environment / name for name in EXECUTABLES if (environment / name).is_file()), None)


def _at_hand() -> Iterator[str]:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if os.environ.get(variable) and (found := _python_in(Path(os.environ[variable]))):
            yield str(found)
    yield sys.executable
    yield from filter(None, map(shutil.which, ("python3", "python")))


def _count_missing(python: str, imports: list[str]) -> int:
    if python == sys.executable:
        from importlib.util import find_spec

        return sum(name not in sys.modules and find_spec(name) is None for name in imports)
    try:
        answer = subprocess.run(
            [python, "-I", "-B", "-c", LIST_MISSING, *imports],
            capture_output=True,
            timeout=20,
            stdin=subprocess.DEVNULL,
        )
        return int(answer.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return len(imports) + 1
