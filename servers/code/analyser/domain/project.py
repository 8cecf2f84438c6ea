"""The source files of one analysis: parsed on demand, and found by import name without touching the disk."""

from __future__ import annotations

import ast
import gc
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from holdwater.servers.code.analyser.domain.steering import Steering
from holdwater.servers.code.analyser.domain.vocabulary import has_to_do_with_time
from holdwater.servers.code.analyser.domain.wording import MARKET
from holdwater.shared.i18n import say
from holdwater.shared.source.imports import Import, Resolver
from holdwater.shared.source.newer import respelled
from holdwater.shared.source.notebooks import cell_magic, code_cells, without_magics
from holdwater.shared.source.text import UnreadableError, parse, with_line_feeds

SAMPLED_FILES, SAMPLED_CHARACTERS = 40, 10_000
LONG_LEAD = re.compile(r"shift\(- ?(?!1 ?[,)])")
MAX_LINES = 200_000
MAX_PARSED_BYTES = 4_000_000
MAX_UNCOLLECTED = 3_000_000  # objects
SCANS_FOR_AN_INDEX = 20  # Indexing every call costs about as much as this many searches for one name.
_CALLED = re.compile(r"\((\w+)")  # on reversed text, where it is quick to find
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass
class Source:
    """One file. A notebook's code cells are laid end to end."""

    path: str
    tree: ast.Module
    text: str
    cells: list[tuple[int, int]] = field(default_factory=list)  # first line, and number among all cells
    broken: list[str] = field(default_factory=list)
    bodies: dict[ast.AST, str] = field(default_factory=dict)
    movers: dict[ast.AST, bool] = field(default_factory=dict)
    mentioned: dict[tuple[str, ...], bool] = field(default_factory=dict)
    matched: dict[str, bool] = field(default_factory=dict)
    split: list[str] = field(default_factory=list)

    def place(self, line: int) -> tuple[int | None, int]:
        """The cell of a line, and the line within it."""
        for first, number in reversed(self.cells):
            if line >= first:
                return number, line - first + 1
        return None, line

    @cached_property
    def lowered(self) -> str:
        return self.text.lower()

    def mentions(self, *words: str) -> bool:
        """A quick look for lower-case text, which spares most files a slower search."""
        if words not in self.mentioned:
            self.mentioned[words] = any(word in self.lowered for word in words)
        return self.mentioned[words]

    def matches(self, pattern: str) -> bool:
        if pattern not in self.matched:
            self.matched[pattern] = bool(re.search(pattern, self.text))
        return self.matched[pattern]

    @cached_property
    def is_about_markets(self) -> bool:
        return _speaks_of_markets(self.text)

    @cached_property
    def has_unit_tests(self) -> bool:
        """Tests that make up their data."""
        has_tests = self.mentions("def test_") and self.mentions("assert")
        return has_tests and not self.mentions("read_csv(", "read_parquet(", "read_sql", "download(", ".history(")

    def is_a_unit_test(self, node: ast.AST) -> bool:
        """One that pytest or unittest collects, and that gives back nothing. What it calls may still be a backtest."""
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or not node.name.startswith("test_"):
            return False
        return self.has_unit_tests and not isinstance(node.body[-1], ast.Return)

    def code_of(self, node: Definition) -> str:
        """A function's text in lower case, without its name and docstring."""
        if node not in self.bodies:
            lines, body = self.lines(), node.body[0] if isinstance(node.body, list) else node.body
            kept = lines[node.lineno - 1 : node.end_lineno]
            if isinstance(body, ast.Expr) and isinstance(body.value, ast.Constant) and body.lineno > node.lineno:
                kept = lines[node.lineno - 1 : body.lineno - 1] + lines[body.end_lineno : node.end_lineno]
            self.bodies[node] = "\n".join(kept).replace(getattr(node, "name", ""), "", 1).lower()
        return self.bodies[node]

    def may_move_time(self, node: Definition) -> bool:
        if node not in self.movers:
            self.movers[node] = has_to_do_with_time(self.code_of(node))
        return self.movers[node]

    @cached_property
    def steering(self) -> Steering:
        return Steering(self.tree)

    def lines(self) -> list[str]:
        self.split = self.split or self.text.split("\n")
        return self.split


