"""From a caller's arguments to what is run: the script, its folder, its project and its Python."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from holdwater.shared import files
from holdwater.shared.errors import InputError
from holdwater.shared.running import interpreter
from holdwater.shared.running.child.jobs import Subject
from holdwater.shared.running.survey import imports_of_file, survey
from holdwater.shared.source.imports import search_roots
from holdwater.shared.text import quote

TARGET = re.compile(r"(.+\.(?:py|ipynb)):([^\W\d][\w.]*)")
MODULE = re.compile(r"(?:-m +)?([^\W\d]\w*(?:\.\w+)*)")


def find_subject(
    script: str, cwd: str | None = None, python: str | None = None, args: Sequence[str] = (), data: str | None = None
) -> Subject:
    """`script` is a file, `file.py:name`, a package's folder, or a module's dotted name under `cwd`."""
    path, target = match.groups() if (match := TARGET.fullmatch(script)) else (script, None)
    folder = None if cwd is None else files.locate(cwd, "cwd", "folder")
    file, is_module = _script(path, folder)
    if file.suffix not in (".py", ".ipynb"):
        raise InputError("script", f"{quote(file.name)} is not Python", "Give a .py file or a notebook.")
    if (target is None) != (data is None):
        cause = "a function or class needs a data file" if target else "a script reads its own data"
        raise InputError("data", cause, "Give `data` together with script as file.py:function, or neither.")
    if any("\0" in each for each in args):
        raise InputError("args", "an argument holds a NUL character", "Remove it.")

    roots, module = search_roots(file), None
    if top := _top_of_package(file, folder, is_module):
        module = ".".join(file.relative_to(top).with_suffix("").parts)
        roots.insert(0, top.as_posix())
        folder = folder or (top.parent if top.name == "src" else top)
    folder = folder or file.parent
    roots = [
        each for each in dict.fromkeys([*roots, folder.as_posix(), f"{folder.as_posix()}/src"]) if os.path.isdir(each)
    ]
    root = min((each for each in map(Path, roots) if file.is_relative_to(each)), key=lambda each: len(each.parts))
    if python:
        python = interpreter.given_python(python)
    else:
        python = interpreter.find_python(file, folder, survey(str(file), roots)[1])
    data = None if data is None else str(_located(data, "data", folder if cwd else None))
    return Subject(str(file), str(folder), python, str(root), tuple(roots), module, tuple(args), target, data)


def _located(name: str, argument: str, cwd: Path | None) -> Path:
    is_in_cwd = cwd is not None and not files.confine(name, argument).exists() and (cwd / name).exists()
    return files.locate(cwd / name if cwd and is_in_cwd else name, argument)


def _script(path: str, cwd: Path | None) -> tuple[Path, bool]:
    """The file to run, and whether it was named as a module."""
    candidates = [f"{path}/__main__.py"]
    if (dotted := MODULE.fullmatch(path)) and not path.endswith((".py", ".ipynb")):
        stem = dotted[1].replace(".", "/")
        candidates += [f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__main__.py")]
    for candidate in candidates if path.strip() and "\0" not in path else ():
        if files.confine(cwd / candidate if cwd else candidate, "script").is_file():
            return files.locate(cwd / candidate if cwd else candidate, "script"), True
    return _located(path, "script", cwd), False


def _top_of_package(file: Path, cwd: Path | None, is_module: bool) -> Path | None:
    """The folder above the script's package, if it can only be run with `python -m`."""
    depth = max((each.level for each in imports_of_file(str(file))), default=0) if file.suffix == ".py" else 0
    if not (depth or is_module or file.name == "__main__.py"):
        return None
    folders = list(file.parents)
    at = min(max(depth, file.name == "__main__.py"), len(folders) - 1)
    while at + 1 < len(folders) and (folders[at] / "__init__.py").exists():
        at += 1
    is_above = cwd in folders[at + 1 :] and folders[at].name != "src"
    return cwd if is_above and (is_module or depth) else folders[at]
