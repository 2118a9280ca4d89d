"""The list of repositories, and their settings."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from hud.accounts.queries import is_administrator, may_administer, visible_repositories
from hud.accounts.views.decorators import requires
from hud.ci.models import Job
from hud.ci.queries.windows import make_window
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.sync.queries.status import sync_status
from hud.sync.services.repositories import add_repository, parse_repository_name, request_sync, save_scope
from hud.ui.forms import LinesField
from hud.ui.views.base import render_page, repository_page
from ingest.sources.errors import SourceError


def home(request: HttpRequest, **context: str) -> HttpResponseBase:
    rows = [_summary(repository) for repository in visible_repositories(request.user).order_by("slug")]
    return render(
        request, "dashboard/home.html", {"rows": rows, "is_administrator": is_administrator(request.user), **context}
    )


def _summary(repository: Repository) -> dict[str, Any]:
    newest = make_window(repository).until
    week = Job.objects.filter(repository=repository, created_at__gt=newest - timedelta(days=7))
    counts = week.aggregate(jobs=Count("*"), failures=Count("failed", filter=Q(failed=True)))
    return {"repository": repository, "sync": sync_status(repository), "newest": counts["jobs"] and newest, **counts}


@require_POST
@requires(is_administrator)
def add_repository_view(request: HttpRequest) -> HttpResponseBase:
    typed = request.POST.get("name", "")
    try:
        repository = add_repository(parse_repository_name(typed))
    except (ValueError, SourceError) as error:
        return home(request, typed=typed, error=str(error))
    request_sync(repository, repository.since)
    notify_workers_on_commit()
    return redirect(page_url(repository, "repository"))


class ScopeForm(forms.Form):
    workflows = LinesField(required=False, help_text="Names or file names, one to a line; * stands for any text.")
    jobs = LinesField(required=False, help_text="Job names, with or without “workflow / ” in front.")
    branches = LinesField(
        required=False, help_text="Read only these, as trunk, beside the default branch and pull requests."
    )
    focus = forms.CharField(
        required=False,
        help_text="GPU families, like mi200, whose passing jobs are read in full. Failed jobs always are.",
    )
    s3_logs_url = forms.URLField(
        label="S3 logs",
        required=False,
        assume_scheme="https",
        help_text="A public copy of each log is at ADDRESS/JOB_ID.",
    )
    s3_artifacts_url = forms.URLField(
        label="S3 artifacts",
        required=False,
        assume_scheme="https",
        help_text="Public copies are at ADDRESS/OWNER/REPO/RUN/ATTEMPT/artifact/NAME.",
    )

    def clean_focus(self) -> list[str]:
        return str(self.cleaned_data["focus"]).lower().replace(",", " ").split()


@repository_page
@requires(may_administer)
def settings_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    current = {name: getattr(repository, name) for name in ScopeForm.base_fields} | {
        "focus": ", ".join(repository.focus)
    }
    form = ScopeForm(request.POST if request.method == "POST" else None, initial=current, label_suffix="")
    for name in ("s3_logs_url", "s3_artifacts_url"):
        # Workers fetch these addresses from inside the network, which is not for a repository's admin to direct.
        form.fields[name].disabled = not is_administrator(request.user)
    if form.is_valid():
        for name, value in form.cleaned_data.items():
            setattr(repository, name, value)
        save_scope(repository)
        notify_workers_on_commit()
        messages.success(request, "Saved. What is stored stays; runs are read again under a new scope.")
        return redirect(request.path)
    return render_page(request, repository, "dashboard/settings.html", form=form)
