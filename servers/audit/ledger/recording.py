"""Adding a claim, or an observation of one, to the ledger."""

import json
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from holdwater.servers.audit.figures import figure_in
from holdwater.servers.audit.ledger.claims import Claim, agrees, derive
from holdwater.shared.errors import InputError
from holdwater.shared.files import track
from holdwater.shared.i18n import named, say, sentences
from holdwater.shared.schemas.base import Args, CombinedVerdict, Data, Result, State
from holdwater.shared.session import store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Claimed, Entry
from holdwater.shared.session.log import Log
from holdwater.shared.tables import Reading
from holdwater.shared.text import UNTRUSTED, one_line, quote
from holdwater.shared.work import current_work

DEFAULT_TOLERANCE = 0.1
LONGEST_TEXT = 500
STEPS = {
    "hypothesis": say("Reproduce it with other code, then call record_claim with this claim_id and a new run."),
    "refuted": say("Do not report this figure. Repair the cause, and record the new figure as a new claim."),
    "contradicted": say("Find out why the runs differ. If one was faulty, withdraw it with retire_evidence."),
    "limited": say("Report the limit together with the figure."),
}


def _as_text(schema: object) -> object:
    return json.dumps(schema, sort_keys=True, default=str) if isinstance(schema, dict) else schema


class ClaimArgs(Args):
    audit_id: str
    claim: str | None = Field(None, description="The claim, or what was observed, in a sentence.")
    claim_id: str | None = Field(None, description="Add to this earlier claim.")
    metric: str | None = Field(None, description="e.g. sharpe")
    value: float | None = None
    metric_schema: Annotated[str | None, BeforeValidator(_as_text)] = Field(
        None, description="How it is measured, e.g. daily, net of 10 bps."
    )
    tolerance: float | None = Field(None, ge=0, le=0.25, description="Relative, for a new claim; default 0.1.")
    relation: Literal["confirms", "limits", "contradicts"] | None = None
    evidence_ids: list[str] = Field(default_factory=list)
    run: str | None = Field(None, description="Name of the experiment.")
    branch: str | None = None
    script: str | None = Field(None, description="Path.")
    citation: str | None = None
    live_fills: Data = Field(None, description="Path or table: side, price, expected_price, quantity, fee.")


class ClaimRecorded(Result, Claim):
    audit_id: str
    entry_id: str
    audit_verdict: CombinedVerdict
    state: State
    trials: int | None
    reading: Reading | None = None


def record_claim(args: ClaimArgs) -> ClaimRecorded:
    log = store.load(args.audit_id)
    for name in ("claim", "metric", "metric_schema", "run", "branch", "citation"):
        if len(getattr(args, name) or "") > LONGEST_TEXT:
            raise InputError(name, f"it is longer than {LONGEST_TEXT} characters", "Shorten it.")
    event = _observation(log, args) if args.claim_id else _new_claim(args)
    event.evidence_ids = _citable(log, event, args.evidence_ids)
    reading = None
    if args.script is not None:
        path = track(args.script, "script")
        event.script = current_work().files[str(path)]
    if args.live_fills is not None:
        from holdwater.servers.audit.ledger.fills import measure_slippage

        event.live, reading = measure_slippage(args.live_fills)
    event.files = list(current_work().files.values())

    def numbered() -> list[Claimed]:
        count = sum(each.relation == "states" for each in log.of(Claimed))
        return [event.model_copy(update={"claim_id": event.claim_id or f"c{count + 1}"})]

    stored = store.append(log, numbered)[0]
    assert isinstance(stored, Claimed)
    audit = Audit(log)
    claim = derive(audit, [each for each in log.of(Claimed) if each.claim_id == stored.claim_id])
    return ClaimRecorded(
        **dict(claim),
        summary=sentences(
            say("Claim {claim_id}: {claim_status}.", claim_id=claim.claim_id, claim_status=named(claim.claim_status)),
            claim.why,
        ),
        audit_id=audit.audit_id,
        entry_id=stored.id,
        audit_verdict=audit.verdict,
        state=audit.state,
        trials=audit.trials.count,
        reading=reading,
        next_steps=[*filter(None, [STEPS.get(claim.claim_status)]), *audit.next_steps],
        caveats=[
            say("Every experiment logged counts toward the trials, also after it is retired."),
            say("Run and branch names, and figures that no cited evidence holds, are taken on trust."),
            UNTRUSTED,
        ],
    )


