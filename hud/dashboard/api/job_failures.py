"""Writes replies that list jobs with their failures. On a bad day those are far too many to hold in memory."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import orjson
from django.db.models import Count, QuerySet
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from ninja import Schema
from ninja.responses import NinjaJSONEncoder

from hud.ci.models import Failure, Job
from hud.core.analysis.verdicts import Verdict
from hud.core.queries.batching import batches
from hud.triage.queries.jobs import NOT_JUDGED, WORST_FIRST

FAILURES_PER_BATCH = 5000
CONTENT_TYPE = "application/json; charset=utf-8"
EMPTY_FAILURES = b'"failures": []'
"""Only a job's field can look like this, since quotes within a string are escaped."""
COPIED_FIELDS = ("test", "text", "error", "kind", "line", "signature", "reproduce")
FailureFields = dict[str, Any]


class JobFailures:
    """The failures of jobs from `listed_jobs`, the most serious of each job first, and at most `max_failures` each."""

    def __init__(self, jobs: Sequence[Job], max_failures: int | None = None) -> None:
        self.jobs = jobs
        self.counts = dict.fromkeys((job.id for job in jobs), 0)
        self._chosen_ids: dict[int, list[int]] | None = None if max_failures is None else defaultdict(list)
        failures = _failures_of(jobs).order_by("job_id")
        if not max_failures or self._chosen_ids is None:
            self.counts.update(failures.values_list("job_id").annotate(Count("id")))
            return
        rows = failures.values_list(WORST_FIRST, "position", "id", "job_id")
        for job_id, group in groupby(rows.iterator(FAILURES_PER_BATCH), itemgetter(3)):
            ranked = sorted(group)
            self.counts[job_id] = len(ranked)
            self._chosen_ids[job_id] = [row[2] for row in ranked[:max_failures]]

    def response(self, reply: Schema) -> HttpResponseBase:
        """Answer with `reply`, in which each job, in the same order, has an empty list of failures to fill in.

        It is streamed if the failures take more than one batch.
        """
        parts = iter(json.dumps(reply.model_dump(), cls=NinjaJSONEncoder).encode().split(EMPTY_FAILURES))
        job_batches = self._job_batches()

        def chunks() -> Iterator[bytes]:
            yield next(parts)
            for jobs in job_batches:
                items = self.items(jobs)
                yield b"".join(b'"failures": ' + orjson.dumps(items[job.id]) + next(parts) for job in jobs)

        response_class = StreamingHttpResponse if len(job_batches) > 1 else HttpResponse
        return response_class(chunks(), content_type=CONTENT_TYPE)

    def items(self, jobs: Sequence[Job]) -> dict[int, list[FailureFields]]:
        """Return the fields of the failures of some of the jobs, by the job's id."""
        selections = [_failures_of(jobs)]
        if self._chosen_ids is not None:
            chosen = (failure_id for job in jobs for failure_id in self._chosen_ids[job.id])
            selections = [Failure.objects.filter(pk__in=ids) for ids in batches(chosen)]
        columns = ("position", "job_id", "digest", "judgement__verdict", "judgement__reason", *COPIED_FIELDS)
        rows = [row for failures in selections for row in failures.order_by().values_list(WORST_FIRST, *columns)]
        failed_ids = {job.id for job in jobs if job.failed}
        clues = {job.id: _usage_clues(job) for job in jobs}
        items: dict[int, list[FailureFields]] = defaultdict(list)
        for _, _, job_id, digest, verdict, reason, *copied in sorted(rows, key=itemgetter(0, 1)):
            item = dict(zip(COPIED_FIELDS, copied, strict=True))
            if job_id not in failed_ids:
                verdict, reason = None, ""
            elif verdict is None:
                verdict, reason = Verdict.UNKNOWN, NOT_JUDGED
            clue = clues[job_id].get(item["test"] or digest)
            item.update(verdict=verdict, reason=reason, usage_evidence=clue and clue["text"])
            items[job_id].append(item)
        return items

    def _job_batches(self) -> list[list[Job]]:
        """Split the jobs, in order, into lists that show at most `FAILURES_PER_BATCH` failures, or one job's."""
        job_batches: list[list[Job]] = []
        size = 0
        for job in self.jobs:
            shown = self.counts[job.id] if self._chosen_ids is None else len(self._chosen_ids[job.id])
            size += shown
            if not job_batches or (shown and size > FAILURES_PER_BATCH):
                job_batches.append([])
                size = shown
            job_batches[-1].append(job)
        return job_batches


def _failures_of(jobs: Sequence[Job]) -> QuerySet[Failure]:
    return Failure.objects.filter(job_id__in=[job.id for job in jobs], recovered=False)


def _usage_clues(job: Job) -> Mapping[str, Mapping[str, str]]:
    """Return the job's stored clues, by `usage_clue_key`."""
    evidence = getattr(getattr(job, "usage", None), "evidence", None)
    return evidence.clues if evidence else {}
