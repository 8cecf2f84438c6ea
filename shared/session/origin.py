"""Where evidence came from: the project's commit, and how its script was started."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from holdwater.shared.files import confine
from holdwater.shared.schemas.evidence import Evidence, FileRef
from holdwater.shared.session.events import Commit, Entry, Launch
from holdwater.shared.session.log import Log
from holdwater.shared.session.watched import Watched

GIT_SECONDS = 10


def commit_of(folder: str, files: Sequence[FileRef]) -> Commit | None:
    """None outside a repository. Only the strategy's own files, inside the project, decide whether it is clean."""
    own = [ref.path for ref in files if ref.role == "subject" and Path(ref.path).is_relative_to(folder)]
    if not own or not any((each / ".git").exists() for each in (Path(folder), *Path(folder).parents)):
        return None
    # Plumbing only: `git status` would start the filters and monitors that the repository configures.
    head, tree = _git(folder, "rev-parse", "--verify", "HEAD"), _git(folder, "ls-tree", "-r", "-z", "HEAD")
    hashes = _git(folder, "hash-object", "--no-filters", "--stdin-paths", given="\n".join(own))
    if not head or tree is None or hashes is None:
        return None
    held = {(path, facts.split()[-1]) for facts, _, path in (each.partition("\t") for each in tree.split("\0")) if path}
    names = (Path(each).relative_to(folder).as_posix() for each in own)
    return Commit(sha=head.strip(), is_clean=held >= set(zip(names, hashes.split(), strict=False)))


def is_a_checkout_of(log: Log, folder: str) -> bool:
    """Another clone or worktree: it holds a commit that was audited, and `folder` has the project's place in it."""
    commits = [each.commit.sha for each in log.of(Entry) if each.commit and re.fullmatch("[0-9a-f]+", each.commit.sha)]
    if not commits or all(_git(folder, "cat-file", "-e", each) is None for each in {commits[0], commits[-1]}):
        return False
    return _git(folder, "rev-parse", "--show-prefix") == _git(log.folder, "rev-parse", "--show-prefix")


def launch_of(log: Log, evidence: Evidence, args: BaseModel | None) -> Launch | None:
    if evidence.check == "holdout" and (runs := Watched(log).runs):
        run = runs[-1].run
        return Launch(script=run.script, cwd=run.cwd, python=run.python, args=run.args, returns=run.variable)
    if evidence.probe is None or args is None or not evidence.about:
        return None
    given = args.model_dump(include={"python", "args", "returns"})
    cwd = getattr(args, "cwd", None)
    return Launch(script=evidence.about[0], cwd=cwd and str(confine(cwd, "cwd")), **given)


def _git(folder: str, *words: str, given: str = "") -> str | None:
    try:
        done = subprocess.run(
            ["git", "-C", folder, *words], input=given.encode(), capture_output=True, timeout=GIT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace")
