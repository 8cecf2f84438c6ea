"""Sets of named flags."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from enum import Flag as Bits
else:

    class Bits:
        """`enum.Flag` to the type checker. Members stay ints, as that class's take forty times as long to combine."""


__all__ = ["Bits"]
