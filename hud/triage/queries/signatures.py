"""Failures across jobs: by signature, and by the text in them."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

from django.db.models import Case, Count, Max, Min, Q, QuerySet, When
from django.db.models.functions import TruncDate

from hud.ci.models import Failure
from hud.ci.queries.selections import Selection
from hud.triage.queries.cached_lists import CachedListName, cached_rows

MAX_NAMED = 12
FACETS = {"gpu": "job__gpu", "host": "job__host", "pool": "job__pool", "pull": "job__pull", "test": "test"}
PRINTED_ERROR = Case(When(~Q(error=""), then="error"), When(test=None, then="text"), default="signature")
"""A failure's error, unmasked. A test's `text` names the test, so it is no example for other tests."""


class SignatureRow(NamedTuple):
    """One error's signature, with how many jobs, tests, hosts and pull requests had it."""

    digest: str
    text: str
    symptom: str
    jobs: int
    failed_jobs: int
    tests: int
    hosts: int
    pulls: int
    last_seen: datetime
    example: str = ""
    """One of the errors as it was printed, where `text` is the masked signature."""


@dataclass(frozen=True)
class FailureDistribution:
    """Where a set of failures happened, counted in jobs."""

    jobs: int
    facets: dict[str, list[tuple[Any, int]]]
    sizes: dict[str, int]
    by_day: dict[date, int]


def filtered_failures(selection: Selection) -> QuerySet[Failure]:
    """Return the failures of the selected jobs."""
    return selection.failures()


def contains_words(phrase: str) -> Q:
    """Match the failures that contain every word of the phrase, in any of their texts."""
    fields = ("text", "error", "test", "signature", "excerpt_text")
    words = (Q(*((f"{field}__icontains", word) for field in fields), _connector=Q.OR) for word in phrase.split()[:20])
    return Q(*words)


def listed_signatures(selection: Selection, phrase: str = "") -> tuple[list[SignatureRow], int]:
    """Return the signatures, most common first, and the number of jobs that they were seen in."""
    narrowed = phrase or selection.filters()
    rows = None if narrowed else cached_rows(selection, CachedListName.SIGNATURES)
    if rows is None:
        return compute_signatures(filtered_failures(selection).filter(contains_words(phrase)))
    [cached] = rows
    for row in cached["signatures"]:
        row["last_seen"] = datetime.fromisoformat(row["last_seen"])
    return [SignatureRow(**row) for row in cached["signatures"]], cached["jobs"]


def compute_signatures(failures: QuerySet[Failure]) -> tuple[list[SignatureRow], int]:
    """Return the failures' signatures, most common first, and the number of jobs that they were seen in."""
    rows = [SignatureRow(**row) for row in count_by_signature(failures)]
    if len(rows) == 1:
        return rows, rows[0].jobs
    return rows, failures.order_by().values("job").distinct().count()


def count_by_signature(failures: QuerySet[Failure]) -> QuerySet[Any, Any]:
    """Aggregate failures into the fields of `SignatureRow`, most common first."""
    return (
        failures.order_by()
        .values("digest")
        .annotate(
            # Before `text`, which hides the field of that name.
            example=Min(PRINTED_ERROR),
            text=Min("signature"),
            symptom=Min("kind"),
            jobs=Count("job", distinct=True),
            failed_jobs=Count("job", distinct=True, filter=Q(recovered=False, job__failed=True)),
            tests=Count("test", distinct=True),
            hosts=Count("job__host", distinct=True),
            pulls=Count("job__pull", distinct=True),
            last_seen=Max("happened_at"),
        )
        .order_by("-jobs", "digest")
    )


def failure_distribution(failures: QuerySet[Failure], selection: Selection) -> FailureDistribution:
    """Count the failures' jobs by day, and by GPU family, host, pool, pull request and test."""
    selected = failures.order_by().values_list(TruncDate("happened_at"), *FACETS.values(), "job_id")
    rows = [(values[-1], values) for values in selected]

    def jobs_by(column: int) -> Counter[Any]:
        """Count the distinct jobs with each value of a column."""
        pairs = {(job_id, values[column]) for job_id, values in rows}
        return Counter(sorted(value for _, value in pairs if value is not None))

    facets = {name: jobs_by(column) for column, name in enumerate(FACETS, 1)}
    days = jobs_by(0)
    return FailureDistribution(
        jobs=days.total(),
        facets={name: counts.most_common(MAX_NAMED) for name, counts in facets.items()},
        sizes={name: len(counts) for name, counts in facets.items()},
        by_day={day: days.get(day, 0) for day in selection.dates},
    )
