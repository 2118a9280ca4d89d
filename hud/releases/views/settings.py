"""A repository's settings for release branches, bots and the tracker."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_administer
from hud.accounts.views.decorators import requires
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.releases.forms import ReleasesForm
from hud.releases.models import UntrustedComment
from hud.releases.queries.branches import bot_accounts
from hud.releases.services.settings import FIELDS, save_release_settings
from hud.ui.views.base import render_page, repository_page


@repository_page
@requires(may_administer)
def release_settings_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show and save the repository's release settings."""
    current = {name: getattr(repository, name) for name in FIELDS} | {"trust_nobody": repository.bot_accounts == []}
    current |= {name: ", ".join(current[name] or ()) for name in ("bot_accounts", "ticket_projects")}
    form = ReleasesForm(request.POST if request.method == "POST" else None, initial=current, label_suffix="")
    form.fields["upstream"].widget.attrs["placeholder"] = repository.fork_of
    form.fields["bot_accounts"].widget.attrs["placeholder"] = ", ".join(settings.HUD_BOT_ACCOUNTS)
    if form.is_valid() and form.cleaned_data["upstream"].lower() in (repository.slug, repository.full_name.lower()):
        form.add_error("upstream", "A repository cannot be its own upstream.")
    if form.is_valid():
        for name in FIELDS:
            setattr(repository, name, form.cleaned_data[name])
        if form.cleaned_data["trust_nobody"]:
            repository.bot_accounts = []
        save_release_settings(repository)
        notify_workers_on_commit()
        messages.success(request, "Saved.")
        return redirect(request.path)
    return render_page(request, repository, "releases/settings.html", form=form)


@require_POST
@repository_page
@requires(may_administer)
def trust_author(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Add the author of comments with a bot's wording to the trusted accounts, or ignore those comments."""
    login = request.POST.get("login", "")
    comments = UntrustedComment.objects.filter(repository=repository, author=login)
    if "ignore" in request.POST:
        comments.update(ignored=True)
    elif comments.exists():
        repository.bot_accounts = sorted({*bot_accounts(repository), login})
        save_release_settings(repository)
        notify_workers_on_commit()
        messages.success(request, f"{login} is trusted. Its comments are being read.")
    return redirect(page_url(repository, "release-settings"))
