"""Refuses the network, other programs, and writes outside scratch. A guard against accidents, not a sandbox.

An audit hook covers all Python code. On Linux, Landlock and seccomp also cover native libraries.
"""

from __future__ import annotations

import importlib.util
import os
import struct
import sys
from collections.abc import Callable
from typing import Any

from .overlay import WRITING_FLAGS, Overlay

LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"}
ADDRESSED = {"socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"}
PROGRAMS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.startfile", "pty.spawn"}
# For each event, the positions of a path that it changes and of the folder descriptor that the path is relative to.
CHANGES = {
    "os.remove": (0, 1), "os.rmdir": (0, 1), "os.mkdir": (0, 2), "os.rename": (1, 3), "os.link": (1, 3),
    "os.symlink": (1, 2), "os.chmod": (0, 2), "os.chown": (0, 3), "os.utime": (0, 3), "os.truncate": (0, 9),
}  # fmt: skip
WATCHED = {"open", "socket.__new__", *LOOKUPS, *ADDRESSED, *PROGRAMS, *CHANGES}

INTERNET_FAMILIES = (2, 10)
LANDLOCK_CREATE, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT = 444, 445, 446
LANDLOCK_WRITE_FILE, LANDLOCK_CHANGE_TREE, LANDLOCK_REFER, LANDLOCK_TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38
# By machine: its audit architecture, and the number of the socket system call.
SOCKET_CALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}


class Guards:
    def __init__(self, overlay: Overlay) -> None:
        self.overlay = overlay
        self.refused: list[tuple[str, str]] = []
        self.kernel: list[str] = []

    def install(self) -> None:
        sys.addaudithook(self._audit)

    def refuse(self, kind: str, what: Any) -> None:
        if len(self.refused) < 50:
            self.refused.append((kind, str(what)[:200]))
        raise PermissionError(13, f"holdwater's probe refuses this {kind}", str(what)[:200])

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in WATCHED:
            return
        if event == "open":
            if isinstance(args[2], int) and args[2] & WRITING_FLAGS:
                self._check_write(args[0])
        elif event in CHANGES:
            path, folder = CHANGES[event]
            if folder >= len(args) or args[folder] in (None, -1):
                self._check_write(args[path])
        elif event == "socket.__new__":
            if "network" in self.kernel and args[1] in INTERNET_FAMILIES:
                self.refuse("network call", "an internet socket")  # Name the cause before the kernel's bare error.
        elif event in PROGRAMS:
            self.refuse("subprocess", args[0])
        elif event in LOOKUPS:
            self.refuse("network call", args[0])
        elif args[1] is not None and not (isinstance(args[1], str) and args[1].startswith(self.overlay.scratch)):
            self.refuse("network call", args[1])

    def _check_write(self, path: Any) -> None:
        if not isinstance(path, int) and not self.overlay.is_free(os.path.abspath(os.fsdecode(path))):
            self.refuse("write", os.fsdecode(path))

    def ask_kernel(self) -> None:
        """For one run. The server stays free to remove the scratch folder itself."""
        if sys.platform != "linux" or not importlib.util.find_spec("_ctypes"):
            return
        import ctypes

        libc = ctypes.CDLL(None)

        def call(function: Any, *args: int | bytes) -> int:
            return int(function(*(each if isinstance(each, bytes) else ctypes.c_long(each) for each in args)))

        if call(libc.prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0:
            return
        if self._confine_writes(lambda *args: call(libc.syscall, *args)):
            self.kernel.append("writes")
        if program := _no_internet_sockets():
            code = ctypes.create_string_buffer(program)
            if (
                call(libc.prctl, PR_SET_SECCOMP, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(code)), 0, 0)
                == 0
            ):
                self.kernel.append("network")

    def _confine_writes(self, syscall: Callable[..., int]) -> bool:
        version = syscall(LANDLOCK_CREATE, 0, 0, 1)
        if version < 2:  # The first version forbids every move between folders.
            return False
        rights = LANDLOCK_WRITE_FILE | LANDLOCK_CHANGE_TREE | LANDLOCK_REFER | (LANDLOCK_TRUNCATE if version > 2 else 0)
        rules = syscall(LANDLOCK_CREATE, struct.pack("Q", rights), 8, 0)
        for folder in (self.overlay.scratch, "/dev"):
            descriptor = os.open(folder, os.O_RDONLY)
            syscall(LANDLOCK_ADD_RULE, rules, 1, struct.pack("=Qi", rights, descriptor), 0)
            os.close(descriptor)
        is_confined = syscall(LANDLOCK_RESTRICT, rules, 0) == 0
        os.close(rules)
        return is_confined


def _no_internet_sockets() -> bytes:
    """A seccomp filter under which `socket(AF_INET or AF_INET6, ...)` fails with EACCES."""
    if os.uname().machine not in SOCKET_CALLS:
        return b""
    architecture, socket_call = SOCKET_CALLS[os.uname().machine]
    load, jump_if_equal, leave = 0x20, 0x15, 0x06
    steps = [
        (load, 0, 0, 4),
        (jump_if_equal, 0, 5, architecture),
        (load, 0, 0, 0),
        (jump_if_equal, 0, 3, socket_call),
        (load, 0, 0, 16),
        (jump_if_equal, 2, 0, INTERNET_FAMILIES[0]),
        (jump_if_equal, 1, 0, INTERNET_FAMILIES[1]),
        (leave, 0, 0, 0x7FFF0000),
        (leave, 0, 0, 0x00050000 | 13),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def limit_resources(memory_bytes: int, seconds: float) -> None:
    """For one run. Where these calls do not exist, the probe's own deadline still applies."""
    if sys.platform == "win32":
        return
    import resource
    import signal

    for kind, most in (
        (resource.RLIMIT_DATA, memory_bytes),
        (resource.RLIMIT_FSIZE, 1 << 32),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        if sys.platform == "linux" or kind != resource.RLIMIT_DATA:
            resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))
    signal.setitimer(signal.ITIMER_REAL, seconds)
