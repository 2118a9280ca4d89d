"""The pages of hosts: their failures against what their jobs predict, their speed, and what they ran."""

from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.core.links import page_url, url_by_id
from hud.core.models import Repository
from hud.fleet.analysis.host_states import PresentState
from hud.fleet.charts.pools import host_charts, timeline_chart
from hud.fleet.queries.history import find_host, host_history, on_host, on_machine
from hud.fleet.queries.host_activity import host_rows
from hud.fleet.queries.host_timelines import job_intervals
from hud.fleet.views.pools import HOST_COLUMNS, history_context
from hud.triage.analysis.hosts import HostState
from hud.triage.analysis.verdict_types import Cause
from hud.triage.models import Incident
from hud.triage.queries.hosts import host_summaries, narrow_summaries
from hud.triage.queries.incidents import open_at_end
from hud.triage.queries.jobs import with_table_fields
from hud.triage.queries.matrix import matrix_of_tests
from hud.triage.queries.signatures import count_by_signature
from hud.ui.views.base import FILTERS, render_page, repository_page, selection_from_request
from hud.ui.views.tables import JOB_COLUMNS, build_table

JOBS_SHOWN = 10


@repository_page
def hosts_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the hosts: suspects first, then the silent and the slow."""
    bar, selection = selection_from_request(request, repository, *FILTERS)
    hosts = host_summaries(selection)
    rows = host_rows(selection, hosts)
    rows.sort(key=lambda row: list(PresentState).index(row.present_state))
    incidents = Incident.objects.filter(open_at_end(selection), repository=repository, kind="host", withdrawn=False)
    hidden = incidents.exclude(problem__in=[host.problem for host in hosts])
    return render_page(
        request,
        repository,
        "fleet/hosts.html",
        bar=bar,
        marks=[row.present_state for row in rows],
        suspects=[row for row in rows if row.present_state == PresentState.SUSPECT],
        hidden_suspects=hidden.values("problem").distinct().count(),
        drained=[row for row in rows if row.present_state in (PresentState.DRAINED, PresentState.BURN_IN)],
        silent=[row for row in rows if row.silent],
        slow=[row for row in rows if row.slow],
        recovered=[row for row in rows if row.present_state == PresentState.RECOVERED],
        compared=sum(host.state != HostState.NOT_COMPARABLE for host in hosts),
        has_gpus=any(row.gpu_hours is not None for row in rows),
        hosts=build_table(request, rows, HOST_COLUMNS),
    )


@repository_page
def host_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the failures, timeline, metrics by day and config, and versions of the host in `?name=`."""
    name = request.GET.get("name", "")
    if not name:
        return HttpResponseRedirect(page_url(repository, "hosts"))
    bar, selection = selection_from_request(request, repository, *FILTERS)
    hosts = host_summaries(bar.selection.unfiltered)
    in_period = find_host(hosts, name)
    if not in_period and not Job.objects.filter(on_host(selection, name), repository=repository).exists():
        raise Http404("No job ran on a host of this name.")
    host = next(iter(narrow_summaries([in_period], selection)), None) if in_period else None
    failed = host.failed_job_ids if host else ()
    failures = Failure.objects.filter(job__in=failed, recovered=False)
    is_blamed = failures.filter(judgement__cause=Cause.HOST).exists()
    if is_blamed:
        failures = failures.filter(judgement__cause=Cause.HOST)
    tests = failures.exclude(test=None).values_list("test").annotate(jobs=Count("id")).order_by("-jobs", "test")
    machine = on_machine(selection, name, in_period)
    history = host_history(selection, machine)
    intervals = job_intervals(selection, hosts, machine)
    return render_page(
        request,
        repository,
        "fleet/host.html",
        row=host_rows(selection, [host])[0] if host else None,
        charts=host_charts(history),
        timeline=timeline_chart(intervals, lambda job: job.workflow, url_by_id(repository, "job"), timezone.now()),
        **history_context(history),
        bar=bar,
        name=name,
        host=host,
        is_blamed=is_blamed,
        incidents=Incident.objects.filter(repository=repository, problem=host.problem, withdrawn=False) if host else (),
        signatures=count_by_signature(failures)[:10],
        matrix=matrix_of_tests(selection, [test for test, _ in tests if test]),
        jobs=build_table(
            request, with_table_fields(Job.objects.filter(id__in=failed)), JOB_COLUMNS, "-created", size=JOBS_SHOWN
        ),
    )
