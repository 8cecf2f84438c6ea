"""Containers, Python objects, and the limits on all of them."""

import datetime
import gzip
import io
import json
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from holdwater.shared.errors import InputError
from holdwater.shared.tables import limits, read_json, read_returns, read_table
from holdwater.shared.work import Work, working


@pytest.fixture
def series(days, values):
    return pd.Series(values, pd.DatetimeIndex(days).as_unit("ns"), name="ret")


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def excel(series):
    stream = io.BytesIO()
    series.to_excel(stream, startrow=2, startcol=1)
    return stream.getvalue()


FORMS = {
    "series": lambda s: s,
    "frame": lambda s: s.to_frame(),
    "reset index": lambda s: s.reset_index(),
    "nullable": lambda s: s.astype("Float64"),
    "tokyo": lambda s: s.tz_localize("Asia/Tokyo"),
    "fixed offset": lambda s: s.tz_localize(datetime.timezone(datetime.timedelta(hours=5, minutes=30))),
    "periods": lambda s: s.to_period("D"),
    "date objects": lambda s: s.set_axis(s.index.date),
    "dict": lambda s: s.to_dict(),
    "dict of series": lambda s: {"ret": s},
    "tuples": lambda s: list(s.items()),
    "polars": lambda s: pl.DataFrame({"date": s.index.to_numpy(), "ret": s.to_numpy()}),
    "lazy": lambda s: pl.LazyFrame({"date": s.index.to_numpy().astype("M8[D]"), "ret": s.to_numpy()}),
    "structured": lambda s: s.to_frame().to_records(),
    "printed": lambda s: s.to_frame().to_string(),
    "csv": lambda s: s.to_csv(),
    "unnamed csv": lambda s: s.rename(None).to_csv(),
    "across": lambda s: s.to_frame().T.to_csv(),
    "unlabelled total": lambda s: s.to_csv() + f",{s.sum()}\n",
    "epoch by any name": lambda s: s.set_axis(s.index.as_unit("s").astype("int64")).rename_axis("when").to_csv(),
    "counter and date": lambda s: s.reset_index().to_csv(),
    "parquet": lambda s: s.to_frame().to_parquet(),
    "xlsx": excel,
    "html": lambda s: s.to_frame().to_html(),
    "gzip": lambda s: gzip.compress(s.to_csv().encode()),
    "zip": lambda s: zipped(**{"a.csv": s.to_csv(), "readme.md": "x"}),
    "json in utc": lambda s: s.tz_localize("Europe/Berlin").to_json(date_format="iso"),
    "json series": lambda s: s.to_json(date_format="iso", orient="split"),
    "json epoch": lambda s: json.dumps({str(day.value // 10**6): v for day, v in s.items()}),
    **{
        f"json {orient}": lambda s, orient=orient: s.to_frame().to_json(orient=orient, date_format="iso")
        for orient in ("columns", "index", "split", "table")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_one_series(form, series, days, values):
    read = read_returns(FORMS[form](series), "returns")
    np.testing.assert_allclose(read.values, values, atol=1e-12)
    np.testing.assert_array_equal(read.dates, days)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        np.array,
        pd.Series,
        pl.Series,
        lambda v: v[:, None],
        iter,
        lambda v: pd.Series(v).to_csv(index=False),
    ],
)
def test_undated_objects(convert, values):
    np.testing.assert_array_equal(read_returns(convert(values), "returns", freq="daily").values, values)


def test_london_midnights_in_utc_keep_their_dates(values):
    days = pd.bdate_range("2021-03-01", periods=60)
    text = pd.Series(values, days.tz_localize("Europe/London")).to_json(date_format="iso")
    np.testing.assert_array_equal(read_returns(text, "returns").dates, days.to_numpy().astype("M8[D]"))


def test_a_dotted_column_leads_through_json(values):
    runs = {"runs": {"a": [{"p": {"net": v, "gross": 2 * v}} for v in values], "b": [{"x": 1}] * 5}}
    np.testing.assert_array_equal(read_returns(runs, "returns", column="runs.a.p.net", freq=252).values, values)


def test_workbooks_keep_every_digit():
    table = read_table(workbook(a=[["x"], [0.0123456789012345], [1e-12]]), "data")
    assert table.numbers("x").tolist() == [0.0123456789012345, 1e-12]
    assert read_table(workbook(a=[["x"], [1.125], [250]]), "data").numbers("x").tolist() == [1.125, 250]


def test_cells_formatted_as_percent_hold_decimals(days, values):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Date", "Return %"])
    for day, value in zip(days.tolist(), values, strict=True):
        book.active.append([day, value])
        book.active.cell(book.active.max_row, 2).number_format = "0.000%"
    book.save(stream)
    np.testing.assert_array_equal(read_returns(stream.getvalue(), "returns").values, values)


def test_the_sheet_with_data_is_found_and_two_need_a_suffix(save):
    def sheet(value):
        return [["date", "x"], [datetime.date(2021, 1, 4), value], [datetime.date(2021, 1, 5), value]]

    notes = [["Sharpe", 1.2], ["Trades", 40], ["Years", 3]]
    assert read_table(workbook(summary=notes, daily=sheet(1)), "data").numbers("x")[0] == 1
    path = save(workbook(gross=sheet(1), net=sheet(2)), "run #2.xlsx")
    with pytest.raises(InputError, match=r"several sheets.*run #2\.xlsx#gross"):
        read_table(path, "data")
    assert read_table(path + "#Net", "data").numbers("x")[0] == 2
    with pytest.raises(InputError, match="#nothing"):
        read_table(path + "#net#nothing", "data")


def test_two_lists_in_json_need_a_suffix(save):
    path = save(json.dumps({"run": {"train": [{"x": 1}] * 3, "test": [{"x": 2}] * 3}}), "a.json")
    with pytest.raises(InputError, match=r"a\.json#run\.train"):
        read_table(path, "data")
    assert read_table(path + "#run.test", "data").numbers("x").tolist() == [2, 2, 2]


@pytest.mark.parametrize(("encoding", "header"), [("gbk", "日期,收益率"), ("cp1251", "Дата,Доходность")])
def test_other_windows_encodings(encoding, header, values):
    text = header + "\n" + "".join(f"2021-01-{n + 1:02},{v}\n" for n, v in enumerate(values[:20]))
    np.testing.assert_array_equal(read_returns(text.encode(encoding), "returns").values, values[:20])


def test_json_with_comments_and_trailing_commas():
    assert read_json('// note\n{"url": "a//b,]", "x": [1, 2,],}', "raw") == {"url": "a//b,]", "x": [1, 2]}


def test_files_are_noted_for_staleness(save, series):
    path = save(series.to_csv())
    with working(Work()) as work:
        read_returns(path + "#ret", "returns")
    assert [ref.role for ref in work.files.values()] == ["subject"]


def far_cell():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["ZZ1000000"] = 1
    book.save(stream)
    return stream.getvalue()


def itself():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "[" * 100_000, "nesting is over the limit of 64"),
        (lambda: '{"a":' * 65 + "1" + "}" * 65, "nesting"),
        (itself, "nesting"),
        (lambda: "<a>" * 1000 + "</a>" * 1000, "nesting"),
        (lambda: '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        (far_cell, "over the limit of 20,000,000 cells"),
        (lambda: ",".join(["1"] * 30_000) + "\n1,2\n", "30,000 columns"),
        (lambda: '{"2021-01-04": 1, "2021-01-04": 2}', "occurs twice"),
        (lambda: '[{"x": 1}, {"x": 2]', "line 1, column 19"),
        (lambda: pickle.dumps([1.0]), "pickle"),
        (lambda: bytes(range(256)) * 4, "binary"),
        (lambda: b"PK\x03\x04broken", "damaged"),
        (lambda: b"PAR1broken", "damaged"),
        (lambda: b"\x1f\x8bbroken", "damaged"),
        (lambda: zipped(**{"xl/workbook.xml": "x"}), "not a workbook"),
        (lambda: zipped(**{"a.csv": "x\n1", "b.csv": "x\n2"}), "several files"),
        (lambda: b"", "empty"),
        (list, "no rows"),
        (lambda: 5, "not a table"),
        (lambda: np.zeros((2, 2, 2)), "3 dimensions"),
        (lambda: "nowhere.csv", "does not exist"),
    ],
)
def test_unusable_input_is_refused(make, message):
    with pytest.raises(InputError, match=f"^data: .*{message}"):
        read_table(make(), "data")


def test_brackets_inside_strings_are_not_nesting():
    assert read_json(json.dumps({"a": '\\"' + "[" * 500}), "raw")["a"].count("[") == 500


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped(**{"a.csv": content})])
def test_unzipped_size_is_limited(pack, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNZIPPED_BYTES", 1000)
    with pytest.raises(InputError, match="unzipped, it has 2,000 bytes, over the limit of 1,000"):
        read_table(pack(b"1\n" * 1000), "data")


def test_a_large_file_is_refused_unread(tmp_path):
    path = tmp_path / "large.csv"
    with path.open("wb") as stream:
        stream.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_table(path, "data")


def test_a_huge_name_is_cut():
    assert read_table([{"a" + " ." * 100_000: 1, "b": 2}], "data").find("B") == "b"


def test_errors_quote_little():
    with pytest.raises(InputError) as error:
        read_table(f"{'h' * 5000},x\na,1\nb,2\nc,{'secret ' * 5000}\nd,3\n", "data").numbers("x")
    assert len(str(error.value)) < 200
