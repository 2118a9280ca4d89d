"""Computes and caches the lists and figures that are too slow to compute in a request."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import zstandard
from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.ci.queries.selections import DAY_CHOICES, DEFAULT_LENGTH, Selection
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.services.garbage_collection import fewer_collections
from hud.core.services.rollups import mark_stale
from hud.features import registered_items
from hud.triage.models import KeptList
from hud.triage.queries import coverage, hosts, signatures, test_catalogue, test_states
from hud.triage.queries.cached_lists import CACHE_VERSION, CachedListName, CachedRow, pack_rows

MIN_JOBS = 1000
"""A window with fewer jobs is not cached: it is quick to compute, and is then never out of date."""
REFRESH_INTERVAL_PER_DAY = timedelta(seconds=10)
"""The time between a list's refreshes, for each day of its window."""
JOBS_PER_SECOND = 500
"""The default window waits only a second for each so many of its jobs: about ten times as long as a refresh takes."""


def request_cached_lists(repository: Repository) -> None:
    """Queue a refresh of the lists of each window that has at least `MIN_JOBS` jobs, and delete the other lists."""
    cached = KeptList.objects.filter(repository=repository)
    times = Job.objects.filter(repository=repository).order_by("-created_at").values_list("created_at", flat=True)
    nth_newest = times[MIN_JOBS - 1 : MIN_JOBS]
    if not nth_newest:
        cached.delete()
        return
    busy_windows = [days for days in DAY_CHOICES if times[0] - timedelta(days=days) <= nth_newest[0]]
    now = timezone.now()
    cached.exclude(days__in=busy_windows).delete()
    made_at = dict(cached.values_list("days", "made_at"))
    for days in busy_windows:
        interval = REFRESH_INTERVAL_PER_DAY * days
        if days == DEFAULT_LENGTH.days:
            job_count = times.filter(created_at__gte=times[0] - DEFAULT_LENGTH).count()
            interval = min(interval, timedelta(seconds=job_count // JOBS_PER_SECOND))
        delay = made_at[days] + interval - now if days in made_at else timedelta()
        mark_stale(repository, WorkKind.KEPT_LISTS, [days], delay)


@fewer_collections()
def update_cached_lists(work: Work) -> None:
    """Compute and store what is cached for the window whose length in days is the work item's key."""
    selection = Selection.latest(work.repository, int(work.key))
    _store(selection, {name: pack_rows(rows) for name, rows in _compute(selection).items()})
    # After the lists, since a figure may read them.
    if selection.days == DEFAULT_LENGTH.days:
        for figure in registered_items("tasks", "CACHED_FIGURES"):
            _store(selection, {name: zstandard.compress(text) for name, text in figure.encode(selection).items()})


def _store(selection: Selection, packed: Mapping[str, bytes]) -> None:
    """Store compressed JSON under each name, for the selection's window."""
    shared = {
        "repository": selection.repository,
        "days": selection.days,
        "layout": CACHE_VERSION,
        "until": selection.last,
        "made_at": timezone.now(),
    }
    KeptList.objects.bulk_create(
        (KeptList(name=name, packed_rows=rows, **shared) for name, rows in packed.items()),
        update_conflicts=True,
        unique_fields=["repository", "days", "name"],
        update_fields=["layout", "until", "made_at", "packed_rows"],
    )


def _compute(selection: Selection) -> Mapping[CachedListName, Sequence[CachedRow]]:
    """Return the rows of each list."""
    tests = test_states.compute_failing_tests(selection)
    of_hosts, of_pools = hosts.compute_fleet_summaries(selection)
    failures = Failure.objects.filter(repository=selection.repository, **selection.during("happened_at"))
    errors, job_count = signatures.compute_signatures(failures)
    healthy = test_catalogue.compute_healthy_groups(selection, [(item.test, item.gpu) for item in tests])
    disabled = coverage.compute_disabled_tests(selection)
    return {
        CachedListName.SIGNATURES: [{"signatures": [error._asdict() for error in errors], "jobs": job_count}],
        CachedListName.TESTS: [test_states.summary_row(summary) for summary in tests],
        CachedListName.CATALOGUE: [group._asdict() for group in healthy],
        CachedListName.DISABLED: [coverage.disabled_test_row(test) for test in disabled],
        CachedListName.STOPPED: [vars(file) for file in coverage.compute_stopped_files(selection)],
        CachedListName.HOSTS: [vars(host) for host in of_hosts],
        CachedListName.POOLS: [vars(pool) for pool in of_pools],
    }
