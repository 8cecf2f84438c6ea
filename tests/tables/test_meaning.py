"""Which column, what kind of values, which units and which frequency."""

import numpy as np
import pytest

from holdwater.shared.errors import InputError
from holdwater.shared.tables import per_period_rate, read_returns


def read(data, **options):
    return read_returns(data, "returns", **options)


@pytest.fixture
def columns(values):
    market = np.random.default_rng(8).normal(0, 0.01, 60)
    close = 100 * np.cumprod(1 + market)
    return {
        "returns": values,
        "strategy": values,
        "strategy_returns": values,
        "equity": 1e5 * np.cumprod(1 + values),
        "cum_returns": np.cumprod(1 + values) - 1,
        "log_return": np.log1p(values),
        "pnl": np.diff(1e5 * np.cumprod(1 + values), prepend=1e5),
        "net": values - 0.00002,
        "Close": close,
        "Adj Close": close * np.linspace(0.9, 1, 60),
        "benchmark": market,
        "market_return": market,
        "ret": market,
        "position": np.arange(60) // 7 % 2,
        "turnover": np.abs(market),
        "sma_cross": values,
        "sma_20": close + 1,
        "dual_momentum": np.append(1000, 1000 * np.cumprod(1 + values[1:])),
        "batch": np.arange(60) % 5,
    }


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["returns", "turnover", "position", "batch"], "returns"),
        (["benchmark", "strategy"], "strategy"),
        (["market_return", "Close", "strategy_returns"], "strategy_returns"),
        (["equity", "returns", "cum_returns", "log_return", "pnl"], "returns"),
        (["Close", "position", "equity"], "equity"),
        (["equity", "pnl"], "equity"),
        (["Close", "Adj Close"], "Adj Close"),
        (["Close", "sma_20", "ret"], "ret"),
    ],
)
def test_the_one_plausible_column_is_taken(names, chosen, columns, days, table_text):
    assert read(table_text(date=days, **{name: columns[name] for name in names})).reading.column == chosen


@pytest.mark.parametrize(
    "names",
    [
        ["Close", "position", "ret", "strategy"],
        ["returns", "net"],
        ["ret", "equity"],
        ["ret", "sma_cross"],
        ["ret", "dual_momentum"],
        ["Close", "position", "ret"],
        ["Close", "position"],
        ["turnover"],
    ],
)
def test_a_doubtful_column_is_refused_until_named(names, columns, days, table_text):
    text = table_text(date=days, **{name: columns[name] for name in names})
    with pytest.raises(InputError, match=r"^column: "):
        read(text)
    assert read(text, column=names[0].upper()).reading.column == names[0]


def test_a_column_that_another_argument_names_is_no_candidate(columns, days, table_text):
    text = table_text(date=days, mine=columns["returns"], spy=columns["benchmark"])
    assert read(text, exclude=["SPY", None, 0.1]).reading.column == "mine"


@pytest.mark.parametrize(
    ("name", "transform", "options", "kind", "lost"),
    [
        ("x", lambda r: r, {}, "returns", 0),
        ("AAPL", lambda r: 100 * np.cumprod(1 + r), {}, "equity", 1),
        ("pct_change", lambda r: r, {}, "returns", 0),
        ("Return (%)", lambda r: 100 * r, {}, "returns", 0),
        ("return_bps", lambda r: 1e4 * r, {}, "returns", 0),
        ("x", lambda r: 100 * r, {"units": "percent"}, "returns", 0),
        ("log_ret", np.log1p, {}, "log_returns", 0),
        ("x", np.log1p, {"input_kind": "log_returns"}, "log_returns", 0),
        ("x", lambda r: np.cumprod(1 + r), {}, "equity", 1),
        ("cumulative_return", lambda r: np.cumprod(1 + r), {}, "equity", 1),
        ("cumulative_return", lambda r: np.cumprod(1 + r) - 1, {}, "cumulative", 0),
        ("Cum. return %", lambda r: 100 * (np.cumprod(1 + r) - 1), {}, "cumulative", 0),
        ("close", lambda r: 2e-5 * np.cumprod(1 + r), {}, "prices", 1),
        ("portfolio_value", lambda r: 5e4 * np.cumprod(1 + r), {}, "equity", 1),
    ],
)
def test_kinds_and_units(name, transform, options, kind, lost, days, values, table_text):
    found = read(table_text(date=days, **{name: transform(values)}), **options)
    assert found.reading.kind == kind
    np.testing.assert_allclose(found.values, values[lost:], atol=1e-10)


