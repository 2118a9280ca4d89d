"""The list of incidents, and the page of one."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from hud.accounts.queries import may_triage
from hud.ci.models import Commit, Failure, Job, PullRequest
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.links import page_url, url_by_id
from hud.core.models import Repository
from hud.core.queries.paging import page_of_rows
from hud.owners.queries import owners_of_test_files
from hud.triage.charts import Landmark, timeline_figure
from hud.triage.models import Incident
from hud.triage.queries import incidents as queries
from hud.triage.queries.advice import advise_on_incident, advise_on_incidents
from hud.triage.queries.incident_runs import SparedRun, spared_runs, with_test_results
from hud.triage.queries.jobs import newest_executions, with_table_fields
from hud.triage.queries.matrix import MAX_TESTS, JobResult, matrix_of_jobs, matrix_of_results, read_test_results
from hud.ui.charts import truncate_middle
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.tables import JOB_COLUMNS, Table, build_table, sort_rows

MAX_JOBS = 100
"""On the timeline. The matrix is of their period."""
EXAMPLE_JOBS = 20
"""The example is from this many of those, preferring the ones that the incident failed."""
MANY_RUNS = 50
"""From this many on, the timeline may lack older passes, and says so."""
MARGIN = timedelta(hours=1)
LIST_COLUMNS = {
    "title": "title",
    "jobs": "failed_job_count",
    "hours": "gpu_hours",
    "first": "first_seen",
    "last": "last_seen",
}


@repository_page
def incidents_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """List the window's incidents, open ones first."""
    bar = filter_bar(request, repository, "gpu", "days", "owner")
    entries = queries.incident_entries(bar.selection)
    open_count = sum(item.state == "open" for item in entries)
    shown = build_table(request, entries, LIST_COLUMNS)
    shown.page.object_list = advise_on_incidents(queries.summarize_entries(shown.page))
    return render_page(
        request,
        repository,
        "triage/incidents.html",
        bar=bar,
        incidents=shown,
        open_count=open_count,
        hidden_open=len(queries.incident_entries(bar.selection.unfiltered, state="open")) - open_count,
    )


@repository_page
def incident_page(request: HttpRequest, repository: Repository, incident_id: int) -> HttpResponseBase:
    """Show one incident. A merged or superseded one redirects to the incident that has its failures."""
    incident = get_object_or_404(Incident, repository=repository, pk=incident_id)
    successor = incident.merged_into_id or (incident.withdrawn and incident.superseded_by_id)
    if successor:
        return redirect(page_url(repository, "incident", successor))
    incident.repository = repository
    summary = queries.incident_summary(incident)
    newest = queries.newest_incident_jobs(summary, MAX_JOBS)
    shas = [incident.last_good_sha, incident.first_bad_sha, incident.fix_sha]
    commits = {commit.sha: commit for commit in Commit.objects.filter(repository=repository, sha__in=shas)}
    last_good = commits.get(incident.last_good_sha)
    suspects = queries.incident_suspects(incident)
    failed_ids = queries.failed_job_ids(summary)
    return render_page(
        request,
        repository,
        "triage/incident.html",
        item=advise_on_incident(summary),
        incident=incident,
        summary=summary,
        owners_by_file=owners_of_test_files(repository, summary.owned_tests),
        example=_example(summary, sorted(newest, key=lambda job: job.id not in failed_ids)[:EXAMPLE_JOBS]),
        suspects=build_table(request, suspects, {}, prefix="suspect_", size=15),
        last_good=last_good,
        first_bad=commits.get(incident.first_bad_sha),
        fix=commits.get(incident.fix_sha),
        more_tests=build_table(request, summary.tests[MAX_TESTS:], {}, prefix="test_"),
        activity=queries.incident_activity(summary),
        others=_merge_options(incident) if may_triage(request.user, repository) else [],
        **_timeline_and_matrix(summary, newest, failed_ids, last_good, _landmarks(summary, suspects, commits)),
        **_pulls_and_jobs(request, summary, failed_ids),
    )


def _example(summary: queries.IncidentSummary, jobs: Sequence[Job]) -> Failure | None:
    """Return the most telling of the incident's failures in these jobs."""
    failures = queries.incident_failures(summary).filter(job__id__any=[job.id for job in jobs])
    ordered = failures.order_by("recovered", "generic", "job__run__from_fork", "-happened_at")
    return next(iter(page_of_rows(ordered.select_related(None).select_related("job"), 0, 1)), None)


