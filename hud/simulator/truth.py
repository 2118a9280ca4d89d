"""What was planted in a world, so that tests can score the verdicts reached about it."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, slots=True)
class JobTruth:
    """Why a job failed, and the verdicts that would be fair."""

    causes: tuple[str, ...]
    verdicts: frozenset[str]
    tests: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class FlakeTruth:
    """A flaky test that was planted: on which GPU families, how often and when it fails."""

    test: str
    gpus: tuple[str, ...]
    rate: float
    error: str
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True, slots=True)
class RegressionTruth:
    """A regression that was planted: the tests that it breaks, and the SHAs of its culprit and its fix."""

    cause: str
    tests: tuple[str, ...]
    culprit: str
    fixed_by: str | None = None
    # The old and the new value, when the culprit changed the environment and not the code.
    environment_change: tuple[str, str] | None = None


@dataclass(slots=True)
class Truth:
    """Everything that was planted in one world. `jobs` is keyed by job id."""

    jobs: dict[int, JobTruth] = field(default_factory=dict)
    flakes: list[FlakeTruth] = field(default_factory=list)
    regressions: list[RegressionTruth] = field(default_factory=list)
    # Host name to the cause of its failures.
    bad_hosts: dict[str, str] = field(default_factory=dict)
    # Anything else worth finding, by the name of its story: job ids, PR numbers, test ids.
    landmarks: dict[str, list[int | str]] = field(default_factory=dict)

    def flaky_tests(self, gpu: str) -> set[str]:
        """Return the tests that were made flaky on a GPU family."""
        return {flake.test for flake in self.flakes if gpu in flake.gpus}

    def mark(self, story: str, *landmarks: int | str) -> None:
        """Record job ids, pull request numbers or names as landmarks of a story."""
        self.landmarks.setdefault(story, []).extend(landmarks)
