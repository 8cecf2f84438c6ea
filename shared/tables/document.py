"""Opening data by what it contains, whatever it is called, and finding its one table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from holdwater.shared.decoding import decode
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.evidence import FileRole
from holdwater.shared.tables import archives, frames, limits, markup, workbook
from holdwater.shared.tables.delimited import split_delimited
from holdwater.shared.tables.errors import NoRowsError
from holdwater.shared.tables.grid import Grid
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.json_text import check_depth, looks_like_json, parse_json
from holdwater.shared.tables.layout import find_table
from holdwater.shared.tables.names import key, words
from holdwater.shared.tables.source import Source, open_source
from holdwater.shared.tables.split_dates import join_split_dates
from holdwater.shared.tables.table import Table
from holdwater.shared.text import quote

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

_FENCED = re.compile(rb"\s*```[^\r\n`]*(?=[\r\n])")


@dataclass
class Document:
    """Data that is parsed but not yet understood. One of the last four fields is set."""

    source: Source
    format: str
    grids: dict[str, Grid] = field(default_factory=dict)
    json: Any = None
    frame: pl.DataFrame | None = None
    xml: Element | None = None

    def table(self, date_order: str | None = None, prefer: Sequence[str] = ()) -> Table:
        """Among several sheets or lists, one named by a word in `prefer` is taken."""
        if self.frame is not None:
            if self.frame.is_empty():
                raise NoRowsError(
                    self.source.argument, f"{self.source.label} holds no rows of data", "Check what was passed."
                )
            table = Table.of(self.source, self.format, self.frame)
        elif self.json is not None:
            table = json_table(self.json, self.source, self.format, prefer)
        elif len(self.grids) == 1:
            table = find_table(next(iter(self.grids.values())), self.source, self.format)
        else:
            table = self._best_sheet(prefer)
        table.date_order = date_order
        return join_split_dates(table)

    def _best_sheet(self, prefer: Sequence[str]) -> Table:
        if chosen := self.source.select(list(self.grids)):
            return find_table(self.grids[chosen], self.source, self.format)
        tables = {}
        for name, grid in self.grids.items():
            try:
                tables[name] = find_table(grid, self.source, self.format)
            except InputError:
                continue  # A sheet of notes.
        if not tables:
            raise self.source.error(f"{self.source.label} holds no table", "Give a CSV, JSON, Parquet or xlsx table.")
        numeric = [name for name, table in tables.items() if table.numeric_columns() and len(table) > 1]
        dated = [name for name in numeric if tables[name].time_columns()]
        names = dated or numeric or [name for name, table in tables.items() if len(table.columns) > 1] or list(tables)
        name = self.source.choose([n for n in names if {key(n), *words(n)} & set(prefer)] or names, "sheets of data")
        tables[name].notes.append(f"Read from the sheet {quote(name)}.")
        return tables[name]


def open_document(data: Any, argument: str, role: FileRole) -> Document:
    source = open_source(data, argument, role)
    if source.content is None:
        return _from_object(source)
    # The source outlives the parse, and must not keep a large file in memory.
    content, source.content = source.content, b""
    if content.startswith(archives.GZIP_MAGIC):
        content = archives.gunzip(content, source)
    if content.startswith(archives.ZIP_MAGIC):
        with archives.open_zip(content, source) as archive:
            if not workbook.is_workbook(archive):
                content = archives.data_member(archive, source)
    return _from_bytes(content, source)


def read_table(data: Any, argument: str, *, role: FileRole = "subject", date_order: str | None = None) -> Table:
    """Any table, from a path, inline text, JSON values, or a pandas, polars or numpy object."""
    table = open_document(data, argument, role).table(date_order, prefer=[key(argument)])
    table.source.check_selectors_used()
    return table


def read_json(data: Any, argument: str, *, role: FileRole = "context") -> Any:
    """A JSON value from a path, from text or as it is, within the limits of size and nesting."""
    source = open_source(data, argument, role, limits.MAX_JSON_BYTES)
    source.check_selectors_used()
    if source.content is None:
        check_depth(source.value, argument)
        return source.value
    return parse_json(_text(source.content, argument), argument)


def _text(content: bytes, argument: str) -> bytes:
    """As UTF-8, and without the code fence that text copied from a chat comes in."""
    # ASCII is UTF-8 as it stands, and decoding a large file takes as long as parsing it.
    text = content if content.isascii() and b"\0" not in content else decode(content, argument).encode()
    if (fence := _FENCED.match(text)) and (end := text.rfind(b"```")) > fence.end():
        return text[fence.end() : end]
    return text


def _from_object(source: Source) -> Document:
    value = source.value
    if found := frames.frame_of(value, source):
        return Document(source, found[1], frame=found[0])
    if not isinstance(value, Iterable) or isinstance(value, set | frozenset) or hasattr(value, "read"):
        cause = f"a {type(value).__name__} is not a table"
        raise source.error(cause, "Give a path, the text itself, a list, or a pandas, polars or numpy object.")
    value = value if isinstance(value, Mapping | list) else list(value)
    if isinstance(value, Mapping) and value and all(hasattr(item, "to_dict") for item in value.values()):
        value = {name: item.to_dict() for name, item in value.items()}
    check_depth(value, source.argument)
    return Document(source, "json", json=value)


def _from_bytes(content: bytes, source: Source) -> Document:
    if content.startswith(archives.ZIP_MAGIC):
        with archives.open_zip(content, source) as archive:
            if not workbook.is_workbook(archive):
                raise source.error("it is an archive inside an archive", "Unzip it first.")
            workbook.check_extent(archive, source)
            source.shows_percent = workbook.formats_as_percent(archive)
        return Document(source, "xlsx", workbook.read_sheets(content, source))
    if content.startswith(workbook.XLS_MAGIC):
        return Document(source, "xls", workbook.read_sheets(content, source))
    if content.startswith(frames.PARQUET_MAGIC):
        return Document(source, "parquet", frame=frames.read_parquet(content, source))
    if re.match(rb"\x80[\x02-\x05]", content):
        raise source.error("it is a pickle, which could run code and is never opened", "Save it as CSV or Parquet.")
    text = _text(content, source.argument)
    if looks_like_json(text):
        return Document(source, "json", json=parse_json(text, source.argument))
    if markup.looks_like_markup(text):
        if markup.is_html(text):
            return Document(source, "html", markup.html_grids(text, source))
        return Document(source, "xml", xml=markup.parse_xml(text, source))
    grid = split_delimited(text, source.argument)
    source.comma_separated = grid.separator == ","
    return Document(source, "csv", {"": grid})
