"""What a date means, from the name of its field or the words before it."""

import re
from functools import lru_cache
from typing import Literal

# published: when it became known. dated: the row's own time. echo: the date that was asked for.
Role = Literal["published", "dated", "echo", "revised", "period", "scheduled", "wall_clock"]

_ROLES: tuple[tuple[Role, str], ...] = (
    ("scheduled", r"\b(next|upcoming|schedul\w*|expected|estimated|planned|tentative)\b"),
    (
        "wall_clock",
        r"\b(retriev\w*|fetch\w*|generated|request\w*|respon\w+|access\w*|cached?|crawl\w*|scrape\w*|server|quer\w+"
        r"|download\w*|ingest\w*|indexed|logged|refreshed|wall|now|served|executed|run|loaded|pulled|synced)\b|抓取|获取时间",
    ),
    ("revised", r"\b(updated?|modified|revised|edited|amended|restated)\b|更新"),
    (
        "published",
        r"\b(publi\w+|pub|pubdate|filed|fill?ing|accepted|acceptance|released?|posted|issued|announced|announcement"
        r"|ann|disclos\w+|known|available|reported|written|seen|seendate|vintage|realtime start|display ?time|learn\w+"
        r"|closed|resolved|settled|exit\w*|outcome|realized|realised|recorded|added|stored)\b|发布|公告|披露|发表",
    ),
    (
        "scheduled",
        r"\b(expir\w*|maturity|matures|ex|exdate|pay\w*|record|earnings|resolves|resolution|due|deadline|effective"
        r"|settlement|event|meeting|until|delivery|lockup|ttl)\b|预计|到期|除权",
    ),
    (
        "period",
        r"\b(period|fiscal\w*|quarter|ending|ended|end|report date|transaction|observation|month)\b|报告期|截止",
    ),
    ("echo", r"\b(as ?of|curr(ent)? date|today|analysis date)\b"),
    (
        "dated",
        r"^((trade|trading|bar|quote|price|market|news|article|entry|decision|snapshot|open|close|last|latest|local"
        r"|utc|unix) )*(date|dates|time|times|datetime|timestamps?|stamp|ts|t|dt|day|when|index|at|on|created|decided"
        r"|dated|session|dateline|age|page age)( (at|on|utc|time|date|ms|iso|str|et))*$|日期|时间",
    ),
)
_PATTERNS = [(role, re.compile(pattern)) for role, pattern in _ROLES]
# The bounds of what was asked for, which date nothing.
_WINDOW = re.compile(r"^(from|to|since|start|window\b.*|(from|to|start) (date|time)|(date|time) (from|to))$")
_ENVELOPE = re.compile(
    r"\b(ticker|tickers|symbol|symbols|count|total|status|ok|success|code|query|params|parameters|request|source"
    r"|provider|currency|page|pagination|cursor|limit|offset|id|type|tool|version|latency|elapsed|duration|took|ms"
    r"|interval|timezone|zone|unit|units|error|definition|meta|disclaimer|copyright|more|response time|adjusted)\b"
)
_CALENDAR = re.compile(r"calendar|upcoming|schedul|\bnext\b|\bevents?\b|estimate|forecast|guidance|holiday|dividend")
_STATEMENT = re.compile(
    r"balance sheet|income|cash ?flow|statement|fundamental|financials|\bfred\b|macro|\bcpi\b|\bgdp\b|insider"
)
_OUTCOME = re.compile(r"\b(actual|surprise|reported|realized|realised|result|outcome)\b|公布值|今值")
_BODY = re.compile(r"\b(title|headline|text|content|body|summary|snippet|description|lesson|reflection|note|answer)\b")


@lru_cache(maxsize=1 << 12)
def words(name: str) -> str:
    """publishedAt, published_at and "Published at" are one name."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:80]).lower()))


@lru_cache(maxsize=1 << 12)
def role_of(name: str) -> Role | None:
    spelled = words(name)
    if _WINDOW.match(spelled):
        return "wall_clock"
    return next((role for role, pattern in _PATTERNS if pattern.search(spelled)), None)


@lru_cache(maxsize=1 << 12)
def may_hold_a_number(name: str) -> bool:
    """Whether a number in this field can be a time: `earnings` or `volume` of 1.7e9 is not."""
    timely = r"\b(date|dates|time|times|datetime|timestamps?|ts|t|dt|at|on|utc|created|published|index)\b"
    return re.search(timely, words(name)) is not None


@lru_cache(maxsize=1 << 12)
def setting_of(name: str) -> Role | None:
    """What a plain date means under a tool or a field of this name."""
    spelled = words(name)
    if re.search(r"\b(news|articles?|search|headlines?|posts?)\b", spelled):
        return "dated"
    return "scheduled" if _CALENDAR.search(spelled) else "period" if _STATEMENT.search(spelled) else None


@lru_cache(maxsize=1 << 12)
def kind_of(name: str) -> Literal["body", "outcome", "envelope"] | None:
    spelled = words(name)
    if _OUTCOME.search(spelled) and spelled != "result":
        return "outcome"
    return "body" if _BODY.search(spelled) else "envelope" if _ENVELOPE.search(spelled) else None
