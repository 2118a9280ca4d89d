import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.records.usage import GpuUsage, Segment, UsageState
from tests.ingest.parsers.samples import record, usage_log

HEADER = {"level": "metadata", "job_id": "61234567890", "data_model_version": 1.5}
ERROR = {"level": "record", "timestamp": 100, "data": None, "error": "no data is collected"}


def test_the_current_format_gives_a_series_for_each_gpu(read):
    usage = read(usage_log(HEADER, ERROR, record(105, 10, (40, 0)), record(110, 30, (80, 0)))).usage
    assert (usage.job_id, usage.times, usage.memory, usage.skipped_lines) == (61234567890, [105, 110], [4, 4], 0)
    assert usage.gpus[0] == GpuUsage("gpu-0", [40, 80], [40, 80], [25, 25])
    gpus = [{"util_avg": 60, "util_max": 80}, {"util_avg": 0, "util_max": 0}]
    assert usage.summary() == {"state": "ok", "samples": 2, "cpu_avg": 20, "gpus": gpus}


def test_the_oldest_format_is_read_in_all_its_spellings(read):
    log = usage_log(
        {"time": "1970-01-01T00:01:00.500000Z", "total_cpu_percent": 1, "total_gpu_utilization": 150},
        {"time": "1970-01-01T00:01:01Z", "error": "process no longer exists"},
        {"time": "1970-01-01T00:01:02+00:00Z", "total_cpu_percent": 3, "total_gpu_utilizaiton": 10},
    )
    usage = read(log).usage
    assert (usage.times, usage.cpu, usage.memory, usage.skipped_lines) == ([60.5, 62], [1, 3], [None, None], 0)
    assert usage.gpus == [GpuUsage(None, [150, 10], [150, 10], [None, None])]


@pytest.mark.parametrize(
    "fields",
    [
        {"total_cpu_percent": 5, "gpu_usage": [{"gpu_uuid": "u", "total_gpu_utilization": 70}]},
        {"cpu": {"avg": 5}, "gpu_list": [{"uuid": "u", "util_percent": {"avg": 70, "max": 70}}]},
    ],
)
def test_the_formats_in_between_are_read(read, fields):
    usage = read(usage_log({"level": "record", "time": 9.5, **fields})).usage
    assert (usage.times, usage.cpu, usage.gpus) == ([9.5], [5], [GpuUsage("u", [70], [70], [None])])


@pytest.mark.parametrize(
    ("lines", "state"),
    [
        ([HEADER, ERROR], UsageState.MONITOR_FAILED),
        (["Traceback (most recent call last):", "ImportError: psutil"], UsageState.MONITOR_FAILED),
        ([], UsageState.MONITOR_FAILED),
        ([HEADER, record(1, gpus=())], UsageState.NO_GPU_DATA),
    ],
)
def test_what_was_not_measured_is_not_zero(read, lines, state):
    usage = read(usage_log(*lines), name="usage_log.txt").usage
    assert (usage.state, usage.gpus) == (state, [])


def test_values_that_are_not_numbers_leave_gaps(read):
    log = usage_log(record(1, "N/A", ()), record(2, float("nan"), ("N/A",)), record(3, 6, (50,)), record(4, -1, ()))
    usage = read(log).usage
    assert (usage.cpu, usage.gpus[0].util) == ([None, None, 6, None], [None, None, 50, None])


def test_other_lines_and_a_cut_off_tail_are_counted(read):
    log = usage_log("<frozen site>: warning {}", "", HEADER, "noise" + json.dumps(record(1)), record(2))[:-20]
    bundle = read(log)
    assert (bundle.usage.times, bundle.usage.skipped_lines, bundle.warnings) == ([1], 2, [])


def test_a_lost_record_is_a_warning(read):
    bundle = read(usage_log(record(1), json.dumps(record(2))[:50], record(None), record(4)))
    assert bundle.usage.times == [1, 4]
    assert bundle.warnings == ["input has records that are malformed or lack a time: 2"]


def test_a_record_is_known_by_its_shape_and_another_programs_json_is_not(read):
    usage = read(usage_log({**record(1), "level": None}, {"level": "info", "time": 2, "cpu": 99})).usage
    assert (usage.times, usage.skipped_lines) == ([1], 1)


def test_a_clock_that_steps_back_keeps_the_spacing(read):
    assert read(usage_log(*map(record, (5000, 5005, 1400, 1405)))).usage.times == [5000, 5005, 5005, 5010]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n\n"), ("utf-8", "\r")])
def test_a_log_reads_the_same_however_it_was_saved(read, encoding, newline):
    log = usage_log(HEADER, *map(record, range(1, 1500)))
    assert read(log.replace("\n", newline).encode(encoding)) == read(log)


def test_segments_follow_test_files_through_retries_and_split_at_gaps(read):
    part = "/opt/bin/python -bb nn/test_a.py --shard-id=2 --num-shards=3"
    others = ["python test/run_test.py"]
    log = usage_log(
        record(10, commands=[f"{part} --sc=1", *others]),
        record(20, commands=[f"{part} --rs=1", "python -m pytest test/test_b.py::TestB"]),
        record(200, commands=[part, "python torch/worker/__main__.py"]),
    )
    assert read(log).usage.segments == [
        Segment("nn/test_a.py 2/3", 10, 20),
        Segment("test_b.py", 20, 20),
        Segment("nn/test_a.py 2/3", 200, 200),
    ]


KEYS = st.sampled_from(["cpu", "avg", "gpu_usage", "util_percent", "uuid", "data", "cmd_names", "time", "processes"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.floats(), st.dictionaries(KEYS, VALUES, max_size=3)), max_size=4))
def test_any_records_give_aligned_series(read, changes):
    usage = read(usage_log(HEADER, *({**record(time), **change} for time, change in changes))).usage
    assert all(earlier <= later for earlier, later in pairwise(usage.times))
    assert all(len(series) == len(usage.times) for series in (usage.cpu, *(gpu.util for gpu in usage.gpus)))
    json.dumps(usage.summary(), allow_nan=False)
