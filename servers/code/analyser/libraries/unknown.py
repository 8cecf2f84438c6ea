"""Calls that no table covers."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import combine, is_series
from holdwater.servers.code.analyser.domain.kinds import Clock
from holdwater.servers.code.analyser.domain.linear import ONE
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import merge, not_followed
from holdwater.servers.code.analyser.domain.values import Data, Trait
from holdwater.servers.code.analyser.operations.storing import flattened


def unfollowed(call: Call, why: str, *receiver: Data) -> Data:
    """The result of a call that no table covers. It is reported if it reaches a decision."""
    parts = [*receiver, *call.operands()]
    result = combine(parts)
    if parts and isinstance(parts[0].kind, Clock) and not any(is_series(part) and part.reads for part in parts):
        return parts[0]
    one_by_one = call.run.uncalled is not None and call.run.loops and call.run.loops[-1].step == ONE
    if result.rows is not None and result.rows.hi.in_loop and one_by_one:
        return flattened(result).unflagged(Trait.WIDE)  # A strategy that is shown some bars may use them all.
    if not is_series(result) or not result.reads:
        return result
    return result.but(reads=merge(result.reads, (not_followed(call.site, why),)))


def unlisted(call: Call, *operands: Data) -> Data:
    """A function of a known package that its table leaves out."""
    given = call.like(call.name, list(operands), {}) if operands else call
    return unfollowed(given, f"`{call.name}` is not a function that is known")
