"""Types of command-line arguments."""

from argparse import ArgumentTypeError
from datetime import UTC, datetime

from hud.sync.services.repositories import parse_repository_name


def repository_argument(text: str) -> str:
    try:
        return parse_repository_name(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def past_time_argument(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date. Write it as YYYY-MM-DD.") from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if moment > datetime.now(UTC):
        raise ArgumentTypeError(f"{text} is in the future.")
    return moment


def pull_number_argument(text: str) -> int:
    digits = text.removeprefix("#")
    if not digits.isdecimal() or not 0 < int(digits) < 2**31:
        raise ArgumentTypeError(f"{text!r} is not the number of a pull request.")
    return int(digits)


def port_argument(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port. Give a number up to 65535.")
    return int(text)
