"""Daily counts for every test, so that views across tests read no packs; and whole lists, ready to show."""

import struct
from collections.abc import Iterable, Sequence

from django.db import models

from hud.ci.models.packing import compress, decompress
from hud.ci.models.results import TestFile
from hud.core.models.repositories import Repository

Counts = tuple[int, int]
"""The jobs in which a test ran, and those of them in which it failed at least once."""


class FileDay(models.Model):
    """One file's tests on one GPU family and UTC day. Forks and verification jobs are left out."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    file = models.ForeignKey(TestFile, models.CASCADE, db_index=False)
    day = models.DateField()
    gpu = models.TextField()
    """Empty for none."""
    test_count = models.IntegerField()
    ids_digest = models.CharField(max_length=32)
    """Equal for days on which the same tests ran."""
    packed_ids = models.BinaryField()
    packed_counts = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "day", "gpu"], name="one_file_day")]
        indexes = [models.Index(fields=["repository", "day"])]


def pack_counts(runs: Sequence[int], failures: Sequence[int]) -> bytes:
    """Compress the tests' runs and failures, both in the order of their ids."""
    return compress(struct.pack(f"<{2 * len(runs)}I", *runs, *failures))


def pick_counts(packed_counts: bytes | memoryview, places: Iterable[int]) -> list[Counts]:
    """Return the runs and failures of the tests at these indexes among the ids."""
    raw = decompress(packed_counts)
    unpack = struct.Struct("<I").unpack_from
    failures_start = len(raw) // 2
    counts = []
    for index in places:
        [runs] = unpack(raw, 4 * index)
        [failures] = unpack(raw, failures_start + 4 * index)
        counts.append((runs, failures))
    return counts


class KeptList(models.Model):
    """A cached list over the last `days`. `layout` is its `CACHE_VERSION`; see `hud.triage.queries.cached_lists`."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    name = models.TextField()
    days = models.IntegerField()
    layout = models.IntegerField()
    until = models.DateTimeField()
    made_at = models.DateTimeField()
    packed_rows = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "days", "name"], name="one_kept_list")]
