"""Compares what is wrong now with each channel's open alerts, and announces the difference."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from hud.core.links import page_url
from hud.core.models import Repository, Work
from hud.core.models.digests import digest_of
from hud.core.services.encryption import WrongKeyError, decrypt, encrypt
from hud.core.services.queue import RECENT
from hud.mail.models import Alert, AlertChannel, Topic
from hud.mail.services.alert_sources import (
    AlertCondition,
    current_conditions,
    incident_conditions,
    incident_key,
    resolution_text,
)
from hud.mail.services.announcements import Announcement, announce, is_quiet, send_one
from hud.sync.queries.gaps import is_backfilling
from hud.triage.models import Incident


@transaction.atomic
def add_channel(
    repository: Repository,
    owner: User,
    address: str,
    topics: Collection[str],
    gpu: str = "",
    url: str = "",
    test_owner: str = "",
) -> AlertChannel:
    """Create a channel for an email address, or for the webhook at `url`. Incidents that are open send no alert.

    If the recipient has a channel for this GPU family and owner of tests already, that one gains the topics instead.
    """
    for existing in _channels_of(repository.pk, address, url):
        if (existing.gpu, existing.test_owner) == (gpu, test_owner):
            return _add_topics(existing, topics)
    now = timezone.now()
    channel = AlertChannel.objects.create(
        repository=repository,
        owner=owner,
        address=address,
        sealed_url=url and encrypt(url),
        topics=sorted(topics),
        gpu=gpu,
        test_owner=test_owner,
        news_from=now if is_backfilling(repository) else now - RECENT,
        coverage=_coverage(repository),
        awake_since=now,
    )
    for condition in incident_conditions(repository):
        _open_alert(channel, condition, silent=True)
    return channel


def _add_topics(channel: AlertChannel, topics: Collection[str]) -> AlertChannel:
    """Add topics to a channel. Their incidents that are open send no alert."""
    channel.topics = sorted({*channel.topics, *topics})
    channel.save(update_fields=["topics"])
    known = set(channel.alerts.filter(resolved_at=None).values_list("key", flat=True))
    for condition in incident_conditions(channel.repository):
        if condition.key not in known:
            _open_alert(channel, condition, silent=True)
    return channel


def _channels_of(repository_id: int, address: str, url: str | None) -> list[AlertChannel]:
    """Return the repository's channels to this email address, or to the webhook at `url`."""
    channels = AlertChannel.objects.filter(repository_id=repository_id, address=address).order_by("id")
    return [channel for channel in channels if url is not None and _webhook_url(channel) == url]


def _webhook_url(channel: AlertChannel) -> str | None:
    """Return a channel's URL: empty for an email address, and None if it cannot be decrypted."""
    try:
        return channel.sealed_url and decrypt(channel.sealed_url)
    except WrongKeyError:
        return None


def _is_announced(channel: AlertChannel, key: str) -> bool:
    """Return whether any channel of this one's recipient has announced this condition, and not yet its end."""
    channels = _channels_of(channel.repository_id, channel.address, _webhook_url(channel))
    return Alert.objects.filter(channel__in=channels, key=key, silent=False, resolved_at=None).exists()


@transaction.atomic
def send_test_alert(channel: AlertChannel) -> None:
    """Queue a test message to the channel."""
    path = page_url(channel.repository, "alerts")
    detail = "An administrator sent this test."
    send_one(channel, Announcement(None, "Test alert", "Nothing is wrong", detail, path))


def find_alerts(work: Work) -> None:
    """Open and resolve the alerts of each of the repository's channels."""
    repository = work.repository
    for channel in AlertChannel.objects.filter(repository=repository).select_related("repository"):
        conditions = {item.key: item for item in current_conditions(channel)}
        with transaction.atomic():
            # The lock keeps a second worker from announcing the same change.
            if AlertChannel.objects.select_for_update().filter(pk=channel.pk).first():
                _record_backfill(channel)
                if not is_quiet(channel):
                    announce(channel, list(_update_alerts(channel, conditions)))


def _coverage(repository: Repository) -> str:
    """Hash the repository's scope and the start of its history."""
    return digest_of(repository.since.timestamp(), repository.scope.describe())


def _record_backfill(channel: AlertChannel) -> None:
    """Treat everything up to now as history, if the repository has begun to read other jobs."""
    coverage = _coverage(channel.repository)
    if channel.coverage != coverage:
        channel.coverage = coverage
        channel.news_from = timezone.now()
        channel.save(update_fields=["coverage", "news_from"])


def _update_alerts(channel: AlertChannel, conditions: Mapping[str, AlertCondition]) -> Iterator[Announcement]:
    """Resolve the alerts whose condition has ended, open one for each new condition, and yield what to announce."""
    open_alerts = {alert.key: alert for alert in channel.alerts.filter(resolved_at=None).select_related("incident")}
    ended = [alert for alert in open_alerts.values() if alert.key not in conditions]
    for alert in ended:
        successor_id = _successor_id(alert.incident)
        successor = conditions.get(incident_key(successor_id)) if successor_id else None
        if successor and successor.key not in open_alerts:
            # These are the same failures under another name, so the alert moves over without a message.
            alert.key = successor.key
            alert.incident_id = successor_id
            alert.path = successor.path
            alert.save()
            open_alerts[alert.key] = alert
        else:
            alert.resolved_at = timezone.now()
            alert.save(update_fields=["resolved_at"])
            if not alert.silent and not _is_announced(channel, alert.key):
                headline = f"Resolved: {Topic(alert.topic).label.lower()}"
                yield Announcement(alert, headline, alert.title, resolution_text(alert), alert.path)
    for key, condition in conditions.items():
        if key not in open_alerts:
            is_history = condition.seen_at < _announce_from(channel, condition)
            alert = _open_alert(channel, condition, silent=is_history or _is_announced(channel, key))
            if not alert.silent:
                yield Announcement(alert, Topic(alert.topic).label, condition.title, condition.detail, condition.path)


def _successor_id(incident: Incident | None) -> int | None:
    """Return the id of the incident that this one was merged into, or replaced by."""
    return (incident.merged_into_id or incident.superseded_by_id) if incident else None


def _announce_from(channel: AlertChannel, condition: AlertCondition) -> datetime:
    """Return the time before which a condition's evidence is history, and sends no message.

    An incident that comes back is announced only with a failure from after it was called resolved.
    """
    ends = channel.alerts.filter(key=condition.key).exclude(resolved_at=None).values_list("resolved_at", flat=True)
    return max(channel.news_from, timezone.now() - RECENT, *filter(None, ends))


def _open_alert(channel: AlertChannel, condition: AlertCondition, silent: bool) -> Alert:
    """Store an alert for the condition."""
    facts = {name: getattr(condition, name) for name in ("topic", "key", "incident_id", "title", "path")}
    return Alert.objects.create(channel=channel, silent=silent, opened_at=timezone.now(), **facts)
