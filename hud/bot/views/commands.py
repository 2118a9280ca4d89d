"""The buttons for `merge`, `cancel`, `rebase`, `cherry-pick` and `revert`."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_write_to_github
from hud.accounts.views.decorators import requires
from hud.bot.forms import CommandForm
from hud.bot.services.commands import REGISTRY, request_command
from hud.ci.models import PullRequest
from hud.core.links import page_url
from hud.core.models import Repository
from hud.ui.views.base import repository_page, try_action


@require_POST
@repository_page
@requires(may_write_to_github)
def give_command(request: HttpRequest, repository: Repository, word: str, number: int = 0) -> HttpResponseBase:
    """Queue a command on a pull request, or without one on a commit, and go to where its reply will show."""
    if number:
        get_object_or_404(PullRequest, repository=repository, number=number)
    username = request.user.get_username()

    def queue_command() -> None:
        arguments = CommandForm(request.POST).arguments(REGISTRY[word].arguments)
        request_command(repository, word, number, arguments, username, username)
        messages.success(request, f"The command {word} is queued.")

    try_action(request, queue_command)
    return redirect(page_url(repository, "pull", number) if number else page_url(repository, "bot-log"))
