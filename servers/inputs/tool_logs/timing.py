"""One item against one decision."""

import re
from datetime import tzinfo
from typing import Literal

from holdwater.servers.inputs.tool_logs.items import Item
from holdwater.servers.inputs.tool_logs.stamps import HAS_YEAR, WRITTEN, Stamp, from_match, is_after_the_close, order

Finding = Literal[
    "late", "on_time", "same_day", "scheduled", "undated", "period_only", "close_call", "revised_later",
    "tells_of_later", "open_bar", "forward_field",
]  # fmt: skip
_HAPPENED = re.compile(
    r"\b(fell|rose|closed|gained|lost|dropped|rallied|returned|jumped|plunged|surged|crashed|climbed|sank|slid|soared"
    r"|missed|beat|reported|announced|traded|ended|hit|reached|sold|bought|exited|was|were|had)\b|收于|收盘报|已于",
    re.IGNORECASE,
)
_TO_COME = re.compile(
    r"\b(will|would|could|may|might|shall|expect\w*|schedul\w*|due|next|upcoming|expir\w*|until|through|ending|plans?"
    r"|set (for|to)|payable|record|effective|matur\w*|deadline|guidance|forecast\w*|target\w*|to be|begin\w*|start\w*"
    r"|postponed|delayed|moved|extended|slated|calls?|puts?|options?|meeting|launch\w*|ahead)\b|将|预计",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"(?<=[a-z0-9%)]{2}[.!?])\s+(?=[A-Z])|[\n。]")


def place(item: Item, decision: Stamp, zone: tzinfo | None) -> tuple[Finding, Stamp | None]:
    """What the item's dates show, and the date that shows it."""
    placed = [(role, stamp, order(stamp, decision, zone)) for role, stamp in item.dates if role != "wall_clock"]
    roles = {role for role, _, _ in placed}
    # Beside a date of publication, another plain date is that of the event announced, unless its outcome is there too.
    telling: set[str | None] = {"published"} if "published" in roles else {"dated", "echo"}
    if not roles & {"published", "dated", "echo", "scheduled", "period"}:
        telling |= {"revised", None} if item.text else {"revised"}
    later = [(role, stamp) for role, stamp, where in placed if where == "after"]
    for role, stamp in later:
        is_an_outcome = item.has_outcome and role in ("scheduled", "period", "dated")
        is_unfinished = role == "period" and "published" not in roles and "scheduled" not in roles
        if (role in telling and role is not None) or is_an_outcome or is_unfinished:
            return "late", stamp
    for role, stamp in later:
        if role == "revised":
            return "revised_later", stamp
        if role is None or (role == "dated" and item.text):
            return "tells_of_later", stamp
    if mentioned := _told_as_past(item.text, decision):
        return "tells_of_later", mentioned
    own = [(stamp, where) for role, stamp, where in placed if role in telling]
    if "period" in roles and "published" not in roles:
        if "scheduled" not in roles:
            return "period_only", next(stamp for role, stamp, _ in placed if role == "period")
        own = []
    for stamp, where in own:
        # A decision that has only a day is usually filled at that day's close.
        is_evening_news = where == "same_day" and ("published" in roles or item.text)
        if where == "unclear" or (is_evening_news and is_after_the_close(stamp, decision.last, zone)):
            return "close_call", stamp
    if own:
        stamp, where = max(own, key=lambda pair: pair[0].last)
        return "same_day" if where == "same_day" else "on_time", stamp
    if "scheduled" in roles:
        return "scheduled", next(stamp for role, stamp, _ in placed if role == "scheduled")
    return "undated", None


def _told_as_past(text: str, decision: Stamp) -> Stamp | None:
    """A later date that the text speaks of in the past tense, as a lesson in a memory does."""
    if max(HAS_YEAR.findall(text), default="") < str(decision.last.year):
        return None
    for sentence in _SENTENCE.split(text):
        for written in WRITTEN.finditer(sentence) if HAS_YEAR.search(sentence) else ():
            stamp = from_match(written)
            if stamp and stamp.first > decision.last:
                rest = WRITTEN.sub("", sentence)
                if _HAPPENED.search(rest) and not _TO_COME.search(rest):
                    return stamp
    return None
