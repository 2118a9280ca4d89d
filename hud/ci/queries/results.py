"""Reads packed test results, and the tests that passed on a retry."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Count, Exists, Max, OuterRef

from hud.ci.models import Pack, Report, ReportedError, SkipReason, Test, conditions
from hud.ci.models.packing import unpack_ids, unpack_outcomes, unpack_reasons, unpack_results
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.core.queries.batching import batches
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
    """Unpack one file's results, with the tests' names and skip reasons."""
    return next(read_packs([pack]))


def read_packs(packs: Sequence[Pack]) -> Iterator[FileResults]:
    """Unpack several packs, which come with their `file` and `test_list`, in two queries."""
    all_names = dict(Test.objects.filter(file_id__in={pack.file_id for pack in packs}).values_list("id", "name"))
    unpacked = []
    for pack in packs:
        outcomes, seconds = unpack_results(pack.packed_results)
        unpacked.append((pack, outcomes, seconds, unpack_reasons(outcomes, pack.packed_reasons)))
    texts = reason_texts(key for *_, reason_ids in unpacked for key in reason_ids.values())
    for pack, outcomes, seconds, reason_ids in unpacked:
        names = [all_names[key] for key in unpack_ids(pack.test_list.packed_ids)]
        reasons = {names[index]: texts[key] for index, key in reason_ids.items() if key in texts}
        yield FileResults(pack.file.path, names, outcomes, seconds, reasons)


def reason_texts(reason_ids: Iterable[int]) -> dict[int, str]:
    """Return the text of each skip reason by its id."""
    return {
        key: text
        for batch in batches(set(reason_ids) - {0})
        for key, text in SkipReason.objects.filter(id__in=batch).values_list("id", "text")
    }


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
