"""`holdwater run`."""

import os
import signal
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater.shared.session.audit import Audit

FAILS_IN_PANDAS = """
import io, pickle, pandas as pd
pickle.dumps(pd.read_csv)
pd.read_csv(io.StringIO("a;;b"), sep=";;")  # This warns.
pd.read_csv("missing.csv")
"""


def watched(project):
    return Audit.open(project.audit()).watched


def test_it_changes_nothing_and_a_later_audit_takes_the_tries_up(project):
    plain = subprocess.run([sys.executable, "bt.py"], cwd=project.folder, capture_output=True, text=True)
    files = set(project.folder.iterdir())
    assert project.run() == project.run() == (plain.stdout, "", 0)
    assert set(project.folder.iterdir()) == files
    project.tune(5)
    project.run()
    found = watched(project).series()
    assert [each.values for each in found] == [pytest.approx(project.returns(days)[0].values) for days in (1, 5)]

    def trials():
        verdict = holdwater.audit_verdict(project.audit())
        return verdict.trials, next(each.status for each in verdict.checks if each.name == "trials")

    assert trials() == (2, "missing")
    holdwater.count_trials(audit_id=project.audit(), earlier_trials=10)
    assert project.attempt(project.audit()).try_number == 2
    project.tune(9)
    assert project.attempt().try_number == 3
    assert trials() == (13, "passed")


def test_a_crash_keeps_its_traceback_and_is_counted(project):
    project.script.write_text("import sys\nprint(sys.argv, sys.path[0])\n" + FAILS_IN_PANDAS)
    plain = subprocess.run([sys.executable, "bt.py", "-x"], cwd=project.folder, capture_output=True, text=True)
    assert project.run(sys.executable, "bt.py", "-x") == (plain.stdout, plain.stderr, 1)
    assert "bt.py:6: ParserWarning" in plain.stderr
    assert [each.run.outcome for each in watched(project).runs] == ["failed"]
    assert project.run("no-such-program")[2] == 127
    assert len(watched(project).tries) == 1


@pytest.mark.parametrize(("kill", "number"), [(os.killpg, signal.SIGKILL), (os.kill, signal.SIGTERM)])
def test_a_killed_run_is_counted(project, kill, number):
    project.script.write_text("import time\nprint('up', flush=True)\ntime.sleep(100)")
    with project.start() as process:
        process.stdout.readline()
        kill(process.pid, number)
    assert process.returncode == -number
    assert len(watched(project).tries) == 1


def test_concurrent_runs_lose_nothing(project):
    project.script.write_text("pass")
    processes = [project.start(sys.executable, "bt.py", str(number % 8)) for number in range(12)]
    assert {each.communicate() for each in processes} == {("", "")}
    assert (len(watched(project).runs), len(watched(project).tries)) == (12, 8)


def test_each_script_of_a_command_is_a_try_and_so_is_each_setting_in_the_environment(project):
    project.script.write_text("import os\nsharpe = os.environ.get('DAYS'), os.getenv('API_KEY')")
    loop = f"for n in 1 2 3 2; do DAYS=$n API_KEY=$$$n OTHER=$RANDOM {sys.executable} -m bt; done"
    assert project.run("bash", "-c", loop) == ("", "", 0)
    assert len(watched(project).tries) == 3
    assert {name for each in watched(project).runs for name in each.run.inputs} == {str(project.script), "$DAYS"}


def test_returns_are_found_in_a_frame_with_a_column_of_dates(project):
    project.script.write_text("""
import pandas as pd
df = pd.read_csv("prices.csv")
df["ret"] = df.close.pct_change()
df["pos"] = (2.0 * (df.close.pct_change(3) > 0) - 1).shift(1)
df["gross"] = df.pos * df.ret
df["net"] = df.gross - 0.001 * df.pos.diff().abs()
print(df.net.mean() / df.net.std(), df.ret.mean() / df.ret.std())
""")
    project.run()
    gross, turnover = project.returns(3)
    net = (gross - 0.001 * turnover).dropna()
    assert watched(project).series()[0].values == pytest.approx(net.values)
    found = project.attempt()
    assert (found.try_number, found.sharpe) == (1, pytest.approx(net.mean() / net.std() * 252**0.5, rel=0.03))


def test_long_and_short_log_returns_are_not_taken_for_the_market(project):
    project.script.write_text("""
import numpy as np, pandas as pd
r = np.log(pd.read_csv("prices.csv", index_col=0, parse_dates=True).close).diff()
s = np.sign(r).shift(1) * r
print(s.std(), r.std())
""")
    project.run()
    moves = np.diff(np.log(project.close))
    assert watched(project).series()[0].values == pytest.approx(np.sign(moves[:-1]) * moves[1:])


