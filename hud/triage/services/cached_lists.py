"""Keeps the lists of tests, errors and hosts that are too slow to work out in a request."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.ci.queries.windows import DAY_CHOICES, DEFAULT_LENGTH, Window, make_window
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.garbage_collection import fewer_collections
from hud.triage.models import KeptList
from hud.triage.queries import coverage, hosts, signatures, test_catalogue, test_states
from hud.triage.queries.cached_lists import CACHE_VERSION, CachedListName, CachedRow, pack_rows

MIN_JOBS = 1000
"""A window with fewer is quick to work out, and is then never behind."""
REFRESH_INTERVAL_PER_DAY = timedelta(seconds=10)
"""Between two makings of a list, for each day of its window. The default window follows every round at once."""


def request_cached_lists(repository: Repository) -> None:
    times = Job.objects.filter(repository=repository).order_by("-created_at").values_list("created_at", flat=True)
    oldest = times[MIN_JOBS - 1 : MIN_JOBS]
    if not oldest:
        KeptList.objects.filter(repository=repository).delete()
        return
    crowded = [days for days in DAY_CHOICES if times[0] - timedelta(days=days) <= oldest[0]]
    kept = KeptList.objects.filter(repository=repository)
    now = timezone.now()
    kept.exclude(days__in=crowded).delete()
    made = dict(kept.exclude(days=DEFAULT_LENGTH.days).values_list("days", "made_at"))
    rests = {
        days: made[days] + REFRESH_INTERVAL_PER_DAY * days - now if days in made else timedelta() for days in crowded
    }
    queue.requeue(
        queue.new_work(repository, WorkKind.KEPT_LISTS, days, Priority.REVIEW, delay=rest, needs_github=False)
        for days, rest in rests.items()
    )


@fewer_collections()
def update_cached_lists(work: Work) -> None:
    repository = work.repository
    days = int(work.key)
    until = make_window(work.repository).until
    shared = {
        "repository": repository,
        "days": days,
        "layout": CACHE_VERSION,
        "until": until,
        "made_at": timezone.now(),
    }
    lists = _compute(repository, Window(until - timedelta(days=days), until))
    KeptList.objects.bulk_create(
        (KeptList(name=subject, packed_rows=pack_rows(rows), **shared) for subject, rows in lists.items()),
        update_conflicts=True,
        unique_fields=["repository", "days", "name"],
        update_fields=["layout", "until", "made_at", "packed_rows"],
    )


def _compute(repository: Repository, window: Window) -> Mapping[CachedListName, Sequence[object]]:
    tests = test_states.compute_failing_tests(repository, window)
    of_hosts, of_pools = hosts.compute_fleet_summaries(repository, window)
    failures = Failure.objects.filter(repository=repository, happened_at__range=window.times)
    seen, jobs = signatures.compute_signatures(failures)
    return {
        CachedListName.SIGNATURES: [seen, [jobs]],
        CachedListName.TESTS: [test_states.summary_row(item) for item in tests],
        CachedListName.CATALOGUE: test_catalogue.compute_healthy_groups(
            repository, window, [(t.test, t.gpu) for t in tests]
        ),
        CachedListName.DISABLED: [
            coverage.disabled_test_row(item) for item in coverage.compute_disabled_tests(repository, window)
        ],
        CachedListName.STOPPED: _plain(coverage.compute_stopped_files(repository, window)),
        CachedListName.HOSTS: _plain(of_hosts),
        CachedListName.POOLS: _plain(of_pools),
    }


def _plain(items: Sequence[object]) -> list[CachedRow]:
    return [list(vars(item).values()) for item in items]
