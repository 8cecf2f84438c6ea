"""Each edit is run, and what it gives is compared with values worked out by hand on these eight bars."""

import textwrap

import numpy as np
import pandas as pd
import polars as pl
import pytest

import holdwater

N = np.nan
CLOSE = [10.0, 12, 9, 9, 18, 12, 15, 30]
OPEN = [11.0, 8, 10, 12, 9, 20, 16, 15]
RATE = [N, N, 4, N, N, 1, N, 7]
OTHER = [50.0, 40, 60, 30, 30, 45, 90, 45]
IMPORTS = "import numpy as np\nimport pandas as pd\n"
HEADS = {
    "pandas": IMPORTS + 'df = pd.read_csv("p.csv", index_col="date", parse_dates=True)\nc = df["close"]\n',
    "frame": IMPORTS + 'df = pd.read_csv("p.csv", index_col="date", parse_dates=True)\n',
    "numpy": IMPORTS + 'c = pd.read_csv("p.csv")["close"].to_numpy()\n',
    "polars": 'import polars as pl\ndf = pl.read_csv("p.csv")\nc = pl.col("close")\n',
    "panel": IMPORTS + 'df = pd.read_csv("panel.csv")\ndf["r"] = df.groupby("ticker")["close"].pct_change()\n',
    "polars panel": 'import polars as pl\ndf = pl.read_csv("panel.csv")\nc = pl.col("close")\n',
}
# Each trades `x` one bar later.
TAILS = {
    "pandas": "print(((x > 0).shift(1) * c.pct_change()).sum())\n",
    "frame": 'x = df["rate"]\nprint(((x > 2).shift(1) * df["close"].pct_change()).sum())\n',
    "numpy": "print(((x[:-1] > 0) * (c[1:] / c[:-1] - 1)).sum())\n",
    "polars": 'print(df.select(((pl.col("x") > 0).shift(1) * c.pct_change()).sum()))\n',
    "panel": 'print((np.sign(df.groupby("ticker")["x"].shift(1).astype(float)) * df["r"]).sum())\n',
    "polars panel": 'print(df.select(((pl.col("x") > 0).shift(1) * c.pct_change()).over("ticker").sum()))\n',
}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    days = pd.bdate_range("2024-01-01", periods=8, name="date")
    frame = pd.DataFrame({"open": OPEN, "close": CLOSE, "rate": RATE}, days)
    frame.to_csv(tmp_path / "p.csv")
    pd.concat([frame.assign(ticker="A"), frame.assign(ticker="B", close=OTHER)]).to_csv(tmp_path / "panel.csv")
    monkeypatch.chdir(tmp_path)


def script(kind, body, traded=True):
    return HEADS[kind] + textwrap.dedent(body).strip() + "\n" + TAILS[kind] * traded


def leaks(source):
    return [each for each in holdwater.check_code(source).findings if each.severity in ("high", "medium")]


def repaired(source, rule):
    """The fix, and the variables that the script leaves once it is made."""
    finding, *others = leaks(source)
    assert (finding.rule, others) == (rule, [])
    fix, lines = finding.fix, source.split("\n")
    assert "\n".join(lines[fix.line - 1 : fix.end_line]) == fix.original
    lines[fix.line - 1 : fix.end_line] = [fix.replacement]
    assert holdwater.check_code("\n".join(lines)).verdict == "no_findings"
    exec("\n".join(lines), variables := {})
    return fix, variables


def same(variables, expected, name="x"):
    found = variables[name] if name in variables else variables["df"][name]
    found = found.cast(pl.Float64) if isinstance(found, pl.Series) else found
    np.testing.assert_allclose(np.asarray(found, dtype=float), expected)


