"""A project's own arguments for `holdwater audit`, from `holdwater.toml` or `[tool.holdwater]` in `pyproject.toml`."""

import difflib
import os
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdwater.shared.errors import InputError
from holdwater.shared.text import quote

PATHS = ("code_path", "script", "cwd", "project_dir", "returns", "trades", "prices")
# These may also name a column or a program.
MAYBE_PATHS = ("benchmark", "turnover", "positions", "python")
# A flag for one of a pair also sets aside the file's value for the other.
PAIRS = (("trials", "trial_grid"), ("turnover", "positions"))


@dataclass(frozen=True)
class Settings:
    path: Path
    values: dict[str, Any]

    def is_of_other_code(self, code_path: str | None) -> bool:
        """Its returns and its count would not be those of the code that was named."""
        own = {os.path.realpath(self.values[name]) for name in ("code_path", "script") if name in self.values}
        return bool(code_path and own) and os.path.realpath(str(code_path)) not in own

    def under(self, flags: dict[str, Any]) -> dict[str, Any]:
        overruled = {name for pair in PAIRS if flags.keys() & {*pair} for name in pair}
        if flags.get("run_code") is False:
            overruled |= {"script", "cwd", "python"}
        arguments = {name: value for name, value in self.values.items() if name not in overruled} | flags
        if not arguments.keys() & {"code_path", "returns", "trades"}:
            arguments["code_path"] = arguments["project_dir"]
        return arguments


def find_settings(known: Collection[str]) -> Settings | None:
    """The nearest, from the current folder up to the top of its repository."""
    for folder in (here := Path.cwd(), *here.parents):
        own, shared = _read(folder / "holdwater.toml"), _read(folder / "pyproject.toml")
        if own is not None and shared is not None:
            raise InputError("settings", f"both holdwater.toml and pyproject.toml in {folder} have some", "Keep one.")
        if own is not None or shared is not None:
            path = folder / ("pyproject.toml" if own is None else "holdwater.toml")
            return Settings(path, _values(own or shared or {}, path, known))
        if (folder / ".git").exists():
            break
    return None


def _read(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    is_own = path.name == "holdwater.toml"
    try:
        raw = path.read_bytes()
        if not is_own and b"holdwater" not in raw:
            return None
        document = tomllib.loads(raw.decode("utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError("settings", f"{path} cannot be read ({error})", "Save it as TOML, in UTF-8.") from None
    tools = document.get("tool")
    table = tools.get("holdwater") if isinstance(tools, dict) else None
    if table is None or (is_own and len(document) > 1):
        return document if is_own else None
    if not isinstance(table, dict):
        raise InputError("settings", f"tool.holdwater in {path} is no table", "Write [tool.holdwater] above the keys.")
    return table


def _values(table: dict[str, Any], path: Path, known: Collection[str]) -> dict[str, Any]:
    values: dict[str, Any] = {"project_dir": str(path.parent)}
    for key, value in table.items():
        if (name := key.replace("-", "_")) not in known:
            close = difflib.get_close_matches(name, known, 1)
            repair = f"Did you mean {close[0]}?" if close else "Use the flags of `holdwater audit --help`."
            raise InputError("settings", f"{path} has the unknown key {quote(key)}", repair)
        if name in PATHS and not isinstance(value, str):
            raise InputError("settings", f"{key} in {path} is no path", "Write it in quotes.")
        if isinstance(value, str) and value and name in (*PATHS, *MAYBE_PATHS):
            placed = os.path.join(path.parent, os.path.expanduser(value))
            if name in PATHS or os.path.isfile(placed) or os.path.isfile(placed.partition("#")[0]):
                value = placed
        values[name] = value
    return values
