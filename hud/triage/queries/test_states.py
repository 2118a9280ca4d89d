"""Each test's state on each GPU family, from its judged failures and its number of runs."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

import orjson
from django.db.models import Q

from hud.ci.models import PullRequest, conditions
from hud.ci.queries.gpu_hours import gpu_seconds
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.queries.batching import batches
from hud.owners.queries import owner_matcher
from hud.triage.analysis.facts import UNKNOWN_AUTHOR
from hud.triage.analysis.test_states import Occurrence, StateAssessment, TestState, assess_test_state
from hud.triage.analysis.verdict_types import Cause
from hud.triage.models.rollups import Counts
from hud.triage.queries.cached_figures import CachedFigure
from hud.triage.queries.cached_lists import CachedListName, CachedRow, cached_rows
from hud.triage.queries.rollups import DailyCounts, stored_tests
from hud.triage.queries.test_counts import counted_jobs, selected_counts
from hud.triage.queries.test_runs import ResultReader
from ingest.records.ci import Origin
from ingest.records.results import Outcome

StateKey = tuple[str, str | None]
"""A test and a GPU family."""
STATE_ORDER = {state: rank for rank, state in enumerate(TestState)}


class DayCounts(NamedTuple):
    """One test's runs, failures and flakes on one day."""

    day: date
    runs: int
    failures: int
    flakes: int


@dataclass(frozen=True)
class TestSummary:
    """One test's state and daily counts on one GPU family. Verification jobs are left out."""

    test: str
    gpu: str | None
    assessment: StateAssessment
    """The state, its reason, the flake rate with its interval, and what the flakes cost."""
    first_day: date
    columns: Sequence[Sequence[int]]
    """The runs, the failures and the flakes of each day."""

    @property
    def days(self) -> list[DayCounts]:
        """The counts of every UTC day of the window, oldest first, for a sparkline."""
        counts = enumerate(zip(*self.columns, strict=True))
        return [DayCounts(self.first_day + timedelta(days=offset), *day_counts) for offset, day_counts in counts]

    @property
    def state(self) -> TestState:
        """The test's state."""
        return self.assessment.state

    @property
    def has_flaked(self) -> bool:
        """Whether it flaked in the period."""
        return self.assessment.flakes > 0

    @property
    def has_stopped(self) -> bool:
        """Whether it has stopped flaking."""
        return self.assessment.stopped

    @property
    def runs(self) -> int:
        """The number of runs in the window."""
        runs, _, _ = self.columns
        return sum(runs)

    @property
    def failures(self) -> int:
        """The runs in which it failed, even if a retry passed."""
        _, failures, _ = self.columns
        return sum(failures)


class FailingTestEntry(NamedTuple):
    """A failing test, with enough to filter and count thousands. Only those on a page are unpacked."""

    test: str
    gpu: str | None
    state: str
    stored: TestSummary | CachedRow

    @property
    def has_flaked(self) -> bool:
        """Whether it flaked in the period."""
        stored = self.stored
        return stored.has_flaked if isinstance(stored, TestSummary) else bool(stored["has_flaked"])

    @property
    def has_stopped(self) -> bool:
        """Whether it has stopped flaking."""
        stored = self.stored
        return stored.has_stopped if isinstance(stored, TestSummary) else bool(stored["has_stopped"])

    @property
    def summary(self) -> TestSummary:
        """The whole summary, unpacked if it came from the cache."""
        return self.stored if isinstance(self.stored, TestSummary) else _from_row(self.stored)


def failing_tests(selection: Selection, *, state: str | None = None) -> list[TestSummary]:
    """Return every test that failed in the window, whatever its state: broken ones first, then the costliest."""
    return [item.summary for item in failing_test_entries(selection) if state in (None, item.state)]


def failing_test_entries(selection: Selection) -> list[FailingTestEntry]:
    """Return an entry for each test that failed in the period, from the cache if it can.

    Of the filters only the GPU family and the owner apply, since a state is of all of a family's lanes and branches.
    """
    if selection.owner:
        is_owned = owner_matcher(selection.repository, selection.owner)
        return [item for item in failing_test_entries(replace(selection, owner="")) if is_owned([item.test])]
    selection = replace(selection.unfiltered, gpu=selection.gpu)
    rows = cached_rows(selection, CachedListName.TESTS)
    if rows is None:
        return [FailingTestEntry(item.test, item.gpu, item.state, item) for item in compute_failing_tests(selection)]
    return [
        FailingTestEntry(row["test"], row["gpu"], row["state"], row)
        for row in rows
        if not selection.gpu or row["gpu"] == selection.gpu
    ]


