"""In code with no profit and loss, what is handed on is the sink.

Whether a later value is a label or a leak is told from how it was computed. Where that leaves a tie, the names of its
columns and variables break it. The function's own name never does.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.columns import is_market_source, role_of
from holdwater.servers.code.analyser.domain.facts import Audience, Facts, Output
from holdwater.servers.code.analyser.domain.flow import is_series
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Tag, Weight
from holdwater.servers.code.analyser.domain.kinds import Change, Outcome, Price
from holdwater.servers.code.analyser.domain.linear import ROW, ZERO
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.domain.timing import BAR, VOLUME, Cause, Mark, Read
from holdwater.servers.code.analyser.domain.values import Data, Trait
from holdwater.servers.code.analyser.operations.learning import is_market_data
from holdwater.servers.code.analyser.operations.storing import flattened
from holdwater.servers.code.analyser.sinks import certainty
from holdwater.servers.code.analyser.sinks.leak import Doubt, Guess, Leak

# With nothing to say that a value is an indicator, a longer chain is more likely to be misread than to be a leak.
MAX_UNNAMED_STEPS = 6
LEADS = (Hazard.NEGATIVE_SHIFT, Hazard.LATER_INDEX, Hazard.TWO_SIDED, Hazard.FORWARD_JOIN, Hazard.SLOW_BAR)


def _assigned_names(read: Read) -> list[str]:
    """The names that the value was given on its way here, last first."""
    names, step = [], read.trail
    while step is not None:
        node = step.site.node
        if isinstance(node, ast.Name | ast.Attribute):
            names.append(wording.names_in(node).split()[0])
        elif isinstance(node, ast.Subscript):
            key = node.slice.elts[-1] if isinstance(node.slice, ast.Tuple) else node.slice
            names.append(wording.names_in(key if isinstance(key, ast.Constant | ast.JoinedStr) else node))
        step = step.before
    return names


@dataclass
class _Seen:
    """One read of one output."""

    output: Output
    read: Read
    cause: Cause
    source: Source

    @cached_property
    def names(self) -> list[str]:
        """What the output is called, then the variables that it passed through."""
        return [name for name in (self.output.name, *_assigned_names(self.read)) if name]

    @property
    def own_name(self) -> str:
        return self.names[0] if self.names else ""

    @property
    def decides(self) -> bool:
        return bool(self.output.data.flags & Trait.SIGNAL) and wording.is_decision(self.own_name)

    @property
    def is_bare_signal(self) -> bool:
        """The function's whole result is a test, a sign, a rank or a forecast."""
        return bool(self.output.data.flags & Trait.SIGNAL) and not self.output.name and self.output.is_alone

    @property
    def is_named_to_trade(self) -> bool:
        return any(wording.is_decision(name) or wording.is_indicator(name) for name in self.names[:2])

    @property
    def is_meant_to_trade(self) -> bool:
        return self.is_named_to_trade or self.is_bare_signal

    @property
    def is_a_summary(self) -> bool:
        """A figure in a table that was built group by group, or pass by pass."""
        data = self.output.data
        is_built = (data.rows and data.rows.floating) or any(read.tag == Tag.OF_A_PERIOD for read in data.reads)
        return is_built and wording.is_summary(self.output.name)

    @property
    def outlives_its_tally(self) -> bool:
        """Buckets that rows were counted by are also handed on to be traded."""
        return self.decides or (self.is_named_to_trade and not self.output.is_left_behind)

    @property
    def is_priced(self) -> bool:
        return any(each.source in (BAR, VOLUME) for each in self.output.data.reads)

    @property
    def is_named_as_outcome(self) -> bool:
        if not any(read.leads and read.hazard in LEADS for read in self.output.data.reads):
            return any(map(wording.is_label, self.names[:2]))  # `realised`, `exit` or `next` can name an input too.
        if wording.is_outcome(self.output.name) or any(map(wording.is_outcome, _assigned_names(self.read)[:1])):
            return True
        return any(map(wording.is_outcome, self.names)) and not wording.is_decision(self.own_name)

    @property
    def is_made_like_an_outcome(self) -> bool:
        data, read = self.output.data, self.read
        kind = data.kind
        if read.hazard not in (Hazard.NEGATIVE_SHIFT, Hazard.LATER_INDEX):
            next_price = read.hazard == Hazard.FORWARD_JOIN and isinstance(kind, Price) and read.source == BAR
            return next_price or (isinstance(kind, Change) and (kind.earned or read.hazard == Hazard.SLOW_BAR))
        if self.output.now is not None and self.is_bare_signal:
            return False  # A yes or no about one bar.
        if isinstance(kind, Change) and kind.sign < 0 and not kind.earned and data.rows and not self.output.name:
            return False  # The price less a later one is a detrended price. A return is the other way round.
        if isinstance(kind, Change) or (isinstance(kind, Price) and wording.is_decision(self.own_name)):
            return not any(map(wording.is_line, self.names[:2]))  # a return, or the price of a fill
        prices = (each for each in data.reads if each.per_row and each.source in (BAR, VOLUME, read.source))
        if all(each.leads for each in prices) and not data.flags & Trait.SIGNAL:
            return not any(map(wording.is_line, self.names))
        if not isinstance(kind, Outcome) or wording.is_decision(self.own_name):
            return False
        start = kind.of.start
        return data.rows is None or start is None or (start - ROW).sign() in (0, 1) or kind.of.earned


