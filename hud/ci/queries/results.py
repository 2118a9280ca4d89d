"""Reads packed test results, and the tests that passed on a retry."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Count, Exists, Max, OuterRef

from hud.ci.models import Pack, Report, ReportedError, Test, conditions
from hud.ci.models.packing import unpack_ids, unpack_outcomes, unpack_results
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from ingest.records.results import FileResults, Outcome, count_outcomes

BEFORE_ANY_JOB = datetime(1900, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class FileSummary:
    """One test file's counts by outcome, and its total time, in one report."""

    id: int
    path: str
    counts: dict[str, int]
    seconds: float


def read_pack(pack: Pack) -> FileResults:
    """Unpack one file's results, with the tests' names."""
    names = dict(Test.objects.filter(file_id=pack.file_id).values_list("id", "name"))
    outcomes, seconds = unpack_results(pack.packed_results)
    return FileResults(pack.file.path, [names[key] for key in unpack_ids(pack.test_list.packed_ids)], outcomes, seconds)


def file_summaries(report: Report) -> list[FileSummary]:
    """Return a summary of each file in the report: those with failures first, then the slowest."""
    rows: Iterable[tuple[int, str, bytes | memoryview, float]] = report.packs.values_list(
        "file_id", "file__path", "packed_results", "seconds"
    )
    files = [
        FileSummary(key, path, count_outcomes(unpack_outcomes(packed)), seconds) for key, path, packed, seconds in rows
    ]
    return sorted(files, key=lambda file: (-file.counts["failed"], -file.counts["flaky"], -file.seconds, file.path))


@dataclass(frozen=True)
class RetriedTest:
    """A test that passed on a retry, in how many runs, and the last of those."""

    test: str
    runs: int
    last_seen: datetime
    last_run_id: int


def retried_in_runs(selection: Selection) -> list[RetriedTest]:
    """Return the tests that passed on a retry in reports that name no job, the most frequent first.

    Those reports have no hardware or lane, so test states cannot count them.
    """
    errors = ReportedError.objects.filter(
        conditions.not_from_fork("report__"),
        report__run__repository=selection.repository,
        report__job=None,
        report__run__created_at__gte=selection.since,
        outcome=Outcome.FLAKY,
    )
    rows = errors.values_list("test").annotate(Count("id"), Max("report__run__created_at"), Max("report__run_id"))
    return sorted((RetriedTest(*row) for row in rows), key=lambda test: (-test.runs, test.test))


def pruned_until(repository: Repository) -> datetime:
    """Return the creation time of the newest job whose results have been pruned.

    Judging such a job again could only make its verdicts worse.
    """
    emptied = Report.objects.filter(~Exists(Pack.objects.filter(report=OuterRef("pk"))), passed__gt=0)
    newest = emptied.filter(job__repository=repository).aggregate(at=Max("job__created_at"))["at"]
    return newest or BEFORE_ANY_JOB
