"""The verdicts, in the order in which a job takes them from its failures."""

from enum import StrEnum


class Verdict(StrEnum):
    NEW = "new"
    UNKNOWN = "unknown"
    BROKEN_TRUNK = "broken_trunk"
    FLAKY = "flaky"
    INFRA = "infra"
    UNSTABLE = "unstable"

    @property
    def blocks(self) -> bool:
        return self in (Verdict.NEW, Verdict.UNKNOWN)
