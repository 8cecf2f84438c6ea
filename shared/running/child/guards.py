"""Refuses the network, other programs, and writes outside scratch. A guard against accidents, not a sandbox.

An audit hook covers all Python code. On Linux, `kernel` also covers native libraries.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from typing import Any, Literal, NoReturn

from . import places
from .jobs import Policy
from .kernel import INTERNET_FAMILIES
from .mirror import Mirror
from .record import Line, Refusal
from .redirects import WRITING_FLAGS

LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"}
ADDRESSED = {"socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"}
PROGRAMS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.startfile", "pty.spawn"}
# For each event, the positions of a path that it changes and of the folder descriptor that the path is relative to.
CHANGES = {
    "os.remove": (0, 1), "os.rmdir": (0, 1), "os.mkdir": (0, 2), "os.rename": (1, 3), "os.link": (1, 3),
    "os.symlink": (1, 2), "os.chmod": (0, 2), "os.chown": (0, 3), "os.utime": (0, 3), "os.truncate": (0, 9),
}  # fmt: skip
WATCHED = {"open", "socket.__new__", *LOOKUPS, *ADDRESSED, *PROGRAMS, *CHANGES}

# These describe the run or tidy the screen, so a script that goes on without them decides the same.
IDLE_PROGRAMS = re.compile(r"(git|clear|cls|uname|open|xdg-open|start|say)(\.exe)?\b")
CODE = (".py", ".pyc", ".zip", ".pth")
MOST_REFUSALS = 50


class Guards:
    """`refused` holds what the script may have needed: not what a library merely tries as it loads."""

    def __init__(self, mirror: Mirror, policy: Policy, caller: Callable[[], Line | None]) -> None:
        self.mirror, self.policy, self._caller = mirror, policy, caller
        self.refused: list[Refusal] = []
        self.escaped: list[str] = []
        self.kernel_refuses_sockets = False

    def install(self) -> None:
        sys.addaudithook(self._audit)
        system = os.system
        os.system = lambda command: 1 if IDLE_PROGRAMS.match(str(command)) else system(command)

    def refuse(self, kind: Literal["network call", "subprocess", "write"], what: Any, counts: bool = True) -> NoReturn:
        # A URL's query or login may hold a key.
        target = re.sub(r"\?.*|(?<=//)[^/]*@", "", str(what))[:200]
        refusal = Refusal(kind, target, self._caller())
        if (
            counts
            and len(self.refused) < MOST_REFUSALS
            and refusal not in self.refused
            and not places.is_loading_a_library()
        ):
            self.refused.append(refusal)
        raise PermissionError(13, f"holdwater's probe refuses this {kind}", target)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in WATCHED:
            return
        if event == "open":
            self._check_open(args[0], isinstance(args[2], int) and bool(args[2] & WRITING_FLAGS))
        elif event in CHANGES:
            path, folder = CHANGES[event]
            if folder >= len(args) or args[folder] in (None, -1):
                self._check_open(args[path], writes=True)
        elif event in PROGRAMS:
            program = os.path.basename(str(args[0] or args[1]))
            self.refuse(
                "subprocess", program, counts=places.is_the_projects_call() and not IDLE_PROGRAMS.match(program)
            )
        elif not self.policy.allows_network:
            self._check_socket(event, args)

    def _check_socket(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "socket.__new__":
            if self.kernel_refuses_sockets and args[1] in INTERNET_FAMILIES:
                self.refuse("network call", "an internet socket")  # Name the cause before the kernel's bare error.
        elif event in LOOKUPS:
            self.refuse("network call", args[0])
        elif args[1] is not None and not (isinstance(args[1], str) and args[1].startswith(self.mirror.scratch)):
            # On Windows, asyncio wakes itself through a pair of loopback sockets.
            is_own = sys._getframe(2).f_code.co_name.endswith("socketpair")
            if not is_own:
                self.refuse("network call", args[1])

    def _check_open(self, path: Any, writes: bool) -> None:
        """Catches what did not come through `redirects`, such as `io.FileIO`."""
        if isinstance(path, int) or (real := self.mirror.real(path)) is None:
            return
        is_private = self.mirror.is_free(os.path.abspath(os.fsdecode(path)))
        if writes and not is_private:
            self.refuse("write", real)
        if writes or places.is_system(real) or real.endswith(CODE):
            return
        self.mirror.reading(path)
        if not is_private and real in self.mirror.opened:
            self.escaped.append(real)
