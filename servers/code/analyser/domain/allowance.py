"""How much work one file's review gets. What it puts off is marked, and is taken up if a pass depends on it."""

from __future__ import annotations

from typing import NamedTuple

from holdwater.servers.code.analyser.domain.project import Project, Round, Source

STEPS_TO_SHARE = 1_000_000
LEAST_FOR_A_SCRIPT, LEAST_FOR_FUNCTIONS = 5000, 3000
SCRIPT_STEPS, FUNCTION_STEPS, THRIFTY_STEPS = 600_000, 100_000, 30_000
FEW_FILES = 30
SAVING_SCRIPTS = 3


class Allowance(NamedTuple):
    script: int  # steps that the top level may take in other files, and again in the later passes of costly loops
    functions: int  # steps that the uncalled functions may take in other files
    is_full: bool  # as for a file that is checked alone
    is_thrifty: bool = False  # helpers that seem to have nothing to do with time are put off

    @property
    def scripts(self) -> int:
        """Steps in the scripts that save what this one reads, after which no further one is begun."""
        return self.script * SAVING_SCRIPTS

    @property
    def top_level(self) -> int:
        """Steps for the script as a whole."""
        return THRIFTY_STEPS if self.is_thrifty else SCRIPT_STEPS

    @property
    def uncalled(self) -> int:
        """Steps for one function that nothing calls."""
        return THRIFTY_STEPS if self.is_thrifty else FUNCTION_STEPS


def allowance_for(project: Project, source: Source) -> Allowance:
    files = len(project.texts) - len(project.around)
    if project.round == Round.FULL or source.path == project.entry or files == 1:
        return Allowance(STEPS_TO_SHARE, STEPS_TO_SHARE, is_full=True)
    share = STEPS_TO_SHARE // files
    if project.round == Round.SECOND:
        steps = max(share * 3, THRIFTY_STEPS)
        return Allowance(steps, steps, is_full=False, is_thrifty=files > FEW_FILES)
    if files <= FEW_FILES:
        return Allowance(share, share, is_full=False)
    if source.has_unit_tests:
        return Allowance(0, 0, is_full=False, is_thrifty=True)
    return Allowance(max(share, LEAST_FOR_A_SCRIPT), max(share, LEAST_FOR_FUNCTIONS), is_full=False, is_thrifty=True)
