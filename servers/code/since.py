"""`holdwater check --since`: a static check, less what an earlier commit already had."""

import io
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from holdwater.servers.code.analyser.check import STATUSES, check_path, described, verdict_of
from holdwater.servers.code.models import (
    CheckPathArgs,
    CheckResult,
    CodeFinding,
    CodeQuestion,
    Gap,
    IgnoredFinding,
)
from holdwater.shared.errors import InputError
from holdwater.shared.files import locate
from holdwater.shared.source.notebooks import code_cells
from holdwater.shared.source.text import UnreadableError, python_text
from holdwater.shared.text import counted, one_line, quote

Item = TypeVar("Item", CodeFinding, IgnoredFinding, CodeQuestion, Gap)
SOURCES = (".py", ".ipynb", ".pine")


def only_new(now: CheckResult, args: CheckPathArgs, ref: str) -> CheckResult:
    """A finding is old if the same rule, at the same severity, met the same code in that file. Its line may move."""
    path = locate(args.path, "path", "either")
    folder = path if path.is_dir() else path.parent
    top = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).strip("\n")).resolve()
    try:
        commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    except InputError:
        raise InputError("since", f"there is no commit {quote(ref)}", "In a shallow clone, fetch it first.") from None
    words = os.fsdecode(_git(top, "diff", "--name-status", "-z", "-M", "--diff-filter=R", commit, "--")).split("\0")
    former = dict(zip(words[2::3], words[1::3], strict=False))
    name = path.relative_to(top).as_posix()
    with tempfile.TemporaryDirectory() as scratch:
        old_top = Path(scratch).resolve()
        _write_sources(top, commit, old_top)
        old_path = old_top / former.get(name, name)
        before = check_path(args.model_copy(update={"path": str(old_path)})).result if old_path.exists() else None
        ours, theirs = _Tree(top, former), _Tree(old_top, {})

        def new(pick: Callable[[CheckResult], list[Item]]) -> list[Item]:
            old, kept = Counter(map(theirs.key, pick(before) if before else ())), []
            for each in pick(now):
                old[key := ours.key(each)] -= 1
                kept += [each] if old[key] < 0 else []
            return kept

        result = now.model_copy(deep=True)
        result.findings, result.ignored = new(lambda each: each.findings), new(lambda each: each.ignored)
        result.skipped, result.not_followed = new(lambda each: each.skipped), new(lambda each: each.not_followed)
        result.questions = new(lambda each: each.questions)
    counts = Counter(each.severity for each in result.findings)
    result.n_high, result.n_medium, result.n_possible = counts["high"], counts["medium"], counts["possible"]
    result.n_skipped, result.n_not_followed = len(result.skipped), len(result.not_followed)
    result.n_questions = len(result.questions)
    read_nothing = not now.files_checked or (now.verdict == "not_checked" and not (now.skipped or now.not_followed))
    is_silenced = any(each.severity in ("high", "medium") for each in result.ignored)
    result.verdict = verdict_of(counts, is_silenced, not (read_nothing or result.skipped or result.not_followed))
    result.status = STATUSES[result.verdict]
    described(result)
    older = len(now.findings) - len(result.findings)
    result.summary = (
        f"New since {one_line(ref, 80)}: {result.summary} This leaves out {counted(older, 'older finding')}; "
        f"the whole check is {now.verdict}."
    )
    return result


class _Tree:
    def __init__(self, top: Path, former: dict[str, str]) -> None:
        self._top, self._former = top, former

    def key(self, item: CodeFinding | IgnoredFinding | CodeQuestion | Gap) -> tuple[object, ...]:
        """What was not understood is old only while all of its file is as it was."""
        path = Path(item.file)
        name = path.relative_to(self._top).as_posix() if path.is_relative_to(self._top) else item.file
        name = self._former.get(name, name)
        try:
            raw = path.read_bytes()
            if isinstance(item, Gap):
                return name, *raw.splitlines()
            text = (
                python_text(raw)
                if item.cell is None
                else {one.number: one.source for one in code_cells(raw)}[item.cell]
            )
        except (OSError, UnreadableError, KeyError):
            return (object(),)
        code = "".join("".join(text.split("\n")[item.line - 1 : item.end_line]).split())
        return name, item.rule, getattr(item, "severity", None), code


def _write_sources(top: Path, commit: str, target: Path) -> None:
    """Only the code, straight from the objects: a checkout would run the repository's hooks and filters."""
    rows = [each.partition("\t") for each in os.fsdecode(_git(top, "ls-tree", "-r", "-z", commit)).split("\0")]
    wanted = [(facts.split()[2], name) for facts, _, name in rows if facts[:3] == "100" and name.endswith(SOURCES)]
    stream = io.BytesIO(_git(top, "cat-file", "--batch", given="".join(f"{digest}\n" for digest, _ in wanted)))
    for _, name in wanted:
        size = stream.readline().split()[-1]
        content = stream.read(int(size) + 1)[:-1] if size.isdigit() else b""
        if (path := (target / name).resolve()).is_relative_to(target):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _git(folder: Path, *words: str, given: str = "") -> bytes:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *words], input=given.encode(), capture_output=True, check=False
        )
    except OSError:
        raise InputError("since", "git cannot be started", "Install it, or leave --since out.") from None
    if done.returncode:
        cause = f"git says: {one_line(done.stderr.decode(errors='replace'), 200)}"
        raise InputError("since", cause, "Check a path inside a git repository.")
    return done.stdout
