"""The tests that ran on one side of a comparison only, from a few whole runs of each lane."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

from django.db.models import Count, Q

from hud.ci.models import Lane, Pack, Report, Test, TestFile, TestList
from hud.ci.models.packing import RAN, unpack_ids, unpack_outcomes
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.queries.batching import batches
from ingest.records.results import join_test_id

RUNS_PER_LANE = 2
MAX_REPORTS = 160
"""Of both sides together. Lanes beyond that are left unread, and named."""

LaneKey = int | str
"""A lane's id, or the workflow of reports that name no job."""
RanTests = tuple[int, bytes]
"""A test list's id, and for each of its tests whether it ran."""


class LaneReports(NamedTuple):
    run: int
    reports: list[int]
    whole: bool
    failed: bool
    gpus: int | None = None


@dataclass(frozen=True)
class OneSidedFile:
    side: str
    """`a` or `b`: where the tests ran."""
    path: str
    test_ids: Sequence[int]
    skipped_ids: Collection[int]
    """Those that the other side reported as skipped. The rest it did not report at all."""


@dataclass(frozen=True)
class OneSidedTest:
    side: str
    test: str
    on_other_side: str
    """`skipped` or `absent`."""


@dataclass(frozen=True)
class CoverageDiff:
    files: list[OneSidedFile] = field(default_factory=list)
    """Side A first, then the most tests first."""
    runs: tuple[Collection[int], Collection[int]] = ((), ())
    """Those that were read. If either side has none, nothing is known."""
    unread_lanes: list[str] = field(default_factory=list)
    gpu_counts: list[tuple[str, int, int]] = field(default_factory=list)
    """The lanes whose jobs have another number of GPUs on each side, which often explains it."""
    has_failures: bool = False
    """A run that was read failed, and a crash can lose results."""

    @property
    def is_known(self) -> bool:
        return all(self.runs)

    @property
    def run_count(self) -> int:
        return sum(map(len, self.runs))

    @property
    def only_a(self) -> int:
        return sum(len(file.test_ids) for file in self.files if file.side == "a")

    @property
    def only_b(self) -> int:
        return sum(len(file.test_ids) for file in self.files if file.side == "b")


def coverage_diff(a: Selection, b: Selection, runs_of_a: Sequence[int], runs_of_b: Sequence[int]) -> CoverageDiff:
    """Each side's runs come in the order in which they should be tried."""
    sides = _lane_runs(a, runs_of_a), _lane_runs(b, runs_of_b)
    reported = {lane for side in sides for lane, runs in side.items() if any(run.reports for run in runs)}
    read: tuple[list[LaneReports], list[LaneReports]] = ([], [])
    gpus: dict[int, list[int]] = {}
    unread = []
    room = MAX_REPORTS
    for lane in sorted(reported, key=str):
        picked = [_best(side.get(lane, ())) for side in sides]
        size = sum(len(run.reports) for runs in picked for run in runs)
        # Where a lane ran but left no whole set of reports, its tests would look lost.
        if size > room or any(lane in side and not runs for side, runs in zip(sides, picked, strict=True)):
            unread.append(lane)
        else:
            room -= size
            read[0].extend(picked[0])
            read[1].extend(picked[1])
            counts = [runs[0].gpus for runs in picked if runs and runs[0].gpus]
            if isinstance(lane, int) and len(set(counts)) == 2:
                gpus[lane] = counts
    lanes = Lane.objects.in_bulk([lane for lane in (*unread, *gpus) if isinstance(lane, int)])
    return CoverageDiff(
        files=_one_sided(*read) if all(read) else [],
        runs=(sorted({run.run for run in read[0]}), sorted({run.run for run in read[1]})),
        unread_lanes=sorted(lanes[lane].name if isinstance(lane, int) else lane for lane in unread),
        gpu_counts=[(lanes[lane].name, of_a, of_b) for lane, (of_a, of_b) in gpus.items()],
        has_failures=any(run.failed for runs in read for run in runs),
    )


