"""Benchmarks, turnover, sweeps and prices. Expected values come from pandas or from hand arithmetic."""

import numpy as np
import pandas as pd
import pytest

from holdwater.shared.errors import InputError
from holdwater.shared.tables import read_prices, read_return_matrix, read_returns


def noise(index, seed=0):
    return pd.Series(np.random.default_rng(seed).normal(0, 0.01, len(index)), index, name="ret")


def read(data, **options):
    return read_returns(data, "returns", **options)


WEEKDAYS = pd.bdate_range("2021-01-01", "2021-12-31")


def test_daily_series_match_by_local_date():
    market = noise(WEEKDAYS, 1)
    aligned = read(noise(WEEKDAYS.tz_localize("Asia/Tokyo"))).benchmark(market.tz_localize("America/New_York")[10:])
    np.testing.assert_array_equal(aligned.values[10:], market[10:])
    assert aligned.reading.rows_matched == len(WEEKDAYS) - 10 == aligned.matched.sum()


def test_a_seven_day_benchmarks_weekend_falls_on_monday():
    prices = 100 * (1 + noise(pd.date_range("2020-12-01", "2021-12-31"))).cumprod().rename("close")
    aligned = read(noise(WEEKDAYS)).benchmark(prices)
    np.testing.assert_allclose(aligned.values[1:], prices[WEEKDAYS].pct_change()[1:])


@pytest.mark.parametrize("rule", ["ME", "MS", "BME", "QE", "W-FRI", "W-SUN"])
def test_a_finer_benchmark_is_compounded(rule):
    market = noise(pd.bdate_range("2019-01-01", "2022-12-31"), 1)
    expected = ((1 + market).resample(rule).prod() - 1)[2:-2]
    aligned = read(noise(expected.index)).benchmark(market)
    np.testing.assert_allclose(aligned.values, expected)


def test_months_match_whichever_day_labels_them():
    market = noise(pd.date_range("2020-01-01", periods=24, freq="MS"), 1)
    aligned = read(noise(pd.date_range("2020-01-01", periods=24, freq="BME"))).benchmark(market)
    np.testing.assert_array_equal(aligned.values, market)


def test_a_month_that_the_benchmark_covers_in_part_is_unmatched():
    aligned = read(noise(pd.date_range("2021-01-01", periods=12, freq="ME"))).benchmark(noise(WEEKDAYS[6:-6]))
    assert aligned.matched.tolist() == [False, *[True] * 10, False]


def test_a_return_after_a_gap_is_matched_with_one_day():
    market = noise(WEEKDAYS, 1)
    kept = WEEKDAYS.delete(range(50, 70))
    np.testing.assert_array_equal(read(noise(kept)).benchmark(market).values, market[kept])


@pytest.mark.parametrize(
    ("benchmark", "message"),
    [
        (noise(pd.date_range("2021-01-01", periods=12, freq="ME")), "monthly periods do not fit"),
        (noise(pd.bdate_range("2015-01-01", periods=50)), "covers none of the periods"),
        ([0.01, -0.02, 0.03], "3 values for 261 returns"),
        ("spy", "neither a file nor a column"),
        (pd.DataFrame({"a": noise(WEEKDAYS, 1), "b": noise(WEEKDAYS, 2)}).to_csv(), "as in #a or #b"),
        ((100 * noise(WEEKDAYS, 1)).to_csv(), "#units=percent"),
    ],
)
def test_an_unusable_benchmark_is_refused(benchmark, message):
    with pytest.raises(InputError, match=f"^benchmark: .*{message}"):
        read(noise(WEEKDAYS)).benchmark(benchmark)


def test_suffixes_settle_a_benchmark(save):
    market = noise(WEEKDAYS, 1)
    path = save(pd.DataFrame({"a": 100 * market, "b": noise(WEEKDAYS, 2)}).to_csv())
    np.testing.assert_allclose(read(noise(WEEKDAYS)).benchmark(path + "#a#units=percent").values, market)


def test_columns_of_the_same_file_follow_its_rows():
    text = "mine,index_level,turnover\n,100,\n0.01,110,0.5\n-0.02,99,0.25\n0.01,99,0\n"
    returns = read(text, column="mine", freq="daily")
    assert returns.benchmark("index_level#input_kind=prices").values == pytest.approx([0.1, -0.1, 0])
    assert returns.beside("Turnover", "turnover").values.tolist() == [0.5, 0.25, 0]


def test_stated_units_hold_for_a_neighbouring_column():
    frame = pd.DataFrame({"mine": noise(WEEKDAYS), "spy": noise(WEEKDAYS, 1)})
    returns = read((100 * frame).iloc[::-1].to_csv(), column="mine", units="percent")
    np.testing.assert_allclose(returns.benchmark("spy").values, frame["spy"])


def test_an_intraday_neighbour_is_compounded_with_the_returns():
    hours = pd.date_range("2021-01-01", periods=240, freq="h")
    frame = pd.DataFrame({"mine": noise(hours), "btc": noise(hours, 1)})
    aligned = read(frame, column="mine").daily().benchmark("btc")
    np.testing.assert_allclose(aligned.values, (1 + frame["btc"]).resample("D").prod() - 1)


