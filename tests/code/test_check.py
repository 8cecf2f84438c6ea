"""What check_path and check_code promise beyond finding leaks: files, verdicts, fixes, ignores and evidence."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import holdwater
from holdwater.servers.code.analyser.review import report, workers
from holdwater.servers.code.explanations import catalogue
from holdwater.servers.code.sarif import to_sarif

START = 'import numpy as np\nimport pandas as pd\nc = pd.read_csv("p.csv")["close"]\nr = c.pct_change()\nfee = 0\n'
LEAKY = START + "pos = c > c.shift(-1)\nprint((pos.shift(1) * r).sum())\n"
CORRECT = LEAKY.replace("shift(-1)", "shift(1)")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def notebook(*cells):
    listed = [{"cell_type": "markdown" if cell.startswith("# ") else "code", "source": cell} for cell in cells]
    return json.dumps({"cells": listed})


def test_a_finding_shows_its_chain_and_costs_its_points():
    result = holdwater.check_code(LEAKY)
    (finding,) = result.findings
    assert (result.verdict, result.status, result.score) == ("leaks_found", "failed", 75)
    assert [step.line for step in finding.chain] == [6, 7]
    assert finding.chain[0].code == "pos = c > c.shift(-1)"


def test_a_possible_finding_costs_points_but_passes():
    result = holdwater.check_code(CORRECT.replace("fee = 0", ""))
    assert ([f.rule for f in result.findings], result.verdict, result.score) == (["CO01"], "no_findings", 97)


def test_notes_on_the_data():
    source = 'import yfinance as yf\nd = yf.download("SPY")\nprint(d["Adj Close"] / d["Open"])\n'
    found = {(f.rule, f.severity) for f in holdwater.check_code(source).findings}
    assert found == {("DQ01", "info"), ("DQ02", "possible")}


def test_an_ignore_needs_a_reason_and_is_never_a_pass():
    bare = holdwater.check_code(LEAKY.replace("shift(-1)", "shift(-1)  # holdwater: ignore[LA01]"))
    assert bare.verdict == "leaks_found"
    assert "gives no reason" in bare.findings[0].message
    other = holdwater.check_code(LEAKY.replace("shift(-1)", "shift(-1)  # holdwater: ignore[LA02] not this rule"))
    assert other.verdict == "leaks_found"
    ignored = holdwater.check_code(LEAKY.replace("shift(-1)", "shift(-1)  # holdwater: ignore[LA01] rows are reversed"))
    assert (ignored.findings, ignored.status) == ([], "inconclusive")
    assert [(each.rule, each.reason) for each in ignored.ignored] == [("LA01", "rows are reversed")]


def test_a_decision_through_unknown_code_is_not_clean():
    result = holdwater.check_code(START + "from magic import smooth\nprint(((c > smooth(c)).shift() * r).sum())")
    assert result.verdict == "not_checked"
    assert [(gap.line, "magic.smooth" in gap.reason) for gap in result.not_followed] == [(7, True)]
    assert holdwater.check_code(CORRECT + "from magic import send\nsend(r)").verdict == "no_findings"


def test_one_file_brings_its_imports(tmp_path):
    main = START + "from lib.ops import peek\nprint(((peek(c) > c).shift() * r).sum())"
    write(tmp_path, {"main.py": main, "lib/ops.py": "def peek(x):\n    return x.shift(-2)\n", "other.py": LEAKY})
    result = holdwater.check_path(tmp_path / "main.py")
    assert result.files_checked == 2
    assert [(f.file, f.line) for f in result.findings] == [((tmp_path / "lib/ops.py").as_posix(), 2)]


def test_a_notebook_is_placed_by_cell_and_its_magics_are_passed_over(tmp_path):
    cells = (
        "# Title",
        "%matplotlib inline\n!pip install x\n" + START,
        "%%bash\nls -l | wc",
        "%time pos = c > c.shift(-1)",
    )
    write(tmp_path, {"a.ipynb": notebook(*cells, "(pos.shift() * r).sum()")})
    result = holdwater.check_path(tmp_path)
    assert ([(f.cell, f.line) for f in result.findings], result.skipped) == ([(3, 1)], [])


def test_a_broken_cell_is_listed_and_the_others_are_read(tmp_path):
    result = holdwater.check_path(write(tmp_path, {"a.ipynb": notebook("def (", LEAKY)}))
    assert result.verdict == "leaks_found"
    assert "cell 0" in result.skipped[0].reason


def test_encodings(tmp_path):
    latin = ("# coding: latin-1\n# é\n" + LEAKY).encode("latin-1")
    files = {"bom.py": b"\xef\xbb\xbf" + LEAKY.encode(), "latin.py": latin, "crlf.py": LEAKY.replace("\n", "\r\n")}
    result = holdwater.check_path(write(tmp_path, files))
    assert (result.n_high, result.skipped) == (3, [])


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("bad.py", "def (", "syntax error"),
        ("bad.py", b"x = '\xff'", "UTF-8"),
        ("bad.py", b"x = 1\0", "null"),
        ("bad.ipynb", "[]", "not a Jupyter notebook"),
        ("bad.py", "x = " + "(" * 500 + ")" * 500, "parsed"),
        ("bad.py", "#" * 5_000_001, "over the limit"),
    ],
    ids=["syntax", "bytes", "nul", "notebook", "nesting", "size"],
)
def test_a_file_that_cannot_be_read_is_listed(tmp_path, name, content, reason):
    result = holdwater.check_path(write(tmp_path, {"good.py": CORRECT, name: content}))
    assert (result.verdict, result.status, result.files_checked) == ("not_checked", "inconclusive", 1)
    assert reason in result.skipped[0].reason


def test_a_crash_is_listed(monkeypatch):
    monkeypatch.setattr(report, "follow", lambda project, path: 1 / 0)
    result = holdwater.check_code(CORRECT)
    assert (result.verdict, result.score) == ("not_checked", None)
    assert "crashed" in result.skipped[0].reason


def test_code_without_end_stops_with_a_reason(monkeypatch):
    monkeypatch.setattr("holdwater.servers.code.analyser.domain.allowance.SCRIPT_STEPS", 5000)
    doubling = "".join(f"def f{n}(x):\n    return f{n + 1}(x) + f{n + 1}(x)\n" for n in range(12))
    for source in (doubling + "f0(1)", "x = " + " + ".join(["y"] * 900)):
        result = holdwater.check_code(source)
        assert result.verdict == "not_checked"
        assert "to follow to its end" in result.not_followed[0].reason
    assert holdwater.check_code("def f(x):\n    return f(x)\nwhile True:\n    f(9 ** 9 ** 9)").verdict == "no_findings"


def test_the_code_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    holdwater.check_code(f"open({str(marker)!r}, 'w').write('x')")
    assert not marker.exists()


def test_which_files_are_read(tmp_path):
    others = dict.fromkeys((".hidden/a.py", "build/lib/a.py", "any/lib/a.py"), LEAKY)
    write(tmp_path, {"a.py": CORRECT, "sub/b.py": LEAKY, "any/pyvenv.cfg": "", **others})
    assert holdwater.check_path(tmp_path).files_checked == 2
    assert holdwater.check_path(tmp_path, include_glob="a.py").verdict == "no_findings"
    assert holdwater.check_path(tmp_path, include_glob="sub/**/*.py").n_high == 1
    assert holdwater.check_path(tmp_path, include_glob="*.txt").verdict == "not_checked"
    limited = holdwater.check_path(tmp_path, max_files=1)
    assert (limited.verdict, limited.n_skipped) == ("not_checked", 1)


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_links_out_and_pipes_are_not_opened(tmp_path):
    write(tmp_path, {"project/a.py": CORRECT, "outside/b.py": LEAKY})
    (tmp_path / "project/b.py").symlink_to(tmp_path / "outside/b.py")
    (tmp_path / "project/more").symlink_to(tmp_path / "outside")
    os.mkfifo(tmp_path / "project/pipe.py")
    result = holdwater.check_path(tmp_path / "project")
    assert (result.verdict, result.findings, result.n_skipped) == ("not_checked", [], 3)


def test_bad_arguments(tmp_path):
    for path in (tmp_path / "missing.py", write(tmp_path, {"a.txt": ""}) / "a.txt"):
        with pytest.raises(holdwater.InputError, match="path"):
            holdwater.check_path(path)
    with pytest.raises(holdwater.InputError, match="empty"):
        holdwater.check_code(" ")
    assert holdwater.check_code("# only a comment").verdict == "not_checked"


def test_helpers_give_the_same_findings(tmp_path, monkeypatch):
    write(tmp_path, {f"s{n}.py": LEAKY if n % 2 else CORRECT for n in range(6)})
    alone = holdwater.check_path(tmp_path)
    monkeypatch.setattr(workers, "CHARACTERS_FOR_A_WORKER", 100)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1}, raising=False)
    monkeypatch.setattr(workers, "_reviews", None)  # Only the pool can review now.
    assert holdwater.check_path(tmp_path).findings == alone.findings
    assert alone.n_high == 3


def test_the_plain_command_skips_the_parser_and_forks_its_own_workers(tmp_path):
    write(tmp_path, {f"s{n}.py": LEAKY if n % 2 else CORRECT for n in range(6)})
    script = """import os, sys
