"""Counts over a whole log, in memory that does not grow with it."""

import heapq
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, tzinfo

from holdwater.servers.inputs.tool_logs.calls import ToolCall
from holdwater.servers.inputs.tool_logs.models import Shown, ToolShare
from holdwater.servers.inputs.tool_logs.roles import words
from holdwater.servers.inputs.tool_logs.spans import Reply
from holdwater.servers.inputs.tool_logs.stamps import WRITTEN, Stamp
from holdwater.servers.inputs.tool_logs.timing import place
from holdwater.shared.text import one_line

MOST_LATE_SHOWN, DOUBTS_OF_A_KIND = 200, 2
MOST_TOOLS, MOST_QUESTIONS = 200, 50_000
# A reply is stuck if it is the same on this many dates, or on two that are this far apart.
STUCK_DATES, STUCK_DAYS = 3, 28
# Filings and calendars rightly stand still for a quarter, and a late filer's for longer.
SLOW_STUCK_DAYS = 135
UNCLEAR = ("close_call", "revised_later", "tells_of_later", "open_bar", "forward_field")
_ORDER = re.compile(r"(buy|sell|(place|submit|execute|cancel|make) (order|trade))( stock| crypto| shares)?")
_OWN_STATE = re.compile(
    r"add|subtract|multiply|divide|calculat(e|or)|think"
    r"|(get )?(my |current )?(portfolio|positions?|cash|holdings|account)"
)


@dataclass(slots=True)
class _Question:
    """One tool's replies to one question, whatever the date."""

    reply: int
    days: set[date]
    is_slow: bool

    @property
    def is_stuck(self) -> bool:
        span = (max(self.days) - min(self.days)).days
        return span > SLOW_STUCK_DAYS if self.is_slow else span >= STUCK_DAYS or len(self.days) >= STUCK_DATES


@dataclass
class Tally:
    zone: tzinfo | None
    not_data: frozenset[str]
    shares: dict[str, ToolShare] = field(default_factory=dict)
    findings: Counter[str] = field(default_factory=Counter)
    days: set[date] = field(default_factory=set)
    doubts: list[Shown] = field(default_factory=list)
    _by_tool: Counter[tuple[str, str]] = field(default_factory=Counter)
    _late: list[tuple[int, int, Shown]] = field(default_factory=list)
    _questions: dict[tuple[str, int], _Question] = field(default_factory=dict)
    _only_reply: dict[str, _Question | None] = field(default_factory=dict)
    _changing: set[str] = field(default_factory=set)

    def add(self, call: ToolCall, file: str) -> None:
        share = self._share(call.tool)
        share.calls += 1
        if _ORDER.fullmatch(words(call.tool)):
            return  # An order is the decision, and its fill rightly comes later.
        if call.decision:
            self.days.add(call.decision.first)
        if call.items is None or call.decision is None:
            if not share.not_data:
                self._count(
                    share.tool, "not_logged" if call.items is None else "no_decision_date", call, file, "", None
                )
            return
        reply, is_slow, is_empty, files = 0, True, True, "filing" in call.tool.lower()
        whole = Reply(list(call.items), call.tool, call.arguments, call.decision, self.zone or call.zone)
        for item in whole.items:
            finding, stamp = place(item, call.decision, whole.zone)
            if stamp and finding in ("on_time", "same_day"):
                finding = whole.overrun(item, stamp) or finding
            if finding == "late" or not share.not_data:
                self._count(share.tool, finding, call, file, item.label, stamp)
            # A live figure stamped with the date asked for is still the same figure.
            is_echo = stamp is not None and stamp.first == call.decision.first and item.dates[0][0] == "echo"
            reply = hash((reply, item.text, item.figures, None if is_echo else stamp and stamp.text))
            is_slow &= finding == "scheduled" or any(role == "period" for role, _ in item.dates) or files
            is_empty = False
        if not is_empty and share.tool not in self._changing:
            day = call.decision.first
            self._compare(share.tool, call.arguments, day, _Question(reply, set(), is_slow))
            # A model words its query anew each day, so a tool's replies are also compared whatever was asked.
            if only := self._only_reply.setdefault(share.tool, _Question(reply, set(), is_slow)):
                only.days.add(day)
                self._only_reply[share.tool] = only if only.reply == reply else None

    def _share(self, tool: str) -> ToolShare:
        name = one_line(tool, 80)
        if name not in self.shares and len(self.shares) >= MOST_TOOLS:
            name = "(other tools)"
        if name not in self.shares:
            is_own = bool(_OWN_STATE.fullmatch(words(name)) or _ORDER.fullmatch(words(name)))
            self.shares[name] = ToolShare(tool=name, not_data=is_own or name in self.not_data)
        return self.shares[name]

    def _count(self, tool: str, finding: str, call: ToolCall, file: str, label: str, stamp: Stamp | None) -> None:
        self.findings[finding] += 1
        self._by_tool[tool, finding] += 1
        if finding in ("on_time", "same_day", "scheduled"):
            return
        days = (stamp.first - call.decision.last).days if stamp and call.decision else None
        if finding == "late":
            self.findings["late_two_days"] += (days or 0) >= 2
            if len(self._late) == MOST_LATE_SHOWN and (days or 0) <= self._late[0][0]:
                return
        elif self._by_tool[tool, finding] > DOUBTS_OF_A_KIND:
            return
        shown = Shown(
            finding=finding,
            tool=tool,
            arguments=None if call.arguments is None else one_line(str(call.arguments), 120),
            as_of=call.decision.text if call.decision else None,
            item_date=stamp.text if stamp else None,
            days_late=days if finding == "late" else None,
            item=one_line(label, 100),
            place=f"{file}:{call.line}",
        )
        if finding == "late":
            keep = heapq.heappushpop if len(self._late) == MOST_LATE_SHOWN else heapq.heappush
            keep(self._late, (days or 0, -self.findings["late"], shown))
        else:
            self.doubts.append(shown)

    def _compare(self, tool: str, arguments: object, day: date, new: _Question) -> None:
        key = (tool, hash(WRITTEN.sub("", str(arguments))))
        if key not in self._questions and len(self._questions) >= MOST_QUESTIONS:
            del self._questions[next(iter(self._questions))]
        question = self._questions.setdefault(key, new)
        if question.reply != new.reply and question.days - {day}:
            self._changing.add(tool)
        elif not (question.days and question.is_stuck):
            question.days.add(day)

    def late(self) -> list[Shown]:
        return [shown for *_, shown in sorted(self._late, reverse=True)]

    def tools(self) -> list[ToolShare]:
        """The worst first."""
        stuck = {tool for (tool, _), question in self._questions.items() if question.is_stuck} - self._changing
        stuck |= {tool for tool, only in self._only_reply.items() if only and only.is_stuck} - self._changing
        for name, share in self.shares.items():
            count = Counter({finding: n for (tool, finding), n in self._by_tool.items() if tool == name})
            share.late, share.scheduled, share.undated = count["late"], count["scheduled"], count["undated"]
            share.on_time, share.period_only = count["on_time"] + count["same_day"], count["period_only"]
            share.unclear, share.not_logged = sum(count[each] for each in UNCLEAR), count["not_logged"]
            share.items = count.total() - count["not_logged"] - count["no_decision_date"]
            share.late_share = share.late / share.items if share.items else None
            share.never_changes = name in stuck and not share.not_data
        return sorted(self.shares.values(), key=lambda share: (-share.late, share.on_time - share.items, share.tool))
