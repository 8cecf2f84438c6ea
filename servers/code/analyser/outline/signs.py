"""What a function's outline can show."""

from __future__ import annotations

import ast
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.outline.functions.routines import Routine


class Concern(NamedTuple):
    """One way to leak: what the code does, and what would settle whether it matters."""

    hazard: Hazard
    claim: str
    establish: str
    look_at: str
    is_beyond_the_flow: bool = False  # The interpreter does not look for it, so its silence clears nothing.

    def at(self, routine: Routine, node: ast.AST, weight: Weight, use: ast.AST | None = None) -> Sign:
        return Sign(self, weight, routine.site(node), routine.site(use) if use else None, routine.site(routine.node))


class Sign(NamedTuple):
    concern: Concern
    weight: Weight
    site: Site
    use: Site | None  # the line that makes it a leak. Without one, it turns on what the function's callers do.
    routine: Site
