"""Pages through every test of a comparison, reading only the files that a page reaches."""

from collections.abc import Iterator
from itertools import islice

from hud.parity.analysis.pairing import PairedFile, PairedTest
from hud.parity.models import ParityComparison
from hud.parity.queries.building import commit_pair


def paired_files(comparison: ParityComparison, only: list[str] | None = None) -> Iterator[PairedFile]:
    """Pair the comparison's files again, from the stored results."""
    return commit_pair(comparison.repository, comparison.sha, comparison.gpu, comparison.baseline).files(only)


def page_of_tests(
    comparison: ParityComparison, offset: int, limit: int, file: str | None = None
) -> tuple[list[tuple[PairedFile, PairedTest]], int]:
    """Return one page of the tests, of all files or of one, and the number of all."""
    sizes = comparison.details["file_sizes"] if comparison.details else []
    files = []
    total = 0
    before = 0
    for name, size in sizes:
        if file not in (None, name):
            continue
        if total + size <= offset:
            before += size
        elif total < offset + limit:
            files.append(name)
        total += size
    tests = ((paired, test) for paired in paired_files(comparison, files) for test in paired.tests)
    return list(islice(tests, offset - before, offset - before + limit)), total
