"""The commit-by-lane grid."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from django.db.models import BigIntegerField, Count, F, Max, Min, OuterRef, Q, QuerySet, Subquery, Sum, Value

from hud.ci.models import Commit, Job, Lane, Run
from hud.ci.models.jobs import JobState, job_state
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.core.queries.batching import batches
from ingest.records.ci import COMPLETED, Origin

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
BRANCH_ORIGINS = (Origin.TRUNK, Origin.BRANCH)


class GridSlot(NamedTuple):
    """The newest execution of one shard, or of one unsharded job."""

    mark: str
    shard: int | None
    job_id: int | None


Cells = dict[tuple[str, int], list[GridSlot]]
"""By SHA and lane. A lane that did not run on a commit has no cell."""


@dataclass(frozen=True)
class Grid:
    commits: Sequence[Commit]
    lanes: Sequence[Lane]
    cells: Cells


def mark_of(state: JobState, verdict: str | None) -> str:
    if state == JobState.FAILED:
        return verdict or Verdict.UNKNOWN
    return "unclear" if state == JobState.UNKNOWN else state


@lru_cache(maxsize=256)
def _mark(status: str, conclusion: str | None, failed: bool, verdict: str | None) -> str:
    return mark_of(job_state(status, conclusion, failed), verdict)


def worst_slot(slots: Iterable[GridSlot]) -> GridSlot:
    return min(slots, key=lambda slot: RANK[slot.mark])


def branch_commits(repository: Repository, branch: str) -> QuerySet[Commit]:
    """Newest first: along first parents for trunk, and by first run for a branch whose history is not kept."""
    line = Commit.objects.filter(trunkcommit__repository=repository, trunkcommit__branch=branch)
    if line.exists():
        return line.order_by("-trunkcommit__position").defer("files")
    runs = Run.objects.filter(repository=repository, branch=branch, origin__in=BRANCH_ORIGINS)
    first_run = runs.filter(sha=OuterRef("sha")).values("sha").annotate(at=Min("created_at")).values("at")
    tested = Commit.objects.filter(repository=repository, sha__in=runs.values("sha"))
    return tested.order_by(Subquery(first_run).desc())


def build_grid(repository: Repository, branch: str, commits: Sequence[Commit], chosen: Q) -> Grid:
    return _grid(commits, _cells(_jobs(repository, branch, [commit.sha for commit in commits], chosen)))


def build_outline(repository: Repository, branch: str, commits: Sequence[Commit], chosen: Q) -> Grid:
    """A grid in which a cell's passing shards are a single slot, so that most jobs stay in the database."""
    return _grid(commits, outline_cells(repository, branch, [commit.sha for commit in commits], chosen))


def outline_cells(repository: Repository, branch: str, shas: Collection[str], chosen: Q) -> Cells:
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
    troubled = set[str]()
    passed = GridSlot(JobState.PASSED, None, None)
    for sha, lane, count, passes, promised, bits in tallies:
        # So many powers of two add up to so many set bits only if no shard is there twice.
        if (count == promised and bits == (2 << count) - 2) if promised else count in (1, passes):
            cells[sha, lane] = [passed] if passes else []
            if passes < count:
                troubled.add(sha)
        else:
            uneven[lane].append(sha)
    others = jobs(troubled, chosen).exclude(PASSED)
    for sha, lane, shard, key, *progress in others.values_list(*OUTLINE_COLUMNS.split()):
        if (sha, lane) in cells:
            cells[sha, lane].append(GridSlot(_mark(*progress), shard, key))
    for lanes in batches(uneven, LANES_PER_QUERY):
        wanted = Q(*(Q(lane_id=lane, sha__in=uneven[lane]) for lane in lanes), _connector=Q.OR)
        cells |= _cells(jobs({sha for lane in lanes for sha in uneven[lane]}, chosen & wanted))
    return cells


def _jobs(repository: Repository, branch: str, shas: Collection[str], chosen: Q) -> QuerySet[Job]:
    return Job.objects.filter(chosen, repository=repository, branch=branch, origin__in=BRANCH_ORIGINS, sha__in=shas)


def _cells(jobs: QuerySet[Job]) -> Cells:
    found: defaultdict[tuple[str, int], dict[int | str, GridSlot]] = defaultdict(dict)
    promised: dict[tuple[str, int], tuple[int, bool]] = {}
    rows = jobs.order_by("run_id", "attempt", "id").values_list(*COLUMNS.split())
    for sha, lane, shard, name, num_shards, key, status, conclusion, failed, verdict, run_status in rows:
        slots = found[sha, lane]
        mark = _mark(status, conclusion, failed, verdict)
        earlier = slots.get(shard or name)
        if earlier and mark == JobState.SKIPPED:
            continue
        if earlier and mark == JobState.PASSED and earlier.mark in (*Verdict, RERUN_PASSED):
            mark = RERUN_PASSED
        slots[shard or name] = GridSlot(mark, shard, key)
        if num_shards:
            promised[sha, lane] = num_shards, run_status == COMPLETED
    return {key: _with_gaps(slots, *promised.get(key, (0, True))) for key, slots in found.items()}


def _grid(commits: Sequence[Commit], cells: Cells) -> Grid:
    # A lane that was only ever skipped, like the placeholder of a matrix whose build failed, says nothing.
    ran = {lane for (_, lane), slots in cells.items() if any(slot.mark != JobState.SKIPPED for slot in slots)}
    lanes = sorted(Lane.objects.filter(pk__in=ran), key=lambda lane: (lane.workflow.lower(), lane.label.lower()))
    return Grid(commits, lanes, cells)


def _with_gaps(slots: dict[int | str, GridSlot], num_shards: int, run_finished: bool) -> list[GridSlot]:
    absent = MISSING if run_finished else JobState.QUEUED
    shards = [slots.get(shard) or GridSlot(absent, shard, None) for shard in range(1, min(num_shards, 500) + 1)]
    return [*shards, *(slot for slot in slots.values() if not slot.shard or slot.shard > num_shards)]
