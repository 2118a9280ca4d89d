"""The status page: is syncing current, and what could not be read?"""

from django.contrib import messages
from django.db.models import Max, Q
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from hud.accounts.models import ApiToken
from hud.accounts.queries import may_administer
from hud.accounts.views.decorators import requires
from hud.core.links import page_url
from hud.core.models import Notice, Repository, Work
from hud.core.tasks.notify import notify_workers_on_commit
from hud.github.queries import latest_budget, reserved_requests
from hud.github.services.budget import clear_pauses
from hud.github.services.client import app_login
from hud.integrations.jenkins.models import JenkinsServer
from hud.sync.queries.backlog import requests_needed, time_needed
from hud.sync.queries.settings import scope_problem
from hud.sync.queries.status import last_delivery
from hud.sync.services.repositories import request_sync
from hud.sync.services.webhooks.receiving import webhooks_enabled
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.tables import build_table


@repository_page
def status_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show whether syncing is current, GitHub's budget, the backlog, the work that failed, and the notices."""
    budget = latest_budget(repository)
    requests = requests_needed(repository)
    failed_work = Work.objects.filter(~Q(error=""), repository=repository)
    uploaders = ApiToken.objects.filter(repository=repository, scope=ApiToken.Scope.UPLOAD)
    notices = Notice.objects.filter(repository=repository).select_related("job", "run")
    return render_page(
        request,
        repository,
        "dashboard/status.html",
        requests=requests,
        scope_problem=scope_problem(repository),
        jenkins=JenkinsServer.objects.filter(repository=repository).first(),
        last_upload=uploaders.aggregate(at=Max("used_at"))["at"],
        app_login=app_login(repository),
        webhooks_on=webhooks_enabled(),
        delivery=last_delivery(repository),
        seconds_needed=budget and time_needed(requests, budget).total_seconds(),
        reserve=budget and reserved_requests(budget),
        failed_work=build_table(
            request, failed_work, {"work": "kind", "tries": "tries", "error": "error"}, "work", prefix="work_"
        ),
        notices=build_table(request, notices, {"when": "created_at", "why": "text"}, "-when"),
    )


@require_POST
@repository_page
@requires(may_administer)
def sync_now(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Queue a sync, ending any pause and retrying the work that had failed."""
    clear_pauses()
    request_sync(repository, repository.polled_at or repository.since)
    notify_workers_on_commit()
    messages.success(request, "Sync queued. Failed tasks will be retried.")
    return redirect(page_url(repository, "status"))
