"""Builds the matrix of where something failed and where it passed: tests by host, under their GPU family."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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


def matrix_of_tests(selection: Selection, tests: Sequence[str]) -> FailureMatrix:
    """Return a matrix with a row for each of the first `MAX_TESTS` tests."""
    repository = selection.repository
    tests = tests[:MAX_TESTS]
    reader = ResultReader(repository, selection.since, selection.last, selection.filters("report__job__"))
    outcomes = reader.outcomes(stored_tests(repository, tests))
    failed = {(test, job): outcome >= Outcome.FLAKY for test, job, outcome in outcomes if outcome >= Outcome.PASSED}
    failures = selection.failures().filter(test__in=tests)
    failed |= {(test or "", job): True for test, job in failures.order_by().values_list("test", "job_id")}
    jobs = Job.objects.not_verifications().values_list("id", "gpu", "host", "pool", UUIDS_WITHOUT_HOST)
    columns = {
        key: _column(*rest) for ids in batches({job for _, job in failed}) for key, *rest in jobs.filter(id__in=ids)
    }

    def by_test_then_newest(run: tuple[str, int]) -> tuple[int, int]:
        test, job_id = run
        return tests.index(test), -job_id

    newest_first = sorted(failed, key=by_test_then_newest)
    return _matrix((test, columns[job], failed[test, job], 1) for test, job in newest_first if job in columns)


def matrix_of_jobs(hit: QuerySet[Job], selection: Selection) -> FailureMatrix:
    """Return a matrix of one row, for a problem without a test: the jobs that it hit among those of their lanes."""
    rows = list(hit.order_by().values_list("id", "lane_id"))
    peers = Job.objects.passed_or_failed().filter(lane__in={lane for _, lane in rows}, **selection.during("created_at"))
    was_hit = ExpressionWrapper(Q(id__in=[key for key, _ in rows]), BooleanField())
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