def _label(text: str | None) -> str | None:
    return " ".join(one_line(text or "").split()) or None


def _new_claim(args: ClaimArgs) -> Claimed:
    text, metric, schema = _label(args.claim), _label(args.metric), _label(args.metric_schema)
    if text is None or metric is None or args.value is None or schema is None:
        given = {"claim": text, "metric": metric, "value": args.value, "metric_schema": schema}
        missing = [name for name, value in given.items() if value is None]
        raise InputError(missing[0], f"a new claim needs {', '.join(missing)}", "To add to a claim, give claim_id.")
    if args.relation is not None:
        raise InputError("relation", "it relates an observation to an earlier claim", "Give that claim's claim_id.")
    return Claimed(
        claim_id="",
        relation="states",
        text=text,
        metric=metric.casefold(),
        metric_schema=schema.casefold(),
        value=args.value,
        tolerance=DEFAULT_TOLERANCE if args.tolerance is None else args.tolerance,
        run=_label(args.run),
        branch=_label(args.branch),
        citation=_label(args.citation),
    )


def _observation(log: Log, args: ClaimArgs) -> Claimed:
    first = next((each for each in log.of(Claimed) if each.claim_id == args.claim_id), None)
    if first is None:
        raise InputError("claim_id", f"this audit has no claim {quote(args.claim_id)}", "Leave it out to make one.")
    if args.tolerance not in (None, first.tolerance):
        raise InputError("tolerance", f"it was fixed at {first.tolerance:g} when the claim was made", "Leave it out.")
    if args.value is not None and _label(args.metric_schema) is None:
        repair = f"Say how this figure was measured. The claim's schema is {quote(first.metric_schema, 200)}."
        raise InputError("metric_schema", "a figure is compared only under the same schema", repair)
    if args.value is None and args.live_fills is None and not (args.evidence_ids or args.citation or args.claim):
        repair = "Give a value, evidence_ids, live_fills, a citation, or a sentence in claim."
        raise InputError("claim_id", "nothing is added to the claim", repair)
    return Claimed(
        claim_id=first.claim_id,
        relation=args.relation or "confirms",
        text=_label(args.claim) or "No remark was given.",
        metric=(_label(args.metric) or first.metric).casefold(),
        metric_schema=(_label(args.metric_schema) or first.metric_schema).casefold(),
        value=args.value,
        tolerance=first.tolerance,
        run=_label(args.run),
        branch=_label(args.branch),
        citation=_label(args.citation),
    )


def _citable(log: Log, event: Claimed, evidence_ids: list[str]) -> list[str]:
    entries = {}
    for name in evidence_ids:
        entry = log.find(name)
        if not isinstance(entry, Entry):
            repair = "Use the id of an entry, from a tool's reply or from audit_verdict."
            raise InputError("evidence_ids", f"{quote(name)} is no evidence in this audit", repair)
        if retired := log.retirement(entry):
            cause = f"{entry.id} was retired at {retired.id} and is context only"
            raise InputError("evidence_ids", cause, f"Run {entry.tool} again and cite the new entry.")
        figure = figure_in(entry, event.metric)
        if figure is not None and event.value is not None and not agrees(event.value, figure, event.tolerance):
            cause = f"{entry.id} holds {event.metric} = {figure:.4g}, not {event.value:g}"
            raise InputError("value", cause, "Claim the figure that was measured, or cite other evidence.")
        entries[entry.id] = entry
    return list(entries)
