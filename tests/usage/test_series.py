"""Downsampling, idle time and evidence, on series that are small enough to compute by hand."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hud.ci.analysis.downsampling import time_buckets
from hud.ci.analysis.gpu_use import allocated_gpus, covered_seconds, measure_gpu_use
from hud.usage.analysis.evidence import Symptom, failure_interval, find_usage_clue
from hud.usage.charts.utilization import FailureMark, utilization_figure
from ingest.parsers.usage_log import UsageReader
from ingest.records.usage import GpuUsage, Segment, Usage, UsageState
from tests.ingest.parsers.samples import record, usage_log

START = 1_800_000_000
TIMEOUT = Symptom.of("timeout", "")
CRASH = Symptom.of("test", "torch.OutOfMemoryError")
WORKING = [20, 90] * 5


def minutes(*gpus, vram=None, segments=()):
    """One record a minute, the first at the end of minute 1."""
    count = len(gpus[0])
    series = [GpuUsage(f"GPU-{n}", util, util, vram or [10] * count) for n, util in enumerate(gpus)]
    times = [START + 60 * minute for minute in range(1, count + 1)]
    return Usage(UsageState.OK, times, [7] * count, [None] * count, series, segments, 0)


def said(usage, symptom, test=None):
    interval = failure_interval(usage, test, usage.times[-1])
    clue = find_usage_clue(usage, dict(enumerate(usage.gpus)), symptom, interval)
    return clue and clue.text


def read(*lines, cut=None):
    reader = UsageReader()
    reader.read([usage_log(*lines).encode()[:cut]])
    return reader.usage()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0, 4, 5, 6, 900]), st.integers(0, 100)), min_size=1), st.integers(1, 9))
def test_downsampling_loses_no_record(records, most):
    times = [START + sum(gap for gap, _ in records[: index + 1]) for index in range(len(records))]
    steps = time_buckets(times, most)
    assert len(steps.records) <= most
    assert {index for step in steps.records for index in step} == set(range(len(records)))
    assert max(filter(None, steps.peaks([value + 1 for _, value in records]))) == max(v for _, v in records) + 1


def test_late_records_leave_no_hole_but_a_silence_does():
    jittery = [0, 5, 10, 17, 22, 27, 34, 39, 44, 51]
    assert None not in time_buckets(jittery, 600).means([50] * 10)
    assert time_buckets([5, 10, 15, 40, 45], 600).means([1, 2, 3, 4, 5]) == [1, 2, 3, None, None, None, None, 4, 5]


def test_the_chart_keeps_a_peak_of_one_sample_and_draws_nothing_for_a_gpu_that_gave_nothing():
    usage = minutes([5] * 6000, [None] * 6000, vram=[None] * 6000, segments=[Segment("<b>.py", START + 60, START + 90)])
    usage.gpus[0] = GpuUsage("a", [5] * 6000, [5] * 4321 + [99] + [5] * 1678, [None] * 6000)
    chart = utilization_figure(usage, [FailureMark("<b>.py::test_a", START + 90, "<b>.py", None)])
    lines = {(trace["yaxis"], trace["name"]): trace["y"] for trace in chart["data"]}
    assert (len(lines["y1", "GPU peak"]), max(lines["y1", "GPU peak"])) == (600, 99)
    assert [name for axis, name in lines if axis != "y1"] == ["CPU", "File with a failure", "Failure"]
    assert "no data" in chart["layout"]["yaxis2"]["title"]["text"]
    assert "<b>" not in json.dumps(chart)


def test_bad_lines_are_counted_and_change_no_figure():
    good = [record(START + 5 * n, 10, (80 if n % 2 else 0,), ["python test_a.py"]) for n in range(8)]
    error = {"level": "record", "timestamp": START + 41, "data": None, "error": "amdsmi broke"}
    ahead = {**good[3], "timestamp": START + 86_400}
    damaged = [*good[:3], ahead, "Traceback (most recent call last):", *good[4:], error]
    clean = read(*good)
    dirty = read(*damaged, record(START + 42, "N/A", ("N/A",)), record(START + 50), cut=-20)
    assert dirty.skipped == {"error_records": 1, "unreadable_lines": 2, "na_records": 1, "clock_steps": 1}
    assert (dirty.first_error, dirty.times[:8]) == ("amdsmi broke", clean.times)
    assert dirty.segments == clean.segments
    assert measure_gpu_use(dirty.gpus[0], covered_seconds(dirty.times)) == measure_gpu_use(
        clean.gpus[0], covered_seconds(clean.times)
    )


def test_neither_a_silence_nor_a_clock_that_steps_back_is_idle_time():
    usage = read(*(record(START + time, gpus=(0,)) for time in (0, 5, 10, 4000, 4005, 100, 105)))
    assert (measure_gpu_use(usage.gpus[0], covered_seconds(usage.times)).idle, usage.clock_steps) == (30, 1)


def test_of_a_shared_machines_gpus_the_named_or_else_the_busiest_are_the_jobs():
    usage = minutes([0], [60], [30])
    assert [list(allocated_gpus(usage, count, named)) for count, named in ((1, []), (1, ["GPU-0"]), (None, []))] == [
        [1],
        [0],
        [0, 1, 2],
    ]


@pytest.mark.parametrize(
    ("gpus", "text"),
    [
        ([WORKING + [0] * 12], "The GPU was idle for 12 min before the timeout."),
        ([WORKING + [100] * 15 + [0]], "The GPU stayed flat at 100% for 15 min before the timeout."),
        ([WORKING + [100] * 11, [0] * 21], "Every GPU stayed flat, at 100% or 0%, for 11 min before the timeout."),
        ([WORKING + [0] * 9], None),
        ([[0] * 30 + WORKING], None),
        ([WORKING * 2, [0] * 20], None),
        ([WORKING + [None] * 20], None),
        ([[None] * 20], "The CPU stayed flat at 7% for 20 min before the timeout."),
    ],
)
def test_a_flat_line_is_evidence_only_just_before_a_timeout(gpus, text):
    assert (said(minutes(*gpus), TIMEOUT), said(minutes(*gpus), CRASH)) == (text, None)


def test_a_hang_is_not_called_a_timeout():
    hang = Symptom.of("gpu_fault", "HW Exception by GPU node-2 reason: GPU Hang")
    assert said(minutes(WORKING + [100] * 11), hang) == "The GPU stayed flat at 100% for 11 min before the hang."


def test_full_vram_is_evidence_only_while_the_crashed_file_ran():
    files = [Segment("test_a.py 1/2", START + 60, START + 240), Segment("test_b.py", START + 360, START + 600)]
    usage = minutes(WORKING, vram=[50, 96, 99, 3, 3, 40, 40, 40, 40, 40], segments=files)
    text = "GPU 0's memory was full before the crash: 95% or more for 2 min, up to 99%."
    assert [said(usage, CRASH, test) for test in ("test_a.py::test_x", "test_b.py::test_y", None)] == [text, None, None]
    assert said(usage, Symptom.of("test", "AssertionError"), "test_a.py::test_x") is None
