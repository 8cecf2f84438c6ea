"""Runs the subject: a script, a module, a notebook, a function, or a freqtrade strategy class."""

from __future__ import annotations

import builtins
import datetime
import importlib
import importlib.machinery
import inspect
import os
import re
import sys
from types import ModuleType
from typing import Any

from . import freqtrade, values
from .charts import Nothing
from .importing import Importer
from .jobs import Subject
from .record import Answers, Snapshot

AS_OF = re.compile(r"(?i)^(as_?of.*|.*date|.*day|now|when|time|timestamp|ts|t|dt|cutoff|until|end)$")
SYMBOL = re.compile(r"(?i)^(ticker|symbol|asset|pair|company|stock|coin|code|instrument)s?(_?(name|id))?$")
AS_OF_DATES = 40


class UnusableTargetError(Exception):
    """The function or class cannot be called as it was given."""


def run_stage(script: str, args: list[str], subject: Subject, importer: Importer) -> None:
    """An earlier script of the project."""
    _execute(script, "__main__", None, args, subject, importer)


def run(subject: Subject, args: list[str], importer: Importer) -> Answers | None:
    """Gives the dated decisions of a function or class. A script's are found by its hooks."""
    name = "__main__" if subject.target is None else "probed"
    target: Any = _execute(subject.script, name, subject.module, args, subject, importer)
    if subject.target is None or subject.data is None:
        return None
    for part in subject.target.split("."):
        owner = target() if inspect.isclass(target) else target
        if (target := getattr(owner, part, None)) is None:
            raise UnusableTargetError(f"the file defines no {subject.target}")
    frame = _load(subject.data)
    if not inspect.isclass(target):
        return _function(target, frame, subject)
    if not hasattr(target, "populate_indicators"):
        raise UnusableTargetError("the class is not a freqtrade strategy; name a method, as in file.py:Class.method")
    return Answers(values.snapshot(freqtrade.signals(target, frame, subject.data, subject.script), values.Calendar()))


def _execute(
    script: str, name: str, dotted: str | None, args: list[str], subject: Subject, importer: Importer
) -> ModuleType:
    mirror, module = importer.mirror, ModuleType(name)
    file = mirror.looking(script)
    os.chdir(subject.cwd)
    module.__dict__.update(__file__=file, __builtins__=builtins)
    own = [os.path.dirname(script)] if dotted is None else []
    if script.endswith(".ipynb"):
        module.__dict__["display"] = lambda *shown, **_: print(*(each for each in shown if each is not None))
        module.__dict__["get_ipython"] = Nothing
    if dotted is not None or script.endswith(".ipynb") or name != "__main__":
        own.append(subject.cwd)
    # The other roots come last: they stand for a PYTHONPATH or an editable install that the user may rely on.
    sys.path[:] = [*map(mirror.looking, own), *sys.path, *map(mirror.looking, subject.roots)]
    if dotted is not None:
        module.__spec__ = importlib.machinery.ModuleSpec(dotted, None, origin=file)
        module.__package__ = module.__spec__.parent
    sys.modules[name], sys.argv = module, [file, *args]
    try:
        for cell in importer.compiled(script):
            exec(cell, module.__dict__)
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            raise
    return module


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


def _function(function: Any, frame: Any, subject: Subject) -> Answers:
    needed = [each for each in inspect.signature(function).parameters.values() if each.default is each.empty]
    needed = [each for each in needed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    as_of = next((each for each in needed if AS_OF.match(each.name)), None)
    fixed: dict[str, Any] = dict(each.split("=", 1) for each in subject.args if re.match(r"\w+=", each))
    for name in (each.name for each in needed if SYMBOL.match(each.name)):
        symbol = fixed.get(name) or _commonest_symbol(frame, subject.data or "")
        fixed[name] = symbol.split(",") if name.endswith("s") else symbol
    if len(unknown := [each.name for each in needed if each is not as_of and each.name not in fixed]) > 1:
        raise UnusableTargetError(f"only one of {', '.join(unknown)} can be the data; give the others in args")

    def call(data: Any, moment: Any = None) -> Any:
        given = {**dict.fromkeys(unknown, data.copy()), **fixed, **({as_of.name: moment} if as_of else {})}
        positional = [given.pop(each.name) for each in needed if each.kind != each.KEYWORD_ONLY]
        return function(*positional, **given)

    def outputs(data: Any) -> Answers:
        if as_of is None:
            return Answers(_dated(call(data), frame, subject.positions))
        moments = frame.index.unique().sort_values()
        moments = moments[len(moments) // 10 : -2 : max(1, len(moments) // AS_OF_DATES)]
        wants_text = as_of.annotation in (str, "str")
        texts = [_text(call(data, str(each).replace(" 00:00:00", "") if wants_text else each)) for each in moments]
        return Answers(texts=list(zip(values.stamps(moments).tolist(), texts)))

    try:
        return outputs(frame)
    except (KeyError, AttributeError):
        return outputs(frame.reset_index())  # It wants the dates as a column.


def _commonest_symbol(frame: Any, path: str) -> str:
    column = next((name for name in frame.columns if SYMBOL.match(str(name))), None)
    return os.path.basename(path).partition(".")[0] if column is None else str(frame[column].mode().iloc[0])


def _dated(result: Any, frame: Any, column: str | None) -> Snapshot:
    """What a function returned, dated row by row."""
    result = result[0] if isinstance(result, tuple) else result
    table = values.snapshot(result, values.Calendar(), column)
    if table.columns and table.dates is None and len(result) == len(frame):
        table.dates = values.stamps(frame.index).tobytes()
    if table.dates is None:
        raise UnusableTargetError("the function returns neither dated rows nor one value for each row of the data")
    return table


def _text(value: Any) -> str:
    return str(value.to_csv() if values.library(value) == "pandas" else value)
