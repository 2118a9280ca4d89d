"""Stored comparisons, and the state of the issues that skip reasons link to."""

from functools import cached_property

from django.db import models

from hud.ci.models.compressed_json import CompressedJSONField
from hud.core.models.repositories import Repository
from hud.parity.analysis.tally import Counts, Gap, pooled
from ingest.records.results import join_test_id


class ParityComparison(models.Model):
    """One GPU family against a baseline on one commit. For each day, the default branch's most complete is stored."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    gpu = models.TextField()
    baseline = models.TextField()
    day = models.DateField()
    """The UTC day of the commit."""
    sha = models.CharField(max_length=64)
    digest = models.CharField(max_length=32)
    """A hash of all that it was built from."""
    config_counts = models.JSONField()
    """The fields of `Counts`, by config."""
    not_compared = models.JSONField(default=dict)
    """Why, for each config that is not complete on both sides."""
    left_out = models.IntegerField(default=0)
    """The baseline's tests whose result on the candidate is unknown."""
    has_reasons = models.BooleanField()
    earlier_day = models.DateField(null=True)
    """The day of the comparison, about a week before, that the next three fields are measured from."""
    agree_change = models.FloatField(null=True)
    """In percentage points, over the configs that both have."""
    gained = models.IntegerField(default=0)
    lost = models.IntegerField(default=0)
    details = CompressedJSONField(null=True)
    """The `gaps`, `gained` and `file_sizes` of the `Tally`. Null once it is pruned."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "baseline", "gpu", "day"], name="one_parity_day")]

    @cached_property
    def counts(self) -> dict[str, Counts]:
        """The figures of each config, by name."""
        return {config: Counts(**fields) for config, fields in sorted(self.config_counts.items())}

    @cached_property
    def total(self) -> Counts:
        """The figures of all configs, pooled."""
        return pooled(self.counts.values())

    @cached_property
    def gaps(self) -> list[Gap]:
        """The tests that are skipped, missed or failed."""
        return list(map(Gap._make, self.details["gaps"])) if self.details else []

    @property
    def gained_tests(self) -> list[tuple[str, str]]:
        """The id and config of each of last week's gaps that now passes."""
        keys = self.details["gained"] if self.details else []
        return [(join_test_id(file, name), config) for file, name, config in keys]


class LinkedIssue(models.Model):
    """An issue that a skip reason of the newest comparisons links to. It may be in another repository."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    name = models.TextField()
    """The issue's repository, in lower case."""
    number = models.IntegerField()
    closed_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "name", "number"], name="one_linked_issue")]
