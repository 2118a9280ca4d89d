"""Reads the jobs in which a test passed, by their reports or because they ran to their end without its failure."""

from collections.abc import Collection, Sequence

from django.db.models import Count, Q

from hud.ci.models import Failure, Job, JobQuerySet, Pack, conditions
from hud.ci.models.packing import unpack_outcomes
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import JobFacts, TimeSpan
from hud.triage.analysis.similar_errors import file_of, is_class_failure
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from ingest.records.failures import FailureKind
from ingest.records.results import Outcome

FATAL_KINDS = (FailureKind.CRASH, FailureKind.TIMEOUT, FailureKind.GPU_FAULT, FailureKind.IMPORT)
"""After such a failure, other tests may not have run."""


def reported_passes(
    jobs: JobFactsCache, span: TimeSpan, off_trunk: Sequence[JobFacts], tests: Sequence[str]
) -> dict[str, list[JobFacts]]:
    """Return, by test, the jobs whose reports show it passing: trunk's, and those of the given jobs' changes."""
    stored = stored_tests(jobs.repository, tests)
    passed = dict[str, list[int]]()
    if stored:
        reader = ResultReader(jobs.repository, *span, _relevant(off_trunk, "report__job__"))
        for test, job_id in reader.passes(stored):
            passed.setdefault(test, []).append(job_id)
    # A class or file was set up in every job that has its tests' results.
    by_file = group_by((test for test in tests if is_class_failure(test)), file_of)
    if by_file:
        packs = Pack.objects.filter(
            _relevant(off_trunk, "report__job__"),
            file__repository=jobs.repository,
            file__path__in=by_file,
            report__job__created_at__range=span,
        )
        for path, job_id, packed in packs.values_list("file__path", "report__job_id", "packed_results"):
            if Outcome.PASSED in unpack_outcomes(packed):
                for test in by_file[path]:
                    passed.setdefault(test, []).append(job_id)
    jobs.load(job_id for ids in passed.values() for job_id in ids)
    return {test: jobs.of(set(ids)) for test, ids in passed.items()}


def presumed_passes(
    jobs: JobFactsCache,
    span: TimeSpan,
    off_trunk: Sequence[JobFacts],
    lanes: Collection[int],
    error_lanes: Collection[int],
) -> tuple[list[JobFacts], list[JobFacts]]:
    """Return the jobs that stand for a pass of a test, and those that do for an error outside any test.

    The first have no report, and passed or are complete red runs of trunk.
    The second passed, or ran to their end with only tests failing; they are read in `error_lanes` alone.
    """
    in_lanes = Job.objects.filter(_relevant(off_trunk, ""), lane__in=lanes, created_at__range=span)
    unreported = list(in_lanes.passed().filter(report=None).values_list("id", flat=True))
    unreported += _complete_red_runs(in_lanes.on_trunk().filter(report=None))
    in_lanes = in_lanes.filter(lane__in=error_lanes)
    unharmed = set(in_lanes.passed().values_list("id", flat=True))
    failures = Failure.objects.filter(job__in=in_lanes.filter(failed=True, stopped_early=False), recovered=False)
    rows = list(failures.order_by().values_list("job_id", "test"))
    unharmed |= {job_id for job_id, _ in rows} - {job_id for job_id, test in rows if not test}
    return jobs.of(unreported), jobs.of(unharmed)


def _complete_red_runs(jobs: JobQuerySet) -> list[int]:
    """Return the ids of the failed jobs whose logs list all their failures, so that the other tests did not fail.

    A job with a single failure may have stopped at it.
    """
    failures = Failure.objects.filter(job__in=jobs.filter(failed=True, stopped_early=False), recovered=False)
    counts = failures.values("job_id").annotate(
        failures=Count("id"), fatal=Count("id", filter=Q(test=None) | Q(kind__in=FATAL_KINDS))
    )
    return list(counts.filter(failures__gt=1, fatal=0).order_by().values_list("job_id", flat=True))


def _relevant(off_trunk: Sequence[JobFacts], prefix: str) -> Q:
    """Match the jobs of trunk, and of these jobs' pull requests and commits. `prefix` is the path to the job."""
    same_pull = Q(**{f"{prefix}pull__in": {job.pull for job in off_trunk if job.pull}})
    same_commit = Q(**{f"{prefix}sha__in": {job.sha for job in off_trunk}})
    return conditions.on_trunk(prefix) | same_pull | same_commit