def _lead_severity(seen: _Seen) -> Severity | None:
    """Each row reads some later rows."""
    hazard, data = seen.cause.hazard, seen.output.data
    is_market = seen.is_priced or hazard == Hazard.UNPUBLISHED or seen.source.is_about_markets
    if not seen.read.leads or not is_market or (data.rows and data.rows.backwards and data.rows.flipped):
        return None  # Rows that are turned round and left so most likely came newest first.
    if seen.cause.weak:
        return Severity.MEDIUM if seen.is_meant_to_trade and seen.cause.tag != Tag.LEADING else Severity.POSSIBLE
    if seen.decides:
        return Severity.HIGH
    if seen.cause.tag == Tag.OF_A_PERIOD and not seen.is_meant_to_trade:
        return Severity.POSSIBLE
    if hazard == Hazard.LATER_INDEX and not seen.is_meant_to_trade:
        return Severity.POSSIBLE  # Most loops that look at later bars are working out how a trade ended.
    is_plain = seen.is_priced or seen.is_meant_to_trade or hazard != Hazard.BACKFILL
    return Severity.MEDIUM if is_plain else Severity.POSSIBLE


def _whole_sample_severity(seen: _Seen) -> Severity | None:
    """Every row reads the end of the sample."""
    cause, data = seen.cause, seen.output.data
    if seen.read.at.share < 1 or cause.tag in (Tag.WRAP, Tag.FINAL, Tag.UNTIMED) or data.flags & Trait.SCORE:
        return None
    if data.rows is None or (data.rows.backwards and data.rows.flipped):
        return None
    is_market = is_market_data(seen.source, data)
    if cause.hazard == Hazard.TWO_SIDED:
        return Severity.MEDIUM if seen.is_priced or (seen.is_meant_to_trade and is_market) else None
    if not is_series(data) or not is_market or not any(each.per_row for each in data.reads):
        return None
    if data.rows.lo.share >= 1 or (cause.tag == Tag.LAST_ROW and not seen.is_meant_to_trade):
        return None  # Only the latest rows, for which the whole sample is the past.
    if cause.tag == Tag.TOTAL or cause.weak:
        return Severity.POSSIBLE
    of_prices = seen.is_priced and cause.hazard == Hazard.STATISTIC and not isinstance(data.kind, Change)
    is_plain = seen.is_meant_to_trade or (of_prices and len(seen.names) <= MAX_UNNAMED_STEPS)
    return Severity.MEDIUM if is_plain else Severity.POSSIBLE


