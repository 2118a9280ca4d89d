"""The page on which an administrator sets up the bot."""

from urllib.parse import urlsplit

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from hud.accounts.queries import may_administer
from hud.accounts.views.decorators import requires
from hud.bot.forms import BotForm
from hud.bot.queries.settings import bot_settings, other_bot_commands
from hud.bot.services.settings import save_bot_settings
from hud.core.links import base_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.sync.services.app_registration import missing_permissions
from hud.ui.views.base import render_page, repository_page
from ingest.sources.errors import SourceError


@repository_page
@requires(may_administer)
def bot_settings_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show and save the bot's settings."""
    bot = bot_settings(repository)
    current = {name: getattr(bot, name) for name in BotForm.base_fields}
    current["other_bot_commands"] = other_bot_commands(repository, bot)
    form = BotForm(repository, request.POST if request.method == "POST" else None, initial=current, label_suffix="")
    if form.is_valid():
        if not save_bot_settings(repository, **form.cleaned_data).problem:
            messages.success(request, "Saved.")
        warn_of_missing_permissions(request, repository)
        notify_workers_on_commit()
        return redirect(request.path)
    return render_page(
        request,
        repository,
        "bot/settings.html",
        form=form,
        bot=bot,
        base_url=base_url(),
        links_are_local=urlsplit(base_url()).hostname in ("127.0.0.1", "localhost", "::1"),
    )


def warn_of_missing_permissions(request: HttpRequest, repository: Repository) -> None:
    """Name the permissions that the App lacks for what is now switched on."""
    try:
        missing = missing_permissions(repository) if repository.installation else {}
    except SourceError as error:
        messages.warning(request, f"The App's permissions could not be checked: {error}")
        return
    if missing:
        listed = ", ".join(f"{name}: {level}" for name, level in missing.items())
        where = "Add them under Permissions in the App's settings on GitHub, and accept them for the installation."
        messages.warning(request, f"The App lacks permissions for what is switched on ({listed}). {where}")
