"""Types of command-line arguments."""

from argparse import ArgumentTypeError
from datetime import UTC, datetime

from hud.sync.services.repositories import parse_repository_name


def repository_argument(text: str) -> str:
    """Parse a repository's name or URL into `owner/repo`."""
    try:
        return parse_repository_name(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def past_time_argument(text: str) -> datetime:
    """Parse an ISO date or time that is not in the future. It is in UTC unless it names a zone."""
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date. Write it as YYYY-MM-DD.") from None
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    if time > datetime.now(UTC):
        raise ArgumentTypeError(f"{text} is in the future.")
    return time


def pull_number_argument(text: str) -> int:
    """Parse a pull request's number, with or without `#`."""
    digits = text.removeprefix("#")
    if not digits.isdecimal() or not 0 < int(digits) < 2**31:
        raise ArgumentTypeError(f"{text!r} is not the number of a pull request.")
    return int(digits)


def incident_number_argument(text: str) -> int:
    """Parse an incident's number, or the URL of its page."""
    digits = text.strip().partition("/incidents/")[2].rstrip("/") or text.strip().removeprefix("#")
    if not digits.isdecimal() or not 0 < int(digits) < 2**31:
        raise ArgumentTypeError(f"{text!r} is not the number of an incident.")
    return int(digits)


def port_argument(text: str) -> int:
    """Parse a TCP port."""
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port. Give a number up to 65535.")
    return int(text)
