"""Finds the chain of jobs that a run waited for.

GitHub does not say which jobs a job needs, but it creates the job once they have ended.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

SLACK = timedelta(seconds=2)
"""How much later a job's end can be recorded than the creation of the next."""


class Timed(Protocol):
    """A job with a lane, a creation time and an end."""

    @property
    def lane_id(self) -> int: ...
    @property
    def created_at(self) -> datetime: ...
    @property
    def end(self) -> datetime: ...


T = TypeVar("T", bound=Timed)


def critical_path(jobs: Sequence[T]) -> list[T]:
    """Return the jobs that each waited for the one before, from the first to the one that ended last."""
    path: list[T] = []
    while jobs:
        last = max(jobs, key=lambda job: job.end)
        path.insert(0, last)
        jobs = [
            job
            for job in jobs
            if job.created_at < last.created_at and job.end <= last.created_at + SLACK and job.lane_id != last.lane_id
        ]
    return path
