"""Single columns of numbers and dates."""

import datetime

import numpy as np
import pytest

from holdwater.shared.errors import InputError
from holdwater.shared.tables import parse_date, parse_time, read_table


def column(cells, **options):
    return read_table({"x": cells}, "data", **options)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "0,5"], [1234.5, 0.5]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["12,34,567.5"], [1234567.5]),
        (["1 234,5", "1\u202f000,25"], [1234.5, 1000.25]),
        (["1'234.50"], [1234.5]),
        (["(1.5)", "($2.50)", "$(3)", "-$4", "$-5", "6-", "−7", "+8"], [-1.5, -2.5, -3, -4, -5, -6, -7, 8]),
        (["1.5%", "-2 %", "(3%)", "0"], [0.015, -0.02, -0.03, 0]),
        (["25 bps", "-5bp"], [0.0025, -0.0005]),
        (["105.76K", "1.2M", "3B"], [105760, 1.2e6, 3e9]),
        (["R$ 1,5", "2,5 EUR", "3,5 zł"], [1.5, 2.5, 3.5]),
        (["1,5E-3", "2e3"], [0.0015, 2000]),
        (["１２．５", " 3 ", "'4"], [12.5, 3, 4]),
        (["1.234", "2.500"], [1.234, 2.5]),
    ],
)
def test_numbers(cells, expected):
    assert column(cells).numbers("x") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "about 2"], 'item 2, column "x": "about 2" is not a number'),
        (["1", "1.2.3"], "item 2.* is not a number"),
        (["1", "1 2"], "item 2.* is not a number"),
        (["1", "--2"], "item 2.* is not a number"),
        (["1", "2", "#DIV/0!"], "item 3.* is not a number"),
        (["1", "-inf"], "item 2.* is infinite"),
        (["1", "1e999"], "item 2.* is infinite"),
        (["1", "n/a"], "item 2.* has no value"),
        (["0.5", "0.25", "0,5"], "item 3.* another decimal mark"),
        (["1%", "2%", "0.03"], "item 3.* other units"),
        (["1.002", "998"], "decimal point or a thousands point"),
        (["1,234", "2,500"], "decimal comma or a thousands comma.*#decimal=comma"),
    ],
)
def test_bad_numbers_name_their_row(cells, message):
    with pytest.raises(InputError, match=message):
        column(cells).numbers("x")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("size;price\n1.250;10,5\n2.000;11,25\n", 1250),
        ("size;price\n1,250;10.5\n2,000;11.25\n", 1250),
        ("size;price\n1,250;10,5\n2,000;11,25\n", 1.25),
        ('size,name\n"1,250",a\n"2,000",b\n', 1250),
        ("#decimal=point\nsize;name\n1,250;a\n2,000;b\n", 1250),
    ],
)
def test_other_columns_or_a_suffix_settle_the_decimal_mark(text, expected):
    assert read_table(text, "data").numbers("size")[0] == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2021-03-04T05:06:07.25", "2021-03-04T05:06:07.25"),
        ("2021.03.04 5:06", "2021-03-04T05:06"),
        ("20210304;050607", "2021-03-04T05:06:07"),
        ("20210304050607", "2021-03-04T05:06:07"),
        ("2021-03-04, 16:20:00", "2021-03-04T16:20"),
        ("Thursday, March 4th, 2021", "2021-03-04"),
        ("4. März 2021", "2021-03-04"),
        ("Thu Mar 04 05:06:07 2021", "2021-03-04T05:06:07"),
        ("2021-03-04 05:06 America/New_York", "2021-03-04T05:06"),
        ("14032021", "2021-03-14"),
        ("04MAR2021", "2021-03-04"),
        ("3/14/2021 12:05 AM", "2021-03-14T00:05"),
        ("3/14/2021 12:05 p.m.", "2021-03-14T12:05"),
        ("202102", "2021-02-28"),
        ("2020-02", "2020-02-29"),
        ("2021M02", "2021-02-28"),
        ("Feb-21", "2021-02-28"),
        ("2021Q3", "2021-09-30"),
        ("2021", "2021-12-31"),
        ("2021-03-01/2021-03-07", "2021-03-07"),
        # Excel shows 44259 as 4 March 2021.
        ("44259.5", "2021-03-04T12:00"),
        ("1614834367", "2021-03-04T05:06:07"),
        ("1614834367000000000", "2021-03-04T05:06:07"),
    ],
)
def test_dates(cell, expected):
    assert column([cell]).times("x").local[0] == np.datetime64(expected)


def test_zones_give_both_the_instant_and_the_local_date():
    times = column(["2021-03-13 23:30:00-05:00", "2021-03-15T00:30+0530", "2021-03-16 09:00 EDT"]).times("x")
    assert times.utc.astype("M8[m]").astype(str).tolist() == [
        "2021-03-14T04:30",
        "2021-03-14T19:00",
        "2021-03-16T13:00",
    ]
    assert times.dates.astype(str).tolist() == ["2021-03-13", "2021-03-15", "2021-03-16"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2021", "01/03/2021"], "day first or month first.*date_order"),
        (["21/01/04", "21/01/05", "21/01/06"], "day first or year first"),
        (["13/01/2021", "14/01/2021", "01/15/2021"], "item 3.* another order"),
        (["2021-02-27", "2021-02-30"], "item 2.* is not a date"),
        (["2021-02-27 10:00", "2021-02-27 25:00"], "item 2.* impossible time"),
        (["1614834367", "1614834368", "1614834369000"], "item 3.* like the others"),
        (["2021-02-27 10:00+02:00", "2021-02-27 11:00"], "item 2.* no time zone"),
    ],
)
def test_doubtful_dates_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column(cells).times("x")


@pytest.mark.parametrize(("order", "expected"), [("dmy", "2021-02-01"), ("mdy", "2021-01-02")])
def test_date_order_settles_only_what_is_open(order, expected):
    assert str(column(["01/02/2021"], date_order=order).times("x").dates[0]) == expected
    assert column(["01/02/2021", "13/02/2021"], date_order=order).times("x").order == "dmy"


def test_date_arguments():
    assert parse_date("4 Mar 2021", "since") == datetime.date(2021, 3, 4)
    assert parse_time("2021-03-04T10:00+02:00", "since") == datetime.datetime(2021, 3, 4, 8, tzinfo=datetime.UTC)
    for bad in ("", "soon", "2021-13-01", "01/02/2021"):
        with pytest.raises(InputError, match=r"^since: "):
            parse_date(bad, "since")


def test_booleans():
    table = column(["TRUE", "no", "1", "", "maybe"])
    assert table.take([0, 1, 2, 3]).booleans("x", missing=True).tolist() == [True, False, True, False]
    with pytest.raises(InputError, match="item 5"):
        table.booleans("x", missing=True)
