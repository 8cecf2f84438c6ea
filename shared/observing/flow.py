"""Which lines of the run fed which. It may link too much; the recorded values then say which links mattered."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from holdwater.shared.running.child.record import Line, Site
from holdwater.shared.running.run import Run


class Flow:
    def __init__(self, run: Run) -> None:
        self.sites, self.statements = run.sites, run.statements
        self._writers: dict[str, list[int]] = defaultdict(list)
        self._returns: dict[int, list[int]] = defaultdict(list)
        self._by_line: dict[tuple[str, int], list[int]] = defaultdict(list)
        for site in (self.sites[number] for number in self.statements):
            for symbol in site.writes:
                self._writers[symbol].append(site.number)
            if site.kind == "return":
                self._returns[site.function].append(site.number)
            for line in range(site.line, site.end + 1) if site.kind != "entry" else ():
                self._by_line[site.label, line].append(site.number)
        self._callers: dict[int, list[int]] = defaultdict(list)
        self._callees: dict[int, list[int]] = defaultdict(list)
        for function, (label, line) in run.calls:
            for caller in self.at(label, line):
                self._callers[function].append(caller)
                self._callees[caller].append(function)
        self._handed: dict[int, list[int]] = defaultdict(list)
        for writer, reader in run.handoffs:
            for number in self.at(*reader):
                self._handed[number] += self.at(*writer)
        self._sources: dict[int, set[int]] = {}

    def at(self, label: str, line: int) -> list[int]:
        """The statements that ran on a line, narrowest first."""
        return sorted(
            self._by_line.get((label, line), ()), key=lambda each: self.sites[each].end - self.sites[each].line
        )

    def writers(self, symbols: Iterable[str], reader: int) -> set[int]:
        """The statements that wrote these symbols before `reader` last ran."""
        # A `return` or a call ends before the statement that holds it is counted, so ties go either way.
        last = self.statements[reader].ended if reader in self.statements else float("inf")
        found = {writer for symbol in symbols for writer in self._writers.get(symbol, ())}
        return {writer for writer in found if self.statements[writer].started < last}

    def sources(self, number: int) -> set[int]:
        if number not in self._sources:
            site = self.sites[number]
            found = self.writers(site.reads, number) | {*site.controls, *self._handed[number]}
            found |= {each for function in self._callees[number] for each in self._returns[function]}
            for caller in self._callers[number]:
                found |= self.writers(self.sites[caller].reads, caller) | set(self.sites[caller].controls)
            found |= self._handed_on_to(number) if site.kind == "entry" else set()
            self._sources[number] = {each for each in found if each in self.statements and each != number}
        return self._sources[number]

    def _handed_on_to(self, function: int) -> set[int]:
        """One line, or a framework, may call several functions and give each what an earlier one returned."""
        callers = self._callers[function]
        others = (
            {each for caller in callers for each in self._callees[caller]}
            if callers
            else {each for each in list(self._returns) if not self._callers[each]}
        )
        started = self.statements[function].started
        return {each for other in others for each in self._returns[other] if self.statements[each].started < started}

    def feeding(self, operation: Site, side: int) -> set[int]:
        """The statements behind one side of an operation, leaving out those that only the other side reads."""
        if operation.kind != "operation":
            return self.sources(operation.number) if operation.number in self.statements else set()
        own, other = (self.writers(operation.sides[at], operation.statement) for at in (side, 1 - side))
        if operation.statement not in self.statements:
            return own
        statement = self.sites[operation.statement]
        if not any(shot.columns for each in own for shot in self.statements[each].snapshots):
            # An expression or a lambda names columns; the frame is whatever the statement works on.
            return own | (self.sources(statement.number) - other)
        functions = self._callees[statement.number] if "(" in operation.side_texts[side] else []
        return own | set(statement.controls) | {each for function in functions for each in self._returns[function]}

    def supplier(self, operation: Site, side: int) -> Site | None:
        """The call that passes in one side of an operation, if that side is a function's parameter."""
        if operation.function < 0 or operation.function not in self.writers(operation.sides[side], operation.statement):
            return None
        callers = self._callers[operation.function]
        return self.sites[callers[0]] if callers and operation.side_texts[side].isidentifier() else None

    def upstream(self, starts: Iterable[int]) -> set[int]:
        return _closure(starts, self.sources)

    def downstream(self, starts: Iterable[int], through_tests: bool = True) -> set[int]:
        readers: dict[int, set[int]] = defaultdict(set)
        for number in self.statements:
            for source in self.sources(number):
                readers[source].add(number)
        return _closure(
            starts, lambda each: readers[each] if through_tests or self.sites[each].kind != "test" else set()
        )

    def only_for(self, number: int, others: Iterable[int]) -> frozenset[int]:
        """Those of `others` that are made from this statement's value, which nothing else uses."""
        readers = [each for each in self.statements if number in self.sources(each)]
        names = {each.rstrip("*") for each in self.sites[number].writes}

        def is_sole_use(other: int) -> bool:
            # Once the variable is written again, its readers get the new value.
            is_rewritten = names == {each.rstrip("*") for each in self.sites[other].writes}
            last = self.statements[other].ended if is_rewritten else float("inf")
            users = {each for each in readers if self.statements[each].ended <= last}
            return other in users and users <= self.upstream([other])

        return frozenset(filter(is_sole_use, others))

    def may_reach(self, lines: Sequence[Line], upstream: set[int]) -> bool:
        """Whether what these lines read can be among `upstream`. It can, if any of them is not followed."""
        readers = [self.at(*line) for line in lines]
        if not readers or not all(readers):
            return True
        calls = _closure((each for found in readers for each in found), lambda each: set(self._callees[each]))
        return not calls.isdisjoint(upstream)

    def computed_into_results(self) -> set[int]:
        """Statements whose values can reach a printed figure or a call by arithmetic, without deciding a branch."""
        ends = [each for each in self.statements if self._is_outlet(self.sites[each])]
        return _closure(
            ends, lambda each: {source for source in self.sources(each) if self.sites[source].kind != "test"}
        )

    @staticmethod
    def _is_outlet(site: Site) -> bool:
        is_call = site.kind == "value" and all(symbol.endswith("*") for symbol in site.writes)
        return is_call and not site.controls


def _closure(starts: Iterable[int], neighbours: Callable[[int], set[int]]) -> set[int]:
    found = set(starts)
    pending = list(found)
    while pending:
        new = neighbours(pending.pop()) - found
        found |= new
        pending += new
    return found
