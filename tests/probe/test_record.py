"""The status comes from the record: what was not altered, not understood, refused or changed cannot pass."""

import sys

import numpy as np
import pytest

import holdwater
from holdwater.shared.running.project import Project

AHEAD = "np.sign(df.close.shift(-1) - df.close)"
HOLD = "print((position.shift(1) * df.close.pct_change()).sum())\n"


def test_a_swallowed_request_is_no_pass(probe, loop):
    source = f"import socket\ntry:\n    socket.create_connection(('127.0.0.1', 9))\nexcept OSError:\n    pass\n{loop}"
    result = probe(source, load=False)
    assert (result.verdict, result.cause) == ("inconclusive", "network")
    assert "main.py:3" in result.summary


def test_importing_requests_is_no_request(probe, loop):
    assert probe("import requests\n" + loop, load=False).verdict == "no_leak_found"


def test_data_that_is_not_understood_matters_only_if_it_reaches_a_decision(probe, loop, project):
    (project / "tilt.bin").write_bytes(np.random.default_rng(0).normal(size=320).tobytes())
    read = "import array\nwith open('tilt.bin', 'rb') as file:\n    tilt = array.array('d', file.read())\n"
    result = probe(read + loop.replace("total += side", "total += side * (tilt[at] > 0)"), load=False)
    assert result.cause == "unaltered_input" and "tilt.bin" in result.summary
    result = probe(read + loop + "print(len(tilt))", load=False)
    assert result.verdict == "no_leak_found" and any("tilt.bin" in each for each in result.not_covered)


def test_decisions_that_never_respond_are_no_pass(probe, loop):
    result = probe(loop.replace("closes[at - 1] > closes[at - 4]", "at in (9, 40, 41, 200)"), load=False)
    assert result.cause == "no_response"


def test_a_cache_is_rebuilt(probe, proven, project, bars):
    np.sign(bars.close.shift(-1) - bars.close).to_pickle(project / "cache.pkl")
    source = "import os\nif not os.path.exists('cache.pkl'):\n    VALUE.to_pickle('cache.pkl')\n"
    source += f"position = pd.read_pickle('cache.pkl')\n{HOLD}"
    assert "to_pickle" in proven(probe(source.replace("VALUE", AHEAD)))[1]
    # The code is clean now, but the figures still come from the old file.
    result = probe(source.replace("VALUE", "np.sign(df.close.diff())"))
    assert result.cause == "needs_stage" and "cache.pkl" in result.summary


@pytest.mark.parametrize(
    ("paths", "notes", "outcome"),
    [
        ("sys.argv[1:]", {"Makefile": "made.csv: prices.csv\n\tpython prep.py $< $@\n"}, "leak_proven"),
        (
            "sys.argv[2::2]",
            {"README.md": "It's `python prep.py -i a`.\n\n    python prep.py -i prices.csv -o made.csv\n"},
            "leak_proven",
        ),
        ("json.load(open('paths.json'))", {"paths.json": '["prices.csv", "made.csv"]'}, "leak_proven"),
        ("sys.argv[1:]", {}, "needs_stage"),
        ("'prices.csv', 'other.csv'", {}, "no_leak_found"),
    ],
)
def test_a_stage_that_is_given_its_paths(probe, project, bars, paths, notes, outcome):
    write = "'other.csv'" if "other" in paths else "made"
    (project / "prep.py").write_text(
        f"import json, sys\nimport pandas as pd\nraw, made = {paths}\ndf = pd.read_csv(raw, index_col=0)\n"
        f"df['trend'] = df.close.rolling(41, center=True).mean()\ndf.to_csv({write})\n"
    )
    bars.assign(trend=bars.close.rolling(41, center=True).mean()).to_csv(project / "made.csv")
    for name, text in notes.items():
        (project / name).write_text(text)
    result = probe("""
        df = pd.read_csv("made.csv", index_col=0, parse_dates=True)
        print((np.sign(df.trend - df.close).shift(1) * df.close.pct_change()).sum())
    """)
    assert (result.cause or result.verdict) == outcome, result.summary


def test_an_earlier_stage_is_run_or_named(probe, proven, project, bars):
    np.save(project / "signal.npy", np.sign(bars.close.shift(-1) - bars.close))
    stage = f"import numpy as np, pandas as pd\ndf = pd.read_csv('RAW')\nscore = {AHEAD}\nnp.save('signal.npy', score)"
    source = f"position = pd.Series(np.load('signal.npy'), df.index)\n{HOLD}"
    (project / "prep.py").write_text(stage.replace("RAW')", "prices.csv', index_col=0, parse_dates=True)"))
    result = probe(source)
    assert proven(result)[1].startswith("score =") and result.stages == ["prep.py"]
    (project / "prep.py").write_text(stage.replace("RAW", "gone.csv"))
    result = probe(source)
    assert result.cause == "needs_stage" and "prep.py" in result.next_steps[0]


