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
"""The status for each outcome but a failure, which is read from its `Failure` row since that has the cause."""


class BranchJob(NamedTuple):
    """A job on a trunk branch, with its commit's position in the branch's history."""

    id: int
    lane: int
    gpu: str
    at: datetime
    failed: bool
    shard: int | None
    num_shards: int | None
    position: int


def branch_jobs(repository: Repository, branch: str, since: datetime, which: Q) -> list[BranchJob]:
    """Return the branch's passed or failed jobs that match `which`, on commits in its stored history."""
    history = TrunkCommit.objects.filter(repository=repository, branch=branch)
    jobs = Job.objects.on_trunk().passed_or_failed().not_verifications()
    jobs = jobs.filter(which, repository=repository, branch=branch, created_at__gte=since)
    rows = list(jobs.values_list("id", "lane_id", "gpu", "created_at", "failed", "shard", "num_shards", "sha"))
    positions: dict[str, int] = {}
    for batch in batches({sha for *_, sha in rows}):
        commits = history.filter(commit__repository=repository, commit__sha__in=batch)
        positions.update(commits.values_list("commit__sha", "position"))
    return [
        BranchJob(job_id, lane, gpu or "", at, failed, shard, num_shards, positions[sha])
        for job_id, lane, gpu, at, failed, shard, num_shards, sha in rows
        if sha in positions
    ]


def branch_failures(
    jobs: Iterable[BranchJob], tests: Collection[str] | None = None
) -> dict[ResultKey, list[BranchTestResult]]:
    """Return the test failures in these jobs by test and GPU family, of all tests or only of `tests`."""
    failed = {job.id: job for job in jobs if job.failed}
    results = defaultdict(list)
    for batch in batches(failed):
        failures = Failure.objects.filter(job_id__in=batch, recovered=False, test__isnull=False).order_by()
        for job_id, test, signature, cause in failures.values_list("job_id", "test", "signature", "judgement__cause"):
            if tests is None or test in tests:
                job = failed[job_id]
                status = Standing.UNSTEADY if cause in NON_CODE_CAUSES else Standing.FAILING
                results[test or "", job.gpu].append(BranchTestResult(job.position, job.id, job.lane, status, signature))
    return results


def branch_results(
    repository: Repository, jobs: Sequence[BranchJob], tests: Collection[str]
) -> dict[ResultKey, list[BranchTestResult]]:
    """Return the results of these tests in these jobs, by test and GPU family.

    Where a lane in which a test failed has passed as a whole, the test also gets an `UNSEEN` result.
    """
    results = defaultdict(list, branch_failures(jobs, tests))
    by_id = {job.id: job for job in jobs}
    failed_lanes = {key: {failure.lane for failure in failures} for key, failures in results.items()}
    stored = stored_tests(repository, tests)
    jobs_to_read = sorted(jobs, key=lambda job: job.at) if stored else []
    for batch in batches(jobs_to_read):
        reader = ResultReader(repository, batch[0].at, batch[-1].at, Q(report__job__in=[job.id for job in batch]))
        for test, result in reader.results(stored):
            status = STANDINGS.get(Outcome(result.outcome))
            if status:
                job = by_id[result.job_id]
                results[test, job.gpu].append(BranchTestResult(job.position, job.id, job.lane, status))
    green = group_by(_green_runs(jobs), lambda job: (job.lane, job.gpu))
    for (test, gpu), lanes in failed_lanes.items():
        results[test, gpu] += [
            BranchTestResult(job.position, job.id, lane, Standing.UNSEEN)
            for lane in lanes
            for job in green.get((lane, gpu), ())
        ]
    return results


def _green_runs(jobs: Iterable[BranchJob]) -> list[BranchJob]:
    """Return one job for each lane and commit on which every shard passed."""
    green = []
    for lane_jobs in group_by(jobs, lambda job: (job.lane, job.position)).values():
        first = lane_jobs[0]
        has_every_shard = len({job.shard for job in lane_jobs}) >= (first.num_shards or 1)
        if has_every_shard and not any(job.failed for job in lane_jobs):
            green.append(first)
    return green
