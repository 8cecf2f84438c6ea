"""Peak memory and time of audit_tool_log on a 500 MB log, beside a loop that only parses each line.

Usage: python benchmarks/tool_log_memory.py [news|bars|spans] [megabytes]
"""

import json
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from trace_memory import PEER, measure

OURS = r"""
import holdwater, sys
result = holdwater.audit_tool_log(sys.argv[1])
print(f"found {result.n_late:,} late of {result.n_items:,} items, {result.n_bad_lines:,} bad lines", file=sys.stderr)
"""
TEXT = "Shares of the company moved after it gave its results for the quarter. " * 8


def line(shape, number):
    day = date(2015, 1, 1) + timedelta(days=number % 3000)
    days = [str(day + timedelta(days=(3 if number % 100 == 0 and not back else -back))) for back in range(10)]
    if shape == "bars":
        result = [{"date": each, "open": number / 7, "close": number / 9, "volume": number} for each in days]
    else:
        result = {"items": [{"title": f"Story {number}", "summary": TEXT, "published_at": each} for each in days]}
    if shape != "spans":
        return {"as_of": str(day), "tool": shape, "arguments": {"query": f"T{number}"}, "result": result}
    attributes = {"as_of": str(day), "gen_ai.tool.name": "news", "gen_ai.tool.call.result": json.dumps(result)}
    return {"context": {"trace_id": f"{number:x}", "span_id": "1"}, "attributes": attributes}


def main(shape="news", megabytes="500"):
    with tempfile.TemporaryDirectory() as folder:
        path, calls = Path(folder) / "calls.jsonl", 0
        with path.open("wb") as stream:
            while stream.tell() < int(megabytes) * 10**6:
                calls += 1
                stream.write(json.dumps(line(shape, calls)).encode() + b"\n" + b'{"as_of": "20\n' * (calls % 1000 == 0))
        print(f"wrote {calls // 100:,} late of {10 * calls:,} items, {calls // 1000:,} bad lines", flush=True)
        (seconds, peak), (peer_seconds, _) = measure(OURS, path), measure(PEER, path)
    print(f"peak {peak:.0f} MiB, {seconds:.1f} s of CPU, {seconds / peer_seconds:.1f} times json.loads alone")


if __name__ == "__main__":
    main(*sys.argv[1:])
