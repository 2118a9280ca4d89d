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
from hud.triage.queries.grid import branch_commits, outline_cells
from hud.triage.queries.trunk_health import CONTINUES_WAIVED, RED, cell_result, trunk_health_jobs

INITIAL_LOOK_BACK = timedelta(days=1)


def trunk_green_time(selection: Selection) -> GreenTime:
    """Return when the filters' branch was red, and for what share of their period it was green."""
    repository = selection.repository
    branch = selection.branch or repository.default_branch
    recent = branch_commits(repository, branch).filter(
        committed_at__range=(selection.since - RETIRED_AFTER, selection.last)
    )
    commits = dict(list(recent.values_list("sha", "committed_at"))[::-1])
    # A commit's own time can be earlier than its parent's.
    landed = dict(zip(commits, accumulate(commits.values(), max), strict=True))
    chosen = trunk_health_jobs(selection)
    look_back_from = selection.since - INITIAL_LOOK_BACK

    def results(shas: list[str], jobs: Q) -> dict[int, list[tuple[str, str]]]:
        """Return each lane's SHAs and marks on these commits, oldest first."""
        marks: dict[str, list[tuple[int, str]]] = {sha: [] for sha in shas}
        for (sha, lane), slots in outline_cells(repository, branch, shas, jobs).items():
            # A shard that the machine failed may not have reached the broken test.
            mark = cell_result(slots)
            if mark and mark != Verdict.INFRA:
                marks[sha].append((lane, mark))
        by_lane: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)
        for sha, commit_marks in marks.items():
            for lane, mark in commit_marks:
                by_lane[lane].append((sha, mark))
        return by_lane

    lanes = results([sha for sha, at in landed.items() if at >= look_back_from], chosen)
    # Only a lane's last result before the period matters, and most lanes have one in the day before.
    known = [lane for lane, lane_results in lanes.items() if landed[lane_results[0][0]] <= selection.since]
    older = results([sha for sha, at in landed.items() if at < look_back_from], chosen & ~Q(lane__in=known))
    for lane, lane_results in older.items():
        lanes[lane] = [*lane_results, *lanes.get(lane, ())]
    until = min(selection.until, repository.polled_at or timezone.now())
    by_lane = {lane: _lane_results(marks, landed) for lane, marks in lanes.items()}
    return compute_green_time(by_lane, selection.since, until)


def _lane_results(marks: Sequence[tuple[str, str]], landed: Mapping[str, datetime]) -> list[LaneResult]:
    """Return whether a lane was red on each commit. A waived failure is, if later commits are red with it."""
    results = []
    is_inherited = False
    for sha, mark in reversed(marks):
        is_red = mark in RED or (mark == Verdict.UNSTABLE and is_inherited)
        is_inherited = is_red and mark in CONTINUES_WAIVED
        results.append(LaneResult(landed[sha], sha, is_red))
    return results[::-1]
