"""Finds a run's artifacts, on GitHub and in S3, and matches each to its job."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from django.db import transaction
from django.utils import timezone

from hud.ci.models import Artifact, Job, Run
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.conventions import conventions
from hud.github.services.client import github_for
from hud.sync.services.artifact_jobs import job_of_artifact
from hud.sync.services.download_policy import report_priority, should_download_artifacts, work_for_job
from hud.sync.services.downloads import try_s3
from ingest.parsers.artifact_names import parse_artifact_name
from ingest.records.names import ArtifactKind, ArtifactName
from ingest.sources.errors import MissingError
from ingest.sources.s3 import attempt_from_key

USAGE_RETRY = timedelta(days=1)


def list_artifacts(work: Work) -> None:
    """Find the artifacts of the run whose id is `work.key`, and queue their downloads.

    S3 is listed first, and GitHub only if something is missing there.
    """
    repository = work.repository
    run = Run.objects.get(pk=work.key)
    finder = ArtifactFinder(repository, run)
    listed_s3 = False
    if repository.s3_artifacts_url:
        listed_s3 = try_s3(repository, lambda s3: finder.add_s3(s3.artifact_keys(run.id)))
    if not (listed_s3 and finder.has_everything()):
        try:
            for record in github_for(repository).artifacts(run.id):
                facts = {"github_id": record.id, "size": record.size, "expired": record.expired}
                finder.add(record.name, record.created_at, facts)
        except MissingError:
            pass
    if repository.s3_artifacts_url and not listed_s3:
        finder.guess_s3()
    finder.save()


def should_try_usage_log(job: Job) -> bool:
    """Return whether to download an artifact that may contain the job's usage log.

    Most lanes upload logs with no usage log among them, so such a lane is tried once a day.
    """
    missing_at = job.lane.usage_missing_at
    return missing_at is None or timezone.now() - missing_at >= USAGE_RETRY


class ArtifactFinder:
    """Collects a run's artifacts from several listings, and matches them to jobs.

    `found` has the unsaved artifacts by key.
    """

    def __init__(self, repository: Repository, run: Run) -> None:
        self.repository = repository
        self.run = run
        self.found: dict[str, Artifact] = {}

    @cached_property
    def jobs(self) -> dict[int, Job]:
        """The run's jobs by id. They are read on first use, since many runs have no artifact of use."""
        return self.run.jobs.select_related("lane").defer("step_rows").in_bulk()

    @cached_property
    def wanted(self) -> list[Job]:
        """The jobs whose artifacts should be downloaded."""
        return [job for job in self.jobs.values() if should_download_artifacts(self.repository, job)]

    def add_s3(self, keys: Sequence[str]) -> None:
        """Add the artifacts that have these S3 keys."""
        for key in keys:
            self.add(key.rpartition("/")[2], None, {"s3_key": key}, attempt_from_key(key))

    def add(
        self, name: str, created_at: datetime | None, facts: Mapping[str, object], attempt: int | None = None
    ) -> None:
        """Add an artifact, unless it is of no use or belongs to a job that is not wanted.

        `facts` are values of `Artifact` fields. They are merged into those that another listing gave for the artifact.
        """
        parsed = parse_artifact_name(name, conventions())
        if parsed.kind == ArtifactKind.OTHER or not set(parsed.numbers).isdisjoint(self.run.ignored_job_ids):
            return
        job = next((self.jobs[number] for number in parsed.numbers if number in self.jobs), None)
        if job:
            key = parsed.s3_name
            attempt = job.attempt
        elif self.run.finished:
            attempt = parsed.attempt or attempt or self._attempt_at(created_at)
            key = f"{attempt}/{parsed.s3_name}"
            job = self._job_without_id(parsed, attempt, created_at)
        else:
            # Its job may not be listed yet.
            return
        if job is not None and job not in self.wanted:
            return
        earlier = self.found.get(key)
        # Two jobs can upload under one name.
        if earlier and earlier.github_id and "github_id" in facts:
            key = f"{key}/{facts['github_id']}"
        if key not in self.found:
            self.found[key] = Artifact(run=self.run, key=key, name=name, kind=parsed.kind, attempt=attempt, job=job)
        for field, value in facts.items():
            setattr(self.found[key], field, value)

    def _attempt_at(self, created_at: datetime | None) -> int:
        """Return the last attempt that had begun at this time, or the run's latest if the time is unknown.

        Artifact ids are not in time order, so they cannot decide it.
        """
        if created_at is None:
            return self.run.attempt
        begun = (job for job in self.jobs.values() if job.started_at and job.started_at <= created_at)
        return max((job.attempt for job in begun), default=1)

    def _job_without_id(self, name: ArtifactName, attempt: int, created_at: datetime | None) -> Job | None:
        """Return the attempt's one job that fits the name's shard or GPU family and the upload time, or None."""
        jobs = (job for job in self.jobs.values() if job.attempt == attempt)
        return job_of_artifact(name, jobs, created_at, has_other_jobs=bool(self.run.ignored_job_ids))

    def has_everything(self) -> bool:
        """Return whether listing on GitHub could add nothing.

        That is so when every wanted shard has its reports, and its usage log or no need of it.
        """
        have = {(artifact.job_id, artifact.kind) for artifact in self.found.values()}
        shards = [job for job in self.wanted if job.shard]
        return bool(shards) and all(
            (job.id, ArtifactKind.REPORTS) in have
            and ((job.id, ArtifactKind.USAGE) in have or not should_try_usage_log(job))
            for job in shards
        )

    def guess_s3(self) -> None:
        """Guess the S3 keys from the names of artifacts and jobs, for a bucket that may not be listed."""
        reported = {artifact.job_id for artifact in self.found.values() if artifact.kind == ArtifactKind.REPORTS}
        for job in self.wanted:
            if job.shard and job.id not in reported:
                suffix = f"{job.lane.config}-{job.shard}-{job.num_shards}-{job.pool}_{job.id}"
                self.add(f"test-reports-test-{suffix}.zip", None, {"guessed": True})
        for key, artifact in self.found.items():
            if artifact.job and "/" not in key:
                artifact.s3_key = f"{self.repository.full_name}/{self.run.id}/{artifact.attempt}/artifact/{key}"

    @transaction.atomic
    def save(self) -> None:
        """Store the new artifacts, add GitHub ids to stored ones, and queue those that are not read yet."""
        stored = {artifact.key: artifact for artifact in self.run.artifacts.all()}
        if not (stored or self.found):
            return
        Artifact.objects.bulk_create(
            [item for key, item in self.found.items() if key not in stored], ignore_conflicts=True
        )
        for key, artifact in self.found.items():
            if key in stored and artifact.github_id and not stored[key].github_id:
                self.run.artifacts.filter(key=key).update(github_id=artifact.github_id, size=artifact.size)
        if self.wanted:
            queue.enqueue(self._work(artifact) for artifact in self.run.artifacts.filter(done=False))

    def _work(self, artifact: Artifact) -> Work:
        """Return the work item that downloads the artifact. One with no job is as urgent as the most urgent job."""
        job = self.jobs[artifact.job_id] if artifact.job_id else min(self.wanted, key=report_priority)
        priority = report_priority(job)
        if artifact.kind == ArtifactKind.USAGE:
            priority = Priority.OTHER_REPORT if job.failed else Priority.PASSING_LOG
        fields = {"job_id": artifact.job_id, "needs_github": not artifact.s3_key}
        return work_for_job(self.repository, job, WorkKind.ARTIFACT, artifact.pk, priority, **fields)
