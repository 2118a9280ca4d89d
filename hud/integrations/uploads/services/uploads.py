"""Stores the reports, logs and usage log that a machine sends, as one job."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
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
from hud.integrations.uploads.services.metadata import UploadFacts
from hud.sync.services.artifact_reading import store_results
from hud.sync.services.downloads import scratch_file
from hud.sync.services.external_jobs import external_job_id, store_external_run
from hud.sync.services.jobs import store_jobs
from hud.sync.services.logs import store_external_log
from hud.sync.services.runs import store_runs
from ingest.errors import UnreadableError
from ingest.parsers import jenkins_names
from ingest.parsers.bundles import read_together
from ingest.parsers.logs.causes import SCORER_RULE
from ingest.parsers.logs.explain import explain
from ingest.parsers.logs.rules import load_rules
from ingest.parsers.upload_files import NamedFile, is_log, join_logs
from ingest.records.bundles import Bundle
from ingest.records.ci import CommitRecord
from ingest.records.external import UNKNOWN, ExternalJob, ExternalRun
from ingest.records.results import Outcome
from ingest.sources.errors import SourceError

ACTIONS_RUN = re.compile(r"/actions/runs/([0-9]{1,18})$")
NO_COMMIT = "An upload that names no commit"


@dataclass(frozen=True)
class UploadResult:
    job: Job
    created: bool
    problems: Sequence[str]
    """One line for each file that could not be read, in whole or in part."""

    def summary(self) -> dict[str, Any]:
        job = self.job
        report = getattr(self.job, "report", None)
        return {
            "job": job.id,
            "page": f"/{job.repository.full_name}/job/{job.id}",
            "created": self.created,
            "conclusion": job.conclusion,
            "tests": report and report.counts,
            "errors": self.problems,
        }


def store_upload(repository: Repository, facts: UploadFacts, files: Sequence[NamedFile]) -> UploadResult:
    """Safe to repeat. Raises UnreadableError if there is nothing to store."""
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
            seen = _seen_result(repository, bundle, log_path if logs else None, bool(problems))
            job, created = _store_job(repository, facts, _fingerprint(files), seen)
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
    digests = []
    for _, path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest_of(*sorted(digests))


def _seen_result(repository: Repository, bundle: Bundle, log: Path | None, damaged: bool) -> str:
    """For an upload that states none. A report that could not be read may have held the failure."""
    if bundle.report and bundle.report.files:
        failed = any(error.outcome == Outcome.FAILED for error in bundle.report.errors)
        return "failure" if failed else UNKNOWN if damaged else "success"
    if log is None:
        return UNKNOWN
    with log.open("rb") as stream:
        found = explain(stream, rules=load_rules(repository.log_rules), limits=settings.HUD_LIMITS).failures
    return "failure" if any(failure.rule != SCORER_RULE for failure in found) else UNKNOWN


def _actions_job(repository: Repository, facts: UploadFacts) -> Job | None:
    """The job that is sending this, where Actions is read too. A runner does one job at a time."""
    if repository.local or not facts.host or not (address := ACTIONS_RUN.search(facts.url or "")):
        return None
    run_id = int(address[1])
    with suppress(SourceError, Run.DoesNotExist):
        github = github_for(repository)
        if repository.scope.has_workflow(facts.workflow or "", "") or Run.objects.filter(pk=run_id).exists():
            store_runs(repository, [github.run(run_id)])
            store_jobs(repository, Run.objects.get(repository=repository, pk=run_id), github.jobs(run_id))
    jobs = Job.objects.filter(repository=repository, run_id=run_id, attempt=facts.attempt or 1, runner_name=facts.host)
    return jobs.exclude(started_at=None).order_by("-started_at").first()


def _store_job(repository: Repository, facts: UploadFacts, fingerprint: str, seen: str) -> tuple[Job, bool]:
    branch = facts.branch or ("" if facts.pr else repository.default_branch)
    now = timezone.now()
    # What Jenkins's API tells of the same build goes to the same job.
    build = None if facts.run else jenkins_names.parse_build_url(facts.url or "")
    axes = jenkins_names.parse_axes_url(facts.url or "") if build else ""
    name = facts.lane or (jenkins_names.job_name(build.project_on(branch), axes) if build else "tests")
    name += f" (shard {facts.shard})" if facts.shard else ""
    workflow = jenkins_names.WORKFLOW if build else facts.workflow or "Uploads"
    if build:
        key = build.key
        job_key = name if facts.lane or facts.shard else axes
    else:
        key = f"upload {workflow} {facts.sha} {branch} {facts.run or fingerprint}"
        job_key = f"{name} {facts.host}"
    # Shards that are sent apart belong together, even when nothing names their run.
    if facts.shard and facts.sha and not (build or facts.run):
        key = f"upload {workflow} {facts.sha} {branch}"
        job_key = f"{name} {facts.host} {fingerprint}"
    attempt = facts.attempt or 1
    stored = Job.objects.filter(pk=external_job_id(repository, key, job_key, attempt)).first()
    ended = facts.finished or (stored and stored.completed_at) or now
    job = ExternalJob(
        name,
        facts.result or _combined(stored.conclusion if stored else None, seen),
        job_key,
        attempt=attempt,
        started_at=facts.started,
        completed_at=ended,
        host=facts.host,
        pool=facts.pool,
    )
    sha = facts.sha or hashlib.sha256(key.encode()).hexdigest()[:40]
    message = facts.title or ("" if facts.sha else NO_COMMIT)
    run = ExternalRun(
        key=key,
        workflow=workflow,
        series=build.project_on(branch) if build else facts.lane or "",
        title=build.title if build else facts.run or workflow,
        event=jenkins_names.EVENT if build else "upload",
        sha=sha,
        branch=branch,
        pull=facts.pr,
        created_at=facts.started or ended,
        jobs=[job],
        links=[(jenkins_names.WORKFLOW if build else "Its CI", facts.url)] if facts.url else [],
        commit=CommitRecord(sha, message, facts.author or "", facts.committed or facts.started or ended),
        target=facts.target or "",
        merge_base=facts.merge_base,
    )
    return store_external_run(repository, run)[0], stored is None


def _combined(earlier: str | None, seen: str) -> str:
    """More files can show that a job failed, but not that it passed after all."""
    if earlier in (None, UNKNOWN) or (seen in FAILED_CONCLUSIONS and earlier == "success"):
        return seen
    return earlier or seen


@transaction.atomic
def _store_machine(repository: Repository, job: Job, facts: UploadFacts) -> None:
    given = {"gpu": facts.gpu, "image": facts.image}
    changed = [name for name, value in given.items() if value and value != getattr(job, name)]
    if changed:
        for name in changed:
            setattr(job, name, given[name])
        job.save(update_fields=changed)
        signals.jobs_changed.send(repository=repository, job_ids=[job.id])
