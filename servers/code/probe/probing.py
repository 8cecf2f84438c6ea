"""`probe`: from arguments to a result, knowing nothing of MCP or of audits."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from holdwater.servers.code.probe import causes, earning, start
from holdwater.servers.code.probe.case import Case, Gap
from holdwater.servers.code.probe.coverage import Coverage, made_elsewhere
from holdwater.servers.code.probe.findings import FAIR, findings, place
from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.inquiry import Inquiry
from holdwater.servers.code.probe.models import ProbeArgs, ProbeResult
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.observing import returns
from holdwater.shared.observing.holdings import Holdings
from holdwater.shared.observing.profit import Profit, Stake
from holdwater.shared.running import recordings
from holdwater.shared.running.child.jobs import Policy, Subject
from holdwater.shared.running.child.record import Opened
from holdwater.shared.running.project import Project
from holdwater.shared.running.runner import Runner
from holdwater.shared.running.subject import find_subject
from holdwater.shared.schemas.evidence import ProbeFacts
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.series import Series
from holdwater.shared.session import journal
from holdwater.shared.session.events import Launch
from holdwater.shared.text import UNTRUSTED, counted

MOST_LISTED = 12
GENERATED = say(
    "Generated prices stood in for the downloads. They show leaks, but say nothing of the strategy's returns."
)


@dataclass
class Probed:
    """`read` holds every file as it was when the script read it."""

    result: ProbeResult
    subject: Subject
    facts: ProbeFacts
    read: list[Opened]
    policy: Policy
    proving: list[Experiment] = field(default_factory=list)
    series: dict[str, Series] = field(default_factory=dict)
    sweep_place: str = ""
    is_on_real_data: bool = True
    saw_sealed_rows: bool = False


def probe(
    args: ProbeArgs,
    suspects: Sequence[Finding] = (),
    audited: Series | None = None,
    project_dir: str | None = None,
    opened: Sequence[Launch] = (),
) -> Probed:
    """`project_dir` is the audit's folder, whose seal holds wherever the script is.

    The runs in `opened` have seen the sealed rows, so probing one of them there is no further look.
    """
    subject = find_subject(args.script, args.cwd, args.python, args.args, args.data)
    subject = replace(subject, positions=args.positions, returns=args.returns)
    is_open = (subject.script, subject.cwd, *subject.args) in {(each.script, each.cwd, *each.args) for each in opened}
    seal = journal.sealed_from(subject.script, project_dir or subject.cwd)
    is_lifted = seal is not None and is_open and not subject.target
    probed = examine(subject, Policy(args.timeout_seconds, seal=None if is_lifted else seal), suspects, audited)
    probed.saw_sealed_rows = is_lifted
    return probed


def examine(
    subject: Subject,
    policy: Policy,
    suspects: Sequence[Finding] = (),
    audited: Series | None = None,
    first: Sequence[Experiment] = (),
) -> Probed:
    started, recording, seal = time.monotonic(), recordings.load(subject.root), policy.seal
    with Runner(subject, policy, recording.now if recording else None) as runner:
        project = Project(runner, recording)
        case = Inquiry(project, suspects, audited, first).conduct()
        changed = project.changed_files()
    result = ProbeResult(verdict="inconclusive", status="inconclusive", summary="", python=subject.python)
    result.cuts, result.runs = len(case.completed), project.runs
    result.seconds, result.caveats = round(time.monotonic() - started, 2), [UNTRUSTED]
    if seal:
        result.caveats.insert(0, say("The rows from {date} on are sealed, and were hidden from the probe.", date=seal))
    facts = ProbeFacts(ran=list(case.base.code) if case.base and case.base.code else [subject.script], sealed_from=seal)
    probed = Probed(result, subject, facts, list(project.read.values()), policy)
    probed.proving = [case.leak.violation.experiment] if case.leak else []
    _describe_inputs(probed, case, project)
    if changed or case.cause == "files_changed":
        return _inconclusive(probed, [causes.of_changed_files(changed)])

    result.findings = list(findings(case, case.strategy.market)) if case.strategy else []
    if case.sweep and probed.is_on_real_data:
        result.variants, probed.sweep_place = case.sweep.count, place(case.sweep.site)
    proven = [each for each in result.findings if each.severity == "high"]
    if not proven and (gaps := causes.gaps(case, project)):
        return _inconclusive(probed, gaps)

    stakes = _describe_strategy(probed, case)
    if not proven:
        return _inconclusive(probed, gaps) if (gaps := earning.gaps(stakes)) else _passed(probed, case, project)
    result.verdict, result.status = "leak_proven", "failed"
    where = Path(proven[0].place).name
    what = (
        say("Unearned profit at {place}.", place=where)
        if proven[0].rule == FAIR
        else say("Leak proven at {place}.", place=where)
    )
    result.summary = sentences(what, proven[0].message)
    result.next_steps = [
        say("Repair that line (explain {rule} says how), then probe again for a further leak.", rule=proven[0].rule)
    ]
    facts.findings = [Finding(**each.model_dump(exclude={"proof"})) for each in proven]
    return probed


def _describe_inputs(probed: Probed, case: Case, project: Project) -> None:
    result = probed.result
    result.data_altered = [table.label for table in project.dataset.tables][:MOST_LISTED] if case.completed else []
    result.stages = [Path(each.script).name for each in case.stages]
    probed.is_on_real_data = not (case.first and case.first.is_on_generated_data)
    probed.facts.is_on_generated_data = not probed.is_on_real_data
    if case.base and case.base.downloads:
        is_real = probed.is_on_real_data and not case.base.is_on_generated_data
        result.downloads = "replayed" if is_real else "generated"
    if case.price_scale != 1:
        result.caveats.insert(
            0, say("The script rounds its prices, so it was probed on {n:,.0f} times them.", n=case.price_scale)
        )
    if not probed.is_on_real_data:
        result.caveats.insert(0, GENERATED)


def _describe_strategy(probed: Probed, case: Case) -> list[Stake]:
    assert case.first is not None and case.strategy is not None
    result, sinks = probed.result, [case.leak.violation.sink] if case.leak else case.judged or case.sinks
    watched: dict[str, None] = dict.fromkeys(joined(": ", (place(each.site), each.description)) for each in sinks)
    result.watched = [*watched][:MOST_LISTED]
    if (fair := case.fairness) and not fair.obstacle:
        result.noise_t, result.noise_sharpe = round(fair.t, 2), round(float(fair.sharpe), 2)
        result.smallest_gain = fair.smallest_gain and round(fair.smallest_gain, 2)
    if not probed.is_on_real_data:
        return []
    if held := Holdings.of(start.main_product(sinks), case.first):
        result.sharpe_as_written, result.sharpe_lagged = held.sharpe_ratios()
    profit = case.profit or Profit(case.first, case.strategy.flow, sinks, probed.subject.returns)
    stakes = earning.stakes(profit)
    probed.facts.observed, kept = earning.describe(result, profit, stakes, fair.pays_costs if fair else None)
    probed.series = returns.as_series(profit.candidates) | kept
    return stakes


def _inconclusive(probed: Probed, gaps: list[Gap]) -> Probed:
    result = probed.result
    result.cause = gaps[0].cause
    result.summary = sentences(say("The probe could not judge this script, which is not a pass."), gaps[0].why)
    result.next_steps = list(dict.fromkeys(each.step for each in gaps))[:3]
    result.not_covered = [each.why for each in gaps[1:MOST_LISTED]]
    return probed


def _passed(probed: Probed, case: Case, project: Project) -> Probed:
    result = probed.result
    tested = Coverage(case, project.dataset)
    result.verdict, result.status = "no_leak_found", "passed"
    probed.facts.refuted, probed.facts.made_elsewhere = (
        case.refuted,
        made_elsewhere(case, project.dataset)[:MOST_LISTED],
    )
    result.covered, result.not_covered = tested.covered, tested.not_covered
    result.summary = sentences(
        say(
            "No leak found: in {runs} with a changed future, no earlier decision moved.",
            runs=counted(result.cuts, "run"),
        ),
        say("The script is slow, so it got fewer cuts than the {n} planned.", n=case.planned)
        if case.is_cut_short
        else None,
        result.returns_from and say("The result was taken from `{name}`.", name=result.returns_from),
    )
    result.caveats.insert(0, say("The probe tests a sample of cuts. A pass is strong evidence, not proof."))
    if probed.subject.positions:
        result.not_covered.insert(0, say("Only the position that was named was judged."))
    return probed
