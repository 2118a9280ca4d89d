"""Whether a trunk branch is red, since when, and the newest commit to rebase on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from django.db.models import Q

from hud.ci.models import Commit, Job, Lane
from hud.ci.queries.filters import Filters
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.triage.queries.grid import RERUN_PASSED, Grid, GridSlot, branch_commits, build_outline

MAX_COMMITS = 200
RED = {Verdict.NEW, Verdict.UNKNOWN, Verdict.BROKEN_TRUNK}
GREEN = {"passed", RERUN_PASSED}
EXCUSED = {Verdict.FLAKY, Verdict.INFRA, Verdict.UNSTABLE}


@dataclass(frozen=True)
class LaneHealth:
    lane: Lane
    mark: str
    """Of its newest result."""
    commit: Commit
    red_since: Commit | None
    """The oldest commit of the run of failures that is still going on."""


@dataclass(frozen=True)
class TrunkHealth:
    grid: Grid
    lanes: Sequence[LaneHealth]

    @property
    def red(self) -> list[LaneHealth]:
        return [lane for lane in self.lanes if lane.red_since]

    @property
    def noisy(self) -> list[LaneHealth]:
        """Their newest result is a failure that is not the code's."""
        return [lane for lane in self.lanes if not lane.red_since and lane.mark in EXCUSED]

    @property
    def red_since(self) -> Commit | None:
        starts = {lane.red_since for lane in self.lanes}
        return next((commit for commit in reversed(self.grid.commits) if commit in starts), None)

    def newest_green(self, lane_ids: Collection[int] = ()) -> Commit | None:
        """On which every shard of these lanes, by default all, ran and passed. An excused failure is not a pass."""
        chosen = lane_ids or [item.lane.pk for item in self.lanes]

        def is_green(commit: Commit) -> bool:
            cells = (self.grid.cells.get((commit.sha, lane_id)) for lane_id in chosen)
            return all(slots and {slot.mark for slot in slots} <= GREEN for slots in cells)

        return next(filter(is_green, self.grid.commits), None) if chosen else None

    def green_by_workflow(self, lane_ids: Collection[int]) -> list[tuple[str, Commit]]:
        """Workflows that run on different commits may never be green on the same one."""
        lanes = group_by((item.lane for item in self.lanes if item.lane.pk in lane_ids), lambda lane: lane.workflow)
        greens = ((name, self.newest_green([lane.pk for lane in own])) for name, own in lanes.items())
        return [(name, commit) for name, commit in greens if commit]


def trunk_health(repository: Repository, filters: Filters) -> TrunkHealth:
    branch = filters.branch or repository.default_branch
    commits = list(branch_commits(repository, branch)[:MAX_COMMITS])
    return health_from_grid(
        build_outline(repository, branch, commits, trunk_health_jobs(repository, filters)), filters.days
    )


def trunk_health_jobs(repository: Repository, filters: Filters) -> Q:
    """Those that can turn trunk red."""
    chosen = filters.hardware()
    if chosen:
        # A broken build leaves a family's tests unrun, which must not look green.
        recent = Job.objects.filter(chosen, repository=repository, created_at__gte=filters.since)
        lanes = Lane.objects.filter(pk__in=list(recent.values_list("lane_id", flat=True).distinct()))
        chosen |= Q(gpu=None, lane__config=None, lane__workflow__in=lanes.values("workflow"))
    return chosen & ~Q(lane__mode="rerun_disabled_tests")


def health_from_grid(grid: Grid, days: int) -> TrunkHealth:
    """A lane that has been silent for `days` while others ran is taken as retired, however it ended."""
    lanes = [health for lane in grid.lanes if (health := _lane_health(grid, lane))]
    newest = max((item.commit.committed_at for item in lanes), default=None)
    return TrunkHealth(grid, [item for item in lanes if newest and (newest - item.commit.committed_at).days < days])


def _lane_health(grid: Grid, lane: Lane) -> LaneHealth | None:
    """Only a run in which every shard passed, or was excused, ends a red stretch."""
    cells = ((commit, grid.cells.get((commit.sha, lane.pk))) for commit in grid.commits)
    results = ((commit, mark) for commit, slots in cells if slots and (mark := cell_result(slots)))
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
    return LaneHealth(lane, newest[1], newest[0], red_since)


def cell_result(slots: Sequence[GridSlot]) -> str | None:
    return _result_of(frozenset(slot.mark for slot in slots))


@lru_cache(maxsize=256)
def _result_of(marks: frozenset[str]) -> str | None:
    marks -= {"skipped"}
    failed = next((verdict for verdict in Verdict if verdict in marks), None)
    if failed in RED or marks <= GREEN | EXCUSED:
        return failed or ("passed" if marks else None)
    return None
