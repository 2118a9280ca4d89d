"""Decides whether a host has passed its burn-in."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hud.core.analysis.formatting import count_text

WHOLE_JOB = ""
"""Stands for the test in a burn-in that names none, as after failures in set-up."""


@dataclass(frozen=True)
class BurnInJob:
    """A job that finished on a host under burn-in."""

    id: int
    finished_at: datetime
    failed: bool
    """Also if one of the named tests needed a retry."""
    passed_tests: Collection[str]


@dataclass(frozen=True)
class BurnInProgress:
    """Each test's passes since the last failed job."""

    passes: Mapping[str, int]
    needed: int
    failed_job_ids: Sequence[int]
    passed_at: datetime | None

    @property
    def rounds(self) -> int:
        """The passes of the test that has the fewest, up to those needed."""
        return min(self.needed, *self.passes.values())

    @property
    def text(self) -> str:
        """The progress as a sentence."""
        subject = "" if WHOLE_JOB in self.passes else f" of {count_text(len(self.passes), 'test')}"
        failures = f", after {count_text(len(self.failed_job_ids), 'failed job')}" if self.failed_job_ids else ""
        if self.passed_at:
            return f"Burn-in passed: {count_text(self.needed, 'clean run')}{subject}{failures}."
        return f"Burn-in: {self.rounds} of {count_text(self.needed, 'clean run')}{subject}{failures}."


def judge_burn_in(tests: Sequence[str], needed: int, jobs: Iterable[BurnInJob]) -> BurnInProgress:
    """Count each test's passes. Any failed job starts all counts again, since a bad GPU can fail any test."""
    passes = dict.fromkeys(tests or [WHOLE_JOB], 0)
    failed_job_ids = []
    passed_at = None
    for job in sorted(jobs, key=lambda job: (job.finished_at, job.id)):
        if job.failed:
            passes = dict.fromkeys(passes, 0)
            failed_job_ids.append(job.id)
            passed_at = None
            continue
        for test in passes:
            passes[test] += test == WHOLE_JOB or test in job.passed_tests
        if not passed_at and min(passes.values()) >= needed:
            passed_at = job.finished_at
    return BurnInProgress(passes, needed, failed_job_ids, passed_at)
