"""What cannot be judged is never a pass, and never a leak."""

import pytest

from holdwater.servers.code.probe import inquiry
from holdwater.shared.running import runner


@pytest.mark.parametrize(
    ("change", "cause", "words"),
    [
        (("print(total)", "raise ValueError('no good')"), "crash", "ValueError at main.py:7: no good"),
        (("print(total)", "print(total"), "crash", "SyntaxError"),
        (("print(total)", "import os; os._exit(3)"), "crash", "without a result"),
        (("import csv", "import no_such_package"), "crash", "no_such_package"),
        (('open("prices.csv")', '["close", *"123456789"]'), "no_dated_input", "no file"),
        (("total += side * (closes[at] / closes[at - 1] - 1)", "total += side"), "no_position", "No position"),
        (("side = 1", "side = 0 if at else 1"), "no_trades", "never holds"),
        (("side = 1", "side = __import__('os').urandom(1)[0]"), "not_repeatable", "decides differently"),
        (("print(total)", "assert sum(closes) == TOTAL"), "breaks_on_altered_data", "AssertionError"),
    ],
)
def test_causes(probe, loop, bars, change, cause, words):
    result = probe(loop.replace(*change).replace("TOTAL", repr(sum(bars.close.tolist()))), load=False)
    assert (result.verdict, result.status, result.cause) == ("inconclusive", "inconclusive", cause)
    assert words in result.summary
    assert result.next_steps and not result.findings


def test_unseeded_generators_are_seeded(probe, loop):
    source = "import random\n" + loop.replace("side = 1", "side = random.random() + random.Random().random()")
    assert probe(source, load=False).verdict == "no_leak_found"


def test_a_slow_script_gets_fewer_cuts_and_is_told(probe, loop, monkeypatch):
    monkeypatch.setattr(inquiry, "PATIENT_SECONDS", 0)
    monkeypatch.setattr(inquiry, "PATIENT_RUNS", 0)
    result = probe(loop, load=False)
    assert (result.verdict, result.cuts) == ("no_leak_found", 4)
    assert "fewer cuts" in result.summary


def test_without_fork_each_run_is_a_process(probe, proven, loop, monkeypatch):
    monkeypatch.setattr(runner, "CAN_FORK", False)
    assert proven(probe(loop.replace("closes[at - 1] >", "closes[at] >"), load=False))[0] == "LA07"