from holdwater.cli import main
from holdwater.servers.code.analyser.review import report, workers
workers.CHARACTERS_FOR_A_WORKER, os.sched_getaffinity = 100, lambda pid: {0, 1}
own, follow = os.getpid(), report.follow
report.follow = lambda *given: follow(*given) if os.getpid() != own else 1 / 0
sys.modules["typer"] = None
main()
"""

    def printed(*words):
        done = subprocess.run([sys.executable, *words, "--json"], capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout)

    plain = printed("-c", script, "check", str(tmp_path))
    assert plain == printed("-m", "holdwater", "check", "--path", str(tmp_path))
    assert (plain[0], plain[1]["n_high"]) == (1, 3)


def test_in_an_audit_a_sweep_is_a_floor_and_a_repair_replaces_the_finding(tmp_path):
    sweep = "for a in (1, 2, 3):\n    for b in (5, 9):\n        print(((c.diff(a) > b).shift() * r).sum())\n"
    script = write(tmp_path, {"s.py": LEAKY + sweep}) / "s.py"
    audit_id = holdwater.start_audit(subject="s", project_dir=str(tmp_path)).audit_id
    first = holdwater.check_path(script, audit_id=audit_id)
    assert (first.variants, first.audit.trials, first.audit.check_status) == (6, 6, "failed")
    script.write_text(CORRECT)
    assert holdwater.check_path(script, audit_id=audit_id).audit.check_status == "passed"


def test_a_language_model_is_noticed():
    assert holdwater.check_code("x = 1\nfrom openai import OpenAI", filename="a.py").calls_llm == "a.py:2"
    assert holdwater.check_code("# openai is not used\nx = 1").calls_llm is None


def test_sarif(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"my dir/a.py": LEAKY, "bad.py": "def ("}))
    (run,) = to_sarif(holdwater.check_path(tmp_path))["runs"]
    (result,) = run["results"]
    assert (result["ruleId"], result["level"]) == ("LA01", "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20dir/a.py"},
        "region": {"startLine": 6, "endLine": 6},
    }
    assert len(run["invocations"][0]["toolExecutionNotifications"]) == 1


def test_every_id_in_the_source_is_explained():
    from holdwater import servers

    sources = [path.read_text() for folder in servers.__path__ for path in Path(folder).rglob("*.py")]
    used = {found for text in sources for found in re.findall(r'"((?:LA|SB|DQ|CO|RA|TL|PR)\d\d)"', text)}
    assert {"LA01", "LA15", "RA01"} <= used <= set(catalogue())
    assert holdwater.explain(" la07 ").check_id == "LA07"
    with pytest.raises(holdwater.InputError, match="LA01"):
        holdwater.explain("LA99")


@pytest.mark.parametrize(
    ("held", "variants"),
    [("rng.permutation(position)", None), ("np.sign(close.diff(int(rng.integers(2, 90)))).shift(1)", 50)],
)
def test_draws_of_a_permutation_test_are_no_variants(held, variants):
    source = f"""import numpy as np, pandas as pd
