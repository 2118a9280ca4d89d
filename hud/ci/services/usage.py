"""Stores a job's usage log."""

import orjson
import zstandard
from django.db import transaction

from hud.ci.models import Job, UsageLog
from hud.core import signals
from hud.core.models import Repository
from ingest.records.usage import Usage


def store_usage(repository: Repository, job: Job, usage: Usage) -> None:
    """Store a job's usage log, replacing any that it has, and send `usage_stored`."""
    row = UsageLog(job=job, summary=usage.summary(), packed_usage=zstandard.compress(orjson.dumps(usage, default=list)))
    with transaction.atomic():
        row.save()
        signals.usage_stored.send(repository=repository, job=job)
