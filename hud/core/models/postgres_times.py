"""Parses PostgreSQL's timestamps about ten times as fast as Django's loader, which uses a regular expression.

That is most of the cost of reading many rows, as the pages in `benchmarks/scale.py` do.
"""

from datetime import UTC, datetime

from psycopg.abc import Buffer
from psycopg.adapt import Loader


class TimeLoader(Loader):
    """psycopg's loader for `timestamptz` columns."""

    timezone = UTC
    """Django looks for it, and has set the connection to it."""

    def load(self, data: Buffer) -> datetime:
        """Parse one timestamp in ISO format."""
        return datetime.fromisoformat(str(data, "ascii"))
