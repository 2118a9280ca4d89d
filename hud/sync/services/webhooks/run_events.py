"""Stores what `workflow_run` and `workflow_job` webhooks say about one run, whatever their order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from hud.ci.models import Run
from hud.ci.models.jobs import FAILED_CONCLUSIONS
from hud.core.models import Repository
from hud.core.services import queue
from hud.github.services.client import github_for
from hud.sync.services.jobs import store_jobs
from hud.sync.services.runs import is_in_focus, job_list_work, store_runs
from ingest.parsers.github_responses import Json, read_job, read_run
from ingest.parsers.text import storable
from ingest.records.ci import COMPLETED, JobRecord, RunRecord
from ingest.sources.errors import MissingError

EVENTS = ("workflow_run", "workflow_job")
RUN_WEBHOOK_WAIT = timedelta(seconds=15)
"""How long a job waits for its run's own webhook, before a request is spent on the run."""


@dataclass(frozen=True)
class RunEvent:
    """A `workflow_run` webhook: the run, with its workflow's name and file name."""

    run: RunRecord
    workflow: str
    file: str


@dataclass(frozen=True)
class JobEvent:
    """A `workflow_job` webhook: the job, with its run's id and its workflow's name."""

    job: JobRecord
    run_id: int
    workflow: str


def parse_run_event(event: str, payload: Json) -> RunEvent | JobEvent:
    """Parse the payload of a `workflow_run` or `workflow_job` webhook."""
    item = payload[event]
    if event == "workflow_job":
        return JobEvent(read_job(item), int(item["run_id"]), storable(item.get("workflow_name") or ""))
    run = read_run(item)
    workflow = payload.get("workflow") or item
    return RunEvent(run, str(workflow.get("name") or run.workflow), str(workflow.get("path")).rpartition("/")[2])


def store_run_events(
    repository: Repository, news: Sequence[RunEvent | JobEvent], waiting_since: datetime
) -> timedelta | None:
    """Store the latest state of one run and its jobs from their events (`news`).

    Returns how long to wait, if the jobs cannot be stored before more is known of their run.
    """
    run_events = [event for event in news if isinstance(event, RunEvent)]
    if run_events:
        latest = max(
            run_events, key=lambda event: (event.run.attempt, event.run.status == COMPLETED, event.run.updated_at)
        )
        if not repository.scope.has_workflow(latest.workflow, latest.file) or latest.run.created_at < repository.since:
            return None
        store_runs(repository, [latest.run])
    job_events = [event for event in news if isinstance(event, JobEvent)]
    if not job_events:
        return None
    records = _latest([event.job for event in job_events])
    run_id = job_events[0].run_id
    stored = Run.objects.filter(repository=repository, pk=run_id)
    run = stored.first()
    if run is None or run.attempt < max(record.attempt for record in records):
        if run is None and (run_events or not _may_be_in_scope(repository, job_events)):
            return None
        wait = waiting_since + RUN_WEBHOOK_WAIT - timezone.now()
        if wait > timedelta() and not any(record.conclusion in FAILED_CONCLUSIONS for record in records):
            return wait
        _fetch_run(repository, run_id)
        run = stored.first()
    if run:
        _store_executions(repository, run, records)
    return None


def _latest(records: Sequence[JobRecord]) -> list[JobRecord]:
    """Return the most advanced record of each job."""

    def progress(job: JobRecord) -> tuple[bool, bool, int]:
        return job.status == COMPLETED, job.status == "in_progress", sum(step.status == COMPLETED for step in job.steps)

    return list({record.id: record for record in sorted(records, key=progress)}.values())


def _may_be_in_scope(repository: Repository, jobs: Sequence[JobEvent]) -> bool:
    """Return whether these jobs may be in the repository's scope.

    A job names its workflow but not the file. One that is left out wrongly is listed when its run arrives.
    """
    scope = repository.scope
    workflow = jobs[0].workflow
    if not any(scope.has_job(workflow, item.job.name) for item in jobs):
        return False
    return scope.has_workflow(workflow, "") or repository.lane_set.filter(workflow=workflow).exists()


def _fetch_run(repository: Repository, run_id: int) -> None:
    """Fetch and store the run, unless it is gone or older than the synced period."""
    try:
        record = github_for(repository).run(run_id)
    except MissingError:
        return
    if record.created_at >= repository.since:
        store_runs(repository, [record])


def _store_executions(repository: Repository, run: Run, records: Sequence[JobRecord]) -> None:
    """Store the jobs that certainly ran, and queue a listing for the rest.

    A re-run copies the jobs that it does not repeat, and only the whole list shows for certain which are copies.
    """
    certain = [record for record in records if record.attempt == 1 or _began_in_its_attempt(record)]
    store_jobs(repository, run, certain, whole_list=False)
    if len(certain) < len(records):
        queue.enqueue([job_list_work(repository, run, is_in_focus(repository, run.workflow))])


def _began_in_its_attempt(job: JobRecord) -> bool:
    """Return whether the job did not start before its own attempt.

    A copy keeps the start of its original, which is before it was created.
    """
    return job.created_at is not None and (job.started_at is None or job.started_at >= job.created_at)