@pytest.mark.parametrize(
    ("name", "transform", "options", "message"),
    [
        ("returns", lambda r: 100 * r, {}, "^units: .*percent or decimal"),
        ("returns", lambda r: 20 * r, {}, "^units: .*percent or decimal"),
        ("ReturnPct", lambda r: r, {}, "^units: .*named as percent"),
        ("returns", lambda r: [f"{v}%" for v in r], {"units": "decimal"}, "^units: .*marked as percent"),
        ("returns", lambda r: 100 * r, {"units": "decimal"}, "row .* more than 100%"),
        ("pnl", lambda r: 1e5 * r, {}, "amounts of money"),
        ("returns", lambda r: 1 + r, {}, r"1 \+ return"),
        ("returns", lambda r: 100 * np.cumprod(1 + r), {}, "^input_kind: "),
        ("x", lambda r: np.cumsum(r + 0.003), {}, "^input_kind: .*running total"),
        ("x", lambda r: 100 * np.cumprod(1 + r), {"input_kind": "returns"}, "^input_kind: .*holds levels"),
        ("x", lambda r: r, {"input_kind": "equity"}, "must be positive"),
    ],
)
def test_doubtful_meanings_are_refused(name, transform, options, message, days, values, table_text):
    with pytest.raises(InputError, match=message):
        read(table_text(date=days, **{name: transform(values)}), **options)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("inf", "infinite"), ("-1.5", "more than 100%"), ("NaN", "gap in the returns"), ("", "gap in the returns")],
)
def test_a_bad_return_is_named_with_its_row(cell, message, days, values, table_text):
    with pytest.raises(InputError, match=f"row 12, .*{message}"):
        read(table_text(date=days, returns=[*values[:10], cell, *values[11:]]))


def test_a_lone_columns_nan_is_not_a_blank_line():
    with pytest.raises(InputError, match=r"row 3, .*gap"):
        read('ret\n0.01\n""\n-0.02\n', freq="daily")


def test_duplicate_dates_name_both_rows(days, values, table_text):
    days[20] = days[3]
    with pytest.raises(InputError, match=r"row 22, .*duplicate of the date in row 5"):
        read(table_text(date=days, returns=values))


def test_leading_nan_is_dropped_and_said(days, values, table_text):
    found = read(table_text(date=days, returns=["", *values[1:]]))
    assert (found.reading.rows_used, found.reading.rows_dropped, found.regular) == (59, 1, True)
    assert "row 2" in found.reading.dropped[0]


def test_shuffled_rows_are_sorted_and_said(days, values, table_text):
    order = np.random.default_rng(0).permutation(60)
    found = read(table_text(date=days[order], returns=values[order]))
    np.testing.assert_array_equal(found.values, values)
    assert "out of order" in found.reading.describe()


def steps(start, count, unit, size=1):
    return np.datetime64(start) + np.arange(count) * np.timedelta64(size, unit)


