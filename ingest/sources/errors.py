"""How a request can fail. The class says what to do next; the message is one line for a user."""

from datetime import datetime


class SourceError(Exception):
    """A request failed. Unless a subclass says otherwise, retrying gives the same result."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class MissingError(SourceError):
    """The resource does not exist, or is hidden from this token."""


class ExpiredError(MissingError):
    """The resource existed once, and has expired."""


class TemporaryError(SourceError):
    """The request failed, but may work on a retry."""


class PausedError(SourceError):
    """A rate limit was reached, and no request should be sent before `until`."""

    def __init__(self, message: str, until: datetime) -> None:
        super().__init__(message)
        self.until = until


class UnavailableError(SourceError):
    """The service cannot be used until the network or the token is fixed."""
