"""Reads the pull requests and commits that comments and backports name, and that no listing has brought."""

from django.db import transaction

from hud.ci.models import PullRequest
from hud.core.models import Repository, Work
from hud.github.services.client import github_for
from hud.releases.services.builds import store_builds
from hud.releases.services.comments import store_comments
from hud.releases.services.scheduling import backports_changed
from hud.sync.services.commits import store_commits
from hud.sync.services.pulls import store_pull
from hud.triage.models import Bookmark
from ingest.sources.errors import MissingError
from ingest.sources.github_comments import comments_of

REQUESTED_PREFIX = "asked for "
"""Begins the name of a `Bookmark` that keeps a request from being made twice."""


def read_mentioned(work: Work) -> None:
    """Fetch what `work.key` names: `commit SHA`, `pull NUMBER`, or `thread NUMBER` for a pull with its builds."""
    repository = work.repository
    kind, _, name = work.key.partition(" ")
    if kind == "commit":
        page = next(github_for(repository).commits(name), [])
        with transaction.atomic():
            store_commits(repository, page[:1], complete=True)
            _mark_requested(repository, work.key)
            backports_changed(repository)
        return
    pull = _get_or_fetch_pull(repository, int(name))
    if not pull or kind != "thread":
        return
    # The repository's list of comments reaches back only as far as its runs do.
    if pull.created_at < repository.since and work.key not in already_requested(repository):
        comments = comments_of(github_for(repository), pull.number)
        with transaction.atomic():
            store_comments(repository, comments)
            _mark_requested(repository, work.key)
    store_builds(repository, pull)


def already_requested(repository: Repository) -> set[str]:
    """Return the keys of the mentions that GitHub has already been asked for."""
    cursors = Bookmark.objects.filter(repository=repository, name__startswith=REQUESTED_PREFIX)
    return {name.removeprefix(REQUESTED_PREFIX) for name in cursors.values_list("name", flat=True)}


def _mark_requested(repository: Repository, key: str) -> None:
    Bookmark.objects.get_or_create(repository=repository, name=REQUESTED_PREFIX + key, defaults={"place": True})


def _get_or_fetch_pull(repository: Repository, number: int) -> PullRequest | None:
    """Return the pull request, fetching it if it is not stored. None for a number that is an issue's."""
    stored = PullRequest.objects.filter(repository=repository, number=number)
    if not stored.exists():
        try:
            store_pull(repository, github_for(repository).pull(number))
        except MissingError:
            _mark_requested(repository, f"pull {number}")
        else:
            backports_changed(repository)
    return stored.first()
