"""What the routes that change something share: the `triage` token, who asked, and answering a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer
from pydantic import BaseModel, ConfigDict, field_validator

from hud.accounts.models import ApiToken
from hud.accounts.queries import may_triage, may_write_to_github
from hud.accounts.services.tokens import token_has_right
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.ui.api.base import get_token_or_401
from ingest.parsers.text import storable


class Body(BaseModel):
    """The base of a request's JSON. An unknown field is refused, so that a misspelt one is not silently dropped."""

    model_config = ConfigDict(extra="forbid")

    @field_validator("*")
    @classmethod
    def _storable(cls, value: object) -> object:
        return storable(value) if isinstance(value, str) else value


class TriageToken(HttpBearer):
    """Requires a token with the scope `triage` for the repository in the URL."""

    openapi_description = "A token with the scope `triage`."

    def __call__(self, request: HttpRequest) -> ApiToken:
        token = super().__call__(request)
        if not isinstance(token, ApiToken):
            raise HttpError(401, "Send a token with the scope triage, as `Authorization: Bearer TOKEN`.")
        return token

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken:
        """Return the stored token, or answer 401 or 403."""
        url_arguments = request.resolver_match.kwargs if request.resolver_match else {}
        name = f"{url_arguments.get('owner')}/{url_arguments.get('repo')}"
        stored = get_token_or_401(name, token, *ApiToken.Scope)
        if stored.scope != ApiToken.Scope.TRIAGE:
            raise HttpError(403, f"This token has the scope {stored.scope}. A change needs the scope triage.")
        if not token_has_right(stored, may_triage):
            raise HttpError(403, f"{stored.created_by}, who made this token, may no longer triage.")
        return stored


class GitHubWritingToken(TriageToken):
    """Also requires that the token's maker may write to GitHub."""

    openapi_description = "A token with the scope `triage`, whose maker may write to GitHub."

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken:
        """Return the stored token, or answer 401 or 403."""
        stored = super().authenticate(request, token)
        if stored.repository.local:
            raise HttpError(403, "This repository is not on GitHub.")
        if not token_has_right(stored, may_write_to_github):
            raise HttpError(403, f"{stored.created_by}, who made this token, may not write to GitHub.")
        return stored


TRIAGE = TriageToken()
TRIAGE_ON_GITHUB = GitHubWritingToken()


def token_of(request: HttpRequest) -> ApiToken:
    """Return the token that the route's `auth` accepted."""
    token: ApiToken = request.auth  # type: ignore[attr-defined]
    return token


@contextmanager
def requested_change(request: HttpRequest) -> Iterator[tuple[Repository, str]]:
    """Yield the repository and who asked, in a route whose `auth` is `TRIAGE` or `TRIAGE_ON_GITHUB`.

    A ValueError in the block is answered with 422 and its text. Otherwise the workers are notified.
    """
    token = token_of(request)
    try:
        yield token.repository, token.actor
    except ValueError as error:
        raise HttpError(422, str(error)) from error
    notify_workers_on_commit()
