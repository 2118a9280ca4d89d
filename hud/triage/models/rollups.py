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
    """One file's tests on one GPU family and UTC day. Forks and `rerun_disabled_tests` jobs are left out."""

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
    """Both are in the order of the ids."""
    return compress(struct.pack(f"<{2 * len(runs)}I", *runs, *failures))


def pick_counts(packed_counts: bytes | memoryview, places: Iterable[int]) -> list[Counts]:
    """The counts of the tests at these places among the ids."""
    raw = decompress(packed_counts)
    count = struct.Struct("<I").unpack_from
    return [(count(raw, 4 * place)[0], count(raw, len(raw) // 2 + 4 * place)[0]) for place in places]


class KeptList(models.Model):
    """A list over the last `days`, as a worker last worked it out. See `hud.triage.queries.cached_lists`."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    name = models.TextField()
    days = models.IntegerField()
    layout = models.IntegerField()
    until = models.DateTimeField()
    made_at = models.DateTimeField()
    packed_rows = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "days", "name"], name="one_kept_list")]
