"""Marks changed facts for the next round of triage."""

from collections.abc import Collection, Mapping

from django.dispatch import receiver

from hud.ci.models import Job
from hud.core import signals
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.triage.models import BacktestJob, Change, Waiver
from hud.triage.services import changes, corrections, quarantine, waivers
from ingest.parsers.waiver_issues import parse_waivers
from ingest.records.issues import IssueRecord
from ingest.scope import with_renamed_workflow


@receiver(signals.jobs_changed)
def on_jobs_changed(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Mark the jobs for triage."""
    changes.jobs_changed(repository, job_ids)


@receiver(signals.failures_replaced)
def on_failures_replaced(repository: Repository, job: Job, successors: corrections.Successors, **_: object) -> None:
    """Move people's decisions to the job's new failures."""
    corrections.follow_replaced_failures(repository, job, successors)


@receiver(signals.tests_renamed)
def on_tests_renamed(
    repository: Repository, renames: Mapping[str, str], file_ids: Collection[int], **_: object
) -> None:
    """Respell test ids in waivers and incidents."""
    corrections.follow_renamed_tests(repository, renames, file_ids)


@receiver(signals.workflow_renamed)
def on_workflow_renamed(repository: Repository, old: str, new: str, **_: object) -> None:
    """Give the workflow's new name to the local waivers of its lanes."""
    for waiver in Waiver.objects.filter(repository=repository, issue=None, job_name__istartswith=old):
        waiver.job_name = with_renamed_workflow(waiver.job_name, old, new)
        waiver.save(update_fields=["job_name"])


@receiver(signals.trunk_changed)
def on_trunk_changed(repository: Repository, branch: str, **_: object) -> None:
    """Mark the branch for triage."""
    changes.trunk_changed(repository, branch)


@receiver(signals.usage_stored)
def on_usage_stored(repository: Repository, job: Job, **_: object) -> None:
    """Mark the job to be judged again, now that it has a usage log."""
    changes.mark_for_triage(repository, Change.Kind.VERDICT, [job.id])


@receiver(signals.rules_changed)
def on_rules_changed(repository: Repository, **_: object) -> None:
    """Ask for every verdict to be recomputed."""
    changes.request_reanalysis(repository)
    BacktestJob.objects.filter(job__repository=repository).delete()


@receiver(signals.round_finished)
def on_round_finished(repository: Repository, **_: object) -> None:
    """End the waivers that have expired, or whose flake has stopped."""
    waivers.expire_waivers(repository)
    quarantine.end_stopped_waivers(repository)


@receiver(signals.issue_changed)
def on_issue_changed(repository: Repository, issue: IssueRecord, **_: object) -> None:
    """Queue a read of the issues if this one gives a waiver, or gave one."""
    if parse_waivers(issue) or Waiver.objects.filter(repository=repository, issue=issue.number).exists():
        queue.requeue([queue.new_work(repository, WorkKind.ISSUES, "", Priority.PULL)])
