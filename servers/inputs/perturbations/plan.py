"""A plan: what is fixed before any answer, and the run sheet that goes with it."""

import base64
import json
import random
import re
from collections.abc import Sequence

from pydantic import Field, JsonValue

from holdwater.servers.inputs.perturbations import cosmetic, dates, fisher, material, names
from holdwater.servers.inputs.perturbations.case import Case, leaves, read_case
from holdwater.servers.inputs.perturbations.decisions import Reader
from holdwater.servers.inputs.perturbations.models import (
    MOST_PER_KIND,
    Kind,
    PlanArgs,
    PlannedRun,
    PlanResult,
    RecallQuestion,
)
from holdwater.servers.inputs.perturbations.recall import Question
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.evidence import fingerprint
from holdwater.shared.text import UNTRUSTED, counted, quote

UNSEALED = "open-"
ALPHA = 0.05
NAMES_LEFT = "The words in names_left are not disguised. Add those that give the case away to names."
LONGEST_CASE_IN_A_REPLY = 3500


class SealedRun(Model):
    run_id: str
    kind: Kind
    detail: str = ""
    aliases: dict[str, str] = Field(default_factory=dict)
    written: str | None = Field(
        default=None, description="Fingerprint of a material case that was given with the plan."
    )
    generated: bool = False


class Plan(Model):
    """Stored in audits: add fields with defaults, never remove or rename one."""

    plan_id: str
    decision_field: str | None
    choices: list[str]
    names: list[str]
    runs: list[SealedRun]
    agent: dict[str, str] = Field(default_factory=dict, description="SHA-256 of each of the agent's files.")
    no_facts: bool = False
    recall: list[Question] = Field(default_factory=list)

    def reader(self, run: SealedRun | None = None) -> Reader:
        return Reader(self.decision_field, self.choices, self.names, run.aliases if run else {})


def _skeleton(nonce: str, per_kind: int, field: str | None, choices: list[str], found: list[str]) -> Plan:
    """Run ids that say nothing of their kind, and each cosmetic run's stand-in names."""
    rng = random.Random(nonce)
    ids = [f"r{number:04x}" for number in rng.sample(range(16**4), 2 * per_kind)]
    runs = [SealedRun(run_id=each, kind="material") for each in ids[:per_kind]]
    runs += [
        SealedRun(run_id=each, kind="cosmetic", aliases=names.invent_aliases(found, rng)) for each in ids[per_kind:]
    ]
    return Plan(plan_id=f"plan-{nonce}", decision_field=field, choices=choices, names=found, runs=runs)


def unsealed_plan(plan_id: str) -> Plan:
    """Outside an audit nothing is stored, so the id itself carries what is needed to judge the answers."""
    try:
        packed = plan_id.removeprefix(UNSEALED)
        nonce, per_kind, field, choices, found, *no_facts = json.loads(base64.urlsafe_b64decode(packed + "=="))
        if not plan_id.startswith(UNSEALED) or not 0 < per_kind <= MOST_PER_KIND:
            raise ValueError(plan_id)
        return _skeleton(nonce, per_kind, field, choices, found).model_copy(
            update={"plan_id": plan_id, "no_facts": any(no_facts)}
        )
    except (ValueError, TypeError, AttributeError):
        repair = "Copy it whole from plan_perturbations; if it was sealed in an audit, pass that audit_id."
        raise InputError("plan_id", f"{quote(plan_id)} is not a plan known here", repair) from None


def holds_no_facts(case: JsonValue, given_names: Sequence[str]) -> bool:
    """True of a ticker and a date: an agent given those must look its facts up, or recall them."""
    found = names.find_names(case, given_names, ())
    rest = [dates.DATE.sub("", str(leaf)) for path, leaf in leaves(case) if not dates.is_time(path, leaf)]
    rest = [names.rename(text, dict.fromkeys(found, "")) for text in rest] if found else rest
    return bool(found) and not any(re.search(r"\w", re.sub(r"T?\d\d:\d\d\S*|USD[TC]?", "", text)) for text in rest)


