"""Reading a gate's log, whatever it calls its fields and its sides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from holdwater.servers.inputs.arrays import Flags, Ints, Sides
from holdwater.servers.inputs.gates.models import GateArgs
from holdwater.servers.inputs.market.rows import origin_of
from holdwater.shared import tables
from holdwater.shared.schemas.evidence import fingerprint
from holdwater.shared.tables import Reading
from holdwater.shared.tables.errors import NoRowsError

if TYPE_CHECKING:
    from holdwater.shared.tables import Table

TIME_NAMES = [("entry_time",), ("ts",), ("timestamp",), ("blocked_at", "decision_time"), ("time", "datetime", "date")]
SIDE_NAMES = [("side",), ("direction",), ("position", "trade_side", "order_side")]
BLOCKED_NAMES = ("blocked", "vetoed", "rejected", "is_blocked", "veto")
ALLOWED_NAMES = ("allowed", "approved", "accepted", "passed", "executed", "taken")
OUTCOME_NAMES = ("decision", "verdict", "status", "outcome", "action", "gate")

LONG = ("long", "buy", "bull", "bullish", "up", "l", "b", "1", "+1", "1.0", "open_long", "多", "做多", "买入")
SHORT = ("short", "sell", "bear", "bearish", "down", "s", "-1", "-1.0", "open_short", "空", "做空", "卖出")
BLOCK = ("block", "blocked", "veto", "vetoed", "reject", "rejected", "deny", "denied", "skip", "skipped", "filtered")
ALLOW = ("allow", "allowed", "approve", "approved", "accept", "accepted", "pass", "passed", "executed", "taken", "ok")
YES, NO = ("true", "yes", "y", "1", "1.0"), ("false", "no", "n", "0", "0.0")


@dataclass(frozen=True)
class Log:
    """`sides` is None if the log names none. `says_outcome` is false for a plain list of blocks."""

    times: Ints
    sides: Sides | None
    blocked: Flags
    resolved: Flags
    says_outcome: bool = False
    reading: Reading | None = None
    origin: str = "inline"

    @property
    def fingerprint(self) -> str:
        return fingerprint(np.sort(self.times).tobytes())


def read_log(args: GateArgs) -> Log:
    try:
        table = tables.read_table(args.decisions, "decisions", date_order=args.date_order)
    except NoRowsError:
        # An empty log is how a gate that never tripped reports itself.
        nothing = np.zeros(0, dtype=bool)
        return Log(np.zeros(0, dtype=np.int64), None, nothing, nothing)
    time = table.pick_optional(args.decision_time_field, TIME_NAMES, "decision_time_field")
    time = time or table.time_column(None, "decision_time_field")
    spellings = dict.fromkeys(LONG, 1) | dict.fromkeys(SHORT, -1)
    spellings |= {word.lower(): 1 for word in args.long_words} | {word.lower(): -1 for word in args.short_words}
    side = table.pick_optional(args.side_field, SIDE_NAMES, "side_field") or _holding(table, ("action",), spellings)
    outcome = table.pick_optional(args.blocked_field, [BLOCKED_NAMES, ALLOWED_NAMES], "blocked_field")
    outcome = outcome or _holding(table, OUTCOME_NAMES, dict.fromkeys(BLOCK + ALLOW, 0))
    resolved = table.find("resolved")

    columns = {"time": time, "side": side, "blocked": outcome, "resolved": resolved}
    everywhere = np.ones(len(table), dtype=bool)
    times = table.times(time).utc.astype(np.int64)
    return Log(
        times=times,
        sides=_coded(table, side, spellings, "a side", "List it in long_words or short_words.") if side else None,
        blocked=_blocked(table, outcome) if outcome else everywhere,
        resolved=table.booleans(resolved, missing=True) | table.blank(resolved) if resolved else everywhere,
        says_outcome=outcome is not None,
        reading=table.reading({role: name for role, name in columns.items() if name}),
        origin=origin_of(table),
    )


def _holding(table: Table, names: tuple[str, ...], words: dict[str, int]) -> str | None:
    """The first of these columns in which such words occur."""
    found = (column for name in names if (column := table.find(name)))
    return next((each for each in found if any((text or "").lower() in words for text in table.texts(each))), None)


def _blocked(table: Table, column: str) -> Flags:
    yes = 0 if any(name in column.lower() for name in ALLOWED_NAMES) else 1
    words = dict.fromkeys(BLOCK, 1) | dict.fromkeys(ALLOW, 0) | dict.fromkeys(YES, yes) | dict.fromkeys(NO, 1 - yes)
    repair = "Write blocked or allowed, or set blocked_field to a true/false column."
    return _coded(table, column, words, "blocked or allowed", repair).astype(bool)


def _coded(table: Table, column: str, codes: dict[str, int], meaning: str, repair: str) -> Sides:
    values = [codes.get((text or "").lower()) for text in table.texts(column)]
    if None in values:
        raise table.error(values.index(None), column, f"cannot be read as {meaning}", repair)
    return np.array(values, dtype=np.int8)
