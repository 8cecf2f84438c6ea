"""Altered copies keep the past exactly and change all of the future, in every layout."""

import io
import json
import sqlite3
import zipfile

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from holdwater.servers.code.probe import futures
from holdwater.shared.running.child import codec
from holdwater.shared.running.child.record import Opened
from holdwater.shared.running.data.dataset import Dataset
from holdwater.shared.running.data.tables import CLOSE, OPEN, RANGE, instant
from holdwater.shared.running.run import Run

FIELDS = ["open", "high", "low", "close", "volume"]


def altered_copies(folder, paths, date, phase=OPEN, **settings):
    run = Run(opened={str(each): Opened(str(each), "", 0) for each in paths})
    dataset = Dataset.load(run, codec.read, folder, {})
    experiment = futures.Experiment(instant(pd.Timestamp(date).value, phase), **settings)
    changes = {table: futures.altered(table, experiment, at) for at, table in enumerate(dataset.tables)}
    out = folder / f"copy{len(list(folder.iterdir()))}"
    out.mkdir()
    names, rewrites = dataset.write(changes, out)
    for rewrite in rewrites:
        codec.write(rewrite)
    return [out / names[str(each)] for each in paths]


def _yfinance(frame, path):
    frame.set_axis(pd.MultiIndex.from_product([FIELDS, ["SPY"]], names=["Price", "Ticker"]), axis=1).to_csv(path)


