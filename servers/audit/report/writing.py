"""Writing a report: where it goes, and never over another file or another audit's report."""

import os
import re
import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import Field

from holdwater.servers.audit.export import export_audit
from holdwater.servers.audit.verdict import AuditVerdict, issue, summarise
from holdwater.shared.errors import InputError
from holdwater.shared.files import confine
from holdwater.shared.i18n import Lang, say
from holdwater.shared.i18n.results import localise
from holdwater.shared.schemas.base import Args, CheckName, CombinedVerdict, Result, Status
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.database import store_path
from holdwater.shared.text import quote
from holdwater.shared.work import checkpoint, current_work

Format = Literal["html", "markdown", "json"]
SUFFIXES: dict[Format, tuple[str, ...]] = {
    "html": (".html", ".htm"),
    "markdown": (".md", ".markdown"),
    "json": (".json",),
}

# A file is one of our reports if it begins like this. Old reports must stay recognised, so these never change.
OPENINGS: dict[Format, str] = {
    "html": "<!doctype html>\n<!-- holdwater report -->\n",
    "markdown": "<!-- holdwater report -->\n",
    "json": '{\n "generator": "holdwater report",\n',
}
# Where a report names its audit: ahead of any user's text, or as 0.1.0 did.
AUDIT_IDS: dict[Format, bytes] = {
    "html": rb'(?:\n<!-- audit |<p class="muted byline"><code>)(\w+)',
    "markdown": rb"\n(?:<!-- audit |- audit_id: )(\w+)",
    "json": rb'\n "audit_id": "(\w+)"',
}
DRAFT = ".holdwater-{}.part"
ABANDONED_AFTER_SECONDS = 60
SNAPSHOT = say("The file is a snapshot: write it again after the code, the data or the evidence changes.")


class ReportArgs(Args):
    audit_id: str
    path: str | None = Field(None, description="File or folder. Default: holdwater's own folder.")
    format: Format | None = Field(None, description="Default: by path's suffix, else html.")
    lang: Lang = "en"


class ReportWritten(Result):
    verdict: CombinedVerdict
    status: Status
    audit_id: str
    path: str
    format: Format
    owed: list[CheckName] = Field(description="Checks that are missing or stale.")


def write_report(args: ReportArgs) -> ReportWritten:
    log = Audit.open(args.audit_id).log
    form = args.format or _format_of(args.path)
    target = _target(args, log.audit_id, form)
    try:
        _refuse_foreign(target, form, log.audit_id)
        target.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.parent).close()  # A report that cannot be written logs no verdict.
        audit, verdict = _issued(Audit(log))
        content = _document(audit, verdict, form, args.lang).encode(errors="replace")
        checkpoint()
        _refuse_foreign(target, form, log.audit_id)
        _put(target, content)
    except OSError as error:
        cause = f"{quote(str(target), 300)} cannot be written ({error.strerror})"
        raise InputError("path", cause, "Give a path in a folder that is writable and has space.") from None
    return ReportWritten(
        verdict=verdict.verdict,
        status=verdict.status,
        summary=verdict.summary,
        audit_id=verdict.audit_id,
        path=str(target),
        format=form,
        owed=verdict.owed,
        next_steps=[
            verdict.next_steps[0],
            say("Give the user the path, with the verdict."),
        ],
        caveats=[SNAPSHOT, *verdict.caveats],
    )


def _issued(audit: Audit) -> tuple[Audit, AuditVerdict]:
    """A report is a verdict given, so the log keeps it. The page then rests on one look at the log and the files."""
    issue(audit)
    settled = Audit(audit.log)
    return settled, summarise(settled)


def _document(audit: Audit, verdict: AuditVerdict, form: Format, lang: Lang) -> str:
    if form == "html":
        from holdwater.servers.audit.report.page import report_page

        return report_page(audit, verdict, lang)
    text = export_audit(audit, form, localise(verdict, lang))
    return OPENINGS[form] + (text.removeprefix("{\n") if form == "json" else f"<!-- audit {audit.audit_id} -->\n{text}")


def _format_of(path: str | None) -> Format:
    suffix = Path(path or "").suffix.lower()
    return next((form for form, suffixes in SUFFIXES.items() if suffix in suffixes), "html")


def _target(args: ReportArgs, audit_id: str, form: Format) -> Path:
    name = audit_id + ("" if args.lang == "en" else f".{args.lang}") + SUFFIXES[form][0]
    if args.path is None:
        root = current_work().root
        return confine((root / ".holdwater" if root else store_path().parent) / "reports" / name, "path")
    target = confine(args.path, "path")
    if os.path.isdir(target) or args.path.endswith(("/", os.sep)):
        return confine(target / name, "path")
    # Otherwise a report could be planted as a script or a configuration file.
    if target.suffix.lower() not in SUFFIXES[form]:
        cause = f"{quote(target.name)} is no name for a report in {form}"
        raise InputError("path", cause, f"End it with {SUFFIXES[form][0]}, or give an existing folder.")
    return target


def _refuse_foreign(target: Path, form: Format, audit_id: str) -> None:
    if not target.exists():
        return
    owner = _audit_in(target, form)
    if owner != audit_id:
        shown = quote(str(target), 300)
        repair = "It was left as it is. Choose another name."
        if owner is None:
            raise InputError("path", f"{shown} exists and is not a holdwater report", repair)
        raise InputError("path", f"{shown} is the report of another audit, {owner}", repair)


def _audit_in(path: Path, form: Format) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        head = stream.read(1 << 20).replace(b"\r\n", b"\n")
    named = re.search(AUDIT_IDS[form], head)
    return named[1].decode() if named and head.startswith(OPENINGS[form].encode()) else None


def _put(target: Path, content: bytes) -> None:
    """Whole or not at all. The draft has a name only for a moment, and one that a kill caught then is cleared here."""
    for left in target.parent.glob(DRAFT.format("*")):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                left.unlink()
    draft = target.with_name(DRAFT.format(secrets.token_hex(8)))
    try:
        try:
            _write_unnamed(draft, content)
        except (AttributeError, OSError):  # Only Linux has unnamed files, and not on every file system.
            with draft.open("xb") as stream:
                _write_through(stream, content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write_unnamed(path: Path, content: bytes) -> None:
    with open(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb") as stream:
        _write_through(stream, content)
        # Any src_dir_fd makes Python call linkat, which alone follows the link in /proc.
        os.link(f"/proc/self/fd/{stream.fileno()}", path, src_dir_fd=stream.fileno())


def _write_through(stream: BinaryIO, content: bytes) -> None:
    stream.write(content)
    stream.flush()
    os.fsync(stream.fileno())
