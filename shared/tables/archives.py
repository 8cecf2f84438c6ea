"""Zip and gzip files, opened in memory and only up to the unzipped limit."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from holdwater.shared.tables import limits
from holdwater.shared.tables.source import Source

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
GZIP_MAGIC = b"\x1f\x8b"
DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xml", ".html", ".htm")

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, RuntimeError, UnicodeError)


@contextmanager
def open_zip(content: bytes, source: Source) -> Iterator[zipfile.ZipFile]:
    """Reading stops at a member's declared size, so the declared sizes bound the work."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check_size(source.argument, "unzipped, it", size, limits.MAX_UNZIPPED_BYTES)
            if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in archive.infolist()):
                raise source.error("the archive uses an unusual compression method", "Unzip it first.")
            yield archive
    except _DAMAGE:
        raise source.error(f"{source.label} is damaged or encrypted", "Export it again, without a password.") from None


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size + 1)


def data_member(archive: zipfile.ZipFile, source: Source) -> bytes:
    """The archive's one data file."""
    names = [n for n in archive.namelist() if n.lower().endswith(DATA_SUFFIXES) and not n.startswith("__MACOSX")]
    if not names:
        raise source.error("the archive holds no data file", "Give a CSV, JSON, Parquet or xlsx file.")
    if chosen := source.select(names):
        return read_member(archive, chosen)
    # freqtrade stores its settings beside the result, under the result's name plus a tail.
    shortest = min(names, key=len)
    stem = str(PurePosixPath(shortest).with_suffix(""))
    if f"{stem}_config.json" in names or f"{stem}.meta.json" in names:
        return read_member(archive, shortest)
    return read_member(archive, source.choose(names, "files"))


def gunzip(content: bytes, source: Source) -> bytes:
    limit = limits.MAX_UNZIPPED_BYTES
    try:
        # The trailer's size can be false, so the read is bounded as well.
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            stream.peek(1)
            limits.check_size(source.argument, "unzipped, it", int.from_bytes(content[-4:], "little"), limit)
            unzipped = stream.read(limit + 1)
    except _DAMAGE:
        raise source.error(f"{source.label} is a damaged gzip file", "Export it again.") from None
    limits.check_size(source.argument, "unzipped, it", len(unzipped), limit)
    return unzipped
