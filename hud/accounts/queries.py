"""Who may see and change what. Pages and the API ask nothing else."""

from django.conf import settings
from django.contrib.auth.models import AbstractBaseUser, AnonymousUser, User
from django.db.models import Q, QuerySet
from django.utils import timezone

from hud.core.models import Repository
from hud.core.queries.repositories import named
from hud.github.models import Access, Right

Visitor = AbstractBaseUser | AnonymousUser


def is_administrator(user: Visitor, repository: Repository | None = None) -> bool:
    """Of the whole site, and so of every repository."""
    return isinstance(user, User) and user.is_active and user.is_superuser


def may_administer(user: Visitor, repository: Repository) -> bool:
    """Whether they may change the repository's settings."""
    return is_administrator(user) or _has(user, repository, Right.ADMIN)


def may_triage(user: Visitor, repository: Repository) -> bool:
    """Whether they may assign incidents, overrule verdicts and add waivers."""
    is_triager = isinstance(user, User) and user.is_active and user.is_staff
    return is_administrator(user) or is_triager or _has(user, repository, Right.WRITE)


def must_sign_in(user: Visitor) -> bool:
    return bool(settings.HUD_REQUIRE_LOGIN) and not user.is_authenticated


def visible_repositories(user: Visitor) -> QuerySet[Repository]:
    if must_sign_in(user):
        return Repository.objects.none()
    if is_administrator(user):
        return Repository.objects.all()
    return Repository.objects.filter(Q(private=False) | Q(pk__in=_granted(user, Right.READ).values("repository_id")))


def visible_repository(user: Visitor, owner: str, repo: str) -> Repository | None:
    """None for a hidden repository too, so that its existence does not show."""
    return visible_repositories(user).filter(named(f"{owner}/{repo}")).first()


def _has(user: Visitor, repository: Repository, right: Right) -> bool:
    return _granted(user, right).filter(repository=repository).exists()


def _granted(user: Visitor, right: Right) -> QuerySet[Access]:
    """Where GitHub has lately given a user who signed in through it at least this right."""
    if not (isinstance(user, User) and user.is_active):
        return Access.objects.none()
    return Access.objects.filter(user=user, right__gte=right, expires_at__gt=timezone.now())
