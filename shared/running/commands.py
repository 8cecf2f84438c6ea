"""The arguments that a project's own notes and build files give one of its scripts."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path

from holdwater.shared.running.tree import project_files

RECIPES = re.compile(r"(?i)^(makefile|justfile|readme.*|dvc\.yaml|.*\.(sh|bat|ps1|mk))$")
RULE = re.compile(r"^([^\s:=#]+)\s*:(?!=)\s*(\S*)")
OUTPUT = re.compile(r"--?(o$|out|dst|dest|save|target|to$)")
LARGEST_FILE = 1_000_000


class Commands:
    def __init__(self, root: str) -> None:
        self.root = root

    @cached_property
    def _by_script(self) -> dict[str, list[tuple[str, ...]]]:
        found = defaultdict(list)
        for words in _commands(self.root):
            for at in (at for at, word in enumerate(words) if word.endswith(".py")):
                rest = tuple(takewhile(lambda word: not word.startswith(tuple("|&;<>")), words[at + 1 :]))
                if "$" not in "".join(rest):
                    found[os.path.basename(words[at])].append(rest)
        return dict(found)

    def arguments_for(self, script: str, name: str) -> tuple[str, ...]:
        """Of the first command that runs `script` and names the file `name`. Empty if there is none."""
        commands = self._by_script.get(os.path.basename(script), [])
        return next((each for each in commands if name in map(_file_name, each)), ())


def is_the_output(name: str, arguments: tuple[str, ...]) -> bool:
    """By its option; or, with no such option, by coming last of several files."""
    for before, word in pairwise(("", *arguments)):
        if OUTPUT.match(word if "=" in word else before):
            return _file_name(word) == name
    files = [each for each in map(_file_name, arguments) if re.search(r"\.[a-z]\w*$", each)]
    return len(files) > 1 and files[-1] == name


def _file_name(word: str) -> str:
    return re.split(r"[/=]", word)[-1]


def _commands(root: str) -> Iterator[list[str]]:
    for entry in project_files(root):
        if not (RECIPES.match(entry.name) and entry.is_file() and entry.stat().st_size < LARGEST_FILE):
            continue
        target = source = ""
        for line in Path(entry.path).read_text("utf-8-sig", "replace").replace("\\\n", " ").splitlines():
            if rule := RULE.match(line):
                target, source = rule.groups()
            if ".py" in line:
                line = line.replace("$@", target).replace("$<", source).replace("`", " ")
                try:
                    yield shlex.split(line, comments=True)
                except ValueError:  # Prose, with an apostrophe.
                    continue
