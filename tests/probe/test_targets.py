"""Functions, classes and named variables in place of a script's own product."""

import pytest

from holdwater.shared.errors import InputError


def test_a_function_of_a_table(probe, proven, project):
    source = """
        def signal(bars):
            level = (bars.close - bars.close.mean()) / bars.close.std()
            return level.clip(-1, 1)
    """
    result = probe(source, load=False, target=":signal", data=project / "prices.csv")
    assert proven(result)[1].startswith("level =")


def test_the_input_of_a_language_model(probe, proven, project):
    source = """
        def prompt(bars, as_of):
            recent = bars.loc[:as_of].tail(5)
            return f"Closes: {recent.close.tolist()}. High: {HISTORY.high.max()}."
    """
    arguments = {"load": False, "target": ":prompt", "data": project / "prices.csv"}
    result = probe(source.replace("HISTORY", "bars"), **arguments)
    assert proven(result)[1].startswith("return")
    assert "High: " in result.findings[0].proof.decision
    assert probe(source.replace("HISTORY", "recent"), **arguments).verdict == "no_leak_found"


def test_a_freqtrade_strategy(probe, proven, project):
    source = """
        class Dips:
            def __init__(self, config): ...
            def populate_indicators(self, dataframe, metadata):
                dataframe["floor"] = dataframe["low"].rolling(9, center=True).min()
                return dataframe
            def populate_entry_trend(self, dataframe, metadata):
                dataframe.loc[dataframe["low"] == dataframe["floor"], "enter_long"] = 1
                return dataframe
    """
    assert "center=True" in proven(probe(source, load=False, target=":Dips", data=project / "prices.csv"))[1]


def test_a_named_position_that_multiplies_nothing(probe, proven):
    result = probe("df['want'] = df.close.shift(-1) > df.close\ndf.to_csv('orders.csv')", positions="want")
    assert "shift(-1)" in proven(result)[1]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"target": ":signal"}, "data"),
        ({"data": "prices.csv"}, "data"),
        ({"cwd": "no/such/folder"}, "cwd"),
        ({"python": "no-such-python"}, "python"),
        ({"target": "x"}, "script"),
        ({"timeout_seconds": 0}, "timeout_seconds"),
    ],
)
def test_bad_arguments(probe, arguments, named):
    with pytest.raises(InputError, match=named):
        probe("", **arguments)
