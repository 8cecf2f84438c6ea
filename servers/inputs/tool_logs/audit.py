"""From a file or a folder of logs to audit_tool_log's result."""

import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from holdwater.servers.inputs.tool_logs.calls import LogFile, Unread
from holdwater.servers.inputs.tool_logs.formats import FORMATS, KNOWN
from holdwater.servers.inputs.tool_logs.models import ToolLogArgs, ToolLogResult
from holdwater.servers.inputs.tool_logs.tally import UNCLEAR, Tally
from holdwater.shared.errors import InputError
from holdwater.shared.files import locate, track
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.schemas.evidence import Evidence, Span, fingerprint
from holdwater.shared.text import UNTRUSTED, counted, one_line, quote
from holdwater.shared.work import checkpoint, current_work

MOST_UNREAD_SHOWN = 20
LOG_SUFFIXES = {".jsonl", ".ndjson", ".json", ".log", ".gz"}
BEYOND_DATES = say(
    "Dates cannot show revised figures, pages changed after their stated date, or what the model remembers."
)


@dataclass
class _Reading:
    tally: Tally
    formats: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    files: int = 0
    bad_lines: int = 0
    unknown_files: int = 0
    unread: list[str] = field(default_factory=list)

    def skip(self, what: str) -> None:
        self.unread += [one_line(what, 200)] * (len(self.unread) < MOST_UNREAD_SHOWN)


def audit_tool_log(args: ToolLogArgs) -> tuple[ToolLogResult, Evidence]:
    root = locate(args.log, "log", "either")
    reading = _Reading(Tally(_zone(args.timezone), frozenset(args.not_data)))
    paths = list(_files(root))
    for done, path in enumerate(paths):
        checkpoint(done, len(paths), "Reading logs")
        name = path.name if path == root else str(path.relative_to(root))
        try:
            _read(LogFile(locate(path, "log"), args.date_field, reading.notes), name, reading)
        except (OSError, EOFError, zlib.error, RecursionError) as error:
            reading.bad_lines += 1
            reading.skip(f"{name}: the rest cannot be read ({type(error).__name__})")
    if not reading.files:
        raise InputError("log", f"{quote(root.name)} holds no log in a known format", KNOWN)
    result = _result(reading)
    _conclude(result, reading, args)
    days = sorted(reading.tally.days)
    evidence = Evidence(
        check="tool_log",
        verdict=result.verdict,
        status=result.status,
        reason=result.summary,
        basis=fingerprint(sorted(ref.sha256 for ref in current_work().files.values())),
        about=[str(root)],
        span=Span(start=str(days[0]), end=str(days[-1])) if days else None,
        data={"months": [*sorted({str(day)[:7] for day in days})]},
    )
    return result, evidence


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError("timezone", f"{quote(name)} is no time zone", "Give a name such as Asia/Shanghai.") from None


def _files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root

    def refuse(error: OSError) -> None:
        raise InputError("log", f"{quote(error.filename, 300)} cannot be read", "Check its permissions.")

    for folder, folders, names in os.walk(root, onerror=refuse) if root.is_dir() else ():
        folders[:] = sorted(name for name in folders if name not in (".git", ".venv", "node_modules"))
        for name in sorted(names):
            # Rotated logs end in a number or a date.
            is_a_log = LOG_SUFFIXES & {each.lower() for each in Path(name).suffixes} or name == "trading_memory.md"
            if is_a_log and not name.startswith("._") and (path := Path(folder, name)).is_file():
                yield path


def _read(file: LogFile, name: str, reading: _Reading) -> None:
    head = file.head()
    known = next((key for key, form in FORMATS.items() if form.recognises(file, head)), None)
    if known is None:
        # Settings and the like lie beside logs. Anything that could be a log counts as unread.
        if head and (file.path.suffix in (".jsonl", ".ndjson", ".gz") or "tool" in head.replace("\0", "").lower()):
            reading.unknown_files += 1
            reading.skip(f"{name}: no known format")
        return
    track(file.path, "log", role="context")
    reading.files += 1
    reading.formats.add(known)
    last_bad = None
    for each in FORMATS[known].calls(file):
        checkpoint()
        if not isinstance(each, Unread):
            reading.tally.add(each, name)
        elif each.line != last_bad:  # A very long line comes in pieces.
            last_bad = each.line
            reading.bad_lines += 1
            reading.skip(f"{name}:{each.line}: {each.reason}")


def _result(reading: _Reading) -> ToolLogResult:
    tally = reading.tally
    count, tools = tally.findings, tally.tools()
    return ToolLogResult(
        verdict="inconclusive",
        status="inconclusive",
        summary="",
        formats=sorted(reading.formats),
        n_files=reading.files,
        n_calls=sum(each.calls for each in tools),
        n_decision_dates=len(tally.days),
        first_decision=str(min(tally.days)) if tally.days else None,
        last_decision=str(max(tally.days)) if tally.days else None,
        n_items=sum(each.items for each in tools),
        n_late=count["late"],
        n_late_two_days=count["late_two_days"],
        n_on_time=count["on_time"] + count["same_day"],
        n_same_day=count["same_day"],
        n_scheduled=count["scheduled"],
        n_undated=count["undated"],
        n_period_only=count["period_only"],
        n_unclear=sum(count[each] for each in UNCLEAR),
        n_not_logged=count["not_logged"],
        n_without_decision_date=count["no_decision_date"],
        n_bad_lines=reading.bad_lines,
        late=tally.late(),
        doubts=tally.doubts,
        tools=tools,
        unread=reading.unread,
    )


