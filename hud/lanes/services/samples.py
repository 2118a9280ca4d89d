"""Keeps the times of files and of the slowest tests, for a few whole runs of each lane and day."""

import heapq
from collections.abc import Collection, Sequence
from datetime import timedelta
from statistics import fmean

from django.db.models import Max

from hud.ci.models import Job, Pack, TestList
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
PackRow = tuple[int, int, int, int, float]
"""The ids of the pack, its job, file and list, and its seconds."""


def update_samples(repository: Repository, changed: Sequence[LaneRun]) -> None:
    """The choice depends only on what is stored, and so not on the order in which runs arrived."""
    fresh = {(item.lane_id, item.run_id) for item in changed}
    LaneSample.objects.filter(summary__run_id__in={run for _, run in fresh}, summary__tests=None).delete()
    for lane_id, own in group_by((item for item in changed if item.tests), lambda item: item.lane_id).items():
        of_lane = LaneRun.objects.filter(lane_id=lane_id)
        stored = LaneSample.objects.filter(lane_id=lane_id)
        oldest = of_lane.aggregate(newest=Max("created_at"))["newest"] - RETENTION
        days = {item.day for item in own}
        since = max(oldest, min(item.created_at for item in own) - timedelta(days=1))
        whole = of_lane.filter(created_at__gte=since, day__in=days, tests__gt=0, run__from_fork=False)
        chosen = _choose(repository, list(whole.exclude(origin=Origin.OTHER)))
        stored.filter(summary__day__in=days).exclude(summary__in=chosen).delete()
        stored.filter(summary__created_at__lt=oldest).delete()
        have = set(stored.values_list("summary_id", flat=True))
        for summary in chosen:
            if (summary.pk not in have or (lane_id, summary.run_id) in fresh) and (sample := _sample(summary)):
                sample.save()


def _choose(repository: Repository, runs: Sequence[LaneRun]) -> list[LaneRun]:
    """Those that passed first, then the newest."""
    groups = group_by(
        runs, lambda run: (run.day, run.origin == Origin.TRUNK and run.branch == repository.default_branch)
    )
    return [
        run
        for group in groups.values()
        for run in heapq.nlargest(SAMPLES_PER_DAY, group, lambda run: (not run.failed, run.created_at, run.run_id))
    ]


def _sample(summary: LaneRun) -> LaneSample | None:
    """None if its packs have been pruned, or its clock cannot be trusted."""
    first = Job.objects.filter(run_id=summary.run_id, lane_id=summary.lane_id, attempt=1).exclude(conclusion="skipped")
    jobs = list(first.defer("step_rows").order_by("shard", "id"))
    rows = Pack.objects.filter(report__job__in=[job.id for job in jobs]).order_by("-seconds", "file_id")
    packs: list[PackRow] = list(rows.values_list("id", "report__job_id", "file_id", "test_list_id", "seconds"))
    if not packs or any(job.queue_seconds is None or not job.duration_seconds for job in jobs):
        return None
    repeated = {
        file: fmean(pack[4] for pack in own)
        for (file, _), own in group_by(packs, lambda pack: pack[2:4]).items()
        if len(own) == len(jobs) > 1
    }
    by_job = group_by((pack for pack in packs if pack[2] not in repeated), lambda pack: pack[1])
    wall = max(job.completed_at or job.created_at for job in jobs) - min(job.created_at for job in jobs)
    slowest, floor = _slowest_tests(packs)
    return LaneSample(
        summary=summary,
        lane_id=summary.lane_id,
        wall_seconds=round(wall.total_seconds()),
        shards=[_shard(job, by_job.get(job.id, ()), sum(repeated.values())) for job in jobs],
        repeated_files=[[file, round(seconds, 2)] for file, seconds in repeated.items()],
        slowest_tests=[[test, round(seconds, 3)] for test, seconds in slowest.items()],
        floor=floor,
    )


def _shard(job: Job, packs: Collection[PackRow], repeated: float) -> list[object]:
    """What every shard repeats counts as set-up."""
    duration = job.duration_seconds or 0
    test = duration if job.test_seconds is None else min(job.test_seconds, duration)
    test = max(test - round(repeated), 0)
    return [job.queue_seconds, duration, test, [pack[2] for pack in packs], [round(pack[4], 2) for pack in packs]]


def _slowest_tests(packs: Sequence[PackRow]) -> tuple[dict[int, float], float]:
    """`packs` come longest first, so the rest go unread once a whole file is faster than the tests kept."""
    kept: list[tuple[float, int, int]] = []
    floor = 0.0
    for batch in batches(packs, PACKS_PER_BATCH):
        wanted = Pack.objects.filter(id__in=[pack[0] for pack in batch if pack[4] > floor]).order_by("-seconds", "id")
        for test_list, packed in wanted.values_list("test_list_id", "packed_results"):
            times = unpack_results(packed)[1]
            kept += [(seconds, test_list, place) for place, seconds in enumerate(times) if seconds > floor]
            if len(kept) > SLOWEST_TESTS:
                kept = sorted(kept, reverse=True)[:SLOWEST_TESTS]
                floor = kept[-1][0]
    lists = TestList.objects.filter(id__in={entry[1] for entry in kept}).values_list("id", "packed_ids")
    ids = {key: unpack_ids(packed) for key, packed in lists}
    return {ids[test_list][place]: seconds for seconds, test_list, place in sorted(kept)}, floor
