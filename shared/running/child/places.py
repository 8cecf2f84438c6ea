"""Tells the user's own files from those of Python, its libraries and the system."""

from __future__ import annotations

import os
import site
import sys
import sysconfig
from collections.abc import Callable
from types import FrameType

_OWN = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
_PATHS = sysconfig.get_paths()


def _as_prefixes(*folders: str | None) -> tuple[str, ...]:
    return tuple({form + os.sep for each in folders if each for form in (each, os.path.realpath(each))})


STANDARD = _as_prefixes(_PATHS["stdlib"], _PATHS["platstdlib"])
RUNNER = _as_prefixes(_OWN, os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
_LIBRARIES = (*STANDARD, *RUNNER, *_as_prefixes(_PATHS["purelib"], site.USER_SITE))
_SYSTEM = _as_prefixes(
    *(os.path.join(top, name) for top in (sys.prefix, sys.base_prefix) for name in ("bin", "share", "etc", "ssl")),
    *(f"/{name}" for name in ("etc", "bin", "sbin", "lib", "lib64", "run", "nix", "System", "Library", "var/db")),
    *(f"/usr/{local}{name}" for local in ("", "local/") for name in ("bin", "sbin", "lib", "lib64", "share")),
    os.environ.get("SYSTEMROOT"),
)
_PACKAGES = tuple(f"{os.sep}{name}{os.sep}" for name in ("site-packages", "dist-packages"))


def is_library(path: str) -> bool:
    return _PACKAGES[0] in path or _PACKAGES[1] in path or path.startswith(_LIBRARIES)


def is_standard(path: str) -> bool:
    return path.startswith("<") or (
        path.startswith((*STANDARD, *RUNNER)) and not any(map(path.__contains__, _PACKAGES))
    )


def is_system(path: str) -> bool:
    return is_library(path + os.sep) or (path + os.sep).startswith(_SYSTEM)


def is_device(path: str) -> bool:
    """Shared memory holds users' files like any other folder."""
    is_special = path.startswith(("/dev/", "/proc/", "/sys/", "\\\\.\\")) or path == os.devnull
    return is_special and not (path + "/").startswith("/dev/shm/")


def _first_frame(wanted: Callable[[str], bool]) -> str:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not wanted(frame.f_code.co_filename):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else ""


def is_loading_a_library() -> bool:
    def is_decisive(file: str) -> bool:
        return file.startswith("<frozen importlib") or not (file.startswith("<") or is_library(file))

    return _first_frame(is_decisive).startswith("<")


def is_the_projects_call() -> bool:
    return not is_library(_first_frame(lambda file: not is_standard(file)))