def test_settings_are_hashed(probe, loop, project):
    (project / "config.yaml").write_text("lag: 1\n")
    audit_id = holdwater.start_audit(subject="s", project_dir=project, kind="backtest").audit_id
    probe("settings = open('config.yaml').read()\n" + loop, load=False, audit_id=audit_id)
    (project / "config.yaml").write_text("lag: 0\n")
    (check,) = (each for each in holdwater.audit_verdict(audit_id).checks if each.name == "probe")
    assert check.status == "stale" and "config.yaml" in check.reason


def test_an_edit_during_the_probe_leaves_it_stale(probe, loop, project, monkeypatch):
    submit = Project.submit

    def edit_and_submit(*args):
        (project / "main.py").write_text(loop.replace("at - 1] >", "at] >"))
        return submit(*args)

    monkeypatch.setattr(Project, "submit", edit_and_submit)
    audit_id = holdwater.start_audit(subject="s", project_dir=project, kind="backtest").audit_id
    result = probe(loop, load=False, audit_id=audit_id)
    assert (result.cause, result.audit.check_status) == ("files_changed", "stale")


def test_a_slow_script_is_told_early_what_it_needs(probe, loop, monkeypatch):
    first_run = Project.first_run

    def slowly(*args, **options):
        run = first_run(*args, **options)
        run.seconds = 100.0
        return run

    monkeypatch.setattr(Project, "first_run", slowly)
    result = probe(loop, load=False, timeout_seconds=120)
    assert (result.cause, result.runs) == ("time_out", 1)
    assert "timeout_seconds to" in result.next_steps[0]


@pytest.mark.parametrize("named", ["src/pkg/run.py", "pkg.run", "src/pkg"])
def test_a_package_runs_as_a_module(project, loop, named):
    package = project / "src" / "pkg"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "rules.py").write_text("LAG = 0\n")
    (package / "run.py").write_text("from .rules import LAG\n" + loop.replace("at - 1] >", "at - LAG] >"))
    (package / "__main__.py").write_text("from . import run\n")
    assert holdwater.probe_backtest(named, cwd=project, python=sys.executable).verdict == "leak_proven"


def test_later_text_is_changed(probe, proven, project, days):
    headlines = [f'{day:%Y-%m-%d},"Story {at}, on\ntwo lines"' for at, day in enumerate(days)]
    (project / "news.csv").write_text("\n".join(["date,headline", *headlines]))
    source = """
        import pandas as pd
        def prompt(news, as_of):
            return "; ".join(news.loc[: as_of + pd.Timedelta(days=AHEAD)].headline.tail(3))
    """
    arguments = {"load": False, "target": ":prompt", "data": project / "news.csv"}
    assert proven(probe(source.replace("AHEAD", "1"), **arguments))[1].startswith("return")
    assert probe(source.replace("AHEAD", "0"), **arguments).verdict == "no_leak_found"


def test_a_flag_is_data_but_a_calendar_is_known(probe, proven, project, bars):
    flagged = bars.assign(up=(bars.close > bars.open) * 1, friday=(bars.index.dayofweek == 4) * 1)
    flagged.rename(columns={"friday": "f"}).to_csv(project / "prices.csv")
    source = f"position = df.COLUMN.shift(-3) * np.sign(df.close.diff())\n{HOLD}"
    assert "shift(-3)" in proven(probe(source.replace("COLUMN", "up")))[1]
    assert probe(source.replace("COLUMN", "f")).verdict == "no_leak_found"


@pytest.mark.parametrize(
    ("column", "lag", "outcome"),
    [
        ("mood", 0, "leak_proven"),
        ("noise", 0, "unknown_timing"),
        ("noise_lag", 0, "no_leak_found"),
        ("mood", 1, "no_leak_found"),
    ],
)
def test_a_column_beside_the_prices_on_its_own_bar(probe, project, bars, column, lag, outcome):
    noise = np.random.default_rng(9).normal(size=len(bars))
    values = noise + 100 * bars.close.pct_change().fillna(0) * (column == "mood")
    bars.assign(**{column: values}).to_csv(project / "prices.csv")
    result = probe(f"print((np.sign(df.{column}).shift({lag}) * df.close.pct_change()).sum())")
    assert (result.cause or result.verdict) == outcome


def test_a_clone_without_its_data_and_its_empty_folders(probe, loop, project):
    (project / "prices.csv").rename(project / "raw.csv")
    (project / "fetch.py").write_text("open('prices.csv', 'w').write(open('raw.csv').read())\nprint('done')")
    result = probe(loop + "open('results/total.txt', 'w').write(str(total))", load=False)
    assert (result.verdict, result.stages) == ("no_leak_found", ["fetch.py"])
    assert not (project / "results").exists()
