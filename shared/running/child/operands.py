"""Lines up the two sides of each way in which a position can meet a return, element by element."""

from __future__ import annotations

import sys
from collections.abc import Callable, ItemsView, MappingView, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

from .values import floats, library, numpy

MAX_FILTERED_COLUMNS = 16
MAX_BUCKETS = 10
MOST_INTEREST = 0.002


def _add(result: Any, amounts: Any) -> Any:
    return result + amounts


@dataclass
class Pair:
    """Two float arrays of one shape. In every kind but `product` and `scaled`, `left` selects from `right`.

    `like` lends its dates. `disturb` gives the script's result as if `amounts` had been added to the elements.
    """

    kind: str
    left: Any
    right: Any
    like: Any
    disturb: Callable[[Any, Any], Any] = _add
    column: str = ""


def product(left: Any, right: Any, axis: Any = None, kind: str = "product") -> list[Pair]:
    if not (library(left) or library(right)) or any(type(each).__name__ == "Expr" for each in (left, right)):
        return []
    by_rows = axis in (0, "index")
    if library(left) == library(right) == "pandas":
        if left.ndim == right.ndim:
            if not all(one.equals(other) for one, other in zip(left.axes, right.axes)):
                left, right = left.align(right)
        elif left.ndim == 2:
            left, right = left.align(right, axis=0 if by_rows else 1)
        else:
            right, left = right.align(left, axis=0 if by_rows else 1)
    like = max((left, right), key=lambda each: (getattr(each, "ndim", 0), library(each) == "pandas"))
    one, other = floats(left), floats(right)
    if one is None or other is None or not one.size or not other.size:
        return []
    if by_rows and {one.ndim, other.ndim} == {1, 2}:
        one, other = (each[:, None] if each.ndim == 1 else each for each in (one, other))
    if not (one.ndim and other.ndim):
        kind = "scaled"
    one, other = numpy().broadcast_arrays(one, other)
    return [Pair(kind, one, other, like)] if one.ndim and one.size else []


def dot(left: Any, right: Any) -> list[Pair]:
    """A vector with a vector, or a matrix with one weight per column."""
    shapes = [getattr(each, "ndim", 0) for each in (left, right)]
    if shapes not in ([1, 1], [2, 1]):
        return dot(right.T, left) if shapes == [1, 2] else []
    return _summed(product(left, right))


def _summed(pairs: list[Pair]) -> list[Pair]:
    for pair in pairs:
        pair.disturb = lambda result, amounts: (
            result + (amounts.sum(axis=-1) if numpy().ndim(result) else amounts.sum())
        )
    return pairs


def choice(condition: Any, chosen: Any, otherwise: Any) -> list[Pair]:
    """`where(condition, chosen, otherwise)`. A fixed outcome other than nothing is a stop, not a position."""
    if not library(condition):
        return []
    if _is_nothing(chosen):
        condition, chosen, otherwise = ~condition.astype(bool), otherwise, chosen
    if not library(chosen):
        return []
    if not _is_nothing(otherwise):
        other = floats(otherwise) if library(otherwise) else None
        if other is None or not ((other > 0).any() and (other < 0).any()):
            return []
    return product(condition, chosen, axis=0, kind="mask")


def _is_nothing(value: Any) -> bool:
    """Or no more than a bar's interest on cash."""
    if library(value) and (numbers := floats(value)) is not None and numbers.size > 30:
        return not ((numbers < 0) | (numbers > MOST_INTEREST)).any()
    return value is None or (isinstance(value, (int, float)) and not (value < 0 or value > MOST_INTEREST))


def method(name: str, owner: Any, args: tuple[Any, ...], options: dict[str, Any]) -> list[Pair]:
    """A numpy function or a pandas method that multiplies or selects."""
    given = args if not library(owner) else (owner, *args)
    if not given or not any(library(each) for each in given):
        return []
    if name == "average":
        return _summed(product(options["weights"], given[0])) if "weights" in options else []
    if len(given) < 2:
        return []
    if name in ("mul", "multiply"):
        return product(given[0], given[1], options.get("axis", given[2] if len(given) > 2 else None))
    if name == "einsum":
        is_plain = len(given) == 3 and given[1].shape[-1:] == given[2].shape[-1:] and given[1].ndim >= given[2].ndim
        return (
            _summed(product(given[1], given[2]))
            if is_plain and given[1].shape[-given[2].ndim :] == given[2].shape
            else []
        )
    if name not in ("where", "mask"):
        return dot(given[0], given[1])
    if not library(owner):
        return choice(*given) if len(given) == 3 else []
    other = options.get("other", given[2] if len(given) > 2 else None)
    return choice(given[1], owner, other) if name == "where" else choice(given[1], other, owner)


def reduced(owner: Any, args: tuple[Any, ...]) -> Any:
    """The floats that a `mean` or `sum` is taken of."""
    source = owner.obj if type(owner).__name__ == "SeriesGroupBy" else owner if library(owner) or not args else args[0]
    if library(source) == "polars" and type(source).__name__ == "Series" and "numpy" in sys.modules:
        source = source.to_numpy()
    if library(source) not in ("numpy", "pandas") or not source.size or not source.ndim:
        return None
    kinds = source.dtypes if hasattr(source, "columns") else [source.dtype]
    return floats(source) if all(each.kind == "f" for each in kinds) else None


