"""The static check: from sources to a verdict and the evidence for an audit."""

from __future__ import annotations

import hashlib
from collections import Counter
from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.project import Project, Round
from holdwater.servers.code.analyser.review.cache import Cache
from holdwater.servers.code.analyser.review.gaps import open_gaps, short_of_a_pass, worth_a_second_round
from holdwater.servers.code.analyser.review.gather import MAX_SOURCE_BYTES, Gathered, gather
from holdwater.servers.code.analyser.review.languages import not_read, other_language
from holdwater.servers.code.analyser.review.merging import best_questions, distinct_reports
from holdwater.servers.code.analyser.review.records import Asked, FileReview, Place, Report
from holdwater.servers.code.analyser.review.workers import review_all
from holdwater.servers.code.analyser.rules.every import RULES
from holdwater.servers.code.models import (
    WEAK,
    CheckCodeArgs,
    CheckPathArgs,
    CheckResult,
    CodeFinding,
    CodeLine,
    CodeQuestion,
    Gap,
    IgnoredFinding,
    Verdict,
)
from holdwater.shared import files
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import Status
from holdwater.shared.schemas.evidence import CodeFacts, Evidence, fingerprint
from holdwater.shared.schemas.findings import Finding, Severity
from holdwater.shared.schemas.repairs import Fix
from holdwater.shared.text import UNTRUSTED, counted, one_line
from holdwater.shared.toolkit.tool import Call, Outcome
from holdwater.shared.work import checkpoint

PENALTIES = {"high": 25, "medium": 10, "possible": 3, "info": 0}
QUESTIONS_RECORDED = 20
STATUSES: dict[Verdict, Status] = {
    "leaks_found": "failed",
    "suspect": "inconclusive",
    "not_checked": "inconclusive",
    "no_findings": "passed",
}


@dataclass
class Checked:
    result: CheckResult
    evidence: Evidence
    sweep_place: str

    def outcome(self, call: Call) -> Outcome[CheckResult]:
        if self.result.variants:
            call.saw_trials(self.result.variants, say("a sweep in the code at {place}", place=self.sweep_place))
        return Outcome(self.result, self.evidence)


def check_path(args: CheckPathArgs) -> Checked:
    sources = gather(files.locate(args.path, "path", "either"), args.include_glob, args.max_files)
    checked = _check(sources, sorted({*sources.texts, *sources.skipped}))
    if sources.left_out:
        names = one_line(", ".join(sources.left_out), 300)
        checked.result.caveats.append(
            say("Environments, hidden folders and build output were left out: {names}.", names=names)
        )
    if args.include_glob:
        checked.result.caveats.append(say("Only files that match include_glob were read, also when following imports."))
    return checked


def check_code(args: CheckCodeArgs) -> Checked:
    content = args.source.encode(errors="replace")
    if not args.source.strip():
        raise InputError("source", "it is empty", "Give the code to check, or call check_path.")
    if len(content) > MAX_SOURCE_BYTES:
        raise InputError("source", f"it has more than {MAX_SOURCE_BYTES:,} bytes", "Check it in parts.")
    name = one_line(args.filename) or "source.py"
    sources = Gathered({name: content.decode("utf-8-sig")}, {name: hashlib.sha256(content).hexdigest()})
    if language := other_language(name, args.source):
        sources = Gathered(skipped={name: not_read(language)})
    return _check(sources, ["inline:" + args.filename])


def _plain(report: Report, message: str) -> Finding:
    return Finding(rule=report.rule.value, severity=report.severity.value, message=message, **report.place._asdict())


def _finding(report: Report) -> CodeFinding:
    chain = [CodeLine(file=at.file, line=at.line, cell=at.cell, code=one_line(code)) for at, code in report.chain]
    fix = None
    if repair := report.repair:
        edit = {"original": repair.original, "replacement": repair.replacement, "rationale": repair.rationale}
        fix = Fix(**repair.place._asdict(), **edit, is_safe=repair.is_safe)
    return CodeFinding(**dict(_plain(report, report.message)), chain=chain, fix=fix)


def _named(place: Place) -> str:
    return f"{place.file}{'' if place.cell is None else f' cell {place.cell}'}:{place.line}"


def _reviews(sources: Gathered) -> list[FileReview]:
    project = Project(sources.texts | sources.around, sources.named, sources.entry, frozenset(sources.around))
    cache = Cache(sources, project)
    reviews = cache.still_good()
    wanted = [path for path in sorted(sources.texts) if path not in reviews]

    def follow(paths: list[str], effort: Round) -> None:
        project.round = effort
        for review in review_all(project, paths):
            reviews[review.path] = review
            checkpoint(len(reviews), len(sources.texts), "Following the code")
        if paths:
            cache.keep(reviews)

    follow(wanted, Round.FIRST)
    follow([] if sources.skipped else short_of_a_pass(list(reviews.values())), Round.FULL)
    follow(worth_a_second_round(list(reviews.values())), Round.SECOND)
    for path in {path for review in reviews.values() for path in review.rests_on if path in sources.around}:
        files.track(path, "path")
    return [reviews[path] for path in sorted(reviews)]


def _question(asked: Asked) -> CodeQuestion:
    question = one_line(asked.establish, 500)
    place = asked.place._asdict()
    return CodeQuestion(
        rule=asked.rule.value, question=question, look_at=asked.look_at, is_routine=asked.is_routine, **place
    )


