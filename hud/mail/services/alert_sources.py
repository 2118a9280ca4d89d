"""What is wrong at this moment: open incidents, growing queues and stalled syncing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from hud.core.analysis.formatting import count_text, duration_text
from hud.core.models import Repository
from hud.core.queries.disk import disk_problem
from hud.fleet.queries.queue_growth import pool_queues
from hud.mail.models import Alert, AlertChannel, Topic
from hud.mail.services.links import page_path
from hud.sync.queries.gaps import is_backfilling
from hud.sync.queries.status import sync_status
from hud.triage.models import Incident
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incidents import IncidentSummary

STALLED_AFTER = timedelta(minutes=30)
TIME_TO_CATCH_UP = timedelta(minutes=5)
"""After downtime the last sync is old, although nothing is in the way of the next."""


@dataclass(frozen=True)
class AlertCondition:
    topic: Topic
    key: str
    title: str
    detail: str
    path: str
    seen_at: datetime
    """Its newest evidence."""
    incident_id: int | None = None


def current_conditions(channel: AlertChannel) -> Iterator[AlertCondition]:
    repository = channel.repository
    told = set(channel.alerts.filter(resolved_at=None).values_list("key", flat=True))
    for trouble in incident_conditions(repository, channel.gpu):
        if trouble.topic in channel.topics:
            yield trouble
    if Topic.QUEUE in channel.topics:
        yield from _queues(channel, told)
    if Topic.STALLED in channel.topics:
        yield from _stall(channel, Topic.STALLED in told)


def incident_key(incident_id: int) -> str:
    return f"incident {incident_id}"


def incident_conditions(repository: Repository, gpu: str = "") -> Iterator[AlertCondition]:
    """One that was merged into another counts as that one. One without a GPU family passes any `gpu`."""
    rows = Incident.objects.filter(repository=repository, resolved_at=None, withdrawn=False, kind__in=Topic.values)
    roots = set()
    for part in rows.select_related("merged_into").annotate(ended=Max("members__job__completed_at")).order_by("id"):
        incident = part.merged_into or part
        if incident.pk not in roots and (not gpu or not part.gpus or gpu in part.gpus):
            roots.add(incident.pk)
            detail = f"{incident.reason} {advise_on_incident(IncidentSummary(incident)).next_step}"
            path = page_path(repository, f"incidents/{incident.pk}")
            seen_at = part.ended or part.last_seen
            yield AlertCondition(
                Topic(part.kind), incident_key(incident.pk), incident.title, detail, path, seen_at, incident.pk
            )


def _queues(channel: AlertChannel, told: set[str]) -> Iterator[AlertCondition]:
    repository = channel.repository
    now = timezone.now()
    # While syncing is behind, jobs that have long started still look queued.
    is_current = not sync_status(repository).stale and not is_backfilling(repository)
    for pool in pool_queues(repository, now, channel.gpu):
        key = f"queue {pool.name}"
        if pool.is_long if key in told else is_current and pool.is_growing:
            title = f"{count_text(pool.waiting, 'job')} wait for {pool.name}"
            usual = f" Nine in ten usually start within {duration_text(pool.usual)}." if pool.usual is not None else ""
            detail = f"{pool.overdue:,} of them have waited over {duration_text(pool.limit)}.{usual}"
            yield AlertCondition(Topic.QUEUE, key, title, detail, page_path(repository, "pool", name=pool.name), now)


def _stall(channel: AlertChannel, is_told: bool) -> Iterator[AlertCondition]:
    repository = channel.repository
    now = timezone.now()
    status = sync_status(channel.repository)
    behind = now - (repository.polled_at or channel.awake_since)
    has_tried = is_told or status.problem or now - channel.awake_since >= TIME_TO_CATCH_UP
    if not repository.local and behind > STALLED_AFTER and has_tried:
        title = f"Nothing has been synced since {now - behind:%d %b %H:%M} UTC"
    elif disk_problem():
        title = "Logs and reports are not being downloaded"
    else:
        return
    pause = f"GitHub's budget is spent until {status.paused_until:%H:%M} UTC." if status.paused_until else ""
    detail = f"The cause: {status.problem}" if status.problem else pause or "The status page lists what is waiting."
    yield AlertCondition(Topic.STALLED, Topic.STALLED, title, detail, page_path(repository, "status"), now)


def resolution_text(alert: Alert) -> str:
    incident = alert.incident
    if incident:
        merged = incident.merged_into_id and not incident.resolved_at
        return f"It is now part of incident {incident.merged_into_id}." if merged else incident.resolution
    return "Syncing works again." if alert.topic == Topic.STALLED else "Jobs no longer wait longer than usual."
