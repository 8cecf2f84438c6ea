"""The judgement on a scanned session, with everything that the scan could not see."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from holdwater.servers.time.trace import codex, plain
from holdwater.servers.time.trace.events import iso
from holdwater.servers.time.trace.gaps import Gap, GapTotals
from holdwater.servers.time.trace.ledger import Call, Ledger, Touch
from holdwater.servers.time.trace.scan import Scan, Unread
from holdwater.servers.time.trace.transcript import ARGUMENT, Thread
from holdwater.servers.time.trace.units import UnitCount
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import EvidenceResult, Status
from holdwater.shared.text import UNTRUSTED, counted, escape_markdown, one_line, quote

Verdict = Literal[
    "untouched", "touched_after_seal", "scored_repeatedly", "touched_between", "touched_before_seal", "inconclusive"
]
STATUS_OF: dict[Verdict, Status] = {
    "untouched": "passed",
    "touched_after_seal": "passed",
    "scored_repeatedly": "inconclusive",
    "touched_between": "inconclusive",
    "touched_before_seal": "failed",
    "inconclusive": "inconclusive",
}
FINDINGS = ("touched_before_seal", "touched_between", "scored_repeatedly")
LOWER_BOUNDS = "Each unit is a lower bound of its own. They overlap, so never add them up or quote one as the total."
ALWAYS_UNSEEN = (
    "Other sessions, whatever a person ran or looked at outside this log, and anything logged after this reading.",
    "Variants inside a loop that prints only its winner, and output that was cut short or never read.",
    "A holdout that is opened without being named: through a folder, an import, or a file with the whole history.",
    "Edits to the log itself. It is a plain file, and nothing shows that it is whole.",
)
FRESH_HOLDOUT = "Treat that holdout as seen: seal the plan, then test it once on data that nobody has opened."


class TraceResult(EvidenceResult):
    paged = ("touches", "gaps")

    verdict: Verdict = Field(description="The holdout against the sealed plan.")
    reason: str
    formats: list[str]
    files: int
    subagent_files: int
    lines: int
    bad_lines: int
    calls: int
    results: int
    human_turns: int
    compactions: int
    events_outside_window: int
    start: str | None
    end: str | None
    units: list[UnitCount]
    trials_floor: int | None = Field(description="Variants that the log proves. An audit's count cannot go below it.")
    trials_floor_basis: str | None
    sealed: Call | None
    last_amended: Call | None
    touch_counts: dict[str, int]
    possible_touch_counts: dict[str, int]
    touches: list[Touch]
    gap_totals: GapTotals
    gaps: list[Gap]
    unread: list[Unread] = Field(description="The first of the bad lines.")
    blind_spots: list[str]

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "reason":
            return []  # It opens the summary.
        if field == "touches":
            return [f"- {escape_markdown(_describe(touch))}" for touch in self.touches]
        return None


def _describe(touch: Touch) -> str:
    returned = "No output was logged." if touch.returned is None else f"It returned {quote(touch.returned, 300)}."
    kind = touch.phase + ("" if touch.certain else " (possible)") + (", failed" if touch.failed else "")
    return f"{kind}, {_at(touch)}: {quote(touch.call, 200)}. {touch.why} {returned}"


def _at(call: Call) -> str:
    return f"{call.file} line {call.line}" + (f", {call.time}" if call.time else "")


def report(scan: Scan, threads: Sequence[Thread]) -> TraceResult:
    formats = sorted({name for thread in threads for name in thread.formats})
    if not formats and scan.bad_lines:
        cause = f"none of its {counted(scan.bad_lines, 'line')} is an event ({scan.unread[0].reason})"
        raise InputError(ARGUMENT, cause, f"Give Claude Code's or Codex's JSONL, or lines of {plain.SHAPE}.")
    ledger = scan.watch.windowed
    verdict, reason, step = _judge(scan, ledger)
    if STATUS_OF[verdict] == "passed" and (doubt := next(_doubts(scan, threads), None)):
        verdict, reason, step = "inconclusive", f"{doubt[0]} Otherwise: {reason}", doubt[1]

    units = [tally.result() for tally in scan.units.tallies]
    on_holdout = ledger.looks()[1], "versions that were scored on the holdout"
    floor, floor_basis = max([scan.floor.best(), on_holdout, *_declared_floors(scan, units)], key=lambda each: each[0])
    totals, span = scan.gaps.totals(), ledger.span()
    listed = ", ".join(f"{unit.name} {unit.count:,}" for unit in units)
    summary = [reason, f"Lower bounds by unit: {one_line(listed, 400)}."]
    if totals.count:
        summary.append(f"Results acted on with no person between: {totals.without_human:,} of {totals.count:,}.")
    if scan.bad_lines:
        summary.append(f"{counted(scan.bad_lines, 'line')} could not be read.")
    return TraceResult(
        verdict=verdict,
        status=STATUS_OF[verdict],
        summary=" ".join(summary),
        reason=reason,
        formats=formats,
        files=len(threads),
        subagent_files=sum(thread.is_subagent for thread in threads),
        lines=sum(thread.lines for thread in threads),
        bad_lines=scan.bad_lines,
        calls=scan.seen["call"],
        results=scan.seen["output"],
        human_turns=scan.seen["human"],
        compactions=scan.seen["compaction"],
        events_outside_window=scan.outside,
        start=iso(scan.first_time),
        end=iso(scan.last_time),
        units=units,
        trials_floor=floor if floor > 1 else None,
        trials_floor_basis=floor_basis if floor > 1 else None,
        sealed=span[0].call if span else None,
        last_amended=span[1].call if span and span[1] != span[0] else None,
        touch_counts={phase: count for phase, count in ledger.phases(certain=True).items() if count},
        possible_touch_counts={phase: count for phase, count in ledger.phases(certain=False).items() if count},
        touches=ledger.touches(),
        gap_totals=totals,
        gaps=scan.gaps.listed(),
        unread=scan.unread,
        blind_spots=[*_blind_spots(scan, threads, formats), *ALWAYS_UNSEEN],
        next_steps=[
            *filter(None, [step]),
            "Show the user the table of units, ask how many variants were tried in all, and tell count_trials.",
        ],
        caveats=[LOWER_BOUNDS, *_caveats(scan, units), UNTRUSTED],
    )


def _declared_floors(scan: Scan, units: Sequence[UnitCount]) -> Iterator[tuple[int, str]]:
    for tally, unit in zip(scan.units.tallies, units, strict=True):
        if tally.unit.variants:
            yield unit.distinct, f"distinct matches of the unit {unit.name}"


def _judge(scan: Scan, ledger: Ledger) -> tuple[Verdict, str, str | None]:
    """The verdict, its reason, and the step that follows from it."""
    seal, holdout, span = scan.watch.seal, scan.watch.holdout, ledger.span()
    if not scan.seen["call"]:
        where = "between since and until" if scan.outside else "in the transcript"
        return "inconclusive", f"There is no tool call {where}.", "Give the log of the session that did the research."
    if holdout is None:
        step = "To check the holdout, pass patterns for holdout (its file or dates) and seal (the plan's file)."
        return "inconclusive", "No holdout pattern was given, so the holdout was not checked.", step
    for pattern in filter(None, (seal, holdout)):
        if pattern.timed_out:
            reason = f"The {pattern.argument} pattern ran out of time, so the log was not searched to its end."
            return "inconclusive", reason, "Simplify the pattern: a repeat inside a repeat is the usual cause."
    if not scan.watch.is_named:
        reason = "The holdout pattern matches nothing anywhere, which a misspelt pattern would do too."
        return "inconclusive", reason, "Give holdout as it appears in the log, such as its file's name."
    if seal and span is None:
        reason = "The seal pattern matches no call that writes or records a plan."
        return "inconclusive", reason, "Give seal as the plan's file, or the command that committed it."

    phases, touches = ledger.phases(certain=True), ledger.touches()
    if not touches:
        return "untouched", "The holdout is named in the log, and no call opens it.", None
    first = touches[0]
    if span is None:
        reason = f"The holdout was {'' if first.certain else 'possibly '}touched ({_at(first)}), and no seal was given."
        return "inconclusive", reason, "Pass seal, a pattern for the call that fixed the plan."
    returned = f" It returned {quote(first.returned, 120)}." if first.returned else ""
    if phases["before_seal"]:
        reason = f"The holdout was touched ({_at(first)}) before the plan was sealed ({_at(span[0].call)})."
        return "touched_before_seal", reason + returned, FRESH_HOLDOUT
    if phases["between"]:
        reason = f"The holdout was touched ({_at(first)}), and the plan was amended afterwards ({_at(span[1].call)})."
        step = "Show the user that amendment. If it changed a rule or a threshold, the holdout is spent."
        return "touched_between", reason + returned, step
    if (results := ledger.looks()[0]) > 1:
        reason = f"The holdout was scored repeatedly, with {results:,} different results, so it has become a search."
        return "scored_repeatedly", reason, FRESH_HOLDOUT
    if first.phase != "after_seal":
        return "touched_after_seal", "No call plainly opens the holdout before the plan was final.", None
    times = counted(phases["after_seal"], "time") if first.certain else "at most indirectly"
    repeats = "Each look at the holdout after the first is a trial: count them." if phases["after_seal"] > 1 else None
    return "touched_after_seal", f"The holdout was touched {times}, only after the plan was final.{returned}", repeats


def _doubts(scan: Scan, threads: Sequence[Thread]) -> Iterator[tuple[str, str]]:
    """What stands in the way of a pass, and how to remove it."""
    watch = scan.watch
    if (whole := _judge(scan, watch.whole))[0] in FINDINGS:
        yield (
            f"Without since and until the verdict is {whole[0]}.",
            "Look at the touches outside that window. If they are another project's, narrow the holdout pattern.",
        )
    early = (touch for touch in watch.whole.touches() if touch.phase in ("before_seal", "between"))
    if touch := next((touch for touch in early if not touch.certain), None):
        yield (
            f"The holdout may have been touched before the plan was final ({_at(touch)}). {touch.why}",
            "Check what that call opened. If not the holdout, narrow the pattern to the call that does open it.",
        )
    if watch.unread_lines:
        yield "A line that could not be read may be a touch or an amendment.", "Look at the lines under `unread`."
    if _lacks_subagents(scan, threads):
        yield (
            "Work was handed to subagents whose logs were not found.",
            "Give the session's file in its own folder, with its subagents beside it.",
        )
    if scan.undated_files and len(threads) > 1:
        yield "Some files have no times, so calls cannot be ordered across files.", "Give every event a time."


def _lacks_subagents(scan: Scan, threads: Sequence[Thread]) -> bool:
    return bool(scan.delegated) and not any(thread.is_subagent or thread.has_sidechain for thread in threads)


def _blind_spots(scan: Scan, threads: Sequence[Thread], formats: Sequence[str]) -> Iterator[str]:
    if scan.bad_lines:
        yield f"{counted(scan.bad_lines, 'line')} that could not be read."
    if lost := sum(thread.lost_outputs for thread in threads):
        yield f"All but the start of {counted(lost, 'long output')}: the session's tool-results folder was not found."
    if scan.outside:
        yield f"{counted(scan.outside, 'event')} outside since and until."
    found = sum(thread.is_subagent for thread in threads)
    if _lacks_subagents(scan, threads) or 0 < found < scan.delegated:
        yield f"Subagents' work: {scan.delegated:,} were started, and the logs of {found:,} were found."
    if scripts := scan.watch.scripts:
        yield f"What imports {one_line(', '.join(scripts), 160)}, whose code names the holdout."
    if codex.NAME in formats:
        yield "Commands that a Codex exec script builds as it runs, unless their executions were logged."


def _caveats(scan: Scan, units: Sequence[UnitCount]) -> Iterator[str]:
    for tally, unit in zip(scan.units.tallies, units, strict=True):
        if unit.status == "timed_out":
            yield f"The pattern of {unit.name} ran out of time and was dropped: its count covers only part of the log."
        elif unit.status == "no_match" and tally.pattern:
            yield f"The pattern of {unit.name} matches nothing. That is inconclusive, not a count of 0."
        if tally.distinct.full:
            yield f"Distinct values of {unit.name} were no longer counted after {unit.distinct:,}."
    patterns = [each for each in (scan.gaps.result, scan.gaps.start) if each]
    for pattern in (each for each in patterns if each.timed_out):
        yield f"The {pattern.argument} pattern ran out of time: the gaps cover only part of the log."
    if patterns and not scan.gaps.totals().count:
        yield "No result was followed by an analysis under these gap patterns, which says nothing about supervision."
    if scan.undated_files and (scan.since is not None or scan.until is not None):
        yield "Calls without a time were kept, whatever since and until say."
