"""An audit or its ledger as one whole document, in Markdown or JSON."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from holdwater.servers.audit.headline.markdown import headline_lines
from holdwater.servers.audit.ledger.claims import claims_of
from holdwater.servers.audit.verdict import AuditVerdict, summarise
from holdwater.shared.i18n import Lang
from holdwater.shared.i18n.catalogue import label, translate, word
from holdwater.shared.i18n.results import language_of
from holdwater.shared.schemas.base import DISCLAIMER, Model
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.voiding import VOID
from holdwater.shared.text import UNTRUSTED, escape_markdown
from holdwater.shared.toolkit.render import table, to_json, to_markdown

Form = Literal["markdown", "json"]


def export_audit(audit: Audit, form: Form, verdict: AuditVerdict | None = None) -> str:
    """The verdict, the result of each entry in force, and the ledger. Markdown follows the verdict's language."""
    verdict = verdict or summarise(audit)
    entries = [entry for check in audit.checks for entry in audit.standing(check.name)]
    if form == "json":
        results = [{"id": entry.id, "tool": entry.tool, "result": audit.result(entry)} for entry in entries]
        document = to_json(verdict)
        ending = {"disclaimer": document.pop("disclaimer")}
        return _json(document | {"evidence": results, "claims": _dumped(claims_of(audit))} | ending)
    lang = language_of(verdict)
    details = to_markdown("audit", verdict.model_copy(update={"next_steps": []}), is_whole=True)
    lines = [f"# {escape_markdown(verdict.subject)}: {word(verdict.verdict, lang)}", ""]
    if verdict.given_at:
        lines += [label("Verdict given {moment}", lang, moment=f"{verdict.given_at[:16].replace('T', ' ')} UTC"), ""]
    lines += [*headline_lines(verdict.headline, lang), "", details.removesuffix(f"{verdict.disclaimer}\n").rstrip(), ""]
    void = {each.entry.id for check in audit.checks for each in audit.judgements(check.name) if each.is_void}
    if entries:
        lines += [f"## {label('Evidence in force', lang)}", ""]
    for entry in entries:
        summary = VOID if entry.id in void else audit.result(entry).get("summary", entry.evidence.reason)
        heading = label("{id}: {tool}, as recorded", lang, id=entry.id, tool=entry.tool)
        lines += [f"### {heading}", escape_markdown(translate(summary, lang)), ""]
    return "\n".join([*lines, *_ledger_lines(audit, lang), verdict.disclaimer, ""])


def export_ledger(audit: Audit, form: Form) -> str:
    if form == "json":
        heading = {"audit_id": audit.audit_id, "subject": audit.log.opened.subject, "audit_verdict": audit.verdict}
        return _json(heading | {"claims": _dumped(claims_of(audit)), "caveats": [UNTRUSTED], "disclaimer": DISCLAIMER})
    return "\n".join([*_ledger_lines(audit), UNTRUSTED, "", DISCLAIMER, ""])


def _ledger_lines(audit: Audit, lang: Lang = "en") -> list[str]:
    claims = claims_of(audit)
    lines = ["## " + label("Ledger of {subject}", lang, subject=escape_markdown(audit.log.opened.subject)), ""]
    for claim in claims:
        figure = f"{claim.metric} = {claim.value:g} ({claim.metric_schema}). {translate(claim.why, lang)}"
        observations = [each | {"why": translate(each["why"], lang)} for each in _dumped(claim.observations)]
        lines += [f"### {claim.claim_id}: {claim.claim_status}", escape_markdown(claim.text), ""]
        lines += [escape_markdown(figure), "", *table(observations), ""]
    return lines if claims else [*lines, label("No claim has been recorded.", lang), ""]


def _dumped(models: Sequence[Model]) -> list[dict[str, Any]]:
    return [model.model_dump(mode="json") for model in models]


def _json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
