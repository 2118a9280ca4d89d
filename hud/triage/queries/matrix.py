"""Builds the matrix of where something failed and where it passed: tests by host, under their GPU family."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from django.db.models import BooleanField, Case, Count, ExpressionWrapper, Q, QuerySet, When

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.queries.batching import batches
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from ingest.records.results import Outcome

MAX_TESTS = 8
MAX_COLUMNS = 30
COLUMN_FIELDS = ("gpu", "host", "pool", "gpu_uuids")
UUIDS_WITHOUT_HOST = Case(When(host=None, then="gpu_uuids"))
"""Parsing them takes most of the time, and a host's name makes them needless."""


class MatrixColumn(NamedTuple):
    """A host or pool, with its GPU family."""

    gpu: str
    kind: str
    """`host`, or `pool` where the machine is not known. Behind a pod, a GPU's UUID stands for the host."""
    name: str


class JobResult(NamedTuple):
    """A test's `Outcome` in a job, and where the job ran. Any failure, in a log or a report, counts as `FAILED`."""

    test: str
    outcome: int
    job_id: int
    created_at: datetime
    lane_id: int
    run_id: int
    column: MatrixColumn


@dataclass(frozen=True)
class FailureMatrix:
    """Failures and runs by test and column (`places`). `hidden_places` counts the columns that are left out."""

    places: Sequence[MatrixColumn]
    rows: Sequence[tuple[str, Sequence[tuple[int, int]]]]
    """For each test, its failures and runs in each column."""
    hidden_places: int

    @property
    def families(self) -> list[tuple[str, int]]:
        """The GPU families, each with the number of columns that it spans."""
        return [(gpu, len(list(columns))) for gpu, columns in groupby(self.places, lambda column: column.gpu)]


def column_of(job: Job) -> MatrixColumn:
    """Return the column for where a job ran."""
    return _column(job.gpu, job.host, job.pool, job.gpu_uuids)


def _column(gpu: str | None, host: str | None, pool: str | None, gpu_uuids: Sequence[str] | None) -> MatrixColumn:
    machine = host or min(gpu_uuids or (), default=None)
    return MatrixColumn(gpu or "", "host" if machine else "pool", machine or pool or "")


def read_test_results(selection: Selection, tests: Sequence[str]) -> list[JobResult]:
    """Return the results of the first `MAX_TESTS` tests in the selected jobs: by test, and then newest first."""
    repository = selection.repository
    tests = tests[:MAX_TESTS]
    reader = ResultReader(repository, selection.since, selection.last, selection.filters("report__job__"))
    outcomes = {(test, job): outcome for test, job, outcome in reader.outcomes(stored_tests(repository, tests))}
    failures = selection.failures().filter(test__in=tests).order_by().values_list("test", "job_id")
    outcomes |= {(test or "", job): Outcome.FAILED for test, job in failures}
    fields = ("id", "created_at", "lane_id", "run_id", "gpu", "host", "pool", UUIDS_WITHOUT_HOST)
    rows = Job.objects.not_verifications().values_list(*fields)
    jobs = {
        key: (key, created_at, lane_id, run_id, _column(*machine))
        for ids in batches({job for _, job in outcomes})
        for key, created_at, lane_id, run_id, *machine in rows.filter(id__any=ids)
    }
    results = (JobResult(test, outcome, *jobs[job]) for (test, job), outcome in outcomes.items() if job in jobs)
    return sorted(results, key=lambda result: (tests.index(result.test), -result.job_id))


def matrix_of_tests(selection: Selection, tests: Sequence[str]) -> FailureMatrix:
    """Return a matrix with a row for each of the first `MAX_TESTS` tests."""
    return matrix_of_results(read_test_results(selection, tests))


def matrix_of_results(results: Iterable[JobResult]) -> FailureMatrix:
    """Return a matrix with a row for each test that ran."""
    ran = (result for result in results if result.outcome >= Outcome.PASSED)
    return _matrix((result.test, result.column, result.outcome >= Outcome.FLAKY, 1) for result in ran)


def matrix_of_jobs(hit: QuerySet[Job], selection: Selection) -> FailureMatrix:
    """Return a matrix of one row, for a problem without a test: the jobs that it hit among those of their lanes."""
    rows = list(hit.order_by().values_list("id", "lane_id"))
    peers = Job.objects.passed_or_failed().filter(lane__in={lane for _, lane in rows}, **selection.during("created_at"))
    was_hit = ExpressionWrapper(Q(id__any=[key for key, _ in rows]), BooleanField())
    counted = peers.annotate(was_hit=was_hit).values_list("was_hit", *COLUMN_FIELDS).annotate(Count("id"))
    ordered = counted.order_by("gpu", "host", "pool")
    return _matrix(("", _column(*fields), failed, jobs) for failed, *fields, jobs in ordered)


def _matrix(observations: Iterable[tuple[str, MatrixColumn, bool, int]]) -> FailureMatrix:
    """Build a matrix from tuples of a test, a column, whether it failed there, and how often."""
    runs = Counter[tuple[str, MatrixColumn]]()
    failures = Counter[tuple[str, MatrixColumn]]()
    by_column = Counter[MatrixColumn]()
    for test, column, failed, times in observations:
        runs[test, column] += times
        failed_times = times if failed else 0
        failures[test, column] += failed_times
        by_column[column] += failed_times
    columns = sorted(column for column, _ in by_column.most_common(MAX_COLUMNS))
    tests = dict.fromkeys(test for test, _ in runs)
    rows = [(test, [(failures[test, column], runs[test, column]) for column in columns]) for test in tests]
    return FailureMatrix(columns, rows, len(by_column) - len(columns))
