"""Why a job failed, and what it ran on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum


class FailureKind(StrEnum):
    """What a failure looks like. Whose fault it is, is the verdict's business."""

    TEST = "test"
    CRASH = "crash"
    TIMEOUT = "timeout"
    BUILD = "build"
    LINT = "lint"
    IMPORT = "import"
    DEPENDENCY = "dependency"
    GPU_FAULT = "gpu_fault"
    OUT_OF_MEMORY = "out_of_memory"
    RUNNER = "runner"
    NETWORK = "network"
    REGISTRY = "registry"
    DISK = "disk"
    SLOW_STEP = "slow_step"
    CANCELLED = "cancelled"
    OTHER = "other"


@dataclass(frozen=True)
class Failure:
    """One thing that went wrong in a job: a test, a crash or a step."""

    text: str
    kind: FailureKind
    signature: str
    """The error with its noise masked. It leaves out the test's name, so one fault in many tests has one signature."""
    test: str | None = None
    line: int | None = None
    """1-based. None when the evidence is not in the log."""
    excerpt: tuple[int, int] | None = None
    excerpt_text: str = ""
    error: str = ""
    """The exception or fault behind `text`, unmasked, where `text` only names the test."""
    generic: bool = False
    """It names no cause, like a bare exit code, so an equal signature elsewhere proves nothing."""
    rule: str = ""
    reproduce: str = ""
    target: str = ""
    """The ctest test, Bazel target or Go package that ran the test."""
    unlisted: int = 0
    """Set when this stands for tests that their runner counted as failed, but that the log does not name."""


@dataclass(frozen=True)
class Environment:
    """What a job ran on, as far as its log says."""

    image: str | None = None
    rocm: str | None = None
    driver: str | None = None
    gfx: str | None = None
    gpu_uuids: tuple[str, ...] = ()
    merged_onto: str | None = None
    """The target-branch commit, when the job checked out GitHub's test merge instead of the PR's head."""
    hostname: str | None = None
    node: str | None = None
    """The Kubernetes node, where the job prints it."""


@dataclass(frozen=True)
class Explanation:
    """Everything that was read from a job's log."""

    failures: Sequence[Failure] = ()
    """Most useful first."""
    flaky: Sequence[Failure] = ()
    """Tests that failed and then passed."""
    environment: Environment = field(default_factory=Environment)
    stopped_early: bool = False
    """The test runner gave up after a failure, so later tests did not run."""
    note: str = ""
    """Why nothing was found, or what could not be read."""
