"""Which script a command runs, and which version of it, as far as that shows without running anything."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from holdwater.shared.running.child.watch.stamps import SECRET, stamp, stamp_of_text
from holdwater.shared.session.journal import Attempt, Door

PYTHON = re.compile(r"(?:i?python[\d.]*w?|py|pypy3?)(?:\.exe)?")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
LAUNCHERS = ("uv", "poetry", "pipenv", "pdm", "hatch", "pixi", "conda", "mamba", "micromamba")
PREFIXES = ("do", "then", "else", "time", "nice", "nohup", "env", "timeout", "exec", "caffeinate", "stdbuf", "{", "!")
NOTEBOOK_RUNNERS = ("papermill", "jupyter")
# A script may well write JSON or text, so those count as settings only by their name.
SETTINGS = re.compile(r"(?i).*\.(?:ya?ml|toml|ini|cfg|conf)|.*(?:config|param|setting)[^/\\]*\.(?:json|txt|csv)")
QUOTED_FILE = re.compile(r"""["']([^"'\n]{1,200}\.\w{2,4})["']""")
BACKTEST = re.compile(
    r"(?i)sharpe|sortino|drawdown|back_?test|backtrader|vectorbt|\bcagr|p_?n_?l\b|equity_?curve|strat\w*_ret"
    r"|(?:position|signal|weight|\bpos)s?\b[^\n]*\*[^\n]*(?:ret|pct_change|market)"
    r"|(?:ret|returns?|pct_change)\b[^\n]*\*[^\n]*(?:position|signal|weight|\bpos\b)"
)


def attempt_of(words: Sequence[str], cwd: str, door: Door) -> Attempt | None:
    """None unless the command plainly runs a Python file, module or notebook of the user's."""
    words, variables = list(words), {}
    while words and (words[0] in PREFIXES or words[0][:1] in "-0123456789" or ASSIGNMENT.fullmatch(words[0])):
        if (found := ASSIGNMENT.fullmatch(words.pop(0))) and not SECRET.search(found[1]):
            variables[f"${found[1]}"] = stamp_of_text(found[2])
    program = os.path.basename(words[0]) if words else ""
    if program in LAUNCHERS and "run" in words[1:3]:
        starts = (at for at, word in enumerate(words) if PYTHON.fullmatch(word) or word.endswith(".py") or word == "-m")
        at = next(starts, 0)
        if "holdwater" in words[:at] or "pytest" in words[:at] or "ruff" in words[:at] or "mypy" in words[:at]:
            return None
        words = ["python", *words[at + bool(PYTHON.fullmatch(words[at])) :]] if at else []
    elif program in NOTEBOOK_RUNNERS and (program == "papermill" or {"execute", "--execute"} & set(words)):
        words = ["python", *words[next((at for at, word in enumerate(words) if word.endswith(".ipynb")), 0) :]]
    elif program.endswith(".py"):
        words = ["python", *words]
    if not words or not PYTHON.fullmatch(os.path.basename(words[0])) or not (target := _target(words[1:], cwd)):
        return None
    script, module, args = target
    python = os.path.join(cwd, words[0]) if os.path.dirname(words[0]) else None
    attempt = Attempt(door=door, script=script, module=module, cwd=os.path.realpath(cwd), args=args, python=python)
    attempt.inputs = inputs_named_by(attempt) | variables
    return attempt


def inputs_named_by(attempt: Attempt) -> dict[str, str]:
    """The code that the script plainly imports, and the settings files that this code or the arguments name."""
    from holdwater.shared.running.survey import survey
    from holdwater.shared.source.imports import search_roots

    code = survey(attempt.script, [*search_roots(Path(attempt.script)), attempt.cwd, f"{attempt.cwd}/src"])[0]
    names = [each.rpartition("=")[2] for each in attempt.args]
    names += [name for path in code for name in QUOTED_FILE.findall(_text(path))]
    folders = {attempt.cwd, *map(os.path.dirname, code)}
    settings = [os.path.join(folder, name) for name in filter(SETTINGS.fullmatch, names) for folder in folders]
    found = {}
    for path in (*code, *settings):
        with suppress(OSError, ValueError):
            found[os.path.realpath(path)] = stamp(path)
    return found


def is_a_backtest(attempt: Attempt) -> bool:
    return any(BACKTEST.search(_text(path)) for path in attempt.inputs if path.endswith((".py", ".ipynb")))


def _text(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _target(words: list[str], cwd: str) -> tuple[str, str | None, list[str]] | None:
    """The file, the module's name if it is run as one, and the arguments."""
    while words and words[0].startswith("-") and words[0] not in ("-m", "-c", "-"):
        words = words[2 if words[0] in ("-W", "-X") else 1 :]
    module, names, args = None, [f"{each}{end}" for each in words[:1] for end in ("", "/__main__.py")], words[1:]
    if words[:1] == ["-m"] and args:
        module, args = args[0], args[1:]
        names = [f"{top}{module.replace('.', '/')}{end}" for top in ("", "src/") for end in (".py", "/__main__.py")]
    paths = (os.path.realpath(os.path.join(cwd, os.path.expanduser(name))) for name in names if "\0" not in name)
    return next(((path, module, args) for path in paths if os.path.isfile(path)), None)
