"""What makes a finding the same one in two states of a repository."""

import ast
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath

from holdwater.servers.code.models import CodeFinding, CodeQuestion, Gap, IgnoredFinding
from holdwater.shared.source.notebooks import code_cells
from holdwater.shared.source.text import UnreadableError, python_text

SOURCES = (".py", ".ipynb", ".pine")
# Code that was not followed may take its rules from such files too.
SETTINGS = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", ".txt", ".sql")


class Tree:
    def __init__(self, top: Path, former: dict[str, str], names: list[str]) -> None:
        """`former` gives the old name of each file that was moved."""
        self.top, self.names, self._former = top, names, former
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        self._mentions: dict[str, set[str]] = {}
        for path in (PurePosixPath(each) for each in names if each.endswith(SOURCES + SETTINGS)):
            self._by_stem[path.parent.name if path.stem == "__init__" else path.stem].append(str(path))

    def name_of(self, file: str) -> str:
        return Path(file).relative_to(self.top).as_posix() if Path(file).is_relative_to(self.top) else file

    def key(self, item: CodeFinding | IgnoredFinding | CodeQuestion | Gap) -> tuple[object, ...]:
        """The rule, the statement that it met, and the functions that lead there. For a gap, all of its file."""
        try:
            if isinstance(item, Gap):
                return self._old_name(item.file), *Path(item.file).read_bytes().splitlines()
            steps = [item, *(item.chain if isinstance(item, CodeFinding) else ())]
            seen = [_statement(_text(each.file, each.cell), each.line) for each in steps]
        except (OSError, UnreadableError, KeyError):
            return (object(),)
        way = frozenset((self._old_name(each.file), owner) for each, (owner, _) in zip(steps, seen, strict=True))
        return self._old_name(item.file), item.rule, getattr(item, "severity", None), seen[0], way

    def may_reach(self, file: str, names: set[str]) -> bool:
        """It is one of them, or names one, by any number of steps."""
        reached = {self.name_of(file)}
        waiting = [*reached]
        while waiting:
            waiting += (more := self._mentioned_in(waiting.pop()) - reached)
            reached |= more
        return not reached.isdisjoint(names)

    def _old_name(self, file: str) -> str:
        return self._former.get(name := self.name_of(file), name)

    def _mentioned_in(self, name: str) -> set[str]:
        if name not in self._mentions:
            words = []
            with suppress(OSError):
                text = (self.top / name).read_text("utf-8", "replace") if name.endswith(SOURCES) else ""
                words = re.findall(r"[\w-]+", text)
            self._mentions[name] = {each for word in {*words} for each in self._by_stem.get(word, ())}
        return self._mentions[name]


def _text(file: str, cell: int | None) -> str:
    raw = Path(file).read_bytes()
    return python_text(raw) if cell is None else {each.number: each.source for each in code_cells(raw)}[cell]


def _statement(text: str, line: int) -> tuple[str, str]:
    """The function that holds this line, and its statement without layout, comments or the names of variables."""
    try:
        nodes = [each for each in ast.walk(ast.parse(text)) if isinstance(each, ast.stmt)]
    except (SyntaxError, ValueError, RecursionError):
        nodes = []
    around = [each for each in nodes if each.lineno <= line <= (each.end_lineno or 0)]
    owner = ".".join(each.name for each in around if isinstance(each, ast.FunctionDef | ast.ClassDef))
    if not around or hasattr(around[-1], "body"):
        return owner, re.sub(r"\s|#.*", "", "".join(text.split("\n")[line - 1 : line])).replace("'", '"')
    for node in ast.walk(around[-1]):
        if isinstance(node, ast.Name):
            node.id = "_"
    return owner, ast.dump(around[-1])
