"""The buttons that have the bot write to GitHub, and the log of what it did."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_write_to_github
from hud.accounts.views.decorators import requires
from hud.bot.models import BotAction, BotCommand
from hud.bot.queries.settings import bot_settings, count_actions_today, waiting_comments
from hud.bot.services.cancelling import cancel_one
from hud.bot.services.issues import request_closing, request_issue
from hud.bot.services.publishing import request_comment
from hud.bot.services.reruns import excused_jobs, request_reruns
from hud.ci.models import Job, PullRequest
from hud.core.links import page_url
from hud.core.models import Repository
from hud.github.queries import writes_pause_end
from hud.triage.queries.commits import commit_results
from hud.ui.views.base import render_page, repository_page, try_action
from hud.ui.views.tables import build_table


def _queue_and_confirm(request: HttpRequest, action: Callable[[], object]) -> None:
    """Run an action that queues a write to GitHub, and show that it is queued, or why it was refused."""

    def confirmed() -> None:
        action()
        messages.success(request, "The request is queued for GitHub.")

    try_action(request, confirmed)


@require_POST
@repository_page
@requires(may_write_to_github)
def post_comment(request: HttpRequest, repository: Repository, number: int) -> HttpResponseBase:
    """Queue a pull request's comment, whatever the bot's mode."""
    get_object_or_404(PullRequest, repository=repository, number=number)
    _queue_and_confirm(request, lambda: request_comment(repository, number))
    return redirect(page_url(repository, "pull", number))


@require_POST
@repository_page
@requires(may_write_to_github)
def rerun_excused(request: HttpRequest, repository: Repository, number: int) -> HttpResponseBase:
    """Queue re-runs of a pull request's jobs that are excused as flaky or infrastructure."""
    pull = get_object_or_404(PullRequest, repository=repository, number=number)
    jobs = excused_jobs(commit_results(repository, pull.head_sha).jobs)
    _queue_and_confirm(request, lambda: request_reruns(repository, jobs, request.user.get_username()))
    return redirect(page_url(repository, "pull", number))


@require_POST
@repository_page
@requires(may_write_to_github)
def rerun_job(request: HttpRequest, repository: Repository, job_id: int) -> HttpResponseBase:
    """Queue a re-run of one failed job."""
    job = get_object_or_404(Job, repository=repository, pk=job_id)
    _queue_and_confirm(request, lambda: request_reruns(repository, [job], request.user.get_username()))
    return redirect(page_url(repository, "job", job_id))


@require_POST
@repository_page
@requires(may_write_to_github)
def change_issue(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Queue opening or updating a test's issue, or closing it if the `close` button was pressed."""
    test = request.POST.get("test", "")
    change = request_closing if "close" in request.POST else request_issue
    _queue_and_confirm(request, lambda: change(repository, test, request.user.get_username()))
    return redirect(page_url(repository, "test", test))


@require_POST
@repository_page
@requires(may_write_to_github)
def cancel(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Cancel the waiting write that the pressed button names, as `KIND KEY`."""
    kind, _, text = request.POST.get("cancel", "").partition(" ")
    if text.isdecimal() and cancel_one(repository, kind, int(text[:18]), request.user.get_username()):
        messages.success(request, "Cancelled.")
    else:
        messages.error(request, "Too late to cancel: the request is no longer waiting.")
    return redirect(page_url(repository, "bot-log"))


@repository_page
def bot_log_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show the bot's re-runs, its changes to issues, and the commands that it was given."""
    actions = BotAction.objects.filter(repository=repository).select_related("job__lane")
    commands = (
        BotCommand.objects.filter(repository=repository).select_related("repository").order_by("-created_at", "-id")
    )
    return render_page(
        request,
        repository,
        "bot/log.html",
        bot=bot_settings(repository),
        writes_paused_until=writes_pause_end(repository, timezone.now()),
        may_write_to_github=may_write_to_github(request.user, repository),
        waiting_comments=waiting_comments(repository).order_by("number"),
        reruns_today=count_actions_today(repository, timezone.now(), reruns=True),
        issues_today=count_actions_today(repository, timezone.now(), reruns=False),
        actions=build_table(request, actions, {}, size=50),
        commands=build_table(request, commands, {}, prefix="command_", size=20),
    )
