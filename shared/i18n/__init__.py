"""Languages other than English. Tools word everything in English; a catalogue translates it on the way out."""

from typing import Literal

Lang = Literal["en", "zh"]
