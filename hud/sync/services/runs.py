"""Lists and stores workflow runs."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction

from hud.ci.models import Job, Run, TrunkCommit
from hud.ci.models.jobs import STALE
from hud.core import signals
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.conventions import conventions
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.sync.services.commits import store_commits
from hud.sync.services.lane_moves import update_variants
from hud.sync.services.pulls import pull_work_for
from ingest.parsers.refs import COMMIT_EVENTS, is_dispatch_branch, run_target
from ingest.parsers.run_parameters import PARAMETERIZED_EVENTS, title_parameters
from ingest.records.ci import COMPLETED, Origin, RunRecord
from ingest.sources.errors import SourceError
from ingest.sources.github import RunCursor, format_timestamp

PROGRESS_FIELDS = ["attempt", "status", "conclusion", "updated_at"]
FIRST_PAGE = RunCursor()


def listing_work(
    repository: Repository,
    workflow_id: int | None,
    since: datetime,
    cursor: RunCursor = FIRST_PAGE,
    reached: datetime | None = None,
) -> Work:
    """Return the work item that lists one page of runs, of one workflow or (with None) of all.

    `reached` is the creation time of the oldest run listed so far, which ranks the item in the queue.
    """
    before = cursor.before and cursor.before.isoformat()
    payload = {"workflow": workflow_id, "since": since.isoformat(), "page": cursor.page, "before": before}
    key = f"{workflow_id or 'all'} since {format_timestamp(since)}"
    return queue.new_work(repository, WorkKind.RUNS, key, Priority.LISTING, reached, payload=payload)


def list_runs(work: Work) -> None:
    """Store one page of runs, and queue the next, so that a long listing can be resumed and overtaken."""
    repository = work.repository
    payload = work.payload
    github = github_for(work.repository)
    since = datetime.fromisoformat(payload["since"])
    cursor = RunCursor(payload["page"], payload["before"] and datetime.fromisoformat(payload["before"]))
    try:
        records, next_cursor = github.runs(payload["workflow"], since, cursor)
    except SourceError as error:
        if error.status != 422 or cursor.before or cursor == FIRST_PAGE:
            raise
        # GitHub will not page this deep without a filter.
        queue.requeue([listing_work(repository, payload["workflow"], since, RunCursor(before=work.happened_at))])
        return
    record_notices(repository, github.unread)
    with transaction.atomic():
        store_runs(repository, [record for record in records if record.created_at >= repository.since])
        _recheck_unlisted(work, records, since, is_last=not next_cursor)
        if next_cursor:
            reached = min(record.created_at for record in records)
            queue.requeue([listing_work(repository, payload["workflow"], since, next_cursor, reached)])


def _recheck_unlisted(work: Work, page: Sequence[RunRecord], since: datetime, is_last: bool) -> None:
    """Queue a look at the stored runs without a result that this page should have had, since they may be deleted."""
    is_first = work.payload["page"] == FIRST_PAGE.page and not work.payload["before"]
    oldest = since if is_last else min(record.created_at for record in page)
    runs = Run.objects.filter(repository=work.repository, created_at__gte=oldest, id__gt=0, deleted=False)
    if not is_first:
        runs = runs.filter(created_at__lte=work.happened_at)
    if work.payload["workflow"]:
        runs = runs.filter(workflow_key=work.payload["workflow"])
    # An unfinished run is listed on a timer anyway.
    unlisted = runs.finished().without_result().exclude(id__in=[record.id for record in page])
    queue.enqueue(job_list_work(work.repository, run, in_focus=False) for run in unlisted)


@transaction.atomic
def store_runs(repository: Repository, records: Sequence[RunRecord]) -> None:
    """Create or advance the runs that are in scope, and queue reading their jobs, pull requests and commits."""
    by_id = {record.id: record for record in records}
    records = [by_id[run_id] for run_id in sorted(by_id)]
    known = Run.objects.select_for_update().order_by("id").in_bulk([record.id for record in records])
    added = []
    unlisted = []
    for record in records:
        run = _new_run(repository, record)
        stored = known.get(run.id)
        if stored is None and not is_branch_in_scope(repository, run):
            continue
        if stored is None:
            added.append(run)
        elif _progress(run) > _progress(stored):
            run.listed_version = stored.listed_version
            run.save(update_fields=PROGRESS_FIELDS)
        else:
            run = stored
        if run.listed_version != run.version:
            unlisted.append(run)
    Run.objects.bulk_create(added, ignore_conflicts=True)
    update_variants(repository, added)
    store_commits(repository, [by_id[run.id].commit for run in added])
    signals.runs_changed.send(repository=repository, shas={run.sha for run in unlisted})
    workflows = {run.workflow for run in unlisted}
    in_focus = {workflow: is_in_focus(repository, workflow) for workflow in workflows}
    work = [job_list_work(repository, run, in_focus[run.workflow]) for run in unlisted]
    work.extend(filter(None, (pull_work_for(repository, run) for run in added)))
    work.extend(commit_work(repository, added))
    queue.requeue(work)


def is_branch_in_scope(repository: Repository, run: Run) -> bool:
    """Return whether the run is of a pull request, the default branch, a dispatch of ours, or a branch in scope."""
    if run.origin == Origin.PULL or run.branch == repository.default_branch or is_dispatch_branch(run.branch):
        return True
    return repository.scope.has_branch(run.branch)


def job_list_work(repository: Repository, run: Run, in_focus: bool, delay: timedelta = timedelta()) -> Work:
    """Return the work item that lists the run's jobs."""
    return queue.new_work(
        repository, WorkKind.JOBS, run.id, Priority.JOB_LIST, run.updated_at, in_focus=in_focus, delay=delay
    )


