"""Strategies in languages that the analyser does not read. They keep a check from passing."""

from __future__ import annotations

import posixpath
import re

from holdwater.servers.code.analyser.domain.wording import MARKET
from holdwater.shared.i18n import say

FOR_TRADING = {".pine": "Pine", ".pinescript": "Pine", ".mq4": "MQL", ".mq5": "MQL", ".afl": "AFL"}
FOR_TRADING |= {".els": "EasyLanguage", ".eld": "EasyLanguage", ".pla": "PowerLanguage", ".thinkscript": "thinkScript"}
FOR_ANYTHING = {".r": "R", ".rmd": "R", ".jl": "Julia", ".m": "MATLAB", ".cs": "C#", ".java": "Java", ".kt": "Kotlin"}
FOR_ANYTHING |= {".js": "JavaScript", ".ts": "TypeScript", ".go": "Go", ".rs": "Rust", ".c": "C", ".cpp": "C++"}
FOR_ANYTHING |= {".pyx": "Cython", ".q": "q", ".scala": "Scala", ".qmd": "Quarto"}
SUFFIXES_TO_SNIFF = (*FOR_TRADING, *FOR_ANYTHING, ".txt")

_PINE = re.compile(r"^//\s*@version=\d|^(?:strategy|indicator|study)\(\s*(?:title\s*=\s*)?[\"']", re.MULTILINE)
_SIGNS_OF_A_STRATEGY = [
    re.compile(pattern)
    for pattern in (
        r"\b(?:[se]ma|rsi|macd|crossover|crossabove|momentum|lag|shift|rollmean|movmean|moving_?average|z_?score)\b",
        r"signal|position|holdings|enterlong|\bbuy\b",
        r"close|\bcl\(|price|returns",
    )
]


def other_language(path: str, text: str) -> str | None:
    """The language of a strategy that is not Python. Pine can be valid Python, so the text has its say too."""
    suffix = posixpath.splitext(path)[1].lower()
    if suffix == ".qmd" and "```{python}" in text and MARKET.search(text.lower()):
        return "Quarto"
    if suffix in FOR_ANYTHING:
        lowered = text.lower()
        return FOR_ANYTHING[suffix] if all(sign.search(lowered) for sign in _SIGNS_OF_A_STRATEGY) else None
    is_python = re.search(r"^(?:import|from|def) ", text, re.MULTILINE)
    language = FOR_TRADING.get(suffix) or ("Pine" if not is_python and _PINE.search(text) else None)
    return None if language == "Pine" and _only_draws(text) else language


def _only_draws(pine: str) -> bool:
    """An indicator that gives no signal, and reads no other series or timeframe."""
    return "indicator(" in pine and not re.search(r"strategy|alert|security|plot(shape|char|arrow)|label\.", pine)


def not_read(language: str) -> str:
    return say("it holds a strategy in {language}, and only Python is read", language=language)
