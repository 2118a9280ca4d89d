"""Hides a repository that GitHub stops showing to the token, until an administrator decides."""

from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.services import queue
from hud.github.models import GitHubApp
from hud.github.services.client import github_for, token_for
from ingest.records.ci import RepositoryRecord
from ingest.sources.errors import SourceError, UnavailableError

REFUSALS = (403, 404, 410, 451)
"""A 403 may be an organization's SSO or allow list, and a 451 is a takedown."""
POSTPONEMENT = timedelta(hours=1)


def fetch_repository(repository: Repository) -> RepositoryRecord:
    """Fetch the repository's details. If GitHub does not show it, hide it and raise SourceError."""
    row = Repository.objects.filter(pk=repository.pk)
    try:
        record = github_for(repository).repository()
    except SourceError as error:
        if error.status not in REFUSALS and not _has_lost_its_app(repository):
            raise
        now = timezone.now()
        row.filter(missing_since=None).update(missing_since=now, hidden=True, revision=F("revision") + 1)
        # Every log and artifact would answer 404 too, and be taken for deleted.
        others = Work.objects.filter(repository=repository, needs_github=True).exclude(kind=WorkKind.POLL)
        others.update(due_at=now + POSTPONEMENT)
        if isinstance(error, UnavailableError):
            raise
        raise SourceError(
            f"GitHub no longer shows {repository.full_name} to the token ({error}). "
            "Give the token access, or decide on the repository's Status page who may still read it",
            error.status,
        ) from error
    if repository.missing_since:
        row.update(missing_since=None)
        queue.retry_now(repository)
    return record


def _has_lost_its_app(repository: Repository) -> bool:
    """Return whether the repository was synced once, but the App is not installed on it and there is no other token."""
    if repository.installation or not repository.polled_at or not GitHubApp.objects.exists():
        return False
    try:
        token_for(repository)
    except UnavailableError:
        return True
    return False


def unhide_repository(repository: Repository, *, private: bool) -> None:
    """Show a hidden repository again, as before or as a private one, until GitHub says which it is."""
    Repository.objects.filter(pk=repository.pk).update(hidden=False, private=repository.private or private)
