"""The jobs in which one owner's tests failed or flaked."""

from datetime import date
from typing import NamedTuple

from hud.ci.models import conditions
from hud.ci.queries.gpu_hours import gpu_seconds
from hud.ci.queries.selections import Selection
from hud.core.analysis.verdicts import Verdict
from hud.owners.queries import owner_matcher


class OwnedJob(NamedTuple):
    """A job in which an owner's tests failed or flaked."""

    day: date
    pull: int | None
    gpu_hours: float
    verdict: Verdict | None
    """That of the first such test that failed the job. None if all passed on a retry."""
    flaked: bool


def owned_jobs(selection: Selection) -> list[OwnedJob]:
    """Return the jobs in which tests of the selection's owner failed or flaked, unless infrastructure was at fault."""
    is_owned = owner_matcher(selection.repository, selection.owner)
    failures = selection.failures().filter(conditions.not_verifications("job__")).exclude(test=None)
    columns = "job_id", "test", "recovered", "judgement__verdict", "happened_at", "job__pull", "job__failed"
    jobs: dict[int, OwnedJob] = {}
    rows = failures.values_list(*columns, gpu_seconds("job__")).iterator()
    for job_id, test, recovered, verdict, at, pull, job_failed, seconds in rows:
        if verdict == Verdict.INFRA or not is_owned([test]):
            continue
        job = jobs.get(job_id) or OwnedJob(at.date(), pull, (seconds or 0) / 3600, None, False)
        blamed = Verdict(verdict or Verdict.UNKNOWN) if job_failed and not recovered else None
        flaked = recovered or verdict == Verdict.FLAKY
        jobs[job_id] = job._replace(verdict=job.verdict or blamed, flaked=job.flaked or flaked)
    return list(jobs.values())
