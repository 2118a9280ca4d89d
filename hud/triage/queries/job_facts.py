"""Reads jobs and failures as the records that the analysis takes."""

import json
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from sys import intern
from typing import Any

from django.db.models import Case, QuerySet, TextField, When
from django.db.models.functions import Cast

from hud.ci.models import Failure, Job, PullHead, PullRequest
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.conventions import conventions
from hud.triage.analysis.facts import JobFacts

COLUMNS = [
    "id",
    "lane_id",
    "created_at",
    "sha",
    "origin",
    "branch",
    "pull",
    "gpu",
    "shard",
    "num_shards",
    "pool",
    "host",
    "conclusion",
    "failed",
    "stopped_early",
    "started_at",
    "merged_onto",
    "run__from_fork",
    "lane__mode",
]
HISTORY_COLUMNS = ("job_id", "digest", "kind", "generic", "recovered")
"""What the rules know of a test's failure."""


def read_job_facts(jobs: QuerySet[Job], *, streamed: bool = False) -> list[JobFacts]:
    """Return the jobs' facts, without their pull requests' authors and merge bases.

    `streamed` costs a database cursor, and saves the memory of many rows.
    """
    # As text, since most jobs have neither and need no parsing.
    as_text = {
        "uuids": Cast("gpu_uuids", TextField()),
        "failed_steps": Case(When(failed=True, then=Cast("step_rows", TextField()))),
    }
    rows: Any = jobs.annotate(**as_text).values_list(*COLUMNS, *as_text, named=True)
    verification_modes = conventions().jobs.verification_modes
    facts = []
    # Strings are interned, since thousands of jobs have the same ones and copies would be most of their size.
    for row in rows.iterator() if streamed else rows:
        job = JobFacts(
            id=row.id,
            lane=row.lane_id,
            at=row.created_at,
            sha=intern(row.sha),
            origin=intern(row.origin),
            branch=intern(row.branch),
            pull=row.pull,
            gpu=row.gpu and intern(row.gpu),
            shard=row.shard,
            num_shards=row.num_shards,
            pool=row.pool and intern(row.pool),
            host=row.host,
            gpu_uuids=() if row.uuids == "[]" else json.loads(row.uuids),
            passed=row.conclusion == "success",
            failed=row.failed,
            stopped_early=row.stopped_early,
            started_at=row.started_at,
            merged_onto=row.merged_onto,
            from_fork=row.run__from_fork,
            mode=row.lane__mode,
            failed_step=_first_failed(json.loads(row.failed_steps)) if row.failed_steps else "",
            verification_modes=verification_modes,
        )
        job.change = intern(job.change)
        facts.append(job)
    return facts


def newest_finished_time(repository: Repository) -> datetime | None:
    """Return when the newest finished job was created, which triage uses in place of the clock."""
    finished = Job.objects.filter(repository=repository).finished()
    return finished.order_by("-created_at").values_list("created_at", flat=True).first()


def failure_fact_rows(failures: QuerySet[Failure]) -> list[tuple[Any, ...]]:
    """Return the fields of each failure's `FailureFacts`, in order, with the job's id in place of the job."""
    columns = ("id", "job_id", "test", "digest", "kind", "generic", "recovered", "signature")
    return list(failures.order_by().values_list(*columns))


def _first_failed(step_rows: Sequence[Sequence[Any]]) -> str:
    """Return the name of the first step that neither passed nor was skipped."""
    return next((str(name) for name, _, conclusion, *_ in step_rows if conclusion not in ("success", "skipped")), "")


class JobFactsCache(dict[int, JobFacts]):
    """The facts of jobs by id. Each job is read once, with its pull request's author and merge base."""

    def __init__(self, repository: Repository) -> None:
        super().__init__()
        self.repository = repository

    def load(self, ids: Iterable[int]) -> None:
        """Read those of the jobs that are not cached yet."""
        for batch in batches(set(ids) - self.keys()):
            jobs = read_job_facts(Job.objects.filter(id__any=batch))
            add_pull_facts(self.repository, jobs)
            self.update((job.id, job) for job in jobs)

    def of(self, ids: Collection[int]) -> list[JobFacts]:
        """Return the facts of the jobs that exist, reading them if need be."""
        self.load(ids)
        return [self[job_id] for job_id in ids if job_id in self]


def add_pull_facts(repository: Repository, jobs: Iterable[JobFacts]) -> None:
    """Fill in the author, target branch, merge base and edited files of the jobs that are of a pull request."""
    by_head = group_by((job for job in jobs if job.pull and not job.on_trunk), lambda job: (job.pull, job.sha))
    for batch in batches(by_head):
        pulls = PullRequest.objects.filter(repository=repository, number__in={number for number, _ in batch})
        rows = PullHead.objects.filter(pull__in=pulls, sha__in={sha for _, sha in batch}).values_list(
            "pull__number", "sha", "pull__author", "target_branch", "merge_base_sha", "files"
        )
        for number, sha, author, target, merge_base, files in rows:
            for job in by_head.get((number, sha), ()):
                job.author = author
                job.target = target
                job.base = job.merged_onto or merge_base
                job.files = files
