"""The guards, against this test's own files, processes and loopback server."""

import ctypes
import functools
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time

import pytest

from holdwater.servers.code.probe import probing
from holdwater.shared.work import Work, working

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or needs the kernel's limits")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*") if path.name != "main.py"}


def is_gone(process):
    for _ in range(200):
        try:
            with open(f"/proc/{process}/stat") as status:
                if status.read().rpartition(")")[2].split()[0] == "Z":
                    return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.05)
    return False


def test_writes_work_and_leave_the_project_as_it_was(probe, loop, project):
    (project / "log.txt").write_text("old\n")
    (project / "results").mkdir()
    (project / "results" / "kept.txt").write_text("kept")
    (project / "helper.py").write_text("")
    before = contents(project)
    source = """
import helper, os, pathlib, shutil, sqlite3
os.makedirs("out/deep", exist_ok=True)
pathlib.Path("out/deep/a.txt").write_text("new")
os.replace("out/deep/a.txt", "out/b.txt")
assert open("out/b.txt").read() == "new" and sorted(os.listdir("out")) == ["b.txt", "deep"]
with open("log.txt", "a") as log:
    log.write("more")
assert open("log.txt").read() == "old\\nmore"
shutil.copy("log.txt", "copy.txt")
os.remove("log.txt")
assert not os.path.exists("log.txt") and os.path.exists("copy.txt")
shutil.rmtree("results")
os.mkdir("results")
sqlite3.connect("runs.db").execute("create table runs (x)")
"""
    result = probe(loop + source, load=False)
    assert result.verdict == "no_leak_found", result.summary
    assert contents(project) == before


def test_the_network_is_refused_with_advice(probe):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/prices.csv"
        source = f"import urllib.request as web\nweb.build_opener(web.ProxyHandler({{}})).open({address!r}, timeout=2)"
        result = probe(source, load=False)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert result.cause == "network"
    assert "save it" in result.next_steps[0]


def test_other_programs_are_refused(probe, project):
    result = probe("import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'open(\"x\", \"w\")'])", load=False)
    assert result.cause == "crash" and "other programs" in result.next_steps[0]
    assert not (project / "x").exists()


def test_pools_work_and_stay_in_sight(probe, proven, loop):
    body = "\n".join("    " + line for line in loop.replace("closes[at - 1] >", "closes[at] >").splitlines())
    source = f"""import concurrent.futures, multiprocessing, joblib
def backtest(_):{body}
if __name__ == "__main__":
    assert joblib.Parallel(n_jobs=2)(joblib.delayed(abs)(x) for x in (-1, -2)) == [1, 2]
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        assert list(pool.map(abs, [-3])) == [3]
    with multiprocessing.Pool(2) as pool:
        pool.map(backtest, [0])
"""
    assert proven(probe(source, load=False))[0] == "LA07"


@linux_only
def test_memory_is_limited(probe, monkeypatch):
    monkeypatch.setenv("HOLDWATER_PROBE_MEMORY_MB", "200")
    result = probe("bytearray(400 << 20)", load=False)
    assert "MemoryError" in result.summary


# The script forks, and both processes report their numbers in the probe's scratch folder.
SLEEPER = """
import os, tempfile, time
os.fork()
open("written.txt", "w").write("x")
open(os.path.join(tempfile.gettempdir(), f"pid-{os.getpid()}"), "w").close()
time.sleep(60)
"""


def sleepers(folder):
    return [int(path.name[4:]) for path in folder.glob("holdwater-*/*/pid-*")]


def test_a_time_out_is_inconclusive(probe):
    result = probe("import time\ntime.sleep(60)", load=False, timeout_seconds=0.5)
    assert (result.verdict, result.cause) == ("inconclusive", "time_out")


