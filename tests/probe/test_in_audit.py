import ast
import sys
from pathlib import Path

import numpy as np
import pytest

import holdwater
from holdwater.servers.code.probe import probing
from holdwater.shared.running import child, interpreter
from holdwater.shared.schemas.findings import Finding

STRATEGY = """
    runs = [np.sign(df.close.diff(n)).shift(1) * df.close.pct_change() for n in (3, 5, 9)]
    position = np.sign(df.close.diff(5)).shift(1)
    net = position * df.close.pct_change() - 0.001 * position.diff().abs()
    net.dropna().rename("strategy").to_csv("returns.csv")
"""


def checks(audit_id):
    return {each.name: each for each in holdwater.audit_verdict(audit_id=audit_id).checks}


def test_the_probe_counts_variants_compares_returns_and_goes_stale(probe, project, bars):
    audit_id = holdwater.start_audit(subject="momentum", project_dir=project, kind="backtest").audit_id
    position = np.sign(bars.close.diff(5)).shift(1)
    net = (position * bars.close.pct_change() - 0.001 * position.diff().abs()).dropna()
    holdwater.audit_returns(returns=net.to_csv(), audit_id=audit_id)

    result = probe(STRATEGY, audit_id=audit_id)
    assert (result.reproduces_returns, result.variants, result.audit.trials) == (True, 3, 3)
    assert checks(audit_id)["probe"].status == "passed"

    (project / "prices.csv").write_text(bars.iloc[:-1].to_csv())
    assert checks(audit_id)["probe"].status == "stale"

    other = probe(STRATEGY.replace("diff(5)", "diff(20)"), audit_id=audit_id)
    assert other.reproduces_returns is False


@pytest.mark.parametrize(("rows", "is_refuted"), [("df.close.head(40)", True), ("df.close", False)])
def test_only_a_line_that_holds_still_is_refuted(project, rows, is_refuted):
    """The scale cancels in the sign, so the probe passes both."""
    (script := project / "main.py").write_text(f"""import numpy as np, pandas as pd
df = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
scale = {rows}.std()
position = np.sign(df.close.diff(5) / scale).shift(1).iloc[50:]
print((position * df.close.pct_change().iloc[50:]).sum())
""")
    suspect = Finding(rule="LA09", severity="high", file=str(script), line=3, end_line=3, message="")
    probed = probing.probe(probing.ProbeArgs(script=str(script), python=sys.executable), [suspect])
    assert (probed.result.verdict, probed.facts.refuted) == ("no_leak_found", [suspect] * is_refuted)


def test_the_nearest_environment_is_used_by_its_link(tmp_path):
    link = tmp_path / ".venv" / "bin" / "python"
    link.parent.mkdir(parents=True)
    link.symlink_to(sys.executable)
    (tmp_path / "src").mkdir()
    assert interpreter.find_python(tmp_path / "src" / "main.py", tmp_path / "src") == str(link)
    assert interpreter.given_python(str(link)) == interpreter.given_python(str(tmp_path / ".venv")) == str(link)


def test_the_child_is_python_3_9_and_needs_only_the_standard_library():
    for path in Path(child.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            if path.parent.name in ("downloads", "watch") and (
                getattr(node, "col_offset", 1) or path.stem == "generator"
            ):
                continue  # Once the script has loaded pandas or a data library, these use what that does.
            if isinstance(node, ast.Import):
                assert {each.name.partition(".")[0] for each in node.names} <= sys.stdlib_module_names, path
            elif isinstance(node, ast.ImportFrom) and not node.level:
                assert node.module.partition(".")[0] in sys.stdlib_module_names, path
