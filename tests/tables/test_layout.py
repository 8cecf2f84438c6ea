"""Finding the table in a file, and its columns by name."""

import pytest

from holdwater.shared.errors import InputError
from holdwater.shared.tables import read_table

BODY = "2021-01-04,0.1\n2021-01-05,0.2\n2021-01-06,0.3\n"
HEADER = "date,ret\n"


@pytest.mark.parametrize(
    "text",
    [
        "Report\nExported,2024-01-05\nAuthor,Ann\n\n" + HEADER + BODY,
        "# made by a script, version 2\n" + HEADER + BODY,
        "When,Result\n" + HEADER + BODY,
        HEADER + "(day),(ratio)\n" + BODY,
        HEADER + BODY + "Total,0.6\n",
        HEADER + BODY + "\nSharpe,1.2\nMax drawdown,-0.1\n",
        HEADER + BODY + "\nAnnual figures\ndate,ret\n2021,0.7\n2022,0.1\n",
        HEADER + BODY[:15] + HEADER + BODY[15:],
        HEADER + BODY + ",\n,\n",
        HEADER + BODY + "Generated on 2024-01-05, by me\n",
        HEADER + BODY + "\nMean,0.2\nSharpe (252d),1.2\n",
        (HEADER + BODY).replace("\n", "\\n"),
        "".join(f'"{line}"\n' for line in (HEADER + BODY).split()),
        "sep=;\n" + (HEADER + BODY).replace(",", ";"),
        "```csv\n" + HEADER + BODY + "```",
        "| date | ret |\n|---|--:|\n| 2021-01-04 | 0.1 |\n| 2021-01-05 | 0.2 |\n| 2021-01-06 | 0.3 |\n",
        "            ret\n2021-01-04  0.1\n2021-01-05  0.2\n2021-01-06  0.3\n",
        '"ret","n"\n"2021-01-04",0.1,1\n"2021-01-05",0.2,1\n"2021-01-06",0.3,1\n',
        "<table><tr><th>date<th>ret<tr><td>2021-01-04<td>0.1<tr><td>2021-01-05<td>0.2<tr><td>2021-01-06<td>0.3</table>",
        "year,month,day,ret\n2021,1,4,0.1\n2021,1,5,0.2\n2021,1,6,0.3\n",
    ],
)
def test_what_surrounds_a_table_is_not_data(text):
    table = read_table(text, "data")
    assert table.numbers(table.pick("ret", [])).tolist() == [0.1, 0.2, 0.3]
    assert table.times().dates.astype(str).tolist() == ["2021-01-04", "2021-01-05", "2021-01-06"]


def test_rows_keep_the_numbers_that_a_spreadsheet_shows():
    table = read_table("Title\n\n" + HEADER + "2021-01-04,0.1\n\n2021-01-05,oops\n2021-01-06,0.3\nTotal,0.4\n", "data")
    with pytest.raises(InputError, match='row 6, column "ret"'):
        table.numbers("ret")
    reading = table.reading()
    assert (reading.rows_used, reading.rows_dropped) == (3, 1)
    assert "from row 8" in reading.dropped[0]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "2021-01-03,oops\n" + BODY,
        HEADER + BODY + "2021-01-07,oops\n",
        "name,ret\na,oops\nb,0.1\nc,0.2\nd,0.3\n",
        "ret\noops\n0.1\n0.2\n0.3\n",
        "ret\n0.1\n0.2\n0.3\noops\n",
    ],
)
def test_a_damaged_first_or_last_row_is_an_error_not_a_header_or_footer(text):
    with pytest.raises(InputError, match='"oops" is not a number'):
        read_table(text, "data").numbers("ret")


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("subject,a,label\nx,10,maybe\ny,5,1\n", ["subject", "a", "label"], 2),
        ("name,verdict\nann,yes\nbob,no\n", ["name", "verdict"], 2),
        ("subject,a,b\nx,1,2\ny,3,4\nz,,\n", ["subject", "a", "b"], 3),
        ("date,10,20\n2021-01-04,0.1,0.2\n2021-01-05,0.1,0.2\n", ["date", "10", "20"], 2),
        (",0\n0,0.1\n1,0.2\n2,0.3\n", ["column 1", "0"], 3),
        ("10,20\n0.1,0.2\n0.1,0.2\n0.3,0.1\n", ["10", "20"], 3),
        (BODY, ["column 1", "column 2"], 3),
        ("ret\n0,01\n-0,02\n0,03\n", ["ret"], 3),
        ("0.01, -0.02, 0.03, 0.01", ["value"], 4),
        ("date,ret,ret\n2021-01-04,1,2\n", ["date", "ret", "ret [3]"], 1),
        ("date,ret\n,%\n" + BODY, ["date", "ret (%)"], 3),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n2021-01-04,1,2\n", ["Date", "Close.A", "Close.B"], 1),
        (
            "Ticker,A,A,B,B\nPrice,Low,Close,Low,Close\nDate,,,,\n2021-01-04,1,2,3,4\n",
            ["Date", "A.Low", "A.Close", "B.Low", "B.Close"],
            1,
        ),
        (
            "fast,5,5,9\nslow,20,30,20\nDate,,,\n2021-01-04,0.1,0.2,0.1\n2021-01-05,0.1,0.2,0.1\n",
            ["Date", "5.20", "5.30", "9.20"],
            2,
        ),
    ],
)
def test_headers(text, columns, rows):
    table = read_table(text, "data")
    assert (table.columns, len(table)) == (columns, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "2021-01-04,0,1\n2021-01-05,0,2\n2021-01-06,0,3\n", "row 2 has more fields"),
        ("date,size,price\n2021-01-04,5,10\n2021-01-05,1,000,10\n2021-01-06,5,10\n", "row 3 has more fields"),
        (HEADER + '2021-01-03,"0.1\n' + BODY, "row 2 has a quotation mark"),
        (HEADER + "\n", "no rows"),
    ],
)
def test_broken_structure_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_table(text, "data")


def test_a_long_count_of_bars_is_not_serial_dates():
    assert read_table(",ret\n" + "".join(f"{n},0.1\n" for n in range(200, 60_000, 500)), "data").time_columns() == []


def test_date_and_time_columns_are_joined():
    table = read_table("<DATE>\t<TIME>\t<CLOSE>\n2021.01.04\t09:30:00\t1.5\n2021.01.04\t09:31:00\t1.6\n", "data")
    assert str(table.times().local[1]) == "2021-01-04T09:31:00.000000"
    assert table.numeric_columns() == ["<CLOSE>"]


def test_columns_are_found_in_any_spelling_and_never_by_a_guess():
    table = read_table([{"Entry Price (USD)": 1, "a": {"z": 2}, "close": 3, "last": 4}], "data")
    assert [table.find(name) for name in ("entry_price", "A.Z", "z", "price")] == [
        "Entry Price (USD)",
        "a.z",
        "a.z",
        None,
    ]
    assert table.pick(None, [("close",), ("last",)], "price_field") == "close"
    with pytest.raises(InputError, match=r'^price_field: "close", "last" could each be meant'):
        table.pick(None, ["close", "last"], "price_field")
    with pytest.raises(InputError, match=r'^price_field: there is no column "mid"'):
        table.pick("mid", [], "price_field")


def test_two_unrelated_date_columns_need_a_suffix():
    text = "opened,closed,x\n2021-01-04,2021-02-04,1\n2021-01-05,2021-02-08,2\n"
    with pytest.raises(InputError, match="#date=opened"):
        read_table(text, "data").times()
    assert read_table("#date=closed\n" + text, "data").time_column() == "closed"
