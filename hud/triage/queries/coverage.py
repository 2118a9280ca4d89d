"""Coverage that was lost: tests that issues disable, and tests that stopped running without one."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from django.db.models import Q, QuerySet

from hud.ci.models import Failure, Test, conditions
from hud.ci.queries.selections import DAY, Selection
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.owners.queries import files_owned_by, owner_matcher
from hud.triage.analysis.coverage import SILENT_DAYS, Recovery, assess_recovery, find_stopped_tests
from hud.triage.analysis.waivers import matches_platforms
from hud.triage.models import FileDay, Waiver
from hud.triage.queries.cached_lists import CachedListName, CachedRow, cached_rows
from hud.triage.queries.rollups import id_lists
from hud.triage.queries.test_runs import PackedResult, ResultReader
from hud.triage.queries.waivers import lane_names, open_waivers
from ingest.parsers.conventions import load_conventions
from ingest.records.results import Outcome, join_test_id

VERIFYING = conditions.not_from_fork("report__") & Q(
    report__job__lane__mode__in=load_conventions().jobs.verification_modes
)
"""The packs of verifications under the built-in conventions. The operator's are applied in `compute_disabled_tests`."""
MAX_EXAMPLES = 3
VERIFICATION_DAYS = 30
"""Long enough for three weekly verifications, and one of the lengths that are cached."""


@dataclass(frozen=True)
class DisabledTest:
    """A test that an issue disables, and whether it passes again."""

    waiver: Waiver
    tests: Sequence[str]
    """The ids that the issue's name fits. Empty if no report has named it."""
    gpus: Sequence[str]
    """The families that it is disabled on."""
    recovery: Recovery


@dataclass(frozen=True)
class StoppedFile:
    """The `count` tests of one file that stopped running on one GPU family. `whole` means that all of them did."""

    path: str
    gpu: str
    count: int
    whole: bool
    last_day: date
    examples: Sequence[str]


def disabled_tests(selection: Selection) -> list[DisabledTest]:
    """Return the disabled tests: first those that can be enabled again, then the oldest.

    Only the selection's end and owner apply. The advice always rests on the `VERIFICATION_DAYS` before it.
    """
    if selection.owner:
        is_owned = owner_matcher(selection.repository, selection.owner)
        return [item for item in disabled_tests(replace(selection, owner="")) if is_owned(item.tests)]
    selection = replace(selection.unfiltered, since=selection.since + (selection.days - VERIFICATION_DAYS) * DAY)
    rows = cached_rows(selection, CachedListName.DISABLED)
    if rows is not None:
        waivers = {waiver.pk: waiver for waiver in _disabling(selection.repository)}
        # An issue that was opened since has no row.
        if waivers.keys() <= {row["waiver_id"] for row in rows}:
            return [
                DisabledTest(waivers[row["waiver_id"]], row["tests"], row["gpus"], Recovery(**row["recovery"]))
                for row in rows
                if row["waiver_id"] in waivers
            ]
    return compute_disabled_tests(selection)


def _disabling(repository: Repository) -> QuerySet[Waiver]:
    """Return the open waivers that disable a test."""
    return open_waivers(repository).filter(disables=True).exclude(test="")


def disabled_test_row(item: DisabledTest) -> CachedRow:
    """Return a disabled test as a row for the cache."""
    return {"waiver_id": item.waiver.pk, "tests": item.tests, "gpus": item.gpus, "recovery": vars(item.recovery)}


def compute_disabled_tests(selection: Selection) -> list[DisabledTest]:
    """Compute the list that `disabled_tests` returns, without the cache."""
    repository = selection.repository
    waivers = list(_disabling(repository))
    if not waivers:
        return []
    stored = _tests_named(repository, {waiver.test for waiver in waivers})
    all_tests = {test: ids for tests in stored.values() for test, ids in tests.items()}
    jobs = selection.unfiltered.jobs()
    lanes = lane_names(repository)
    ran_on = set(jobs.exclude(gpu=None).values_list("lane_id", "gpu").distinct())
    verifiers = jobs.verifications().values_list("id", "created_at", "gpu")
    verified = {job_id: (at, gpu or "") for job_id, at, gpu in verifiers}
    verifying = conditions.verifications("report__job__") & conditions.not_from_fork("report__")
    results: dict[str, list[PackedResult]] = {}
    for test, result in ResultReader(repository, selection.since, selection.last, verifying).results(all_tests):
        results.setdefault(test, []).append(result)
    failed_on = _families_failed_on(repository, all_tests)
    families = {
        platforms: sorted({gpu for lane, gpu in ran_on if gpu and matches_platforms(platforms, lanes[lane], gpu)})
        for platforms in {tuple(waiver.platforms) for waiver in waivers}
    }
    disabled = []
    for waiver in waivers:
        tests = sorted(stored.get(waiver.test, ()))
        gpus = families[tuple(waiver.platforms)]
        runs = sorted(
            (*verified[result.job_id], result.outcome == Outcome.PASSED)
            for test in tests
            for result in results.get(test, ())
            if result.outcome >= Outcome.PASSED
        )
        failing = {gpu for test in tests for gpu in failed_on.get(test, ())}
        recovery = assess_recovery([(gpu, passed) for _, gpu, passed in runs], failing, gpus)
        disabled.append(DisabledTest(waiver, tests, gpus, recovery))
    return sorted(disabled, key=lambda item: (not item.recovery.passes, item.waiver.opened_at))


