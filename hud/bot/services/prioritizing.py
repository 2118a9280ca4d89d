"""Moves what a comment waits for to the front of the queue, ahead of any backfill."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from hud.bot.queries.pull_report import PullReport
from hud.core.models import Work
from hud.core.models.work import Priority, WorkKind
from hud.triage.services.changes import TRIAGE_KEY

LEASED_WORK_WAIT = timedelta(seconds=0.5)


def prioritize_inputs(report: PullReport) -> timedelta | None:
    """Raise the priority of the work that the report waits for, and return how long to hold the comment back.

    Return None if there is no such work. No wait is needed for work that no worker has leased yet, since it now runs
    before the comment.
    """
    results = report.results
    now = timezone.now()
    work = Work.objects.filter(repository=report.repository, set_aside=False, error="", due_at__lte=now)
    # Only a cancelled job's annotations show whether it ran out of time.
    suspect = [job for job in results.jobs if job.failed or job.conclusion == "cancelled"]
    unlisted = [str(run.id) for run in results.newest_runs if run.listed_version != run.version]
    inputs = work.filter(
        Q(kind=WorkKind.JOBS, key__in=unlisted)
        | Q(kind=WorkKind.PULL, key=str(report.pull.number))
        | Q(kind__in=(WorkKind.LOG, WorkKind.ARTIFACT), job__in=suspect)
        | Q(kind=WorkKind.ARTIFACTS, key__in={str(job.run_id) for job in report.unjudged})
    )
    if not inputs.update(priority=Priority.AWAITED_EVIDENCE):
        inputs = work.filter(kind=WorkKind.TRIAGE, key=TRIAGE_KEY)
        if not report.unjudged or not inputs.update(priority=Priority.AWAITED_TRIAGE):
            return None
    return timedelta() if inputs.exclude(leased_until__gte=now).exists() else LEASED_WORK_WAIT