ROSE, FELL = [0, 1, 0, 0, 1, 0, 1, 1], [0, 0, 1, 0, 0, 1, 0, 0]
CHANGE = np.array([N, 2, -3, 0, 9, -6, 3, 15])
RETURN = [N, 1 / 5, -1 / 4, 0, 1, -1 / 3, 1 / 4, 1]
# Yesterday over today, less one, which is what pct_change(-1) gave a bar too soon.
INVERSE = [N, -1 / 6, 1 / 3, 0, -1 / 2, 1 / 2, -1 / 5, -1 / 2]
OTHER_CHANGE = np.array([N, -10, 20, -30, 0, 15, 45, -45])
BOTH = np.concatenate([CHANGE, OTHER_CHANGE])


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("pandas", "x = c.shift(-1) > c", ROSE),
        ("pandas", "x = c < c.shift(periods=-1)", ROSE),
        ("pandas", "x = c.shift(-1).gt(df.close)", ROSE),
        ("pandas", "x = c > c.shift(-1)", FELL),
        ("pandas", "x = (c.shift(-1)\n     > c)  # größer", ROSE),
        ("pandas", "x = np.where(c.shift(-1) > c, 1, -1) + 0 * c", [-1, 1, -1, -1, 1, -1, 1, 1]),
        ("pandas", "x = c.shift(-1) > 1.22 * c", [0, 0, 0, 0, 1, 0, 1, 1]),
        ("pandas", 'x = df["close"].shift(-1) - df["open"]', [N, 1, 1, -1, 6, 3, -5, 14]),
        ("pandas", "x = c.shift(-1) - c", CHANGE),
        ("pandas", "x = c.sub(c.shift(-1))", -CHANGE),
        ("pandas", "x = c.shift(-1) / c - 1", RETURN),
        ("pandas", "x = (c.shift(-1) - c) / c", RETURN),
        ("pandas", "x = np.log(c.shift(-1)) - np.log(c)", np.log1p(RETURN)),
        ("pandas", "h = 2\nx = c.shift(-h) - c", [N, N, -1, -3, 9, 3, -3, 18]),
        ("pandas", "x = c.shift(-2) - c.shift(-1)", CHANGE),
        ("pandas", "x = c.shift(-1) - c.shift(1)", [N, N, -1, -3, 9, 3, -3, 18]),
        ("pandas", "m = c.rolling(2).mean()\nx = c.shift(-1) - m", [N, N, -2, -1.5, 9, -1.5, 0, 16.5]),
        ("pandas", "x = (c > c.shift(1)) & (c > c.shift(-1))", [0, 0, 1, 0, 0, 1, 0, 0]),  # peaks, once confirmed
        ("pandas", "x = c.diff(-1)", -CHANGE),
        ("pandas", "x = -c.diff(-1)", CHANGE),
        ("pandas", "x = c.pct_change(-1)", INVERSE),
        ("pandas", "x = 2 * c.pct_change(periods=-1).abs()", 2 * np.abs(INVERSE)),
        ("polars", "df = df.with_columns(x=c.shift(-1) > c)", [N, *ROSE[1:]]),
        ("polars", 'df = df.with_columns((pl.col("close").shift(-1) / pl.col("close") - 1).alias("x"))', RETURN),
        ("polars", "df = df.with_columns(x=c.diff(-1))", -CHANGE),
        ("polars", 'df = df.with_columns(c.pct_change(n=-1).alias("x"))', INVERSE),
        ("panel", 'df["x"] = df.groupby("ticker")["close"].shift(-1) - df["close"]', BOTH),
        ("panel", 'g = df.groupby("ticker")\ndf["x"] = df.close - g.close.shift(-1)', -BOTH),
        ("panel", 'df["x"] = df.groupby("ticker")["close"].diff(-1)', -BOTH),
        ("polars panel", 'df = df.with_columns(x=(c.shift(-1) - c).over("ticker"))', BOTH),
        ("polars panel", 'df = df.with_columns(x=c.shift(-1).over("ticker") - c)', BOTH),
    ],
)
def test_a_lead_becomes_the_same_quantity_once_it_is_known(kind, body, expected):
    same(repaired(script(kind, body), "LA01")[1], expected)


def test_a_lead_on_the_bar_that_it_trades_is_lagged_once_more():
    source = script("pandas", "x = c.shift(-1) > c.shift(1)\nprint((x * c.pct_change()).sum())", traded=False)
    fix, variables = repaired(source, "LA01")
    assert (fix.replacement, fix.is_safe) == ("x = c.shift(1) > c.shift(1).shift(2)", True)
    same(variables, [0, 0, 0, 0, 0, 1, 1, 0])


@pytest.mark.parametrize(
    "body",
    [
        'rose = c.shift(-1) > c\nx = rose & (df["open"] < c)',  # the other condition stays on its own bar
        "x = (c.shift(-3) - c).shift(2)",  # this lag was meant to undo the lead
        "y = c.shift(-1) - c\nprint(y.describe())\nx = y * 2",  # a table of outcomes changes too
        "lag = 0\nx = c\nprint((np.sign(c.diff()).shift(lag) * c.pct_change()).sum())",
    ],
)
def test_an_edit_that_guesses_says_so(body):
    (finding,) = leaks(script("pandas", body))
    assert finding.fix.is_safe is False


def test_a_lead_that_stands_alone_is_turned_round_as_a_guess():
    fix, variables = repaired(script("pandas", "x = c.diff().shift(-1)"), "LA01")
    assert not fix.is_safe
    same(variables, [N, *CHANGE[:-1]])


