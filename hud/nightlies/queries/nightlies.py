"""Scheduled workflows, by night and variant."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from hud.ci.models import Job, Lane, Run
from hud.ci.models.jobs import FAILED_CONCLUSIONS, job_state
from hud.ci.queries.filters import Filters
from hud.ci.queries.windows import Window
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.nightlies.analysis import Schedule, infer_schedule
from hud.triage.analysis.facts import DAY
from hud.triage.queries.grid import RANK, RERUN_PASSED, mark_of

SCHEDULED = "schedule"
LOOK_BACK = timedelta(days=21)
"""Before the first night shown, to learn the schedule and to find the last good night."""
MAX_NIGHTS = 90
MAX_EXPANDED = 12
FAILED_MARKS = frozenset({*Verdict, "failed"})
PASSED_MARKS = frozenset({"passed", RERUN_PASSED})
JOB_COLUMNS = ("run_id", "lane_id", "name", "id", "status", "conclusion", "failed", "judgement__verdict")


class NightResult(NamedTuple):
    """Of a whole run, or of one variant in it, with its worst job."""

    night: date
    mark: str
    run: int
    job: int | None = None

    @property
    def failed(self) -> bool:
        return self.mark in FAILED_MARKS

    @property
    def passed(self) -> bool:
        return self.mark in PASSED_MARKS


class NightCell(NamedTuple):
    night: date
    result: NightResult | None
    """Of the night's last run."""
    runs: int
    failed_runs: int
    missed: bool
    """The workflow was due, and has no run."""


@dataclass
class NightlyVariant:
    lane: Lane
    results: list[NightResult]
    """In order."""

    @property
    def is_failing(self) -> bool:
        return next((result.failed for result in reversed(self.results) if result.failed or result.passed), False)


@dataclass
class Nightly:
    name: str
    schedule: Schedule
    runs: list[NightResult]
    missed: set[date]
    variants: list[NightlyVariant] = field(default_factory=list)

    @property
    def is_frequent(self) -> bool:
        return self.schedule.usual is None

    @property
    def is_overdue(self) -> bool:
        return bool(self.missed) and max(self.missed) > self.schedule.nights[-1]

    @property
    def last_run_failed(self) -> bool:
        return next((result.failed for result in reversed(self.runs) if result.failed or result.passed), False)

    def cells(self, results: Sequence[NightResult], nights: Sequence[date]) -> list[NightCell]:
        by_night = group_by(results, lambda result: result.night)

        def cell(night: date, own: Sequence[NightResult]) -> NightCell:
            last = next((result for result in reversed(own) if result.mark != "skipped"), own[-1] if own else None)
            return NightCell(night, last, len(own), sum(result.failed for result in own), night in self.missed)

        return [cell(night, by_night.get(night, ())) for night in nights]


def nights_window(repository: Repository, filters: Filters) -> Window:
    """It goes on past the newest job, since the nights that did not run have none."""
    length = timedelta(days=min(filters.days, MAX_NIGHTS))
    until = filters.until
    if not filters.pinned and repository.polled_at:
        until = max(until, min(repository.polled_at, until + length / 2))
    first = (until - length + DAY).replace(hour=0, minute=0, second=0, microsecond=0)
    return Window(first, until)


def nightly_workflows(repository: Repository, window: Window, opened: Collection[str] = ()) -> list[Nightly]:
    """The workflows named in `opened` with their variants; or all, with the variants of those that run once a day."""
    runs = Run.objects.filter(
        repository=repository, event=SCHEDULED, created_at__range=(window.since - LOOK_BACK, window.until)
    )
    columns = ("workflow_key", "workflow", "id", "created_at", "status", "conclusion")
    known_until = min(window.until, repository.polled_at or window.until)
    found = []
    for key, rows in group_by(runs.order_by("created_at", "id").values_list(*columns), lambda row: row[0]).items():
        name = repository.workflow_names.get(str(key), rows[-1][1])
        if not opened or name in opened:
            found.append(_nightly(name, [row[2:] for row in rows], known_until))
    found.sort(key=lambda item: (item.is_frequent, not (item.is_overdue or item.last_run_failed), item.name.lower()))
    once_a_day = [item for item in found if not item.is_frequent]
    _add_variants((found if opened or not once_a_day else once_a_day)[:MAX_EXPANDED], window.since.date())
    return found


def _nightly(name: str, runs: Sequence[tuple[int, datetime, str, str | None]], known_until: datetime) -> Nightly:
    schedule = infer_schedule([run[1] for run in runs])
    results = []
    for key, created_at, status, conclusion in runs:
        mark = mark_of(job_state(status, conclusion, conclusion in FAILED_CONCLUSIONS), "failed")
        results.append(NightResult(schedule.night_of(created_at), mark, key))
    return Nightly(name, schedule, results, schedule.missed(known_until))


def _add_variants(workflows: Sequence[Nightly], first_night: date) -> None:
    nights = {run.run: run.night for workflow in workflows for run in workflow.runs}
    results = _results({key: night for key, night in nights.items() if night >= first_night})
    # A lane that is only ever skipped is the workflow's job for another trigger.
    results = {key: own for key, own in results.items() if any(result.mark != "skipped" for result in own)}
    failing_at_first = [
        key for key, own in results.items() if next((item.failed for item in own if item.failed or item.passed), False)
    ]
    earlier = _results({key: night for key, night in nights.items() if night < first_night}, failing_at_first)
    owners = {run.run: workflow for workflow in workflows for run in workflow.runs}
    for lane in sorted(Lane.objects.filter(pk__in=results), key=lambda lane: lane.label):
        owners[results[lane.pk][0].run].variants.append(
            NightlyVariant(lane, [*earlier.get(lane.pk, ()), *results[lane.pk]])
        )
    # GitHub calls a run cancelled when one of its jobs ran out of time.
    failed = {result.run for own in results.values() for result in own if result.failed}
    for workflow in workflows:
        workflow.runs = [run._replace(mark="failed") if run.run in failed else run for run in workflow.runs]


def _results(nights: Mapping[int, date], lanes: Collection[int] | None = None) -> dict[int, list[NightResult]]:
    """By lane, in the order of `nights`, which is by run."""
    jobs = Job.objects.filter(run_id__in=nights).order_by("attempt", "id")
    newest: dict[tuple[int, int, str], NightResult] = {}
    chosen = jobs if lanes is None else jobs.filter(lane__in=lanes)
    for run, lane, name, key, status, conclusion, failed, verdict in chosen.values_list(*JOB_COLUMNS):
        mark = mark_of(job_state(status, conclusion, failed), verdict)
        before = newest.get((run, lane, name))
        mark = RERUN_PASSED if mark == "passed" and before and before.failed else mark
        newest[run, lane, name] = NightResult(nights[run], mark, run, key)
    by_run = group_by(newest, lambda slot: slot[0])
    results: dict[int, list[NightResult]] = {}
    for run in nights:
        for lane, slots in group_by(by_run.get(run, ()), lambda slot: slot[1]).items():
            results.setdefault(lane, []).append(min((newest[slot] for slot in slots), key=lambda item: RANK[item.mark]))
    return results
