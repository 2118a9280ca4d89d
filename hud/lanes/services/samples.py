"""Stores the times of files and of the slowest tests, for a few complete runs of each lane and day."""

import heapq
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from statistics import fmean
from typing import NamedTuple

from django.db.models import Max

from hud.ci.models import Job, Pack, TestList, conditions
from hud.ci.models.packing import unpack_ids, unpack_results
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.lanes.models import LaneRun, LaneSample
from ingest.records.ci import Origin

SAMPLES_PER_DAY = 4
"""Of the default branch, and as many of the other branches and pull requests together."""
SLOWEST_TESTS = 300
PACKS_PER_BATCH = 100
RETENTION = timedelta(days=90)


class PackRow(NamedTuple):
    """The results of one file in one job, without the packed results themselves."""

    id: int
    job_id: int
    file_id: int
    test_list_id: int
    seconds: float


def update_samples(repository: Repository, changed: Sequence[LaneRun]) -> None:
    """Choose again which runs to sample on the lanes and days of the `changed` runs, and store their samples.

    The choice depends only on what is stored, and so not on the order in which runs arrived.
    """
    fresh = {(lane_run.lane_id, lane_run.run_id) for lane_run in changed}
    LaneSample.objects.filter(summary__run_id__in={run for _, run in fresh}, summary__tests=None).delete()
    for lane_id, changed_runs in group_by(
        (lane_run for lane_run in changed if lane_run.tests), lambda lane_run: lane_run.lane_id
    ).items():
        lane_runs = LaneRun.objects.filter(lane_id=lane_id)
        stored = LaneSample.objects.filter(lane_id=lane_id)
        oldest = lane_runs.aggregate(newest=Max("created_at"))["newest"] - RETENTION
        days = {lane_run.day for lane_run in changed_runs}
        since = max(oldest, min(lane_run.created_at for lane_run in changed_runs) - timedelta(days=1))
        complete = lane_runs.filter(conditions.not_from_fork(), created_at__gte=since, day__in=days, tests__gt=0)
        chosen = _choose_runs(repository, list(complete.filter(conditions.of_named_commit())))
        stored.filter(summary__day__in=days).exclude(summary__in=chosen).delete()
        stored.filter(summary__created_at__lt=oldest).delete()
        sampled = set(stored.values_list("summary_id", flat=True))
        for summary in chosen:
            if summary.pk in sampled and (lane_id, summary.run_id) not in fresh:
                continue
            sample = _build_sample(summary)
            if sample:
                sample.save()


def _choose_runs(repository: Repository, runs: Sequence[LaneRun]) -> list[LaneRun]:
    """Pick the runs to sample on each day, on and off the default branch: those that passed, then the newest."""

    def day_and_branch(run: LaneRun) -> tuple[date, bool]:
        return run.day, run.origin == Origin.TRUNK and run.branch == repository.default_branch

    chosen = []
    for group in group_by(runs, day_and_branch).values():
        chosen += heapq.nlargest(SAMPLES_PER_DAY, group, lambda run: (not run.failed, run.created_at, run.run_id))
    return chosen


def _build_sample(summary: LaneRun) -> LaneSample | None:
    """Build a run's unsaved sample, or return None if its packs were pruned or its clock cannot be trusted."""
    first = Job.objects.filter(run_id=summary.run_id, lane_id=summary.lane_id, attempt=1).not_skipped()
    jobs = list(first.defer("step_rows").order_by("shard", "id"))
    rows = Pack.objects.filter(report__job__in=[job.id for job in jobs]).order_by("-seconds", "file_id")
    packs = list(map(PackRow._make, rows.values_list("id", "report__job_id", "file_id", "test_list_id", "seconds")))
    if not packs or any(job.queue_seconds is None or not job.duration_seconds for job in jobs):
        return None
    # Files in which every shard ran the same tests.
    repeated = {
        file_id: fmean(pack.seconds for pack in copies)
        for (file_id, _), copies in group_by(packs, lambda pack: (pack.file_id, pack.test_list_id)).items()
        if len(copies) == len(jobs) > 1
    }
    by_job = group_by((pack for pack in packs if pack.file_id not in repeated), lambda pack: pack.job_id)
    wall = max(job.completed_at or job.created_at for job in jobs) - min(job.created_at for job in jobs)
    slowest, floor = _slowest_tests(packs)
    return LaneSample(
        summary=summary,
        lane_id=summary.lane_id,
        wall_seconds=round(wall.total_seconds()),
        shards=[_shard_times(job, by_job.get(job.id, ()), sum(repeated.values())) for job in jobs],
        repeated_files=[[file, round(seconds, 2)] for file, seconds in repeated.items()],
        slowest_tests=[[test, round(seconds, 3)] for test, seconds in slowest.items()],
        floor=floor,
    )


def _shard_times(job: Job, packs: Collection[PackRow], repeated: float) -> list[object]:
    """Return a job's entry of `LaneSample.shards`. The seconds that every shard repeats count as set-up."""
    duration = job.duration_seconds or 0
    test = duration if job.test_seconds is None else min(job.test_seconds, duration)
    test = max(test - round(repeated), 0)
    file_ids = [pack.file_id for pack in packs]
    file_seconds = [round(pack.seconds, 2) for pack in packs]
    return [job.queue_seconds, duration, test, file_ids, file_seconds]


def _slowest_tests(packs: Sequence[PackRow]) -> tuple[dict[int, float], float]:
    """Return the seconds of the slowest tests by id, and the floor that no other test exceeds.

    `packs` come longest first, so the rest go unread once a whole file is faster than the tests kept.
    """
    slowest: list[tuple[float, int, int]] = []
    floor = 0.0
    for batch in batches(packs, PACKS_PER_BATCH):
        pack_ids = [pack.id for pack in batch if pack.seconds > floor]
        wanted = Pack.objects.filter(id__in=pack_ids).order_by("-seconds", "id")
        for test_list, packed in wanted.values_list("test_list_id", "packed_results"):
            _, times = unpack_results(packed)
            slowest += [(seconds, test_list, index) for index, seconds in enumerate(times) if seconds > floor]
            if len(slowest) > SLOWEST_TESTS:
                slowest = sorted(slowest, reverse=True)[:SLOWEST_TESTS]
                floor, _, _ = slowest[-1]
    lists = TestList.objects.filter(id__in={test_list for _, test_list, _ in slowest}).values_list("id", "packed_ids")
    ids = {key: unpack_ids(packed) for key, packed in lists}
    return {ids[test_list][index]: seconds for seconds, test_list, index in sorted(slowest)}, floor
