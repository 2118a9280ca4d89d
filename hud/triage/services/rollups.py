"""Stores the daily counts of tests. A day is recomputed from its packs, so doing it twice changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import compress

from django.db import transaction

from hud.ci.models import Job, Pack, Report, TestList
from hud.ci.models.packing import RAN, pack_ids, unpack_ids, unpack_outcomes
from hud.ci.queries.selections import Selection
from hud.core.models import Repository, Work
from hud.core.models.digests import digest_of
from hud.core.models.work import WorkKind
from hud.core.queries.batching import batches
from hud.core.services.rollups import day_of, mark_inputs_stale, stale_inputs
from hud.triage.analysis.facts import DAY, start_of_day
from hud.triage.models import FileDay
from hud.triage.models.rollups import pack_counts
from hud.triage.queries.test_counts import counted_reports
from hud.triage.services.pacing import request_incidents, round_step
from ingest.records.results import Outcome

FILES_PER_WRITE = 100
FAILURES = (Outcome.FLAKY, Outcome.FAILED)
FAILED = bytes(outcome in FAILURES for outcome in range(256))
"""A table for `bytes.translate` that turns outcomes into 1 for a failure and 0 otherwise."""


def mark_file_days_stale(repository: Repository, job_ids: Collection[int]) -> None:
    """Queue a refresh of each day on which these jobs have a report."""
    mark_inputs_stale(
        repository, WorkKind.FILE_DAYS, {day.date(): ids for day, ids in _reports_by_day(job_ids).items()}
    )


def refresh_file_day(work: Work) -> None:
    """Recompute the counts of the files in the changed reports of the day that is the work item's key."""
    with round_step(work), stale_inputs(work) as report_ids:
        _update_day(work.repository, day_of(work), report_ids)
        request_incidents(work.repository)


def update_rollups(repository: Repository, job_ids: Collection[int]) -> None:
    """Do at once what `mark_file_days_stale` queues."""
    for day, report_ids in _reports_by_day(job_ids).items():
        _update_day(repository, day, report_ids)


def _reports_by_day(job_ids: Collection[int]) -> dict[datetime, set[int]]:
    """Return the ids of the jobs' reports, and of their runs' reports that have no job, by day."""
    reports: defaultdict[datetime, set[int]] = defaultdict(set)
    for batch in batches(job_ids):
        for report_id, at in Report.objects.filter(job_id__in=batch).values_list("id", "job__created_at"):
            reports[start_of_day(at)].add(report_id)
        runs = Job.objects.filter(id__in=batch).values("run_id")
        for report_id, job, at in Report.objects.filter(run__in=runs).values_list("id", "job_id", "run__created_at"):
            if job is None:
                reports[start_of_day(at)].add(report_id)
    return reports


def _update_day(repository: Repository, day: datetime, report_ids: Collection[int]) -> None:
    """Recompute a day's counts of every test file in these reports."""
    files = Pack.objects.filter(report_id__in=report_ids).values_list("file_id", flat=True).distinct()
    families = _reports_of_day(repository, day)
    for batch in batches(sorted(files), FILES_PER_WRITE):
        _update(repository, day, batch, families)


def _reports_of_day(repository: Repository, day: datetime) -> dict[int, str]:
    """Return the GPU family of each of a day's reports that counts, by id. One without a job has none."""
    counted = counted_reports(Selection(repository, day, day + DAY))
    return {report_id: gpu or "" for reports in counted for report_id, gpu in reports.values_list("id", "job__gpu")}


def _update(repository: Repository, day: datetime, files: Collection[int], families: dict[int, str]) -> None:
    """Replace one day's counts of some files. `families` is the GPU family of each report that counts."""
    # Most of a day's packs of one file differ only in their durations, so equal outcomes are counted once.
    variants: defaultdict[tuple[int, str], Counter[tuple[int, bytes]]] = defaultdict(Counter)
    for reports in batches(families):
        packs = Pack.objects.filter(report_id__in=reports, file_id__in=files)
        for file, report, test_list, packed in packs.values_list(
            "file_id", "report_id", "test_list_id", "packed_results"
        ):
            variants[file, families[report]][test_list, unpack_outcomes(packed)] += 1
    list_ids = {test_list for counts in variants.values() for test_list, _ in counts}
    lists = TestList.objects.filter(id__in=list_ids).values_list("id", "packed_ids")
    test_ids = {test_list: unpack_ids(packed) for test_list, packed in lists}
    rows = []
    for (file, gpu), counts in variants.items():
        runs, failures = _count_by_test(counts, test_ids)
        if runs:
            rows.append(_row(repository, day, file, gpu, runs, failures))
    with transaction.atomic():
        FileDay.objects.filter(file_id__in=files, day=day.date()).delete()
        FileDay.objects.bulk_create(rows)


def _count_by_test(
    variants: Mapping[tuple[int, bytes], int], test_ids: Mapping[int, list[int]]
) -> tuple[Counter[int], Counter[int]]:
    """Return the runs and the failures of each test id, from how often each test list had each set of outcomes."""
    failures = Counter[int]()
    ran = Counter[tuple[int, bytes]]()
    for (test_list, outcomes), times in variants.items():
        ran[test_list, outcomes.translate(RAN)] += times
        if any(outcome in outcomes for outcome in FAILURES):
            failures.update(dict.fromkeys(compress(test_ids[test_list], outcomes.translate(FAILED)), times))
    runs = Counter[int]()
    for (test_list, mask), times in ran.items():
        runs.update(dict.fromkeys(compress(test_ids[test_list], mask), times))
    return runs, failures


def _row(
    repository: Repository, day: datetime, file: int, gpu: str, runs: Mapping[int, int], failures: Mapping[int, int]
) -> FileDay:
    """Return the unsaved `FileDay` for one file's runs and failures by test id."""
    ids = sorted(runs)
    packed_ids = pack_ids(ids)
    packed_counts = pack_counts([runs[test] for test in ids], [failures.get(test, 0) for test in ids])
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
