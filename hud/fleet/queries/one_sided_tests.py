"""Finds the tests that ran on one side of a comparison only, from a few complete runs of each lane."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

from django.db.models import Count, Q

from hud.ci.models import Lane, Pack, Report, Test, TestFile, TestList, conditions
from hud.ci.models.packing import RAN, unpack_ids, unpack_outcomes
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.queries.batching import batches
from ingest.records.results import join_test_id

RUNS_PER_LANE = 2
MAX_REPORTS = 160
"""The limit for both sides together. Lanes beyond that are left unread, and named."""

LaneKey = int | str
"""A lane's id, or the workflow of reports that name no job."""
RanTests = tuple[int, bytes]
"""A test list's id, and for each of its tests whether it ran."""


class LaneReports(NamedTuple):
    """The ids of a lane's test reports in one run. `whole` is true if every shard has a complete one."""

    run: int
    reports: list[int]
    whole: bool
    failed: bool
    gpus: int | None = None


@dataclass(frozen=True)
class OneSidedFile:
    """The tests of one file that ran on one side only."""

    side: str
    """`a` or `b`: where the tests ran."""
    path: str
    test_ids: Sequence[int]
    skipped_ids: set[int]
    """Those that the other side reported as skipped. The rest it did not report at all."""


@dataclass(frozen=True)
class OneSidedTest:
    """A test that ran on one side only."""

    side: str
    test: str
    on_other_side: str
    """`skipped` or `absent`."""


@dataclass(frozen=True)
class CoverageDiff:
    """The tests that ran on one side only, and the runs and lanes that this is based on."""

    files: list[OneSidedFile] = field(default_factory=list)
    """Side A first, then the most tests first."""
    runs: tuple[Sequence[int], Sequence[int]] = ((), ())
    """Those that were read. If either side has none, nothing is known."""
    unread_lanes: list[str] = field(default_factory=list)
    gpu_counts: list[tuple[str, int, int]] = field(default_factory=list)
    """The lanes whose jobs have another number of GPUs on each side, which often explains it."""
    has_failures: bool = False
    """A run that was read failed, and a crash can lose results."""

    @property
    def is_known(self) -> bool:
        """Whether runs of both sides were read."""
        return all(self.runs)

    @property
    def run_count(self) -> int:
        """The number of runs that were read, on both sides."""
        return sum(map(len, self.runs))

    @property
    def only_a(self) -> int:
        """The number of tests that ran on side A only."""
        return sum(len(file.test_ids) for file in self.files if file.side == "a")

    @property
    def only_b(self) -> int:
        """The number of tests that ran on side B only."""
        return sum(len(file.test_ids) for file in self.files if file.side == "b")


def coverage_diff(a: Selection, b: Selection, runs_of_a: Sequence[int], runs_of_b: Sequence[int]) -> CoverageDiff:
    """Find the tests that ran on one side only. Each side's run ids come in the order in which to try them."""
    sides = _reports_by_lane(a, runs_of_a), _reports_by_lane(b, runs_of_b)
    reported = {lane for side in sides for lane, runs in side.items() if any(run.reports for run in runs)}
    read_a: list[LaneReports] = []
    read_b: list[LaneReports] = []
    gpus: dict[int, list[int]] = {}
    unread = []
    reports_left = MAX_REPORTS
    for lane in sorted(reported, key=str):
        picked = [_best_runs(side.get(lane, ())) for side in sides]
        size = sum(len(run.reports) for runs in picked for run in runs)
        # Where a lane ran but left no whole set of reports, its tests would look lost.
        if size > reports_left or any(lane in side and not runs for side, runs in zip(sides, picked, strict=True)):
            unread.append(lane)
        else:
            reports_left -= size
            picked_a, picked_b = picked
            read_a += picked_a
            read_b += picked_b
            counts = [runs[0].gpus for runs in picked if runs and runs[0].gpus]
            if isinstance(lane, int) and len(set(counts)) == 2:
                gpus[lane] = counts
    lanes = Lane.objects.in_bulk([lane for lane in (*unread, *gpus) if isinstance(lane, int)])
    return CoverageDiff(
        files=_one_sided_files(read_a, read_b) if read_a and read_b else [],
        runs=(sorted({run.run for run in read_a}), sorted({run.run for run in read_b})),
        unread_lanes=sorted(lanes[lane].name if isinstance(lane, int) else lane for lane in unread),
        gpu_counts=[(lanes[lane].name, of_a, of_b) for lane, (of_a, of_b) in gpus.items()],
        has_failures=any(run.failed for run in (*read_a, *read_b)),
    )