def _is_plain(seen: _Seen) -> bool:
    """Later prices are read in so many words, a few lines from the signal that is handed back."""
    is_near = seen.output.audience != Audience.INNER and certainty.length_of(seen.read) <= certainty.PLAIN_CHAIN
    return is_near and seen.read.source in (BAR, VOLUME) and certainty.is_stated(seen.read)


def _guess(seen: _Seen) -> Guess | None:
    """With no profit in sight, what is handed on has to be known for a value of each bar."""
    output, read, cause = seen.output, seen.read, seen.cause
    if output.audience == Audience.ENGINE:
        return None
    if cause.site.file != output.root.file:
        return Guess.USE  # It is judged in its own file too, by what is handed on there.
    if output.audience == Audience.INNER and not is_market_source(read.source):
        return Guess.USE
    if cause.tag == Tag.REVERSED:
        return Guess.ROW_ORDER
    if guess := certainty.of_cause(read):
        return guess
    return (
        _guess_of_a_lead(seen)
        if read.per_row and cause.hazard in (*LEADS, Hazard.BACKFILL, Hazard.UNPUBLISHED)
        else _guess_of_a_figure(seen)
    )


def _guess_of_a_lead(seen: _Seen) -> Guess | None:
    cause, read, data = seen.cause, seen.read, seen.output.data
    is_inner, is_a_test = seen.output.audience == Audience.INNER, bool(data.flags & Trait.SIGNAL)
    is_told = seen.is_named_to_trade or (cause.hazard == Hazard.NEGATIVE_SHIFT and is_a_test)
    if not is_market_source(read.source) and (cause.hazard == Hazard.LATER_INDEX or not is_told):
        return Guess.TIME_AXIS
    if cause.weak and (is_inner or cause.hazard != Hazard.BACKFILL):
        return Guess.USE
    if cause.hazard == Hazard.NEGATIVE_SHIFT:
        is_a_label = isinstance(data.kind, Outcome) and seen.output.audience == Audience.READER
        # A later price by itself, or taken from the present one, is a line. An outcome is the other way round.
        is_a_line = isinstance(data.kind, Price) or (isinstance(data.kind, Change) and data.kind.sign < 0)
        is_an_indicator = is_told or is_a_line or any(map(wording.is_line, seen.names))
        return Guess.OUTCOME if is_a_label or read.marks & Mark.LEDGER or not is_an_indicator else None
    if cause.hazard == Hazard.UNPUBLISHED and (is_inner or not (seen.is_priced or is_told)):
        return Guess.USE  # Accounts are joined to each other by period, and are early only beside prices.
    is_a_rule = seen.decides and not read.marks & Mark.STATE
    if cause.tag == Tag.OF_A_PERIOD and data.rows is not None and data.rows.floating and not is_a_rule:
        return Guess.USE  # one record for each period
    if cause.hazard == Hazard.SLOW_BAR:  # Making bars out of ticks is no leak until they are read too early.
        is_carried = seen.output.name or data.flags & (Trait.FILLED | Trait.GAPPY)
        is_used = seen.is_meant_to_trade or (is_carried and role_of(seen.output.name) is None)
        return None if is_used and read.source in (BAR, VOLUME) else Guess.USE
    if cause.hazard == Hazard.LATER_INDEX:
        is_stored = seen.decides and not isinstance(cause.site.node, ast.Call)
        is_known = certainty.is_written_out(cause) or (is_stored and certainty.length_of(read) <= certainty.PLAIN_CHAIN)
        return Guess.ORDER_OF_EVENTS if not is_known else Guess.USE if is_inner else None
    return None


def _is_a_position(cause: Cause) -> bool:
    """The number of a row, which more often marks where a warm-up ends than decides anything."""
    node = cause.site.node
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("argmin", "argmax")


