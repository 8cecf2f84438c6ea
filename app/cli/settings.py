"""A project's own arguments for `holdwater audit`, from `holdwater.toml` or `[tool.holdwater]` in `pyproject.toml`."""

import difflib
import math
import os
import re
import sys
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdwater import catalogue
from holdwater.shared.errors import InputError
from holdwater.shared.text import quote

PATHS = ("code_path", "script", "cwd", "project_dir", "returns", "trades", "prices")
# These may also name a column or a program.
MAYBE_PATHS = ("benchmark", "turnover", "positions", "python")
# A flag for one of a pair also sets aside the file's value for the other.
COUNTS, COSTS = ("trials", "trial_grid"), ("turnover", "positions")


@dataclass(frozen=True)
class Settings:
    path: Path
    values: dict[str, Any]

    @property
    def code(self) -> Path:
        return Path(self.values.get("code_path", self.values["project_dir"])).resolve()

    def is_of(self, named: str) -> bool:
        """The project, its code or the script in that code. Its returns and its count would be no other code's."""
        path, script = Path(named).resolve(), self.values.get("script")
        if path in (self.code, self.path.parent.resolve(), script and Path(script).resolve()):
            return True
        return script is None and path.is_relative_to(self.code)

    def require_own_folder(self) -> None:
        """In a folder of other code, a plain command would seem to be about that."""
        here = Path.cwd().resolve()
        is_apart = not (here.is_relative_to(self.code) or self.code.is_relative_to(here))
        if is_apart and any(each.suffix in (".py", ".ipynb", ".pine") for each in here.iterdir()):
            cause = f"{self.path} is about {self.code}, and this folder holds other code"
            raise InputError("settings", cause, f"Name the code, as in `.`, or run this in {self.path.parent}.")

    def under(self, flags: dict[str, Any]) -> dict[str, Any]:
        if "code_path" in flags:
            named = Path(flags["code_path"]).resolve()
            flags = {name: value for name, value in flags.items() if name != "code_path"}
            if named.is_file() and named != self.code and flags.get("run_code", self.values.get("run_code")):
                flags.setdefault("script", str(named))
            flags["code_path"] = str(self.code)
        if 0 < _count_in(flags) < _count_in(self.values):
            _tell(f"the count of {_count_in(self.values):,} trials in {self.path.name} stands")
            flags = {name: value for name, value in flags.items() if name not in COUNTS}
        overruled = {name for pair in (COUNTS, COSTS) if flags.keys() & {*pair} for name in pair}
        if flags.get("run_code") is False:
            overruled |= {"script", "cwd", "python", "args", "timeout_seconds"}
        arguments = {name: value for name, value in self.values.items() if name not in overruled} | flags
        if not arguments.keys() & {"code_path", "returns", "trades"}:
            arguments["code_path"] = arguments["project_dir"]
        return arguments


def for_audit(flags: dict[str, Any]) -> dict[str, Any]:
    if (settings := find_settings()) is None:
        return flags
    if "code_path" in flags and not settings.is_of(flags["code_path"]):
        _tell(f"{settings.path} is about other code, and is not used")
        return flags
    if not flags.keys() & {"code_path", "returns", "trades"}:
        settings.require_own_folder()
    _tell(f"settings from {settings.path}")
    arguments = settings.under(flags)
    for name in (each for each in PATHS if each in arguments and each not in flags):
        if not any(map(os.path.exists, (path := arguments[name], path.partition("#")[0], path.rpartition(":")[0]))):
            cause = f"{name} in {settings.path} is {quote(path, 300)}, which is not there"
            raise InputError("settings", cause, "Paths are relative to that file.")
    return arguments


def for_check(flags: dict[str, Any]) -> dict[str, Any]:
    if (settings := find_settings()) is None:
        return flags | {"path": "."}
    settings.require_own_folder()
    _tell(f"checking {settings.code}, by {settings.path}")
    return flags | {"path": str(settings.code)}


def project_folder() -> str | None:
    return settings.values["project_dir"] if (settings := find_settings()) else None


def _tell(text: str) -> None:
    print(f"holdwater: {text}", file=sys.stderr)


def _count_in(values: dict[str, Any]) -> int:
    """0 where there is none, or none that the tool would take."""
    stated = values.get("trials", values.get("trial_grid"))
    numbers = re.findall(r"\d{1,12}", str(stated)) if isinstance(stated, int | str) else []
    return math.prod(map(int, numbers)) if numbers else 0


def find_settings() -> Settings | None:
    """The nearest, from the current folder up to the top of its repository."""
    known = catalogue.find("audit_backtest").stored["tool"]["inputSchema"]["properties"]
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
    except (OSError, UnicodeError) as error:
        raise InputError("settings", f"{path} cannot be read ({error})", "Save it in UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        repair = "Correct that line. TOML has true and false in lower case, and text and paths in quotes, with /."
        raise InputError("settings", f"{path} cannot be read ({error})", repair) from None
    if "holdwater" in document or (isinstance(near := document.get("tools"), dict) and "holdwater" in near):
        raise InputError("settings", f"{path} has them under another heading", "Write [tool.holdwater] above the keys.")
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
