"""Reads the daily counts of tests."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date

from hud.ci.models import Test
from hud.ci.models.packing import unpack_ids
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.models import FileDay
from hud.triage.models.rollups import Counts, pick_counts
from ingest.records.results import join_test_id, split_test_id

DailyCounts = dict[str | None, dict[date, Counts]]
"""By GPU family and day."""
NAMES_PER_QUERY = 500
FILES_PER_QUERY = 200


def stored_tests(repository: Repository, tests: Collection[str]) -> dict[str, tuple[int, int]]:
    """The ids of the file and of the test, for those that a report has named."""
    found: dict[str, tuple[int, int]] = {}
    for batch in batches(sorted(tests), NAMES_PER_QUERY):
        paths, names = (set(parts) for parts in zip(*map(split_test_id, batch), strict=True))
        rows = Test.objects.filter(file__repository=repository, file__path__in=paths, name__in=names)
        for path, name, file, key in rows.values_list("file__path", "name", "file_id", "id"):
            found[join_test_id(path, name)] = file, key
    return {test: found[test] for test in tests if test in found}


def daily_counts(repository: Repository, tests: Collection[str], first: date, last: date) -> dict[str, DailyCounts]:
    stored = stored_tests(repository, tests)
    by_file = group_by(stored, lambda test: stored[test][0])
    counts: defaultdict[str, DailyCounts] = defaultdict(dict)
    places: dict[tuple[int, str], dict[str, int]] = {}
    for files in batches(by_file, FILES_PER_QUERY):
        days = FileDay.objects.filter(file_id__in=files, day__range=(first, last))
        columns = ("file_id", "gpu", "day", "ids_digest", "packed_ids", "packed_counts")
        for file, gpu, day, digest, packed_ids, packed in days.values_list(*columns):
            if (file, digest) not in places:
                index = {key: place for place, key in enumerate(unpack_ids(packed_ids))}
                places[file, digest] = {
                    test: index[stored[test][1]] for test in by_file[file] if stored[test][1] in index
                }
            own = places[file, digest]
            for test, found in zip(own, pick_counts(packed, own.values()), strict=True):
                counts[test].setdefault(gpu or None, {})[day] = found
    return counts


def id_lists(file_days: Collection[int]) -> dict[int, list[int]]:
    """The ids of the tests that ran, by the id of each `FileDay`."""
    return {
        key: unpack_ids(packed)
        for batch in batches(file_days)
        for key, packed in FileDay.objects.filter(id__in=batch).values_list("id", "packed_ids")
    }
