"""The refusals that a caller of the readers can answer by itself."""

from holdwater.shared.errors import InputError


class NoRowsError(InputError):
    """The data could be read, and holds no rows."""


class UnknownFrequencyError(InputError):
    """There are no dates, and no frequency was stated."""


class UnknownUnitsError(InputError):
    """The values could be percent or decimal."""
