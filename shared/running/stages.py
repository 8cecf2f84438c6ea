"""Finds the script of a project that writes a file which another one reads."""

import ast
import fnmatch
import itertools
import os
import re
from collections.abc import Iterator, Set
from functools import cached_property
from pathlib import Path

from holdwater.shared.running.child.calls import is_a_write
from holdwater.shared.running.child.jobs import Stage, Subject
from holdwater.shared.running.child.rewriting import called_name
from holdwater.shared.running.commands import Commands, is_the_output
from holdwater.shared.running.survey import survey, syntax_trees
from holdwater.shared.running.tree import project_files

READERS = re.compile(r"read_|scan_|load$|loadtxt|genfromtxt|DictReader|reader$|execute$")
# What moves a value from one row to another, or pools the rows.
COMPUTING = {
    "shift", "rolling", "ewm", "expanding", "diff", "pct_change", "bfill", "backfill", "interpolate", "resample",
    "merge_asof", "fit", "fit_transform", "mean", "std", "median", "quantile", "rank", "qcut", "transform",
    "cumsum", "cummax", "roll", "convolve", "filtfilt", "savgol_filter", "polyfit", "hpfilter", "max", "min",
    "argmax", "idxmax", "corr", "cov", "rolling_mean",
}  # fmt: skip
DOWNLOADERS = {
    "yfinance", "ccxt", "pandas_datareader", "alpaca", "binance", "akshare", "tushare", "requests", "httpx",
    "urllib",
}  # fmt: skip
WINDOW = re.compile(rb"(?i)\)\s*over\s*\(")
FILE_NAME = re.compile(r"(^|[/\\])[^\W_][^/\\]*\.[a-z][a-z0-9]{0,7}$")
MOST_FILES, LARGEST_FILE = 400, 5_000_000


class Stages:
    def __init__(self, subject: Subject) -> None:
        self.subject, self._commands = subject, Commands(subject.root)

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        entries = (each for each in project_files(self.subject.root) if each.name.endswith((".py", ".ipynb")))
        found = [each.path for each in entries if each.is_file() and each.stat().st_size < LARGEST_FILE]
        wanted = [
            path
            for path in found
            if not re.search(r"(^|/)(tests?/|test_|conftest)", os.path.relpath(path, self.subject.root))
        ]
        return {path: Path(path).read_bytes() for path in wanted[:MOST_FILES] if os.access(path, os.R_OK)}

    def writer_of(
        self, path: str, is_prices: bool, columns: Set[str] = frozenset(), is_missing: bool = False
    ) -> Stage | None:
        """A script that computes the file from other data. One that only fetches it counts if the file is missing."""
        if not any(each != self.subject.script for each in self._sources):
            return None
        name = os.path.basename(path)
        for script in itertools.chain(self._naming(name), self._given(name), self._making(columns)):
            if is_missing or self._computes(script, is_prices):
                return Stage(script, self._commands.arguments_for(script, name))
        return None

    def _given(self, name: str) -> Iterator[str]:
        """Scripts that write to a path from outside, and are given this one by a command in the project."""
        for script in (each for each in self._sources if each != self.subject.script):
            if is_the_output(name, self._commands.arguments_for(script, name)) and self._writes_anywhere(script):
                yield script

    def _making(self, columns: Set[str]) -> Iterator[str]:
        """Scripts that make most of these columns, and write to a path from outside."""
        own = survey(self.subject.script, self.subject.roots)[0] if columns else []
        for file, content in self._sources.items():
            if file in own or 2 * sum(each.encode() in content for each in columns) <= len(columns):
                continue
            if 2 * len(columns & _columns_made(self._nodes(file))) > len(columns):
                yield from filter(self._writes_anywhere, self._scripts_that_run(file))

    def _writes_anywhere(self, script: str) -> bool:
        """To a path that its code does not spell, such as an argument or a setting."""
        nodes = [node for file in survey(script, self.subject.roots)[0] for node in self._nodes(file)]
        spelled = {_target(node) for node in nodes if isinstance(node, ast.Assign) and _spells_a_file(node.value)}
        return any(
            is_a_write(node)
            and not _spells_a_file(node)
            and not any(getattr(part, "id", getattr(part, "attr", None)) in spelled for part in _arguments(node))
            for node in nodes
        )

    def _naming(self, name: str) -> Iterator[str]:
        mark = os.path.splitext(name)[1].encode()
        mentions = {file: self._nodes(file) for file, content in self._sources.items() if mark in content}
        holders = {each for nodes in mentions.values() for each in _holders(nodes, name, set())}
        if not holders and not any(_names(node, name, set()) for nodes in mentions.values() for node in nodes):
            return
        # Only a constant, by its capitals, is taken to mean the same in another file.
        shared = {each for each in holders if each.isupper()}
        for file in self._sources:
            if file in mentions or any(each.encode() in self._sources[file] for each in shared):
                nodes = self._nodes(file)
                own = shared | _holders(nodes, name, shared)
                own |= _holders(nodes, name, own)
                if any(is_a_write(node) and any(_names(part, name, own) for part in ast.walk(node)) for node in nodes):
                    yield from self._scripts_that_run(file)

    def _nodes(self, file: str) -> list[ast.AST]:
        return [node for tree in syntax_trees(file) for node in ast.walk(tree)]

    def _scripts_that_run(self, file: str) -> Iterator[str]:
        stem = Path(file).stem.encode()
        for each in dict.fromkeys([file, *(each for each, content in self._sources.items() if stem in content)]):
            if each != self.subject.script and _is_a_script(each) and file in survey(each, self.subject.roots)[0]:
                yield each

    def _computes(self, script: str, is_prices: bool) -> bool:
        files, imports = survey(script, self.subject.roots)
        calls = {called_name(node) for file in files for node in self._nodes(file) if isinstance(node, ast.Call)}
        downloads = not DOWNLOADERS.isdisjoint(each.partition(".")[0] for each in imports)
        has_input = not is_prices if downloads else any(map(READERS.match, calls))
        has_sql = "executescript" in calls or any(WINDOW.search(self._sources.get(each, b"")) for each in files)
        return has_input and (has_sql or not calls.isdisjoint(COMPUTING))


