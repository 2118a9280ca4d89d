"""A verdict with its reason and evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.facts import JobFacts

MAX_CITED_JOBS = 10


class Cause(StrEnum):
    """What a failure counts as in test states and incidents."""

    CHANGE = "change"
    REGRESSION = "regression"
    LONE = "lone"
    """Once on trunk, between passes, or in a burst of many tests. That is too little to call the test flaky."""
    FLAKE = "flake"
    OWN_FLAKE = "own_flake"
    """A flake on a pull request that edits the test or the CI's set-up, which says nothing about the test on trunk."""
    ROAMING = "roaming"
    """An error that hits a different test each time, so that it is no one test's flake."""
    HOST = "host"
    POOL = "pool"
    INFRA = "infra"
    UNEXPLAINED = "unexplained"


@dataclass(frozen=True)
class ExplainedVerdict:
    """A verdict, the sentence that explains it, and the jobs and commits that it cites."""

    verdict: Verdict
    reason: str
    cause: Cause = Cause.UNEXPLAINED
    jobs: Sequence[JobFacts] = ()
    commits: Sequence[str] = ()
    issue: int | None = None
    waiver: int | None = None
    fixed_in: str | None = None
    machine: str = ""
    good_job: JobFacts | None = None
    fixed_job: JobFacts | None = None
    """With `good_job`, the passes on either side of a trunk failure's streak."""
    like_job: JobFacts | None = None
    """A trunk job of the regression that a pull request inherited, or caused."""

    @property
    def evidence(self) -> dict[str, Any]:
        """The cited jobs, commits, issue, waiver and fix as JSON, without the empty entries."""
        evidence = {
            "jobs": list(dict.fromkeys(job.id for job in self.jobs))[:MAX_CITED_JOBS],
            "commits": list(dict.fromkeys(self.commits)),
            "issues": [self.issue] if self.issue else [],
            "waiver": self.waiver,
            "fixed_in": self.fixed_in,
        }
        return {name: value for name, value in evidence.items() if value}


NO_CAUSE_NAMED = ExplainedVerdict(
    Verdict.UNKNOWN, "The log names no cause, so this cannot be compared with other failures."
)


def nearest_first(jobs: Iterable[JobFacts], to: JobFacts) -> list[JobFacts]:
    """Sort jobs by how close in time they are to the job `to`."""
    return sorted(jobs, key=lambda job: (abs(job.at - to.at), job.id))
