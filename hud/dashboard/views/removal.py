"""The page on which an administrator removes a repository."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from hud.accounts.queries import is_administrator
from hud.accounts.views.decorators import requires
from hud.ci.models import Job
from hud.core.models import Repository
from hud.sync.services.repositories import remove_repository
from hud.ui.views.base import render_page, repository_page


@repository_page
@requires(is_administrator)
def removal_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Say what removing the repository deletes, and remove it once its name is typed."""
    if request.POST.get("name", "").strip().lower() == repository.full_name.lower():
        remove_repository(repository)
        messages.success(request, f"{repository.full_name} is removed.")
        return redirect("home")
    if request.method == "POST":
        messages.error(request, f"Nothing was removed. Type {repository.full_name} to confirm.")
    jobs = Job.objects.filter(repository=repository).count()
    return render_page(request, repository, "dashboard/removal.html", jobs=jobs)