def test_positions_by_asset_wide_or_long():
    returns = read(noise(WEEKDAYS[:3]))
    long = "date,ticker,weight\n2021-01-04,A,0.5\n2021-01-04,B,-0.5\n2021-01-05,A,1\n2021-01-05,B,0\n"
    for positions in (long, "date,A,B\n2021-01-05,1,0\n2021-01-04,0.5,-0.5\n"):
        values = returns.beside(positions, "positions", ["weight"], wide=True).values
        np.testing.assert_array_equal(values, [[np.nan, np.nan], [0.5, -0.5], [1, 0]])


@pytest.fixture
def sweep():
    return pd.DataFrame({name: noise(WEEKDAYS, seed) for seed, name in enumerate(["fast", "slow", "idle"])}) * [1, 1, 0]


def test_a_sweep_in_every_layout(sweep, tmp_path):
    for name, column in sweep.items():
        column.to_csv(tmp_path / f"{name}.csv")
    long = sweep.rename_axis("date").reset_index().melt("date", var_name="variant", value_name="return")
    paths = [tmp_path / f"{name}.csv" for name in sweep]
    for data in (sweep, sweep.to_csv(), long, long.to_csv(index=False), tmp_path, paths):
        matrix = read_return_matrix(data, "returns")
        np.testing.assert_allclose(matrix.values, sweep[matrix.names])
        assert sorted(matrix.names) == ["fast", "idle", "slow"] and matrix.periods_per_year == 252


def test_a_sweep_of_equity_curves(sweep):
    matrix = read_return_matrix(1000 * (1 + sweep).cumprod(), "returns")
    np.testing.assert_allclose(matrix.column(matrix.find("SLOW")).values, sweep["slow"][1:])


def test_warm_ups_are_cut_but_holes_are_refused(sweep):
    sweep.iloc[:20, 1] = np.nan
    matrix = read_return_matrix(sweep, "returns")
    assert (len(matrix), matrix.reading.rows_dropped) == (241, 20)
    sweep.iloc[100, 0] = np.nan
    with pytest.raises(InputError, match='row 101, column "fast"'):
        read_return_matrix(sweep, "returns")


def test_a_price_among_returns_is_not_a_variant(sweep):
    with pytest.raises(InputError, match="not both returns or both levels"):
        read_return_matrix(sweep.assign(close=100 * (1 + sweep["fast"]).cumprod()), "returns")


@pytest.mark.parametrize(
    "text",
    [
        "date,A,BRK-B\n2021-01-04,10,\n2021-01-05,11,20\n",
        "date,symbol,close\n2021-01-05,BRK.B,20\n2021-01-05,A,11\n2021-01-04,A,10\n",
        "date,A_close,A_volume,BRK-B_close\n2021-01-04,10,5,\n2021-01-05,11,5,20\n",
        "Price,Close,Close,Low,Low\nTicker,A,BRK-B,A,BRK-B\nDate,,,,\n2021-01-04,10,,9,\n2021-01-05,11,20,9,19\n",
    ],
)
def test_prices_by_ticker(text):
    prices = read_prices(text, "prices")
    assert prices.get("a").close.tolist() == [10, 11]
    assert prices.get("BRK.B").dates.astype(str).tolist() == ["2021-01-05"]
    assert prices.get("C") is None


def test_prices_from_a_folder_or_a_dict_of_frames(tmp_path):
    frames = {name: pd.DataFrame({"Close": [price, price + 1]}, WEEKDAYS[:2]) for name, price in (("A", 1), ("B", 5))}
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv")
    for data in (tmp_path, frames, pd.concat(frames, axis=1)):
        closes = {name: bars.close.tolist() for name, bars in read_prices(data, "prices").bars.items()}
        assert closes == {"A": [1, 2], "B": [5, 6]}


def test_tickers_that_are_also_field_names():
    assert list(read_prices("date,LOW,C,AAPL,OPEN\n2021-01-04,1,2,3,4\n", "prices").bars) == [
        "LOW",
        "C",
        "AAPL",
        "OPEN",
    ]


def test_intraday_bars_roll_up_and_the_unadjusted_close_is_taken():
    text = "time,Open,High,Low,Close,Adj Close\n" + "".join(
        f"2021-01-04 1{n}:00,{row},1\n" for n, row in enumerate(["5,7,4,6", "6,9,5,8", "8,8,3,7"])
    )
    day = read_prices(text, "prices").get("anything").daily()
    assert [each.tolist() for each in (day.open, day.high, day.low, day.close)] == [[5], [9], [3], [7]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,close\n2021-01-04,1\n2021-01-05,0\n", "row 3.* not a positive price"),
        ("date,ticker,close\n2021-01-04,A,1\n2021-01-04,B,1\n2021-01-04,A,2\n", "row 4.* duplicate"),
        ("close\n1\n2\n", "holds dates"),
    ],
)
def test_bad_prices(text, message):
    with pytest.raises(InputError, match=message):
        read_prices(text, "prices")
