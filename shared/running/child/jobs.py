"""What the child is asked to do."""

from __future__ import annotations

from dataclasses import dataclass, field

from .record import Line

# How much of each statement's value a run records.
NO_VALUES, LAST_VALUES, ALL_VALUES = 0, 1, 2


@dataclass(frozen=True)
class Subject:
    """What to run. `target` names a function or class in the script, to be called on `data`.

    With `module`, the script runs as `python -m` would run it. `roots` are searched for the project's imports.
    """

    script: str
    cwd: str
    python: str
    root: str
    roots: tuple[str, ...] = ()
    module: str | None = None
    args: tuple[str, ...] = ()
    target: str | None = None
    data: str | None = None
    positions: str | None = None
    returns: str | None = None
    # Code to run in place of a file's, or of a cell's (`path#cell`).
    edited: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Policy:
    """What a run may do. Its writes are always private."""

    seconds: float
    allows_network: bool = False
    # On Linux, have the kernel hold native code to the rules too.
    asks_kernel: bool = True
    # An ISO date. No row from it on reaches the script.
    seal: str | None = None


@dataclass(frozen=True)
class Settings:
    """The same for all the jobs of one server. `files` and `imports` are what the script plainly imports."""

    subject: Subject
    policy: Policy
    scratch: str
    forks: bool
    memory_bytes: int
    now: float
    files: list[str]
    imports: list[str]


@dataclass(frozen=True)
class Tamper:
    """Add `amounts` to elements of the product `key`; or nudge `sites`, where they meet `price` or everywhere."""

    key: str = ""
    amounts: dict[int, float] = field(default_factory=dict)
    sites: tuple[int, ...] = ()
    price: float | None = None


@dataclass(frozen=True)
class Edit:
    """A binary table's new content, by column position. `kept` has one byte a row: 1 to keep it."""

    kept: bytes
    numbers: dict[int, bytes]
    texts: dict[int, dict[int, str]]


@dataclass(frozen=True)
class Rewrite:
    """Write `source` to `copy` with some tables edited, or, for an archive, some members taken from other files."""

    source: str
    copy: str
    edits: dict[str, Edit] = field(default_factory=dict)
    members: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Disk:
    """What the private copy starts with. Anything else is fetched when Python code asks for it."""

    # Copy the whole project, so that native code finds whatever it looks for.
    is_whole: bool = False
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    # Folders that the project lacks, and expects to write in.
    made: tuple[str, ...] = ()
    # For a user's path, the file to put in its place.
    copies: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Stage:
    """Another script of the project, which writes an input."""

    script: str
    args: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    """One run of the script, after the scripts in `stages`; or, with `decodes`, a reading of that binary file.

    An empty `decodes` only makes the `rewrites`.
    """

    number: int = 0
    folder: str = ""
    seconds: float = 0.0
    decodes: str | None = None
    disk: Disk = field(default_factory=Disk)
    rewrites: tuple[Rewrite, ...] = ()
    downloads: dict[str, str] = field(default_factory=dict)
    stages: tuple[Stage, ...] = ()
    detail: int = NO_VALUES
    # The operations to record: None for all.
    watched: frozenset[int] | None = None
    # The statements whose values to record: None for all.
    kept: frozenset[int] | None = None
    aimed: frozenset[Line] = frozenset()
    tamper: Tamper | None = None
    preload: tuple[str, ...] = ()
    # A case to call the target on: see `asking`.
    ask: str | None = None
