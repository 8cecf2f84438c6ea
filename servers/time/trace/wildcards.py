"""Wildcards that could stand for the holdout's file. Its name may be learnt only later in the log."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from holdwater.servers.time.trace.patterns import Pattern
from holdwater.servers.time.trace.shell import opens
from holdwater.servers.time.trace.steps import Step

MOST_NAMES, LONGEST = 50, 200
_PATH = r"[\w./\\~-]"
_BEFORE, _AFTER = re.compile(rf"{_PATH}*$"), re.compile(rf"{_PATH}*")
_WORD = re.compile(r"(?:[\w./\\~*?\[\]!$-]|\{[\w.,-]*\})++")
_BRACES = re.compile(r"\{([^{}]*)\}")
_IN_CODE = re.compile(r"""["']([^"'\s]{0,200}\*[^"'\s]{0,200})["']""")
_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,7}$")
_DATA_SUFFIX = re.compile(r"\.(?:[ct]sv|txt|jsonl?|parquet|pq|feather|arrow|pkl|pickle|h5|np[yz]|xlsx?|gz|zip|db)$")


def wildcards_in(step: Step) -> set[str]:
    """Of the paths that the call opens."""
    event = step.event
    if event.role in ("read", "other"):
        return {word for word in _wild_words(event.text) if word.strip("*")}
    found: set[str] = set()
    moved = any(part.program == "cd" for part in step.parts)
    for part in step.parts:
        if part.effect == "name" and "xargs" not in event.text:
            continue
        if part.document or " -c " in part.text:
            found |= wildcards_in_code(part.acts_on)
        else:
            found |= {"**/*" if word == "*" and moved else word for word in _wild_words(opens(part))}
    return found


def wildcards_in_code(code: str) -> set[str]:
    """A star in code is mostly a product, so only strings count, and a bare one only where files are listed."""
    found = set(_IN_CODE.findall(code)) if "*" in code else set()
    return {"**/*" if each == "*" else each for each in found if each.strip("*") or "glob" in code}


def _wild_words(text: str) -> Iterator[str]:
    if any(mark in text for mark in "*?[{"):
        for word in _WORD.findall(text[:20_000]):
            if len(word) <= LONGEST and re.search(r"[*?]|\[.*\]|\{.*,", word):
                yield word


class Names:
    """The paths by which the log, or the pattern itself, calls the holdout."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        spelt = (re.sub(r"\\b|^\^|\$$|\(\?i\)", "", each).replace("\\.", ".") for each in pattern.text.split("|"))
        self._paths = {each for each in spelt if re.fullmatch(r"[\w./-]+", each)}

    def learn(self, text: str) -> None:
        for count, match in enumerate(self._pattern.matches(text) if len(self._paths) < MOST_NAMES else ()):
            start, end = match.span()
            before, after = (
                _BEFORE.search(text[max(start - LONGEST, 0) : start]),
                _AFTER.match(text[end : end + LONGEST]),
            )
            path = f"{before[0] if before else ''}{match[0][:LONGEST]}{after[0] if after else ''}"
            self._paths.add(path.replace("\\", "/").rstrip("."))
            if count >= MOST_NAMES:
                break

    def matched_by(self, wildcard: str) -> bool:
        """Folders count only where both are known: a call may have been made from any."""
        paths = [[part for part in path.split("/") if part not in ("", ".", "..")] for path in self._paths]
        placed = {path[-1] for path in paths if len(path) > 1}
        paths = [path for path in paths if path and (len(path) > 1 or path[0] not in placed)]
        # A word that is no file's name, such as "holdout", could be any file of data.
        files = [path for path in paths if _SUFFIX.search(path[-1])]
        suffix = "".join(_DATA_SUFFIX.findall(wildcard))
        files = files or [[*path[:-1], path[-1] + suffix] for path in paths] + [
            [*path, f"x{suffix}"] for path in paths if len(path) > 1
        ]
        return any(_fits(each, path) for each in _expanded(wildcard.replace("\\", "/")) for path in files)


def _expanded(wildcard: str) -> list[str]:
    if not (found := _BRACES.search(wildcard)):
        return [wildcard]
    rest = _BRACES.sub("*", wildcard[found.end() :])
    return [f"{wildcard[: found.start()]}{each}{rest}" for each in (found[1].split(",") if "," in found[1] else "*")]


def _fits(wildcard: str, path: list[str]) -> bool:
    parts = [re.sub(r"\$\w*\*?", "*", part) for part in wildcard.split("/") if part not in ("", ".", "..")]
    if parts == ["*"]:
        return len(path) == 1
    for part, name in zip(reversed(parts), reversed(path), strict=False):
        if part == "**":
            break
        if not fnmatchcase(name, part):
            return False
    return bool(parts)