def is_in_focus(repository: Repository, workflow: str) -> bool:
    """Return whether the workflow names a GPU family in focus, or has run jobs on one."""
    if repository.scope.focuses_on(conventions().family_named_in(workflow)):
        return True
    return Job.objects.filter(lane__repository=repository, lane__workflow=workflow, gpu__in=repository.focus).exists()


def _new_run(repository: Repository, record: RunRecord) -> Run:
    """Build an unsaved run, with the branch and pull request that it tests."""
    # With `run-name`, GitHub gives the run's title in place of its workflow's name.
    workflow = repository.workflow_names.get(str(record.workflow_id), record.workflow)
    parameters = None
    if record.event in PARAMETERIZED_EVENTS and not is_dispatch_branch(record.branch):
        subject = record.commit.message.partition("\n")[0]
        parameters = title_parameters(
            record.title, workflow=workflow, subject=subject, branch=record.branch, number=record.number
        )
    if record.event in COMMIT_EVENTS and not record.from_fork:
        record = replace(record, branch=repository.branch_now(record.branch, record.created_at))
    target = run_target(record, repository.default_branch, repository.is_trunk)
    return Run(
        id=record.id,
        repository=repository,
        workflow=workflow,
        parameters=parameters,
        workflow_key=record.workflow_id,
        title=record.title,
        attempt=record.attempt,
        event=record.event,
        origin=target.origin,
        branch=target.branch,
        sha=record.commit.sha,
        pull=target.pull,
        head_repository=record.head_repository,
        from_fork=record.from_fork,
        status=record.status,
        conclusion=record.conclusion,
        created_at=record.created_at,
        updated_at=record.updated_at,
    )


def _progress(run: Run) -> tuple[int, bool, datetime]:
    """Return a key that rises as a run advances.

    Responses can be stale or out of order, so a stored run is only replaced by one with a higher key.
    """
    return run.attempt, run.status == COMPLETED and run.conclusion != STALE, run.updated_at


def commit_work(repository: Repository, runs: Sequence[Run]) -> list[Work]:
    """Return work items that list each trunk branch whose stored history lacks a commit of these runs."""
    tested = {(run.branch, run.sha) for run in runs if run.origin == Origin.TRUNK}
    stored = TrunkCommit.objects.filter(repository=repository, commit__sha__in=[sha for _, sha in tested])
    branches = {branch for branch, _ in tested - set(stored.values_list("branch", "commit__sha"))}
    return [queue.new_work(repository, WorkKind.COMMITS, branch, Priority.LISTING) for branch in branches]
