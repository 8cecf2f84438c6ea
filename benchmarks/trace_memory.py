"""Peak memory and time of trace_audit on a 500 MB transcript, beside a loop that only parses each line.

Usage: python benchmarks/trace_memory.py [typical|short|long] [megabytes]

typical: outputs of a few kilobytes. short: the most events per byte. long: lines near the limit, and far over it.
"""

import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

PADDING = {"typical": 2_000, "short": 0, "long": 3_900_000}
REPORT = """
import resource, sys, time
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(f"{time.process_time():.1f} {peak:.0f}")
"""
OURS = r"""
import holdwater, sys
result = holdwater.trace_audit(sys.argv[1], seal=r"PLAN\.md", holdout=r"holdout\.csv")
print(f"{result.verdict}: {result.units[0].count:,} runs, {result.bad_lines:,} bad lines", file=sys.stderr)
"""
PEER = """
import json, sys
for line in open(sys.argv[1], "rb"):
    try:
        json.loads(line)
    except ValueError:
        pass
"""


def exchange(number, name, arguments, output):
    stamp = datetime.fromtimestamp(1_800_000_000 + number, UTC).isoformat()
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": f"toolu_{number}", "content": output}
    records = (
        {"type": "assistant", "timestamp": stamp, "message": {"content": [call]}},
        {"type": "user", "timestamp": stamp, "message": {"content": [result]}, "toolUseResult": {"stdout": output}},
    )
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def write_transcript(path, shape, size):
    # One emoji makes Python store the whole output at four bytes a character.
    padding = "📈" + "2024-01-02 long 101.25 flat\n" * (PADDING[shape] // 29)
    runs = bad = 0
    with path.open("wb") as stream:
        stream.write(exchange(0, "Write", {"file_path": "PLAN.md", "content": "Test on holdout.csv"}, "ok"))
        if shape == "long":
            bad += 1
            stream.writelines([*[b"x" * 10**6] * (size // 2 // 10**6), b"\n"])
        while stream.tell() < size:
            runs += 1
            command = {"command": f"python backtest.py --fast {runs}"}
            stream.write(exchange(runs, "Bash", command, f"{padding}sharpe={runs / 1e6:.6f}"))
            if runs % 1000 == 0:
                bad += 1
                stream.write(b'{"type": "assis\n')
    print(f"wrote {path.stat().st_size / 1e6:.0f} MB: {runs:,} runs, {bad:,} bad lines", flush=True)


def measure(script, path):
    done = subprocess.run([sys.executable, "-c", script + REPORT, path], stdout=subprocess.PIPE, check=True)
    return map(float, done.stdout.split())


def main(shape="typical", megabytes="500"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "session.jsonl"
        write_transcript(path, shape, int(megabytes) * 10**6)
        (seconds, peak), (peer_seconds, peer_peak) = measure(OURS, path), measure(PEER, path)
    print(f"trace_audit: peak {peak:.0f} MiB, {seconds:.1f} s of CPU")
    print(f"json.loads alone: peak {peer_peak:.0f} MiB, {peer_seconds:.1f} s; time ratio {seconds / peer_seconds:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
