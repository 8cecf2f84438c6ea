"""Validating a call's arguments, with errors that say how to repair them."""

import difflib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Args
from holdwater.shared.text import one_line, quote

A = TypeVar("A", bound=Args)
MOST_ERRORS_SHOWN = 4


def validate(model: type[A], arguments: Mapping[str, Any]) -> A:
    # Clients that must fill in every argument send null for "not given".
    given = {name: value for name, value in arguments.items() if value is not None or name not in model.model_fields}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        first, *others = (_explain(model, detail) for detail in details[:MOST_ERRORS_SHOWN])
        raise InputError(first.argument, first.cause, " ".join([first.repair, *map(str, others)]).strip()) from None


def _explain(model: type[Args], detail: ErrorDetails) -> InputError:
    raised = detail.get("ctx", {}).get("error")
    if isinstance(raised, InputError):
        return raised
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in detail["loc"])
    name = one_line(path.lstrip("."), 80) or "arguments"
    if detail["type"] == "extra_forbidden":
        if len(detail["loc"]) > 1:
            return InputError(name, "unknown field", "Remove it, or correct its spelling.")
        close = difflib.get_close_matches(name, model.model_fields, 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        return InputError(
            name, "unknown argument", f"{hint}The arguments are: {', '.join(model.model_fields) or 'none'}."
        )
    if detail["type"] == "missing":
        return InputError(name, "required, but not given", "Add it.")
    rule = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return InputError(name, f"{rule}; got {quote(detail['input'], 40)}", "Correct it and call again.")
