"""Turns one commit's failed jobs into problems, each listed once however many jobs it hit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hud.ci.models import Failure, Job
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.verdicts import RANK
from hud.triage.queries.jobs import verdict_of


@dataclass(frozen=True)
class CommitProblem:
    """One failure of a commit, with every job that it hit.

    The verdict, reason and failure are those of the first job, which has the most serious verdict.
    """

    verdict: Verdict
    reason: str
    jobs: Sequence[Job]
    failure: Failure | None
    """None when nothing says why the job failed."""

    @property
    def fixed_in(self) -> str | None:
        """The SHA of the trunk commit that fixed it, if it came from a broken trunk."""
        stored_verdict = getattr(self.failure, "judgement", None)
        if stored_verdict and self.verdict == Verdict.BROKEN_TRUNK:
            sha: str | None = stored_verdict.evidence.get("fixed_in")
            return sha
        return None

    @property
    def identity(self) -> tuple[object, ...]:
        """The key that equal problems share: the test, the signature's digest and, if needed, the lane.

        A generic error names no cause, so in another lane it may be another problem.
        """
        failure = self.failure
        lane = self.jobs[0].lane_id
        if failure is None:
            return None, self.reason, lane
        return failure.test, failure.digest, lane if failure.generic and not failure.test else None


def commit_problems(jobs: Iterable[Job]) -> list[CommitProblem]:
    """Return the distinct problems of the failed jobs, the most serious first. The jobs come from `listed_jobs`."""
    per_job = [problem for job in jobs if job.failed for problem in _job_problems(job)]
    per_job.sort(key=lambda problem: RANK[problem.verdict])
    merged = []
    for same in group_by(per_job, lambda problem: problem.identity).values():
        distinct_jobs = list(dict.fromkeys(problem.jobs[0] for problem in same))
        merged.append(replace(same[0], jobs=distinct_jobs))
    return merged


def _job_problems(job: Job) -> list[CommitProblem]:
    """Return a problem for each of the job's failures, or a single one if no failure was found."""
    job_verdict = verdict_of(job)
    failures: Sequence[Failure | None] = list(job.failures.all()) or [None]
    stored_verdict = getattr(job, "judgement", None)
    # A person's verdict on a job covers all its failures, and a job that waits for a new verdict has no excuse.
    as_a_whole = stored_verdict is None or stored_verdict.overruled
    problems = []
    for failure in failures:
        verdict, reason = job_verdict if as_a_whole or failure is None else verdict_of(failure)
        problems.append(CommitProblem(verdict or Verdict.UNKNOWN, reason, [job], failure))
    return problems
