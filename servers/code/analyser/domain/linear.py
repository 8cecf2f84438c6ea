"""Row positions and distances as linear forms, such as `t + h - 1` or `0.7 N`.

A symbol's first character gives its role:

    t   the row that a value sits on          N   the length of the sample
    D   the origin of calendar dates          @   how many passes a loop has made
    $   a positive size, such as a window     ~   a distance that varies, such as the rest of a period
    ?   a position that could not be followed
"""

from __future__ import annotations

from functools import lru_cache

Terms = tuple[tuple[str, float], ...]

OWN_ROW, SIZE, DATE, PASSES, WIDTH, UNTRACED = "t", "N", "D", "@", "$", "?"
VARYING = "~"
_NOT_LOCAL = OWN_ROW + SIZE + DATE + PASSES + UNTRACED


TYPICAL_SIZE = 3.0
TYPICAL_DISTANCE = {"~gap": 20.0, "~period": 4.0, "~release": 10.0, "~filing": 30.0, "~whole": 1000.0}
EPSILON = 1e-9


@lru_cache(maxsize=4096)
def _added(first: Terms, second: Terms, factor: int) -> Terms:
    total = dict(first)
    for name, weight in second:
        total[name] = total.get(name, 0) + weight * factor
    return tuple(sorted((name, round(weight, 9)) for name, weight in total.items() if abs(weight) > EPSILON))


class Lin:
    __slots__ = ("const", "terms")

    def __init__(self, const: float = 0, terms: Terms = ()) -> None:
        self.const, self.terms = const, terms

    @staticmethod
    def symbol(name: str) -> Lin:
        return Lin(0, ((name, 1),))

    def __add__(self, other: Lin | float) -> Lin:
        if not isinstance(other, Lin):
            return Lin(self.const + other, self.terms)
        if not other.terms or not self.terms:
            return Lin(self.const + other.const, self.terms or other.terms)
        return Lin(self.const + other.const, _added(self.terms, other.terms, 1))

    def __sub__(self, other: Lin | float) -> Lin:
        if not isinstance(other, Lin):
            return Lin(self.const - other, self.terms)
        if self.terms == other.terms:
            return Lin(self.const - other.const)
        return Lin(self.const - other.const, _added(self.terms, other.terms, -1) if other.terms else self.terms)

    def __mul__(self, factor: float) -> Lin:
        terms = tuple((name, weight * factor) for name, weight in self.terms) if factor and self.terms else ()
        return Lin(self.const * factor, terms)

    def __neg__(self) -> Lin:
        return self * -1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lin) and self.const == other.const and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.const, self.terms))

    def __repr__(self) -> str:
        parts = [
            (name.lstrip("$~") if weight == 1 else f"{weight:g}*{name.lstrip('$~')}") for name, weight in self.terms
        ]
        if self.const or not parts:
            parts.append(f"{self.const:g}")
        return " + ".join(parts).replace("+ -", "- ")

    def weight(self, symbol: str) -> float:
        for name, weight in self.terms:
            if name == symbol:
                return weight
        return 0

    def has(self, roles: str) -> bool:
        """Whether a symbol in any of these roles occurs."""
        for name, _ in self.terms:  # noqa: SIM110 (the engine's hottest loop)
            if name[0] in roles:
                return True
        return False

    def cursors(self) -> set[str]:
        return {name for name, _ in self.terms if name[0] == "@"}

    def without(self, roles: str) -> Lin:
        return Lin(self.const, tuple(term for term in self.terms if term[0][0] not in roles))

    def replace(self, symbol: str, value: Lin) -> Lin:
        if self.terms == ((symbol, 1),):
            return Lin(self.const + value.const, value.terms)
        weight = self.weight(symbol)
        if not weight:
            return self
        rest = Lin(self.const, tuple(term for term in self.terms if term[0] != symbol))
        return rest + (value if weight == 1 else value * weight)

    @property
    def per_row(self) -> bool:
        """Counted from the row that the value sits on."""
        return self.has(OWN_ROW)

    @property
    def in_loop(self) -> bool:
        """Moves with a bar loop."""
        return self.has(PASSES)

    @property
    def is_current(self) -> bool:
        """Moves with the current bar, in a loop or along a column."""
        return self.has(OWN_ROW + PASSES)

    @property
    def from_length(self) -> bool:
        return self.has(SIZE)

    @property
    def is_place(self) -> bool:
        """Fixed by the sample's length or by a date."""
        return self.has(SIZE + DATE)

    @property
    def is_untraced(self) -> bool:
        return self.has(UNTRACED)

    @property
    def share(self) -> float:
        """How many times the sample's length it holds: 0.7 for a split, 1 for the end."""
        return self.weight(SIZE)

    @property
    def is_local(self) -> bool:
        """A number of bars, as against a place in the sample."""
        return not self.has(_NOT_LOCAL)

    def sign(self) -> int | None:
        """-1, 0 or 1, or None if it depends on what the symbols turn out to be."""
        if not self.terms:
            return (self.const > EPSILON) - (self.const < -EPSILON)
        if self.has(OWN_ROW + UNTRACED):
            return None
        length = self.share
        places = {1 if weight > 0 else -1 for name, weight in self.terms if name[0] in "D@"}
        if length:
            side = 1 if length > 0 else -1
            inside = sum(abs(weight) for name, weight in self.terms if name[0] in "D@")
            return side if -side not in places or abs(length) >= inside - EPSILON else None
        if places:
            return places.pop() if len(places) == 1 else None
        sides = {1 if weight > 0 else -1 for _, weight in self.terms}
        typical = self.const + sum(weight * TYPICAL_DISTANCE.get(name, TYPICAL_SIZE) for name, weight in self.terms)
        side = sides.pop()
        return side if not sides and typical * side > 0 else None

    def exceeds(self, other: Lin | float) -> bool:
        return (self - other).sign() == 1


ZERO = Lin(0)
ONE = Lin(1)
ROW = Lin.symbol("t")
LENGTH = Lin.symbol("N")
LAST_ROW = LENGTH - 1
CALENDAR = Lin.symbol("D")
GAP = Lin.symbol("~gap")
REST_OF_PERIOD = Lin.symbol("~period")
WHOLE_PERIOD = Lin.symbol("~whole")  # longer than any position that the code picks in one


def later_of(first: Lin, second: Lin) -> Lin:
    """The later of two positions. If they cannot be ordered, the one that says more."""
    side = (first - second).sign()
    if side is None:
        return second if first in (ZERO, LENGTH) else first
    return first if side >= 0 else second


def earlier_of(first: Lin, second: Lin) -> Lin:
    side = (first - second).sign()
    if side is None:
        return second if first in (ZERO, LENGTH) else first
    return first if side <= 0 else second