MEAN_OF_THREE = [N, N, 31 / 3, 10, 12, 13, 15, 19]


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("pandas", "x = c.rolling(3, center=True).mean()", MEAN_OF_THREE),
        ("pandas", "x = c.rolling(window=3, center=True).median()", [N, N, 10, 9, 9, 12, 15, 15]),
        ("polars", "df = df.with_columns(x=c.rolling_mean(3, center=True))", MEAN_OF_THREE),
        ("numpy", 'x = np.convolve(c, np.ones(3) / 3, mode="same")', [10 / 3, 22 / 3, *MEAN_OF_THREE[2:]]),
        ("numpy", 'x = np.convolve(np.ones(3) / 3, c, "same")', [10 / 3, 22 / 3, *MEAN_OF_THREE[2:]]),
    ],
)
def test_a_centred_window_ends_on_the_current_bar(kind, body, expected):
    same(repaired(script(kind, body), "LA02")[1], expected)


CARRIED = [4, 4, 4, 1, 1, 7]


@pytest.mark.parametrize(
    ("kind", "body", "expected", "is_safe"),
    [
        ("frame", 'df["rate"] = df["rate"].bfill()', CARRIED, True),
        ("frame", 'if True:\n    df["rate"] = df.rate.bfill()  # fill', CARRIED, True),
        ("frame", 'df["rate"] = df["rate"].interpolate(limit_direction="both")', CARRIED, True),
        ("frame", 'df["rate"] = df["rate"].interpolate(method="time")', [N, N, *CARRIED], True),
        ("frame", 'df["rate"] = df["rate"].interpolate(limit=1)', [N, N, 4, 4, N, 1, 1, 7], True),
        ("frame", 'df["rate"] = df["rate"].bfill(limit=1)', [N, N, 4, 4, N, 1, 1, 7], False),
        ("frame", 'df["rate"] = df["rate"].dropna().reindex(df.index, method="bfill")', CARRIED, True),
        ("frame", "df = df.bfill()", CARRIED, False),
        ("frame", "df.bfill(inplace=True)", CARRIED, False),
        ("pandas", 'x = df["rate"].bfill()', [N, N, *CARRIED], False),
        ("polars", 'df = df.with_columns(x=pl.col("rate").backward_fill())', CARRIED, True),
        ("polars", 'df = df.with_columns(x=pl.col("rate").fill_null(strategy="backward"))', CARRIED, True),
        ("polars", 'df = df.with_columns(x=pl.col("rate").interpolate())', [N, N, *CARRIED], True),
    ],
)
def test_a_fill_runs_forward_and_its_empty_rows_are_dealt_with(kind, body, expected, is_safe):
    fix, variables = repaired(script(kind, body), "LA03")
    assert fix.is_safe == is_safe
    same(variables, expected)


def test_rows_are_not_dropped_under_a_series_that_was_taken_from_them():
    fix, variables = repaired(script("pandas", 'df["rate"] = df["rate"].bfill()\nx = df["rate"] < c'), "LA03")
    assert not fix.is_safe
    same(variables, [0, 0, 1, 1, 1, 1, 1, 1])


EARNED = [N, 0, -1 / 4, 0, 0, -1 / 3, 0, 1]  # long on the bar after each rise
EARNED_BY_OTHER = [N, 0, 0, -1 / 2, 0, 0, 1, -1 / 2]


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("pandas", "x = (c > c.shift(1)) * c.pct_change()\nprint(np.log1p(x).sum())", EARNED),
        ("pandas", "held = (c.diff() > 0).astype(int)\nx = c.pct_change() * held\nprint(x.sum())", EARNED),
        ("pandas", "held = (c.diff() > 0).astype(int)\nx = held.mul(c.pct_change())\nprint(x.sum())", EARNED),
        ("pandas", "x = np.multiply((c.diff() > 0) * 1, c.pct_change())\nprint(x.sum())", EARNED),
        ("pandas", "import operator\nx = operator.mul((c.diff() > 0) * 1, c.pct_change())\nprint(x.sum())", EARNED),
        ("pandas", "x = np.where(c.diff() > 0, 1, 0) * c.pct_change()\nprint(x.sum())", EARNED),
        (
            "pandas",
            "held = (c.diff() > 0).astype(int).shift(1)\n"
            "size = held * (36 / c)\nx = size * c.pct_change()\nprint(x.sum())",
            [N, 0, -3 / 4, 0, 0, -2 / 3, 0, 36 / 15],
        ),
        ("numpy", "r = c[1:] / c[:-1] - 1\nheld = c[1:] > 10\nx = held * r\nprint(x.sum())", [*EARNED[1:6], 1 / 4, 1]),
        (
            "polars",
            'df = df.with_columns(x=(c > c.shift(1)) * c.pct_change())\nprint(df["x"].sum())',
            [N, N, *EARNED[2:]],
        ),
        (
            "panel",
            'df["up"] = (df.groupby("ticker").close.diff() > 0) * 1\nx = df["up"] * df["r"]\nprint(x.sum())',
            EARNED + EARNED_BY_OTHER,
        ),
        (
            "polars panel",
            'df = df.with_columns(up=c.diff().over("ticker").fill_null(0) > 0, r=c.pct_change().over("ticker"))\n'
            'df = df.with_columns(x=pl.col("up") * pl.col("r"))\nprint(df["x"].sum())',
            EARNED + EARNED_BY_OTHER,
        ),
    ],
)
def test_a_position_earns_from_the_bar_after_its_signal(kind, body, expected):
    same(repaired(script(kind, body, traded=False), "LA07")[1], expected)


