"""Finding the table in a grid of cells: its header, where its rows begin and end, and what merely surrounds it."""

import re
from dataclasses import dataclass
from statistics import median

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.cells import CURRENCIES, is_missing, is_value, is_written_date
from holdwater.shared.tables.errors import NoRowsError
from holdwater.shared.tables.grid import Grid, filled
from holdwater.shared.tables.names import DATE_NAMES, distinct, is_time_name, key, words
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.text import counted

Line = list[str]

_HEAD_ROWS = 120
_TAIL_ROWS = 60
_WIDTH = 30
_USUAL_WORDS = frozenset(
    {
        *("return", "returns", "ret", "close", "open", "high", "low", "price", "equity", "nav", "value", "signal"),
        *("ticker", "symbol", "side", "quantity", "qty", "fee", "volume", "turnover", "position", "benchmark", "pnl"),
    }
)
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean|合计|总计|合計|итого)\b")
_SUM = re.compile(r"(?i)^(grand |transactions )?(totals?|totale|sum|summe|gesamt|合计|总计|合計|итого):?$")
_UNIT = re.compile(rf"(?i)[(\[].*[)\]]|.|in .*|{CURRENCIES}|bps|pct|percent|units?|y+-m+-d+")


@dataclass(frozen=True)
class _Shape:
    """What the rows of data look like."""

    used: list[int]
    values: list[int]
    date: int | None
    typical_fill: float

    def is_data(self, line: Line) -> bool:
        cells = [line[n] for n in self.values if not is_missing(line[n])]
        if not cells or not all(map(is_value, cells)):
            return False
        if self.date is not None:
            return not is_missing(line[self.date])
        return 2 * sum(map(bool, line)) > self.typical_fill

    def is_dated(self, line: Line) -> bool:
        return self.date is not None and is_written_date(line[self.date])

    def could_be_header(self, line: Line) -> bool:
        if self.is_dated(line) or (self.values and self.is_data(line)):
            return False
        # The first column may be an unnamed index, and a title fills nothing else.
        rest = self.used[1:] or self.used
        return 2 * sum(bool(line[n]) for n in rest) >= len(rest) and not all(is_missing(line[n]) for n in rest)


def find_table(grid: Grid, source: Source, format: str) -> Table:
    grid = _without_empty_columns(grid.without_blank_rows())
    if not len(grid):
        raise NoRowsError(source.argument, f"{source.label} is empty", "Check that the export finished.")
    head = grid.lines(0, _HEAD_ROWS, _WIDTH)
    if _runs_across(head):
        table = find_table(Grid.numbered(grid.cells.transpose()), source, format)
        table.row_word = "column"
        table.notes.append("The periods run across the columns.")
        return table
    shape = _shape_of(head)
    header = _header_row(head, shape)
    if header is None:
        start = next((n for n, line in enumerate(head) if any(is_value(line[c]) for c in shape.values)), 0)
        names, top = [""] * grid.cells.width, start
    else:
        start = header + 1
        while shape.values and start < min(len(head) - 1, header + 5) and _continues_header(head, start, shape):
            start += 1
        names, top = _column_names(grid, header, start), header
    body, dropped = _body(grid, start, header, shape)
    if not len(body):
        raise NoRowsError(
            source.argument, f"{source.label} has a header but no rows of data", "Check that the export finished."
        )
    if header is not None:
        names = _fit_to_rows(names, body, grid.widths.get(int(grid.rows[header])), source)

    cells = body.cells.rename(dict(zip(body.cells.columns, distinct(names), strict=True)))
    empty = [
        label for name, label in zip(names, cells.columns, strict=True) if not (name or filled(cells[label]).any())
    ]
    table = Table(source, format, cells.drop(empty), body.rows, dropped=dropped)
    table.rows_dropped = len(grid) - start - len(body)
    below = int(np.searchsorted(grid.rows, body.rows[-1], "right"))
    for line in grid.lines(below, below + 3):
        if not table.totals and _SUM.search(next(filter(None, line), "")):
            table.totals = dict(zip(cells.columns, line, strict=True))
    table.preamble = [" ".join(filter(None, line)) for line in head[:top]]
    if top:
        table.notes.append(f"Skipped {counted(top, 'line')} above the table.")
    if header is None:
        table.notes.append("There is no header row.")
    elif start > header + 1:
        table.notes.append(f"The header runs from row {grid.rows[header]} to row {grid.rows[start - 1]}.")
    if blank := int(body.rows[-1] - grid.rows[start]) + 1 - int(np.searchsorted(grid.rows, body.rows[-1]) - start + 1):
        table.notes.append(f"Skipped {counted(blank, 'blank row')}.")
    return table