def _flaky_tests(selection: Selection) -> set[str]:
    """Return the ids of the tests that were flaky in the period."""
    return {entry.test for entry in failing_test_entries(selection) if entry.state == TestState.FLAKY}


FLAKY_TESTS = CachedFigure("flaky tests", _flaky_tests)


def compute_failing_tests(selection: Selection) -> list[TestSummary]:
    """Compute the summaries of the tests that failed in the window, without the cache."""
    occurrences = read_occurrences(selection)
    return sorted(summarize_tests(selection, occurrences, occurrences), key=_rank)


def flake_gpu_hours(selection: Selection, tests: Collection[TestSummary]) -> float:
    """Return the GPU-hours of the jobs that these tests' flakes failed. A job that several failed counts once."""
    keys = {(item.test, item.gpu) for item in tests}
    flakes = selection.failures().filter(
        conditions.evidence("job__"), judgement__cause=Cause.FLAKE, recovered=False, job__failed=True
    )
    # The same period again, so that the database can start from its few failed jobs.
    flakes = flakes.filter(job__repository=selection.repository, **selection.during("job__created_at"))
    rows = flakes.order_by().values_list("test", "job__gpu", "job_id", gpu_seconds("job__")) if keys else ()
    seconds: dict[int, int] = {job_id: held or 0 for test, gpu, job_id, held in rows if (test, gpu) in keys}
    return sum(seconds.values()) / 3600


def summary_row(item: TestSummary) -> CachedRow:
    """Return a summary as a row for the cache. Its details are JSON text, which is parsed only if they are shown."""
    fields = {name: getattr(item, name) for name in ("test", "gpu", "state", "has_flaked", "has_stopped")}
    details = item.first_day, item.columns, vars(item.assessment)
    return fields | {"details": orjson.dumps(details, default=list).decode()}


def _from_row(row: CachedRow) -> TestSummary:
    """Rebuild a summary from its row in the cache."""
    first_day, columns, fields = orjson.loads(row["details"])
    fields["state"] = TestState(fields["state"])
    if fields["interval"]:
        fields["interval"] = tuple(fields["interval"])
    for name in ("began_at", "last_flake_at"):
        if fields[name]:
            fields[name] = datetime.fromisoformat(fields[name])
    return TestSummary(row["test"], row["gpu"], StateAssessment(**fields), date.fromisoformat(first_day), columns)


def states_of_test(selection: Selection, test: str) -> list[TestSummary]:
    """Return a test's summary for each GPU family on which it ran or failed, within the selection's other filters."""
    selection = replace(selection, gpu="")
    occurrences = read_occurrences(selection, test=test)
    counts = _reported_counts(selection, [test], occurrences)[test]
    gpus = sorted({*counts, *(gpu for _, gpu in occurrences)}, key=lambda gpu: gpu or "")
    return [
        summarize_test((test, gpu), occurrences.get((test, gpu), ()), counts.get(gpu, {}), selection) for gpu in gpus
    ]


def _reported_counts(
    selection: Selection, tests: Collection[str], occurrences: Mapping[StateKey, Sequence[Occurrence]]
) -> dict[str, DailyCounts]:
    """Return the tests' counts from reports, in which a pass is a failure if the job's log shows that it failed.

    Otherwise that job would be two runs. Packs are read only for days on which logs show more failures than reports.
    """
    counts = selected_counts(selection, tests)
    unreported: dict[tuple[str, int], tuple[str | None, date]] = {}
    for (test, gpu), failures in occurrences.items():
        for day, of_day in group_by(failures, lambda item: item.at.date()).items():
            job_ids = {item.job_id for item in of_day}
            runs, failed = counts[test].get(gpu, {}).get(day, (0, 0))
            if len(job_ids) > failed and runs > failed:
                unreported |= {(test, job_id): (gpu, day) for job_id in job_ids}
    if not unreported:
        return counts
    stored = stored_tests(selection.repository, {test for test, _ in unreported})
    for job_ids_batch in batches({job_id for _, job_id in unreported}):
        of_jobs = counted_jobs(selection, "report__job__", among=job_ids_batch) & Q(report__job__in=job_ids_batch)
        for test, result in ResultReader(selection.repository, selection.since, selection.last, of_jobs).results(
            stored
        ):
            if result.outcome == Outcome.PASSED and (test, result.job_id) in unreported:
                gpu, day = unreported[test, result.job_id]
                runs, failed = counts[test][gpu][day]
                counts[test][gpu][day] = runs, failed + 1
    return counts


