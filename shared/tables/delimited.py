"""Delimited text, split into cells by whichever separator it uses."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import polars as pl

from holdwater.shared.errors import InputError
from holdwater.shared.tables import limits
from holdwater.shared.tables.cells import is_value
from holdwater.shared.tables.grid import Grid

# On a tie the earlier one wins, since commas also occur inside numbers and dates.
SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
# Above this size polars splits the text. Below it, and where polars objects, the more forgiving csv module does.
FAST_PATH_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 20
_SAMPLE_ROWS = 200
_MARKDOWN_RULE = re.compile(rb"(?m)^[ |:]*+--[-| :]*+\r?$")
_NUMBER_WITH_COMMAS = re.compile(r"[^\w,]*+\d[\d. \xa0\u202f]*+(,\d++)*+(\.\d+)?([eE][-+]?\d+)?[^\w,]*+")


def split_delimited(content: bytes, argument: str) -> Grid:
    if b"\r" in content and content.count(b"\r") != content.count(b"\r\n"):
        content = re.sub(rb"\r+\n|\r", b"\n", content)
    if b"\0" in content or content.endswith(b"\x1a"):
        content = content.translate(None, b"\0\x1a")
    if stated := re.match(rb'"?sep=([ -~\t])"?[,;]*(?=\r?\n)', content):
        content, separator = content[stated.end() :], stated[1].decode()
    else:
        separator = sniff_separator(_sample(content))
    if separator == _NO_SEPARATOR and (inner := _unwrapped(content)):
        return split_delimited(inner, argument)
    if separator == "|":
        content = _MARKDOWN_RULE.sub(b"", content)
    if separator == _NO_SEPARATOR:
        # pandas writes a lone column's NaN this way, and it must not pass for a blank line.
        content = re.sub(rb'(?m)^""(?=\r?$)', b"NaN", content)
    if separator == " ":
        return _split_on_spaces(content.decode(), argument)

    head = _sample(content)
    widths = [len(row) for row in _records(head, separator)]
    width = max(widths, default=1)
    limits.check_shape(argument, content.count(b"\n"), width)
    grid = None
    if len(content) > FAST_PATH_BYTES and f'{separator} "' not in head:
        grid = _split_quickly(content, separator, width)
    if grid is None:
        grid = _split_carefully(content.decode(), separator, argument)
    grid.widths, grid.separator = dict(enumerate(widths, 1)), separator
    return grid


def _unwrapped(content: bytes) -> bytes | None:
    """A spreadsheet that was given the wrong separator saves each whole row as one quoted cell."""
    lines = _sample(content).split()
    if not lines or not all(line.startswith('"') or line.endswith('"') for line in lines[:1] + lines[-1:]):
        return None
    inner = re.sub(rb'(?m)^"(.*)"\r?$', rb"\1", content).replace(b'""', b'"')
    return inner if not inner.startswith(b'"') and sniff_separator(_sample(inner)) in SEPARATORS else None


def _sample(content: bytes) -> str:
    lines = content[:_SAMPLE_BYTES].split(b"\n", _SAMPLE_ROWS)
    whole = len(content) <= _SAMPLE_BYTES and len(lines) <= _SAMPLE_ROWS
    return b"\n".join(lines if whole else lines[:-1] or lines).decode(errors="ignore")


def _records(text: str, separator: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A stray quote made one huge field. Splitting the whole text reports it.
        return [line.split(separator) for line in text.splitlines()]


def sniff_separator(sample: str) -> str:
    """The separator that cuts out the most whole numbers and dates, or failing that the most even rows."""
    lines = [line.strip() for line in sample.splitlines() if line.strip()]
    merits = {}
    for separator in filter(sample.__contains__, SEPARATORS):
        rows = [row for row in _records(sample, separator) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if rows and widths.total() >= 0.3 * len(rows):
            cells = [cell.strip() for row in rows[len(rows) // 2 :][:20] for cell in row[:50]]
            whole = sum(is_value(cell) and not re.search(r"[\t;|]|^,|,$", cell) for cell in cells)
            merits[separator] = (whole / min(len(rows) - len(rows) // 2, 20), max(widths.values()) / len(rows))
    best = max(merits, key=merits.__getitem__, default=None)
    if best == "," and _is_one_column_of_numbers(lines):
        return _NO_SEPARATOR
    if best is None and _is_spaced(lines):
        return " "
    return best or _NO_SEPARATOR


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """Whether the commas belong to the numbers, as in a lone column of 0,012."""
    if not all(_NUMBER_WITH_COMMAS.fullmatch(line) for line in lines[1:]):
        return False
    if not is_value(lines[0]):
        return "," not in lines[0]
    leads = [line.partition(",")[0] for line in lines]
    return all(line.count(",") <= 1 and "." not in line for line in lines) and len(set(leads)) < len(leads)


def _is_spaced(lines: list[str]) -> bool:
    body = lines[len(lines) // 2 :]
    spaced = [line for line in body if " " in line and not _NUMBER_WITH_COMMAS.fullmatch(line)]
    return sum(bool(re.search(r"\s[-+(]?[\d.]+%?\)?(\s|$)", line)) for line in spaced) * 2 > len(body)


def _split_on_spaces(text: str, argument: str) -> Grid:
    """Aligned columns, as a printed data frame has. A time of day stays with its date."""
    rows = [re.findall(r"\S+(?: \d\d?:\d\d\S*)?", line) for line in text.splitlines()]
    width = Counter(map(len, filter(None, rows))).most_common(1)[0][0]
    for row in islice(filter(None, rows), 1):
        if len(row) == width - 1 and not any(map(is_value, row)):
            row.insert(0, "")
    grid = Grid.of_rows(rows, argument)
    grid.widths = {number: len(row) for number, row in enumerate(rows[:_SAMPLE_ROWS], 1)}
    return grid


def _split_quickly(content: bytes, separator: str, width: int) -> Grid | None:
    schema = {f"c{n}": pl.String for n in range(width)}
    try:
        cells = pl.read_csv(content, has_header=False, separator=separator, schema=schema, missing_columns="insert")
    except pl.exceptions.PolarsError:
        return None
    return Grid.numbered(cells)


def _split_carefully(text: str, separator: str, argument: str) -> Grid:
    rows: list[list[str]] = []
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for row in reader:
            # An unclosed quote would swallow the rows after it as one cell.
            if reader.line_num > line + 1 and _swallows_rows(row, rows[-1] if rows else [], separator):
                raise csv.Error
            rows.append(row)
            line = reader.line_num
    except csv.Error:
        cause = f"row {len(rows) + 1} has a quotation mark that is not closed, or an overlong cell"
        raise InputError(argument, cause, "Repair that row.") from None
    return Grid.of_rows(rows, argument)


def _swallows_rows(row: list[str], previous: list[str], separator: str) -> bool:
    for cell in row:
        inner = cell.splitlines()[1:]
        like_rows = [line.count(separator) >= len(previous) - 1 and re.search(r"\d", line) for line in inner]
        if inner and sum(map(bool, like_rows)) * 4 >= 3 * len(inner) and (len(inner) > 1 or cell.endswith("\n")):
            return True
    return False
