"""Counting distinct values in bounded memory."""

from array import array

import numpy as np


class Distinct:
    """Keeps 8 bytes for each value. Past `most` it stops counting, which leaves a lower bound."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._hashes = array("q")
        self._tidy_at = 4096
        self.full = False

    def add(self, value: object) -> None:
        if not self.full:
            self._hashes.append(hash(value))
            if len(self._hashes) >= self._tidy_at:
                self.full = len(self) >= self._most
                self._tidy_at = min(2 * len(self._hashes), self._most) + self._most // 8

    def __len__(self) -> int:
        hashes = np.frombuffer(self._hashes, dtype=np.int64)
        hashes.sort()
        self._hashes = array("q", np.append(hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]).tobytes())
        return len(self._hashes)