def called_names(text: str) -> list[str]:
    """Each name that stands before a bracket, as often as it does."""
    return " ".join(_CALLED.findall(text[::-1]))[::-1].split()


def tally_of_calls(text: str) -> list[str]:
    """`name:count` for each name that is called or defined. A file of tests is no caller, and has none."""
    counts = Counter(() if is_of_tests(text) else called_names(text))
    return [f"{name}:{count}" for name, count in counts.items()]


def is_of_tests(text: str) -> bool:
    return "def test_" in text


def _speaks_of_markets(text: str) -> bool:
    return len(list(islice(MARKET.finditer(text.lower()), 2))) > 1


def _parse(text: str) -> ast.Module:
    if text.count("\n") > MAX_LINES:
        raise UnreadableError(say("it has more than {n:,} lines", n=MAX_LINES))
    return parse(text)


def _parse_leniently(code: str) -> tuple[ast.Module, str]:
    try:
        return _parse(code), code
    except UnreadableError:
        for rewrite in (without_magics, respelled):
            with suppress(UnreadableError, RecursionError):
                return _parse(plain := rewrite(code)), plain
        raise


def parse_source(path: str, text: str) -> Source:
    if not path.endswith(".ipynb"):
        return Source(path, *_parse_leniently(with_line_feeds(text)))
    source = Source(path, ast.Module([], []), "")
    texts, line = [], 1
    for number, written, code in code_cells(text):
        if cell_magic(written) == "writefile":
            code = "\n" + written.partition("\n")[2]
        try:
            source.tree.body += ast.increment_lineno(_parse(code), line - 1).body
        except UnreadableError as error:
            source.broken.append(f"cell {number}: {error}")
        source.cells.append((line, number))
        texts.append(code)
        line += code.count("\n") + 1
    source.text = "\n".join(texts)
    return source


class Head(NamedTuple):
    """What the first rows of a data file show."""

    seconds: int  # between bars
    is_newest_first: bool | None


@dataclass
class NamedFiles:
    heads: dict[str, Head] = field(default_factory=dict)
    settings: dict[str, dict[Any, Any]] = field(default_factory=dict)
    queries: dict[str, str] = field(default_factory=dict)
    writers: dict[str, list[str]] = field(default_factory=dict)  # the scripts that may save each file or table


class Round(IntEnum):
    """Each allows a file's review more work than the one before."""

    FIRST = 1
    SECOND = 2
    FULL = 3  # nothing is put off


