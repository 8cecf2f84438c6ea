"""Syntax from Python 3.12 on, respelled for an older parser. Line numbers are kept."""

from __future__ import annotations

import re

_ALIAS = re.compile(r"(?m)^( *)type (\w+)(?:\[[^\n=]*\])? *=")
_GENERIC = re.compile(r"(?m)^( *(?:async +)?(?:def|class) +\w+)\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\]")
_UNBRACKETED = re.compile(r"(?m)^( *except) +([\w.]+(?:, *[\w.]+)+):")
_OPENING = re.compile(r"#[^\n]*|(?<!\w)([A-Za-z]{0,2})('''|\"\"\"|'|\")")


def respelled(code: str) -> str:
    """Type parameters are dropped, and so are those fields of f-strings that only a newer parser reads."""
    code = _UNBRACKETED.sub(r"\1 (\2):", _GENERIC.sub(r"\1", _ALIAS.sub(r"\1\2 =", code)))
    parts, at = [], 0
    while found := _OPENING.search(code, at):
        parts.append(code[at : found.end()])
        at = found.end()
        if found[2]:
            body, at = _string(code, at, found[2], has_fields="f" in found[1].lower())
            parts.append(body)
    return "".join([*parts, code[at:]])


def _string(code: str, at: int, quote: str, *, has_fields: bool) -> tuple[str, int]:
    """The rest of a string with its closing quote, and where it ends."""
    parts = []
    while at < len(code) and not code.startswith(quote, at):
        end = at + 1
        if (code[at] == "\\" and code[end : end + 1] != "{") or (has_fields and code.startswith("{{", at)):
            end += 1
        elif has_fields and code[at] == "{":
            end = _field_end(code, end)
            field = code[at:end]
            if quote in field or "\\" in field or ("\n" in field and len(quote) == 1) or respelled(field) != field:
                parts.append("{...}" + "\\\n" * field.count("\n"))
                at = end
        parts.append(code[at:end])
        at = end
    return "".join(parts) + quote, at + len(quote)


def _field_end(code: str, at: int) -> int:
    depth = 1
    while depth and at < len(code):
        if code[at] in "'\"":
            at = _string(code, at + 1, code[at], has_fields=code[at - 1] == "f")[1]
        else:
            depth += (code[at] == "{") - (code[at] == "}")
            at += 1
    return at
