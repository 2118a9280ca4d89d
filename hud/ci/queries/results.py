"""Reads packed test results."""

from collections.abc import Iterable
from dataclasses import dataclass

from hud.ci.models import Pack, Report, Test
from hud.ci.models.packing import unpack_ids, unpack_outcomes, unpack_results
from ingest.records.results import FileResults, count_outcomes


@dataclass(frozen=True)
class FileSummary:
    id: int
    path: str
    counts: dict[str, int]
    seconds: float


def read_pack(pack: Pack) -> FileResults:
    names = dict(Test.objects.filter(file_id=pack.file_id).values_list("id", "name"))
    outcomes, seconds = unpack_results(pack.packed_results)
    return FileResults(pack.file.path, [names[key] for key in unpack_ids(pack.test_list.packed_ids)], outcomes, seconds)


def file_summaries(report: Report) -> list[FileSummary]:
    """Files with failures first, then the slowest."""
    rows: Iterable[tuple[int, str, bytes | memoryview, float]] = report.packs.values_list(
        "file_id", "file__path", "packed_results", "seconds"
    )
    files = [
        FileSummary(key, path, count_outcomes(unpack_outcomes(packed)), seconds) for key, path, packed, seconds in rows
    ]
    return sorted(files, key=lambda file: (-file.counts["failed"], -file.counts["flaky"], -file.seconds, file.path))
