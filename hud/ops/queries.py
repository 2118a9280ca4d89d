"""The figures for Prometheus. All are read from the database, so any web process gives the same ones."""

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
    """Nothing here counts any other repository."""
    by_name = {(repository.full_name,): repository for repository in repositories}
    names = {row.pk: row.full_name for row in by_name.values()}
    now = timezone.now()
    labels = ["repository"]
    yield from _work(names, now)
    polls = {name: row.polled_at for name, row in by_name.items()}
    yield _gauge("last_poll_timestamp_seconds", "When GitHub was last polled.", labels, polls)
    hooks = {name: row.delivered_at for name, row in by_name.items()}
    yield _gauge("last_webhook_timestamp_seconds", "When a webhook was last taken up.", labels, hooks)

    budgets = {name: budget for name, row in by_name.items() if not row.local and (budget := latest_budget(row))}
    left = {name: budget.remaining for name, budget in budgets.items()}
    yield _gauge("github_requests_remaining", "Left this hour to the repository's token.", labels, left)
    limits = {name: budget.limit for name, budget in budgets.items()}
    yield _gauge("github_requests_limit", "The token's requests an hour.", labels, limits)
    paused = {name: bool(pause_end(budget, now)) for name, budget in budgets.items()}
    yield _gauge("github_paused", "1 while the budget is spent, or GitHub cannot be used.", labels, paused)

    incidents = Incident.objects.filter(repository__in=names, resolved_at=None, withdrawn=False, merged_into=None)
    counts = dict(incidents.values_list("repository").annotate(Count("id")))
    open_now = {(name,): counts.get(key, 0) for key, name in names.items()}
    yield _gauge("open_incidents", "Incidents that are open.", labels, open_now)


def _work(names: Mapping[int, str], now: datetime) -> Iterator[GaugeMetricFamily]:
    due = Q(set_aside=False, due_at__lte=now)
    rows = (
        Work.objects.filter(repository__in=names)
        .values_list("repository", "kind")
        .annotate(
            due=Count("id", filter=due),
            retrying=Count("id", filter=Q(set_aside=False) & ~Q(error="")),
            aside=Count("id", filter=Q(set_aside=True)),
            oldest=Min("due_at", filter=due),
        )
    )
    keys: list[tuple[str, ...]] = [(name, queue.value) for name in names.values() for queue in Queue]
    waiting, retrying, aside, longest = (dict.fromkeys(keys, 0.0) for _ in range(4))
    for repository, kind, *counts, oldest in rows:
        key = names[repository], queue_of(kind).value
        for totals, count in zip((waiting, retrying, aside), counts, strict=True):
            totals[key] += count
        longest[key] = max(longest[key], (now - (oldest or now)).total_seconds())
    labels = ["repository", "queue"]
    yield _gauge("work_due", "Pieces of work that are due, or being done.", labels, waiting)
    yield _gauge("work_retrying", "Pieces of work that failed, and will be tried again.", labels, retrying)
    yield _gauge("work_set_aside", "Pieces of work that failed for good.", labels, aside)
    yield _gauge("work_longest_wait_seconds", "How long the oldest piece has been due.", labels, longest)


def heartbeat_metrics() -> Iterator[GaugeMetricFamily]:
    seen = dict(Heartbeat.objects.values_list("part", "seen_at"))
    # 0 for one that never ran, so that an alert on its age fires.
    parts: dict[tuple[str], Value] = {(str(part),): seen.get(part, 0) for part in (SCHEDULER, *Queue)}
    yield _gauge("last_seen_timestamp_seconds", "When beat, or a queue's worker, last ran.", ["part"], parts)


def size_metrics() -> Iterator[GaugeMetricFamily]:
    """These grow with private repositories too."""
    yield _gauge("database_bytes", "The size of the database.", [], {(): database_bytes()})
    yield _gauge("disk_free_bytes", "Free on the disk of the web server's data folder.", [], {(): free_bytes()})


def database_bytes() -> int:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_database_size(current_database())")
        else:
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()")
        return int(cursor.fetchone()[0])


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Key, Value]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"hud_{name}", meaning, labels=labels)
    for key, value in values.items():
        if value is not None:
            gauge.add_metric(key, value.timestamp() if isinstance(value, datetime) else value)
    return gauge