close, rng = pd.read_csv("prices.csv").close, np.random.default_rng(0)
position, ret = np.sign(close.diff()).shift(1), close.pct_change()
sharpe = lambda x: x.mean() / x.std() * 252**0.5
print([sharpe({held} * ret) for _ in range(50)])
"""
    assert holdwater.check_code(source).variants == variants


@pytest.mark.parametrize(
    ("helper", "imports", "is_brought"),
    [
        ("lab/tools/leads.py", "from lab.tools.leads import ahead", True),
        ("src/lab/leads.py", "from lab.leads import ahead", True),
        ("leads.py", "import sys\nsys.path.append(TOP)\nfrom leads import ahead", True),
        ("lib/py/leads.py", "import sys\nsys.path.insert(0, str(TOP / 'lib' / 'py'))\nfrom leads import ahead", True),
        ("lib/leads.py", "import sys\nsys.path.append('../../lib')\nfrom leads import ahead", True),
        ("leads.py", "from leads import ahead", False),
    ],
)
def test_a_file_finds_its_imports_where_nothing_marks_the_top_of_the_project(tmp_path, helper, imports, is_brought):
    trade = "c = pd.read_csv('p.csv')['close']\nprint(((ahead(c) > c).shift() * c.pct_change()).sum())\n"
    texts = {helper: "def ahead(x):\n    return x.shift(-1)\n", "runs/daily/main.py": f"{imports}\n{trade}"}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    verdict = holdwater.check_path(tmp_path / "runs/daily/main.py").verdict
    assert verdict == ("leaks_found" if is_brought else "not_checked")
