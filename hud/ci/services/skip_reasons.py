"""Stores each skip reason's text once, so that packs can refer to it by id."""

from collections.abc import Iterable
from datetime import date

from django.db import transaction

from hud.ci.models import Run, SkipReason
from hud.core.models.digests import digest_of
from hud.core.queries.batching import batches
from ingest.parsers.text import storable


def intern_reasons(texts: Iterable[str], run: Run, day: date) -> dict[str, int]:
    """Return the id of each reason by its text, storing those that are new and noting that `run` gave them on `day`."""
    texts_by_digest = {digest_of(text): text for text in set(texts)}
    seen = {"last_seen": day, "last_run_id": run.pk}
    ids: dict[str, int] = {}
    # In sorted order, so that two workers adding the same ones cannot deadlock.
    for digests in batches(sorted(texts_by_digest)):
        stored = SkipReason.objects.filter(repository_id=run.repository_id, digest__in=digests)
        rows = list(stored.values_list("digest", "id", "last_seen"))
        if any(last_seen < day for *_, last_seen in rows):
            with transaction.atomic():
                outdated = stored.filter(last_seen__lt=day).select_for_update().order_by("id")
                SkipReason.objects.filter(id__in=list(outdated.values_list("id", flat=True))).update(**seen)
        if len(rows) < len(digests):
            known = {digest for digest, *_ in rows}
            new = (
                SkipReason(repository_id=run.repository_id, digest=key, text=storable(texts_by_digest[key]), **seen)
                for key in digests
                if key not in known
            )
            SkipReason.objects.bulk_create(new, ignore_conflicts=True)
            rows = list(stored.values_list("digest", "id", "last_seen"))
        ids |= {texts_by_digest[digest]: reason_id for digest, reason_id, _ in rows}
    return ids
