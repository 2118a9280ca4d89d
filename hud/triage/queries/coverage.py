"""Coverage that was lost: tests that issues disable, and tests that stopped running without one."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from django.db.models import Q, QuerySet

from hud.ci.models import Failure, Job, Test
from hud.ci.queries.windows import Window
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.coverage import SILENT_DAYS, Recovery, assess_recovery, find_stopped_tests
from hud.triage.analysis.waivers import matches_platforms
from hud.triage.models import FileDay, Waiver
from hud.triage.queries.cached_lists import CachedListName, CachedRow, cached_rows
from hud.triage.queries.rollups import id_lists
from hud.triage.queries.test_runs import ResultReader
from hud.triage.queries.waivers import lane_names, open_waivers
from ingest.records.results import Outcome, join_test_id

VERIFYING = Q(report__job__lane__mode="rerun_disabled_tests", report__run__from_fork=False)


@dataclass(frozen=True)
class DisabledTest:
    waiver: Waiver
    tests: Sequence[str]
    """The ids that the issue's name fits. Empty if no report has named it."""
    gpus: Sequence[str]
    """The families that it is disabled on."""
    recovery: Recovery


@dataclass(frozen=True)
class StoppedFile:
    path: str
    gpu: str
    count: int
    whole: bool
    last_day: date
    examples: Sequence[str]


def disabled_tests(repository: Repository, window: Window) -> list[DisabledTest]:
    """Those that can be enabled again come first, then the oldest."""
    rows = cached_rows(repository, window, CachedListName.DISABLED)
    if rows is not None:
        waivers = {waiver.pk: waiver for waiver in _disabling(repository)}
        # An issue that was opened since has no row.
        if waivers.keys() <= {row[0] for row in rows}:
            current = (row for row in rows if row[0] in waivers)
            return [DisabledTest(waivers[key], tests, gpus, Recovery(*rest)) for key, tests, gpus, *rest in current]
    return compute_disabled_tests(repository, window)


def _disabling(repository: Repository) -> QuerySet[Waiver]:
    return open_waivers(repository).filter(disables=True).exclude(test="")


def disabled_test_row(item: DisabledTest) -> CachedRow:
    return [item.waiver.pk, item.tests, item.gpus, item.recovery.passes, item.recovery.reason]


def compute_disabled_tests(repository: Repository, window: Window) -> list[DisabledTest]:
    waivers = list(_disabling(repository))
    if not waivers:
        return []
    stored = _tests_named(repository, {waiver.test for waiver in waivers})
    every = {test: ids for tests in stored.values() for test, ids in tests.items()}
    jobs = Job.objects.filter(repository=repository, created_at__range=window.times)
    lanes = lane_names(repository)
    ran_on = set(jobs.exclude(gpu=None).values_list("lane_id", "gpu").distinct())
    verifiers = jobs.filter(lane__mode="rerun_disabled_tests").values_list("id", "created_at", "gpu")
    verified = {key: (at, gpu or "") for key, at, gpu in verifiers}
    results = group_by(ResultReader(repository, *window.times, VERIFYING).results(every), lambda pair: pair[0])
    failed_on = _families_failed_on(repository, every)
    families = {
        platforms: sorted({gpu for lane, gpu in ran_on if gpu and matches_platforms(platforms, lanes[lane], gpu)})
        for platforms in {tuple(waiver.platforms) for waiver in waivers}
    }
    found = []
    for waiver in waivers:
        tests, gpus = sorted(stored.get(waiver.test, ())), families[tuple(waiver.platforms)]
        runs = sorted(
            (*verified[result.job_id], result.outcome == Outcome.PASSED)
            for test in tests
            for _, result in results.get(test, ())
            if result.outcome >= Outcome.PASSED
        )
        failing = {gpu for test in tests for gpu in failed_on.get(test, ())}
        found.append(DisabledTest(waiver, tests, gpus, assess_recovery([run[1:] for run in runs], failing, gpus)))
    return sorted(found, key=lambda item: (not item.recovery.passes, item.waiver.opened_at))


def _tests_named(repository: Repository, names: Collection[str]) -> dict[str, dict[str, tuple[int, int]]]:
    found: dict[str, dict[str, tuple[int, int]]] = {}
    for batch in batches(names):
        tests = Test.objects.filter(file__repository=repository, name__in=batch)
        for key, file, path, name in tests.values_list("id", "file_id", "file__path", "name"):
            found.setdefault(name, {})[join_test_id(path, name)] = file, key
    return found


def _families_failed_on(repository: Repository, tests: Collection[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for batch in batches(tests):
        failures = Failure.objects.filter(repository=repository, test__in=batch, job__run__from_fork=False)
        for test, gpu in failures.order_by().values_list("test", "job__gpu").distinct():
            found.setdefault(test or "", set()).add(gpu or "")
    return found


def disabled_counts_by_gpu(disabled: Sequence[DisabledTest]) -> list[tuple[str, int]]:
    return sorted(Counter(gpu for item in disabled for gpu in item.gpus).items())


def stopped_files(repository: Repository, window: Window, gpu: str = "") -> list[StoppedFile]:
    rows = cached_rows(repository, window, CachedListName.STOPPED)
    if rows is None:
        return compute_stopped_files(repository, window, gpu)
    found = (replace(StoppedFile(*row), last_day=date.fromisoformat(row[4])) for row in rows)
    return [item for item in found if gpu in ("", item.gpu)]


def compute_stopped_files(repository: Repository, window: Window, gpu: str = "") -> list[StoppedFile]:
    rows = FileDay.objects.filter(repository=repository, day__range=(window.days[0], window.days[-1]), test_count__gt=0)
    listed = list((rows.filter(gpu=gpu) if gpu else rows).values_list("gpu", "file_id", "day", "ids_digest", "id"))
    active = {family: sorted({row[2] for row in own}) for family, own in group_by(listed, lambda row: row[0]).items()}
    # Nearly every file ran the same tests on every day, the newest included, and needs no unpacking.
    changed = {
        (family, file): own
        for (family, file), own in group_by(listed, lambda row: row[:2]).items()
        if len({row[3] for row in own}) > 1 or max(row[2] for row in own) not in active[family][-2:]
    }
    samples = {row[3]: row[4] for own in changed.values() for row in own}
    lists = id_lists(samples.values())
    stopped = {}
    for (family, file), own in changed.items():
        ids = {digest: set(lists.get(samples[digest], ())) for digest in {row[3] for row in own}}
        lately = set[int]().union(*(ids[row[3]] for row in own if row[2] in active[family][-SILENT_DAYS:]))
        missing = {digest: tests - lately for digest, tests in ids.items()}
        last_days = find_stopped_tests({row[2]: missing[row[3]] for row in own}, active[family])
        if last_days:
            stopped[family, file] = last_days
    disabled = set(open_waivers(repository).filter(disables=True).values_list("test", flat=True))
    names = {
        key: (path, name)
        for batch in batches({test for last_days in stopped.values() for test in last_days})
        for key, path, name in Test.objects.filter(id__in=batch).values_list("id", "file__path", "name")
    }
    found = []
    for (family, file), last_days in stopped.items():
        silent = sorted(names[key] for key in last_days if names[key][1] not in disabled)
        if silent:
            last_day = max(last_days.values())
            examples = [join_test_id(*parts) for parts in silent[:3]]
            whole = max(row[2] for row in changed[family, file]) == last_day
            found.append(StoppedFile(silent[0][0], family, len(silent), whole, last_day, examples))
    return sorted(found, key=lambda item: (-item.count, item.path, item.gpu))
