"""Whether a value that has read later rows is put to any use."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.functions.routines import Routine, literal, option
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

READERS = say("the code that reads the result")


def if_used(routine: Routine, call: ast.Call, concern: Concern, weight: Weight) -> Iterator[Sign]:
    """Nothing for a value that is only drawn, or goes nowhere."""
    fate = fate_of(routine, call) | (Fate.STORED if literal(option(call, "inplace")) else Fate.NONE)
    if Fate.TRADED in fate or (fate.escapes and Fate.DRAWN not in fate):
        yield concern.at(routine, call, min(weight, Weight.STRONG) if Fate.LABELLED in fate else weight)


def waits_for_confirmation(routine: Routine) -> bool:
    """It works out a later bar that it calls the confirming one."""
    return bool(
        re.search(r"confirm\w*\W* (=.*\+|<=?) |(\+ |shift\()[\w.]*confirm|confirm\w*\W* = .*shift\(", routine.code)
    )


def draws(routine: Routine) -> bool:
    """A script that ends in a chart may trade as well."""
    return bool(routine.name and re.search(r"\b(plt|fig|axe?s?\d?|go)\.|datasource", routine.code))
