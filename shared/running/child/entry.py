"""Runs what is being probed: a script, a notebook, a function, or a freqtrade strategy class."""

from __future__ import annotations

import builtins
import datetime
import importlib
import inspect
import re
import sys
from types import CodeType, ModuleType
from typing import Any

from . import freqtrade, values
from .charts import Nothing
from .recorder import Recorder

AS_OF = re.compile(r"(?i)^(as_?of.*|.*date|.*day|now|when|time|timestamp|ts|t|dt|cutoff|until|end)$")
AS_OF_DATES = 40


class UnusableTargetError(Exception):
    """The function or class cannot be called as it was given."""


def run(settings: dict[str, Any], cells: list[CodeType], recorder: Recorder) -> dict[str, Any] | None:
    """Gives the dated decisions of a function or class. A script's are found by its hooks."""
    script, name = settings["script"], settings["target"]
    module = ModuleType("__main__" if name is None else "probed")
    module.__dict__.update(__file__=script, __builtins__=builtins)
    if script.endswith(".ipynb"):
        module.__dict__["display"] = lambda *shown, **_: print(*(each for each in shown if each is not None))
        module.__dict__["get_ipython"] = Nothing
    sys.modules[module.__name__] = module
    sys.argv = [script, *settings["args"]]
    try:
        for cell in cells:
            exec(cell, module.__dict__)
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            raise
    if name is None:
        return None
    target: Any = module
    for part in name.split("."):
        owner = target() if inspect.isclass(target) else target
        if (target := getattr(owner, part, None)) is None:
            raise UnusableTargetError(f"the file defines no {name}")
    frame = _load(settings["data"])
    if inspect.isclass(target):
        if not hasattr(target, "populate_indicators"):
            raise UnusableTargetError(
                "the class is not a freqtrade strategy; name a method, as in file.py:Class.method"
            )
        signals = freqtrade.signals(target, frame, settings["data"], script)
        return {"table": values.snapshot(signals, recorder.calendar)}
    return _function(target, frame, recorder, settings["positions"])


def _load(path: str) -> Any:
    """The data file as a pandas frame, indexed by its first column of dates."""
    pandas = importlib.import_module("pandas")
    readers = {".parquet": "read_parquet", ".feather": "read_feather", ".json": "read_json", ".pkl": "read_pickle"}
    frame = getattr(pandas, next((readers[each] for each in readers if path.endswith(each)), "read_csv"))(path)
    if list(frame.columns) == list(range(6)):  # freqtrade's JSON: a list of candles.
        frame.columns = ["date", "open", "high", "low", "close", "volume"]
        frame["date"] = pandas.to_datetime(frame["date"], unit="ms", utc=True)
    if values.stamps(frame.index) is not None:
        return frame
    for name in frame.columns:
        first = frame[name].iloc[0] if len(frame) else None
        if isinstance(first, datetime.date) or (isinstance(first, str) and re.match(r"\d+[-/.]\d+[-/.]\d+", first)):
            return frame.assign(**{name: pandas.to_datetime(frame[name])}).set_index(name)
    raise UnusableTargetError("the data file has no column of dates")


def _function(function: Any, frame: Any, recorder: Recorder, column: str | None) -> dict[str, Any]:
    needed = [each for each in inspect.signature(function).parameters.values() if each.default is each.empty]
    needed = [each for each in needed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    as_of = next((each for each in needed if AS_OF.match(each.name)), None)
    if len(needed) - (as_of is not None) > 1:
        raise UnusableTargetError(
            "the function needs more than the data and an as-of date; wrap it in one that does not"
        )

    def call(data: Any, moment: Any = None) -> Any:
        given = {each.name: moment if each is as_of else data.copy() for each in needed}
        positional = [given.pop(each.name) for each in needed if each.kind != each.KEYWORD_ONLY]
        return function(*positional, **given)

    def outputs(data: Any) -> dict[str, Any]:
        if as_of is None:
            return {"table": _dated(call(data), frame, recorder, column)}
        moments = frame.index.unique().sort_values()
        moments = moments[len(moments) // 10 : -2 : max(1, len(moments) // AS_OF_DATES)]
        wants_text = as_of.annotation in (str, "str")
        texts = [_text(call(data, str(each).replace(" 00:00:00", "") if wants_text else each)) for each in moments]
        return {"texts": list(zip(values.stamps(moments).tolist(), texts))}

    try:
        return outputs(frame)
    except (KeyError, AttributeError):
        return outputs(frame.reset_index())  # It wants the dates as a column.


def _dated(result: Any, frame: Any, recorder: Recorder, column: str | None) -> dict[str, Any]:
    """What a function returned, dated row by row."""
    result = result[0] if isinstance(result, tuple) else result
    table = values.snapshot(result, recorder.calendar, column)
    if "columns" in table and table["dates"] is None and len(result) == len(frame):
        table["dates"] = values.stamps(frame.index).tobytes()
    if table.get("dates") is None:
        raise UnusableTargetError("the function returns neither dated rows nor one value for each row of the data")
    return table


def _text(value: Any) -> str:
    return str(value.to_csv() if values.library(value) == "pandas" else value)
