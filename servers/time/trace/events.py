"""The events that every transcript format is read into."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

Kind = Literal["human", "call", "output", "prose", "compaction"]
# What a call does: run a command, write a file, look at data, hand work to a subagent, or only talk and list.
Role = Literal["shell", "write", "read", "delegate", "talk", "other"]

_TOOLS: dict[Role, str] = {
    "shell": (
        "bash shell sh powershell exec exec_command local_shell shell_command run_command terminal write_stdin monitor"
    ),
    "write": "write edit multiedit notebookedit apply_patch write_file edit_file create_file",
    "read": "read notebookread grep read_file view view_image webfetch",
    "delegate": "task agent spawn_agent",
    "talk": (
        "todowrite todoread taskcreate taskupdate tasklist update_plan enterplanmode exitplanmode askuserquestion "
        "request_user_input sendmessage send_input glob ls list_dir websearch toolsearch skill"
    ),
}
_ROLES = {tool: role for role, tools in _TOOLS.items() for tool in tools.split()}
_COMMAND_KEYS = ("command", "cmd", "chars")
_PATH_KEYS = ("file_path", "notebook_path", "path")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_LATEST_SECONDS = 253_402_300_799  # The end of the year 9999.


@dataclass(slots=True)
class Event:
    """For a call, `text` is what it acts on (the command, or the paths), and `body` the rest: what it writes."""

    kind: Kind
    time: float | None
    text: str = ""
    body: str = ""
    tool: str = ""
    role: Role = "other"
    id: str = ""
    failed: bool = False
    line: int = 0
    arguments: Any = None

    @property
    def action(self) -> str:
        """A command keeps its own line, so that ^ finds its start."""
        return self.tool + ("\n" if self.role == "shell" else " ") + self.text if self.tool else self.text

    @property
    def whole(self) -> str:
        return f"{self.action}\n{self.body}" if self.body else self.action

    @property
    def raw(self) -> str:
        """A call as JSON, in each of the ways that logs and their readers write it."""
        named = {"name": self.tool, "input": self.arguments}
        forms = [json.dumps(named, ensure_ascii=False, separators=each) for each in ((", ", ": "), (",", ":"))]
        return "\n".join([*forms, f"{self.tool} {json.dumps(self.arguments, ensure_ascii=False)}"])


@lru_cache(maxsize=512)
def role_of(tool: str) -> Role:
    return _ROLES.get(tool.lower().rpartition("__")[2].rpartition(".")[2], "other")


def call(tool: str, arguments: Any, time: float | None, id: str) -> Event:
    role = role_of(tool)
    text, body = "", ""
    if not isinstance(arguments, dict):
        text = command_text(arguments)
    elif role == "shell" and (key := next((key for key in _COMMAND_KEYS if key in arguments), None)):
        text = command_text(arguments[key])
    elif role in ("write", "read") and (path := next((arguments[key] for key in _PATH_KEYS if key in arguments), None)):
        # What a search looks for is not what it opens.
        text = " ".join(filter(None, [flatten(path), flatten(arguments.get("glob"))]))
        body = flatten([value for key, value in arguments.items() if key not in (*_PATH_KEYS, "old_string")], "\n")
    elif role == "read" and "pattern" in arguments:
        text, body = flatten(arguments.get("glob")), flatten(arguments["pattern"])
    else:
        text = flatten(arguments, "\n" if role == "write" else " ")
    if role in ("write", "shell") and "*** Begin Patch" in text[:200] and (paths := _PATCHED.findall(text)):
        role, text, body = "write", "\n".join(paths), text
    return Event("call", time, text, body, tool, role, id, arguments=arguments)


def command_text(command: Any) -> str:
    """["bash", "-lc", "python x.py"] is the command `python x.py`."""
    if isinstance(command, list) and len(command) == 3 and command[1] in ("-c", "-lc", "-Command"):
        is_shell = str(command[0]).removesuffix(".exe").endswith(("sh", "shell"))
        return flatten(command[2] if is_shell else command)
    return flatten(command)


def flatten(value: Any, separator: str = " ") -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return separator.join(
            f"{key}={flatten(each, separator)}" if separator == " " else flatten(each, separator)
            for key, each in value.items()
        )
    if isinstance(value, list):
        return separator.join(flatten(each, separator) for each in value)
    return "" if value is None else str(value)


def text_of(content: Any) -> str:
    """A string, or the text in a list of blocks. Images have none."""
    if isinstance(content, list):
        return "\n".join(flatten(block.get("text") if isinstance(block, dict) else block) for block in content)
    return flatten(content)


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_str(value: Any) -> str:
    return value if isinstance(value, str) else str(value) if isinstance(value, int) else ""


def seconds(stamp: Any) -> float | None:
    """From ISO 8601 (UTC if it has no zone), or from seconds or milliseconds since 1970."""
    if isinstance(stamp, str):
        try:
            moment = datetime.fromisoformat(stamp)
            stamp = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            return None
    elif isinstance(stamp, bool) or not isinstance(stamp, int | float):
        return None
    elif 1e11 < stamp < 1e15:
        stamp /= 1000
    return float(stamp) if 0 <= stamp <= _LATEST_SECONDS else None


def iso(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
