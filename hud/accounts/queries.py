"""Who may see and change what. Pages and the API ask nothing else."""

from django.conf import settings
from django.contrib.auth.models import AbstractBaseUser, AnonymousUser, User
from django.db.models import Q, QuerySet
from django.utils import timezone

from hud.accounts.models import ApiToken
from hud.core.models import Repository
from hud.core.queries.repositories import named
from hud.github.models import Access, Right

GITHUB_WRITERS = "github-writers"
"""The name of the group of local accounts that may write to GitHub."""

Visitor = AbstractBaseUser | AnonymousUser


def is_administrator(user: Visitor, repository: Repository | None = None) -> bool:
    """Return whether the user administers the whole site, and so every repository."""
    return isinstance(user, User) and user.is_active and user.is_superuser


def may_administer(user: Visitor, repository: Repository) -> bool:
    """Return whether the user may change the repository's settings."""
    return is_administrator(user) or _has_right(user, repository, Right.ADMIN)


def may_triage(user: Visitor, repository: Repository) -> bool:
    """Return whether the user may assign incidents, overrule verdicts and add waivers."""
    is_triager = isinstance(user, User) and user.is_active and user.is_staff
    return is_administrator(user) or is_triager or _has_right(user, repository, Right.WRITE)


def may_write_to_github(user: Visitor, repository: Repository) -> bool:
    """Return whether the user may have the bot post comments, re-run jobs and change issues, with the site's token."""
    if repository.local:
        return False
    if is_administrator(user) or (user.is_active and in_github_writers(user)):
        return True
    return _has_right(user, repository, Right.WRITE)


def in_github_writers(user: Visitor) -> bool:
    """Return whether an administrator has given this account the right to write to GitHub."""
    return isinstance(user, User) and any(group.name == GITHUB_WRITERS for group in user.groups.all())


def role_of(user: User) -> str:
    """Return a local account's role: `reader`, `triager` or `administrator`."""
    if user.is_superuser:
        return "administrator"
    return "triager" if user.is_staff else "reader"


def tokens_made_by(*users: User) -> QuerySet[ApiToken]:
    """Return the tokens that end with these accounts."""
    tokens = ApiToken.objects.filter(created_by__in=[user.username for user in users])
    return tokens.select_related("repository").order_by("repository__slug", "name")


def must_sign_in(user: Visitor) -> bool:
    """Return whether the site requires signing in and this visitor has not."""
    return bool(settings.HUD_REQUIRE_LOGIN) and not user.is_authenticated


def visible_repositories(user: Visitor) -> QuerySet[Repository]:
    """Return the repositories that the visitor may see."""
    if must_sign_in(user):
        return Repository.objects.none()
    if is_administrator(user):
        return Repository.objects.all()
    readable = Q(private=False) | Q(pk__in=_granted(user, Right.READ).values("repository_id"))
    return Repository.objects.filter(readable, hidden=False)


def visible_repository(user: Visitor, owner: str, repo: str) -> Repository | None:
    """Return the named repository. None for a hidden one too, so that its existence does not show."""
    return visible_repositories(user).filter(named(f"{owner}/{repo}")).first()


def _has_right(user: Visitor, repository: Repository, right: Right) -> bool:
    return _granted(user, right).filter(repository=repository).exists()


def _granted(user: Visitor, right: Right) -> QuerySet[Access]:
    """Return the unexpired records of GitHub giving the user at least this right."""
    if not (isinstance(user, User) and user.is_active):
        return Access.objects.none()
    return Access.objects.filter(user=user, right__gte=right, expires_at__gt=timezone.now())