def sessions(count, bars):
    opens = np.busday_offset("2021-01-04", np.arange(count)) + np.timedelta64(570, "m")
    return (opens[:, None] + np.arange(bars) * np.timedelta64(390 // bars, "m")).ravel()


@pytest.mark.parametrize(
    ("dates", "frequency", "per_year"),
    [
        (np.busday_offset("2021-01-04", np.arange(300), holidays=["2021-01-18", "2021-04-02"]), "daily", 252),
        (np.busday_offset("2021-01-03", np.arange(60), weekmask="Sun Mon Tue Wed Thu"), "daily", 252),
        (steps("2021-01-01", 60, "D"), "daily", 365),
        (steps("2021-01-01", 60, "D", 7), "weekly", 52),
        (steps("2021-01-01", 60, "D", 14), "periodic", 365.25 / 14),
        (steps("2021-01", 60, "M"), "monthly", 12),
        (np.busday_offset(steps("2021-02", 60, "M").astype("M8[D]") - 1, 0, "backward"), "monthly", 12),
        (steps("2001-03", 60, "M", 3), "quarterly", 4),
        (steps("1960", 60, "Y"), "annual", 1),
        (steps("2021-01-01T00:00", 24 * 20, "h"), "intraday", 24 * 365),
        (steps("2021-01-01T00:00", 60, "h", 12), "intraday", 2 * 365),
        (sessions(20, 78), "intraday", 78 * 252),
    ],
)
def test_frequency_comes_from_the_dates(dates, frequency, per_year, table_text):
    text = table_text(date=dates, returns=np.random.default_rng(1).normal(0, 0.002, len(dates)))
    found = read(text)
    assert (found.frequency, found.periods_per_year, found.regular) == (frequency, pytest.approx(per_year), True)
    assert not found.reading.gaps


def test_a_stated_frequency_must_fit_the_dates(days, values, table_text):
    text = table_text(date=days, returns=values)
    assert [read(text, freq=freq).periods_per_year for freq in ("Daily", 250, "260")] == [252, 250, 260]
    for freq in ("monthly", 12, 365, "hourly"):
        with pytest.raises(InputError, match=r"^freq: .*contradicts the dates"):
            read(text, freq=freq)


@pytest.mark.parametrize("freq", [None, "hourly", "sometimes", 0, -5, float("nan")])
def test_undated_returns_need_a_usable_frequency(freq, values):
    with pytest.raises(InputError, match=r"^freq: "):
        read(values, freq=freq)


def test_gaps_are_named_with_their_row(days, values, table_text):
    keep = np.r_[0:20, 35:60]
    found = read(table_text(date=days[keep], returns=values[keep]))
    assert (found.periods_per_year, found.regular) == (252, False)
    assert found.reading.gaps == ["About 15 periods missing between 2021-01-29 and 2021-02-22 (before row 22)."]


def test_days_in_the_market_are_not_annualised_as_daily(values, table_text):
    dates = np.busday_offset("2021-01-04", np.cumsum(np.random.default_rng(2).integers(1, 8, 60)))
    found = read(table_text(date=dates, returns=values))
    assert (found.frequency, found.regular) == ("irregular", False)
    assert found.periods_per_year == pytest.approx(59 / ((dates[-1] - dates[0]).astype(int) / 365.25))


def test_intraday_returns_compound_by_local_date():
    text = "time,ret\n" + "".join(f"2021-01-0{d} {h}:00-05:00,0.0{d}\n" for d in (4, 5) for h in (10, 16, 22))
    found = read(text.replace("0.05", "-0.005").replace("0.04", "0.004"))
    assert found.daily().values == pytest.approx([1.004**3 - 1, 0.995**3 - 1])
    assert found.sum_by_day(np.arange(6.0)).tolist() == [3, 12]


def test_a_fact_sheets_calendar_of_months():
    text = (
        "Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,YTD\n2020,,,,,,,,,,,1%,-2%,-1%\n2021,3%,4%,,,,,,,,,,,7%\n"
    )
    found = read(text)
    assert found.values == pytest.approx([0.01, -0.02, 0.03, 0.04])
    assert (found.frequency, found.reading.start) == ("monthly", "2020-11-30")


def test_a_risk_free_rate_is_annual():
    assert (1 + per_period_rate(0.05, 12, "rate")) ** 12 == pytest.approx(1.05)
    with pytest.raises(InputError, match=r"0\.04 for 4%"):
        per_period_rate(5, 12, "rate")
