"""Finds each lane's run on a commit, and says whether it is complete enough to compare."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter

from django.db.models import Exists, OuterRef, Q, Subquery

from hud.ci.models import Commit, Failure, Job, Lane, Pack, ReportedError, TrunkCommit, conditions
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.conventions import conventions
from hud.parity.analysis.pairing import paired_config
from ingest.records.failures import FailureKind
from ingest.records.results import split_test_id

MAX_SHARDS = 500
JOB_FIELDS = (
    *("sha", "gpu", "lane_id", "run_id", "attempt", "shard", "num_shards", "created_at"),
    *("status", "conclusion", "failed", "timed_out", "stopped_early"),
    *(f"report__{name}" for name in ("damaged", "has_skip_reasons", "passed", "skipped", "failed", "flaky")),
)


@dataclass
class ShardJob:
    """A job, with what keeps it from being compared and what its log adds to its report."""

    job: Job
    has_results: bool
    failed_outside_tests: bool = False
    crashed_files: set[str] = field(default_factory=set)
    """A process that is killed writes no report, so the tests that it had passed are missing too."""
    crashes: dict[str, str] = field(default_factory=dict)
    """The error of each test that failed for good and is only in the log."""

    @property
    def label(self) -> str:
        """The shard, such as `3/6`, or nothing."""
        job = self.job
        return f"{job.shard}/{job.num_shards or '?'}" if job.shard else ""

    @property
    def problem(self) -> str:
        """Why its results may lack tests, or nothing."""
        job = self.job
        if not job.finished:
            return "has not finished"
        if job.timed_out:
            return "timed out"
        if not job.failed and job.conclusion != "success":
            return "was cancelled"
        if not self.has_results:
            return "has no report"
        if job.report.damaged:
            return "has a damaged report"
        if job.stopped_early:
            return "stopped at a failure"
        return "failed outside its tests" if self.failed_outside_tests else ""


@dataclass(frozen=True)
class LaneRun:
    """One run of a lane on a GPU family, with the newest usable attempt of each shard."""

    lane: Lane
    config: str
    shards: Sequence[ShardJob]

    @property
    def missing_shard(self) -> str:
        """The first shard that has no job, or nothing."""
        count = max(shard.job.num_shards or shard.job.shard or 0 for shard in self.shards)
        missing = set(range(1, min(count, MAX_SHARDS) + 1)) - {shard.job.shard or 0 for shard in self.shards}
        return f"{min(missing)}/{count}" if missing else ""

    @property
    def problem(self) -> str:
        """Why it is not complete, or nothing."""
        if self.missing_shard:
            return f"shard {self.missing_shard} is missing"
        for shard in self.shards:
            if shard.problem:
                return f"shard {shard.label} {shard.problem}" if shard.label else f"{self.lane.label} {shard.problem}"
        return ""


@dataclass(frozen=True)
class FamilyRuns:
    """The lanes that one GPU family ran on one commit."""

    sha: str
    gpu: str
    runs: Sequence[LaneRun] = ()

    @property
    def problems(self) -> dict[str, str]:
        """What is wrong with each config that has an incomplete lane."""
        return {run.config: problem for run in self.runs if (problem := run.problem)}

    @property
    def complete(self) -> dict[str, list[LaneRun]]:
        """The lanes of each config whose lanes are all complete."""
        problems = self.problems
        return group_by((run for run in self.runs if run.config not in problems), attrgetter("config"))


def family_runs(repository: Repository, which: Q) -> dict[str, dict[str, FamilyRuns]]:
    """Return the comparable lanes among these jobs, by commit and GPU family. Special modes are left out."""
    rules = conventions().parity
    lanes = {
        lane.pk: lane
        for lane in Lane.objects.filter(repository=repository, mode="")
        if not rules.excluded_lanes.search(lane.name)
    }
    jobs = Job.objects.filter(which, repository=repository, gpu__gt="").of_named_commit().not_skipped()
    rows = jobs.select_related("report").only(*JOB_FIELDS)
    annotated = rows.annotate(has_results=Exists(Pack.objects.filter(report=OuterRef("report"))))
    shards = [
        ShardJob(job, vars(job)["has_results"])
        for job in annotated.order_by("run_id", "attempt", "id")
        if job.lane_id in lanes
    ]
    _add_failures(shards)
    # A job on a GPU may be a benchmark or a build, which no report is expected of.
    reporting = {shard.job.lane_id for shard in shards if shard.has_results or lanes[shard.job.lane_id].config}
    found: defaultdict[tuple[str, str], list[LaneRun]] = defaultdict(list)
    for (sha, gpu, lane_id), of_lane in group_by(shards, attrgetter("job.sha", "job.gpu", "job.lane_id")).items():
        if lane_id in reporting:
            found[sha, gpu].append(_best_run(lanes[lane_id], of_lane))
    by_commit: defaultdict[str, dict[str, FamilyRuns]] = defaultdict(dict)
    for (sha, gpu), runs in found.items():
        by_commit[sha][gpu] = FamilyRuns(sha, gpu, runs)
    return dict(by_commit)


def _best_run(lane: Lane, shards: Sequence[ShardJob]) -> LaneRun:
    """Return the lane's newest complete run, or else its newest. The shards come oldest first."""
    runs = []
    for of_run in group_by(shards, attrgetter("job.run_id")).values():
        attempts = group_by(of_run, lambda shard: shard.job.shard or 0)
        usable = [min(reversed(attempts[key]), key=lambda shard: bool(shard.problem)) for key in sorted(attempts)]
        runs.append(LaneRun(lane, paired_config(lane.config, conventions().parity), usable))
    return min(reversed(runs), key=lambda run: bool(run.problem))


