"""The state of one commit's CI, which for the head of a pull request is the state of the pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby

from django.db.models import Q

from hud.ci.models import Job, Lane, Report, Run, conditions
from hud.ci.models.jobs import JobState
from hud.core.analysis.formatting import count_text
from hud.core.analysis.grouping import group_by
from hud.core.analysis.headlines import FAILED, PASSED, PENDING, WARNING
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.triage.queries.jobs import listed_jobs, newest_executions, verdict_of

MAX_SHARDS = 500


class CommitState(StrEnum):
    """Whether a commit's CI has passed, is incomplete, or has a failure that blocks it."""

    PASSING = "passing"
    PENDING = "pending"
    BLOCKED = "blocked"


@dataclass(frozen=True)
class LaneJobs:
    """One lane's jobs on a commit."""

    lane: Lane
    jobs: Sequence[Job]
    earlier: Sequence[Job]
    """Executions that a re-run, or a newer run, has replaced."""

    @property
    def rows(self) -> list[tuple[Job, list[Job]]]:
        """The current jobs, each with its earlier executions."""
        return [(job, [other for other in self.earlier if other.name == job.name]) for job in self.jobs]

    @property
    def missing_shards(self) -> list[int]:
        """The numbers of the shards that have no job."""
        return _missing_shards(self.jobs)


def _missing_shards(of_lane: Sequence[Job]) -> list[int]:
    """Return the shards that one lane's finished runs should have had, but that have no job."""
    promised = max((job.num_shards or 0 for job in of_lane if job.run.finished), default=0)
    return sorted(set(range(1, min(promised, MAX_SHARDS) + 1)) - {job.shard or 0 for job in of_lane})


