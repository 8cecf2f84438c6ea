"""Two copies of an audit that have both grown: the other's new events go after ours, under new numbers."""

from holdwater.shared.errors import InputError
from holdwater.shared.session.events import AnyEvent, Claimed, Entry, Held, Retired
from holdwater.shared.session.log import Log


def to_add(ours: Log, theirs: Log) -> list[AnyEvent]:
    if ours.hashes[0] != theirs.hashes[0]:
        raise InputError("path", "another audit has this id here", "Import it with another HOLDWATER_HOME.")
    held = {event.merged_from or link: event for event, link in zip(ours.events, ours.hashes, strict=True)}
    numbers: dict[int, int] = {}
    claims: dict[str, str] = {}
    added: list[AnyEvent] = []
    for event, link in zip(theirs.events, theirs.hashes, strict=True):
        own = held.get(event.merged_from or link)
        if own is None:
            own = event.model_copy(deep=True, update={"merged_from": event.merged_from or link})
            own.seq = len(ours.events) + len(added) + 1
            if isinstance(own, Retired | Held):
                own.target = numbers.get(own.target, 0)
            if isinstance(own, Claimed):
                stated = sum(isinstance(each, Claimed) and each.relation == "states" for each in (*ours.events, *added))
                own.claim_id = claims.get(own.claim_id, f"c{stated + 1}")
                own.evidence_ids = [f"e{numbers[each.seq]}" for name in own.evidence_ids if (each := theirs.find(name))]
            if isinstance(own, Retired) and own.boundary:
                own.target = _boundary(
                    ours, added, {numbers[seq] for seq in numbers if seq <= _target(event)}, event.id
                )
            added.append(own)
        numbers[event.seq] = own.seq
        if isinstance(event, Claimed) and isinstance(own, Claimed):
            claims[event.claim_id] = own.claim_id
    return added


def _target(event: AnyEvent) -> int:
    assert isinstance(event, Retired)
    return event.target


def _boundary(ours: Log, added: list[AnyEvent], meant: set[int], name: str) -> int:
    """It may not withdraw evidence that whoever drew it never saw."""
    last = max(meant)
    for each in [*ours.events, *added][:last]:
        if isinstance(each, Entry | Claimed) and each.seq not in meant and not ours.retirement(each):
            cause = f"both copies have grown, and the other's boundary {name} would also withdraw {each.id} of this one"
            raise InputError("path", cause, f"Retire {each.id} here, import again, and then supply it anew.")
    return last
