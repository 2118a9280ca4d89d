"""Reads one Jenkins build: its result, stages, configurations, test report and console logs."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from django.conf import settings
from django.db.models import F

from hud.ci.models import Job
from hud.ci.models.jobs import FAILED_CONCLUSIONS
from hud.core.models import Repository, Work
from hud.core.services.notices import record_notices
from hud.integrations.jenkins.models import JenkinsBuild
from hud.integrations.jenkins.services.polling import jenkins_for, record_problem
from hud.sync.services.artifact_reading import store_results
from hud.sync.services.downloads import scratch_file
from hud.sync.services.external_jobs import abandon_run, external_job_id, store_external_run
from hud.sync.services.logs import store_external_log
from hud.sync.services.repositories import LOCAL_OWNER
from ingest.errors import UnreadableError
from ingest.parsers import jenkins_names
from ingest.parsers.jenkins_builds import find_agent, parse_build, parse_stages, parse_state
from ingest.parsers.jenkins_names import BuildName
from ingest.parsers.jenkins_reports import parse_test_reports
from ingest.records.ci import COMPLETED, CommitRecord
from ingest.records.external import UNKNOWN, ExternalJob, ExternalRun
from ingest.records.jenkins import Build, BuildState
from ingest.records.results import Outcome, TestReport
from ingest.sources.errors import MissingError, SourceError
from ingest.sources.jenkins import JenkinsDownError, JenkinsForbiddenError

MAX_TRIES = 3
"""At this try, a build is stored without the parts that Jenkins still fails to send."""

T = TypeVar("T")


def read_build(work: Work) -> None:
    """Read and store the `JenkinsBuild` whose id is `work.key`, and mark it done once it has ended.

    A build that is not read to its end is queued again by the next listing.
    """
    waiting = JenkinsBuild.objects.filter(pk=work.key, done=False, server__down=False)
    row = waiting.select_related("server").first()
    if not row:
        return
    try:
        waiting.update(done=_BuildReader(work.repository, row).read(), failed_tries=0)
    except (JenkinsDownError, _PartFailedError) as error:
        waiting.update(failed_tries=F("failed_tries") + 1)
        # Listings work between tries, so a build that fails again is itself the cause, and must not hold up others.
        record_problem(row.server, error, may_be_down=not row.failed_tries)
    except (SourceError, UnreadableError) as error:
        record_problem(row.server, error)


class _PartFailedError(SourceError):
    """Jenkins sent a build, but a gateway error or a broken connection in place of a part, such as a huge report."""


class _BuildReader:
    """Fetches one build from Jenkins, and stores it as a run with a job for each configuration."""

    def __init__(self, repository: Repository, row: JenkinsBuild) -> None:
        self.repository = repository
        self.row = row
        self.jenkins = jenkins_for(row.server)
        self.name = BuildName(tuple(row.job.split("/")), row.number)
        self.problems: list[str] = []

    def read(self) -> bool:
        """Store the build as it is now, and return whether nothing more is to come."""
        repository = self.repository
        try:
            response = self.jenkins.build(self.name)
        except MissingError:
            abandon_run(repository, self.name.key)
            return True
        unnamed = repository.owner.lower() == LOCAL_OWNER
        build = parse_build(response, self.name, repository.full_name, of_branch=self.row.of_branch, any_remote=unnamed)
        if not self._is_in_scope(build):
            return True
        reports = {} if build.state.running else self._reports()
        run = self._run(build, reports)
        jobs = store_external_run(repository, run)
        if "" not in (job.key for job in run.jobs):
            # Until its configurations were known, the matrix build stood in for them. An upload to it stays.
            stand_in = Job.objects.filter(pk=external_job_id(repository, run.key), report=None)
            deleted, _ = stand_in.delete()
            if deleted:
                jobs = store_external_run(repository, run)
        if any(job.status != COMPLETED for job in run.jobs) or build.state.running:
            return False
        for record, job in zip(run.jobs, jobs, strict=True):
            if record.key in reports:
                store_results(repository, job, reports[record.key])
            if job.failed or (job.conclusion == "success" and repository.scope.focuses_on(job.gpu)):
                self._read_console(run, record, job)
        record_notices(repository, self.problems, run_id=jobs[0].run_id, job_id=jobs[0].id if len(jobs) == 1 else None)
        return True

    def _is_in_scope(self, build: Build) -> bool:
        """Return whether the build is of a pull request, or of a branch that is unknown, the default or in scope."""
        revision = build.revision
        if revision.pull or revision.branch in ("", self.repository.default_branch):
            return True
        return self.repository.scope.has_branch(revision.branch)

    def _reports(self) -> dict[str, TestReport]:
        """Fetch the test reports by configuration. The key is empty for a build without configurations."""
        response = self._optional(lambda: self.jenkins.test_report(self.name))
        return parse_test_reports(response or {}, settings.HUD_LIMITS)

    def _run(self, build: Build, reports: dict[str, TestReport]) -> ExternalRun:
        """Convert the build to an external run."""
        revision = build.revision
        name = self.name
        project = "/".join(name.path[:-1] if build.of_branch and len(name.path) > 1 else name.path)
        jobs = self._jobs(project, build, reports)
        created_at = build.state.queued_at or build.state.started_at or self.row.started_at
        return ExternalRun(
            key=name.key,
            workflow=jenkins_names.WORKFLOW,
            series=project,
            title=name.title,
            event=jenkins_names.EVENT,
            sha=revision.sha,
            branch=revision.branch,
            pull=revision.pull,
            created_at=created_at,
            jobs=jobs,
            links=[(jenkins_names.WORKFLOW, self.jenkins.build_url(name))],
            commit=CommitRecord(revision.sha, revision.message, revision.author, created_at),
            parameters=build.parameters,
        )

    def _jobs(self, project: str, build: Build, reports: dict[str, TestReport]) -> list[ExternalJob]:
        """Return a job for each configuration of a matrix build, or one for the whole build."""
        whole = _job(project, "", build.state)
        stages = self._optional(lambda: self.jenkins.stages(self.name)) if build.is_pipeline else None
        if stages:
            steps, agent = parse_stages(stages)
            whole = replace(whole, steps=steps, host=whole.host or agent)
        jobs = []
        for axes, result in build.configurations.items():
            job = self._configuration(project, axes, result)
            # A configuration's own record can be gone while the test report still includes it.
            if job.conclusion == UNKNOWN and _has_failure(reports.get(job.key)):
                job = replace(job, conclusion="failure")
            jobs.append(job)
        # A matrix build can fail by itself, before or after its configurations.
        any_failed = any(job.conclusion in FAILED_CONCLUSIONS for job in jobs)
        if not jobs or (whole.conclusion in FAILED_CONCLUSIONS and not any_failed):
            jobs.append(whole)
        return jobs

    def _configuration(self, project: str, axes: str, result: str | None) -> ExternalJob:
        """Fetch one configuration of a matrix build. `result` is the one that the matrix build gives for it."""
        state = parse_state(self._optional(lambda: self.jenkins.build(self.name, axes)) or {})
        return _job(jenkins_names.job_name(project, axes), axes, replace(state, result=state.result or result))

    def _read_console(self, run: ExternalRun, record: ExternalJob, job: Job) -> None:
        """Download and store a job's console log, which also names its host if the API did not."""

        def read(path: Path) -> bool:
            self.jenkins.download_console(self.name, record.key, path, settings.HUD_LIMITS.log_bytes)
            with path.open("rb") as console:
                agent = None if job.runner_name else find_agent(iter(lambda: console.readline(4096), b""))
            stored = job
            if agent:
                [stored] = store_external_run(self.repository, replace(run, jobs=[replace(record, host=agent)]))
            store_external_log(self.repository, stored, path)
            return True

        with scratch_file() as path:
            if not self._optional(lambda: read(path)) and job.failed:
                record_notices(
                    self.repository, ["Jenkins gave no log for this build."], run_id=job.run_id, job_id=job.id
                )

    def _optional(self, fetch: Callable[[], T]) -> T | None:
        """Return `fetch()`, or None if that part is missing or unreadable.

        Not every build has everything, and one bad part does not cost it the others.
        """
        try:
            return fetch()
        except JenkinsForbiddenError:
            raise
        except JenkinsDownError as error:
            if self.row.failed_tries + 1 < MAX_TRIES:
                raise _PartFailedError(str(error), error.status) from None
            self.problems.append(f"{error}, at the last of {MAX_TRIES} tries.")
            return None
        except MissingError:
            return None
        except (SourceError, UnreadableError) as error:
            self.problems.append(f"{error}.")
            return None


def _has_failure(report: TestReport | None) -> bool:
    return report is not None and any(error.outcome == Outcome.FAILED for error in report.errors)


def _job(name: str, axes: str, state: BuildState) -> ExternalJob:
    """Convert the state of a build or a configuration to an external job."""
    return ExternalJob(
        name,
        None if state.running else jenkins_names.conclusion_of(state.result or UNKNOWN),
        axes,
        status="in_progress" if state.running else COMPLETED,
        queued_at=state.queued_at,
        started_at=state.started_at,
        completed_at=state.completed_at,
        host=state.agent,
    )
