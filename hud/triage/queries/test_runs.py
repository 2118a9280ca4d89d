"""Reads single tests' runs out of the packs. That takes one pack for each run, so it serves few tests at a time."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db.models import Max, Min, Q

from hud.ci.models import Failure, Job, Lane, Pack, Report, TestList
from hud.ci.models.packing import pick_results, unpack_ids
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.queries.rollups import stored_tests
from ingest.records.results import Outcome

MAX_RUNS = 2000
FEW_FILES = 8


class PackedResult(NamedTuple):
    """One test's `Outcome` and duration in one job."""

    job_id: int
    outcome: int
    seconds: float


@dataclass(frozen=True)
class TestRun:
    """One run of a test, with its job and any failure."""

    job: Job
    """With its lane."""
    outcome: Outcome
    seconds: float | None
    failure: Failure | None
    """With its `judgement`, once it has one. Set for a failed or flaky run."""


def runs_of_test(selection: Selection, test: str, *, limit: int = MAX_RUNS) -> list[TestRun]:
    """Return a test's runs, newest first. Skips, forks and verification jobs are included; a crash has no duration."""
    repository = selection.repository
    stored = stored_tests(repository, [test])
    on_gpu = Q(report__job__gpu=selection.gpu) if selection.gpu else Q()
    results = {
        item.job_id: item
        for _, item in ResultReader(repository, selection.since, selection.last, on_gpu).results(stored)
    }
    rows = Failure.objects.filter(repository=repository, test=test, **selection.during("happened_at"))
    rows = (
        (rows.filter(job__gpu=selection.gpu) if selection.gpu else rows)
        .select_related("judgement")
        .defer("excerpt_text")
    )
    failures = {failure.job_id: failure for failure in rows}
    jobs = Job.objects.defer("step_rows").in_bulk({*results, *failures})
    lanes = Lane.objects.in_bulk({job.lane_id for job in jobs.values()})
    runs = []
    for job in sorted(jobs.values(), key=lambda job: (job.created_at, job.id), reverse=True)[:limit]:
        result = results.get(job.id, PackedResult(job.id, Outcome.FAILED, math.nan))
        failure = failures.get(job.id)
        outcome = Outcome(result.outcome)
        job.lane = lanes[job.lane_id]
        if failure:
            failure.job = job
            outcome = Outcome.FLAKY if failure.recovered else Outcome.FAILED
        runs.append(TestRun(job, outcome, None if math.isnan(result.seconds) else result.seconds, failure))
    return runs


class ResultReader:
    """Picks single tests' results out of the packs of a period's jobs. `condition` filters the packs."""

    def __init__(self, repository: Repository, since: datetime, until: datetime, condition: Q) -> None:
        self.repository = repository
        self.times = (since, until)
        self.condition = condition

    @cached_property
    def _report_ids(self) -> tuple[int, int]:
        """The lowest and highest id of the period's reports."""
        reports = Report.objects.filter(job__repository=self.repository, job__created_at__range=self.times)
        ids = reports.aggregate(low=Min("id"), high=Max("id"))
        return ids["low"] or 0, ids["high"] or 0

    def results(self, tests: Mapping[str, tuple[int, int]]) -> Iterator[tuple[str, PackedResult]]:
        """Yield each result of the tests, which are given with their ids as `stored_tests` returns them."""
        names = {key: test for test, (_, key) in tests.items()}
        files = {file for file, _ in tests.values()}
        packs = Pack.objects.filter(self.condition, file_id__in=files, report__job__created_at__range=self.times)
        # The bounds let the index skip the rest of each file's history, which for a few is cheaper than finding them.
        if len(files) > FEW_FILES:
            packs = packs.filter(report__id__range=self._report_ids)
        rows = list(packs.values_list("report__job_id", "test_list_id", "packed_results"))
        indexes = _positions({test_list for _, test_list, _ in rows}, names)
        for job_id, test_list, packed in rows:
            if indexes[test_list]:
                picked = pick_results(packed, indexes[test_list].values())
                for test, (outcome, seconds) in zip(indexes[test_list], picked, strict=True):
                    yield test, PackedResult(job_id, outcome, seconds)


def _positions(lists: Collection[int], names: Mapping[int, str]) -> dict[int, dict[str, int]]:
    """Return, for each test list's id, the index in it of each test in `names`, which are by test id."""
    return {
        key: {names[test]: index for index, test in enumerate(unpack_ids(packed)) if test in names}
        for batch in batches(lists)
        for key, packed in TestList.objects.filter(id__in=batch).values_list("id", "packed_ids")
    }
