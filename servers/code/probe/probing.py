"""`probe`: from arguments to a result, knowing nothing of MCP or of audits."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from holdwater.servers.code.probe import coverage, returns, side_tests
from holdwater.servers.code.probe.findings import findings, place
from holdwater.servers.code.probe.inquiry import Inquiry, Record
from holdwater.servers.code.probe.models import ProbeArgs, ProbeResult
from holdwater.shared import files
from holdwater.shared.errors import InputError
from holdwater.shared.running import interpreter
from holdwater.shared.running.runner import Runner, Subject
from holdwater.shared.schemas.evidence import ProbeFacts
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.series import Series
from holdwater.shared.text import UNTRUSTED, counted, one_line, quote

TARGET = re.compile(r"(.+\.(?:py|ipynb)):([^\W\d][\w.]*)")
MOST_LISTED = 12


@dataclass
class Probed:
    result: ProbeResult
    subject: Subject
    facts: ProbeFacts
    data_files: list[str]
    series: dict[str, Series] = field(default_factory=dict)
    sweep_place: str = ""


def probe(args: ProbeArgs) -> Probed:
    started, subject = time.monotonic(), _subject(args)
    with Runner(subject, args.timeout_seconds) as runner:
        inquiry = Inquiry(runner)
        record = inquiry.conduct()
    dataset, base = inquiry.lab.dataset, record.base
    found = list(findings(record, inquiry.lab.market))
    proven = [each for each in found if each.severity == "high"]
    sinks = [record.leak.violation.sink] if record.leak else record.judged or record.sinks
    result = ProbeResult(
        verdict="inconclusive", status="inconclusive", summary="", python=subject.python, findings=found
    )
    result.cuts, result.runs, result.seconds = (
        len(record.completed),
        runner.started,
        round(time.monotonic() - started, 2),
    )
    result.data_altered = [table.label for table in dataset.tables][:MOST_LISTED] if record.completed else []
    result.variants = record.sweep.count if record.sweep else None
    result.caveats = [UNTRUSTED]
    facts = ProbeFacts(ran=list(dict.fromkeys(base["ran"])) if base and base.failure is None else [subject.script])
    probed = Probed(result, subject, facts, dataset.paths, sweep_place=place(record.sweep.site) if record.sweep else "")
    if record.cause and not proven:
        result.cause, why, repair = coverage.explain(record)
        result.summary, result.next_steps = (
            f"The probe could not judge this script, which is not a pass. {why}",
            [repair],
        )
        result.not_covered = [f"{Path(path).name}: {one_line(why, 160)}." for path, why in dataset.unreadable.items()][
            :MOST_LISTED
        ]
        return probed

    assert base is not None
    result.watched = list(dict.fromkeys(f"{place(each.site)}: {each.description}" for each in sinks))[:MOST_LISTED]
    result.sharpe_as_written, result.sharpe_lagged = returns.sharpe_ratios(side_tests.main_product(sinks))
    result.noise_t = round(record.noise.t_statistics[0], 2) if record.noise else None
    probed.series = returns.candidate_series(base, inquiry.flow, sinks, subject.returns)
    if proven:
        result.verdict, result.status = "leak_proven", "failed"
        result.summary = f"Leak proven at {Path(proven[0].place).name}. {proven[0].message}"
        result.next_steps = [
            f"Repair that line (explain {proven[0].rule} says how), then probe again for a further leak."
        ]
        facts.findings = [Finding(**each.model_dump(exclude={"proof"})) for each in proven]
    else:
        _passed(probed, record, inquiry)
    return probed


def _passed(probed: Probed, record: Record, inquiry: Inquiry) -> None:
    result = probed.result
    tested = coverage.Coverage(record, inquiry.lab.dataset)
    result.verdict, result.status = "no_leak_found", "passed"
    result.covered, result.not_covered = tested.covered, tested.not_covered
    result.summary = (
        f"No leak found: in {counted(result.cuts, 'run')} with a changed future, no earlier decision moved."
    )
    if record.is_cut_short:
        result.summary += f" The script is slow, so it got fewer cuts than the {record.planned} planned."
    result.caveats.insert(0, "The probe tests a sample of cuts. A pass is strong evidence, not proof.")
    if probed.subject.positions:
        result.not_covered.insert(0, "Only the position that was named was judged.")


def _subject(args: ProbeArgs) -> Subject:
    path, target = match.groups() if (match := TARGET.fullmatch(args.script)) else (args.script, None)
    cwd = None if args.cwd is None else files.locate(args.cwd, "cwd", "folder")

    def located(name: str, argument: str) -> Path:
        is_in_cwd = cwd is not None and not files.confine(name, argument).exists() and (cwd / name).exists()
        return files.locate(cwd / name if cwd and is_in_cwd else name, argument)

    script = located(path, "script")
    if script.suffix not in (".py", ".ipynb"):
        raise InputError("script", f"{quote(script.name)} is not Python", "Give a .py file or a notebook.")
    if (target is None) != (args.data is None):
        cause = "a function or class needs a data file" if target else "a script reads its own data"
        raise InputError("data", cause, "Give `data` together with script as file.py:function, or neither.")
    if any("\0" in each for each in args.args):
        raise InputError("args", "an argument holds a NUL character", "Remove it.")
    cwd = cwd or script.parent
    python = interpreter.given_python(args.python) if args.python else interpreter.find_python(script, cwd)
    data = None if args.data is None else str(located(args.data, "data"))
    return Subject(str(script), str(cwd), python, args.args, target, data, args.positions, args.returns)
