import inspect
import json

import pytest
from typer.testing import CliRunner

import holdwater
from holdwater import catalogue
from holdwater.cli.commands import app
from holdwater.cli.wording import for_the_shell

WINDOW = ["knowledge-window", "--start", "2010-01", "--end", "2025-06", "--trials", "1", "--cutoff"]


def run(*words, stdin=None):
    return CliRunner().invoke(app, list(words), input=stdin)


@pytest.mark.parametrize(("cutoff", "code"), [("2012-01", 0), ("2025-06", 1), ("2012-13", 2), ("2024-10", 3)])
def test_exit_codes(cutoff, code):
    assert run(*WINDOW, cutoff).exit_code == code


def test_the_three_doors_give_one_result(tmp_path):
    arguments = {"cutoff": "2024-10", "start": "2010-01", "end": "2025-06", "trials": 1}
    (tmp_path / "call.json").write_text(json.dumps(arguments))
    expected = holdwater.knowledge_window(**arguments).model_dump(mode="json")
    assert expected["effective_months"] == 8
    for done in (
        run(*WINDOW, "2024-10", "--json"),
        run("call", "knowledge_window", json.dumps(arguments)),
        run("call", "knowledge_window", f"@{tmp_path / 'call.json'}"),
        run("call", "knowledge_window", "-", stdin=json.dumps(arguments)),
    ):
        assert json.loads(done.stdout) == expected


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["call", "knowlege_window"], "Did you mean knowledge_window"),
        (["call", "count_trials", "{"], "not valid JSON"),
        (["call", "count_trials", "[]"], "not a JSON object"),
        (["count-trials", "--trails", "3"], "--trails"),
        (["audit-returns"], "returns: required"),
        (["serve", "everything"], "no server"),
        (["verify", "a000"], "no audit"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(words, named):
    done = run(*words)
    assert (done.exit_code, done.stdout) == (2, "")
    assert named in done.stderr


def test_every_tool_is_a_command_and_a_function():
    assert set(catalogue.listings()) <= set(holdwater.__all__) <= set(dir(holdwater))
    for name, listing in catalogue.listings().items():
        assert run(name.replace("_", "-"), "--help").exit_code == 0
        parameters = inspect.signature(getattr(holdwater, name)).parameters
        assert set(parameters) == set(listing.stored["tool"]["inputSchema"].get("properties", {}))
    assert callable(holdwater.run_plan)


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("Add run_code=true, or leave it out.", "Add `--run-code`, or leave it out."),
        (
            'Set units to "percent". Pass benchmark: its prices.',
            'Set `--units` to "percent". Pass `--benchmark`: its prices.',
        ),
        ("Give the interpreter in `python`.", "Give the interpreter in `--python`."),
        ("Call audit_returns again with turnover=0.5.", "Run `holdwater audit-returns` again with `--turnover 0.5`."),
        ("Repair it (explain PR01 says how).", "Repair it (`holdwater explain PR01` says how)."),
        ('Not `turnover=2`, "run_code", a/check_path.py or p.csv#units=bps.', None),
    ],
)
def test_advice_is_worded_in_commands_and_flags(text, typed):
    assert for_the_shell(text, {"run_code", "units", "benchmark", "python", "turnover"}) == (typed or text)


def test_an_error_names_flags_unless_the_arguments_were_json():
    assert "`--run-code`" in run("audit", "--returns", "r.csv", "--cwd", ".").stderr
    assert "run_code=true" in run("call", "audit_backtest", '{"returns": "r.csv", "cwd": "."}').stderr


def test_explain_lists_the_rules():
    listed = run("explain").stdout
    assert all(f"- {rule}: " in listed for rule in ("LA01", "LA15", "PR01", "RA01", "SB01"))
    assert "close > close.shift(1)" in run("explain", "la01").stdout
