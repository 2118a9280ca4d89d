"""Queues the bot's work when pull requests, their jobs or their comments change."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.bot.models import BotSettings
from hud.bot.services import incident_issues, scheduling
from hud.core import signals
from hud.core.models import Repository
from ingest.parsers.github_responses import Json
from ingest.scope import with_renamed_workflow


@receiver(signals.repository_polled)
def on_repository_polled(repository: Repository, **_: object) -> None:
    """Queue the bot's own poll."""
    scheduling.repository_polled(repository)


@receiver(signals.runs_changed)
def on_runs_changed(repository: Repository, shas: Collection[str], **_: object) -> None:
    """Refresh the comments of the pull requests with these heads."""
    scheduling.commits_changed(repository, shas)


@receiver(signals.pulls_changed)
def on_pulls_changed(repository: Repository, numbers: Collection[int], **_: object) -> None:
    """Refresh the comments of these pull requests, and resume the commands that wait on them."""
    scheduling.pulls_changed(repository, numbers)
    scheduling.resume_commands(repository, numbers)


@receiver(signals.verdicts_changed)
def on_verdicts_changed(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Refresh the comments that list these jobs, and look for jobs to re-run."""
    scheduling.verdicts_changed(repository, job_ids)


@receiver(signals.round_finished)
def on_round_finished(repository: Repository, **_: object) -> None:
    """Review the issues of incidents."""
    incident_issues.request_review(repository)


@receiver(signals.workflow_renamed)
def on_workflow_renamed(repository: Repository, old: str, new: str, **_: object) -> None:
    """Have the check wait for the workflow's lanes under their new name."""
    for settings in BotSettings.objects.filter(repository=repository):
        settings.required_lanes = [with_renamed_workflow(name, old, new) for name in settings.required_lanes]
        settings.path_filters = {new if name == old else name: paths for name, paths in settings.path_filters.items()}
        settings.save(update_fields=["required_lanes", "path_filters"])


@receiver(signals.comment_posted)
def on_comment_posted(repository: Repository, payload: Json, **_: object) -> None:
    """Queue the command in a new comment, if it has one."""
    scheduling.comment_seen(repository, payload["comment"])


@receiver(signals.comment_deleted)
def on_comment_deleted(repository: Repository, comment_id: int, **_: object) -> None:
    """Post the bot's comment again, if that is the one that was deleted."""
    scheduling.comment_deleted(repository, comment_id)
