"""Keeping an MCP reply short: the worst comes first, totals always, the rest by page."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import Paging, Result
from holdwater.shared.toolkit.render import to_json, to_markdown

# Both forms together, since some clients pass both to the model.
REPLY_CHARACTERS = 19_600
# Of JSON, per page. Pages depend on the paged lists alone, so that every call splits them alike.
PAGE_CHARACTERS = 6_000
SHORTEST_CUT_TEXT = 120


def fit(name: str, result: Result, page: int = 1, *, can_page: bool = True) -> Result:
    if page == 1 and _fits(name, result):
        return result
    paged = result.paged if can_page else ()
    pages = _paginate(result, paged)
    if page > len(pages):
        raise InputError("page", f"this result has {len(pages)} page(s)", "Ask for one of those.")
    totals = {field: len(getattr(result, field)) for field in paged if pages[page - 1][field] != getattr(result, field)}
    more = say("Call again with page={page} for more.", page=page + 1) if page < len(pages) else ""
    cut = result.model_copy(update=pages[page - 1]).model_copy(deep=True)
    cut.paging = Paging(
        page=page, pages=len(pages), totals=totals, more=sentences(more, say("The CLI's --json is never cut."))
    )
    while not _fits(name, cut) and (longest := max(_parts(cut, "", paged), key=lambda part: part.size, default=None)):
        whole = longest.value
        cut.paging.totals.setdefault(longest.path, len(whole))
        if isinstance(whole, str):
            longest.put(whole[: max(len(whole) // 2, SHORTEST_CUT_TEXT - 1)] + "…")
        else:
            keep = len(whole) * 2 // 3 if len(whole) < 100 else len(whole) // 4
            longest.put(whole[:keep] if isinstance(whole, list) else dict(list(whole.items())[:keep]))
    return cut


def _fits(name: str, result: Result) -> bool:
    size = len(json.dumps(to_json(result), ensure_ascii=False))
    return size < REPLY_CHARACTERS and size + len(to_markdown(name, result)) <= REPLY_CHARACTERS


def _size(value: Any) -> int:
    return len(json.dumps(to_jsonable_python(value), ensure_ascii=False))


def _paginate(result: Result, fields: tuple[str, ...]) -> list[dict[str, list[Any]]]:
    pages: list[dict[str, list[Any]]] = [{field: [] for field in fields}]
    used = 0
    for field in fields:
        for item in getattr(result, field):
            size = _size(item)
            if used and used + size > PAGE_CHARACTERS:
                pages.append({field: [] for field in fields})
                used = 0
            pages[-1][field].append(item)
            used += size
    return pages


@dataclass(frozen=True)
class _Part:
    path: str
    value: Any
    size: int
    put: Callable[[Any], None]


# An agent must always see these whole, though a long sentence in one may be shortened.
_KEPT_WHOLE = ("checks", "next_steps", "caveats", "owed")


def _parts(holder: Any, prefix: str, paged: tuple[str, ...]) -> Iterator[_Part]:
    """Everything that could be shortened: lists, mappings and long text."""
    members: list[tuple[Any, Any]]
    put: Callable[[Any, Any], None]
    if isinstance(holder, BaseModel):
        members, put = list(holder), holder.__dict__.__setitem__
    elif isinstance(holder, list | dict):
        members, put = list(holder.items() if isinstance(holder, dict) else enumerate(holder)), holder.__setitem__
    else:
        return
    for key, value in members:
        path = f"{prefix}[{key}]" if isinstance(key, int) else f"{prefix}.{key}".lstrip(".")
        if path in ("paging", "disclaimer", "headline.command"):
            continue
        if isinstance(value, str) and len(value) > SHORTEST_CUT_TEXT:
            # The items are what a page is for, so long text elsewhere is shortened first.
            yield _Part(path, value, len(value) // (16 if path.partition("[")[0] in paged else 1), partial(put, key))
            continue
        if isinstance(value, list | dict) and len(value) > 1:
            is_protected = path in paged or path in _KEPT_WHOLE
            yield _Part(path, value, 0 if is_protected else _size(value), partial(put, key))
            if len(value) > 100 and not is_protected:
                continue
        yield from _parts(value, path, paged)
