"""A verdict on 10,000 events, against merely reading and parsing the same rows."""

import json
import os
import sqlite3
import tempfile
import timeit
from contextlib import closing

import holdwater
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.session import database, store
from holdwater.shared.session.events import Entry

EVENTS = 10_000


def entry(number: int) -> Entry:
    # Each about something else, so that none is replaced and all must be judged: the slowest case.
    evidence = Evidence(
        check="signal", verdict="survives", status="passed", reason="r", basis=str(number), about=[f"s{number}"]
    )
    return Entry(tool="audit_signal", method=1, evidence=evidence)


def read_rows() -> list[object]:
    with closing(sqlite3.connect(database.store_path())) as connection:
        return [json.loads(body) for (body,) in connection.execute("SELECT body FROM events")]


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOLDWATER_HOME"] = home
        audit_id = holdwater.start_audit("long", home, trials=5).audit_id
        store.append(store.load(audit_id), lambda: [entry(number) for number in range(EVENTS)])
        floor = min(timeit.repeat(read_rows, "import gc; gc.enable()", number=1))
        verdict = min(timeit.repeat(lambda: holdwater.audit_verdict(audit_id), "import gc; gc.enable()", number=1))
    print(f"sqlite3 and json alone: {floor:.3f} s\naudit_verdict: {verdict:.3f} s, {verdict / floor:.1f}x")


if __name__ == "__main__":
    main()
