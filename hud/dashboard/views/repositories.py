"""The list of repositories, and their settings."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from hud.accounts.queries import is_administrator, may_administer, visible_repositories
from hud.accounts.views.decorators import requires
from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.dashboard.forms import ScopeForm
from hud.sync.queries.settings import scope_problem, trunk_hints
from hud.sync.queries.status import sync_status
from hud.sync.services.repositories import add_repository, parse_repository_name, request_sync, save_scope
from hud.ui.views.base import render_page, repository_page
from ingest.sources.errors import SourceError


def home(request: HttpRequest, **context: str) -> HttpResponseBase:
    """List the repositories that the user may see, with the form that adds one."""
    rows = [_summary(repository) for repository in visible_repositories(request.user).order_by("slug")]
    return render(
        request, "dashboard/home.html", {"rows": rows, "is_administrator": is_administrator(request.user), **context}
    )


def _summary(repository: Repository) -> dict[str, Any]:
    """Return a repository's row: its sync status, and its jobs in the week up to its newest one."""
    newest = Selection.latest(repository).last
    week = Job.objects.filter(repository=repository, created_at__gt=newest - timedelta(days=7))
    counts = week.aggregate(jobs=Count("*"), failures=Count("failed", filter=Q(failed=True)))
    return {"repository": repository, "sync": sync_status(repository), "newest": counts["jobs"] and newest, **counts}


@require_POST
@requires(is_administrator)
def add_repository_view(request: HttpRequest) -> HttpResponseBase:
    """Add the repository whose name or URL was typed and queue its first sync, or show the error."""
    typed = request.POST.get("name", "")
    try:
        repository = add_repository(parse_repository_name(typed))
    except (ValueError, SourceError) as error:
        return home(request, typed=typed, error=str(error))
    request_sync(repository, repository.since)
    notify_workers_on_commit()
    return redirect(page_url(repository, "repository"))


@repository_page
@requires(may_administer)
def settings_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show and save what is read from a repository."""
    current = {name: getattr(repository, name) for name in ScopeForm.base_fields}
    current["focus"] = ", ".join(repository.focus)
    data = request.POST if request.method == "POST" else None
    form = ScopeForm(data, initial=current, label_suffix="", repository=repository)
    for name in ("s3_logs_url", "s3_artifacts_url"):
        # Workers fetch these URLs from inside the network, which is not for a repository's admin to direct.
        form.fields[name].disabled = not is_administrator(request.user)
    if form.is_valid():
        for name, value in form.cleaned_data.items():
            setattr(repository, name, value)
        save_scope(repository)
        notify_workers_on_commit()
        messages.success(request, "Saved. Stored jobs are kept, and jobs new to the scope will be synced.")
        return redirect(request.path)
    problem = scope_problem(repository)
    hints = trunk_hints(repository)
    return render_page(request, repository, "dashboard/settings.html", form=form, problem=problem, hints=hints)
