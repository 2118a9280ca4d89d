"""Reads PostgreSQL's times. Django's loader uses a regular expression, which is most of the cost of many rows."""

from datetime import UTC, datetime

from psycopg.abc import Buffer
from psycopg.adapt import Loader


class TimeLoader(Loader):
    timezone = UTC
    """Django looks for it, and has set the connection to it."""

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))