def _obstacles(result: ToolLogResult, reading: _Reading) -> list[tuple[str, str]]:
    """What keeps the log from passing, each with the step that removes it."""
    count = reading.tally.findings
    stuck = [quote(each.tool) for each in result.tools if each.never_changes]
    found = [
        (
            count["undated"],
            say("Undated items"),
            say(
                "Make each tool return its items' publication dates. "
                "If one brings no outside data, name it in not_data."
            ),
        ),
        (
            count["period_only"],
            say("Period ends without a filing date"),
            say("Return the filing or release date, and cut on it."),
        ),
        (
            len(stuck),
            say("Tools whose reply never changes with the date"),
            say(
                "Make {stuck} answer for the decision's date, and not from today's data.", stuck=joined(", ", stuck[:5])
            ),
        ),
        (
            count["tells_of_later"],
            say("Items that tell of a later date"),
            say("Read the items under doubts. Recall a memory by the date of its outcome, not that of its decision."),
        ),
        (
            count["open_bar"],
            say("Bars that may not have closed by the decision"),
            say(
                "Serve only bars that have closed. If a bar's stamp is its end, or it is cut at the decision, "
                "give that time as close_time."
            ),
        ),
        (
            count["forward_field"],
            say("Rows with a forward return or price that was not yet known"),
            say(
                "Drop such fields, or blank them until their horizon has passed. "
                "Name a forecast as one: predicted_return."
            ),
        ),
        (
            count["revised_later"],
            say("Items updated after the decision"),
            say("Serve each item as it stood at the decision."),
        ),
        (
            count["close_call"],
            say("Items too close to the decision to order"),
            say("Pass timezone, or log full times with their zones, for decisions and for items."),
        ),
        (
            count["not_logged"],
            say("Results that were not logged"),
            say("Log every tool's result, and run the trader again."),
        ),
        (
            count["no_decision_date"],
            say("Calls with no decision date"),
            say("Log the simulated date of each call as as_of, or name its field in date_field."),
        ),
        (reading.bad_lines, say("Bad lines"), say("Repair the lines listed under unread, or run the trader again.")),
        (
            reading.unknown_files,
            say("Files in no known format"),
            sentences(say("Convert or move the files listed under unread."), KNOWN),
        ),
    ]
    return [(say("{name}: {number:,}.", name=name, number=number), step) for number, name, step in found if number]


def _conclude(result: ToolLogResult, reading: _Reading, args: ToolLogArgs) -> None:
    obstacles = _obstacles(result, reading)
    findings, result.next_steps = [each for each, _ in obstacles], [step for _, step in obstacles]
    if result.late:
        worst = result.late[0]
        result.verdict, result.status = "future_seen", "failed"
        opening = say(
            "The model was shown the future: {n_late:,} of {items} postdate their decision, "
            "{n_late_two_days:,} by two days or more. At worst, {tool} gave one of {item_date} to the "
            "decision of {as_of}.",
            n_late=result.n_late,
            items=counted(result.n_items, "item"),
            n_late_two_days=result.n_late_two_days,
            tool=quote(worst.tool),
            item_date=worst.item_date,
            as_of=worst.as_of,
        )
        step = say(
            "Make {tool} drop what postdates the decision ({place}), then run the trader again.",
            tool=quote(worst.tool),
            place=worst.place,
        )
        result.next_steps.insert(0, step)
    elif obstacles:
        opening = say("No item is dated after its decision, but the log cannot pass.")
    elif not result.n_on_time:
        opening = say("The log shows no dated item, so nothing was tested.")
        result.next_steps.append(say("Log every tool's result, and run the trader again."))
    else:
        result.verdict, result.status = "on_time", "passed"
        opening = say(
            "Every item is dated and on time: {n_items:,} in {calls}.",
            n_items=result.n_items,
            calls=counted(result.n_calls, "call"),
        )
    if stated := [quote(each.tool) for each in result.tools if each.tool in args.not_data]:
        findings.append(say("Stated to bring no outside data: {stated}.", stated=joined(", ", stated)))
    result.summary = sentences(opening, *findings)
    if result.n_same_day:
        result.caveats.append(
            say(
                "Items from the decision's own day: {n_same_day:,}. "
                "They are clean only if the order is filled after them, which that day's close may not be. "
                "Log the decision's time to test it.",
                n_same_day=result.n_same_day,
            )
        )
    result.caveats += [*sorted(reading.notes), BEYOND_DATES, UNTRUSTED]
