"""Downloads one artifact, and stores the reports and the usage log in it."""

from pathlib import Path

from django.conf import settings
from django.utils import timezone

from hud.ci.models import Artifact, Job, Lane, Run
from hud.ci.services.results import store_report
from hud.ci.services.usage import store_usage
from hud.core import signals
from hud.core.models import Repository, Work
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.sync.services.artifacts import should_try_usage_log
from hud.sync.services.downloads import scratch_file, try_s3
from hud.sync.services.failures import rebuild_failures
from ingest.errors import LimitError, UnreadableError
from ingest.limits import size_text
from ingest.parsers.artifact_names import numbers_in
from ingest.parsers.bundles import read_bundle
from ingest.records.names import ArtifactKind
from ingest.records.results import TestReport
from ingest.records.usage import Usage
from ingest.sources.errors import ExpiredError, MissingError, TemporaryError


def read_artifact(work: Work) -> None:
    """Download and store the artifact whose id is `work.key`, and mark it done.

    An unreadable, expired or deleted artifact becomes a notice.
    """
    repository = work.repository
    artifact = Artifact.objects.select_related("run", "job__lane").get(pk=work.key)
    skip_usage_log = artifact.job and not should_try_usage_log(artifact.job) and _is_only_usage_artifact(artifact)
    if not artifact.done and not skip_usage_log:
        problem = ""
        try:
            with scratch_file() as path:
                if not _download(repository, artifact, path):
                    # A guess at an S3 key was wrong. Listing again may still find the artifact on GitHub.
                    artifact.delete()
                    return
                store_artifact(repository, artifact, path)
        except UnreadableError as error:
            problem = str(error)
        except ExpiredError:
            problem = f"{artifact.name} has expired on GitHub."
        except MissingError:
            problem = f"{artifact.name} was deleted on GitHub."
        record_notices(repository, filter(None, [problem]), run_id=artifact.run_id, job_id=artifact.job_id)
    Artifact.objects.filter(pk=artifact.pk).update(done=True)


def _download(repository: Repository, artifact: Artifact, path: Path) -> bool:
    """Download the artifact to `path` from S3, or else GitHub. Return False if it was only a wrong guess at a key."""
    limit = settings.HUD_LIMITS.artifact_bytes
    if artifact.size > limit:
        raise LimitError(f"{artifact.name} is larger than the limit of {size_text(limit)}")
    if artifact.s3_key and try_s3(repository, lambda s3: s3.download_artifact(artifact.s3_key, path, limit)):
        return True
    if artifact.github_id is None:
        if artifact.guessed:
            return False
        raise TemporaryError(f"S3 lists {artifact.name}, but the download failed")
    if artifact.expired:
        raise ExpiredError(artifact.name)
    github_for(repository).download_artifact(artifact.github_id, artifact.name, path, limit)
    return True


def store_artifact(repository: Repository, artifact: Artifact, path: Path) -> None:
    """Parse the downloaded artifact, and store each report and usage log under the job that it belongs to."""
    jobs = {artifact.job.id: artifact.job} if artifact.job else artifact.run.jobs.defer("step_rows").in_bulk()
    known_job_ids = {*jobs, *artifact.run.ignored_job_ids}

    def owner_of(member: str) -> int | None:
        """Return the id of the job that a file belongs to: the artifact's job, or else one named in its path."""
        if artifact.job_id:
            return artifact.job_id
        return next((number for number in numbers_in(member) if number in known_job_ids), None)

    has_usage = False
    for job_id, bundle in read_bundle(path, settings.HUD_LIMITS, name=artifact.name, owner_of=owner_of).items():
        job = jobs.get(job_id) if job_id else artifact.job
        if job_id and not job:
            continue
        record_notices(repository, bundle.warnings, run_id=artifact.run_id, job_id=job.id if job else None)
        if bundle.report and job:
            store_results(repository, job, bundle.report, artifact.run)
        elif bundle.report:
            store_report(repository, artifact.run, artifact.attempt, None, bundle.report)
            # Triage finds a run's own report through any of its jobs.
            signals.jobs_changed.send(repository=repository, job_ids=sorted(jobs)[:1])
        if bundle.usage:
            has_usage = True
            _store_usage(repository, artifact, job or jobs.get(bundle.usage.job_id or 0), bundle.usage)
    if artifact.job:
        _record_usage_presence(artifact, artifact.job.lane, has_usage)


def _record_usage_presence(artifact: Artifact, lane: Lane, has_usage: bool) -> None:
    """Record on the lane whether its artifacts have usage logs, which decides whether more are downloaded."""
    if has_usage and lane.usage_missing_at:
        Lane.objects.filter(pk=lane.pk).update(usage_missing_at=None)
    elif not has_usage and _is_only_usage_artifact(artifact):
        Lane.objects.filter(pk=lane.pk).update(usage_missing_at=timezone.now())


def store_results(repository: Repository, job: Job, report: TestReport, run: Run | None = None) -> None:
    """Store a job's test report, and rebuild the job's failures if the report has errors."""
    store_report(repository, run or job.run, job.attempt, job, report)
    if report.errors:
        rebuild_failures(repository, job.id)
    else:
        signals.jobs_changed.send(repository=repository, job_ids=[job.id])


def _store_usage(repository: Repository, artifact: Artifact, job: Job | None, usage: Usage) -> None:
    """Store the usage log, or record a notice if it belongs to no job."""
    if job is None:
        text = f"{artifact.name} holds a usage log that names no job. Put the job's id in the artifact's name."
        record_notices(repository, [text], run_id=artifact.run_id)
        return
    store_usage(repository, job, usage)


def _is_only_usage_artifact(artifact: Artifact) -> bool:
    """Return whether this is the only artifact of its job that may contain a usage log.

    Beside a monitor's own artifact, a `logs` zip without a usage log says nothing about the lane.
    """
    others = Artifact.objects.filter(run_id=artifact.run_id, job=artifact.job, kind=ArtifactKind.USAGE)
    return artifact.kind == ArtifactKind.USAGE and not others.exclude(pk=artifact.pk).exists()
