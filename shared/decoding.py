"""Bytes, turned into text."""

from holdwater.shared.errors import InputError

# A file of figures has too few letters to tell one single-byte code page from another, so only one is a candidate.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030", "cp932")


def encoding_of(content: bytes) -> str | None:
    """None for binary data."""
    import chardet

    return chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]


def decode(content: bytes, argument: str) -> str:
    if (encoding := encoding_of(content)) is None:
        repair = "Save it as CSV, JSON, Parquet or xlsx. Pickles are never opened, since they can run code."
        raise InputError(argument, "it is binary data in a format that is not read", repair)
    try:
        return content.decode(encoding)
    except UnicodeError:
        raise InputError(argument, f"it is not valid {encoding} text", "Save it again as UTF-8.") from None
