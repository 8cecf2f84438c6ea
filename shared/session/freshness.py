"""Whether evidence still describes the files, and was judged by today's method."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from holdwater.shared.files import digest
from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import FileRef
from holdwater.shared.session.events import Entry
from holdwater.shared.session.places import on_this_machine
from holdwater.shared.text import one_line

# Raise a tool's number when a change could alter its verdict on the same input: its older evidence then goes stale.
METHOD_VERSIONS: dict[str, int] = {
    "audit_returns": 2,
    "audit_forecasts": 2,
    "knowledge_window": 2,
    "track_record": 2,
    "audit_sweep": 2,
    "audit_trade_log": 2,
    "probe_backtest": 2,
    "trace_audit": 2,
    "decision_confidence": 2,
    "score_token": 2,
}
# What the latest version sees that earlier ones did not.
METHOD_NEWS = {
    "audit_forecasts": say("The older method could pass a rule because the stated chance was wrong."),
    "knowledge_window": say("The older method counted months that had not yet happened."),
    "track_record": say("The older method counted months that had not yet happened."),
    "audit_returns": say(
        "The older method took every search for a fixed list, and missed faults in the series itself."
    ),
    "audit_sweep": say("The older method took every search for a fixed list, and could pass on market exposure."),
    "probe_backtest": say("The older method passed inputs that it had not altered, and did not test the profit."),
    "audit_trade_log": say("The older method took every search for a fixed list, and did not reconcile the profit."),
    "trace_audit": say("The older method passed a holdout that was scored repeatedly, or read through a wildcard."),
    "decision_confidence": say("The older method passed an extreme risk, and missed some vendors' warnings."),
    "score_token": say("The older method passed an extreme risk."),
}
LONGEST_CONVERTED = 1 << 26


def method_version(tool: str) -> int:
    return METHOD_VERSIONS.get(tool, 1)


def what_is_new(entry: Entry) -> str:
    return METHOD_NEWS.get(entry.tool, "") if entry.method < method_version(entry.tool) else ""


class Freshness:
    """One look at the disk: each file is hashed at most once."""

    def __init__(self) -> None:
        self._changes: dict[tuple[str, str, bool], str | None] = {}
        self._digests: dict[tuple[str, int], str] = {}
        self._gone: dict[str, bool] = {}

    def why_stale(self, entry: Entry) -> str | None:
        if entry.method != method_version(entry.tool):
            return say(
                "{tool} now uses method version {version}, not {method}",
                tool=entry.tool,
                version=method_version(entry.tool),
                method=entry.method,
            )
        return self.change_in(entry.files)

    def change_in(self, files: Iterable[FileRef]) -> str | None:
        for ref in files:
            key = (ref.path, ref.sha256, ref.grows)
            if key not in self._changes:
                self._changes[key] = self._change(ref)
            if change := self._changes[key]:
                return change
        return None

    def is_gone(self, label: str) -> bool:
        """True for the absolute path of a file that no longer exists; never for another kind of label."""
        if label not in self._gone:
            path = Path(label)
            try:
                self._gone[label] = path.is_absolute() and not path.exists()
            except OSError:
                self._gone[label] = False
        return self._gone[label]

    def _change(self, ref: FileRef) -> str | None:
        name = one_line(Path(ref.path).name, 80)
        try:
            path = on_this_machine(ref.path)
            if not path.is_file():
                return say("{name} is gone", name=name)
            size = path.stat().st_size
            if size != ref.size and _has_other_line_ends(path, size, ref):
                return None
            if size < ref.size or (size > ref.size and not ref.grows):
                return say("{name} has changed", name=name)
            if (ref.path, ref.size) not in self._digests:
                self._digests[ref.path, ref.size] = digest(path, ref.size)
        except OSError:
            return say("{name} cannot be read", name=name)
        return None if self._digests[ref.path, ref.size] == ref.sha256 else say("{name} has changed", name=name)


def _has_other_line_ends(path: Path, size: int, ref: FileRef) -> bool:
    """git converts text files as it checks them out on Windows."""
    if size > LONGEST_CONVERTED or not ref.size / 2 <= size <= 2 * ref.size or b"\0" in (raw := path.read_bytes()):
        return False
    plain = raw.replace(b"\r\n", b"\n")
    other = plain if size > ref.size else plain.replace(b"\n", b"\r\n")
    return len(other) == ref.size and hashlib.sha256(other).hexdigest() == ref.sha256
