"""Writes a store and an export of today's format, with evidence from every tool, into `tests/session/stores/`.

Run it before a release that brings a new format. Once released, the files are never written again.
"""

import base64
import contextlib
import json
import os
import shlex
import shutil
import sqlite3
import sys
import tempfile
import zlib
from pathlib import Path

import holdwater
from holdwater.shared.session.database import FORMAT_VERSION, store_path

ROOT = Path(__file__).resolve().parents[1]
# A holdout must be sealed before any tool has seen its rows.
TOOLS = (
    *("count_trials", "open_holdout", "check_code", "check_path", "audit_forecasts", "audit_gate", "audit_signal"),
    *("audit_sources", "audit_sweep", "audit_tool_log", "audit_trade_log", "decision_confidence", "knowledge_window"),
    *("plan_perturbations", "counterfactual_audit", "trace_audit", "record_claim", "probe_backtest", "audit_live"),
    *("retire_evidence", "audit_verdict"),
)
FILLS = "date,ticker,side,quantity,price,fee\n2024-03-01,X,buy,10,100,0.1\n2024-03-05,X,sell,10,101,0.1\n"


def audit_with_every_tool(project: Path) -> str:
    audit_id = str(holdwater.start_audit("every tool", project, trials=200).audit_id)
    holdwater.start_audit("every tool", project, thresholds={"min_sharpe": 1})
    # Runs are stored with their interpreter, so that has to be a file of the project.
    (python := project / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    for tool in TOOLS:
        call = json.loads((ROOT / "contract_tests/calls" / f"{tool}.json").read_text())[0]
        (project / tool).mkdir()
        with contextlib.chdir(project / tool):
            for name, content in call.get("files", {}).items():
                Path(name).write_text(content)
            arguments = call["arguments"] | ({"trades": FILLS} if tool == "audit_live" else {})
            for name, given in (*call.get("before", {}).items(), (tool, arguments)):
                launch = {"python": str(python)} if "script" in given else {}
                getattr(holdwater, name)(**given, **launch, audit_id=audit_id)
    return audit_id


def require_no_local_path(store: Path, export: Path, scratch: str) -> None:
    with contextlib.closing(sqlite3.connect(store)) as connection:
        blobs = [content for (content,) in connection.execute("SELECT content FROM blobs")]
    blobs += map(base64.b64decode, json.loads(export.read_text())["blobs"].values())
    content = b"".join([store.read_bytes(), export.read_bytes(), *map(zlib.decompress, blobs)])
    for path in (scratch, f"{tempfile.gettempdir()}/", ROOT, f"{Path.home()}/", sys.prefix, sys.base_prefix):
        if (at := content.find(os.fsencode(path))) >= 0:
            raise SystemExit(f"A path of this machine would be stored: {content[max(at - 80, 0) : at + 80]!r}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOLDWATER_HOME"] = scratch
        (project := Path(scratch, "project").resolve()).mkdir()
        holdwater.export_audit(audit_with_every_tool(project), export := Path(scratch, "export.json"))
        # Events are relative to the project. Only the tables that find an audit name its folder.
        with contextlib.closing(sqlite3.connect(store_path(), isolation_level=None)) as connection:
            for table, column in (("audits", "project_dir"), ("homes", "folder"), ("marks", "mark")):
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, '/project')", (str(project),))
            connection.execute("VACUUM INTO ?", (str(store := Path(scratch, "fixture.sqlite3")),))
        require_no_local_path(store, export, scratch)
        for made in (store, export):
            shutil.copyfile(made, ROOT / "tests/session/stores" / f"format_{FORMAT_VERSION}{made.suffix}")


if __name__ == "__main__":
    main()
