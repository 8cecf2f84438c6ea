"""The libraries' objects that the engine itself has to know."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from holdwater.servers.code.analyser.domain.facts import Fit
from holdwater.servers.code.analyser.domain.timing import Cause, Reads
from holdwater.servers.code.analyser.domain.values import Class, Data, Frame, Handle, Value, Via


@dataclass(eq=False)
class Method(Handle):
    """A library's method that is not called yet."""

    of: Value
    name: str


@dataclass(eq=False)
class Super(Handle):
    of: Class
    instance: Value


@dataclass(eq=False)
class Future(Handle):
    data: Value = field()


def awaited(value: Value) -> Value:
    return value.data if isinstance(value, Future) else value


@dataclass(eq=False)
class Indexer(Handle):
    """`loc` or `iloc`."""

    data: Data | Frame = field()
    how: Via


@dataclass(eq=False)
class Model(Handle):
    """An estimator or a transformer."""

    name: str
    settings: dict[str, Value] = field(default_factory=dict)
    parts: Sequence[Value] = ()  # its positional arguments
    given: tuple[Value | None, Value | None] | None = None  # inputs and labels, where the constructor takes them
    guessed: bool = False  # an unknown object that is used as an estimator is
    chosen: Reads = ()  # what its settings were picked by
    learned: Reads = ()
    trained: Fit | None = None
    sources: frozenset[str] | None = None  # once it is saved: the data that its script had read

    def causes(self) -> Iterable[Cause]:
        return (read.cause for read in self.learned + self.chosen if read.cause)
