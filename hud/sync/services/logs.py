"""Downloads a job's log and annotations, and stores what they say."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from operator import attrgetter
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.ci.models import Job, JobLog
from hud.ci.services.log_baselines import baseline_of, extend_baseline
from hud.ci.services.log_storage import store_log_text
from hud.ci.services.nodes import store_node
from hud.core import signals
from hud.core.models import Repository, Work
from hud.core.services import queue
from hud.core.services.conventions import conventions
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.sync.services.download_policy import lane_review_work, request_artifacts
from hud.sync.services.downloads import raising_storage_errors, scratch_file, try_s3
from hud.sync.services.failures import explanation_to_json, rebuild_failures
from hud.sync.services.image_builds import rocm_of_built_image, rocm_of_built_images
from ingest.errors import UnreadableError
from ingest.parsers.logs.causes import SCORER_RULE
from ingest.parsers.logs.explain import explain
from ingest.parsers.logs.passing import read_passing_log
from ingest.parsers.logs.rules import load_rules
from ingest.parsers.refs import is_dispatch_branch
from ingest.records.ci import COMPLETED
from ingest.records.failures import Environment, Explanation
from ingest.sources.errors import ExpiredError, MissingError, SourceError, TemporaryError

TIMED_OUT = "has exceeded the maximum execution time"
UPLOAD_DELAY = timedelta(minutes=15)
LATE_LOG_TRIES = 4
PASSING_LOGS_PER_BATCH = 50
MAX_BATCH_SECONDS = 1
"""After this long a batch starts no further download, so that more urgent work does not wait for it."""
ENVIRONMENT_FIELDS = ("image", "rocm", "driver", "gfx", "gpu_uuids", "merged_onto", "gpu")


def read_log(work: Work) -> None:
    """Download and explain the log of the job whose id is `work.key`, unless that is done.

    Annotations are read too where the log may not show the cause: a timeout or a lost runner.
    """
    repository = work.repository
    job = Job.objects.select_related("run").filter(pk=work.key, log=None).first()
    if job is None:
        return
    # A retry runs alone, since another log of its batch may have been what failed.
    if job.conclusion == "success" and work.tries == 1:
        with scratch_file() as path:
            _read_passing_logs(work, job, path)
        return
    log = JobLog(job=job, found=False)
    explanation = Explanation()
    cancelled = job.conclusion == "cancelled"
    if cancelled:
        _read_annotations(repository, log)
    if job.failed or not cancelled:
        with scratch_file() as path:
            explanation = _read_text(repository, log, path, work.tries < LATE_LOG_TRIES and _log_may_be_late(job))
    if job.failed and not cancelled and (_cut_short(job) or all(failure.generic for failure in explanation.failures)):
        _read_annotations(repository, log)
    with transaction.atomic():
        save_explanation(repository, log, explanation)
        if cancelled and job.failed:
            request_artifacts(repository, job.run)


def _read_passing_logs(work: Work, job: Job, path: Path) -> None:
    """Read a passing job's log and others that are as urgent, each through `path`, and store them together.

    Nearly all logs are of passing jobs, and storing each alone takes longer than reading it.
    """
    repository = work.repository
    deadline = time.monotonic() + MAX_BATCH_SECONDS

    def read(job: Job) -> tuple[JobLog, Explanation]:
        log = JobLog(job=job, found=False)
        return log, _read_text(repository, log, path, _log_may_be_late(job))

    explained = [read(job)]
    unread = Q(job__conclusion="success", job__log=None)
    with queue.batched_with(work, unread, PASSING_LOGS_PER_BATCH - 1) as keys:
        others = Job.objects.filter(pk__in=keys).prefetch_related("run").order_by("-completed_at")
        # A log that cannot be had now gets a turn of its own, which retries it or records why.
        with suppress(SourceError):
            for other in others:
                if time.monotonic() > deadline:
                    break
                explained.append(read(other))
        with transaction.atomic():
            _save_passing_logs(repository, explained)
            queue.finish_batched(work, [str(log.job_id) for log, _ in explained[1:]])


def store_external_log(repository: Repository, job: Job, path: Path) -> None:
    """Explain and store the log of a job that is not from Actions, in place of any that it had."""
    log = JobLog(job=job, found=True)
    passed = job.conclusion == "success"
    explanation = _read_passed(repository, job, path) if passed else _read_failed(repository, log, path)
    save_explanation(repository, log, explanation)


def _cut_short(job: Job) -> bool:
    return any(step.status != COMPLETED for step in job.steps)


def _log_may_be_late(job: Job) -> bool:
    """Return whether GitHub may yet get the log. A lost runner leaves a step unfinished, and never sends one."""
    ended_recently = job.completed_at is not None and timezone.now() - job.completed_at < UPLOAD_DELAY
    return ended_recently and not _cut_short(job)


def _read_annotations(repository: Repository, log: JobLog) -> None:
    """Fetch the job's failure annotations onto `log`, and mark the job as failed if they show a timeout."""
    job = log.job
    try:
        log.annotations = github_for(repository).failure_annotations(job.check_run_id)
    except SourceError as error:
        if error.status != 403:
            raise
        text = f"The annotations that show a timeout or a lost runner could not be read: {error}"
        record_notices(repository, [text], run_id=job.run_id, job_id=job.id)
    if any(TIMED_OUT in message for message in log.annotations):
        job.timed_out = True
        job.failed = True