def _names(node: ast.AST, name: str, holders: set[str]) -> bool:
    """It spells the file's name, or is a variable that holds it."""
    if isinstance(node, ast.JoinedStr):
        pattern = "".join(str(each.value) if isinstance(each, ast.Constant) else "*" for each in node.values)
        pattern = re.split(r"[/\\]", pattern)[-1]
        return len(os.path.splitext(pattern)[0].strip("*_-.")) > 2 and fnmatch.fnmatchcase(name, pattern)
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str) and re.split(r"[/\\]", node.value)[-1] == name
    return getattr(node, "id", getattr(node, "attr", None)) in holders


def _holders(nodes: list[ast.AST], name: str, known: set[str]) -> set[str]:
    """The variables that are given the file's path, rather than its content."""
    found = set()
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            parts = list(ast.walk(node.value))
            is_read = any(isinstance(each, ast.Call) and READERS.match(called_name(each)) for each in parts)
            if not is_read and any(_names(each, name, known) for each in parts):
                found.add(_target(node))
    return found - {""}


def _target(node: ast.Assign | ast.AnnAssign) -> str:
    target = node.targets[0] if isinstance(node, ast.Assign) else node.target
    return getattr(target, "id", getattr(target, "attr", ""))


def _arguments(node: ast.AST) -> Iterator[ast.AST]:
    return (part for each in (*getattr(node, "args", ()), *getattr(node, "keywords", ())) for part in ast.walk(each))


def _spells_a_file(node: ast.AST) -> bool:
    """A whole name, not an ending that is added to another. What is read from a file is no path."""
    parts = list(ast.walk(node))
    patterns = {id(part) for each in parts if isinstance(each, ast.JoinedStr) for part in each.values}
    texts = (each.value for each in parts if isinstance(each, ast.Constant) and id(each) not in patterns)
    is_read = any(isinstance(each, ast.Call) and re.search("load|read", called_name(each)) for each in parts)
    return not is_read and any(isinstance(each, str) and FILE_NAME.search(each) for each in texts)


def _columns_made(nodes: list[ast.AST]) -> set[object]:
    made: list[ast.expr | None] = []
    named: set[object] = set()
    for node in nodes:
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            made.append(node.slice)
        elif isinstance(node, ast.Dict):
            made += node.keys
        elif isinstance(node, ast.Call) and called_name(node) in ("assign", "with_columns", "alias", "rename"):
            made += node.args
            named.update(each.arg for each in node.keywords)
    return named | {each.value for each in made if isinstance(each, ast.Constant)}


def _is_a_script(file: str) -> bool:
    body = [each for tree in syntax_trees(file) for each in tree.body]
    return any(
        isinstance(each, ast.If | ast.For | ast.With)
        or (isinstance(each, ast.Expr) and isinstance(each.value, ast.Call))
        for each in body
    )
