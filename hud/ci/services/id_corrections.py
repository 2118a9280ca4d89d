"""Gives stored results the test ids that today's report reader would give them. The reports themselves are not kept."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce

from django.db import transaction

from hud.ci.models import Pack, Report, Test
from hud.ci.queries.results import read_pack
from hud.ci.services.results import merge_results, store_report
from hud.core import signals
from hud.core.models import Repository
from hud.core.queries.batching import batches
from ingest.parsers.junit_ids import corrected_id
from ingest.records.results import FileResults, Outcome, TestError, TestReport, join_test_id, split_test_id


def correct_stored_ids(repository: Repository) -> None:
    """Store again each report that has a test whose id is now spelled differently."""
    renames: dict[str, str] = {}
    file_ids: set[int] = set()
    tests = Test.objects.filter(file__repository=repository).values_list("file_id", "file__path", "name")
    for file_id, path, name in tests.iterator():
        old_id = join_test_id(path, name)
        new_id = corrected_id(old_id)
        if new_id != old_id:
            renames[old_id] = new_id
            file_ids.add(file_id)
    if not renames:
        return
    report_ids: set[int] = set()
    for batch in batches(file_ids):
        report_ids.update(Pack.objects.filter(file_id__in=batch).values_list("report_id", flat=True))
    for report_id in sorted(report_ids):
        _store_again(repository, report_id, file_ids, renames)
    signals.tests_renamed.send(repository=repository, renames=renames, file_ids=file_ids)


@transaction.atomic
def _store_again(repository: Repository, report_id: int, file_ids: set[int], renames: Mapping[str, str]) -> None:
    report = Report.objects.select_for_update().get(pk=report_id)
    packs = [pack for pack in report.packs.select_related("file", "test_list") if pack.file_id in file_ids]
    files = _renamed([read_pack(pack) for pack in packs], renames)
    old_errors = [error for error in report.errors.order_by("outcome", "message") if error.test in renames]
    # Where several ids become one, the last is kept, and it has the worst outcome.
    errors = {
        renames[error.test]: TestError(
            renames[error.test], Outcome(error.outcome), error.message, error.details, error.failed_tries
        )
        for error in old_errors
    }
    for row in (*packs, *old_errors):
        row.delete()
    store_report(repository, report.run, report.attempt, report.job, TestReport(files, list(errors.values())))


def _renamed(files: list[FileResults], renames: Mapping[str, str]) -> list[FileResults]:
    """Regroup results by the files of their new ids. Tests that now share an id keep the worst outcome."""
    results: defaultdict[str, defaultdict[str, list[FileResults]]] = defaultdict(lambda: defaultdict(list))
    for old in files:
        for old_name, outcome, seconds in zip(old.names, old.outcomes, old.seconds, strict=True):
            old_id = join_test_id(old.file, old_name)
            file, name = split_test_id(renames.get(old_id, old_id))
            reason = {name: old.skip_reasons[old_name]} if old_name in old.skip_reasons else {}
            results[file][name].append(FileResults(file, [name], bytes([outcome]), [seconds], reason))
    renamed = []
    for file, by_name in results.items():
        names = sorted(by_name)
        merged = [reduce(merge_results, by_name[name]) for name in names]
        outcomes = b"".join(result.outcomes for result in merged)
        reasons = {name: reason for result in merged for name, reason in result.skip_reasons.items()}
        renamed.append(FileResults(file, names, outcomes, [result.seconds[0] for result in merged], reasons))
    return renamed
