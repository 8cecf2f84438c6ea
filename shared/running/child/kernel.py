"""What the kernel can enforce on native code too: limits on resources and, on Linux, on writes and sockets."""

from __future__ import annotations

import importlib.util
import os
import struct
import sys
from collections.abc import Callable

INTERNET_FAMILIES = (2, 10)
LANDLOCK_CREATE, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT = 444, 445, 446
LANDLOCK_WRITE_FILE, LANDLOCK_CHANGE_TREE, LANDLOCK_REFER, LANDLOCK_TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38
# By machine: its audit architecture, and the number of the socket system call.
SOCKET_CALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
DEVICES = ("/dev/null", "/dev/zero", "/dev/tty", "/dev/urandom", "/dev/dri")


def confine(scratch: str, allows_network: bool) -> tuple[bool, bool]:
    """For one run: the server stays free to remove the scratch folder. Gives whether writes, and sockets, are held."""
    if sys.platform != "linux" or not importlib.util.find_spec("_ctypes"):
        return False, False
    import ctypes

    libc = ctypes.CDLL(None)

    def call(function: Callable[..., int], *args: int | bytes) -> int:
        return int(function(*(each if isinstance(each, bytes) else ctypes.c_long(each) for each in args)))

    if call(libc.prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0:
        return False, False
    holds_writes = _confine_writes(scratch, lambda *args: call(libc.syscall, *args))
    if allows_network or not (program := _no_internet_sockets()):
        return holds_writes, False
    code = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    return holds_writes, call(libc.prctl, PR_SET_SECCOMP, 2, described, 0, 0) == 0


def _confine_writes(scratch: str, syscall: Callable[..., int]) -> bool:
    version = syscall(LANDLOCK_CREATE, 0, 0, 1)
    if version < 2:  # The first version forbids every move between folders.
        return False
    writing = LANDLOCK_WRITE_FILE | (LANDLOCK_TRUNCATE if version > 2 else 0)
    everything = writing | LANDLOCK_CHANGE_TREE | LANDLOCK_REFER
    rules = syscall(LANDLOCK_CREATE, struct.pack("Q", everything), 8, 0)
    devices = [*DEVICES, *(f"/dev/{name}" for name in os.listdir("/dev") if name.startswith("nvidia"))]
    for path in filter(os.path.exists, (scratch, *devices)):
        descriptor = os.open(path, os.O_PATH)
        syscall(
            LANDLOCK_ADD_RULE, rules, 1, struct.pack("=Qi", everything if path == scratch else writing, descriptor), 0
        )
        os.close(descriptor)
    is_held = syscall(LANDLOCK_RESTRICT, rules, 0) == 0
    os.close(rules)
    return is_held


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


def limit_resources(memory_bytes: int) -> None:
    """For one run."""
    if sys.platform == "win32":
        return
    import resource

    for kind, most in (
        (resource.RLIMIT_DATA, memory_bytes),
        (resource.RLIMIT_FSIZE, 1 << 32),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        if sys.platform == "linux" or kind != resource.RLIMIT_DATA:
            resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))
