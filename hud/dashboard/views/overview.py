"""A repository's home page, and the commit to rebase on."""

from heapq import nlargest

from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse

from hud.ci.models import Job
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.releases.queries.branches import jobs_targeting
from hud.triage.models import IncidentJob
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incidents import incident_entries, summarize_entries, workflows_on_gpu
from hud.triage.queries.jobs import listed_jobs
from hud.triage.queries.trunk_health import trunk_health
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.tables import build_table

MAX_FLAKY = 5
MAX_RESOLVED = 6


@repository_page
def triage_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    bar = filter_bar(request, repository, "branch", "gpu", "days", prefer_gpu=True)
    filters = bar.filters
    branch = bar.filters.branch or repository.default_branch
    health = trunk_health(repository, filters)
    entries = [
        item for item in incident_entries(repository, filters.window, gpu=filters.gpu) if item.branch in ("", branch)
    ]
    if branch != repository.default_branch:
        own = Job.objects.filter(Q(branch=branch) | jobs_targeting(repository, branch), repository=repository)
        hit = IncidentJob.objects.filter(job__in=own.filter(created_at__gte=filters.since))
        keys = {key for pair in hit.values_list("incident_id", "incident__merged_into_id") for key in pair}
        entries = [item for item in entries if item.branch or item.id in keys]
    # Regressions are why the branch is red, so they follow the sentence that says so.
    open_ = sorted((item for item in entries if item.state == "open"), key=lambda item: item.kind != "regression")
    more_flaky = {item.id for item in [item for item in open_ if item.kind == "flaky"][MAX_FLAKY:]}
    listed = [item for item in open_ if item.id not in more_flaky]
    resolved = nlargest(MAX_RESOLVED, (item for item in entries if item.state != "open"), lambda item: item.last_seen)
    shown = [advise_on_incident(summary) for summary in summarize_entries([*listed, *resolved])]
    grouped_jobs = IncidentJob.objects.filter(job=OuterRef("pk"), incident__withdrawn=False)
    workflows = workflows_on_gpu(repository, filters.gpu, filters.window) if filters.gpu else []
    unexplained = listed_jobs(repository).filter(
        Q(judgement=None) | Q(judgement__verdict=Verdict.UNKNOWN),
        Q(gpu=filters.gpu) | Q(gpu=None, lane__workflow__in=workflows) if filters.gpu else Q(),
        ~Exists(grouped_jobs),
        Q(branch=branch) | jobs_targeting(repository, branch),
        failed=True,
        created_at__gte=filters.since,
    )
    return render_page(
        request,
        repository,
        "dashboard/overview.html",
        bar=bar,
        branch=branch,
        health=health,
        green=health.newest_green(),
        open_count=len(open_),
        incidents=shown[: len(listed)],
        more_flaky=len(more_flaky),
        resolved=shown[len(listed) :],
        unexplained=build_table(request, unexplained.order_by("-created_at", "-id"), {}, size=10),
    )


@repository_page
def green_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    bar = filter_bar(request, repository, "branch", "gpu", "config", prefer_gpu=True)
    health = trunk_health(repository, bar.filters)
    asked = set(request.GET.getlist("lane"))
    every = [item.lane.pk for item in health.lanes]
    chosen = [key for key in every if str(key) in asked] or every
    return render_page(
        request,
        repository,
        "dashboard/green.html",
        bar=bar,
        branch=bar.filters.branch or repository.default_branch,
        health=health,
        chosen=chosen,
        green=(green := health.newest_green(chosen)),
        by_workflow=[] if green else health.green_by_workflow(chosen),
        rows=[(item, health.newest_green([item.lane.pk])) for item in health.lanes],
    )
