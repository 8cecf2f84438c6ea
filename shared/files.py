"""The one gate to users' files: it confines access, and notes what was read so that evidence can go stale."""

import hashlib
import os
import stat
from pathlib import Path
from typing import Literal

from holdwater.shared.errors import InputError
from holdwater.shared.schemas.evidence import FileRef, FileRole
from holdwater.shared.text import quote
from holdwater.shared.work import checkpoint, current_work

CHUNK_BYTES = 1 << 22


def confine(path: str | os.PathLike[str], argument: str) -> Path:
    """The absolute, link-free form of a local path inside the server's root. It need not exist."""
    text = os.fspath(path)
    if not text.strip() or "\0" in text:
        raise InputError(argument, "the path is empty or holds a NUL character", "Give the path of a local file.")
    if text.startswith(("\\\\", "//")) or "://" in text:
        raise InputError(argument, f"{quote(text)} is a network path or URL", "Save it locally and give that path.")
    root = current_work().root
    resolved = Path(os.path.realpath((root or Path()) / os.path.expanduser(text)))
    if root is not None and not resolved.is_relative_to(root):
        raise InputError(argument, f"{quote(text, 200)} is outside this server's root", f"Use a path under {root}.")
    return resolved


def locate(path: str | os.PathLike[str], argument: str, kind: Literal["file", "folder", "either"] = "file") -> Path:
    """Like `confine`, for a regular file or a folder that must exist. Devices and pipes are refused."""
    resolved = confine(path, argument)
    shown = quote(str(resolved), 300)
    try:
        mode = resolved.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        repair = "Give an absolute path on the machine that runs holdwater; chat uploads are not there."
        raise InputError(argument, f"{shown} does not exist", repair) from None
    except OSError as error:
        raise InputError(argument, f"{shown} cannot be opened ({error.strerror})", "Check the path.") from None
    found = "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "device, pipe or socket"
    if found != kind and not (kind == "either" and found in ("file", "folder")):
        wanted = "file or folder" if kind == "either" else kind
        raise InputError(argument, f"{shown} is a {found}", f"Give the path of a {wanted}.")
    return resolved


def read_bytes(path: str | os.PathLike[str], argument: str, *, limit: int, role: FileRole = "subject") -> bytes:
    """A file's content, noted as something that this call's evidence rests on."""
    resolved = locate(path, argument)
    try:
        if (size := resolved.stat().st_size) > limit:
            cause = f"{quote(resolved.name)} has {size:,} bytes, over the limit of {limit:,}"
            raise InputError(argument, cause, "Give a smaller file.")
        content = resolved.read_bytes()
    except OSError as error:
        raise _unreadable(resolved, argument, error) from None
    _note(FileRef(path=str(resolved), sha256=hashlib.sha256(content).hexdigest(), size=len(content), role=role))
    return content


def track(path: str | os.PathLike[str], argument: str, *, role: FileRole = "subject", grows: bool = False) -> Path:
    """Note a file that is streamed or read by other means. With `grows`, appending to it leaves evidence fresh."""
    resolved = locate(path, argument)
    try:
        size = resolved.stat().st_size
        _note(FileRef(path=str(resolved), sha256=digest(resolved, size), size=size, role=role, grows=grows))
    except OSError as error:
        raise _unreadable(resolved, argument, error) from None
    return resolved


def note_as_read(path: str, sha256: str, size: int, role: FileRole) -> None:
    """Note a file as another process hashed it when reading it, so that a later edit leaves the evidence stale."""
    _note(FileRef(path=str(confine(path, "script")), sha256=sha256, size=size, role=role))


def digest(path: Path, size: int) -> str:
    """SHA-256 of a file's first `size` bytes."""
    sha = hashlib.sha256()
    with path.open("rb") as stream:
        while size > 0 and (chunk := stream.read(min(size, CHUNK_BYTES))):
            sha.update(chunk)
            size -= len(chunk)
            checkpoint()
    return sha.hexdigest()


def _note(ref: FileRef) -> None:
    files = current_work().files
    if ref.path not in files or ref.role == "subject":
        files[ref.path] = ref


def _unreadable(path: Path, argument: str, error: OSError) -> InputError:
    return InputError(argument, f"{quote(str(path), 300)} cannot be read ({error.strerror})", "Check its permissions.")
