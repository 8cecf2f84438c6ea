"""A tool's reply as JSON that can be altered, and back in the form that the agent expects."""

from __future__ import annotations

import contextlib
import dataclasses
import decimal
import enum
import json
import sys
from collections.abc import Callable
from typing import Any

INDEX = "index"


def plain(value: Any, otherwise: Callable[[Any], Any] | None = None) -> Any:
    """NaN becomes null."""

    def convert(each: Any) -> Any:
        if hasattr(each, "model_dump"):
            return each.model_dump(mode="json")
        if dataclasses.is_dataclass(each) and not isinstance(each, type):
            return dataclasses.asdict(each)
        if isinstance(each, (enum.Enum, decimal.Decimal)):
            return each.name if isinstance(each, enum.Enum) else float(each)
        for method in ("isoformat", "tolist"):
            if hasattr(each, method):
                return getattr(each, method)()
        if otherwise is None:
            raise TypeError(f"it holds a {type(each).__name__}")
        return otherwise(each)

    return json.loads(json.dumps(value, default=convert), parse_constant=lambda _: None)


def pack(result: Any) -> tuple[str, Any]:
    kind = type(result)
    if isinstance(result, Exception):
        return "error", str(result)
    if isinstance(result, str) and result[:1] in ("{", "["):
        with contextlib.suppress(ValueError):
            return "json", plain(json.loads(result))
    if kind.__module__.startswith("pandas") and hasattr(result, "to_json"):
        frame = result.to_frame(result.name or "value") if result.ndim == 1 else result
        if frame.index.nlevels > 1 or frame.columns.nlevels > 1:
            raise TypeError("its table has several levels of labels")
        dated = [str(name) for name, values in frame.reset_index(names=INDEX).items() if values.dtype.kind == "M"]
        rows = frame.reset_index(names=INDEX).to_json(orient="records", date_format="iso", double_precision=15)
        return "table " + json.dumps([result.ndim, frame.index.name, [*map(str, frame)], dated]), json.loads(rows)
    if hasattr(result, "model_dump") or dataclasses.is_dataclass(result):
        return f"object {kind.__module__} {kind.__name__}", plain(result)
    return "tuple" if kind is tuple else "array" if kind.__name__ == "ndarray" else "", plain(result)


def unpack(form: str, value: Any) -> Any:
    kind, _, detail = form.partition(" ")
    if kind == "error":
        raise RuntimeError(value)
    if kind == "table":
        pandas, (ndim, index, columns, dated) = sys.modules["pandas"], json.loads(detail)
        frame = pandas.DataFrame(value, columns=[INDEX, *columns])
        frame = frame.assign(**{name: pandas.to_datetime(frame[name]) for name in dated})
        frame = frame.set_index(INDEX).rename_axis(index)
        return frame.iloc[:, 0] if ndim == 1 else frame
    if kind == "object":
        module, name = detail.split()
        made = getattr(sys.modules[module], name)
        return made.model_validate(value) if hasattr(made, "model_validate") else made(**value)
    if kind == "array":
        return sys.modules["numpy"].array(value)
    return (
        json.dumps(value, ensure_ascii=False) if kind == "json" else tuple(value) if kind == "tuple" else plain(value)
    )
