"""Failures that Pegboard expects. Each one's message is fit to show without a traceback."""

from collections.abc import Sequence
from typing import Literal


class PegboardError(Exception):
    """Something went wrong, and the message says what."""


class ConfigError(PegboardError):
    """A flag, a config file or the installation needs mending. The command exits with status 2."""


class SettingError(ConfigError):
    """One key of the config is wrong."""

    def __init__(self, key: Sequence[str | int], message: str) -> None:
        super().__init__(message)
        self.key = tuple(key)


class ToolError(PegboardError):
    """A call failed. The model gets the message, so say how to mend the call."""


class StoreError(PegboardError):
    """A session could not be saved or opened. The turn stops rather than go on unsaved."""


FailureKind = Literal[
    "transient", "overflow", "thinking", "image", "quota", "auth", "model", "request"
]


class ProviderError(PegboardError):
    """A model request failed.

    `kind` decides what follows: `transient` is retried, no sooner than `retry_after` seconds;
    `overflow` compacts the history; `thinking` and `image` are sent again without those; `quota`
    goes to the fallback model, if there is one; `auth`, `model` and `request` end the turn.
    """

    def __init__(
        self,
        message: str,
        kind: FailureKind = "request",
        *,
        retry_after: float | None = None,
        overloaded: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.overloaded = overloaded
        """The server is there and too busy, so a `transient` failure is retried for minutes."""


def explain(error: BaseException) -> str:
    """Describe an error in place of its traceback."""
    if isinstance(error, PegboardError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