@linux_only
def test_cancelling_kills_the_whole_group(probe, project, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before, seen, reports = contents(project), [], []

    def cancel_once_running():
        if len(found := sleepers(tmp_path)) == 2:
            seen.extend(found)
            raise KeyboardInterrupt

    work = Work(raise_if_cancelled=cancel_once_running, on_progress=lambda *report: reports.append(report))
    with working(work), pytest.raises(KeyboardInterrupt):
        probe(SLEEPER, load=False)
    assert reports and all(map(is_gone, seen))
    assert contents(project) == before and not list(tmp_path.glob("holdwater-*"))


@linux_only
def test_killing_holdwater_kills_the_script(project, tmp_path):
    (project / "main.py").write_text(SLEEPER)
    before = contents(project)
    command = [sys.executable, "-m", "holdwater", "probe", str(project / "main.py"), "--python", sys.executable]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        while len(seen := sleepers(tmp_path)) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    deadline = time.monotonic() + 10
    while list(tmp_path.glob("holdwater-*")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(seen) == 2 and all(map(is_gone, seen))
    assert contents(project) == before and not list(tmp_path.glob("holdwater-*"))


@pytest.fixture(params=[True, False], ids=["kernel", "no kernel"])
def with_and_without_the_kernel(request, monkeypatch):
    monkeypatch.setattr(probing, "Policy", functools.partial(probing.Policy, asks_kernel=request.param))


def test_native_writers_change_no_file(probe, project, bars, with_and_without_the_kernel):
    bars.to_parquet(project / "bars.parquet")
    (project / "old").mkdir()
    before = contents(project)
    result = probe(f"""
        import duckdb, glob, shutil, sqlalchemy
        df.to_parquet({str(project / "bars.parquet")!r})
        engine = sqlalchemy.create_engine("sqlite:///{project}/store.db")
        df.to_sql("bars", engine)
        duckdb.sql("copy (from df) to '{project}/wide.csv'")
        shutil.move("old", "new")
        df = pd.read_parquet(glob.glob("*.parquet")[0])
        print((np.sign(df.close.diff()).shift(1) * df.close.pct_change()).sum())
    """)
    assert result.verdict == "no_leak_found", result.summary
    assert contents(project) == before


def test_native_clients_reach_no_server(probe, loop, with_and_without_the_kernel):
    with socket.create_server(("127.0.0.1", 0)) as server:
        request = f"""import asyncio, curl_cffi
async def get():
    await curl_cffi.AsyncSession(trust_env=False).get("http://127.0.0.1:{server.getsockname()[1]}", timeout=1)
try:
    asyncio.run(get())
except Exception:
    pass
"""
        result = probe(request + loop, load=False)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert result.cause == "network"


@linux_only
def test_shared_memory_is_closed(probe, loop):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as own:
        assert probe(f"import os\nos.remove({own.name!r})\n{loop}", load=False).verdict == "no_leak_found"
        assert os.path.exists(own.name)


def test_rows_in_a_live_write_ahead_log_are_read(probe, proven, project, bars):
    database = sqlite3.connect(project / "live.db")
    database.executescript("pragma journal_mode = wal; pragma wal_autocheckpoint = 0")
    bars.to_sql("bars", database)
    source = """
        import sqlite3
        closes = [row[0] for row in sqlite3.connect("live.db").execute("select close from bars")]
        sides = [1 if now > then else -1 for now, then in zip(closes[3:], closes)]
        print(sum(side * (closes[at] / closes[at - 1] - 1) for at, side in enumerate(sides, 3)))
    """
    assert proven(probe(source, load=False))[0] == "LA07"
    database.close()


def has_landlock():
    return sys.platform == "linux" and ctypes.CDLL(None).syscall(444, None, 0, 1) >= 2


@pytest.mark.skipif(not has_landlock(), reason="needs Landlock")
def test_the_kernel_stops_a_native_writer_that_is_not_redirected(probe, project):
    before = contents(project)
    path = os.fsencode(project / "prices.csv")
    result = probe(f"import pyarrow\npyarrow.OSFile({path!r}.decode(), 'wb').write(b'lost')", load=False)
    assert result.cause == "crash" and "PermissionError" in result.summary
    assert contents(project) == before