def _candles(frame, path):
    path.write_text(
        json.dumps([[at.value // 10**6, *row] for at, row in zip(frame.index, frame.values.tolist(), strict=True)])
    )


def _sql(frame, path):
    with duckdb.connect(path) as database:
        database.register("given", frame.reset_index()).execute("create table bars as from given")


def _zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data/bars.csv", frame.to_csv())
        archive.writestr("README", "Prices")


def _date_in_parts(frame, path):
    frame.assign(year=frame.index.year, month=frame.index.month, day=frame.index.day).to_csv(path, index=False)


def _spreadsheet(frame, path):
    text = frame.map("${:,.2f}".format).to_csv(date_format="%B %d, %Y")
    path.write_text(text + "Total,#N/A,#N/A,#N/A,#DIV/0!,1\n", encoding="utf-16")


def _from_spreadsheet(path):
    return pd.read_csv(path, index_col=0, encoding="utf-16")[:-1].replace("[$,]", "", regex=True).astype(float)


LAYOUTS = {
    "prices.cache": (pd.DataFrame.to_csv, lambda path: pd.read_csv(path, index_col=0)),
    "saved.csv": (_spreadsheet, _from_spreadsheet),
    "bars.zip": (
        _zip,
        lambda path: pd.read_csv(io.BytesIO(zipfile.Path(path, "data/bars.csv").read_bytes()), index_col=0),
    ),
    "bars.duckdb": (_sql, lambda path: duckdb.connect(path).execute("from bars").df()),
    "bars.h5": (lambda frame, path: frame.to_hdf(path, key="bars"), pd.read_hdf),
    "bars.npz": (
        lambda frame, path: np.savez(path, date=frame.index.to_numpy(), **frame),
        lambda path: pd.DataFrame(dict(np.load(path))),
    ),
    "parts.csv": (_date_in_parts, pd.read_csv),
    "plain.csv": (pd.DataFrame.to_csv, lambda path: pd.read_csv(path, index_col=0)),
    "packed.csv.gz": (pd.DataFrame.to_csv, lambda path: pd.read_csv(path, index_col=0)),
    "bare.txt": (
        lambda frame, path: frame.to_csv(path, header=False, sep=" "),
        lambda path: pd.read_csv(path, sep=" ", names=["date", *FIELDS], index_col=0),
    ),
    "german.csv": (
        lambda frame, path: frame.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n"),
        lambda path: pd.read_csv(path, sep=";", decimal=",", index_col=0),
    ),
    "quoted.csv": (
        lambda frame, path: frame.assign(name="A, Inc.").to_csv(path, quoting=1, date_format="%m/%d/%Y"),
        lambda path: pd.read_csv(path, index_col=0),
    ),
    "newest_first.csv": (lambda frame, path: frame[::-1].to_csv(path), lambda path: pd.read_csv(path)[::-1]),
    "yfinance.csv": (_yfinance, lambda path: pd.read_csv(path, header=[0, 1], index_col=0).droplevel(1, axis=1)),
    "columns.json": (lambda frame, path: frame.to_json(path, date_format="iso"), pd.read_json),
    "index.json": (
        lambda frame, path: frame.to_json(path, orient="index", date_format="iso"),
        lambda path: pd.read_json(path, orient="index"),
    ),
    "split.json": (
        lambda frame, path: frame.to_json(path, orient="split", date_format="iso"),
        lambda path: pd.read_json(path, orient="split"),
    ),
    "records.jsonl": (
        lambda frame, path: frame.reset_index().to_json(path, orient="records", lines=True, date_format="iso"),
        lambda path: pd.read_json(path, lines=True),
    ),
    "candles.json": (_candles, lambda path: pd.DataFrame(json.loads(path.read_text()), columns=["date", *FIELDS])),
    "bars.parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "bars.feather": (lambda frame, path: frame.reset_index().to_feather(path), pd.read_feather),
    "bars.pkl": (pd.DataFrame.to_pickle, pd.read_pickle),
    "bars.xlsx": (pd.DataFrame.to_excel, pd.read_excel),
    "bars.db": (
        lambda frame, path: frame.to_sql("bars", sqlite3.connect(path)),
        lambda path: pd.read_sql("select * from bars", sqlite3.connect(path)),
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(tmp_path, bars, name):
    write, read = LAYOUTS[name]
    write(bars.iloc[:120], tmp_path / name)
    (copy,) = altered_copies(tmp_path, [tmp_path / name], bars.index[70])
    before, after = read(tmp_path / name), read(copy)
    assert after.index.equals(before.index) and list(after.columns) == list(before.columns)
    pd.testing.assert_frame_equal(after.iloc[:70], before.iloc[:70], check_exact=True)
    assert (after[FIELDS].iloc[70:] != before[FIELDS].iloc[70:]).all(axis=None)
    assert (after.high >= after[["open", "close"]].max(axis=1)).all()


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    row=st.integers(1, 318),
    phase=st.sampled_from([OPEN, RANGE, CLOSE]),
    future=st.sampled_from(["wild", "noise", "quiet"]),
    shock=st.sampled_from([-8.0, 1.0, 8.0]),
)
def test_bars_stay_consistent_and_only_later_parts_change(project, bars, row, phase, future, shock):
    (copy,) = altered_copies(project, [project / "prices.csv"], bars.index[row], phase, future=future, shock=shock)
    after = pd.read_csv(copy, index_col=0, parse_dates=True)
    assert copy.read_text().splitlines()[: row + 1] == (project / "prices.csv").read_text().splitlines()[: row + 1]
    assert (after.high >= after[["open", "close"]].max(axis=1)).all()
    assert (after.low <= after[["open", "close"]].min(axis=1)).all() and (after.low > 0).all()
    kept = {OPEN: [], RANGE: ["open"], CLOSE: ["open", "high", "low"]}[phase]
    assert after[kept].iloc[row].equals(bars[kept].iloc[row])
    assert after.close.iloc[row] != bars.close.iloc[row]
    is_same = np.isclose(after.close.pct_change(), bars.close.pct_change(), rtol=0, atol=1e-9)[row + 1 :]
    assert is_same.all() if future == "quiet" else not is_same.any()


def test_a_panel_keeps_its_universe_unless_an_asset_is_ended(tmp_path, panel, days):
    panel.to_csv(tmp_path / "panel.csv")
    (tmp_path / "members.csv").write_text(
        "ticker,added,removed\nA,2021-01-04,\nB,2021-01-04,\nC,2021-01-05,2021-02-01\n"
    )
    paths = [tmp_path / "panel.csv", tmp_path / "members.csv"]
    same, _ = altered_copies(tmp_path, paths, days[100])
    assert pd.read_csv(same).ticker.tolist() == panel.ticker.tolist()
    ended, members = altered_copies(tmp_path, paths, days[100], ended=("B",))
    assert pd.read_csv(ended).groupby("ticker").size().tolist() == [320, 106, 320, 320, 320]
    assert pd.read_csv(members).removed.notna().tolist() == [False, True, True]


def test_tickers_that_are_letters_make_no_bar(tmp_path, panel):
    panel.pivot(columns="ticker", values="close").set_axis(list("CHLOX"), axis=1).to_csv(path := tmp_path / "wide.csv")
    (table,) = Dataset.load(Run(opened={str(path): Opened(str(path), "", 0)}), codec.read, tmp_path, {}).tables
    assert [each.asset for each in table.tracks] == list("CHLOX")


def test_a_filing_is_future_until_it_is_filed(tmp_path):
    rows = ["2020-12-31,2021-02-10,1.5", "2021-03-31,2021-05-12,2.5", "2021-06-30,2021-08-09,0.5"]
    (tmp_path / "eps.csv").write_text("\n".join(["period,filed,eps", *rows]))
    (copy,) = altered_copies(tmp_path, [tmp_path / "eps.csv"], "2021-05-01")
    assert (pd.read_csv(copy).eps == [1.5, 2.5, 0.5]).tolist() == [True, False, False]


@pytest.mark.parametrize("label", ["left", "right"])
def test_a_slow_bar_is_known_at_its_close_whatever_its_label(project, bars, label):
    weeks = bars.resample("W-MON" if label == "left" else "W-FRI", label=label, closed=label)
    weeks.agg({"open": "first", "high": "max", "low": "min", "close": "last"}).to_csv(project / "weekly.csv")
    # Wednesday of the eleventh week.
    _, copy = altered_copies(project, [project / "prices.csv", project / "weekly.csv"], "2021-03-17")
    is_same = pd.read_csv(copy).close == pd.read_csv(project / "weekly.csv").close
    assert is_same.tolist() == [week < 10 for week in range(len(is_same))]
