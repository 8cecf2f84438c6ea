"""How far the evidence in a project's audits has already reached into its data."""

from collections.abc import Iterator

from holdwater.shared.errors import StoreError
from holdwater.shared.session import store
from holdwater.shared.session.audit import Audit


def dates_audited(audit: Audit) -> Iterator[tuple[str, str]]:
    """The last date of each series that an audit of this folder was given, or that its probe found."""
    for listed in store.list_audits(audit.log.opened.project_dir):
        try:
            other = Audit(store.load(listed.audit_id))
        except StoreError:
            continue  # The trials check names a damaged audit of the same files.
        for entry in (each for entries in other.log.entries.values() for each in entries):
            for name in entry.series.keys() - {"benchmark"}:
                if (series := other.series(entry, name)) and series.dates is not None and len(series.dates):
                    yield str(series.dates[-1]), f"{entry.tool} ({other.audit_id}/{entry.id})"
