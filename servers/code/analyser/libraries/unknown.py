"""Calls that no table covers."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import combine, is_series
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Clock
from holdwater.servers.code.analyser.domain.linear import ONE, ROW
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import CLOSE, Read, merge
from holdwater.servers.code.analyser.domain.values import WIDE, Data
from holdwater.servers.code.analyser.operations.storing import flattened


def unfollowed(call: Call, why: str, *receiver: Data) -> Data:
    """The result of a call that no table covers. It is reported if it reaches a decision."""
    parts = [*receiver, *call.operands()]
    result = combine(parts)
    if parts and isinstance(parts[0].kind, Clock) and not any(is_series(part) and part.reads for part in parts):
        return parts[0]
    one_by_one = call.run.uncalled is not None and call.run.loops and call.run.loops[-1].step == ONE
    if result.rows is not None and result.rows.hi.in_loop and one_by_one:
        return flattened(result).flagged(0, WIDE)  # A strategy that is shown some bars may use them all.
    if not is_series(result) or not result.reads:
        return result
    cause = call.cause(Hazard.UNFOLLOWED, why)
    return result.but(reads=merge(result.reads, (Read(ROW, CLOSE, "", cause),)))
