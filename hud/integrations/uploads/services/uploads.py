"""Stores the reports, logs and usage log that a machine sends, as one job."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from hud.ci.models import Job, Run
from hud.ci.models.jobs import FAILED_CONCLUSIONS
from hud.ci.services.usage import store_usage
from hud.core import signals
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.integrations.uploads.services.metadata import EARLIEST, UploadFacts
from hud.sync.services.artifact_reading import store_results
from hud.sync.services.downloads import scratch_file
from hud.sync.services.external_jobs import external_job_id, store_external_run
from hud.sync.services.jobs import store_jobs
from hud.sync.services.logs import store_external_log
from hud.sync.services.runs import store_runs
from ingest.errors import UnreadableError
from ingest.parsers import jenkins_names
from ingest.parsers.ancestry import parse_ancestry
from ingest.parsers.bundles import read_together
from ingest.parsers.logs.causes import SCORER_RULE
from ingest.parsers.logs.explain import explain
from ingest.parsers.logs.rules import load_rules
from ingest.parsers.run_parameters import image_parameters
from ingest.parsers.upload_files import NamedFile, is_log, join_logs
from ingest.records.bundles import Bundle
from ingest.records.ci import MAX_JOB_DURATION, CommitRecord
from ingest.records.external import UNKNOWN, ExternalJob, ExternalRun
from ingest.records.results import Outcome
from ingest.records.usage import Usage
from ingest.sources.errors import SourceError

ACTIONS_RUN = re.compile(r"/actions/runs/([0-9]{1,18})$")
NO_COMMIT = "An upload that names no commit"


@dataclass(frozen=True)
class UploadResult:
    """The job that an upload was stored as, and whether the upload created it."""

    job: Job
    created: bool
    problems: Sequence[str]
    """One line for each file that could not be read, in whole or in part."""

    def summary(self) -> dict[str, Any]:
        """Return the fields of the API's receipt."""
        job = self.job
        report = getattr(self.job, "report", None)
        return {
            "job": job.id,
            "page": job.get_absolute_url(),
            "created": self.created,
            "conclusion": job.conclusion,
            "tests": report and report.counts,
            "errors": self.problems,
        }


def store_upload(repository: Repository, facts: UploadFacts, files: Sequence[NamedFile]) -> UploadResult:
    """Store the files as one job, or add them to the job that they belong to.

    Safe to repeat. Raises UnreadableError if there is nothing to store.
    """
    if not (facts.sha or repository.local):
        raise UnreadableError(f"{repository.full_name} is on GitHub, so an upload needs the `sha` of its commit.")
    logs = [file for file in files if is_log(*file)]
    bundle = read_together([file for file in files if file not in logs], settings.HUD_LIMITS)
    with scratch_file() as log_path:
        with log_path.open("wb") as joined:
            problems = [*bundle.warnings, *join_logs(logs, joined, settings.HUD_LIMITS)]
        if not (bundle.report or bundle.usage or logs):
            raise UnreadableError(f"Nothing is stored: {'; '.join(problems) or 'no file is a report or a log'}.")
        job = _actions_job(repository, facts)
        if job:
            # GitHub has its result and its log.
            created = False
            logs = []
        else:
            inferred = _infer_conclusion(repository, bundle, log_path if logs else None, bool(problems))
            job, created = _store_job(repository, facts, _fingerprint(files), inferred, bundle.usage)
        _store_machine(repository, job, facts)
        if bundle.report:
            store_results(repository, job, bundle.report)
        if bundle.usage:
            store_usage(repository, job, bundle.usage)
        if logs:
            store_external_log(repository, job, log_path)
    record_notices(repository, problems, run_id=job.run_id, job_id=job.id)
    Repository.objects.filter(pk=repository.pk).update(revision=F("revision") + 1)
    return UploadResult(Job.objects.select_related("report", "repository").get(pk=job.id), created, problems)


def _fingerprint(files: Sequence[NamedFile]) -> str:
    """Return a digest of the files' contents, whatever their names and order."""
    digests = []
    for _, path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest_of(*sorted(digests))


def _infer_conclusion(repository: Repository, bundle: Bundle, log: Path | None, damaged: bool) -> str:
    """Infer the job's conclusion from its report or else its log, for an upload that states none.

    If a file is `damaged` it may have contained the failure, so passing reports prove nothing.
    """
    if bundle.report and bundle.report.files:
        if any(error.outcome == Outcome.FAILED for error in bundle.report.errors):
            return "failure"
        return UNKNOWN if damaged else "success"
    if log is None:
        return UNKNOWN
    with log.open("rb") as stream:
        failures = explain(stream, rules=load_rules(repository.log_rules), limits=settings.HUD_LIMITS).failures
    return "failure" if any(failure.rule != SCORER_RULE for failure in failures) else UNKNOWN


def _actions_job(repository: Repository, facts: UploadFacts) -> Job | None:
    """Return the Actions job that is sending the upload, if the repository is synced from GitHub.

    A runner does one job at a time, so it is the one that started last on that host.
    """
    match = ACTIONS_RUN.search(facts.url or "")
    if repository.local or not facts.host or not match:
        return None
    run_id = int(match[1])
    with suppress(SourceError, Run.DoesNotExist):
        github = github_for(repository)
        if repository.scope.has_workflow(facts.workflow or "", "") or Run.objects.filter(pk=run_id).exists():
            store_runs(repository, [github.run(run_id)])
            store_jobs(repository, Run.objects.get(repository=repository, pk=run_id), github.jobs(run_id))
    jobs = Job.objects.filter(repository=repository, run_id=run_id, attempt=facts.attempt or 1, runner_name=facts.host)
    return jobs.exclude(started_at=None).order_by("-started_at").first()