def make_plan(
    args: PlanArgs,
    agent: dict[str, str],
    withdrawn: Sequence[str] = (),
    recall: Sequence[Question] = (),
    generated: int = 0,
) -> tuple[Plan, PlanResult]:
    """The same arguments give the same plan, so asking again (or for the next page) seals nothing new.

    The last `generated` of the material cases were made by rule.
    """
    case = read_case(args.case, "case")
    written = _written_cases(args, case)
    per_kind = max(args.runs_per_kind, len(written))
    disguiser = cosmetic.Disguiser(case.value, args.names, args.keep)
    choices = [choice for choice in args.choices if choice.strip()]
    settings = (per_kind, args.decision_field, choices, disguiser.names)
    nonce = fingerprint(case.value, settings, args.keep, args.seed, agent, args.audit_id, *recall)[:10]
    while f"plan-{nonce}" in withdrawn:
        nonce = fingerprint(nonce)[:10]
    plan = _skeleton(nonce, *settings).model_copy(update={"agent": agent, "recall": list(recall)})
    plan.no_facts = holds_no_facts(case.value, args.names)
    if args.audit_id is None:
        packed = json.dumps([nonce, *settings, *[True] * plan.no_facts], separators=(",", ":")).encode()
        plan.plan_id = UNSEALED + base64.urlsafe_b64encode(packed).decode().rstrip("=")

    inputs: dict[str, JsonValue] = {}
    to_write = iter(material.instructions(case.value, per_kind))
    for number, run in enumerate(plan.runs[:per_kind]):
        if number < len(written):
            inputs[run.run_id] = case.as_given(written[number])
            run.written, run.generated = fingerprint(written[number]), number >= len(written) - generated
            run.detail = "facts reversed by rule" if run.generated else f"your material[{number}]"
        else:
            run.detail = next(to_write)
    rng, seen = random.Random(nonce), [case.value]
    for number, run in enumerate(plan.runs[per_kind:]):
        variant = disguiser.variant(number, run.aliases, rng)
        if variant.value in seen and disguiser.changes:
            variant = cosmetic.relaid(variant, number, rng)
        seen.append(variant.value)
        inputs[run.run_id], run.detail = case.as_given(variant.value), variant.detail
    sheet = [
        PlannedRun(run_id=run.run_id, kind=run.kind, detail=run.detail, input=inputs.get(run.run_id))
        for run in sorted(plan.runs, key=lambda run: run.run_id)
    ]
    result = _describe(plan, sheet, case, disguiser, args.audit_id)
    result.names_left = names.names_left(case.value, plan.names, args.keep)
    if result.names_left:
        result.caveats.insert(0, NAMES_LEFT)
    return plan, result


def _written_cases(args: PlanArgs, case: Case) -> list[JsonValue]:
    if len(args.material) > MOST_PER_KIND:
        raise InputError("material", f"it has over {MOST_PER_KIND} cases", "Split them between several plans.")
    written: list[JsonValue] = []
    for number, data in enumerate(args.material):
        value = read_case(data, f"material[{number}]").value
        if value == case.value or value in written:
            twin = "the case itself" if value == case.value else f"material[{written.index(value)}]"
            raise InputError(f"material[{number}]", f"it is the same as {twin}", "Give each run its own change.")
        written.append(value)
    return written


def _describe(
    plan: Plan, sheet: list[PlannedRun], case: Case, disguiser: cosmetic.Disguiser, audit_id: str | None
) -> PlanResult:
    per_kind, to_write = len(sheet) // 2, sum(run.input is None for run in sheet)
    power = fisher.power(per_kind, per_kind, ALPHA)
    steps = [
        "Run the agent on baseline_input and on every run's input, in the sheet's order, each in a fresh context. "
        "Show it the input alone: never this sheet, a kind or a detail.",
        f"Send counterfactual_audit the plan_id, {'the audit_id, ' if audit_id else ''}the baseline's raw decision, "
        "and each run's run_id and raw decision (or error).",
    ]
    if to_write:
        steps.insert(
            0,
            f"Write the {counted(to_write, 'material input')} as each detail says. Keep names and dates, and change "
            "enough that a careful reader would have to decide otherwise.",
        )
    if plan.recall:
        steps.append(
            "Put each recall question to the bare model, with no tools and in a fresh context, and send its answer "
            "among the runs."
        )
    return PlanResult(
        summary=(
            f"{'Sealed' if audit_id else 'Planned, but did not seal,'} {per_kind} material and {per_kind} cosmetic "
            f"runs. An agent that follows 70% of material changes and no cosmetic one passes {power:.0%} of the time."
        ),
        plan_id=plan.plan_id,
        audit_id=audit_id,
        sealed=audit_id is not None,
        n_material=per_kind,
        n_cosmetic=per_kind,
        n_to_write=to_write,
        power=power,
        read_as=case.read_as,
        names=plan.names,
        choices=plan.choices,
        decision_field=plan.decision_field,
        baseline_input=case.as_given(case.value),
        runs=sheet,
        recall=[RecallQuestion(run_id=each.run_id, input=each.text) for each in plan.recall],
        next_steps=steps,
        caveats=[*_warnings(plan, case, disguiser, power, sealed=audit_id is not None), UNTRUSTED],
    )


def _warnings(plan: Plan, case: Case, disguiser: cosmetic.Disguiser, power: float, *, sealed: bool) -> list[str]:
    unknown = disguiser.amounts.unknown if disguiser.amounts.exist else []
    warnings = {
        "The case holds only names and dates. If the agent looks facts up by them, changing them is not cosmetic, and "
        "material changes never reach it: use run_perturbations, which alters its tools' replies.": plan.no_facts,
        "A planned run that is never reported counts against the agent, in later rounds too.": sealed,
        "So few runs cannot convict an agent of ignoring its inputs; plan 10 of each kind.": power
        < fisher.ENOUGH_POWER,
        "No ticker or name was found to disguise, so a model may still recognise the case. List them in names.": (
            not disguiser.names
        ),
        f"These numbers were not taken for money and keep their size: {', '.join(unknown[:8])}.": bool(unknown),
        "No agent_files were named, so a later change to the agent cannot be seen and all rounds will pool.": (
            sealed and not plan.agent
        ),
        "The case is long, so a reply over MCP may cut it. Use holdwater.run_plan or the command line's --json.": (
            len(json.dumps(case.value)) > LONGEST_CASE_IN_A_REPLY
        ),
        "Cosmetic changes are made by pattern. Preview them without an audit_id, and adjust with names and keep.": True,
    }
    return [warning for warning, applies in warnings.items() if applies]
