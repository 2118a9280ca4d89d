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
from ingest.records.ci import COMPLETED, MAX_RUN_DURATION
from ingest.sources.errors import MissingError

MIN_WAIT = timedelta(minutes=2)
WAIT_PER_UNFINISHED_RUN = timedelta(seconds=15)


def list_jobs(work: Work) -> None:
    repository = work.repository
    github = github_for(work.repository)
    run = Run.objects.get(pk=work.key)
    try:
        records = github.jobs(run.id, conditional=not run.finished)
        store_jobs(repository, run, records)
        record_notices(repository, github.unread, run_id=run.id)
        if not run.finished and all(record.status == COMPLETED for record in records):
            store_runs(repository, [github.run(run.id)])
    except MissingError:
        record_notices(repository, ["GitHub no longer has this run: it was deleted, or has expired."], run_id=run.id)
        _give_up(repository, run)
        return
    _watch(repository, Run.objects.get(pk=run.id))


def _watch(repository: Repository, run: Run) -> None:
    """List an unfinished run again later, or give it up."""
    if run.listed_version != run.version or (run.finished and not run.jobs.exclude(status=COMPLETED).exists()):
        return
    now = timezone.now()
    if now - run.updated_at > MAX_RUN_DURATION:
        _give_up(repository, run)
        return
    in_focus = is_in_focus(repository, run.workflow)
    queue.requeue([job_list_work(repository, run, in_focus, _wait(repository, run, in_focus, now))])


def _wait(repository: Repository, run: Run, in_focus: bool, now: datetime) -> timedelta:
    """Longer when many runs are unfinished, which bounds the cost, and for a run that looks stuck."""
    recent = Run.objects.filter(repository=repository, created_at__gt=now - queue.RECENT)
    share = WAIT_PER_UNFINISHED_RUN * recent.exclude(status=COMPLETED).count()
    return max(MIN_WAIT, share / 2 if in_focus else share, (now - run.updated_at - queue.RECENT) / 4)


@transaction.atomic
def _give_up(repository: Repository, run: Run) -> None:
    Run.objects.filter(pk=run.id).exclude(status=COMPLETED).update(status=COMPLETED, conclusion=STALE)
    run.jobs.exclude(status=COMPLETED).update(status=COMPLETED, conclusion=STALE)
    run.refresh_from_db()
    run.listed_version = run.version
    run.save(update_fields=["listed_version"])
    signals.runs_changed.send(repository=repository, shas=[run.sha])
    request_evidence(repository, run, [])
