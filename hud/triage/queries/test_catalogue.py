"""Every test that ran, on every GPU family: too many to build for one page of them."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from django.db.models import Min, QuerySet

from hud.ci.models import Test, TestFile
from hud.ci.queries.windows import Window
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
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
    """One of their `FileDay`s."""


class TestCatalogue:
    """The tests that failed come first, as `failing_tests` orders them; then the rest, by file, family and name."""

    def __init__(
        self, repository: Repository, window: Window, gpu: str | None = None, state: str | None = None
    ) -> None:
        self.repository = repository
        self.window = window
        self.gpu = gpu
        self.state = state
        failed = failing_test_entries(repository, window, gpu)
        self._failed = {(item.test, item.gpu) for item in failed}
        self._first = [item for item in failed if state in (None, item.state)]

    def count(self) -> int:
        return len(self._first) + sum(group.size for group in self._groups)

    def page(self, offset: int, limit: int) -> list[TestSummary]:
        first = [item.summary for item in self._first[offset : offset + limit]]
        keys = self._rest(max(0, offset - len(self._first)), limit - len(first))
        return [*first, *summarize_tests(self.repository, self.window, keys, {})]

    @cached_property
    def _groups(self) -> list[HealthyFileGroup]:
        if self.state not in (None, TestState.HEALTHY):
            return []
        rows = cached_rows(self.repository, self.window, CachedListName.CATALOGUE)
        if rows is None:
            return compute_healthy_groups(self.repository, self.window, self._failed, self.gpu)
        return [group for group in map(HealthyFileGroup._make, rows) if not self.gpu or group.gpu == self.gpu]

    def _rest(self, skip: int, limit: int) -> list[StateKey]:
        shown = list[HealthyFileGroup]()
        held = 0
        for group in self._groups if limit else ():
            if not shown and skip >= group.size:
                skip -= group.size
            elif held < skip + limit:
                shown.append(group)
                held += group.size
        files = {group.file for group in shown}
        days = _days(self.repository, self.window, self.gpu).filter(file_id__in=files)
        ran = _ids_by_file_and_gpu(_variants(days))
        names = dict(Test.objects.filter(file_id__in=files).values_list("id", "name"))
        keys = (
            (join_test_id(path, name), gpu or None)
            for path, gpu, file, _ in shown
            for name in sorted(names[key] for key in ran.get((file, gpu), ()))
        )
        return [key for key in keys if key not in self._failed][skip : skip + limit]


def compute_healthy_groups(
    repository: Repository, window: Window, failed: Collection[StateKey], gpu: str | None = None
) -> list[HealthyFileGroup]:
    variants = _variants(_days(repository, window, gpu))
    stored = stored_tests(repository, {test for test, _ in failed})
    known = ((stored[test], family or "") for test, family in failed if test in stored)
    left_out = group_by(known, lambda item: (item[0][0], item[1]))
    sizes = {place: own[0].size for place, own in variants.items()}
    # Only where the list of tests changed, or some of them failed, must ids be unpacked to count them.
    uneven = {place: own for place, own in variants.items() if len(own) > 1 or place in left_out}
    for place, ids in _ids_by_file_and_gpu(uneven).items():
        sizes[place] = len(ids - {test for (_, test), _ in left_out.get(place, ())})
    paths = dict(TestFile.objects.filter(repository=repository).values_list("id", "path"))
    return sorted(HealthyFileGroup(paths[file], family, file, size) for (file, family), size in sizes.items())


def _days(repository: Repository, window: Window, gpu: str | None) -> QuerySet[FileDay]:
    days = FileDay.objects.filter(repository=repository, day__range=(window.since.date(), window.until.date()))
    return days.filter(gpu=gpu) if gpu else days


def _variants(days: QuerySet[FileDay]) -> dict[FileAndGpu, list[FileVariant]]:
    rows = days.values_list("file_id", "gpu", "ids_digest", "test_count").annotate(Min("id"))
    by_place = group_by(rows, lambda row: (row[0], row[1]))
    return {place: [FileVariant(*row[3:]) for row in own] for place, own in by_place.items()}


def _ids_by_file_and_gpu(variants: Mapping[FileAndGpu, Sequence[FileVariant]]) -> dict[FileAndGpu, set[int]]:
    lists = id_lists([item.row for own in variants.values() for item in own])
    return {place: {test for item in own for test in lists.get(item.row, ())} for place, own in variants.items()}
