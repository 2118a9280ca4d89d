"""Moves what a comment waits for to the front of the queue, ahead of any backfill."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from hud.bot.queries.pull_report import PullReport
from hud.core.models import Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.triage.services.pacing import prioritize_round
from hud.triage.services.verdict_groups import jobs_to_judge_first

LEASED_WORK_WAIT = timedelta(seconds=0.5)
ROUND_WAIT = timedelta(seconds=10)
"""A new verdict ends the wait at once."""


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
        return _prioritize_verdicts(report, work) if report.unjudged else None
    return timedelta() if inputs.exclude(leased_until__gte=now).exists() else LEASED_WORK_WAIT


def _prioritize_verdicts(report: PullReport, work: QuerySet[Work]) -> timedelta | None:
    """Have the report's jobs judged by themselves or, if they need the round, prioritize that. Return the wait."""
    repository = report.repository
    sha = report.pull.head_sha
    if jobs_to_judge_first(repository, Q(sha=sha)):
        # At the priority of comments, where the newest goes first: a storm's pull requests then hold up no other.
        queue.enqueue([queue.new_work(repository, WorkKind.AWAITED_VERDICTS, sha, Priority.BOT, needs_github=False)])
        return LEASED_WORK_WAIT
    if not work.filter(kind__in=(WorkKind.TRIAGE, WorkKind.HOSTS, WorkKind.VERDICTS)).exists():
        return None
    prioritize_round(repository)
    return ROUND_WAIT