def one_sided_tests_by_file(
    files: Sequence[OneSidedFile], most_per_file: int | None = None
) -> list[list[OneSidedTest]]:
    """For each file, in name order."""
    wanted = [file.test_ids[:most_per_file] for file in files]
    names: dict[int, str] = {}
    for batch in batches(key for ids in wanted for key in ids):
        names.update(Test.objects.filter(id__in=batch).values_list("id", "name"))
    return [
        [
            OneSidedTest(
                file.side, join_test_id(file.path, names[key]), "skipped" if key in file.skipped_ids else "absent"
            )
            for key in sorted(ids, key=names.__getitem__)
        ]
        for file, ids in zip(files, wanted, strict=True)
    ]


def _lane_runs(selection: Selection, runs: Sequence[int]) -> dict[LaneKey, list[LaneReports]]:
    jobs = selection.at_any_time().filter(run_id__in=runs, attempt=1).exclude(conclusion="skipped")
    rows: Any = jobs.exclude(lane__mode="rerun_disabled_tests").values_list(
        "lane_id", "run_id", "report", "num_shards", "failed", "stopped_early", "gpu_count", named=True
    )
    found: defaultdict[LaneKey, list[LaneReports]] = defaultdict(list)
    for (lane, run), own in group_by(rows, lambda row: row[:2]).items():
        reports = [row.report for row in own if row.report and not row.stopped_early]
        whole = len(reports) == len(own) >= max(row.num_shards or 1 for row in own)
        found[lane].append(LaneReports(run, reports, whole, any(row.failed for row in own), own[0].gpu_count))
    if not (selection.pool or selection.gpu or selection.config):
        jobless = Report.objects.filter(run_id__in=runs, attempt=1, job=None)
        for report, run, workflow, failed in jobless.values_list("id", "run_id", "run__workflow", "failed"):
            found[workflow].append(LaneReports(run, [report], True, failed > 0))
    order = {run: place for place, run in enumerate(runs)}
    return {lane: sorted(own, key=lambda item: order[item.run]) for lane, own in found.items()}


def _best(runs: Iterable[LaneReports]) -> list[LaneReports]:
    whole = [run for run in runs if run.whole]
    return ([run for run in whole if not run.failed] or whole)[:RUNS_PER_LANE]


def _differing_files(a: Sequence[int], b: Sequence[int]) -> set[int]:
    """Between these reports. Nearly every file ran the same tests on both sides, and its packs go unread."""
    alike = Pack.objects.filter(report_id__in=[*a, *b]).values_list("file_id", "test_list_id", "ran_digest")
    counted = alike.annotate(in_a=Count("id", filter=Q(report_id__in=a)), in_b=Count("id", filter=Q(report_id__in=b)))
    return {file for file, *_ in counted.filter(Q(in_a=0) | Q(in_b=0))}


def _listings(reports: Sequence[int], files: Collection[int]) -> dict[int, set[RanTests]]:
    """By file."""
    found: defaultdict[int, set[RanTests]] = defaultdict(set)
    for batch in batches(files):
        packs = Pack.objects.filter(report_id__in=reports, file_id__in=batch)
        for file, test_list, packed in packs.values_list("file_id", "test_list_id", "packed_results"):
            found[file].add((test_list, unpack_outcomes(packed).translate(RAN)))
    return found


def _one_sided(*sides: Iterable[LaneReports]) -> list[OneSidedFile]:
    reports = [[report for run in runs for report in run.reports] for runs in sides]
    differing = _differing_files(*reports)
    a, b = (_listings(own, differing) for own in reports)
    lists = TestList.objects.in_bulk({test_list for file in differing for test_list, _ in a[file] | b[file]})
    ids = {key: unpack_ids(row.packed_ids) for key, row in lists.items()}
    paths = TestFile.objects.in_bulk(differing)
    found = []
    for file in differing:
        ran_a, ran_b = ({key for own, ran in side[file] for key in compress(ids[own], ran)} for side in (a, b))
        for side, only, other in (("a", ran_a - ran_b, b), ("b", ran_b - ran_a, a)):
            if only:
                listed = {key for own, _ in other[file] for key in ids[own]}
                found.append(OneSidedFile(side, paths[file].path, sorted(only), only & listed))
    return sorted(found, key=lambda item: (item.side, -len(item.test_ids), item.path))
