"""The commit-by-lane grid."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from django.db.models import BigIntegerField, Count, F, Max, Min, OuterRef, Q, QuerySet, Subquery, Sum, Value

from hud.ci.models import Commit, Job, Lane, Run, conditions
from hud.ci.models.jobs import JobState, job_state
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.core.queries.batching import batches
from ingest.records.ci import COMPLETED

MISSING = "missing"
RERUN_PASSED = "rerun"
MARKS = (*Verdict, MISSING, "unclear", "running", "queued", "cancelled", RERUN_PASSED, "passed", "skipped")
"""What a cell can show, the most notable first. A failed job shows its verdict."""
RANK = {mark: rank for rank, mark in enumerate(MARKS)}
COLUMNS = "sha lane_id shard name num_shards id status conclusion failed judgement__verdict run__status"
OUTLINE_COLUMNS = "sha lane_id shard id status conclusion failed judgement__verdict"
PASSED = Q(status=COMPLETED, conclusion="success", failed=False)
MAX_BITS = 30
LANES_PER_QUERY = 200
BRANCH_ORIGINS = conditions.BRANCH_ORIGINS
MAX_SHARDS = 500


class GridSlot(NamedTuple):
    """The newest execution of one shard, or of one unsharded job."""

    mark: str
    shard: int | None
    job_id: int | None


Cells = dict[tuple[str, int], list[GridSlot]]
"""By SHA and lane. A lane that did not run on a commit has no cell."""


@dataclass(frozen=True)
class Grid:
    """The results of a branch's commits, newest first, in each lane."""

    commits: Sequence[Commit]
    lanes: Sequence[Lane]
    cells: Cells


def mark_of(state: JobState, verdict: str | None) -> str:
    """Return the name of the mark for a job's state. A failed job's is its verdict."""
    if state == JobState.FAILED:
        return verdict or Verdict.UNKNOWN
    return "unclear" if state == JobState.UNKNOWN else state


@lru_cache(maxsize=256)
def _mark(status: str, conclusion: str | None, failed: bool, verdict: str | None) -> str:
    return mark_of(job_state(status, conclusion, failed), verdict)


def worst_slot(slots: Iterable[GridSlot]) -> GridSlot:
    """Return the slot with the most notable mark."""
    return min(slots, key=lambda slot: RANK[slot.mark])


def branch_commits(repository: Repository, branch: str) -> QuerySet[Commit]:
    """Return a branch's commits, newest first.

    Trunk's follow first parents. Those of a branch whose history is not stored are ordered by their first run.
    """
    trunk = Commit.objects.filter(trunkcommit__repository=repository, trunkcommit__branch=branch)
    if trunk.exists():
        return trunk.order_by("-trunkcommit__position").defer("files")
    runs = Run.objects.filter(repository=repository, branch=branch).on_any_branch()
    first_run = runs.filter(sha=OuterRef("sha")).values("sha").annotate(at=Min("created_at")).values("at")
    tested = Commit.objects.filter(repository=repository, sha__in=runs.values("sha"))
    return tested.order_by(Subquery(first_run).desc())


def build_grid(repository: Repository, branch: str, commits: Sequence[Commit], chosen: Q) -> Grid:
    """Return the grid of these commits, with a slot for every shard of the jobs that match `chosen`."""
    return _grid(commits, _cells(_jobs(repository, branch, [commit.sha for commit in commits], chosen)))


def build_outline(repository: Repository, branch: str, commits: Sequence[Commit], chosen: Q) -> Grid:
    """Return a grid in which a cell's passing shards are a single slot, so that most jobs stay in the database."""
    return _grid(commits, outline_cells(repository, branch, [commit.sha for commit in commits], chosen))


