"""Finds the script of a project that writes a file which another one reads."""

import ast
import fnmatch
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from holdwater.shared.running.child.calls import is_a_write
from holdwater.shared.running.child.jobs import Subject
from holdwater.shared.running.child.rewriting import called_name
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
MOST_FILES, LARGEST_FILE = 400, 5_000_000


class Stages:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject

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

    def writer_of(self, path: str, is_prices: bool, is_missing: bool = False) -> str | None:
        """A script that computes the file from other data. One that only fetches it counts if the file is missing."""
        if not any(each != self.subject.script for each in self._sources):
            return None
        name = os.path.basename(path)
        mark = os.path.splitext(name)[1].encode()
        mentions = {file: self._nodes(file) for file, content in self._sources.items() if mark in content}
        holders = {each for nodes in mentions.values() for each in _holders(nodes, name, set())}
        if not holders and not any(_names(node, name, set()) for nodes in mentions.values() for node in nodes):
            return None
        # Only a constant, by its capitals, is taken to mean the same in another file.
        shared = {each for each in holders if each.isupper()}
        for file in self._sources:
            if file in mentions or any(each.encode() in self._sources[file] for each in shared):
                nodes = self._nodes(file)
                own = shared | _holders(nodes, name, shared)
                own |= _holders(nodes, name, own)
                if any(is_a_write(node) and any(_names(part, name, own) for part in ast.walk(node)) for node in nodes):
                    return next(
                        (
                            each
                            for each in self._scripts_that_run(file)
                            if is_missing or self._computes(each, is_prices)
                        ),
                        None,
                    )
        return None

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
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                found.add(getattr(target, "id", getattr(target, "attr", "")))
    return found - {""}


def _is_a_script(file: str) -> bool:
    body = [each for tree in syntax_trees(file) for each in tree.body]
    return any(
        isinstance(each, ast.If | ast.For | ast.With)
        or (isinstance(each, ast.Expr) and isinstance(each.value, ast.Call))
        for each in body
    )
