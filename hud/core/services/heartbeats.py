"""Workers and the scheduler record that they run, for `hud doctor`, the metrics and containers' health checks."""

import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from hud.core.models import Heartbeat
from hud.core.services.encryption import key_fingerprint

HEARTBEAT_INTERVAL_SECONDS = 10

_recorded_at: dict[str, float] = {}


def record_heartbeat(part: str) -> None:
    """Record that the scheduler or a queue's worker is running, unless that was done a few seconds ago."""
    now = time.monotonic()
    if part in _recorded_at and now - _recorded_at[part] < HEARTBEAT_INTERVAL_SECONDS:
        return
    _recorded_at[part] = now
    Heartbeat.objects.bulk_create(
        [Heartbeat(part, timezone.now(), key_fingerprint())],
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=["seen_at", "key_mark"],
    )
    if settings.HUD_ALIVE_FILE:
        with suppress(OSError):
            Path(settings.HUD_ALIVE_FILE).touch()
