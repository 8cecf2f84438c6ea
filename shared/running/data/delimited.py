"""CSV and its kin, copied so that only the changed rows differ. Headers, preambles and footers stay as they are."""

import csv
import io
import itertools
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from holdwater.shared.i18n import say
from holdwater.shared.running.child.jobs import Rewrite
from holdwater.shared.running.data.cells import Speller, column_of
from holdwater.shared.running.data.columns import Change, Column, differs
from holdwater.shared.tables.cells import is_value, is_written_date
from holdwater.shared.tables.delimited import sniff_separator

MIN_ROWS = 2
SAMPLE_LINES, MOST_HEADER_ROWS = 200, 4


class DelimitedFile:
    unknown = ""

    def __init__(self, path: str, text: str, encoding: str) -> None:
        self.path, self._encoding = path, encoding
        self.tables: dict[str, list[Column]] = {}
        lines = io.StringIO(text, newline="").readlines()
        self._separator = sniff_separator("".join(lines[:SAMPLE_LINES]))
        self._is_quoted = '"' in text and self._separator != " "
        rows, records = self._split(lines)
        self._records = np.array(records, dtype=object)
        width = Counter(len(row) for row in rows if row).most_common(1)
        full = [at for at, row in enumerate(rows) if width and len(row) == width[0][0]]
        if len(full) < MIN_ROWS:
            return
        middle = [cell.strip() for cell in rows[full[len(full) // 2]]]
        witness = max(range(len(middle)), key=lambda at: (is_written_date(middle[at]), is_value(middle[at])))
        body = list(itertools.dropwhile(lambda at: not is_value(rows[at][witness].strip()), full))
        if body and not rows[body[0]][0] and all(cell.isdigit() for cell in rows[body[0]][1:]):
            body = body[1:]  # Columns named by numbers.
        if not body:
            return
        headers = [rows[at] for at in full if at < body[0]][:MOST_HEADER_ROWS]
        self._body = np.array(body, dtype=np.int64)
        self._ending = "\r\n" if records[body[0]].endswith("\r\n") else records[body[0]][-1:].replace('"', "\n")
        self._quotes_all = records[body[0]].count('"') >= 2 * len(middle)
        cells = list(zip(*(rows[at] for at in body), strict=True))
        names = [" ".join(filter(None, (row[at].strip() for row in headers))) for at in range(len(cells))]
        columns = self.tables[""] = [column_of(*each, self._separator) for each in zip(names, cells, strict=True)]
        self._cells = [np.array(each, dtype=object) for each in cells]
        self._speller = cache(lambda at: Speller(columns[at], cells[at]))
        skipped = sum(bool(row) and len(row) != len(middle) for row in rows[body[0] : body[-1]])
        if skipped > 0.02 * len(body) + 5:
            self.unknown = say("{n} of its rows have another number of cells than the rest", n=skipped)

    def _split(self, lines: list[str]) -> tuple[list[list[str]], list[str]]:
        """The cells of each record, and its text. A quoted cell may span lines."""
        if self._separator == " ":
            return [line.split() for line in lines], lines
        reader = csv.reader(lines, delimiter=self._separator)
        if not self._is_quoted:
            return list(reader), lines
        rows, records, start = [], [], 0
        for row in reader:
            rows.append(row)
            records.append("".join(lines[start : reader.line_num]))
            start = reader.line_num
        return rows, records

    def write(self, copy: Path, changes: dict[str, Change]) -> list[Rewrite]:
        change, columns = changes[""], self.tables[""]
        cells, touched = list(self._cells), np.zeros(len(self._body), dtype=bool)
        for at, numbers in change.numbers.items():
            rows = np.flatnonzero(differs(columns[at].values, numbers))
            cells[at], touched[rows] = cells[at].copy(), True
            cells[at][rows] = self._speller(at).spell(rows, numbers[rows])
        for at, texts in change.texts.items():
            cells[at], touched[list(texts)] = cells[at].copy(), True
            cells[at][list(texts)] = list(texts.values())
        rows = np.flatnonzero(touched & change.kept)
        records = self._records.copy()
        changed = zip(*(self._quoted(each[rows].tolist()) for each in cells), strict=True)
        records[self._body[rows]] = [self._separator.join(each) + self._ending for each in changed]
        copy.write_bytes("".join(np.delete(records, self._body[~change.kept]).tolist()).encode(self._encoding))
        return []

    def _quoted(self, cells: list[str]) -> list[str]:
        special = frozenset((self._separator, '"', "\n", "\r"))
        if not self._is_quoted or (not self._quotes_all and special.isdisjoint("".join(cells))):
            return cells
        return [
            '"' + each.replace('"', '""') + '"' if self._quotes_all or not special.isdisjoint(each) else each
            for each in cells
        ]
