"""Reads settings from the environment. A malformed one stops start-up with its name and an example."""

import os
import re
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from hud.core.analysis.weeks import WEEKDAYS
from ingest.errors import UnreadableError
from ingest.limits import GB, KB, MB, Limits
from ingest.parsers.conventions import load_conventions

MAX_DAYS = 36_500
UNITS = {"": 1, "k": KB, "m": MB, "g": GB}
SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmg]?)(?:i?b)?", re.IGNORECASE)


def text(name: str, default: str = "") -> str:
    """Read a variable, stripped. One that is empty counts as not set."""
    return os.environ.get(name, "").strip() or default


def words(name: str) -> list[str]:
    """Read a list that is separated by commas or spaces."""
    return text(name).replace(",", " ").split()


def flag(name: str) -> bool:
    """Read a boolean, which is false by default."""
    value = text(name, "false").lower()
    if value not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to true or false.")
    return value in ("1", "true", "yes", "on")


def count(name: str, default: int, least: int = 0) -> int:
    """Read a whole number that is not below `least`."""
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < least:
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a whole number of {least} or more.")
    return int(value)


def choice(name: str, default: str, choices: Collection[str]) -> str:
    """Read one of the choices, in any case."""
    value = text(name, default).lower()
    if value not in choices:
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to one of {', '.join(choices)}.")
    return value


def weekday(name: str) -> int:
    """Read the name of a day of the week. Return its number, which is 0 for Monday, the default."""
    names = [day.lower() for day in WEEKDAYS]
    return names.index(choice(name, names[0], names))


def days(name: str, default: int) -> int | None:
    """Read a retention period in days; `None` means forever.

    0 is refused, since some would mean forever by it and others the opposite.
    """
    value = text(name, str(default)).lower()
    if value != "forever" and not (value.isdecimal() and 0 < int(value) <= MAX_DAYS):
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a number of days from 1 to {MAX_DAYS}, or forever.")
    return None if value == "forever" else int(value)


def size(name: str, default: int) -> int:
    """Read a size in bytes, such as `500MB`."""
    value = text(name, str(default))
    match = SIZE.fullmatch(value)
    if not match:
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a size such as 500MB or 2GB.")
    return int(float(match[1]) * UNITS[match[2].lower()])


def url(name: str, schemes: Collection[str], example: str, default: str = "") -> str:
    """Read a URL with one of these schemes, without its final slash.

    The error leaves the value out, since a URL can contain a password.
    """
    value = text(name, default)
    try:
        parts = urlsplit(value)
        # Reading the port is what checks it.
        valid = parts.scheme in schemes and bool(parts.hostname or parts.path.startswith("/")) and parts.port != 0
    except ValueError:
        valid = False
    if value and not valid:
        raise ImproperlyConfigured(f"{name} is not a valid address. Write it like {example}.")
    return value.rstrip("/")


def database(data_dir: Path) -> dict[str, Any]:
    """Return Django's database settings from DATABASE_URL, by default for SQLite in the data folder."""
    database_url = text("DATABASE_URL")
    if database_url.startswith("sqlite:"):
        return _sqlite(environ.Env.db_url_config(database_url)["NAME"])
    if not database_url:
        return _sqlite(str(data_dir / "hud.sqlite3"))
    url("DATABASE_URL", ("postgres", "postgresql"), "postgres://USER:PASSWORD@HOST:5432/NAME")
    config: dict[str, Any] = environ.Env.db_url_config(database_url)
    config.setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
    return {**config, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}


def _sqlite(name: str) -> dict[str, Any]:
    pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
    # One round of triage alone uses more statements than the 128 that Python keeps prepared by default.
    options = {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": pragmas, "cached_statements": 1024}
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": name, "OPTIONS": options, "CONN_MAX_AGE": None}


def storage(address: str) -> dict[str, Any]:
    """Return Django's storage settings for an `s3://` URL, or without one for the data folder.

    boto3 finds the credentials and the region by itself, in the AWS_ variables among other places.
    """
    if not address:
        return {"BACKEND": "django.core.files.storage.FileSystemStorage"}
    parts = urlsplit(address)
    if not re.fullmatch(r"[\w.-]+", parts.netloc) or parts.query:
        raise ImproperlyConfigured(
            "HUD_STORAGE_URL takes only a bucket and a prefix, like s3://BUCKET/PREFIX. "
            "Give the rest as AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    endpoint = url("AWS_ENDPOINT_URL", ("http", "https"), "https://HOST:9000") or None
    options = {"bucket_name": parts.netloc, "location": parts.path.strip("/"), "endpoint_url": endpoint}
    return {"BACKEND": "hud.core.services.s3_storage.BucketStorage", "OPTIONS": options}


def limits() -> Limits:
    """Read each limit on input from its `HUD_MAX_*` variable."""

    def read(name: str, default: Any) -> int:
        variable = f"HUD_MAX_{name.upper()}"
        return size(variable, default) if name.endswith("_bytes") else count(variable, default)

    return Limits(**{field.name: read(field.name, field.default) for field in fields(Limits)})


def conventions_file() -> Path | None:
    """Return the path in HUD_CONVENTIONS, if any, after checking that the file loads."""
    name = text("HUD_CONVENTIONS")
    if not name:
        return None
    path = Path(name).expanduser().absolute()
    try:
        load_conventions(path)
    except (UnreadableError, OSError) as error:
        raise ImproperlyConfigured(f"HUD_CONVENTIONS cannot be used: {error}") from error
    return path
