"""One call of a tool, written for a shell and for an agent."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdwater.servers.audit.headline.models import Blank
from holdwater.shared.session.database import store_path

SHORT_NAMES = {"audit_backtest": "audit", "check_path": "check", "probe_backtest": "probe", "audit_verdict": "verdict"}


@dataclass(frozen=True)
class ToolCall:
    """A `Blank` among the arguments is for the user to fill in. One whose word is a flag stands for a yes or no."""

    tool: str
    arguments: dict[str, Any]

    @property
    def blanks(self) -> list[Blank]:
        return [value for value in self.arguments.values() if isinstance(value, Blank)]

    def command(self) -> str:
        words = (word for name, value in self.arguments.items() for word in _flag(name, value))
        return " ".join([_program(), command_name(self.tool), *words])

    def for_an_agent(self) -> str:
        return f"{self.tool}({', '.join(f'{name}={_literal(value)}' for name, value in self.arguments.items())})"


def command_name(tool: str) -> str:
    return SHORT_NAMES.get(tool, tool.replace("_", "-"))


def _flag(name: str, value: Any) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, Blank):
        return [value.word] if value.word.startswith("--") else [f"--{flag}", value.word]
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    return [f"--{flag}", _quoted(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))]


def _literal(value: Any) -> str:
    if isinstance(value, Blank):
        return "true or false" if value.word.startswith("--") else value.word.lstrip("@")
    return json.dumps(value, ensure_ascii=False)


def _program() -> str:
    """How another shell starts this installation, on this store. It has neither our PATH nor our variables."""
    found = shutil.which("holdwater")
    is_in_an_environment = sys.prefix != sys.base_prefix and Path(found or "").is_relative_to(sys.prefix)
    program = "holdwater"
    if found is None or is_in_an_environment:
        script = shutil.which("holdwater", path=os.path.dirname(sys.executable))
        program = _path(script) if script else f"{_path(sys.executable)} -m holdwater"
        program = f"& {program}" if os.name == "nt" else program
    if not os.environ.get("HOLDWATER_HOME"):
        return program
    home = _path(str(store_path().parent))
    return f"$env:HOLDWATER_HOME={home}; {program}" if os.name == "nt" else f"HOLDWATER_HOME={home} {program}"


def _path(path: str) -> str:
    home = os.path.expanduser("~")
    is_in_home = os.name != "nt" and path.startswith(f"{home}/")
    return f"~/{_quoted(path[len(home) + 1 :])}" if is_in_home else _quoted(path)


def _quoted(text: str) -> str:
    """For PowerShell on Windows."""
    return "'" + text.replace("'", "''") + "'" if os.name == "nt" else shlex.quote(text)
