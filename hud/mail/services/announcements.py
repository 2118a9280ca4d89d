"""Sends the starts and ends of alerts to a channel: each in a message of its own, or a storm of them as one digest."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from hud.core.links import page_url
from hud.mail.models import Alert, AlertChannel, Message
from hud.mail.services import outbox
from hud.mail.services.report.content import one_line

MAX_MESSAGES = 5
"""In any `STORM_WINDOW`. More than that go into a digest."""
STORM_WINDOW = timedelta(minutes=10)
QUIET_AFTER_DIGEST = timedelta(minutes=5)
MAX_DIGEST_ITEMS = 10


class Announcement(NamedTuple):
    """What a channel is told of one alert's start or end."""

    alert: Alert | None
    headline: str
    title: str
    detail: str
    path: str

    def words(self) -> dict[str, object]:
        """Return what `Message.words` stores."""
        texts = {"title": one_line(self.title), "detail": one_line(self.detail, 600)}
        return {"headline": self.headline, **texts, "path": self.path}


def is_quiet(channel: AlertChannel) -> bool:
    """Return whether the channel has just had a digest, so that the rest of the storm gathers for the next."""
    since = timezone.now() - QUIET_AFTER_DIGEST
    return channel.messages.filter(created_at__gt=since, words__has_key="items").exists()


def announce(channel: AlertChannel, announcements: Sequence[Announcement]) -> None:
    """Queue a message for each announcement, or one digest if the channel would get too many."""
    if not announcements:
        return
    recent = channel.messages.filter(created_at__gt=timezone.now() - STORM_WINDOW).exclude(alert=None)
    if recent.count() + len(announcements) > MAX_MESSAGES:
        _send(channel, None, _digest(channel, announcements))
    else:
        for announcement in announcements:
            send_one(channel, announcement)


def send_one(channel: AlertChannel, announcement: Announcement) -> None:
    """Queue a message with one announcement."""
    _send(channel, announcement.alert, announcement.words())


def _digest(channel: AlertChannel, announcements: Sequence[Announcement]) -> dict[str, object]:
    """Return a digest's words. It lists starts before ends, and rare kinds first, so that a storm cannot hide them."""
    counts = Counter(item.headline for item in announcements)
    ordered = sorted(announcements, key=lambda item: (_is_end(item), counts[item.headline]))
    ended = sum(map(_is_end, announcements))
    totals = {"new": len(announcements) - ended, "resolved": ended}
    title = ", ".join(f"{count:,} {what}" for what, count in totals.items() if count)
    detail = " ".join(f"{headline} ({count:,})." for headline, count in counts.most_common())
    # Only a queue's alert and a stall have no incident, and there is one stall at most.
    page = "incidents" if any(item.alert and item.alert.incident_id for item in announcements) else "pools"
    words = Announcement(None, "Alert digest", title, detail, page_url(channel.repository, page)).words()
    items = [item.words() for item in ordered[:MAX_DIGEST_ITEMS]]
    return {**words, "items": items, "more": len(announcements) - len(items)}


def _is_end(announcement: Announcement) -> bool:
    return bool(announcement.alert and announcement.alert.resolved_at)


def _send(channel: AlertChannel, alert: Alert | None, words: dict[str, object]) -> None:
    message = outbox.record_message(
        channel.repository, Message.Kind.ALERT, channel.address, channel=channel, alert=alert, words=words
    )
    outbox.queue_messages(channel.repository, [message])
