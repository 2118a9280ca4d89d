"""Processes the stored deliveries. Each is deleted only after its effect is stored, so a crash loses none."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import TypeVar

import zstandard
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.queries import sql
from hud.core.services import queue
from hud.core.services.notices import record_notices
from hud.sync.models import Delivery
from hud.sync.services.webhooks import events, run_events
from ingest.parsers.github_responses import Json
from ingest.parsers.github_values import MALFORMED_ERRORS
from ingest.sources.github_webhooks import read_payload

DELIVERIES_PER_BATCH = 200
MAX_QUEUED_PER_BATCH = 900
LIFETIME = timedelta(days=3)
"""How long a delivery that could not be processed is kept. Polling has long made up for it."""

T = TypeVar("T")


def queue_deliveries() -> None:
    """Queue a work item for each subject that has new deliveries."""
    if not sql.select("SELECT 1 FROM hud_delivery WHERE NOT queued LIMIT 1"):
        return
    with transaction.atomic():
        taken = Delivery.objects.filter(queued=False).select_for_update(skip_locked=True).order_by("id")
        rows = list(taken.values_list("id", "repository_id", "subject", named=True)[:MAX_QUEUED_PER_BATCH])
        for repository in Repository.objects.filter(pk__in={row.repository_id for row in rows}).order_by("pk"):
            subjects = {row.subject for row in rows if row.repository_id == repository.pk}
            queue.requeue(_work(repository, subject) for subject in subjects)
        Delivery.objects.filter(pk__in=[row.id for row in rows]).update(queued=True)


def process_deliveries(work: Work) -> None:
    """Process and delete a batch of the deliveries about the subject `work.key`, oldest first."""
    repository = work.repository
    waiting = Delivery.objects.filter(repository=repository, subject=work.key)
    deliveries = list(waiting.order_by("id")[:DELIVERIES_PER_BATCH])
    if not deliveries:
        return
    _record_arrival(repository, deliveries[-1])
    if deliveries[0].event in run_events.EVENTS:
        parsed = _map_payloads(repository, deliveries, run_events.parse_run_event)
        wait = run_events.store_run_events(repository, parsed, deliveries[0].received_at)
        if wait:
            queue.postpone(work, wait)
            return
    else:
        _map_payloads(repository, deliveries, partial(events.handle_event, repository))
    Delivery.objects.filter(pk__in=[delivery.pk for delivery in deliveries]).delete()
    if len(deliveries) == DELIVERIES_PER_BATCH:
        queue.requeue([_work(repository, work.key)])


def delete_old_deliveries() -> None:
    """Delete the deliveries that are still unprocessed after `LIFETIME`."""
    Delivery.objects.filter(received_at__lt=timezone.now() - LIFETIME).delete()


def _work(repository: Repository, subject: str) -> Work:
    return queue.new_work(repository, WorkKind.WEBHOOKS, subject, Priority.WEBHOOK, needs_github=False)


def _map_payloads(repository: Repository, deliveries: Iterable[Delivery], handle: Callable[[str, Json], T]) -> list[T]:
    """Return `handle(event, payload)` for each delivery. A malformed one becomes a notice instead."""
    results = []
    for delivery in deliveries:
        try:
            payload = read_payload(zstandard.decompress(delivery.packed_payload))
            results.append(handle(delivery.event, payload))
        except MALFORMED_ERRORS as error:
            record_notices(repository, [f"A {delivery.event} webhook has a missing or malformed field: {error}"])
    return results


def _record_arrival(repository: Repository, delivery: Delivery) -> None:
    """Record the delivery as the repository's latest, unless a later one is recorded."""
    earlier = Q(delivered_at=None) | Q(delivered_at__lt=delivery.received_at)
    Repository.objects.filter(earlier, pk=repository.pk).update(
        delivered_at=delivery.received_at, delivered_event=delivery.event
    )
