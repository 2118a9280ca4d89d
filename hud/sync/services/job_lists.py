"""Lists a run's jobs, again and again until the run has ended."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from hud.ci.models import Run
from hud.ci.models.jobs import STALE
from hud.core import signals
from hud.core.models import Repository, Work
from hud.core.services import queue
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.sync.services.download_policy import request_evidence
from hud.sync.services.jobs import store_jobs
from hud.sync.services.runs import is_in_focus, job_list_work, store_runs
from hud.sync.services.visibility import fetch_repository
from ingest.records.ci import COMPLETED, MAX_RUN_DURATION
from ingest.sources.errors import MissingError

MIN_WAIT = timedelta(minutes=2)
WAIT_PER_UNFINISHED_RUN = timedelta(seconds=15)


def list_jobs(work: Work) -> None:
    """Fetch and store the jobs of the run whose id is `work.key`, and schedule another listing if it is unfinished."""
    repository = work.repository
    github = github_for(work.repository)
    run = Run.objects.filter(pk=work.key).first()
    if run is None:
        return
    try:
        records = github.jobs(run.id, conditional=not run.finished)
        store_jobs(repository, run, records)
        record_notices(repository, github.unread, run_id=run.id)
        if not run.finished and all(record.status == COMPLETED for record in records):
            store_runs(repository, [github.run(run.id)])
    except MissingError:
        # A repository that the token has lost answers 404 too.
        fetch_repository(repository)
        Run.objects.filter(pk=run.id).without_result().update(deleted=True)
        record_notices(repository, ["GitHub no longer has this run: it was deleted, or has expired."], run_id=run.id)
        _mark_stale(repository, run)
        return
    if not run.finished or run.jobs.unfinished().exists():
        _schedule_relisting(repository, Run.objects.get(pk=run.id))


def _schedule_relisting(repository: Repository, run: Run) -> None:
    """Queue a later listing of an unfinished run, or mark it stale if it has been silent for too long."""
    if run.listed_version != run.version or (run.finished and not run.jobs.unfinished().exists()):
        return
    now = timezone.now()
    if now - run.updated_at > MAX_RUN_DURATION:
        _mark_stale(repository, run)
        return
    in_focus = is_in_focus(repository, run.workflow)
    queue.requeue([job_list_work(repository, run, in_focus, _relisting_delay(repository, run, in_focus, now))])


def _relisting_delay(repository: Repository, run: Run, in_focus: bool, now: datetime) -> timedelta:
    """Return how long to wait before listing the run again.

    Longer when many runs are unfinished, which bounds the cost, and for a run that looks stuck.
    """
    recent = Run.objects.filter(repository=repository, created_at__gt=now - queue.RECENT)
    load_delay = WAIT_PER_UNFINISHED_RUN * recent.unfinished().count()
    if in_focus:
        load_delay /= 2
    stuck_delay = (now - run.updated_at - queue.RECENT) / 4
    return max(MIN_WAIT, load_delay, stuck_delay)


@transaction.atomic
def _mark_stale(repository: Repository, run: Run) -> None:
    """Complete the run and its unfinished jobs as stale, and queue the downloads of what did finish."""
    Run.objects.filter(pk=run.id).unfinished().update(status=COMPLETED, conclusion=STALE)
    run.jobs.unfinished().update(status=COMPLETED, conclusion=STALE)
    run.refresh_from_db()
    run.listed_version = run.version
    run.save(update_fields=["listed_version"])
    signals.runs_changed.send(repository=repository, shas=[run.sha])
    request_evidence(repository, run, [])
