"""A source's `raw`: the payload itself, its JSON text, or the path of a saved reply."""

import os
import re
from dataclasses import dataclass
from typing import Any

from holdwater.shared.errors import InputError
from holdwater.shared.files import locate
from holdwater.shared.tables import read_json
from holdwater.shared.text import quote

_PATH = re.compile(r"(?:[/~]|\.\.?[/\\]|[A-Za-z]:[/\\]|\w+://).*|.*\.(?:json|txt)", re.IGNORECASE)


@dataclass(frozen=True)
class NotJson:
    """What a vendor sent in place of JSON, such as a gateway's error page."""

    cause: str


def load_payload(raw: Any, argument: str) -> Any:
    """A wrong path is the caller's mistake, and an error. Bad content is the vendor's, and spoils only its source."""
    if isinstance(raw, os.PathLike):
        raw = str(locate(raw, argument))
    elif not isinstance(raw, str):
        return raw
    elif (text := raw.strip()) in ("", "null"):
        return None
    elif not text.startswith(("{", "[")):
        if text.startswith("<") or not _PATH.fullmatch(text):
            return NotJson(f"{quote(text)} is neither JSON nor the path of a .json file")
        locate(text, argument)
    try:
        return read_json(raw.strip(), argument)
    except InputError as error:
        return NotJson(error.cause.rstrip("."))
