"""Write the named tools' listings and contract snapshots (all, if none is named) from their declarations."""

import importlib
import json
import sys
from pathlib import Path

from holdwater.shared.toolkit.wire_schema import describe

ROOT = Path(__file__).resolve().parent.parent


def main(names: list[str]) -> None:
    modules = {path.stem: path for path in sorted(ROOT.glob("servers/*/tools/[a-z]*.py"))}
    for name in names or modules:
        path = modules[name]
        tool = importlib.import_module(f"holdwater.servers.{path.parts[-3]}.tools.{name}").TOOL
        listed = describe(tool)
        stored = {"tool": listed, "positional": tool.positional}
        path.with_suffix(".json").write_text(json.dumps(stored, separators=(",", ":")) + "\n")
        snapshot = ROOT / "contract_tests" / "snapshots" / f"{name}.json"
        snapshot.write_text(json.dumps(listed, indent=1, sort_keys=True) + "\n")
        seen_by_model = {key: listed[key] for key in ("name", "description", "inputSchema")}
        print(f"{name}: {len(json.dumps(seen_by_model))} bytes of name, description and input schema")


if __name__ == "__main__":
    main(sys.argv[1:])