def _tests_named(repository: Repository, names: Collection[str]) -> dict[str, dict[str, tuple[int, int]]]:
    """Return, for each `Class::test` name, the stored tests that have it, each with its file's id and its own."""
    by_name: dict[str, dict[str, tuple[int, int]]] = {}
    for batch in batches(names):
        tests = Test.objects.filter(file__repository=repository, name__in=batch)
        for test_id, file, path, name in tests.values_list("id", "file_id", "file__path", "name"):
            by_name.setdefault(name, {})[join_test_id(path, name)] = file, test_id
    return by_name


def _families_failed_on(repository: Repository, tests: Collection[str]) -> dict[str, set[str]]:
    """Return the GPU families on which each test has ever failed, outside forks."""
    families: dict[str, set[str]] = {}
    for batch in batches(tests):
        failures = Failure.objects.filter(repository=repository, test__in=batch, job__run__from_fork=False)
        for test, gpu in failures.order_by().values_list("test", "job__gpu").distinct():
            families.setdefault(test or "", set()).add(gpu or "")
    return families


def disabled_counts_by_gpu(disabled: Sequence[DisabledTest]) -> list[tuple[str, int]]:
    """Return each GPU family with the number of tests that are disabled on it."""
    return sorted(Counter(gpu for item in disabled for gpu in item.gpus).items())


def stopped_files(selection: Selection) -> list[StoppedFile]:
    """Return the files with tests that stopped running, those with the most first."""
    if selection.owner:
        owned = files_owned_by(selection.repository, selection.owner)
        return [file for file in stopped_files(replace(selection, owner="")) if file.path in owned]
    rows = cached_rows(selection, CachedListName.STOPPED)
    if rows is None:
        return compute_stopped_files(selection)
    for row in rows:
        row["last_day"] = date.fromisoformat(row["last_day"])
    files = (StoppedFile(**row) for row in rows)
    return [file for file in files if selection.gpu in ("", file.gpu)]


def compute_stopped_files(selection: Selection) -> list[StoppedFile]:
    """Compute the list that `stopped_files` returns, without the cache. Disabled tests are left out."""
    file_days = FileDay.objects.filter(
        repository=selection.repository, day__range=(selection.dates[0], selection.dates[-1]), test_count__gt=0
    )
    if selection.gpu:
        file_days = file_days.filter(gpu=selection.gpu)
    rows: list[Any] = list(file_days.values_list("gpu", "file_id", "day", "ids_digest", "id", named=True))
    by_file = group_by(rows, lambda row: (row.gpu, row.file_id))
    active_days = {
        family: sorted({row.day for row in group}) for family, group in group_by(rows, lambda row: row.gpu).items()
    }
    stopped = _find_stopped(by_file, active_days)
    disabled = set(open_waivers(selection.repository).filter(disables=True).values_list("test", flat=True))
    paths = {}
    names = {}
    for batch in batches({test_id for last_days in stopped.values() for test_id in last_days}):
        for test_id, path, name in Test.objects.filter(id__in=batch).values_list("id", "file__path", "name"):
            paths[test_id] = path
            names[test_id] = name
    files = []
    for (family, file_id), last_days in stopped.items():
        silent = sorted((paths[test_id], names[test_id]) for test_id in last_days if names[test_id] not in disabled)
        if silent:
            path, _ = silent[0]
            last_day = max(last_days.values())
            examples = [join_test_id(*parts) for parts in silent[:MAX_EXAMPLES]]
            whole = max(row.day for row in by_file[family, file_id]) == last_day
            files.append(StoppedFile(path, family, len(silent), whole, last_day, examples))
    return sorted(files, key=lambda file: (-file.count, file.path, file.gpu))


def _find_stopped(
    by_file: dict[tuple[str, int], list[Any]], active_days: dict[str, list[date]]
) -> dict[tuple[str, int], dict[int, date]]:
    """Return, by GPU family and file id, the last day of each test id that stopped, from named `FileDay` rows."""
    # Nearly every file ran the same tests on every day, the newest included, and needs no unpacking.
    changed = {
        (family, file_id): rows
        for (family, file_id), rows in by_file.items()
        if len({row.ids_digest for row in rows}) > 1 or max(row.day for row in rows) not in active_days[family][-2:]
    }
    samples = {row.ids_digest: row.id for rows in changed.values() for row in rows}
    lists = id_lists(samples.values())
    stopped = {}
    for (family, file_id), rows in changed.items():
        ids = {digest: set(lists.get(samples[digest], ())) for digest in {row.ids_digest for row in rows}}
        recent_days = active_days[family][-SILENT_DAYS:]
        ran_recently = set[int]().union(*(ids[row.ids_digest] for row in rows if row.day in recent_days))
        missing = {digest: tests - ran_recently for digest, tests in ids.items()}
        last_days = find_stopped_tests({row.day: missing[row.ids_digest] for row in rows}, active_days[family])
        if last_days:
            stopped[family, file_id] = last_days
    return stopped
