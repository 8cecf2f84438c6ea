"""The holder count, which several vendors report."""

from typing import Any

from holdwater.servers.sources.scale import HOLDER_BASE
from holdwater.servers.sources.vendors.adapter import Reading, malformed, scored, unavailable
from holdwater.servers.sources.vendors.fields import Fields
from holdwater.shared.i18n import say


def holder_base(payload: Any, path: str) -> Reading:
    fields = Fields(payload)
    count = fields.number(path, least=0)
    if fields.unusable:
        return malformed("holder_base", fields.note(say("The holder count is not a count.")))
    if not count:
        reason = (
            say("No holder count.")
            if count is None
            else say("{path} is 0, which vendors also send for held tokens.", path=path)
        )
        return unavailable("holder_base", fields.note(reason))
    return scored("holder_base", HOLDER_BASE(count), say("{count:,.0f} holders.", count=count), count)