def _timeline_and_matrix(
    summary: queries.IncidentSummary,
    newest: Sequence[Job],
    failed_ids: Collection[int],
    last_good: Commit | None,
    landmarks: Sequence[Landmark],
) -> dict[str, object]:
    """Build the timeline of the incident's newest jobs, and the matrix of where it failed in their period."""
    repository = summary.incident.repository
    times = [job.created_at for job in newest] or [summary.first_seen]
    span = Selection.through(repository, min(times) - MARGIN, max(times) + MARGIN)
    spared = spared_runs(summary, newest, last_good.committed_at if last_good else None) if newest else []
    results = _test_results(summary, span, spared)
    owned = set(summary.owned_tests)
    spared = with_test_results(spared, (result for result in results if result.test in owned))
    if summary.tests:
        matrix = matrix_of_results(result for result in results if span.includes(result.created_at))
    else:
        matrix = matrix_of_jobs(queries.incident_jobs(summary), span)
    return {
        "chart": newest and timeline_figure(newest, failed_ids, spared, landmarks, url_by_id(repository, "job")),
        "drawn_runs": len(spared) if len(spared) >= MANY_RUNS and spared[-1].at > min(times) else None,
        "matrix": matrix,
        "shown_since": span.since if len(newest) == MAX_JOBS else None,
    }


def _pulls_and_jobs(
    request: HttpRequest, summary: queries.IncidentSummary, failed_ids: Collection[int]
) -> dict[str, Table]:
    """Build the tables of the pull requests and the jobs that the incident hit."""
    jobs = queries.incident_jobs(summary)
    members = list(sort_rows(request, jobs.values_list("id", "pull"), JOB_COLUMNS, "-created"))
    by_pull = Counter(pull for job_id, pull in members if pull and job_id in failed_ids)
    pulls = build_table(request, sorted(by_pull.items(), reverse=True), {}, prefix="pull_", size=15)
    pulls.page.object_list = _pulls_hit(summary.incident.repository, dict(pulls.rows), failed_ids)
    job_ids = [job_id for job_id, _ in members]
    table = build_table(request, with_table_fields(jobs), JOB_COLUMNS, "-created", size=15, keys=job_ids)
    return {"pulls": pulls, "jobs": table}


def _test_results(summary: queries.IncidentSummary, span: Selection, spared: Sequence[SparedRun]) -> list[JobResult]:
    """Return the results of the incident's first tests, over the matrix's `span` and the timeline's runs."""
    runs = spared if summary.owned_tests else ()
    times = [span.since, span.last, *(at for run in runs for at in (run.at, run.last_at))]
    return read_test_results(Selection.through(span.repository, min(times), max(times)), summary.tests)


def _merge_options(incident: Incident) -> list[tuple[int, str]]:
    """Return the value and the label of each incident that this one could be merged into."""
    choices = queries.merge_choices(incident, Selection.latest(incident.repository))
    return [(key, f"{key}: {truncate_middle(title, 70)}") for key, title in choices]


def _landmarks(
    summary: queries.IncidentSummary, suspects: Sequence[queries.SuspectCommit], commits: Mapping[str, Commit]
) -> list[Landmark]:
    """Return what the timeline shows besides jobs. A change of environment stands at the first job that had it."""
    incident = summary.incident

    def of_commit(kind: str, commit: Commit) -> Landmark:
        url = page_url(incident.repository, "commit", commit.sha)
        return Landmark(kind, commit.committed_at, f"{commit.sha[:7]} {commit.title[:80]}", url)

    landmarks = []
    if incident.environment_changes:
        text = "; ".join(truncate_middle(change, 80) for change in incident.environment_changes)
        landmarks.append(Landmark("environment change", incident.first_seen, text, ""))
    if incident.fix_sha in commits:
        landmarks.append(of_commit("fix", commits[incident.fix_sha]))
    return landmarks + [of_commit("suspect", suspect.commit) for suspect in suspects]


def _pulls_hit(
    repository: Repository, counts: Mapping[int, int], failed_ids: Collection[int]
) -> list[tuple[PullRequest, int, list[Job]]]:
    """Return the pull requests in `counts`, each with its number of failed jobs and those that still fail it."""
    pulls = list(PullRequest.objects.filter(repository=repository, number__in=counts).defer("body").order_by("-number"))
    heads = {pull.head_sha for pull in pulls if pull.state == "open"}
    candidates = Job.objects.filter(repository=repository, pull__in=counts, sha__in=heads, failed=True)
    hit = {job_id: sha for job_id, sha in candidates.values_list("id", "sha") if job_id in failed_ids}
    on_heads = Job.objects.filter(repository=repository, sha__in=set(hit.values())).select_related("lane")
    newest_first = sorted(on_heads.defer("step_rows"), key=lambda job: (job.created_at, job.id), reverse=True)
    by_head = group_by(newest_first, lambda job: job.sha)
    current = (job for head_jobs in by_head.values() for job in newest_executions(head_jobs) if job.id in hit)
    still_failing = group_by(current, lambda job: job.pull)
    return [(pull, counts[pull.number], still_failing.get(pull.number, [])) for pull in pulls]
