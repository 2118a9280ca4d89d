"""Stores test reports as packs."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction

from hud.ci.models import Job, Pack, Report, ReportedError, Run, Test, TestFile, TestList
from hud.ci.models.packing import pack_ids, pack_reasons, pack_results, ran_digest, skipped_indexes, unpack_outcomes
from hud.ci.queries.results import read_pack
from hud.ci.services.shared_texts import create_with_shared_texts
from hud.ci.services.skip_reasons import intern_reasons
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from ingest.records.results import FileResults, Outcome, TestError, TestReport, count_outcomes

NAMES_PER_TRANSACTION = 5000


def store_report(repository: Repository, run: Run, attempt: int, job: Job | None, report: TestReport) -> None:
    """Add results to those that the job, or the run's attempt, has. Adding the same ones twice changes nothing."""
    if not report.files:
        return
    file_ids = _file_ids(repository, [results.file for results in report.files])
    by_file = {file_ids[results.file]: results for results in report.files}
    reasons = (reason for results in report.files for reason in results.skip_reasons.values())
    day = (job or run).created_at.date()
    packs = _packs(by_file, intern_reasons(reasons, run, day))
    with transaction.atomic():
        row, is_new = Report.objects.select_for_update().get_or_create(
            run=run, attempt=attempt, job=job, defaults={"has_skip_reasons": True}
        )
        earlier = [] if is_new else row.packs.filter(file_id__in=by_file).select_related("file", "test_list")
        merged = {pack.file_id: merge_results(read_pack(pack), by_file[pack.file_id]) for pack in earlier}
        if merged:
            reasons = (reason for results in merged.values() for reason in results.skip_reasons.values())
            packs |= _packs(merged, intern_reasons(reasons, run, day))
            row.packs.filter(file_id__in=merged).delete()
        for pack in packs.values():
            pack.report = row
        Pack.objects.bulk_create(packs.values())
        if report.errors:
            _store_errors(repository, row, report.errors)
        counts: Counter[str] = Counter()
        for packed in row.packs.values_list("packed_results", flat=True):
            counts.update(count_outcomes(unpack_outcomes(packed)))
        Report.objects.filter(pk=row.pk).update(
            **counts, damaged=row.damaged or report.damaged, happened_at=job and job.created_at
        )


def _file_ids(repository: Repository, paths: Sequence[str]) -> dict[str, int]:
    """Return the id of each test file by its path, storing those that are new."""
    stored = TestFile.objects.filter(repository=repository, path__in=paths).values_list("path", "id")
    ids = dict(stored)
    missing = sorted(set(paths) - ids.keys())
    if missing:
        TestFile.objects.bulk_create(
            (TestFile(repository=repository, path=path) for path in missing), ignore_conflicts=True
        )
        ids = dict(stored.all())
    return ids


def _packs(by_file: dict[int, FileResults], reason_ids: Mapping[str, int]) -> dict[int, Pack]:
    """Build an unsaved pack for each file, storing any list of tests that is new.

    A list is found by the digest of its names, so results of known tests need no look-up by name.
    """
    digests = {file_id: digest_of("\0".join(results.names)) for file_id, results in by_file.items()}
    stored = TestList.objects.filter(file_id__in=digests, digest__in=set(digests.values()))

    def list_ids() -> dict[int, int]:
        rows = stored.values_list("file_id", "digest", "id")
        return {file_id: list_id for file_id, digest, list_id in rows if digests[file_id] == digest}

    ids = list_ids()
    unknown = sorted(digests.keys() - ids.keys())
    if unknown:
        lists = [
            TestList(file_id=file, digest=digests[file], packed_ids=pack_ids(_test_ids(file, by_file[file].names)))
            for file in unknown
        ]
        TestList.objects.bulk_create(lists, ignore_conflicts=True)
        ids = list_ids()
    return {
        file_id: Pack(
            file_id=file_id,
            test_list_id=ids[file_id],
            packed_results=pack_results(results.outcomes, results.seconds),
            packed_reasons=_packed_reasons(results, reason_ids),
            ran_digest=ran_digest(results.outcomes),
            seconds=sum(value for value in results.seconds if value > 0),
        )
        for file_id, results in by_file.items()
    }


def _packed_reasons(results: FileResults, reason_ids: Mapping[str, int]) -> bytes | None:
    if not results.skip_reasons:
        return None
    reasons = (results.skip_reasons.get(results.names[index], "") for index in skipped_indexes(results.outcomes))
    return pack_reasons([reason_ids.get(reason, 0) for reason in reasons])


def _test_ids(file_id: int, names: Sequence[str]) -> list[int]:
    """Return the ids of a file's tests in the order of `names`, storing those that are new."""
    stored = Test.objects.filter(file_id=file_id).values_list("name", "id")
    ids = dict(stored)
    # The names are sorted, so two workers adding the same ones cannot deadlock.
    missing = [name for name in names if name not in ids]
    if missing:
        for start in range(0, len(missing), NAMES_PER_TRANSACTION):
            batch = missing[start : start + NAMES_PER_TRANSACTION]
            Test.objects.bulk_create((Test(file_id=file_id, name=name) for name in batch), ignore_conflicts=True)
        ids = dict(stored.all())
    return [ids[name] for name in names]


def merge_results(first: FileResults, second: FileResults) -> FileResults:
    """Keep the worse outcome and the longer time of each test, so the order of two artifacts does not matter."""
    merged: dict[str, tuple[int, float]] = {}
    for results in (first, second):
        for name, outcome, seconds in zip(results.names, results.outcomes, results.seconds, strict=True):
            other_outcome, other_seconds = merged.get(name, (0, math.nan))
            merged[name] = (
                max(outcome, other_outcome),
                other_seconds if math.isnan(seconds) else max(seconds, other_seconds),
            )
    names = sorted(merged)
    ordered = [merged[name] for name in names]
    outcomes = bytes(outcome for outcome, _ in ordered)
    reasons = {
        name: max(first.skip_reasons.get(name, ""), second.skip_reasons.get(name, ""))
        for name in {*first.skip_reasons, *second.skip_reasons}
        if merged[name][0] < Outcome.PASSED
    }
    return FileResults(first.file, names, outcomes, [seconds for _, seconds in ordered], reasons)


def _store_errors(repository: Repository, row: Report, errors: Iterable[TestError]) -> None:
    """Store each test's error, unless the report already has one for it that is at least as bad."""
    stored = {error.test: error for error in row.errors.defer("details")}
    worse = []
    for error in errors:
        other = stored.get(error.test)
        if other is None or (error.outcome, error.message) > (other.outcome, other.message):
            worse.append(error)
    replaced = [stored[error.test].pk for error in worse if error.test in stored]
    if replaced:
        ReportedError.objects.filter(pk__in=replaced).delete()
    rows = [
        ReportedError(
            report=row,
            test=error.test,
            outcome=error.outcome,
            message=error.message,
            details=error.details,
            failed_tries=error.failed_tries,
        )
        for error in worse
    ]
    create_with_shared_texts(repository.pk, rows, "details")
