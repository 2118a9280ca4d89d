"""Queues branch and backport updates, and stores bots' comments from webhooks."""

from collections.abc import Sequence

from django.dispatch import receiver

from hud.ci.models import PullRequest
from hud.core import signals
from hud.core.models import Repository
from hud.releases.services import comments, scheduling
from ingest.parsers.github_responses import Json
from ingest.records.ci import CommitRecord
from ingest.sources.github_comments import read_comment


@receiver(signals.repository_polled)
def on_repository_polled(repository: Repository, **_: object) -> None:
    """Queue the listings of release branches' commits and of bots' comments."""
    scheduling.poll_releases(repository)


@receiver(signals.commits_added)
def on_commits_added(repository: Repository, branch: str, commits: Sequence[CommitRecord], **_: object) -> None:
    """Queue a rebuild of the backports that the new commits may affect."""
    scheduling.line_changed(repository, branch, commits)


@receiver(signals.pulls_stored)
def on_pulls_stored(repository: Repository, pulls: Sequence[PullRequest], **_: object) -> None:
    """Follow the release branches that the pull requests target, and rebuild the backports if needed."""
    scheduling.pulls_stored(repository, pulls)


@receiver(signals.comment_posted)
def on_comment_posted(repository: Repository, payload: Json, **_: object) -> None:
    """Store the comment, if a trusted bot reports a build or a cherry-pick in it."""
    comments.store_comments(repository, [read_comment(payload["comment"], int(payload["issue"]["number"]))])


@receiver(signals.comment_deleted)
def on_comment_deleted(repository: Repository, comment_id: int, **_: object) -> None:
    """Drop the cherry-picks that the deleted comment reported."""
    comments.mark_comment_deleted(repository, comment_id)


@receiver(signals.conclusions_reset)
def on_conclusions_reset(repository: Repository, **_: object) -> None:
    """Queue a rebuild of the backports."""
    scheduling.backports_changed(repository)


@receiver(signals.round_finished)
def on_round_finished(repository: Repository, **_: object) -> None:
    """Queue a comparison of the branches, now that triage has new results."""
    scheduling.results_changed(repository)
