"""Bytes of unknown encoding, turned into UTF-8."""

import codecs
import re

from holdwater.shared.errors import InputError

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_SAMPLE_BYTES = 1 << 16
_FENCED = re.compile(rb"\s*```[^\r\n`]*(?=[\r\n])")


def to_utf8(content: bytes, argument: str) -> bytes:
    """Also takes off the code fence that text copied from a chat comes in."""
    encoding = _detect(content, argument)
    if encoding != "utf-8":
        try:
            content = content.decode(encoding).encode()
        except UnicodeError:
            raise InputError(argument, f"it is not valid {encoding} text", "Save it again as UTF-8.") from None
    if (fence := _FENCED.match(content)) and (end := content.rfind(b"```")) > fence.end():
        return content[fence.end() : end]
    return content


def _detect(content: bytes, argument: str) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    sample = content[:_SAMPLE_BYTES]
    for nuls, others, encoding in ((sample[1::2], sample[::2], "utf-16-le"), (sample[::2], sample[1::2], "utf-16-be")):
        if nuls.count(0) * 2 > len(nuls) and others.count(0) * 10 < len(others):
            return encoding
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", sample)) * 20 > len(sample):
        repair = "Save it as CSV, JSON, Parquet or xlsx. Pickles are never opened, since they can run code."
        raise InputError(argument, "it is binary data in a format that is not read", repair)
    if content.isascii() or _decodes(content, "utf-8"):
        return "utf-8"
    # A lone £, € or é among digits is too little for a detector, and is nearly always Western Windows text.
    if not re.search(rb"[\x80-\xff]{3}|(?:[\x80-\xff].){2}[\x80-\xff]", content) and _decodes(content, "cp1252"):
        return "cp1252"

    import charset_normalizer

    lines = [line for line in content[: 16 * _SAMPLE_BYTES].splitlines() if not line.isascii()]
    guess = charset_normalizer.from_bytes(b"\n".join(lines) or content).best()
    if guess is None:
        raise InputError(argument, "its text encoding cannot be recognised", "Save it again as UTF-8.")
    return guess.encoding


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
