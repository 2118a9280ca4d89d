"""Queues the bot's work when pull requests, their jobs or their comments change."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.bot.models import BotSettings
from hud.bot.queries.settings import bot_settings
from hud.bot.services import incident_issues, merge_groups, scheduling
from hud.bot.services.commands import REGISTRY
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
    """Refresh the comments of the pull requests with these heads, or these merge groups."""
    merge_groups.runs_changed(repository, shas)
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


@receiver(signals.app_permissions_wanted)
def on_app_permissions_wanted(repository: Repository, **_: object) -> dict[str, str]:
    """Return what the App needs for the commands that are switched on."""
    settings = bot_settings(repository)
    specs = (spec for spec in REGISTRY.values() if spec.is_on(settings))
    return {name: level for spec in specs for name, level in spec.app_permissions.items()}
