"""The state of a test on one GPU family, from its judged failures and its daily number of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from hud.core.analysis.formatting import count_text
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.stats import clean_runs_needed, wilson_interval
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause


class TestState(StrEnum):
    """How a test is doing on one GPU family."""

    BROKEN = "broken"
    FLAKY = "flaky"
    HOST_SPECIFIC = "host_specific"
    HEALTHY = "healthy"


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One judged failure of the test."""

    job_id: int
    at: datetime
    sha: str
    cause: str
    lane: int = 0
    pull: int | None = None
    digest: str = ""
    machine: str = ""
    failed_job: bool = False
    gpu_hours: float = 0
    """Its job's."""
    unfixed: bool = False
    """It is on the default branch, and its lane has not passed the test since."""
    author: str = ""
    """The author of its pull request."""

    @property
    def change(self) -> str:
        """The key by which flakes are counted: the author or the pull request, or else the job.

        A flake on one commit twice is two flakes; on one author's pull requests, it may be their own.
        """
        if self.author:
            return f"@{self.author}"
        return f"#{self.pull}" if self.pull else str(self.job_id)


@dataclass(frozen=True)
class FlakeTrend:
    """A flake's counts, and whether it has begun or stopped.

    Runs are counted by whole days, so a flake is never called stopped too soon.
    """

    flakes: int
    runs: int
    """The runs from the day it began to the day it was last seen."""
    clean_runs: int
    began: bool
    """So many runs were clean before the first flake that it was not there yet."""
    stopped_on: date | None

    @property
    def clean_runs_needed(self) -> int:
        """The number of clean runs after which it has stopped."""
        return clean_runs_needed(max(1, self.flakes - 1), self.runs)


def flake_trend(flakes: Sequence[datetime], runs: Mapping[date, int]) -> FlakeTrend:
    """Find whether a flake began and stopped, from the times of its failures and the number of runs on each day."""
    first = min(flakes).date()
    last = max(flakes).date()
    before = sum(count for day, count in runs.items() if day < first)
    during = max(len(flakes), sum(count for day, count in runs.items() if first <= day <= last))
    # The first flake only marks the start, so it says nothing about the rate.
    began = before >= clean_runs_needed(max(1, len(flakes) - 1), during)
    if not began:
        during += before
    clean = 0
    stopped_on = None
    needed = clean_runs_needed(max(1, len(flakes) - 1), during)
    for day in sorted(day for day in runs if day > last):
        clean += runs[day]
        if stopped_on is None and clean >= needed:
            stopped_on = day
    return FlakeTrend(len(flakes), during, clean, began, stopped_on)


@dataclass(frozen=True)
class StateAssessment:
    """A test's state, the sentence that explains it, and what its flakes cost."""

    state: TestState
    reason: str
    flakes: int = 0
    flake_rate: float | None = None
    """None where passes are not reported."""
    interval: tuple[float, float] | None = None
    gpu_hours: float = 0
    """The GPU-hours of the jobs that its flakes failed."""
    pulls: Sequence[int] = ()
    """The pull requests whose jobs its flakes failed."""
    began_at: datetime | None = None
    """The first flake, if the test is known to have been steady before."""
    last_flake_at: datetime | None = None
    stopped: bool = False
    host: str = ""


def assess_test_state(occurrences: Sequence[Occurrence], runs: Mapping[date, int]) -> StateAssessment:
    """Decide whether a test is broken, specific to a host, flaky or healthy, in that order.

    `runs` counts, by day, the runs that reports show, failed or not.
    """
    total = sum(runs.values())
    by_cause = group_by(occurrences, lambda item: item.cause)
    flakes = list({item.job_id: item for item in by_cause.get(Cause.FLAKE, ())}.values())
    other_failures = len({item.job_id for item in occurrences}) - len(flakes)
    comparable_runs = total - other_failures if total > len(flakes) + other_failures else 0
    trend = flake_trend([item.at for item in flakes], runs) if flakes else None
    is_flaky = len({item.change for item in flakes}) >= THRESHOLDS.flakes
    stopped = bool(is_flaky and trend and trend.stopped_on)
    host, on_host = _usual_host([*by_cause.get(Cause.HOST, ()), *by_cause.get(Cause.POOL, ())])
    commits = _broken_commits(occurrences)
    if commits:
        state = TestState.BROKEN
        reason = f"Failed the same way on the last {commits} tested trunk commits."
    elif host and on_host >= len(flakes):
        state = TestState.HOST_SPECIFIC
        reason = f"Failed {on_host} times on {host}; passes elsewhere."
    elif is_flaky and not stopped:
        state = TestState.FLAKY
        reason = (
            f"Flaked in {len(flakes)} of {comparable_runs:,} runs."
            if comparable_runs
            else f"Flaked {len(flakes)} times."
        )
        if other_failures:
            reason += f" Other failures: {other_failures:,}."
    elif stopped and trend:
        state = TestState.HEALTHY
        reason = f"Flaked {len(flakes)} times, then {count_text(trend.clean_runs, 'clean run')}."
    else:
        state = TestState.HEALTHY
        failed = len(flakes) + other_failures
        reason = f"Failed in {failed} of {count_text(max(total, failed), 'run')}."
    costly = [item for item in flakes if item.failed_job]
    return StateAssessment(
        state=state,
        reason=reason,
        flakes=len(flakes),
        flake_rate=len(flakes) / comparable_runs if comparable_runs else None,
        interval=wilson_interval(len(flakes), comparable_runs) if comparable_runs else None,
        gpu_hours=sum(sorted(item.gpu_hours for item in costly)),
        pulls=sorted({item.pull for item in costly if item.pull}),
        began_at=min(item.at for item in flakes) if is_flaky and trend and trend.began else None,
        last_flake_at=max((item.at for item in flakes), default=None),
        stopped=stopped,
        host=host if state == TestState.HOST_SPECIFIC else "",
    )


def _broken_commits(occurrences: Sequence[Occurrence]) -> int:
    """Return how many commits an ongoing regression has failed, or 0 if that is too few to call the test broken."""
    regressions = [item for item in occurrences if item.cause == Cause.REGRESSION and item.unfixed]
    streaks = group_by(regressions, lambda item: item.digest).values()
    commits = max((len({item.sha for item in streak}) for streak in streaks), default=0)
    return commits if commits >= THRESHOLDS.broken_commits else 0


def _usual_host(occurrences: Sequence[Occurrence]) -> tuple[str, int]:
    """Return the host with the most failures and their number, or `("", 0)` if no host has enough."""
    candidates = [
        (len(items), host)
        for host, items in group_by(occurrences, lambda item: item.machine).items()
        if len(items) >= THRESHOLDS.host_failures
        and len({item.author or item.sha for item in items}) >= THRESHOLDS.host_changes
    ]
    count, host = max(candidates, default=(0, ""))
    return host, count
