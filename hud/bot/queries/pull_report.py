"""Everything that the comment and the check say about a pull request's head commit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.db.models import Exists, OuterRef
from django.utils import timezone

from hud.bot.models import BotCommand, BotSettings
from hud.bot.queries.problems import CommitProblem, commit_problems
from hud.bot.queries.required_lanes import RequiredLanes, required_lanes
from hud.bot.queries.settings import waiting_commands
from hud.bot.queries.untested_lanes import UntestedWorkflow, ran_on_gpu, untested_workflows
from hud.ci.models import Job, JobLog, PullHead, PullRequest, Run
from hud.ci.models.jobs import JobState
from hud.core.analysis.headlines import FAILED, PASSED, PENDING, WARNING
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.parity.queries.pull_skips import NewSkips, new_skips
from hud.triage.models import Incident
from hud.triage.queries.commits import CommitResults, CommitState, commit_results

QUIET_OUTAGE = timedelta(days=1)
"""An incident stays open until jobs pass again, but one not seen for this long no longer concerns an author."""
MAX_OUTAGES = 5


@dataclass(frozen=True)
class PullReport:
    """The results of a pull request's head commit, sorted into what blocks, is unrelated, or is missing."""

    repository: Repository
    pull: PullRequest
    head: PullHead | None
    results: CommitResults
    required: RequiredLanes
    unjudged: Sequence[Job]
    """Failed jobs whose log or verdict is still to come. They are neither blamed nor excused."""
    stored_logs: frozenset[int]
    """The ids of the failed jobs whose log can be linked to."""
    outages: Sequence[Incident]

    @cached_property
    def problems(self) -> list[CommitProblem]:
        """The distinct failures of the jobs that have a verdict, the most serious first."""
        unjudged = set(self.unjudged)
        return commit_problems(job for job in self.results.jobs if job not in unjudged)

    @cached_property
    def new_skips(self) -> list[NewSkips]:
        """The tests that it newly skips on a GPU family, while they pass on the baseline."""
        return new_skips(self.repository, self.pull, self.head)

    @cached_property
    def untested(self) -> list[UntestedWorkflow]:
        """The GPU lanes that trunk runs and the head did not, once the rest has passed."""
        if not self.head or self.nothing_ran or self.state != CommitState.PASSING:
            return []
        return untested_workflows(self.repository, self.head, self.results)

    @property
    def lacks_gpu_tests(self) -> bool:
        """Whether no job ran on a GPU, although trunk's do."""
        return not ran_on_gpu(self.results) and bool(self.untested)

    @cached_property
    def waiting_merge(self) -> BotCommand | None:
        """The request to merge the head that is still waiting, if any."""
        waiting = waiting_commands(self.repository).filter(pull=self.pull.number, word="merge", reply="")
        return waiting.filter(progress__head=self.pull.head_sha).first()

    @property
    def blocking(self) -> list[CommitProblem]:
        """The problems that block the merge."""
        return [problem for problem in self.problems if problem.verdict.blocks]

    @property
    def unrelated(self) -> list[CommitProblem]:
        """The problems that are excused."""
        return [problem for problem in self.problems if not problem.verdict.blocks]

    @property
    def runs_failed_at_startup(self) -> list[Run]:
        """The runs that failed before they had any job, as with a mistake in the workflow's file."""
        listed = (run for run in self.results.jobless_runs if run.listed_version == run.version)
        return [run for run in listed if run.state == JobState.FAILED]

    @property
    def unapproved_runs(self) -> list[Run]:
        """The runs that wait for a maintainer's approval."""
        runs = self.results.newest_runs
        return [run for run in runs if run.status == "waiting" or "action_required" in (run.status, run.conclusion)]

    @property
    def pending_jobs(self) -> list[Job]:
        """The jobs that are queued or running."""
        return [job for job in self.results.unresolved if not job.finished]

    @property
    def resultless_jobs(self) -> list[Job]:
        """The jobs that ended without a result: cancelled, or given up."""
        return [job for job in self.results.unresolved if job.finished]

    @property
    def pending_runs(self) -> list[Run]:
        """The runs that may bring more jobs, and have no pending job yet."""
        accounted_for = {job.run_id for job in self.pending_jobs} | {run.id for run in self.unapproved_runs}
        runs = (run for run in self.results.newest_runs if run.id not in accounted_for)
        return [run for run in runs if not run.finished or run.listed_version != run.version]

    @property
    def resultless_runs(self) -> list[Run]:
        """The runs that ended without any job, although they did not fail."""
        accounted_for = {*self.runs_failed_at_startup, *self.unapproved_runs, *self.pending_runs}
        return [run for run in self.results.jobless_runs if run not in accounted_for]

    @property
    def nothing_ran(self) -> bool:
        """Whether there is no job, or every job was skipped."""
        return all(job.state == JobState.SKIPPED for job in self.results.jobs)

    @cached_property
    def state(self) -> CommitState:
        """The state of the check: blocked by a failure, pending while any result is missing, or else passing."""
        if self.blocking or self.runs_failed_at_startup:
            return CommitState.BLOCKED
        results = self.results
        awaited = self.unjudged or self.pending_runs or self.unapproved_runs or self.required.silent
        if awaited or results.unresolved or results.jobless_runs or results.missing_shards:
            return CommitState.PENDING
        return CommitState.PENDING if self.nothing_ran and not self.required.left_out else CommitState.PASSING

    @property
    def mark(self) -> str:
        """The comment's mark. Unlike the check, it is no tick with an excused failure, a new skip or no GPU test."""
        if self.state != CommitState.PASSING:
            return FAILED if self.state == CommitState.BLOCKED else PENDING
        has_caveat = self.unrelated or self.results.ignored_test_failures or self.new_skips or self.lacks_gpu_tests
        return WARNING if has_caveat else PASSED


