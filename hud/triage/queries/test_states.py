"""Each test's state on each GPU family, from judged failures and daily counts. No pack is read."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count

from hud.ci.models import Failure
from hud.ci.queries.windows import Window
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.triage.analysis.test_states import Occurrence, StateAssessment, TestState, assess_test_state
from hud.triage.analysis.verdict_types import Cause
from hud.triage.models.rollups import Counts
from hud.triage.queries.cached_lists import CachedListName, CachedRow, cached_rows
from hud.triage.queries.job_facts import gpu_hours
from hud.triage.queries.rollups import daily_counts
from ingest.records.ci import Origin

StateKey = tuple[str, str | None]
"""A test and a GPU family."""
STATE_ORDER = {state: rank for rank, state in enumerate(TestState)}


class DayCounts(NamedTuple):
    day: date
    runs: int
    failures: int
    flakes: int


@dataclass(frozen=True)
class TestSummary:
    """One test on one GPU family. Forks and `rerun_disabled_tests` jobs are left out."""

    test: str
    gpu: str | None
    assessment: StateAssessment
    """The state, its reason, the flake rate with its interval, and what the flakes cost."""
    first_day: date
    columns: Sequence[Sequence[int]]
    """The runs, the failures and the flakes of each day."""

    @property
    def days(self) -> list[DayCounts]:
        """Every UTC day of the window, oldest first, for a sparkline."""
        counts = enumerate(zip(*self.columns, strict=True))
        return [DayCounts(self.first_day + timedelta(days=offset), *own) for offset, own in counts]

    @property
    def state(self) -> TestState:
        return self.assessment.state

    @property
    def runs(self) -> int:
        return sum(self.columns[0])

    @property
    def failures(self) -> int:
        """The runs in which it failed, even if a retry passed."""
        return sum(self.columns[1])


class FailingTestEntry(NamedTuple):
    """Enough to filter and count thousands, of which only a page need be unpacked."""

    test: str
    gpu: str | None
    state: str
    stored: TestSummary | CachedRow

    @property
    def summary(self) -> TestSummary:
        return self.stored if isinstance(self.stored, TestSummary) else _from_row(*self.stored)


def failing_tests(
    repository: Repository, window: Window, *, gpu: str | None = None, state: str | None = None
) -> list[TestSummary]:
    """Every test that failed in the window, whatever its state. Broken ones come first, then the costliest."""
    return [item.summary for item in failing_test_entries(repository, window, gpu) if state in (None, item.state)]


def failing_test_entries(repository: Repository, window: Window, gpu: str | None) -> list[FailingTestEntry]:
    rows = cached_rows(repository, window, CachedListName.TESTS)
    if rows is None:
        return [
            FailingTestEntry(item.test, item.gpu, item.state, item)
            for item in compute_failing_tests(repository, window, gpu)
        ]
    return [FailingTestEntry(row[0], row[1], row[4], row) for row in rows if not gpu or row[1] == gpu]


def compute_failing_tests(repository: Repository, window: Window, gpu: str | None = None) -> list[TestSummary]:
    occurrences = read_occurrences(repository, window, gpu=gpu)
    return sorted(summarize_tests(repository, window, occurrences, occurrences), key=_rank)


def summary_row(item: TestSummary) -> CachedRow:
    return [item.test, item.gpu, item.first_day, item.columns, *vars(item.assessment).values()]


def _from_row(test: str, gpu: str | None, first_day: str, columns: list[list[int]], *assessed: Any) -> TestSummary:
    state, reason, flakes, rate, interval, hours, pulls, began_at, last_at, stopped, host = assessed
    began_at = began_at and datetime.fromisoformat(began_at)
    last_at = last_at and datetime.fromisoformat(last_at)
    measures = flakes, rate, interval and tuple(interval), hours, pulls
    found = StateAssessment(TestState(state), reason, *measures, began_at, last_at, stopped, host)
    return TestSummary(test, gpu, found, date.fromisoformat(first_day), columns)


def states_of_test(repository: Repository, test: str, window: Window) -> list[TestSummary]:
    """One for each GPU family on which it ran or failed."""
    occurrences = read_occurrences(repository, window, test=test)
    counts = daily_counts(repository, [test], window.since.date(), window.until.date()).get(test, {})
    keys = sorted({*occurrences, *((test, gpu) for gpu in counts)}, key=lambda key: key[1] or "")
    return [summarize_test(key, occurrences.get(key, ()), counts.get(key[1], {}), window) for key in keys]


def _rank(item: TestSummary) -> tuple[int, float, int, int, str, str]:
    cost = item.assessment
    return STATE_ORDER[item.state], -cost.gpu_hours, -len(cost.pulls), -item.failures, item.test, item.gpu or ""


def summarize_tests(
    repository: Repository,
    window: Window,
    keys: Collection[StateKey],
    occurrences: Mapping[StateKey, Sequence[Occurrence]],
) -> list[TestSummary]:
    counts = daily_counts(repository, {test for test, _ in keys}, window.since.date(), window.until.date())
    return [summarize_test(key, occurrences.get(key, ()), counts[key[0]].get(key[1], {}), window) for key in keys]


def summarize_test(
    key: StateKey, occurrences: Sequence[Occurrence], counts: Mapping[date, Counts], window: Window
) -> TestSummary:
    failed = Counter(day for day, _ in {(item.at.date(), item.job_id) for item in occurrences})
    flaked = Counter(item.at.date() for item in occurrences if item.cause == Cause.FLAKE)
    first = window.since.date()
    columns = runs, failures, flakes = [[0] * ((window.until.date() - first).days + 1) for _ in range(3)]
    ran = {}
    for day in counts.keys() | failed.keys():
        # A test that crashed, or whose lane has no reports, is in the log alone.
        (reported, of_them), logged, index = counts.get(day, (0, 0)), failed.get(day, 0), (day - first).days
        ran[day] = runs[index] = reported + max(0, logged - of_them)
        failures[index], flakes[index] = max(of_them, logged), flaked.get(day, 0)
    return TestSummary(*key, assess_test_state(occurrences, ran), first, columns)


def read_occurrences(
    repository: Repository, window: Window, *, gpu: str | None = None, test: str | None = None
) -> dict[StateKey, list[Occurrence]]:
    in_window = Failure.objects.filter(repository=repository, happened_at__range=window.times)
    failures = (
        in_window.filter(test__isnull=False, job__run__from_fork=False)
        .exclude(job__lane__mode="rerun_disabled_tests")
        .exclude(job__origin=Origin.OTHER)
        .filter(**{name: value for name, value in (("job__gpu", gpu), ("test", test)) if value})
    )
    shares = in_window.filter(recovered=False, **({"job__in": failures.values("job")} if test else {}))
    per_job = dict(shares.order_by().values_list("job_id").annotate(Count("id")))
    job = ("gpu", "sha", "lane_id", "pull", "origin", "branch", "failed", "duration_seconds", "gpu_count")
    rows = failures.order_by("happened_at", "job_id").values(
        *("test", "job_id", "happened_at", "digest", "recovered"),
        *(f"job__{name}" for name in job),
        *(f"judgement__{name}" for name in ("cause", "machine", "fixed_at")),
    )
    found: dict[StateKey, list[Occurrence]] = {}
    for row in rows if test else rows.iterator():
        hours = gpu_hours(row["job__duration_seconds"], row["job__gpu"], row["job__gpu_count"])
        on_default = row["job__origin"] == Origin.TRUNK and row["job__branch"] == repository.default_branch
        fixed_at = row["judgement__fixed_at"]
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
            gpu_hours=hours / per_job.get(row["job_id"], 1),
            unfixed=on_default and (fixed_at is None or fixed_at > window.until),
        )
        found.setdefault((row["test"], row["job__gpu"]), []).append(occurrence)
    return {key: _with_late_fixes(items) for key, items in found.items()}


def _with_late_fixes(occurrences: list[Occurrence]) -> list[Occurrence]:
    """The early failures of a long streak do not see its end; the later ones of their lane do."""
    regressions = [item for item in occurrences if item.cause == Cause.REGRESSION and not item.pull]
    fixed = group_by((item for item in regressions if not item.unfixed), lambda item: (item.lane, item.digest))
    return [
        replace(item, unfixed=False)
        if item.unfixed and (later := fixed.get((item.lane, item.digest))) and later[-1].at > item.at
        else item
        for item in occurrences
    ]
