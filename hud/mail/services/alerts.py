"""Compares what is wrong now with what each channel has been told, and announces the difference."""

from collections.abc import Collection, Mapping
from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.digests import digest_of
from hud.core.services.encryption import encrypt
from hud.core.services.queue import RECENT
from hud.mail.models import Alert, AlertChannel, Message, Topic
from hud.mail.services import outbox
from hud.mail.services.alert_sources import (
    AlertCondition,
    current_conditions,
    incident_conditions,
    incident_key,
    resolution_text,
)
from hud.mail.services.links import page_path
from hud.mail.services.report.content import one_line
from hud.sync.queries.gaps import is_backfilling
from hud.triage.models import Incident


@transaction.atomic
def add_channel(
    repository: Repository, owner: User, address: str, topics: Collection[str], gpu: str = "", url: str = ""
) -> AlertChannel:
    """The incidents that are open already are not news."""
    now = timezone.now()
    channel = AlertChannel.objects.create(
        repository=repository,
        owner=owner,
        address=address,
        sealed_url=url and encrypt(url),
        topics=sorted(topics),
        gpu=gpu,
        news_from=now if is_backfilling(repository) else now - RECENT,
        coverage=_coverage(repository),
        awake_since=now,
    )
    for trouble in incident_conditions(repository):
        _open(channel, trouble, silent=True)
    return channel


@transaction.atomic
def send_test_alert(channel: AlertChannel) -> None:
    path = page_path(channel.repository, "alerts")
    _announce(channel, None, "Test alert", "Nothing is wrong", "An administrator sent this to try the channel.", path)


def find_alerts(work: Work) -> None:
    repository = work.repository
    for channel in AlertChannel.objects.filter(repository=repository).select_related("repository"):
        going_on = {item.key: item for item in current_conditions(channel)}
        with transaction.atomic():
            # The lock keeps a second worker from announcing the same change.
            if AlertChannel.objects.select_for_update().filter(pk=channel.pk).first():
                _note_backfill(channel)
                _update(channel, going_on)


def _coverage(repository: Repository) -> str:
    return digest_of(repository.since.timestamp(), repository.scope.describe())


def _note_backfill(channel: AlertChannel) -> None:
    if channel.coverage != (coverage := _coverage(channel.repository)):
        channel.coverage = coverage
        channel.news_from = timezone.now()
        channel.save(update_fields=["coverage", "news_from"])


def _update(channel: AlertChannel, going_on: Mapping[str, AlertCondition]) -> None:
    known = {alert.key: alert for alert in channel.alerts.filter(resolved_at=None).select_related("incident")}
    for alert in [alert for alert in known.values() if alert.key not in going_on]:
        heir = _successor(alert.incident)
        if heir and (key := incident_key(heir)) in going_on and key not in known:
            # The same failures under another name are no news.
            alert.key = key
            alert.incident_id = heir
            alert.path = going_on[key].path
            alert.save()
            known[key] = alert
        else:
            _resolve(channel, alert)
    for trouble in [item for key, item in going_on.items() if key not in known]:
        _open(channel, trouble, silent=trouble.seen_at < _news_from(channel, trouble))


def _successor(incident: Incident | None) -> int | None:
    return (incident.merged_into_id or incident.superseded_by_id) if incident else None


def _news_from(channel: AlertChannel, trouble: AlertCondition) -> datetime:
    """An incident that comes back is news only with a failure from after it was called resolved."""
    ends = channel.alerts.filter(key=trouble.key).exclude(resolved_at=None).values_list("resolved_at", flat=True)
    return max(channel.news_from, timezone.now() - RECENT, *filter(None, ends))


def _open(channel: AlertChannel, trouble: AlertCondition, silent: bool) -> None:
    facts = {name: getattr(trouble, name) for name in ("topic", "key", "incident_id", "title", "path")}
    alert = Alert.objects.create(channel=channel, silent=silent, opened_at=timezone.now(), **facts)
    if not silent:
        _announce(channel, alert, Topic(alert.topic).label, trouble.title, trouble.detail, trouble.path)


def _resolve(channel: AlertChannel, alert: Alert) -> None:
    alert.resolved_at = timezone.now()
    alert.save(update_fields=["resolved_at"])
    if not alert.silent:
        headline = f"Resolved: {Topic(alert.topic).label.lower()}"
        _announce(channel, alert, headline, alert.title, resolution_text(alert), alert.path)


def _announce(channel: AlertChannel, alert: Alert | None, headline: str, title: str, detail: str, path: str) -> None:
    words = {"headline": headline, "title": one_line(title), "detail": one_line(detail, 600), "path": path}
    message = outbox.record_message(
        channel.repository, Message.Kind.ALERT, channel.address, channel=channel, alert=alert, words=words
    )
    outbox.queue_messages(channel.repository, [message])
