"""Writing a report: where it goes, and never over somebody else's file."""

import os
import secrets
from pathlib import Path
from typing import Literal

from pydantic import Field

from holdwater.servers.audit.export import export_audit
from holdwater.servers.audit.verdict import AuditVerdict, issue, summarise
from holdwater.shared.errors import InputError
from holdwater.shared.files import confine
from holdwater.shared.i18n import Lang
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
SNAPSHOT = "The file is a snapshot: write it again after the code, the data or the evidence changes."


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
    # The file is opened first, so that a report which cannot be written logs no verdict.
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        _refuse_foreign(target, form)
        target.parent.mkdir(parents=True, exist_ok=True)
        stream = draft.open("xb")
        try:
            with stream:
                audit, verdict = _issued(Audit(log))
                stream.write(_document(audit, verdict, form, args.lang).encode(errors="replace"))
                stream.flush()
                os.fsync(stream.fileno())
            checkpoint()
            _refuse_foreign(target, form)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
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
            "Give the user the path, with the verdict.",
            *(each.next_step for each in verdict.checks if each.next_step),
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
    return OPENINGS[form] + (text.removeprefix("{\n") if form == "json" else text)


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


def _refuse_foreign(target: Path, form: Format) -> None:
    opening = OPENINGS[form].encode()
    if target.is_file():
        with target.open("rb") as stream:
            if stream.read(2 * len(opening)).replace(b"\r\n", b"\n").startswith(opening):
                return
    if target.exists():
        cause = f"{quote(str(target), 300)} exists and is not a holdwater report"
        raise InputError("path", cause, "It was left as it is. Choose another name.")
