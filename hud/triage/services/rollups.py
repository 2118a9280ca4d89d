"""Keeps the daily counts of tests. A day's are made again from its packs, so doing it twice changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import compress, repeat

from django.db import transaction
from django.db.models import Q

from hud.ci.models import Job, Pack, Report, TestList
from hud.ci.models.packing import RAN, pack_ids, unpack_ids, unpack_outcomes
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import DAY, start_of_day
from hud.triage.models import FileDay
from hud.triage.models.rollups import pack_counts
from ingest.records.ci import Origin
from ingest.records.results import Outcome

FILES_PER_WRITE = 100
FAILURES = (Outcome.FLAKY, Outcome.FAILED)
FAILED = bytes(outcome in FAILURES for outcome in range(256))


def update_rollups(repository: Repository, job_ids: Collection[int]) -> None:
    files: defaultdict[datetime, set[int]] = defaultdict(set)
    for batch in batches(job_ids):
        times = dict(Report.objects.filter(job_id__in=batch).values_list("id", "job__created_at"))
        runs = Job.objects.filter(id__in=batch).values("run_id")
        times |= {
            key: at
            for key, job, at in Report.objects.filter(run__in=runs).values_list("id", "job_id", "run__created_at")
            if job is None
        }
        days = {key: start_of_day(at) for key, at in times.items()}
        for report, file in Pack.objects.filter(report_id__in=days).values_list("report_id", "file_id").iterator():
            files[days[report]].add(file)
    for day in sorted(files):
        families = _reports_of_day(repository, day)
        for batch in batches(sorted(files[day]), FILES_PER_WRITE):
            _update(repository, day, batch, families)


def _reports_of_day(repository: Repository, day: datetime) -> dict[int, str]:
    """The GPU family of each report that counts. One that names no job has none."""
    counted = Report.objects.filter(~Q(run__origin=Origin.OTHER), run__from_fork=False)
    of_jobs = counted.filter(job__repository=repository, job__created_at__gte=day, job__created_at__lt=day + DAY)
    of_runs = counted.filter(run__repository=repository, run__created_at__gte=day, run__created_at__lt=day + DAY)
    rows = of_jobs.values_list("id", "job__gpu", "job__lane__mode")
    families = {key: gpu or "" for key, gpu, mode in rows if mode != "rerun_disabled_tests"}
    return families | {key: "" for key, job in of_runs.values_list("id", "job_id") if job is None}


def _update(repository: Repository, day: datetime, files: Collection[int], families: dict[int, str]) -> None:
    # Most of a day's packs of one file differ only in their durations.
    alike: Counter[tuple[int, str, int, bytes]] = Counter()
    for reports in batches(families):
        packs = Pack.objects.filter(report_id__in=reports, file_id__in=files)
        for file, report, test_list, packed in packs.values_list(
            "file_id", "report_id", "test_list_id", "packed_results"
        ):
            alike[file, families[report], test_list, unpack_outcomes(packed)] += 1
    lists = TestList.objects.filter(id__in={key[2] for key in alike}).values_list("id", "packed_ids")
    ids = {key: unpack_ids(packed) for key, packed in lists}
    rows = []
    for (file, gpu), variants in group_by(alike.items(), lambda item: item[0][:2]).items():
        failures = Counter[int]()
        ran = Counter[tuple[int, bytes]]()
        for (_, _, test_list, outcomes), times in variants:
            ran[test_list, outcomes.translate(RAN)] += times
            if any(outcome in outcomes for outcome in FAILURES):
                failures.update(dict.fromkeys(compress(ids[test_list], outcomes.translate(FAILED)), times))
        runs = Counter[int]()
        for (test_list, marks), times in ran.items():
            runs.update(dict.fromkeys(compress(ids[test_list], marks), times))
        if runs:
            rows.append(_row(repository, day, file, gpu, runs, failures))
    with transaction.atomic():
        FileDay.objects.filter(file_id__in=files, day=day.date()).delete()
        FileDay.objects.bulk_create(rows)


def _row(
    repository: Repository, day: datetime, file: int, gpu: str, runs: Mapping[int, int], failures: Mapping[int, int]
) -> FileDay:
    ids = sorted(runs)
    packed_ids = pack_ids(ids)
    packed_counts = pack_counts([*map(runs.__getitem__, ids)], [*map(failures.get, ids, repeat(0))])
    return FileDay(
        repository_id=repository.id,
        file_id=file,
        day=day.date(),
        gpu=gpu,
        test_count=len(ids),
        ids_digest=digest_of(packed_ids.hex()),
        packed_ids=packed_ids,
        packed_counts=packed_counts,
    )