MEAN_SO_FAR = np.array([10, 11, 31 / 3, 10, 58 / 5, 70 / 6, 85 / 7, 115 / 8])
SQUARES = np.array([100, 244, 325, 406, 730, 874, 1099, 1999]) - np.arange(1, 9) * MEAN_SO_FAR**2
DEVIATION = np.sqrt([N, *SQUARES[1:] / np.arange(1, 8)])
GAP, IN_RANGE = CLOSE - MEAN_SO_FAR, [N, 1, 0, 0, 1, 1 / 3, 2 / 3, 1]
OTHER_GAP = [0, -5, 10, -15, -12, 2.5, 90 - 345 / 7, 45 - 390 / 8]


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("pandas", "x = (c - c.mean()) / c.std()", GAP / DEVIATION),
        ("pandas", "mu = c.mean()\nsd = c.std()\nx = (c - mu) / sd", GAP / DEVIATION),
        ("pandas", "low, high = c.min(), c.max()\nx = (c - low) / (high - low)", IN_RANGE),
        ("pandas", "x = c - c.quantile(0.5)", [0, 1, -1, -0.5, 8, 1, 3, 18]),
        ("pandas", "x = c - np.std(c)", CLOSE - np.sqrt(SQUARES / np.arange(1, 9))),
        ("pandas", "x = c.rank(pct=True) - 0.5", np.array([1, 1, 1 / 3, 1.5 / 4, 1, 4.5 / 6, 6 / 7, 1]) - 0.5),
        ("numpy", "x = c - c.mean()", GAP),
        ("numpy", "x = c - c.std()", CLOSE - np.sqrt(SQUARES / np.arange(1, 9))),
        ("polars", "df = df.with_columns(x=(c - c.mean()) / c.std())", GAP / DEVIATION),
        ("polars", "df = df.with_columns(x=(c - c.min()) / (c.max() - c.min()))", IN_RANGE),
        ("panel", 'df["x"] = df["close"] - df.groupby("ticker")["close"].transform("mean")', [*GAP, *OTHER_GAP]),
        ("polars panel", 'df = df.with_columns(x=c - c.mean().over("ticker"))', [*GAP, *OTHER_GAP]),
    ],
)
def test_a_statistic_is_of_the_rows_so_far(kind, body, expected):
    same(repaired(script(kind, body), "LA09")[1], expected)


LEARNING = """
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, train_test_split
from sklearn.preprocessing import MinMaxScaler
X = df[["close"]]
y = (c.shift(-{bars}) / c - 1).fillna(0)
"""
SCORED = "\nprint(Ridge().fit(Z[:cut], y[:cut]).score(Z[cut:], y[cut:]))"


def learning(body, bars=1):
    return script("pandas", LEARNING.format(bars=bars) + body, traded=False)


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("LA05", "cut = 4\nZ = MinMaxScaler().fit_transform(X)" + SCORED),
        ("LA05", "Z = MinMaxScaler().fit_transform(X)\ncut = int(len(Z) * 0.5)" + SCORED),
        (
            "LA05",
            'Z = MinMaxScaler().fit(X).transform(X)\nearly = df.index < "2024-01-05"\n'
            "print(Ridge().fit(Z[early], y[early]).score(Z[~early], y[~early]))",
        ),
        (
            "LA05",
            "Z = MinMaxScaler().fit_transform(X)\na, b, p, q = train_test_split(Z, y, test_size=0.5, shuffle=False)\n"
            "print(Ridge().fit(a, p).score(b, q))",
        ),
        ("LA09", "cut = int(len(X) * 0.5)\nZ = (X - X.min()) / (X.max() - X.min())" + SCORED),
    ],
)
def test_scaling_is_learned_from_the_training_rows(rule, body):
    # The first four closes run from 9 to 12.
    same(repaired(learning(body), rule)[1], (np.array([CLOSE]).T - 9) / 3, "Z")


