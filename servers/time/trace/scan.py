"""One pass over a session's events, handing each to the counters and the watch."""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

from holdwater.servers.time.trace.deferred import Deferred
from holdwater.servers.time.trace.events import Event
from holdwater.servers.time.trace.floor import Floor
from holdwater.servers.time.trace.gaps import Gaps
from holdwater.servers.time.trace.holdout import Watch
from holdwater.servers.time.trace.shell import MOST_PARTS
from holdwater.servers.time.trace.steps import Moment, OnOutput, Step
from holdwater.servers.time.trace.transcript import Thread, read_events
from holdwater.servers.time.trace.units import Units, sharpes_in
from holdwater.shared.json_lines import BadLine
from holdwater.shared.schemas.base import Model

MOST_OPEN_CALLS = 2_000
MOST_IDS = 200_000
MOST_BAD_LINES_LISTED = 10
REPLAY_SECONDS = 2
_QUESTIONS = ("askuserquestion", "request_user_input")


class Unread(Model):
    file: str
    line: int
    reason: str


@dataclass(slots=True)
class _OpenCall:
    """What is kept of a call until its output comes."""

    is_skipped: bool = False
    shows_a_run: bool = True
    is_question: bool = False
    on_output: list[OnOutput] = field(default_factory=list)
    # For a run: those that also want what it prints later.
    later: list[OnOutput] | None = None

    def close(self, output: Event | None) -> None:
        for each in self.on_output:
            each(output)


@dataclass
class Scan:
    """`seen` counts the events between `since` and `until`, by kind."""

    units: Units
    watch: Watch
    gaps: Gaps
    since: float | None = None
    until: float | None = None
    floor: Floor = field(default_factory=Floor)
    seen: Counter[str] = field(default_factory=Counter)
    outside: int = 0
    delegated: int = 0
    bad_lines: int = 0
    unread: list[Unread] = field(default_factory=list)
    undated_files: int = 0
    first_time: float | None = None
    last_time: float | None = None
    _order: int = 0
    _open: OrderedDict[str, _OpenCall] = field(default_factory=OrderedDict)
    _deferred: Deferred = field(default_factory=Deferred)
    # The file of each call and message so far.
    _earlier: dict[int, str] = field(default_factory=dict)
    _has_forks: bool = False

    def read(self, threads: Sequence[Thread]) -> None:
        done, total = 0, sum(thread.size for thread in threads)
        self._has_forks = any(thread.is_fork for thread in threads)
        for thread in threads:
            self._read_thread(thread, done, total)
            done += thread.size
        self.watch.finish()

    def _read_thread(self, thread: Thread, done: int, total: int) -> None:
        self.gaps.new_thread()
        clock: float | None = None
        began: float | None = None
        last_bad, has_undated_call = 0, False
        for event in read_events(thread, done, total):
            if isinstance(event, tuple):
                self._bad_line(thread, *event, is_new=event[0] != last_bad)
                last_bad = event[0]
                continue
            clock = clock if event.time is None else event.time
            began = began or clock
            has_undated_call |= clock is None and event.kind == "call"
            self._order += MOST_PARTS + 2
            step = Step(event, thread.name, Moment(clock or 0.0, self._order), self._is_in_window(clock))
            if event.kind == "call":
                self._call(step, thread)
            elif event.kind == "output":
                self._output(step, thread)
            elif event.kind == "human" and self._is_repeat(event, thread, (clock or 0) - (began or 0) < REPLAY_SECONDS):
                continue
            else:
                self._count(step)
                self.watch.text(event.text)
                if event.kind == "human":
                    self.gaps.human()
        while self._open:
            self._open.popitem(last=False)[1].close(None)
        self.undated_files += has_undated_call

    def _is_in_window(self, time: float | None) -> bool:
        if time is None:
            return True
        return (self.since is None or time >= self.since) and (self.until is None or time <= self.until)

    def _count(self, step: Step) -> None:
        if not step.in_window:
            self.outside += 1
            return
        self.seen[step.event.kind] += 1
        if (time := step.event.time) is not None:
            self.first_time = time if self.first_time is None else min(self.first_time, time)
            self.last_time = time if self.last_time is None else max(self.last_time, time)

    def _bad_line(self, thread: Thread, number: int, bad: BadLine, is_new: bool) -> None:
        self.watch.bad_line(bad)
        self.bad_lines += is_new
        if is_new and len(self.unread) < MOST_BAD_LINES_LISTED:
            self.unread.append(Unread(file=thread.name, line=number, reason=bad.reason))

    def _call(self, step: Step, thread: Thread) -> None:
        event = step.event
        waiting = self._deferred.collected_by(step)
        step.collects_a_run = waiting is not None
        opened = _OpenCall(
            step.is_own or self._is_repeat(event, thread), step.shows_a_run, event.tool.lower() in _QUESTIONS
        )
        if not opened.is_skipped:
            self._count(step)
            self.delegated += event.role == "delegate"
            opens_holdout, on_touch, on_score = self.watch.call(step)
            readers = [on_score] if on_score else []
            if step.in_window:
                self.gaps.call(step)
                is_trial = self.units.call(step, thread.is_subagent)
                if not opens_holdout:  # The final test is no new variant.
                    readers += filter(None, [self.floor.call(step, is_trial)])
            opened.on_output += [*filter(None, [on_touch]), *readers, *(waiting or ())]
            opened.later = readers if step.runs else waiting
            self._deferred.sent_to_files(step, readers)
        if replaced := self._open.pop(event.id, None):
            replaced.close(None)
        self._open[event.id] = opened
        if len(self._open) > MOST_OPEN_CALLS:
            self._open.popitem(last=False)[1].close(None)

    def _is_repeat(self, event: Event, thread: Thread, in_replay: bool = True) -> bool:
        """A resumed or forked session copies the earlier one's lines into its own file."""
        if event.time is None or (event.kind == "call" and not event.id):
            return False
        key = hash((event.id, event.text, event.time))
        timeless = hash((event.id, event.text))
        if key in self._earlier and (event.id or self._earlier[key] != thread.name):
            return True
        if thread.is_fork and in_replay and self._earlier.get(timeless, thread.name) != thread.name:
            return True
        if len(self._earlier) < MOST_IDS:
            self._earlier[key] = thread.name
            if self._has_forks:
                self._earlier.setdefault(timeless, thread.name)
        return False

    def _output(self, step: Step, thread: Thread) -> None:
        event = step.event
        opened = self._open.pop(event.id, None)
        if opened is None:  # Without an id, an output belongs to the latest call.
            opened = self._open.popitem()[1] if self._open and not event.id else _OpenCall()
        if opened.is_skipped:
            return
        self._count(step)
        opened.close(event)
        if opened.later is not None:
            self._deferred.announced(event, opened.later)
        self.watch.text(event.text)
        if opened.is_question and not event.failed:
            self.gaps.human()
        elif step.in_window:
            sharpes = [match[1] for match in sharpes_in(event.text)] if opened.shows_a_run else []
            self.units.output(step, sharpes, thread.is_subagent)
            self.gaps.output(step, sharpes)