def _check(sources: Gathered, about: list[str]) -> Checked:
    reviews = _reviews(sources)
    reports = distinct_reports(reviews)
    findings = [_finding(report) for report in reports if report.ignored is None]
    questions = [_question(asked) for asked in best_questions(reviews, reports, sources.entry)]
    ignored = [report for report in reports if report.ignored is not None]
    failures = sources.skipped | {review.path: review.failure for review in reviews if review.failure}
    gaps = {gap.place: gap.why for each in open_gaps(reviews).values() for gap in each}
    sweep = max((sweep for review in reviews for sweep in review.sweeps), key=lambda each: each[1], default=None)
    llm = next((_named(review.calls_llm) for review in reviews if review.calls_llm), None)
    analysed = [review for review in reviews if review.failure is None]
    complete = any(not review.is_empty for review in analysed) and not failures and not gaps
    counts = Counter(finding.severity for finding in findings)
    silenced = any(report.severity.blocks for report in ignored)
    verdict = verdict_of(counts, silenced, complete)
    result = CheckResult(
        verdict=verdict,
        status=STATUSES[verdict],
        summary="",
        score=max(0, 100 - sum(PENALTIES[finding.severity] for finding in findings)) if analysed else None,
        files_checked=len(analysed),
        n_high=counts["high"],
        n_medium=counts["medium"],
        n_possible=counts["possible"],
        n_skipped=len(failures),
        n_not_followed=len(gaps),
        n_questions=len(questions),
        questions=questions,
        variants=sweep[1] if sweep else None,
        calls_llm=llm,
        findings=findings,
        skipped=[Gap(file=path, reason=one_line(why, 300)) for path, why in sorted(failures.items())],
        not_followed=[
            Gap(file=at.file, line=at.line, cell=at.cell, reason=one_line(why, 300)) for at, why in gaps.items()
        ],
        ignored=[
            IgnoredFinding(**dict(_plain(each, each.message)), reason=one_line(each.ignored or "")) for each in ignored
        ],
        caveats=[WEAK, UNTRUSTED],
    )
    described(result)
    facts = CodeFacts(
        findings=[_plain(each, each.message) for each in reports if each.ignored is None and each.severity.blocks],
        ignored=[_plain(each, one_line(each.ignored or "")) for each in ignored if each.severity.blocks],
        fixes={each.place: each.fix for each in findings if each.fix},
        complete=complete,
        questions=[
            Finding(
                severity="info", message=each.question, **each.model_dump(exclude={"question", "look_at", "is_routine"})
            )
            for each in questions[:QUESTIONS_RECORDED]
        ],
        checked=[sources.hashes[review.path] for review in analysed],
        calls_llm=llm,
    )
    named = [*map(repr, sources.named.settings.values()), *sources.named.queries.values()]
    basis = fingerprint(sorted([*sources.hashes.values(), *named]))
    evidence = Evidence(
        check="code", verdict=verdict, status=result.status, reason=result.summary, basis=basis, about=about, code=facts
    )
    return Checked(result, evidence, _named(sweep[0]) if sweep else "")


def verdict_of(counts: Counter[Severity], is_silenced: bool, is_complete: bool) -> Verdict:
    if counts["high"] or counts["medium"] or is_silenced:
        return "leaks_found" if counts["high"] else "suspect"
    return "no_findings" if is_complete else "not_checked"


def described(result: CheckResult) -> None:
    result.summary, result.next_steps = _summary(result), _next_steps(result)


def _summary(result: CheckResult) -> str:
    checked = counted(result.files_checked, "file")
    if result.n_high or result.n_medium:
        worst = result.findings[0]
        counts = say("{n} high and {count}", n=result.n_high, count=counted(result.n_medium, "medium finding"))
        parts = [
            say(
                "{counts} in {checked}; the worst is {rule} at {place}.",
                counts=counts,
                checked=checked,
                rule=worst.rule,
                place=worst.place.rpartition("/")[2],
            )
        ]
    elif (
        result.verdict == "not_checked"
        and not result.n_not_followed
        and not (result.files_checked and result.n_skipped)
    ):
        parts = [say("No code was checked.")]
    else:
        parts = [say("No look-ahead was found in {checked}.", checked=checked)]
    if result.skipped:
        first = result.skipped[0]
        parts.append(
            say(
                "{count} not checked ({file}: {reason}).",
                count=counted(result.n_skipped, "file"),
                file=first.file.rpartition("/")[2],
                reason=first.reason,
            )
        )
    if result.not_followed:
        parts.append(say("The code could not be followed in {count}.", count=counted(result.n_not_followed, "place")))
    if result.ignored:
        parts.append(
            say("Ignored inline, which is not a pass: {count}.", count=counted(len(result.ignored), "finding"))
        )
    return sentences(*parts)


def _next_steps(result: CheckResult) -> list[str]:
    steps = []
    if result.n_high or result.n_medium:
        worst = result.findings[0]
        words = None if worst.fix and worst.fix.is_safe else RULES[Hazard(worst.rule)].repair
        steps.append(sentences(say("Repair the findings, worst first, and check again."), words))
    if result.skipped:
        steps.append(
            say("Repair the skipped files. If the backtest does not use them, call check_path with include_glob.")
        )
    if result.not_followed:
        steps.append(
            say(
                "To pass, the code under not_followed must be followed: check a folder that holds it, or write it more "
                "plainly. probe_backtest can prove a leak there, but cannot clear it."
            )
        )
    if result.verdict == "not_checked" and not steps:
        steps.append(say("Give a path that holds the backtest's Python files or notebooks."))
    if result.variants:
        steps.append(say("A sweep of {n:,} variants was seen: count at least that many trials.", n=result.variants))
    steps = steps or [say("Run probe_backtest, which looks for leaks by re-running the script.")]
    if result.questions:
        steps.append(
            say("Answer each of the questions from the project's code, data and docs: any of them may be a leak.")
        )
    return steps
