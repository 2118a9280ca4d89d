"""The pages of pools: how long jobs wait for them, what they cost, and what changed."""

from dataclasses import replace
from datetime import timedelta

from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.links import url_by_id
from hud.core.models import Repository
from hud.fleet.charts.pools import history_charts, pools_charts, timeline_chart, versions_chart
from hud.fleet.queries.history import POOL_ACTIVITY, History, Version
from hud.fleet.queries.host_activity import host_rows
from hud.fleet.queries.host_timelines import job_intervals
from hud.fleet.queries.pool_days import has_hosts
from hud.fleet.queries.pools import CHARTED_POOLS, QueueNow, pools_overview, queues_now
from hud.lanes.queries.changes import fleet_changes
from hud.triage.analysis.incidents import ProblemKey
from hud.triage.models import Incident
from hud.triage.queries.hosts import host_summaries
from hud.triage.queries.jobs import listed_jobs
from hud.ui.views.base import FILTERS, render_page, repository_page, selection_from_request
from hud.ui.views.tables import Table, build_table

COLUMNS = {
    "name": "name",
    "queued": "now__queued",
    "running": "now__running",
    "at_once": "most_at_once",
    "jobs": "figures__jobs",
    "queue": "figures__queue_median_seconds",
    "p90": "figures__queue_p90_seconds",
    "failed": "figures__failure_rate",
    "infra": "figures__infra_rate",
    "setup": "figures__setup_median_seconds",
    "pull": "figures__pull_median_seconds",
    "hours": "figures__gpu_hours",
    "last": "last_day",
}
HOST_COLUMNS = {
    **{name: name for name in ("name", "pool", "jobs", "failures", "pace", "driver")},
    "expected": "expected_failures",
    "infra": "infra_rate",
    "hours": "gpu_hours",
    "last": "last_active",
}
CHANGES_SHOWN = 4
TIMEOUTS_SHOWN = 3
VERSIONS_SHOWN = 6
TIMELINE = timedelta(days=3)


@repository_page
def pools_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the pools with their queues and metrics, recent fleet changes, and jobs that ran out of time."""
    bar, selection = selection_from_request(request, repository, *FILTERS)
    overview = pools_overview(selection, charted=CHARTED_POOLS)
    names = {pool.name for pool in overview.pools}
    changes = [change for change in fleet_changes(bar.selection) if not change.pools or change.pools & names]
    waiting = [pool for pool in overview.pools if pool.now.queued]
    timed = [pool for pool in overview.pools if pool.figures.queue_p90_seconds]
    return render_page(
        request,
        repository,
        "fleet/pools.html",
        timeouts=_timeouts(request, selection),
        bar=bar,
        total=overview.total,
        pools=build_table(request, overview.pools, COLUMNS),
        queued=sum(pool.now.queued for pool in waiting),
        hidden_queued=sum(now.queued for pool, now in queues_now(repository).items() if pool and pool not in names),
        longest=max(waiting, key=lambda pool: pool.now.longest_wait_seconds or 0, default=None),
        slowest=max(timed, key=lambda pool: pool.figures.queue_p90_seconds or 0) if len(timed) > 1 else None,
        changes=sorted(changes, key=lambda change: change.is_image)[:CHANGES_SHOWN],
        more_changes=max(0, len(changes) - CHANGES_SHOWN),
        charts=pools_charts(overview.daily),
    )


@repository_page
def pool_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the queue, metrics, timeouts, hosts, timeline and versions of the pool in `?name=`."""
    name = request.GET.get("name", "").strip()
    bar, selection = selection_from_request(request, repository, *FILTERS, pool=name)
    if not name or not Job.objects.filter(repository=repository, pool=name).exists():
        raise Http404("No job asked for a pool of this name.")
    history, lanes = POOL_ACTIVITY.get(selection)
    hosts = host_summaries(selection) if has_hosts(selection) else []
    changes = [
        change
        for change in fleet_changes(bar.selection)
        if name in change.pools or (not change.pools and change.lane_ids & lanes)
    ]
    # A pool that was retired still shows its last days.
    end = min(selection.until, history.hours[-1].hour + timedelta(hours=1)) if history.hours else selection.until
    latest = job_intervals(replace(selection, since=max(selection.since, end - TIMELINE)), hosts) if hosts else []
    return render_page(
        request,
        repository,
        "fleet/pool.html",
        bar=bar,
        name=name,
        now=queues_now(repository).get(name, QueueNow()),
        most_at_once=max((row.most_at_once for row in history.hours), default=None),
        incidents=Incident.objects.filter(
            repository=repository, problem=str(ProblemKey.of_machine(name, True)), withdrawn=False
        ),
        changes=sorted(changes, key=lambda change: change.is_image)[:CHANGES_SHOWN],
        charts=history_charts(history, [change.began_at for change in changes]),
        timeline=timeline_chart(latest, lambda job: job.host, url_by_id(repository, "job"), timezone.now()),
        hosts=build_table(request, host_rows(selection, hosts) if hosts else [], HOST_COLUMNS, size=20),
        timeouts=_timeouts(request, selection),
        has_gpus=history.total.gpu_hours is not None,
        **history_context(history),
    )


def _timeouts(request: HttpRequest, selection: Selection) -> Table:
    """Return the selected jobs that ran out of time, newest first."""
    jobs = listed_jobs(selection.repository).filter(selection.condition(), timed_out=True)
    return build_table(request, jobs.order_by("-created_at", "-id"), {}, prefix="timeout_", size=TIMEOUTS_SHOWN)


def history_context(history: History) -> dict[str, object]:
    """Return the template context that the pages of a pool and of a host share: totals, configs and versions."""
    by_kind = group_by(history.versions, lambda version: version.kind).values()
    shown: list[Version] = [version for versions in by_kind for version in versions[:VERSIONS_SHOWN]]
    return {
        "total": history.total,
        "configs": history.configs if any(row.config for row in history.configs) else [],
        "versions": shown,
        "more_versions": len(history.versions) - len(shown),
        "versions_chart": versions_chart(shown),
    }