def buckets(grouped: Any, returns: Any) -> list[Pair]:
    """A mean of returns by quantile or by signal: the bucket that a row falls in is its position."""
    groupings = getattr(grouped, "_grouper", None) or grouped.grouper
    few = [each for each in groupings.groupings if 2 <= each.ngroups <= MAX_BUCKETS and len(each.codes) == len(returns)]

    def disturb(result: Any, amounts: Any) -> Any:
        return result + numpy().abs(amounts).max() * (numpy().arange(len(result)) % 7)

    return [Pair("filter", each.codes + 1.0, returns, grouped.obj, disturb) for each in few[-1:]]


def evaluated(frame: Any, text: str, left: str, right: str) -> list[Pair]:
    *earlier, last = (line.strip() for line in text.strip().splitlines())
    source = frame.eval("\n".join(earlier)) if earlier else frame
    pairs = product(source.eval(left), source.eval(right))
    column = last.partition("=")[0].strip()

    def disturb(result: Any, amounts: Any) -> Any:
        changed = frame if result is None else result
        if changed.ndim == 1:
            return changed + amounts
        changed[column] = changed[column] + amounts
        return result

    return [replace(each, disturb=disturb) for each in pairs]


def aligned(left: Any, right: Any) -> Any:
    """The two sides of a ratio or difference of vectors, as the two columns of an array."""
    if library(left) == library(right) == "pandas" and not left.index.equals(right.index):
        left, right = left.align(right)
    one, other = floats(left), floats(right)
    return None if one is None or other is None else numpy().column_stack(numpy().broadcast_arrays(one, other))


def basket(frame: Any, returns: Any) -> list[Pair]:
    """A mean or sum across columns holds every one of them."""
    return _summed([Pair("basket", 1.0 * (returns == returns), returns, frame)])


def selection(source: Any, key: Any) -> list[Pair]:
    """`returns[mask]`, `frame.loc[mask, "returns"]`, or `frame[mask]` with each of its columns."""
    table = source.obj if type(source).__name__ == "_LocIndexer" else source
    mask, *rest = key if isinstance(key, tuple) else (key,)
    kinds = (
        {each.kind for each in mask.dtypes}
        if hasattr(mask, "columns")
        else {getattr(getattr(mask, "dtype", None), "kind", "")}
    )
    if library(table) not in ("numpy", "pandas") or kinds != {"b"} or not library(mask):
        return []
    if rest and library(table) == "numpy" and table.ndim == 2 and isinstance(rest[0], int):
        table = table[:, rest[0]]
    elif rest:
        if library(table) != "pandas" or not isinstance(rest[0], str):
            return []
        table = table[rest[0]]
    elif library(table) == "numpy" and table.shape[1:] == (1,) and mask.ndim == 1:
        mask = numpy().asarray(mask)[:, None]
    if library(table) == "pandas" and table.ndim == 2:
        if mask.ndim == 2:
            return product(mask, table, kind="mask")
        names = [name for name, kind in table.dtypes.items() if kind.kind == "f" and isinstance(name, str)]
        pairs = [(name, pair) for name in names[-MAX_FILTERED_COLUMNS:] for pair in selection(table[name], mask)]
        return [
            Pair("filter", pair.left, pair.right, table, _column_adder(name, pair.left), name) for name, pair in pairs
        ]
    if table.shape != mask.shape:
        return []
    pairs_of_rows = product(
        mask.reindex(table.index) if library(mask) == library(table) == "pandas" else mask, table, kind="mask"
    )
    for each in pairs_of_rows:
        each.disturb = _row_adder(each.left)
    return pairs_of_rows


def _row_adder(kept: Any) -> Callable[[Any, Any], Any]:
    return lambda result, amounts: result + amounts[kept > 0].reshape(result.shape)


def _column_adder(name: str, kept: Any) -> Callable[[Any, Any], Any]:
    return lambda result, amounts: result.assign(**{name: result[name] + amounts[kept > 0]})


def winner(name: str, owner: Any, args: tuple[Any, ...], result: Any) -> tuple[int, str] | None:
    """How many candidates a max, argmax or sort chose from, and which came first."""
    is_function = owner is None or isinstance(owner, ModuleType)
    candidates: Any = (args[0] if len(args) == 1 else None) if is_function else owner
    if not isinstance(candidates, (Sequence, dict, MappingView)) and not getattr(candidates, "shape", None):
        return None
    size = len(candidates)
    if not 3 <= size <= 100_000 or result is None:
        return None
    if library(result) == "pandas":
        return (
            (size, str(result.index[0])) if name in ("sort_values", "nlargest", "nsmallest") and len(result) else None
        )
    if name == "argsort":
        return (size, f"number {result[-1] + 1}") if result.ndim == 1 else None
    if library(result):
        return None
    if name in ("max", "min", "sorted"):
        best = result[0] if name == "sorted" else result
        if library(candidates):
            numbers = floats(candidates)
            found = [] if numbers is None else numpy().flatnonzero(numbers == best)
            return (numbers.size, f"number {found[0] + 1}") if len(found) else None
        if isinstance(candidates, dict):
            return size, str(best)[:80]
        if isinstance(candidates, ItemsView):
            return size, str(best[0])[:80]
        return next(((size, f"number {at + 1}") for at, each in enumerate(candidates) if each is best), None)
    return (getattr(candidates, "size", size), str(result)[:80] if name.startswith("idx") else f"number {result + 1}")
