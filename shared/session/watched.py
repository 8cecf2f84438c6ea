"""The tries that holdwater saw being made, the seal, and the looks behind it."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.session import journal, store
from holdwater.shared.session.events import Counted, Sealed, Tried
from holdwater.shared.session.journal import Attempt, Daily, Seal
from holdwater.shared.session.log import Log

if TYPE_CHECKING:
    from holdwater.shared.series import Series

MOST_INPUTS = 40


def take_up(log: Log) -> Log:
    """Append what the project's journal holds and the log lacks. From then on the log alone counts."""
    seals, homes = journal.seals(log.folder), {log.folder, *store.homes_of(log.audit_id)}
    by_id = {each.id: each for folder in homes for each in journal.attempts(folder, log.audit_id)}
    runs = [replace(each, inputs=dict(islice(each.inputs.items(), MOST_INPUTS))) for _, each in sorted(by_id.items())]

    def unknown_runs() -> list[Attempt]:
        known = Watched(log).by_run
        # Another call may have taken up a later state of the run since the journal was read.
        return [
            each for each in runs if (held := known.get((each.id, each.at))) is None or _has_gone_on(held.run, each)
        ]

    def news() -> list[Tried | Sealed]:
        tried = [Tried(run=each, returns=digests.get(each.id)) for each in unknown_runs()]
        sealed = [
            Sealed(seal=each) for each in seals if not any(_is_the_same(each, event.seal) for event in log.of(Sealed))
        ]
        return sorted([*tried, *sealed], key=lambda each: each.run.id if isinstance(each, Tried) else each.seal.id)

    found = {each.id: journal.returns_of(each) for each in unknown_runs()}
    blobs = {number: as_series(returns).to_bytes() for number, returns in found.items() if returns}
    digests = {number: store.blob_digest(blob) for number, blob in blobs.items()}
    if news():
        store.append(log, news, blobs.values())
    if blobs and all(each.count.search != "climbed" for each in log.of(Counted)):
        _note_a_climb(log)
    return log


def _has_gone_on(held: Attempt, run: Attempt) -> bool:
    """Paths are left out, since the log's move with the project and the journal's do not."""
    return held.outcome == "started" and (run.outcome, run.version, run.saw_until, run.sealed_at, len(run.inputs)) != (
        held.outcome,
        held.version,
        held.saw_until,
        held.sealed_at,
        len(held.inputs),
    )


def _is_the_same(seal: Seal, held: Seal) -> bool:
    return (seal.start, seal.at) == (held.start, held.at) and (seal.is_carried or seal.id == held.id)


def _note_a_climb(log: Log) -> None:
    """It overrides anybody's word that the tries were a fixed list."""
    from holdwater.shared.session.climb import is_a_climb

    if is_a_climb(series := Watched(log).series()):
        count = TrialCount(count=len(series), provenance="seen", detail=say("distinct versions run"), search="climbed")
        store.append(log, lambda: [Counted(tool="run_backtest", count=count)])


def as_series(returns: Daily) -> Series:
    import numpy as np

    from holdwater.shared.series import Series

    return Series(np.array(list(returns.values())), np.array(list(returns), dtype="M8[D]"))


def last_day_seen(run: Attempt) -> str:
    """Empty if it saw no dated row. A run of which nothing is known saw all that there was by then."""
    return run.at[:10] if run.saw_until is None else run.saw_until


def saw_from(run: Attempt, start: str) -> bool:
    return not (run.sealed_at and run.sealed_at <= start) and last_day_seen(run) >= start


class Watched:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.by_run = {(event.run.id, event.run.at): event for event in log.of(Tried)}
        self.runs = list(self.by_run.values())

    @cached_property
    def _numbers(self) -> dict[tuple[int, str], int]:
        """Each run's try. A version is an id in one journal, and an audit that has travelled holds those of several."""
        started: dict[int, str] = {}
        known: dict[object, int] = {}
        numbers, count = {}, 0
        for event in self.runs:
            run = event.run
            started[run.id] = run.at
            names: list[object] = [(run.version, started.get(run.version))]
            if event.returns:  # The same try, made again in another copy of the project.
                names.append((run.script, run.cwd, *run.args, *sorted(run.inputs.items()), event.returns))
            number = next((known[name] for name in names if name in known), count + 1)
            numbers[run.id, run.at], count = number, max(count, number)
            for name in names:
                known.setdefault(name, number)
        return numbers

    @cached_property
    def tries(self) -> list[list[Tried]]:
        """The runs of each distinct version, in the order in which the versions were first run."""
        versions: dict[int, list[Tried]] = {}
        for event in self.runs:
            versions.setdefault(self.number_of(event.run), []).append(event)
        return list(versions.values())

    def number_of(self, run: Attempt) -> int:
        return self._numbers[run.id, run.at]

    def series(self) -> list[Series | None]:
        """Each try's returns as the search saw them, which leaves out what only the opened holdout showed."""
        from holdwater.shared.series import Series

        seen = [[each.returns for each in runs if each.run.door != "open_holdout"] for runs in self.tries]
        digests = [next(filter(None, reversed(each)), None) for each in seen]
        blobs = store.read_blobs(self.log.audit_id, set(filter(None, digests)))
        return [Series.from_bytes(blobs[each]) if each else None for each in digests]

    def counts(self) -> list[TrialCount]:
        """A floor, until the person has said how many other tries there were."""
        stated = (each.count.unwatched for each in self.log.of(Counted) if not self.log.retirement(each))
        if (unwatched := max((each for each in stated if each is not None), default=None)) is not None:
            return [self.count_with(unwatched)]
        observed = len(self.tries)
        return (
            [TrialCount(count=observed, provenance="observed", detail=say("distinct versions run"))] if observed else []
        )

    def count_with(self, unwatched: int) -> TrialCount:
        detail = say("{n:,} observed, {unwatched:,} more stated", n=len(self.tries), unwatched=unwatched)
        count = max(len(self.tries) + unwatched, 1)
        return TrialCount(count=count, provenance="watched", detail=detail, unwatched=unwatched)

    @property
    def seal(self) -> Sealed | None:
        """The latest one that was set, even if it was lifted: what was run since then is a look."""
        return next((each for each in reversed(self.log.of(Sealed)) if each.seal.start), None)

    @cached_property
    def looks(self) -> list[Attempt]:
        """The runs that saw sealed rows."""
        start = self.seal and self.seal.seal.start
        return [each.run for each in self.runs if start and saw_from(each.run, start)]

    @cached_property
    def looks_charged(self) -> int:
        """Looking again at the same version shows nothing new. An audited series that reaches the seal is a look."""
        if self.seal is None or (start := self.seal.seal.start) is None:
            return 0
        audited = {
            entry.family or entry.evidence.basis
            for check, entries in self.log.entries.items()
            for entry in entries
            if check in ("returns", "trades") and entry.evidence.span and entry.evidence.span.end >= start
        }
        # Such a series may well be the output of a plain run that is counted already.
        plain = {self.number_of(each) for each in self.looks if each.door != "open_holdout"}
        return len({self.number_of(each) for each in self.looks}) + max(len(audited) - len(plain), 0)
