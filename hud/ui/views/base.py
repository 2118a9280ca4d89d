"""What the pages of a repository share: access and the filter bar."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from hud.accounts.queries import is_administrator, may_administer, may_triage, visible_repository
from hud.accounts.views.decorators import View
from hud.ci.queries.filters import FilterChoices, filter_choices
from hud.ci.queries.selections import ALL_GPUS, DAY_CHOICES, DEFAULT_DAYS, Selection
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.core.tasks.notify import notify_workers_on_commit
from hud.ui.forms import FilterForm
from hud.ui.views.submitting import submit_once

FILTERS = ("branch", "gpu", "config", "days", "until")
DEFAULT_GPU = conventions().pages.default_gpu
QUIET_AFTER = timedelta(days=3)


def repository_page(view: View) -> View:
    """Decorate a view to take a repository in place of the URL's owner and name.

    It answers 404 if the reader may not see the repository. A POST makes open pages refresh.
    """

    @functools.wraps(view)
    def page(request: HttpRequest, owner: str, repo: str, **arguments: Any) -> HttpResponseBase:
        repository = visible_repository(request.user, owner, repo)
        if not repository:
            raise Http404("There is no such repository here, or you may not see it.")
        response = view(request, repository, **arguments)
        if request.method == "POST" and request.user.is_authenticated:
            Repository.objects.filter(pk=repository.pk).update(revision=F("revision") + 1)
        return response

    return page


@dataclass(frozen=True)
class FilterBar:
    """What `ui/filter_bar.html` shows: the selection, the choices, and which controls the page has."""

    selection: Selection
    choices: FilterChoices
    controls: tuple[str, ...]
    opened_on_gpu: bool
    """The family was chosen for the reader, so the page says so."""
    day_choices = DAY_CHOICES

    @property
    def is_dated(self) -> bool:
        """Whether the newest job is old enough for "14 days" to mislead."""
        return "days" in self.controls and timezone.now() - self.selection.last > QUIET_AFTER


def filter_bar(request: HttpRequest, repository: Repository, *controls: str, prefer_gpu: bool = False) -> FilterBar:
    """Read the filter bar from the query string.

    Only the named controls, of branch, gpu, config, days and owner, are shown and obeyed. With `prefer_gpu`, the page
    opens on the default GPU family if the repository has it.
    """
    choices = filter_choices(repository)
    form = FilterForm(request.GET)
    form.full_clean()
    given = {name: value for name, value in form.cleaned_data.items() if name in controls}
    gpu = given.get("gpu", "")
    opened_on_gpu = prefer_gpu and not gpu and DEFAULT_GPU in choices.gpus
    if opened_on_gpu:
        gpu = DEFAULT_GPU
    elif gpu == ALL_GPUS:
        gpu = ""
    last_day = form.cleaned_data.get("until") if "days" in controls else None
    days = given.get("days") or DEFAULT_DAYS
    fields = {
        "gpu": gpu,
        "branch": given.get("branch", ""),
        "config": given.get("config", ""),
        "owner": given.get("owner", ""),
        "workflows": tuple(filter(None, request.GET.getlist("workflow"))) if "config" in controls else (),
    }
    if last_day:
        selection = Selection.up_to(repository, last_day, days, **fields)
    else:
        selection = Selection.latest(repository, days, **fields)
    return FilterBar(selection, choices, controls, opened_on_gpu)


def render_page(request: HttpRequest, repository: Repository, template: str, **context: Any) -> HttpResponse:
    """Render a repository's page, adding the repository and the reader's rights to the context."""
    shared = {
        "repository": repository,
        "is_administrator": is_administrator(request.user),
        "may_triage": may_triage(request.user, repository),
        "may_administer": may_administer(request.user, repository),
    }
    return render(request, template, shared | context)


def try_action(request: HttpRequest, action: Callable[[], object]) -> None:
    """Run a form's action once, and notify the workers. A ValueError is shown as a message on the next page."""
    try:
        submit_once(request, action)
    except ValueError as error:
        messages.error(request, str(error))
    else:
        notify_workers_on_commit()


def int_parameter(request: HttpRequest, name: str) -> int | None:
    """Return a query parameter as an integer that fits a database column, or None if it is not one."""
    text = request.GET.get(name, "").strip()
    return int(text) if text.isdecimal() and len(text) < 19 else None


def selection_from_request(
    request: HttpRequest, repository: Repository, *controls: str, **narrowed: Any
) -> tuple[FilterBar, Selection]:
    """Return the filter bar, and the selection of jobs that it and the `narrowed` fields describe."""
    bar = filter_bar(request, repository, *controls)
    return bar, replace(bar.selection, **narrowed)
