"""Stores written by each release, with evidence from every tool. They are never edited, and must always open whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import holdwater
from holdwater.servers.audit.verification import verify
from holdwater.shared.session import database, freshness, store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry

STORES = Path(__file__).parent / "stores"


def is_kept_in(stored, loaded):
    """A later release may add fields, but not lose or change one."""
    if isinstance(stored, dict):
        return all(key in loaded and is_kept_in(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(loaded) and all(map(is_kept_in, stored, loaded))
    return stored == loaded


@pytest.mark.parametrize("version", range(1, database.FORMAT_VERSION + 1))
def test_a_released_store_opens_whole(version, tmp_path):
    shutil.copyfile(STORES / f"format_{version}.sqlite3", database.store_path())
    with closing(sqlite3.connect(database.store_path())) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (version,)
        audit_id, head = connection.execute("SELECT audit_id, head FROM audits").fetchone()
        stored = [json.loads(body) for (body,) in connection.execute("SELECT body FROM events ORDER BY seq")]

    audit = Audit.open(audit_id)
    assert is_kept_in(stored, [event.model_dump(mode="json") for event in audit.log.events])
    assert verify(audit_id, head).status == "passed"
    assert all(audit.result(entry)["summary"] for entry in audit.log.of(Entry))
    assert all(len(audit.series(entry, name).values) for entry in audit.log.of(Entry) for name in entry.series)

    verdict = holdwater.audit_verdict(audit_id)
    assert (len(verdict.checks), verdict.retirements[0].reason) == (14, "The count was mistyped.")
    assert holdwater.count_trials(audit_id=audit_id, trials=1).trials == verdict.trials >= 20
    assert "every tool" in Path(holdwater.audit_report(audit_id, path=tmp_path / "old.html").path).read_text()


@pytest.mark.parametrize("check", ["returns", "sweep", "trades"])
def test_what_an_older_method_judged_is_stale_and_says_why(check):
    shutil.copyfile(STORES / "format_1.sqlite3", database.store_path())
    audit = Audit.open(store.list_audits()[0].audit_id)
    assert audit.check(check).status == "stale"
    assert "took every search for a fixed list" in audit.check(check).reason


def test_every_new_method_says_what_it_changed():
    assert set(freshness.METHOD_NEWS) == set(freshness.METHOD_VERSIONS)
