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
    """Once on trunk, between passes: a rare flake, or a regression that was mended at once."""
    FLAKE = "flake"
    ROAMING = "roaming"
    """An error that strikes a different test each time, so that it is no one test's flake."""
    HOST = "host"
    POOL = "pool"
    INFRA = "infra"
    UNEXPLAINED = "unexplained"


@dataclass(frozen=True)
class ExplainedVerdict:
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
        found = {
            "jobs": list(dict.fromkeys(job.id for job in self.jobs))[:MAX_CITED_JOBS],
            "commits": list(dict.fromkeys(self.commits)),
            "issues": [self.issue] if self.issue else [],
            "waiver": self.waiver,
            "fixed_in": self.fixed_in,
        }
        return {name: value for name, value in found.items() if value}


def nearest_first(jobs: Iterable[JobFacts], to: JobFacts) -> list[JobFacts]:
    return sorted(jobs, key=lambda job: (abs(job.at - to.at), job.id))
