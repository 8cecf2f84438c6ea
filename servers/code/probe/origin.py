"""Walks back from a decision that knew the future to the first line whose past changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from holdwater.servers.code.probe.watches.base import Violation
from holdwater.shared.i18n import say
from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.market import Market
from holdwater.shared.observing.sinks.fills import Earning, Fill
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.observing.snapshots import Difference, compare
from holdwater.shared.running.child.record import Site, Snapshot, Statement
from holdwater.shared.running.child.recorder import SNAPSHOTS_PER_SITE
from holdwater.shared.running.data.columns import Ints, moved
from holdwater.shared.running.run import Run

READS_A_BAR = re.compile(r"""(?i)open|high|low|\[[^'"]""")
MAKES_A_RETURN = re.compile(r"pct_change|diff| [/-] ")
SMALL_TABLE = 30
UNDATED_SLACK_BARS = 25
NEVER = 2**62

# `early`: a dated value changed before the cut. `once`: a fitted or summary value changed. `choice`: another
# candidate won. `step`: the first thing in a loop to differ. `timely`: a table changed, but not visibly too early.
# `through`: no evidence either way. `fit`: a model learned from labels that were not yet known.
Kind = Literal["early", "once", "choice", "step", "timely", "through", "fit"]


@dataclass(frozen=True)
class Link:
    """A line on the way from the future to the decision."""

    site: Site
    kind: Kind
    clock: int
    difference: Difference | None = None
    next: "Link | None" = None

    def feeds(self, kind: Kind) -> bool:
        return self.next is not None and (self.next.kind == kind or self.next.feeds(kind))

    def onward(self) -> Iterator["Link"]:
        link: Link | None = self
        while link:
            yield link
            link = link.next

    @property
    def line(self) -> int:
        """In a statement that names several columns, the line of the one that changed."""
        return self.site.column_lines.get(self.difference.column, self.site.line) if self.difference else self.site.line


class Tracer:
    """`before` and `after` are the unchanged and the altered run, with every value recorded."""

    def __init__(self, before: Run, after: Run, market: Market, cut: int) -> None:
        self.before, self.after, self.market, self.cut = before, after, market, cut
        self.flow = Flow(before)
        # Only each line's first few values were recorded.
        self._is_cursory = not any(each.steps for each in before.statements.values())
        self._offending: tuple[int, Ints] | None = None
        self._choices = {before.sites[site].statement: site for site in before.choices}
        self._columns = {
            name for each in before.statements.values() for shot in each.snapshots for name in shot.columns
        }

    def origin(self, violation: Violation, site: Site) -> Link | None:
        sink = violation.sink
        need = self.cut if violation.time is None else violation.time
        reads, earned = (site.sides[sink.side], site.sides[1 - sink.side]) if site.sides else (site.reads, [])
        starts = self.flow.feeding(site, sink.side) | ({site.number} if site.kind == "return" else set())
        if isinstance(sink, Fill) and site.statement in self.flow.statements:
            # Its own side is the price or the return. The decision is whatever else the statement rests on.
            starts |= self.flow.sources(site.statement)
            earned = reads if isinstance(sink, Earning) else []
            reads = self.flow.sites[site.statement].reads
        elif sink.needs_impulses or (site.sides and MAKES_A_RETURN.search(site.side_texts[1 - sink.side])):
            earned = []
        else:
            earned = [each for each in earned if each not in reads]
        if isinstance(sink, Product) and violation.kind == "future" and violation.in_base:
            self._offending = len(sink.positions), violation.elements
        wanted = _mentions(reads) | violation.columns
        links = self._walk([(each, need, wanted, self._only_selects(each, reads), None) for each in sorted(starts)])
        # Every loop reads the changed data at some step. It is to blame only if what it builds is early.
        links = [link for link in links if link.kind != "step" or not link.feeds("timely")]
        links = [link for link in links if not _is_outcome(link, earned)]
        kinds: tuple[Kind, ...] = ("early", "choice", "once", "step")
        if violation.kind == "same_bar" and need <= self.cut:
            kinds = ("early", "step") if isinstance(sink, Book) else ("early", "choice", "once")
            if isinstance(sink, Fill) and not READS_A_BAR.search(sink.name) and not self.flow.supplier(site, sink.side):
                # The price was put by for later. The trade was made where the two runs first took other branches.
                kinds = ("early", "step")
                links = [each for each in links if each.kind != "step" or each.site.kind == "test"]
        elif any(link.kind == "choice" for link in links):
            kinds = ("early", "choice")
        blamed = (link for link in _with_fits_for_labels(links) if link.kind in kinds or link.kind == "fit")
        first = min(blamed, key=lambda link: link.clock, default=None)
        if violation.kind == "future" and (shuffle := self._shuffle(starts, first)):
            return shuffle
        return first

    def _shuffle(self, starts: set[int], blamed: Link | None) -> Link | None:
        """Once rows are shuffled, all that follows has seen the future."""
        # The date of a row in a bare array is a guess, and a wrong one in a panel.
        is_guessed = blamed and blamed.kind == "early" and blamed.difference and blamed.difference.rows
        for number in sorted(self.flow.upstream(starts)):
            site, clock = self.flow.sites[number], self.flow.statements[number].started
            if site.shuffles and (blamed is None or is_guessed or blamed.site.fitted_to or clock <= blamed.clock):
                return Link(site, "fit", clock, next=blamed)
        return None

    def far_ahead(self, starts: set[int], bars: int) -> Link | None:
        """The first dated value upstream that changed more than `bars` before the cut, whether or not that mattered."""
        for number in sorted(self.flow.upstream(starts), key=lambda each: self.flow.statements[each].started):
            link = self._judge(number, NEVER, frozenset(), False)
            time = link.difference.time if link and link.kind == "early" and link.difference else None
            if link and time is not None and self.market.bars_between(time, self.cut) > bars:
                return link
        return None

    def _walk(self, pending: list[tuple[int, int, frozenset[str], bool, Link | None]]) -> list[Link]:
        links = []
        seen: set[tuple[int, frozenset[str], bool]] = set()
        while pending and len(seen) < 20_000:
            number, need, wanted, is_strict, reader = pending.pop(0)
            if (number, wanted, is_strict) in seen:
                continue
            seen.add((number, wanted, is_strict))
            if (link := self._judge(number, need, wanted, is_strict)) is None:
                continue
            links.append(link := replace(link, next=reader))
            if link.kind == "choice":
                continue
            site, difference = link.site, link.difference
            if difference and difference.time is not None and link.kind == "early" and not difference.rows:
                # What fed this line has to reach about as far ahead; a warm-up may hide the first of it.
                need = min(need, difference.time + (self.cut - difference.time) // 4)
            # A value that could not be compared hands on the columns that its reader wanted.
            own = _mentions(site.reads) | (difference.columns if difference else wanted)
            # A frame that merely carries a column along is not changed by it.
            carried = set(self.flow.statements[number].snapshots[0].columns) - own if difference else set()
            for each in sorted(self.flow.sources(number)):
                if self.flow.sites[each].column not in carried:
                    pending.append((each, need, own, self._only_selects(each, site.reads), link))
        return links

    def _only_selects(self, source: int, reads: list[str]) -> bool:
        """The reader takes named columns from the source, never the whole of it."""
        variables = [each for each in self.flow.sites[source].writes if each in reads and ":" in each]
        is_selected = bool(variables) and not any(each.endswith("*") or f"{each}*" in reads for each in variables)
        return is_selected and bool(_mentions(reads) & self._columns)

    def _judge(self, number: int, need: int, wanted: frozenset[str], is_strict: bool) -> Link | None:
        """None if this line cannot have carried the change: it is the same, or changed too late."""
        site, old = self.flow.sites[number], self.flow.statements[number]
        new = self.after.statements.get(number, Statement(0))
        if choice := self._other_winner(number):
            return Link(site, "choice", old.started, choice)
        if site.kind == "entry" or not new.snapshots:
            return Link(site, "through", old.started)
        step = _first_step(old.steps, new.steps)
        pairs = list(zip(old.snapshots, new.snapshots, old.clocks, strict=False))
        is_filled = any(symbol.endswith("*") for symbol in site.writes) and pairs[-1][0].columns
        if old.count > SNAPSHOTS_PER_SITE and is_filled:
            clock = old.ended if step is None else max(old.steps[step][0] + 1, old.held_since)
            pairs = [(old.snapshots[-1], new.snapshots[-1], clock)]
        elif old.count > SNAPSHOTS_PER_SITE and not self._is_cursory:
            if step is not None and (step >= SNAPSHOTS_PER_SITE or not pairs[min(step, len(pairs) - 1)][0].dates):
                return self._step(site, old, new, step)
            pairs = [pair for pair in pairs if pair[0].dates]
            if not pairs:
                return Link(site, "through", old.started) if _is_opaque(old.steps) else None
        judged = [(self._judge_pair(site, one, other, need, wanted, is_strict), clock) for one, other, clock in pairs]
        found = [replace(link, clock=clock) for link, clock in judged if link]
        return min(found, key=lambda link: (link.kind in ("timely", "through"), link.clock), default=None)

    def _other_winner(self, number: int) -> Difference | None:
        site = self._choices.get(number, -1)
        old, new = self.before.choices.get(site, []), self.after.choices.get(site, [])
        if (
            len(old) == len(new) == 1
            and old[0]
            and new[0]
            and old[0][0] == new[0][0] < len(self.market.timeline) / 4
            and old != new
        ):
            return Difference(
                "", say("candidate {name} of {n}", name=old[0][1], n=old[0][0]), say("candidate {name}", name=new[0][1])
            )
        return None

    def _step(self, site: Site, old: Statement, new: Statement, step: int) -> Link:
        values = [each.steps[step][2] if step < len(each.steps) else None for each in (old, new)]
        texts = [
            say("another value") if each is None else f"{each:.8g}" if isinstance(each, float) else str(each)
            for each in values
        ]
        kind: Kind = "through" if site.kind == "loop" else "step"
        return Link(site, kind, old.steps[step][0], Difference("", texts[0], texts[1]) if None not in values else None)

    def _judge_pair(
        self, site: Site, old: Snapshot, new: Snapshot, need: int, wanted: frozenset[str], is_strict: bool
    ) -> Link | None:
        if not old.columns or not new.columns:
            if old.digest is not None and old == new:
                return None
            if not old.text or old.digest is None:
                return Link(site, "through", 0)
            after = new.text if new.text != old.text else "another"
            return Link(site, "once", 0, Difference("", old.text, after))
        only = wanted & set(old.columns)
        if is_strict and not only and (len(old.columns) > 1 or site.column):
            return None
        if (difference := compare(old, new, self.cut, only)) is None:
            return None
        if difference.time is not None:
            return (
                Link(site, "early" if difference.time < self.cut else "timely", 0, difference)
                if difference.time <= need
                else None
            )
        link = self._judge_undated(site, difference, need)
        if (
            link
            and link.kind == "timely"
            and self._offending
            and difference.rows == self._offending[0] < 0.8 * len(self.market.timeline)
        ):
            # It has the position's rows, in whatever order those are.
            one, other = (np.frombuffer(each.columns.get(difference.column, b"")) for each in (old, new))
            if len(one) == len(other) and moved(one, other)[self._offending[1]].all():
                return replace(link, kind="early", difference=difference)
        return link

    def _judge_undated(self, site: Site, difference: Difference, need: int) -> Link | None:
        """Rows without dates are taken to end with the data, which can only make a change look later than it is."""
        timeline, rows = self.market.timeline, difference.rows
        is_loaded = not any(
            self.flow.statements[each].snapshots and self.flow.statements[each].snapshots[0].columns
            for each in self.flow.upstream([site.number]) - {site.number}
        )
        if is_loaded:
            return Link(site, "through", 0)
        if rows < SMALL_TABLE or (difference.row == 0 and rows <= len(timeline)):
            return Link(site, "once" if rows < len(timeline) / 5 else "early", 0, difference)
        if rows > len(timeline):
            future = self.market.bars_between(self.cut, NEVER) / len(timeline)
            return Link(site, "early" if difference.share > future + 0.15 else "timely", 0, difference)
        time = int(timeline[len(timeline) - rows + min(difference.row, rows - 1)])
        if self.market.bars_between(need, time) > (
            UNDATED_SLACK_BARS if time >= self.cut and rows < len(timeline) else 1
        ):
            # A part of the sample may be any rows in any order, so nothing can be told from where it changed.
            return Link(site, "timely", 0) if rows < 0.8 * len(timeline) else None
        return Link(site, "early" if time < self.cut else "timely", 0, replace(difference, time=time))


def _mentions(reads: list[str]) -> frozenset[str]:
    return frozenset(symbol[1:] for symbol in reads if symbol.startswith("."))


def _is_outcome(link: Link, earned: list[str]) -> bool:
    """The coming return that the position earns. Making it is right; the fault is the line that uses it as an input."""
    if link.kind != "early" or link.difference is None or link.difference.of_rows:
        return False
    columns = link.difference.columns
    return bool(set(link.site.writes) & set(earned)) if columns == {""} else columns <= _mentions(earned)


def _fit_that_learns(link: Link) -> Link | None:
    """The fit that this line feeds, if it does so only as the label."""
    chain = list(link.onward())
    fit = next((each for each in chain[1:] if each.site.fitted_to), None)
    if fit is None:
        return None
    labels = set(fit.site.fitted_to) - set(fit.site.fitted_on)
    given = chain[chain.index(fit) - 1]
    columns = given.difference.columns - {""} if given.difference else frozenset()
    if columns and columns <= _mentions(list(labels)):
        return fit
    written = set(given.site.writes)
    return (
        fit
        if written & labels and not written & set(fit.site.fitted_on) - {each for each in written if "*" in each}
        else None
    )


def _with_fits_for_labels(links: list[Link]) -> list[Link]:
    """A label is meant to read the future. The fault is to fit a model on one that is not yet known."""
    labels = {link.site.number: (link, fit) for link in links if (fit := _fit_that_learns(link))}
    early = [pair for pair in labels.values() if pair[0].kind in ("early", "once")]
    columns = {name for link, _ in early if link.difference for name in link.difference.columns} - {""}

    def is_label(link: Link) -> bool:
        chain = list(link.onward())
        if any(each.site.fitted_to for each in chain[1:]):
            return _fit_that_learns(link) is not None
        is_carried = (
            link.difference is not None and bool(link.difference.columns) and link.difference.columns <= columns
        )
        return is_carried or any(each.site.number in labels for each in chain)

    fits = [
        replace(fit, kind="fit", clock=max(fit.clock, link.clock), difference=link.difference) for link, fit in early
    ]
    fitting = {each.site.number for each in fits}
    return [link for link in links if not is_label(link) and link.site.number not in fitting] + fits if fits else links


def _is_opaque(steps: list[Any]) -> bool:
    return not steps or steps[0][1] is None


def _first_step(old: list[Any], new: list[Any]) -> int | None:
    """The first evaluation of a line that gave another value."""
    return next((at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one[1] != other[1]), None)
