"""A lane's slowest files and tests, and those that got slower, from the first and last samples of a window."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median

from hud.ci.models import Pack, Test, TestFile, TestList
from hud.ci.models.packing import unpack_ids
from hud.ci.queries.selections import Selection
from hud.lanes.analysis.shards.workload import add_by_key
from hud.lanes.analysis.slowdowns import got_slower
from hud.lanes.models import LaneSample
from hud.lanes.queries.summaries import on_default_branch, selected_runs
from ingest.records.results import join_test_id

RUNS_PER_SIDE = 5
MAX_TEST_LOOKUPS = 20
"""Tests that were not among the slowest before, and so may be new."""


@dataclass(frozen=True)
class Timing:
    """The median seconds of a file or test at the end of a window, and at its start."""

    kind: str
    """`file` or `test`."""
    name: str
    seconds: float
    before_seconds: float | None
    before_is_ceiling: bool
    """It was not among the slowest then, so it took no longer than this."""
    slower: bool

    @property
    def added(self) -> float:
        """The seconds that it has gained."""
        return self.seconds - (self.before_seconds or 0)


@dataclass(frozen=True)
class Timings:
    """The timings of a lane's files and slowest tests, and how many runs they come from."""

    files: list[Timing]
    tests: list[Timing]
    """Slowest first, like the files."""
    runs_now: int = 0
    runs_before: int = 0
    before_at: datetime | None = None

    @property
    def slower(self) -> list[Timing]:
        """The files and tests that got slower, those that gained most first."""
        return sorted(
            (timing for timing in (*self.files, *self.tests) if timing.slower), key=lambda timing: -timing.added
        )


def lane_timings(selection: Selection) -> Timings:
    """Compare the first and last samples of the one selected lane.

    Unless a branch is selected too, the default branch is preferred to pull requests.
    """
    sampled = selected_runs(selection).filter(sample__isnull=False).order_by("created_at").values_list("id", flat=True)
    ids = list(sampled.filter(on_default_branch(selection.repository))) or list(sampled)
    if not ids:
        return Timings([], [])
    earlier = min(RUNS_PER_SIDE, len(ids) // 2)
    stored = LaneSample.objects.select_related("summary").in_bulk([*ids[:earlier], *ids[-RUNS_PER_SIDE:]])
    before = [stored[sample_id] for sample_id in ids[:earlier] if sample_id in stored]
    now = [stored[sample_id] for sample_id in ids[earlier:][-RUNS_PER_SIDE:] if sample_id in stored]
    return Timings(
        files=_file_timings(before, now),
        tests=_test_timings(before, now),
        runs_now=len(now),
        runs_before=len(before),
        before_at=before[0].summary.created_at if before else None,
    )


def _file_timings(before: Sequence[LaneSample], now: Sequence[LaneSample]) -> list[Timing]:
    """Return the timing of each file that usually runs now, slowest first."""
    old = _times_by_id(map(_file_seconds, before))
    new = _usually_timed(_times_by_id(map(_file_seconds, now)), len(now))
    paths = dict(TestFile.objects.filter(id__any=new).values_list("id", "path"))
    return _slowest_first(_timing("file", paths[key], old.get(key, ()), times) for key, times in new.items())


def _test_timings(before: Sequence[LaneSample], now: Sequence[LaneSample]) -> list[Timing]:
    """Return the timing of each test that is usually among the slowest now, slowest first.

    A sample lists only its slowest tests. One that was not listed before is either new or has got slower, so the
    earlier packs are checked for it.
    """
    listed = [dict(sample.slowest_tests) for sample in before]
    old = _times_by_id(listed)
    new = _usually_timed(_times_by_id(dict(sample.slowest_tests) for sample in now), len(now))
    tests = Test.objects.filter(id__any=new).values_list("id", "file_id", "file__path", "name")
    names = {test_id: join_test_id(path, name) for test_id, _, path, name in tests}
    files = {test_id: file for test_id, file, *_ in tests}
    floors = [sample.floor for sample in before if sample.floor]
    risen = [test_id for test_id in new if test_id not in old and got_slower(floors, new[test_id])]
    risen.sort(key=lambda test_id: -median(new[test_id]))
    existed: set[int] = set()
    if risen:
        existed = _tests_run(before[-1], {files[test_id] for test_id in risen[:MAX_TEST_LOOKUPS]}).intersection(risen)

    def times_before(test_id: int) -> list[float]:
        """Return a test's earlier times. Where it ran but is not listed, the sample's floor stands in."""
        if test_id not in old and test_id not in existed:
            return []
        times = (slowest.get(test_id, sample.floor) for sample, slowest in zip(before, listed, strict=True))
        return [seconds for seconds in times if seconds]

    return _slowest_first(
        _timing("test", names[test_id], times_before(test_id), times, ceiling=test_id in existed)
        for test_id, times in new.items()
    )


def _tests_run(sample: LaneSample, files: Collection[int]) -> set[int]:
    """Return the ids of the tests that these files had in the sample's run."""
    packs = Pack.objects.filter(
        report__run_id=sample.summary.run_id, report__job__lane_id=sample.lane_id, file_id__in=files
    )
    lists = TestList.objects.filter(id__in=packs.values("test_list_id")).values_list("packed_ids", flat=True)
    return set().union(*map(unpack_ids, lists))


def _timing(kind: str, name: str, before: Sequence[float], now: Sequence[float], ceiling: bool = False) -> Timing:
    earlier = round(median(before), 3) if before else None
    return Timing(kind, name, round(median(now), 3), earlier, ceiling, got_slower(before, now))


def _file_seconds(sample: LaneSample) -> Mapping[int, float]:
    """Return the seconds of each file in a sample, over all its shards."""
    of_shards = (dict(zip(files, times, strict=True)) for *_, files, times in sample.shards)
    return add_by_key([dict(sample.repeated_files), *of_shards])


def _times_by_id(runs: Iterable[Mapping[int, float]]) -> dict[int, list[float]]:
    """Collect each file's or test's seconds from all the runs."""
    times = defaultdict(list)
    for run in runs:
        for key, seconds in run.items():
            times[key].append(seconds)
    return times


def _usually_timed(times: Mapping[int, list[float]], runs: int) -> dict[int, list[float]]:
    """Keep the files or tests that were timed in at least half of the runs, and not always at zero."""
    return {key: seconds for key, seconds in times.items() if 2 * len(seconds) >= runs and any(seconds)}


def _slowest_first(timings: Iterable[Timing]) -> list[Timing]:
    return sorted(timings, key=lambda timing: (-timing.seconds, timing.name))
