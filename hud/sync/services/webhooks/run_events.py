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
    run: RunRecord
    workflow: str
    file: str


@dataclass(frozen=True)
class JobEvent:
    job: JobRecord
    run_id: int
    workflow: str


def parse_run_event(event: str, payload: Json) -> RunEvent | JobEvent:
    item = payload[event]
    if event == "workflow_job":
        return JobEvent(read_job(item), int(item["run_id"]), storable(item.get("workflow_name") or ""))
    run = read_run(item)
    workflow = payload.get("workflow") or item
    return RunEvent(run, str(workflow.get("name") or run.workflow), str(workflow.get("path")).rpartition("/")[2])


def store_run_events(
    repository: Repository, news: Sequence[RunEvent | JobEvent], waiting_since: datetime
) -> timedelta | None:
    """Returns how long to wait, if the jobs cannot be stored before more is known of their run."""
    runs = [item for item in news if isinstance(item, RunEvent)]
    if runs:
        latest = max(runs, key=lambda item: (item.run.attempt, item.run.status == COMPLETED, item.run.updated_at))
        if not repository.scope.has_workflow(latest.workflow, latest.file) or latest.run.created_at < repository.since:
            return None
        store_runs(repository, [latest.run])
    jobs = [item for item in news if isinstance(item, JobEvent)]
    if not jobs:
        return None
    records = _latest([item.job for item in jobs])
    run_id = jobs[0].run_id
    stored = Run.objects.filter(repository=repository, pk=run_id)
    run = stored.first()
    if run is None or run.attempt < max(record.attempt for record in records):
        if run is None and (runs or not _may_be_in_scope(repository, jobs)):
            return None
        wait = waiting_since + RUN_WEBHOOK_WAIT - timezone.now()
        if wait > timedelta() and not any(record.conclusion in FAILED_CONCLUSIONS for record in records):
            return wait
        _request_run(repository, run_id)
        run = stored.first()
    if run:
        _store_executions(repository, run, records)
    return None


def _latest(records: Sequence[JobRecord]) -> list[JobRecord]:
    def progress(job: JobRecord) -> tuple[bool, bool, int]:
        return job.status == COMPLETED, job.status == "in_progress", sum(step.status == COMPLETED for step in job.steps)

    return list({record.id: record for record in sorted(records, key=progress)}.values())


def _may_be_in_scope(repository: Repository, jobs: Sequence[JobEvent]) -> bool:
    """A job names its workflow but not the file. One that is left out wrongly is listed when its run arrives."""
    scope = repository.scope
    workflow = jobs[0].workflow
    if not any(scope.has_job(workflow, item.job.name) for item in jobs):
        return False
    return scope.has_workflow(workflow, "") or repository.lane_set.filter(workflow=workflow).exists()


def _request_run(repository: Repository, run_id: int) -> None:
    try:
        record = github_for(repository).run(run_id)
    except MissingError:
        return
    if record.created_at >= repository.since:
        store_runs(repository, [record])


def _store_executions(repository: Repository, run: Run, records: Sequence[JobRecord]) -> None:
    """Only the whole list can tell for certain which jobs of a re-run are copies, so doubtful ones are left to it."""
    certain = [record for record in records if record.attempt == 1 or _began_in_its_attempt(record)]
    store_jobs(repository, run, certain, whole_list=False)
    if len(certain) < len(records):
        queue.enqueue([job_list_work(repository, run, is_in_focus(repository, run.workflow))])


def _began_in_its_attempt(job: JobRecord) -> bool:
    """A copy keeps the start of its original, which is before it was created."""
    return job.created_at is not None and (job.started_at is None or job.started_at >= job.created_at)