def outline_cells(repository: Repository, branch: str, shas: Collection[str], chosen: Q) -> Cells:
    """Return the cells of an outline: one slot for all passing shards, and one for each other shard.

    The database counts each cell's jobs. Only a cell with a missing or repeated shard is read in full.
    """
    jobs = partial(_jobs, repository, branch)
    bit = Value(1).bitleftshift(F("shard"))
    tallies = (
        jobs(shas, chosen)
        .values_list("sha", "lane_id")
        .annotate(
            jobs=Count("*"),
            passes=Count("id", filter=PASSED),
            promised=Max("num_shards"),
            bits=Sum(bit, filter=Q(shard__range=(1, MAX_BITS)), output_field=BigIntegerField()),
        )
    )
    cells: Cells = {}
    uneven = defaultdict[int, list[str]](list)
    not_all_passed = set[str]()
    passed = GridSlot(JobState.PASSED, None, None)
    for sha, lane, count, passes, promised, bits in tallies:
        # `bits` is the sum of 2**shard, which has this value only if each of the shards 1 to `count` is there once.
        each_shard_once = count == promised and bits == (2 << count) - 2
        is_complete = each_shard_once if promised else count in (1, passes)
        if is_complete:
            cells[sha, lane] = [passed] if passes else []
            if passes < count:
                not_all_passed.add(sha)
        else:
            uneven[lane].append(sha)
    others = jobs(not_all_passed, chosen).exclude(PASSED)
    for sha, lane, shard, job_id, *progress in others.values_list(*OUTLINE_COLUMNS.split()):
        if (sha, lane) in cells:
            cells[sha, lane].append(GridSlot(_mark(*progress), shard, job_id))
    for lanes in batches(uneven, LANES_PER_QUERY):
        wanted = Q(*(Q(lane_id=lane, sha__in=uneven[lane]) for lane in lanes), _connector=Q.OR)
        cells |= _cells(jobs({sha for lane in lanes for sha in uneven[lane]}, chosen & wanted))
    return cells


def _jobs(repository: Repository, branch: str, shas: Collection[str], chosen: Q) -> QuerySet[Job]:
    return Job.objects.filter(chosen, repository=repository, branch=branch, sha__any=shas).on_any_branch()


def _cells(jobs: QuerySet[Job]) -> Cells:
    """Return the jobs' cells, with the newest execution of each shard. A pass after a failure is marked as a rerun."""
    slots_by_cell: defaultdict[tuple[str, int], dict[int | str, GridSlot]] = defaultdict(dict)
    promised: dict[tuple[str, int], tuple[int, bool]] = {}
    rows = jobs.order_by("run_id", "attempt", "id").values_list(*COLUMNS.split())
    for sha, lane, shard, name, num_shards, key, status, conclusion, failed, verdict, run_status in rows:
        slots = slots_by_cell[sha, lane]
        mark = _mark(status, conclusion, failed, verdict)
        earlier = slots.get(shard or name)
        if earlier and mark == JobState.SKIPPED:
            continue
        if earlier and mark == JobState.PASSED and earlier.mark in (*Verdict, RERUN_PASSED):
            mark = RERUN_PASSED
        slots[shard or name] = GridSlot(mark, shard, key)
        if num_shards:
            promised[sha, lane] = num_shards, run_status == COMPLETED
    return {key: _with_gaps(slots, *promised.get(key, (0, True))) for key, slots in slots_by_cell.items()}


def _grid(commits: Sequence[Commit], cells: Cells) -> Grid:
    """Return a grid with the lanes that ran in these cells."""
    # A lane that was only ever skipped, like the placeholder of a matrix whose build failed, says nothing.
    ran = set[int]()
    for (_, lane_id), slots in cells.items():
        if lane_id not in ran and any(slot.mark != JobState.SKIPPED for slot in slots):
            ran.add(lane_id)
    lanes = sorted(Lane.objects.filter(pk__in=ran), key=lambda lane: (lane.workflow.lower(), lane.label.lower()))
    return Grid(commits, lanes, cells)


def _with_gaps(slots: dict[int | str, GridSlot], num_shards: int, run_finished: bool) -> list[GridSlot]:
    """Return a cell's slots in shard order, adding a missing or queued one for each absent shard."""
    absent = MISSING if run_finished else JobState.QUEUED
    shards = [slots.get(shard) or GridSlot(absent, shard, None) for shard in range(1, min(num_shards, MAX_SHARDS) + 1)]
    return [*shards, *(slot for slot in slots.values() if not slot.shard or slot.shard > num_shards)]
