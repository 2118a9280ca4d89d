"""Reads what chosen tests did in the jobs of one trunk branch."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from hud.ci.models import Failure, Job, TrunkCommit
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.releases.analysis.test_status import BranchTestResult, Standing
from hud.triage.analysis.verdict_types import Cause
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from ingest.records.ci import Origin
from ingest.records.results import Outcome

ResultKey = tuple[str, str]
"""A test, and a GPU family or nothing."""
NON_CODE_CAUSES = (Cause.FLAKE, Cause.ROAMING, Cause.HOST, Cause.POOL, Cause.INFRA)
STANDINGS = {
    Outcome.SKIPPED: Standing.SKIPPED,
    Outcome.DISABLED: Standing.SKIPPED,
    Outcome.PASSED: Standing.PASSING,
    Outcome.FLAKY: Standing.PASSING,
}
"""A failure is read from its row, which has its cause."""


class BranchJob(NamedTuple):
    id: int
    lane: int
    gpu: str
    at: datetime
    failed: bool
    shard: int | None
    num_shards: int | None
    position: int


def branch_jobs(repository: Repository, branch: str, since: datetime, which: Q) -> list[BranchJob]:
    """Those that passed or failed, on commits that are on the line."""
    line = TrunkCommit.objects.filter(repository=repository, branch=branch)
    jobs = Job.objects.filter(
        which, Q(failed=True) | Q(conclusion="success"), repository=repository, branch=branch, origin=Origin.TRUNK
    )
    jobs = jobs.filter(created_at__gte=since).exclude(lane__mode="rerun_disabled_tests")
    rows = list(jobs.values_list("id", "lane_id", "gpu", "created_at", "failed", "shard", "num_shards", "sha"))
    positions: dict[str, int] = {}
    for batch in batches({row[-1] for row in rows}):
        commits = line.filter(commit__repository=repository, commit__sha__in=batch)
        positions.update(commits.values_list("commit__sha", "position"))
    return [
        BranchJob(key, lane, gpu or "", at, failed, shard, shards, positions[sha])
        for key, lane, gpu, at, failed, shard, shards, sha in rows
        if sha in positions
    ]


def branch_failures(
    jobs: Iterable[BranchJob], tests: Collection[str] | None = None
) -> dict[ResultKey, list[BranchTestResult]]:
    failed = {job.id: job for job in jobs if job.failed}
    found = defaultdict(list)
    for batch in batches(failed):
        failures = Failure.objects.filter(job_id__in=batch, recovered=False, test__isnull=False).order_by()
        for job_id, test, signature, cause in failures.values_list("job_id", "test", "signature", "judgement__cause"):
            if tests is None or test in tests:
                job = failed[job_id]
                standing = Standing.UNSTEADY if cause in NON_CODE_CAUSES else Standing.FAILING
                found[test or "", job.gpu].append(BranchTestResult(job.position, job.id, job.lane, standing, signature))
    return found


def branch_results(
    repository: Repository, jobs: Sequence[BranchJob], tests: Collection[str]
) -> dict[ResultKey, list[BranchTestResult]]:
    found = defaultdict(list, branch_failures(jobs, tests))
    by_id = {job.id: job for job in jobs}
    failed_lanes = {key: {item.lane for item in results} for key, results in found.items()}
    stored = stored_tests(repository, tests)
    for batch in batches(sorted(jobs, key=lambda job: job.at)) if stored else ():
        reader = ResultReader(repository, batch[0].at, batch[-1].at, Q(report__job__in=[job.id for job in batch]))
        for test, result in reader.results(stored):
            standing = STANDINGS.get(Outcome(result.outcome))
            if standing:
                job = by_id[result.job_id]
                found[test, job.gpu].append(BranchTestResult(job.position, job.id, job.lane, standing))
    green = group_by(_green_runs(jobs), lambda job: (job.lane, job.gpu))
    for (test, gpu), lanes in failed_lanes.items():
        found[test, gpu] += [
            BranchTestResult(job.position, job.id, lane, Standing.UNSEEN)
            for lane in lanes
            for job in green.get((lane, gpu), ())
        ]
    return found


def _green_runs(jobs: Iterable[BranchJob]) -> list[BranchJob]:
    """One job for each lane and commit on which every shard passed."""
    return [
        own[0]
        for own in group_by(jobs, lambda job: (job.lane, job.position)).values()
        if not any(job.failed for job in own) and len({job.shard for job in own}) >= (own[0].num_shards or 1)
    ]
