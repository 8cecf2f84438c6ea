"""How much input is accepted. Each limit is checked before the work that it guards begins."""

from holdwater.shared.errors import InputError

MAX_BYTES = 256 << 20
MAX_UNZIPPED_BYTES = 256 << 20
MAX_JSON_BYTES = 128 << 20
MAX_MARKUP_BYTES = 128 << 20
MAX_DEPTH = 64
MAX_COLUMNS = 20_000
MAX_CELLS = 50_000_000
MAX_SHEET_CELLS = 20_000_000
MAX_FILES = 5_000


def check_size(argument: str, what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(argument, f"{what} has {size:,} bytes, over the limit of {limit:,}", "Give less data.")


def check_shape(argument: str, rows: int, columns: int, limit: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS:
        cause = f"it has {columns:,} columns, over the limit of {MAX_COLUMNS:,}"
        raise InputError(argument, cause, "Put one period or record on each row.")
    if rows * columns > limit:
        cause = f"it spans {rows:,} rows by {columns:,} columns, over the limit of {limit:,} cells"
        raise InputError(argument, cause, "Give fewer rows or columns.")


def too_deep(argument: str) -> InputError:
    return InputError(argument, f"its nesting is over the limit of {MAX_DEPTH} levels", "Give a flatter document.")
