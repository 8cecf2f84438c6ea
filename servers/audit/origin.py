"""What was audited: the commit, the script and its settings."""

import shlex
from pathlib import Path

from pydantic import Field

from holdwater.shared.checks.live import code_of
from holdwater.shared.schemas.base import Model
from holdwater.shared.session.audit import Audit
from holdwater.shared.text import one_line

MOST_SETTINGS_FILES = 10


class Origin(Model):
    commit: str | None = Field(description="When the evidence was given.")
    uncommitted: bool | None = Field(description="The strategy's files differed from that commit.")
    script: str | None = Field(description="With its arguments.")
    settings: list[str] = Field(description="The settings files that it read, and what the returns were judged with.")


def origin_of(audit: Audit) -> Origin | None:
    entries = [each for check in audit.checks for each in audit.history(check.name)]
    entries.sort(key=lambda each: (each.script is not None, each.evidence.code is not None, each.seq), reverse=True)
    commit = next((each.commit for each in entries if each.commit), None)
    ran = next((each for each in entries if each.script), None)
    files = code_of(audit)

    def short(path: str) -> str:
        return (
            Path(path).relative_to(audit.log.folder).as_posix() if Path(path).is_relative_to(audit.log.folder) else path
        )

    script = short(files[0].path) if len(files) == 1 else None
    if ran and ran.script:
        script = shlex.join([short(ran.script), *(ran.launch.args if ran.launch else ())])
    settings = [f"{short(ref.path)} {ref.sha256[:12]}" for ref in files if ref.role == "context"][:MOST_SETTINGS_FILES]
    judged = audit.returns_entry.settings if audit.returns_entry else {}
    settings += [f"{name}={value:g}" for name, value in judged.items() if value]
    if not (commit or script or settings):
        return None
    return Origin(
        commit=commit.sha if commit else None,
        uncommitted=not commit.is_clean if commit else None,
        script=script and one_line(script, 300),
        settings=[one_line(each, 200) for each in settings],
    )
