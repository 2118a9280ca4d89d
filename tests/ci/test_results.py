import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hud.ci.models import Job, Pack, Report, SkipReason, Test, TestList
from hud.ci.models.packing import pack_ids, pack_results, unpack_ids, unpack_results
from hud.ci.queries.results import read_pack
from hud.ci.services.results import store_report
from ingest.records.results import FileResults, Outcome, TestReport
from tests.support.histories import add_report, add_shard, trunk_run


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 2**40), st.sampled_from(Outcome), st.floats(0.001, 60_000))))
def test_packing_keeps_ids_and_outcomes_exactly_and_times_to_three_digits(results):
    ids, outcomes, seconds = ([result[column] for result in results] for column in range(3))
    assert unpack_ids(pack_ids(ids)) == ids
    unpacked = unpack_results(pack_results(bytes(outcomes), seconds))
    assert (list(unpacked[0]), unpacked[1]) == (outcomes, pytest.approx(seconds, rel=0.001))


def test_a_missing_time_stays_missing_and_a_huge_one_is_clamped():
    _, (missing, huge) = unpack_results(pack_results(b"\2\2", [math.nan, 1e9]))
    assert (math.isnan(missing), huge) == (True, 65_504)


def test_jobs_that_ran_the_same_tests_share_one_list(world, sync):
    for hours in (9, 6):
        add_report(world, add_shard(world, trunk_run(world, hours)), "t.py::T::a", "t.py::T::b")
    add_report(world, add_shard(world, trunk_run(world, 3)), "t.py::T::b", "t.py::T::c")
    sync()
    assert (Pack.objects.count(), TestList.objects.count(), Test.objects.count()) == (3, 2, 3)


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 0)])
def test_two_reports_of_a_job_merge_alike_in_any_order_and_twice(world, sync, order):
    add_shard(world, trunk_run(world))
    repository = sync()
    job = Job.objects.get()
    reports = [
        FileResults("t.py", ["a", "b"], bytes([Outcome.PASSED, Outcome.FAILED]), [1, math.nan]),
        FileResults("t.py", ["b", "c"], bytes([Outcome.PASSED, Outcome.SKIPPED]), [2, 0]),
    ]
    for index in order:
        store_report(repository, job.run, 1, job, TestReport([reports[index]], []))
    assert read_pack(Pack.objects.get()) == FileResults("t.py", ["a", "b", "c"], b"\2\4\0", (1, 2, 0))
    assert Report.objects.get().counts == {"passed": 1, "failed": 1, "flaky": 0, "skipped": 1}


def test_skip_reasons_are_stored_once_and_survive_a_merge(world, sync):
    add_shard(world, trunk_run(world))
    repository = sync()
    job = Job.objects.get()
    reports = [
        FileResults("t.py", ["a", "b", "c", "d"], b"\0\2\1\0", [0] * 4, {"a": "no FP8", "c": "no FP8"}),
        FileResults("t.py", ["a", "e"], b"\2\0", [0] * 2, {"e": "größe"}),
    ]
    for results in reports:
        store_report(repository, job.run, 1, job, TestReport([results], []))
    assert read_pack(Pack.objects.get()).skip_reasons == {"c": "no FP8", "e": "größe"}
    assert sorted(SkipReason.objects.values_list("text", flat=True)) == ["größe", "no FP8"]