def test_a_seal_holds_in_every_kind_of_file_and_no_row_is_lost(project):
    frame = pd.read_csv(project.folder / "prices.csv", parse_dates=["date"])
    frame.to_parquet(project.folder / "p.parquet")
    frame.to_pickle(project.folder / "p.pkl")
    frame.to_csv(project.folder / "p.csv.gz")
    frame.to_sql("prices", database := sqlite3.connect(project.folder / "p.db"))
    database.close()
    holdwater.seal_holdout(project.audit(), "2020-01-01")
    project.script.write_text("""
import pathlib, sqlite3, pandas as pd, polars as pl
frames = [pd.read_parquet("p.parquet"), pl.read_parquet("p.parquet"), pd.read_pickle("p.pkl"), pd.read_csv("p.csv.gz")]
frames += [pd.read_sql("select * from prices", sqlite3.connect("p.db")), pl.read_csv("prices.csv")]
print(*{len(each) for each in (*frames, pathlib.Path("prices.csv").read_text().splitlines()[1:])})
pd.read_csv("prices.csv").to_csv("prices.csv")
""")
    whole = (project.folder / "prices.csv").read_bytes()
    out, error, _ = project.run()
    assert int(out) == len(project.close[:"2019"])
    assert "prices.csv holds sealed rows" in error and len(error.splitlines()) == 1
    assert (project.folder / "prices.csv").read_bytes() == whole
    assert int(project.attempt().output) == int(out)
    assert not watched(project).looks


def test_what_a_seal_cannot_hide_is_a_look(project):
    holdwater.seal_holdout(project.audit(), "2020-01-01")
    copied = f"cp prices.csv new.csv; {sys.executable} -c \"print(open('new.csv').readlines()[-1][:10])\""
    assert project.run("bash", "-c", copied) == ("2019-12-31\n", "", 0)
    assert "counts as a look" in project.run(sys.executable, "-E", "bt.py")[1]
    project.close.to_csv(project.folder / "bare.csv", index=False)
    project.script.write_text("print(len(open('bare.csv').readlines()))")
    assert "could not be hidden in bare.csv" in project.run()[1]
    assert "could not be hidden in bare.csv" in project.attempt().caveats[0]
    assert (len(watched(project).looks), watched(project).looks_charged) == (3, 2)


def test_a_download_is_recorded_whole_and_sealed_in_the_script(project):
    project.script.write_text("""
import ccxt, numpy as np, pandas as pd
closes = 100 * np.exp(np.random.default_rng(0).normal(0, 0.02, 900).cumsum())
klines = [[1546300800000 + day * 86400000, *[str(close)] * 4, "1"] for day, close in enumerate(closes)]
exchange = ccxt.binance()
exchange.publicGetKlines = lambda *_: klines
exchange.has["fetchCurrencies"] = False
market = {"id": "BTCUSDT", "symbol": "BTC/USDT", "base": "BTC", "quote": "USDT", "spot": True}
exchange.fetch_markets = lambda *_: [market]
rows = pd.DataFrame(exchange.fetch_ohlcv("BTC/USDT", "1d", 1546300800000, 900))
close = rows.set_index(pd.to_datetime(rows[0], unit="ms"))[4]
strategy = (close.pct_change(3) > 0).shift(1).astype(float) * close.pct_change()
print(len(close))
""")
    audit_id = project.audit()
    holdwater.seal_holdout(audit_id, "2020-01-01")
    generated = project.attempt(audit_id)
    assert (generated.verdict, generated.sharpe, generated.try_number) == ("no_real_data", None, None)
    assert project.run() == ("365\n", "", 0)
    replayed = project.attempt(audit_id)
    assert (replayed.downloads, replayed.try_number, replayed.end) == ("replayed", 1, "2019-12-31")
    assert holdwater.open_holdout(audit_id).n_obs == 900 - 365
    project.script.write_text(project.script.read_text().replace('"1d"', '"12h"').replace("86400000", "43200000"))
    assert project.attempt(audit_id).verdict == "no_real_data"
    downloaded = project.attempt(audit_id, allow_network=True)
    assert (downloaded.downloads, downloaded.output, downloaded.sealed_from) == ("recorded", "730\n", "2020-01-01")
    assert project.attempt(audit_id).sharpe == downloaded.sharpe
