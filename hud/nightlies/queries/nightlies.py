"""Scheduled workflows, by night and variant."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from hud.ci.models import Job, Lane, Run
from hud.ci.models.jobs import FAILED_CONCLUSIONS, job_state
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.nightlies.analysis import Schedule, infer_schedule
from hud.triage.analysis.facts import DAY
from hud.triage.queries.grid import RANK, RERUN_PASSED, mark_of

SCHEDULED = "schedule"
LOOK_BACK = timedelta(days=21)
"""How far before the first night shown runs are read, to learn the schedule and to find the last good night."""
MAX_NIGHTS = 90
MAX_EXPANDED = 12
FAILED_MARKS = frozenset({*Verdict, "failed"})
PASSED_MARKS = frozenset({"passed", RERUN_PASSED})
JOB_COLUMNS = ("run_id", "lane_id", "name", "id", "status", "conclusion", "failed", "judgement__verdict")


class _ScheduledRun(NamedTuple):
    """The columns of `Run` that are read here."""

    workflow_key: int
    workflow: str
    id: int
    created_at: datetime
    status: str
    conclusion: str | None


class NightResult(NamedTuple):
    """The result of a whole run, or of one variant in it with its worst job."""

    night: date
    mark: str
    run: int
    job: int | None = None

    @property
    def failed(self) -> bool:
        """Whether it failed, with any verdict."""
        return self.mark in FAILED_MARKS

    @property
    def passed(self) -> bool:
        """Whether it passed, at once or on a re-run."""
        return self.mark in PASSED_MARKS


class NightCell(NamedTuple):
    """One night of a workflow or a variant."""

    night: date
    result: NightResult | None
    """The result of the night's last run."""
    runs: int
    failed_runs: int
    missed: bool
    """The workflow was due, and has no run."""


@dataclass
class NightlyVariant:
    """One lane of a scheduled workflow, with its results."""

    lane: Lane
    results: list[NightResult]
    """Oldest first."""

    @property
    def is_failing(self) -> bool:
        """Whether its last result that passed or failed is a failure."""
        return _starts_with_failure(reversed(self.results))


@dataclass
class Nightly:
    """A scheduled workflow, with its runs, the nights that it missed and its variants."""

    name: str
    schedule: Schedule
    runs: list[NightResult]
    missed: set[date]
    variants: list[NightlyVariant] = field(default_factory=list)
    verifications: Collection[int] = ()
    """The runs that repeat disabled tests. They pass whatever the state of trunk."""

    @property
    def is_frequent(self) -> bool:
        """Whether it runs several times a day."""
        return self.schedule.usual is None

    @property
    def is_overdue(self) -> bool:
        """Whether it has missed a night since its last run."""
        return bool(self.missed) and max(self.missed) > self.schedule.nights[-1]

    @property
    def last_run_failed(self) -> bool:
        """Whether its last run that passed or failed is a failure."""
        return _starts_with_failure(reversed(self.runs))

    def cells(self, results: Sequence[NightResult], nights: Sequence[date]) -> list[NightCell]:
        """Return a cell for each night, with its last result: if possible, one that is no skip or verification."""
        by_night = group_by(results, lambda result: result.night)
        cells = []
        for night in nights:
            night_results = by_night.get(night, [])
            candidates = [result for result in night_results if result.mark != "skipped"] or night_results
            candidates = [result for result in candidates if result.run not in self.verifications] or candidates
            last = candidates[-1] if candidates else None
            failed_runs = sum(result.failed for result in night_results)
            cells.append(NightCell(night, last, len(night_results), failed_runs, night in self.missed))
        return cells


def _starts_with_failure(results: Iterable[NightResult]) -> bool:
    """Return whether the first result that passed or failed is a failure."""
    return next((result.failed for result in results if result.failed or result.passed), False)


def select_nights(selection: Selection) -> Selection:
    """Return the nights to show, starting at midnight.

    It goes on past the newest job, since the nights that did not run have none.
    """
    length = timedelta(days=min(selection.days, MAX_NIGHTS))
    until = selection.last
    if not selection.pinned and selection.repository.polled_at:
        until = max(until, min(selection.repository.polled_at, until + length / 2))
    first = (until - length + DAY).replace(hour=0, minute=0, second=0, microsecond=0)
    return Selection.through(selection.repository, first, until, pinned=selection.pinned)


