"""A return series as an audit keeps it, to compare evidence from different tools and to draw the report."""

from __future__ import annotations

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Series:
    """Simple returns per period, oldest first. Dated series are daily or slower: compound intraday ones first."""

    values: NDArray[np.float64]
    dates: NDArray[np.datetime64] | None = None

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        np.save(stream, np.asarray(self.values, dtype="<f8"))
        if self.dates is not None:
            np.save(stream, self.dates.astype("<M8[D]"))
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, raw: bytes) -> Series:
        stream = io.BytesIO(raw)
        values = np.load(stream)
        return cls(values, np.load(stream) if stream.tell() < len(raw) else None)