@dataclass(frozen=True)
class _Identity:
    """The names and keys of an upload's run and job. Uploads with the same keys are stored as one job."""

    workflow: str
    series: str
    title: str
    event: str
    link_label: str
    run_key: str
    job_name: str
    job_key: str


def _identify(facts: UploadFacts, branch: str, fingerprint: str) -> _Identity:
    """Name the upload's run and job. One from a Jenkins build gets the keys that reading Jenkins's API gives it."""
    shard_suffix = f" (shard {facts.shard})" if facts.shard else ""
    build = None if facts.run else jenkins_names.parse_build_url(facts.url or "")
    if build:
        project = build.project_on(branch)
        axes = jenkins_names.parse_axes_url(facts.url or "")
        name = (facts.lane or jenkins_names.job_name(project, axes)) + shard_suffix
        return _Identity(
            workflow=jenkins_names.WORKFLOW,
            series=project,
            title=build.title,
            event=jenkins_names.EVENT,
            link_label=jenkins_names.WORKFLOW,
            run_key=build.key,
            job_name=name,
            job_key=name if facts.lane or facts.shard else axes,
        )
    workflow = facts.workflow or "Uploads"
    name = (facts.lane or "tests") + shard_suffix
    if facts.shard and facts.sha and not facts.run:
        # Shards that are sent apart belong together, even when nothing names their run.
        run_key = f"upload {workflow} {facts.sha} {branch}"
        job_key = f"{name} {facts.host} {fingerprint}"
    else:
        run_key = f"upload {workflow} {facts.sha} {branch} {facts.run or fingerprint}"
        job_key = f"{name} {facts.host}"
    return _Identity(
        workflow=workflow,
        series=facts.lane or "",
        title=facts.run or workflow,
        event="upload",
        link_label="Its CI",
        run_key=run_key,
        job_name=name,
        job_key=job_key,
    )


@transaction.atomic
def _store_job(
    repository: Repository, facts: UploadFacts, fingerprint: str, inferred: str, usage: Usage | None
) -> tuple[Job, bool]:
    """Create or update the upload's run and job. Return the job, and whether it is new."""
    # Two uploads of one job can arrive at once, before there is a row to lock.
    Repository.objects.select_for_update(no_key=True).get(pk=repository.pk)
    branch = facts.branch or ("" if facts.pr else repository.default_branch)
    identity = _identify(facts, branch, fingerprint)
    attempt = facts.attempt or 1
    stored = Job.objects.filter(pk=external_job_id(repository, identity.run_key, identity.job_key, attempt)).first()
    started, ended = _job_times(facts, usage, stored)
    job = ExternalJob(
        identity.job_name,
        facts.result or _merge_conclusions(stored.conclusion if stored else None, inferred),
        identity.job_key,
        attempt=attempt,
        # Its failures and rollups are already filed under this time.
        queued_at=stored.created_at if stored and started and not facts.started else None,
        started_at=started,
        completed_at=ended,
        host=facts.host,
        pool=facts.pool,
    )
    sha = facts.sha or hashlib.sha256(identity.run_key.encode()).hexdigest()[:40]
    message = facts.title or ("" if facts.sha else NO_COMMIT)
    is_whole_run = identity.event == "upload" and not (facts.run or facts.shard)
    run = ExternalRun(
        key=identity.run_key,
        workflow=identity.workflow,
        series=identity.series,
        title=identity.title,
        event=identity.event,
        sha=sha,
        branch=branch,
        pull=facts.pr,
        created_at=started or ended,
        jobs=[job],
        links=[(identity.link_label, facts.url)] if facts.url else [],
        commit=CommitRecord(sha, message, facts.author or "", facts.committed or started or ended),
        target=facts.target or "",
        merge_base=facts.merge_base,
        parameters=image_parameters(facts.image) if facts.image and is_whole_run else None,
        ancestry=parse_ancestry(facts.ancestry or "", facts.committed or started or ended),
    )
    [saved] = store_external_run(repository, run)
    return saved, stored is None


def _job_times(facts: UploadFacts, usage: Usage | None, stored: Job | None) -> tuple[datetime | None, datetime]:
    """Return when the job started, if that is known, and when it ended. The usage log gives what no upload states."""
    now = timezone.now()
    is_timed = stored and stored.started_at
    if is_timed or not usage or len(usage.times) < 2:
        return facts.started, facts.finished or (stored and stored.completed_at) or now
    length = timedelta(seconds=min(usage.times[-1] - usage.times[0], MAX_JOB_DURATION.total_seconds()))
    if facts.started:
        return facts.started, facts.finished or facts.started + length
    # A log in local time, or from a machine whose clock is not set, still gives the job's length.
    is_plausible = EARLIEST.timestamp() < usage.times[-1] <= now.timestamp()
    ended = facts.finished or (datetime.fromtimestamp(usage.times[-1], UTC) if is_plausible else now)
    return ended - length, ended


def _merge_conclusions(earlier: str | None, inferred: str) -> str:
    """Return a job's conclusion after another upload to it.

    More files can show that a job failed, but not that it passed after all.
    """
    if earlier in (None, UNKNOWN) or (inferred in FAILED_CONCLUSIONS and earlier == "success"):
        return inferred
    return earlier or inferred


@transaction.atomic
def _store_machine(repository: Repository, job: Job, facts: UploadFacts) -> None:
    """Save the GPU family and the image that the upload states."""
    given = {"gpu": facts.gpu, "image": facts.image, "node": facts.node}
    changed = [name for name, value in given.items() if value and value != getattr(job, name)]
    if changed:
        for name in changed:
            setattr(job, name, given[name])
        job.save(update_fields=changed)
        signals.jobs_changed.send(repository=repository, job_ids=[job.id])
