"""The errors that a caller can act on. Each door (MCP, CLI, Python) shows their text as it is."""


class HoldwaterError(Exception):
    """Base of every error that holdwater raises on purpose."""


class InputError(HoldwaterError, ValueError):
    """An argument cannot be used. Names the argument, the cause and the repair."""

    def __init__(self, argument: str, cause: str, repair: str = "") -> None:
        super().__init__(argument, cause, repair)
        self.argument, self.cause, self.repair = argument, cause, repair

    def __str__(self) -> str:
        return f"{self.argument}: {self.cause.rstrip('.')}. {self.repair}".strip()


class StoreError(HoldwaterError):
    """The audit store cannot be read or written. Nothing in it was changed."""


class ToolCrashError(HoldwaterError):
    """A tool failed for a reason that is not the caller's fault. The check did not run."""