def pull_report(
    repository: Repository, pull: PullRequest, settings: BotSettings, results: CommitResults | None = None
) -> PullReport:
    """Build the report on a pull request's head commit. Pass `results` if they are loaded already."""
    head = pull.heads.filter(sha=pull.head_sha).first()
    # Before the results, or a log that arrives in between would make an earlier verdict count.
    ready_ids = _jobs_with_inputs_read(pull, head)
    results = results or commit_results(repository, pull.head_sha)
    failed = [job for job in results.jobs if job.failed]
    logs = dict(JobLog.objects.filter(job__in=failed).values_list("job_id", "stored_as"))
    return PullReport(
        repository,
        pull,
        head,
        results,
        required_lanes(settings, results, head.files if head else ()),
        [job for job in failed if _is_unjudged(job, inputs_read=job.id in ready_ids)],
        frozenset(job_id for job_id, stored_as in logs.items() if stored_as),
        open_outages(repository),
    )


def _jobs_with_inputs_read(pull: PullRequest, head: PullHead | None) -> set[int]:
    """Return the ids of the head commit's failed jobs whose log and merge base are no longer waiting to be read."""
    work = Work.objects.filter(repository_id=pull.repository_id, set_aside=False)
    if not head and work.filter(kind=WorkKind.PULL, key=str(pull.number)).exists():
        return set()
    unread = work.filter(kind=WorkKind.LOG, job=OuterRef("pk"))
    jobs = Job.objects.filter(~Exists(unread), repository_id=pull.repository_id, sha=pull.head_sha, failed=True)
    return set(jobs.values_list("id", flat=True))


def _is_unjudged(job: Job, *, inputs_read: bool) -> bool:
    """Return whether a failed job lacks a verdict that counts.

    Triage does not wait for the log and the merge base, so what it says before they are read does not count.
    """
    if not hasattr(job, "judgement"):
        return True
    has_new_failures = not all(hasattr(failure, "judgement") for failure in job.failures.all())
    return not job.judgement.overruled and (not inputs_read or has_new_failures)


def open_outages(repository: Repository) -> list[Incident]:
    """Return the newest open infrastructure incidents that were seen in the last day."""
    incidents = Incident.objects.filter(repository=repository, kind="infra", resolved_at=None, withdrawn=False)
    recent = incidents.filter(merged_into=None, last_seen__gt=timezone.now() - QUIET_OUTAGE)
    return list(recent.order_by("-first_seen", "id")[:MAX_OUTAGES])