def _runs_across(head: list[Line]) -> bool:
    """Whether the first row holds the dates, or is the only row and holds the series."""
    first = head[0][1:]
    if len(first) < 4 or any(is_written_date(line[0]) for line in head[1:]):
        return False
    if len(head) == 1:
        return all(map(is_value, first)) and not is_written_date(head[0][0])
    return all(map(is_written_date, first)) and not any(map(is_written_date, head[1]))


def _without_empty_columns(grid: Grid) -> Grid:
    """Leading and trailing ones only, and not in delimited text, where the count of fields is a check."""
    if grid.widths or not len(grid):
        return grid
    used = [n for n, column in enumerate(grid.cells.iter_columns()) if column.null_count() < len(grid)]
    return Grid(grid.cells[:, used[0] : used[-1] + 1], grid.rows)


def _shape_of(head: list[Line]) -> _Shape:
    dated = [line for line in head if any(map(is_written_date, line))]
    valued = dated if 2 * len(dated) >= len(head) else [line for line in head if any(map(is_value, line))]
    widest = max(sum(map(bool, line)) for line in valued or head)
    full = [line for line in valued or head if 3 * sum(map(bool, line)) > widest]
    sample = full[len(full) // 2 :][:24]
    used, values, dates = [], [], []
    for n, column in enumerate(zip(*sample, strict=True)):
        cells = [cell for cell in column if not is_missing(cell)]
        if cells:
            used.append(n)
        if 2 * sum(map(is_value, cells)) > len(cells):
            values.append(n)
        if 2 * sum(map(is_written_date, cells)) > len(sample):
            dates.append(n)
    fill = median(sum(map(bool, line)) for line in sample)
    return _Shape(used or [0], values, dates[0] if dates else None, fill)


def _header_row(head: list[Line], shape: _Shape) -> int | None:
    if not shape.values:
        widest = max(sum(map(bool, line)) for line in head)
        return next(n for n, line in enumerate(head) if 3 * sum(map(bool, line)) >= 2 * widest)
    if _is_numbered_header(head):
        return 0
    is_data = [shape.is_data(line) for line in head]
    runs = [n for n in range(len(head)) if all(is_data[n : n + 3])]
    first = next((n for n, line in enumerate(head) if is_data[n] and sum(map(bool, line)) >= shape.typical_fill), None)
    anchor = runs[0] if runs else len(head) if first is None else first
    candidates = [n for n in range(anchor) if shape.could_be_header(head[n])]

    def merit(n: int) -> tuple[bool, int, int, int, int]:
        names = [cell for cell in head[n] if cell and not _UNIT.fullmatch(cell)]
        texts = [bool(head[n][column]) and not is_value(head[n][column]) for column in shape.values if column]
        names_date = shape.date is not None and key(head[n][shape.date]) in DATE_NAMES
        usual = sum(len(name) < 30 and (is_time_name(name) or bool(words(name) & _USUAL_WORDS)) for name in names)
        return (
            all(texts) or (names_date and not any(map(is_written_date, head[n]))),
            usual,
            len(set(names)),
            -sum(is_data[:n]),
            n,
        )

    return max(candidates, key=merit, default=None)


def _is_numbered_header(head: list[Line]) -> bool:
    """Columns called 0, 1, 2, or after whole-numbered parameters, above rows of fractions."""
    if len(head[0]) == 1:
        # pandas calls a nameless series 0, and writes its zeros as 0.0.
        return head[0] == ["0"] and len(head) > 20 and all("." in line[0] or is_missing(line[0]) for line in head[1:])
    names = head[0][1:] if not head[0][0] else head[0]
    if len(head) < 3 or not all(name.isascii() and name.isdecimal() for name in names):
        return False
    if names == [str(n) for n in range(len(names))] and (len(names) > 1 or not head[0][0]):
        return len(names) > 2 or not all(cell.isdecimal() for cell in head[1])
    return len(set(names)) == len(names) and all(re.match(r"-?0[.,]", cell) for cell in head[2][-len(names) :])


def _continues_header(head: list[Line], n: int, shape: _Shape) -> bool:
    """Whether a row under the header holds units, a further level of names, or the name of the index."""
    line = head[n]
    cells = [line[column] for column in shape.values if not is_missing(line[column])]
    if shape.date is not None and not any(map(is_value, cells[:1])) and not is_missing(line[shape.date]):
        return not re.search(r"\d\d", line[shape.date]) and not any("." in cell for cell in filter(is_value, cells))
    if (shape.date is None and shape.values[0] != 0) or len(shape.used) == 1:
        # With no date to miss, only the look of a unit tells such a row from a damaged first row.
        return bool(cells) and all(_UNIT.fullmatch(cell) and not is_value(cell) for cell in line if cell)
    return bool(cells) and not any(is_value(cell) or re.search(r" .*\d|\d.* ", cell) for cell in cells)


def _column_names(grid: Grid, header: int, start: int) -> list[str]:
    names, *below = grid.lines(header, start)
    index_name = ""
    if below and below[-1][0] and not any(below[-1][1:]):
        index_name = below.pop()[0]
    for line in below:
        if all(_UNIT.fullmatch(cell) for cell in line[1:] if cell):
            marked = [re.search(r"(?i)%|percent|pct|bps", unit) is not None for unit in line]
            names = [f"{n} ({u.strip('()[]')})" if m else n for n, u, m in zip(names, line, marked, strict=True)]
    above: list[Line] = []
    while header - len(above) > 0 and grid.rows[header - len(above) - 1] == grid.rows[header] - len(above) - 1:
        above += grid.lines(header - len(above) - 1, header - len(above))

    # Further levels join the names only where they are needed to tell columns apart, or carry the ticker.
    levels = 0
    for line, is_below in [*((line, True) for line in below), *((line, False) for line in above)]:
        repeats = len(set(filter(None, names))) < sum(map(bool, names))
        if any(line[1:]) and (repeats or key(line[0]) in ("ticker", "symbols")):
            levels += 1
            for n in range(1, len(names)):
                line[n] = line[n] or (line[n - 1] if n > 1 and not is_below else "")
                names[n] = ".".join(filter(None, (names[n], line[n]) if is_below else (line[n], names[n])))
    if (index_name and (below or above or not names[0])) or (levels and not is_time_name(names[0])):
        names[0] = index_name
    return [" ".join(name.split()) for name in names]


def _body(grid: Grid, start: int, header: int | None, shape: _Shape) -> tuple[Grid, list[str]]:
    body, dropped = grid.slice(start), []
    if (end := _second_table(body, grid.lines(header, header + 1, _WIDTH)[0] if header is not None else [], shape)) > 0:
        dropped.append(say("Left out a second table or notes, from row {rows}.", rows=body.rows[end]))
        body = body.slice(0, end)
    if header is not None and len(body):
        repeated = np.ones(len(body), dtype=bool)
        for column, name in zip(body.cells.iter_columns(), grid.cells.row(header)[:_WIDTH], strict=False):
            if name and repeated.any():
                repeated &= column.eq_missing(name).to_numpy()
        if repeated.any() and not all(is_value(name) for name in grid.cells.row(header) if name):
            dropped.append(say("Left out {repeats} of the header.", repeats=counted(int(repeated.sum()), "repeat")))
            body = body.keep(~repeated)

    offset = max(len(body) - _TAIL_ROWS, 0)
    tail, end = body.lines(offset, None, _WIDTH), len(body)
    while end > max(offset, 1) and _is_footer(tail[end - 1 - offset], _after_blank(body, end - 1), shape):
        end -= 1
    if end < len(body):
        dropped.append(
            say(
                "Left out a footer of {rows}, from row {other_rows}.",
                rows=counted(len(body) - end, "row"),
                other_rows=body.rows[end],
            )
        )
    return body.slice(0, end), dropped


def _after_blank(body: Grid, n: int) -> bool:
    """Whether a blank row lies a little above row `n`."""
    back = min(n, 3)
    return bool(body.rows[n] - body.rows[n - back] > back)


def _second_table(body: Grid, header: Line, shape: _Shape) -> int:
    """Where, after a blank row, another heading and header begin. 0 if nowhere."""
    after_blank = np.flatnonzero(np.diff(body.rows) > 1) + 1
    if not shape.values or len(shape.used) < 2 or not after_blank.size:
        return 0
    leading = body.cells[after_blank, shape.values[0] if shape.date is None else shape.date]
    for n in after_blank[~leading.str.contains(r"^\s*[-+]?\d").fill_null(False).to_numpy()][:20]:
        lines = body.lines(int(n), int(n) + 4, _WIDTH)
        headings = [line for line in lines if line == header or _is_heading(line, shape)]
        if lines[0] != header and not any(is_value(lines[0][column]) for column in shape.values) and headings:
            return int(n)
    return 0


def _is_heading(line: Line, shape: _Shape) -> bool:
    return shape.could_be_header(line) and not any(map(is_value, line))


def _is_footer(line: Line, after_blank: bool, shape: _Shape) -> bool:
    cells = [cell for cell in line if cell]
    if shape.is_dated(line) or not cells:
        return False
    if _TOTAL.match(cells[0]) and (shape.values[:1] == shape.used[:1] or shape.date is not None or len(cells[0]) > 4):
        return True
    first = shape.date if shape.date is not None else shape.used[0]
    if first in shape.values and len(shape.used) > 1 and not is_missing(line[first]) and not is_value(line[first]):
        # A label where the date belongs. A mistyped date has digits and a value beside it, and is an error instead.
        if not re.search(r"\d", line[first]):
            return len(cells) == 1 or after_blank or shape.date is not None
        return not any(map(is_value, cells)) or (after_blank and line[first][0].isalpha())
    is_note = len(cells) == 1 and not is_value(cells[0]) and not is_missing(cells[0])
    return is_note and (after_blank or (len(shape.used) > 1 and cells[0].count(" ") > 2))


def _fit_to_rows(names: list[str], body: Grid, width: int | None, source: Source) -> list[str]:
    """Refuses rows with more fields than the header, since every cell after the stray separator has moved."""
    if width is None or width >= len(names):
        return names
    extra = np.any([filled(column) for column in body.cells[:, width:].iter_columns()], axis=0)
    if not extra.any():
        return names
    # R leaves the row names out of the header.
    lead: pl.Series = body.cells[:, 0]
    is_index = lead[:3].to_list() == ["1", "2", "3"] or is_written_date(lead[0] or "")
    if extra[1:].all() and width == len(names) - 1 and is_index and not any(map(is_time_name, names[:1])) and names[0]:
        return ["", *names[:-1]]
    cause = f"row {body.rows[extra.argmax()]} has more fields than the header's {width}"
    raise source.error(cause, "Put quotes around cells that hold the separator, such as numbers with commas.")
