"""A Jupyter notebook's code cells, as plain Python with the line numbers that the user sees."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from .text import UnreadableError, with_line_feeds

_CELL_MAGICS_OVER_PYTHON = ("time", "timeit", "capture", "prun", "px", "python", "python3", "debug", "memit")
_AUTOMAGICS = (
    "pip|conda|mamba|uv|cd|ls|ll|pwd|cat|cp|mv|rm|mkdir|rmdir|clear|env|set_env|run|load|load_ext|reload_ext|"
    "autoreload|matplotlib|pylab|config|history|who|whos|reset|store|precision|tensorflow_version"
)
_TIMED = re.compile(r"(\s*(?:[\w, ]+=\s*)?)%(?:time|timeit|prun|memit)\s+(?:-[nrp]\s*\d+\s+|-[a-z]\s+)*")
_MAGIC = re.compile(r"(?P<indent>\s*)(?:(?P<target>[\w.,()\[\] ]+=)\s*[%!].*|[%!?].*|[\w.*]+\?\??\s*)$")
# `pip install x` is never Python. `ls -l` and `cd /data` are, but IPython runs them when they are the whole cell.
_AUTOMAGIC = re.compile(rf"(?P<indent>\s*)(?P<target>)(?:{_AUTOMAGICS}) +(?!(?:if|in|is|and|or|not|for)\b)[\w~$\"']")
_LONE_AUTOMAGIC = re.compile(rf"(?:{_AUTOMAGICS})(?: +[-/.][^=\n]*)?")
_STRINGS = (r"'''(?:\\.|[^\\])*?'''", r'"""(?:\\.|[^\\])*?"""', r"'(?:\\.|[^\\'\n])*'", r'"(?:\\.|[^\\"\n])*"')
_TOKEN = re.compile("|".join((*_STRINGS, r"#[^\n]*", r"\\\n", r"[][(){}\n]")), re.DOTALL)
_SHELL_LINE = re.compile(r"(?:\\\n|[^\n])*")


class Cell(NamedTuple):
    number: int  # from 0, among cells of every type
    source: str  # as the user wrote it
    code: str  # as Python, line for line


def code_cells(content: str | bytes) -> list[Cell]:
    """Reads formats 3 and 4. A cell's `code` may still hold a syntax error of the user's."""
    try:
        notebook = json.loads(content)
        sheets = [notebook] if "cells" in notebook else notebook["worksheets"]
        sources = [
            (number, with_line_feeds("".join(cell.get("source") or cell.get("input") or "")))
            for number, cell in enumerate(cell for sheet in sheets for cell in sheet["cells"])
            if cell.get("cell_type") == "code"
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UnreadableError("it is not a Jupyter notebook") from None
    return [Cell(number, source, without_magics(source)) for number, source in sources]


def cell_magic(source: str) -> str | None:
    """The name of the `%%` magic that takes the cell."""
    found = re.match(r"\s*%%(\w+)", source)
    return found[1] if found else None


def without_magics(source: str) -> str:
    """IPython code as Python, with the same line numbers. What a magic times is kept."""
    if cell_magic(source) not in (None, *_CELL_MAGICS_OVER_PYTHON) or _LONE_AUTOMAGIC.fullmatch(source.strip()):
        return "\n" * source.count("\n")
    source = _without_margin(source)
    statements, start = [], 0
    while start <= len(source):
        end = _shell_line_end(source, start)
        line = source[start:end].partition("\n")[0]
        timed = _TIMED.match(line)
        magic = None if timed else _MAGIC.match(line) or _AUTOMAGIC.match(line)
        if magic:
            stand_in = f"{magic['target']} None" if magic["target"] else "pass"
            statements.append(magic["indent"] + stand_in + "\n" * source.count("\n", start, end))
        else:
            end = _statement_end(source, start)
            statements.append(timed[1] + source[start + timed.end() : end] if timed else source[start:end])
        start = end + 1
    return "\n".join(statements)


def _without_margin(source: str) -> str:
    """IPython takes the first line's indentation off the whole cell."""
    margin = re.match(r"(?:[ \t]*\n)*([ \t]+)[^\s#]", source)
    return re.sub(f"(?m)^{margin[1]}", "", source) if margin else source


def _shell_line_end(source: str, start: int) -> int:
    line = _SHELL_LINE.match(source, start)
    return line.end() if line else start


def _statement_end(source: str, start: int) -> int:
    """The first line feed outside brackets and strings: inside them, a leading % or ! is Python."""
    depth = 0
    for token in _TOKEN.finditer(source, start):
        if token[0] == "\n" and depth <= 0:
            return token.start()
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
    return len(source)
