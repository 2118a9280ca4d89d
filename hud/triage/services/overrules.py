"""People's verdicts, which take effect at once and outlast reanalysis. Refusals raise ValueError."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.core.analysis.verdicts import Verdict
from hud.triage.models import Activity, BacktestJob, Change, FailureVerdict, JobVerdict, Overrule
from hud.triage.queries.jobs import verdict_of
from hud.triage.services.changes import mark_for_triage
from hud.triage.services.incident_actions import clean_single_line, record_activity
from hud.triage.services.job_verdicts import overruled_fields, update_job_verdicts

MAX_REASON_LENGTH = 300


@transaction.atomic
def overrule_verdict(subject: Job | Failure, verdict: str, reason: str, actor: str) -> Overrule:
    """Replace the verdict on a whole job, or on one failure, with a person's.

    When a failure is overruled, its job takes its verdict from its failures as usual.
    """
    job = _job_of(subject)
    if not job.failed or (isinstance(subject, Failure) and subject.recovered):
        raise ValueError("Only a failure that failed its job has a verdict to overrule.")
    if verdict not in list(Verdict):
        raise ValueError(f"The verdict must be one of {', '.join(Verdict)}.")
    reason = clean_single_line(reason, "reason", MAX_REASON_LENGTH)
    earlier = _overrules(subject).first()
    our_verdict: str | None
    if earlier:
        our_verdict = earlier.our_verdict
        our_reason = earlier.our_reason
    else:
        our_verdict, our_reason = verdict_of(type(subject).objects.get(pk=subject.pk))
    _overrules(subject).delete()
    decision = Overrule.objects.create(
        repository_id=job.repository_id,
        job=job,
        **({"test": subject.test, "digest": subject.digest} if isinstance(subject, Failure) else {}),
        verdict=verdict,
        reason=reason,
        our_verdict=our_verdict or Verdict.UNKNOWN,
        our_reason=our_reason,
        actor=actor,
        created_at=timezone.now(),
    )
    _apply(subject, overruled_fields(decision))
    text = f"changed the verdict on {_name(subject)} from {decision.our_verdict} to {verdict}: {reason}"
    record_activity(
        job.repository_id, actor, Activity.Action.OVERRULE, text, job=job, incident_id=_incident_id(subject)
    )
    return decision


@transaction.atomic
def restore_verdict(subject: Job | Failure, actor: str) -> None:
    """Take an overrule back. The verdict is unknown until the next triage round recomputes it."""
    job = _job_of(subject)
    deleted, _ = _overrules(subject).delete()
    if not deleted:
        raise ValueError("This verdict was not overruled.")
    _apply(subject, {"verdict": Verdict.UNKNOWN, "reason": "The verdict is being recomputed.", "overruled": False})
    text = f"gave the verdict on {_name(subject)} back to the rules"
    record_activity(job.repository_id, actor, Activity.Action.RESTORE, text, job=job, incident_id=_incident_id(subject))


def _apply(subject: Job | Failure, fields: dict[str, object]) -> None:
    """Write the verdict's fields now, and mark the job for triage."""
    job = _job_of(subject)
    if isinstance(subject, Failure):
        defaults = {**fields, "checksum": None}
        FailureVerdict.objects.update_or_create(failure=subject, repository_id=job.repository_id, defaults=defaults)
        update_job_verdicts(job.repository, [job.id])
    else:
        JobVerdict.objects.update_or_create(job=job, defaults=fields)
    BacktestJob.objects.filter(job=job).delete()
    mark_for_triage(job.repository, Change.Kind.VERDICT, [job.id])


def _job_of(subject: Job | Failure) -> Job:
    return subject if isinstance(subject, Job) else subject.job


def _overrules(subject: Job | Failure) -> QuerySet[Overrule]:
    """Return the stored overrules of exactly this job or failure."""
    if isinstance(subject, Job):
        return Overrule.objects.filter(job=subject, digest="")
    of_job = Overrule.objects.filter(job_id=subject.job_id).exclude(digest="")
    return of_job.filter(test=subject.test) if subject.test else of_job.filter(test=None, digest=subject.digest)


def _name(subject: Job | Failure) -> str:
    """Name the job or failure for the activity log."""
    return f"job {subject.id}" if isinstance(subject, Job) else f"{subject.test or 'a failure'} in job {subject.job_id}"


def _incident_id(subject: Job | Failure) -> int | None:
    if isinstance(subject, Job):
        return None
    return FailureVerdict.objects.filter(failure=subject).values_list("incident_id", flat=True).first()
