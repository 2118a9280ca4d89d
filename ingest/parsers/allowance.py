"""Counts the files and bytes of a zip or a folder against the limits."""

from ingest.errors import LimitError
from ingest.limits import GB, Limits, size_text

ANY_EXPANSION_BYTES = GB


class SizeBudget:
    """What is left of the limits for one artifact, nested zips included."""

    def __init__(self, name: str, limits: Limits) -> None:
        self._name = name
        self._limits = limits
        self._members = 0
        self._bytes = 0
        self.packed_bytes = 0

    def expect(self, members: int = 0, size: int = 0) -> None:
        """Raise LimitError if this much more would not fit."""
        if self._members + members > self._limits.artifact_members:
            raise LimitError(f"{self._name} has more files than the limit of {self._limits.artifact_members:,}")
        limit = self._limits.artifact_unpacked_bytes
        if self._bytes + size > limit:
            raise LimitError(f"{self._name} unpacks to more than the limit of {size_text(limit)}")

    def spend(self, members: int = 0, size: int = 0) -> None:
        """Count files and bytes as read, or raise LimitError if they do not fit."""
        self.expect(members, size)
        self.expect_to_read(size)
        self._members += members
        self._bytes += size

    def expect_to_read(self, size: int) -> None:
        """Raise LimitError if reading this much more would unpack the artifact to too many times its size.

        A zip bomb just under the size limit would be read for minutes. A file that is never read may pack as it likes.
        """
        times = self._limits.artifact_expansion
        if self._bytes + size > max(ANY_EXPANSION_BYTES, times * self.packed_bytes):
            raise LimitError(f"{self._name} unpacks to more than the limit of {times:,} times its size")
