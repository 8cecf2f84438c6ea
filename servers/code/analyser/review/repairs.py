"""Trying a rule's edits in memory."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.review.records import Place, Repair
from holdwater.servers.code.analyser.rules.editing.code import Code
from holdwater.servers.code.analyser.rules.editing.edit import Edit
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.every import RULES
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.source.text import UnreadableError

MAX_CANDIDATES = 4
MAX_TRIES = 24
MAX_LINES = 12
# Each try follows the file again, so a large program gets fewer.
STEPS_FOR_TRIES = 40_000


class Repairs:
    def __init__(self, case: Case, before: list[Leak], follow: Callable[[Source], Case]) -> None:
        self._case, self._before, self._follow = case, before, follow
        self._tries_left = min(MAX_TRIES, STEPS_FOR_TRIES // max(case.facts.steps, 1))
        self._codes: dict[str, Code] = {}

    def verified(self, leak: Leak) -> Repair | None:
        """The rule's first edit that parses, clears this finding, adds none and hides nothing from the analyser."""
        if not self._tries_left:
            return None
        source = self._case.project.source(leak.site.file)
        code = self._codes.setdefault(source.path, Code(source))
        try:
            edits = list(islice(RULES[leak.hazard].edits(Fault(code, leak, self._case)), MAX_CANDIDATES))
        except RecursionError:  # A formula too deep to rewrite keeps its finding.
            return None
        for edit in edits:
            (cell, line), (last_cell, end_line) = source.place(edit.first), source.place(edit.last)
            if cell != last_cell or end_line - line >= MAX_LINES or edit.overlaps or not self._tries_left:
                continue
            self._tries_left -= 1
            if self._clears(source, edit, leak):
                return Repair(
                    Place(source.path, cell, line, end_line), *edit.lines(source), edit.rationale, edit.is_safe
                )
        return None

    def _clears(self, source: Source, edit: Edit, leak: Leak) -> bool:
        try:
            case = self._follow(edit.applied_to(source))
        except UnreadableError:
            return False

        def key(each: Leak, is_old: bool) -> tuple[str, int, Hazard]:
            is_moved = is_old and each.site.file == source.path
            return each.site.file, edit.moved(each.site.line) if is_moved else each.site.line, each.hazard

        known = {key(each, True) for each in self._before} - {key(leak, True)}
        # A lead that is lagged onto the very bar that its line trades is not mended yet.
        known.discard((*key(leak, True)[:2], Hazard.SAME_BAR))
        after = {key(each, False) for rule in RULES.values() for each in rule.check(case) if not each.hazard.is_note}
        return after <= known and len(case.unfollowed) <= len(self._case.unfollowed)
