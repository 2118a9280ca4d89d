"""The `owners` route."""

from django.http import HttpRequest
from ninja import Query, Router, Schema

from hud.owners.queries import files_by_owner
from hud.ui.api.base import Page, Paging, get_repository_or_404, paginate

router = Router(tags=["tests"])


class OwnerItem(Schema):
    name: str
    files: list[str]


@router.get("/{owner}/{repo}/owners", response=Page[OwnerItem])
def list_owners(request: HttpRequest, owner: str, repo: str, query: Query[Paging]) -> object:
    """List the labels, users and teams that own tests, each with its files as test ids spell them."""
    owners = files_by_owner(get_repository_or_404(request, owner, repo))
    return paginate([{"name": name, "files": files} for name, files in owners.items()], query)
