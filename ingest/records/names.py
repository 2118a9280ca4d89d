"""What the names of jobs, runners and artifacts say."""

from dataclasses import dataclass
from enum import StrEnum


class JobRole(StrEnum):
    """What a job is for, judged by its name."""

    TEST = "test"
    BUILD = "build"
    LINT = "lint"
    IMAGE_PULL = "image_pull"
    OTHER = "other"


@dataclass(frozen=True)
class JobName:
    """A job's name, split into its lane, shard and flags."""

    prefix: str
    """The name without shard, runner label, owners and flags. With the workflow, config and mode, it is the lane."""
    role: JobRole
    config: str | None = None
    shard: int | None = None
    num_shards: int | None = None
    mode: str = ""
    """One of the conventions' `jobs.modes`, such as `mem_leak_check`, or empty."""
    unstable: bool | None = False
    """None when the name was cut before it could say."""
    owners: tuple[str, ...] = ()
    pool: str | None = None
    """The runner label, if the name contains all of it."""


@dataclass(frozen=True)
class Placement:
    """Where a job ran. What is unknown is None."""

    pool: str | None
    host: str | None
    gpu: str | None
    """The family that the job ran on. None for a build that only targets one."""
    gpu_count: int | None


class ArtifactKind(StrEnum):
    """What an artifact may contain, judged by its name."""

    REPORTS = "reports"
    USAGE = "usage"
    OTHER = "other"
    """Cannot contain a report or a usage log, so it is never downloaded."""


@dataclass(frozen=True)
class ArtifactName:
    """What an artifact's name says about its contents, and about the job that uploaded it."""

    kind: ArtifactKind
    s3_name: str
    """The name without `-runattemptN`."""
    attempt: int | None = None
    numbers: tuple[int, ...] = ()
    """Whatever in the name could be a job id."""
    config: str | None = None
    shard: int | None = None
    num_shards: int | None = None
