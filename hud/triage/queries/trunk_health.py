"""Whether a trunk branch is red, since when, and the newest commit to rebase on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from django.db.models import Q

from hud.ci.models import Commit, Job, Lane, conditions
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.triage.queries.grid import RERUN_PASSED, Grid, GridSlot, branch_commits, build_outline

MAX_COMMITS = 200
RED = {Verdict.NEW, Verdict.UNKNOWN, Verdict.BROKEN_TRUNK}
GREEN = {"passed", RERUN_PASSED}
EXCUSED = {Verdict.FLAKY, Verdict.INFRA, Verdict.UNSTABLE}


@dataclass(frozen=True)
class LaneHealth:
    """One lane's newest result on a branch, and since when it has been red."""

    lane: Lane
    mark: str
    """The mark of its newest result, which is on `commit`."""
    commit: Commit
    red_since: Commit | None
    """The oldest commit of the run of failures that is still going on."""


@dataclass(frozen=True)
class TrunkHealth:
    """The state of a branch's lanes, and the grid that it was read from."""

    grid: Grid
    lanes: Sequence[LaneHealth]

    @property
    def red(self) -> list[LaneHealth]:
        """The lanes that are red."""
        return [lane for lane in self.lanes if lane.red_since]

    @property
    def noisy(self) -> list[LaneHealth]:
        """The lanes whose newest result is a failure that is not the code's."""
        return [lane for lane in self.lanes if not lane.red_since and lane.mark in EXCUSED]

    @property
    def red_since(self) -> Commit | None:
        """The oldest commit at which one of the red lanes turned red."""
        starts = {lane.red_since for lane in self.lanes}
        return next((commit for commit in reversed(self.grid.commits) if commit in starts), None)

    def newest_green(self, lane_ids: Collection[int] = ()) -> Commit | None:
        """Return the newest commit on which every shard of these lanes, by default all, ran and passed.

        An excused failure is not a pass.
        """
        chosen = lane_ids or [item.lane.pk for item in self.lanes]

        def is_green(commit: Commit) -> bool:
            cells = (self.grid.cells.get((commit.sha, lane_id)) for lane_id in chosen)
            return all(slots and {slot.mark for slot in slots} <= GREEN for slots in cells)

        return next(filter(is_green, self.grid.commits), None) if chosen else None

    def green_by_workflow(self, lane_ids: Collection[int]) -> list[tuple[str, Commit]]:
        """Return each workflow's newest green commit.

        Workflows that run on different commits may never be green on the same one.
        """
        lanes = group_by((item.lane for item in self.lanes if item.lane.pk in lane_ids), lambda lane: lane.workflow)
        greens = (
            (name, self.newest_green([lane.pk for lane in workflow_lanes])) for name, workflow_lanes in lanes.items()
        )
        return [(name, commit) for name, commit in greens if commit]


def trunk_health(selection: Selection) -> TrunkHealth:
    """Return the state of the filters' branch, from its newest `MAX_COMMITS` commits."""
    repository = selection.repository
    branch = selection.branch or repository.default_branch
    commits = list(branch_commits(repository, branch)[:MAX_COMMITS])
    return health_from_grid(build_outline(repository, branch, commits, trunk_health_jobs(selection)), selection.days)


def trunk_health_jobs(selection: Selection) -> Q:
    """Match the jobs that can turn trunk red under these filters."""
    chosen = selection.hardware()
    if chosen:
        # A broken build leaves a family's tests unrun, which must not look green.
        recent = Job.objects.filter(chosen, repository=selection.repository, created_at__gte=selection.since)
        lanes = Lane.objects.filter(pk__in=list(recent.values_list("lane_id", flat=True).distinct()))
        chosen |= Q(gpu=None, lane__config=None, lane__workflow__in=lanes.values("workflow"))
    return chosen & conditions.not_verifications()


def health_from_grid(grid: Grid, days: int) -> TrunkHealth:
    """Return the state of each lane of a grid.

    A lane that has been silent for `days` while others ran is taken as retired, however it ended.
    """
    healths = (_lane_health(grid, lane) for lane in grid.lanes)
    lanes = [health for health in healths if health]
    newest = max((item.commit.committed_at for item in lanes), default=None)
    return TrunkHealth(grid, [item for item in lanes if newest and (newest - item.commit.committed_at).days < days])


def _lane_health(grid: Grid, lane: Lane) -> LaneHealth | None:
    """Return a lane's state, or None if it has no result.

    Only a run in which every shard passed, or was excused, ends a red period.
    """
    cells = ((commit, grid.cells.get((commit.sha, lane.pk))) for commit in grid.commits)
    marks = ((commit, cell_result(slots)) for commit, slots in cells if slots)
    results = ((commit, mark) for commit, mark in marks if mark)
    newest = next(results, None)
    if not newest:
        return None
    red_since = None
    for commit, mark in chain([newest], results):
        if mark in RED:
            red_since = commit
        # A shard that the machine failed may not have reached the broken test.
        elif mark != Verdict.INFRA:
            break
    newest_commit, newest_mark = newest
    return LaneHealth(lane, newest_mark, newest_commit, red_since)


def cell_result(slots: Sequence[GridSlot]) -> str | None:
    """Return a cell's worst verdict, or `passed`; or None if it is incomplete and nothing in it is red."""
    return _result_of(frozenset(slot.mark for slot in slots))


@lru_cache(maxsize=256)
def _result_of(marks: frozenset[str]) -> str | None:
    marks -= {"skipped"}
    failed = next((verdict for verdict in Verdict if verdict in marks), None)
    if failed in RED:
        return failed
    if marks and marks <= GREEN | EXCUSED:
        return failed or "passed"
    return None