class Project:
    """Texts by path. Paths use forward slashes."""

    def __init__(
        self, texts: dict[str, str], named: NamedFiles | None = None, entry: str = "", around: Collection[str] = ()
    ) -> None:
        self.texts = texts
        self.around = around  # those of the texts that are not reviewed, and are only there to be searched for callers
        self.named = named or NamedFiles()
        self.entry = entry  # the one file that was asked about, if the rest are only its imports
        self.round = Round.FIRST
        self.parsed: dict[str, Source | UnreadableError] = {}
        self.outlines: dict[str, list[Any]] = {}  # by path; the outline layer keeps its routines here
        self.summaries: dict[Hashable, list[Any]] = {}  # of what scripts save
        self.found: dict[tuple[str, str, int], str | None] = {}
        self._scanned: dict[str, list[str]] = {}
        self.folders: set[str] = set()
        self.by_name: dict[str, list[str]] = {}
        for path in texts:
            folder = posixpath.dirname(path)
            while folder not in self.folders:
                self.folders.add(folder)
                self.by_name.setdefault(posixpath.basename(folder), []).append(folder)
                folder = posixpath.dirname(folder)
            if path.endswith(".py"):
                self.by_name.setdefault(posixpath.basename(path)[:-3], []).append(path[:-3])

    @cached_property
    def is_about_markets(self) -> bool:
        """Going by a sample of its files. Helpers in such a project handle market data, whatever they call it."""
        paths = sorted(path for path, text in self.texts.items() if len(text) > 500)
        sample = paths[:: len(paths) // SAMPLED_FILES + 1]
        return sum(_speaks_of_markets(self.texts[path][:SAMPLED_CHARACTERS]) for path in sample) * 5 > len(sample)

    @cached_property
    def has_long_labels(self) -> bool:
        """Whether any file looks more than one bar ahead, as a label over several bars does."""
        return any("shift(-" in text and LONG_LEAD.search(text) for text in self.texts.values())

    @cached_property
    def replays_history(self) -> bool:
        return any(
            word in text for word in ("acktest", "as_of", "trade_date", "curr_date") for text in self.texts.values()
        )

    @property
    def traits(self) -> tuple[object, ...]:
        """All that a file's review takes from the project as a whole."""
        return self.is_about_markets, self.has_long_labels, self.replays_history, self.entry, self.named

    def source(self, path: str) -> Source:
        if path not in self.parsed:
            try:
                self.parsed[path] = parse_source(path, self.texts[path])
            except UnreadableError as error:
                self.parsed[path] = error
        found = self.parsed[path]
        if isinstance(found, UnreadableError):
            raise found
        return found

    def calling(self, name: str) -> list[str]:
        """The files in which a name stands before a bracket."""
        if len(self._scanned) >= SCANS_FOR_AN_INDEX:
            return self._calls.get(name, [])
        if name not in self._scanned:
            likely = (path for path, text in self.texts.items() if name + "(" in text)
            self._scanned[name] = [path for path in likely if name in called_names(self.texts[path])]
        return self._scanned[name]

    @cached_property
    def _calls(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path, text in self.texts.items():
            for name in set(called_names(text)):
                found.setdefault(name, []).append(path)
        return found

    def forget_if_large(self) -> None:
        """Trees take some fifty times the memory of their text, so only so many are kept."""
        if sum(len(self.texts[path]) for path in self.parsed) > MAX_PARSED_BYTES:
            self.parsed.clear()
            self.outlines.clear()
            self.summaries.clear()
            gc.collect()
        elif gc.get_count()[0] > MAX_UNCOLLECTED:  # What a review leaves behind holds itself in cycles.
            gc.collect(0)

    def with_source(self, source: Source) -> Project:
        """The same project with one file replaced."""
        other = Project({}, self.named, self.entry, self.around)
        other.texts, other.folders, other.by_name = self.texts, self.folders, self.by_name
        other.round = self.round
        other.parsed = {**self.parsed, source.path: source}
        return other

    def exists(self, stem: str) -> bool:
        return stem + ".py" in self.texts or stem in self.folders

    def file_of(self, stem: str) -> str | None:
        if (path := stem + ".py") in self.texts or (path := stem + "/__init__.py") in self.texts:
            return path
        return None

    def find(self, importer: str, dotted: str, level: int) -> str | None:
        """The stem (path without suffix) of the module that an import names, if it is in the project."""
        key = importer, dotted, level
        if key not in self.found:
            is_possible = level or dotted.partition(".")[0] in self.by_name  # Most imports are of libraries.
            self.found[key] = self._search(importer, dotted, level) if is_possible else None
        return self.found[key]

    def _search(self, importer: str, dotted: str, level: int) -> str | None:
        relative = dotted.replace(".", "/")
        hidden = () if importer in self.around else self.around  # What is followed into must also be reviewed.
        resolver = Resolver(lambda path: path in self.texts and path not in hidden, self.folders.__contains__)
        if module := resolver.find(Import(dotted, level), importer, search_folders(importer, 0)):
            return module.stem
        if level == 0:  # A source root such as src/, which the importer is not under.
            roots = self.by_name.get(dotted.partition(".")[0], [])
            stems = [posixpath.join(posixpath.dirname(root), relative) for root in roots]
            stems = [
                stem for stem in stems if (path := self.file_of(stem)) not in (None, importer) and path not in hidden
            ]
            return stems[0] if len(stems) == 1 else None
        return None


def search_folders(importer: str, level: int) -> list[str]:
    """Where an import is looked for, nearest first."""
    folders = [posixpath.dirname(importer)]
    while (parent := posixpath.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders[level - 1 : level] if level else folders
