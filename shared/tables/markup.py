"""XML and HTML reports. Entities are not expanded and nothing is fetched."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from holdwater.shared.tables import limits
from holdwater.shared.tables.grid import Grid
from holdwater.shared.tables.source import Source

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

_LONGEST_SPAN = 50


def looks_like_markup(content: bytes) -> bool:
    # MetaTrader's CSV header, <DATE> <TIME> <OPEN>, is not markup.
    return re.match(rb"\s*<(?![A-Z]+>[\t,;])[?!A-Za-z]", content[:4096]) is not None


def is_html(content: bytes) -> bool:
    return re.search(rb"(?i)<(!doctype html|html|table)\b", content[:4096]) is not None


def parse_xml(content: bytes, source: Source) -> Element:
    from lxml import etree

    limits.check_size(source.argument, "the XML", len(content), limits.MAX_MARKUP_BYTES)
    if b"<!ENTITY" in content:
        raise source.error("the XML defines entities, which are not expanded", "Export it again without a DTD.")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, encoding="utf-8")
    try:
        return etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if "depth" in str(error):
            raise limits.too_deep(source.argument) from None
        raise source.error(f"it is not valid XML at line {error.lineno}", "Export it again.") from None


def html_grids(content: bytes, source: Source) -> dict[str, Grid]:
    from lxml import etree

    limits.check_size(source.argument, "the HTML", len(content), limits.MAX_MARKUP_BYTES)
    root = etree.fromstring(content, etree.HTMLParser(no_network=True, encoding="utf-8"))
    tables: dict[Element | None, list[list[str]]] = {}
    for row in [] if root is None else root.iter("tr"):
        tables.setdefault(next(row.iterancestors("table"), None), []).append(_cells(row))
    return {f"table{n}": Grid.of_rows(rows, source.argument) for n, rows in enumerate(tables.values(), 1)}


def _cells(row: Element) -> list[str]:
    cells = []
    for cell in row.iterchildren("td", "th"):
        if "hidden" not in cell.get("class", ""):
            span = cell.get("colspan", "1")[:3]
            cells.append(" ".join("".join(map(str, cell.itertext())).split()))
            cells += [""] * (min(int(span), _LONGEST_SPAN) - 1 if span.isdecimal() else 0)
    return cells
