"""Reads the daily counts of tests."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import date

from hud.ci.models import Test, TestList
from hud.ci.models.packing import unpack_ids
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
    """Return the ids of the file and of the test, for each of the tests that a report has named."""
    ids: dict[str, tuple[int, int]] = {}
    for batch in batches(sorted(tests), NAMES_PER_QUERY):
        paths, names = (set(parts) for parts in zip(*map(split_test_id, batch), strict=True))
        rows = Test.objects.filter(file__repository=repository, file__path__in=paths, name__in=names)
        for path, name, file, test_id in rows.values_list("file__path", "name", "file_id", "id"):
            ids[join_test_id(path, name)] = file, test_id
    return {test: ids[test] for test in tests if test in ids}


def daily_counts(repository: Repository, tests: Collection[str], first: date, last: date) -> dict[str, DailyCounts]:
    """Return each test's runs and failures, by GPU family and day, from `first` to `last` inclusive."""
    return daily_counts_of_stored(stored_tests(repository, tests), first, last)


def daily_counts_of_stored(stored: Mapping[str, tuple[int, int]], first: date, last: date) -> dict[str, DailyCounts]:
    """Return the `daily_counts` of tests that are given with their ids, as `stored_tests` returns them."""
    by_file: dict[int, dict[str, int]] = {}
    for test, (file_id, test_id) in stored.items():
        by_file.setdefault(file_id, {})[test] = test_id
    counts: defaultdict[str, DailyCounts] = defaultdict(dict)
    # Where the tests are among a day's ids. Days on which the same tests ran share a digest.
    positions: dict[tuple[int, str], dict[str, int]] = {}
    for files in batches(by_file, FILES_PER_QUERY):
        days = FileDay.objects.filter(file_id__in=files, day__range=(first, last))
        columns = ("file_id", "gpu", "day", "ids_digest", "packed_ids", "packed_counts")
        for file_id, gpu, day, digest, packed_ids, packed_counts in days.values_list(*columns):
            if (file_id, digest) not in positions:
                index = {test_id: position for position, test_id in enumerate(unpack_ids(packed_ids))}
                positions[file_id, digest] = {
                    test: index[test_id] for test, test_id in by_file[file_id].items() if test_id in index
                }
            wanted = positions[file_id, digest]
            for test, day_counts in zip(wanted, pick_counts(packed_counts, wanted.values()), strict=True):
                counts[test].setdefault(gpu or None, {})[day] = day_counts
    return counts


def id_lists(file_days: Collection[int]) -> dict[int, list[int]]:
    """Return the ids of the tests that ran, by the id of each `FileDay`."""
    return {
        key: unpack_ids(packed)
        for batch in batches(file_days)
        for key, packed in FileDay.objects.filter(id__in=batch).values_list("id", "packed_ids")
    }


def positions_in_lists(lists: Collection[int], names: Mapping[int, str]) -> dict[int, dict[str, int]]:
    """Return, for each test list's id, the index in it of each test in `names`, which are by test id."""
    return {
        key: {names[test]: index for index, test in enumerate(unpack_ids(packed)) if test in names}
        for batch in batches(lists)
        for key, packed in TestList.objects.filter(id__in=batch).values_list("id", "packed_ids")
    }