def _is_one_bars_answer(seen: _Seen) -> bool:
    """A figure of the last rows meets an argument that may be the present bar, and not the table that it came from."""
    data, cause = seen.output.data, seen.cause
    if not (cause.is_of_last_rows and data.flags & Trait.OPAQUE and data.rows):
        return False
    origin = data.rows.origin
    return bool(seen.read.marks & Mark.STATE) or cause.origin not in ("", origin) or wording.is_one_bar(origin)


def _guess_of_a_figure(seen: _Seen) -> Guess | None:
    """A table of names has means and ranks too, and so has a report."""
    data, read = seen.output.data, seen.read
    if not any(each.per_row and each.source == read.source and not each.cause for each in data.reads):
        return Guess.USE  # The figure does not meet the rows that it was taken from.
    if certainty.is_partly_unknown(data.reads) and certainty.length_of(read) > certainty.SHORT_CHAIN:
        return Guess.USE
    if _is_one_bars_answer(seen):
        return Guess.USE
    if data.flags & Trait.DRAWN and not seen.decides:
        return Guess.USE  # Made-up prices are scaled to fit.
    is_own = seen.output.root.holds(seen.cause.site)
    is_a_series = data.flags & (Trait.TIMED | Trait.ARRAY) or seen.decides or seen.cause.hazard != Hazard.STATISTIC
    if not (is_a_series or (seen.is_meant_to_trade and seen.cause.is_along_time)) or _is_a_position(seen.cause):
        return Guess.USE  # It may be one figure, about the last row.
    if not (is_own or wording.is_decision(seen.own_name) or wording.is_indicator(seen.own_name)):
        return Guess.USE  # A helper's figure ends up in something that is not called a signal or an indicator.
    is_ordered = seen.cause.is_along_time or bool(data.flags & Trait.ORDERED)
    if read.source not in (BAR, VOLUME):
        is_ordered |= seen.cause.hazard == Hazard.TWO_SIDED and role_of(read.source.rpartition(".")[2]) is not None
        is_ordered &= is_own or seen.is_priced or certainty.length_of(read) <= certainty.PLAIN_CHAIN
        return None if is_ordered and not certainty.is_partly_unknown(data.reads) else Guess.TIME_AXIS
    is_as_given = data.rows is not None and not (data.rows.ranked or data.rows.floating)
    is_plain = is_own and certainty.length_of(read) <= certainty.PLAIN_CHAIN
    is_meant = seen.decides or (seen.is_meant_to_trade and data.flags & Trait.SIGNAL)
    return None if is_ordered or (is_as_given and (is_plain or is_meant)) else Guess.TIME_AXIS


def _on_its_row(output: Output, read: Read) -> Read | None:
    """The read as one row of the output has it. None if the output has no rows in time."""
    data, now = output.data, output.now
    if data.rows is None:
        is_bars_answer = now is not None and data.flags & Trait.SIGNAL and read.at.cursors() == now.cursors()
        return read.moved(read.at - now + ROW) if now is not None and is_bars_answer else None
    if data.rows.floating and read.hazard in (Hazard.LATER_INDEX, Hazard.STATISTIC):
        names = [output.name, *_assigned_names(read)[:1]]
        is_decision = any(map(wording.is_decision, names)) or not any(names[:1])
        return read if data.flags & Trait.SIGNAL and is_decision else None
    return read


def _observed(output: Output, source: Source) -> Iterator[Leak]:
    """What an environment shows its agent is the input of the agent's next decision."""
    for read in flattened(output.data).reads if is_market_data(source, output.data) else ():
        cause = read.cause
        if cause is None or cause.hazard == Hazard.UNFOLLOWED or cause.tag in (Tag.WRAP, Tag.LAST_ROW, Tag.FINAL):
            continue
        if read.at.exceeds(output.now or ZERO) if read.at.in_loop else read.at.share >= 1:
            severity = Severity.POSSIBLE if cause.weak else Severity.MEDIUM
            guess = Guess.TIME_AXIS if cause.tag == Tag.TOTAL else None  # An account is summed across its holdings.
            yield Leak(cause.hazard, severity, cause.site, "", read, output.root, root=output.root, guess=guess)