@dataclass(frozen=True)
class CommitResults:
    """One commit's runs and jobs, including the executions that were replaced."""

    runs: Sequence[Run]
    all_jobs: Sequence[Job]
    failing_reports: Sequence[Report] = ()
    """From `reports_with_ignored_failures`."""
    awaited_lanes: int = 0
    """The number of required lanes that have not reported, where the commit is a pull request's head."""
    lacks_gpu_tests: bool = False
    """It is a pull request's head, and ran none of the GPU lanes that trunk runs."""

    @cached_property
    def jobs(self) -> list[Job]:
        """The newest execution of each job."""
        return newest_executions(self.all_jobs)

    @cached_property
    def lanes(self) -> list[LaneJobs]:
        """The jobs by lane, sorted by the lane's name."""
        newest = {job.id for job in self.jobs}
        ordered = sorted(self.all_jobs, key=lambda job: (job.lane.name.lower(), job.lane_id, job.shard or 0, job.id))
        lanes = [list(jobs) for _, jobs in groupby(ordered, lambda job: job.lane_id)]
        return [
            LaneJobs(
                jobs[0].lane, [job for job in jobs if job.id in newest], [job for job in jobs if job.id not in newest]
            )
            for jobs in lanes
        ]

    @cached_property
    def missing_shards(self) -> int:
        """The number of shards, in all lanes, that have no job."""
        return sum(
            len(_missing_shards(lane_jobs)) for lane_jobs in group_by(self.jobs, lambda job: job.lane_id).values()
        )

    @cached_property
    def newest_runs(self) -> list[Run]:
        """The newest run of each workflow, event and variant."""
        newest = {(run.workflow_key, run.event, run.variant): run for run in sorted(self.runs, key=lambda run: run.id)}
        return list(newest.values())

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of jobs in each state."""
        return Counter(job.state.value for job in self.jobs)

    @property
    def blocking(self) -> list[Job]:
        """The failed jobs whose verdict blocks a merge."""
        return [job for job, verdict in self._failed_jobs() if verdict.blocks]

    @property
    def excused(self) -> list[Job]:
        """The failed jobs whose verdict does not block a merge."""
        return [job for job, verdict in self._failed_jobs() if not verdict.blocks]

    @property
    def broken(self) -> list[Job]:
        """The jobs of a branch that failed as it did before. That excuses a pull request, but the branch is red."""
        inherited = (job for job, verdict in self._failed_jobs() if verdict == Verdict.BROKEN_TRUNK)
        return [job for job in inherited if job.run.origin in conditions.BRANCH_ORIGINS]

    @property
    def unrelated(self) -> list[Job]:
        """The excused jobs that leave no branch red."""
        broken = set(self.broken)
        return [job for job in self.excused if job not in broken]

    @property
    def unrelated_counts(self) -> str:
        """The `unrelated` jobs, counted under the labels that readers see, such as `2 unrelated failed jobs`."""
        waived = sum(verdict == Verdict.UNSTABLE for _, verdict in self._failed_jobs())
        counts = {"unrelated": len(self.unrelated) - waived, "waived": waived}
        return ", ".join(count_text(count, f"{label} failed job") for label, count in counts.items() if count)

    @property
    def tests_not_run_text(self) -> str:
        """The tests that excused failures kept from running, such as `about 476 tests`, or nothing."""
        return tests_not_run_text([job for job in self.excused if left_tests_out(job)])

    @property
    def ignored_test_failures(self) -> int:
        """The number of tests that failed in a job, or a run, that passed."""
        jobs = {job.id for job in self.jobs}
        attempts = {(run.id, run.attempt) for run in self.newest_runs if run.state == JobState.PASSED}
        return sum(
            report.failed
            for report in self.failing_reports
            if report.job_id in jobs or (not report.job_id and (report.run_id, report.attempt) in attempts)
        )

    @property
    def marks(self) -> set[str]:
        """The marks that its headline follows from."""
        state = self.state
        applies = {
            FAILED: state == CommitState.BLOCKED or self.broken,
            WARNING: self.excused or self.ignored_test_failures or self.missing_shards or self.lacks_gpu_tests,
            PENDING: self.runs and (state == CommitState.PENDING or self.awaited_lanes),
            PASSED: state == CommitState.PASSING,
        }
        return {mark for mark, holds in applies.items() if holds}

    def _failed_jobs(self) -> Iterator[tuple[Job, Verdict]]:
        for job in self.jobs:
            verdict, _ = verdict_of(job)
            if verdict:
                yield job, verdict

    @cached_property
    def jobless_runs(self) -> list[Run]:
        """Runs that are waiting, or failed, before they had any job."""
        with_jobs = {job.run_id for job in self.all_jobs}
        return [
            run
            for run in self.newest_runs
            if run.id not in with_jobs
            and not run.ignored_job_ids
            and (run.state not in (JobState.PASSED, JobState.SKIPPED) or run.listed_version != run.version)
        ]

    @property
    def unresolved(self) -> list[Job]:
        """Jobs that have given no result. A cancelled one counts, unless a newer run took its place."""
        current = {run.id for run in self.newest_runs}
        waiting = (JobState.RUNNING, JobState.QUEUED, JobState.UNKNOWN)
        return [
            job
            for job in self.jobs
            if job.state in waiting or (job.state == JobState.CANCELLED and job.run_id in current)
        ]

    @cached_property
    def state(self) -> CommitState:
        """The overall state. It is passing only when every job is known, has ended and is not blocking."""
        listed = [run for run in self.jobless_runs if run.listed_version == run.version]
        if self.blocking or any(run.state == JobState.FAILED for run in listed):
            return CommitState.BLOCKED
        unlisted = any(not run.finished or run.listed_version != run.version for run in self.newest_runs)
        ran = any(job.state != JobState.SKIPPED for job in self.jobs)
        incomplete = self.unresolved or self.jobless_runs or self.missing_shards or unlisted or not ran
        return CommitState.PENDING if incomplete else CommitState.PASSING


def left_tests_out(job: Job) -> bool:
    """Return whether a judged job stopped at a failure before it had run all its tests."""
    return job.stopped_early and job.judgement.tests_not_run != 0


def tests_not_run_text(stopped: Sequence[Job]) -> str:
    """Name the tests that these jobs did not reach, by their number if that is known, or return nothing."""
    if not stopped:
        return ""
    missed = [job.judgement.tests_not_run or 0 for job in stopped]
    return f"about {count_text(sum(missed), 'test')}" if all(missed) else "the later tests"


def reports_with_ignored_failures(runs: Sequence[Run]) -> list[Report]:
    """Return the runs' reports that have a failed test, and either a job that passed or no job."""
    of_passed_job = conditions.passed("job__") & conditions.not_verifications("job__")
    return list(Report.objects.filter(Q(job=None) | of_passed_job, run__in=runs, failed__gt=0))


def commit_results(repository: Repository, sha: str) -> CommitResults:
    """Return a commit's runs and jobs, without runs that only name the commit, like those that a comment starts."""
    runs = list(Run.objects.filter(repository=repository, sha=sha, deleted=False).of_named_commit())
    jobs = listed_jobs(repository).filter(sha=sha).of_named_commit().not_deleted()
    ordered = jobs.order_by("lane__workflow", "lane__prefix", "lane__config", "shard", "id")
    return CommitResults(runs, list(ordered), reports_with_ignored_failures(runs))
