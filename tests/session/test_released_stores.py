"""Stores written by each release, with evidence from every tool. They are never edited, and must always open whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import holdwater
from holdwater.servers.audit.verification import verify
from holdwater.shared.i18n.message import revived
from holdwater.shared.session import database, freshness, places, store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry

STORES = Path(__file__).parent / "stores"
# Each format, and how many checks its audit has. `scripts/write_store_fixture.py` writes the next one.
RELEASED = {1: 14, 2: 16}


def is_kept_in(stored, loaded):
    """A later release may add fields, but not lose or change one."""
    if isinstance(stored, dict):
        return all(key in loaded and is_kept_in(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(loaded) and all(map(is_kept_in, stored, loaded))
    return stored == loaded


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_store_opens_whole(version, tmp_path):
    shutil.copyfile(STORES / f"format_{version}.sqlite3", database.store_path())
    with closing(sqlite3.connect(database.store_path())) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (version,)
        audit_id, head = connection.execute("SELECT audit_id, head FROM audits").fetchone()
        bodies = connection.execute("SELECT body FROM events ORDER BY seq")
        stored = [json.loads(body.replace(places.PROJECT, "/project"), object_hook=revived) for (body,) in bodies]

    audit = Audit.open(audit_id)
    assert is_kept_in(stored, [event.model_dump(mode="json") for event in audit.log.events])
    assert verify(audit_id, head).status == "passed"
    assert all(audit.result(entry)["summary"] for entry in audit.log.of(Entry))
    assert all(len(audit.series(entry, name).values) for entry in audit.log.of(Entry) for name in entry.series)

    verdict = holdwater.audit_verdict(audit_id)
    assert (len(verdict.checks), verdict.retirements[0].reason) == (RELEASED[version], "The count was mistyped.")
    assert holdwater.count_trials(audit_id=audit_id, trials=1).trials == verdict.trials >= 20
    assert "every tool" in Path(holdwater.audit_report(audit_id, path=tmp_path / "old.html").path).read_text()


@pytest.mark.parametrize("check", ["returns", "sweep", "trades"])
def test_what_an_older_method_judged_is_stale_and_says_why(check):
    shutil.copyfile(STORES / "format_1.sqlite3", database.store_path())
    audit = Audit.open(store.list_audits()[0].audit_id)
    assert audit.check(check).status == "stale"
    assert "took every search for a fixed list" in audit.check(check).reason


def test_a_read_only_store_of_format_1_is_read_and_left_alone(monkeypatch):
    shutil.copyfile(STORES / "format_1.sqlite3", database.store_path())
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda path, **more: connect(path if path == ":memory:" else f"{path.as_uri()}?mode=ro", uri=True, **more),
    )
    assert verify().status == "passed"
    assert database.store_path().read_bytes() == (STORES / "format_1.sqlite3").read_bytes()


def test_a_format_1_audit_travels_with_its_chain_unchanged(tmp_path, monkeypatch):
    shutil.copyfile(STORES / "format_1.sqlite3", database.store_path())
    with closing(sqlite3.connect(database.store_path())) as connection:
        audit_id, head, folder = connection.execute("SELECT audit_id, head, project_dir FROM audits").fetchone()
    before = Audit.open(audit_id)
    assert store.find_audit(before.log.opened.subject, folder) == audit_id
    names = [Path(ref.path).relative_to(folder) for entry in before.log.of(Entry) for ref in entry.files]
    holdwater.export_audit(audit_id, tmp_path / "old.json")

    monkeypatch.setenv("HOLDWATER_HOME", str(tmp_path / "home"))
    (tmp_path / names[0]).touch()
    assert holdwater.import_audit(tmp_path / "old.json", tmp_path, head).trials == before.trials.count
    after = Audit.open(audit_id)
    assert [ref.path for entry in after.log.of(Entry) for ref in entry.files] == [str(tmp_path / one) for one in names]
    assert (after.log.head, verify(audit_id, head).status) == (head, "passed")


def test_a_released_export_opens_whole(tmp_path):
    parcel = json.loads((path := STORES / "format_2.json").read_text())
    (tmp_path / "check_path").mkdir()
    (tmp_path / "check_path/strategy.py").touch()
    imported = holdwater.import_audit(path, tmp_path, parcel["head"])
    assert (imported.events_added, imported.trials) == (len(parcel["events"]), parcel["trials"])
    audit = Audit.open(parcel["audit_id"])
    assert verify(audit.audit_id, parcel["head"]).status == "passed"
    assert all(audit.result(entry)["summary"] for entry in audit.log.of(Entry))
    assert audit.watched.seal.seal.start == "2024-02-15"
    (live,) = audit.history("live")
    assert (len(audit.series(live, "live").values), live.evidence.data["tickers"]) == (10, ["X"])


def test_every_new_method_says_what_it_changed():
    assert set(freshness.METHOD_NEWS) == set(freshness.METHOD_VERSIONS)
