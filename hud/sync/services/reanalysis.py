"""Reads stored jobs again, when the rules or what is known of their lane have changed."""

from datetime import timedelta

from django.db.models import Max, Q

from hud.ci.analysis.phases import phase_columns
from hud.ci.models import Job, JobLog, Run
from hud.ci.queries.results import pruned_until
from hud.ci.queries.stored_logs import open_log
from hud.ci.services.id_corrections import correct_stored_ids
from hud.ci.services.log_baselines import baseline_of
from hud.core.models import Notice, Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.core.services.conventions import conventions
from hud.core.services.notices import record_notices
from hud.sync.services.failures import rebuild_failures
from hud.sync.services.gpu_families import correct_gpu_families
from hud.sync.services.lane_moves import read_missing_parameters, rename_lanes
from hud.sync.services.logs import explain_failed_log, save_explanation
from hud.sync.services.rejudging import request_rejudging
from hud.sync.services.runs import job_list_work

REVIEWED_SPAN = timedelta(days=14)
COLUMNS = ("setup_seconds", "pull_seconds", "test_seconds")
JOBS_PER_WRITE = 500


def request_reexplaining(repository: Repository, jobs: Q) -> int:
    """Queue these jobs to be explained again, and return how many there are."""
    ids = list(Job.objects.filter(jobs, repository=repository).values_list("id", flat=True).distinct())
    queue.requeue(
        queue.new_work(repository, WorkKind.REEXPLAIN, key, Priority.REVIEW, job_id=key, needs_github=False)
        for key in ids
    )
    return len(ids)


def reexplain_history(repository: Repository) -> int:
    """Apply today's ids and rules to everything that is stored, and return how many jobs were queued."""
    correct_stored_ids(repository)
    correct_gpu_families(repository)
    recompute_job_phases(repository)
    _correct_runs(repository)
    request_rejudging(repository)
    with_failures = Q(failed=True) | Q(report__failed__gt=0) | Q(report__flaky__gt=0)
    return request_reexplaining(repository, with_failures & Q(created_at__gt=pruned_until(repository)))


def _correct_runs(repository: Repository) -> None:
    """Correct what version 0.1.0 stored of renamed workflows, variants, deleted runs and a narrowed scope."""
    for key, name in repository.workflow_names.items():
        rename_lanes(repository, int(key), name)
    read_missing_parameters(repository)
    runs = Run.objects.filter(repository=repository)
    notices = Notice.objects.filter(repository=repository)
    gone = notices.filter(text__startswith="GitHub no longer has this run")
    runs.filter(id__in=gone.values("run_id")).without_result().update(deleted=True)
    notices.filter(text__startswith="No workflow matches").delete()
    queued = set(Work.objects.filter(repository=repository, kind=WorkKind.JOBS).values_list("key", flat=True))
    for run in runs.filter(listed_version=""):
        if str(run.id) in queued:
            continue
        if run.finished and not run.jobs.unfinished().exists():
            runs.filter(pk=run.pk).update(listed_version=run.version)
        else:
            queue.enqueue([job_list_work(repository, run, in_focus=False)])


def review_lane(work: Work) -> None:
    """Explain again a lane's recent failures that were compared with fewer passing jobs than it has now.

    Failed jobs are read first, so the passing jobs that they are compared with often come later.
    """
    repository = work.repository
    lane_id = int(work.key)
    newest = Job.objects.filter(lane_id=lane_id).aggregate(newest=Max("created_at"))["newest"]
    if newest:
        recent = Q(lane_id=lane_id, failed=True, created_at__gte=newest - REVIEWED_SPAN)
        for job_id in Job.objects.filter(recent, timed_out=True).values_list("id", flat=True):
            rebuild_failures(repository, job_id)
        outdated = Q(log__guessed=True) & ~Q(log__baseline_size=len(baseline_of(lane_id)))
        request_reexplaining(repository, recent & outdated)


def reexplain(work: Work) -> None:
    """Explain one job again from its stored log, or else from what was read of it."""
    repository = work.repository
    job_id = int(work.key)
    log = JobLog.objects.filter(job_id=job_id).exclude(stored_as="").select_related("job").first()
    if log is None:
        rebuild_failures(repository, job_id)
        return
    try:
        with open_log(log) as stream:
            explanation = explain_failed_log(repository, log, stream)
    except FileNotFoundError:
        text = "The stored log is gone from the data folder, so the job keeps its earlier explanation."
        record_notices(repository, [text], run_id=log.job.run_id, job_id=job_id)
        return
    save_explanation(repository, log, explanation)


def recompute_job_phases(repository: Repository) -> None:
    """Split each job's time into set-up, image pull and tests again, by today's conventions."""
    finished = Job.objects.filter(repository=repository, duration_seconds__isnull=False)
    for batch in batches(finished.values_list("id", flat=True), JOBS_PER_WRITE):
        changed = []
        for job in Job.objects.filter(id__in=batch).only("step_rows", "duration_seconds", *COLUMNS):
            columns = phase_columns(job.steps, job.duration_seconds, conventions())
            if any(getattr(job, name) != seconds for name, seconds in columns.items()):
                changed.append(Job(id=job.id, **columns))
        Job.objects.bulk_update(changed, COLUMNS)
