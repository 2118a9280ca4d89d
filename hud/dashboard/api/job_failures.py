"""Writes replies that list jobs with their failures. On a bad day those are far too many to hold in memory."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson
from django.db.models import Count, QuerySet, Window
from django.db.models.functions import RowNumber
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from ninja import Schema
from ninja.responses import NinjaJSONEncoder

from hud.ci.models import Failure, Job
from hud.core.analysis.verdicts import Verdict
from hud.triage.queries.jobs import NOT_JUDGED, WORST_FIRST

FAILURES_PER_BATCH = 5000
CONTENT_TYPE = "application/json; charset=utf-8"
EMPTY_FAILURES = b'"failures": []'
"""Only a job's field can look like this, since quotes within a string are escaped."""
COPIED_FIELDS = ("test", "text", "error", "kind", "line", "signature", "reproduce")
FailureFields = dict[str, Any]


def failure_counts(jobs: Sequence[Job]) -> dict[int, int]:
    """Return the number of failures of each job, by its id."""
    counts = dict(_failures_of(jobs).values_list("job_id").annotate(Count("id")).order_by())
    return {job.id: counts.get(job.id, 0) for job in jobs}


def failure_items(jobs: Sequence[Job], max_failures: int | None = None) -> dict[int, list[FailureFields]]:
    """Return the fields of each job's failures, the most serious first, by its id. Jobs come from `listed_jobs`."""
    items: dict[int, list[FailureFields]] = defaultdict(list)
    if max_failures == 0:
        return items
    failures = _failures_of(jobs)
    if max_failures:
        ranked = failures.annotate(rank=Window(RowNumber(), partition_by="job_id", order_by=[WORST_FIRST, "position"]))
        failures = Failure.objects.filter(pk__in=ranked.filter(rank__lte=max_failures).values("pk"))
    failed_ids = {job.id for job in jobs if job.failed}
    clues = {job.id: _usage_clues(job) for job in jobs}
    rows = failures.order_by(WORST_FIRST, "position").values_list(
        "job_id", "digest", "judgement__verdict", "judgement__reason", *COPIED_FIELDS
    )
    for job_id, digest, verdict, reason, *copied in rows:
        item = dict(zip(COPIED_FIELDS, copied, strict=True))
        if job_id not in failed_ids:
            verdict, reason = None, ""
        elif verdict is None:
            verdict, reason = Verdict.UNKNOWN, NOT_JUDGED
        clue = clues[job_id].get(item["test"] or digest)
        item.update(verdict=verdict, reason=reason, usage_evidence=clue and clue["text"])
        items[job_id].append(item)
    return items


def response_with_failures(
    reply: Schema, jobs: Sequence[Job], counts: Mapping[int, int], max_failures: int | None
) -> HttpResponseBase:
    """Answer with `reply`, in which each of `jobs`, in this order, has an empty list of failures to fill in.

    It is streamed if the failures take more than one batch.
    """
    parts = json.dumps(reply.model_dump(), cls=NinjaJSONEncoder).encode().split(EMPTY_FAILURES)
    batches = _batches(jobs, counts, max_failures)

    def chunks() -> Iterator[bytes]:
        remaining = iter(parts)
        yield next(remaining)
        for batch in batches:
            items = failure_items(batch, max_failures)
            yield b"".join(b'"failures": ' + orjson.dumps(items[job.id]) + next(remaining) for job in batch)

    response_class = StreamingHttpResponse if len(batches) > 1 else HttpResponse
    return response_class(chunks(), content_type=CONTENT_TYPE)


def _batches(jobs: Sequence[Job], counts: Mapping[int, int], max_failures: int | None) -> list[list[Job]]:
    """Split the jobs, in order, into lists that show at most `FAILURES_PER_BATCH` failures, or one job's."""
    batches: list[list[Job]] = []
    size = 0
    for job in jobs:
        shown = counts[job.id] if max_failures is None else min(counts[job.id], max_failures)
        size += shown
        if not batches or (shown and size > FAILURES_PER_BATCH):
            batches.append([])
            size = shown
        batches[-1].append(job)
    return batches


def _failures_of(jobs: Sequence[Job]) -> QuerySet[Failure]:
    return Failure.objects.filter(job_id__in=[job.id for job in jobs], recovered=False)


def _usage_clues(job: Job) -> Mapping[str, Mapping[str, str]]:
    """Return the job's stored clues, by `usage_clue_key`."""
    evidence = getattr(getattr(job, "usage", None), "evidence", None)
    return evidence.clues if evidence else {}
