"""Writing variants of a case that mean the same: other names, another year, another scale."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from pydantic import JsonValue

from holdwater.servers.inputs.perturbations import dates, names
from holdwater.servers.inputs.perturbations.amounts import FACTORS, Amounts
from holdwater.servers.inputs.perturbations.case import KeyPath, Leaf, rewrite
from holdwater.shared.text import one_line

MOST_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Variant:
    value: JsonValue
    detail: str


class Disguiser:
    """What can be changed in one case without changing what it says."""

    def __init__(self, case: JsonValue, given_names: Sequence[str], keep: Sequence[str]) -> None:
        self.case = case
        self._keep = {word.lower() for word in keep}
        self.names = names.find_names(case, given_names, keep)
        self.shifts = dates.year_shifts(rewrite(case, lambda path, leaf: None if self._is_kept(path, leaf) else leaf))
        self.amounts = Amounts(case, [*keep, *self.names])
        possible = {"names": self.names, "dates": self.shifts, "amounts": self.amounts.exist}
        self.changes = [change for change, found in possible.items() if found]
        # All together first, as that hides most from a memoriser; then singly, to show which one it leans on.
        sizes = dict.fromkeys([len(self.changes), *range(1, len(self.changes))])
        self._recipes = [recipe for size in sizes for recipe in combinations(self.changes, size)]

    def variant(self, number: int, aliases: dict[str, str], rng: random.Random) -> Variant:
        recipe = self._recipes[number % len(self._recipes)]
        value, details = self.case, []
        if "amounts" in recipe:
            factor = FACTORS[number % len(FACTORS)]
            value = rewrite(value, lambda path, leaf: self.amounts.scale(path, leaf, factor))
            details.append(f"amounts × {factor}")
        if "dates" in recipe:
            years = self.shifts[number % len(self.shifts)]
            value = rewrite(
                value,
                lambda path, leaf: leaf if self._is_kept(path, leaf) else dates.shift_leaf(path, leaf, years),
                lambda key: dates.shift_text(key, years),
            )
            details.append(f"dates {years:+} years")
        if "names" in recipe:
            value = rewrite(
                value,
                lambda _, leaf: names.rename(leaf, aliases) if isinstance(leaf, str) else leaf,
                lambda key: names.rename(key, aliases),
            )
            shown = [f"{one_line(name, 30)} → {alias}" for name, alias in aliases.items()][:MOST_NAMES_SHOWN]
            details.append("renamed " + ", ".join(shown) + (" and others" if len(aliases) > len(shown) else ""))
        return Variant(value, "; ".join(reversed(details))) if details else relaid(Variant(value, ""), number, rng)

    def _is_kept(self, path: KeyPath, leaf: Leaf) -> bool:
        return any(str(each).lower() in self._keep for each in (*path, leaf))


def relaid(variant: Variant, number: int, rng: random.Random) -> Variant:
    """The same content in another layout, for when nothing else is left to change."""
    value = variant.value
    if isinstance(value, str):
        value, change = f"{value}\n(Reference {rng.randrange(16**4):04x}-{number})", "added a reference number"
    else:
        value = _reordered(value, rng)
        change = "repeated as it is" if repr(value) == repr(variant.value) else "reordered keys"
    return Variant(value, f"{variant.detail}; {change}" if variant.detail else change)


def _reordered(value: JsonValue, rng: random.Random) -> JsonValue:
    if isinstance(value, dict):
        # Keys with digits may be dates or periods, whose order means something.
        keys = list(value) if any(map(str.isdigit, "".join(value))) else rng.sample(list(value), len(value))
        return {key: _reordered(value[key], rng) for key in keys}
    return [_reordered(child, rng) for child in value] if isinstance(value, list) else value
