"""Deletes logs and test results past their retention period, in batches so small that nothing else waits."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from hud.ci.models import Job, JobLog, Pack, Report, SkipReason
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.throttle import delete_old_attempts
from hud.parity.models import ParityComparison
from hud.triage.analysis.facts import start_of_day

LOGS_PER_BATCH = 50
PACKS_PER_BATCH = 500
IDS_PER_BATCH = 1000
TIME_SLICE_SECONDS = 2
PAUSE = timedelta(seconds=2)
INACTIVE_AFTER = timedelta(days=30)


@dataclass(frozen=True)
class PruneCounts:
    """How many logs were deleted, and how many reports lost their packed results."""

    logs: int = 0
    reports: int = 0


def retention_cutoff(days: int) -> datetime:
    """Return the midnight before which data is older than this many days.

    Whole days are deleted together, since a day's counts are recomputed from all of its packs.
    """
    return start_of_day(timezone.now() - timedelta(days=days))


def old_logs(repository: Repository) -> QuerySet[JobLog]:
    """Return the stored logs that are older than `HUD_KEEP_LOGS_DAYS`."""
    days = settings.HUD_KEEP_LOGS_DAYS
    if days is None:
        return JobLog.objects.none()
    stored = JobLog.objects.filter(job__repository=repository).exclude(stored_as="")
    return stored.filter(job__created_at__lt=retention_cutoff(days))


def old_reports(repository: Repository) -> QuerySet[Report]:
    """Return the reports that are older than `HUD_KEEP_RESULTS_DAYS` and still have their packs."""
    days = settings.HUD_KEEP_RESULTS_DAYS
    if days is None:
        return Report.objects.none()
    old = Q(job__created_at__lt=retention_cutoff(days)) | Q(job=None, run__created_at__lt=retention_cutoff(days))
    return Report.objects.filter(old, Exists(Pack.objects.filter(report=OuterRef("pk"))), run__repository=repository)


def prune_in_batches(repository: Repository) -> Iterator[PruneCounts]:
    """Delete old logs, then old packs, and yield what each batch deleted. The caller may stop after any batch."""
    while logs := list(old_logs(repository).values_list("pk", "stored_as")[:IDS_PER_BATCH]):
        for start in range(0, len(logs), LOGS_PER_BATCH):
            batch = dict(logs[start : start + LOGS_PER_BATCH])
            # The files go first, so that none is left with no row to name it.
            for name in batch.values():
                default_storage.delete(name)
            JobLog.objects.filter(pk__in=batch).update(stored_as="", chunks=[])
            yield PruneCounts(logs=len(batch))
    while reports := list(old_reports(repository).order_by("pk").values_list("pk", flat=True)[:IDS_PER_BATCH]):
        for report in reports:
            while packs := list(Pack.objects.filter(report_id=report).values_list("pk", flat=True)[:PACKS_PER_BATCH]):
                Pack.objects.filter(pk__in=packs).delete()
            yield PruneCounts(reports=1)
    if settings.HUD_KEEP_RESULTS_DAYS is not None:
        last_day = retention_cutoff(settings.HUD_KEEP_RESULTS_DAYS).date()
        SkipReason.objects.filter(repository=repository, last_seen__lt=last_day).delete()
        old = ParityComparison.objects.filter(repository=repository, day__lt=last_day, details__isnull=False)
        old.update(details=None)


def request_pruning() -> None:
    """Queue pruning for each active repository that has something to delete."""
    work = [
        queue.new_work(repository, WorkKind.PRUNE, "", Priority.REVIEW, needs_github=False)
        for repository in Repository.objects.all()
        if _is_growing(repository) and (old_logs(repository).exists() or old_reports(repository).exists())
    ]
    for item in work:
        queue.requeue([item])


def _is_growing(repository: Repository) -> bool:
    """Return whether the repository has a recent job.

    A history that ended long ago was synced to be read, and would otherwise be gone within the hour.
    """
    return Job.objects.filter(repository=repository, created_at__gte=timezone.now() - INACTIVE_AFTER).exists()


def prune(work: Work) -> None:
    """Delete old data for one time slice, and postpone the work if more may be left."""
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    for _ in prune_in_batches(work.repository):
        if time.monotonic() > deadline:
            queue.postpone(work, PAUSE)
            return


def delete_expired_sessions_and_attempts() -> None:
    """Delete the expired sign-in sessions, and the throttle's old counts."""
    Session.objects.filter(expire_date__lt=timezone.now()).delete()
    delete_old_attempts()
