"""Whether a trunk branch is red, since when, and the newest commit to rebase on."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from itertools import chain, islice

from django.db.models import Q

from hud.ci.models import Commit, Job, Lane, conditions
from hud.ci.queries.selections import DEFAULT_DAYS, DEFAULT_LENGTH, Selection
from hud.core.analysis.grouping import group_by
from hud.core.analysis.headlines import FAILED, WARNING
from hud.core.analysis.verdicts import Verdict
from hud.core.queries.instances import load_only
from hud.triage.queries.cached_figures import CachedFigure
from hud.triage.queries.grid import MISSING, RERUN_PASSED, Grid, GridSlot, branch_commits, build_outline

MAX_COMMITS = 200
FEW_COMMITS = 20
COMMIT_COLUMNS = [field.attname for field in Commit._meta.concrete_fields if field.name != "files"]
RED = {Verdict.NEW, Verdict.UNKNOWN, Verdict.BROKEN_TRUNK}
GREEN = {"passed", RERUN_PASSED}
EXCUSED = {Verdict.FLAKY, Verdict.INFRA, Verdict.UNSTABLE}
CONTINUES_WAIVED = {Verdict.BROKEN_TRUNK, Verdict.UNSTABLE}
"""After a waived failure, these are the same failure going on. A `new` one is another commit's fault."""


@dataclass(frozen=True)
class LaneHealth:
    """One lane's newest result on a branch, and since when it has been red."""

    lane: Lane
    mark: str
    """The mark of its newest result, which is on `commit`."""
    commit: Commit
    red_since: Commit | None
    """The oldest commit of the run of failures that is still going on."""
    waived_since: Commit | None = None
    """The same for a lane that is not red, since a waiver covers its newest failure."""
    began_waived: bool = False
    """A waiver covers its failure on `red_since`."""
    is_start_unknown: bool = False
    """The failures go back as far as the grid's results, so they may have begun earlier."""


@dataclass(frozen=True)
class TrunkHealth:
    """The state of a branch's lanes, and the grid that it was read from."""

    grid: Grid
    lanes: Sequence[LaneHealth]
    incomplete: Sequence[Lane] = ()
    """The lanes whose newest run gave no result, and has a shard that is missing or failed."""

    @property
    def marks(self) -> list[str]:
        """The marks that its headline follows from."""
        return [*(FAILED if lane.red_since else lane.mark for lane in self.lanes), *(WARNING for _ in self.incomplete)]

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
        return self._oldest({lane.red_since for lane in self.lanes})

    @property
    def began_waived(self) -> bool:
        """Whether a waiver covers every failure that turned a lane red on `red_since`."""
        since = self.red_since
        return bool(since) and all(lane.began_waived for lane in self.lanes if lane.red_since == since)

    @property
    def is_red_start_unknown(self) -> bool:
        """Whether a lane may have been red before `red_since`."""
        return any(lane.is_start_unknown for lane in self.red)

    @property
    def is_waived_start_unknown(self) -> bool:
        """Whether a waived lane may have failed before `waived_since`."""
        return any(lane.is_start_unknown for lane in self.waived)

    @property
    def waived(self) -> list[LaneHealth]:
        """The lanes that would be red without a waiver."""
        return [lane for lane in self.lanes if lane.waived_since]

    @property
    def waived_since(self) -> Commit | None:
        """The oldest commit at which one of the waived lanes began to fail."""
        return self._oldest({lane.waived_since for lane in self.lanes})

    def _oldest(self, starts: Collection[Commit | None]) -> Commit | None:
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
    history = branch_commits(repository, branch)
    if selection.pinned:
        history = history.filter(committed_at__lt=selection.until)
    commits = load_only(history[:MAX_COMMITS], *COMMIT_COLUMNS)
    return health_from_grid(build_outline(repository, branch, commits, trunk_health_jobs(selection)), selection.days)


def trunk_health_jobs(selection: Selection) -> Q:
    """Match the jobs that can turn trunk red under these filters."""
    return hardware_and_builds(selection) & conditions.not_verifications()


def hardware_and_builds(selection: Selection) -> Q:
    """Match the jobs on the chosen hardware, and their workflows' builds.

    A broken build leaves a family's tests unrun, which must not look green.
    """
    chosen = selection.hardware()
    if chosen:
        since = min(selection.since, selection.until - DEFAULT_LENGTH)
        recent = Job.objects.filter(chosen, repository=selection.repository, created_at__gte=since)
        lanes = Lane.objects.filter(pk__in=recent.values("lane_id"))
        chosen |= Q(gpu=None, lane__config=None, lane__workflow__in=set(lanes.values_list("workflow", flat=True)))
    return chosen