def nightly_workflows(selection: Selection, opened: Collection[str] = ()) -> list[Nightly]:
    """Return the scheduled workflows: daily ones first, and among those the failing or overdue ones.

    With `opened`, only the workflows of those names, with their variants. Otherwise all, with the variants of those
    that run once a day.
    """
    repository = selection.repository
    runs = Run.objects.filter(
        repository=repository, event=SCHEDULED, created_at__range=(selection.since - LOOK_BACK, selection.last)
    )
    known_until = min(selection.last, repository.polled_at or selection.last)
    rows = runs.order_by("created_at", "id").values_list(*_ScheduledRun._fields)
    verifying = selection.jobs().verifications()
    verifications = set(verifying.values_list("run_id", flat=True))
    workflows = []
    for key, workflow_runs in group_by(map(_ScheduledRun._make, rows), lambda run: run.workflow_key).items():
        name = repository.workflow_names.get(str(key), workflow_runs[-1].workflow)
        if not opened or name in opened:
            workflows.append(_nightly(name, workflow_runs, known_until, verifications))
    workflows.sort(key=_display_order)
    once_a_day = [workflow for workflow in workflows if not workflow.is_frequent]
    expanded = workflows if opened or not once_a_day else once_a_day
    _add_variants(expanded[:MAX_EXPANDED], selection.since.date())
    return workflows


def _display_order(workflow: Nightly) -> tuple[bool, bool, str]:
    needs_attention = workflow.is_overdue or workflow.last_run_failed
    return workflow.is_frequent, not needs_attention, workflow.name.lower()


def _nightly(
    name: str, runs: Sequence[_ScheduledRun], known_until: datetime, verifications: Collection[int]
) -> Nightly:
    """Build a workflow, without variants, from its runs in order."""
    schedule = infer_schedule([run.created_at for run in runs])
    results = []
    for run in runs:
        mark = mark_of(job_state(run.status, run.conclusion, run.conclusion in FAILED_CONCLUSIONS), "failed")
        results.append(NightResult(schedule.night_of(run.created_at), mark, run.id))
    return Nightly(name, schedule, results, schedule.missed(known_until), verifications=verifications)


def _add_variants(workflows: Sequence[Nightly], first_night: date) -> None:
    """Add each workflow's variants from its jobs.

    Nights before `first_night` are read only for the lanes that start out failing, to find their last good night.
    """
    nights = {run.run: run.night for workflow in workflows for run in workflow.runs}
    results = _results({run_id: night for run_id, night in nights.items() if night >= first_night})
    # A lane that is only ever skipped is the workflow's job for another trigger.
    results = {
        lane_id: lane_results
        for lane_id, lane_results in results.items()
        if any(result.mark != "skipped" for result in lane_results)
    }
    failing_at_first = [lane_id for lane_id, lane_results in results.items() if _starts_with_failure(lane_results)]
    earlier = _results({run_id: night for run_id, night in nights.items() if night < first_night}, failing_at_first)
    workflow_of_run = {run.run: workflow for workflow in workflows for run in workflow.runs}
    for lane in sorted(Lane.objects.filter(pk__in=results), key=lambda lane: lane.label):
        lane_results = results[lane.pk]
        workflow = workflow_of_run[lane_results[0].run]
        workflow.variants.append(NightlyVariant(lane, [*earlier.get(lane.pk, ()), *lane_results]))
    # GitHub calls a run cancelled when one of its jobs ran out of time.
    failed = {result.run for lane_results in results.values() for result in lane_results if result.failed}
    for workflow in workflows:
        workflow.runs = [run._replace(mark="failed") if run.run in failed else run for run in workflow.runs]


def _results(nights: Mapping[int, date], lanes: Collection[int] | None = None) -> dict[int, list[NightResult]]:
    """Return each lane's worst job in each run, by lane id. `nights` maps run ids to nights, and sets the order."""
    jobs = Job.objects.filter(run_id__in=nights).order_by("attempt", "id")
    if lanes is not None:
        jobs = jobs.filter(lane__in=lanes)
    # The last attempt of each job, by run, lane and job name.
    last_attempts: dict[int, dict[int, dict[str, NightResult]]] = {run_id: {} for run_id in nights}
    for run_id, lane_id, name, job_id, status, conclusion, failed, verdict in jobs.values_list(*JOB_COLUMNS):
        by_name = last_attempts[run_id].setdefault(lane_id, {})
        mark = mark_of(job_state(status, conclusion, failed), verdict)
        previous = by_name.get(name)
        if mark == "passed" and previous and previous.failed:
            mark = RERUN_PASSED
        by_name[name] = NightResult(nights[run_id], mark, run_id, job_id)
    results: dict[int, list[NightResult]] = {}
    for by_lane in last_attempts.values():
        for lane_id, by_name in by_lane.items():
            worst = min(by_name.values(), key=lambda result: RANK[result.mark])
            results.setdefault(lane_id, []).append(worst)
    return results
