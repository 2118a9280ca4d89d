"""Lets an open page ask, at the cost of one query, whether it is worth fetching again."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from hud.core.models import Repository
from hud.ui.views.base import repository_page


@never_cache
@repository_page
def revision(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Return the repository's revision, a number that rises whenever a page may have changed."""
    return HttpResponse(str(repository.revision), content_type="text/plain")
