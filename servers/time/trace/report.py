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
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.schemas.base import EvidenceResult, Status
from holdwater.shared.schemas.prose import Prose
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
LOWER_BOUNDS = say(
    "Each unit is a lower bound of its own. They overlap, so never add them up or quote one as the total."
)
ALWAYS_UNSEEN = (
    say("Other sessions, whatever a person ran or looked at outside this log, and anything logged after this reading."),
    say("Variants inside a loop that prints only its winner, and output that was cut short or never read."),
    say("A holdout that is opened without being named: through a folder, an import, or a file with the whole history."),
    say("Edits to the log itself. It is a plain file, and nothing shows that it is whole."),
)
FRESH_HOLDOUT = say("Treat that holdout as seen: seal the plan, then test it once on data that nobody has opened.")


class TraceResult(EvidenceResult):
    paged = ("touches", "gaps")

    verdict: Verdict = Field(description="The holdout against the sealed plan.")
    reason: Prose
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
    trials_floor_basis: Prose | None
    sealed: Call | None
    last_amended: Call | None
    touch_counts: dict[str, int]
    possible_touch_counts: dict[str, int]
    touches: list[Touch]
    gap_totals: GapTotals
    gaps: list[Gap]
    unread: list[Unread] = Field(description="The first of the bad lines.")
    blind_spots: list[Prose]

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
    return joined(", ", filter(None, [say("{file} line {line}", file=call.file, line=call.line), call.time]))


def report(scan: Scan, threads: Sequence[Thread]) -> TraceResult:
    formats = sorted({name for thread in threads for name in thread.formats})
    if not formats and scan.bad_lines:
        cause = f"none of its {counted(scan.bad_lines, 'line')} is an event ({scan.unread[0].reason})"
        raise InputError(ARGUMENT, cause, f"Give Claude Code's or Codex's JSONL, or lines of {plain.SHAPE}.")
    ledger = scan.watch.windowed
    verdict, reason, step = _judge(scan, ledger)
    if STATUS_OF[verdict] == "passed" and (doubt := next(_doubts(scan, threads), None)):
        verdict, reason, step = "inconclusive", sentences(doubt[0], say("Otherwise: {reason}", reason=reason)), doubt[1]

    units = [tally.result() for tally in scan.units.tallies]
    on_holdout = ledger.looks()[1], say("versions that were scored on the holdout")
    floor, floor_basis = max([scan.floor.best(), on_holdout, *_declared_floors(scan, units)], key=lambda each: each[0])
    totals, span = scan.gaps.totals(), ledger.span()
    listed = joined(", ", (joined(" ", [named(unit.name), f"{unit.count:,}"]) for unit in units))
    summary = [reason, say("Lower bounds by unit: {listed}.", listed=one_line(listed, 400))]
    if totals.count:
        summary.append(
            say(
                "Results acted on with no person between: {without_human:,} of {count:,}.",
                without_human=totals.without_human,
                count=totals.count,
            )
        )
    if scan.bad_lines:
        summary.append(say("{lines} could not be read.", lines=counted(scan.bad_lines, "line")))
    return TraceResult(
        verdict=verdict,
        status=STATUS_OF[verdict],
        summary=sentences(*summary),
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
            say("Show the user the table of units, ask how many variants were tried in all, and tell count_trials."),
        ],
        caveats=[LOWER_BOUNDS, *_caveats(scan, units), UNTRUSTED],
    )


def _declared_floors(scan: Scan, units: Sequence[UnitCount]) -> Iterator[tuple[int, str]]:
    for tally, unit in zip(scan.units.tallies, units, strict=True):
        if tally.unit.variants:
            yield unit.distinct, say("distinct matches of the unit {name}", name=unit.name)


def _judge(scan: Scan, ledger: Ledger) -> tuple[Verdict, str, str | None]:
    """The verdict, its reason, and the step that follows from it."""
    seal, holdout, span = scan.watch.seal, scan.watch.holdout, ledger.span()
    if not scan.seen["call"]:
        where = say("between since and until") if scan.outside else say("in the transcript")
        return (
            "inconclusive",
            say("There is no tool call {where}.", where=where),
            say("Give the log of the session that did the research."),
        )
    if holdout is None:
        step = say("To check the holdout, pass patterns for holdout (its file or dates) and seal (the plan's file).")
        return "inconclusive", say("No holdout pattern was given, so the holdout was not checked."), step
    for pattern in filter(None, (seal, holdout)):
        if pattern.timed_out:
            reason = say(
                "The {argument} pattern ran out of time, so the log was not searched to its end.",
                argument=pattern.argument,
            )
            return "inconclusive", reason, say("Simplify the pattern: a repeat inside a repeat is the usual cause.")
    if not scan.watch.is_named:
        reason = say("The holdout pattern matches nothing anywhere, which a misspelt pattern would do too.")
        return "inconclusive", reason, say("Give holdout as it appears in the log, such as its file's name.")
    if seal and span is None:
        reason = say("The seal pattern matches no call that writes or records a plan.")
        return "inconclusive", reason, say("Give seal as the plan's file, or the command that committed it.")

    phases, touches = ledger.phases(certain=True), ledger.touches()
    if not touches:
        return "untouched", say("The holdout is named in the log, and no call opens it."), None
    first = touches[0]
    if span is None:
        reason = (
            say("The holdout was touched ({at}), and no seal was given.", at=_at(first))
            if first.certain
            else say("The holdout was possibly touched ({at}), and no seal was given.", at=_at(first))
        )
        return "inconclusive", reason, say("Pass seal, a pattern for the call that fixed the plan.")
    returned = say("It returned {returned}.", returned=quote(first.returned, 120)) if first.returned else ""
    if phases["before_seal"]:
        reason = say(
            "The holdout was touched ({first}) before the plan was sealed ({call}).",
            first=_at(first),
            call=_at(span[0].call),
        )
        return "touched_before_seal", sentences(reason, returned), FRESH_HOLDOUT
    if phases["between"]:
        reason = say(
            "The holdout was touched ({first}), and the plan was amended afterwards ({call}).",
            first=_at(first),
            call=_at(span[1].call),
        )
        step = say("Show the user that amendment. If it changed a rule or a threshold, the holdout is spent.")
        return "touched_between", sentences(reason, returned), step
    if (results := ledger.looks()[0]) > 1:
        reason = say(
            "The holdout was scored repeatedly, with {results:,} different results, so it has become a search.",
            results=results,
        )
        return "scored_repeatedly", reason, FRESH_HOLDOUT
    if first.phase != "after_seal":
        return "touched_after_seal", say("No call plainly opens the holdout before the plan was final."), None
    times = counted(phases["after_seal"], "time") if first.certain else say("at most indirectly")
    repeats = (
        say("Each look at the holdout after the first is a trial: count them.") if phases["after_seal"] > 1 else None
    )
    return (
        "touched_after_seal",
        sentences(say("The holdout was touched {times}, only after the plan was final.", times=times), returned),
        repeats,
    )


