"""Turns one commit's failed jobs into problems, each listed once however many jobs it hit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hud.ci.models import Failure, Job
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.verdicts import RANK
from hud.triage.queries.jobs import verdict_of


@dataclass(frozen=True)
class CommitProblem:
    """The verdict, reason and failure are those of the first job, which has the most serious verdict."""

    verdict: Verdict
    reason: str
    jobs: Sequence[Job]
    failure: Failure | None
    """None when nothing says why the job failed."""

    @property
    def fixed_in(self) -> str | None:
        judgement = getattr(self.failure, "judgement", None)
        return judgement.evidence.get("fixed_in") if judgement and self.verdict == Verdict.BROKEN_TRUNK else None

    @property
    def identity(self) -> tuple[object, ...]:
        """A generic error names no cause, so in another lane it may be another problem."""
        failure = self.failure
        lane = self.jobs[0].lane_id
        if failure is None:
            return None, self.reason, lane
        return failure.test, failure.digest, lane if failure.generic and not failure.test else None


def commit_problems(jobs: Iterable[Job]) -> list[CommitProblem]:
    """The most serious first. The jobs come from `listed_jobs`."""
    found = [problem for job in jobs if job.failed for problem in _of_job(job)]
    found.sort(key=lambda problem: RANK[problem.verdict])
    return [
        CommitProblem(
            same[0].verdict, same[0].reason, list(dict.fromkeys(item.jobs[0] for item in same)), same[0].failure
        )
        for same in group_by(found, lambda problem: problem.identity).values()
    ]


def _of_job(job: Job) -> list[CommitProblem]:
    verdict, reason = verdict_of(job)
    failures: Sequence[Failure | None] = list(job.failures.all()) or [None]
    judgement = getattr(job, "judgement", None)
    # A person's verdict on a job covers all its failures, and a job that waits to be judged again has no excuse.
    as_a_whole = judgement is None or judgement.overruled
    problems = []
    for failure in failures:
        own, why = (verdict, reason) if as_a_whole or failure is None else verdict_of(failure)
        problems.append(CommitProblem(own or Verdict.UNKNOWN, why, [job], failure))
    return problems
