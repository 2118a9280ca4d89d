"""The settings of trunk branches, and the decision on a hidden repository."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from hud.accounts.queries import is_administrator, may_administer
from hud.accounts.views.decorators import requires
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.sync.forms import TrunkForm
from hud.sync.queries.settings import trunk_hints
from hud.sync.services.repositories import save_trunk_branches
from hud.sync.services.trunk import clean_branches
from hud.sync.services.visibility import unhide_repository
from hud.ui.views.base import render_page, repository_page


@repository_page
@requires(may_administer)
def trunk_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show and save which branches count as trunk. A hint's button sends its branch as `add`."""
    current = {"branches": repository.release_branches, "default_branch": repository.default_branch}
    form = TrunkForm(request.POST if request.method == "POST" else None, initial=current, label_suffix="")
    if not repository.local:
        del form.fields["default_branch"]
    if form.is_valid():
        branches = clean_branches([*form.cleaned_data["branches"], form.cleaned_data["add"]])
        save_trunk_branches(repository, branches, form.cleaned_data.get("default_branch", ""))
        notify_workers_on_commit()
        messages.success(request, "Saved. The stored history is judged again.")
        return redirect(request.path)
    return render_page(request, repository, "sync/trunk.html", form=form, hints=trunk_hints(repository))


@require_POST
@repository_page
@requires(is_administrator)
def unhide(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show a hidden repository again, as before or as a private one."""
    if repository.hidden:
        unhide_repository(repository, private=request.POST.get("as") != "before")
        messages.success(request, "The repository is no longer hidden.")
    return redirect(page_url(repository, "status"))
