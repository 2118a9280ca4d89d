"""The route that overrules a verdict, and takes that back."""

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from hud.ci.models import Failure, Job
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.triage.queries.jobs import verdict_of
from hud.triage.services.overrules import overrule_verdict, restore_verdict
from hud.ui.api.base import get_row_or_404
from hud.ui.api.changes import TRIAGE, Body, requested_change

router = Router(tags=["verdicts"], auth=TRIAGE)


class Subject(Body):
    test: str | None = Field(None, description="Names one failure, in place of the whole job.")
    signature: str | None = Field(None, description="Names a failure that has no test.")

    def within(self, repository: Repository, job_id: int) -> Job | Failure:
        """Return the failure that is named, or else the job. Raise ValueError if the job has no such failure."""
        job = get_row_or_404(Job, repository, job_id)
        if not (self.test or self.signature):
            return job
        for failure in job.failures.all():
            if failure.test == self.test and self.signature in (None, failure.signature):
                return failure
        raise ValueError("The job has no such failure.")


class NewOverrule(Subject):
    verdict: Verdict
    reason: str


class JobVerdictItem(Schema):
    job: int
    verdict: Verdict | None
    reason: str


def _job_verdict(job_id: int) -> dict[str, object]:
    verdict, reason = verdict_of(Job.objects.get(pk=job_id))
    return {"job": job_id, "verdict": verdict, "reason": reason}


@router.put("/{owner}/{repo}/jobs/{job_id}/overrule", response=JobVerdictItem)
def put_overrule(request: HttpRequest, owner: str, repo: str, job_id: int, body: NewOverrule) -> object:
    """Replace the verdict on a job, or on one of its failures. Answers with the job's verdict."""
    with requested_change(request) as (repository, actor):
        overrule_verdict(body.within(repository, job_id), body.verdict, body.reason, actor)
    return _job_verdict(job_id)


@router.delete("/{owner}/{repo}/jobs/{job_id}/overrule", response=JobVerdictItem)
def delete_overrule(request: HttpRequest, owner: str, repo: str, job_id: int, query: Query[Subject]) -> object:
    """Give a verdict back to the rules. It is `unknown` until a worker has judged it again."""
    with requested_change(request) as (repository, actor):
        restore_verdict(query.within(repository, job_id), actor)
    return _job_verdict(job_id)