FOLDS = "folds = {}\nfor a, b in folds.split(X):\n    Ridge().fit(X.iloc[a], y.iloc[a]).predict(X.iloc[b])"
SPLIT = "a, b, p, q = train_test_split(X, y, test_size=0.25{})\nm = Ridge().fit(a, p)\nprint(m.score(b, q))"


@pytest.mark.parametrize(
    ("body", "bars", "trained_on"),
    [
        (SPLIT.format(""), 1, CLOSE[:6]),
        (SPLIT.format(", shuffle=True, stratify=y > 0"), 1, CLOSE[:6]),
        (SPLIT.format(""), 3, CLOSE[:3]),
        (SPLIT.format(", shuffle=False"), 3, CLOSE[:3]),
        ("cut = int(len(X) * 0.75)\nZ = X" + SCORED, 3, CLOSE[:3]),
        (
            FOLDS.format("KFold(3, shuffle=True)"),
            1,
            CLOSE[:6],
        ),
        (
            FOLDS.format("TimeSeriesSplit(2)"),
            3,
            CLOSE[:3],
        ),
    ],
)
def test_a_split_keeps_time_in_order_with_a_gap(body, bars, trained_on, monkeypatch):
    from sklearn.linear_model import Ridge

    seen, fit = [], Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda model, rows, labels: (seen.append(rows), fit(model, rows, labels))[1])
    repaired(learning(body, bars), "LA06")
    assert list(seen[-1]["close"]) == trained_on


def test_a_splitter_that_is_not_imported_is():
    body = FOLDS.format("KFold(3, shuffle=True)")
    _, variables = repaired(learning(body).replace("TimeSeriesSplit, ", ""), "LA06")
    assert (list(variables["a"]), list(variables["b"])) == ([0, 1, 2, 3, 4, 5], [6, 7])


def test_a_forward_join_looks_back():
    body = """
        days = pd.read_csv("p.csv", parse_dates=["date"])
        rates = days[["date", "rate"]].dropna()
        df = pd.merge_asof(days[["date", "close"]], rates, on="date", direction="forward")
    """
    fix, variables = repaired(script("frame", body), "LA04")
    assert not fix.is_safe
    same(variables, [N, N, *CARRIED])


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("pandas", "ahead = c.shift(-1)\nx = ahead - c"),  # turning the lead would reverse the rule
        ("pandas", 'df["next"] = c.shift(-1)\nx = df["next"] > df["open"]'),
        ("pandas", "def beats(level):\n    return c.shift(-1) > level\nx = beats(c)"),
        ("pandas", "y = c.shift(-1) / c - 1\nprint((np.sign(y) * y).sum())\nx = c"),  # it is the return earned too
        ("pandas", "x = c == c.rolling(3, center=True).max()"),  # a peak would become a breakout
        ("pandas", 'x = pd.Series(np.where(df["rate"].bfill() > 2, 1, -1), c.index)'),  # empty rows would go short
        ("pandas", 'x = df["rate"].bfill().astype(int)'),  # empty rows would raise
        ("pandas", 'mu = c.mean()\nprint(f"{mu:.2f}")\nx = c - mu'),  # a series has no such format
        ("pandas", "x = c > c[c > 10].mean()"),  # other rows
        ("pandas", "print(((c > c.shift(3)) * c.pct_change(2)).sum())\nx = c"),  # one bar of lag is not enough
        ("numpy", "x = np.roll(c, -1) - c"),  # rolled the other way, the last bar comes first
        ("polars", "df = df.with_columns(x=c == c.rolling_max(3, center=True))"),
        ("panel", 'df["x"] = df["close"] - df["close"].mean()'),  # A's last rows come before B's first
        ("panel", 'up = df["close"] > df["open"]\nprint((up * df["r"]).sum())\ndf["x"] = df["r"]'),
    ],
)
def test_no_edit_is_offered_that_would_change_the_meaning_or_break(kind, body):
    found = leaks(script(kind, body))
    assert found
    assert [each.fix for each in found] == [None] * len(found)
    assert holdwater.explain(found[0].rule).repair in holdwater.check_code(script(kind, body)).next_steps[0]
