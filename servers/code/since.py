"""`holdwater check --since`: a static check, less what an earlier commit already had."""

import io
import os
import subprocess
import tempfile
from collections import Counter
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
from holdwater.servers.code.sameness import SOURCES, Tree
from holdwater.shared.errors import InputError
from holdwater.shared.files import locate
from holdwater.shared.text import counted, one_line, quote

Item = TypeVar("Item", CodeFinding, IgnoredFinding, CodeQuestion, Gap)


def only_new(now: CheckResult, args: CheckPathArgs, ref: str) -> CheckResult:
    path = locate(args.path, "path", "either")
    top = Path(_text(path if path.is_dir() else path.parent, "rev-parse", "--show-toplevel").strip("\n")).resolve()
    commit = _fork_point(top, ref)
    words = _text(top, "diff", "--name-status", "-z", "-M", "--diff-filter=R", commit, "--").split("\0")
    former = dict(zip(words[2::3], words[1::3], strict=False))
    edited = _text(top, "diff", "--name-only", "-z", "-M100%", "--diff-filter=r", commit, "--")
    changed = {*(edited + _text(top, "ls-files", "-z", "--others", "--exclude-standard")).split("\0")} - {""}
    present = _text(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    with tempfile.TemporaryDirectory() as scratch:
        old_top = Path(scratch).resolve()
        _write_sources(top, commit, old_top)
        ours, theirs = Tree(top, former, present), Tree(old_top, {}, [])

        def checked(place: Path) -> CheckResult | None:
            return check_path(args.model_copy(update={"path": str(place)})).result if place.exists() else None

        def as_it_was(place: Path) -> CheckResult | None:
            name = place.relative_to(top).as_posix()
            return checked(old_top / (name if (old_top / name).exists() else _former_name(name, former)))

        def new(own: list[Item], older: list[Item]) -> list[Item]:
            old, kept = Counter(map(theirs.key, older)), []
            for each in own:
                old[key := ours.key(each)] -= 1
                kept += [each] if old[key] < 0 else []
            return kept

        result, before = now.model_copy(deep=True), as_it_was(path)
        if before is not None:
            result.findings, result.ignored = new(now.findings, before.findings), new(now.ignored, before.ignored)
            result.skipped, result.questions = new(now.skipped, before.skipped), new(now.questions, before.questions)
            fresh = new(now.not_followed, before.not_followed)
            result.not_followed = [
                each for each in now.not_followed if each in fresh or ours.may_reach(each.file, changed)
            ]
        older = len(now.findings) - len(result.findings)
        # A check lists a place once, so an old finding there would hide each later script that shares it.
        for script in _may_share(now, result, ours, changed, path):
            alone, was = checked(script), as_it_was(script)
            listed = [*map(ours.key, result.findings), *map(theirs.key, before.findings if before else ())]
            found = new(alone.findings if alone else [], was.findings if was else [])
            result.findings += [each for each in found if ours.key(each) not in listed]
    counts = Counter(each.severity for each in result.findings)
    result.n_high, result.n_medium, result.n_possible = counts["high"], counts["medium"], counts["possible"]
    result.n_skipped, result.n_not_followed = len(result.skipped), len(result.not_followed)
    result.n_questions = len(result.questions)
    read_nothing = not now.files_checked or (now.verdict == "not_checked" and not (now.skipped or now.not_followed))
    is_silenced = any(each.severity in ("high", "medium") for each in result.ignored)
    result.verdict = verdict_of(counts, is_silenced, not (read_nothing or result.skipped or result.not_followed))
    result.status = STATUSES[result.verdict]
    described(result)
    result.summary = (
        f"New since {one_line(ref, 80)}: {result.summary} This leaves out {counted(older, 'older finding')}; "
        f"the whole check is {now.verdict}."
    )
    return result


def _may_share(now: CheckResult, result: CheckResult, tree: Tree, changed: set[str], path: Path) -> list[Path]:
    """The scripts that reach both the file of an old finding and a change."""
    old = {tree.name_of(each.file) for each in now.findings if each not in result.findings}
    scripts = [
        tree.top / each for each in tree.names if each.endswith(SOURCES) and (tree.top / each).is_relative_to(path)
    ]
    return [
        each
        for each in (scripts if old and path.is_dir() else ())
        if all(tree.may_reach(str(each), names) for names in (old, changed))
    ]


def _fork_point(top: Path, ref: str) -> str:
    """Where this branch left `ref`, whose later commits are not its doing. A CI checkout has only remote branches."""
    for name in (ref, f"origin/{ref}"):
        try:
            commit = _text(top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        except InputError:
            continue
        try:
            return _text(top, "merge-base", commit, "HEAD").strip()
        except InputError:
            return commit  # A shallow clone holds no shared history.
    raise InputError("since", f"there is no commit {quote(ref)}", "In a shallow clone, fetch it first.")


def _former_name(name: str, former: dict[str, str]) -> str:
    """Of a file, or of a folder whose files were moved together."""
    inside = [(new.removeprefix(name), old) for new, old in former.items() if new.startswith(f"{name}/")]
    folders = Counter(old.removesuffix(tail) for tail, old in inside if old.endswith(tail))
    return former.get(name) or next((each for each, _ in folders.most_common(1)), name)


def _write_sources(top: Path, commit: str, target: Path) -> None:
    """Only the code, straight from the objects: a checkout would run the repository's hooks and filters."""
    rows = [each.partition("\t") for each in _text(top, "ls-tree", "-r", "-z", commit).split("\0")]
    wanted = [(facts.split()[2], name) for facts, _, name in rows if facts[:3] == "100" and name.endswith(SOURCES)]
    stream = io.BytesIO(_git(top, "cat-file", "--batch", given="".join(f"{digest}\n" for digest, _ in wanted)))
    for _, name in wanted:
        size = stream.readline().split()[-1]
        content = stream.read(int(size) + 1)[:-1] if size.isdigit() else b""
        if (path := (target / name).resolve()).is_relative_to(target):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _text(folder: Path, *words: str) -> str:
    return os.fsdecode(_git(folder, *words))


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
