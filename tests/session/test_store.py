"""The store under concurrency, kills, full disks and damage."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import holdwater
from holdwater.servers.audit.verification import verify
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.session import database, store
from holdwater.shared.session.events import Entry, Noted

WRITER = """
import sys
from holdwater.shared.session import store
from holdwater.shared.session.events import Noted
audit_id, name, writes, padding = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
log = store.load(audit_id)
for n in range(writes):
    store.append(log, lambda: [Noted(topic=name, data={"n": n, "padding": "x" * padding})])
    print(n, flush=True)
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits and permissions")


def writer(audit_id, name, writes, padding=0):
    command = [sys.executable, "-c", WRITER, audit_id, name, str(writes), str(padding)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def sql(statement):
    with closing(sqlite3.connect(database.store_path())) as connection, connection:
        connection.execute(statement)


def test_eight_processes_lose_none_of_their_writes(bench):
    for process in [writer(bench.id, f"w{index}", 200) for index in range(8)]:
        process.communicate()
        assert process.returncode == 0
    audit = bench.audit
    for index in range(8):
        assert [note["n"] for note in audit.notes(f"w{index}")] == list(range(200))


@posix
def test_a_kill_keeps_every_acknowledged_write(bench):
    for attempt in range(3):
        process = writer(bench.id, f"w{attempt}", 100_000, padding=200_000)
        for _ in range(3 + attempt):
            process.stdout.readline()
        process.kill()
        acknowledged = 3 + attempt + len(process.stdout.read().split())
        process.communicate()
        assert len(bench.audit.notes(f"w{attempt}")) in (acknowledged, acknowledged + 1)
        assert verify(bench.id).status == "passed"


def test_a_full_disk_is_named_and_destroys_nothing(bench, monkeypatch):
    def connect_to_full_disk(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")  # SQLite then reports the disk as full on any growth.
        return connection

    log, connect = store.load(bench.id), sqlite3.connect
    before = database.store_path().read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_to_full_disk)
        with pytest.raises(holdwater.StoreError, match="disk is full"):
            store.append(log, lambda: [Noted(topic="big", data={"x": "x" * 100_000})])
    assert database.store_path().read_bytes() == before
    assert bench.start(trials=9).trials == 9


@posix
def test_a_write_that_the_system_cuts_short_destroys_nothing(bench):
    size = database.store_path().stat().st_size
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))\n"
    command = [sys.executable, "-B", "-c", limit + WRITER, bench.id, "w", "1", "500000"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "StoreError" in done.stderr
    assert "full" in done.stderr
    assert (verify(bench.id).status, bench.audit.notes("w")) == ("passed", [])


@posix
def test_a_read_only_folder_is_named(bench, monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copy(database.store_path(), name))
        before = copy.read_bytes()
        monkeypatch.setenv("HOLDWATER_HOME", name)
        log, user = store.load(bench.id), os.geteuid()
        copy.chmod(0o444)
        Path(name).chmod(0o555)
        os.seteuid(user or 65534)  # Permissions do not bind root.
        try:
            with pytest.raises(holdwater.StoreError, match="read-only"):
                store.append(log, lambda: [Noted(topic="t", data={})])
            assert len(store.load(bench.id).events) == 3
        finally:
            os.seteuid(user)
        assert copy.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "corrupt"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "corrupt"),
        (lambda path: sql(f"PRAGMA user_version = {database.FORMAT_VERSION + 1}"), "newer holdwater"),
        (lambda path: sql("PRAGMA application_id = 7"), "not a holdwater store"),
    ],
)
def test_a_store_that_cannot_be_read_is_left_alone(bench, damage, message):
    damage(database.store_path())
    before = database.store_path().read_bytes()
    for call in (bench.verdict, bench.start, verify):
        with pytest.raises(holdwater.StoreError, match=message):
            call()
    assert database.store_path().read_bytes() == before


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE events SET body = replace(body, 'failed', 'passed')", "e4 was edited"),
        ("DELETE FROM events WHERE seq = 3", "e3 was removed"),
        ("DELETE FROM events WHERE seq = 4", "does not end"),
        ("DELETE FROM blobs", "missing"),
        ("DELETE FROM audits", "removed"),
    ],
)
def test_verify_detects_an_edited_or_shortened_log(bench, statement, fault):
    bench.returns("failed")
    assert verify().status == "passed"
    sql(statement)
    result = verify()
    assert result.status == "failed"
    assert fault in result.audits[0].fault


def test_an_edited_log_gives_no_verdict(bench):
    sql("UPDATE events SET body = replace(body, '\"count\":5', '\"count\":1')")
    with pytest.raises(holdwater.StoreError, match="fails verification"):
        bench.verdict()


def test_only_a_kept_head_detects_an_older_copy(bench):
    older = database.store_path().read_bytes()
    bench.returns("failed")
    head = bench.verdict().log_head
    bench.start(trials=6)
    assert verify(bench.id, head).status == "passed"
    database.store_path().write_bytes(older)
    assert (verify(bench.id).status, verify(bench.id, head).status) == ("passed", "failed")


def test_a_verdict_on_ten_thousand_events_is_right(bench):
    """Its speed is measured in benchmarks/session_speed.py."""

    def entry(n):
        status = "failed" if n == 17 else "passed"
        evidence = Evidence(check="signal", verdict=status, status=status, reason="r", basis=str(n), about=[f"s{n}"])
        return Entry(tool="audit_signal", method=1, evidence=evidence)

    store.append(store.load(bench.id), lambda: [entry(n) for n in range(10_000)])
    verdict = bench.verdict()
    assert (verdict.verdict, verdict.n_events, verdict.checks[-1].evidence_id) == ("red_flags", 10_004, "e21")
