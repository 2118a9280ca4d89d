"""Lists every test that ran, on every GPU family, a page at a time: there are too many to build them all."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from django.db.models import Min, QuerySet

from hud.ci.models import Test, TestFile
from hud.ci.queries.selections import Selection
from hud.owners.queries import files_owned_by
from hud.triage.analysis.test_states import TestState
from hud.triage.models import FileDay
from hud.triage.queries.cached_lists import CachedListName, cached_rows
from hud.triage.queries.rollups import id_lists, stored_tests
from hud.triage.queries.test_states import StateKey, TestSummary, failing_test_entries, summarize_tests
from ingest.records.results import join_test_id

FileAndGpu = tuple[int, str]
"""A file and a GPU family."""


class HealthyFileGroup(NamedTuple):
    """One file's tests that never failed on one family."""

    path: str
    gpu: str
    file: int
    size: int


class FileVariant(NamedTuple):
    """The days on which a file ran the same tests."""

    size: int
    row: int
    """The id of one of their `FileDay`s."""


class TestCatalogue:
    """The tests that failed come first, as `failing_tests` orders them; then the rest, by file, family and name."""

    def __init__(self, selection: Selection, state: str | None = None) -> None:
        self.selection = selection
        self.state = state
        failed = failing_test_entries(selection)
        self._failed = {(item.test, item.gpu) for item in failed}
        self._failing_entries = [item for item in failed if state in (None, item.state)]

    def count(self) -> int:
        """Return the number of tests, counting each once for every GPU family."""
        return len(self._failing_entries) + sum(group.size for group in self._groups)

    def page(self, offset: int, limit: int) -> list[TestSummary]:
        """Return up to `limit` summaries, starting at `offset`."""
        first = [item.summary for item in self._failing_entries[offset : offset + limit]]
        keys = self._healthy_page(max(0, offset - len(self._failing_entries)), limit - len(first))
        return [*first, *summarize_tests(self.selection, keys, {})]

    @cached_property
    def _groups(self) -> list[HealthyFileGroup]:
        """The tests that never failed, counted by file and GPU family."""
        if self.state not in (None, TestState.HEALTHY):
            return []
        rows = cached_rows(self.selection, CachedListName.CATALOGUE)
        if rows is None:
            groups = compute_healthy_groups(self.selection, self._failed)
        else:
            groups = [HealthyFileGroup(**row) for row in rows if self.selection.gpu in ("", row["gpu"])]
        if not self.selection.owner:
            return groups
        files = files_owned_by(self.selection.repository, self.selection.owner)
        return [group for group in groups if group.path in files]

    def _healthy_page(self, skip: int, limit: int) -> list[StateKey]:
        """Return a page of the tests that never failed, reading names only for the files on that page."""
        shown = list[HealthyFileGroup]()
        shown_tests = 0
        for group in self._groups if limit else ():
            if not shown and skip >= group.size:
                skip -= group.size
            elif shown_tests < skip + limit:
                shown.append(group)
                shown_tests += group.size
        files = {group.file for group in shown}
        days = _days(self.selection).filter(file_id__in=files)
        ran = _ids_by_file_and_gpu(_variants(days))
        names = dict(Test.objects.filter(file_id__in=files).values_list("id", "name"))
        keys = (
            (join_test_id(path, name), gpu or None)
            for path, gpu, file, _ in shown
            for name in sorted(names[key] for key in ran.get((file, gpu), ()))
        )
        return [key for key in keys if key not in self._failed][skip : skip + limit]


def compute_healthy_groups(selection: Selection, failed: Collection[StateKey]) -> list[HealthyFileGroup]:
    """Count the tests of each file and GPU family that ran in the window, leaving out those in `failed`."""
    variants = _variants(_days(selection))
    stored = stored_tests(selection.repository, {test for test, _ in failed})
    left_out: dict[FileAndGpu, set[int]] = {}
    for test, family in failed:
        if test in stored:
            file_id, test_id = stored[test]
            left_out.setdefault((file_id, family or ""), set()).add(test_id)
    sizes = {file_and_gpu: file_variants[0].size for file_and_gpu, file_variants in variants.items()}
    # Only where the list of tests changed, or some of them failed, must ids be unpacked to count them.
    uneven = {
        file_and_gpu: file_variants
        for file_and_gpu, file_variants in variants.items()
        if len(file_variants) > 1 or file_and_gpu in left_out
    }
    for file_and_gpu, ids in _ids_by_file_and_gpu(uneven).items():
        sizes[file_and_gpu] = len(ids - left_out.get(file_and_gpu, set()))
    paths = dict(TestFile.objects.filter(repository=selection.repository).values_list("id", "path"))
    return sorted(HealthyFileGroup(paths[file], family, file, size) for (file, family), size in sizes.items())


def _days(selection: Selection) -> QuerySet[FileDay]:
    days = FileDay.objects.filter(
        repository=selection.repository, day__range=(selection.since.date(), selection.last.date())
    )
    return days.filter(gpu=selection.gpu) if selection.gpu else days


def _variants(days: QuerySet[FileDay]) -> dict[FileAndGpu, list[FileVariant]]:
    """Return the different lists of tests that each file ran on each GPU family."""
    rows = days.values_list("file_id", "gpu", "ids_digest", "test_count").annotate(Min("id"))
    variants: dict[FileAndGpu, list[FileVariant]] = {}
    for file_id, gpu, _, test_count, file_day_id in rows:
        variants.setdefault((file_id, gpu), []).append(FileVariant(test_count, file_day_id))
    return variants


def _ids_by_file_and_gpu(variants: Mapping[FileAndGpu, Sequence[FileVariant]]) -> dict[FileAndGpu, set[int]]:
    """Return the ids of the tests that ran in any variant."""
    lists = id_lists([item.row for file_variants in variants.values() for item in file_variants])
    return {
        file_and_gpu: {test for item in file_variants for test in lists.get(item.row, ())}
        for file_and_gpu, file_variants in variants.items()
    }
