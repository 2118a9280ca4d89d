"""Tokens for the API. They are long and random, so a plain hash protects them."""

import secrets
from collections.abc import Callable
from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from hud.accounts.models import COMMAND_LINE, ApiToken
from hud.accounts.services.permissions import confirm_access
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.queries.repositories import named

TOKEN_PREFIX = "hud_"
LAST_USED_INTERVAL = timedelta(minutes=1)


def create_token(repository: Repository, name: str, scope: str, actor: str) -> str:
    """Store a new token's digest and return the token, which cannot be read again later."""
    token = f"{TOKEN_PREFIX}{secrets.token_hex(24)}"
    facts = {"digest": digest_of(token), "ending": token[-4:], "created_at": timezone.now()}
    ApiToken.objects.create(repository=repository, name=name, scope=scope, created_by=actor, **facts)
    return token


def find_token(repository_name: str, token: str, *scopes: ApiToken.Scope) -> ApiToken | None:
    """Return the stored token if it is valid for this repository and a scope, and its account is not disabled."""
    tokens = ApiToken.objects.filter(repository__in=Repository.objects.filter(named(repository_name)), scope__in=scopes)
    tokens = tokens.exclude(created_by__in=User.objects.filter(is_active=False).values("username"))
    return tokens.select_related("repository").filter(digest=digest_of(token.strip())).first()


def token_has_right(token: ApiToken, right: Callable[[User, Repository], bool]) -> bool:
    """Return whether the token's maker has a right now. Whoever can run `hud token` has every right."""
    if token.created_by == COMMAND_LINE:
        return True
    maker = User.objects.filter(username=token.created_by).first()
    if maker is None:
        return False
    if not right(maker, token.repository):
        # A right from GitHub may only have expired.
        confirm_access(maker, token.repository)
    return right(maker, token.repository)


def record_token_use(token: ApiToken) -> None:
    """Record when the token was used, at most once a minute, so that reading seldom waits for a write."""
    now = timezone.now()
    if token.used_at is None or now - token.used_at > LAST_USED_INTERVAL:
        ApiToken.objects.filter(pk=token.pk).update(used_at=now)
