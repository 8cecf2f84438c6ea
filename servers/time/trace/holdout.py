"""Watching calls for the seal and the holdout. Naming them is not writing the one, or opening the other."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePosixPath

from holdwater.servers.time.trace.events import Event, iso
from holdwater.servers.time.trace.ledger import Call, Ledger, Mark, SealKind, Touch
from holdwater.servers.time.trace.patterns import Pattern
from holdwater.servers.time.trace.shell import Part, opens
from holdwater.servers.time.trace.steps import Moment, OnOutput, Step
from holdwater.servers.time.trace.units import line_around, sharpes_in
from holdwater.servers.time.trace.wildcards import Names, wildcards_in, wildcards_in_code
from holdwater.shared.i18n import say
from holdwater.shared.json_lines import NOT_JSON, BadLine
from holdwater.shared.text import one_line, quote
from holdwater.shared.work import checkpoint

MOST_SCRIPTS = 200
MOST_WILDCARD_CALLS = 5_000
RETURNED_CHARACTERS = 300
_RECORDING = ("git", "echo", "printf", "touch", "chmod", "sha256sum", "sha1sum", "shasum", "md5sum")
_COMMENT = re.compile(r"^[ \t+]*+(?:#|//).*$", re.MULTILINE)
_PERFORMANCE = re.compile(
    r"(?:sharpe|return|pnl|profit|cagr|drawdown|accuracy|auc|\bic\b)[^\n]{0,30}?[0-9]\.[0-9]", re.IGNORECASE
)
_SCORE = re.compile(
    r"(?i)(?:sharpe|sortino|return|pnl|profit|cagr|drawdown|accuracy|auc|score|\b(?:ic|ir|r2|rmse|mse|loss))"
    r"[^\n\d-]{0,30}(-?[0-9]+\.[0-9]+)"
)
_CALL = re.compile(r'"type": ?"(?:tool_use|function_call|custom_tool_call|call)"')
_REFUSED = re.compile(r"permission|denied|rejected|want to proceed", re.IGNORECASE)


class Watch:
    """`whole` ignores since and until, so that narrowing them cannot hide a touch."""

    def __init__(self, seal: str | None, holdout: str | None) -> None:
        self.seal = None if seal is None else Pattern(seal, "seal")
        self.holdout = None if holdout is None else Pattern(holdout, "holdout")
        self.windowed, self.whole = Ledger(), Ledger()
        self.is_named = False
        self.unread_lines = 0
        # Code files that name the holdout, and when each was written.
        self.scripts: dict[str, Moment] = {}
        self._names = None if self.holdout is None else Names(self.holdout)
        self._scripts_wildcards: dict[str, set[str]] = {}
        # What to record if one of a call's wildcards turns out to fit the holdout.
        self._if_matched: list[tuple[set[str], Callable[[str], None]]] = []
        self._edits = 0

    def text(self, text: str) -> None:
        """Any mention shows that the pattern is spelt right, unless it is this tool's call being discussed."""
        if self.holdout and self._names and self.holdout.search(text) and "trace_audit" not in text:
            self.is_named = True
            self._names.learn(text)

    def finish(self) -> None:
        matched = cache(self._names.matched_by) if self._names else bool
        for wildcards, record in self._if_matched:
            checkpoint()
            if found := next(filter(matched, sorted(wildcards)), None):
                record(found)

    def bad_line(self, bad: BadLine) -> None:
        """A line that was not read is still searched. A call that was cut short may have lost the very name."""
        text = bad.raw.decode("latin-1" if len(bad.raw) > 1 << 20 else "utf-8", "replace")  # One byte a character.
        is_cut_call = bad.reason == NOT_JSON and text.endswith("\n") and bool(_CALL.search(text))
        self.unread_lines += is_cut_call or any(each.search(text) for each in (self.seal, self.holdout) if each)

    def call(self, step: Step) -> tuple[bool, OnOutput | None, OnOutput | None]:
        """Whether the call opens the holdout, what to do with its output, and for a run, with all that it prints."""
        if self.holdout is None and self.seal is None:
            return False, None, None
        self._edits += bool(step.code_written)
        opening = self._opening(step)
        doubt = None if opening else self._doubt(step)
        wildcards = set() if opening or doubt or not self.holdout else self._wildcards(step)
        seals = list(self._seals(step, opening))
        if not (opening or doubt or seals or wildcards or (self.holdout and step.shows_a_run)):
            return False, None, None
        # Only these are kept until the output comes: the call itself may be huge.
        file, line, time, action = step.file, step.event.line, step.event.time, step.event.action[:1000]
        moment, shows_a_run, parts = step.moment, step.shows_a_run, len(step.parts)
        ledgers = (self.whole, self.windowed) if step.in_window else (self.whole,)

        def described() -> Call:
            return Call(file=file, line=line, time=iso(time), call=one_line(action, 200))

        def on_output(output: Event | None) -> None:
            failed = output is not None and output.failed
            # One command of several can fail after the others have run.
            if not (output and failed) or (parts > 1 and not _REFUSED.search(output.text[:300])):
                for kind, index in seals:
                    for ledger in ledgers:
                        ledger.seal(kind, Mark(moment.at_part(index), described()))
            reported = self._reported(output.text) if output and shows_a_run and not opening else None
            why = (
                say("It names the holdout.")
                if opening
                else say("Its output reports on the holdout.")
                if reported
                else doubt
            )
            if not (why or wildcards):
                return
            returned = None if output is None else one_line((reported or output.text)[:2000], RETURNED_CHARACTERS)

            def touched(why: str) -> None:
                touch = Touch(**dict(described()), certain=bool(opening), why=why, returned=returned, failed=failed)
                for ledger in ledgers:
                    ledger.touch(moment.at_part(min(opening, default=parts)), touch)

            if why:
                touched(why)
            else:
                self._defer(
                    wildcards,
                    lambda found: touched(say("Its wildcard {found} may match the holdout.", found=quote(found))),
                )

        on_score = self._scorer(step, ledgers, bool(opening or doubt), wildcards) if step.runs else None
        return bool(opening), on_output, on_score

    def _scorer(self, step: Step, ledgers: tuple[Ledger, ...], is_named: bool, wildcards: set[str]) -> OnOutput:
        """A run scores the holdout if it prints a result from it. The same result again tells nothing new."""
        version, is_backtest, is_done = hash((*step.runs, self._edits)), bool(step.backtests), False

        def on_output(output: Event | None) -> None:
            nonlocal is_done
            text = "" if output is None else output.text
            if is_done or (output and output.failed) or (not (is_named or wildcards) and not self._reported(text)):
                return
            shown = text if is_named or wildcards else self._reported(text) or ""
            figure = next(iter(sharpes_in(shown)), None) or _SCORE.search(shown)
            if figure is None and not (is_backtest and output is None):
                return
            is_done, result = True, hash(float(figure[1].replace("−", "-"))) if figure else version

            def scored(_: str = "") -> None:
                for ledger in ledgers:
                    ledger.score(result, version)

            if wildcards and not self._reported(text):
                self._defer(wildcards, scored)
            else:
                scored()

        return on_output

    def _defer(self, wildcards: set[str], record: Callable[[str], None]) -> None:
        if len(self._if_matched) < MOST_WILDCARD_CALLS:
            self._if_matched.append((wildcards, record))
        elif self._names and (found := next(filter(self._names.matched_by, sorted(wildcards)), None)):
            record(found)

    def _wildcards(self, step: Step) -> set[str]:
        """The call's own, and those in the code of a script that it runs."""
        found = wildcards_in(step)
        for path, content in step.code_written:
            name = PurePosixPath(path.replace("\\", "/")).name
            earlier = self._scripts_wildcards.pop(name, set())
            own = wildcards_in_code(_COMMENT.sub("", content)) | (set() if step.event.tool == "Write" else earlier)
            if own and len(self._scripts_wildcards) < MOST_SCRIPTS:
                self._scripts_wildcards[name] = own
        for command in step.runs if self._scripts_wildcards else ():
            found.update(*(self._scripts_wildcards.get(word, ()) for word in _words(command)))
        return found

    def _opening(self, step: Step) -> list[int]:
        """The parts of this call that open the holdout."""
        event, holdout = step.event, self.holdout
        if holdout is None:
            return []
        is_named = bool(holdout.search(event.whole))
        if is_named and self._names:
            self._names.learn(event.whole)
        elif holdout.search_raw(event):
            self.is_named = True
            shows = event.role in ("read", "other") or any(part.effect != "name" for part in step.parts)
            return [0] if shows else []
        self.is_named |= is_named
        for path, content in step.code_written:
            name = PurePosixPath(path.replace("\\", "/")).name
            if is_named and holdout.search(_COMMENT.sub("", content)):
                if len(self.scripts) < MOST_SCRIPTS:
                    self.scripts.setdefault(name, step.moment)
            elif event.tool == "Write":
                self.scripts.pop(name, None)
        if not is_named or event.role not in ("shell", "read", "other"):
            return []
        if event.role != "shell":
            return [0] if holdout.search(event.action) else []
        feeds_another = "xargs" in event.text
        found = [
            index
            for index, part in enumerate(step.parts)
            if (part.effect != "name" or feeds_another) and holdout.search(opens(part))
        ]
        return found or ([0] if _spans_parts(holdout, step) else [])

    def _doubt(self, step: Step) -> str | None:
        for name, written in self.scripts.items():
            module = name.removesuffix(".py")
            if written <= step.moment and any(
                name in words or ("-m" in words and module in words) for words in map(_words, step.runs)
            ):
                return say("It runs {name}, whose code names the holdout.", name=one_line(name, 60))
        if self.holdout and any(part.program == "mv" and self.holdout.search(part.text) for part in step.parts):
            return say("It moves the holdout, which may then have been opened under another name.")
        return None

    def _reported(self, output: str) -> str | None:
        """A line that gives a performance figure beside the holdout's name."""
        searched = ""
        for match in self.holdout.matches(output) if self.holdout else ():
            line = line_around(output, *match.span())
            if line != searched and "." in line and _PERFORMANCE.search(line):
                return line
            searched = line
        return None

    def _seals(self, step: Step, opening: list[int]) -> Iterator[tuple[SealKind, int]]:
        event, seal = step.event, self.seal
        if seal is None:
            return
        if not seal.search(event.whole):
            if event.role not in ("read", "talk", "delegate") and seal.search_raw(event):
                writes = event.role == "write" or any(part.written for part in step.parts)
                if writes or not step.parts or any(part.effect != "read" for part in step.parts):
                    yield "write" if writes else "use" if opening else "record", 0
            return
        if event.role == "write":
            yield "write" if seal.search(event.action) else "content", 0
        elif event.role == "other":
            yield "use" if opening else "change", 0
        elif event.role == "shell":
            for index, part in enumerate(step.parts):
                if kind := _seal_kind(seal, part, index in opening):
                    yield kind, index
            if _spans_parts(seal, step):
                yield "record", 0
        elif event.tool.lower() == "exitplanmode":
            yield "record", 0


def _words(command: str) -> list[str]:
    return re.split(r"""[\s/\\'"=]+""", command[:4000])


def _spans_parts(pattern: Pattern, step: Step) -> bool:
    """The pattern matches the whole command line, but no one command in it."""
    if "holdwater" in step.event.text:
        return False
    return not any(pattern.search(part.text) or pattern.search(part.document) for part in step.parts)


def _seal_kind(seal: Pattern, part: Part, opens_holdout: bool) -> SealKind | None:
    if any(map(seal.search, part.written)):
        return "write"
    if not seal.search(part.acts_on):
        return "content" if part.written and seal.search(part.document) else None
    if opens_holdout:
        return "use"
    is_inline_code = part.effect == "run" and (bool(part.document) or " -c " in part.text)
    if part.effect == "other" or is_inline_code or part.program in ("mv", "rm"):
        return "change"
    if part.effect == "run" or (part.effect == "name" and (part.program in _RECORDING or part.written)):
        return "record"
    return None
