"""Excel workbooks, as one grid per sheet."""

import re
import zipfile

import polars as pl

from holdwater.shared.tables import limits
from holdwater.shared.tables.archives import read_member
from holdwater.shared.tables.grid import Grid
from holdwater.shared.tables.source import Source
from holdwater.shared.work import checkpoint

XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,3})(\d{1,10})["'][^>/]*>""")
_CHUNK = 1 << 22


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def check_extent(archive: zipfile.ZipFile, source: Source) -> None:
    """One far-off cell makes a tiny file span billions, all of which would be allocated."""
    for name in archive.namelist():
        content = read_member(archive, name)
        if b"sheetData" not in content:
            continue
        rows = columns = 0
        for start in range(0, len(content), _CHUNK):
            checkpoint()
            if cells := _FILLED_CELL.findall(content, start, start + _CHUNK + 200):
                letters, numbers = map(set, zip(*cells, strict=True))
                rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column_number, letters))
        limits.check_shape(source.argument, rows, columns, limits.MAX_SHEET_CELLS)


def formats_as_percent(archive: zipfile.ZipFile) -> bool:
    styles = read_member(archive, "xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    cell_styles = styles.partition(b"<cellXfs")[2].partition(b"</cellXfs")[0]
    custom = re.findall(rb'numFmtId="(\d+)" formatCode="[^"%&\\]*%', styles)
    return bool({b"9", b"10", *custom} & set(re.findall(rb'numFmtId="(\d+)"', cell_styles)))


def read_sheets(content: bytes, source: Source) -> dict[str, Grid]:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        chosen = source.select(book.sheet_names)
        grids = {}
        for name in [chosen] if chosen else book.sheet_names:
            checkpoint()
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and (chosen or sheet.visible == "visible"):
                numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
                pairs = zip(sheet.to_polars().iter_columns(), numbers.iter_columns(), strict=True)
                grids[name] = Grid.numbered(pl.DataFrame([_exact(text, number) for text, number in pairs]))
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError):
        cause = f"{source.label} is not a workbook that can be read"
        raise source.error(cause, "Save it again as xlsx or CSV, without a password.") from None
    return grids


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """A number read as text is cut to nine decimals, so the full value is put back."""
    shown = text.cast(pl.Float64, strict=False)
    return number.cast(pl.String).zip_with((shown != number).fill_null(False), text).alias(text.name)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))