def _doubts(scan: Scan, threads: Sequence[Thread]) -> Iterator[tuple[str, str]]:
    """What stands in the way of a pass, and how to remove it."""
    watch = scan.watch
    if (whole := _judge(scan, watch.whole))[0] in FINDINGS:
        yield (
            say("Without since and until the verdict is {whole}.", whole=named(whole[0])),
            say("Look at the touches outside that window. If they are another project's, narrow the holdout pattern."),
        )
    early = (touch for touch in watch.whole.touches() if touch.phase in ("before_seal", "between"))
    if touch := next((touch for touch in early if not touch.certain), None):
        yield (
            sentences(
                say("The holdout may have been touched before the plan was final ({touch}).", touch=_at(touch)),
                touch.why,
            ),
            say("Check what that call opened. If not the holdout, narrow the pattern to the call that does open it."),
        )
    if watch.unread_lines:
        yield (
            say("A line that could not be read may be a touch or an amendment."),
            say("Look at the lines under `unread`."),
        )
    if _lacks_subagents(scan, threads):
        yield (
            say("Work was handed to subagents whose logs were not found."),
            say("Give the session's file in its own folder, with its subagents beside it."),
        )
    if scan.undated_files and len(threads) > 1:
        yield say("Some files have no times, so calls cannot be ordered across files."), say("Give every event a time.")


def _lacks_subagents(scan: Scan, threads: Sequence[Thread]) -> bool:
    return bool(scan.delegated) and not any(thread.is_subagent or thread.has_sidechain for thread in threads)


def _blind_spots(scan: Scan, threads: Sequence[Thread], formats: Sequence[str]) -> Iterator[str]:
    if scan.bad_lines:
        yield say("{lines} that could not be read.", lines=counted(scan.bad_lines, "line"))
    if lost := sum(thread.lost_outputs for thread in threads):
        yield say(
            "All but the start of {long_outputs}: the session's tool-results folder was not found.",
            long_outputs=counted(lost, "long output"),
        )
    if scan.outside:
        yield say("{events} outside since and until.", events=counted(scan.outside, "event"))
    found = sum(thread.is_subagent for thread in threads)
    if _lacks_subagents(scan, threads) or 0 < found < scan.delegated:
        yield say(
            "Subagents' work: {delegated:,} were started, and the logs of {found:,} were found.",
            delegated=scan.delegated,
            found=found,
        )
    if scripts := scan.watch.scripts:
        yield say("What imports {scripts}, whose code names the holdout.", scripts=one_line(joined(", ", scripts), 160))
    if codex.NAME in formats:
        yield say("Commands that a Codex exec script builds as it runs, unless their executions were logged.")


def _caveats(scan: Scan, units: Sequence[UnitCount]) -> Iterator[str]:
    for tally, unit in zip(scan.units.tallies, units, strict=True):
        if unit.status == "timed_out":
            yield say(
                "The pattern of {name} ran out of time and was dropped: its count covers only part of the log.",
                name=unit.name,
            )
        elif unit.status == "no_match" and tally.pattern:
            yield say("The pattern of {name} matches nothing. That is inconclusive, not a count of 0.", name=unit.name)
        if tally.distinct.full:
            yield say(
                "Distinct values of {name} were no longer counted after {distinct:,}.",
                name=unit.name,
                distinct=unit.distinct,
            )
    patterns = [each for each in (scan.gaps.result, scan.gaps.start) if each]
    for pattern in (each for each in patterns if each.timed_out):
        yield say(
            "The {argument} pattern ran out of time: the gaps cover only part of the log.", argument=pattern.argument
        )
    if patterns and not scan.gaps.totals().count:
        yield say(
            "No result was followed by an analysis under these gap patterns, which says nothing about supervision."
        )
    if scan.undated_files and (scan.since is not None or scan.until is not None):
        yield say("Calls without a time were kept, whatever since and until say.")
