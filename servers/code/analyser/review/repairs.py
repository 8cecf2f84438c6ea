"""Trying a rule's edits in memory."""

from __future__ import annotations

from collections.abc import Callable

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.review.records import Place, Repair
from holdwater.servers.code.analyser.rules.edits import Edit
from holdwater.servers.code.analyser.rules.every import RULES
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.source.text import UnreadableError

MAX_CANDIDATES = 4
MAX_TRIES = 24
# Each try follows the file again, so a large program gets fewer.
STEPS_FOR_TRIES = 40_000


class Repairs:
    def __init__(self, check_with: Callable[[Source], list[Leak]], before: list[Leak], steps: int) -> None:
        self._check_with = check_with
        self._known = {_key(leak) for leak in before}
        self._tries_left = min(MAX_TRIES, STEPS_FOR_TRIES // max(steps, 1))

    def verified(self, source: Source, leak: Leak) -> Repair | None:
        """An edit that parses, clears this finding and adds none. If several would, none is unambiguous."""
        # Code inside a query string has no place of its own in the file.
        edits = [edit for edit in RULES[leak.hazard].edits(source, leak) if edit.node.end_col_offset][:MAX_CANDIDATES]
        if len(edits) > self._tries_left:
            return None
        self._tries_left -= len(edits)
        passed = [edit for edit in edits if self._clears(source, edit, leak)]
        if len(passed) != 1:
            return None
        edit = passed[0]
        cell, line = source.place(edit.first)
        return Repair(
            Place(source.path, cell, line, line + edit.last - edit.first), *edit.lines(source), edit.rationale
        )

    def _clears(self, source: Source, edit: Edit, leak: Leak) -> bool:
        try:
            after = self._check_with(edit.applied_to(source))
        except UnreadableError:
            return False
        return {_key(each) for each in after if not each.hazard.is_note} <= self._known - {_key(leak)}


def _key(leak: Leak) -> tuple[str, int, Hazard]:
    return leak.site.file, leak.site.line, leak.hazard
