"""The chain of jobs that a run waited for. GitHub does not say what a job needs, but creates it once that has ended."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

SLACK = timedelta(seconds=2)
"""By which a job's end can be recorded later than the creation of the next."""


class Timed(Protocol):
    @property
    def lane_id(self) -> int: ...
    @property
    def created_at(self) -> datetime: ...
    @property
    def end(self) -> datetime: ...


T = TypeVar("T", bound=Timed)


def critical_path(jobs: Sequence[T]) -> list[T]:
    """From the first job to the one that ended last."""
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