def count_red_lanes_outside(selection: Selection, health: TrunkHealth | None = None) -> int:
    """Count the lanes that are red on `health`'s commits, but not on the selection's hardware."""
    health = health or trunk_health(selection)
    commits = health.grid.commits
    if not selection.hardware() or not commits:
        return 0
    repository = selection.repository
    branch = selection.branch or repository.default_branch
    shas = [commit.sha for commit in commits]
    failed = Job.objects.filter(repository=repository, branch=branch, sha__in=shas, failed=True)
    others = (
        failed.not_verifications().exclude(selection.hardware()).exclude(lane__in=[item.lane for item in health.red])
    )
    undecided = set(others.values_list("lane_id", flat=True).distinct())
    red: list[LaneHealth] = []
    # A lane's newest result decides, unless the machine failed it. Most lanes have one in the first few commits.
    for newest in (commits[:FEW_COMMITS], commits):
        if undecided:
            grid = build_outline(repository, branch, newest, Q(lane__in=undecided) & conditions.not_verifications())
            lanes = filter(None, (_lane_health(grid, lane) for lane in grid.lanes))
            decided = [item for item in lanes if item.red_since or item.mark != Verdict.INFRA]
            red += [item for item in decided if item.red_since]
            undecided -= {item.lane.pk for item in decided}
    return sum(not _is_retired(item.commit, commits[0].committed_at, selection.days) for item in red)


RED_LANES_OUTSIDE = CachedFigure("red lanes outside", count_red_lanes_outside)


def health_from_grid(grid: Grid, days: int) -> TrunkHealth:
    """Return the state of each lane of a grid.

    A lane that has been silent for `days`, and two weeks at least, while others ran is taken as retired.
    """
    healths = (_lane_health(grid, lane) for lane in grid.lanes)
    lanes = [health for health in healths if health]
    newest = max((item.commit.committed_at for item in lanes), default=None)
    incomplete = []
    for lane in grid.lanes:
        for commit, slots in islice(_lane_cells(grid, lane), 1):
            has_gap = any(slot.mark == MISSING or slot.mark in EXCUSED for slot in slots)
            if has_gap and not cell_result(slots) and not _is_retired(commit, newest, days):
                incomplete.append(lane)
    return TrunkHealth(grid, [item for item in lanes if not _is_retired(item.commit, newest, days)], incomplete)


def _is_retired(last_run: Commit, newest: datetime | None, days: int) -> bool:
    """Return whether a lane has been silent too long to count. A short Time filter must not hide a red nightly."""
    return newest is not None and (newest - last_run.committed_at).days >= max(days, DEFAULT_DAYS)


def _lane_cells(grid: Grid, lane: Lane) -> Iterator[tuple[Commit, list[GridSlot]]]:
    """Yield the commits on which a lane ran, newest first, each with its slots."""
    cells = ((commit, grid.cells.get((commit.sha, lane.pk))) for commit in grid.commits)
    return ((commit, slots) for commit, slots in cells if slots)


def _lane_health(grid: Grid, lane: Lane) -> LaneHealth | None:
    """Return a lane's state, or None if it has no result.

    Only a run in which every shard passed, or was excused, ends a red period.
    """
    marks = ((commit, cell_result(slots)) for commit, slots in _lane_cells(grid, lane))
    results = ((commit, mark) for commit, mark in marks if mark)
    newest = next(results, None)
    if not newest:
        return None
    streak: list[tuple[Commit, str]] = []
    is_start_unknown = True
    for commit, mark in chain([newest], results):
        later_mark = streak[-1][1] if streak else None
        if mark in RED or (mark == Verdict.UNSTABLE and later_mark in (None, *CONTINUES_WAIVED)):
            streak.append((commit, mark))
        # A shard that the machine failed may not have reached the broken test.
        elif mark != Verdict.INFRA:
            is_start_unknown = False
            break
    newest_commit, newest_mark = newest
    if not streak:
        return LaneHealth(lane, newest_mark, newest_commit, None)
    (_, last_mark), (first_commit, first_mark) = streak[0], streak[-1]
    failing = partial(LaneHealth, lane, newest_mark, newest_commit, is_start_unknown=is_start_unknown)
    if last_mark == Verdict.UNSTABLE:
        return failing(None, waived_since=first_commit)
    return failing(first_commit, began_waived=first_mark == Verdict.UNSTABLE)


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
