"""Stores a job's usage log."""

import orjson
import zstandard
from django.db import transaction

from hud.ci.models import Job, UsageLog
from hud.ci.services.nodes import store_node
from hud.core import signals
from hud.core.models import Repository
from ingest.records.usage import Usage


def store_usage(repository: Repository, job: Job, usage: Usage) -> None:
    """Store a job's usage log, replacing any that it has, and send `usage_stored`."""
    row = UsageLog(job=job, summary=usage.summary(), packed_usage=zstandard.compress(orjson.dumps(usage, default=list)))
    with transaction.atomic():
        row.save()
        store_node(job, usage.node)
        gpus = len(usage.gpus) or None
        if gpus != job.monitored_gpus:
            job.monitored_gpus = gpus
            job.save(update_fields=["monitored_gpus"])
            if not job.gpu_count:
                # Its GPU-hours have changed, in every rollup.
                signals.jobs_changed.send(repository=repository, job_ids=[job.id])
        signals.usage_stored.send(repository=repository, job=job)
