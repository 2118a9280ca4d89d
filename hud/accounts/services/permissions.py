"""Caches what GitHub lets each signed-in user do. A right that cannot be confirmed expires."""

from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import F
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.models import Access, GitHubApp, Right
from hud.github.services.client import token_for
from ingest.sources.errors import MissingError, SourceError
from ingest.sources.github_app import permission_of

LIFETIME = timedelta(minutes=10)
RENEW_EVERY = timedelta(minutes=5)
"""While the user keeps opening pages, so that none of them has to wait for GitHub."""
RETRY_AFTER = timedelta(minutes=1)
RIGHTS = {"read": Right.READ, "write": Right.WRITE, "admin": Right.ADMIN}


def github_account(user_id: object) -> SocialAccount | None:
    """Return the GitHub account that the user signs in with, or None for a local user."""
    return SocialAccount.objects.filter(user_id=user_id, provider="github").first()


def request_access_renewal(user: User) -> None:
    """Queue a check of the user's right to each repository."""
    for repository in Repository.objects.only("id"):
        # It may spend the budget's reserve, so that a backfill locks nobody out.
        queue.requeue([queue.new_work(repository, WorkKind.ACCESS, user.pk, Priority.LISTING, needs_github=False)])


def renew_access(work: Work) -> None:
    """Ask GitHub for the right of the user whose id is the work item's key, and store it."""
    account = github_account(work.key)
    if account:
        _refresh_access(account, work.repository)


def confirm_access(user: User, repository: Repository) -> None:
    """Ask GitHub now for the user's right to the repository, unless its last answer has not expired."""
    known = Access.objects.filter(user=user, repository=repository, expires_at__gt=timezone.now())
    if known.exists():
        return
    account = github_account(user.pk)
    if account:
        _refresh_access(account, repository)


def _refresh_access(account: SocialAccount, repository: Repository) -> None:
    """Ask GitHub for the account's right and store it. If GitHub fails, an unexpired answer stays."""
    now = timezone.now()
    key = {"user_id": account.user_id, "repository": repository}
    known = Access.objects.filter(expires_at__gt=now, **key).first()
    try:
        access = Access(right=_right_of(account, repository), expires_at=now + LIFETIME, **key)
    except SourceError:
        if known:
            return
        access = Access(right=Right.NONE, expires_at=now + RETRY_AFTER, **key)
    Access.objects.bulk_create(
        [access], update_conflicts=True, unique_fields=["user", "repository"], update_fields=["right", "expires_at"]
    )
    if known is None or known.right != access.right:
        Repository.objects.filter(pk=repository.pk).update(revision=F("revision") + 1)


def _right_of(account: SocialAccount, repository: Repository) -> Right:
    """Ask GitHub what the account may do with the repository."""
    if not GitHubApp.objects.exists():
        return Right.NONE
    login = account.extra_data["login"]
    try:
        user_id, permission = permission_of(settings.GITHUB_API_URL, token_for(repository), repository.full_name, login)
    except MissingError:
        return Right.NONE
    # A login that was given up can be taken by someone else.
    return RIGHTS.get(permission, Right.NONE) if str(user_id) == account.uid else Right.NONE