def _read_text(repository: Repository, log: JobLog, path: Path, may_arrive_later: bool) -> Explanation:
    """Download the log to `path` and explain it. If it cannot be had, retry later or return an empty explanation."""
    job = log.job
    try:
        with raising_storage_errors():
            _download(repository, job, path)
            explanation = _read_failed(repository, log, path) if job.failed else _read_passed(repository, job, path)
    except ExpiredError:
        problem = "The log has expired on GitHub." if job.failed else ""
    except MissingError as error:
        if may_arrive_later:
            raise TemporaryError("GitHub does not have the log yet") from error
        problem = "GitHub has no log for this job." if job.failed else ""
    except UnreadableError as error:
        problem = f"The log was not read: {error}."
    else:
        log.found = True
        return explanation
    record_notices(repository, filter(None, [problem]), run_id=job.run_id, job_id=job.id)
    return Explanation()


def _download(repository: Repository, job: Job, path: Path) -> None:
    """Download the job's log to `path` from S3, or else from GitHub."""
    limit = settings.HUD_LIMITS.log_bytes
    if not (repository.s3_logs_url and try_s3(repository, lambda s3: s3.download_log(job.id, path, limit))):
        github_for(repository).download_log(job.id, path, limit)


def _read_failed(repository: Repository, log: JobLog, path: Path) -> Explanation:
    """Store the text of a failed job's log, and explain it."""
    store_log_text(log, path)
    signals.log_downloaded.send(job=log.job, path=path)
    with path.open("rb") as stream:
        return explain_failed_log(repository, log, stream)


def explain_failed_log(repository: Repository, log: JobLog, stream: IO[bytes]) -> Explanation:
    """Find the failures in a log, using the repository's rules and the lane's baseline of passing logs.

    Also records on `log` what the explanation depends on, so that it can be recomputed when that changes.
    """
    rules = load_rules(repository.log_rules)
    baseline = baseline_of(log.job.lane_id)
    explanation = explain(stream, rules=rules, baseline=baseline, limits=settings.HUD_LIMITS)
    log.rules_version = rules.version
    log.baseline_size = len(baseline)
    log.guessed = any(failure.rule == SCORER_RULE for failure in explanation.failures)
    return explanation


def _read_passed(repository: Repository, job: Job, path: Path) -> Explanation:
    """Read the environment and flaky tests from a passing log, and add its lines to the lane's baseline."""
    signals.log_downloaded.send(job=job, path=path)
    with path.open("rb") as stream:
        explanation, fingerprints = read_passing_log(stream, limits=settings.HUD_LIMITS)
    # A fork's author could print a real error in a passing job, to hide it later.
    if not job.run.from_fork and extend_baseline(job.lane_id, fingerprints):
        queue.requeue([lane_review_work(repository, job.lane_id)])
    return explanation


@transaction.atomic(savepoint=False)
def save_explanation(repository: Repository, log: JobLog, explanation: Explanation) -> None:
    """Save the log with its explanation, copy the environment to the job, and rebuild the job's failures."""
    job = log.job
    _apply_explanation(log, explanation, rocm_of_built_image(job))
    job.save(update_fields=[*ENVIRONMENT_FIELDS, "failed", "timed_out"])
    log.save()
    if job.failed or explanation.flaky:
        rebuild_failures(repository, job.id)
    else:
        signals.jobs_changed.send(repository=repository, job_ids=[job.id])


def _save_passing_logs(repository: Repository, explained: Sequence[tuple[JobLog, Explanation]]) -> None:
    """Save the new logs of passing jobs in a few queries, and announce only the jobs of which they told something."""
    built_rocm = rocm_of_built_images(log.job for log, _ in explained)
    changed_ids = []
    for log, explanation in explained:
        job = log.job
        changed = _apply_explanation(log, explanation, built_rocm.get(job.id))
        if changed:
            job.save(update_fields=ENVIRONMENT_FIELDS)
        # A bisection waits until the logs of its runs are read, whatever they say.
        if (changed or is_dispatch_branch(job.branch)) and not explanation.flaky:
            changed_ids.append(job.id)
    JobLog.objects.bulk_create([log for log, _ in explained], ignore_conflicts=True)
    for log, explanation in explained:
        if explanation.flaky:
            rebuild_failures(repository, log.job_id)
    signals.jobs_changed.send(repository=repository, job_ids=changed_ids)


def _apply_explanation(log: JobLog, explanation: Explanation, built_rocm: str | None) -> bool:
    """Set the log's explanation and the job's environment, store the job's node, and return whether the job changed."""
    job = log.job
    facts = attrgetter(*ENVIRONMENT_FIELDS, "node")
    before = facts(job)
    _copy_environment(job, explanation.environment, built_rocm)
    store_node(job, explanation.environment.node)
    log.explanation = explanation_to_json(explanation)
    return bool(facts(job) != before)


def _copy_environment(job: Job, environment: Environment, built_rocm: str | None) -> None:
    job.image = job.image or environment.image
    job.rocm = environment.rocm or built_rocm
    job.driver = environment.driver
    job.gfx = environment.gfx
    job.gpu_uuids = list(environment.gpu_uuids)
    job.merged_onto = environment.merged_onto
    # A runner's label is only a claim; the log says which card the job had.
    if environment.gfx:
        job.gpu = conventions().family_of_gfx(environment.gfx, job.gpu) or job.gpu
