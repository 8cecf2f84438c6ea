"""From the bytes of a Python file to its text and its tree."""

from __future__ import annotations

import ast
import importlib.util
import warnings


class UnreadableError(Exception):
    """Not Python, or not a notebook. The message says why, as a clause about "it"."""


def python_text(content: bytes) -> str:
    """The text as Python itself reads it, with every line ending made a line feed."""
    try:
        return importlib.util.decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        raise UnreadableError("it is neither UTF-8 nor in an encoding that it declares") from None


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except SyntaxError as error:
        raise UnreadableError(f"syntax error at line {error.lineno}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise UnreadableError("it is nested too deeply to parse") from None
    except ValueError as error:
        raise UnreadableError(str(error)) from None
