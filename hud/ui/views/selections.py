"""The filter bar as a selection of jobs."""

from typing import Any

from django.http import HttpRequest

from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.ui.views.base import FilterBar, filter_bar


def filtered(
    request: HttpRequest, repository: Repository, *controls: str, **narrowed: Any
) -> tuple[FilterBar, Selection]:
    bar = filter_bar(request, repository, *controls)
    return bar, Selection.filtered(repository, bar.filters, **narrowed)
