"""The verdicts, in the order in which a job takes them from its failures."""

from enum import StrEnum


class Verdict(StrEnum):
    """What a failure is attributed to."""

    NEW = "new"
    UNKNOWN = "unknown"
    BROKEN_TRUNK = "broken_trunk"
    FLAKY = "flaky"
    INFRA = "infra"
    UNSTABLE = "unstable"

    @property
    def blocks(self) -> bool:
        """Whether a failure with this verdict should hold up its pull request."""
        return self in (Verdict.NEW, Verdict.UNKNOWN)
