"""What an agent's shell command or patch changed, and which backtests it ran."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator

from holdwater.servers.time.trace.shell import parts_of

PATCHED = re.compile(r"(?m)^\*\*\* (?:(?:Add|Update) File|Move to): (.+?)\s*$")
LOOP = re.compile(r"(?:do +)?for +(\w+) +in +(.+)")
RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}|\$\(seq +(\d+) +(?:(\d+) +)?(\d+)\)")
REDIRECTION = re.compile(r"\d?[<>].*|&>.*|&")
MOST_RUNS = 500
# The counts of tries at which the agent is reminded of them.
MILESTONES = (5, 10, 20, 50, 100, 200, 500)


def patched(text: str) -> list[str]:
    return PATCHED.findall(text)


def after(command: str, cwd: str) -> tuple[list[str], list[str]]:
    """Count the backtests that it ran. Gives the files to check for leaks, and what to tell the agent."""
    changed: list[str] = []
    said: list[str] = []
    for words, folder, written in itertools.islice(_commands(command, cwd), MOST_RUNS):
        changed += [os.path.join(folder, each) for each in written]
        if words:
            scripts, lines = _count(words, folder)
            changed, said = changed + scripts, said + lines
    return changed, list(dict.fromkeys(said))


def _commands(command: str, cwd: str) -> Iterator[tuple[list[str], str, list[str]]]:
    """The words of each run, its folder, and the files that a command wrote. A loop over plain values is unrolled."""
    loops: list[tuple[str, list[str]]] = []
    for part in parts_of(command):
        if loop := LOOP.fullmatch(part.text):
            loops.append((loop[1], RANGE.sub(_counted_out, loop[2]).split()))
        elif part.program == "done":
            loops = loops[:-1]
        elif part.program == "cd" and len(words := _words(part.text)) > 1:
            cwd = os.path.join(cwd, os.path.expanduser(words[-1]))
        elif part.effect not in ("run", "other"):
            yield [], cwd, part.written
        else:
            for values in itertools.product(*(each for _, each in loops)):
                text = part.text
                for (name, _), value in zip(loops, values, strict=True):
                    text = re.sub(rf"\$(?:{name}\b|\{{{name}\}})", value.replace("\\", r"\\"), text)
                yield _words(text), cwd, part.written


def _counted_out(found: re.Match[str]) -> str:
    numbers = range(int(found[1] or found[3]), int(found[2] or found[5]) + 1, int(found[4] or 1) or 1)
    return " ".join(map(str, numbers[:MOST_RUNS]))


def _words(text: str) -> list[str]:
    try:
        words = shlex.split(text.strip("() ").replace("\\", "/") if os.name == "nt" else text.strip("() "))
    except ValueError:
        return []
    return list(itertools.takewhile(lambda word: not REDIRECTION.fullmatch(word), words))


def _count(words: list[str], cwd: str) -> tuple[list[str], list[str]]:
    from holdwater.shared.session import journal
    from holdwater.shared.text import one_line
    from holdwater.shared.watching.commands import attempt_of, is_a_backtest

    if not (attempt := attempt_of(words, cwd, "hook")) or not is_a_backtest(attempt) or {"--help", "-h"} & {*words}:
        return [], []
    attempt.outcome = "unknown"
    journal.write(attempt)
    name, said = one_line(os.path.basename(attempt.script), 80), []
    if start := journal.sealed_from(attempt.script):
        said.append(
            f"holdwater: {name} ran on the whole data, which counts as a look at the rows sealed from {start}. "
            "run_backtest and `holdwater run` hide those rows."
        )
    if attempt.version != attempt.id:
        return [], said
    tries = len({each.version for each in journal.attempts(os.path.dirname(attempt.script))})
    if tries in MILESTONES:
        said.append(
            f"holdwater has counted {tries} distinct tries of backtests in this folder. The best of them is partly "
            "luck, and an audit charges for them all."
        )
    return [attempt.script], said
