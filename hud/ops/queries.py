"""The metrics for Prometheus. All are read from the database, so any web process gives the same ones."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TypeVar

from django.db import connection
from django.db.models import Count, Min, Q
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily

from hud.core.models import Heartbeat, Repository, Work
from hud.core.models.operations import SCHEDULER
from hud.core.models.queues import Queue, queue_of
from hud.core.queries.disk import free_bytes
from hud.github.queries import latest_budget, pause_end
from hud.triage.models import Incident

Key = TypeVar("Key", bound=tuple[str, ...])
Value = float | datetime | None


def repository_metrics(repositories: Iterable[Repository]) -> Iterator[GaugeMetricFamily]:
    """Yield the gauges on work, syncing, GitHub's budget and incidents, for these repositories and no others."""
    by_name = {(repository.full_name,): repository for repository in repositories}
    names = {row.pk: row.full_name for row in by_name.values()}
    now = timezone.now()
    labels = ["repository"]
    yield from _work_metrics(names, now)
    polls = {name: row.polled_at for name, row in by_name.items()}
    yield _gauge("last_poll_timestamp_seconds", "When GitHub was last polled.", labels, polls)
    hooks = {name: row.delivered_at for name, row in by_name.items()}
    yield _gauge("last_webhook_timestamp_seconds", "When a webhook was last taken up.", labels, hooks)

    latest = {name: latest_budget(row) for name, row in by_name.items() if not row.local}
    budgets = {name: budget for name, budget in latest.items() if budget}
    left = {name: budget.remaining for name, budget in budgets.items()}
    yield _gauge("github_requests_remaining", "Left this hour to the repository's token.", labels, left)
    limits = {name: budget.limit for name, budget in budgets.items()}
    yield _gauge("github_requests_limit", "The token's requests an hour.", labels, limits)
    paused = {name: bool(pause_end(budget, now)) for name, budget in budgets.items()}
    yield _gauge("github_paused", "1 while the rate limit is reached, or GitHub cannot be used.", labels, paused)

    incidents = Incident.objects.filter(repository__in=names, resolved_at=None, withdrawn=False, merged_into=None)
    counts = dict(incidents.values_list("repository").annotate(Count("id")))
    open_now = {(name,): counts.get(key, 0) for key, name in names.items()}
    yield _gauge("open_incidents", "Incidents that are open.", labels, open_now)


def _work_metrics(names: Mapping[int, str], now: datetime) -> Iterator[GaugeMetricFamily]:
    """Yield the gauges on the work of each repository and queue. `names` maps repository ids to names."""
    due = Q(set_aside=False, due_at__lte=now)
    rows = (
        Work.objects.filter(repository__in=names)
        .values_list("repository", "kind")
        .annotate(
            due=Count("id", filter=due),
            retrying=Count("id", filter=Q(set_aside=False) & ~Q(error="")),
            failed=Count("id", filter=Q(set_aside=True)),
            oldest=Min("due_at", filter=due),
        )
    )
    keys: list[tuple[str, ...]] = [(name, queue.value) for name in names.values() for queue in Queue]
    waiting = dict.fromkeys(keys, 0.0)
    retrying = dict.fromkeys(keys, 0.0)
    failed = dict.fromkeys(keys, 0.0)
    longest_wait = dict.fromkeys(keys, 0.0)
    for repository_id, kind, due_count, retrying_count, failed_count, oldest in rows:
        key = names[repository_id], queue_of(kind).value
        waiting[key] += due_count
        retrying[key] += retrying_count
        failed[key] += failed_count
        if oldest:
            longest_wait[key] = max(longest_wait[key], (now - oldest).total_seconds())
    labels = ["repository", "queue"]
    yield _gauge("work_due", "Pieces of work that are due, or being done.", labels, waiting)
    yield _gauge("work_retrying", "Pieces of work that failed, and will be tried again.", labels, retrying)
    yield _gauge("work_set_aside", "Work items that failed and are no longer retried.", labels, failed)
    yield _gauge("work_longest_wait_seconds", "How long the oldest work item has been due.", labels, longest_wait)


def heartbeat_metrics() -> Iterator[GaugeMetricFamily]:
    """Yield the gauge of when the scheduler and each queue's worker last ran."""
    seen = dict(Heartbeat.objects.values_list("part", "seen_at"))
    # 0 for one that never ran, so that an alert on its age fires.
    parts: dict[tuple[str], Value] = {(str(part),): seen.get(part, 0) for part in (SCHEDULER, *Queue)}
    yield _gauge("last_seen_timestamp_seconds", "When beat, or a queue's worker, last ran.", ["part"], parts)


def size_metrics() -> Iterator[GaugeMetricFamily]:
    """Yield the size of the database and the free disk space, both of which reflect private repositories too."""
    yield _gauge("database_bytes", "The size of the database.", [], {(): database_bytes()})
    yield _gauge("disk_free_bytes", "Free on the disk of the web server's data folder.", [], {(): free_bytes()})


def database_bytes() -> int:
    """Return the size of the database, on SQLite or PostgreSQL."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_database_size(current_database())")
        else:
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()")
        return int(cursor.fetchone()[0])


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Key, Value]) -> GaugeMetricFamily:
    """Make the gauge `hud_NAME` from values by their labels. None is left out, and a time becomes a Unix timestamp."""
    gauge = GaugeMetricFamily(f"hud_{name}", meaning, labels=labels)
    for key, value in values.items():
        if value is not None:
            gauge.add_metric(key, value.timestamp() if isinstance(value, datetime) else value)
    return gauge
