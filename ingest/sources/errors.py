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


class GitHubPausedError(PausedError):
    """GitHub's rate limit was reached, which holds for every request with this token."""


class WritesPausedError(PausedError):
    """GitHub takes no write before `until`. Reading goes on."""


class UnavailableError(SourceError):
    """The service cannot be used until the network or the token is fixed."""


class GitHubUnavailableError(UnavailableError):
    """GitHub is the service that cannot be used, so all work that needs it waits."""


class DiffTooLargeError(SourceError):
    """GitHub will not list the files of a change, whose diff it cannot generate."""