def one_sided_tests_by_file(
    files: Sequence[OneSidedFile], most_per_file: int | None = None
) -> list[list[OneSidedTest]]:
    """Return up to `most_per_file` one-sided tests of each file, in name order."""
    wanted = [file.test_ids[:most_per_file] for file in files]
    names: dict[int, str] = {}
    for batch in batches(test_id for ids in wanted for test_id in ids):
        names.update(Test.objects.filter(id__in=batch).values_list("id", "name"))
    by_file = []
    for file, ids in zip(files, wanted, strict=True):
        tests = []
        for test_id in sorted(ids, key=names.__getitem__):
            on_other_side = "skipped" if test_id in file.skipped_ids else "absent"
            tests.append(OneSidedTest(file.side, join_test_id(file.path, names[test_id]), on_other_side))
        by_file.append(tests)
    return by_file


def _reports_by_lane(selection: Selection, runs: Sequence[int]) -> dict[LaneKey, list[LaneReports]]:
    """Return each lane's reports in these runs, in the order of `runs`."""
    jobs = selection.at_any_time().filter(conditions.not_skipped(), run_id__in=runs, attempt=1)
    rows: Any = jobs.filter(conditions.not_verifications()).values_list(
        "lane_id", "run_id", "report", "num_shards", "failed", "stopped_early", "gpu_count", named=True
    )
    by_lane: defaultdict[LaneKey, list[LaneReports]] = defaultdict(list)
    for (lane, run), shards in group_by(rows, lambda row: (row.lane_id, row.run_id)).items():
        reports = [row.report for row in shards if row.report and not row.stopped_early]
        whole = len(reports) == len(shards) >= max(row.num_shards or 1 for row in shards)
        by_lane[lane].append(LaneReports(run, reports, whole, any(row.failed for row in shards), shards[0].gpu_count))
    if not (selection.pool or selection.gpu or selection.config):
        jobless = Report.objects.filter(run_id__in=runs, attempt=1, job=None)
        for report, run, workflow, failed in jobless.values_list("id", "run_id", "run__workflow", "failed"):
            by_lane[workflow].append(LaneReports(run, [report], True, failed > 0))
    order = {run: index for index, run in enumerate(runs)}
    return {lane: sorted(lane_runs, key=lambda run: order[run.run]) for lane, lane_runs in by_lane.items()}


def _best_runs(runs: Iterable[LaneReports]) -> list[LaneReports]:
    """Pick the first few runs that have all their reports, preferring those that passed."""
    whole = [run for run in runs if run.whole]
    return ([run for run in whole if not run.failed] or whole)[:RUNS_PER_LANE]


def _differing_files(a: Sequence[int], b: Sequence[int]) -> set[int]:
    """Return the ids of the files whose tests differ between the reports `a` and the reports `b`.

    Nearly every file ran the same tests on both sides, and its packs go unread.
    """
    variants = Pack.objects.filter(report_id__in=[*a, *b]).values_list("file_id", "test_list_id", "ran_digest")
    counted = variants.annotate(
        in_a=Count("id", filter=Q(report_id__in=a)), in_b=Count("id", filter=Q(report_id__in=b))
    )
    return {file for file, *_ in counted.filter(Q(in_a=0) | Q(in_b=0))}


def _ran_tests_by_file(reports: Sequence[int], files: Collection[int]) -> dict[int, set[RanTests]]:
    """Return which tests of each of these files ran in these reports, by file id."""
    by_file: defaultdict[int, set[RanTests]] = defaultdict(set)
    for batch in batches(files):
        packs = Pack.objects.filter(report_id__in=reports, file_id__in=batch)
        for file, test_list, packed in packs.values_list("file_id", "test_list_id", "packed_results"):
            by_file[file].add((test_list, unpack_outcomes(packed).translate(RAN)))
    return by_file


def _one_sided_files(*sides: Iterable[LaneReports]) -> list[OneSidedFile]:
    """Compare the tests that ran in the two sides' reports: side A's files first, then the most tests first."""
    reports = [[report for run in runs for report in run.reports] for runs in sides]
    differing = _differing_files(*reports)
    a, b = (_ran_tests_by_file(report_ids, differing) for report_ids in reports)
    lists = TestList.objects.in_bulk({test_list for file in differing for test_list, _ in a[file] | b[file]})
    ids = {key: unpack_ids(row.packed_ids) for key, row in lists.items()}
    paths = TestFile.objects.in_bulk(differing)

    def ids_that_ran(listings: set[RanTests]) -> set[int]:
        return {test_id for test_list, ran in listings for test_id in compress(ids[test_list], ran)}

    files = []
    for file in differing:
        ran_a = ids_that_ran(a[file])
        ran_b = ids_that_ran(b[file])
        for side, only, other in (("a", ran_a - ran_b, b), ("b", ran_b - ran_a, a)):
            if only:
                listed = {test_id for test_list, _ in other[file] for test_id in ids[test_list]}
                files.append(OneSidedFile(side, paths[file].path, sorted(only), only & listed))
    return sorted(files, key=lambda item: (item.side, -len(item.test_ids), item.path))