def _add_failures(shards: Iterable[ShardJob]) -> None:
    """Note the failures that are not in the jobs' reports."""
    by_job = {shard.job.id: shard for shard in shards if shard.has_results}
    is_reported = Exists(ReportedError.objects.filter(report__job=OuterRef("job"), test=OuterRef("test")))
    with_failed_test = {job_id for job_id, shard in by_job.items() if shard.job.report.failed}
    for batch in batches(by_job):
        failures = Failure.objects.filter(~is_reported, job_id__in=batch)
        for job_id, test, kind, recovered, error in failures.values_list(
            "job_id", "test", "kind", "recovered", "error"
        ):
            shard = by_job[job_id]
            if test:
                file, name = split_test_id(test)
                shard.crashed_files.add(file or name)
                if not recovered:
                    shard.crashes[test] = error
                    with_failed_test.add(job_id)
            elif kind != FailureKind.TEST and not recovered:
                shard.failed_outside_tests = True
    for job_id, shard in by_job.items():
        shard.failed_outside_tests |= shard.job.failed and job_id not in with_failed_test


def on_default_branch(repository: Repository) -> Q:
    """Match the jobs, or runs, of the default branch."""
    return conditions.on_trunk() & Q(branch=repository.default_branch)


def commits_between(repository: Repository, since: datetime, before: datetime) -> list[str]:
    """Return the commits of a period, oldest first: in trunk's order if it is known for all, and else by time."""
    on_branch = TrunkCommit.objects.filter(commit=OuterRef("pk"), branch=repository.default_branch)
    tested = Job.objects.filter(on_default_branch(repository), repository=repository, sha=OuterRef("sha"))
    commits = Commit.objects.filter(
        Exists(tested), repository=repository, committed_at__gte=since, committed_at__lt=before
    )
    ordered = commits.annotate(position=Subquery(on_branch.values("position")[:1])).order_by("committed_at", "id")
    positions = dict(ordered.values_list("sha", "position"))
    return list(positions) if None in positions.values() else sorted(positions, key=positions.__getitem__)


def trunk_runs(repository: Repository, shas: Collection[str], which: Q | None = None) -> list[dict[str, FamilyRuns]]:
    """Return the default branch's runs by GPU family, for each of these commits that has any, in the same order."""
    found: dict[str, dict[str, FamilyRuns]] = {}
    for batch in batches(shas):
        found |= family_runs(repository, on_default_branch(repository) & Q(sha__in=batch) & (which or Q()))
    return [found[sha] for sha in shas if sha in found]
