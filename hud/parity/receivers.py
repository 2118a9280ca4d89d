"""Queues a refresh of the comparisons whose jobs have changed, and follows linked issues."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.parity.services.comparisons import mark_days_stale
from hud.parity.services.linked_issues import issue_changed
from ingest.records.issues import IssueRecord


@receiver(signals.jobs_ingested)
def on_jobs_ingested(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Mark the days of new or changed jobs as stale."""
    mark_days_stale(repository, job_ids)


@receiver(signals.issue_changed)
def on_issue_changed(repository: Repository, issue: IssueRecord, **_: object) -> None:
    """Note that an issue has closed or reopened."""
    issue_changed(repository, issue)
