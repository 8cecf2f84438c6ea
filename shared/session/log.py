"""An audit's events, sorted into what later questions need. Nothing here judges."""

from collections import defaultdict
from typing import TypeVar

from holdwater.shared.schemas.base import CheckName
from holdwater.shared.session.events import (
    AnyEvent,
    Claimed,
    Counted,
    Entry,
    Event,
    Opened,
    Retired,
    Scope,
    ScopeStated,
)

E = TypeVar("E", bound=Event)


class Log:
    def __init__(self, audit_id: str, folder: str = "") -> None:
        self.audit_id = audit_id
        # Where the project is now, and where it was if the audit began in format 1.
        self.folder = folder
        self.first_folder: str | None = None
        self.events: list[AnyEvent] = []
        self.hashes: list[str] = []
        self.entries: defaultdict[CheckName, list[Entry]] = defaultdict(list)
        self.scope = Scope()
        self.stated_by: dict[str, ScopeStated] = {}
        self._by_type: defaultdict[type, list[AnyEvent]] = defaultdict(list)
        self._retired: dict[int, Retired] = {}

    @property
    def head(self) -> str:
        """The chain starts from the audit's id, so events cannot be moved between audits."""
        return self.hashes[-1] if self.hashes else self.audit_id

    @property
    def opened(self) -> Opened:
        return self.of(Opened)[0]

    def of(self, kind: type[E]) -> list[E]:
        return self._by_type[kind]  # type: ignore[return-value]

    def find(self, event_id: str) -> AnyEvent | None:
        number = event_id.removeprefix("e")
        is_id = number.isascii() and number.isdigit() and len(number) < 12 and 0 < int(number) <= len(self.events)
        return self.events[int(number) - 1] if is_id else None

    def retirement(self, event: Event) -> Retired | None:
        return self._retired.get(event.seq)

    def add(self, event: AnyEvent, link: str) -> None:
        self.events.append(event)
        self.hashes.append(link)
        self._by_type[type(event)].append(event)
        if isinstance(event, Entry):
            self.entries[event.evidence.check].append(event)
        elif isinstance(event, ScopeStated):
            facts = event.scope.model_dump(exclude_none=True)
            self.scope = self.scope.model_copy(update=facts)
            self.stated_by |= dict.fromkeys(facts, event)
        elif isinstance(event, Retired):
            # A boundary leaves counts alone: what was tried was tried.
            kinds = (Entry, Claimed) if event.boundary else (Entry, Claimed, Counted)
            for earlier in self.events[0 if event.boundary else event.target - 1 : event.target]:
                if isinstance(earlier, kinds):
                    self._retired.setdefault(earlier.seq, event)
