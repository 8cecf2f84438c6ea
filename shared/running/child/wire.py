"""Jobs and records as bytes. Each half imports their classes under a package name of its own."""

from __future__ import annotations

import dataclasses
import io
import pickle
from typing import Any

from . import jobs, record

_CLASSES = {
    name: each
    for module in (jobs, record)
    for name, each in vars(module).items()
    if isinstance(each, type) and (dataclasses.is_dataclass(each) or hasattr(each, "_fields"))
}


class _Unpickler(pickle.Unpickler):
    """A record comes from the user's process, so it may hold nothing but these classes and built-in values."""

    def find_class(self, module: str, name: str) -> Any:
        if name not in _CLASSES:
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return _CLASSES[name]


def encode(message: object) -> bytes:
    return pickle.dumps(message, protocol=4)


def decode(raw: bytes) -> Any:
    return _Unpickler(io.BytesIO(raw)).load()