@dataclass
class Outputs:
    leaks: list[Leak] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


def judge(facts: Facts, source: Source) -> Outputs:
    found, excused = Outputs(), set(facts.excused)
    excusable: list[Leak] = []  # These give way if the same lead is seen in an innocent use.
    for output in facts.outputs:
        if _is_an_estimators_fit(output.root.node):
            continue  # It is handed training rows.
        if output.audience == Audience.AGENT:
            found.leaks += _observed(output, source)
            continue
        for seen in _sightings(output, source):
            read, cause = seen.read, seen.cause
            severity = _lead_severity(seen) if read.per_row else _whole_sample_severity(seen)
            if severity is None:
                if seen.is_meant_to_trade and seen.is_priced and read.at.share >= 1 and _spans_the_sample(output.data):
                    found.doubts.append(Doubt(cause, Weight.SLIGHT))
                continue
            if output.audience == Audience.ENGINE:
                severity = Severity.MEDIUM if cause.weak else Severity.HIGH
            elif seen.is_named_as_outcome or seen.is_made_like_an_outcome:
                excused.add(cause.site)
                if seen.is_meant_to_trade and not seen.is_named_as_outcome and seen.names:
                    found.doubts.append(Doubt(cause, Weight.SLIGHT))
                continue
            elif seen.is_a_summary or (cause.site in facts.tallied and not seen.outlives_its_tally):
                severity = Severity.POSSIBLE
            elif output.audience == Audience.READER and not seen.decides:
                severity = Severity.POSSIBLE  # A script's loose variables may be there only to be looked at.
            leak = Leak(cause.hazard, severity, cause.site, "", read, output.root, root=output.root)
            leak.guess = _guess(seen)
            is_firm = severity == Severity.HIGH and output.audience != Audience.INNER
            if severity == Severity.HIGH and output.audience != Audience.ENGINE and not _is_plain(seen):
                leak.severity = Severity.MEDIUM
            (found.leaks if is_firm else excusable).append(leak)
    found.leaks += [leak for leak in excusable if leak.site not in excused]
    found.doubts = [doubt for doubt in found.doubts if doubt.cause.site not in facts.excused and doubt.cause.text]
    return found


def _is_an_estimators_fit(node: ast.AST) -> bool:
    is_named = isinstance(node, ast.FunctionDef) and node.name in wording.ESTIMATOR_FITS
    return is_named and isinstance(node, ast.FunctionDef) and any(each.arg == "self" for each in node.args.args)


def would_be_judged(output: Output, read: Read, source: Source) -> bool:
    """Whether it would be a finding, if what was not followed turned out to read later rows."""
    if output.audience in (Audience.ENGINE, Audience.AGENT):
        return True
    if read.cause is None or output.audience == Audience.INNER or not is_series(output.data):
        return False
    seen = _Seen(output, read, read.cause, source)
    if read.tag == Tag.ELSEWHERE or _is_an_estimators_fit(output.root.node) or seen.is_named_as_outcome:
        return False  # What other code of the project hands back is judged where it is written.
    return seen.decides or (output.audience == Audience.CALLER and seen.is_priced and not wording.is_chart(output.name))


def _sightings(output: Output, source: Source) -> Iterator[_Seen]:
    for each in output.data.reads:
        cause = each.cause
        if cause is None or cause.hazard in (Hazard.SURVIVORS, Hazard.SWEEP) or wording.is_chart(output.name):
            continue
        is_judged = cause.hazard != Hazard.UNFOLLOWED and (each.per_row or output.audience != Audience.INNER)
        if is_judged and (read := _on_its_row(output, each)):
            yield _Seen(output, read, cause, source)


def _spans_the_sample(data: Data) -> bool:
    return (
        data.rows is not None
        and data.rows.lo.share < 1
        and not data.flags & Trait.SCORE
        and any(r.per_row for r in data.reads)
    )
