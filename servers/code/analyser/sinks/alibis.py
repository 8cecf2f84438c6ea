"""What the outline knows and the interpreter does not, that can make a finding harmless. It is then asked about."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Decision
from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.domain.timing import Site, lines_of
from holdwater.servers.code.analyser.outline.alignment.backfills import describes_a_name, is_skipped
from holdwater.servers.code.analyser.outline.alignment.uses import is_only_drawn, serves_only_the_newest_row
from holdwater.servers.code.analyser.outline.functions.graph import file_at
from holdwater.servers.code.analyser.outline.functions.routines import Routine, receiver_of
from holdwater.servers.code.analyser.outline.learning.gaps import has_a_row_for_each_horizon
from holdwater.servers.code.analyser.sinks.leak import Guess, Leak

_CUT_BY_PUBLICATION = re.compile(r"(ann_?date|announce\w*|fil(ing|ed)\w*|pub(lish)?\w*|release\w*)\W*<")
_STAMPED_AT_THE_END = re.compile(r"""resample\((?![^)]*closed=.right)["']\d*(min|t|h)["'][^)]*label=.right""")


def for_leak(project: Project, leak: Leak) -> Guess | None:
    helper = leak.root and next(
        (each for each in file_at(project, leak.root.file) if each.node is leak.root.node), None
    )
    if helper and (serves_only_the_newest_row(helper) or is_only_drawn(helper)):
        return Guess.USE
    node = leak.site.node
    if leak.read is None or (routine := _routine_at(project, leak.site)) is None:
        return None
    if leak.hazard == Hazard.BACKFILL and isinstance(node, ast.Call) and (filled := receiver_of(node)):
        return Guess.HOLES if describes_a_name(routine, filled) or is_skipped(routine, node, filled) else None
    if leak.hazard == Hazard.UNPUBLISHED:
        steps = (each.node for each in (leak.site, *lines_of(leak.read)) if each.node in routine.parent)
        return Guess.USE if any(_CUT_BY_PUBLICATION.search(routine.history(each)) for each in steps) else None
    return Guess.USE if leak.read.tag == Tag.NO_GAP and has_a_row_for_each_horizon(routine) else None


def for_own_bar(project: Project, decision: Decision) -> Guess | None:
    """A slow bar that is stamped at its end holds nothing of the fast bar that starts then."""
    if not decision.guards or (routine := _routine_at(project, decision.site)) is None:
        return None
    tested = [routine.history(each.site.node) for each in decision.guards if each.site.node in routine.parent]
    booked = routine.history(getattr(decision.statement, "value", None))
    is_slow = len(tested) == len(decision.guards) and all(map(_STAMPED_AT_THE_END.search, tested))
    return Guess.TIME_OF_DAY if is_slow and booked and "resample(" not in booked else None


def _routine_at(project: Project, site: Site) -> Routine | None:
    around = (each for each in file_at(project, site.file) if not each.name or each.site(each.node).holds(site))
    return next((each for each in around if site.node in each.parent), None)
