"""Finds the conditions to alert on: open incidents, growing queues, stalled syncing and expiring waivers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from hud.core.analysis.formatting import count_text, duration_text
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.queries.disk import disk_problem
from hud.fleet.queries.queue_growth import pool_queues
from hud.mail.models import Alert, AlertChannel, Topic
from hud.mail.services.report.incidents import owner_text
from hud.mail.services.waiver_notices import expiry_text, waiver_path
from hud.owners.queries import owner_matcher
from hud.sync.queries.gaps import is_backfilling
from hud.sync.queries.status import sync_status
from hud.triage.analysis.waivers import NO_LANE, matches_platforms
from hud.triage.models import Incident, Waiver
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incidents import IncidentSummary
from hud.triage.queries.waivers import expiring_waivers

STALLED_AFTER = timedelta(minutes=30)
TIME_TO_CATCH_UP = timedelta(minutes=5)
"""After downtime the last sync is old, although nothing is in the way of the next."""


@dataclass(frozen=True)
class AlertCondition:
    """Something that is wrong now. Its `key` stays the same for as long as it lasts."""

    topic: Topic
    key: str
    title: str
    detail: str
    path: str
    seen_at: datetime
    """The time of its newest evidence."""
    incident_id: int | None = None


def current_conditions(channel: AlertChannel) -> Iterator[AlertCondition]:
    """Yield everything that is wrong now, within the channel's topics, GPU family and owner of tests."""
    repository = channel.repository
    alerted_keys = set(channel.alerts.filter(resolved_at=None).values_list("key", flat=True))
    for condition in incident_conditions(repository, channel.gpu, channel.test_owner):
        if condition.topic in channel.topics:
            yield condition
    if Topic.QUEUE in channel.topics and not channel.test_owner:
        yield from _queue_conditions(channel, alerted_keys)
    if Topic.STALLED in channel.topics and not channel.test_owner:
        yield from _stall_conditions(channel, Topic.STALLED in alerted_keys)
    if Topic.WAIVER in channel.topics:
        yield from _waiver_conditions(channel)


def incident_key(incident_id: int) -> str:
    """Return the key of the alert on an incident."""
    return f"incident {incident_id}"


def incident_conditions(repository: Repository, gpu: str = "", owner: str = "") -> Iterator[AlertCondition]:
    """Yield a condition for each open regression, suspect host and outage.

    An incident that was merged into another counts as that one. One without a GPU family passes any `gpu`.
    """
    rows = Incident.objects.filter(repository=repository, resolved_at=None, withdrawn=False, kind__in=Topic.values)
    roots = set()
    is_owned = owner_matcher(repository, owner)
    for part in rows.select_related("merged_into").annotate(ended=Max("members__job__completed_at")).order_by("id"):
        incident = part.merged_into or part
        tests = IncidentSummary(part).owned_tests
        if incident.pk not in roots and is_owned(tests) and (not gpu or not part.gpus or gpu in part.gpus):
            roots.add(incident.pk)
            detail = f"{incident.reason} {advise_on_incident(IncidentSummary(incident)).next_step}"
            owners = owner_text(IncidentSummary(incident, [part] if part.merged_into else []))
            detail += f" Owner: {owners}." if owners else ""
            path = page_url(repository, "incident", incident.pk)
            seen_at = part.ended or part.last_seen
            yield AlertCondition(
                Topic(part.kind), incident_key(incident.pk), incident.title, detail, path, seen_at, incident.pk
            )


def _queue_conditions(channel: AlertChannel, alerted_keys: set[str]) -> Iterator[AlertCondition]:
    """Yield a condition for each pool whose queue is growing. Once alerted, it lasts while the queue is long."""
    repository = channel.repository
    now = timezone.now()
    # While syncing is behind, jobs that have long started still look queued.
    is_current = not sync_status(repository).stale and not is_backfilling(repository)
    for pool in pool_queues(repository, now, channel.gpu):
        key = f"queue {pool.name}"
        is_alerting = pool.is_long if key in alerted_keys else (is_current and pool.is_growing)
        if is_alerting:
            title = f"{count_text(pool.waiting, 'job')} queued for {pool.name}"
            usual = f" Usual wait (p90): {duration_text(pool.usual)}." if pool.usual is not None else ""
            detail = f"Waiting over {duration_text(pool.limit)}: {pool.overdue:,}.{usual}"
            yield AlertCondition(Topic.QUEUE, key, title, detail, page_url(repository, "pool", name=pool.name), now)


def _stall_conditions(channel: AlertChannel, is_alerted: bool) -> Iterator[AlertCondition]:
    """Yield one condition if nothing has been synced for too long, or if the disk is too full for downloads."""
    repository = channel.repository
    now = timezone.now()
    status = sync_status(channel.repository)
    behind = now - (repository.polled_at or channel.awake_since)
    has_tried = is_alerted or status.problem or now - channel.awake_since >= TIME_TO_CATCH_UP
    if not repository.local and behind > STALLED_AFTER and has_tried:
        title = f"No sync since {now - behind:%d %b %H:%M} UTC"
    elif disk_problem():
        title = "Logs and reports are not being downloaded"
    else:
        return
    if status.problem:
        detail = f"Cause: {status.problem}"
    elif status.paused_until:
        detail = f"GitHub rate limit reached. Syncing resumes at {status.paused_until:%H:%M} UTC."
    else:
        detail = "See the status page."
    yield AlertCondition(Topic.STALLED, Topic.STALLED, title, detail, page_url(repository, "status"), now)


def _waiver_conditions(channel: AlertChannel) -> Iterator[AlertCondition]:
    """Yield a condition for each waiver that is about to expire."""
    is_owned = owner_matcher(channel.repository, channel.test_owner)
    for waiver in expiring_waivers(channel.repository.waiver_set.all()):
        if not is_owned([waiver.test]):
            continue
        if not (channel.gpu and waiver.platforms) or matches_platforms(waiver.platforms, NO_LANE, channel.gpu):
            title = f"{waiver.test or waiver.job_name}, owned by {waiver.owner}"
            key = f"waiver {waiver.pk}"
            yield AlertCondition(Topic.WAIVER, key, title, expiry_text(waiver), waiver_path(waiver), timezone.now())


def resolution_text(alert: Alert) -> str:
    """Say how an alert's condition ended."""
    incident = alert.incident
    if incident:
        merged = incident.merged_into_id and not incident.resolved_at
        return f"Merged into incident {incident.merged_into_id}." if merged else incident.resolution
    if alert.topic == Topic.WAIVER:
        waiver = Waiver.objects.filter(pk=alert.key.removeprefix("waiver ")).first()
        return (waiver.why_ended or "Waiver renewed.") if waiver else ""
    return "Syncing works again." if alert.topic == Topic.STALLED else "Queue time is back to normal."
