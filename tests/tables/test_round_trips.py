"""Generated tables, written in every spelling at once, must read back as the numbers and dates that went in."""

import csv
import datetime
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdwater.shared.tables import delimited, read_returns, read_table

EPOCH = datetime.date(1970, 1, 1)
DATES = {
    "iso": lambda d: d.isoformat(),
    "midnight": lambda d: f"{d} 00:00:00",
    "new york close": lambda d: f"{d}T16:00:00-05:00",
    "tokyo midnight": lambda d: f"{d} 00:00:00+09:00",
    "day first": lambda d: f"{d:%d/%m/%Y}",
    "month first": lambda d: f"{d.month}/{d.day}/{d.year}",
    "dots": lambda d: f"{d:%d.%m.%Y}",
    "year slashes": lambda d: f"{d:%Y/%m/%d}",
    "compact": lambda d: f"{d:%Y%m%d}",
    "month name": lambda d: f"{d:%b %d, %Y}",
    "short year": lambda d: f"{d:%d-%b-%y}",
    "twelve hour": lambda d: f"{d:%m/%d/%Y} 4:00 PM",
    "chinese": lambda d: f"{d.year}年{d.month}月{d.day}日",
    "serial": lambda d: str((d - EPOCH).days + 25569),
    "seconds": lambda d: str((d - EPOCH).days * 86400),
    "milliseconds": lambda d: str((d - EPOCH).days * 86400_000),
}
NEGATIVES = ["-{}", "−{}", "({})", "{}-"]
HEADERS = [str, str.upper, str.title, lambda name: f" {name} "]


@st.composite
def spellings(draw):
    comma = draw(st.booleans())
    return {
        "separator": draw(st.sampled_from(",;\t|")),
        "decimal": "," if comma else ".",
        "thousands": draw(st.sampled_from(["", "." if comma else ",", "\xa0", "'"])),
        "negative": draw(st.sampled_from(NEGATIVES)),
        "currency": draw(st.sampled_from(["{}", "${}", "{} €", "USD {}"])),
        "percent": draw(st.booleans()),
        "date": draw(st.sampled_from(sorted(DATES))),
        "header": draw(st.sampled_from([*HEADERS, None])),
        "unnamed_index": draw(st.booleans()),
        "title": draw(
            st.sampled_from([[], [["My strategy"], []], [["Exported", "2024-05-01"], ["Account", "123"], []]])
        ),
        "footer": draw(st.sampled_from([[], [[], ["Past performance is no guide."]], [["Total", "1"]]])),
        "blank_row": draw(st.booleans()),
        "newest_first": draw(st.booleans()),
        "quote_all": draw(st.booleans()),
        "newline": draw(st.sampled_from(["\n", "\r\n", "\r"])),
        "encoding": draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])),
    }


@st.composite
def series(draw):
    """At least thirty weekdays, so that some day is past the 12th and the order of day and month is settled."""
    start = draw(st.dates(datetime.date(1990, 1, 1), datetime.date(2030, 1, 1)))
    count = draw(st.integers(30, 60))
    days = np.busday_offset(start, np.arange(count), roll="forward")
    return days, np.random.default_rng(draw(st.integers(0, 10**6))).normal(0, 0.01, count).round(6)


def number(value, digits, style, dress="{}"):
    text = f"{abs(value):,.{digits}f}".translate({ord(","): style["thousands"], ord("."): style["decimal"]})
    return (style["negative"] if value < 0 else "{}").format(dress.format(text))


def write(name, days, cells, style):
    rows = [[DATES[style["date"]](day), cell] for day, cell in zip(days.tolist(), cells, strict=True)]
    if style["newest_first"]:
        rows.reverse()
    if style["blank_row"]:
        rows.insert(5, [])
    if style["header"]:
        rows = [
            *style["title"],
            ["" if style["unnamed_index"] else style["header"]("date"), style["header"](name)],
            *rows,
        ]
    stream = io.StringIO()
    quoting = csv.QUOTE_ALL if style["quote_all"] else csv.QUOTE_MINIMAL
    writer = csv.writer(stream, delimiter=style["separator"], lineterminator=style["newline"], quoting=quoting)
    writer.writerows(rows + style["footer"])
    try:
        return stream.getvalue().encode(style["encoding"])
    except UnicodeEncodeError:
        return stream.getvalue().encode()


@settings(max_examples=120)
@given(series(), spellings(), st.booleans())
def test_returns_read_back(generated, style, quickly):
    days, values = generated
    cells = [number(100 * v, 4, style, "{}%") if style["percent"] else number(v, 6, style) for v in values]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "FAST_PATH_BYTES", 0 if quickly else 10**9)
        read = read_returns(write("returns", days, cells, style), "returns")
    np.testing.assert_allclose(read.values, values, atol=1e-12)
    np.testing.assert_array_equal(read.dates, days)
    assert (read.periods_per_year, read.regular) == (252, True)
    assert read.reading.units == ("percent" if style["percent"] else "decimal")
    assert read.reading.newest_first == style["newest_first"]


@settings(max_examples=80)
@given(series(), spellings(), st.sampled_from([12, 990, 25_000, 1_000_000]))
def test_equity_reads_back(generated, style, capital):
    days, values = generated
    equity = (capital * np.cumprod(1 + values)).round(2)
    cells = [number(level, 2, style, style["currency"]) for level in equity]
    read = read_returns(write("equity", days, cells, style), "returns")
    np.testing.assert_allclose(read.values, equity[1:] / equity[:-1] - 1, atol=1e-12)
    np.testing.assert_array_equal(read.dates, days[1:])


@settings(max_examples=60)
@given(series(), st.sampled_from(["records", "lines", "columns", "by date", "pairs", "nested"]), st.booleans())
def test_json_layouts_read_back(generated, layout, as_text):
    days, values = generated
    dates, cells = [str(day) for day in days], [str(v) if as_text else v for v in values.tolist()]
    records = [{"date": date, "return": cell} for date, cell in zip(dates, cells, strict=True)]
    text = {
        "records": json.dumps(records, indent=1),
        "lines": "\n".join(map(json.dumps, records)),
        "columns": json.dumps({"name": "mine", "dates": dates, "returns": cells}),
        "by date": json.dumps(dict(zip(dates, cells, strict=True))),
        "pairs": json.dumps(list(zip(dates, cells, strict=True))),
        "nested": json.dumps({"ok": True, "tags": ["a"], "result": {"rows": [{"bar": each} for each in records]}}),
    }[layout]
    read = read_returns(text, "returns")
    np.testing.assert_array_equal(read.values, values)
    np.testing.assert_array_equal(read.dates, days)


@settings(max_examples=60)
@given(st.lists(st.text(st.sampled_from('ab ,;"\n\té漢'), min_size=1).filter(str.strip), min_size=3, max_size=8))
def test_quoted_text_stays_in_its_cell(notes):
    stream = io.StringIO()
    csv.writer(stream).writerows([["date", "note", "size"], *([f"2021-01-1{n}", t, n] for n, t in enumerate(notes))])
    table = read_table(stream.getvalue().encode(), "data")
    assert table.texts("note") == [note.strip() for note in notes]
    assert table.numbers("size").tolist() == list(range(len(notes)))
