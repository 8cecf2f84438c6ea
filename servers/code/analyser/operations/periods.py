"""The week, month or year that a loop's present bar lies in, most of which is still to come."""

from __future__ import annotations

import re

from holdwater.servers.code.analyser.domain.kinds import Clock, Unit
from holdwater.servers.code.analyser.domain.linear import ONE
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.spacing import DAY
from holdwater.servers.code.analyser.domain.timing import Rows
from holdwater.servers.code.analyser.domain.values import Data

LONGER_THAN_A_DAY = re.compile(r"(b?[mqya]e?|w)(-\w+)?|%y\W?(%m)?")


def every_bar(run: Run) -> Rows | None:
    """The rows of a loop that acts on each bar. One that acts only on some dates may act at each period's end."""
    loop = run.loops[-1] if run.loops else None
    if loop is None or loop.skips or loop.step != ONE or loop.dated is None or loop.dated.kind != Clock():
        return None
    rows = loop.dated.rows
    return rows if rows is not None and not (rows.grain or rows.floating) and rows.seconds <= DAY else None


def is_the_present(run: Run, moment: Data) -> bool:
    return isinstance(moment.kind, Clock) and every_bar(run) is not None and moment.lin == run.loops[-1].now


def is_the_running_period(run: Run, dates: Data, moment: Data) -> bool:
    """The periods of the loop's own bars are set against the period of the present one."""
    bars, clock = every_bar(run), moment.kind
    if bars is None or dates.rows is None or not isinstance(clock, Clock) or clock != dates.kind:
        return False
    is_long = clock.unit == Unit.YEAR or (clock.unit == Unit.PERIOD and bool(LONGER_THAN_A_DAY.fullmatch(clock.period)))
    return is_long and is_the_present(run, moment) and (dates.rows.base, dates.rows.grain) == (bars.base, "")


def are_period_ends(run: Run, dates: Data, moment: Data) -> bool:
    """The stamps of slower bars are set against the present bar's."""
    bars, rows = every_bar(run), dates.rows
    if bars is None or rows is None or bars.base or dates.kind != Clock():
        return False
    return bool(LONGER_THAN_A_DAY.fullmatch(rows.grain)) and is_the_present(run, moment)
