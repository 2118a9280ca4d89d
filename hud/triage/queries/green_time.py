"""The share of time that a trunk branch was green, by the same rule that calls it red on the triage page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import accumulate

from django.db.models import Q
from django.utils import timezone

from hud.ci.queries.selections import Selection
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.green_time import RETIRED_AFTER, GreenTime, LaneResult, compute_green_time
from hud.triage.queries.grid import Cells, Grid, branch_commits, outline_cells
from hud.triage.queries.trunk_health import CONTINUES_WAIVED, RED, cell_result, trunk_health_jobs

INITIAL_LOOK_BACK = timedelta(days=1)
LaneMarks = dict[int, list[tuple[str, str]]]
"""By lane, the SHA and mark of each result, oldest first."""


def trunk_green_time(selection: Selection) -> GreenTime:
    """Return when the filters' branch was red, and for what share of their period it was green."""
    repository = selection.repository
    branch = selection.branch or repository.default_branch
    recent = branch_commits(repository, branch).filter(
        committed_at__range=(selection.since - RETIRED_AFTER, selection.last)
    )
    landed = _landing_times(list(recent.values_list("sha", "committed_at")))
    chosen = trunk_health_jobs(selection)
    look_back_from = selection.since - INITIAL_LOOK_BACK

    def results(shas: list[str], jobs: Q) -> LaneMarks:
        return _lane_marks(shas, outline_cells(repository, branch, shas, jobs))

    lanes = results([sha for sha, at in landed.items() if at >= look_back_from], chosen)
    # Only a lane's last result before the period matters, and most lanes have one in the day before.
    known = [lane for lane, lane_results in lanes.items() if landed[lane_results[0][0]] <= selection.since]
    older = results([sha for sha, at in landed.items() if at < look_back_from], chosen & ~Q(lane__in=known))
    for lane, lane_results in older.items():
        lanes[lane] = [*lane_results, *lanes.get(lane, ())]
    [green] = _green_times([selection], lanes, landed)
    return green


def green_times_of_grid(selections: Sequence[Selection], grid: Grid) -> list[GreenTime]:
    """Return the same for periods with one end, from a grid. It is known only as far back as the grid's commits go."""
    first = min(selection.since for selection in selections) - RETIRED_AFTER
    recent = [commit for commit in grid.commits if first <= commit.committed_at <= selections[0].last]
    landed = _landing_times([(commit.sha, commit.committed_at) for commit in recent])
    return _green_times(selections, _lane_marks(list(landed), grid.cells), landed)


def _landing_times(newest_first: Sequence[tuple[str, datetime]]) -> dict[str, datetime]:
    """Return when each commit landed, oldest first. A commit's own time can be earlier than its parent's."""
    commits = dict(reversed(newest_first))
    return dict(zip(commits, accumulate(commits.values(), max), strict=True))


def _lane_marks(shas: Sequence[str], cells: Cells) -> LaneMarks:
    """Return each lane's results on these commits, which come oldest first."""
    marks: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for (sha, lane), slots in cells.items():
        # A shard that the machine failed may not have reached the broken test.
        mark = cell_result(slots)
        if mark and mark != Verdict.INFRA:
            marks[sha].append((lane, mark))
    by_lane: LaneMarks = defaultdict(list)
    for sha in shas:
        for lane, mark in marks[sha]:
            by_lane[lane].append((sha, mark))
    return by_lane


def _green_times(selections: Sequence[Selection], lanes: LaneMarks, landed: Mapping[str, datetime]) -> list[GreenTime]:
    known_until = selections[0].repository.polled_at or timezone.now()
    by_lane = {lane: _lane_results(marks, landed) for lane, marks in lanes.items()}
    return [compute_green_time(by_lane, item.since, min(item.until, known_until)) for item in selections]


def _lane_results(marks: Sequence[tuple[str, str]], landed: Mapping[str, datetime]) -> list[LaneResult]:
    """Return whether a lane was red on each commit. A waived failure is, if later commits are red with it."""
    results = []
    is_inherited = False
    for sha, mark in reversed(marks):
        is_red = mark in RED or (mark == Verdict.UNSTABLE and is_inherited)
        is_inherited = is_red and mark in CONTINUES_WAIVED
        results.append(LaneResult(landed[sha], sha, is_red))
    return results[::-1]
