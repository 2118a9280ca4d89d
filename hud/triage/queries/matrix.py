"""Where something failed and where it passed: tests by host, under their GPU family."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from django.db.models import BooleanField, Count, ExpressionWrapper, Q, QuerySet

from hud.ci.models import Failure, Job
from hud.ci.queries.windows import Window
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from ingest.records.results import Outcome

MAX_TESTS = 8
MAX_COLUMNS = 30
COLUMN_FIELDS = ("gpu", "host", "pool", "gpu_uuids")


class MatrixColumn(NamedTuple):
    gpu: str
    kind: str
    """`host`, or `pool` where the machine is not known. Behind a pod, a GPU's UUID stands for the host."""
    name: str


@dataclass(frozen=True)
class FailureMatrix:
    places: Sequence[MatrixColumn]
    rows: Sequence[tuple[str, Sequence[tuple[int, int]]]]
    """For each test, its failures and runs in each place."""
    hidden_places: int

    @property
    def families(self) -> list[tuple[str, int]]:
        return [(gpu, len(list(places))) for gpu, places in groupby(self.places, lambda place: place.gpu)]


def column_of(job: Job) -> MatrixColumn:
    return _column(job.gpu, job.host, job.pool, job.gpu_uuids)


def _column(gpu: str | None, host: str | None, pool: str | None, gpu_uuids: Sequence[str]) -> MatrixColumn:
    machine = host or min(gpu_uuids, default=None)
    return MatrixColumn(gpu or "", "host" if machine else "pool", machine or pool or "")


def matrix_of_tests(repository: Repository, tests: Sequence[str], window: Window) -> FailureMatrix:
    tests = tests[:MAX_TESTS]
    results = ResultReader(repository, *window.times, Q()).results(stored_tests(repository, tests))
    failed = {
        (test, result.job_id): result.outcome >= Outcome.FLAKY
        for test, result in results
        if result.outcome >= Outcome.PASSED
    }
    failures = Failure.objects.filter(repository=repository, test__in=tests, happened_at__range=window.times)
    failed |= {(test or "", job): True for test, job in failures.order_by().values_list("test", "job_id")}
    jobs = Job.objects.exclude(lane__mode="rerun_disabled_tests").values_list("id", *COLUMN_FIELDS)
    places = {
        key: _column(*rest) for ids in batches({job for _, job in failed}) for key, *rest in jobs.filter(id__in=ids)
    }
    newest_first = sorted(failed, key=lambda run: (tests.index(run[0]), -run[1]))
    return _matrix((test, places[job], failed[test, job], 1) for test, job in newest_first if job in places)


def matrix_of_jobs(hit: QuerySet[Job], window: Window) -> FailureMatrix:
    """One row, for a problem that names no test: the jobs that it hit, among all those of the same lanes."""
    rows = list(hit.order_by().values_list("id", "lane_id"))
    peers = Job.objects.filter(
        Q(failed=True) | Q(conclusion="success"), lane__in={lane for _, lane in rows}, created_at__range=window.times
    )
    was_hit = ExpressionWrapper(Q(id__in=[key for key, _ in rows]), BooleanField())
    counted = peers.annotate(was_hit=was_hit).values_list("was_hit", *COLUMN_FIELDS).annotate(Count("id"))
    return _matrix(("", _column(*place), failed, jobs) for failed, *place, jobs in counted.order_by(*COLUMN_FIELDS[:3]))


def _matrix(observations: Iterable[tuple[str, MatrixColumn, bool, int]]) -> FailureMatrix:
    """Each has a test, a place, whether it failed there, and how often."""
    runs = Counter[tuple[str, MatrixColumn]]()
    failures = Counter[tuple[str, MatrixColumn]]()
    by_place = Counter[MatrixColumn]()
    for test, place, failed, times in observations:
        runs[test, place] += times
        failures[test, place] += failed * times
        by_place[place] += failed * times
    places = sorted(place for place, _ in by_place.most_common(MAX_COLUMNS))
    tests = dict.fromkeys(test for test, _ in runs)
    rows = [(test, [(failures[test, place], runs[test, place]) for place in places]) for test in tests]
    return FailureMatrix(places, rows, len(by_place) - len(places))
