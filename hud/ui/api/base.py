"""What the routes share: finding the repository, and paging."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from ninja import Field, Schema
from ninja.errors import HttpError

from hud.accounts.models import ApiToken
from hud.accounts.queries import must_sign_in, visible_repositories, visible_repository
from hud.accounts.services.tokens import TOKEN_PREFIX, find_token, record_token_use
from hud.core.models import Repository
from hud.core.queries.paging import page_of_rows

T = TypeVar("T")
Row = TypeVar("Row", bound=Model)
READING_SCOPES = (ApiToken.Scope.READ, ApiToken.Scope.TRIAGE)


class Paging(Schema):
    limit: int = Field(100, ge=1, le=500)
    offset: int = Field(0, ge=0, le=2**31)


class Page(Schema, Generic[T]):
    items: list[T]
    count: int


def get_repository_or_404(
    request: HttpRequest, owner: str, repo: str, scopes: Sequence[ApiToken.Scope] = READING_SCOPES
) -> Repository:
    """Return the repository if the request's token or session may read it, or answer 401 or 404."""
    scheme, _, text = request.headers.get("Authorization", "").partition(" ")
    # A proxy in front may send credentials of its own.
    if scheme.lower() == "bearer" and text.strip().startswith(TOKEN_PREFIX):
        return get_token_or_401(f"{owner}/{repo}", text, *scopes).repository
    if must_sign_in(request.user):
        raise HttpError(401, "Sign in first, or send a token for reading.")
    repository = visible_repository(request.user, owner, repo)
    if repository:
        return repository
    raise HttpError(404, "There is no such repository, or you may not see it.")


def get_token_or_401(repository_name: str, text: str, *scopes: ApiToken.Scope) -> ApiToken:
    """Return the repository's token if it has one of the scopes, and record its use. Otherwise answer 401."""
    token = find_token(repository_name, text, *scopes)
    if not token:
        raise HttpError(401, "The token is wrong or revoked, or is for another scope or repository.")
    if token.repository.hidden:
        raise HttpError(404, "The repository is hidden until an administrator decides: GitHub stopped showing it.")
    record_token_use(token)
    return token


def get_row_or_404(model: type[Row], repository: Repository, key: int) -> Row:
    """Return the repository's row with this id, or answer 404."""
    row = model._default_manager.filter(repository=repository, pk=key).first()
    if not row:
        raise HttpError(404, f"{model.__name__} {key} is not stored.")
    return row


def repositories_visible_with(request: HttpRequest, repository: Repository) -> QuerySet[Repository]:
    """Return what a route that also reads forks and upstreams may see.

    That is the repository itself and those that the user may see. A token opens only its own.
    """
    return visible_repositories(request.user) | Repository.objects.filter(pk=repository.pk)


def paginate(
    items: QuerySet[Any] | Sequence[T], paging: Paging, present: Callable[[Any], object] = lambda item: item
) -> dict[str, object]:
    """Return one page of the items, each converted by `present`, and the count of all."""
    start = paging.offset
    stop = paging.offset + paging.limit
    if isinstance(items, QuerySet):
        return {"items": [present(item) for item in page_of_rows(items, start, stop)], "count": items.count()}
    return {"items": [present(item) for item in items[start:stop]], "count": len(items)}
