"""What a test has shown: the errors that its waiver is bound to, and the clean runs that end the waiver."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from hud.ci.models import Failure, conditions
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.verdict_types import Cause
from hud.triage.analysis.waiver_endings import CleanRuns, count_clean_runs
from hud.triage.analysis.waivers import matches_error, matches_platforms
from hud.triage.models import Waiver
from hud.triage.queries.rollups import daily_counts
from hud.triage.queries.waivers import lane_names

LOOK_BACK = timedelta(days=30)
MACHINE_CAUSES = (Cause.HOST, Cause.POOL, Cause.INFRA, Cause.ROAMING)


class ShownError(NamedTuple):
    """One failure of a test."""

    test: str
    signature: str
    at: datetime
    job: int
    lane: int
    gpu: str | None
    pull: int | None
    cause: str | None

    @property
    def is_the_tests_own(self) -> bool:
        """Whether it is a known flake, or happened on a branch and is not put down to the machine."""
        return self.cause == Cause.FLAKE or not (self.pull or self.cause in MACHINE_CAUSES)


def errors_shown(repository: Repository, test: str) -> list[ShownError]:
    """Return a test's failures in the 30 days up to its last, newest first.

    If some are its own, only those count: what a pull request broke must not become part of the waiver.
    """
    failures = _failures(repository, [test])
    candidates = [failure for failure in failures if failure.is_the_tests_own] or failures
    return [failure for failure in candidates if failure.at >= candidates[0].at - LOOK_BACK]


def clean_runs_of(repository: Repository, waivers: Iterable[Waiver]) -> dict[int, list[CleanRuns]]:
    """Return, by the id of each local waiver of a test, the clean runs on each GPU family that had its errors."""
    of_tests = [waiver for waiver in waivers if waiver.test and not waiver.issue]
    if not of_tests:
        return {}
    failures = group_by(_failures(repository, {waiver.test for waiver in of_tests}), lambda failure: failure.test)
    lanes = lane_names(repository)
    covered = {
        waiver: [
            failure
            for failure in failures.get(waiver.test, ())
            if matches_error(waiver.signatures, failure.signature, failure.test)
            and matches_platforms(waiver.platforms, lanes[failure.lane], failure.gpu)
        ]
        for waiver in of_tests
    }
    starts = {waiver: min(waiver.opened_at, shown[0].at) - LOOK_BACK for waiver, shown in covered.items() if shown}
    if not starts:
        return {}
    tests = {waiver.test for waiver in starts}
    counts = daily_counts(repository, tests, min(starts.values()).date(), timezone.now().date())
    clean_runs = {}
    for waiver, start in starts.items():
        recent = [failure for failure in covered[waiver] if failure.at >= start]
        runs = {
            gpu: {day: day_counts for day, day_counts in days.items() if day >= start.date()}
            for gpu, days in counts.get(waiver.test, {}).items()
        }
        clean_runs[waiver.pk] = count_clean_runs(_times_by_family(recent), runs)
    return clean_runs


def _times_by_family(failures: Sequence[ShownError]) -> dict[str | None, list[datetime]]:
    """Return the times of failures that are given newest first.

    A pull request counts once, since one that broke the test would make the flake look easy to catch.
    """
    newest = {(failure.gpu, f"#{failure.pull}" if failure.pull else failure.job): failure for failure in failures[::-1]}
    by_family = group_by(newest.values(), lambda failure: failure.gpu)
    return {gpu: [failure.at for failure in of_family] for gpu, of_family in by_family.items()}


def _failures(repository: Repository, tests: Iterable[str]) -> list[ShownError]:
    """Return the tests' failures, including those that passed on a retry. Each test's come newest first."""
    stored = Failure.objects.filter(conditions.of_named_commit("job__"), repository=repository)
    columns = ("test", "signature", "happened_at", "job_id", "job__lane_id", "job__gpu", "job__pull")
    return [
        ShownError._make(row)
        for batch in batches(tests)
        for row in stored.filter(test__in=batch).order_by("-happened_at").values_list(*columns, "judgement__cause")
    ]