def _rank(item: TestSummary) -> tuple[int, float, int, int, str, str]:
    """Sort by state, then by the GPU-hours, pull requests and runs that the test failed."""
    cost = item.assessment
    return STATE_ORDER[item.state], -cost.gpu_hours, -len(cost.pulls), -item.failures, item.test, item.gpu or ""


def summarize_tests(
    selection: Selection, keys: Collection[StateKey], occurrences: Mapping[StateKey, Sequence[Occurrence]]
) -> list[TestSummary]:
    """Read the daily counts of each test and GPU family in `keys`, and summarize them with their failures."""
    counts = _reported_counts(selection, {test for test, _ in keys}, occurrences)
    return [
        summarize_test((test, gpu), occurrences.get((test, gpu), ()), counts[test].get(gpu, {}), selection)
        for test, gpu in keys
    ]


def summarize_test(
    key: StateKey, occurrences: Sequence[Occurrence], counts: Mapping[date, Counts], selection: Selection
) -> TestSummary:
    """Combine one test's failures with the daily counts from its reports, and assess its state."""
    failed = Counter(day for day, _ in {(item.at.date(), item.job_id) for item in occurrences})
    flaked = Counter(item.at.date() for item in occurrences if item.cause == Cause.FLAKE)
    first = selection.since.date()
    day_count = (selection.last.date() - first).days + 1
    runs = [0] * day_count
    failures = [0] * day_count
    flakes = [0] * day_count
    ran = {}
    for day in counts.keys() | failed.keys():
        index = (day - first).days
        reported_runs, reported_failures = counts.get(day, (0, 0))
        # A test that crashed, or whose lane has no reports, is in the log alone.
        only_logged = max(0, failed.get(day, 0) - reported_failures)
        ran[day] = reported_runs + only_logged
        runs[index] = ran[day]
        failures[index] = reported_failures + only_logged
        flakes[index] = flaked.get(day, 0)
    return TestSummary(*key, assess_test_state(occurrences, ran), first, [runs, failures, flakes])


def read_occurrences(selection: Selection, *, test: str | None = None) -> dict[StateKey, list[Occurrence]]:
    """Return the judged test failures in the window, oldest first, by test and GPU family."""
    repository = selection.repository
    failures = selection.failures().filter(conditions.evidence("job__"), test__isnull=False)
    if test:
        failures = failures.filter(test=test)
    pulls = PullRequest.objects.filter(repository=repository, number__in=failures.values("job__pull"))
    authors: dict[int | None, str] = dict(pulls.values_list("number", "author"))
    job_fields = ("gpu", "sha", "lane_id", "pull", "origin", "branch", "failed")
    rows = failures.order_by("happened_at", "job_id").values(
        *("test", "job_id", "happened_at", "digest", "recovered", "job__run__from_fork"),
        *(f"job__{name}" for name in job_fields),
        *(f"judgement__{name}" for name in ("cause", "machine", "fixed_at")),
        gpu_seconds=gpu_seconds("job__"),
    )
    by_test: dict[StateKey, list[Occurrence]] = {}
    for row in rows if test else rows.iterator():
        on_trunk = row["job__origin"] == Origin.TRUNK
        on_default = on_trunk and row["job__branch"] == repository.default_branch
        fixed_at = row["judgement__fixed_at"]
        author = authors.get(row["job__pull"]) or (UNKNOWN_AUTHOR if row["job__run__from_fork"] else "")
        occurrence = Occurrence(
            job_id=row["job_id"],
            at=row["happened_at"],
            sha=row["job__sha"],
            cause=row["judgement__cause"] or Cause.UNEXPLAINED,
            lane=row["job__lane_id"],
            pull=row["job__pull"],
            digest=row["digest"],
            machine=row["judgement__machine"] or "",
            failed_job=row["job__failed"] and not row["recovered"],
            gpu_hours=(row["gpu_seconds"] or 0) / 3600,
            unfixed=on_default and (fixed_at is None or fixed_at > selection.last),
            author="" if on_trunk else author,
        )
        by_test.setdefault((row["test"], row["job__gpu"]), []).append(occurrence)
    return {key: _with_late_fixes(items) for key, items in by_test.items()}


def _with_late_fixes(occurrences: list[Occurrence]) -> list[Occurrence]:
    """Mark a long streak's early failures as fixed when a later one in their lane is. They cannot see its end."""
    regressions = [item for item in occurrences if item.cause == Cause.REGRESSION and not item.pull]
    fixed = group_by((item for item in regressions if not item.unfixed), lambda item: (item.lane, item.digest))
    updated = []
    for item in occurrences:
        later = fixed.get((item.lane, item.digest)) if item.unfixed else None
        updated.append(replace(item, unfixed=False) if later and later[-1].at > item.at else item)
    return updated
