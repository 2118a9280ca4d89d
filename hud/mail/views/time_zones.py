"""The names of time zones."""

from functools import cache
from zoneinfo import available_timezones

REGIONS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")


@cache
def _by_lower_case() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def common_zones() -> list[str]:
    return ["UTC", *sorted(name for name in _by_lower_case().values() if name.startswith(REGIONS))]


def zone_named(text: str) -> str:
    """In any case, and with spaces for underscores."""
    if name := _by_lower_case().get(text.strip().lower().replace(" ", "_")):
        return name
    raise ValueError(f"{text[:80]!r} is not a time zone. Write it like America/Chicago, or UTC.")
