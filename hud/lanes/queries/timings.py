"""A lane's slowest files and tests, and those that got slower, from the first and last samples of a window."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median

from hud.ci.models import Pack, Test, TestFile, TestList
from hud.ci.models.packing import unpack_ids
from hud.ci.queries.selections import Selection
from hud.lanes.analysis.slowdowns import got_slower
from hud.lanes.models import LaneSample
from hud.lanes.queries.summaries import on_default_branch, selected_runs
from ingest.records.results import join_test_id

RUNS_PER_SIDE = 5
MAX_TEST_LOOKUPS = 20
"""Tests that were not among the slowest before, and so may be new."""


@dataclass(frozen=True)
class Timing:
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
        return self.seconds - (self.before_seconds or 0)


@dataclass(frozen=True)
class Timings:
    files: list[Timing]
    tests: list[Timing]
    """Slowest first, like the files."""
    runs_now: int = 0
    runs_before: int = 0
    before_at: datetime | None = None

    @property
    def slower(self) -> list[Timing]:
        return sorted((item for item in (*self.files, *self.tests) if item.slower), key=lambda item: -item.added)


def lane_timings(selection: Selection) -> Timings:
    """Of the one lane selected. Unless a branch is too, the default branch is preferred to pull requests."""
    sampled = selected_runs(selection).filter(sample__isnull=False).order_by("created_at").values_list("id", flat=True)
    keys = list(sampled.filter(on_default_branch(selection.repository))) or list(sampled)
    if not keys:
        return Timings([], [])
    earlier = min(RUNS_PER_SIDE, len(keys) // 2)
    stored = LaneSample.objects.select_related("summary").in_bulk([*keys[:earlier], *keys[-RUNS_PER_SIDE:]])
    before, now = (
        [stored[key] for key in own if key in stored] for own in (keys[:earlier], keys[earlier:][-RUNS_PER_SIDE:])
    )
    return Timings(
        _files(before, now),
        _tests(before, now),
        len(now),
        len(before),
        before[0].summary.created_at if before else None,
    )


def _files(before: Sequence[LaneSample], now: Sequence[LaneSample]) -> list[Timing]:
    old = _collected(map(_file_seconds, before))
    new = _usual(_collected(map(_file_seconds, now)), len(now))
    paths = dict(TestFile.objects.filter(id__in=new).values_list("id", "path"))
    return _slowest_first(_timing("file", paths[key], old.get(key, ()), times) for key, times in new.items())


def _tests(before: Sequence[LaneSample], now: Sequence[LaneSample]) -> list[Timing]:
    listed = [dict(sample.slowest_tests) for sample in before]
    old = _collected(listed)
    new = _usual(_collected(dict(sample.slowest_tests) for sample in now), len(now))
    tests = Test.objects.filter(id__in=new).values_list("id", "file_id", "file__path", "name")
    names = {key: join_test_id(path, name) for key, _, path, name in tests}
    files = {key: file for key, file, *_ in tests}
    floors = [sample.floor for sample in before if sample.floor]
    risen = sorted(
        (key for key in new if key not in old and got_slower(floors, new[key])), key=lambda key: -median(new[key])
    )
    existed = (
        _tests_run(before[-1], {files[key] for key in risen[:MAX_TEST_LOOKUPS]}).intersection(risen) if risen else set()
    )

    def times_before(key: int) -> list[float]:
        """Where it ran but is not listed, the floor stands in."""
        ran = key in old or key in existed
        return [
            time for sample, own in zip(before, listed, strict=True) if ran and (time := own.get(key, sample.floor))
        ]

    return _slowest_first(
        _timing("test", names[key], times_before(key), times, ceiling=key in existed) for key, times in new.items()
    )


def _tests_run(sample: LaneSample, files: Collection[int]) -> set[int]:
    packs = Pack.objects.filter(
        report__run_id=sample.summary.run_id, report__job__lane_id=sample.lane_id, file_id__in=files
    )
    lists = TestList.objects.filter(id__in=packs.values("test_list_id")).values_list("packed_ids", flat=True)
    return set().union(*map(unpack_ids, lists))


def _timing(kind: str, name: str, before: Sequence[float], now: Sequence[float], ceiling: bool = False) -> Timing:
    earlier = round(median(before), 3) if before else None
    return Timing(kind, name, round(median(now), 3), earlier, ceiling, got_slower(before, now))


def _file_seconds(sample: LaneSample) -> Mapping[int, float]:
    totals: defaultdict[int, float] = defaultdict(float, sample.repeated_files)
    for *_, files, times in sample.shards:
        for file, seconds in zip(files, times, strict=True):
            totals[file] += seconds
    return totals


def _collected(runs: Iterable[Mapping[int, float]]) -> dict[int, list[float]]:
    found = defaultdict(list)
    for run in runs:
        for key, seconds in run.items():
            found[key].append(seconds)
    return found


def _usual(times: Mapping[int, list[float]], runs: int) -> dict[int, list[float]]:
    return {key: own for key, own in times.items() if 2 * len(own) >= runs and any(own)}


def _slowest_first(timings: Iterable[Timing]) -> list[Timing]:
    return sorted(timings, key=lambda item: (-item.seconds, item.name))
