"""Choosing the items of a long or costly loop that stand for the rest.

Time treats two items alike unless they differ in a sign, in how far they reach, in what they read, or in a name or
number that the code tests for. Each such feature is followed in at least one item.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.values import Const, Data, Map, Seq, Value
from holdwater.servers.code.analyser.operations.iteration import MAX_UNROLLED, Items

MAX_NAMED_ITEMS = 80
MAX_VARIANTS_FOLLOWED = 24
MAX_RECORD_DEPTH = 4
Path = tuple[Hashable, ...]


def is_sampled(items: Items, run: Run, variants: int) -> bool:
    """Whether a list is too long to follow in full, however cheap a pass is."""
    count = len(items.values)
    if all(isinstance(value, Const) and isinstance(value.value, str) for value in items.values):
        return count > MAX_NAMED_ITEMS
    return count > 2 and (count > MAX_UNROLLED or run.repeats > 2 or abs(variants) * count > MAX_VARIANTS_FOLLOWED)


def representatives(run: Run, values: Sequence[Value], followed: int) -> set[int]:
    """The positions of the items that show something that the first few, which were followed, did not."""
    parts = [list(_parts(value, ())) for value in values]
    offsets = {path for item in parts[:followed] for path, part in item if part in run.offsets}
    counts: dict[Path, list[int]] = {}
    for path, part in (each for item in parts for each in item):
        if isinstance(part, Const) and type(part.value) is int and path in offsets:
            counts.setdefault(path, []).append(part.value)
    ends = {(path, end) for path, numbers in counts.items() for end in (min(numbers), max(numbers))}
    files = {run.scope.file, *(site.file for site in run.called)}
    sources = [run.project.source(path) for path in sorted(files)]
    seen: set[Hashable] = set()
    needed = set()
    for position, item in enumerate(parts):
        features = {(path, _feature(run, part, sources, is_offset=path in offsets)) for path, part in item}
        features |= ends & {(path, part.value) for path, part in item if isinstance(part, Const)}
        if position >= followed and not features <= seen:
            needed.add(position)
        seen |= features
    return needed


def _parts(value: Value, path: Path) -> Iterator[tuple[Path, Value]]:
    """The fields of a record of settings."""
    if isinstance(value, Seq | Map) and value.timeline is None and len(path) < MAX_RECORD_DEPTH:
        for key, item in enumerate(value.items) if isinstance(value, Seq) else value.entries.items():
            yield from _parts(item, (*path, key))
    else:
        yield path, value


def _feature(run: Run, value: Value, sources: list[Source], *, is_offset: bool) -> Hashable:
    if isinstance(value, Const):
        setting = value.value
        if isinstance(setting, str):
            steers = setting in run.outcome_names or any(each.steering.turns_on(setting) for each in sources)
            return str, setting if steers else ""
        if isinstance(setting, int | float):
            is_tested = is_offset and any(setting in each.steering.numbers for each in sources)
            return (float, setting if is_tested else None, (setting > 0) - (setting < 0))
        return repr(setting)
    if isinstance(value, Data):
        reads = frozenset((read.at, read.phase, read.cause and read.cause.site) for read in value.reads)
        return reads, value.kind, value.rows and value.rows[:2], value.lin and value.lin.sign()
    return value
