"""The caller's regular expressions. None can hang the server: each has a time limit, for one text and overall."""

import math
import re
from collections.abc import Iterator
from time import thread_time

import regex

from holdwater.servers.time.trace.events import Event, flatten
from holdwater.shared.errors import InputError
from holdwater.shared.text import quote
from holdwater.shared.work import checkpoint

LONGEST_PATTERN = 1_000
# Compiling writes counted repeats out in full, with no time limit.
MOST_REPEATS = 20_000
SECONDS_PER_TEXT = 1.0
SECONDS_IN_HAND = 3.0
# Each search earns this much time: far more than a sound pattern needs, so that only a runaway one ever runs out.
SECONDS_PER_SEARCH, SECONDS_PER_CHARACTER = 100e-6, 1e-6

_JSON = re.compile(r'"|\\\{|name|input|command|cmd|path|content|pattern|_string')
_COUNT = re.compile(r"\{([0-9]+)")
_REPEATED_GROUP = re.compile(r"[)}*+?]\{[0-9]")
_UNBOUNDED = re.compile(r"\(\?(?:R|[-+]?[0-9]|&|P[>&]|[a-zA-Z0-9]*x)")


class Pattern:
    """Once a pattern has run out of time it matches nothing more, and `timed_out` says so."""

    def __init__(self, text: str, argument: str) -> None:
        self.text, self.argument = text, argument
        self.timed_out = False
        self._in_hand = SECONDS_IN_HAND
        self._compiled = _compile(text, argument)
        self._names_json = _JSON.search(text) is not None

    def search(self, text: str) -> regex.Match[str] | None:
        start = self._earn(text)
        match = self._find(text, 0)
        self._spend(start)
        return match

    def search_call(self, event: Event) -> regex.Match[str] | None:
        return self.search(event.whole) or self.search_raw(event)

    def search_raw(self, event: Event) -> regex.Match[str] | None:
        """A match that takes the call's JSON, and not one in a value that says nothing of what the call does."""
        if not self._names_json or event.arguments is None or not (match := self.search(event.raw)):
            return None
        return None if self.search(flatten(event.arguments, "\n")) else match

    def matches(self, text: str) -> Iterator[regex.Match[str]]:
        """The time that the caller takes over each match is charged too."""
        start = self._earn(text)
        match = self._find(text, 0)
        while match:
            yield match
            start = self._spend(start)
            position = max(match.end(), match.start() + 1)
            match = self._find(text, position) if position < len(text) else None
        self._spend(start)

    def _find(self, text: str, position: int) -> regex.Match[str] | None:
        if self.timed_out:
            return None
        try:
            return self._compiled.search(text, position, timeout=SECONDS_PER_TEXT + SECONDS_PER_CHARACTER * len(text))
        except (TimeoutError, MemoryError):
            self.timed_out = True
            return None

    def _earn(self, text: str) -> float:
        self._in_hand += SECONDS_PER_SEARCH + SECONDS_PER_CHARACTER * len(text)
        return thread_time()  # Not the wall clock: a busy machine must not use up a sound pattern's time.

    def _spend(self, start: float) -> float:
        now = thread_time()
        self._in_hand -= now - start
        self.timed_out |= self._in_hand < 0
        if now - start > 0.01:
            checkpoint()
        return now


def _compile(text: str, argument: str) -> regex.Pattern[str]:
    if not 0 < len(text) <= LONGEST_PATTERN:
        raise InputError(argument, f"a pattern has 1 to {LONGEST_PATTERN:,} characters", "Give a regular expression.")
    if _UNBOUNDED.search(text):
        raise InputError(argument, "recursion and the verbose flag are not allowed", "Write the pattern out.")
    counts = [max(int(count), 1) for count in _COUNT.findall(text)]
    if (math.prod if _REPEATED_GROUP.search(text) else sum)(counts) > MOST_REPEATS:
        raise InputError(argument, f"its counted repeats come to over {MOST_REPEATS:,}", "Use + or * in their place.")
    try:
        compiled = regex.compile(text, regex.MULTILINE)
        matches_anything = compiled.search("", timeout=SECONDS_PER_TEXT) and compiled.search(
            "\0", timeout=SECONDS_PER_TEXT
        )
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError, TimeoutError) as error:
        repair = r"Escape special characters, as in plan\.md."
        raise InputError(argument, f"{quote(text)} is not a usable regular expression ({error})", repair) from None
    if compiled.flags & regex.REVERSE:
        raise InputError(argument, "the reverse flag is not allowed", "Remove it.")
    if matches_anything and text != ".*":
        raise InputError(argument, f"{quote(text)} matches every text", "Look for a stray | or a * that should be +.")
    return compiled
