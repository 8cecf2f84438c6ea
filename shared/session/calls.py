"""A call's arguments as an audit keeps them, so that it can be made again from any folder."""

import json
import os
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, JsonValue

from holdwater.shared.errors import InputError
from holdwater.shared.files import confine

# The log keeps counts apart, where they can be retired. Leave to use the network or a paid model is given each time.
NOT_KEPT = {"audit_id", "lang", "page", "trials", "trial_grid", "search", "allow_network", "allow_calls"}
# Besides the arguments that take a path or the content itself.
PATHS = {"path", "script", "cwd", "data", "log", "agent"}
MAY_BE_COLUMNS = {"benchmark", "turnover", "positions"}
LONGEST_VALUE = 1000
_PATH_AND_PART = re.compile(r"(.+?)(#.*|:[\w.]+)?")


def kept_arguments(args: BaseModel) -> dict[str, JsonValue]:
    """Those that were given, with paths made absolute. Content given inline is not kept, and stands as null."""
    given = {name: value for name, value in args if name in args.model_fields_set - NOT_KEPT and value is not None}
    folder = _existing(given["cwd"]) if "cwd" in given else None
    kept: dict[str, JsonValue] = {}
    for name, value in given.items():
        is_data = type(args).model_fields[name].annotation is Any
        text = os.fspath(value) if isinstance(value, os.PathLike) else value
        if name == "python":
            kept[name] = str(confine(os.path.dirname(text), name) / Path(text).name) if os.path.dirname(text) else text
        elif isinstance(text, str) and (is_data or name in PATHS) and (path := _placed(name, text, folder)):
            kept[name] = path
        else:
            kept[name] = _if_small(text)
    if "script" in given and not os.path.isabs(str(kept["script"])):
        kept.setdefault("cwd", str(confine(".", "cwd")))  # A module is found from the folder that it was named in.
    return kept


def _placed(name: str, text: str, folder: Path | None) -> str | None:
    if (parts := _PATH_AND_PART.fullmatch(text)) is None:
        return None
    for stem, ending in ((text, ""), (parts[1], parts[2] or "")):
        path = _existing(stem) or (_existing(folder / stem) if folder else None)
        if path and (path.is_file() or name not in MAY_BE_COLUMNS):
            return f"{path}{ending}"
    return None


def _existing(name: str | Path) -> Path | None:
    try:
        return path if (path := confine(name, "path")).exists() else None
    except (InputError, OSError):
        return None  # It is no path.


def _if_small(value: Any) -> JsonValue:
    is_scalar = isinstance(value, str | int | float)
    is_flat = isinstance(value, list | dict) and len(value) <= 20 and all(isinstance(each, str) for each in value)
    if not (is_scalar or is_flat):
        return None
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError):
        return None
    small: JsonValue = json.loads(text) if len(text) <= LONGEST_VALUE and "\n" not in str(value) else None
    return small
