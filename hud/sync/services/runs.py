"""Lists and stores workflow runs."""

from collections.abc import Sequence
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
from hud.sync.services.pulls import pull_work_for
from ingest.parsers.refs import run_target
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
    before = cursor.before and cursor.before.isoformat()
    payload = {"workflow": workflow_id, "since": since.isoformat(), "page": cursor.page, "before": before}
    key = f"{workflow_id or 'all'} since {format_timestamp(since)}"
    return queue.new_work(repository, WorkKind.RUNS, key, Priority.LISTING, reached, payload=payload)


def list_runs(work: Work) -> None:
    """Read one page, and leave the next as work, so that a long listing can be resumed and overtaken."""
    repository = work.repository
    payload = work.payload
    github = github_for(work.repository)
    since = datetime.fromisoformat(payload["since"])
    cursor = RunCursor(payload["page"], payload["before"] and datetime.fromisoformat(payload["before"]))
    try:
        records, following = github.runs(payload["workflow"], since, cursor)
    except SourceError as error:
        if error.status != 422 or cursor.before or cursor == FIRST_PAGE:
            raise
        # GitHub will not page this deep without a filter.
        queue.requeue([listing_work(repository, payload["workflow"], since, RunCursor(before=work.happened_at))])
        return
    record_notices(repository, github.unread)
    with transaction.atomic():
        store_runs(repository, [record for record in records if record.created_at >= repository.since])
        if following:
            reached = min(record.created_at for record in records)
            queue.requeue([listing_work(repository, payload["workflow"], since, following, reached)])


@transaction.atomic
def store_runs(repository: Repository, records: Sequence[RunRecord]) -> None:
    records = sorted({record.id: record for record in records}.values(), key=lambda record: record.id)
    known = Run.objects.select_for_update().order_by("id").in_bulk([record.id for record in records])
    added = []
    unlisted = []
    for record in records:
        run = _new_run(repository, record)
        if (
            run.origin != Origin.PULL
            and run.branch != repository.default_branch
            and not repository.scope.has_branch(run.branch)
        ):
            continue
        stored = known.get(run.id)
        if stored is None:
            added.append((run, record))
        elif _progress(run) > _progress(stored):
            run.listed_version = stored.listed_version
            run.save(update_fields=PROGRESS_FIELDS)
        else:
            run = stored
        if run.listed_version != run.version:
            unlisted.append(run)
    Run.objects.bulk_create([run for run, _ in added], ignore_conflicts=True)
    store_commits(repository, [record.commit for _, record in added])
    signals.runs_changed.send(repository=repository, shas={run.sha for run in unlisted})
    in_focus = {name: is_in_focus(repository, name) for name in {run.workflow for run in unlisted}}
    queue.requeue(
        [
            *(job_list_work(repository, run, in_focus[run.workflow]) for run in unlisted),
            *(work for run, _ in added if (work := pull_work_for(repository, run))),
            *commit_work(repository, [run for run, _ in added]),
        ]
    )


def job_list_work(repository: Repository, run: Run, in_focus: bool, delay: timedelta = timedelta()) -> Work:
    return queue.new_work(
        repository, WorkKind.JOBS, run.id, Priority.JOB_LIST, run.updated_at, in_focus=in_focus, delay=delay
    )


def is_in_focus(repository: Repository, workflow: str) -> bool:
    if repository.scope.focuses_on(conventions().family_named_in(workflow)):
        return True
    return Job.objects.filter(lane__repository=repository, lane__workflow=workflow, gpu__in=repository.focus).exists()


def _new_run(repository: Repository, record: RunRecord) -> Run:
    target = run_target(record, repository.default_branch, repository.is_trunk)
    return Run(
        id=record.id,
        repository=repository,
        workflow=record.workflow,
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
    """Replies can be stale or out of order, so a run only ever moves forward along this."""
    return run.attempt, run.status == COMPLETED and run.conclusion != STALE, run.updated_at


def commit_work(repository: Repository, runs: Sequence[Run]) -> list[Work]:
    tested = {(run.branch, run.sha) for run in runs if run.origin == Origin.TRUNK}
    placed = TrunkCommit.objects.filter(repository=repository, commit__sha__in=[sha for _, sha in tested])
    branches = {branch for branch, _ in tested - set(placed.values_list("branch", "commit__sha"))}
    return [queue.new_work(repository, WorkKind.COMMITS, branch, Priority.LISTING) for branch in branches]
