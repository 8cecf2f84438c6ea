"""Audits, ledgers and backtest templates as MCP resources. The store is imported only when one is asked for."""

import re
from importlib.resources import files

from mcp import types

from holdwater.shared.errors import InputError
from holdwater.shared.text import quote
from holdwater.shared.toolkit.server import Resources

ENGINES = ("pandas", "vectorbt", "backtrader")
MIME_TYPES = {"md": "text/markdown", "json": "application/json"}
MOST_AUDITS_LISTED = 50

_DOCUMENT = re.compile(r"holdwater://audits/(\w+)/(audit|ledger)\.(md|json)")
_TEMPLATE = re.compile(rf"holdwater://templates/({'|'.join(ENGINES)})")


def _listed() -> list[types.Resource]:
    from holdwater.shared.session.store import list_audits

    templates = [
        types.Resource(
            uri=f"holdwater://templates/{engine}",
            name=f"{engine} template",
            description=f"A {engine} backtest with next-open fills, costs and a split by date.",
            mime_type="text/x-python",
        )
        for engine in ENGINES
    ]
    documents = [
        types.Resource(
            uri=f"holdwater://audits/{audit.audit_id}/{document}.md",
            name=f"{document} {audit.audit_id}",
            description=f"The {document} of {quote(audit.subject)}.",
            mime_type=MIME_TYPES["md"],
        )
        for audit in list_audits()[:MOST_AUDITS_LISTED]
        for document in ("audit", "ledger")
    ]
    return templates + documents


def _read(uri: str) -> types.TextResourceContents:
    if match := _TEMPLATE.fullmatch(uri):
        source = files("holdwater.prompts") / "templates" / f"{match[1]}_backtest.py"
        return types.TextResourceContents(uri=uri, mime_type="text/x-python", text=source.read_text(encoding="utf-8"))
    if match := _DOCUMENT.fullmatch(uri):
        from holdwater.servers.audit.export import export_audit, export_ledger
        from holdwater.shared.session.audit import Audit

        audit_id, document, suffix = match.groups()
        export = export_audit if document == "audit" else export_ledger
        text = export(Audit.open(audit_id), "json" if suffix == "json" else "markdown")
        return types.TextResourceContents(uri=uri, mime_type=MIME_TYPES[suffix], text=text)
    raise InputError("uri", f"there is no resource {quote(uri, 120)}", "resources/list gives those that exist.")


def _values_of(argument: str) -> list[str]:
    if argument == "audit_id":
        from holdwater.shared.session.store import list_audits

        return [audit.audit_id for audit in list_audits()]
    return list(ENGINES) if argument == "engine" else []


RESOURCES = Resources(
    templates=[
        types.ResourceTemplate(
            uri_template=f"holdwater://audits/{{audit_id}}/{document}.{suffix}",
            name=f"{document}.{suffix}",
            description=f"{description}, as it stands now.",
            mime_type=mime_type,
        )
        for document, description in (("audit", "An audit's verdict and evidence"), ("ledger", "An audit's claims"))
        for suffix, mime_type in MIME_TYPES.items()
    ],
    listed=_listed,
    read=_read,
    values_of=_values_of,
)
