"""Reading a table of claims."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from holdwater.servers.inputs.market.horizons import Horizon
from holdwater.shared.errors import InputError
from holdwater.shared.text import one_line

if TYPE_CHECKING:
    from holdwater.shared.tables import Table

Kind = Literal["direction", "level", "timing"]

COLUMNS = {
    "rule": ("rule", "strategy", "model", "forecaster", "analyst", "source"),
    "time": ("made_at", "date", "time", "timestamp", "ts", "as_of"),
    "ticker": ("ticker", "symbol", "asset"),
    "kind": ("kind", "type", "claim_type"),
    "role": ("role", "direction", "side", "extreme"),
    "horizon": ("horizon", "bars", "within"),
    "move": ("move",),
    "level": ("level", "target"),
    "hold": ("hold",),
    "tolerance": ("tolerance",),
    "band_start": ("band_start", "start"),
    "band_end": ("band_end", "end"),
    "swing": ("swing",),
    "outcome": ("outcome", "hit", "correct", "came_true"),
    "chance": ("chance", "base_rate", "p_chance", "chance_rate"),
    "state": ("state", "regime"),
}
ROLES: dict[Kind, dict[str, str]] = {
    "direction": dict.fromkeys(("up", "long", "buy", "bullish", "rise", "1"), "up")
    | dict.fromkeys(("down", "short", "sell", "bearish", "fall", "-1"), "down"),
    "level": {"support": "support", "resistance": "resistance", "up": "up", "down": "down", "": ""},
    "timing": dict.fromkeys(("high", "top", "peak", "up"), "high")
    | dict.fromkeys(("low", "bottom", "trough", "down"), "low"),
}
OUTCOMES = dict.fromkeys(("true", "yes", "y", "1", "1.0", "hit", "win", "correct"), True)
OUTCOMES |= dict.fromkeys(("false", "no", "n", "0", "0.0", "miss", "loss", "wrong"), False)
UNRESOLVED = ("", "open", "pending", "unresolved", "nan", "na", "n/a", "null", "none")


@dataclass(frozen=True)
class Claim:
    """Times are microseconds. `kind` is None if the row does not say enough to be scored on prices."""

    rule: str = "all claims"
    time: int | None = None
    ticker: str = ""
    kind: Kind | None = None
    role: str = ""
    horizon: Horizon | None = None
    move: float = 0.0
    level: float | None = None
    hold: int = 3
    tolerance: float = 0.005
    band_start: int | None = None
    band_end: int | None = None
    swing: int = 5
    outcome: bool | None = None
    chance: float | None = None
    state: str = ""
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def identity(self) -> str:
        """What was claimed and what came of it. With another chance, rule or tolerance it is the same claim."""
        return repr(
            (self.time, self.ticker, self.role, self.horizon, self.move, self.level, self.band_end, self.outcome)
        )


def find_columns(table: Table, rule_field: str | None, *, priced: bool) -> dict[str, str]:
    found = {role: table.pick_optional(None, [(name,) for name in names]) for role, names in COLUMNS.items()}
    found["rule"] = table.pick(rule_field, (), "rule_field") if rule_field else found["rule"]
    columns = {role: name for role, name in found.items() if name}
    stated = {"outcome", "chance"} <= set(columns)
    if not stated and not priced:
        repair = "Give each claim an outcome and a chance, or pass prices to have both measured."
        raise InputError("claims", "there are no outcome and chance columns", repair)
    if not stated and ("time" not in columns or not {"horizon", "band_end"} & set(columns)):
        repair = "Give each claim a date, and a horizon or a band_start and band_end."
        raise InputError("claims", "the claims cannot be placed in the prices", repair)
    return columns


def read_claims(table: Table, columns: dict[str, str], by: Sequence[str], *, priced: bool) -> list[Claim]:
    cells = {role: _read_column(table, role, name) for role, name in columns.items()}
    extra = {name: table.texts(name) for name in by}
    claims = []
    for row in range(len(table)):
        given = {role: values[row] for role, values in cells.items() if values[row] is not None}
        given["labels"] = {name: one_line(values[row] or "", 60) for name, values in extra.items()}
        claims.append(_claim(table, columns, row, given, priced=priced))
    return claims


def _read_column(table: Table, role: str, name: str) -> list[Any]:
    if role in ("time", "band_start", "band_end"):
        stamps = table.times(name, missing=True).local
        return [
            None if blank else int(each) for each, blank in zip(stamps.astype(np.int64), np.isnat(stamps), strict=True)
        ]
    if role in ("move", "level", "hold", "tolerance", "swing", "chance"):
        return _read_numbers(table, role, name)
    texts = table.texts(name)
    if role not in ("horizon", "outcome"):
        return [text and one_line(text, 60) for text in texts]
    meanings: dict[str | None, Horizon | bool | None] = {}
    for text in dict.fromkeys(texts):
        word = (text or "").lower()
        if word in UNRESOLVED or (role == "outcome" and word in OUTCOMES):
            meanings[text] = OUTCOMES.get(word)
        elif role == "outcome":
            raise table.error(texts.index(text), name, "is not an outcome", "Write true, false or nothing.")
        else:
            try:
                meanings[text] = Horizon.parse(text or "", "claims")
            except InputError as error:
                raise table.error(texts.index(text), name, "is not a horizon", error.repair) from None
    return [meanings[text] for text in texts]


def _read_numbers(table: Table, role: str, name: str) -> list[Any]:
    values = table.numbers(name, missing=True)
    fraction = "is not a fraction under 1", "Write 0.05 or 5%."
    bad, (cause, repair) = {
        "move": (np.abs(values) >= 1, fraction),
        "tolerance": ((values < 0) | (values >= 1), fraction),
        "chance": ((values <= 0) | (values > 1), ("is not a probability above 0", "Write 0.35 or 35%.")),
        "level": (values <= 0, ("is not a positive price", "Give the level as a price.")),
        "hold": ((values < 0) | (values % 1 > 0), ("is not a number of bars", "Give a whole number.")),
        "swing": ((values < 1) | (values % 1 > 0), ("is not a number of sessions", "Give a whole number from 1.")),
    }[role]
    if bad.any():
        raise table.error(int(bad.argmax()), name, cause, repair)
    convert = int if role in ("hold", "swing") else float
    return [None if np.isnan(value) else convert(value) for value in values]


def _claim(table: Table, columns: dict[str, str], row: int, given: dict[str, Any], *, priced: bool) -> Claim:
    stated_kind, role = given.pop("kind", "").lower(), given.get("role", "").lower()
    kind: Kind = "timing" if "band_end" in given else "level" if "level" in given else "direction"
    kind = next((each for each in ROLES if each == stated_kind), kind)
    if kind == "direction" and not role and given.get("move"):
        role = "up" if given["move"] > 0 else "down"
    given["role"], given["move"] = ROLES[kind].get(role, role), abs(given.get("move", 0.0))
    needs = {"direction": {"horizon"}, "level": {"horizon", "level"}, "timing": {"band_start", "band_end"}}[kind]
    missing = sorted({"time", *needs} - set(given))
    # A stated outcome with no move may have been judged by any rule, so it is not judged again.
    vague = kind == "direction" and not given["move"] and "outcome" in given and "chance" in given
    if priced and not missing and role in ROLES[kind] and not vague:
        return Claim(kind=kind, **given)
    if priced and "chance" not in given:
        if not missing and "role" in columns:
            roles = ", ".join(filter(None, dict.fromkeys(ROLES[kind].values())))
            raise table.error(row, columns["role"], f"is not the role of a {kind} claim", f"Write one of: {roles}.")
        cause = f"the {kind} claim in {table.place(row)} has no {(missing or ['role'])[0].replace('time', 'date')}"
        raise InputError("claims", cause, "Add it, or state the claim's outcome and chance.")
    return Claim(**given)
