"""The state of one commit's CI, which for the head of a pull request is the state of the pull request."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby

from hud.ci.models import Job, Lane, Run
from hud.ci.models.jobs import JobState
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.triage.queries.jobs import listed_jobs, newest_executions, verdict_of
from ingest.records.ci import Origin


class CommitState(StrEnum):
    PASSING = "passing"
    PENDING = "pending"
    BLOCKED = "blocked"


@dataclass(frozen=True)
class LaneJobs:
    lane: Lane
    jobs: Sequence[Job]
    earlier: Sequence[Job]
    """Executions that a re-run, or a newer run, has replaced."""

    @property
    def rows(self) -> list[tuple[Job, list[Job]]]:
        return [(job, [other for other in self.earlier if other.name == job.name]) for job in self.jobs]

    @property
    def missing_shards(self) -> list[int]:
        return _missing_shards(self.jobs)


def _missing_shards(of_lane: Sequence[Job]) -> list[int]:
    promised = max((job.num_shards or 0 for job in of_lane if job.run.finished), default=0)
    return sorted(set(range(1, min(promised, 500) + 1)) - {job.shard or 0 for job in of_lane})


@dataclass(frozen=True)
class CommitResults:
    runs: Sequence[Run]
    all_jobs: Sequence[Job]

    @cached_property
    def jobs(self) -> list[Job]:
        return newest_executions(self.all_jobs)

    @cached_property
    def lanes(self) -> list[LaneJobs]:
        newest = {job.id for job in self.jobs}
        ordered = sorted(self.all_jobs, key=lambda job: (job.lane.name.lower(), job.lane_id, job.shard or 0, job.id))
        lanes = [list(jobs) for _, jobs in groupby(ordered, lambda job: job.lane_id)]
        return [
            LaneJobs(jobs[0].lane, [j for j in jobs if j.id in newest], [j for j in jobs if j.id not in newest])
            for jobs in lanes
        ]

    @property
    def missing_shards(self) -> int:
        return sum(len(_missing_shards(own)) for own in group_by(self.jobs, lambda job: job.lane_id).values())

    @cached_property
    def newest_runs(self) -> list[Run]:
        newest = {(run.workflow_key, run.event): run for run in sorted(self.runs, key=lambda run: run.id)}
        return list(newest.values())

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(job.state.value for job in self.jobs)

    @property
    def blocking(self) -> list[Job]:
        return [job for job in self.jobs if (verdict := verdict_of(job)[0]) and verdict.blocks]

    @property
    def excused(self) -> list[Job]:
        return [job for job in self.jobs if (verdict := verdict_of(job)[0]) and not verdict.blocks]

    @property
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

    @property
    def state(self) -> CommitState:
        listed = [run for run in self.jobless_runs if run.listed_version == run.version]
        if self.blocking or any(run.state == JobState.FAILED for run in listed):
            return CommitState.BLOCKED
        unlisted = any(not run.finished or run.listed_version != run.version for run in self.newest_runs)
        ran = any(job.state != JobState.SKIPPED for job in self.jobs)
        incomplete = self.unresolved or self.jobless_runs or self.missing_shards or unlisted or not ran
        return CommitState.PENDING if incomplete else CommitState.PASSING


def commit_results(repository: Repository, sha: str) -> CommitResults:
    """Leaves out runs that only name the commit, like those that a comment starts."""
    runs = Run.objects.filter(repository=repository, sha=sha).exclude(origin=Origin.OTHER)
    jobs = listed_jobs(repository).filter(sha=sha).exclude(origin=Origin.OTHER)
    return CommitResults(
        list(runs), list(jobs.order_by("lane__workflow", "lane__prefix", "lane__config", "shard", "id"))
    )
